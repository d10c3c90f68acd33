"""The arrays against a plain model that sends copies hop by hop, and the greedy choice against all others."""

import math
import random
from collections import Counter
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest

from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.as_graph import AsGraph
from passgate.analysis.bottlenecks import on_topology
from passgate.analysis.bottlenecks.deployment import Left, left_by, plan
from passgate.analysis.bottlenecks.exposure import INBOUND, OUTBOUND, Exposure, exposure_of
from passgate.analysis.bottlenecks.links import densest
from passgate.analysis.bottlenecks.on_topology import paths_on, region
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing, tree_to
from passgate.analysis.sweep import Sweeper
from passgate.errors import UserError


class Plain:
    def __init__(self, topology, routing, target, count, transit_drops):
        self.transit_drops = transit_drops
        asns = topology.asns.tolist()
        trees = {asn: tree_to(topology, index, routing) for index, asn in enumerate(asns)}

        def path(source, destination):
            return [asns[index] for index in trees[destination].path(asns.index(source))]

        pairs = [(vantage, end) for vantage in asns if vantage not in target for end in target]
        self.routes = [(path(*pair), path(*pair[::-1])) for pair in pairs if path(*pair)]
        self.density = Counter(link for inbound, _ in self.routes for link in pairwise(inbound))
        self.links = sorted(self.density, key=lambda link: (-self.density[link], link))[:count]

    def attacks(self, deployed=()):
        """Each direction, router, route, and bottleneck that its copies or their replies reach."""
        found = set()
        for route, (inbound, outbound) in enumerate(self.routes):
            for router in inbound[1:]:
                for link in pairwise(inbound[inbound.index(router) + 1 :]):
                    if link[0] in deployed:
                        break
                    found.add((INBOUND, router, route, link))
            for router in set(outbound) - set(inbound):
                # Without drops in transit, demoted copies reach the reflector's AS.
                checking = outbound[outbound.index(router) + 1 :] if self.transit_drops else outbound[-1:]
                if not set(checking) & set(deployed):
                    found.update((OUTBOUND, router, route, link) for link in pairwise(inbound))
        return {attack for attack in found if attack[3] in self.links}

    def left(self, deployed=()):
        openings = {attack[:3] for attack in self.attacks(deployed)}
        inbound, outbound = ({it[1] for it in openings if it[0] == way} for way in (INBOUND, OUTBOUND))
        ways = Counter(way for way, _, _ in openings)
        return Left(ways[INBOUND], ways[OUTBOUND], len(inbound | outbound), len(inbound), len(outbound))


def fast(topology, routing, target, count, transit_drops=False, vantages=1000, seed=1):
    with Sweeper(seed, 1) as sweep:
        paths, _ = paths_on(topology, routing, target, vantages, sweep)
    bottlenecks = densest(paths, count)
    return paths, bottlenecks, exposure_of(paths, bottlenecks, transit_drops)


