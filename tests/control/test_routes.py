import math
import socket
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control.feed import END_OF_RIB, HOLD, US, Tables, announcement, attribute, private, segment, withdrawal
from passgate.control.exabgp_child import take_waiting_updates
from passgate.control.rib import LINGER_SECONDS, QUIET_SECONDS
from passgate.control.speaker import SessionDown, SessionUp, parse_event, parse_events
from passgate.control.update import MalformedUpdateError, parse_update
from passgate.dataplane.tables import Prefix, route_lines
from passgate.errors import UserError

# From ExaBGP 5.0.15 behind BIRD 2.0.12, in member AS 65001 of a confederation. Member 65002 has
# 10.2/16, and beyond it AS 4200000002 prepends, sends a default route, loses its key and goes away.
RECORDED = (Path(__file__).parent / "data/exabgp-session.jsonl").read_bytes().splitlines()


def replay(tables, lines):
    return tables.feed(*(event for line in lines for event in parse_events(line)))


def test_recorded_session():
    tables = replay(Tables(), RECORDED[:8])
    assert not tables.rib.synchronized  # IPv6 has not ended yet
    assert replay(tables, RECORDED[8:9]).rib.synchronized
    assert tables.table() == {
        "route 10.2.0.0/16 local",
        "route 10.3.0.0/16 4200000002",
        "route 2001:db8:3::/48 4200000002",
    }
    assert tables.keys.attribute(4200000002).new == private(2).public

    assert not replay(tables, RECORDED[9:10]).keys.is_held(4200000002)
    assert replay(tables, RECORDED[10:11]).keys.is_held(4200000002)
    assert not replay(tables, RECORDED[11:]).rib.established
    assert len(tables.table()) == 3  # the withdrawn two linger
    tables.routes.expire(math.inf)
    assert tables.table() == {"route 10.2.0.0/16 local"}


def message(body, kind=2, marker=b"\xff" * 16):
    return marker + (19 + len(body)).to_bytes(2) + bytes([kind]) + body


@pytest.mark.parametrize(
    "rest",
    [
        b"",
        message(b"", kind=4) + message(END_OF_RIB),
        message(END_OF_RIB)[:18],
        message(END_OF_RIB)[:-1],
        message(END_OF_RIB, marker=bytes(16)),
        message(bytes(3)),
        message(bytes(4078)),
    ],
    ids=["nothing", "keepalive", "part of a header", "part of a body", "no marker", "too short", "too long"],
)
def test_whole_updates_are_taken_in_bulk_and_all_else_is_left_to_exabgp(rest):
    bodies = [announcement("10.8.0.0/16", [8]), bytes(4077), END_OF_RIB]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"".join(map(message, bodies)) + rest)
        assert list(parse_events(b"updates %s\n" % take_waiting_updates(ours).hex().encode())) == bodies
        assert take_waiting_updates(ours) == b""
        theirs.close()
        assert ours.recv(8192) == rest


def test_a_session_with_two_byte_numbers_is_refused():
    with pytest.raises(UserError, match="4-byte"):
        parse_event(RECORDED[1].replace(b'"asn4": true', b'"asn4": false'))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (segment(2, 7, 7, 7, 8, 8), "7 8"),
        (segment(2, 7, 8) + segment(2, 8, 9), "7 8 9"),
        (segment(2, 7, 8, 7, 9), "7 8 7 9"),
        (segment(3, 65001, 65002) + segment(4, 65003) + segment(2, 7), "7"),
        (segment(2, 7) + segment(1, 9, 8), "7 {8,9}"),
        (segment(2, 4294967294), "4294967294"),
        (b"", "local"),
    ],
)
def test_paths(path, expected):
    assert Tables().session(announcement("10.9.0.0/16", path)).table() == {f"route 10.9.0.0/16 {expected}"}


@pytest.mark.parametrize("path", [segment(2, 7)[:-1], segment(5, 7), segment(1), segment(2, 7, 0)])
def test_a_malformed_path_withdraws(path):
    tables = Tables().session(announcement("10.9.0.0/16", [7]), announcement("10.9.0.0/16", path))
    assert tables.table() == set()


