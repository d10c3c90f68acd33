"""The folder that makes a machine one of an AS's key servers. All of them have the same."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from passgate.errors import UserError
from passgate.piskes.certificates import AsCertificate, Trust
from passgate.piskes.reading import read_small
from passgate.wire.piskes.hierarchy import KEY_BYTES, MasterSecret

CERTIFICATE_FILE = "as.pem"
KEY_FILE = "as.key"
SECRET_FILE = "master.secret"
TRUST_FILE = "ca.pem"
FILES = (CERTIFICATE_FILE, KEY_FILE, SECRET_FILE, TRUST_FILE)
MAX_SECRET_FILE_BYTES = 4096


@dataclass(frozen=True)
class Credentials:
    certificate: AsCertificate
    key: Ed25519PrivateKey = field(repr=False)
    secret: MasterSecret
    trust: Trust

    @classmethod
    def load(cls, directory: Path, asn: int) -> Self:
        trust = Trust.load(directory / TRUST_FILE)
        certificate = trust.read(directory / CERTIFICATE_FILE)
        if certificate.asn != asn:
            raise UserError(
                f"{directory / CERTIFICATE_FILE}: belongs to AS {certificate.asn}, not to AS {asn}"
            )
        key = read_key(directory / KEY_FILE)
        if key.public_key().public_bytes_raw() != certificate.public:
            raise UserError(f"{directory / KEY_FILE}: is not the key of {CERTIFICATE_FILE}")
        secret = read_secret(directory / SECRET_FILE, private=True)
        if len(secret.raw) < KEY_BYTES:
            raise UserError(
                f"{directory / SECRET_FILE}: a key server's secret needs at least {KEY_BYTES} bytes"
            )
        return cls(certificate, key, secret, trust)


def read_key(path: Path) -> Ed25519PrivateKey:
    text = read_small(path, MAX_SECRET_FILE_BYTES, private=True)
    try:
        key = load_pem_private_key(text, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UserError(f"{path}: is not an unencrypted Ed25519 key in PEM form")
    return key


def read_secret(path: Path, *, private: bool = False) -> MasterSecret:
    text = read_small(path, MAX_SECRET_FILE_BYTES, private=private)
    try:
        return MasterSecret(bytes.fromhex(text.decode("utf-8-sig")))
    except ValueError:
        raise UserError(f"{path}: must hold a secret as pairs of hex digits") from None
