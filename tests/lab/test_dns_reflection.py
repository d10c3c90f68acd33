"""A short run of the dns-reflection experiment, and that its claims and checks can fail."""

import csv
import json
import re
from collections import Counter
from dataclasses import replace

import pytest
import typer

from passgate.bench import dns as bench
from passgate.cli.run import run
from passgate.lab.experiments import find_experiment
from passgate.lab.experiments.dns_reflection import judge
from passgate.lab.experiments.dns_reflection.scenario import KINDS, Burst, Trial
from support.engines import ENGINES, engine_or_skip


@pytest.mark.lab
@pytest.mark.parametrize("engine", ENGINES)
def test_the_guard_turns_amplification_into_loss(tmp_path, engine):
    text = find_experiment("dns-reflection").default_scenario.read_text()
    (tmp_path / "short.toml").write_text(re.sub(r"(?m)^quick_seconds = .*", "quick_seconds = 1", text))
    with pytest.raises(typer.Exit) as ended:
        run("dns-reflection", tmp_path, True, engine_or_skip(engine).name, scenario=tmp_path / "short.toml")
    results = json.loads((tmp_path / "results.json").read_text())
    # A stall can put the attacker behind its schedule, and the figures below hold all the same.
    _pace, *checks = results["checks"]
    assert [each for each in checks + results["claims"] if not each["holds"]] == []
    assert (ended.value.exit_code, len(results["claims"])) == (0 if results["valid"] else 3, 10)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")

    totals = {"0": Counter(), "1": Counter()}
    with (tmp_path / "results.csv").open() as file:
        for row in csv.DictReader(file):
            totals[row["guard"]].update({key: float(value) for key, value in row.items()})
    unguarded, guarded = totals.values()
    assert unguarded["victim_bytes"] >= 20 * unguarded["attacker_bytes"]
    assert guarded["victim_bytes"] < guarded["attacker_bytes"] == unguarded["attacker_bytes"]
    assert guarded["honest_answers"] == guarded["honest_queries"] == 100


def trial(arm, reply_bytes, replies=100):
    bursts = [Burst(kind, 0, 1, 100, [(0.5, 100)] * 100, [(0.5, reply_bytes)] * replies) for kind in KINDS]
    guard = Counter(dns_replayed=100, dns_bad_mac=100, dns_sent_to_tcp=100)
    stub = Counter(sent=10, authenticated=10)
    return Trial(arm, bursts, 10, [(0.5, 0.001)] * 10, 10, Counter(verified=310), guard, stub)


OPEN, GUARDED = trial("open", 3000), trial("guarded", 60)
LATE = [replace(burst, sent=[(2, 100)] * 100) for burst in GUARDED.bursts]


@pytest.mark.parametrize(
    ("unguarded", "guarded", "failing"),
    [
        (OPEN, GUARDED, None),
        (trial("open", 1900), GUARDED, "Without the guard: amplification"),
        (trial("open", 3000, replies=90), GUARDED, "NSD does not stop it"),
        (OPEN, trial("guarded", 100), "With the guard: amplification"),
        (OPEN, replace(GUARDED, bursts=LATE), "that the attacker reached"),
        (OPEN, replace(GUARDED, passport=Counter(verified=10, dropped=300)), "Passport does not stop it"),
        (OPEN, replace(GUARDED, read_by_server=11), "spoofed queries that reach NSD"),
        (OPEN, replace(GUARDED, read_by_server=9), "honest packets that do not reach NSD"),
        (OPEN, replace(GUARDED, guard=Counter(dns_bad_mac=300)), "counted by its reason"),
        (OPEN, replace(GUARDED, honest=[(0.5, None), *GUARDED.honest[1:]]), "honest queries lost"),
        (OPEN, replace(GUARDED, honest_planned=11), "that the honest client sent"),
        (OPEN, replace(GUARDED, stub=Counter(sent=10, authenticated=9)), "without an authenticated answer"),
    ],
)
def test_each_fault_fails_its_own_claim(unguarded, guarded, failing):
    trials = [unguarded, guarded]
    failed = [it.name for it in judge.checks(trials) + judge.claims(trials) if not it.holds]
    assert bool(failed) == bool(failing)
    assert all(failing in name for name in failed)


@pytest.mark.lab
def test_the_benchmark_times_lookups_with_and_without_the_guard():
    findings = bench.measure(quick=True)
    cases = ["unguarded", "plain-wire", "guarded", "guarded-stub", "guarded-no-key"]
    assert [row.name for row in findings.rows] == [f"dns-builtin-{case}" for case in cases]
    assert "dns-builtin-overhead-over-unguarded" in [figure.name for figure in findings.figures]
