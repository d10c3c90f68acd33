"""Partial deployment, in both families: legacy ASes between and beyond the upgraded ones."""

import pytest

from lab.helpers import counting, delivered, eventually, ping, transfer
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import load_topology
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab
both_families = pytest.mark.parametrize("family", [4, 6])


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
    with counting(lab, "R3", "to_R2/verify") as transit, counting(lab, "R4", "to_R3/verify") as destination:
        assert ping(lab, "A", lab.address("B", family), 20) == 20
        assert transfer(lab, "A", "B", 1_000_000, family)
    assert transit["transit_ok"] > 500
    assert destination["destination_ok"] > 500
    assert set(destination) == {"destination_ok"}


@both_families
def test_a_legacy_destination_is_reached_through_the_tunnel(lab, family):
    with counting(lab, "R1", "to_R2/stamp") as source, counting(lab, "R3", "to_R5/strip") as endpoint:
        assert ping(lab, "A", lab.address("C", family), 20) == 20
    assert source["tunnel"] == 20
    assert endpoint["decapsulated"] == 20
    assert transfer(lab, "A", "C", 1_000_000, family)


@both_families
@pytest.mark.parametrize("receiver", ["B", "C"])
def test_a_host_learns_that_its_packets_are_too_big(lab, family, receiver):
    address = lab.address(receiver, family)
    full_size = ("-M", "do", "-s", "1472" if family == 4 else "1452")
    lab.run("A", "ip", f"-{family}", "route", "flush", "cache")
    assert ping(lab, "A", address, 1, *full_size) == 0
    assert " mtu 14" in lab.run("A", "ip", "route", "get", address)


@both_families
def test_a_spoofed_packet_is_dropped(lab, family):
    with counting(lab, "R3", "to_R2/verify") as border:
        assert delivered(lab, "M", "B", source="A", family=family) == 0
    assert border["unstamped"] == 20
    assert delivered(lab, "M", "B", source="M", family=family) == 20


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
