"""Files as people have them: packed, cut off, and in several encodings."""

import bz2
import gzip
import io
import lzma
from pathlib import Path
from random import Random

import pytest

from passgate.errors import UserError
from passgate.inputs import MAX_LINE, Input, open_input, read_bytes

PACKERS = [gzip.compress, lambda data: bz2.compress(data, 1), lzma.compress]
LINES = [f"{Random(n).getrandbits(200)}\n" for n in range(5000)]
TEXT = "".join(LINES).encode()


class Trickle(io.BytesIO):
    """A slow pipe."""

    def read1(self, size):
        return super().read1(1)


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_the_content_tells_the_packing(tmp_path, pack):
    (tmp_path / "misnamed.gz").write_bytes(pack(TEXT) + pack(b"a second member"))
    with open_input(tmp_path / "misnamed.gz") as source:
        assert source.head == TEXT[:12]
        assert (list(source.lines()), source.truncated) == ([*LINES, "a second member"], False)
    assert Input(Trickle(pack(b"short")), "x").stream.read() == b"short"


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_keeps_the_whole_lines_before_it(pack):
    packed = pack(TEXT)
    source = Input(io.BytesIO(packed[: len(packed) * 3 // 4]), "x")
    lines = list(source.lines())
    assert len(LINES) // 2 < len(lines) < len(LINES)
    assert (lines, source.truncated) == (LINES[: len(lines)], True)


@pytest.mark.parametrize("pack", PACKERS)
def test_damage_is_an_error(pack):
    packed = pack(TEXT)
    with pytest.raises(UserError, match=r"^x is damaged: (gzip|bzip2|xz): "):
        Input(io.BytesIO(packed[:2000] + bytes(50) + packed[2050:]), "x").stream.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_marks_and_line_ends(encoding):
    source = Input(io.BytesIO("\ufeffa\r\nb\rc".encode(encoding)), "x")
    assert list(source.lines()) == ["a\n", "b\n", "c"]


def test_a_timestamp_that_spells_bzh_is_not_bzip2():
    data = b"BZh9\0\x0c\0\1\0\0\0\0"
    assert Input(io.BytesIO(data), "x").stream.read() == data


def test_other_packers_are_named():
    with pytest.raises(UserError, match="x is a zstd file: unpack it"):
        Input(io.BytesIO(bytes.fromhex("28b52ffd0458")), "x")


def test_a_line_has_a_limit():
    longest = b"x" * MAX_LINE
    assert len(list(Input(io.BytesIO(longest + b"\n" + longest), "x").lines())) == 2
    with pytest.raises(UserError, match="x: line 2 is longer than the limit of 1048576"):
        list(Input(io.BytesIO(b"\n" + longest + b"x\n"), "x").lines())
    with open_input(Path("/dev/zero")) as endless, pytest.raises(UserError, match="line 1 is longer"):
        next(endless.lines())


def test_a_file_that_is_read_whole_has_a_limit(tmp_path):
    (tmp_path / "file").write_bytes(b"four")
    assert read_bytes(tmp_path / "file", 4) == b"four"
    for path in (tmp_path / "file", Path("/dev/zero")):
        with pytest.raises(UserError, match=f"{path}: is longer than the limit of 3 bytes"):
            read_bytes(path, 3)
