"""Every engine gives the model's reasons, outputs and bytes: on the corpus, and on random frames."""

from functools import cache
from random import Random

import pytest

from passgate.wire.verdicts import SPARED_REASONS
from support.engines import ENGINES, engine_or_skip
from vectors.corpus import (
    BY_SETUP,
    CORPUS,
    admitting,
    coding,
    edges,
    lapsing,
    replaying,
    setups,
    sparing,
    stamping,
    verifying,
)
from vectors.mutation import SEED, journeys, mutated
from vectors.runner import assert_agreement, assert_plays_as_the_model

FRAMES = 2000

# Each set-up, and the stage of a journey from which it gets its random frames.
RANDOM = {
    setups.CAPTURE: 0,
    setups.FROM_HOST: 0,
    setups.STAMP: 0,
    stamping.SMALL: 0,
    stamping.UNUSUAL: 0,
    setups.IN_TRANSIT: 1,
    setups.AT_LAST: 2,
    setups.AT_DESTINATION: 3,
    verifying.PAPER_FRAGMENTS: 3,
    verifying.NO_KEY: 3,
    setups.STRIP: 4,
    setups.CLASSIFY: 4,
    setups.REPAIR: None,
    edges.INWARD: None,
    edges.GTSM: None,
    replaying.NUMBERING: 0,
    replaying.TRANSIT_FILTER: None,
    replaying.DESTINATION_FILTER: None,
    replaying.FULL_AT_DESTINATION: None,
    coding.CODE: None,
    coding.UNCODE: None,
    admitting.ADMIT: None,
}
RANDOM |= {
    in_mode: RANDOM.get(setup, 2)
    for mode in sparing.MODES
    for setup, in_mode in sparing.IN_MODE[mode].items()
    if setup not in (setups.CLASSIFY, verifying.NO_KEY, verifying.FROM_SOURCE, verifying.PAPER_FRAGMENTS)
}
RANDOM |= {
    lapsing.LAPSED[setup]: RANDOM.get(setup, 2)
    for setup in (setups.AT_LAST, setups.AT_DESTINATION, verifying.NO_CUSTOMERS)
}


@cache
def stages():
    return journeys(Random(SEED), FRAMES // 4)


@cache
def random_frames(setup):
    """The journey's frames as they are, then mutations of them and of the element's vectors."""
    rng = Random(f"{SEED} {setup}")
    # The other modes share all but their last step with `enforce`, so fewer frames do.
    lenient = getattr(setup.router, "mode", "enforce") != "enforce" or setup in lapsing.LAPSED.values()
    share = 4 if lenient else 1
    intact = [] if RANDOM[setup] is None else stages()[RANDOM[setup]][::share]
    vectors = [v.frame for v in CORPUS if v.setup.element == setup.element and len(v.frame) < 2000]
    own = [v.frame for v in BY_SETUP[setup] if len(v.frame) < 2000]
    pools = [pool for pool in (intact, vectors, own) if pool]
    count = FRAMES // share - len(intact)
    frames = intact + [mutated(rng, rng.choice(rng.choice(pools))) for _ in range(count)]
    return frames, modelled(setup, frames)


def modelled(setup, frames, times=None):
    """The model's outcomes, and its state after them."""
    state = setup.state()
    return setup.outcomes(frames, times, state), state


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("setup", BY_SETUP, ids=str)
def test_corpus(name, setup, tmp_path):
    vectors = BY_SETUP[setup]
    frames, times = [vector.frame for vector in vectors], [vector.time for vector in vectors]
    engine, labels = engine_or_skip(name), [vector.description for vector in vectors]
    assert_plays_as_the_model(engine, setup, frames, tmp_path, labels, modelled(setup, frames, times), times)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("setup", RANDOM, ids=str)
def test_random_frames(name, setup, tmp_path):
    engine = engine_or_skip(name)
    frames, expected = random_frames(setup)
    labels = [f"frame {n}, seed {SEED}" for n in range(len(frames))]
    assert_plays_as_the_model(engine, setup, frames, tmp_path, labels, expected)


def test_random_frames_reach_the_late_checks():
    reached = {outcome.reason for setup in RANDOM for outcome in random_frames(setup)[1][0]}
    assert {vector.reason for vector in CORPUS} - reached <= {"fragment_unstamped", "unconfirmed"}


@pytest.mark.parametrize("mode", sparing.MODES)
def test_random_frames_are_spared_for_every_reason(mode):
    played = (random_frames(setup)[1][0] for setup in sparing.IN_MODE[mode].values() if setup in RANDOM)
    assert {it.reason for outcomes in played for it in outcomes if it.spared} == SPARED_REASONS


@pytest.mark.parametrize("fault", ["reason", "bytes", "output", "extra frame", "extra reason"])
def test_the_comparison_notices(fault):
    frame = next(vector.frame for vector in BY_SETUP[setups.FROM_HOST] if vector.reason == "source_ok")
    given = (["a frame"], [frame], [setups.FROM_HOST.model()(frame)])
    assert_agreement(*given, ["source_ok"], [[frame], []])
    reasons, outputs = {
        "reason": (["host_shim"], [[frame], []]),
        "bytes": (["source_ok"], [[frame + b"\0"], []]),
        "output": (["source_ok"], [[], [frame]]),
        "extra frame": (["source_ok"], [[frame], [frame]]),
        "extra reason": (["source_ok"] * 2, [[frame], []]),
    }[fault]
    with pytest.raises(AssertionError):
        assert_agreement(*given, reasons, outputs)
