"""What hosts and legacy routers cannot get past an upgraded AS, and tunnels that it must let by."""

import pytest
from scapy.layers.inet import UDP

from lab import packets
from lab.helpers import (
    both_families,
    delivered,
    engine_path,
    monitoring,
    parse_topology,
    ping,
    transfer,
)
from lab.packets import COUNT, LOWER_EFFORT, arriving, datagram, dscps, header, inject, recording
from passgate.lab.launch import running_lab
from passgate.wire.layers import Passport
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

# S buys from L1 and L2, and prefers L2. They and D buy from T, whose peers are P and Q. Old buys from D,
# and from L2 with a long path. S2, with the host A2, buys from L1 and peers with T.
#
#            ,= L1 =.   ,= D - B, and D == Old - C          upgraded: S, S2, T and D
#     A - S =        = T == P - M
#            `= L2 ='  | `= Q - N
#                      H
TOPOLOGY = """
version = 1
ipv6 = true
as = [
    { number = 1, routers = ["S"], hosts = { A = "S" }, upgraded = true },
    { number = 2, routers = ["L1"] },
    { number = 3, routers = ["L2"] },
    { number = 4, routers = ["T"], hosts = { H = "T" }, upgraded = true },
    { number = 5, routers = ["D"], hosts = { B = "D" }, upgraded = true },
    { number = 6, routers = ["Old"], hosts = { C = "Old" } },
    { number = 7, routers = ["P"], hosts = { M = "P" } },
    { number = 8, routers = ["Q"], hosts = { N = "Q" } },
    { number = 9, routers = ["S2"], hosts = { A2 = "S2" }, upgraded = true },
]
link = [
    { ends = ["S", "L1"], provider = "L1", prepend = { L1 = 1, S = 1 } },
    { ends = ["S", "L2"], provider = "L2" },
    { ends = ["L1", "T"], provider = "T" },
    { ends = ["L2", "T"], provider = "T" },
    { ends = ["D", "T"], provider = "T" },
    { ends = ["Old", "D"], provider = "D" },
    { ends = ["Old", "L2"], provider = "L2", prepend = { Old = 5 } },
    { ends = ["P", "T"] },
    { ends = ["Q", "T"] },
    { ends = ["S2", "L1"], provider = "L1" },
    { ends = ["S2", "T"] },
]
"""
FINISHED = 255


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    with running_lab(parse_topology(TOPOLOGY).with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def sniffed(lab, receiver, family):
    """A's stamped datagrams, as L2 sees them."""
    with recording(lab, "L2", "T", behind=("A", lab.address(receiver, family))) as seen:
        packets.send(lab, "A", receiver, family)
    assert [Passport in packet for packet in seen] == [True] * COUNT
    return seen


def shimmed(lab, source, receiver, family, **fields):
    """Datagrams under a shim that no stamper made."""
    addresses = lab.address(source, family), lab.address(receiver, family)
    payload = bytes(datagram(*addresses)[UDP])
    return [header(*addresses) / Passport(nh=17, nonce=it, **fields) / payload for it in range(COUNT)]


def tunnelled(lab, receiver, family, inner_source="M"):
    """M's datagrams in a tunnel to T's endpoint. An AS without a key needs no MAC for that."""
    endpoint = str(lab.layout.node("T").endpoints[family == 6])
    inner = datagram(lab.address(inner_source, family), lab.address(receiver, family))
    return [header(lab.address("M", family), endpoint) / Passport(flags="T") / inner] * COUNT


@both_families
def test_a_packet_injected_on_another_path_is_demoted(lab, family):
    seen = sniffed(lab, "B", family)
    with (
        lab.counting("T", "to_L1/verify") as transit,
        lab.counting("D", "to_T/verify") as destination,
        arriving(lab, "B", "L1", family) as arrived,
    ):
        inject(lab, "L1", "T", seen)
    assert (transit["bad_transit_mac"], destination["demoted_delivered"]) == (COUNT, COUNT)
    assert dscps(arrived) == [LOWER_EFFORT] * COUNT


@both_families
@pytest.mark.parametrize(("receiver", "injector"), [("B", "L2"), ("H", "L1")])
def test_it_is_not_demoted_on_its_own_path_or_without_an_upgraded_transit_as(lab, family, receiver, injector):
    seen = sniffed(lab, receiver, family)
    with arriving(lab, receiver, injector, family) as arrived:
        inject(lab, injector, "T", seen)
    assert dscps(arrived) == [0] * COUNT


@both_families
def test_a_host_cannot_guess_a_mac(lab, family):
    guesses = shimmed(lab, "A", "H", family, mac=b"\1" * 8)
    with lab.counting("T", "to_P/verify") as border, arriving(lab, "H", "M", family) as arrived:
        inject(lab, "M", "P", guesses)
    assert (border["bad_destination_mac"], arrived) == (COUNT, [])

    with monitoring(lab, "T"), arriving(lab, "H", "M", family) as arrived:
        inject(lab, "M", "P", guesses)
    assert len(arrived) == COUNT


@both_families
@pytest.mark.parametrize("receiver", ["H", "B"])
def test_an_outside_host_cannot_mark_its_packets_as_verified(lab, family, receiver):
    with lab.counting("T", "to_P/verify") as border, arriving(lab, receiver, "M", family) as arrived:
        inject(lab, "M", "P", shimmed(lab, "A", receiver, family, index=FINISHED))
    assert (border["forged_mark"], arrived) == (COUNT, [])


@both_families
def test_an_inside_host_cannot_send_a_shim_but_a_legacy_ases_can(lab, family):
    with lab.counting("S", "to_A/check") as check, arriving(lab, "B", "A", family) as arrived:
        inject(lab, "A", "S", shimmed(lab, "A", "B", family, index=FINISHED))
    assert (check["host_shim"], arrived) == (COUNT, [])

    # No mode spares a forged mark, so only an AS without Passport lets one out.
    with recording(lab, "P", "T", behind=("M", lab.address("B", family))) as leaving:
        inject(lab, "M", "P", shimmed(lab, "M", "B", family, index=FINISHED))
    assert [packet[Passport].getfieldval("index") for packet in leaving] == [FINISHED] * COUNT


@both_families
def test_a_host_cannot_spoof_out_of_its_as(lab, family):
    # M's AS has no key, so nobody further on could tell.
    with lab.counting("S", "to_A/check") as check:
        assert delivered(lab, "A", "B", source="M", family=family) == 0
    assert check["foreign_source"] == 20
    with monitoring(lab, "S"):
        assert delivered(lab, "A", "B", source="M", family=family) == 20


@both_families
def test_the_tunnel_endpoint_gives_a_peer_no_transit_to_another(lab, family):
    assert ping(lab, "M", lab.address("N", family), 1) == 0
    with lab.counting("T", "to_P/verify") as border, arriving(lab, "N", "H", family) as arrived:
        inject(lab, "M", "P", tunnelled(lab, "N", family))
        assert ping(lab, "M", lab.address("H", family), 1) == 1
    assert (border["tunnel_policy"], arrived) == (COUNT, [])

    with monitoring(lab, "T"), arriving(lab, "N", "H", family) as arrived:
        inject(lab, "M", "P", tunnelled(lab, "N", family))
        assert ping(lab, "M", lab.address("H", family), 1) == 1
    assert len(arrived) == COUNT


@both_families
def test_a_peers_tunnel_reaches_a_customer_but_hides_no_other_source(lab, family):
    with lab.counting("T", "to_P/verify") as border, arriving(lab, "C", "M", family) as arrived:
        inject(lab, "M", "P", tunnelled(lab, "C", family) + tunnelled(lab, "C", family, inner_source="A"))
    assert border["bad_shim"] == COUNT
    assert [packet.src for packet in arrived] == [lab.address("M", family)] * COUNT


@both_families
def test_a_tunnel_is_handed_back_to_the_port_of_its_endpoint(lab, family):
    target = lab.address("C", family)
    assert (engine_path(lab, "S", target), engine_path(lab, "S", lab.address("D", family))) == (
        "2 4 5 6",
        "3 4 5",
    )
    with lab.counting("T", "to_L2/verify") as transit, lab.counting("D", "to_T/verify") as endpoint:
        assert ping(lab, "A", target, 20) == 20
    assert min(transit["transit_ok"], endpoint["destination_ok"]) >= 20
    assert delivered(lab, "A", "C", source="A", count=5, family=family, size=4096) == 5
    assert transfer(lab, "A", "C", 200_000, family)


@both_families
def test_a_source_that_peers_with_the_endpoint_still_reaches_what_its_provider_sells(lab, family):
    # S2's way to N is through its provider and T. Its way to T's endpoint is the peering, which ends there.
    target = lab.address("N", family)
    assert (engine_path(lab, "S2", target), engine_path(lab, "S2", lab.address("T", family))) == (
        "2 4 8",
        "4",
    )
    with lab.counting("T", "to_S2/verify") as peering:
        replies = ping(lab, "A2", target, 5)
    assert (replies, peering["tunnel_policy"]) == (5, 0)
