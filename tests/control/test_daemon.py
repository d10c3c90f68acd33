"""The whole controller, as its command, against real BIRD, ExaBGP and the builtin engine."""

import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from control.network import CONTROLLER_SESSION, PASSGATE, line_of_routers, wait_for
from passgate.control.status import read_key_server
from passgate.dataplane.controlsocket import ControlSocket
from passgate.piskes import authority

pytestmark = pytest.mark.lab


@pytest.fixture
def routers():
    with line_of_routers() as made:
        yield made


def engine(router, request):
    with ControlSocket(router.directory / "engine.sock") as control:
        return control.read(*request.split()).strip()


def passgate(*words):
    return subprocess.run([PASSGATE, *words], capture_output=True, text=True, timeout=60)


def settled(status):
    return status.ready and status.route_count == 6 and [peer.confirmed for peer in status.peers] == [True]


def descendants(pid):
    children = [int(it) for it in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [it for child in children for it in descendants(child)]


def test_keys_cross_a_legacy_as_and_survive_restarts(routers):
    a, legacy, b = routers
    a.start_controller()
    b.start_controller()
    at_a, at_b = a.wait_status(settled), b.wait_status(settled)
    assert at_a.peers[0].fingerprint == at_b.identity.fingerprint
    assert at_b.peers[0].fingerprint == at_a.identity.fingerprint
    # One route with the key settles b, and the other may still be the fallback.
    wait_for(lambda: all("BGP.ff" in legacy.bird_route(prefix) for prefix in a.prefixes))
    for address in b.endpoints:
        assert engine(a, f"passport.lookup {address}") == "64501 4200000002"
    for source, destination in zip(a.endpoints, b.endpoints, strict=True):
        a.run(f"ping -c 1 -w 20 -I {source} {destination}")
    assert "destination_ok" in engine(b, "verify.reasons")
    assert "bad_" not in engine(b, "verify.reasons")
    assert "dev port" in a.run("ip route get 10.1.7.7")

    assert json.loads(passgate("keys", "show", a.config, "--json").stdout)["peers"][0]["asn"] == b.asn
    assert at_b.identity.fingerprint in passgate("keys", "show", a.config).stdout
    second = passgate("controller", a.config)
    assert (second.returncode, second.stderr.count("\n")) == (2, 1)
    assert "another controller" in second.stderr

    # SIGKILL takes ExaBGP and its relay along. The fallback keeps b reachable, and a holds b's key.
    helpers = [os.pidfd_open(pid) for pid in descendants(b.processes["controller"].pid)]
    assert len(helpers) == 2
    b.kill("controller")
    for helper in helpers:
        assert select.select([helper], [], [], 30)[0]
        os.close(helper)
    a.wait_status(lambda status: settled(status) and status.peers[0].held)
    a.run(f"ping -c 1 -w 20 -I {a.endpoints[0]} {b.endpoints[0]}")
    assert passgate("keys", "show", b.config).returncode == 2

    # A controller that comes back without BGP leaves the tables alone.
    a.processes["controller"].send_signal(signal.SIGTERM)
    assert a.processes["controller"].wait(30) == 0
    a.kill("bird")
    a.start_controller()
    assert not a.wait_status(lambda status: status.dataplane.connected).dataplane.programmed
    assert engine(a, "passport.lookup 10.3.0.1") == "64501 4200000002"

    # A new engine gets b's key from the disk: b's controller is still away.
    a.kill("engine")
    a.start_engine()
    a.start_bird(CONTROLLER_SESSION)
    assert a.wait_status(settled).identity == at_a.identity
    assert engine(a, "passport.peers") == "4200000002 confirmed"

    a.kill("engine")
    a.start_engine()
    a.wait_status(lambda status: settled(status) and status.counters["replacements"] == 2)
    assert engine(a, "passport.lookup 10.3.0.1") == "64501 4200000002"

    os.kill(descendants(a.processes["controller"].pid)[0], signal.SIGKILL)
    a.wait_status(lambda status: settled(status) and status.counters["exabgp_restarts"] == 1)
    wait_for(lambda: "BGP.ff" in legacy.bird_route(a.prefixes[0]))


def test_key_servers_agree_through_passports_values_alone(routers):
    a, _, b = routers
    for router, other in (a, b), (b, a):
        ca = router.directory / "ca"  # each its own, so that neither has the other's certificate
        authority.create_ca(ca)
        authority.issue(ca, router.directory / "piskes", router.asn, router.prefixes, router.endpoints)
        router.start_controller(
            extra=f"""
                [piskes]
                credentials = "piskes"
                repository = "ca/repository"
                listen = {router.endpoints}
                passport_peers = [{other.asn}]
            """
        )
    for router in a, b:
        router.wait_status(lambda status: status.piskes.prefixes == 4 and status.piskes.first_level_keys)
    fetch = f"{PASSGATE} piskes fetch --protocol dns --trust ca/ca.pem --at {int(time.time()) + 300}"
    here, there = a.endpoints[1], b.endpoints[1]
    key = a.run(f"{fetch} {there} --key-server {here}")
    assert key == b.run(f"{fetch} {here} --key-server {there} --issuer local") and len(key) == 33
    assert read_key_server(a.directory / "run/status.sock").counters["host_served"] == 1


def test_nothing_is_advertised_without_the_setting_or_before_the_data_plane_is_ready(routers):
    a, legacy, b = routers
    a.start_controller(advertise=False)
    b.start_controller()
    a.wait_status(lambda status: status.ready and status.route_count == 6 and status.peers)
    for prefix in a.prefixes:
        wait_for(lambda prefix=prefix: "[controller" in a.bird_route(prefix))
        assert "BGP.ff" not in a.bird_route(prefix) + legacy.bird_route(prefix)
    assert b.wait_status(lambda status: status.ready and status.route_count == 6).peers == []

    # The engine forwards on, but the controller cannot reach it.
    a.kill("controller")
    socket, hidden = a.directory / "engine.sock", a.directory / "hidden.sock"
    socket.rename(hidden)
    a.start_controller()
    a.wait_status(lambda status: status.bgp.synchronized)
    assert not json.loads(passgate("keys", "show", a.config, "--json").stdout)["bgp"]["originated"]
    assert "BGP.ff" not in a.bird_route(a.prefixes[0])

    # b learns last, long after a's first probes.
    hidden.rename(socket)
    a.wait_status(settled)
    b.wait_status(settled)
