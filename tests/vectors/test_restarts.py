"""A verifier that stops and starts again, with its windows in a file and without."""

import pytest

from support.engines import ENGINES, engine_or_skip
from vectors.packets import stamped, udp
from vectors.runner import assert_agreement, play
from vectors.vector import Setup
from vectors.world import LEGACY, MS, SOURCE, START, TRANSIT, VERSIONS, Replay, Router

OK, STALE, DUPLICATE = "transit_ok", "replay_stale", "replay_duplicate"

# Each process: its keys' generation; then each packet's interval, counter, and reasons with a file and without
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
