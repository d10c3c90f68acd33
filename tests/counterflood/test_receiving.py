"""What reaches the signature check, under simulated time."""

import math
import re
from fractions import Fraction
from pathlib import Path

import pytest

from counterflood.simulation import MS, OWN, PEER, REPLY, SECOND, forged, handshake, other, simulate
from passgate.analysis.counterflood import Lan, plan
from passgate.wire.lan.counterflood import REASONS, wrap

SMALL = "VERIFY 3, PERIOD 100ms, THRESHOLD 10, DURATION 25ms"
ALWAYS = "VERIFY 3, PERIOD 100ms, THRESHOLD 0, DURATION 25ms"


def test_the_golden_envelope():
    frame = handshake(5, REPLY, source=OWN, to=PEER)
    head = "ffffffffffff 020000000001 88b5 01 10 0114 020000000002 88b5 01 02"
    assert wrap(frame) == bytes.fromhex(head) + frame[16:] + bytes(1212)
    assert forged(5) == wrap(handshake(5))


def test_the_reasons_agree_with_the_core_and_the_page():
    root = Path(__file__).parents[2]
    assert dict(re.findall(r"X\((\w+), (\w+)\)", (root / "core/lan/flood_reasons.hh").read_text())) == REASONS
    page = (root / "docs/counter-flooding.md").read_text()
    assert dict(re.findall(r"^\| `(flood_\w+)` \| (\w+) \|", page, re.MULTILINE)) == REASONS


def test_in_peace_handshakes_and_other_frames_pass_at_once(engine):
    frames = [handshake(1), handshake(2, REPLY, to=OWN)]
    unicast = OWN + PEER + bytes.fromhex("88b50103") + bytes(100)
    result = simulate(engine, [(0, wrap(frames[0])), (1, wrap(frames[1]) + b"FCS!"), (2, unicast)], SMALL)
    assert result.to_host == list(enumerate([*frames, unicast]))
    assert result.received == {"flood_calm": 2, "flood_other": 1}


def test_there_is_no_cheaper_way_to_the_check_and_no_attack_that_only_the_victim_hears(engine):
    good = wrap(handshake(1))
    bad = [
        handshake(1),
        handshake(1, REPLY, to=OWN),
        good[:-1],
        OWN + good[6:],
        good[:16] + (1489).to_bytes(2) + good[18:],
        wrap(other(PEER)),
    ]
    result = simulate(engine, [(0, frame) for frame in bad * 20] + [(1, good)], SMALL)
    assert result.to_host == [(1, handshake(1))]
    assert result.received == {
        "flood_bare": 40,
        "flood_unpadded": 20,
        "flood_unicast": 20,
        "flood_malformed": 40,
        "flood_calm": 1,
    }


@pytest.mark.parametrize(("gap", "calm"), [(100 * MS, 30), (99 * MS, 10), (10 * MS, 3)])
def test_an_attack_is_too_many_in_a_second_or_in_a_period_and_it_ends(engine, gap, calm):
    events = [(n * gap, forged(n)) for n in range(30)] + [(29 * gap + SECOND, forged(30))]
    result = simulate(engine, events, SMALL)
    assert (result.received["flood_calm"], result.received.get("flood_queued", 0)) == (calm + 1, 30 - calm)
    assert result.to_host[-1] == (29 * gap + SECOND, handshake(30))


def test_copies_are_no_attack_and_get_one_check_in_a_period(engine):
    result = simulate(engine, [(n * MS, forged(1)) for n in range(250)], SMALL)
    assert result.to_host == [(n * 100 * MS, handshake(1)) for n in range(3)]
    assert result.received == {"flood_calm": 3, "flood_copy": 247}


def test_what_passed_before_an_attack_takes_no_place_in_its_queue(engine):
    events = [(n * MS, forged(number)) for n, number in enumerate([1, 2, 3, 0, 1, 2, 3, 1, 2, 3])]
    result = simulate(engine, [*events, (SECOND, other(PEER))], SMALL)
    assert [frame for _, frame in result.to_host] == [handshake(number) for number in (1, 2, 3, 0)]


def test_a_flood_that_outlasts_an_attack_is_not_taken_for_copies_of_what_has_passed(engine):
    """The attack ends at 100 ms, and the period in which the first copy waits at 198 ms."""
    events = [(0, forged(number)) for number in (1, 2, 3)] + [(n * MS, forged(0)) for n in (98, 101, 102)]
    assert simulate(engine, events, SMALL).to_host[3:] == [(101 * MS, handshake(0))]


