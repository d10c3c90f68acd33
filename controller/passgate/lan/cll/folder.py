"""The folders of the authority and of a host, and their files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.wire.lan.certificate import Certificate, Kind, decode_credential, format_line, parse_line

AUTHORITY = "ca.pub"  # in both
AUTHORITY_KEY, REGISTER = "ca.key", "issued.json"
CERTIFICATE, KEY, DHCP_KEY = "host.cert", "host.key", "dhcp.key"
# What `passgate cll host` adds.
STATE, CONFIG, SOCKET, UNDO = "host.state", "host.click", "host.sock", "undo.json"
LEASE, LEDGER, DHCP_SOCKET = "lease.cert", "leases.json", "dhcp.sock"

_MAX_LINE_BYTES = 4096


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise UserError(f"{path}: is longer than the limit of {limit} bytes")
    return content.decode("utf-8-sig", errors="replace")


def read_line(path: Path, kind: Kind) -> bytes:
    try:
        return parse_line(kind, read_text(path, _MAX_LINE_BYTES))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def write_line(path: Path, kind: Kind, data: bytes) -> None:
    write_atomically(path, format_line(kind, data), private=kind not in ("authority", "certificate"))


def read_secret(path: Path, kind: Kind) -> bytes:
    secret = read_line(path, kind)
    if path.stat().st_mode & 0o077:
        raise UserError(f"{path}: others may read the key; run chmod 600 on it")
    return secret


def read_key(path: Path) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(read_secret(path, "key"))


def create_key(path: Path) -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    write_line(path, "key", key.private_bytes_raw())
    return key


def public_key(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def read_credential(path: Path) -> list[Certificate]:
    try:
        return decode_credential(read_line(path, "certificate"))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}") from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def socket_path(path: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, and its folder's may have any number."""
    with opened(path.parent) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{path.name}"


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """The kernel drops the lock however its holder dies."""
    with opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise UserError(f"{folder}: a host is running from this folder") from None
        yield
