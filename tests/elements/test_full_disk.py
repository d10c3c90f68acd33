"""What the engine does when its files find no room."""

from pathlib import Path

import pytest

from elements.stamped import PACKET, counts, stamp, verify, write_frames
from passgate.errors import UserError
from support.engines import engine_or_skip
from support.faults import small_disk
from support.waiting import wait_until
from support.workbench import running, write_config


@pytest.mark.lab
def test_windows_are_kept_on_a_full_disk_and_no_half_file_is_made(engine, tmp_path):
    first, second = stamp(engine, 2, seconds=100), stamp(engine, 3, seconds=101)
    kept = "BLOCKS 64, SOURCES 4000, FILE disk/windows"
    with small_disk(tmp_path / "disk") as fill:
        verify(engine, [], kept)
        fill()
        assert verify(engine, first, kept) == {"destination_ok": 2}
        assert verify(engine, first + second, kept) == {"replay_stale": 2, "destination_ok": 3}
        with pytest.raises(UserError, match="disk/other: No space left"):
            verify(engine, [], "BLOCKS 64, FILE disk/other")
        assert sorted(path.name for path in Path("disk").iterdir()) == ["filler", "windows"]


@pytest.mark.lab
def test_builtin_stops_when_a_dump_fills_the_disk(tmp_path):
    write_frames("in.pcap", [bytes(60_000)] * 200)
    config = write_config("FromDump(in.pcap) -> ToDump(disk/out.pcap, SNAPLEN 0)")
    with small_disk(tmp_path / "disk"), pytest.raises(UserError, match=r"disk/out\.pcap: No space left"):
        engine_or_skip("builtin").run(config)


def test_a_trace_without_room_warns_once_and_packets_go_on(engine, capfd):
    write_frames("in.pcap", [PACKET] * 100)
    config = "require(passgate); FromDump(in.pcap) -> check :: CaptureCheck(TRACE /dev/full) -> Discard;"
    with running(engine, config) as (_, control):
        wait_until(lambda: counts(control.read("check.reasons")) == {"sound": 100})
    assert capfd.readouterr().err.count("TRACE /dev/full ends here: No space left") == 1
