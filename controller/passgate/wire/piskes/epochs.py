"""When which key is in force (docs/piskes.md, "Epochs"). Times are Unix seconds.

An issuer's secret value number i has the epoch [i * length, (i + 1) * length). Each pair of ASes uses it
later than that by an offset of its own, so that the world's keys do not all expire at once.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

DEFAULT_SECONDS = 24 * 3600
MIN_SECONDS = 2
MAX_SECONDS = 7 * DEFAULT_SECONDS
GRACE_SECONDS = 5  # how far two clocks, and a packet's delay, may differ
PAST_SECONDS = 2 * GRACE_SECONDS  # for which a key that has expired is kept

_MASK = 2**64 - 1


class Epoch(NamedTuple):
    """From `begin` up to, and without, `end`."""

    begin: int
    end: int

    def covers(self, time: float) -> bool:
        return self.begin <= time < self.end


@lru_cache(1024)
def pair_hash(issuer: int, subject: int) -> int:
    """The paper's H, of 32 bits: the upper half of SplitMix64's output function."""
    x = (issuer * 0x9E3779B97F4A7C15 + subject) & _MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & _MASK
    return (x ^ x >> 31) >> 32


@dataclass(frozen=True, slots=True)
class Schedule:
    """The epochs of one issuer."""

    issuer: int
    length: int = DEFAULT_SECONDS

    def offset(self, subject: int) -> int:
        return pair_hash(self.issuer, subject) % self.length

    def index(self, subject: int, time: float) -> int:
        """The number of the secret value that the pair uses at `time`."""
        return (math.floor(time) - self.offset(subject)) // self.length

    def epoch(self, index: int) -> Epoch:
        """What goes into the secret value's derivation."""
        return Epoch(index * self.length, (index + 1) * self.length)

    def validity(self, subject: int, index: int) -> Epoch:
        """When the pair uses that secret value."""
        begin = index * self.length + self.offset(subject)
        return Epoch(begin, begin + self.length)

    def in_use(self, now: float, ahead: float = GRACE_SECONDS) -> range:
        """Every secret value that some pair may use from the grace before `now` until `ahead` after it."""
        first = math.floor(now - GRACE_SECONDS) // self.length - 1
        return range(max(first, 0), math.floor(now + ahead) // self.length + 1)
