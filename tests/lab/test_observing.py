"""What an operator sees of a router: its balance, modes, metrics and offloads."""

import json
import shlex
import subprocess
import sys
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from lab.helpers import PASSGATE, PATIENCE, PORT, delivered, eventually, parse_topology, passgate, ping
from passgate.control.config import load_config
from passgate.control.status import set_mode
from passgate.dataplane.engines import MissingEngineError
from passgate.lab import overview, switch
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.traffic import udp
from support.engines import ENGINES

pytestmark = pytest.mark.lab

# R2 is watched. A - R1 = R2 - B, with the legacy R3 - X as another customer of R2.
NETWORK = """
version = 1
engine = "builtin"
link = [{ ends = ["R1", "R2"], provider = "R2", rate = "2Mbps" }, { ends = ["R3", "R2"], provider = "R2" }]
as = [
  { number = 64501, routers = ["R1"], hosts = { A = "R1" }, upgraded = true, replay = true },
  { number = 64502, routers = ["R2"], hosts = { B = "R2" }, upgraded = true, replay = true, engine = "?" },
  { number = 64503, routers = ["R3"], hosts = { X = "R3" } },
]
"""
INJECT = """
import socket, sys, time
device, frame, count, gap = sys.argv[1:]
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
    link.bind((device, 0))
    for n in range(int(count)):
        link.send(bytes.fromhex(frame))
        time.sleep(0 if n % 10 else float(gap))
"""
SCRAPE = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('%s').read().decode())"
LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
NOT_IP = (bytes(LINK)[:12] + b"\x88\xb5").ljust(1400, b"\0")


@pytest.fixture(scope="module", params=[*ENGINES, pytest.param("bmv2", marks=pytest.mark.upstream)])
def lab(request):
    try:
        switch.choose_engine(request.param)
    except MissingEngineError as error:
        pytest.skip(str(error))
    with running_lab(parse_topology(NETWORK.replace("?", request.param))) as lab:
        yield lab


def counters(lab):
    return overview.counters(lab, lab.layout.node("R2"))


def status(lab):
    return json.loads(passgate("lab", "status", "--name", lab.name, "--json").stdout)


def inject(lab, frame, count, gap=0):
    """Onto the link from R3 to R2."""
    lab.run("R3", sys.executable, "-c", INJECT, "to-R2", bytes(frame).hex(), str(count), str(gap))


def kernel_counts(lab):
    """Frames received and sent, by interface."""
    rows = map(str.split, lab.run("R2.engine", "cat", "/proc/net/dev").splitlines()[2:])
    return {row[0].rstrip(":"): (int(row[2]), int(row[10])) for row in rows}


def at_rest(lab):
    """The engine's counts and the kernel's, of a moment at which nothing moved."""

    def still():
        before, first, second = kernel_counts(lab), counters(lab), counters(lab)
        same = (first.devices, first.steps, before) == (second.devices, second.steps, kernel_counts(lab))
        return same and not second.balance.waiting and (second, before)

    return eventually(still)


def lose_some(lab, place, cause):
    before = counters(lab).balance.dropped[place]
    eventually(lambda: (cause(), counters(lab).balance.dropped[place] > before)[1])


def send(lab, sender, receiver, count, size, per_second):
    flow = {"source": lab.address(sender), "targets": [lab.address(receiver)], "port": PORT}
    lab.job(sender, udp.send, seconds=PATIENCE, count=count, size=size, per_second=per_second, **flow).wait()


def overflow_the_socket(lab):
    with lab.pausing("R2", "engine"):
        inject(lab, NOT_IP, 20_000)


def outgrow_the_device(lab):
    lab.run("R2.engine", "ip", "link", "set", "to-B", "mtu", "1000")
    try:
        ping(lab, "X", lab.address("B"), 2, "-s", "1200")
    finally:
        lab.run("R2.engine", "ip", "link", "set", "to-B", "mtu", "1500")


