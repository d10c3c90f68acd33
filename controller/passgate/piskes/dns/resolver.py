"""Asks DNS servers, with the PISKES option on the first packet, and takes only their own answers.

Nothing that arrives unauthenticated ends the wait for the real answer, or leads to a query without the
option: not a forged answer, not a refusal, not a truncation flag, and not an ICMP error.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import dns.exception
import dns.flags
import dns.message

from passgate.errors import UserError
from passgate.piskes.client import Grant, KeyClient, NoKeyError
from passgate.piskes.dns.keys import ServerKeys
from passgate.wire.piskes import dns as option
from passgate.wire.piskes.requests import Endpoint

PORT = 53
MAX_SERVERS = 8
TIMEOUT_SECONDS = 3.0
MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS = 0.01, 60
# The shares of the timeout that follow each try. An answer to any of them counts until the end.
WAITS = (1 / 7, 2 / 7, 4 / 7)

COUNTERS = (
    *("sent", "retransmitted", "sent_tcp"),
    *("ignored_forged", "ignored_unsigned", "ignored_refusal", "ignored_icmp"),
)
Failure = Literal["no_key", "timeout", "oversize", "tcp", "malformed"]


class Downgrade(StrEnum):
    """The cases in which a user may allow an answer that is not authenticated."""

    NO_KEY = "no-key"
    OVERSIZE = "oversize"

    @property
    def explanation(self) -> str:
        return {
            Downgrade.NO_KEY: "there is no key for the server",
            Downgrade.OVERSIZE: "it is too long for UDP, and came over TCP",
        }[self]


class NoAnswerError(Exception):
    def __init__(self, reason: Failure, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True)
class Answer:
    message: dns.message.Message  # without the option
    server: Endpoint
    transport: Literal["udp", "tcp"]
    grant: Grant | None  # the key that authenticated it
    downgrade: Downgrade | None  # or why none did

    @property
    def authenticated(self) -> bool:
        return self.grant is not None


class Resolver:
    def __init__(
        self,
        servers: Sequence[Endpoint],
        keys: KeyClient,
        *,
        allow: Collection[Downgrade] = (),
        timeout: float = TIMEOUT_SECONDS,
        whole: bool = True,
    ) -> None:
        """`timeout` is for each server and transport. Without `whole`, MACs are the paper's."""
        if not 1 <= len(servers) <= MAX_SERVERS:
            raise UserError(f"give 1 to {MAX_SERVERS} DNS servers, not {len(servers)}")
        if not MIN_TIMEOUT_SECONDS <= timeout <= MAX_TIMEOUT_SECONDS:
            raise UserError(f"the timeout must be {MIN_TIMEOUT_SECONDS} to {MAX_TIMEOUT_SECONDS} seconds")
        self.keys = {server: ServerKeys(keys, server.address) for server in servers}
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self._order = list(self.keys)
        self._allow, self._timeout, self._whole = allow, timeout, whole

    async def resolve(self, query: dns.message.Message) -> Answer:
        """Tries the servers in turn. One that fails goes to the back. Raises NoAnswerError."""
        failures: list[NoAnswerError] = []
        for signed in (True, False):
            for server in list(self._order):
                try:
                    return await self._ask(server, query, signed)
                except NoAnswerError as error:
                    if error.reason == "oversize":  # it is no shorter at the next server
                        raise
                    failures.append(error)
                    self._order.sort(key=server.__eq__)
            # Whoever can silence a server for which we have a key must not gain a downgrade by that.
            if Downgrade.NO_KEY not in self._allow or any(it.reason != "no_key" for it in failures):
                break
        raise next((it for it in failures if it.reason != "no_key"), failures[0])

    async def _ask(self, server: Endpoint, query: dns.message.Message, signed: bool) -> Answer:
        keys = self.keys[server] if signed else None
        exchange = _Exchange(server, query, keys, self._whole, self.counters)
        answer = await exchange.over_udp(self._timeout)
        if not answer.message.flags & dns.flags.TC:
            return answer
        answer = await exchange.over_tcp(self._timeout)
        if answer.downgrade and answer.downgrade not in self._allow:
            raise NoAnswerError(
                "oversize", f"{server}'s answer is too long for UDP, and not authenticated over TCP"
            )
        return answer


