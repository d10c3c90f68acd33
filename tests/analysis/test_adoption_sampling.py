"""Sampled destinations, and the confidence intervals that go with them."""

import numpy as np
import pytest

from passgate.analysis.adoption.routes import Routes
from passgate.analysis.adoption.runs import CURVES, HOST, SAVE, Setting, one_run
from passgate.analysis.adoption.sample import Sample, draw_sample
from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.intervals import Estimate, student
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing


@pytest.mark.parametrize(("freedom", "table"), [(4, 2.776), (9, 2.262), (19, 2.093), (99, 1.984)])
def test_the_quantile_is_the_tables(freedom, table):
    assert student(freedom) == pytest.approx(table, abs=0.001)


def test_an_interval_is_students():
    found = Estimate.of(np.array([1.0, 2, 3, 4, 5]))
    assert (found.mean, found.margin) == pytest.approx((3, 1.963), abs=0.001)


def test_an_interval_allows_for_skew():
    runs = np.random.default_rng(1).exponential(size=(20, 20_000))
    found = Estimate.of(runs)
    plain = student(19) * runs.std(axis=0, ddof=1) / np.sqrt(20)
    assert (abs(found.mean - 1) <= plain).mean() < 0.93
    assert (abs(found.mean - 1) <= found.margin).mean() == pytest.approx(0.95, abs=0.01)


def test_runs_that_agree_have_no_margin():
    assert Estimate.of(np.ones(5)).margin == 0


def test_a_sample_of_every_destination_is_the_exact_run():
    def results(destinations):
        setting = Setting(power_law(40, 1), Routing.VALLEY_FREE, (0, 0.3, 0.6), (0.3, 0.7), destinations)
        return one_run(setting, 0, np.random.default_rng(1))

    exact, sampled = results(None), results(40)
    for metric in ("adoption", "threshold", *CURVES):
        assert sampled[metric] == pytest.approx(exact[metric], abs=1e-9)


def test_a_sample_is_unbiased_and_gives_each_stratum_its_traffic():
    random, traffic = np.random.default_rng(1), np.array([1.0, 2, 3, 4, 10])
    total = np.zeros(5)
    for _ in range(2000):
        order = random.permutation(5)
        sample = draw_sample(order, [2, 2, 5], traffic, 3, random)
        weights = np.bincount(sample.destinations, sample.traffic, 5)
        assert len(sample.destinations) == 3
        assert abs(weights[order[:2]].sum() - traffic[order[:2]].sum()) < 1e-9
        total += weights
    assert total / 2000 == pytest.approx(traffic, rel=0.1)


def test_every_sampled_run_finds_passports_strong_security_equal_to_the_deployment():
    deployments = (0.1, 0.3, 0.55, 0.9)  # no multiples of a seventh
    setting = Setting(power_law(1000, 1), Routing.VALLEY_FREE, (), deployments, 7, (HOST,))
    for seed in range(5):
        found = one_run(setting, 0, np.random.default_rng(seed))["strong_upgraded"][0]
        assert found == pytest.approx(deployments, abs=0.002)


def test_a_sampled_destination_on_an_island_stands_for_no_more_than_the_island():
    graph = power_law(98, 1).graph()
    graph.add_peering(99, 100)
    sample = Sample(np.array([0, 99]), np.array([50.0, 50]))
    routes = Routes(AsArrays.of(graph), Routing.VALLEY_FREE, np.ones(100), sample)
    assert routes.at_home[[97, 98]] == pytest.approx([1 / 51, 1 / 3])


def test_intervals_cover_the_exact_means():
    """Both kinds of run meet the same draws. Each interval is of 20 sampled runs."""
    topology = power_law(120, 1)

    def pool(destinations):
        setting = Setting(topology, Routing.VALLEY_FREE, (), (0.3, 0.7), destinations, (SAVE, HOST))
        runs = [one_run(setting, 0, np.random.default_rng(seed)) for seed in range(100)]
        return np.array(
            [[*it["threshold"], *it["benefit_upgraded"].ravel(), *it["strong_upgraded"][0]] for it in runs]
        )

    found = Estimate.of(np.random.default_rng(1).choice(pool(16), (20, 2000)))
    covered = (abs(found.mean - pool(None).mean(axis=0)) <= found.margin).mean(axis=0)
    assert covered == pytest.approx(0.95, abs=0.03)
