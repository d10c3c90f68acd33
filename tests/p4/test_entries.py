"""The table entries, against the committed P4Info. None of this needs p4c or bmv2."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from finsy import P4Schema

from p4.mirror import SECRET, checkable, entries_of, is_mirrored, record
from passgate.dataplane.p4 import aes, entries, fpac
from passgate.dataplane.p4.program import P4INFO, SIZES, VERDICTS
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.tables import Peer, Prefix, Route
from passgate.errors import UserError
from passgate.wire.keys import Key
from vectors.corpus import BY_SETUP
from vectors.reservations import reservation

SCHEMA = P4Schema(P4INFO)
TAKEN = (0, 1, 4, 6, 17, 41, 43, 44, 51, 58, 59, 60)  # as docs/wire-format.md lists them
KEY = Key(bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"))  # of FIPS 197's appendix A.1, and of RFC 4493


def key_of(entry):
    return entry.table_id, entry.priority, tuple(sorted(entry.match.items()))


def test_the_vectors_fill_every_table_with_valid_and_distinct_entries():
    tables = {entries.lease_entry(1, 2, 3).encode(SCHEMA).table_entry.table_id}
    for setup in filter(is_mirrored, BY_SETUP):
        wanted = entries_of(checkable(setup))
        assert len(set(map(key_of, wanted))) == len(wanted)
        tables |= {each.encode(SCHEMA).table_entry.table_id for each in wanted}
    assert tables == {table.id for table in SCHEMA.tables}


def test_round_keys_and_subkey_are_the_published_ones():
    schedule = aes.round_keys(KEY).to_bytes(176).hex()
    assert schedule.startswith("d014f9a8c9ee2589e13f0cc8b6630ca6")
    assert schedule.endswith("a0fafe1788542cb123a339392a6c7605" + KEY.raw.hex())
    assert aes.cmac_subkey(KEY) == 0xFBEED618357133667C85E08F7236A8DE


@pytest.mark.parametrize(
    ("path", "shared", "source", "destination", "first_hop"),
    [
        ((), False, 9, 9, 9),
        ((1, 2), False, 2, 2, 1),
        ((1, 2), True, 0, 2, 1),
        ((1, frozenset({2, 3})), False, 0, 0, 1),
        ((frozenset({2, 3}), 4), False, 4, 4, 0),
    ],
)
def test_a_route(path, shared, source, destination, first_hop):
    made = entries.route_entries(Route(Prefix.parse("10.1.0.0/16"), path, shared), our_as=9)
    assert [each.action.args for each in made] == [
        {"origin": source},
        {"origin": destination},
        {"origin": destination, "first_hop": first_hop},
    ]
    assert all(each.match == {"v6": False, "prefix": (0x0A01 << 112, 16)} for each in made)


def test_a_default_route_has_no_entry():
    assert entries.route_entries(Route(Prefix.parse("::/0"), (1,)), 9) == []


def test_what_is_removed_is_what_was_put():
    route, peer = Route(Prefix.parse("2001:db8::/32"), (1,)), Peer(7, verify={(0, 1): KEY})
    removed = entries.withdrawn_entries(route.prefix) + entries.forgotten_entries(7)
    put = entries.route_entries(route, 9) + entries.peer_entries(peer) + entries.retired_key_entries(peer)
    assert sorted(map(key_of, removed)) == sorted(map(key_of, put))
    assert all(each.encode(SCHEMA).table_entry.match for each in removed)


def test_reasons_have_the_elements_names_and_verdicts():
    elements = dict(
        re.findall(r"X\((\w+), (\w+)\)", (Path(__file__).parents[2] / "core/reason.hh").read_text())
    )
    own = {name: verdict for name, verdict in VERDICTS.items() if elements.get(name) != verdict}
    dropped = dict.fromkeys(("no_role", "long_chain", "full_payload"), "dropped")
    assert own == {"checksum_mended": "passed", **dropped}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Port(SIZES["PORTS"], "pass", 0), "port 256"),
        *[(lambda n=n: Router(1, protocol=n), f"be {n}, which has another use") for n in TAKEN],
        (lambda: Replay(SECRET, window=10), "JITTER"),
        (lambda: Replay(SECRET, rotation=10**8), "ROTATION"),
        (lambda: Replay(SECRET, filters=3), "BLOCKS"),
        (lambda: Replay(SECRET, sources=500_000), "SOURCES"),
    ],
)
def test_settings_that_the_pipeline_cannot_keep_are_refused(make, cause):
    with pytest.raises(UserError, match=cause):
        make()


@pytest.mark.parametrize("terms", [{"profile": "blowfish"}, {"attached": True}], ids=str)
def test_other_forms_of_fpac_are_refused(terms):
    records = [record(reservation(4, 10, **terms))]
    with pytest.raises(UserError, match="only unattached AES"):
        fpac.reservation_entries(records, fpac.place(records))


def test_reservations_keep_their_places_and_share_none():
    first, second, third = (record(reservation(4, host, senders=host)) for host in (1, 2, 3))
    places = fpac.place([first, second])
    assert list(places.values()) == [range(2), range(2, 6)]
    places = fpac.place([third, second, replace(first, number=9)], places)
    assert list(places.values()) == [range(2, 6), range(6, 12), range(2)]
    with pytest.raises(UserError, match="no room"):
        fpac.place([record(reservation(4, host, senders=256)) for host in range(1, 18)])
