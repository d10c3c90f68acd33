"""`passgate run handshake-flood`: one short run on each engine, and its verdicts on made-up ones."""

import csv
import json
import re
from dataclasses import replace

import pytest

from lab.helpers import passgate
from passgate.errors import UserError
from passgate.lab.experiments.handshake_flood import EXPERIMENT, judge
from passgate.lab.experiments.handshake_flood.scenario import Arm, Defence, Handshake
from passgate.lab.results import EXIT_INVALID
from support.engines import ENGINES, engine_or_skip

SCENARIO = EXPERIMENT.load_scenario()
GOOD, LOST = Handshake("C1", 0.2, 0.4, False), Handshake("C1", None, None, False)


def scenario(tmp_path, **changes):
    text = EXPERIMENT.default_scenario.read_text()
    for key, value in changes.items():
        text, found = re.subn(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        assert found == 1
    (tmp_path / "scenario.toml").write_text(text)
    return tmp_path / "scenario.toml"


@pytest.mark.lab
@pytest.mark.parametrize("engine", ENGINES)
def test_both_defences_carry_honest_handshakes_through_the_flood(tmp_path, engine):
    out = tmp_path / "out"
    files = ("--scenario", scenario(tmp_path, quick_rounds=4), "--out", out)
    done = passgate("run", "handshake-flood", "--quick", *files, "--engine", engine_or_skip(engine).name)
    assert (out / "results.json").exists(), done.stderr
    assert (out / "figure.png").read_bytes().startswith(b"\x89PNG")
    results = json.loads((out / "results.json").read_text())
    with (out / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["defence"] for row in rows] == [defence for defence in Defence for _ in range(8)]

    # Whatever the machine did, the forgeries met each defence, and then real signature checks.
    none, chance, flooding, puzzles = (arm["victim"] for arm in results["measurements"]["arms"])
    assert min(arm["cll"]["cll_bad_signature"] for arm in (none, chance, flooding, puzzles)) > 20
    assert none["cll"]["cll_over_budget"] > 1000
    assert flooding["defence/receive"]["flood_queued"] > 1000
    assert flooding["defence/send"]["flood_started"] > 0
    assert min(puzzles["puzzles/guard"][reason] for reason in ("puzzle_wrong", "puzzle_paid")) > 20

    # Only a stall excuses the claims.
    failed = [each["name"] for each in results["checks"] if not each["holds"]]
    if failed:
        assert done.returncode == EXIT_INVALID
        assert any(row["stalled"] == "1" for row in rows), failed
    else:
        assert [each for each in results["claims"] if not each["holds"]] == []
        assert done.returncode == 0


def failures(defence=Defence.NONE, **changes):
    arms = [Arm(it, [LOST if it is Defence.NONE else GOOD] * 100, 1, 2635, 120, 125, {}) for it in Defence]
    arms = [replace(arm, **changes) if arm.defence is defence else arm for arm in arms]
    verdicts = judge.checks(arms, SCENARIO), judge.claims(arms, SCENARIO)
    return [[index for index, claim in enumerate(claims) if not claim.holds] for claims in verdicts]


@pytest.mark.parametrize(
    ("defence", "handshakes", "claims"),
    [
        (Defence.NONE, [GOOD, LOST], []),
        (Defence.NONE, [GOOD, GOOD, LOST], [0]),
        (Defence.COUNTER_FLOODING, [GOOD] * 999 + [LOST], [1, 2, 3]),
        (Defence.COUNTER_FLOODING, [GOOD, replace(GOOD, checked=0.38)], [2]),
        (Defence.COUNTER_FLOODING, [GOOD, replace(GOOD, seconds=0.75)], [3]),
        (Defence.COUNTER_FLOODING, [GOOD] * 3 + [replace(LOST, stalled=True)], []),
        (Defence.PUZZLES, [GOOD] * 99 + [LOST], []),
        (Defence.PUZZLES, [GOOD] * 98 + [LOST], [4]),
    ],
)
def test_each_claim_can_fail(defence, handshakes, claims):
    assert failures(defence, handshakes=handshakes) == [[], claims]


@pytest.mark.parametrize(
    ("check", "changes"),
    enumerate(
        [
            {"unflooded": 0.5},
            {"handshakes": [LOST, replace(LOST, stalled=True)]},
            {"forgeries_per_second": 2000},
            {"failed_checks_per_second": 50},
            {"checks_per_second": 250},
        ]
    ),
)
def test_each_check_can_make_a_run_invalid(check, changes):
    assert failures(**changes) == [[check], []]


def test_the_bound_follows_from_the_scenario():
    """t = 20 / 125 s. Six links bring 633 frames in it, so a winner needs 32, which take one link 48.8 ms."""
    assert SCENARIO.bound == pytest.approx(0.0488 + 2 * 0.16, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"verify": 5}, "needs 6 checks or more"),
        ({"tries": 2}, "the tries end before the 0.74 s"),
        ({"link": '"1Gbps"'}, "at most 50000"),
    ],
)
def test_a_scenario_that_cannot_be_run_names_its_cause(tmp_path, changes, cause):
    with pytest.raises(UserError, match=cause):
        EXPERIMENT.load_scenario(scenario(tmp_path, **changes))
