"""A short soak, and whether its judgement notices what is planted in the evidence or switched off."""

import copy
import csv
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from passgate.lab import results
from passgate.lab.experiment import Run
from passgate.lab.experiments.soak import EXPERIMENT, accounts, judge, losses, measure, memory
from passgate.lab.experiments.soak.memory import MIB
from passgate.lab.experiments.soak.scenario import Fault, Length, Life
from passgate.lab.traffic.soak.ledger import Loss
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

SCENARIO = EXPERIMENT.load_scenario().model_copy(update={"quick": Length(seconds=18, warm_up_seconds=3)})
DROPPED = "Honest packets that a router dropped"


@pytest.fixture(scope="module", params=ENGINES)
def soaked(request, tmp_path_factory):
    """The evidence of one run, and the directory of its results."""
    run = Run("soak", engine_or_skip(request.param).name, quick=True, seed=1)
    evidence, out = measure.soak(SCENARIO, run), tmp_path_factory.mktemp("soak")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measure, "soak", lambda *_: evidence)
        results.write(out, *EXPERIMENT.perform(SCENARIO, run))
    return evidence, out


@pytest.fixture
def evidence(soaked):
    return copy.deepcopy(soaked[0])


def failing(evidence, scenario=SCENARIO):
    return {it.name for it in judge.checks(evidence) + judge.claims(evidence, scenario) if not it.holds}


def findings(evidence, router="R3"):
    return evidence.testimonies[router]["findings"]


