from dataclasses import replace

import pytest

from control.feed import HOLD, US, Tables, announcement, attribute, private, segment, withdrawal
from passgate.control.speaker import SessionDown
from passgate.control.state import Identity, SavedPeer
from passgate.dataplane.tables import key_lines
from passgate.wire.keys import PublicValue, derive

P, Q = "10.8.0.0/16", "10.9.0.0/16"
FIRST, SECOND = attribute(7, value=2, serial=1), attribute(7, value=3, serial=2, parity=1, old=2)
WEAK = PublicValue(bytes(32))


def test_a_peer_gets_the_keys_that_it_derives_itself():
    keys = Tables().session(announcement(P, [6, 7], attribute(7, endpoint="10.8.0.1"))).keys
    its = derive(7, private(2), US, private(1).public)
    assert "".join(key_lines(0, keys.take_all(), replace=True)) == (
        "version 1\nclear\nparity 0\n"
        f"peer 7 parity=0 endpoint=10.8.0.1 stamp0={its.verify.raw.hex()} verify00={its.stamp.raw.hex()}\n"
    )


def test_four_verify_keys_and_two_stamp_keys_while_both_rekey():
    identity = Identity(US, 2, parity=0, stamp_parity=1, new=private(4), old=private(5))
    [peer] = Tables(identity).session(announcement(P, [7], SECOND)).keys.take_all()
    ours, theirs = {0: 4, 1: 5}, {1: 3, 0: 2}
    its = {(s, v): derive(7, private(theirs[s]), US, private(ours[v]).public) for s in (0, 1) for v in (0, 1)}
    assert peer.parity == 1
    assert peer.verify == {parities: pair.stamp for parities, pair in its.items()}
    assert peer.stamp == {0: its[1, 0].verify, 1: its[1, 1].verify}


@pytest.mark.parametrize("flags", [0xC0, 0xE0, 0xD0, 0xF0])
def test_partial_and_extended_length_bits(flags):
    assert Tables().session(announcement(P, [7], FIRST, flags)).keys.attribute(7) == FIRST


def test_only_the_configured_type_code_is_read():
    keys = (
        Tables(code=250)
        .session(announcement(P, [7], FIRST, code=250), announcement(Q, [8], attribute(8)))
        .keys
    )
    assert [peer.asn for peer in keys.take_all()] == [7]


@pytest.mark.parametrize(
    ("path", "value", "counter"),
    [
        ([7], b"someone else's", "attribute_foreign"),
        ([7], b"", "attribute_foreign"),
        ([7], FIRST.encode()[:99], "attribute_malformed"),
        ([7, 8], FIRST, "attribute_wrong_origin"),
        (segment(2, 6) + segment(1, 7), FIRST, "attribute_wrong_origin"),
        (b"", FIRST, "attribute_wrong_origin"),
        ([7, US], attribute(US), "attribute_wrong_origin"),
        (b"", attribute(US), "attribute_other_identity"),
        ([7], replace(FIRST, new=WEAK), "attribute_weak_value"),
        ([7], replace(FIRST, old=WEAK), "attribute_weak_value"),
    ],
)
def test_a_refused_attribute_leaves_the_route_and_no_key(path, value, counter):
    tables = Tables().session(announcement(P, path, value))
    assert (len(tables.keys), len(tables.table())) == (0, 1)
    assert {name: n for name, n in tables.counters.items() if name.startswith("attribute")} == {counter: 1}


def test_our_other_routers_attribute_is_no_fault():
    tables = Tables().session(announcement(P, b"", attribute(US, value=1)))
    assert not any(name.startswith("attribute") for name in tables.counters)


@pytest.mark.parametrize("order", [(FIRST, SECOND), (SECOND, FIRST)])
def test_the_highest_serial_counts(order):
    keys = Tables().session(announcement(P, [7], order[0]), announcement(Q, [7], order[1])).keys
    assert keys.attribute(7) == SECOND


@pytest.mark.parametrize("loss", [withdrawal(P), announcement(P, [7]), announcement(P, [7], b"foreign")])
@pytest.mark.parametrize("hold", [HOLD, 0])
def test_a_key_is_held_and_then_forgotten(loss, hold):
    tables = Tables(hold=hold).session(announcement(P, [7], FIRST)).feed(loss, now=10)
    tables.keys.confirm({7})
    tables.rib.tick(9 + HOLD)
    assert tables.keys.is_held(7) == bool(hold)
    tables.rib.tick(10 + HOLD)
    assert tables.keys.take_changes() == ([], [7])
    assert not tables.keys.is_confirmed(7)


@pytest.mark.parametrize(
    "updates",
    [(announcement(Q, [7], FIRST), withdrawal(P)), (withdrawal(P), announcement(Q, [7], FIRST))],
)
def test_a_key_that_some_route_carries_stays_and_is_not_sent_again(updates):
    tables = Tables().session(announcement(P, [7], FIRST))
    tables.keys.take_all()
    tables.feed(*updates).rib.tick(2 * HOLD)
    assert tables.keys.attribute(7) == FIRST
    assert not tables.keys.has_changes


@pytest.mark.parametrize("hold", [30, 3600])
@pytest.mark.parametrize("genuine_first", [True, False])
def test_a_withdrawn_serial_yields_within_a_minute_to_one_that_routes_carry(hold, genuine_first):
    genuine = [announcement(P, [7], FIRST)]
    forged = [announcement(Q, [666, 7], attribute(7, value=9, serial=2**32 - 1)), withdrawal(Q)]
    tables = Tables(hold=hold).session(*(genuine + forged if genuine_first else forged + genuine))
    tables.rib.tick(min(hold, 60) - 1)
    assert tables.keys.attribute(7).serial == 2**32 - 1
    tables.rib.tick(min(hold, 60))
    assert tables.keys.attribute(7) == FIRST


@pytest.mark.parametrize("second_prefix", [P, Q])
def test_another_border_routers_endpoint_takes_over_at_once(second_prefix):
    one, other = attribute(7, endpoint="10.8.0.1"), attribute(7, endpoint="10.8.0.2")
    tables = Tables().session(announcement(P, [7], one), announcement(second_prefix, [7], other))
    assert tables.feed(announcement(P, [7], other)).keys.attribute(7) == other


def test_no_key_expires_while_our_own_session_is_down():
    tables = Tables().session(announcement(P, [7], FIRST), withdrawal(P)).feed(SessionDown("lost"))
    tables.rib.tick(2 * HOLD)
    assert tables.keys.attribute(7) == FIRST


def test_saved_peers_are_held_until_bgp_delivers_them():
    tables = Tables()
    tables.keys.restore([SavedPeer(FIRST, True), *(SavedPeer(attribute(n), False) for n in (8, US))], now=0)
    tables.session(announcement(P, [7], FIRST))
    assert [(peer.asn, peer.confirmed) for peer in tables.keys.take_all()] == [(7, True), (8, False)]
    tables.rib.tick(HOLD)
    assert tables.keys.known() == [SavedPeer(FIRST, True)]
