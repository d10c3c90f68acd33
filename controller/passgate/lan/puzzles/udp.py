"""UDP sockets for addresses as people write them: 192.0.2.1:53 or [2001:db8::1]:53."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address
from typing import Any, Self, TypeVar

from passgate.errors import UserError
from passgate.wire.lan.puzzle import Endpoint

MAX_DATAGRAM = 65535
_T = TypeVar("_T")


@dataclass(frozen=True)
class Place:
    text: str
    family: socket.AddressFamily
    address: Any  # as sockets take it

    @classmethod
    def parse(cls, option: str, text: str) -> Self:
        host, _, port = text.strip().rpartition(":")
        bare = host.removeprefix("[").removesuffix("]")
        try:
            parsed = ip_address(bare)
            if (parsed.version == 6) != (host == f"[{bare}]") or not 0 < int(port) < 65536:
                raise ValueError
            if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
                bare = str(parsed.ipv4_mapped)  # that is what the wire carries, and so what a puzzle names
            family, *_, address = socket.getaddrinfo(bare, int(port), flags=socket.AI_NUMERICHOST)[0]
        except (ValueError, OSError):
            raise UserError(
                f"{option}: {text!r} is not an address with a port, such as 192.0.2.1:53 or [2001:db8::1]:53"
            ) from None
        return cls(text, family, address)

    @property
    def endpoint(self) -> Endpoint:
        return self.address[0], self.address[1]

    def connected(self) -> socket.socket:
        return self._open(socket.socket.connect, "send to")

    def broadcasting(self) -> socket.socket:
        """Like `connected`, and this may be a broadcast address."""
        return self._open(socket.socket.connect, "send to", socket.SO_BROADCAST)

    def listening(self) -> socket.socket:
        return self._open(socket.socket.bind, "listen on")

    def sharing(self) -> socket.socket:
        """Like `listening`, and other programs may hear the same broadcasts."""
        return self._open(socket.socket.bind, "listen on", socket.SO_REUSEADDR)

    def _open(self, attach: Callable[[socket.socket, Any], None], verb: str, *options: int) -> socket.socket:
        opened = None
        try:
            opened = socket.socket(self.family, socket.SOCK_DGRAM)
            for option in options:
                opened.setsockopt(socket.SOL_SOCKET, option, 1)
            attach(opened, self.address)
        except OSError as error:
            if opened:
                opened.close()
            raise UserError(f"cannot {verb} {self.text}: {error.strerror}") from None
        opened.setblocking(False)
        return opened


def send(connection: socket.socket, datagram: bytes) -> OSError | None:
    """Returns the error, if there is one. The first may be an earlier datagram's, which anyone can forge."""
    for _ in range(2):
        try:
            connection.send(datagram)
        except OSError as error:
            failure = error
        else:
            return None
    return failure


def waiting(receive: Callable[[int], _T], most: int = 256) -> list[_T]:
    """What has come, by a socket's `recv` or `recvfrom`; so little that a flood cannot hold the caller."""
    found = []
    for _ in range(most):
        try:
            found.append(receive(MAX_DATAGRAM))
        except OSError:  # none is left, or an ICMP error came
            break
    return found
