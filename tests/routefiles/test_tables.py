"""Reading routes: every form gives the same table, and what is odd is counted."""

import gzip
from contextlib import suppress
from ipaddress import ip_address
from random import Random
from unittest import mock

import pytest

from passgate.errors import UserError
from passgate.routefiles.load import load_routes
from passgate.routefiles.summary import Spread, summarise
from routefiles import forms
from routefiles.forms import FORMS, MRT, PLAIN, WIDE, WITH_PATHS, attribute, attributes, record, rib, segment

# An address's prefix, origin, and whether the prefix is shared.
ANSWERS = {
    "10.1.127.255": ("10.1.0.0/16", 64501, False),
    "10.1.128.0": ("10.1.128.0/17", 64502, False),
    "10.3.0.1": ("10.3.0.0/16", WIDE, False),
    "10.4.0.1": ("10.4.0.0/24", 64504, True),
    "10.5.0.1": ("10.5.0.0/24", None, True),
    "2001:db8:1::1": ("2001:db8:1::/48", 64501, False),
    "2001:db8:3::1": ("2001:db8:2::/47", 64502, False),
    "10.2.0.1": None,
    "a01::": None,
}
KINDS = {"ipv4": 7, "ipv6": 2, "default": 1, "local": 0, "as_set": 1, "shared": 1}


@pytest.fixture
def load(tmp_path):
    def read(data):
        (tmp_path / "routes").unlink(missing_ok=True)  # to overwrite a file makes ext4 wait for the disk
        (tmp_path / "routes").write_bytes(data if isinstance(data, bytes) else data.encode())
        return load_routes(tmp_path / "routes")

    return read


def find(table, address="10.9.0.1"):
    return table.lookup(ip_address(address).packed)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(load, form):
    table = load(FORMS[form])
    entries = {address: find(table, address) for address in ANSWERS}
    assert {a: e and (str(e.prefix), e.origin, e.shared) for a, e in entries.items()} == ANSWERS
    assert entries["10.4.0.1"].origins == (64503, 64504)
    assert table.origins() == {64501, 64502, 64503, 64504, 64506, WIDE}
    summary = summarise(table)
    assert (summary.prefixes, summary.prefixes_by_kind, table.warnings()) == (9, KINDS, [])


@pytest.mark.parametrize("form", WITH_PATHS)
def test_paths_and_their_overhead(load, form):
    table = load(FORMS[form])
    assert find(table, "10.1.128.0").path == (64496, 64502)
    assert find(table, "10.3.0.1").path == (64496, 64498, 64499, 64498, WIDE)
    summary = summarise(table)
    assert summary.path_lengths == Spread(2.4, 2, 5, {1: 1, 2: 6, 3: 2, 5: 1})
    assert summary.overhead_bytes == Spread(24.0, 24, 32, {16: 1, 24: 8, 32: 1})


def test_origins_alone_imply_no_overhead(load):
    summary = summarise(load(PLAIN))
    assert (summary.paths, summary.path_lengths, summary.overhead_bytes) == (0, None, None)


def test_the_overhead_stops_at_32_slots(load):
    assert summarise(load("10.9.0.0/16 " + " ".join(map(str, range(1, 50))))).overhead_bytes.max == 144