class _Exchange(asyncio.DatagramProtocol):
    """One query to one server, under an ID and from a port of its own."""

    def __init__(
        self,
        server: Endpoint,
        query: dns.message.Message,
        keys: ServerKeys | None,
        whole: bool,
        counters: Counter[str],
    ) -> None:
        self._server, self._query, self._keys = server, query, keys
        self._whole, self._counters = whole, counters
        self._wire = secrets.token_bytes(2) + query.to_wire()[2:]
        self._tries: list[tuple[bytes, Grant]] = []
        self._accepted: asyncio.Future[tuple[bytes, Grant | None]] = asyncio.Future()
        self._refusal: option.Refusal | None = None
        self._clue = ""

    async def over_udp(self, timeout: float) -> Answer:
        packet = await self._next_try()
        async with self._socket() as transport:
            for number, share in enumerate(WAITS):
                if number:
                    packet = await self._next_try(packet)
                transport.sendto(packet)
                self._counters["retransmitted" if number else "sent"] += 1
                await asyncio.wait([self._accepted], timeout=timeout * share)
                if self._accepted.done():
                    return self._answer(*self._accepted.result(), "udp")
        if self._keys and self._refusal is option.Refusal.BAD_MAC:
            self._keys.doubt()
        kind = "authenticated answer" if self._keys else "answer"
        raise NoAnswerError("timeout", f"no {kind} from {self._server} in {timeout:g} s{self._clue}")

    async def over_tcp(self, timeout: float) -> Answer:
        packet = await self._next_try()
        self._counters["sent_tcp"] += 1
        try:
            async with asyncio.timeout(timeout):
                reader, writer = await asyncio.open_connection(str(self._server.address), self._server.port)
                try:
                    writer.write(framed(packet))
                    reply = await read_framed(reader)
                finally:
                    writer.close()
            # Or the authentic, empty answer that sent us here could be played again as the whole one.
            if int.from_bytes(reply[2:4]) & dns.flags.TC:
                raise option.MessageError("its answer is truncated there too")
            try:
                return self._answer(*self._check(reply), "tcp")
            except option.UnsignedError:
                return self._answer(self._check_plain(reply), None, "tcp")
        except (OSError, EOFError, option.MessageError) as error:
            cause = "it hung up" if isinstance(error, EOFError) else str(error) or "timed out"
            raise NoAnswerError("tcp", f"no answer from {self._server} over TCP: {cause}") from None

    def datagram_received(self, data: bytes, _: object) -> None:
        if self._accepted.done():
            return
        try:
            self._accepted.set_result(self._check(data))
        except option.UnsignedError:
            if refusal := option.refusal(data):
                self._refusal = refusal
                self._ignore("refusal", f"an unauthenticated refusal says that {refusal.advice}")
            else:
                self._ignore("unsigned", "one came without the option: has the server a guard?")
        except option.MessageError as error:
            self._ignore("forged", f"one was ignored, because {error}")

    def error_received(self, error: Exception) -> None:
        self._ignore("icmp", getattr(error, "strerror", None) or str(error))

    def _ignore(self, kind: str, clue: str) -> None:
        self._counters[f"ignored_{kind}"] += 1
        self._clue = f"; {clue}"

    @asynccontextmanager
    async def _socket(self) -> AsyncIterator[asyncio.DatagramTransport]:
        remote = (str(self._server.address), self._server.port)
        try:
            transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: self, None, remote
            )
        except OSError as error:
            raise NoAnswerError("timeout", f"cannot send to {self._server}: {error.strerror}") from None
        try:
            yield transport
        finally:
            transport.close()

    async def _next_try(self, previous: bytes | None = None) -> bytes:
        """Signed anew, because the same bytes again would be a replay."""
        if not self._keys:
            return self._wire
        try:
            grant, now = await self._keys.current()
        except NoKeyError as error:
            if previous:  # the key ran out during the wait. If that try was lost, it is still good
                return previous
            raise NoAnswerError(
                "tcp" if self._tries else "no_key", f"no key for {self._server}: {error}"
            ) from None
        signed = option.sign_query(
            self._wire, grant.key.raw, grant.local_as, int(now * 1000), whole=self._whole
        )
        self._tries.append((signed, grant))
        return signed

    def _check(self, reply: bytes) -> tuple[bytes, Grant | None]:
        if not self._keys:
            return self._check_plain(reply), None
        timestamp = option.read_option(reply).timestamp
        for signed, grant in self._tries:
            if option.read_option(signed).timestamp == timestamp:
                return option.check_response(reply, signed, grant.key.raw, whole=self._whole), grant
        raise option.MessageError("it is for another query")

    def _check_plain(self, reply: bytes) -> bytes:
        """All that plain DNS can check."""
        message = _parse(reply)
        if message:
            message.id = self._query.id
        if not (message and reply[:2] == self._wire[:2] and self._query.is_response(message)):
            raise option.MessageError("it is for another query")
        return reply

    def _answer(self, reply: bytes, grant: Grant | None, transport: Literal["udp", "tcp"]) -> Answer:
        if not (message := _parse(reply)):
            raise NoAnswerError("malformed", f"{self._server}'s answer is malformed")
        message.id = self._query.id
        downgrade = None if grant else Downgrade.OVERSIZE if self._keys else Downgrade.NO_KEY
        return Answer(message, self._server, transport, grant, downgrade)


def framed(message: bytes) -> bytes:
    """For TCP."""
    return len(message).to_bytes(2) + message


async def read_framed(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(2)))


def _parse(wire: bytes) -> dns.message.Message | None:
    try:
        return dns.message.from_wire(wire)
    except dns.exception.DNSException:
        return None
