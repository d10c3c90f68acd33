"""Which routers could flood a bottleneck by replay, and which ASes could stop each of them.

Inbound, a router repeats packets that go on to cross a bottleneck. Outbound, it repeats the target's
requests, whose replies cross one. Copies end at the border of the next AS that suppresses replays.

A copy with a spoilt transit MAC is not checked for replay, and Passport only demotes it. Inbound, it is then
legacy traffic, which needs no replay. Outbound, it still draws an authentic reply, so only the reflector's AS
stops it, unless transit ASes drop what they cannot verify.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from passgate.analysis.as_arrays import Flags, Ints
from passgate.analysis.bottlenecks.links import Bottlenecks
from passgate.analysis.bottlenecks.paths import NOTHING, UNKNOWN, Paths

INBOUND, OUTBOUND = 0, 1

# Some routes, a router on each, and a row of the ASes that could stop the router's copies.
_Block = tuple[Ints, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Exposure:
    """An opening is a router, a route and a direction in which replay would flood a bottleneck."""

    floods: Flags  # by direction, router and bottleneck
    routers: Ints  # of each opening
    directions: Ints  # of each opening
    ases: Ints  # the numbers of those that can close an opening, in rising order
    closers: Ints  # each row has an opening, and the index of an AS that closes it


def exposure_of(paths: Paths, bottlenecks: Bottlenecks, transit_drops: bool = False) -> Exposure:
    size = len(paths.names)
    floods = np.zeros((2, size, len(bottlenecks.links)), bool)
    sightings, sighting_of, closing, count = [], [], [], 0
    for direction, blocks in (
        (INBOUND, _inbound(paths, bottlenecks.ranks, floods[INBOUND])),
        (OUTBOUND, _outbound(paths, bottlenecks.ranks, floods[OUTBOUND], transit_drops)),
    ):
        for routes, routers, crossed in blocks:
            crossed.sort(axis=1)
            # A compromised router is behind its own AS's check, or is that check.
            closes = (crossed != UNKNOWN) & (crossed != paths.owners[routers, None])
            closes[:, 1:] &= crossed[:, 1:] != crossed[:, :-1]
            sightings.append((routes * size + routers) * 2 + direction)
            sighting_of.append(count + np.nonzero(closes)[0])
            closing.append(crossed[closes])
            count += len(routers)

    # Where a route has several paths, an AS closes an opening only if it does so on every one.
    openings, opening_of, seen = np.unique(np.concatenate(sightings), return_inverse=True, return_counts=True)
    ases, closer = np.unique(np.concatenate(closing), return_inverse=True)
    pairs, times = np.unique(opening_of[np.concatenate(sighting_of)] * len(ases) + closer, return_counts=True)
    closers = np.column_stack(np.divmod(pairs, max(len(ases), 1)))
    return Exposure(floods, openings // 2 % size, openings % 2, ases, closers[times == seen[closers[:, 0]]])


def _inbound(paths: Paths, ranks: Ints, floods: Flags) -> Iterator[_Block]:
    """The router at a link's tail is left out: it can cut the link without replay. So is the source's AS."""
    ases = paths.ases(paths.inbound)
    for place in range(ranks.shape[1]):
        ahead = ranks[:, place + 1 :] != NOTHING
        rows = np.flatnonzero(ahead.any(axis=1) & (ases[:, place] != paths.ends[:, 0]))
        routers, ahead = paths.inbound[rows, place], ahead[rows]
        _mark(floods, routers, ranks[rows, place + 1 :])
        # Copies need reach only the first bottleneck on their way.
        passed = np.cumsum(ahead, axis=1) - ahead > 0
        yield paths.route[rows], routers, np.where(passed, UNKNOWN, ases[rows, place + 1 : -1])


def _outbound(paths: Paths, ranks: Ints, floods: Flags, transit_drops: bool) -> Iterator[_Block]:
    """A router is left out if the replies cross its own AS, as are those at both ends."""
    harmful = (ranks != NOTHING).any(axis=1)[paths.answered_by]
    requests, replies = paths.outbound[harmful], paths.answered_by[harmful]
    ases, ends = paths.ases(requests), paths.ends[replies]
    on_the_way_back = np.column_stack([paths.ases(paths.inbound[replies]), ends])
    for place in range(requests.shape[1]):
        own = ases[:, place]
        hit = (on_the_way_back == own[:, None]).any(axis=1) & (own != UNKNOWN)
        rows = np.flatnonzero((requests[:, place] != NOTHING) & ~hit)
        _mark(floods, requests[rows, place], ranks[replies[rows]])
        crossed = ends[rows, :1]  # not the path's last AS: a traceroute may fall silent before its aim
        if transit_drops:
            crossed = np.column_stack([ases[rows, place + 1 :], crossed])
        yield paths.route[replies[rows]], requests[rows, place], crossed


def _mark(floods: Flags, routers: Ints, ranks: Ints) -> None:
    rows, columns = np.nonzero(ranks != NOTHING)
    floods[routers[rows], ranks[rows, columns]] = True
