"""A stub resolver: plain DNS towards the programs of this host, and PISKES towards the servers."""

import asyncio
import logging
import math
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any, cast, get_args

import dns.edns
import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdataclass
import dns.rdatatype
import dns.rrset

from passgate.errors import UserError
from passgate.piskes.dns.resolver import (
    Answer,
    Downgrade,
    Failure,
    NoAnswerError,
    Resolver,
    framed,
    read_framed,
)
from passgate.wire.piskes.dns import DEFAULT_UDP_SIZE, HEADER_BYTES
from passgate.wire.piskes.requests import Endpoint

Network = IPv4Network | IPv6Network

LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
# Each holds a socket, and together they stay below the usual limit of 1,024 files.
MAX_PENDING = 512
MAX_CONNECTIONS = 64
# A parsed query stays in memory while it waits, and its records take a hundred times their bytes.
MAX_QUERY_BYTES = DEFAULT_UDP_SIZE
MAX_QUERY_RECORDS = 16
IDLE_SECONDS = 10.0
LOG_SECONDS = 10.0  # between two lines about the same kind of trouble
STATUS_NAME = "status.piskes."  # class CH, type TXT

_PLAIN_UDP_SIZE = 512
_MAX_MESSAGE_BYTES = 0xFFFF
_PASSED_FLAGS = dns.flags.RD | dns.flags.CD | dns.flags.AD
_COUNTERS = (
    *("queries", "authenticated"),
    *(f"unauthenticated_{it.name.lower()}" for it in Downgrade),
    *(f"failed_{it}" for it in get_args(Failure)),
    *("refused_stranger", "refused_malformed", "refused_unsupported", "refused_busy", "refused_connection"),
    "truncated",
)

log = logging.getLogger(__name__)


class Stub:
    def __init__(self, resolver: Resolver, clients: Sequence[Network] = ()) -> None:
        """This host's key vouches for all that it forwards, so it serves only loopback and `clients`."""
        self._resolver = resolver
        self._clients = (*LOOPBACK, *clients)
        self._counters = Counter(dict.fromkeys(_COUNTERS, 0))
        self._pending = self._connections = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._logged: dict[str, float] = {}

    def status(self) -> dict[str, int]:
        """The counters, and for how many servers it holds the present key, and the one after."""
        held = [(keys, grant) for keys in self._resolver.keys.values() if (grant := keys.held(time.time()))]
        following = sum(keys.held(grant.validity.end) is not None for keys, grant in held)
        return {"keys": len(held), "next_keys": following, **self._counters, **self._resolver.counters}

    @asynccontextmanager
    async def serving(self, addresses: Sequence[Endpoint]) -> AsyncIterator[None]:
        """Listens on UDP and TCP, and keeps the keys fresh, for the block."""
        for address in addresses:
            self._check_address(address)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._cancel_tasks)
            for address in addresses:
                await self._listen(address, stack)
            for keys in self._resolver.keys.values():
                self._start(keys.keep())
            yield

    def _check_address(self, address: Endpoint) -> None:
        if address in self._resolver.keys:
            raise UserError(f"{address} is the stub's own address, and cannot be its server")
        if not address.address.is_loopback and self._clients == LOOPBACK:
            raise UserError(f"{address} is no loopback address: say with --clients whom it serves")

    async def _listen(self, address: Endpoint, stack: AsyncExitStack) -> None:
        local = (str(address.address), address.port)
        try:
            loop = asyncio.get_running_loop()
            datagrams, _ = await loop.create_datagram_endpoint(lambda: _Datagrams(self), local)
            stack.callback(datagrams.close)
            stack.callback((await asyncio.start_server(self._accept, *local)).close)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise UserError(f"cannot listen on {address}: {cause}; choose another with --listen") from None

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _serves(self, peer: tuple[Any, ...] | None) -> bool:
        if peer and any(ip_address(peer[0]) in network for network in self._clients):
            return True
        self._counters["refused_stranger"] += 1
        return False

    def receive(self, wire: bytes, peer: tuple[Any, ...], socket: "_Datagrams") -> None:
        async def reply() -> None:
            if response := await self._respond(wire, udp=True):
                socket.send(response, peer)

        if self._serves(peer):
            self._start(reply())

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._serves(writer.get_extra_info("peername")):
            writer.close()
        elif self._connections >= MAX_CONNECTIONS:
            self._counters["refused_connection"] += 1
            writer.close()
        else:
            self._connections += 1
            self._start(self._converse(reader, writer))

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(0)  # after `drain`, nothing is left for `abort` to lose
        try:
            with suppress(OSError, EOFError):
                while True:
                    wire = await asyncio.wait_for(read_framed(reader), IDLE_SECONDS)
                    if not (response := await self._respond(wire, udp=False)):
                        break
                    writer.write(framed(response))
                    await asyncio.wait_for(writer.drain(), IDLE_SECONDS)
        finally:
            self._connections -= 1
            writer.transport.abort()

    async def _respond(self, wire: bytes, udp: bool) -> bytes | None:
        query = _parse_query(wire)
        if query is None or query.flags & dns.flags.QR:
            self._counters["refused_malformed"] += 1
            return _format_error(wire)
        response = await self._answer(query)
        limit = max(_PLAIN_UDP_SIZE, min(query.payload, DEFAULT_UDP_SIZE)) if udp else _MAX_MESSAGE_BYTES
        encoded = response.to_wire(max_size=limit, prefer_truncation=True, want_shuffle=False)
        self._counters["truncated"] += bool(int.from_bytes(encoded[2:4]) & dns.flags.TC)
        return encoded

    async def _answer(self, query: dns.message.Message) -> dns.message.Message:
        if rcode := _objection(query):
            self._counters["refused_unsupported"] += 1
            return _response(query, rcode)
        question = query.question[0]
        if question.rdclass == dns.rdataclass.CH and question.name == dns.name.from_text(STATUS_NAME):
            response = _response(query, dns.rcode.NOERROR)
            lines = [f"{name}={value}" for name, value in self.status().items()]
            response.answer.append(dns.rrset.from_text_list(question.name, 0, "CH", "TXT", lines))
            return response
        self._counters["queries"] += 1
        if self._pending >= MAX_PENDING:
            detail = f"{MAX_PENDING} queries are waiting already"
            return _response(query, dns.rcode.SERVFAIL, self._trouble("refused_busy", detail))
        self._pending += 1
        try:
            return self._relayed(query, await self._resolver.resolve(_forwarded(query)))
        except NoAnswerError as error:
            return _response(query, dns.rcode.SERVFAIL, self._trouble(f"failed_{error.reason}", str(error)))
        finally:
            self._pending -= 1

    def _relayed(self, query: dns.message.Message, answer: Answer) -> dns.message.Message:
        given = answer.message
        notes = [it for it in given.options if isinstance(it, dns.edns.EDEOption)][:1]
        if answer.downgrade:
            given.flags &= ~dns.flags.AD  # it is worth only as much as the way that it came by
            detail = f"the answer is not authenticated: {answer.downgrade.explanation}"
            notes = [self._trouble(f"unauthenticated_{answer.downgrade.name.lower()}", detail)]
        else:
            self._counters["authenticated"] += 1
        # Without EDNS, a code has only four bits.
        rcode = given.rcode() if query.edns >= 0 or given.rcode() < 16 else dns.rcode.SERVFAIL
        response = _response(query, rcode, *(_shortened(note) for note in notes))
        response.flags = given.flags
        response.set_rcode(rcode)
        response.answer, response.authority, response.additional = given.sections[1:]
        return response

    def _trouble(self, counter: str, detail: str) -> dns.edns.EDEOption:
        """Counts it, logs it, and words it for the client as an extended error (RFC 8914)."""
        self._counters[counter] += 1
        if (now := time.monotonic()) >= self._logged.get(counter, -math.inf) + LOG_SECONDS:
            self._logged[counter] = now
            log.warning("%s (%s=%d)", detail, counter, self._counters[counter])
        return _shortened(dns.edns.EDEOption(dns.edns.EDECode.OTHER, f"PISKES: {detail}"))


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        self._full = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, peer: tuple[Any, ...]) -> None:
        self._stub.receive(data, peer, self)

    def send(self, data: bytes, peer: tuple[Any, ...]) -> None:
        """Drops what there is no room for, where the transport would queue it without a limit."""
        if not self._full:
            self._transport.sendto(data, peer)

    def pause_writing(self) -> None:
        self._full = True

    def resume_writing(self) -> None:
        self._full = False


