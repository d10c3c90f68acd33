"""The beacon service's keys, certificates and packages as files, and the checks of their signatures."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding

from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.inputs import exists, open_bytes
from passgate.wire.lan.beacon import MAX_FILE_SIZE, Certificate, Header, Package

KEY_FILE, PUBLIC_FILE = "key.pem", "public.pem"
_T = TypeVar("_T")


def create_key(directory: Path) -> None:
    make_private_directory(directory)
    if exists(directory / KEY_FILE):
        raise UserError(f"{directory / KEY_FILE} exists already, and a new key would void its packages")
    key = Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_atomically(directory / PUBLIC_FILE, public)
    write_atomically(directory / KEY_FILE, private, private=True)


def load_key(directory: Path) -> Ed25519PrivateKey:
    path = directory / KEY_FILE
    key = _load_pem(path, lambda pem: serialization.load_pem_private_key(pem, None))
    if not isinstance(key, Ed25519PrivateKey):
        raise UserError(f"{path} is not an Ed25519 private key in PEM form, without a password")
    if path.stat().st_mode & 0o077:
        raise UserError(f"{path}: others may read the key; run chmod 600 on it")
    return key


def load_public_key(path: Path) -> Ed25519PublicKey:
    key = _load_pem(path, serialization.load_pem_public_key)
    if not isinstance(key, Ed25519PublicKey):
        raise UserError(f"{path} is not an Ed25519 public key in PEM form")
    return key


def load_certificate(path: Path) -> Certificate:
    return _load(path, Certificate.decode)


def load_package(path: Path, authority: Ed25519PublicKey) -> Package:
    package = _load(path, Package.decode)
    if not is_authentic(package.header, authority):
        raise UserError(f"{path} is not signed by a server that the trusted key has certified")
    return package


def certify(authority: Ed25519PrivateKey, server: Ed25519PublicKey, expiry: int) -> Certificate:
    blank = Certificate(server.public_bytes_raw(), expiry)
    return replace(blank, signature=authority.sign(blank.signed))


def is_authentic(header: Header, authority: Ed25519PublicKey) -> bool:
    """A host may also trust a server's own key, whoever has certified it."""
    certificate = header.certificate
    try:
        if certificate.key != authority.public_bytes_raw():
            authority.verify(certificate.signature, certificate.signed)
        Ed25519PublicKey.from_public_bytes(certificate.key).verify(header.signature, header.signed)
    except InvalidSignature:
        return False
    return True


def _load(path: Path, decode: Callable[[bytes], _T]) -> _T:
    with open_bytes(path) as (stream, name):
        data = stream.read(MAX_FILE_SIZE + 1)
    try:
        return decode(data)
    except ValueError as error:
        raise UserError(f"{name} {error}") from None


def _load_pem(path: Path, decode: Callable[[bytes], object]) -> object:
    try:
        return decode(_load(path, bytes))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
