"""A UDP socket that sends and accepts only authenticated datagrams."""

import select
import socket
import time
from collections import Counter
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Self

from passgate.errors import UserError
from passgate.piskes.client import KeyClient
from passgate.piskes.delegation import Delegation
from passgate.piskes.hosts.datagrams import Address, Authenticator, Datagram, parse_host
from passgate.piskes.hosts.guards import CAPACITY, WINDOW_SECONDS, RejectedError
from passgate.wire.piskes.hierarchy import HOSTS, Host

_LARGEST = 65535
_ANCILLARY = socket.CMSG_SPACE(20)


class Socket:
    def __init__(
        self,
        keys: KeyClient | Delegation,
        address: Address = ("::", 0),
        *,
        protocol: int = HOSTS,
        public: Iterable[str] = (),
        window: float = WINDOW_SECONDS,
        capacity: int = CAPACITY,
    ) -> None:
        """Binds to `address`, where `::` serves both IP versions. The rest is as for an Authenticator."""
        # Nothing was ever sent to a port that is yet to be chosen, so a client need not refuse a server
        # whose clock is behind.
        self._authenticator = Authenticator(
            keys,
            protocol=protocol,
            public=public,
            window=window,
            capacity=capacity,
            not_before=None if address[1] else 0,
        )
        self.rejected: Counter[str] = Counter()
        self._host = parse_host(address[0])
        # One IPv6 socket serves for IPv4 too, and tells the address that each datagram came to.
        self._socket = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        try:
            self._socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            self._socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
            self._socket.bind((_mapped(self._host), address[1]))
        except (OSError, OverflowError) as error:
            self._socket.close()
            raise UserError(f"cannot listen on {self._host} port {address[1]}: {error.args[-1]}") from None
        self.address: Address = str(self._host), self._socket.getsockname()[1]

    def send(self, data: bytes, to: Address, *, seal: bool = False) -> None:
        """With `seal` the data is encrypted too. Raises NoKeyError, and never falls back to plain UDP."""
        if not 0 < to[1] < 2**16:
            raise UserError(f"{to[1]} is not a port")
        source = self._source_towards(parse_host(to[0]), to[1]), self.address[1]
        self._transmit(self._authenticator.protect(data, source, to, seal=seal), source, to)

    def reply(self, data: bytes, request: Datagram) -> None:
        """Under the request's key, and sealed if it was."""
        self._transmit(self._authenticator.protect_reply(data, request), request.destination, request.source)

    def receive(self, timeout: float | None = None) -> Datagram:
        """The next datagram that proves its sender, or TimeoutError. Others are counted in `rejected`."""
        deadline = None if timeout is None else time.monotonic() + timeout
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            if waiting.poll(None if left is None else left * 1000) and (datagram := self._take()):
                return datagram
            if left == 0:
                raise TimeoutError("no authentic datagram has come")

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self) -> Datagram | None:
        try:
            payload, ancillary, _, source = self._socket.recvmsg(_LARGEST, _ANCILLARY, socket.MSG_DONTWAIT)
        except BlockingIOError:  # its checksum was wrong, or another thread has it
            return None
        destination = str(ip_address(ancillary[0][2][:16])), self.address[1]
        try:
            return self._authenticator.verify(payload, source[:2], destination)
        except RejectedError as error:
            self.rejected[error.reason] += 1
            return None

    def _source_towards(self, peer: Host, port: int) -> str:
        if not self._host.is_unspecified:
            return str(self._host)
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            probe.connect((_mapped(peer), port))  # sends nothing
            return str(probe.getsockname()[0])

    def _transmit(self, payload: bytes, source: Address, destination: Address) -> None:
        """The source must be the one that the key is for."""
        info = ip_address(_mapped(parse_host(source[0]))).packed + bytes(4)
        to = _mapped(parse_host(destination[0])), destination[1]
        self._socket.sendmsg([payload], [(socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, info)], 0, to)


def _mapped(host: Host) -> str:
    return f"::ffff:{host}" if host.version == 4 else str(host)
