"""A client of a guarded UDP service. It pays only when it must, and doubles its bid after each failure."""

import select
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from passgate.errors import UserError
from passgate.lan.puzzles import udp
from passgate.lan.puzzles.payment import FIRST_BID, LAST_BID, pay
from passgate.wire.lan.puzzle import Alert, Freshness, Payment, Request, Scheme

# An alert may be forged, so the service's own reply gets this share of the timeout to overtake it.
_GRACE = 0.1


@dataclass(frozen=True)
class Offer:
    """Alerts can raise the payment within these limits, and can change nothing else."""

    scheme: Scheme = Scheme.SQRT
    difficulty: int | None = None
    max_difficulty: int | None = None
    padding: int = 0
    copies: int = 1
    interactive: bool = False
    beacon: Callable[[], bytes | None] = lambda: None  # asked before each bid
    bids: int = 5
    timeout: float = 1.0
    mtu: int = 1500

    def difficulties(self) -> list[int]:
        """Raises ValueError for limits that the scheme does not have."""
        last = self.max_difficulty or max(LAST_BID[self.scheme], self.difficulty or 0)
        first = self.difficulty or min(FIRST_BID[self.scheme], last)
        for given in (first, last):
            self.scheme.answer_size(given)
        if first > last:
            raise ValueError(f"the first bid, {first}, is above the highest, {last}")
        return [difficulty for difficulty in self.scheme.difficulties if first <= difficulty <= last]


@dataclass
class Exchange:
    reply: bytes | None = None
    bids: list[int] = field(default_factory=list)  # the difficulties that were solved
    solving_seconds: float = 0.0
    hint: str | None = None  # what an alert asked that the offer does not allow


def ask(connection: socket.socket, data: bytes, offer: Offer = Offer()) -> Exchange:
    """Sends a request over a connected socket, until a reply comes or the bids are spent."""
    return _Asker(connection, data, offer).run()


class _Asker:
    def __init__(self, connection: socket.socket, data: bytes, offer: Offer) -> None:
        self._connection, self._offer = connection, offer
        self._request = Request(data, connection.getsockname()[:2], connection.getpeername()[:2])
        self._room = offer.mtu - (48 if connection.family == socket.AF_INET6 else 28)
        self._exchange = Exchange()
        try:
            self._affordable = [
                d for d in offer.difficulties() if Payment(offer.scheme, d).size(data) <= self._room
            ]
        except ValueError as error:
            raise UserError(str(error)) from None
        if not self._affordable or offer.padding > self._room:
            raise UserError(
                f"the request and its payment exceed {self._room} bytes, and a guard takes no fragments"
            )

    def run(self) -> Exchange:
        alert = None
        for attempt in range(self._offer.bids):
            if attempt == 0 or self._offer.interactive:  # a challenge does not last
                alert = self._send(Payment().attach(self._request.data), expects_alert=True)
            if self._exchange.reply is None and (alert or not self._offer.interactive):
                self._bid(alert, attempt)
            if self._exchange.reply is not None:
                break
        return self._exchange

    def _bid(self, alert: Alert | None, attempt: int) -> None:
        offer, bids = self._offer, self._exchange.bids
        least = max(alert.difficulty if alert else 0, bids[-1] + 1 if bids else 0)
        difficulty = next((d for d in self._affordable if d >= least), self._affordable[-1])
        challenge = alert if offer.interactive else None
        began = time.monotonic()
        payment = pay(
            self._request,
            offer.scheme,
            difficulty,
            beacon=offer.beacon(),
            challenge=challenge,
            attempt=attempt % 256,
        )
        self._exchange.solving_seconds += time.monotonic() - began
        bids.append(difficulty)
        padding = max(offer.padding, alert.padding if alert else 0)
        copies = max(offer.copies, alert.copies if alert else 1)
        self._send(payment.attach(self._request.data, padding), copies)

    def _send(self, message: bytes, copies: int = 1, expects_alert: bool = False) -> Alert | None:
        """Waits for the reply, and returns the first alert that can be met."""
        for _ in range(copies):
            if error := udp.send(self._connection, message):
                raise UserError(f"cannot send the request: {error.strerror}")
        heeded, deadline = None, time.monotonic() + self._offer.timeout
        while select.select([self._connection], [], [], max(0, deadline - time.monotonic()))[0]:
            for datagram in udp.waiting(self._connection.recv):
                if (alert := Alert.decode(datagram)) is None:
                    self._exchange.reply = datagram
                    return None
                if not expects_alert or heeded or alert.tag != self._request.tag:
                    continue
                self._exchange.hint = self._objection(alert)
                if not self._exchange.hint:
                    heeded, deadline = alert, min(deadline, time.monotonic() + _GRACE * self._offer.timeout)
            if time.monotonic() >= deadline:
                break
        return heeded

    def _objection(self, alert: Alert) -> str | None:
        offer = self._offer
        ours = (
            Freshness.CHALLENGE
            if offer.interactive
            else Freshness.BEACON
            if offer.beacon()
            else Freshness.NONE
        )
        if alert.scheme != offer.scheme:
            return f"the scheme {alert.scheme.name.lower()}"
        if alert.freshness != ours:
            return ("puzzles without beacon or challenge", "a beacon", "interactive puzzles")[alert.freshness]
        if alert.difficulty > self._affordable[-1]:
            return f"the difficulty {alert.difficulty}"
        return f"padding to {alert.padding} bytes" if alert.padding > self._room else None
