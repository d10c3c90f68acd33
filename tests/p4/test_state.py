"""What the pipeline remembers, what the controller can learn of it, and what a restart does to it."""

import time
from dataclasses import replace
from pathlib import Path

import pytest

from p4.mirror import PORT, entries_of, meter_of, play, reasons, record, replay_of
from passgate.dataplane.counters import PeerCounts
from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.p4 import entries, fpac
from passgate.dataplane.p4.settings import Port, Router
from passgate.dataplane.p4.switch import private_switch
from passgate.dataplane.p4.tools import compiled
from passgate.dataplane.reservations import Usage
from support.engines import engine_or_skip
from vectors import runner
from vectors import world as w
from vectors.corpus import replaying, setups
from vectors.packets import stamped, udp
from vectors.reservations import coded, recoded, reservation, sender
from vectors.vector import Setup

pytestmark = pytest.mark.upstream

UNCONFIRMED = Setup("new", "PassportVerify", w.Router(w.TRANSIT, confirmed=False), NEIGHBOR=w.LEGACY)
OK, STALE, DUPLICATE = "transit_ok", "replay_stale", "replay_duplicate"


def source_peer(router):
    return next(peer for peer in router.peers() if peer.asn == w.SOURCE)


def numbered(interval, nonce, **settings):
    source = w.Router(w.SOURCE, sequence=True, nonce=nonce, **settings)
    return stamped(udp(4), source, w.START + interval * 10 * w.MS)


def test_a_good_mac_confirms_its_source_until_it_is_forgotten(switch):
    switch.put(entries_of(UNCONFIRMED))
    peer, plain, good = source_peer(UNCONFIRMED.router), udp(4), stamped(udp(4))
    assert reasons(switch, [plain, good[:-1]]) == ["unconfirmed", "truncated"]
    assert switch.confirmed_peers() == set()
    assert reasons(switch, [good, plain]) == [OK, "unstamped"]

    switch.put(entries.peer_entries(peer))
    assert (reasons(switch, [plain]), switch.confirmed_peers()) == (["unstamped"], {w.SOURCE})

    switch.remove(entries.forgotten_entries(w.SOURCE))
    assert reasons(switch, [plain, good]) == ["legacy_source", "transit_no_key"]
    switch.put(entries.peer_entries(peer, generation=1))
    assert (reasons(switch, [plain]), switch.confirmed_peers()) == (["unconfirmed"], set())

    switch.put(entries.peer_entries(replace(peer, confirmed=True), generation=1))
    assert reasons(switch, [plain]) == ["unstamped"]


def test_the_mode_changes_between_two_packets(switch):
    switch.put(entries_of(setups.IN_TRANSIT))
    for mode, output, frame in (("monitor", 1, udp(4)), ("demote", 1, udp(4, tos=4)), ("enforce", 2, udp(4))):
        switch.put([entries.mode_entry(w.TRANSIT, mode)])
        assert [(it.output, it.frame) for it in play(switch, [udp(4)])] == [(output, frame)]
        assert meter_of(switch).mode_state() == (mode, "none")
    step = meter_of(switch).step(PORT)
    assert (step.verdicts, step.spared) == ({"demoted": 2, "dropped": 1}, {"unstamped": 2})


def test_a_switch_with_another_pipeline_has_no_mode(pipeline):
    with private_switch(compiled(Path(__file__).parents[2] / "bench/nothing.p4")) as other:
        assert meter_of(other).mode_state() == ("enforce", "none")


def test_a_lease_runs_from_the_first_packet_that_meets_it(switch):
    def outputs(*seconds):
        return [it.output for it in play(switch, [udp(4)] * len(seconds), [s * 10**9 for s in seconds])]

    switch.put([*entries_of(setups.IN_TRANSIT), entries.lease_entry(w.TRANSIT, 1, 600 * 10**9)])
    assert outputs(1000, 1599, 1600, 9000) == [2, 2, 1, 1]
    assert meter_of(switch).mode_state() == ("enforce", "lapsed")
    switch.put([entries.lease_entry(w.TRANSIT, time.time_ns(), 600 * 10**9)])
    assert outputs(9001, 9600, 9601) == [2, 2, 1]
    assert meter_of(switch).mode_state() == ("enforce", "held")
    switch.replace([], ["lease"])
    assert outputs(9602) == [2]


def test_an_ases_counts_last_until_it_is_forgotten(switch):
    switch.put(entries_of(setups.IN_TRANSIT))
    peer = source_peer(setups.IN_TRANSIT.router)
    play(switch, [stamped(udp(4)), udp(4), udp(4)])
    switch.put(entries.peer_entries(peer))
    assert meter_of(switch).peer_counts() == {w.SOURCE: PeerCounts(verified=1, unstamped=2)}
    switch.remove(entries.forgotten_entries(w.SOURCE))
    switch.put(entries.peer_entries(peer, generation=1))
    assert meter_of(switch).peer_counts() == {}


