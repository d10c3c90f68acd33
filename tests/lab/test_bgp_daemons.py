"""An upgraded AS of two FRR routers, and what BGP daemons make of attributes that are not ours."""

import json
import struct
from collections import Counter

import pytest

from lab import tools
from lab.helpers import (
    PATIENCE,
    both_families,
    delivered,
    editing_bird,
    engine_path,
    eventually,
    parse_topology,
    ping,
)
from passgate.lab import bird, frr
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

#                   ,= X =.== Odd
#     A - F1 - F2 = IX     Z == E == Old - C          upgraded: F1, F2 and E
#                   `= Y ='     |                     FRR: F1, F2 and X
#                               B
TOPOLOGY = """
version = 1
ipv6 = true
as = [
    { number = 2, routers = ["X"], bgp = "frr" },
    { number = 3, routers = ["Y"] },
    { number = 4, routers = ["Z"] },
    { number = 5, routers = ["E"], hosts = { B = "E" }, upgraded = true },
    { number = 6, routers = ["Old"], hosts = { C = "Old" } },
    { number = 7, routers = ["Odd"] },
    { number = 4200000001, routers = ["F1", "F2"], hosts = { A = "F1" }, upgraded = true, @FRR },
]
exchange = [{ name = "IX", number = 100, members = ["F2", "X", "Y"], prepend = { X = 1, F2 = 2 } }]
link = [
    { ends = ["Z", "X"], provider = "X" },
    { ends = ["Z", "Y"], provider = "Y" },
    { ends = ["E", "Z"], provider = "Z" },
    { ends = ["Old", "E"], provider = "E" },
    { ends = ["Odd", "X"], provider = "X" },
]
""".replace("@FRR", 'bgp = "frr", prefixes = ["198.51.100.0/24", "2001:db8:a000::/48"]')
OURS, ODD = 4200000001, 7
UPGRADED = ["F1", "F2", "E"]
# The public value of RFC 7748's first test vector.
PUBLIC = bytes.fromhex("8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a")


def value(magic=b"PGKY", version=1, number=ODD, public=PUBLIC, endpoint=bytes(4)):
    return struct.pack("!4sB3xII32s32x4s16x", magic, version, number, 1, public, endpoint)


def attribute(content, flags=0xC0):
    length = struct.pack("!H" if flags & 0x10 else "!B", len(content))
    return (bytes([flags, 255]) + length + content).hex()


