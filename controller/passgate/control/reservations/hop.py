"""Keeps one other router told about one of our reservations."""

from collections import deque
from dataclasses import dataclass

from passgate.control.reservations.courier import Courier
from passgate.control.reservations.paths import Router
from passgate.control.status import HopState, HopStatus
from passgate.wire.reservation import CHALLENGE_BYTES, Address, Answer, Outcome, Request, Reservation

FIRST_RETRY_SECONDS = 0.25
SILENT_AFTER_TRIES = 4
REFRESHES_PER_LIFETIME = 4
NO_CHALLENGE = bytes(CHALLENGE_BYTES)
# Past any number that an earlier run of ours has used in a message that is still on its way.
SEQUENCE_LEAP = 2**32


@dataclass
class Link:
    """What makes our requests to a router new to it. All our reservations share it."""

    source: Address
    challenge: bytes = NO_CHALLENGE
    sequence: int = 0


class Hop:
    def __init__(self, router: Router, link: Link, courier: Courier, refresh_seconds: float) -> None:
        self.router = router
        self.latest: Answer | None = None
        self.answered = False  # `latest` is about what we now want
        self.left_at: float | None = None  # when the path stopped crossing it
        self.inherited = False  # from an earlier run, so it may hold a secret without having answered us
        self._link = link
        self._courier = courier
        self._refresh_seconds = refresh_seconds
        self._challenge = link.challenge
        self._wanted: tuple[Reservation, bool] | None = None
        self._outcome: Outcome | None = None
        self._awaited: deque[bytes] = deque(maxlen=8)  # the nonces of the tries since the last answer
        self._tries = 0
        self._next_try = 0.0

    @property
    def in_conflict(self) -> bool:
        return self._outcome is Outcome.CONFLICT

    def is_gone(self, now: float) -> bool:
        """Whether it has left the path, and no longer holds the reservation."""
        if self.left_at is None:
            return False
        released = self.answered and self._outcome is Outcome.RELEASED
        never_told = self._challenge == NO_CHALLENGE and not self.inherited
        return released or never_told or now >= self.left_at + self._lifetime

    def has_restarted(self) -> bool:
        """True once for each challenge after the first. Call it before every `tick`."""
        former, self._challenge = self._challenge, self._link.challenge
        if former == self._challenge:
            return False
        self._outcome = None
        self._begin()
        return former != NO_CHALLENGE

    def want(self, reservation: Reservation, release: bool) -> None:
        if self._wanted != (reservation, release):
            self._wanted = (reservation, release)
            self._begin()

    def tick(self, now: float) -> None:
        if not self._wanted or now < self._next_try:
            return
        link = self._link
        link.sequence = (link.sequence + 1) % 2**64
        request = Request(link.challenge, link.sequence, round(1000 * self._lifetime), *self._wanted)
        self._awaited.append(self._courier.ask(link.source, self.router, request))
        self._next_try = now + min(FIRST_RETRY_SECONDS * 2 ** min(self._tries, 16), self._refresh_seconds)
        self._tries += 1

    def take(self, answer: Answer, now: float) -> bool:
        """Whether it answers a request that we are waiting on."""
        if answer.request_nonce not in self._awaited:
            return False
        if answer.outcome is not Outcome.CHALLENGE:
            self.latest, self.answered, self._outcome = answer, True, answer.outcome
            self._awaited.clear()
            self._tries, self._next_try = 0, now + self._refresh_seconds
            return True
        self._awaited.remove(answer.request_nonce)
        if answer.challenge != self._link.challenge:
            self._link.challenge = answer.challenge
            self._link.sequence = max(self._link.sequence, answer.sequence + SEQUENCE_LEAP)
        return True

    def status(self) -> HopStatus:
        state: HopState
        cause = None
        if self.left_at is not None:
            state = "leaving"
        elif self._tries >= SILENT_AFTER_TRIES:
            state = "silent"
        elif self._outcome is None or self._outcome is Outcome.RELEASED:
            state = "pending"
        elif self._outcome is Outcome.ADMITTED:
            state = "admitted"
        else:
            state, cause = "refused", self._outcome.name.lower()
        return HopStatus(asn=self.router.asn, address=self.router.address, state=state, cause=cause)

    @property
    def _lifetime(self) -> float:
        return REFRESHES_PER_LIFETIME * self._refresh_seconds

    def _begin(self) -> None:
        self.answered = False
        self._awaited.clear()
        self._tries, self._next_try = 0, 0.0