def random_case(seed, size):
    """With cycles of providers, and pairs that have no route."""
    chance, graph = random.Random(seed), AsGraph()
    asns = chance.sample(range(1, 2**32 - 1), size)
    for index, asn in enumerate(asns[1:], 1):
        graph.add_transit(chance.choice(asns[max(0, index - 4) : index]), asn)
    for one, other in (chance.sample(asns, 2) for _ in range(size // 2)):
        if not graph.linked(one, other):
            chance.choice([graph.add_transit, graph.add_peering])(one, other)
    graph.add_peering(asns[-1], 2**32 - 2)
    routing, target, count = chance.choice(list(Routing)), chance.sample(asns, 3), chance.randint(1, 6)
    return AsArrays.of(graph), routing, target, count, bool(seed % 2)


@cache
def plain_case(seed):
    return Plain(*random_case(seed, 24))


def graph_of(*transit):
    graph = AsGraph()
    for provider, customer in transit:
        graph.add_transit(provider, customer)
    return AsArrays.of(graph)


@pytest.mark.parametrize("seed", range(40))
def test_the_arrays_equal_the_plain_model(seed, monkeypatch):
    monkeypatch.setattr(on_topology, "_TREES_PER_TASK", 2)
    case = random_case(seed, 24)
    (paths, bottlenecks, exposure), plain = fast(*case), plain_case(seed)
    asns = paths.owners.tolist()

    assert (paths.routes, bottlenecks.all_links) == (len(plain.routes), len(plain.density))
    assert [(asns[link.tail], asns[link.head]) for link in bottlenecks.links] == plain.links
    for rank, (link, ends) in enumerate(zip(bottlenecks.links, plain.links, strict=True)):
        routes = [list(pairwise(inbound)) for inbound, _ in plain.routes]
        places = [(route.index(ends) + 0.5) / len(route) for route in routes if ends in route]
        assert link.routes == len(places)
        assert link.location == pytest.approx(np.mean(places))
        assert link.covered == sum(bool(set(route) & set(plain.links[: rank + 1])) for route in routes)

    floods = {(way, asns[router], plain.links[rank]) for way, router, rank in np.argwhere(exposure.floods)}
    assert floods == {(way, router, link) for way, router, _, link in plain.attacks()}
    for size in 0, 1, 3, 8:
        deployed = random.Random(seed).sample(asns, size)
        assert left_by(exposure, deployed) == plain.left(deployed)


def test_the_random_cases_have_both_attacks_and_missing_routes():
    models = [plain_case(seed) for seed in range(40)]
    assert sum(bool(model.left().inbound_routers) for model in models) > 30
    assert sum(bool(model.left().outbound_routers) for model in models) > 15
    assert sum(len(model.routes) < 3 * 22 for model in models) > 10


@pytest.mark.parametrize("seed", range(25))
def test_the_greedy_choice_against_every_other(seed):
    case = random_case(seed, 11)
    plain, asns, chosen = Plain(*case), case[0].asns.tolist(), plan(fast(*case)[2], 3)
    for step, asn in enumerate(chosen.ases):
        assert asn == min(asns, key=lambda other: plain.left([*chosen.ases[:step], other]).openings)
        assert chosen.left[step + 1] == plain.left(chosen.ases[: step + 1])
    before = plain.left().openings
    best = before - min(plain.left(deployed).openings for deployed in combinations(asns, 3))
    assert (1 - 1 / math.e) * best <= before - chosen.left[-1].openings <= best <= chosen.best_possible
    needed = [asn for asn in asns if plain.left(set(asns) - {asn}).outbound_openings]
    assert chosen.needed_outbound == len(needed)


def test_where_greed_misses_the_best_choice_the_bound_does_not():
    closes = [[0, 1, 2], [3, 4, 5], [0, 1, 3, 4]]
    closers = np.array([(opening, asn) for asn, openings in enumerate(closes) for opening in openings])
    exposure = Exposure(
        np.ones((2, 7, 1), bool), np.arange(7), np.zeros(7, int), np.array([1, 2, 3]), closers
    )
    chosen = plan(exposure, 2)
    assert (chosen.ases, [left.openings for left in chosen.left]) == ([3, 1], [7, 3, 2])
    assert (chosen.best_possible, chosen.unclosable) == (6, 1)
    assert plan(exposure, 5).ases == [3, 1, 2]


def test_a_worked_reflection():
    """Requests go 9, 2, 5, 7 and replies 7, 4, 3, 9, because each end prefers its lower provider."""
    ring = graph_of((2, 9), (3, 9), (4, 7), (5, 7), (5, 2), (4, 3))
    paths, bottlenecks, exposure = fast(ring, Routing.VALLEY_FREE, [9], 1, transit_drops=True)
    (link,) = bottlenecks.links
    assert (paths.names[link.tail], paths.names[link.head], link.routes) == ("AS3", "AS9", 3)
    assert [paths.owners[floods[:, 0]].tolist() for floods in exposure.floods] == [[4], [2, 5]]
    assert left_by(exposure, [9]) == left_by(exposure, [2, 4]) == Left(1, 2, 3, 1, 2)  # too late or early
    assert left_by(exposure, [5]) == Left(1, 1, 2, 1, 1)
    assert plan(exposure, 5).ases == [7, 3]

    demoting = fast(ring, Routing.VALLEY_FREE, [9], 1)[2]
    assert [left_by(demoting, [asn]).outbound_openings for asn in (5, 7)] == [2, 0]


def test_a_star_has_no_opening():
    chosen = plan(fast(graph_of((1, 2), (1, 3)), Routing.VALLEY_FREE, [1], 5)[2], 3)
    assert (chosen.ases, chosen.left, chosen.best_possible) == ([], [Left(0, 0, 0, 0, 0)], 0)


def test_a_sample_of_vantage_points_follows_the_seed_and_finds_the_same_link():
    topology = power_law(300, 1)
    target = region(topology, 5)
    whole, one, again, other = (
        fast(topology, Routing.VALLEY_FREE, target[-1:], 1, False, *sample)
        for sample in ((299, 1), (100, 1), (100, 1), (100, 2))
    )
    assert len(target) == 5
    assert one[0].ends.tolist() == again[0].ends.tolist() != other[0].ends.tolist()
    (exact,), (sampled,) = whole[1].links, one[1].links
    assert (sampled.tail, sampled.head) == (exact.tail, exact.head)
    assert sampled.routes / 100 == pytest.approx(exact.routes / 299, abs=0.15)


@pytest.mark.parametrize(
    ("target", "cause"),
    [([1, 8], "has no AS 8"), ([1, 2, 3, 4], "whole topology"), ([3, 4], "no valley-free")],
)
def test_a_target_without_routes_is_refused(target, cause):
    with pytest.raises(UserError, match=cause):
        fast(graph_of((1, 2), (3, 4)), Routing.VALLEY_FREE, target, 1)
