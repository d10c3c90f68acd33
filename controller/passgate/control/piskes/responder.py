"""Answers other ASes' requests for first-level keys. The checks run from the cheapest to the dearest."""

from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache

from passgate.control.piskes.own import Own, is_obtainable
from passgate.wire.piskes.exchange import MalformedError, Reply, Request, TicketKey, server_name, ticket_key
from passgate.wire.piskes.hierarchy import PREDEFINED, SecretValue
from passgate.wire.piskes.requests import Endpoint

FRESH_SECONDS = 10  # how far a request's timestamp may be from our clock
MAX_REMEMBERED = 200_000  # requests; at the limit new ones are refused, so that none can be replayed
MAX_TICKET_KEYS = 65_536
SIGNATURES_PER_AS = 50  # each second, for an AS that shows tickets


class Budget:
    """A token bucket that holds one second's worth."""

    __slots__ = ("_rate", "_then", "_tokens")

    def __init__(self, rate: float) -> None:
        self._rate = self._tokens = rate
        self._then = 0.0

    def spend(self, now: float) -> bool:
        self._tokens = min(self._rate, self._tokens + max(0, now - self._then) * self._rate)
        self._then = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class Responder:
    def __init__(self, own: Own, signatures_per_second: int, listen: Iterable[Endpoint]) -> None:
        self._own = own
        # We know nothing of what another server has answered, or this one before it started.
        self._names = frozenset(map(server_name, listen))
        self._started_ms = int(own.clock() * 1000)
        self._strangers = Budget(signatures_per_second)  # all requests without a good ticket share it
        self._budgets: dict[int, Budget] = {}  # only certified ASes get one
        self._seen: OrderedDict[bytes, float] = OrderedDict()  # until when, soonest first
        # Setting up AES twice would make a wrong ticket half as dear as a signature.
        self._ticket_key = lru_cache(MAX_TICKET_KEYS)(_ticket_key)

    def answer(self, datagram: bytes) -> bytes | None:
        """A refusal is counted, and gets no reply: the source may be forged."""
        try:
            reason, reply = self._judge(Request.decode(datagram), self._own.clock())
        except MalformedError:
            reason, reply = "malformed", None
        self._own.counters[f"request_{reason}"] += 1
        return reply

    def _judge(self, request: Request, now: float) -> tuple[str, bytes | None]:
        own = self._own
        if request.protocol not in PREDEFINED:
            return "malformed", None
        if request.issuer != own.asn or request.subject == own.asn or request.server not in self._names:
            return "misdirected", None
        if not (certificate := own.directory.certificates.get(request.subject)):
            return "unknown_as", None
        if not certificate.validity.covers(now):
            return "certificate_expired", None
        self._forget(now)
        if abs(request.sent_ms / 1000 - now) > FRESH_SECONDS or request.sent_ms < self._started_ms:
            return "stale", None
        if (digest := request.digest()) in self._seen:
            return "replayed", None
        if not is_obtainable(own.schedule, request.subject, request.time, now, FRESH_SECONDS):
            return "bad_time", None
        if len(self._seen) >= MAX_REMEMBERED or not self._budget(request, now).spend(now):
            return "throttled", None
        if not request.is_signed_by(certificate.public):
            return "forged", None
        self._seen[digest] = now + 2 * FRESH_SECONDS
        level1 = own.issue(request.protocol, request.subject, request.time)
        return "served", Reply.to(request, level1.epoch, level1.key, own.credentials.key).encode()

    def _forget(self, now: float) -> None:
        """Also the times of a clock that has since been set far back, which would shut everyone out."""
        if self._started_ms > (now + FRESH_SECONDS) * 1000:
            self._started_ms = int(now * 1000)
        while self._seen and not now <= next(iter(self._seen.values())) <= now + 4 * FRESH_SECONDS:
            self._seen.popitem(last=False)

    def _budget(self, request: Request, now: float) -> Budget:
        own, ticket = self._own, request.ticket
        if not ticket.time:
            return self._strangers
        subject = request.subject
        if ticket.protocol in PREDEFINED and is_obtainable(
            own.schedule, subject, ticket.time, now, FRESH_SECONDS
        ):
            value = own.secret_value(ticket.protocol, own.schedule.index(subject, ticket.time))
            if request.has_ticket_of(self._ticket_key(value, subject)):
                return self._budgets.setdefault(subject, Budget(SIGNATURES_PER_AS))
        # An honest AS shows a wrong ticket after we have changed our secret, so that is no refusal.
        own.counters["request_bad_ticket"] += 1
        return self._strangers


def _ticket_key(value: SecretValue, subject: int) -> TicketKey:
    return ticket_key(value.level1(subject))
