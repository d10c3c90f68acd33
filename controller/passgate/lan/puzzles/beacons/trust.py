"""The beacon service's keys, certificates and packages as files, and the checks of their signatures."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding

from passgate import keyfolders
from passgate.errors import UserError
from passgate.files import make_private_directory
from passgate.inputs import open_bytes
from passgate.keyfiles import PARSE_ERRORS, pem_of, read_ed25519_key
from passgate.wire.lan.beacon import MAX_FILE_SIZE, Certificate, Header, Package

KEY_FILE, PUBLIC_FILE = "key.pem", "public.pem"
_T = TypeVar("_T")


def create_key(directory: Path) -> None:
    key = Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    make_private_directory(directory)
    with keyfolders.locked(directory):
        keyfolders.require_new(directory, KEY_FILE, PUBLIC_FILE)
        keyfolders.change(directory, {KEY_FILE: pem_of(key), PUBLIC_FILE: public}, private=[KEY_FILE])


def load_key(directory: Path) -> Ed25519PrivateKey:
    keyfolders.settle(directory)
    return read_ed25519_key(directory / KEY_FILE)


def load_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(_load(path, bytes))
    except PARSE_ERRORS:
        key = None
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
