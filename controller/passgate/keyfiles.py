"""Secrets in files, and what the authorities have in common of PEM and X.509."""

from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from passgate.errors import UserError
from passgate.inputs import read_bytes

MAX_KEY_BYTES = 1 << 16
# The library parses each part of a certificate when it is first asked for.
PARSE_ERRORS = (
    ValueError,
    TypeError,
    KeyError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


def require_private(path: Path) -> None:
    with suppress(OSError):  # reading it names the cause
        if path.stat().st_mode & 0o077:
            raise UserError(f"{path}: others may read this secret; run chmod 600 on it")


def read_private(path: Path) -> bytes:
    content = read_bytes(path, MAX_KEY_BYTES)
    require_private(path)
    return content


def read_pem_key(path: Path) -> PrivateKeyTypes | None:
    """None if the file holds no key, or one with a password."""
    pem = read_private(path)
    try:
        return load_pem_private_key(pem, None)
    except PARSE_ERRORS:
        return None


def read_ed25519_key(path: Path) -> Ed25519PrivateKey:
    if not isinstance(key := read_pem_key(path), Ed25519PrivateKey):
        raise UserError(f"{path}: is not an unencrypted Ed25519 key in PEM form")
    return key


def pem_of(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def key_usage(*, authority: bool) -> x509.KeyUsage:
    """An authority signs only certificates and their revocations, and any other key only messages."""
    return x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
