"""Long captures take no more memory, and a run that cannot end leaves an earlier OUT as it was."""

import json
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.dataplane.engines import find_engine
from passgate.dataplane.pcap import run
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.reader import MAX_INTERFACES, Reader
from passgate.errors import UserError
from passgate.inputs import open_bytes
from pcap.captures import PASSGATE, SECOND, interface, passgate, pcap, section
from support.faults import small_disk
from support.memory import run_capped
from support.waiting import wait_until
from vectors.packets import udp

PATH = ("--path", "64500,64501", "--seed", "1", "--engine", "builtin")
AT = (*PATH, "--at", "64501")
FRAME = udp(4, "10.1.0.1", "10.2.0.1") + bytes(500)
# The engine is the larger process, and its peak would hide the command's own.
TELLING_ITS_PEAK = """
import atexit, sys
from passgate.cli.main import main
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
main()
"""
SHORT, LONG = 3000, 30_000


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def capture(count):
    header = struct.Struct("<IIII")
    return pcap([]) + b"".join(
        header.pack(SECOND + n, 0, len(FRAME), len(FRAME)) + FRAME for n in range(count)
    )


def test_ten_times_the_file_takes_the_same_memory():
    def peaks(count):
        Path("in").write_bytes(capture(count))
        for verdict, *words in [
            ("stamped", "stamp", "in", "stamped", *PATH),
            ("verified", "verify", "stamped", "out", *AT),
            ("verified", "explain", "stamped", *AT),
            (
                "verified",
                "audit",
                "in",
                "--routes=routes",
                "--as=64501",
                "--upgraded=all",
                "--engine=builtin",
            ),
        ]:
            done = run_capped([sys.executable, "-Pc", TELLING_ITS_PEAK, "pcap", *words, "--json"], 512)
            assert done.returncode == 0, done.stderr
            assert json.loads(done.stdout)["verdicts"][verdict] == count
            yield from (done.peak_mb, int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1024)

    Path("routes").write_text("10.1.0.0/16 64500\n10.2.0.0/16 64501\n")
    # 3 MB is a fifth of the longer file, or 100 bytes for each of its packets.
    assert list(peaks(LONG)) == pytest.approx(list(peaks(SHORT)), abs=3)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda it: it.name)
def test_a_stopped_run_leaves_the_earlier_output(scratch, stop):
    Path("out").write_bytes(b"earlier")
    with subprocess.Popen([PASSGATE, "pcap", "stamp", "-", "out", *PATH], stdin=subprocess.PIPE) as process:
        process.stdin.write(capture(1000))
        process.stdin.flush()
        wait_until(lambda: any(it.stat().st_size for it in scratch.glob("*/in.pcap")), 60)
        process.send_signal(stop)
        assert process.wait(60) != 0
    assert Path("out").read_bytes() == b"earlier"
    if stop != signal.SIGKILL:
        assert sorted(it.name for it in Path().rglob("*")) == ["out", "scratch"]


@pytest.mark.lab
@pytest.mark.parametrize(
    ("count", "output", "temporary", "cause"),
    [
        (16_000, "disk/out", "scratch", "disk/out: cannot write: No space left"),
        (16_000, "out", "disk", "cannot copy in to the temporary directory: No space left"),
        (9000, "out", "disk", "No space left"),  # only the engine's output does not fit
    ],
)
def test_a_full_disk_leaves_the_earlier_output(tmp_path, count, output, temporary, cause):
    Path("in").write_bytes(capture(count))
    with small_disk(tmp_path / "disk"):
        Path(output).write_bytes(b"earlier")
        before = set(Path().rglob("*"))
        done = passgate("stamp", "in", output, *PATH, env=os.environ | {"TMPDIR": str(tmp_path / temporary)})
        (line,) = done.stderr.decode().splitlines()
        assert (done.returncode, Path(output).read_bytes(), set(Path().rglob("*"))) == (2, b"earlier", before)
    assert cause in line


def test_whole_packets_that_the_engine_did_not_write_do_not_pass_for_dropped(monkeypatch):
    def losing(engine, station, frames, output):
        counters = run_station(engine, station, frames, output)
        os.truncate(output, 24 + (output.stat().st_size - 24) // 2)
        return counters

    run_station = run.run_station
    monkeypatch.setattr(run, "run_station", losing)
    Path("in").write_bytes(capture(2))
    with pytest.raises(UserError, match="output is cut short"):
        run.process(find_engine("builtin"), Path("in"), Path("out"), CapturePath.parse("1,2"), 0, 1)
    assert not Path("out").exists()


def test_interfaces_have_a_limit():
    Path("in").write_bytes(section() + interface(1) * (MAX_INTERFACES + 1))
    with open_bytes(Path("in")) as opened, pytest.raises(UserError, match="limit of 65536 interfaces"):
        list(Reader(*opened))
