"""Sampled destinations, and the confidence intervals that go with them."""

import numpy as np
import pytest

from passgate.analysis.adoption.model import Attacker, Mechanism, Model, Threat
from passgate.analysis.adoption.routes import Routes, draw_destinations
from passgate.analysis.adoption.runs import CURVES, Setting, Weights, one_run
from passgate.analysis.intervals import Estimate, student
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing
from support.spoofing import flags


@pytest.mark.parametrize(("freedom", "table"), [(4, 2.776), (9, 2.262), (19, 2.093), (99, 1.984)])
def test_the_quantile_is_the_tables(freedom, table):
    assert student(freedom) == pytest.approx(table, abs=0.001)


def test_an_interval_is_students():
    found = Estimate.of(np.array([1.0, 2, 3, 4, 5]))
    assert (found.mean, found.margin) == pytest.approx((3, 1.963), abs=0.001)


def test_a_sample_of_every_destination_is_the_exact_run():
    def results(destinations):
        setting = Setting(power_law(40, 1), Routing.VALLEY_FREE, (0, 0.3, 0.6), (0.3, 0.7), destinations)
        return one_run(setting, 0, np.random.default_rng(1))

    exact, sampled = results(None), results(40)
    for metric in ("adoption", "threshold", *CURVES):
        assert sampled[metric] == pytest.approx(exact[metric], abs=1e-9)


def test_destinations_are_drawn_by_their_traffic():
    random, traffic = np.random.default_rng(1), np.array([1.0, 2, 3, 14])
    drawn = np.concatenate(
        [draw_destinations(random.permutation(4), traffic, 2, random) for _ in range(2000)]
    )
    assert np.bincount(drawn) / len(drawn) == pytest.approx(traffic / 20, abs=0.015)


@pytest.mark.parametrize("weights", [Weights.UNIFORM, Weights.DEGREE])
def test_intervals_cover_the_exact_values(weights):
    size, random = 200, np.random.default_rng(1)
    topology = power_law(size, 1)
    traffic, upgraded = weights.of(topology), random.random(size) < 0.4
    threat = Threat(Attacker.MONITOR, np.ones(size), flags(size, [2, 7]))

    def means(sample):
        routes = Routes(topology, Routing.VALLEY_FREE, traffic, sample)
        models = [Model(routes, it, threat) for it in (Mechanism.INGRESS, Mechanism.PASSPORT)]
        (ingress, _), (benefit, strong) = (model.security(upgraded) for model in models)
        return ingress.mean(), benefit.mean(), strong.mean()

    exact = np.array(means(None))
    pool = np.array(
        [means(draw_destinations(random.permutation(size), traffic, 8, random)) for _ in range(200)]
    )
    found = Estimate.of(random.choice(pool, (10, 2000)))
    covered = (abs(found.mean - exact) <= found.margin).mean(axis=0)
    assert covered == pytest.approx(0.95, abs=0.04)
