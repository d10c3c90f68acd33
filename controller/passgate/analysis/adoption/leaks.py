"""Where SAVE lets a spoofed packet through an upgraded AS that is not on the source's path.

Such an AS expects the source's packets from the neighbour by which the source reaches that AS itself. So it
passes whatever comes from that neighbour. This is the one part of the model that a destination's own tree
does not decide. The places depend on the routes alone, and are listed once for all deployments.
"""

from collections.abc import Callable, Sequence

import numpy as np

from passgate.analysis.adoption.forest import Forest
from passgate.analysis.as_arrays import Adjacency, Flags, Floats, Ints
from passgate.analysis.routing import NO_ROUTE, Tree


def last_hops(tree: Tree) -> Ints:
    """The neighbour from which each AS's packets reach the destination, or NO_ROUTE."""
    last = np.where(tree.hops == 1, np.arange(len(tree.hops)), NO_ROUTE)
    for level in tree.levels()[2:]:
        last[level] = last[tree.next_hop[level]]
    return last


class Leaks:
    """A leak is a link of a tree, from a *feeder* to a *checker* that expects some sources on it.

    Its *gates* are the later ASes that would stop such a packet if they were upgraded. Sources with the same
    gates share one leak, so that a deployment is judged once for them all.
    """

    def __init__(
        self, forest: Forest, trees: Sequence[Tree], entries: Callable[[int], Ints], least_share: float
    ) -> None:
        """`entries` gives an AS's `last_hops`. ASes with under `least_share` of the routes do not leak."""
        ways, counts, sources = zip(*(_leaks(tree, entries, least_share) for tree in trees), strict=True)
        height = max(map(len, ways))
        table = np.hstack([np.pad(it, ((0, height - len(it)), (0, 0)), "edge") for it in ways])
        self._feeder, self._checker, self._gates = table[0], table[1], table[2:]
        self._column = np.repeat(np.arange(len(trees)), [len(it) for it in counts])
        self._relay = forest.relay[self._feeder, self._column]
        self._sources = Adjacency(np.cumsum(np.concatenate([[0], *counts])), np.concatenate(sources))

    def open(self, upgraded: Flags, sent: Floats, forwarded: Floats) -> tuple[Ints, Ints, Floats]:
        """The source, the tree and the attackers' weight for everything that leaks in this deployment.

        `sent` is what each AS sends itself, and `forwarded` what each relay passes on unchecked.
        """
        leaks = np.flatnonzero(upgraded[self._checker])
        for gate in self._gates:
            leaks = leaks[~upgraded[gate[leaks]]]
        weights = np.zeros(len(self._feeder))
        weights[leaks] = sent[self._feeder[leaks]] + forwarded[self._relay[leaks]]
        leaks, sources = self._sources.links_of(leaks[weights[leaks] > 0])
        return sources, self._column[leaks], weights[leaks]


def _leaks(tree: Tree, entries: Callable[[int], Ints], least_share: float) -> tuple[Ints, Ints, Ints]:
    """A column of feeder, checker and gates for each leak; its number of sources; and all those sources."""
    size = len(tree.hops)
    crossed = np.full((tree.hops.max() + 1, size), NO_ROUTE)  # each source's path, by distance to its end
    for depth, level in enumerate(tree.levels()):
        crossed[:depth, level], crossed[depth, level] = crossed[:depth, tree.next_hop[level]], level

    carried = tree.carried(np.ones(size))
    checkers = np.flatnonzero((carried > max(1, least_share * size)) & (tree.hops > 0))
    expected = np.full((len(checkers) + 1, size), NO_ROUTE, np.int32)  # the last row is for all other ASes
    row_of = np.full(size, len(checkers))
    row_of[checkers] = np.arange(len(checkers))
    next_hop, routed = np.append(tree.next_hop, NO_ROUTE), tree.hops != NO_ROUTE
    fooled = np.zeros((len(checkers), size), bool)
    for row, checker in enumerate(checkers.tolist()):
        expected[row] = entry = entries(checker)
        fooled[row] = (next_hop == checker).take(entry) & (crossed[tree.hops[checker]] != checker) & routed

    rows, sources = np.divmod(np.flatnonzero(fooled), size)
    at = checkers[rows]
    steps = [expected[rows, sources].astype(np.int64), at]
    joined = np.zeros(len(at), bool)
    while len(steps) == 2 or not joined.all():
        before, at = at, np.where(joined, at, tree.next_hop[at])
        joined = crossed[tree.hops[at], sources] == at
        steps.append(np.where(joined | (expected[row_of[at], sources] != before), at, NO_ROUTE))
    kept = np.flatnonzero(at != sources)  # the source itself stops what comes through it
    ways = np.array([np.where(step == NO_ROUTE, at, step)[kept] for step in steps])
    order = np.lexsort(ways)
    starts = np.flatnonzero(np.diff(ways[:, order], prepend=NO_ROUTE).any(axis=0))
    return ways[:, order[starts]], np.diff(starts, append=len(order)), sources[kept[order]]
