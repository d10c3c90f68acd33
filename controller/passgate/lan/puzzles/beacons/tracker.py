"""Tells the beacon in force from forged and replayed ones, at the cost of a hash each."""

import math
from dataclasses import dataclass

from passgate.wire.lan.beacon import Beacon, Header, Package

MAX_PACKAGES = 8


@dataclass(frozen=True)
class Clocks:
    """The wall clock says which beacons are plausible. The steady one says how long each lasts."""

    wall: float
    steady: float


@dataclass(frozen=True)
class Held:
    beacon: Beacon
    period: int
    expiry: float  # by the steady clock


class Tracker:
    def __init__(self, skew: float) -> None:
        self.skew = skew
        self.packages: list[Package] = []
        self._held: list[Held] = []  # the newest first
        self._settles = math.inf
        self._source: tuple[bytes, int] | None = None  # of the newest

    def add(self, package: Package, wall: float) -> None:
        """The package must be authentic. If there are too many, the oldest that is not in use goes."""
        self.packages = [old for old in self.packages if not self.is_over(old.header, wall)]
        if len(self.packages) == MAX_PACKAGES:
            self.packages.remove(min(self.packages, key=lambda old: old.header.source == self._source))
        self.packages.append(package)

    def followed(self, steady: float) -> list[Header]:
        """Of the packages whose server is being heard."""
        source = self._source if self.in_force(steady) else None
        return [package.header for package in self.packages if package.header.source == source]

    def is_over(self, header: Header, wall: float) -> bool:
        return wall >= header.end + self.skew

    def offer(self, beacon: Beacon, now: Clocks) -> str:
        """Says what the beacon was: new, repeated, replayed, untimely, uncovered or forged."""
        if self._held and beacon.time <= self._held[0].beacon.time:
            newest = self._held[0].beacon
            return "repeated" if beacon == newest else "forged" if beacon.time == newest.time else "replayed"
        covering = [p for p in self.packages if p.header.start <= beacon.time < p.header.end]
        fingerprint = beacon.fingerprint
        for package in covering:
            header = package.header
            index, expected = header.index_at(beacon.time), header.index_at(now.wall)
            if package.fingerprint(index) != fingerprint:
                continue
            # The upper bound keeps a server whose clock once leapt ahead from shutting out its later beacons.
            reach = math.ceil(self.skew / header.period)
            if not expected - reach <= index <= expected + reach + 2:
                return "untimely"
            self._accept(beacon, header.period, now.steady)
            self._source = header.source
            return "new"
        return "forged" if covering else "uncovered"

    def in_force(self, steady: float) -> list[Held]:
        """The current beacon, and the one before it if that was heard. None once the server falls silent."""
        return [held for held in self._held if steady < held.expiry]

    def is_settled(self, steady: float) -> bool:
        """A newcomer's first beacon may be a replay. Within two periods it has surely heard a newer one."""
        return steady >= self._settles and bool(self.in_force(steady))

    def _accept(self, beacon: Beacon, period: int, steady: float) -> None:
        current = self.in_force(steady)[:1]
        if not current:
            self._settles = steady + 2 * period
        self._held = [Held(beacon, period, steady + 2 * period)] + [
            Held(old.beacon, period, min(old.expiry, steady + period))
            for old in current
            if old.beacon.time + period == beacon.time
        ]
