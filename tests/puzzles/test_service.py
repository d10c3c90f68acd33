"""The shipped configs in network namespaces, with stock dnsmasq behind the guard and stock dig as a client.

client <-> [puzzle-solver.click] <-> [puzzle-guard.click] <-> server
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dns.message
import pytest

from passgate.bundle import CONFIGS
from support.workbench import connect, wait_until

pytestmark = pytest.mark.lab

SERVERS = ["192.0.2.1", "2001:db8::1"]
ANSWER = "198.51.100.7"


@contextmanager
def process(command, **options):
    with subprocess.Popen(command, **options) as started:
        try:
            yield started
        finally:
            started.kill()


def inside(holder, *command):
    return ["nsenter", "--target", str(holder.pid), "--net", *command]


@pytest.fixture(scope="module")
def network():
    """Three namespaces, each of which ends with the process that holds it."""
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces")
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        client, wire, server = holders = [stack.enter_context(process(holder, **pipes)) for _ in range(3)]
        for one in holders:
            one.stdout.readline()

        def set_up(holder, devices, script):
            script += (
                f"; for d in {devices}; do ethtool -K $d tx off tso off gso off; ip link set $d up; done"
            )
            subprocess.run(inside(holder, "sh", "-ec", script), check=True, stdout=subprocess.DEVNULL)

        links = f"""echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
            ip link add clients type veth peer name eth0 netns {client.pid}
            ip link add near type veth peer name far
            ip link add service type veth peer name eth0 netns {server.pid}"""
        set_up(wire, "clients near far service", links)
        for host, number in ((client, 9), (server, 1)):
            addresses = (
                f"ip addr add 192.0.2.{number}/24 dev eth0; ip addr add 2001:db8::{number}/64 dev eth0 nodad"
            )
            set_up(host, "eth0", addresses)
        options = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts"
        dnsmasq = inside(server, "dnsmasq", *options.split(), f"--host-record=guarded.test,{ANSWER}")
        log = stack.enter_context(process(dnsmasq, stderr=subprocess.PIPE)).stderr
        assert b"started" in log.readline()
        yield client, wire


@contextmanager
def bumps(engine, wire, guard_terms, solver_terms):
    with ExitStack() as stack:
        controls = []
        for name, outer, inner, terms in (
            ("guard", "far", "service", guard_terms),
            ("solver", "near", "clients", solver_terms),
        ):
            config = CONFIGS / f"puzzle-{name}.click"
            command = engine.command(config, {"WIRE": outer, "LINUX": inner, "TERMS": terms})
            stack.enter_context(process(inside(wire, *command), env=os.environ | engine.environment(config)))
            controls.append(stack.enter_context(connect(f"puzzle-{name}.sock")))
        yield controls


def dig(client, server, tries):
    command = inside(client, "dig", f"@{server}", "guarded.test", "+short", "+timeout=1", f"+tries={tries}")
    return subprocess.run(command, capture_output=True, text=True).stdout.split()[-1:]


def count(control, reason):
    words = control.read("guard.reasons").split()
    return int(dict(zip(words[::2], words[1::2], strict=True)).get(f"puzzle_{reason}", 0))


@pytest.mark.parametrize("terms", ["EAGER true", "INTERACTIVE true"])
def test_dig_is_served_through_the_solver(engine, network, terms):
    client, wire = network
    interactive = str("INTERACTIVE" in terms).lower()
    with bumps(engine, wire, f"UNPAID false, INTERACTIVE {interactive}", terms) as (guard, _):
        assert [dig(client, server, 20) for server in SERVERS] == [[ANSWER]] * 2
        assert count(guard, "paid") >= 2


def test_without_the_solver_only_the_command_or_a_guard_that_is_off_gets_an_answer(engine, network):
    client, wire = network
    Path("query").write_bytes(dns.message.make_query("guarded.test", "A").to_wire())
    with bumps(engine, wire, "UNPAID false, PADDING 1400, COPIES 2", "ACTIVE false") as (guard, _):
        with process(
            inside(client, "dig", f"@{SERVERS[0]}", "guarded.test", "+tries=20"), stdout=subprocess.DEVNULL
        ):
            wait_until(lambda: count(guard, "required"))
        assert int(guard.read("guard.served")) == 0

        ask = [Path(sys.executable).with_name("passgate"), "puzzle", "ask", f"[{SERVERS[1]}]:53", "query"]
        asked = subprocess.run(inside(client, *ask, "--timeout", "10s", "--json"), capture_output=True)
        report = json.loads(asked.stdout)
        assert dns.message.from_wire(bytes.fromhex(report["reply"])).answer[0][0].address == ANSWER
        assert report["bids"] == [2048]

        guard.write("guard.active", "false")
        assert dig(client, SERVERS[0], 20) == [ANSWER]
