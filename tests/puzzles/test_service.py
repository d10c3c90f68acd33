"""The shipped configs in network namespaces, with stock dnsmasq behind the guard and stock dig as a client.

client <-> [puzzle-solver.click] <-> [puzzle-guard.click] <-> server

Beacons are broadcast over a link of their own.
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
from passgate.lan.puzzles.beacons import trust
from passgate.lan.puzzles.beacons.issuer import Issuer
from support.waiting import wait_until
from support.workbench import connect

pytestmark = pytest.mark.lab

PASSGATE = Path(sys.executable).with_name("passgate")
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


def test_hosts_with_only_the_key_hear_the_beacons_that_are_broadcast(network):
    client, wire = network
    trust.create_key(Path("server"))
    link = f"ip link add lan0 type veth peer name lan0 netns {client.pid}"
    for holder, first, number in ((wire, link, 1), (client, "true", 2)):
        script = f"""{first}; echo 0 > /proc/sys/net/ipv6/conf/lan0/disable_ipv6; ip link set lan0 up
            ip addr add 203.0.113.{number}/24 dev lan0; ip addr add fe80::{number}/64 dev lan0 nodad"""
        subprocess.run(inside(holder, "sh", "-ec", script), check=True)
    wait_until(
        lambda: (
            b"ff00::/8"
            in subprocess.check_output(inside(wire, "ip", "-6", "route", "list", "table", "local"))
        )
    )

    common = ["--emergency", "--proof-bits", "4", "--for", "100s"]
    serve = ["serve", "server", "--to", "203.0.113.255:4810", "--to", "[ff02::1%lan0]:4811", *common]
    listen = ["listen", "--trust", "server/public.pem", "--once", "--json", *common, "--listen"]
    with ExitStack() as stack:

        def start(holder, *words):
            command = inside(holder, PASSGATE, "puzzle", "beacon", *words)
            return stack.enter_context(process(command, stdout=subprocess.PIPE))

        start(wire, *serve)
        listeners = [start(client, *listen, place) for place in ("0.0.0.0:4810", "[::]:4811")]
        heard = [json.load(listener.stdout) for listener in listeners]
    issuer = Issuer(trust.load_key(Path("server")), 10)
    assert [one["beacon"] for one in heard] == [issuer.beacon_at(one["time"]).value.hex() for one in heard]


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

        ask = [PASSGATE, "puzzle", "ask", f"[{SERVERS[1]}]:53", "query"]
        asked = subprocess.run(inside(client, *ask, "--timeout", "10s", "--json"), capture_output=True)
        report = json.loads(asked.stdout)
        assert dns.message.from_wire(bytes.fromhex(report["reply"])).answer[0][0].address == ANSWER
        assert report["bids"] == [2048]

        guard.write("guard.active", "false")
        assert dig(client, SERVERS[0], 20) == [ANSWER]
