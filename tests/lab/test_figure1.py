"""The paper's Figure 1: four upgraded ASes of two routers each."""

import json

import pytest
from scapy.layers.inet import IP
from scapy.utils import rdpcap

from lab.helpers import capturing, delivered, eventually, passgate, ping, transfer
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import load_topology
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    with running_lab(load_topology("figure1").with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def test_100_pings_get_exactly_100_replies_and_every_border_verifies_them(lab):
    with (
        lab.counting("R2", "to_R3/stamp") as source,
        lab.counting("R3", "to_R2/verify") as first_transit,
        lab.counting("R5", "to_R4/verify") as second_transit,
        lab.counting("R7", "to_R6/verify") as destination,
    ):
        assert ping(lab, "A", lab.address("B"), 100) == 100
    # A controller's late probe may be among them.
    assert source["shim"] >= 100
    assert first_transit["transit_ok"] >= 100
    assert second_transit["transit_ok"] >= 100
    assert destination["destination_ok"] >= 100
    assert set(first_transit + second_transit + destination) == {"transit_ok", "destination_ok"}


def test_a_10_megabyte_transfer_arrives_intact(lab):
    assert transfer(lab, "A", "B", 10_000_000)


def test_the_wire_carries_the_shim_and_the_host_sees_none(lab, tmp_path):
    only = f"src {lab.address('A')} and ip"
    with (
        capturing(lab, "R2", "R3", tmp_path / "stamped.pcap", 1, only),
        capturing(lab, "R6", "R7", tmp_path / "checked.pcap", 1, only),
        capturing(lab, "B", "R8", tmp_path / "delivered.pcap", 1, only),
    ):
        assert ping(lab, "A", lab.address("B"), 1) == 1
    stamped, checked, plain = (
        rdpcap(str(tmp_path / f"{name}.pcap"))[0][IP] for name in ("stamped", "checked", "delivered")
    )
    assert (plain.proto, plain.len) == (1, 84)
    assert (stamped.proto, stamped.len) == (253, 84 + 24)
    # Bytes 1 to 3 of the shim are its slot count, its index and the next protocol; the slots start at 16.
    assert bytes(stamped)[21:24] == bytes([2, 0, 1])
    assert bytes(checked)[21:24] == bytes([2, 2, 1])
    assert bytes(stamped)[36:44] != bytes(8)
    assert bytes(checked)[36:44] == bytes(8)


def test_routers_speak_from_their_loopbacks_and_are_verified(lab):
    with lab.counting("R7", "to_R6/verify") as destination:
        assert ping(lab, "R2", lab.address("R8"), 5) == 5
    assert destination["destination_ok"] >= 5


def test_a_host_cannot_spoof_out_of_its_as(lab):
    with lab.counting("R1", "to_A/check") as check:
        assert delivered(lab, "A", "B", source="R5") == 0
    assert check["foreign_source"] == 20
    assert delivered(lab, "A", "B", source="A") == 20


def test_an_engines_namespace_cannot_carry_a_packet_by_itself(lab):
    interfaces = json.loads(lab.run("R2.engine", "ip", "-json", "address"))
    assert {each["ifname"] for each in interfaces if each["addr_info"]} == {"lo"}
    assert lab.run("R2.engine", "sysctl", "-n", "net.ipv4.ip_forward").strip() == "0"


def test_status_reports_keys_and_counters(lab):
    assert ping(lab, "A", lab.address("B"), 3) == 3
    state = json.loads(passgate("lab", "status", "--name", lab.name, "--json").stdout)
    assert state["ready"]
    assert state["nodes"]["R7"]["keys"] == 3
    assert state["nodes"]["R7"]["verdicts"]["verified"] >= 3
    assert state["nodes"]["B"]["addresses"] == ["10.4.1.2"]


def test_stopping_the_engine_stops_forwarding(lab):
    lab.stop_service("R5", "engine")
    try:
        assert ping(lab, "A", lab.address("B"), 10) == 0
        state = json.loads(passgate("lab", "status", "--name", lab.name, "--json").stdout)
        assert "R5's engine has stopped" in state["missing"]
    finally:
        lab.start_service("R5", "engine")
    eventually(lambda: ping(lab, "A", lab.address("B"), 3) == 3)
    wait_until_ready(lab, 60)
