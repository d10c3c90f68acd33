"""Talks to the host that runs from a folder."""

import json
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from passgate.dataplane.controlsocket import ControlSocket, HandlerError, NoHandlerError
from passgate.errors import UserError
from passgate.lan.cll import folder as files
from passgate.lan.cll.describe import moment
from passgate.lan.cll.graph import DEFENCE_ELEMENTS, RECEIVE, SEND, SORT, STATE
from passgate.wire.lan.certificate import Certificate, decode_credential, format_line, parse_line

_PATIENCE_SECONDS = 10
_NOT_FOR_US = "cll_not_for_us"


class NotRunningError(UserError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder}: no host is running from this folder")


@dataclass(frozen=True)
class Peer:
    mac: str
    address: str
    session: str  # encrypted, authenticated or none
    roles: list[str]


@dataclass(frozen=True)
class Dhcp:
    role: str  # client or server
    sent: dict[str, int]
    received: dict[str, int]
    leases: list[dict[str, str]]  # that a server has certified


@dataclass(frozen=True)
class Status:
    address: str | None
    valid_until: str | None
    peers: list[Peer]
    events: dict[str, int]
    sent: dict[str, int]  # frames from the stack, by reason
    received: dict[str, int]  # from the wire
    dhcp: Dhcp | None
    defence: dict[str, dict[str, int]]  # the reasons of each element that defends the handshake


@contextmanager
def engine(folder: Path) -> Iterator[ControlSocket]:
    try:
        with files.socket_path(folder / files.SOCKET) as path, ControlSocket(path) as control:
            yield control
    except ConnectionError:
        raise NotRunningError(folder) from None
    except HandlerError as error:
        raise UserError(f"{folder}: {error}") from None


def engine_pid(folder: Path) -> int:
    """Straight from the kernel, so it is never stale. Zero if the engine is in no namespace of ours."""
    with files.socket_path(folder / files.SOCKET) as path, socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(path):
            raise NotRunningError(folder)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return int(struct.unpack("3i", credentials)[0])


def status(folder: Path) -> Status:
    with engine(folder) as control:

        def rows(handler: str) -> list[list[str]]:
            return [line.split() for line in control.read(handler).splitlines() if line.strip()]

        def counts(handler: str) -> dict[str, int]:
            return {name: int(count) for name, count in rows(handler)}

        received = counts(f"{RECEIVE}.reasons")
        if for_others := counts(f"{SORT}.reasons").get(_NOT_FOR_US):
            received[_NOT_FOR_US] = received.get(_NOT_FOR_US, 0) + for_others
        defence = {}
        for element in DEFENCE_ELEMENTS:
            with suppress(NoHandlerError):
                defence[element] = counts(f"{element}.reasons")
        own = control.read(f"{STATE}.address").split()
        return Status(
            address=own[0] if own else None,
            valid_until=moment(int(own[1])) if own else None,
            peers=[
                Peer(mac, address, session, roles.split(","))
                for mac, address, session, roles in rows(f"{STATE}.peers")
            ],
            events=counts(f"{STATE}.stats"),
            sent=counts(f"{SEND}.reasons"),
            received=received,
            defence=defence,
            dhcp=_ask_agent(folder),
        )


def roll_over(folder: Path) -> None:
    with engine(folder) as control:
        control.write(f"{STATE}.rollover")


def install(folder: Path, credential: bytes) -> None:
    with engine(folder) as control:
        control.write(f"{STATE}.certificate", format_line("certificate", credential))


def renew(folder: Path, certificate: Certificate) -> None:
    """A DHCP client's engine keeps its lease, and the next is made from the new base certificate."""
    with engine(folder) as control:
        old = decode_credential(parse_line("certificate", control.read(f"{STATE}.certificate")))[0]
        agent = _ask_agent(folder)
    role = "server" if certificate.pool else None if certificate.address else "client"
    if role != (agent.role if agent else None):
        raise UserError(f"{folder}: the certificate gives the host another part in DHCP; restart the host")
    # Only a start moves addresses to the stack, so with others the host would be cut off.
    moved = certificate.address and (certificate.address, certificate.ipv6) != (old.address, old.ipv6)
    if moved or certificate.mac != old.mac:
        raise UserError(f"{folder}: the certificate gives the host other addresses; restart the host")
    if certificate.address:
        install(folder, certificate.encode())
    _ask_agent(folder, certificate.encode())


def _ask_agent(folder: Path, request: bytes = b"") -> Dhcp | None:
    with files.socket_path(folder / files.DHCP_SOCKET) as path, socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE_SECONDS)
        if connection.connect_ex(path):
            return None
        try:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as answer:
                return Dhcp(**json.load(answer))
        except (OSError, ValueError):
            raise UserError(f"{folder}: its host does not answer") from None
