"""A verifier that stops and starts again, with its windows in a file and without."""

import pytest

from support.engines import ENGINES, engine_or_skip
from vectors.packets import stamped, udp
from vectors.runner import assert_agreement, play
from vectors.vector import Setup
from vectors.world import LEGACY, MS, SOURCE, START, TRANSIT, VERSIONS, Replay, Router

OK, STALE, DUPLICATE = "transit_ok", "replay_stale", "replay_duplicate"

# Each process: its keys' generation, and each packet's interval, counter, and reasons with and without a file
LIVES = [
    (0, [(100, 1, OK, OK), (105, 2, OK, OK), (101, 3, OK, OK), (105, 2, DUPLICATE, DUPLICATE)]),
    (
        0,
        [
            (105, 2, STALE, OK),
            (104, 4, STALE, OK),
            (106, 5, OK, OK),
            (100, 1, STALE, OK),
            (105, 6, STALE, OK),
        ],
    ),
    (0, [(106, 5, STALE, OK), (107, 7, OK, OK), (107, 7, DUPLICATE, DUPLICATE)]),
    # A new key starts the window afresh, whatever the old one had reached.
    (1, [(5, 8, OK, OK), (5, 8, DUPLICATE, DUPLICATE), (-7, 9, STALE, STALE)]),
]


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("kept", [True, False], ids=["file", "no file"])
def test_recorded_packets_after_a_restart(name, kept, tmp_path):
    engine, previous = engine_or_skip(name), None
    replay = Replay(file=tmp_path / "windows" if kept else None)
    for life, (generation, packets) in enumerate(LIVES):
        router = Router(TRANSIT, replay=replay, generation=generation)
        setup = Setup("restart", "PassportVerify", router, NEIGHBOR=LEGACY)
        frames = [
            stamped(
                udp(v),
                Router(SOURCE, sequence=True, stamper=v, nonce=nonce, generation=generation),
                START + interval * 10 * MS,
            )
            for v in VERSIONS
            for interval, nonce, _, _ in packets
        ]
        times, state = [START + (1050 + 10 * life) * MS] * len(frames), setup.state()
        if kept and previous:
            state.replay = previous.restarted()
        outcomes, previous = setup.outcomes(frames, times, state), state.replay
        assert [outcome.reason for outcome in outcomes] == [
            packet[2 if kept else 3] for packet in packets
        ] * 2
        labels = [f"process {life}: {packet}" for packet in packets] * 2
        assert_agreement(labels, frames, outcomes, *play(engine, setup, frames, tmp_path, times))


@pytest.mark.parametrize("name", ENGINES)
def test_kept_windows_advance_from_the_first_packet_of_any_source(name, tmp_path):
    def packet(stamper, interval):
        return stamped(udp(4), Router(SOURCE, sequence=True, stamper=stamper), START + interval * 10 * MS)

    engine, router = engine_or_skip(name), Router(TRANSIT, replay=Replay(file=tmp_path / "windows"))
    setup = Setup("restart", "PassportVerify", router, NEIGHBOR=LEGACY)
    state = setup.state()
    play(engine, setup, [packet(1, 0)], tmp_path, [START])
    setup.outcomes([packet(1, 0)], [START], state)
    state.replay = state.replay.restarted()
    frames = [packet(2, 0), packet(1, 88), packet(1, 89), packet(1, 1 << 30), packet(1, (1 << 31) + 5)]
    times = [START + 5000 * MS] + [START + 6100 * MS] * 4
    outcomes = setup.outcomes(frames, times, state)
    assert [outcome.reason for outcome in outcomes] == [OK, STALE, OK, OK, OK]
    assert_agreement(range(5), frames, outcomes, *play(engine, setup, frames, tmp_path, times))
