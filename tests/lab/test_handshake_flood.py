"""`passgate run handshake-flood`: one short run on each engine, and its verdicts on made-up ones."""

import re
from dataclasses import replace

import pytest

from passgate.errors import UserError
from passgate.lab import results
from passgate.lab.experiment import Run
from passgate.lab.experiments.handshake_flood import EXPERIMENT, judge, report
from passgate.lab.experiments.handshake_flood.scenario import Arm, Defence, Handshake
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
def test_both_defences_carry_honest_handshakes_through_the_flood(engine):
    """No rate or time is judged. tests/counterflood holds the delay to its bound, in simulated time."""
    short = SCENARIO.model_copy(update={"quick_rounds": 4})
    outcome, _ = EXPERIMENT.perform(short, Run("handshake-flood", engine_or_skip(engine).name, True, 1))
    assert [row["defence"] for row in outcome.rows] == [defence for defence in Defence for _ in range(8)]

    # The forgeries met each defence, and then real signature checks.
    none, chance, flooding, puzzles = (arm["victim"] for arm in outcome.measurements["arms"])
    assert all(arm["cll"]["cll_bad_signature"] for arm in (none, chance, flooding, puzzles))
    assert none["cll"]["cll_over_budget"]
    assert all(arm["defence/receive"]["flood_queued"] for arm in (chance, flooding))
    assert puzzles["puzzles/guard"]["puzzle_wrong"]

    def fates(defence):
        rows = [row for row in outcome.rows if row["defence"] is defence]
        return {"stalled" if it["stalled"] else "done" if it["handshake_seconds"] else "lost" for it in rows}

    assert fates(Defence.NONE) != {"done"}
    assert "lost" not in fates(Defence.COUNTER_FLOODING) | fates(Defence.PUZZLES)


def test_the_report_leaves_out_what_was_stalled_and_counts_what_never_came():
    made = [GOOD, replace(GOOD, seconds=None), LOST, replace(GOOD, stalled=True)]
    arms = [Arm(it, [] if it is Defence.PUZZLES else made, 1, 2635, 120, 125, {}) for it in Defence]
    assert report.summary(arms, SCENARIO).rows[0] == [
        "No defence",
        "1 of 3",
        "33%",
        "400 ms",
        "400 ms",
        "125",
    ]
    figure = report.figure(arms, SCENARIO, "builtin")
    assert [list(axes.lines[0].get_xdata()) for axes in figure.axes] == [[200, 200], [400]]
    assert [axes.texts[0].get_text() for axes in figure.axes] == ["1", "2"]
    assert results.png(figure).startswith(b"\x89PNG")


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
    [
        (0, {"unflooded": 0.5}),
        (1, {"handshakes": [LOST, replace(LOST, stalled=True)]}),
        (2, {"forgeries_per_second": 2000}),
        (3, {"failed_checks_per_second": 50}),
        (4, {"checks_per_second": 250}),
    ],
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
