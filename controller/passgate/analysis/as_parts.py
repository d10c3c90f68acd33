"""Picks a part of an AS graph that fits a lab, and in which the ASes still reach one another."""

import itertools
import random
from collections.abc import Iterable, Iterator

from passgate.analysis.as_graph import AsGraph
from passgate.errors import UserError


def connecting(graph: AsGraph, listed: set[int]) -> set[int]:
    """The listed ASes, and others to carry their traffic. Those too are joined up, where the graph allows."""
    chosen = set(listed)
    waiting = sorted(listed)
    for asn in waiting:  # grows as carriers are added
        hopeless: set[int] = set()
        while apart := chosen - graph.reachable(asn, chosen) - hopeless:
            other = min(apart)
            if path := graph.cheapest_path(asn, other, chosen):
                waiting += sorted(path - chosen)
                chosen |= path
            elif {asn, other} <= listed:
                raise UserError(f"no valley-free path joins AS {asn} and AS {other}")
            else:
                hopeless.add(other)
    return chosen


def around(graph: AsGraph, centre: int, size: int, seed: int) -> set[int]:
    """Up to `size` ASes, the nearest first, of which every two have a valley-free path between them."""
    chosen = {centre}
    tried = {centre}
    ring = [centre]
    dice = random.Random(seed)
    while ring and len(chosen) < size:
        before = set(chosen)
        # By turns, so that one large neighbour's customers do not take all the room.
        for asn in _by_turns([_neighbours(graph, member, dice) for member in ring]):
            if len(chosen) == size:
                break
            if asn not in tried and asn not in chosen:
                tried.add(asn)
                chosen = _joined(graph, chosen, asn, size) or chosen
        ring = sorted(chosen - before)
    return chosen


def _joined(graph: AsGraph, chosen: set[int], newcomer: int, size: int) -> set[int] | None:
    """`chosen` with the newcomer and the carriers that it needs, if there are such and they fit."""
    grown = chosen | {newcomer}
    waiting = [newcomer]
    for asn in waiting:
        while apart := grown - graph.reachable(asn, grown):
            path = graph.cheapest_path(asn, min(apart), grown) if len(grown) < size else None
            if not path or len(grown | path) > size:
                return None
            waiting += sorted(path - grown)
            grown |= path
    return grown


def _neighbours(graph: AsGraph, asn: int, dice: random.Random) -> Iterator[int]:
    kinds = (graph.providers[asn], graph.customers[asn], graph.peers[asn])
    return _by_turns([dice.sample(sorted(kind), len(kind)) for kind in kinds])


def _by_turns(groups: Iterable[Iterable[int]]) -> Iterator[int]:
    return (asn for turn in itertools.zip_longest(*groups) for asn in turn if asn is not None)


def largest(graph: AsGraph, among: set[int], count: int) -> set[int]:
    """Those with the most customers in the whole graph."""
    return set(sorted(among, key=lambda asn: (-len(graph.customers[asn]), asn))[:count])


def random_share(among: set[int], share: float, seed: int) -> set[int]:
    """With one seed, a larger share holds every smaller one, as when deployment spreads."""
    order = random.Random(seed).sample(sorted(among), len(among))
    return set(order[: round(share * len(among))])
