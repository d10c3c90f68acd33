"""How an experiment is judged and recorded. None of this needs namespaces."""

from dataclasses import replace

import pytest
from matplotlib.figure import Figure

from lab.helpers import passgate
from passgate.lab.experiments import find_experiment
from passgate.lab.experiments.deterlab import EXPERIMENT, judge
from passgate.lab.experiments.deterlab.scenario import HOSTS, Point, Series, Transfers
from passgate.lab.results import Outcome, Summary, claim

FAST, STALLED = Transfers(20, 20, 0.02), Transfers(20, 0, 10)
HOLDS, FAILS = claim("holds", 1, ">=", 1), claim("fails", 0.99999, ">=", 1)


def outcome(checks=(HOLDS,), claims=(HOLDS,)):
    return Outcome(["x"], [{"x": 1}], Figure(), Summary("", [], []), list(checks), list(claims))


def sweep(passport=None, none=None):
    """The paper's result, with changes to the attacked points."""
    quiet = Point(0, dict.fromkeys(HOSTS, FAST), 0, 0, dict.fromkeys(HOSTS, 0), 0, 0.4, {})
    off = Point(20, dict.fromkeys(HOSTS, STALLED), 20, 900, dict.fromkeys(HOSTS, 100), 4.4, 1, {})
    on = replace(
        off,
        transfers=off.transfers | {"U1": FAST},
        requests_received=off.requests_received | {"U1": 0},
        d0_reasons={"unstamped": 100},
    )
    return [
        Series("passport", 1, [quiet, replace(on, **passport or {})]),
        Series("none", 1, [quiet, replace(off, **none or {})]),
    ]


def failing(series):
    return [each.name for each in judge.checks(series) + judge.claims(series) if not each.holds]


def transfers(**changes):
    return {"transfers": dict.fromkeys(HOSTS, STALLED) | changes}


def test_the_papers_result_passes():
    assert failing(sweep()) == []


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (sweep(transfers(U1=Transfers(20, 19, 0.5))), "Passport, 20% attack: fraction of U1's"),
        (sweep(transfers(U1=Transfers(20, 20, 1.1))), "faster than any of U2..U9"),
        (sweep(transfers(U1=FAST, U5=Transfers(20, 15, 5))), "the best of U2..U9"),
        (sweep({"d0_reasons": {"unconfirmed": 100}}), "requests to U1 that D0 drops"),
        (sweep({"requests_received": {"U1": 1}}), "requests that reach U1"),
        (sweep(none=transfers(U1=Transfers(20, 15, 9))), "No defence, 20% attack: fraction of U1's"),
        (sweep(none=transfers(U1=Transfers(20, 12, 4.5))), "faster than U2..U9"),
        (sweep(none={"d0_reasons": {"unstamped": 1}}), "requests that D0 drops"),
        (sweep({"achieved_percent": 15}), "the attacker reached"),
        (sweep({"delivered_load": 0.5}), "flooded bottleneck"),
    ],
)
def test_each_claim_and_check_can_fail(series, words):
    (name,) = failing(series)
    assert words in name


@pytest.mark.parametrize(("load", "sound"), [(0.5, False), (1, True), (2, False)])
def test_calibration_needs_a_full_bottleneck_that_limits(load, sound):
    assert judge.calibrated([Series("passport", load)]) == sound


def test_an_aborted_transfer_counts_as_the_abort_time():
    assert Transfers.from_times([1, None, 1], abort_seconds=10) == Transfers(3, 2, 4)


def test_the_shipped_scenario_has_the_papers_parameters():
    scenario = EXPERIMENT.load_scenario()
    assert (scenario.request_bytes, scenario.amplification) == (32, 40)
    assert (scenario.file_bytes, scenario.abort_seconds, scenario.full.transfers) == (20_000, 10, 100)
    assert scenario.full.attack_percents == [0, 1, 2, 4, 6, 8, 10, 15, 20]
    assert {0, 20} <= set(scenario.quick.attack_percents)


def test_exit_status_tells_a_failed_claim_from_an_invalid_run():
    assert outcome().exit_status == 0
    assert outcome(claims=[HOLDS, FAILS]).exit_status == 1
    assert outcome(checks=[FAILS], claims=[FAILS]).exit_status == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nonesuch"], "deterlab, dns-reflection"),
        (["deterlab", "--engine", "clack"], "unknown engine"),
        (["deterlab", "--scenario", "absent.toml"], "absent.toml: No such file"),
        (["deterlab", "--engine", "builtin"], "cannot make the directory"),
    ],
)
def test_run_refuses_a_mistake_before_it_starts(tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    done = passgate("run", *arguments, "--out", tmp_path / "file")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert cause in line


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("fpac", "reservation", "10Gbps"),
        ("fpac", "flood", "100Mbps"),
        ("router-reflection", "replays_per_second", 10**5),
    ],
)
def test_a_scenario_sends_no_more_packets_than_its_tools_can_record(name, key, value):
    experiment = find_experiment(name)
    longest = experiment.load_scenario().model_dump() | {"full_seconds": 600}
    assert experiment.scenario.model_validate(longest)
    with pytest.raises(ValueError, match="limit of 5,000,000 packets"):
        experiment.scenario.model_validate(longest | {key: value})
