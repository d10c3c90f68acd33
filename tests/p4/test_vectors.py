"""bmv2 gives the model's reasons, outputs and bytes, on the Click engines' vectors and random frames."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from p4.mirror import LEFT_OUT, PORT, assert_mirrors, checkable, entries_of, is_mirrored, play
from passgate.wire import model
from vectors import test_engines, test_routers
from vectors.corpus import BY_SETUP, admitting, setups
from vectors.mutation import SEED, mutated
from vectors.reservations import Table
from vectors.vector import Setup
from vectors.world import Replay

pytestmark = pytest.mark.upstream


@pytest.mark.parametrize("setup", list(filter(is_mirrored, BY_SETUP)), ids=str)
def test_corpus(switch, setup):
    vectors = BY_SETUP[setup]
    frames, times, labels = zip(*((v.frame, v.time, v.description) for v in vectors), strict=True)
    reasons = assert_mirrors(switch, checkable(setup), frames, times, labels)
    if setup.element in ("PassportVerify", "FpacClassify"):
        assert switch.reasons(PORT) == Counter(reasons)
    if setup is not admitting.ADMIT:
        assert all(r in (v.reason, *LEFT_OUT) for r, v in zip(reasons, vectors, strict=True))
    else:
        assert set(reasons) >= {v.reason for v in vectors} - {"fpac_jump"}


@pytest.mark.parametrize("setup", list(filter(is_mirrored, test_engines.RANDOM)), ids=str)
def test_random_frames(switch, setup):
    frames, _ = test_engines.random_frames(setup)
    reasons = assert_mirrors(switch, checkable(setup), frames)
    assert sum(reason not in LEFT_OUT for reason in reasons) > len(frames) * 0.8


@pytest.mark.parametrize("replay", [Replay(), None], ids=["suppression", "no suppression"])
@pytest.mark.parametrize("stop", ["transit", "destination"])
def test_a_hostile_network(switch, replay, stop):
    """Packets that are lost, delayed, copied and changed."""
    chain, stream, _ = test_routers.journey(replay)[stop]
    times, frames = zip(*stream, strict=True)
    reasons = assert_mirrors(switch, chain[0], frames, times)
    assert ({"replay_stale", "replay_duplicate"} <= set(reasons)) == bool(replay)


def test_reservations_in_a_hostile_network(switch):
    _, stream, _ = test_routers.journey(None)["transit"]
    times, frames = zip(*stream, strict=True)
    table = Table(tuple(replace(terms, rate=30_000) for terms in test_routers.RESERVATIONS))
    reasons = assert_mirrors(switch, checkable(Setup("fpac", "FpacClassify", table)), frames, times)
    assert {"fpac_ok", "fpac_replayed", "fpac_over_rate"} <= set(reasons)


@pytest.mark.parametrize(("setup", "stage"), [(setups.AT_LAST, 2), (setups.AT_DESTINATION, 3)], ids=str)
def test_stripping_in_the_same_pass(switch, setup, stage):
    rng, intact = Random(SEED), test_engines.stages()[stage]
    frames = intact + [mutated(rng, frame) for frame in intact]
    switch.put(entries_of(setup, strips="all"))
    state, stripped = setup.state(), set()
    verify = setup.model(state)
    for frame, result in zip(frames, play(switch, frames), strict=True):
        if result.reason in LEFT_OUT:
            assert LEFT_OUT[result.reason](frame, setup)
            continue
        first = verify(frame)
        expected = (2, None, first.reason, None, frame)
        if first.verdict != "dropped":
            second = model.strip(first.emitted[0][1], state)
            expected = (second.emitted[0][0], None, first.reason, second.reason, second.emitted[0][1])
        assert result == expected, frame.hex()
        stripped.add(result.strip_reason)
    assert "decapsulated" in stripped
