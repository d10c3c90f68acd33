"""The side that takes submissions: its folder of keys, and the check of a chain."""

from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding

from passgate import keyfolders
from passgate.errors import UserError
from passgate.files import make_private_directory
from passgate.inputs import exists
from passgate.keyfiles import pem_of, read_pem_key, require_private
from passgate.lan.timelock import certificates, durations
from passgate.lan.timelock.puzzle import PrivateKey, PublicKey
from passgate.lan.timelock.records import Chain, KeyRecord

AUTHORITY_KEY = "authority.key"
AUTHORITY_CERTIFICATE = "authority.crt"
KEY_SUFFIX = ".secret"
MAX_KEYS = 1000


@dataclass(frozen=True)
class Verdict:
    credit: int = 0  # in milliseconds
    fault: str | None = None


def create(directory: Path, name: str) -> None:
    key, certificate = certificates.make_authority(name)
    files = {AUTHORITY_CERTIFICATE: certificate.public_bytes(Encoding.PEM), AUTHORITY_KEY: pem_of(key)}
    make_private_directory(directory)
    with keyfolders.locked(directory):
        keyfolders.require_new(directory, *files)
        keyfolders.change(directory, files, private=[AUTHORITY_KEY])


def add_key(directory: Path, key: PrivateKey, days: int) -> Path:
    """Returns the certificate's path. It has the fingerprint's start, so old keys are never in the way."""
    keyfolders.settle(directory)
    signer = _read_signer(directory / AUTHORITY_KEY)
    authority, *above = certificates.read_certificates(directory / AUTHORITY_CERTIFICATE)
    if authority.public_key() != signer.public_key():
        raise UserError(f"{directory / AUTHORITY_KEY}: is not the key of {AUTHORITY_CERTIFICATE}")
    public = key.public
    chain = [certificates.issue(public, authority, signer, days)]
    if authority.issuer != authority.subject:
        chain += [authority, *above]

    path = directory / f"{durations.describe(public.credit)}-{public.fingerprint[:8]}.crt"
    numbers = {"z": public.remainder, "p": key.p, "q": key.q, "d": key.exponent}
    record = KeyRecord(
        squarings=public.squarings,
        credit_ms=public.credit,
        **{name: f"{it:x}" for name, it in numbers.items()},
    )
    secret = path.with_suffix(KEY_SUFFIX).name
    files = {path.name: b"".join(it.public_bytes(Encoding.PEM) for it in chain), secret: record.encode()}
    with keyfolders.locked(directory):
        keyfolders.require_new(directory, *files)
        if len(_key_files(directory)) >= MAX_KEYS:
            raise UserError(f"{directory}: has {MAX_KEYS} puzzle keys, which is the limit")
        keyfolders.change(directory, files, private=[secret])
    return path


def read_keys(directory: Path) -> dict[str, PrivateKey]:
    """By fingerprint."""
    keyfolders.settle(directory)
    paths = _key_files(directory)
    if not 1 <= len(paths) <= MAX_KEYS:
        raise UserError(
            f"{directory}: has {len(paths)} puzzle keys (*{KEY_SUFFIX}), and needs 1 to {MAX_KEYS}"
        )
    by_modulus: dict[int, PrivateKey] = {}
    for path in paths:
        key = _read_key(path)
        if by_modulus.setdefault(key.public.modulus, key).public != key.public:
            raise UserError(
                f"{path}: shares its modulus with another key, so anyone can factor it: remove both"
            )
    return {key.public.fingerprint: key for key in by_modulus.values()}


def verify(document: str, chain: Chain, keys: dict[str, PrivateKey]) -> Verdict:
    """`document` is the digest of the submitted file."""
    if chain.document != document:
        return Verdict(fault="the solution is for another document, or this one has changed")
    if not chain.links:
        return Verdict(fault="the solution has no link")
    for index, link in enumerate(chain.links):
        key = keys.get(link.key)
        if key is None:
            return Verdict(fault=f"link {index + 1} is for the unknown key {link.key[:8]}")
        if not key.verifies(key.public.challenge(chain.context(index)), int(link.solution, 16)):
            return Verdict(fault=f"link {index + 1} is wrong")
    return Verdict(sum(keys[link.key].public.credit for link in chain.links))


def _key_files(directory: Path) -> list[Path]:
    try:
        return sorted(path for path in directory.iterdir() if path.suffix == KEY_SUFFIX)
    except OSError as error:
        raise UserError(f"{directory}: {error.strerror}") from None


def _read_key(path: Path) -> PrivateKey:
    record = KeyRecord.read(path)
    require_private(path)
    z, p, q, d = (int(number, 16) for number in (record.z, record.p, record.q, record.d))
    try:
        return PrivateKey(PublicKey(p * q, record.squarings, z, record.credit_ms), p, q, d)
    except ValueError as error:
        raise KeyRecord.damaged(path, str(error)) from None


def _read_signer(path: Path) -> certificates.SigningKey:
    if not exists(path):
        raise UserError(f"{path}: no such file; make the folder with `passgate timelock init`")
    key = read_pem_key(path)
    if not isinstance(key, certificates.SigningKey):
        raise UserError(f"{path}: is not an ECDSA or RSA key in PEM, without a password")
    return key
