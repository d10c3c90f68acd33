"""The file by which the routers of an AS know each other: a key and its self-signed certificate, in PEM.

All of them have the same file. Each holds the AS's private values anyway, so none is trusted less.
"""

import os
import ssl
from datetime import UTC, datetime
from pathlib import Path

from passgate.errors import UserError
from passgate.files import write_atomically

# A wrong clock or a forgotten date must not stop an AS from re-keying. The end is RFC 5280's "never".
_VALID = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def make_credentials(*paths: Path) -> None:
    """Writes the same new credentials to each path. Replaces no file."""
    # These are slow to import, and no controller needs them.
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Passgate key sharing")])
    serial = x509.random_serial_number()
    certificate = x509.CertificateBuilder(name, name, key.public_key(), serial, *_VALID).sign(key, None)
    text = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    text += certificate.public_bytes(Encoding.PEM)
    for path in paths:
        if os.path.lexists(path):
            raise UserError(f"{path}: cannot write: File exists")
        write_atomically(path, text, private=True)


def tls_context(path: Path, *, server: bool) -> ssl.SSLContext:
    """TLS 1.3 with a holder of the same file, and nobody else."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    if server:
        context.num_tickets = 0
    try:
        if path.stat().st_mode & 0o077:
            raise UserError(f"{path}: others may read the credentials; run chmod 600 on it")
        context.load_cert_chain(path, password="")  # or OpenSSL would ask the terminal for one
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise UserError(f"{path}: is not a file from `passgate keys credentials`") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    return context