def test_packets_in_equal_forwarded_plus_dropped(lab):
    before, kernel_before = at_rest(lab)
    assert delivered(lab, "A", "B", "A") == 20
    assert delivered(lab, "X", "B", "A") == delivered(lab, "B", "A", "X") == 0
    packet = LINK / IP(src=lab.address("X"), dst=lab.address("B")) / UDP()
    inject(lab, bytes(packet)[:-1], 7)
    ping(lab, "B", lab.address("A"), 1, "-s", "1472", "-M", "dont")  # split in two
    ping(lab, "B", lab.address("A"), 1, "-s", "1472", "-M", "do")  # answered as too big
    lose_some(lab, "queues", lambda: send(lab, "B", "A", 500, 1000, 5000))
    lose_some(lab, "sending", lambda: outgrow_the_device(lab))
    if not lab.layout.node("R2").switched:  # which would take the brunt of these
        lose_some(lab, "control_limits", lambda: inject(lab, NOT_IP, 2000, 0.001))
        lose_some(lab, "receiving", lambda: overflow_the_socket(lab))
    wait_until_ready(lab, PATIENCE)
    after, kernel_after = at_rest(lab)

    assert before.balance.unaccounted == after.balance.unaccounted == 0
    assert after.balance.made - before.balance.made >= 2
    reasons = sum((step.reasons for step in after.steps.values()), Counter())
    reasons.subtract(sum((step.reasons for step in before.steps.values()), Counter()))
    assert (reasons["foreign_source"], reasons["truncated"], reasons["too_big"]) == (20, 7, 1)
    assert reasons["unstamped"] >= 20
    assert len(after.devices) == 6
    for name, new in after.devices.items():
        old = before.devices[name]
        counted = (new.received + new.missed - old.received - old.missed, new.sent - old.sent)
        assert counted == tuple(
            a - b for a, b in zip(kernel_after[name], kernel_before[name], strict=True)
        ), name

    # Another process sees the same losses, although Click gives each of the kernel's only once.
    shown = status(lab)["nodes"]["R2"]["balance"]
    assert shown["dropped"]["receiving"] == after.balance.dropped["receiving"]
    assert shown["received"] >= after.balance.received


def scrape(lab):
    text = lab.run("R2", sys.executable, "-c", SCRAPE % "http://127.0.0.1:9253/metrics")
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return Counter({(it.name, *(it.labels[name] for name in sorted(it.labels))): it.value for it in samples})


def test_status_and_metrics_show_the_mode_and_what_it_spared(lab):
    eventually(lambda: ping(lab, "A", lab.address("B"), 3) == 3)
    socket = load_config(lab.directory.file("R2", "controller.toml")).status_socket
    set_mode(socket, "monitor")
    try:
        assert delivered(lab, "X", "B", "A") == 20
        nodes = status(lab)["nodes"]
        assert [nodes[name]["effective_mode"] for name in ("R1", "R2")] == ["enforce", "monitor"]
        assert nodes["R1"]["spared"] == {}
        assert nodes["R2"]["spared"]["unstamped"] >= 20
        metrics = scrape(lab)
    finally:
        set_mode(socket, "enforce")
    assert delivered(lab, "X", "B", "A") == 0

    port = "switch2" if lab.layout.node("R2").switched else "to_R3"
    assert metrics["passgate_spared_packets_total", port, "unstamped", "verify"] == 20
    assert metrics["passgate_packets_total", port, "unstamped", "verify", "demoted"] == 20
    assert metrics["passgate_as_packets_total", "64501", "unstamped"] >= 20
    assert metrics["passgate_as_packets_total", "64501", "verified"] >= 3
    assert metrics["passgate_mode", "monitor"] == metrics["passgate_lease", "held"] == 1
    assert metrics["passgate_bgp", "established"] == metrics["passgate_peers",] == 1
    assert (metrics["passgate_replay_checked_total",] >= 3) != lab.layout.node("R2").switched
    assert "9253" not in lab.run("R2", "ss", "-Hltn", "not", "src", "127.0.0.1")


def test_status_names_an_interface_with_an_offload_and_its_advice_works(lab):
    assert overview.overview(lab)["offloads"] == []
    lab.run("R2.engine", "ethtool", "-K", "to-R1", "gro", "on")
    lab.run("B", "ethtool", "-K", "to-R2", "tx", "on", "sg", "on", "tso", "on")
    lab.run("R3", "ethtool", "-K", "to-X", "gro", "on", "tx", "on")  # no engine is on this link
    lines = passgate("lab", "status", "--name", lab.name).stdout.splitlines()
    assert sorted(line.split(", so")[0].split(", which")[0] for line in lines if "Warning" in line) == [
        "Warning: in B, checksum offload and TSO are on for to-R2",
        "Warning: in R2.engine, GRO is on for to-R1",
    ]
    for line in lines:
        if line.startswith("  run: passgate "):
            subprocess.run([PASSGATE, *shlex.split(line)[2:]], check=True, capture_output=True)
    assert overview.overview(lab)["offloads"] == []
