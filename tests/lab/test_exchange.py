"""The shipped exchange: a route server, FRR beside BIRD, prepending, and routes that change."""

import json
import time
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address

import pytest

from lab import packets
from lab.helpers import (
    PATIENCE,
    PORT,
    both_families,
    delivered,
    engine_path,
    eventually,
    monitoring,
    passgate,
    ping,
    transfer,
)
from lab.packets import COUNT, LOWER_EFFORT, arriving, dscps, ethernet, inject, recording
from passgate.errors import UserError
from passgate.lab import bird, frr, switch
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import BMV2, load_topology
from passgate.lab.traffic import numbered
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

FURTHER = {4: ("198.51.100.0/24", "198.51.100.1"), 6: ("2001:db8:a000::/48", "2001:db8:a000::1")}
VIA_R2, VIA_R3 = "64502 64504", "64503 64504"


@pytest.fixture(scope="module", params=[*ENGINES, pytest.param(BMV2, marks=pytest.mark.upstream)])
def lab(request):
    topology = load_topology("exchange")
    if request.param == BMV2:
        try:
            switch.choose_engine(BMV2)
        except UserError as error:
            pytest.skip(str(error))
        topology = topology.with_bmv2_at("R2")  # the member that verifies transit MACs
    else:
        topology = topology.with_engine(engine_or_skip(request.param).name)
    with running_lab(topology) as lab:
        yield lab


def fingerprints(lab, router):
    return {peer.asn: peer.fingerprint for peer in lab.controller_status(router).peers if not peer.held}


def wait_for_paths(lab, to_b, to_a):
    for family in (4, 6):
        ends = [("R1", lab.address("B", family)), ("R4", lab.address("A", family))]
        eventually(lambda ends=ends: [engine_path(lab, *end) for end in ends] == [to_b, to_a])
        eventually(lambda family=family: ping(lab, "A", lab.address("B", family), 3) == 3)


@contextmanager
def by_way_of_r3(lab):
    lab.set_link("R2", "R4", up=False)
    try:
        wait_for_paths(lab, VIA_R3, "64503 64501")
        yield
    finally:
        lab.set_link("R2", "R4", up=True)


def back_by_way_of_r2(lab):
    wait_for_paths(lab, VIA_R2, "64502 64501")
    wait_until_ready(lab, PATIENCE)


def drops(lab):
    """Packets in the name of A's AS that R2 and R4 dropped.

    The cut link's BGP session also sends its last segments round by R3. They come from the link's subnet, so
    they are rightly dropped, as `own_source` at R2 and in R2's name at R4.
    """
    rows = map(str.split, lab.read_handler("R4", "passport.peer_counts").splitlines())
    _, _, bad_mac, unstamped, _ = next(row for row in rows if row[0] == "64501")
    transit = lab.counters("R2", "to_IX/verify")
    return transit.get("unstamped", 0) + transit.get("forged_mark", 0) + int(bad_mac) + int(unstamped)


def test_keys_cross_a_route_server_bird_and_frr(lab):
    identities = {
        it.domain.number: lab.controller_status(it.name).identity for it in lab.layout.upgraded_routers
    }
    for router in lab.layout.upgraded_routers:
        others = {
            number: it.fingerprint for number, it in identities.items() if number != router.domain.number
        }
        assert fingerprints(lab, router.name) == others
    assert lab.bgp_sessions("R2")["controller"]


def test_only_the_lower_address_opens_a_bgp_connection(lab):
    opened = "".join(
        lab.run(node, "ss", "-Htn", "state", "all", "dport = :179 and not src 127.0.0.0/8")
        for node in ("R1", "R2", "R3", "R4", "R5", "IX")
    )
    for line in opened.splitlines():
        near, far = (
            ip_address(end.rpartition(":")[0].split("%")[0].strip("[]")) for end in line.split()[-2:]
        )
        assert near < far, line
    assert opened.count("ESTAB") == 2 * 6  # both families, on three links and at three seats


