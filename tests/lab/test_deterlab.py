"""Short runs of the experiment, through the command."""

import csv
import json

import pytest

from lab.helpers import passgate
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

# A slow bottleneck, so that a busy machine can still fill it.
SCENARIO = """
version = 1
request_bytes = 32
amplification = 40
file_bytes = 20_000
abort_seconds = 4
bottleneck = "{bottleneck}"
interval_seconds = 1
full = {{ attack_percents = [0, 20], transfers = 3 }}
quick = {{ attack_percents = [0, 20], transfers = 3 }}
"""


def run(tmp_path, bottleneck, *options):
    scenario = tmp_path / "scenario.toml"
    scenario.write_text(SCENARIO.format(bottleneck=bottleneck))
    done = passgate("run", "deterlab", "--scenario", scenario, "--out", tmp_path / "out", *options)
    assert (tmp_path / "out").exists(), done.stderr
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "results.csv",
        "results.json",
        "figure.png",
    }
    assert (tmp_path / "out/figure.png").read_bytes().startswith(b"\x89PNG")
    return done, json.loads((tmp_path / "out/results.json").read_text())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_short_run_holds_its_claims(tmp_path, engine):
    done, results = run(tmp_path, "4Mbps", "--engine", engine_or_skip(engine).name, "--json")
    assert [each for each in results["checks"] + results["claims"] if not each["holds"]] == []
    assert (done.returncode, results["valid"], len(results["claims"])) == (0, True, 8)
    assert json.loads(done.stdout) == results
    assert results["manifest"]["engine"] == engine
    assert results["manifest"]["parameters"]["bottleneck"] == 4_000_000

    with (tmp_path / "out/results.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["defence", "attack_percent", "host", "transfers", "completed", "mean_seconds"]
    completed = {tuple(row[:3]): int(row[4]) for row in rows}
    assert len(completed) == 2 * 2 * 9
    assert completed["passport", "20", "U1"] == completed["none", "0", "U9"] == 3
    assert completed["none", "20", "U1"] < 3


def test_a_bottleneck_that_cannot_be_filled_makes_the_run_invalid(tmp_path):
    done, results = run(tmp_path, "10Gbps", "--engine", "builtin")
    assert (done.returncode, results["valid"], results["claims"]) == (3, False, [])
    assert "INVALID" in done.stdout
