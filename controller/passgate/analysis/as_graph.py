"""The business relationships between ASes, and the paths that they allow."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from passgate.errors import UserError

# In a file. The Internet has about 80,000 ASes, and CAIDA knows under a million links.
MAX_ASES, MAX_LINKS = 500_000, 5_000_000

Neighbours = defaultdict[int, set[int]]


def require_room(name: str, ases: int, links: int) -> None:
    if ases > MAX_ASES or links > MAX_LINKS:
        raise UserError(f"{name} has more than the limit of {MAX_ASES:,} ASes or {MAX_LINKS:,} links")


def _no_neighbours() -> Neighbours:
    return defaultdict(set)


@dataclass
class AsGraph:
    """A path is valley-free if it goes up through providers, across at most one peer link, and then down."""

    ases: set[int] = field(default_factory=set)
    providers: Neighbours = field(default_factory=_no_neighbours)
    customers: Neighbours = field(default_factory=_no_neighbours)
    peers: Neighbours = field(default_factory=_no_neighbours)

    def add_transit(self, provider: int, customer: int) -> None:
        self.ases.update((provider, customer))
        self.customers[provider].add(customer)
        self.providers[customer].add(provider)

    def add_peering(self, one: int, other: int) -> None:
        self.ases.update((one, other))
        self.peers[one].add(other)
        self.peers[other].add(one)

    def linked(self, one: int, other: int) -> bool:
        return other in self.peers[one] or other in self.customers[one] or other in self.providers[one]

    def transit_links(self) -> Iterator[tuple[int, int]]:
        """Each provider and customer, in order."""
        return ((asn, customer) for asn in sorted(self.ases) for customer in sorted(self.customers[asn]))

    def peer_links(self) -> Iterator[tuple[int, int]]:
        return ((asn, peer) for asn in sorted(self.ases) for peer in sorted(self.peers[asn]) if asn < peer)

    def part(self, ases: set[int]) -> "AsGraph":
        """These ASes, with all the links between them."""
        part = AsGraph(set(ases))
        for asn in ases:
            part.providers[asn] = self.providers[asn] & ases
            part.customers[asn] = self.customers[asn] & ases
            part.peers[asn] = self.peers[asn] & ases
        return part

    def reachable(self, asn: int, within: set[int]) -> set[int]:
        """The ASes, itself included, that `asn` reaches by valley-free paths that stay within a set."""
        uphill = _closure([asn], self.providers, within)
        across = {peer for above in uphill for peer in self.peers[above] & within}
        return _closure(uphill | across, self.customers, within)

    def unreachable_pairs(self) -> int:
        return sum(len(self.ases) - len(self.reachable(asn, self.ases)) for asn in self.ases) // 2

    def cheapest_path(self, one: int, other: int, free: set[int]) -> set[int] | None:
        """The ASes of a valley-free path that has few outside `free`, or None if there is no path.

        Both ends climb until they meet, so the search never visits the mass of customers below.
        """
        near, far = self._climbs(one, free), self._climbs(other, free)
        meetings = (
            (cost + far[end][0], top, end)
            for top, (cost, _) in near.items()
            for end in (self.peers[top] & far.keys()) | ({top} & far.keys())
        )
        best = min(
            meetings, key=lambda it: (it[0] - (it[1] == it[2] and it[1] not in free), it), default=None
        )
        return {*near[best[1]][1], *far[best[2]][1]} if best else None

    def _climbs(self, start: int, free: set[int]) -> dict[int, tuple[int, tuple[int, ...]]]:
        """For each AS at or above `start`: the fewest ASes outside `free` on a way there, and that way."""
        found: dict[int, tuple[int, tuple[int, ...]]] = {}
        queue: list[tuple[int, tuple[int, ...]]] = [(0, (start,))]
        while queue:
            cost, way = heapq.heappop(queue)
            if way[-1] not in found:
                found[way[-1]] = cost, way
                for provider in self.providers[way[-1]] - found.keys():
                    heapq.heappush(queue, (cost + (provider not in free), (*way, provider)))
        return found


def _closure(start: Iterable[int], step: Mapping[int, set[int]], within: set[int]) -> set[int]:
    found = set(start)
    frontier = set(found)
    while frontier:
        frontier = {other for asn in frontier for other in step[asn] & within} - found
        found |= frontier
    return found
