"""`--replay`: copies are dropped and originals are not, whatever the capture's timestamps do."""

from collections import Counter

import pytest
from scapy.layers.l2 import Ether

from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.reader import NANOSECONDS, Reader, Record
from passgate.dataplane.pcap.run import process
from passgate.dataplane.pcap.writer import write_pcap
from passgate.wire.layers import Passport
from pcap.captures import SECOND, passgate, pcap, report
from support.engines import ENGINES, engine_or_skip
from vectors.packets import edit, fragment, udp

HOUR, DAY, YEAR = 3600, 86_400, 31_536_000
# Each frame comes twice: equal packets that were each stamped are not copies.
FRAMES = [udp(4), udp(4), udp(6), udp(6), fragment(4), fragment(4), fragment(6), fragment(6)]
# In seconds. A capture has FRAMES at each.
CLOCKS = {
    "steady": [SECOND + n / 64 for n in range(20)],
    "jumping": [
        SECOND + n for n in (0, 0, 5 * HOUR, -HOUR, 1, 5 * HOUR + 1, 300 * DAY, 9 * YEAR, 2, 11 * YEAR)
    ],
    "from 1970 to 2106": [0, 0, 1, SECOND, 2**32 - 1],
    "across 2038": [2**31 - 1, 2**31, 2**31 + HOUR],
}


def capture(seconds, frames=FRAMES):
    return [Record(int(second * 64) * NANOSECONDS // 64, ETHERNET, f) for second in seconds for f in frames]


@pytest.fixture(params=ENGINES)
def run(request, tmp_path):
    """One step along the path 1,2,3. Gives the records that come out, and the report."""
    engine, source, output = engine_or_skip(request.param), tmp_path / "in", tmp_path / "out"

    def step(records, position, replay=True):
        with source.open("wb") as stream:
            write_pcap(stream, ETHERNET, records)
        result = process(engine, source, output, CapturePath.parse("1,2,3"), position, 1, replay)
        with output.open("rb") as stream:
            return list(Reader(stream, "out")), result

    return step


@pytest.mark.parametrize("seconds", CLOCKS.values(), ids=CLOCKS)
def test_exactly_the_copies_are_dropped(run, seconds):
    originals = capture(seconds)
    records, size = run(originals, 0)[0], len(originals)
    for position in (1, 2):
        doubled_and_repeated = [record for record in records for _ in range(2)] + records
        assert run(doubled_and_repeated, position, replay=False)[1].verdicts["verified"] == 3 * size
        records, result = run(doubled_and_repeated, position)
        assert (+Counter(result.verdicts), result.warnings) == ({"verified": size, "dropped": 2 * size}, ())
        assert result.reasons["replay_duplicate"] + result.reasons["replay_stale"] == 2 * size
    assert records == originals


@pytest.mark.parametrize("start", [SECOND, 4_000_000_000])
def test_numbers_come_from_the_timestamps(run, start):
    seconds = [start + n for n in (0, 0.25, -HOUR, HOUR, YEAR, YEAR + 1)]
    numbers = [Ether(record.data)[Passport].seq for record in run(capture(seconds, [udp(4)]), 0)[0]]
    counted = (0, 0.25, 0.25, HOUR, HOUR + DAY, HOUR + DAY + 1)
    assert numbers == [int((start + n) * 100) % 2**32 for n in counted]


def test_the_timestamps_are_the_verifiers_clock(run):
    first, second, third = run(capture([SECOND], FRAMES[:3]), 0)[0]
    delayed = [second._replace(time=first.time + 10**8), third._replace(time=first.time + 2 * 10**8)]
    assert run([first, *delayed], 1)[1].reasons == {"transit_ok": 2, "replay_stale": 1}


def test_a_forgery_from_the_future_drops_no_honest_packet(run):
    records = run(capture([SECOND, SECOND + 1]), 0)[0]
    forged = Record((SECOND + YEAR) * NANOSECONDS, ETHERNET, edit(records[0].data, "shim", 7))
    reasons = run([records[0], forged, *records[1:]], 2)[1].reasons
    assert reasons == {"destination_ok": len(records), "bad_destination_mac": 1}


def test_a_capture_that_outlasts_the_numbers_gets_a_warning(run):
    days = [SECOND + n * DAY for n in range(250)]
    assert run(capture(days[:-1], [udp(4)]), 0)[1].warnings == ()
    assert "more than 248 days" in run(capture(days, [udp(4)]), 0)[1].warnings[0]


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ("--path", "1,2,3", "--seed", -1, "--engine", "builtin")
    (tmp_path / "in").write_bytes(pcap(FRAMES))
    report("stamp", "in", "plain", *options)
    for name in ("numbered", "again"):
        report("stamp", "in", name, "--replay", *options)
    plain, numbered, again = ((tmp_path / name).read_bytes() for name in ("plain", "numbered", "again"))
    assert numbered == again
    assert passgate("verify", "numbered", "out", "--at", 3, "--replay", *options).stderr == b""

    (tmp_path / "mixed").write_bytes(numbered + numbered[24:] + plain[24:])
    done = passgate("verify", "mixed", "out", "--at", 3, "--replay", *options)
    assert (done.returncode, (tmp_path / "out").read_bytes()[24:]) == (0, pcap(FRAMES)[24:] * 2)
    (warning,) = done.stderr.decode().splitlines()
    assert "8 authentic packets have no sequence number" in warning
