"""What leaves for the wire, under simulated time and under the system's."""

from collections import Counter

import pytest

from counterflood.simulation import (
    MS,
    OWN,
    PEER,
    REPLY,
    SECOND,
    counts,
    forged,
    handshake,
    other,
    simulate,
    write_timed,
)
from passgate.errors import UserError
from passgate.wire.lan.counterflood import wrap
from support.engines import engine_or_skip
from support.waiting import wait_until
from support.workbench import read_capture, running, write_config

# A frame takes a millisecond, so a flood has 20 copies after the first.
SETTINGS = "VERIFY 3, PERIOD 50ms, THRESHOLD 10, DURATION 10ms, RATE 12144kbps"
OURS = handshake(1, source=OWN)


def attack(start=-10 * MS, end=100 * MS):
    return [(time, forged(SECOND + time)) for time in range(start, end, 2 * MS)]


def ticks(end, gap=MS):
    return [(time, other(OWN)) for time in range(0, end + 1, gap)]


def test_in_peace_a_handshake_leaves_once(engine):
    longest = OURS.ljust(1502, b"x")
    result = simulate(engine, [(0, OURS), (1, longest), (2, longest + b"x"), (SECOND, other(OWN))], SETTINGS)
    assert result.to_wire == [(0, wrap(OURS)), (1, wrap(longest))]
    assert result.sent == {"flood_once": 2, "flood_too_big": 1, "flood_other": 1}


def test_under_attack_it_is_repeated_at_the_links_rate_for_twice_the_duration(engine):
    result = simulate(engine, [(0, OURS), *attack(), *ticks(100 * MS)], SETTINGS)
    assert result.to_wire == [(n * MS, wrap(OURS)) for n in range(21)]
    assert (result.stats["floods"], result.stats["copies"]) == (1, 20)


def test_the_flood_can_be_switched_off(engine):
    result = simulate(engine, [(0, OURS), *attack(), *ticks(100 * MS)], f"{SETTINGS}, FLOOD false")
    assert result.to_wire == [(0, wrap(OURS))]


def test_an_attack_that_begins_just_after_a_single_copy_still_gets_a_flood(engine):
    result = simulate(engine, [(0, OURS), *attack(1, 9 * MS), *ticks(100 * MS)], SETTINGS)
    assert [time for time, _ in result.to_wire] == [0, *range(11 * MS, 31 * MS, MS)]


def test_a_handshake_that_is_itself_one_too_many_is_flooded(engine):
    """Its receiver queues it, and the attacker can wait until late in the period to crowd it out."""
    result = simulate(engine, [(0, OURS), *attack(-6 * MS, 0), *ticks(100 * MS)], SETTINGS)
    assert result.received == {"flood_calm": 3}
    assert len(result.to_wire) == 21


def test_honest_floods_do_not_keep_an_attack_alive(engine):
    """A peer begins to flood during the attack, and has a new handshake three times a second."""
    floods = [(start + n * MS, forged(start)) for start in range(0, 3 * SECOND, 333 * MS) for n in range(21)]
    events = [*attack(), *floods, (2 * SECOND + 100 * MS, OURS), *ticks(3 * SECOND, SECOND)]
    assert simulate(engine, events, SETTINGS).to_wire == [(2 * SECOND + 100 * MS, wrap(OURS))]