@pytest.mark.parametrize("form", MRT)
def test_mrtparse_reads_these_files_as_they_are_meant(tmp_path, form):
    # Importing it makes SIGPIPE fatal for the whole process.
    with mock.patch("signal.signal"):
        import mrtparse

    (tmp_path / "rib").write_bytes(MRT[form])
    found = {}
    for entry in mrtparse.Reader(str(tmp_path / "rib")):
        assert not entry.err
        for route in entry.data.get("rib_entries", [entry.data] * ("prefix" in entry.data)):
            by_code = {min(each["type"]): each["value"] for each in route["path_attributes"]}
            last = (by_code.get(17) or by_code[2])[-1]
            ases = [int(number) for number in last["value"]]
            origin = ases[-1] if 2 in last["type"] else frozenset(ases)
            found.setdefault(f"{entry.data['prefix']}/{entry.data['length']}", []).append(origin)
    assert found == {prefix: [path[-1] for path in paths] for prefix, paths in forms.TABLE.items()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Routes of 1 May", "no_prefix"),
        ("10.9/16 1", "bad_prefix"),
        ("10.9.0.256/32 1", "bad_prefix"),
        ("010.9.0.0/16 1", "bad_prefix"),
        ("10.9.0.0/33 1", "bad_prefix"),
        ("10.9.0.0/ 1", "bad_prefix"),
        ("10.9.0.0 64500", "bad_prefix"),
        ("10.9.0.1/16 1", "host_bits"),
        ("10.9.0.0/16", "bad_origin"),
        ("10.9.0.0/16 0", "bad_origin"),
        ("10.9.0.0/16 -1", "bad_origin"),
        ("10.9.0.0/16 4294967296", "bad_origin"),
        ("10.9.0.0/16 1.65536", "bad_origin"),
        ("10.9.0.0/16,13335.0", "bad_origin"),
        ("10.9.0.0/16 1 4294967296", "bad_origin"),
        ("10.9.0.0/16 1 {2,x}", "bad_origin"),
        ("10.9.0.0/16 1 {2,3", "bad_origin"),
        ("10.9.0.0/16 {}", "bad_origin"),
        ("10.9.0.0/16 1_", "bad_origin"),
        ("10.9.0.0/16,unknown,300", "bad_origin"),
        ("10.9.0.0/16,,300", "bad_origin"),
        ("withdraw 10.9.0.0/16", "bad_origin"),
        ("10.9.0.0/16 64500; 2020", "bad_origin"),
        ("10.9.0.0/16,1,300", "ambiguous"),
        ("AS1,10.9.0.0/16,10.7.0.0/16", "ambiguous"),
        ("1\t10.9.0.0/16\t300", "ambiguous"),
        ("BGP4MP|1700000000|A|192.0.2.1|64496|10.9.0.0/16|1 2|IGP", "update"),
    ],
)
def test_an_odd_line_is_skipped_and_counted(load, line, cause):
    table = load(f"{PLAIN}{line}\n10.8.0.0/16 8\n")
    assert (len(table), table.skipped, find(table)) == (10, {cause: 1}, None)
    assert "skipped 1, first line 10 (" in table.warnings()[0]


@pytest.mark.parametrize(
    ("text", "path", "shared"),
    [
        ("10.9.0.0/16 1 2 3\n10.9.0.0/16 4 5", (4, 5), True),
        ("10.9.0.0/16 4 5 5 5\n10.9.0.0/16 1 2 5", (1, 2, 5), False),
        ("10.9.0.0/16 7\n10.9.0.0/16 7", (7,), False),
        ("10.9.0.0\t16\t30_10,20", (30,), True),
        ("10.9.0.0/16 1 {2, 3} 4", (1, {2, 3}, 4), False),
        ("10.9.0.0/16 {2}", ({2},), True),
        ("10.9.0.0/16 2, 3", ({2, 3},), True),
        ("10.9.0.0 16 AS2 , AS3", ({2, 3},), True),
        ("AS2, 10.9.0.0/16 a name", (2,), False),
        ("10.9.0.0/16\t1 2 i", (1, 2), False),
        ("TABLE_DUMP2|1|B|192.0.2.1|64496|10.9.0.0/16||IGP", (64496,), False),
        ("TABLE_DUMP2|1|B|0.0.0.0|0|10.9.0.0/16||IGP", (), False),
        ("TABLE_DUMP2|1|B|192.0.2.1|64496|10.9.0.0/16|(9 8) [7,6] 1 2|IGP", (1, 2), False),
        ("10.9.0.0/16 3.0", (196608,), False),
        ("route 10.9.0.0/16 1 2 shared", (1, 2), True),
        ("route 10.9.0.0/16 local", (), False),
    ],
)
def test_the_best_path_and_the_policy_for_several_origins(load, text, path, shared):
    entry = find(load(text))
    assert (entry.path, entry.shared) == (path, shared)


@pytest.mark.parametrize(
    "text",
    [
        "prefix,peers,asn,name\n10.8.0.0/16,12,8,A\n10.9.0.0/16,12\n",
        "prefix,peers,asn,name\n10.8.0.0/16,12,8,A\n10.9.0.0/16,12,,Level 3, Inc.\n",
        "asn,prefix,peers\n8,10.8.0.0/16,12\n,10.9.0.0/16,12,a note\n",
        "prefix\tpeers\tasn\n10.8.0.0/16\t12\t8\n10.9.0.0/16\t12\n",
        "prefix,asn,name\n10.8.0.0/16,8,Level 3, Inc.\n10.9.0.0/16\n",
        "prefix\t\tasn\n10.8.0.0/16\t8\n10.9.0.0/16\n",
    ],
)
def test_a_ragged_row_takes_no_origin_from_another_column(load, text):
    table = load(text)
    assert (find(table, "10.8.0.1").origin, find(table), table.skipped) == (8, None, {"bad_origin": 1})


