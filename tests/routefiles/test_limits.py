"""Route files and lists that would take too much memory."""

import gzip
import lzma
import zlib

import pytest

from passgate.errors import UserError
from passgate.routefiles import as_list, table
from passgate.routefiles.load import load_routes
from pcap.captures import PASSGATE
from routefiles.forms import attribute, peer_index, rib, segment
from support.memory import run_capped


def load(tmp_path, lines):
    (tmp_path / "file").write_text("".join(lines))
    return load_routes(tmp_path / "file")


def test_prefixes_have_a_limit_and_repeats_do_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_PREFIXES", 3)
    monkeypatch.setattr(table, "MAX_HOPS", 3)
    lines = [f"10.{n}.0.0/16 64500\n" for n in range(4)]
    assert len(load(tmp_path, lines[:3] * 10)) == 3
    with pytest.raises(UserError, match="more than the limit of 3 prefixes"):
        load(tmp_path, lines)


@pytest.mark.parametrize(
    "line", ["10.{0}.0.0/16 1 2 3 4 {0}\n", "10.0.0.0/8 {0}\n", "10.{0}.0.0/16 {{1,{0}}}\n"]
)
def test_paths_origins_and_sets_have_a_limit(tmp_path, monkeypatch, line):
    monkeypatch.setattr(table, "MAX_HOPS", 100)
    assert load(tmp_path, map(line.format, range(1, 9)))
    with pytest.raises(UserError, match="more than the limit of 100 ASes in its best paths"):
        load(tmp_path, map(line.format, range(1, 30)))


def test_a_long_line_is_odd(tmp_path):
    found = load(tmp_path, ["10.0.0.0/8 1\n", "11.0.0.0/8" + " 1" * 100_000 + "x;\n"])
    assert (len(found), found.skipped) == (1, {"too_long": 1})


def test_a_list_of_ases_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(as_list, "MAX_ASES", 3)
    (tmp_path / "file").write_text("1\n2\n3\n4\n")
    with pytest.raises(UserError, match="more than the limit of 3 ASes"):
        as_list.load_ases(str(tmp_path / "file"), "--upgraded")


def different_attributes():
    """180 MB for one prefix, which no cache may keep."""
    path = attribute(2, segment(2, [64500]))
    filler = (attribute(99, n.to_bytes(4) + bytes(60_000), extended=True) for n in range(3000))
    return b"".join(
        gzip.compress(it, 1) for it in [peer_index(), *(rib("10.0.0.0/8", [path + it]) for it in filler)]
    )


def greedy_xz():
    """Its header asks for a dictionary of 4 GiB."""
    packed = bytearray(lzma.compress(b"10.0.0.0/8 1\n"))
    packed[16] = 40
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    return packed


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        (lambda: gzip.compress(b"x" * (1 << 20)) * 1000, 2, "line 1 is longer than the limit"),
        (greedy_xz, 2, "xz: Memory usage limit"),
        (different_attributes, 0, "Prefixes"),
    ],
    ids=["line", "xz", "attributes"],
)
def test_bombs_under_a_memory_cap(tmp_path, content, status, said):
    (tmp_path / "file").write_bytes(content())
    done = run_capped([PASSGATE, "routes", "summary", tmp_path / "file"], 150)
    assert (done.returncode, done.stderr.count("\n")) == (status, bool(status))
    assert said in done.stdout + done.stderr