def test_bits_past_the_prefix_length_are_ignored():
    update = announcement("10.9.0.0/17", [7])
    assert Tables().session(update[:-1] + b"\x7f").table() == {"route 10.9.0.0/17 7"}


@given(st.binary(min_size=16, max_size=16), st.integers(1, 128))
def test_ipv6_prefixes_of_every_length(address, length):
    unreach = b"\x00\x02\x01" + bytes([length]) + address[: (length + 7) // 8]
    update = parse_update(bytes([0, 0, 0, 3 + len(unreach), 0x80, 15, len(unreach)]) + unreach, 255)
    assert update.withdrawn == [Prefix.parse(ip_network((address, length), strict=False))]


@given(st.data())
def test_damage_raises_one_kind_of_error(data):
    body = bytearray(parse_event(data.draw(st.sampled_from(RECORDED[3:13]))))
    body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        update = parse_update(bytes(body[: data.draw(st.integers(0, 250))]), 255)
    except MalformedUpdateError:
        return
    assert all(prefix.length <= 8 * len(prefix.address) for prefix in update.announced + update.withdrawn)


def test_default_routes_and_claims_on_our_prefixes_count_for_nothing():
    tables = Tables().session(
        announcement("0.0.0.0/0", [7], attribute(7)),
        announcement("10.1.0.0/16", [7], attribute(7)),
        withdrawal("10.1.0.0/16"),
    )
    assert (tables.table(), len(tables.routes), len(tables.keys)) == (set(), 1, 0)


def test_shared_prefixes_cover_their_more_specifics():
    updates = [
        announcement(prefix, [7]) for prefix in ["10.8.0.0/15", "10.8.0.0/16", "10.8.1.0/24", "10.9.0.0/16"]
    ]
    assert Tables(shared=["10.8.0.0/16", "a09::/16"]).session(*updates).table() == {
        "route 10.8.0.0/15 7",
        "route 10.8.0.0/16 7 shared",
        "route 10.8.1.0/24 7 shared",
        "route 10.9.0.0/16 7",
    }


def test_origin_is_that_of_the_longest_match():
    routes = Tables().session(announcement("10.8.0.0/16", [7]), announcement("10.8.1.0/24", [7, 8])).routes
    assert [routes.origin(ip_address(it)) for it in ["10.8.0.1", "10.8.1.1", "10.7.0.1"]] == [7, 8, None]


def test_changes_are_coalesced():
    tables = Tables().session(*(announcement(f"10.{n}.0.0/16", [7]) for n in (7, 8, 9)))
    tables.table()
    tables.feed(announcement("10.7.0.0/16", [7, 7]), withdrawal("10.8.0.0/16"), withdrawal("10.9.0.0/16"))
    tables.feed(announcement("10.9.0.0/16", [US + 1, 7]), withdrawal("10.6.0.0/16"))
    text = "".join(route_lines(*tables.routes.take_changes()))
    assert text == "version 1\nwithdraw 10.8.0.0/16\nroute 10.9.0.0/16 64501 7\n"
    assert not tables.routes.has_changes


def test_the_first_changes_are_the_whole_table():
    tables = Tables().session(announcement("10.7.0.0/16", [7]), withdrawal("10.7.0.0/16"))
    assert not tables.routes.has_changes
    assert tables.feed(announcement("10.8.0.0/16", [8])).routes.has_changes
    assert "".join(route_lines(*tables.routes.take_changes())) == "version 1\nroute 10.8.0.0/16 8\n"


def changes(tables):
    return set("".join(route_lines(*tables.routes.take_changes())).splitlines()[1:])


def withdrawn_from_an_upgraded_as(*prefixes):
    tables = Tables().session(*(announcement(prefix, [7], attribute(7)) for prefix in prefixes))
    tables.table()
    return tables.feed(*map(withdrawal, prefixes))


def test_an_upgraded_as_s_route_lingers_in_the_data_plane_alone():
    tables = withdrawn_from_an_upgraded_as("10.8.0.0/16")
    assert (len(tables.routes), tables.routes.origin(ip_address("10.8.0.1"))) == (1, None)
    tables.rib.tick(LINGER_SECONDS - 1)
    assert (changes(tables), tables.table()) == (set(), {"route 10.8.0.0/16 7"})
    tables.rib.tick(LINGER_SECONDS)
    assert (changes(tables), tables.table()) == ({"withdraw 10.8.0.0/16"}, set())


@pytest.mark.parametrize(
    ("newcomer", "ended"),
    [
        ("10.8.0.0/17", []),
        ("10.8.0.0/16", []),
        ("10.8.0.0/15", ["10.8.0.0/16", "10.9.255.255/32"]),
        ("8.0.0.0/6", ["10.7.0.0/16", "10.8.0.0/16", "10.9.255.255/32", "10.10.0.0/16"]),
    ],
)
def test_a_new_route_ends_those_that_linger_within_it(newcomer, ended):
    lingering = ["10.7.0.0/16", "10.8.0.0/16", "10.9.255.255/32", "10.10.0.0/16", "12.0.0.0/8"]
    tables = withdrawn_from_an_upgraded_as(*lingering).feed(announcement(newcomer, [9]))
    assert changes(tables) == {f"route {newcomer} 9", *(f"withdraw {prefix}" for prefix in ended)}
    tables.rib.tick(LINGER_SECONDS)
    assert tables.table() == {f"route {newcomer} 9"}


def test_a_route_lingers_while_its_as_s_key_is_held_and_not_once_it_is_forgotten():
    """Without its controller, an AS's routes carry no key."""
    prefixes = ["10.8.0.0/16", "10.9.0.0/16"]
    tables = Tables().session(*(announcement(prefix, [7], attribute(7)) for prefix in prefixes))
    tables.feed(*(announcement(prefix, [7]) for prefix in prefixes)).table()
    assert tables.keys.is_held(7)
    assert changes(tables.feed(withdrawal(prefixes[0]))) == set()
    tables.rib.tick(HOLD)
    assert changes(tables.feed(withdrawal(prefixes[1]), now=HOLD)) == {"withdraw 10.9.0.0/16"}


def test_a_covered_route_does_not_linger():
    tables = Tables().session(
        announcement("10.8.0.0/15", [9]), announcement("10.8.0.0/16", [7], attribute(7))
    )
    tables.table()
    assert changes(tables.feed(withdrawal("10.8.0.0/16"))) == {"withdraw 10.8.0.0/16"}


def test_a_route_that_goes_before_it_was_committed_lingers_too():
    tables = Tables().session()
    tables.table()
    tables.feed(announcement("10.8.0.0/16", [7], attribute(7)), withdrawal("10.8.0.0/16"))
    assert changes(tables) == {"route 10.8.0.0/16 7"}


def test_routes_outlive_their_session_until_the_next_has_delivered():
    kept, gone = announcement("10.8.0.0/16", [8]), announcement("10.9.0.0/16", [9])
    tables = Tables().session(kept, gone).feed(SessionDown("lost"), SessionUp(frozenset([4])), kept)
    assert len(tables.table()) == 2
    assert tables.feed(END_OF_RIB).table() == {"route 10.8.0.0/16 8"}


def test_an_upgraded_as_s_routes_linger_when_the_next_session_lacks_them():
    """All of them, though only one carries the key, and one covers the others."""
    parts = [announcement(f"10.8.{n}.0/24", [9, 7]) for n in range(50)]
    tables = Tables().session(announcement("10.8.0.0/16", [7], attribute(7)), *parts)
    before = tables.table()
    tables.feed(SessionDown("lost")).session(now=10)
    assert (len(tables.routes), tables.keys.is_held(7)) == (1, True)
    tables.rib.tick(9 + LINGER_SECONDS)
    assert (changes(tables), tables.table(), len(before)) == (set(), before, 51)
    tables.rib.tick(10 + LINGER_SECONDS)
    assert (len(changes(tables)), tables.table()) == (51, set())


def test_silence_stands_for_a_missing_end_of_rib():
    rib = Tables().feed(SessionUp(frozenset([4]))).feed(announcement("10.8.0.0/16", [8]), now=10).rib
    rib.tick(9 + QUIET_SECONDS)
    assert not rib.complete
    rib.tick(10 + QUIET_SECONDS)
    assert rib.complete
