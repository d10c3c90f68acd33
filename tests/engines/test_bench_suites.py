"""The suites that time whole engines: that they measure, and that they notice a router which goes wrong."""

import re
import signal
import subprocess

import pytest

from passgate.bench import engine_tables, engines, subject, veth, wiring, workload
from passgate.bundle import BUNDLE
from passgate.errors import UserError
from support.waiting import wait_until
from support.workbench import write_capture


@pytest.fixture(autouse=True)
def only_builtin(monkeypatch):
    monkeypatch.setattr(subject, "ENGINE_NAMES", ["builtin"])


def values(findings):
    rows = {row.name: row.ns_per_packet for row in findings.rows}
    return rows | {figure.name: figure.value for figure in findings.figures}


def test_without_root_the_devices_are_left_out(monkeypatch):
    monkeypatch.setattr(wiring, "obstacle", lambda: "it needs root")
    assert veth.measure(quick=True).left_out == {"veth": "it needs root"}
    findings = engines.measure(quick=True)
    assert findings.left_out["traffic while the tables are replaced"] == "it needs root"
    found = values(findings)
    assert min(found[f"memory-builtin-{work}"] for work in ("read", "forward", "verify")) > 0
    assert 0 < found["engine-memory"] <= found["engine-memory-peak"]
    assert findings.claims == []


@pytest.mark.lab
def test_every_way_through_veth_is_timed():
    found = values(veth.measure(quick=True))
    for name in ("veth-kernel-forward", "veth-builtin-forward", "veth-builtin-verify"):
        assert name in found
        assert 0 < found[f"{name}-latency-median"] <= found[f"{name}-latency-p99"]


@pytest.mark.parametrize(
    "suite", [engines, pytest.param(veth, marks=pytest.mark.lab)], ids=["engines", "veth"]
)
def test_wrong_verdicts_fail_the_suite(suite, monkeypatch):
    write = workload.write

    def write_without_a_key(*arguments):
        load = write(*arguments)
        load.keys.write_text(load.keys.read_text().partition("\n")[2])
        return load

    monkeypatch.setattr(workload, "write", write_without_a_key)
    with pytest.raises(UserError, match=r"verify's reasons.*no_key"):
        suite.measure(quick=True)


@pytest.mark.lab
def test_packets_that_a_stalled_engine_misses_count_as_lost(tmp_path):
    class Stall:
        def load_into(self, engine):
            namespace = wiring.Namespace(engine.process.pid)
            engine.process.send_signal(signal.SIGSTOP)
            before = namespace.frames_into("wire")
            wait_until(lambda: namespace.frames_into("wire") > before + 7000)  # the ring holds 3,840
            engine.process.send_signal(signal.SIGCONT)

    sent, lost, _ = engine_tables.replace_under_traffic(Stall(), workload.write(tmp_path, 0.002, 4096))
    assert 3000 < lost < sent


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("flood in.pcap", "expected MODE"),
        ("flood absent.pcap 0 1", "packet 1 is missing"),
        ("flood in.pcap 1 2", "packet 3 is missing"),
        ("paced in.pcap 0 1 RATE=0", "a rate"),
        ("flood in.pcap 0 1 TO=router", "TO="),
    ],
)
def test_the_generator_names_a_mistake(words, cause):
    write_capture("in.pcap", [bytes(60)] * 2)
    done = subprocess.run(
        [BUNDLE / "bin/passgate-bench-load", *words.split()], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert re.fullmatch(f"passgate-bench-load: .*{cause}.*\n", done.stderr)
