"""Withdrawn routes that the data plane keeps for a while.

When a route comes back, Linux forwards by it before the controller has heard. Without the former route those
packets would leave unstamped, and be dropped; with it they are at worst demoted.
"""

from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict

from passgate.dataplane.tables import AsPath, Prefix


class Lingering:
    def __init__(self) -> None:
        self.paths: dict[Prefix, AsPath] = {}
        self.hops = 0  # in all those paths
        self._until: OrderedDict[Prefix, float] = OrderedDict()  # soonest first
        # In order, what a prefix covers follows it directly. One list would be slow to insert into.
        self._sorted: defaultdict[tuple[int, int], list[Prefix]] = defaultdict(list)  # by size and first byte

    def add(self, prefix: Prefix, path: AsPath, until: float) -> None:
        self.paths[prefix] = path
        self.hops += len(path)
        self._until[prefix] = until
        insort(self._sorted[len(prefix), prefix[0]], prefix)

    def take_expired(self, now: float) -> list[Prefix]:
        expired = []
        while self._until and next(iter(self._until.values())) <= now:
            expired.append(next(iter(self._until)))
            self._remove(expired[-1])
        return expired

    def take_within(self, cover: Prefix) -> list[Prefix]:
        """Those equal to `cover` or inside it."""
        size, length = len(cover), cover.length
        end = (int.from_bytes(cover.address) | (1 << 8 * (size - 1) - length) - 1).to_bytes(
            size - 1
        ) + b"\xff"
        taken = []
        for first_byte in range(cover[0], end[0] + 1):
            prefixes = self._sorted[size, first_byte]
            taken += prefixes[bisect_left(prefixes, cover) : bisect_left(prefixes, end)]
        for prefix in taken:
            self._remove(prefix)
        return taken

    def _remove(self, prefix: Prefix) -> None:
        self.hops -= len(self.paths.pop(prefix))
        del self._until[prefix]
        prefixes = self._sorted[len(prefix), prefix[0]]
        del prefixes[bisect_left(prefixes, prefix)]
