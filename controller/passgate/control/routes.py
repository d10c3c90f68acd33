"""The best routes, and which of them the data plane has not been told yet."""

from collections.abc import Iterable, Iterator
from itertools import repeat

from passgate.control.lingering import Lingering
from passgate.dataplane.tables import Address, AsPath, Prefix, Route, origin_of

# Together these are below what an engine takes, so that it never refuses the whole table for its size.
MAX_ROUTES = 4_000_000
MAX_HOPS = 20_000_000  # in all their paths
MAX_LINGERING = 2_000_000
MAX_LINGERING_HOPS = 10_000_000


class RouteTable:
    def __init__(self, own: Iterable[Prefix] = (), shared: Iterable[Prefix] = ()) -> None:
        self._own = frozenset(own)
        self._shared = frozenset(shared)
        self._shared_sizes = {(len(prefix.address), prefix.length) for prefix in self._shared}
        self._paths: dict[Prefix, AsPath] = dict.fromkeys(self._own, ())
        self._changed: set[Prefix] | None = None  # until it is first taken, every route is news
        self._hops = 0
        self._stale: set[Prefix] = set()
        self._lingering = Lingering()  # for the data plane alone

    def __len__(self) -> int:
        return len(self._paths)

    @property
    def has_changes(self) -> bool:
        return len(self._paths) > len(self._own) if self._changed is None else bool(self._changed)

    def is_full_for(self, prefix: Prefix, path: AsPath) -> bool:
        if self._hops + len(path) > MAX_HOPS and len(path) > len(self._paths.get(prefix, ())):
            return True
        return len(self._paths) >= MAX_ROUTES and prefix not in self._paths

    def announce(self, prefix: Prefix, path: AsPath) -> bool:
        """Whether the route counts: a default route has no origin, and our prefixes stay ours."""
        if not prefix[-1] or prefix in self._own:
            return False
        if self._stale:
            self._stale.discard(prefix)
        former = self._paths.get(prefix)
        self._hops += len(path) - len(former or ())
        if self._changed is not None and former != path:
            self._changed.add(prefix)
            if self._lingering.paths:  # they would hide it, and its origin may be another
                self._changed.update(self._lingering.take_within(prefix))
        self._paths[prefix] = path
        return True

    def path(self, prefix: Prefix) -> AsPath | None:
        return self._paths.get(prefix)

    def snapshot(self) -> dict[Prefix, AsPath]:
        """Another thread may read it while the table changes."""
        return self._paths.copy()

    def withdraw(self, prefix: Prefix, linger_until: float | None = None) -> None:
        """The data plane keeps the route until then, unless another covers it now or later."""
        if prefix not in self._paths or prefix in self._own:
            return
        path = self._paths.pop(prefix)
        self._hops -= len(path)
        self._stale.discard(prefix)
        if self._changed is None:
            return
        crowded = len(self._lingering.paths) >= MAX_LINGERING or self._lingering.hops >= MAX_LINGERING_HOPS
        if linger_until is None or crowded or self.covering(prefix.address, prefix.length - 1):
            self._changed.add(prefix)
        else:
            self._lingering.add(prefix, path, linger_until)

    def expire(self, now: float) -> None:
        if self._changed is not None:
            self._changed.update(self._lingering.take_expired(now))

    def mark_stale(self) -> None:
        """A new session starts. The old one's routes stay in force until it has delivered its own."""
        self._stale = self._paths.keys() - self._own

    def take_stale(self) -> set[Prefix]:
        stale, self._stale = self._stale, set()
        return stale

    def origin(self, address: Address) -> int | None:
        route = self.covering(address.packed, address.max_prefixlen)
        return origin_of(route.path) if route else None

    def covering(self, address: bytes, longest: int) -> Route | None:
        """The longest route that holds the whole of this prefix."""
        for length in range(longest, 0, -1):
            prefix = Prefix.covering(address, length)
            if (path := self._paths.get(prefix)) is not None:
                return Route(prefix, path, self._is_shared(prefix))
        return None

    def take_all(self) -> Iterator[Route]:
        """A snapshot, which another thread may read while the table changes."""
        self._changed = set()
        return self._routes(self._paths | self._lingering.paths)

    def forget_changes(self) -> None:
        """For a data plane that is to get `take_all` anyway."""
        if self._changed:
            self._changed = set()

    def take_changes(self) -> tuple[Iterator[Route], list[Prefix]]:
        """Snapshots of the announced and the withdrawn. A route that flapped appears once."""
        changed = self._paths.keys() - self._own if self._changed is None else self._changed
        self._changed = set()
        announced = {
            prefix: paths[prefix]
            for paths in (self._paths, self._lingering.paths)
            for prefix in changed
            if prefix in paths
        }
        return self._routes(announced), [prefix for prefix in changed if prefix not in announced]

    def _routes(self, paths: dict[Prefix, AsPath]) -> Iterator[Route]:
        shared = map(self._is_shared, paths) if self._shared else repeat(False)
        return map(Route, paths, paths.values(), shared)

    def _is_shared(self, prefix: Prefix) -> bool:
        for size, length in self._shared_sizes:
            fits = size == len(prefix.address) and length <= prefix.length
            if fits and Prefix.covering(prefix.address, length) in self._shared:
                return True
        return False