def test_each_unanswered_flood_doubles_the_next_up_to_two_periods(engine):
    fresh = handshake(2, source=OWN)
    events = [(n * 250 * MS, frame) for n, frame in enumerate([OURS] * 5 + [fresh])]
    result = simulate(engine, events + attack(end=1300 * MS) + ticks(1500 * MS, 50 * MS), SETTINGS)
    copies = Counter(time // (250 * MS) for time, _ in result.to_wire)
    assert list(copies.values()) == [21, 41, 81, 101, 101, 21]


def test_a_peer_cannot_make_this_host_flood_without_pause(engine):
    """It replays one request, and sends new ones: each makes the link layer reply."""
    replies = [(0, 1), (5 * MS, 2), (60 * MS, 1)]
    events = [(time, handshake(nonce, REPLY, source=OWN, to=PEER)) for time, nonce in replies]
    result = simulate(engine, events + attack() + ticks(SECOND, SECOND), SETTINGS)
    assert (result.sent["flood_started"], result.sent["flood_too_soon"]) == (1, 2)
    assert len(result.to_wire) == 23


def test_floods_take_turns_and_only_so_many_wait(engine):
    frames = [handshake(n, source=OWN, sought=n) for n in range(70)]
    result = simulate(
        engine, [(0, frame) for frame in frames] + attack() + ticks(5 * SECOND, SECOND), SETTINGS
    )
    assert (result.sent["flood_started"], result.sent["flood_backlog"]) == (64, 6)
    envelopes = [wrap(frame) for frame in frames]
    assert [frame for _, frame in result.to_wire] == envelopes + [
        it for it in envelopes[:64] for _ in range(20)
    ]


def test_with_the_system_clock_timers_end_periods_and_floods(engine):
    write_timed("in.pcap", [(0, forged(7)), (1, OURS)])
    config = f"""require(library counter-flooding.click);
        defence :: CounterFlooding(MTU 1500, {SETTINGS.replace("THRESHOLD 10", "THRESHOLD 0")});
        source :: FromDump(in.pcap, ACTIVE false) -> whose :: Classifier(6/{PEER.hex()}, -);
        whose[0] -> [0]defence[0] -> host :: ToDump(host.pcap, NANO false, UNBUFFERED true);
        whose[1] -> [1]defence[1] -> wire :: ToDump(wire.pcap, NANO false, UNBUFFERED true);"""
    with running(engine, config) as (_, control):
        assert control.read("defence/state.attacked").strip() == "false"
        control.write("source.active", "true")
        wait_until(lambda: (int(control.read("host.count")), int(control.read("wire.count"))) == (1, 21))
    assert read_capture("host.pcap") == [handshake(7)]
    assert read_capture("wire.pcap") == [wrap(OURS)] * 21


@pytest.mark.upstream
def test_no_frame_and_no_timer_is_lost_between_threads():
    write_timed("in.pcap", [(0, forged(n % 100)) for n in range(3000)])
    write_timed("out.pcap", [(0, handshake(n, source=OWN, sought=n)) for n in range(20)])
    sources = [("in", 0), ("in", 0), ("out", 1)]
    config = """require(library counter-flooding.click);
        defence :: CounterFlooding(MTU 1500, VERIFY 3, PERIOD 1ms, THRESHOLD 0, DURATION 1ms);
        defence[0] -> host :: CounterMP -> Discard; defence[1] -> wire :: CounterMP -> Discard;""" + "".join(
        f"""source{n} :: FromDump({name}.pcap, ACTIVE false)
            -> pace{n} :: RatedUnqueue({100 if port else 20000})
            -> [{port}]defence; StaticThreadSched(pace{n} {n});"""
        for n, (name, port) in enumerate(sources, 1)
    )

    def settled():
        stats = counts(control.read("defence/state.stats"))
        sent = counts(control.read("defence/send.reasons"))
        return (
            stats["selected"] + stats["discarded"] == 6000
            and int(control.read("host.count")) == stats["selected"]
            and int(control.read("wire.count")) == 20 + 17 * stats["floods"]
            and sum(sent.values()) == 20
            and stats["floods"] > 0
        )

    threads = ["sh", "-c", 'exec "$@" -j 4', "sh"]
    with running(engine_or_skip("fastclick"), config, threads) as (_, control):
        for n in range(1, 4):
            control.write(f"source{n}.active", "true")
        wait_until(settled)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("VERIFY 0", "VERIFY.*1 to 4096"),
        ("PERIOD 1s", "PERIOD must be from 1ms to 250ms"),
        ("DURATION 56ms", "DURATION must not exceed PERIOD"),
        ("RATE 100kbps", "one frame takes longer than PERIOD"),
        ("RATE 100", "is not a rate such as 100Mbps"),
        ("THRESHOLD 910", "which is 909 a second"),
        ("DISCIPLINE best", "copies, first, random"),
    ],
)
def test_a_refusal_names_its_cause(engine, arguments, cause):
    graph = f"state :: CounterFloodState({arguments}); Idle -> CounterFloodSend(state) -> Discard;"
    with pytest.raises(UserError, match=cause):
        engine.check(write_config(f"require(passgate); {graph}"))
