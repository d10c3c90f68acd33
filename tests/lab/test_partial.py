"""Partial deployment, in both families: legacy ASes between and beyond the upgraded ones."""

import json

import pytest

from lab.helpers import both_families, delivered, eventually, ping, transfer
from passgate.lab import bird
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import load_topology
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab
both_receivers = pytest.mark.parametrize("receiver", ["B", "C"], ids=["upgraded", "legacy"])


@pytest.fixture(scope="module", params=ENGINES)
def topology(request):
    return load_topology("partial").with_engine(engine_or_skip(request.param).name)


@pytest.fixture(scope="module")
def lab(topology):
    with running_lab(topology) as lab:
        yield lab


@pytest.fixture(scope="module")
def undefended(topology):
    with running_lab(topology.without_keys()) as lab:
        yield lab


def test_keys_cross_a_legacy_as(lab):
    theirs = lab.controller_status("R1").identity
    learnt = {peer.asn: peer.fingerprint for peer in lab.controller_status("R4").peers}
    assert learnt.keys() == {64501, 64503}
    assert learnt[64501] == theirs.fingerprint
    assert "controller" not in lab.directory.file("R2", "bird.conf").read_text()


@both_families
def test_an_upgraded_destination_verifies_across_a_legacy_as(lab, family):
    with lab.counting("R3", "to_R2/verify") as transit, lab.counting("R4", "to_R3/verify") as destination:
        assert ping(lab, "A", lab.address("B", family), 20) == 20
        assert transfer(lab, "A", "B", 1_000_000, family)
    assert transit["transit_ok"] > 500
    assert destination["destination_ok"] > 500
    assert set(destination) == {"destination_ok"}


def test_a_check_of_a_known_neighbour_is_control_traffic(lab):
    # Linux sends it by unicast, from a link-local address to the neighbour's global one.
    port = lab.layout.node("R3").port("R4")
    neighbour = [str(port.far.addresses[1].ip), "dev", port.device]
    with lab.counting("R3", "to_R4/stamp") as leaving, lab.counting("R4", "to_R3/verify") as arriving:
        lab.run("R3", "ip", "neighbour", "change", *neighbour, "nud", "probe")
        eventually(lambda: "REACHABLE" in lab.run("R3", "ip", "neighbour", "show", *neighbour))
    assert (leaving["unroutable"], arriving["unroutable"]) == (0, 0)


@both_families
def test_a_legacy_destination_is_reached_through_the_tunnel(lab, family):
    with lab.counting("R1", "to_R2/stamp") as source, lab.counting("R3", "to_R5/strip") as endpoint:
        assert ping(lab, "A", lab.address("C", family), 20) == 20
    assert source["tunnel"] == 20
    assert endpoint["decapsulated"] == 20
    assert transfer(lab, "A", "C", 1_000_000, family)


@both_families
@both_receivers
def test_a_host_learns_that_its_packets_are_too_big(lab, family, receiver):
    address = lab.address(receiver, family)
    full_size = ("-M", "do", "-s", "1472" if family == 4 else "1452")
    lab.run("A", "ip", f"-{family}", "route", "flush", "cache")
    assert ping(lab, "A", address, 1, *full_size) == 0
    (route,) = json.loads(lab.run("A", "ip", "-json", "route", "get", address))
    # The shim has one slot on the way to B. On the way to C it has none, under an outer header.
    header = 20 if family == 4 else 40
    mtu = 1500 - (24 if receiver == "B" else 16 + header)
    assert route["metrics"][0]["mtu"] == mtu
    assert ping(lab, "A", address, 3, "-M", "do", "-s", str(mtu - header - 8)) == 3


@both_families
@both_receivers
def test_tcp_works_towards_an_upgraded_host_too(lab, family, receiver):
    lab.run(receiver, "ip", f"-{family}", "route", "flush", "cache")
    assert transfer(lab, receiver, "A", 200_000, family)


@both_families
@both_receivers
def test_traceroute_shows_every_hop(lab, family, receiver):
    hops = ["R2", "R3", "R4" if receiver == "B" else "R5", receiver]
    gateway = lab.layout.node("R1").port("A").addresses[family == 6].ip
    one_at_a_time = ("-n", "-N", "1", "-q", "1", "-m", "5", "-w", "10,0,0")
    with lab.counting("R1", "to_R2/repair") as repair:
        lines = lab.run("A", "traceroute", *one_at_a_time, lab.address(receiver, family)).splitlines()
    assert [line.split()[1] for line in lines[1:]] == [
        str(gateway),
        *(lab.address(it, family) for it in hops),
    ]
    # R2 and R3 quote the shim, and A could not have matched that to its socket.
    assert repair["quote_repaired"] >= 2


@both_families
@both_receivers
def test_a_4_kb_datagram_arrives_verified_and_one_comes_back(lab, family, receiver):
    for host in ("A", receiver):  # so that they send fragments of the full 1500 bytes
        lab.run(host, "ip", f"-{family}", "route", "flush", "cache")
    verifier = ("R4", "to_R3/verify") if receiver == "B" else ("R3", "to_R2/verify")
    with lab.counting("R1", "to_R2/stamp") as source, lab.counting(*verifier) as destination:
        assert delivered(lab, "A", receiver, source="A", count=5, family=family, size=4096) == 5
    assert source["split"] == 5 * 2
    assert destination["destination_ok"] >= 5 * 5
    assert not any("demoted" in reason for reason in destination)
    assert delivered(lab, receiver, "A", source=receiver, count=5, family=family, size=4096) == 5


@both_families
def test_a_spoofed_packet_is_dropped(lab, family):
    with lab.counting("R3", "to_R2/verify") as border:
        assert delivered(lab, "M", "B", source="A", family=family) == 0
    assert border["unstamped"] == 20
    assert delivered(lab, "M", "B", source="M", family=family) == 20


@both_families
def test_a_spoofed_fragment_is_dropped(lab, family):
    with lab.counting("R3", "to_R2/verify") as border:
        assert delivered(lab, "M", "B", source="A", count=5, family=family, size=4096) == 0
    assert border["unstamped"] == 5 * 3


@both_families
def test_a_spoofed_fragment_arrives_when_no_keys_are_advertised(undefended, family):
    assert delivered(undefended, "M", "B", source="A", count=5, family=family, size=4096) == 5


def test_without_advertise_no_peer_sees_the_attribute(lab, undefended):
    def attributes(lab, router):
        routes = bird.ask(lab.layout.node(router), lab.directory, "show route all where bgp_path.len > 0")
        return routes.count("BGP.as_path"), routes.count("BGP.ff")

    # Each legacy router hears of the four other ASes in two families, and three of those are upgraded.
    for router in ("R2", "R5"):
        assert attributes(lab, router) == (8, 6)
        assert attributes(undefended, router) == (8, 0)
    for router in ("R1", "R3", "R4"):
        status = undefended.controller_status(router)
        assert (status.bgp.originated, status.peers) == (True, [])


@both_families
def test_a_spoofed_packet_arrives_when_no_keys_are_advertised(undefended, family):
    assert delivered(undefended, "M", "B", source="A", family=family) == 20


def test_a_link_that_comes_back_carries_verified_traffic_again(lab):
    lab.set_link("R3", "R4", up=False)
    eventually(lambda: "10.4.0.0/16" not in lab.kernel_routes("R1"))
    lab.set_link("R3", "R4", up=True)
    wait_until_ready(lab, 60)
    for family in (4, 6):
        eventually(lambda family=family: ping(lab, "A", lab.address("B", family), 3) == 3)
