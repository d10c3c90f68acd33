"""`passgate cll plan`, and the settings that it gives to hosts."""

import json
import math
from fractions import Fraction

import pytest
from typer.testing import CliRunner

from counterflood.simulation import MS, OWN, SECOND, forged, handshake, other, simulate
from passgate.analysis.counterflood import Lan, plan, random_success
from passgate.cli.counterflood import app
from passgate.errors import UserError
from passgate.lan.counterflood import checks, stage
from support.workbench import write_config


def command(words=""):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout


def report(words=""):
    return json.loads(command(f"{words} --json"))


def test_the_thesis_office_lan():
    found = report()
    assert (found["share"], found["verify"]) == (0.08, 50)
    milliseconds = [round(found["thesis"][name] * 1000, 1) for name in ("period", "duration", "delay_bound")]
    assert milliseconds == [54.6, 13.7, 122.9]
    assert round(found["thesis"]["flood"] * 1000, 1) == 27.3  # it prints 27.4: twice the rounded p


# It rounds the 4,496 frames of a gigabit to 4,500.
@pytest.mark.parametrize(
    ("rate", "expected"), [("100Mbps", (450, 9, 0.657, 0.988)), ("1Gbps", (4496, 90, 0.638, 0.985))]
)
def test_the_thesis_comparison_with_random_choice(rate, expected):
    found = report(f"--rate {rate}")["thesis"]
    chances = [round(found[name], 3) for name in ("random_success", "random_success_at_longest")]
    assert (found["frames"], found["copies"], *chances) == expected


@pytest.mark.parametrize(("n", "m", "v"), [(450, 9, 50), (4500, 360, 50), (10, 8, 5), (10, 0, 5), (5, 1, 5)])
def test_the_chance_is_equation_3_3(n, m, v):
    printed = sum(math.comb(m, v - i) * math.comb(n - m, i) for i in range(v)) / math.comb(n, v)
    assert random_success(n, m, v) == pytest.approx(printed)


@pytest.mark.parametrize("megabits", [10, 12, 54, 100, 1000, 10_000])
def test_copies_are_rounded_up_and_a_frame_time_is_added(megabits):
    lan = Lan(rate=megabits * 10**6)
    safe = plan(lan, Fraction(3663, 4)).safe
    assert safe.frames > lan.frames_per_second * safe.period
    assert (safe.copies - 1) * 50 < safe.frames <= safe.copies * 50
    assert (safe.duration * lan.frames_per_second - 1) * lan.share >= safe.copies


def test_the_text_ends_with_what_hosts_need():
    assert command().splitlines()[-2:] == [
        "--counter-flooding verify=50,period=55ms,duration=15302us,rate=100Mbps,threshold=100",
        "CounterFlooding(MTU 1500, VERIFY 50, PERIOD 55ms, DURATION 15302us, RATE 100Mbps, THRESHOLD 100)",
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--attackers many", "--attackers: 'many' is not a whole number"),
        ("--flooders 0", "at least one honest host"),
        ("--load 25", "--load: '25' must be above 0 and at most 1"),
        ("--rate 100", "--rate: '100' is not a rate"),
        ("--rate 400Gbps", "at most 100Gbps"),
        ("--mtu 100", "from 576"),
        ("--checks 0", "some signatures"),
        ("--verify 12", "needs 13 checks or more"),
        ("--attackers 1000", "the most is 4096"),
        ("--checks 100", "50 checks take 2000 ms"),
        ("--rate 1Mbps", "too small for the 1 whole frames"),
    ],
)
def test_an_impossible_plan_names_its_cause(words, cause):
    with pytest.raises(UserError, match=cause):
        command(words)


def test_every_engine_accepts_what_is_planned(engine):
    plans = ["", "--rate 100Gbps --mtu 576", "--rate 12.5Mbps --checks 80 --load 1 --verify 20"]
    stages = [stage(report(words)["settings"], 1500) for words in plans] + [stage("default", 9000)]
    graphs = [
        f"d{n} :: {it}; Idle -> d{n} -> Discard; Idle -> [1]d{n}[1] -> Discard;"
        for n, it in enumerate(stages)
    ]
    engine.check(write_config("require(library counter-flooding.click);" + "".join(graphs)))


def test_the_elements_defaults_are_the_default_plan(engine):
    events = [(n * 100, forged(n)) for n in range(1200)]
    events += [(10 * MS, handshake(1, source=OWN)), (SECOND, other(OWN))]
    planned = report()["element"].removeprefix("CounterFlooding(MTU 1500,").removesuffix(")")
    result = simulate(engine, events, planned)
    assert (result.stats["selected"], result.stats["copies"]) == (100, 253)
    assert simulate(engine, events, "FLOOD true") == result


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not NAME=VALUE"),
        ("verify=5) -> Discard", "is not NAME=VALUE"),
        ("seed=1", "no setting 'seed'"),
        ("verify=5,VERIFY=6", "given twice"),
        ("period=55", "a time such as 55ms"),
    ],
)
def test_wrong_settings_are_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        checks(text)


def test_the_link_layers_budget_has_room_for_the_winners():
    assert [checks(it) for it in ("default", "verify=400, period=0.2s", "period=10ms")] == [
        2000,
        8000,
        10_000,
    ]
