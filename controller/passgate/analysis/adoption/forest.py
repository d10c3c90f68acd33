"""The routing trees toward many destinations, laid out so that one NumPy call serves them all.

Most ASes carry nobody else's packets. So only the others, and the destinations, become *relays*: one for each
tree in which the AS has that role. Sums along paths visit the relays alone, and an AS reads its result from
the relay that is its next hop.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from passgate.analysis.as_arrays import Flags, Floats, Ints
from passgate.analysis.routing import Tree


class Forest:
    """Matrices have a row for each AS and a column for each tree.

    Relays are in order of depth, so relay `i` is the root of tree `i`. One more, `nowhere`, comes last. It is
    the next hop of every destination, and of every AS without a route.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.destinations = np.array([tree.destination for tree in trees])
        next_hop = np.column_stack([tree.next_hop for tree in trees])
        hops = np.column_stack([tree.hops for tree in trees])
        columns = np.arange(len(trees))
        self.routed: Flags = hops > 0
        self.strays: tuple[Ints, ...] = np.nonzero(hops < 0)

        next_hop = np.where(self.routed, next_hop, self.destinations)
        relaying = np.zeros(hops.shape, bool)
        relaying[next_hop, columns] = True
        column, owner = np.nonzero(relaying.T)
        order = np.argsort(hops[owner, column], kind="stable")
        owner, column = owner[order], column[order]

        self.nowhere = len(owner)
        self.relay: Ints = np.full(hops.shape, self.nowhere)
        self.relay[owner, column] = np.arange(self.nowhere)
        self.next: Ints = np.where(self.routed, self.relay[next_hop, columns], self.nowhere)
        self.owner: Ints = np.append(owner, 0)
        self.column: Ints = np.append(column, 0)
        self.parent: Ints = np.append(self.next[owner, column], self.nowhere)
        bounds = np.searchsorted(hops[owner, column], np.arange(1, hops.max() + 1))
        self.levels = [slice(*ends) for ends in pairwise(bounds)]  # all but the roots

    def arriving(self, senders: Ints, sent: Floats, passes: Flags) -> Floats:
        """What each relay receives. `sent` has a row for each sender, and only relays that pass forward."""
        hops = self.next[senders]
        weights = np.broadcast_to(sent, hops.shape).ravel()
        sums = np.bincount(hops.ravel(), weights, self.nowhere + 1).astype(np.float64, copy=False)
        for level in reversed(self.levels):
            np.add.at(sums, self.parent[level], sums[level] * passes[level])
        return sums

    def all_the_way(self, flags: Flags) -> Flags:
        """Whether a relay has the flag, and so has every later one up to the destination."""
        result = flags.copy()
        for level in self.levels:
            result[level] &= result[self.parent[level]]
        return result
