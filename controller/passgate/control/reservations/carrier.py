"""The reservations that this router holds for others: admission, replay protection and expiry."""

import secrets
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from passgate.control.config import ControllerConfig
from passgate.control.reservations.courier import Courier, Letter
from passgate.control.reservations.paths import Paths, Router
from passgate.dataplane.reservations import MAX_RESERVATIONS, Usage
from passgate.wire.reservation import CHALLENGE_BYTES, Address, Answer, Name, Outcome, Request, Reservation

MAX_ROUTERS_PER_AS = 64  # whose sequence numbers we remember
MAX_ROUTERS = 262_144  # the same, of all ASes
MAX_UNANSWERED = 4 * MAX_RESERVATIONS


@dataclass(frozen=True, slots=True)
class Lease:
    owner: Router
    reservation: Reservation
    until: float


class Carrier:
    def __init__(
        self, config: ControllerConfig, paths: Paths, courier: Courier, counters: Counter[str]
    ) -> None:
        self.leases: dict[Name, Lease] = {}
        self._config = config
        self._paths = paths
        self._courier = courier
        self._counters = counters
        self._challenge = secrets.token_bytes(CHALLENGE_BYTES)
        self._sequences: dict[int, dict[Address, int]] = {}  # the highest taken under this challenge
        self._routers = 0
        self._unanswered: list[tuple[Letter, Request, Outcome]] = []

    def handle(self, letter: Letter, request: Request, has_fpac: bool, now: float) -> None:
        if len(self._unanswered) >= MAX_UNANSWERED:
            self._counters["messages_busy"] += 1
            return
        if not self._is_new(letter, request):
            return
        self._counters["messages_accepted"] += 1
        owner, reservation = letter.sender, request.reservation
        if owner.asn != self._config.asn:  # only a sibling may make us stamp
            reservation = replace(reservation, send=None, tag=0)
        held = self.leases.get(reservation.name)
        mine = held if held and held.owner == owner else None
        if request.release:
            outcome = Outcome.RELEASED
            if mine:
                del self.leases[reservation.name]
        elif (outcome := self._judge(owner, reservation, mine, has_fpac)) is Outcome.ADMITTED:
            self.leases[reservation.name] = Lease(owner, reservation, now + request.lifetime_ms / 1000)
        else:
            self._counters["reservations_refused"] += 1
            if mine:
                self._evict(reservation.name)
        self._unanswered.append((letter, request, outcome))

    def tick(self, installed: Mapping[Name, Reservation], usage: Mapping[Name, Usage], now: float) -> None:
        """Answers once the data plane is as the answer says, because the owner acts on it."""
        for name in [name for name, lease in self.leases.items() if lease.until <= now]:
            self._counters["reservations_expired"] += 1
            self._evict(name)
        unanswered, self._unanswered = self._unanswered, []
        for letter, request, outcome in unanswered:
            name = request.reservation.name
            lease = self.leases.get(name)
            if self._is_declared_here(name) or installed.get(name) == (lease.reservation if lease else None):
                self._answer(letter, request, outcome, worn=usage.get(name, Usage()).worn)
            else:
                self._unanswered.append((letter, request, outcome))

    def engine_lost(self) -> None:
        """Counts and windows start again. The leases go back in, but no secret is stamped with twice."""
        for name, lease in self.leases.items():
            self.leases[name] = replace(lease, reservation=replace(lease.reservation, send=None))
        self._unanswered.clear()
        self._renew_challenge()

    def _renew_challenge(self) -> None:
        """Voids every message made so far, and tells owners that they need new secrets."""
        self._challenge = secrets.token_bytes(CHALLENGE_BYTES)
        self._sequences.clear()
        self._routers = 0

    def _evict(self, name: Name) -> None:
        if self.leases.pop(name).reservation.send is not None:  # its count goes with it
            self._renew_challenge()

    def _is_new(self, letter: Letter, request: Request) -> bool:
        asn, address = letter.sender
        if self._routers >= MAX_ROUTERS:
            self._renew_challenge()
        if request.challenge != self._challenge:
            self._counters["messages_stale"] += 1
            self._answer(letter, request, Outcome.CHALLENGE)
            return False
        sequences = self._sequences.get(asn, {})
        if request.sequence <= sequences.get(address, 0):
            self._counters["messages_replayed"] += 1
            return False
        if address not in sequences and len(sequences) >= MAX_ROUTERS_PER_AS:
            self._counters["messages_too_many_routers"] += 1
            return False
        self._routers += address not in sequences
        self._sequences.setdefault(asn, sequences)[address] = request.sequence
        return True

    def _judge(self, owner: Router, wanted: Reservation, held: Lease | None, has_fpac: bool) -> Outcome:
        settings = self._config.fpac
        is_sibling = owner.asn == self._config.asn
        if not has_fpac:
            return Outcome.NO_FPAC
        # Nearly every request is a refresh or a re-key, and need not be compared with all the others.
        is_new = not held or _claim(held.reservation) != _claim(wanted)
        if is_new and self._conflicts(owner, wanted):  # first, as the owner must learn of it to be safe
            return Outcome.CONFLICT
        if not (owner.address in settings.siblings if is_sibling else settings.capacity):
            return Outcome.NOT_ACCEPTING
        if wanted.open and not (is_sibling or settings.accept_open):
            return Outcome.OPEN_NOT_ACCEPTED
        route = self._paths.route(wanted.source)
        if not route or self._paths.origin(route) != owner.asn or (route.shared and not is_sibling):
            return Outcome.WRONG_ORIGIN
        return self._find_room(owner, wanted) if is_new else Outcome.ADMITTED

    def _conflicts(self, owner: Router, wanted: Reservation) -> bool:
        """A packet names only a number. Were two reservations to match, one's would be dropped as forged."""
        others = [
            lease.reservation
            for lease in self.leases.values()
            if lease.reservation.number == wanted.number
            and (lease.owner, lease.reservation.source) != (owner, wanted.source)
        ]
        return any(
            other.source == wanted.source
            or (other.source.overlaps(wanted.source) and other.destination.overlaps(wanted.destination))
            for group in (others, self._config.reservations)
            for other in group
            if other.number == wanted.number
        )

    def _find_room(self, owner: Router, wanted: Reservation) -> Outcome:
        others = [lease for name, lease in self.leases.items() if name != wanted.name]
        if len(others) + len(self._config.reservations) >= MAX_RESERVATIONS:
            return Outcome.TOO_MANY
        if owner.asn == self._config.asn:
            return Outcome.ADMITTED
        if sum(lease.owner.asn == owner.asn for lease in others) >= self._config.fpac.per_owner:
            return Outcome.TOO_MANY
        taken = sum(lease.reservation.rate for lease in others if lease.owner.asn != self._config.asn)
        return Outcome.OVER_CAPACITY if taken + wanted.rate > self._config.fpac.capacity else Outcome.ADMITTED

    def _is_declared_here(self, name: Name) -> bool:
        return any((it.source, it.number) == name for it in self._config.reservations)

    def _answer(self, letter: Letter, request: Request, outcome: Outcome, worn: bool = False) -> None:
        asn, address = letter.sender
        answer = Answer(
            letter.header.nonce, outcome, self._challenge, self._sequences.get(asn, {}).get(address, 0)
        )
        if outcome is Outcome.CHALLENGE:
            pass  # anyone can replay the request, so this answer is the shorter of the two
        elif asn == self._config.asn:
            answer = replace(answer, worn=worn, path=self._paths.upgraded(request.reservation.destination))
        else:
            siblings = tuple(it for it in self._config.fpac.siblings if it.version == address.version)
            answer = replace(answer, siblings=siblings)
        self._courier.answer(letter, answer)


def _claim(reservation: Reservation) -> tuple[object, ...]:
    return reservation.destination, reservation.rate
