"""What users have stored still opens. The samples are never made again: a new version adds its own."""

import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from passgate.analysis.sweep import Checkpoint, Sweeper, checkpoint
from passgate.bench import report
from passgate.bench.findings import Findings
from passgate.errors import UserError
from passgate.lab import results
from passgate.lab.experiments import find_experiment
from passgate.lab.layout import Layout
from passgate.lab.rundir import RunDirectory
from passgate.lab.topology import load_topology
from support.sweeps import draw, plain

SAMPLES = Path(__file__).with_name("samples")
SCENARIOS = {
    "adoptability": ("runs", 100),
    "bottlenecks": ("vantages", 5000),
    "deterlab": ("bottleneck", 10**7),
    "dns-reflection": ("spoofed_per_second", 400),
    "fpac": ("reservation", 500_000),
    "handshake-flood": ("checks_per_second", 125),
    "lan-spoofing": ("pool_size", 8),
    "router-reflection": ("late_seconds", 3),
    "soak": ("round_seconds", 20),
}


def test_a_topology_with_every_key_keeps_its_meaning_and_its_addresses():
    topology = load_topology(SAMPLES / "topology-1.toml")
    layout = Layout(topology)
    port = layout.node("R2").port("R3")
    assert (port.peer, port.rate, port.prepend) == ("provider", 10**7, 3)
    assert (topology.reservations[0].rate, topology.piskes.epoch_seconds) == (500_000, 600)
    assert {name: list(map(str, layout.node(name).addresses)) for name in ("R2", "NS", "Laptop", "IX")} == {
        "R2": ["10.1.0.2", "2001:db8:1::2"],
        "NS": ["10.2.2.2", "2001:db8:2:2::2"],
        "Laptop": ["192.168.1.2", "fd00:0:0:1::2"],
        "IX": ["10.0.1.254", "2001:db8:0:1::fe"],
    }


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_opens_and_a_newer_one_is_named(name, tmp_path):
    sample, (key, value) = SAMPLES / f"scenario-1-{name}.toml", SCENARIOS[name]
    assert getattr(find_experiment(name).load_scenario(sample), key) == value
    (newer := tmp_path / "newer.toml").write_text(sample.read_text().replace("version = 1", "version = 2"))
    with pytest.raises(UserError, match=r"newer\.toml:1: version"):
        find_experiment(name).load_scenario(newer)


@pytest.mark.parametrize("name", ["results-1.json", "bench-1.json"])
def test_results_keep_their_keys_and_may_be_replaced(name, tmp_path):
    shutil.copy(SAMPLES / name, tmp_path / "results.json")
    results.prepare(tmp_path)
    stored = json.loads((SAMPLES / name).read_text())
    claims = [results.claim("", 1, "=", 1)]
    if name.startswith("bench"):
        today = json.loads(report.document(Findings(claims=claims), {}))
    else:
        today = results.document(
            results.Outcome([], [], Figure(), results.Summary("", [], []), [], claims), {}
        )
    assert today["version"] == stored["version"]
    assert today.keys() >= stored.keys()
    assert today["claims"][0].keys() >= stored["claims"][0].keys()


def test_a_checkpoint_resumes_under_its_own_code_and_is_kept_under_other(tmp_path, monkeypatch):
    path = Path(shutil.copy(SAMPLES / "sweep-1.checkpoint", tmp_path))
    with pytest.raises(UserError, match="differs in code"):
        Checkpoint(path, {"seed": 1})
    monkeypatch.setattr(checkpoint, "code_digest", lambda: "sample")
    with Sweeper(1, 1) as sweep:
        sweep.keep_in(Checkpoint(path, {"seed": 1}))
        found = plain(sweep.map("draws", draw, None, range(3)))
        assert sweep.facts()["resumed"] == 3
    assert [it["numbers"][0] for it in found] == [
        0.06876954908285027,
        0.06645950263962275,
        0.057604803708645624,
    ]


def test_a_labs_plan_opens_and_a_newer_one_is_named(tmp_path):
    text = (SAMPLES / "lab-1.json").read_text()
    (tmp_path / "lab.json").write_text(text)
    plan = RunDirectory(tmp_path).read_plan()
    assert (plan.engines, plan.services[0].name, plan.topology.ases[0].upgraded) == (
        {"R1": "builtin"},
        "bird",
        True,
    )
    (tmp_path / "lab.json").write_text(text.replace('"version": 1', '"version": 2', 1))
    with pytest.raises(UserError, match="another version made it"):
        RunDirectory(tmp_path).read_plan()
