"""The folder that makes a machine one of an AS's key servers. All of them have the same."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.inputs import read_bytes
from passgate.keyfiles import MAX_KEY_BYTES, read_ed25519_key, read_private
from passgate.keyfolders import settle
from passgate.piskes.certificates import AsCertificate, Trust
from passgate.wire.piskes.hierarchy import KEY_BYTES, MasterSecret

CERTIFICATE_FILE = "as.pem"
KEY_FILE = "as.key"
SECRET_FILE = "master.secret"
TRUST_FILE = "ca.pem"
FILES = (CERTIFICATE_FILE, KEY_FILE, SECRET_FILE, TRUST_FILE)


@dataclass(frozen=True)
class Credentials:
    certificate: AsCertificate
    key: Ed25519PrivateKey = field(repr=False)
    secret: MasterSecret
    trust: Trust

    @classmethod
    def load(cls, directory: Path, asn: int) -> Self:
        settle(directory)
        trust = Trust.load(directory / TRUST_FILE)
        certificate = trust.read(directory / CERTIFICATE_FILE)
        if certificate.asn != asn:
            raise UserError(
                f"{directory / CERTIFICATE_FILE}: belongs to AS {certificate.asn}, not to AS {asn}"
            )
        key = read_ed25519_key(directory / KEY_FILE)
        if key.public_key().public_bytes_raw() != certificate.public:
            raise UserError(f"{directory / KEY_FILE}: is not the key of {CERTIFICATE_FILE}")
        return cls(certificate, key, read_master_secret(directory / SECRET_FILE), trust)


def read_master_secret(path: Path) -> MasterSecret:
    secret = _secret_in(path, read_private(path))
    if len(secret.raw) < KEY_BYTES:
        raise UserError(f"{path}: a key server's secret needs at least {KEY_BYTES} bytes")
    return secret


def read_secret(path: Path) -> MasterSecret:
    """Of any length and mode, for known answers."""
    return _secret_in(path, read_bytes(path, MAX_KEY_BYTES))


def _secret_in(path: Path, text: bytes) -> MasterSecret:
    try:
        return MasterSecret(bytes.fromhex(text.decode("utf-8-sig")))
    except ValueError:
        raise UserError(f"{path}: must hold a secret as pairs of hex digits") from None