def test_frr_tells_the_controller_when_its_table_is_complete(lab):
    neighbors = json.loads(frr.ask(lab.layout.node("R2"), lab.directory, "show bgp neighbors 127.0.0.2 json"))
    sent = neighbors["127.0.0.2"]["gracefulRestartInfo"]["endOfRibSend"]
    assert sent == {"ipv4Unicast": True, "ipv6Unicast": True}


@both_families
def test_a_prepended_path_through_a_route_server_verifies(lab, family):
    target = lab.address("B", family)
    routes = bird.ask(lab.layout.node("R1"), lab.directory, f"show route for {target} all")
    assert "BGP.as_path: 64502 64504 64504\n" in routes
    with (
        lab.counting("R2", "to_IX/verify") as transit,
        lab.counting("R4", "to_R2/verify") as destination,
        lab.counting("R2", "to_R4/verify") as transit_back,
        lab.counting("R1", "to_IX/verify") as source,
    ):
        assert ping(lab, "A", target, 20) == 20
    assert min(transit["transit_ok"], transit_back["transit_ok"]) >= 20
    assert min(destination["destination_ok"], source["destination_ok"]) >= 20
    assert transfer(lab, "A", "B", 200_000, family)


@both_families
def test_the_ethernet_source_names_the_previous_as(lab, family):
    with recording(lab, "IX", "R1", behind=("A", lab.address("B", family))) as seen:
        packets.send(lab, "A", "B", family)
    to_r2 = {"dst": ethernet(lab, "R2", "IX")}

    def injected(**addresses):
        with arriving(lab, "B", "A", family) as arrived:
            inject(lab, "R3", "IX", seen, **to_r2, **addresses)
        return dscps(arrived)

    with lab.counting("R2", "to_IX/verify") as transit:
        assert injected() == [LOWER_EFFORT] * COUNT
    assert transit["bad_transit_mac"] == COUNT

    # So the exchange must keep a member from borrowing another's address.
    as_r1 = {"src": ethernet(lab, "R1", "IX")}
    assert injected(**as_r1) == []
    lab.run("IX", "bridge", "link", "set", "dev", "to-R3", "locked", "off")
    try:
        assert injected(**as_r1) == [0] * COUNT
    finally:
        lab.run("IX", "bridge", "link", "set", "dev", "to-R3", "locked", "on")


@both_families
def test_the_exchanges_subnet_is_nobodys_and_only_single_hop_traffic_there_is_exempt(lab, family):
    seat = str(lab.layout.node("R2").port("IX").addresses[family == 6].ip)
    assert {engine_path(lab, router, seat) for router in ("R1", "R2", "R4")} == {"none"}
    for ttl, judged in ((255, 0), (64, 10)):
        with lab.counting("R2", "to_IX/verify") as border:
            assert ping(lab, "R3", seat, 10, "-t", str(ttl)) == 10
        assert border["no_origin"] == judged


@both_families
def test_an_as_in_monitor_mode_delivers_what_another_drops(lab, family):
    # R2 is a neighbour of both, and its own traffic passes no source check.
    assert delivered(lab, "R2", "B", source="A", family=family) == 0
    with lab.counting("R5", "to_R2/verify") as watcher:
        assert delivered(lab, "R2", "D", source="A", family=family) == 20
    assert watcher["unstamped"] == 20


@both_families
def test_withdrawing_one_prefix_does_not_make_its_as_spoofable(lab, family):
    prefix, address = FURTHER[family]
    assert ping(lab, "B", address, 3) == 3
    assert delivered(lab, "M", "B", source=address, family=family) == 0
    key = fingerprints(lab, "R4")[64501]

    assert passgate("lab", "prefix", prefix, "withdraw", "--name", lab.name).returncode == 0
    try:
        eventually(lambda: prefix not in lab.kernel_routes("R4"))
        wait_until_ready(lab, PATIENCE)
        assert fingerprints(lab, "R4")[64501] == key
        with lab.counting("R4", "to_R3/verify") as border:
            assert delivered(lab, "M", "B", source="A", family=family) == 0
        assert border["unstamped"] == 20
        assert delivered(lab, "M", "B", source=address, family=family) == 0  # its route lingers
        assert delivered(lab, "A", "B", source="A", family=family) == 20
        with monitoring(lab, "R4"):
            assert delivered(lab, "M", "B", source="A", family=family) == 20
    finally:
        lab.set_prefix(prefix, announced=True)
    wait_until_ready(lab, PATIENCE)