REFUSED = [
    ("attribute_foreign", attribute(value(magic=b"MINE"))),
    ("attribute_foreign", attribute(value(version=2))),
    ("attribute_foreign", attribute(b"")),
    ("attribute_foreign", attribute(bytes(range(256)) * 4, flags=0xD0)),
    ("attribute_malformed", attribute(value()[:99])),
    ("attribute_malformed", attribute(value(endpoint=bytes([127, 0, 0, 1])))),
    ("attribute_wrong_origin", attribute(value(number=8))),
    ("attribute_weak_value", attribute(value(public=bytes(32)))),
]


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    with running_lab(parse_topology(TOPOLOGY).with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def route_at_z(lab, prefix):
    return bird.ask(lab.layout.node("Z"), lab.directory, f"show route where net = {prefix} all")


@both_families
def test_an_as_of_two_frr_routers_prepends_stamps_and_verifies(lab, family):
    assert f"BGP.as_path: 3 {OURS} {OURS} {OURS}\n" in route_at_z(
        lab, lab.layout.node("F1").domain.prefixes[family == 6]
    )
    with lab.counting("E", "to_Z/verify") as there, lab.counting("F2", "to_IX/verify") as back:
        assert ping(lab, "A", lab.address("B", family), 20) == 20
    assert min(there["destination_ok"], back["destination_ok"]) >= 20
    assert delivered(lab, "X", "A", source="B", family=family) == 0


@both_families
def test_a_siblings_link_subnet_is_not_ours(lab, family):
    seat = lab.layout.node("X").port("IX").addresses[family == 6]
    assert str(seat.network) in lab.kernel_routes("F1")
    assert engine_path(lab, "F1", str(seat.ip)) == "none"


def test_frr_withdraws_a_prefix_and_announces_it_again(lab):
    prefixes = {"198.51.100.0/24", "2001:db8:a000::/48"}
    for announced in (False, False, True):
        for prefix in prefixes:
            lab.set_prefix(prefix, announced)
        eventually(
            lambda wanted=prefixes if announced else set(): prefixes & lab.kernel_routes("E") == wanted
        )
        assert ping(lab, "B", lab.address("A"), 3) == 3
    wait_until_ready(lab, PATIENCE)


def test_a_tunnel_is_handed_back_to_another_member_of_the_same_exchange(lab):
    with editing_bird(lab, "Y", ("import filter {", "import filter { if bgp_path.last = 6 then reject;")):
        for family in (4, 6):
            target = lab.address("C", family)
            eventually(lambda target=target: engine_path(lab, "F2", target) == "2 4 5 6")
            assert engine_path(lab, "F2", lab.address("E", family)) == "3 4 5"
            eventually(lambda target=target: ping(lab, "A", target, 1))
            before = lab.received_bytes("Z", "Y")
            with lab.counting("E", "to_Z/verify") as endpoint:
                assert ping(lab, "A", target, 20, "-s", "1000") == 20
            assert endpoint["destination_ok"] >= 20
            assert lab.received_bytes("Z", "Y") - before > 20 * 1000


def session_marks(lab):
    """For every session but Odd's, something that changes when it is reset."""
    marks = {}
    for node in [*lab.layout.routers, *lab.layout.exchanges]:
        if node.domain.spec.bgp == "frr":
            peers = json.loads(frr.ask(node, lab.directory, "show bgp neighbors json")).values()
            marks[node.name] = [it["connectionsDropped"] for it in peers if it["remoteAs"] != ODD]
        elif node.name != "Odd":  # it logs every error and notification
            marks[node.name] = lab.directory.log(node.name, "bird").read_text().count("<RMT>")
        if node.upgraded:
            counters = lab.controller_status(node.name).counters
            marks[node.name] = (marks[node.name], counters["bgp_sessions"], counters["exabgp_restarts"])
    return marks


def announcing(lab, attributes):
    """Puts a speaker of our own in the place of Odd's BIRD, with one prefix for each attribute."""
    routes = {f"10.6.{index}.0/24": each for index, each in enumerate(attributes)}
    neighbor = str(lab.layout.node("X").port("Odd").addresses[0].ip)
    lab.stop_service("Odd", "bird")
    return lab.job("Odd", tools.announce, seconds=3 * PATIENCE, number=ODD, neighbor=neighbor, routes=routes)


def test_a_foreign_or_malformed_value_installs_no_key_and_resets_no_session(lab):
    marks = session_marks(lab)
    with announcing(lab, [each for _, each in REFUSED]) as speaker:
        for router in UPGRADED:
            for index in range(len(REFUSED)):
                eventually(lambda at=(router, f"10.6.{index}.1"): engine_path(lab, *at).endswith(f" {ODD}"))
            expected = Counter(counter for counter, _ in REFUSED)
            eventually(
                lambda router=router, expected=expected: (
                    Counter(lab.controller_status(router).counters) >= expected
                )
            )
            assert {peer.asn for peer in lab.controller_status(router).peers} < {OURS, 5}
            assert int(lab.read_handler(router, "passport.peer_count")) == 1
        assert session_marks(lab) == marks
        assert ping(lab, "A", lab.address("B"), 3) == 3
        assert speaker.stop()


def test_a_sound_value_sent_the_same_way_installs_one(lab):
    with announcing(lab, [attribute(value(), flags=0xF0)]):
        for router in UPGRADED:
            eventually(
                lambda router=router: f"{ODD} unconfirmed" in lab.read_handler(router, "passport.peers")
            )
