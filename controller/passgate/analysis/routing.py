"""The route that every AS takes to one destination.

Valley-free routing is BGP's usual policy: an AS prefers a customer's route to a peer's, and that to a
provider's, and then the shorter one. It passes routes from peers and providers to its customers only.
Shortest-path routing ignores relationships. Under both, a tie goes to the neighbour with the lowest number.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from passgate.analysis.as_arrays import Adjacency, AsArrays, Floats, Ints
from passgate.errors import UserError

NO_ROUTE = -1
MAX_HOPS = 64  # the models take time and memory for each. Few real routes have ten


class Routing(StrEnum):
    VALLEY_FREE = "valley-free"
    SHORTEST = "shortest-path"


@dataclass(frozen=True, eq=False)
class Tree:
    """Both arrays hold NO_ROUTE for an AS without a route. The destination is its own next hop."""

    destination: int
    next_hop: Ints
    hops: Ints

    def levels(self) -> list[Ints]:
        """The ASes at no hops from the destination, at one hop, and so on."""
        return [np.flatnonzero(self.hops == hops) for hops in range(self.hops.max() + 1)]

    def path(self, source: int) -> list[int]:
        """From the source to the destination, both included; empty without a route."""
        path = [source] if self.hops[source] != NO_ROUTE else []
        for _ in range(self.hops[source]):
            path.append(int(self.next_hop[path[-1]]))
        return path

    def carried(self, weights: Floats) -> Floats:
        """For each AS, the weight of all whose routes cross it, its own included. Zero without a route."""
        sums = np.where(self.hops == NO_ROUTE, 0.0, weights)
        for level in self.levels()[:0:-1]:
            np.add.at(sums, self.next_hop[level], sums[level])
        return sums


def tree_to(topology: AsArrays, destination: int, routing: Routing) -> Tree:
    tree = Tree(destination, np.full(len(topology), NO_ROUTE), np.full(len(topology), NO_ROUTE))
    tree.next_hop[destination], tree.hops[destination] = destination, 0
    if routing is Routing.SHORTEST:
        _flood(tree, topology.neighbours)
    else:
        _flood(tree, topology.providers)
        for length, level in enumerate(tree.levels()):
            _announce(tree, topology.peers, level, length)
        _flood(tree, topology.customers)
    return tree


def _flood(tree: Tree, links: Adjacency) -> None:
    """Spreads all routes along these links as far as they go, the shortest first."""
    length = 0
    while len(level := np.flatnonzero(tree.hops == length)):
        if length > MAX_HOPS:
            raise UserError(f"the topology has a route longer than the limit of {MAX_HOPS} hops")
        _announce(tree, links, level, length)
        length += 1


def _announce(tree: Tree, links: Adjacency, speakers: Ints, length: int) -> None:
    """Offers routes of one length to the neighbours that have none."""
    senders, hearers = links.links_of(speakers)
    new = np.flatnonzero(tree.hops[hearers] == NO_ROUTE)
    senders, hearers = senders[new], hearers[new]
    tree.hops[hearers] = length + 1
    tree.next_hop[hearers] = len(tree.hops)
    np.minimum.at(tree.next_hop, hearers, senders)
