"""Which links carry most routes."""

from dataclasses import dataclass

import numpy as np

from passgate.analysis.as_arrays import Ints
from passgate.analysis.bottlenecks.paths import NOTHING, Paths


@dataclass(frozen=True)
class Link:
    tail: int
    head: int
    routes: int  # its flow density
    covered: int  # the routes that cross it or a link of higher rank
    location: float  # the mean place of its middle: 0 is a path's first router, and 1 its last


@dataclass(frozen=True, eq=False)
class Bottlenecks:
    links: list[Link]  # the densest first; of equals, the one whose routers come first
    ranks: Ints  # like `Paths.persistent`: each link's index in `links`, or NOTHING
    all_links: int


def densest(paths: Paths, count: int) -> Bottlenecks:
    rows, columns = np.nonzero(paths.persistent)
    size = len(paths.names)
    pairs = paths.inbound[rows, columns] * size + paths.inbound[rows, columns + 1]
    pairs, which = np.unique(pairs, return_inverse=True)
    crossings = np.unique(which * paths.routes + paths.route[rows])
    density = np.bincount(crossings // paths.routes, minlength=len(pairs))
    places = (columns + 0.5) / (paths.inbound[:, 1:] != NOTHING).sum(axis=1)[rows]

    ranks, covered, links = np.full(paths.persistent.shape, NOTHING), np.zeros(paths.routes, bool), []
    for rank, link in enumerate(np.argsort(-density, kind="stable")[:count]):
        here = np.flatnonzero(which == link)
        ranks[rows[here], columns[here]] = rank
        covered[paths.route[rows[here]]] = True
        tail, head = divmod(int(pairs[link]), size)
        links.append(Link(tail, head, int(density[link]), int(covered.sum()), float(places[here].mean())))
    return Bottlenecks(links, ranks, len(pairs))
