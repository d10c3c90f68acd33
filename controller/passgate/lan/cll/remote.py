"""Talks to the host that runs from a folder."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from passgate.dataplane.controlsocket import ControlSocket, HandlerError
from passgate.errors import UserError
from passgate.lan.cll import folder as files
from passgate.lan.cll.describe import moment
from passgate.lan.cll.graph import RECEIVE, SEND, STATE
from passgate.wire.lan.certificate import format_line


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
class Status:
    address: str | None
    valid_until: str | None
    peers: list[Peer]
    events: dict[str, int]
    sent: dict[str, int]  # frames from the stack, by reason
    received: dict[str, int]  # from the wire


@contextmanager
def engine(folder: Path) -> Iterator[ControlSocket]:
    try:
        with _socket_path(folder) as path, ControlSocket(path) as control:
            yield control
    except ConnectionError:
        raise NotRunningError(folder) from None
    except HandlerError as error:
        raise UserError(f"{folder}: {error}") from None


def engine_pid(folder: Path) -> int:
    """Straight from the kernel, so it is never stale. Zero if the engine is in no namespace of ours."""
    with _socket_path(folder) as path, socket.socket(socket.AF_UNIX) as connection:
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

        own = control.read(f"{STATE}.address").split()
        return Status(
            address=own[0] if own else None,
            valid_until=moment(int(own[1])) if own else None,
            peers=[Peer(*row[:3], _roles(row[3:])) for row in rows(f"{STATE}.peers")],
            events=counts(f"{STATE}.stats"),
            sent=counts(f"{SEND}.reasons"),
            received=counts(f"{RECEIVE}.reasons"),
        )


def roll_over(folder: Path) -> None:
    with engine(folder) as control:
        control.write(f"{STATE}.rollover")


def reload_certificate(folder: Path) -> None:
    line = format_line("certificate", files.read_line(folder / files.CERTIFICATE, "certificate"))
    with engine(folder) as control:
        control.write(f"{STATE}.certificate", line)


def _roles(words: list[str]) -> list[str]:
    return [role for word in words for role in word.split(",") if role != "-"]


@contextmanager
def _socket_path(folder: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, and the folder's may have any number."""
    with files.opened(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{files.SOCKET}"
