"""The planner, and `passgate replay plan` as a user meets it."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from passgate.analysis import units
from passgate.analysis.replay import plan
from passgate.errors import UserError
from support.engines import ENGINES, engine_or_skip

MS, US = units.MILLISECOND, units.MICROSECOND


def command(*arguments):
    passgate = Path(sys.executable).parent / "passgate"
    return subprocess.run(
        [passgate, "replay", "plan", *arguments], capture_output=True, text=True, timeout=60
    )


def test_the_plan_is_the_smallest_that_meets_the_target():
    planned = plan()
    assert (planned.delay, planned.window, planned.filters, planned.rotation) == (MS, 11, 2, 133 * MS)
    for sizing in (planned.blocked, planned.standard):
        assert sizing.false_positives.mean < sizing.false_positives.peak <= 5e-6
    assert planned.standard.memory < planned.blocked.memory
    assert not any(plan(blocks=planned.blocked.blocks - 1, hashes=k).meets_target for k in range(1, 33))


def test_more_filters_need_less_memory():
    assert plan(100_000, filters=4).blocked.memory < plan(100_000).blocked.memory


def test_the_window_allows_for_a_fast_clock():
    assert plan(1000, jitter=1000 * MS).window == 106


def test_the_elements_defaults_are_evaluated():
    done = command("--rotation", "150ms", "--blocks", "262144", "--hashes", "11", "--json")
    report = json.loads(done.stdout)
    assert report["blocked"]["false_positives"]["peak"] == pytest.approx(1.5e-7, rel=0.02)
    assert report["standard"]["memory"] == 2 * 16 * 2**20
    assert (report["rate"], report["rotation"], report["meets_target"]) == (14_880_000, 0.15, True)


def test_the_text_has_both_layouts_the_caveats_and_the_element():
    done = command("--rate", "100kpps", "--interval", "5ms", "--blocks", "100")
    planned = plan(100_000, interval=5 * MS, blocks=100)
    rows = {line.split()[0]: line.split() for line in done.stdout.splitlines() if line}
    for name, sizing in (("blocked", planned.blocked), ("standard", planned.standard)):
        rates = sizing.false_positives
        assert rows[name][-2:] == [f"{rates.mean:.2e}", f"{rates.peak:.2e}"]
    assert "miss the target" in done.stdout
    assert "needs INTERVAL 5ms" in done.stdout
    assert done.stdout.splitlines()[-1] == planned.element()


def test_a_mistake_is_one_line_that_names_the_option():
    done = command("--jitter", "100")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "passgate: --jitter: '100' is not a time with a unit (s, ms or us), such as 100ms\n"


@pytest.mark.parametrize(
    ("parse", "value", "texts"),
    [
        (
            units.parse_packet_rate,
            14_880_000,
            "14.88M|14.88Mpps|14.88 mpps|14880k|14,880,000|1.488e7|.01488G",
        ),
        (units.parse_duration, 100 * MS, "100ms|0.1s| 100 ms |100000us|1e5\N{MICRO SIGN}s"),
        (units.parse_share, pytest.approx(5e-6), "5e-6|5E-06|0.000005|0.0005%|5ppm"),
        (units.parse_count, 262_144, "262144|262,144"),
    ],
)
def test_what_people_type_is_understood(parse, value, texts):
    for text in texts.split("|"):
        assert parse("--option", text) == value


@pytest.mark.parametrize(
    "parse", [units.parse_packet_rate, units.parse_duration, units.parse_share, units.parse_count]
)
def test_nonsense_is_refused(parse):
    for text in ("", "-1", "nan", "inf", "10Gbps", "14,88M", "1e999", "1e99s", "1 2", "9" * 5000):
        with pytest.raises(UserError, match=r"^--option: "):
            parse("--option", text)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"false_positives": 1e-30}, "out of reach: the largest filters .* peak at"),
        ({"rate": 4 * 10**9, "jitter": 10_000 * MS}, "out of reach"),
        ({"false_positives": 0}, "between 0 and 1"),
        ({"false_positives": 1}, "between 0 and 1"),
        ({"rate": 0}, "RATE must be 1 to"),
        ({"filters": 1}, "FILTERS must be 2 to 16"),
        ({"blocks": 0}, "BLOCKS must be"),
        ({"hashes": 33}, "HASHES must be"),
        ({"jitter": timedelta(0)}, "JITTER must be 1us"),
        ({"jitter": 10_000 * MS, "interval": US}, "WINDOW .* lengthen INTERVAL"),
        ({"jitter": timedelta(hours=1)}, "ROTATION .* add FILTERS"),
        ({"interval": 5000 * MS}, "repeat its nonces"),
        ({"window": 10}, r"WINDOW \* INTERVAL > JITTER fails \(100 ms against 100 ms\)"),
        ({"rotation": 132 * MS}, r"\(FILTERS - 1\) \* ROTATION > .* fails \(132 ms against 132 ms\)"),
    ],
    ids=str,
)
def test_an_impossible_plan_names_its_cause(given, cause):
    with pytest.raises(UserError, match=cause):
        plan(**given)


@pytest.fixture(scope="module")
def plans():
    return [
        plan(),
        plan(1, US, 0.5, US, sources=1),
        plan(1000, 7 * MS, 1e-9, 333 * US, filters=16, sources=10),
        plan(10, timedelta(minutes=50), 1e-3, timedelta(seconds=1), filters=7, sources=10),
    ]


@pytest.mark.parametrize("name", ENGINES)
def test_every_engine_accepts_the_planned_element(name, plans, tmp_path):
    lines = ["require(passgate);"]
    for number, planned in enumerate(plans):
        lines.append(f"state{number} :: PassportState(1, INTERVAL {units.duration_text(planned.interval)});")
        lines.append(f"filter{number} :: {planned.element(f'state{number}')};")
    (tmp_path / "plans.click").write_text("\n".join(lines))
    engine_or_skip(name).check(tmp_path / "plans.click")
