"""`passgate pcap` as a user meets it."""

import gzip
import os

import pytest

from passgate.dataplane.pcap.path import CapturePath
from passgate.errors import UserError
from pcap.captures import frames_in, passgate, pcap, report
from vectors.packets import udp

PATH = ("--path", "64500,64501,64502", "--engine", "builtin")
OPTIONS = (*PATH, "--seed", 1)
CAPTURE = pcap([udp(4), udp(6)])
NO_VERDICTS = dict.fromkeys(("stamped", "verified", "demoted", "dropped", "legacy", "skipped"), 0)


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # so that a test sees what is left behind
    (tmp_path / "in.pcap").write_bytes(CAPTURE)
    return tmp_path


def test_the_example_makes_the_round_trip(directory):
    assert passgate("example", "0.pcap").stdout == b"Wrote 14 packets to 0.pcap\n"
    assert report("stamp", "0.pcap", "1.pcap", *OPTIONS) == {
        "packets": 14,
        "verdicts": NO_VERDICTS | {"stamped": 12, "skipped": 2},
        "reasons": {"not_ip": 1, "unroutable": 1, "shim": 8, "tunnel": 4},
    }
    assert report("verify", "1.pcap", "2.pcap", "--at", 64501, *OPTIONS)["reasons"]["transit_ok"] == 12
    text = passgate("verify", "2.pcap", "3.pcap", "--at", 64502, *OPTIONS).stdout.decode()
    assert text.startswith("14 packets into AS 64502 from AS 64501, engine builtin\n")
    assert ["destination_ok", "12"] in [line.split() for line in text.splitlines()]
    assert (directory / "3.pcap").read_bytes() == (directory / "0.pcap").read_bytes()
    assert sorted(path.stem for path in directory.iterdir()) == ["0", "1", "2", "3", "in"]


def test_only_the_seed_changes_the_output(directory):
    report("stamp", "in.pcap", "a", *OPTIONS)
    report("stamp", "-", "b", *OPTIONS, input=gzip.compress(CAPTURE))
    report("stamp", "in.pcap", "c", *PATH, "--seed", 2)
    a, b, c = ((directory / name).read_bytes() for name in "abc")
    assert a == b != c


def test_a_truncated_file_is_reported_and_its_whole_packets_are_used(directory):
    done = passgate("stamp", "-", "out.pcap", *OPTIONS, input=CAPTURE[:-1])
    assert (done.returncode, len(frames_in(directory / "out.pcap"))) == (0, 1)
    assert b"standard input is truncated" in done.stderr


def test_out_keeps_its_mode_and_its_symbolic_link(directory):
    (directory / "private").touch(0o600)
    (directory / "link").symlink_to("private")
    report("stamp", "in.pcap", "link", *OPTIONS)
    assert (directory / "link").is_symlink()
    assert ((directory / "private").stat().st_mode & 0o777, len(frames_in(directory / "private"))) == (
        0o600,
        2,
    )


def test_a_pipe_is_written_and_not_replaced(directory):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        report("stamp", "in.pcap", "pipe", *OPTIONS)
        assert len(pipe.read()) == len(CAPTURE) + 2 * 24
    assert (directory / "pipe").is_fifo()


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        ("missing", "old", "cannot read missing: No such file"),
        (".", "old", "cannot read .: Is a directory"),
        ("old", "new", "old is not a pcap or pcapng file"),
        ("netlink", "old", "link type 253 (NETLINK)"),
        ("damaged", "old", "damaged after 2 packets"),
        ("in.pcap", "in.pcap", "both IN and OUT"),
        ("in.pcap", "alias", "both IN and OUT"),
        ("-", "in.pcap", "both IN and OUT"),
        ("in.pcap", "missing/new", "missing/new: cannot write: No such file"),
        ("in.pcap", ".", ".: cannot write: Is a directory"),
        ("in.pcap", "-", "OUT must be a file"),
    ],
)
def test_an_error_is_one_line_and_touches_no_file(directory, source, output, cause):
    (directory / "old").write_bytes(b"precious")
    (directory / "netlink").write_bytes(pcap([bytes(40)], 253))
    (directory / "damaged").write_bytes(CAPTURE + b"\xff" * 16)
    (directory / "alias").symlink_to("in.pcap")
    before = {path: path.read_bytes() for path in directory.iterdir()}
    with (directory / "in.pcap").open("rb") as stdin:
        done = passgate("stamp", source, output, *OPTIONS, stdin=stdin)
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (2, b"")
    assert cause in line
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


@pytest.mark.parametrize(
    ("path", "at", "cause"),
    [
        ("1", "1", "needs a source and a different destination"),
        ("1,1", "1", "needs a source and a different destination"),
        ("1,B,3", "3", "'B' is not an AS number"),
        ("1,,3", "3", "'' is not an AS number"),
        ("0,3", "3", "'0' is not an AS number"),
        ("1,4294967296", "1", "'4294967296' is not an AS number"),
        ("1,2,~2,3", "3", "both with ~ and without"),
        ("1,2,1,3", "3", "AS 1 is the source"),
        ("1,3,2,3", "3", "AS 3 is the destination"),
        ("1,2,3", "1", "is the source, which stamps"),
        ("1,~2,3", "2", "is a legacy AS"),
        ("1,2,3", "4", "not on the path"),
        ("1,2,3", "2:2", "no visit '2' to AS 2"),
        ("1,2,3", "2:", "no visit '' to AS 2"),
    ],
)
def test_mistakes_in_the_path(path, at, cause):
    with pytest.raises(UserError, match=cause):
        CapturePath.parse(path).position(at)
