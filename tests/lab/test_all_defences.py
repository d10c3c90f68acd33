"""Passport, replay suppression and FPAC together, in both families."""

import json
import time

import pytest

from lab.helpers import (
    PATIENCE,
    PORT,
    both_families,
    eventually,
    parse_topology,
    passgate,
    ping,
    read_on_three_ports,
    transfer,
)
from passgate.dataplane.engines import quote
from passgate.dataplane.reservations import parse_usage
from passgate.lab.launch import running_lab
from passgate.lab.readiness import missing, wait_until_ready
from passgate.lab.traffic import numbered, replay, udp
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

# A's router owns the reservations, and its sibling stamps. R3 is legacy, and R6 has only Passport.
#
#     A, N - R1 - R2 === R3 === R4 ==slow== R5 - B, U
#                        |       \
#                    P - R6       R7 - Legacy
TOPOLOGY = """
version = 1
ipv6 = true
as = [
    { number = 1, routers = ["R1", "R2"], hosts = { A = "R1", N = "R1" }, @ALL },
    { number = 3, routers = ["R3"] },
    { number = 4, routers = ["R4"], @ALL },
    { number = 5, routers = ["R5"], hosts = { B = "R5", U = "R5" }, @ALL },
    { number = 6, routers = ["R6"], hosts = { P = "R6" }, upgraded = true },
    { number = 7, routers = ["R7"], hosts = { Legacy = "R7" } },
]
link = [
    { ends = ["R2", "R3"], provider = "R3" },
    { ends = ["R3", "R4"], provider = "R3" },
    { ends = ["R3", "R6"], provider = "R3" },
    { ends = ["R4", "R5"], provider = "R4", rate = "4Mbps" },
    { ends = ["R4", "R7"], provider = "R4" },
]
reservation = [
    { source = "A", destination = "B", rate = "2Mbps", burst = 250_000, attached = true },
    { source = "A", destination = "Legacy", rate = "2Mbps", burst = 250_000, profile = "blowfish" },
    { source = "A", destination = "P", rate = "2Mbps" },
]
""".replace("@ALL", "upgraded = true, replay = true, fpac = true")


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    topology = parse_topology(TOPOLOGY)
    with running_lab(topology.with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def admitted(lab, router):
    return sum(usage.admitted for usage in parse_usage(lab.read_handler(router, "fpac.status")).values())


def send_numbered(lab, sender, address, count, size=32):
    flow = {"targets": [address], "port": PORT, "size": size, "per_second": 100, "count": count}
    job = lab.job(sender, numbered.send, seconds=PATIENCE, **flow)
    job.cue(time.monotonic())
    assert job.wait() == count


def arrivals_with_copies(lab, sender, receiver, family):
    """How many arrive when R3 follows 10 datagrams with 30 copies."""
    address = lab.address(receiver, family)
    device = "to-R6" if receiver == "P" else "to-R4"
    with (
        lab.job(receiver, numbered.receive, seconds=PATIENCE, address=address, port=PORT) as sink,
        lab.job("R3", replay.replay, seconds=PATIENCE, device=device, per_second=300, count=30) as attacker,
    ):
        send_numbered(lab, sender, address, 10)
        eventually(lambda: ping(lab, sender, address, 3))  # so they have passed the attacker
        attacker.cue(time.monotonic() + 0.1)
        assert attacker.wait()["sent"] == 30
        eventually(lambda: ping(lab, sender, address, 3))
        serials = [serial for serial, _ in sink.stop()]
    assert set(serials) == set(range(10))
    return len(serials)


@both_families
@pytest.mark.parametrize(
    ("receiver", "routers"), [("B", ["R2", "R4", "R5"]), ("Legacy", ["R2", "R4"]), ("P", ["R2"])]
)
def test_every_router_with_fpac_admits_a_reserved_ping(lab, family, receiver, routers):
    before = [admitted(lab, router) for router in routers]
    assert ping(lab, "A", lab.address(receiver, family), 20) == 20
    assert [admitted(lab, router) for router in routers] == [count + 20 for count in before]


@both_families
@pytest.mark.parametrize("receiver", ["B", "Legacy"])
def test_an_unreserved_ping_is_best_effort(lab, family, receiver):
    before = admitted(lab, "R4")
    assert ping(lab, "N", lab.address(receiver, family), 20) == 20
    assert admitted(lab, "R4") == before


@both_families
@pytest.mark.parametrize("receiver", ["B", "Legacy"])
def test_tcp_finds_the_mtu_that_leaves_room_for_code_and_shim(lab, family, receiver):
    address, before = lab.address(receiver, family), admitted(lab, "R4")
    assert transfer(lab, "A", receiver, 200_000, family)
    assert admitted(lab, "R4") - before > 200_000 / 1500

    # The host's MTU is exact: a packet of that size arrives, and one byte more is too big.
    route = json.loads(lab.run("A", "ip", "-json", "route", "get", address))
    size = route[0]["metrics"][0]["mtu"] - (28 if family == 4 else 48)
    assert ping(lab, "A", address, 1, "-M", "do", "-s", str(size)) == 1
    lab.run("A", "ip", f"-{family}", "route", "flush", "cache")
    with lab.counting("R2", "to_R3/stamp") as stamper:
        assert ping(lab, "A", address, 1, "-M", "do", "-s", str(size + 1)) == 0
    assert stamper["too_big"] == 1


@both_families
def test_the_code_comes_off_before_the_host(lab, family):
    with lab.counting("R5", "to_B/codes/strip") as last_hop:
        assert ping(lab, "A", lab.address("B", family), 5) == 5
    assert last_hop["fpac_stripped"] == 5


@both_families
def test_a_replayed_packet_is_dropped(lab, family):
    with lab.counting("R4", "to_R3/verify") as border:
        assert arrivals_with_copies(lab, "N", "B", family) == 10
    assert border["replay_duplicate"] + border["replay_stale"] == 30


@both_families
def test_a_replayed_packet_arrives_where_suppression_is_off(lab, family):
    assert arrivals_with_copies(lab, "N", "P", family) == 40


def test_reserved_packets_go_ahead_of_verified_ones(lab):
    flood = {"targets": [lab.address("U")], "port": PORT + 1, "size": 1200, "per_second": 1200}
    arrived = {}
    with (
        lab.job("U", udp.sink, seconds=PATIENCE, address=lab.address("U"), port=PORT + 1),
        lab.job("N", udp.send, seconds=PATIENCE, source=lab.address("N"), **flood),
    ):
        eventually(lambda: int(lab.read_handler("R4", "to_R5/to_wire/queues/verified.drops")))
        for host in ("B", "U"):
            with lab.job(
                host, numbered.receive, seconds=PATIENCE, address=lab.address(host), port=PORT
            ) as sink:
                send_numbered(lab, "A", lab.address(host), 60, size=1200)
                eventually(lambda host=host: ping(lab, "A", lab.address(host), 5))
                arrived[host] = len(sink.stop())
    assert arrived["B"] == 60
    assert arrived["U"] < 50


def test_status_shows_reservations_and_replay_drops(lab):
    arrivals_with_copies(lab, "N", "B", 4)

    def settled():
        # A flood of verified packets delays refreshes too, so a hop behind it is `silent` for a while.
        nodes = json.loads(passgate("lab", "status", "--name", lab.name, "--json").stdout)["nodes"]
        states = [(it["number"], it["state"]) for it in nodes["R1"]["reservations"]]
        return sorted(states) == sorted(2 * [(1, "active"), (2, "active"), (3, "partial")]) and nodes

    nodes = eventually(settled)
    assert [it["state"] for it in nodes["R5"]["reservations"]] == ["carried", "carried"]
    drops = sum(nodes["R4"]["replay_drops"].values())
    assert drops >= 30
    assert nodes["R6"].keys().isdisjoint({"reservations", "replay_drops"})

    text = passgate("lab", "status", "--name", lab.name).stdout
    assert "A to B, IPv6" in text
    assert f"replays dropped: {drops}" in text


def test_a_restarted_engine_gets_its_reservations_back(lab):
    assert lab.directory.file("R4", "replay.windows").read_bytes().startswith(b"PGREPLAY")
    lab.stop_service("R2", "engine")
    eventually(lambda: any("reservation from A to B" in gap for gap in missing(lab)))
    lab.start_service("R2", "engine")
    wait_until_ready(lab, PATIENCE)
    assert [it.epoch is not None for it in lab.controller_status("R2").reservations] == 6 * [True]

    def is_admitted():
        before = admitted(lab, "R5")
        return ping(lab, "A", lab.address("B"), 1) and admitted(lab, "R5") > before

    eventually(is_admitted)


@pytest.mark.parametrize(
    ("config", "handler"),
    [("replay-router.click", "replay.sources"), ("fpac-router.click", "provider/codes/stamp.count")],
)
def test_the_example_routers_load(lab, tmp_path, config, handler):
    engine = engine_or_skip(lab.plan.topology.engine)
    variables = {
        "SOCKET": quote(lab.directory.path / f"{config}.sock"),
        "WINDOWS": quote(tmp_path / "windows"),
    }
    assert read_on_three_ports(lab, "A", engine, config, variables, handler) == ["0"]
    assert (tmp_path / "windows").exists()
