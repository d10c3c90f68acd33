"""Generated topologies, and routing trees against BGP run until nothing changes."""

import itertools
import random

import numpy as np
import pytest

from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.as_graph import AsGraph
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing, tree_to
from passgate.errors import UserError


def tangle(seed):
    """Sparse enough that some pairs have no route."""
    draw = random.Random(seed)
    ases = draw.sample(range(1, 2**32), 12)
    graph = AsGraph(set(ases))
    for one, other in draw.sample(list(itertools.combinations(ases, 2)), draw.randrange(25)):
        draw.choice([graph.add_transit, graph.add_transit, graph.add_peering])(one, other)
    return graph


def converged(graph, destination, routing):
    def offers(asn):
        for kind, group in enumerate([graph.customers, graph.peers, graph.providers]):
            for path in (paths[other] for other in group[asn] if paths[other] and asn not in paths[other]):
                if routing is Routing.SHORTEST:
                    yield 0, len(path), [asn, *path]
                elif len(path) == 1 or path[1] in graph.customers[path[0]] or group is graph.providers:
                    yield kind, len(path), [asn, *path]

    paths, before = {asn: [] for asn in graph.ases} | {destination: [destination]}, None
    while paths != before:
        before = dict(paths)
        for asn in graph.ases - {destination}:
            paths[asn] = min(offers(asn), default=[[]])[-1]
    return paths


@pytest.mark.parametrize("routing", Routing)
def test_trees_are_what_bgp_converges_to(routing):
    for graph in map(tangle, range(25)):
        topology = AsArrays.of(graph)
        for asn in graph.ases:
            tree, paths = tree_to(topology, topology.index(asn), routing), converged(graph, asn, routing)
            assert {it: topology.asns[tree.path(topology.index(it))].tolist() for it in graph.ases} == paths
            crossing = [sum(it in path for path in paths.values()) for it in topology.asns]
            assert tree.carried(np.ones(12)).tolist() == crossing


@pytest.mark.parametrize("size", [4, 5, 30, 200])
def test_every_generated_pair_has_a_route_and_no_link_repeats(size):
    topology = power_law(size, 1)
    graph = topology.graph()
    assert graph.unreachable_pairs() == 0
    links = [frozenset(link) for link in [*topology.transit.tolist(), *topology.peering.tolist()]]
    assert len(set(links)) == len(links) and {len(link) for link in links} == {2}
    again = AsArrays.of(graph)
    assert np.array_equal(again.transit, topology.transit) and np.array_equal(again.peering, topology.peering)


def test_the_seed_fixes_the_topology():
    assert np.array_equal(power_law(100, 1).transit, power_law(100, 1).transit)
    assert not np.array_equal(power_law(100, 1).transit, power_law(100, 2).transit)


def test_degrees_follow_a_power_law():
    degrees = power_law(80_000, 1).neighbours.degrees
    bounds = 2 ** np.arange(5, 11)
    slope = np.polyfit(np.log(bounds), np.log([(degrees >= bound).sum() for bound in bounds]), 1)[0]
    assert 1 - slope == pytest.approx(2.1, abs=0.15)


def test_bad_sizes_and_unknown_ases_are_refused():
    with pytest.raises(UserError, match="4 to 1,000,000 ASes, not 3"):
        power_law(3, 1)
    for asn in (0, 11):
        with pytest.raises(KeyError):
            power_law(10, 1).index(asn)
