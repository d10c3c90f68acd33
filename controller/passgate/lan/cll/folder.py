"""The folders of the authority and of a host, and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.inputs import read_text
from passgate.keyfiles import require_private
from passgate.keyfolders import opened
from passgate.wire.lan.certificate import Certificate, Kind, decode_credential, format_line, parse_line

AUTHORITY = "ca.pub"  # in both
AUTHORITY_KEY, REGISTER = "ca.key", "issued.json"
CERTIFICATE, KEY, DHCP_KEY = "host.cert", "host.key", "dhcp.key"
# What `passgate cll host` adds.
STATE, CONFIG, SOCKET, UNDO = "host.state", "host.click", "host.sock", "undo.json"
LEASE, LEDGER, DHCP_SOCKET = "lease.cert", "leases.json", "dhcp.sock"

_MAX_LINE_BYTES = 4096


def read_line(path: Path, kind: Kind) -> bytes:
    try:
        return parse_line(kind, read_text(path, _MAX_LINE_BYTES))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def line(kind: Kind, data: bytes) -> bytes:
    return format_line(kind, data).encode()


def read_secret(path: Path, kind: Kind) -> bytes:
    secret = read_line(path, kind)
    require_private(path)
    return secret


def read_key(path: Path) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(read_secret(path, "key"))


def public_key(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def read_credential(path: Path) -> list[Certificate]:
    try:
        return decode_credential(read_line(path, "certificate"))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


@contextmanager
def socket_path(path: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, and its folder's may have any number."""
    with opened(path.parent) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{path.name}"
