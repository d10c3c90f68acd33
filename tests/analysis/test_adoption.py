"""The fast adoptability model, against the plain one and the paper's worked answers."""

import itertools
import random

import numpy as np
import pytest

from analysis.plain_adoption import Plain, all_paths
from passgate.analysis.adoption.model import Attacker, Hosts, Mechanism, Model, Threat
from passgate.analysis.adoption.process import PRECISION, Process
from passgate.analysis.adoption.routes import Routes
from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.as_graph import AsGraph
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing
from support.spoofing import can_spoof, flags

SIZE = 11


def world(seed, mechanism, attacker, upgraded=None):
    """Both models of one random case. Some graphs have long paths, and some have pairs without a route."""
    draw = random.Random(seed)
    graph = AsGraph(set(range(SIZE)))
    for asn in range(1, SIZE):
        for other in draw.sample(range(max(0, asn - 4), asn), min(asn, draw.choice([1, 1, 2, 2, 3]))):
            (graph.add_peering if draw.random() < 0.15 else graph.add_transit)(other, asn)
    topology, routing, hosts = AsArrays.of(graph), draw.choice(list(Routing)), draw.choice(list(Hosts))
    weights, traffic = ([draw.uniform(0.1, 3) for _ in range(SIZE)] for _ in range(2))
    compromised = set(draw.sample(range(SIZE), 2))
    upgraded = frozenset(draw.sample(range(SIZE), seed % (SIZE + 1) if upgraded is None else upgraded))
    leaves = {asn for asn in graph.ases if not graph.customers[asn]}
    paths = all_paths(topology, routing)
    plain = Plain(paths, leaves, mechanism, attacker, hosts, compromised, weights, traffic, upgraded)
    threat = Threat(attacker, np.array(weights), flags(SIZE, compromised), hosts)
    return plain, Model(Routes(topology, routing, np.array(traffic)), mechanism, threat)


@pytest.mark.parametrize(("mechanism", "attacker"), list(itertools.product(Mechanism, Attacker)))
def test_the_fast_model_equals_the_plain_one(mechanism, attacker):
    for seed in range(12):
        plain, fast = world(seed + 12 * list(Attacker).index(attacker), mechanism, attacker)
        upgraded = flags(SIZE, plain.upgraded)
        expected = np.array([plain.security(it) for it in range(SIZE)])
        assert np.column_stack(fast.security(upgraded)) == pytest.approx(expected, abs=1e-12)
        gains = [plain.gain(it) for it in range(SIZE) if it not in plain.upgraded]
        assert fast.gains(upgraded) == pytest.approx(gains, abs=1e-12)


@pytest.mark.parametrize("mechanism", Mechanism)
def test_the_process_and_its_threshold_equal_the_plain_ones(mechanism):
    costs = [0.0, 0.2, 0.4, 0.6]
    for seed, attacker in enumerate(Attacker):
        plain, fast = world(seed, mechanism, attacker, upgraded=1)
        shares, threshold = Process(fast.gains, flags(SIZE, plain.upgraded)).survey(costs)
        assert shares == [plain.final_share(cost) for cost in costs]
        assert plain.final_share(threshold - 1e-9) == 1
        assert plain.final_share(threshold * (1 + 2 * PRECISION)) < 1


def test_the_largest_as_sets_the_threshold_and_the_first_adopters_set_passports_lead():
    size = 200
    routes = Routes(power_law(size, 1), Routing.VALLEY_FREE, np.ones(size))
    threat = Threat(Attacker.HOST, np.ones(size), flags(size, []))
    draw = random.Random(1)

    def threshold(mechanism, first):
        gains = Model(routes, mechanism, threat).gains
        _, found = Process(gains, first).survey([])
        assert found == pytest.approx(gains(first)[0], rel=PRECISION)
        return found

    leads = []
    for count in (4, 10):
        draws = [flags(size, draw.sample(range(1, size), count)) for _ in range(8)]
        save, passport = (
            np.mean([threshold(it, first) for first in draws]) for it in (Mechanism.SAVE, Mechanism.PASSPORT)
        )
        leads.append(passport - save)
    assert 0 < leads[0] < 4 / size and 2 * leads[0] < leads[1] < 10 / size


#  M' - S - I - D       The paper's Figure 10, as its text describes it.
#           |
#       M - Z
I, S, Z, D, M, M2 = range(6)  # noqa: E741


@pytest.fixture(scope="module")
def figure_10():
    graph = AsGraph()
    for provider, customer in [(I, S), (I, Z), (I, D), (Z, M), (S, M2)]:
        graph.add_transit(provider, customer)
    return AsArrays.of(graph)


@pytest.mark.parametrize(
    ("mechanism", "attacker", "m", "upgraded", "answer"),
    [
        ("ingress", "host", M2, [], True),
        ("ingress", "host", M2, [S], False),
        ("ingress", "host", M, [S], True),
        ("ingress", "host", M, [S, I, D], True),
        ("ingress", "host", M, [Z], False),
        ("ingress", "router", I, [S, I, D], True),
        ("save", "host", M, [Z, I, D], True),
        ("save", "host", M, [S], True),
        ("save", "host", M, [S, Z], False),
        ("save", "host", M, [S, D], True),
        ("save", "monitor", M, [S, Z], False),
        ("save", "router", I, [S, I, D], True),
        ("passport", "host", M, [Z, I, D], True),
        ("passport", "host", M, [S], True),
        ("passport", "host", M, [S, Z], False),
        ("passport", "host", M, [S, D], False),
        ("passport", "monitor", M, [S, M], False),
        ("passport", "monitor", M, [S, Z], False),
        ("passport", "monitor", M, [S, I], False),
        ("passport", "monitor", M, [S, D], True),
        ("passport", "monitor", I, [S, I, D], False),
        ("passport", "router", I, [S, I, D], True),
        ("passport+replay", "monitor", M, [S, D], False),
        ("passport+replay", "router", I, [S, I, D], False),
        ("passport+replay", "router", I, [S, I], True),
    ],
)
def test_figure_10(figure_10, mechanism, attacker, m, upgraded, answer):
    assert can_spoof(figure_10, (m, S, D), upgraded, mechanism, attacker, compromised=[I]) is answer


def test_a_monitor_off_the_path_sniffs_nothing_unless_it_is_everywhere(figure_10):
    assert not can_spoof(figure_10, (M, S, D), [S, D], attacker="monitor", compromised=[Z])
    assert can_spoof(figure_10, (M, S, D), [S, D], attacker="omni-monitor")


def test_a_provider_filters_even_the_router_of_a_leaf(figure_10):
    assert can_spoof(figure_10, (M, S, D), [M], "ingress", "router", compromised=[M])
    assert not can_spoof(figure_10, (M, S, D), [Z], "ingress", "router", compromised=[M])


def test_save_passes_what_comes_from_where_the_source_would():
    # S reaches D through I, and Z through M.
    graph = AsGraph(set(range(5)))
    for provider, customer in [(I, S), (I, D), (M, S), (Z, M), (Z, D)]:
        graph.add_transit(provider, customer)
    topology = AsArrays.of(graph)
    assert can_spoof(topology, (M, S, D), [S, Z], "save")
    assert not can_spoof(topology, (M, S, D), [S, Z], "passport", "omni-monitor")
