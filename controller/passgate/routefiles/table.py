"""The routes of one file: each prefix's best path, and its other origins."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network
from itertools import groupby
from typing import NamedTuple

from passgate.errors import UserError

MAX_PREFIXES = 4_000_000
MAX_HOPS = 32_000_000  # in the paths that are kept
_SET_HOPS = 6  # as many take the memory of an empty set

# An AS_SET is a frozenset. A path starts at the nearest AS, and is empty for the table's own prefixes.
Hop = int | frozenset[int]
Hops = tuple[Hop, ...]

# The address's width in bits, the prefix's length, and its bits without the host part.
_Key = tuple[int, int, int]


class Entry(NamedTuple):
    """A prefix, as docs/passport.md sees it."""

    prefix: IPv4Network | IPv6Network
    path: Hops  # the best one, with prepending collapsed
    origins: tuple[int, ...]  # of all its paths, in order of number
    shared: bool  # whether it has no origin as a source

    @property
    def origin(self) -> int | None:
        return self.path[-1] if self.path and isinstance(self.path[-1], int) else None


class Table:
    def __init__(self, name: str) -> None:
        self.name = name
        self.format = ""
        self.truncated = False
        self.skipped: Counter[str] = Counter()  # by cause
        self.first_skipped = ""  # where and why
        self.doubts: list[str] = []  # warnings about what may have been misread
        self.path_lengths: Counter[int] = Counter()  # of every path, best or not; 0 if it gives no origin
        # A dictionary for each width and length keeps a million prefixes small, and lookups short.
        self._best: dict[tuple[int, int], dict[int, Hops]] = {}
        self._longest_first: dict[int, list[tuple[int, dict[int, Hops]]]] = {32: [], 128: []}
        self._endings: dict[_Key, set[Hops]] = {}  # of a shared prefix's paths: the last hop, or none
        self._prefixes = self._hops = 0

    def __len__(self) -> int:
        return self._prefixes

    def add(self, address: bytes, length: int, paths: Sequence[Hops], shared: bool = False) -> None:
        """The best path is the shortest, prepending included as in BGP, and the first of equals."""
        width = 8 * len(address)
        bits = int.from_bytes(address) >> width - length
        if (best := self._best.get((width, length))) is None:
            best = self._add_length(width, length)
        if len(paths) == 1 and bits not in best and not shared:  # nearly every line of a list
            best[bits] = path = paths[0]
            is_origin = len(path) == 1 and type(path[0]) is int
            self.path_lengths[1 if is_origin else _length(path)] += 1
            self._grow(1, 1 if is_origin else _weight(path))
            return
        self.path_lengths.update(map(_length, paths))
        if (former := best.get(bits)) is not None:
            paths = (former, *paths)
        best[bits] = chosen = min(paths, key=len)
        hops = 0 if chosen is former else _weight(chosen) - _weight(former or ())
        endings = {path[-1:] for path in paths}
        if shared or len(endings) > 1:
            known = self._endings.setdefault((width, length, bits), set())
            hops += sum(_weight(ending) + _SET_HOPS for ending in endings - known)
            known |= endings
        self._grow(former is None, hops)

    def skip(self, cause: str, place: str) -> None:
        self.skipped[cause] += 1
        self.first_skipped = self.first_skipped or f"{place}, as {cause}"

    def lookup(self, address: bytes) -> Entry | None:
        """The longest prefix that holds the packed address. A default route is ignored."""
        number, width = int.from_bytes(address), 8 * len(address)
        for host_bits, best in self._longest_first[width]:
            if (bits := number >> host_bits) in best:
                endings = self._endings.get((width, width - host_bits, bits))
                return _entry((width, width - host_bits, bits), best[bits], frozenset(endings or ()))
        return None

    def origins(self) -> set[int]:
        """Every AS that ends a path, but for those of default routes."""
        paths = [path for (_, length), best in self._best.items() if length for path in best.values()]
        paths += [ending for (_, length, _), endings in self._endings.items() if length for ending in endings]
        return {path[-1] for path in paths if path and isinstance(path[-1], int)}

    def census(self) -> dict[str, int]:
        """Prefixes by family, and those of them that give no single origin, by kind."""
        counts = dict.fromkeys(("ipv4", "ipv6", "default", "local", "as_set", "shared"), 0)
        for (width, length), best in self._best.items():
            counts["ipv4" if width == 32 else "ipv6"] += len(best)
            if length == 0:
                counts["default"] += 1
                continue
            for bits, path in best.items():
                if (width, length, bits) in self._endings:
                    counts["shared"] += 1
                elif not path or not isinstance(path[-1], int):
                    counts["as_set" if path else "local"] += 1
        return counts

    def warnings(self) -> list[str]:
        found = list(self.doubts)
        if self.truncated:
            found.append(f"{self.name} is truncated; used the {len(self)} prefixes before the cut")
        if self.skipped:
            found.append(f"{self.name}: skipped {self.skipped.total()}, first {self.first_skipped}")
        return found

    def _grow(self, prefixes: int, hops: int) -> None:
        self._prefixes += prefixes
        self._hops += hops
        if self._prefixes > MAX_PREFIXES:
            raise UserError(f"{self.name} has more than the limit of {MAX_PREFIXES} prefixes")
        if self._hops > MAX_HOPS:
            raise UserError(f"{self.name} has more than the limit of {MAX_HOPS} ASes in its best paths")

    def _add_length(self, width: int, length: int) -> dict[int, Hops]:
        best = self._best[width, length] = {}
        if length:
            self._longest_first[width].append((width - length, best))
            self._longest_first[width].sort(key=lambda each: each[0])
        return best


def _collapsed(path: Hops) -> Hops:
    return tuple(hop for hop, _ in groupby(path))


def _weight(path: Hops) -> int:
    """Its memory, in hops."""
    return len(path) + sum(_SET_HOPS + 2 * len(hop) for hop in path if type(hop) is frozenset)


def _length(path: Hops) -> int:
    if not path or not isinstance(path[-1], int):
        return 0
    return len(path) if len(set(path)) == len(path) else len(_collapsed(path))


@lru_cache(1 << 16)
def _entry(key: _Key, path: Hops, endings: frozenset[Hops]) -> Entry:
    width, length, bits = key
    prefix = (IPv4Network if width == 32 else IPv6Network)((bits << width - length, length))
    last_hops = [hop for ending in endings or [path[-1:]] for hop in ending]
    origins = sorted(hop for hop in last_hops if isinstance(hop, int))
    return Entry(prefix, _collapsed(path), tuple(origins), bool(endings) or len(origins) < len(last_hops))
