"""A UDP socket on each endpoint. Packets between endpoints are stamped, so they use the verified queue."""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import ip_address

from passgate.wire.reservation import MAX_MESSAGE_BYTES, Address

log = logging.getLogger(__name__)

REBIND_SECONDS = 1.0

Receive = Callable[[bytes, Address, Address], None]


class EndpointSockets:
    def __init__(self, endpoints: Iterable[Address], port: int) -> None:
        self._endpoints = tuple(endpoints)
        self._port = port
        self._sockets: dict[Address, socket.socket] = {}

    def send(self, source: Address, destination: Address, datagram: bytes) -> None:
        if source not in self._sockets:
            raise OSError(f"{source} has no socket")
        self._sockets[source].sendto(datagram, (str(destination), self._port))

    async def serve(self, receive: Receive) -> None:
        """Runs until cancelled. An endpoint that is on no interface yet does not stop the controller."""
        loop = asyncio.get_running_loop()
        warned = set()
        try:
            while True:
                for endpoint in set(self._endpoints) - self._sockets.keys():
                    try:
                        self._sockets[endpoint] = self._bind(endpoint)
                        loop.add_reader(self._sockets[endpoint], self._read, endpoint, receive)
                    except OSError as error:
                        if endpoint not in warned:
                            log.warning("no reservations at %s port %d yet: %s", endpoint, self._port, error)
                        warned.add(endpoint)
                await asyncio.sleep(REBIND_SECONDS)
        finally:
            while self._sockets:
                _, bound = self._sockets.popitem()
                loop.remove_reader(bound)
                bound.close()

    def _bind(self, endpoint: Address) -> socket.socket:
        bound = socket.socket(socket.AF_INET if endpoint.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM)
        try:
            bound.bind((str(endpoint), self._port))
        except OSError:
            bound.close()
            raise
        bound.setblocking(False)
        return bound

    def _read(self, endpoint: Address, receive: Receive) -> None:
        """One datagram for each turn of the loop, so that a flood cannot starve BGP."""
        with suppress(BlockingIOError):
            datagram, (source, *_) = self._sockets[endpoint].recvfrom(MAX_MESSAGE_BYTES + 1)
            receive(datagram, ip_address(source), endpoint)