def test_only_a_further_prefix_can_be_withdrawn(lab):
    for prefix in ("10.1.0.0/16", "nonsense"):
        with pytest.raises(UserError, match=r"is in no AS's `prefixes`; the topology has 198\.51\.100\.0/24"):
            lab.set_prefix(prefix, announced=False)


def test_keys_cross_a_legacy_frr(lab):
    with by_way_of_r3(lab):
        # A key that no route carried would be held.
        assert fingerprints(lab, "R4")[64501] == lab.controller_status("R1").identity.fingerprint
        assert fingerprints(lab, "R1")[64504] == lab.controller_status("R4").identity.fingerprint
        for family in (4, 6):
            with lab.counting("R4", "to_R3/verify") as destination:
                assert ping(lab, "A", lab.address("B", family), 10) == 10
            assert destination["destination_ok"] >= 10
    back_by_way_of_r2(lab)


def test_a_rerouted_packet_is_demoted_until_its_source_knows_the_path_and_then_verified(lab):
    def marks(family):
        with arriving(lab, "B", "A", family) as arrived:
            packets.send(lab, "A", "B", family)
        return dscps(arrived)

    with by_way_of_r3(lab), lab.pausing("R1", "controller"):
        lab.set_link("R2", "R4", up=True)
        eventually(lambda: "via 10.0.1.2 " in lab.run("R1", "ip", "route", "get", lab.address("B")))
        with lab.counting("R2", "to_IX/verify") as transit:
            eventually(lambda: marks(4) == marks(6) == [LOWER_EFFORT] * COUNT)
        assert transit["no_slot"] >= 2 * COUNT
    back_by_way_of_r2(lab)
    assert marks(4) == marks(6) == [0] * COUNT


def test_no_verifier_drops_a_packet_while_a_link_flaps(lab):
    flow = {"port": PORT, "size": 32, "per_second": 100, "count": 100 * PATIENCE}
    targets = [lab.address("B", family) for family in (4, 6)]
    with ExitStack() as streams:
        before = drops(lab)
        for target in targets:
            stream = streams.enter_context(
                lab.job("A", numbered.send, seconds=PATIENCE, targets=[target], **flow)
            )
            stream.cue(time.monotonic())
        with by_way_of_r3(lab):
            pass
        back_by_way_of_r2(lab)
    assert drops(lab) == before


def test_a_packet_is_not_dropped_when_its_route_returns_before_its_source_knows(lab):
    target = lab.address("B")
    try:
        for provider in ("R3", "R2"):
            lab.set_link(provider, "R4", up=False)
        eventually(lambda: "10.4.0.0/16" not in lab.kernel_routes("R1"))
        eventually(lambda: 64504 not in fingerprints(lab, "R1"))
        eventually(lambda: lab.controller_status("R1").dataplane.up_to_date)
        with lab.pausing("R1", "controller"):
            lab.set_link("R2", "R4", up=True)
            eventually(lambda: "10.4.0.0/16" in lab.kernel_routes("R1"))
            eventually(lambda: engine_path(lab, "R2", target) == "64504")
            eventually(lambda: ping(lab, "R2", target, 1))
            with (
                lab.counting("R2", "to_IX/verify") as transit,
                recording(lab, "B", "R4", behind=("R2", target)) as arrived,
            ):
                packets.send(lab, "A", "B", 4)
    finally:
        for provider in ("R3", "R2"):
            lab.set_link(provider, "R4", up=True)
    back_by_way_of_r2(lab)
    assert (len(arrived), transit["unstamped"]) == (COUNT, 0)