@pytest.mark.parametrize("number", ["64,501", "64.501", "64 501"])
def test_what_may_be_grouped_digits_gets_a_warning(load, number):
    (warning,) = load(f"10.8.0.0/16;174\n10.9.0.0/16;{number}\n").warnings()
    assert f"'{number}' was not read as a number in thousands" in warning
    assert load(f"10.8.0.0/16;3356\n10.9.0.0/16;{number}\n").warnings() == []


def as_path(*parts):
    return attribute(2, b"".join(parts))


@pytest.mark.parametrize(
    ("data", "path"),
    [
        (rib("10.9.0.0/16", [as_path(segment(3, [9]), segment(4, [8]), segment(2, [1, 2]))]), (1, 2)),
        (rib("10.9.0.0/16", [as_path(segment(2, [1]), segment(2, [2]))]), (1, 2)),
        (rib("10.9.0.0/16", [attributes((1, 23456)) + attribute(17, segment(2, [WIDE]))]), (1, WIDE)),
        (
            forms.old_entry("10.9.0.0/16", as_path(segment(2, [1], "H")) + attribute(17, segment(2, [7, 8]))),
            (1,),
        ),
        (forms.peer_index(0) + rib("10.9.0.0/16", [b""]), ()),
        (forms.peer_index(0, WIDE) + rib("10.9.0.0/16", [attributes((1, WIDE)), as_path()]), (WIDE,)),
        (rib("10.9.0.0/17", [attributes((1,))]).replace(b"\x0a\x09\x00", b"\x0a\x09\x7f"), (1,)),
    ],
    ids=["confederation", "segments", "AS4_PATH", "long AS4_PATH", "local", "internal peer", "spare bits"],
)
def test_unusual_mrt(load, data, path):
    assert find(load(data)).path == path


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (record(13, 2, b"\0"), "bad_record"),
        (record(13, 2, rib("10.9.0.0/16", [attributes((1,))])[12:-1]), "bad_record"),
        (record(13, 2, rib("10.9.0.0/16", [attributes((1,))], add_path=True)[12:]), "bad_record"),
        (record(13, 2, bytes(4) + b"\x21" + bytes(7)), "bad_prefix"),
        (rib("10.9.0.0/16", []), "bad_path"),
        (rib("10.9.0.0/16", [attributes((1, 0))]), "bad_path"),
        (rib("10.9.0.0/16", [as_path(segment(5, [1]))]), "bad_path"),
        (rib("10.9.0.0/16", [as_path(segment(2, [1])[:-1])]), "bad_path"),
        (rib("10.1.0.0/16", [attributes((64501,)), b"\x40\x02\x09"]), "bad_path"),
        (record(13, 3, rib("10.9.0.0/16", [attributes((1,))])[12:]), "other_record"),
        (record(16, 4, bytes(40)), "update"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_odd_record_is_skipped_and_counted(load, data, cause):
    table = load(data + MRT["TABLE_DUMP_V2"])
    assert (len(table), table.skipped, find(table)) == (9, {cause: 1}, None)


def test_what_comes_before_a_cut_loads_with_a_warning(load):
    last = len(rib("2001:db8:2::/47", [attributes((64496, 64502))]))
    cuts = [MRT["TABLE_DUMP_V2"][:-cut] for cut in range(1, last)]
    # The last line is cut to "2001:db8:2::/47 645", which must not load.
    for data in (*cuts, gzip.compress(PLAIN.encode(), 0)[:-11]):
        table = load(data)
        assert (len(table), table.skipped) == (8, {})
        assert table.warnings()[0].endswith("is truncated; used the 8 prefixes before the cut")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no routes"),
        (b"# nothing\nprefix,asn\n", "holds no routes"),
        (b"<html>\n", r"no MRT table or list.*line 1 \('<html>'\)"),
        (Random(1).randbytes(3000), "no MRT table or list"),
        (b"1,10.9.0.0/16,300\n", "add a header row"),
        (record(16, 4, bytes(40)) + record(17, 1, bytes(40)), "holds BGP updates, not a table"),
        (MRT["TABLE_DUMP"][:20], "cut off before its first route"),
        (MRT["TABLE_DUMP"] + b"\xff" * 12, "damaged: MRT record 12 claims"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_usable_is_an_error(load, data, cause):
    with pytest.raises(UserError, match=cause):
        load(data)


def test_random_damage_raises_nothing_but_a_user_error(load):
    rng, survived = Random(1), 0
    for _ in range(1000):
        data = bytearray(rng.choice(list(FORMS.values())))
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice([rng.getrandbits(8), *b'\0{}_,"/ '])
        with suppress(UserError):
            table = load(bytes(data))
            survived += summarise(table).prefixes > 0 and bool([find(table, address) for address in ANSWERS])
    assert 0 < survived < 1000
