"""The graph seen in the AS paths of an MRT dump, with relationships inferred as docs/topologies.md says."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise, takewhile

from passgate.analysis.as_graph import AsGraph, require_room
from passgate.errors import UserError
from passgate.inputs import Input
from passgate.routefiles.mrt import read_mrt
from passgate.routefiles.table import Hops, Table

AsPath = tuple[int, ...]

MAX_HOPS = 100_000_000  # in all the different paths

_AS_TRANS = 23456
_PEER_RATIO = 60  # the most by which the transit degrees of peers differ


class SeenPaths(Table):
    """Keeps every distinct path, best or not, and no prefix."""

    def __init__(self, source: Input) -> None:
        super().__init__(source.name)
        self._raw: set[Hops] = set()
        self._raw_hops = 0
        read_mrt(source, self)
        self.truncated |= source.truncated
        self.paths: set[AsPath] = set()
        ases: set[int] = set()
        links: set[tuple[int, int]] = set()
        while self._raw:
            # An AS_SET has no order, and AS_TRANS stands for many ASes, so a path is known up to the first.
            known = takewhile(lambda hop: isinstance(hop, int) and hop != _AS_TRANS, self._raw.pop())
            path = tuple(hop for hop, _ in groupby(known) if isinstance(hop, int))
            if len(set(path)) < len(path):
                self.skipped["loop"] += 1
            elif len(path) > 1:
                self.paths.add(path)
                ases.update(path)
                links.update(pairwise(path))
                require_room(self.name, len(ases), len(links))
        if not self.paths:
            updates = ": use a RIB dump, not updates" if self.skipped["update"] else ""
            raise UserError(f"{self.name} has no AS path of two or more ASes{updates}")

    def add(self, address: bytes, length: int, paths: Sequence[Hops], shared: bool = False) -> None:
        for path in set(paths) - self._raw:
            self._raw.add(path)
            self._raw_hops += sum(1 if isinstance(hop, int) else len(hop) for hop in path)
        if self._raw_hops > MAX_HOPS:
            raise UserError(
                f"{self.name} has more than the limit of {MAX_HOPS:,} hops in its different paths"
            )


def infer_relationships(paths: Collection[AsPath]) -> AsGraph:
    """A path climbs to its highest-ranking AS and then descends. Only a link at that top can join peers."""
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    served: defaultdict[int, set[int]] = defaultdict(set)  # those between which an AS carries traffic
    for one, other in {link for path in paths for link in pairwise(path)}:
        neighbours[one].add(other)
        neighbours[other].add(one)
    for path in paths:
        for before, asn, after in zip(path, path[1:], path[2:], strict=False):
            served[asn].update((before, after))
    rank = {asn: (len(served[asn]), len(neighbours[asn]), -asn) for asn in neighbours}

    votes: Counter[tuple[int, int]] = Counter()  # by provider and customer
    transit: set[tuple[int, int]] = set()  # the links that some path shows not to be of peers
    for path in paths:
        top = path.index(max(path, key=rank.__getitem__))
        sides = [side for side in (path[top::-1], path[top:]) if len(side) > 1]
        crossing = max(sides, key=lambda side: rank[side[1]])
        for side in sides:
            links = list(pairwise(side))
            votes.update(links)
            transit.update(links[side is crossing :])

    graph = AsGraph()
    for high in neighbours:
        for low in (asn for asn in neighbours[high] if rank[asn] < rank[high]):
            alike = len(served[high]) < _PEER_RATIO * len(served[low])
            if alike and (high, low) not in transit and (low, high) not in transit:
                graph.add_peering(high, low)
            elif votes[low, high] > votes[high, low]:
                graph.add_transit(low, high)
            else:
                graph.add_transit(high, low)
    return graph
