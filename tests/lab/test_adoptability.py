"""`passgate run adoptability`, on small topologies."""

import csv
import json
from dataclasses import replace

import pytest

from passgate.analysis.adoption.runs import CASES, HOST, INGRESS, MONITOR, ROUTER, SAVE, SUPPRESSION
from passgate.analysis.power_law import power_law
from passgate.analysis.sweep import Sweeper
from passgate.errors import UserError
from passgate.lab.experiments.adoptability import EXPERIMENT, judge, measure
from passgate.lab.study import Means, StudyRun

SMALL = {"runs": 5, "sampled_runs": 5, "cost_steps": 4, "deployment_steps": 2}


def simulate(**keys):
    with Sweeper(1, workers=1) as sweep:
        return measure.simulate(EXPERIMENT.load_scenario(**SMALL | keys), StudyRun(False, 1, sweep))


def as_rel(tmp_path, transit, peering=()):
    lines = [
        f"{one}|{other}|{kind}\n" for kind, links in [(-1, transit), (0, peering)] for one, other in links
    ]
    (path := tmp_path / "as-rel.txt").write_text("".join(lines))
    return path


@pytest.fixture(scope="module")
def findings():
    return simulate(ases=200)


def test_the_papers_claims_hold(findings):
    assert [it for it in judge.checks(findings) + judge.claims(findings) if not it.holds] == []


def test_a_sample_gets_no_slack_in_the_claim_of_linearity():
    sampled = simulate(ases=200, exact_up_to=0, destinations=3)
    shifted = replace(
        sampled, runs=sampled.runs | {"strong_upgraded": sampled.runs["strong_upgraded"] - 0.02}
    )
    verdicts = [[it.holds for it in judge.claims(one) if "distance" in it.name] for one in (sampled, shifted)]
    assert verdicts == [[True], [False]]


def test_every_claim_can_fail(findings):
    failed = set()
    for swap in [(SAVE, INGRESS), (HOST, INGRESS), (SAVE, HOST), (MONITOR, INGRESS), (ROUTER, HOST)]:
        names = dict([swap, swap[::-1]])
        setting = replace(findings.setting, cases=tuple(names.get(it, it) for it in CASES))
        failed |= {it.name for it in judge.claims(replace(findings, setting=setting)) if not it.holds}
    assert failed == {it.name for it in judge.claims(findings)}


def test_suppression_makes_up_for_what_routers_replay(findings):
    host, router, suppressed = (findings.of("strong_upgraded", it).mean for it in (HOST, ROUTER, SUPPRESSION))
    assert host.tolist() == pytest.approx([0.5, 1])
    assert (router < suppressed).all() and (suppressed <= host).all()


def test_a_sampled_run_on_a_file_writes_every_case(tmp_path):
    topology = power_law(60, 1)
    path = as_rel(tmp_path, topology.transit + 1, topology.peering + 1)
    keys = {"topology": path, "exact_up_to": 59, "filters_under_routers": True, "routing": "shortest-path"}
    scenario = EXPERIMENT.load_scenario(**SMALL, **keys)
    EXPERIMENT.perform("adoptability", scenario, False, 1, tmp_path, Means(workers=1))
    measured = json.loads((tmp_path / "results.json").read_text())["measurements"]
    assert (measured["ases"], measured["exact"], measured["runs"]) == (60, False, 5)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert len(rows) == 9 * (2 + 5 + 4 * 2)
    free = [float(it["mean"]) for it in rows if it["cost"] == "0.0"]
    assert free == [1] * 9


@pytest.mark.parametrize(
    "key",
    [{"traffic": "degree"}, {"attackers": "inverse-degree"}, {"hosts": "anywhere"}, {"compromised": 0.9}],
    ids=str,
)
def test_each_key_reaches_the_model(key):
    plain, changed = (simulate(ases=15, **it).of("benefit_all", ROUTER).mean for it in ({}, key))
    assert abs(plain - changed).max() > 0.001


def test_a_topology_with_few_routes_makes_the_run_invalid(tmp_path):
    chain = simulate(topology=as_rel(tmp_path, [], [(it, it + 1) for it in range(1, 12)]))
    assert [(it.measured, it.holds) for it in judge.checks(chain)] == [(round(34 / 144, 4), False)]


def test_what_is_too_small_or_too_large_is_refused(tmp_path):
    with pytest.raises(UserError, match="has 2 ASes, and the model needs at least 10"):
        simulate(topology=as_rel(tmp_path, [(1, 2)]))
    with pytest.raises(UserError, match="lower `destinations` to 500"):
        simulate(ases=20_000, destinations=1000)
    with pytest.raises(UserError, match="raise `destinations` to 3"):
        simulate(ases=20, exact_up_to=0, destinations=2)
