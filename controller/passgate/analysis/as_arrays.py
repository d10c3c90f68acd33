"""A topology as arrays, for models that visit every AS many times."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from passgate.analysis.as_graph import AsGraph

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The neighbours of AS `i` are `others[starts[i]:starts[i + 1]]`, in rising order."""

    starts: Ints
    others: Ints

    @classmethod
    def of(cls, size: int, *links: Ints) -> "Adjacency":
        """From arrays whose rows are an AS and one of its neighbours."""
        pairs = np.concatenate(links)
        owners, others = np.divmod(np.sort(pairs[:, 0] * size + pairs[:, 1]), size)
        return cls(np.searchsorted(owners, np.arange(size + 1)), others)

    @cached_property
    def degrees(self) -> Ints:
        return np.diff(self.starts)

    def links_of(self, ases: Ints) -> tuple[Ints, Ints]:
        """Both ends of every link of these ASes: the given end, and the other."""
        counts = self.degrees[ases]
        shifts = self.starts[ases] - (np.cumsum(counts) - counts)
        return np.repeat(ases, counts), self.others[np.repeat(shifts, counts) + np.arange(counts.sum())]


@dataclass(frozen=True, eq=False)
class AsArrays:
    """An AS is named by its index in `asns`, which rise. Each link is one row of `transit` or `peering`."""

    asns: Ints
    transit: Ints  # provider, customer
    peering: Ints

    @classmethod
    def of(cls, graph: AsGraph) -> "AsArrays":
        asns = np.array(sorted(graph.ases), np.int64)

        def rows(links: Iterable[tuple[int, int]]) -> Ints:
            return np.searchsorted(asns, np.array(list(links), np.int64).reshape(-1, 2))

        return cls(asns, rows(graph.transit_links()), rows(graph.peer_links()))

    def graph(self) -> AsGraph:
        graph = AsGraph(set(self.asns.tolist()))
        for provider, customer in self.asns[self.transit].tolist():
            graph.add_transit(provider, customer)
        for one, other in self.asns[self.peering].tolist():
            graph.add_peering(one, other)
        return graph

    def __len__(self) -> int:
        return len(self.asns)

    def index(self, asn: int) -> int:
        """Raises KeyError for an AS that is not in the topology."""
        place = int(np.searchsorted(self.asns, asn))
        if place == len(self) or self.asns[place] != asn:
            raise KeyError(asn)
        return place

    @cached_property
    def customers(self) -> Adjacency:
        return Adjacency.of(len(self), self.transit)

    @cached_property
    def providers(self) -> Adjacency:
        return Adjacency.of(len(self), self.transit[:, ::-1])

    @cached_property
    def peers(self) -> Adjacency:
        return Adjacency.of(len(self), self.peering, self.peering[:, ::-1])

    @cached_property
    def neighbours(self) -> Adjacency:
        links = np.concatenate([self.transit, self.peering])
        return Adjacency.of(len(self), links, links[:, ::-1])
