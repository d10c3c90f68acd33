"""Tells the beacon in force from forged and replayed ones, at the cost of a hash each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from passgate.wire.lan.beacon import FINGERPRINT_SIZE, Beacon, Header, Package

MAX_PACKAGES = 8
_SIFT_SECONDS = 60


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
        self._plausible: set[bytes] = set()
        self._plausible_span = 0.0, 0.0  # the wall times for which that set will do

    def add(self, package: Package, wall: float) -> None:
        """The package must be authentic. If there are too many, the oldest that is not in use goes."""
        self.packages = [old for old in self.packages if not self.is_over(old.header, wall)]
        if len(self.packages) == MAX_PACKAGES:
            self.packages.remove(min(self.packages, key=lambda old: old.header.source == self._source))
        self.packages.append(package)
        self._plausible_span = 0.0, 0.0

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
            index = header.index_at(beacon.time)
            if package.fingerprint(index) != fingerprint:
                continue
            if index not in self._timely(header, now.wall):
                return "untimely"
            self._accept(beacon, header.period, now.steady)
            self._source = header.source
            return "new"
        return "forged" if covering else "uncovered"

    def sift(self, packets: Iterable[bytes], wall: float) -> list[bytes]:
        """Each packet that `offer` might accept, once. This is several times as fast as offering them all."""
        if not self._plausible_span[0] <= wall < self._plausible_span[1]:
            self._plausible_span = wall, wall + _SIFT_SECONDS
            self._plausible = {
                package.fingerprint(index)
                for package in self.packages
                for index in range(
                    self._timely(package.header, wall).start,
                    self._timely(package.header, wall + _SIFT_SECONDS).stop,
                )
            }
        plausible = self._plausible
        return [it for it in dict.fromkeys(packets) if sha256(it).digest()[:FINGERPRINT_SIZE] in plausible]

    def in_force(self, steady: float) -> list[Held]:
        """The current beacon, and the one before it if that was heard. None once the server falls silent."""
        return [held for held in self._held if steady < held.expiry]

    def is_settled(self, steady: float) -> bool:
        """A newcomer's first beacon may be a replay. Within two periods it has surely heard a newer one."""
        return steady >= self._settles and bool(self.in_force(steady))

    def _timely(self, header: Header, wall: float) -> range:
        """The upper bound keeps a server whose clock once leapt ahead from shutting out its later beacons."""
        expected, reach = header.index_at(wall), math.ceil(self.skew / header.period)
        return range(expected - reach, expected + reach + 3)

    def _accept(self, beacon: Beacon, period: int, steady: float) -> None:
        current = self.in_force(steady)[:1]
        if not current:
            self._settles = steady + 2 * period
        self._held = [Held(beacon, period, steady + 2 * period)] + [
            Held(old.beacon, period, min(old.expiry, steady + period))
            for old in current
            if old.beacon.time + period == beacon.time
        ]
