"""Lists of ASes, typed out or in a file."""

import gzip

import pytest

from passgate.errors import UserError
from passgate.routefiles.as_list import load_ases

ASES = {64500, 64501, 65546}


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("text", ["64500,64501,65546", "AS64500, as 64501; 1.10,", "64500 64501 65546 " * 99])
def test_typed_lists(text):
    assert load_ases(text, "--x") == (ASES, ())


@pytest.mark.parametrize(
    "data",
    [
        b"64500\n64501\n65546",
        b"64500, 64501,\n65546\n",
        b"# upgraded\r\n\r\nAS64500 # since 2024\r\nAS 64501\r\n1.10\r\n",
        b"AS64500 Level 3\n64501 Example, Inc.\n65546\tThree\n",
        b"Example,64500\nLevel 3,64501\nThird,65546\n",
        b'row;"AS number";year\n1;64500;2024\n2;"64501";2025\n;;\n3;65546;\n',
        b"asn\n64500\n64501\n65546\n",
        "64500\n64501\n65546\n".encode("utf-16"),
        gzip.compress(b"\xef\xbb\xbf64500\n64501\n65546\n", mtime=0),
    ],
)
def test_files(directory, data):
    (directory / "top 3").write_bytes(data)
    assert load_ases("top 3", "--x") == (ASES, ())


@pytest.mark.parametrize("line", ["a title", "0", "64999.0", "64510 4294967296", "64510,Example,2024"])
def test_an_odd_line_gets_a_warning(directory, line):
    (directory / "list").write_text(f"64500\n{line}\n")
    assert load_ases("list", "--x") == ({64500}, (f"list: skipped 1, first line 2 ('{line}')",))


def test_what_may_be_grouped_digits_gets_a_warning(directory):
    (directory / "list").write_text('asn,name\n"64,501",Example\n')
    assert "'64,501' was not read as a number in thousands" in load_ases("list", "--x").warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("64500,x", "--x: 'x' is not an AS number"),
        ("", "--x: '' is not an AS number"),
        ("4294967296", "--x: '4294967296' is not an AS number"),
        ("missing.txt", "cannot read missing.txt: No such file"),
        ("words", "words holds no AS numbers; see line 1"),
    ],
)
def test_mistakes(directory, text, cause):
    (directory / "words").write_text("no numbers\n")
    with pytest.raises(UserError, match=cause):
        load_ases(text, "--x")
