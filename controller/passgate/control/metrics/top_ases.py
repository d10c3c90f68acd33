"""Per-AS counters for a bounded number of ASes, which never fall.

Each packet is added to one series: its AS's while that AS has a place, else `other`. An AS that loses its
place keeps its totals for its return. So the rates of all series add up to the router's.
"""

from collections.abc import Mapping
from heapq import nlargest
from operator import add, sub

from passgate.dataplane.counters import PeerCounts

# Places change hands no more often, which bounds the series that Prometheus has to keep.
TERM_SECONDS = 600.0

_NOTHING = PeerCounts()


class TopAses:
    def __init__(self, places: int) -> None:
        self._places = places
        self._placed: set[int] = set()
        self._totals: dict[int, PeerCounts] = {}
        self._other = _NOTHING
        self._last: Mapping[int, PeerCounts] = {}  # as the data plane gave them
        self._in_term: dict[int, PeerCounts] = {}
        self._term_ends = 0.0

    def observe(self, counts: Mapping[int, PeerCounts], now: float) -> None:
        last = self._last
        news = {asn: _since(last.get(asn, _NOTHING), it) for asn, it in counts.items() if it != last.get(asn)}
        self._last = counts
        for asn, new in news.items():
            self._in_term[asn] = _sum(self._in_term.get(asn, _NOTHING), new)
        if now >= self._term_ends:
            self._begin_term(now)
        elif free := self._places - len(self._placed):
            self._placed.update(nlargest(free, news.keys() - self._placed, self._merit))
        for asn, new in news.items():
            if asn in self._placed:
                self._totals[asn] = _sum(self._totals.get(asn, _NOTHING), new)
            else:
                self._other = _sum(self._other, new)

    def series(self) -> dict[str, PeerCounts]:
        placed = {str(asn): self._totals.get(asn, _NOTHING) for asn in sorted(self._placed)}
        return placed | {"other": self._other}

    def _begin_term(self, now: float) -> None:
        self._placed = set(nlargest(self._places, self._in_term.keys() | self._placed, self._merit))
        # The data plane has forgotten the others.
        self._totals = {
            asn: it for asn, it in self._totals.items() if asn in self._placed or asn in self._last
        }
        self._in_term, self._term_ends = {}, now + TERM_SECONDS

    def _merit(self, asn: int) -> tuple[int, int, bool]:
        """Trouble comes first, then traffic. A tie changes nothing."""
        counts = self._in_term.get(asn, _NOTHING)
        return counts.bad_mac + counts.unstamped + counts.replayed, counts.verified, asn in self._placed


def _since(before: PeerCounts, now: PeerCounts) -> PeerCounts:
    """A count that has fallen has begun again: the engine restarted, or forgot the AS."""
    change = PeerCounts(*map(sub, now, before))
    return change if min(change) >= 0 else now


def _sum(first: PeerCounts, second: PeerCounts) -> PeerCounts:
    return PeerCounts(*map(add, first, second))
