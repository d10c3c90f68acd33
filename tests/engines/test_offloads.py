"""`passgate router` and `doctor` name an interface whose offloads are on, and the command that mends it."""

import json
import queue
import re
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from engines.test_router_command import ROUTER
from passgate.dataplane import offload_watch
from passgate.dataplane.engines import find_engine
from passgate.dataplane.offloads import find_problem
from support.waiting import wait_until
from support.workbench import write_config

PATIENCE = 60


@contextmanager
def namespace():
    """Gives the words that enter a new network namespace, and the process that holds it."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        place = Path(f"/proc/{holder.pid}/ns/net")
        wait_until(lambda: place.readlink() != Path("/proc/self/ns/net").readlink())
        yield ["nsenter", f"--net={place}"], holder.pid


def run(enter, command):
    subprocess.run([*enter, *shlex.split(command)], check=True, capture_output=True)


@contextmanager
def router_on(enter, engine, devices=("near",)):
    """Gives a function for the next line of its stderr."""
    config = write_config("".join(f"FromDevice({name}, METHOD LINUX) -> Discard;" for name in devices))
    command, lines = [*enter, *ROUTER, config, "--engine", engine.name], queue.SimpleQueue()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        reader = Thread(target=lambda: [lines.put(line.strip()) for line in process.stderr])
        reader.start()
        try:
            yield lambda: lines.get(timeout=PATIENCE)
        finally:
            process.terminate()
            reader.join()
    assert lines.empty()


@pytest.mark.lab
def test_the_router_warns_at_the_start_and_later_and_its_advice_works(engine):
    with namespace() as (here, _), namespace() as (there, far_pid):
        run(here, f"ip link add near up type veth peer name far netns {far_pid}")
        run(here, "ethtool -K near gro off")
        with router_on(here, engine) as next_line:
            warning, _, fix = next_line().partition("; run: ")
            assert warning.startswith("warning: checksum offload, TSO and GSO are on for far, so near gets")
            assert fix == f"{shlex.join(there)} ethtool -K far tx off tso off gso off"
            run(here, "ethtool -K near gro on")
            run([], fix)
            warning, _, fix = next_line().partition("; run: ")
            assert warning.startswith("warning: GRO is on for near")
            run(here, fix)
            assert next_line() == "offloads are off again"


@pytest.mark.lab
def test_the_router_warns_of_each_way_round_it():
    with namespace() as (here, _):
        run(here, "sysctl -qw net.ipv6.conf.default.disable_ipv6=1 net.ipv4.ip_forward=0")
        run(here, "sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0")
        run(here, "ip link add near type veth peer name far")
        for name in ("near", "far"):
            run(here, f"ethtool -K {name} gro off tx off tso off gso off")
            run(here, f"ip link set {name} up")
        run(here, "ip address add 192.0.2.1/24 dev far")
        with router_on(here, find_engine("builtin"), ["near", "far"]) as next_line:
            assert next_line().startswith("warning: far has an address, so Linux takes its packets")
            warning, _, fix = next_line().partition("; run: ")
            assert warning == "warning: Linux takes packets from near unguarded"
            assert fix == "sysctl net/ipv4/conf/near/rp_filter=1"
            run(here, "ip address flush dev far")  # as in the namespace of ports.sh, nothing is left to reach
            assert next_line() == "Linux no longer goes round the engine"


@pytest.mark.parametrize(("then", "all_clears"), [({1, 2}, 2), ({1}, 0)], ids=["mended", "stopping"])
def test_an_engine_that_stops_has_mended_nothing(monkeypatch, capsys, then, all_clears):
    looks, ends, ways, offloads = [{1, 2}, then], [False, False, True], [["open"], []], [["on"]]
    monkeypatch.setattr(offload_watch, "_CHECK_SECONDS", 0)
    monkeypatch.setattr(offload_watch, "_REST_FACTOR", 0)
    monkeypatch.setattr(offload_watch, "_listened_on", lambda _: looks.pop(0))
    monkeypatch.setattr(offload_watch, "_ways_round", lambda _: ways.pop(0))
    monkeypatch.setattr(offload_watch, "_warnings", lambda *_: offloads.pop() if offloads else [])
    offload_watch._watch(0, SimpleNamespace(wait=lambda _: ends.pop(0)))
    lines = capsys.readouterr().err.splitlines()
    assert (lines[:2], len(lines[2:])) == (["warning: on", "warning: open"], all_clears)


@pytest.mark.lab
def test_the_doctor_looks_at_both_ends_of_a_veth():
    script = (
        'mount -t sysfs none /sys && ip link add near type veth peer name far && exec "$0" doctor near --json'
    )
    done = subprocess.run(["unshare", "--net", "--mount", "sh", "-c", script, ROUTER[0]], capture_output=True)
    checks = {it["name"]: it for it in json.loads(done.stdout)["checks"]}
    assert done.returncode == 1
    assert checks["offloads on far"]["fix"] == "run: ethtool -K far tx off tso off gso off"


def test_stop_signals_never_go_to_the_watching_thread(monkeypatch):
    masks = queue.SimpleQueue()
    monkeypatch.setattr(offload_watch, "_watch", lambda *_: masks.put(blocked_signals()))
    with offload_watch.watching_offloads(0):
        assert masks.get(timeout=PATIENCE) - blocked_signals() >= {signal.SIGINT, signal.SIGTERM}


def blocked_signals():
    return signal.pthread_sigmask(signal.SIG_BLOCK, [])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"large-receive-offload": True}, "LRO is on for eth0, .*; run: ethtool -K eth0 lro off$"),
        (
            {"generic-receive-offload": True, "rx-gro-hw": True},
            "GRO and hardware GRO are on for eth0, .*; run: ethtool -K eth0 gro off rx-gro-hw off$",
        ),
        ({"rx-gro-hw": False}, "hardware GRO is on for eth0, .*; the driver cannot switch that off$"),
    ],
)
def test_offloads_that_only_hardware_has(features, message):
    assert re.match(message, str(find_problem("eth0", features)))
    assert find_problem("eth0", features, facing="eth1") is None


def test_what_an_engines_own_interface_does_in_sending_is_harmless():
    assert find_problem("eth0", {"tx-checksumming": True, "tcp-segmentation-offload": True}) is None