@pytest.mark.parametrize(("discipline", "winners"), [("copies", [9, 8, 7]), ("first", [1, 2, 3])])
def test_the_winners_leave_when_the_period_ends(engine, discipline, winners):
    numbers = [1, 2, 3, 4, 7, 8, 9, 5, 9, 8, 7, 9, 8, 6, 9]
    events = [(n * MS, forged(number)) for n, number in enumerate(numbers)]
    ticks = [(100 * MS - 1, other(PEER)), (100 * MS, other(PEER)), (SECOND, other(PEER))]
    result = simulate(engine, events + ticks, f"{ALWAYS}, DISCIPLINE {discipline}")
    assert result.to_host == [(100 * MS, handshake(number)) for number in winners]
    assert result.stats.items() >= {"periods": 1, "selected": 3, "discarded": 12, "digests": 0}.items()


def test_padding_makes_no_handshake_differ(engine):
    events = [(n, forged(1)[:-1] + bytes([n])) for n in range(9)] + [(SECOND, other(PEER))]
    assert simulate(engine, events, ALWAYS).to_host == [(SECOND, handshake(1))]


def test_a_flood_fills_no_more_than_the_digests_and_a_late_comer_still_wins(engine):
    events = [(n, forged(0 if n > 1500 and n % 10 == 0 else n + 1)) for n in range(2000)]
    assert 0 < simulate(engine, events, f"{ALWAYS}, DIGESTS 50").stats["digests"] <= 50
    result = simulate(engine, [*events, (SECOND, other(PEER))], f"{ALWAYS}, DIGESTS 50")
    assert result.to_host[0] == (SECOND, handshake(0))


def worst_case(engine, planned, timing, discipline="copies", rounds=1):
    """Returns the delay of each honest message, or None where it was lost.

    The link is full. An honest flood gets just its share of it, and the period ends at another point of each.
    The attacker knows that. He fills the queue with frames that come just as often as the honest one does in
    that period, and then sends frames that come once more.
    """
    gap = SECOND / planned.lan.frames_per_second
    slots = math.ceil(timing.period * SECOND / gap)
    spacing = 1 / planned.lan.share
    copies = math.floor(timing.flood * SECOND / gap / spacing)
    events, starts = [], {}
    for trial, early in enumerate([*range(copies + 1)] * rounds):
        first = slots - math.ceil(early * spacing)
        honest = {first + math.ceil(n * spacing) for n in range(copies)}
        starts[handshake(trial)] = trial * SECOND + first * gap
        for period in range(2):
            own = range(period * slots, (period + 1) * slots)
            rivals = [slot for slot in own if slot not in honest]
            repeats = max(1, slots - len(rivals))
            frames = [
                1000 * (2 * trial + period + 1) + n
                for n in range(slots)
                for _ in range(repeats + (n >= planned.verify))
            ]
            numbers = dict(zip(rivals, frames, strict=False))
            events += [(round(trial * SECOND + slot * gap), forged(numbers.get(slot, trial))) for slot in own]
        events.append((round(trial * SECOND + (2 * slots + 1) * gap), other(PEER)))
    settings = f"VERIFY {planned.verify}, PERIOD {round(timing.period * SECOND)}us, THRESHOLD 0"
    result = simulate(engine, events, f"{settings}, DISCIPLINE {discipline}")
    arrivals = {frame: time for time, frame in reversed(result.to_host)}
    return [
        (arrivals[frame] - start) / SECOND if frame in arrivals else None for frame, start in starts.items()
    ]


@pytest.mark.parametrize("megabits", [12, 30, 100])
def test_with_the_planned_duration_every_message_is_checked_within_the_bound(engine, megabits):
    planned = plan(Lan(rate=megabits * 10**6), Fraction(3663, 4))
    delays = worst_case(engine, planned, planned.safe)
    assert None not in delays
    assert max(delays) < planned.safe.delay_bound


def test_the_thesis_duration_has_no_margin(engine):
    """At this rate its flood is worth two frames, and a period's end can fall between them."""
    planned = plan(Lan(rate=16 * 10**6), Fraction(3663, 4))
    assert None in worst_case(engine, planned, planned.thesis, rounds=20)
    assert None not in worst_case(engine, planned, planned.safe, rounds=20)


@pytest.mark.parametrize("discipline", ["first", "random"])
def test_the_other_disciplines_lose_messages_under_the_same_flood(engine, discipline):
    planned = plan(Lan(rate=30 * 10**6), Fraction(3663, 4))
    assert None in worst_case(engine, planned, planned.safe, discipline)
