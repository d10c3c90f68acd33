"""The builtin engine means what Click means: each case in meaning.toml runs on every engine."""

import random
import struct
import tomllib
from pathlib import Path

import pytest

from passgate.dataplane.engine_output import handler_values
from passgate.dataplane.engines import quote
from passgate.dataplane.foreground import run_in_foreground
from passgate.errors import UserError
from support.engines import ENGINES, engine_or_skip
from support.waiting import wait_until
from support.workbench import read_capture, running, write_capture, write_config

CASES = tomllib.loads(Path(__file__).with_name("meaning.toml").read_text())
COPY = "FromDump($IN, STOP true) -> ToDump($OUT, SNAPLEN 0, NANO ${NANO-true})"
FILES = {"IN": "in.pcap", "OUT": "out.pcap"}


@pytest.mark.parametrize("purpose", CASES)
def test_case(engine, purpose):
    case = CASES[purpose]
    for name, text in case.get("files", {}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for name, frames in case.get("captures", {}).items():
        write_capture(name, frames.encode().split())
    config = write_config(case["config"])
    expected = case.get("handlers", {})
    assert expected or "output" in case

    command = engine.command(config, case.get("variables", {}), list(expected))
    stdout = run_in_foreground(engine, command + ([] if "captures" in case else ["-q"]), config, capture=True)

    assert handler_values(stdout, list(expected)) == expected
    if "output" in case:
        assert read_capture("out.pcap") == case["output"].encode().split()


def pcap(order, nano, fraction, snaplen=0xFFFFFFFF, frame=b"x" * 9000):
    """A capture of one frame that was 100 bytes longer on the wire."""
    header = struct.pack(f"{order}IHH8xII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, snaplen, 1)
    return header + struct.pack(f"{order}4I", 1700000000, fraction, len(frame), len(frame) + 100) + frame


@pytest.mark.parametrize(
    ("given", "nano", "expected"),
    [
        (pcap("<", True, 123456789), "true", pcap("=", True, 123456789)),
        (pcap(">", True, 123456789), "false", pcap("=", False, 123456)),
        (pcap(">", False, 123456, snaplen=96), "true", pcap("=", True, 123456000)),
    ],
    ids=["nanoseconds", "big-endian to microseconds", "longer than its snapshot length"],
)
def test_a_copy_keeps_bytes_times_and_lengths(engine, given, nano, expected):
    Path("in.pcap").write_bytes(given)
    engine.run(write_config(COPY), FILES | {"NANO": nano})
    assert Path("out.pcap").read_bytes() == expected


def test_a_copy_keeps_frames_wherever_a_read_ends(engine):
    chance = random.Random(1)
    sizes = [65535, 1, 65535, *(chance.randrange(1, 40) for _ in range(30_000))]
    frames = [chance.randbytes(size) for size in sizes]
    write_capture("in.pcap", frames)
    engine.run(write_config(COPY), FILES)
    assert read_capture("out.pcap") == frames


@pytest.mark.parametrize("name", ['a "b", (c) $IN ${x} \\ // /* \'', "línea\n2\t", "STOP true", "\udcff7"])
def test_quote_protects_any_path(engine, name):
    name = name.replace("/", "")
    Path(name).mkdir()
    write_capture("in.pcap", [b"frame"])
    engine.run(write_config(COPY), {"IN": "in.pcap", "OUT": quote(f"{name}//*.pcap")})
    assert read_capture(f"{name}/*.pcap") == [b"frame"]


def test_a_splitter_passes_its_burst_and_one_packet_on_credit(engine):
    write_capture("in.pcap", [b"a" * 60_000, b"b" * 65_000, b"c", b"d"])
    config = """FromDump(in.pcap, STOP true)
        -> s :: BandwidthRatedSplitter(40kbps, BURST_BYTES 61000) -> Discard;
        s [1] -> ToDump(out.pcap);"""
    engine.run(write_config(config))
    assert read_capture("out.pcap") == [b"c", b"d"]


# FastClick's FromDump outruns its Unqueue.
@pytest.mark.parametrize("name", [param for param in ENGINES if param.values != ("fastclick",)])
def test_a_queue_that_is_emptied_as_fast_as_it_fills_loses_nothing(name):
    engine = engine_or_skip(name)
    write_capture("in.pcap", [b"x"] * 3000)
    with running(engine, "FromDump(in.pcap) -> q :: Queue(500) -> Unqueue -> end :: Discard") as (_, control):
        wait_until(lambda: int(control.read("end.count")) + int(control.read("q.drops")) == 3000)
        assert control.read("q.drops") == "0"


@pytest.mark.parametrize(
    ("capture", "output", "cause"),
    [
        (pcap("<", True, 0, frame=b"x" * 70000), "out.pcap", "in.pcap"),
        (
            pcap("<", True, 0)[:24] + pcap("<", True, 0, frame=b"x")[24:] * 3000,
            "/dev/full",
            "No space left on device",
        ),
    ],
    ids=["oversized frame", "full disk"],
)
def test_lost_packets_fail_the_run(engine, capture, output, cause):
    Path("in.pcap").write_bytes(capture)
    with pytest.raises(UserError, match=cause):
        engine.run(write_config(COPY), FILES | {"OUT": output})


@pytest.mark.parametrize("kept", [30, 100])
def test_builtin_reports_a_capture_that_is_cut_short(builtin, kept):
    Path("in.pcap").write_bytes(pcap("<", True, 0)[:kept])
    with pytest.raises(UserError, match=r"in\.pcap: packet 1 is cut short"):
        builtin.run(write_config(COPY), FILES)
