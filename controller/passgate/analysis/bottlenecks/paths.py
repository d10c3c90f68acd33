"""The routes into a target and back, whether a topology or traceroutes gave them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from passgate.analysis.as_arrays import Flags, Ints

NOTHING = -1  # fills a row behind its path
UNKNOWN = 0  # as an AS
MOST_PATHS = 2_000_000


@dataclass(frozen=True, eq=False)
class Paths:
    """A router is an index into `names`. On a topology, it stands for a whole AS.

    A route leads from one vantage point to one target. It has several paths where traceroutes disagree.
    """

    names: Sequence[str]
    owners: Ints  # each router's AS number
    inbound: Ints  # a row of routers for each path
    persistent: Flags  # one column fewer: whether a router and the next are joined by a link that counts
    route: Ints  # of each inbound path, numbered from 0
    ends: Ints  # of each inbound path: the AS of the vantage point, and that of the target
    outbound: Ints  # a row of routers for each path that requests take
    answered_by: Ints  # of each outbound path: the inbound one that its replies take

    @property
    def routes(self) -> int:
        return int(self.route.max()) + 1

    def ases(self, routers: Ints) -> Ints:
        return np.where(routers == NOTHING, UNKNOWN, self.owners[routers])


def stacked(blocks: Sequence[Ints]) -> Ints:
    """The rows of all blocks, at least two columns wide."""
    rows = np.full((sum(map(len, blocks)), max([2, *(block.shape[1] for block in blocks)])), NOTHING)
    start = 0
    for block in blocks:
        rows[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return rows
