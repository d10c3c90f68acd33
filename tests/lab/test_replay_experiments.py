"""Short runs of the router-reflection and FPAC experiments, through the command."""

import csv
import json
import re

import pytest

from lab.helpers import passgate
from passgate.errors import UserError
from passgate.lab.experiments import find_experiment
from support.engines import ENGINES, engine_or_skip

# Low rates, so that a busy machine can still carry them.
SHORT = {
    "router-reflection": {"bottleneck": '"3Mbps"', "replays_per_second": 700, "quick_seconds": 3},
    "fpac": {"flood": '"3Mbps"', "quick_seconds": 2},
}


def scenario(tmp_path, name, **changes):
    text = find_experiment(name).default_scenario.read_text()
    for key, value in (SHORT[name] | changes).items():
        text, found = re.subn(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        assert found == 1
    (tmp_path / "scenario.toml").write_text(text)
    return tmp_path / "scenario.toml"


def run(tmp_path, name, engine, **changes):
    files = ("--scenario", scenario(tmp_path, name, **changes), "--out", tmp_path / "out")
    done = passgate("run", name, "--quick", *files, "--engine", engine_or_skip(engine).name)
    assert (tmp_path / "out/results.json").exists(), done.stderr
    assert (tmp_path / "out/figure.png").read_bytes().startswith(b"\x89PNG")
    with (tmp_path / "out/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    return done.returncode, json.loads((tmp_path / "out/results.json").read_text()), rows


def failures(results):
    return [each for each in results["checks"] + results["claims"] if not each["holds"]]


@pytest.mark.lab
@pytest.mark.parametrize("engine", ENGINES)
def test_suppression_stops_the_reflection_that_passport_lets_through(tmp_path, engine):
    status, results, rows = run(tmp_path, "router-reflection", engine)
    assert failures(results) == []
    assert (status, len(results["claims"])) == (0, 8)

    def arrived(defence):
        return sum(int(row["replays_arrived"]) for row in rows if row["defence"] == defence)

    assert arrived("suppression") == 0
    assert min(arrived("none"), arrived("passport")) > 1000

    passport, suppression = (results["measurements"][defence] for defence in ("passport", "suppression"))
    assert (
        min(suppression["attacker"][kind] for kind in ("prompt", "prompt_altered", "late", "late_altered"))
        > 100
    )
    assert min(suppression["r4_reasons"][reason] for reason in ("replay_duplicate", "replay_stale")) > 100
    # No alteration breaks a MAC, so Passport has nothing to hold against any copy.
    assert passport["r4_reasons"].keys() == {"destination_ok", "demoted_delivered"}


@pytest.mark.lab
def test_a_bottleneck_that_cannot_be_filled_makes_the_reflection_invalid(tmp_path):
    changes = {"bottleneck": '"10Gbps"', "quick_seconds": 1, "late_seconds": 1}
    status, results, _ = run(tmp_path, "router-reflection", "builtin", **changes)
    assert (status, results["valid"], results["claims"]) == (3, False, [])


@pytest.mark.lab
@pytest.mark.parametrize("engine", ENGINES)
def test_fpac_keeps_the_reservation_that_an_open_one_loses(tmp_path, engine):
    status, results, rows = run(tmp_path, "fpac", engine)
    assert failures(results) == []
    assert (status, len(results["claims"])) == (0, 8)

    # 500 kbit/s for two seconds is 250 packets of 500 bytes.
    packets = {(row["fpac"], row["flood"]): int(row["packets"]) for row in rows}
    assert packets.pop(("0", "1")) < 125
    assert len(packets) == 3
    assert all(245 <= count <= 250 for count in packets.values())
    assert {
        reason for curve in results["measurements"]["curves"] for reason in curve["passport_reasons"]
    } == {"destination_ok"}


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("router-reflection", {"late_seconds": 4}, "late_seconds: is longer than the attacker records"),
        ("router-reflection", {"amplification": 100}, "amplification: replies of more than 1400 bytes"),
        ("fpac", {"flood": '"lots"'}, "flood: 'lots' is not a rate"),
        ("fpac", {"packet_bytes": 1500}, "packet_bytes: input should be less than or equal to 1400"),
    ],
)
def test_a_mistake_in_a_scenario_is_one_line(tmp_path, name, changes, cause):
    with pytest.raises(UserError, match=rf"scenario.toml:\d+: {cause}"):
        find_experiment(name).load_scenario(scenario(tmp_path, name, **changes))
