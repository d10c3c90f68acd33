"""Fetches one first-level key from another AS's key servers."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import cycle, islice

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from passgate.control.piskes.own import Own
from passgate.piskes.certificates import AsCertificate
from passgate.wire.piskes.epochs import MAX_SECONDS, MIN_SECONDS
from passgate.wire.piskes.exchange import ID_BYTES, REPLY_BYTES, MalformedError, Reply, Request, server_name
from passgate.wire.piskes.hierarchy import Host, Level1
from passgate.wire.piskes.requests import Endpoint

ATTEMPTS = 4
STAGGER_SECONDS = 0.4  # then the next server is tried too, while the former may still answer
LINGER_SECONDS = 1.0  # after the last attempt
SIGNATURES_PER_ATTEMPT = 8  # that someone on the path can make us check

Held = tuple[int, Level1]  # a key that we have from the same AS, and its protocol


class Attempt:
    """One request, and the judge of what comes back."""

    def __init__(
        self, own: Own, issuer: AsCertificate, protocol: int, time: int, held: Held | None, server: Endpoint
    ) -> None:
        self._own, self._issuer = own, issuer
        self._private = X25519PrivateKey.generate()
        self._checks_left = SIGNATURES_PER_ATTEMPT
        public = self._private.public_key().public_bytes_raw()
        sent_ms = int(own.clock() * 1000)
        request = Request(protocol, issuer.asn, own.asn, time, sent_ms, public, server_name(server))
        self.request = request.signed(own.credentials.key)
        if held:
            self.request = self.request.with_ticket(held[1].key, held[0], held[1].validity.begin)

    def accept(self, datagram: bytes) -> Level1 | None:
        try:
            reason, level1 = self._judge(Reply.decode(datagram))
        except MalformedError:
            reason, level1 = "malformed", None
        self._own.counters[f"reply_{reason}"] += 1
        return level1

    def _judge(self, reply: Reply) -> tuple[str, Level1 | None]:
        request = self.request
        if reply.request_id != request.digest()[:ID_BYTES] or not self._checks_left:
            return "unexpected", None
        self._checks_left -= 1
        if not reply.is_signed_by(self._issuer.public, request):
            return "forged", None
        level1 = Level1(request.issuer, request.subject, reply.epoch, reply.open(self._private, request))
        length = reply.epoch.end - reply.epoch.begin
        if not MIN_SECONDS <= length <= MAX_SECONDS or reply.epoch.begin % length:
            return "malformed", None
        return ("accepted", level1) if level1.validity.covers(request.time) else ("malformed", None)


class Initiator:
    def __init__(self, sources: Sequence[Host]) -> None:
        """Requests leave from our own key server's addresses, which others can route to."""
        self._sources = {source.version: source for source in reversed(sources)}
        self._last_good: dict[int, Endpoint] = {}

    async def fetch(self, issuer: AsCertificate, attempt: Callable[[Endpoint], Attempt]) -> Level1 | None:
        servers = [it for it in issuer.servers if it.address.version in self._sources]
        servers.sort(key=lambda it: it != self._last_good.get(issuer.asn))
        turns = list(islice(cycle(servers), max(ATTEMPTS, len(servers))))
        running: dict[asyncio.Task[Level1 | None], Endpoint] = {}
        try:
            while turns or running:
                if turns:
                    server = turns.pop(0)
                    running[asyncio.create_task(self._ask(server, attempt(server)))] = server
                pause = STAGGER_SECONDS if turns else LINGER_SECONDS
                done, _ = await asyncio.wait(running, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    server = running.pop(task)
                    if level1 := task.result():
                        self._last_good[issuer.asn] = server
                        return level1
                if not done and not turns and pause == LINGER_SECONDS:
                    break
        finally:
            for task in running:
                task.cancel()
        return None

    async def _ask(self, server: Endpoint, attempt: Attempt) -> Level1 | None:
        """A socket of its own hears only this server, and learns at once if nothing listens there."""
        version = server.address.version
        with suppress(OSError), socket.socket(family_of(server.address), socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.bind((str(self._sources[version]), 0))
            link.connect((str(server.address), server.port))
            link.send(attempt.request.encode())
            while True:
                if level1 := attempt.accept(
                    await asyncio.get_running_loop().sock_recv(link, REPLY_BYTES + 1)
                ):
                    return level1
                await asyncio.sleep(0)
        return None


def family_of(address: Host) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6
