"""Every engine gives the model's reasons, outputs and bytes: on the corpus, and on random frames."""

from functools import cache
from random import Random

import pytest

from support.engines import ENGINES, engine_or_skip
from vectors.corpus import BY_SETUP, CORPUS, admitting, coding, edges, replaying, setups, stamping, verifying
from vectors.mutation import SEED, journeys, mutated
from vectors.runner import assert_agreement, play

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


@cache
def stages():
    return journeys(Random(SEED), FRAMES // 4)


@cache
def random_frames(setup):
    """The journey's frames as they are, then mutations of them and of the element's vectors."""
    rng = Random(f"{SEED} {setup}")
    intact = [] if RANDOM[setup] is None else stages()[RANDOM[setup]]
    vectors = [v.frame for v in CORPUS if v.setup.element == setup.element and len(v.frame) < 2000]
    own = [v.frame for v in BY_SETUP[setup] if len(v.frame) < 2000]
    pools = [pool for pool in (intact, vectors, own) if pool]
    frames = intact + [mutated(rng, rng.choice(rng.choice(pools))) for _ in range(FRAMES - len(intact))]
    return frames, setup.outcomes(frames)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("setup", BY_SETUP, ids=str)
def test_corpus(name, setup, tmp_path):
    vectors = BY_SETUP[setup]
    frames, times = [vector.frame for vector in vectors], [vector.time for vector in vectors]
    reasons, outputs = play(engine_or_skip(name), setup, frames, tmp_path, times)
    labels = [vector.description for vector in vectors]
    assert_agreement(labels, frames, setup.outcomes(frames, times), reasons, outputs)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("setup", RANDOM, ids=str)
def test_random_frames(name, setup, tmp_path):
    engine = engine_or_skip(name)
    frames, outcomes = random_frames(setup)
    reasons, outputs = play(engine, setup, frames, tmp_path)
    assert_agreement([f"frame {n}, seed {SEED}" for n in range(FRAMES)], frames, outcomes, reasons, outputs)


def test_random_frames_reach_the_late_checks():
    reached = {outcome.reason for setup in RANDOM for outcome in random_frames(setup)[1]}
    assert {vector.reason for vector in CORPUS} - reached <= {"fragment_unstamped", "unconfirmed"}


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