def test_every_claim_holds(soaked):
    document = json.loads((soaked[1] / "results.json").read_text())
    measured = document["measurements"]
    failures = [it for it in document["checks"] + document["claims"] if not it["holds"]]
    assert failures == [], {name: measured[name] for name in ("losses", "disagreements", "unmended")}
    assert measured["faults"] == {"rekey": 1, "flap": 1, "kill": 1}

    # The forgeries are good enough to meet each check that is meant for them.
    assert measured["reasons"]["R1"].keys() >= {
        *("foreign_source", "host_shim", "own_source", "unstamped", "bad_shim", "bad_destination_mac"),
        *("replay_duplicate", "replay_stale", "truncated", "bad_header"),
    }
    assert measured["reasons"]["R2"].keys() >= {"transit_ok", "bad_transit_mac", "transit_bad_shim"}

    with (soaked[1] / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert sum(int(row["verified"]) for row in rows) == measured["totals"]["verified"]
    assert min(int(row["lost"]) for row in rows) >= 0
    assert (soaked[1] / "figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("event", "claim"),
    [
        ("forged_verified", "Forged packets that a router verified"),
        ("forged_from_host", "Forged packets that passed a source check"),
        ("forged_to_host", "Forged packets that reached a host"),
        ("verified_twice", "Packets that a router verified again"),
    ],
)
def test_one_breach_fails_its_claim(evidence, event, claim):
    findings(evidence)["events"][event] = [0, 1]
    assert failing(evidence) == {claim}


@pytest.mark.parametrize(
    ("loss", "missed", "cause"),
    [
        (Loss("R2", True, 900, 900.1, False, 1), 0, "dropped"),
        (Loss("R2", False, 900, 900.1, False, 1), 1, "dropped"),  # what was missed was going the other way
        (Loss("R2", True, 900, 900.1, False, 2), 1, "dropped"),
        (Loss("R2", True, 900, 900.1, False, 1), 1, "overrun"),
        (Loss("R2", True, 900, 901.5, True, 1), 0, "late"),
        (Loss("R2", True, 900, 901.5, True, 2), 0, "dropped"),  # the verifier found only one stale
        (Loss("R2", True, 990, 1003, True, 2), 0, "dropped"),  # nothing came out until after a later flap
        (Loss("R2", True, 999.9, 1000.1, False, 1), 0, "link_down"),
        (Loss("R2", True, 1002.1, 1002.2, False, 1), 0, "dropped"),
        (Loss("Y", True, 1001, 1001.1, False, 1), 0, "dropped"),
    ],
)
def test_a_loss_is_a_drop_unless_it_has_another_cause(evidence, loss, missed, cause):
    evidence.faults.append(Fault("flap", ("R2", "R3"), 1000, 1002))
    counters = evidence.testimonies["R3"]["counters"]
    counters.update({name: 0 for name in counters if name.endswith((".missed", ".drops"))})
    counters["to-R2.missed"], counters["to_R2/verify.reasons.replay_stale"] = missed, 1
    findings(evidence)["losses"] = [loss]
    assert losses.explain(evidence)[-1] == ("R3", cause, loss)
    assert (DROPPED in failing(evidence)) == (cause == "dropped")


@pytest.mark.parametrize(
    "counter",
    [
        "unaccounted",
        "to-Y.received",
        "to_Y/verify.count",
        "to_Y/verify.verdicts.dropped",
        "to_Y/verify.reasons.unstamped",
        "to_R2/stamp.count",
        "to_B/check.verdicts.passed",
    ],
)
def test_a_counter_that_is_one_out_is_noticed(evidence, counter):
    evidence.testimonies["R3"]["counters"][counter] += 1
    assert "Counters that disagree with one another" in failing(evidence)


def test_counters_that_agree_only_with_one_another_are_noticed(evidence):
    def wrong():
        return [entry.what for entry in accounts.against_the_wire(evidence) if not entry.holds]

    findings(evidence)["frames"]["to-Y"]["in"] += 1
    findings(evidence)["frames"]["to-B"]["out"] -= 1
    findings(evidence)["frames"]["os-R2"]["verified"] *= 2
    findings(evidence)["arrived"]["Y"]["unsound_ipv6"] = 0
    assert set(wrong()) == {
        *("R3: to-Y.received and missed", "R3: to-B.sent"),
        *("R3: to_R2/verify: verified", "R3: to_Y/verify: unsound packets"),
    }
    assert failing(evidence) == {"Counters that disagree with the wire"}


@pytest.mark.parametrize("daemon", ["engine", "controller"])
def test_growth_counts_only_after_the_warm_up(evidence, daemon):
    def life(*sizes):
        return Life("R1", daemon, [(second, int(size * MIB)) for second, size in enumerate(sizes)])

    evidence.lives.append(life(10, 20, 30, 40, 42.9, 40))
    assert failing(evidence) == set()
    evidence.lives.append(life(10, 10, 10, 10, 13.1, 10))
    assert failing(evidence) == {f"Most that any {daemon} grew, in MiB"}


@pytest.mark.parametrize(
    ("out", "kept", "expected"), [("R1", False, 0), ("R1", True, 4), ("R2", False, 4), (None, False, 4)]
)
def test_a_second_table_is_excused_only_while_the_engines_own_controller_restarts(
    monkeypatch, out, kept, expected
):
    engine = SimpleNamespace(node="R1", name="engine", pid=7, exit_status=None)
    watch = memory.Memory(SimpleNamespace(proc=None, services=lambda: [engine]))
    for second, (size, restarting) in enumerate([(16, None), (20, out), (20 if kept else 16, None)]):
        monkeypatch.setattr(memory, "family_sizes", lambda _, size=size: {7: size * MIB})
        watch.sample(second, restarting)
    assert memory.growth(watch.lives, "engine", 0) == expected


def test_a_run_in_which_nothing_happened_shows_nothing(evidence):
    for testimony in evidence.testimonies.values():
        testimony["findings"].update(arrived={}, events={}, oldest_replay=[], losses=[], frames={})
        testimony.update(counters={}, overlooked=1)
    idle = replace(evidence, faults=[], lives=[], unmended=["R1's controller has stopped"])
    needing_something = {it.name for it in judge.claims(idle, SCENARIO) if it.expected.startswith(">=")}
    assert len(needing_something) == 9
    assert failing(idle) - needing_something == {
        "Frames that a witness missed",
        "Things that did not recover from a fault",
    }
    assert failing(idle) >= needing_something


def test_without_the_defences_forgeries_and_replays_get_through():
    off = {"mode": "monitor", "replay_suppression": False, "faults": []}
    scenario = SCENARIO.model_copy(
        update=off | {"hostile_per_second": 10, "quick": Length(seconds=4, warm_up_seconds=0)}
    )
    evidence = measure.soak(scenario, Run("soak", "builtin", quick=True, seed=1))
    assert failing(evidence, scenario) >= {
        "Forged packets that passed a source check",
        "Forged packets that reached a host",
        "Packets that a router verified again",
    }
    # No mode treats what it spares as verified.
    assert evidence.total("forged_verified") == 0