def _parse_query(wire: bytes) -> dns.message.Message | None:
    records = sum(int.from_bytes(wire[at : at + 2]) for at in range(4, HEADER_BYTES, 2))
    if len(wire) > MAX_QUERY_BYTES or records > MAX_QUERY_RECORDS:
        return None
    try:
        return dns.message.from_wire(wire)
    except dns.exception.DNSException:
        return None


def _objection(query: dns.message.Message) -> dns.rcode.Rcode | None:
    if query.opcode() != dns.opcode.QUERY:
        return dns.rcode.NOTIMP
    if query.edns > 0:
        return dns.rcode.BADVERS
    if len(query.question) != 1:
        return dns.rcode.FORMERR
    return dns.rcode.NOTIMP if query.question[0].rdtype in (dns.rdatatype.AXFR, dns.rdatatype.IXFR) else None


def _forwarded(query: dns.message.Message) -> dns.message.Message:
    """EDNS options are for one hop, so the client's stay here."""
    forwarded = dns.message.QueryMessage(query.id)
    forwarded.flags = query.flags & _PASSED_FLAGS
    forwarded.question = query.question
    forwarded.use_edns(0, query.ednsflags & dns.flags.DO, DEFAULT_UDP_SIZE)
    return forwarded


def _response(
    query: dns.message.Message, rcode: dns.rcode.Rcode, *notes: dns.edns.Option
) -> dns.message.Message:
    response = dns.message.QueryMessage(query.id)
    response.flags = dns.flags.QR | dns.flags.RA | query.flags & dns.flags.RD
    response.set_opcode(query.opcode())
    response.question = query.question[:1]
    if query.edns >= 0:
        response.use_edns(0, query.ednsflags & dns.flags.DO, DEFAULT_UDP_SIZE, options=list(notes))
    response.set_rcode(rcode)
    return response


def _shortened(note: dns.edns.EDEOption) -> dns.edns.EDEOption:
    """So that it fits into 512 bytes beside any question."""
    return dns.edns.EDEOption(note.code, (note.text or "").encode()[:200].decode(errors="ignore") or None)


def _format_error(wire: bytes) -> bytes | None:
    """Nothing answers a response, or two servers could keep each other busy."""
    flags = int.from_bytes(wire[2:4])
    if len(wire) < HEADER_BYTES or flags & dns.flags.QR:
        return None
    flags = dns.flags.QR | dns.opcode.to_flags(dns.opcode.from_flags(flags)) | dns.rcode.FORMERR
    return wire[:2] + flags.to_bytes(2) + bytes(HEADER_BYTES - 4)
