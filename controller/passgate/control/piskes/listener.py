"""The key server's sockets: on each address, UDP for other ASes and TLS for our hosts."""

import asyncio
import logging
import socket
import ssl
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from ipaddress import ip_address
from pathlib import Path

from passgate.control.piskes.desk import Desk
from passgate.control.piskes.initiator import family_of
from passgate.control.piskes.link import Link, TooLongError
from passgate.control.piskes.own import Own
from passgate.control.piskes.responder import Responder
from passgate.errors import UserError
from passgate.piskes.credentials import CERTIFICATE_FILE, KEY_FILE
from passgate.wire.piskes.exchange import REQUEST_BYTES
from passgate.wire.piskes.hierarchy import Host
from passgate.wire.piskes.requests import MAX_REQUEST_BYTES, Endpoint, Refusal, encode

log = logging.getLogger(__name__)

# Past a limit, the connection that has been silent longest is closed. Clients just connect again, so
# nobody can lock the others out by holding connections open.
MAX_CONNECTIONS = 256
MAX_PER_ADDRESS = 32
HANDSHAKE_SECONDS = 5.0
IDLE_SECONDS = 60.0
REBIND_SECONDS = 0.5


def tls_context(credentials: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    try:
        context.load_cert_chain(credentials / CERTIFICATE_FILE, credentials / KEY_FILE, password="")
    except OSError as error:
        raise UserError(f"{credentials}: TLS cannot use these credentials: {error.strerror}") from None
    return context


class Listener:
    def __init__(
        self, endpoints: Sequence[Endpoint], own: Own, responder: Responder, desk: Desk, tls: ssl.SSLContext
    ) -> None:
        self.tls = tls
        self.problems: dict[Endpoint, str | None] = dict.fromkeys(endpoints, "still starting")
        self._own, self._responder, self._desk = own, responder, desk
        self._connections: OrderedDict[asyncio.Task[None], Host] = OrderedDict()  # the latest to speak last

    @property
    def connections(self) -> int:
        return len(self._connections)

    async def serve(self, endpoint: Endpoint) -> None:
        """Runs until cancelled. An address that is on no interface yet is waited for."""
        loop = asyncio.get_running_loop()
        while True:
            with ExitStack() as stack:
                try:
                    stream = stack.enter_context(_bound(endpoint, socket.SOCK_STREAM))
                    datagrams = stack.enter_context(_bound(endpoint, socket.SOCK_DGRAM))
                    stream.listen(MAX_CONNECTIONS)
                except OSError as error:
                    if self.problems[endpoint] != error.strerror:
                        log.warning("no key server at %s yet: %s", endpoint, error.strerror)
                    self.problems[endpoint] = error.strerror
                else:
                    log.info("key server at %s", endpoint)
                    self.problems[endpoint] = None
                    loop.add_reader(datagrams, self._answer, datagrams)
                    stack.callback(loop.remove_reader, datagrams)
                    await self._accept(stream)
            await asyncio.sleep(REBIND_SECONDS)

    async def close(self) -> None:
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _answer(self, datagrams: socket.socket) -> None:
        """One datagram for each turn of the loop, so that a flood cannot starve BGP."""
        with suppress(OSError):
            datagram, source = datagrams.recvfrom(REQUEST_BYTES + 1)
            if reply := self._responder.answer(datagram):
                datagrams.sendto(reply, source)

    async def _accept(self, stream: socket.socket) -> None:
        counters = self._own.counters
        while True:
            await asyncio.sleep(0)
            try:
                link, (address, *_) = await asyncio.get_running_loop().sock_accept(stream)
            except OSError:  # out of descriptors, for one
                counters["connection_failed"] += 1
                await asyncio.sleep(REBIND_SECONDS)
                continue
            source = ip_address(address)
            if not self._desk.admits(source):
                counters["connection_outsider"] += 1
                link.close()
                continue
            self._make_room(source)
            counters["connection_accepted"] += 1
            task = asyncio.create_task(self._converse(link, source))
            self._connections[task] = source
            task.add_done_callback(lambda done: self._connections.pop(done, None))

    def _make_room(self, source: Host) -> None:
        rivals = [task for task, address in self._connections.items() if address == source]
        if len(rivals) >= MAX_PER_ADDRESS or len(self._connections) >= MAX_CONNECTIONS:
            task = rivals[0] if len(rivals) >= MAX_PER_ADDRESS else next(iter(self._connections))
            del self._connections[task]
            task.cancel()
            self._own.counters["connection_evicted"] += 1

    async def _converse(self, accepted: socket.socket, source: Host) -> None:
        with closing(Link(accepted, self.tls)) as link:
            try:
                async with asyncio.timeout(HANDSHAKE_SECONDS):
                    await link.shake_hands()
            except OSError:
                self._own.counters["connection_failed"] += 1
                return
            with suppress(OSError):  # a client that has left, is silent, or does not read
                while await self._turn(link, source):
                    await asyncio.sleep(0)  # or many requests in one write would hold up the loop

    async def _turn(self, link: Link, source: Host) -> bool:
        async with asyncio.timeout(IDLE_SECONDS):
            try:
                line = await link.read_line(MAX_REQUEST_BYTES)
            except TooLongError:
                self._own.counters["host_malformed"] += 1
                detail = f"more than {MAX_REQUEST_BYTES} bytes"
                await link.write(encode(Refusal(reason="malformed", detail=detail)))
                return False
            self._note_speaker()
            await link.write(encode(await self._desk.answer(line, source)))
        return True

    def _note_speaker(self) -> None:
        if (task := asyncio.current_task()) and task in self._connections:
            self._connections.move_to_end(task)


def _bound(endpoint: Endpoint, kind: socket.SocketKind) -> socket.socket:
    bound = socket.socket(family_of(endpoint.address), kind)
    try:
        if kind == socket.SOCK_STREAM:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((str(endpoint.address), endpoint.port))
    except OSError:
        bound.close()
        raise
    bound.setblocking(False)
    return bound