def test_a_retired_key_verifies_nothing(switch):
    switch.put(entries_of(setups.IN_TRANSIT))
    old, new = (stamped(udp(4), w.Router(w.SOURCE, parity=parity)) for parity in (0, 1))
    assert reasons(switch, [old, new]) == [OK, OK]
    switch.remove(entries.retired_key_entries(source_peer(w.Router(w.TRANSIT, held=((1, 0),)))))
    assert reasons(switch, [old, new]) == ["bad_transit_mac", OK]


def test_replacing_the_tables_leaves_no_stale_entry_and_loses_no_state(switch):
    wanted = entries_of(UNCONFIRMED)
    switch.put(entries_of(setups.AT_DESTINATION))
    switch.replace(wanted)
    assert reasons(switch, [stamped(udp(4))]) == [OK]
    switch.replace(wanted)
    assert switch.confirmed_peers() == {w.SOURCE}
    for table in ("ports", "own_sources", "source_routes", "keys"):
        assert len(switch.entries(table)) == sum(each.table_id == table for each in wanted)


def test_a_refused_entry_is_named_by_its_table_alone(switch):
    members = {n.to_bytes(6): 1 for n in range(5000)}
    with pytest.raises(DataPlaneError, match=r"^[^\n]*: table exchange_members: [^\n]{1,80}$"):
        switch.put(entries.router_entries(Router(1), [Port(PORT, "verify", 0, exchange=members)]))


@pytest.mark.parametrize("fenced", [True, False], ids=["fence", "no fence"])
def test_recorded_packets_after_a_restart(switch, fenced):
    setup = replaying.TRANSIT_FILTER
    switch.put(entries_of(setup))
    recorded = [numbered(100, 1), numbered(105, 2)]
    assert reasons(switch, recorded * 2) == [OK, OK, DUPLICATE, DUPLICATE]

    switch.install()
    replay = replay_of(setup.router, restarted_at=w.START + 1055 * w.MS if fenced else None)
    switch.put(entries_of(setup))
    switch.put([entries.replay_entry(replay)])
    # The second copy lies within the window that the fresh packet opens.
    arriving = [recorded[0], numbered(106, 3), recorded[1]]
    assert reasons(switch, arriving) == ([STALE, OK, STALE] if fenced else [OK] * 3)


def test_a_new_key_starts_its_window_afresh(switch):
    setup = replaying.TRANSIT_FILTER
    switch.put(entries_of(setup))
    assert reasons(switch, [numbered(100, 1), numbered(5, 2)]) == [OK, STALE]
    switch.put(entries.peer_entries(source_peer(w.Router(w.TRANSIT, generation=1))))
    assert reasons(switch, [numbered(5, 3, generation=1)] * 2) == [OK, DUPLICATE]


def test_overloaded_filters_err_on_the_same_packets_as_the_elements(switch, tmp_path):
    class Tiny(w.Replay):
        def arguments(self):
            return super().arguments() | {"BLOCKS": 3}

    setup = Setup("tiny", "PassportVerify", w.Router(w.TRANSIT, replay=Tiny()), NEIGHBOR=w.LEGACY)
    frames = [numbered(0, nonce) for nonce in range(500)]
    expected, _ = runner.play(engine_or_skip("builtin"), setup, frames, tmp_path)
    assert set(expected) == {OK, DUPLICATE}
    switch.put(entries_of(setup))
    assert reasons(switch, frames) == expected


def test_a_reservation_keeps_its_window_and_counts_when_others_come_and_go(switch):
    first, second, third = (reservation(4, host, rate=8, burst=250) for host in (10, 11, 12))
    frames = [coded(udp(4, sender(second)), second, count) for count in range(3)]
    switch.put(entries.router_entries(Router(1), [Port(PORT, "fpac", 0)]))

    def reserve(former, *wanted):
        records = [record(terms) for terms in wanted]
        places = fpac.place(records, former)
        switch.replace(fpac.reservation_entries(records, places), fpac.TABLES)
        return places

    places = reserve({}, first, second)
    assert reasons(switch, frames[:2]) == ["fpac_ok"] * 2
    places = reserve(places, second, third)
    later = [frames[0], frames[1], recoded(frames[2], nonce=b"fake"), frames[2]]
    assert reasons(switch, later) == ["fpac_replayed"] * 2 + ["fpac_forged", "fpac_over_rate"]
    assert list(switch.usage(places).values()) == [Usage(2, 1, 2, 1), Usage()]
    switch.reset_usage(places)
    assert list(switch.usage(places).values()) == [Usage(), Usage()]
