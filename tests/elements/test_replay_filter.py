"""ReplayFilter's arguments and gauges, and the numbers that it checks."""

import math
import os
import time

import pytest

from elements.stamped import counts, live_verifier, stamp, verify
from passgate.errors import UserError
from support.waiting import wait_until
from support.workbench import write_config

SMALL = "BLOCKS 64, SOURCES 4, SEED 1"
TOO_SHORT = r"\(FILTERS - 1\) \* ROTATION > \(WINDOW \+ 1\) \* \(INTERVAL \+ DELAY\) fails"


def load(engine, arguments, interval="10ms"):
    state = f"require(passgate); passport :: PassportState(1, INTERVAL {interval});"
    engine.check(write_config(f"{state}\nReplayFilter(passport, SOURCES 1, {arguments});"))


@pytest.mark.parametrize(
    ("arguments", "interval", "cause"),
    [
        ("JITTER 110ms", "10ms", r"WINDOW \* INTERVAL > JITTER fails \(110 ms against 110 ms\)"),
        ("BLOCKS 1", "5ms", r"WINDOW \* INTERVAL > JITTER fails \(55 ms against 100 ms\)"),
        ("ROTATION 121ms", "10ms", TOO_SHORT + r" \(121 ms against 132 ms\)"),
        ("FILTERS 3, ROTATION 66ms", "10ms", TOO_SHORT + r" \(132 ms against 132 ms\)"),
        ("DELAY 3ms", "10ms", TOO_SHORT + r" \(150 ms against 156 ms\)"),
        ("BLOCKS 1", "20ms", TOO_SHORT + r" \(150 ms against 264 ms\)"),
        ("FILTERS 1", "10ms", "FILTERS.*2 to 16"),
        ("JITTER 100", "10ms", "JITTER.*a time such as"),
        ("BLOCKS 1); ReplayFilter(passport", "10ms", "has a ReplayFilter already"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(engine, arguments, interval, cause):
    with pytest.raises(UserError, match=rf"test\.click:2: .*{cause}"):
        load(engine, arguments, interval)


def test_the_tightest_safe_settings_pass_each_packet_once(engine):
    frames = stamp(engine, 10)
    reasons = verify(engine, frames * 3, f"{SMALL}, JITTER 109999us, ROTATION 132001us")
    assert reasons == {"destination_ok": 10, "replay_duplicate": 20}


def test_the_gauges_at_the_planned_rate(engine):
    with live_verifier(engine, stamp(engine, 150) * 2, f"{SMALL}, RATE 1000") as control:
        assert counts(control.read("verify.reasons")) == {"destination_ok": 150, "replay_duplicate": 150}
        assert float(control.read("replay.load")) == 1
        assert float(control.read("replay.fill")) == pytest.approx(
            1 - math.exp(-150 * 11 / 64 / 512), rel=0.05
        )
        assert int(control.read("replay.overloads")) == 0
        assert int(control.read("replay.sources")) == 1


def test_the_gauges_fall_when_the_traffic_stops(engine):
    with live_verifier(engine, stamp(engine, 100), SMALL, clock="system") as control:
        assert int(control.read("replay.sources")) == 1
        wait_until(lambda: float(control.read("replay.load")) == float(control.read("replay.fill")) == 0, 5)


def test_only_a_filter_above_its_planned_rate_warns_and_only_once(engine, capfd):
    # The calm filter's timer is due no later than the other's.
    calm = "); other :: PassportState(3); calm :: ReplayFilter(other, BLOCKS 1, SOURCES 1"
    with live_verifier(engine, stamp(engine, 300), f"{SMALL}, RATE 1000{calm}") as control:
        assert float(control.read("replay.load")) == 2
        assert int(control.read("replay.overloads")) == 1
        wait_until(lambda: os.fstat(2).st_size)  # `readouterr` would erase what is written while it reads
        control.read("replay.load")
    assert capfd.readouterr().err == (
        "replay: warning: traffic exceeds the planned RATE, so more honest packets are dropped\n"
    )


@pytest.mark.parametrize(("interval", "nanoseconds"), [("10ms", 10**7), ("1s", 10**9), ("1us", 10**3)])
def test_numbers_follow_the_system_clock(engine, interval, nanoseconds):
    first = time.time_ns() // nanoseconds
    frames = stamp(engine, 100, arguments=f"INTERVAL {interval}")
    last = time.time_ns() // nanoseconds
    shims = [frame[34:] for frame in frames]
    assert [shim[0] & 0x08 for shim in shims] == [0x08] * 100
    elapsed = [(int.from_bytes(shim[8:12]) - first) % 2**32 for shim in shims]
    assert elapsed == sorted(elapsed)
    assert elapsed[-1] <= last - first


def test_with_the_system_clock_the_timestamps_do_not_count(engine):
    recorded = stamp(engine, 1, arguments="CLOCK system")
    time.sleep(0.2)
    fresh = stamp(engine, 1, arguments="CLOCK system")
    with live_verifier(engine, recorded + fresh + recorded, SMALL, clock="system") as control:
        assert counts(control.read("verify.reasons")) == {"destination_ok": 2, "replay_stale": 1}
