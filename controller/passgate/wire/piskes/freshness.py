"""The model of replay suppression by timestamp. A set stands for the filters, with no false positives."""

from dataclasses import dataclass, field
from typing import Literal

Answer = Literal["fresh", "stale", "early", "duplicate"]


@dataclass
class Freshness:
    """Times are Unix milliseconds."""

    window_ms: int
    floor_ms: int = 0
    _seen: set[bytes] = field(default_factory=set, repr=False)
    _latest_ms: int = 0

    def is_near(self, timestamp_ms: int, now_ms: int) -> bool:
        return abs(timestamp_ms - now_ms) <= self.window_ms

    def check(self, mac: bytes, timestamp_ms: int, now_ms: int) -> Answer:
        self._latest_ms = max(self._latest_ms, now_ms)
        if not self.is_near(timestamp_ms, self._latest_ms):
            return "stale"
        if timestamp_ms < self.floor_ms:
            return "early"
        if mac in self._seen:
            return "duplicate"
        self._seen.add(mac)
        return "fresh"
