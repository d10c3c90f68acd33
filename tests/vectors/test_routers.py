"""Passport, replay suppression and FPAC in one config: three routers, and a hostile network between them."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

import pytest

from support.engines import ENGINES, engine_or_skip
from vectors import world as w
from vectors.mutation import SEED, mutated
from vectors.packets import fragment, udp
from vectors.reservations import PROFILES, Table, reservation, sender
from vectors.runner import assert_agreement, play_chain
from vectors.vector import Setup
from vectors.world import DESTINATION, LAST, LEGACY, MS, SOURCE, START, TRANSIT, US, Replay, Router

PACKETS = 600
RESERVATIONS = [
    reservation(v, host, profile=profile, attached=attached, rate=60_000, senders=2, tag=1, count=1000)
    for v in w.VERSIONS
    for host, (profile, attached) in enumerate(product(PROFILES, (False, True)), 10)
]
SENDING = Table(tuple(replace(terms, send=terms.number % 2, rate=10**9) for terms in RESERVATIONS))
CHECKING = Table(tuple(RESERVATIONS))


def chain(*elements):
    return [Setup(element, element, state, **arguments) for element, state, arguments in elements]


def routers(replay):
    source = Router(SOURCE, sequence=True)
    transit, destination = (Router(asn, sequence=True, replay=replay) for asn in (TRANSIT, DESTINATION))
    return {
        "source": chain(
            ("PassportSourceCheck", source, {}),
            ("FpacStamp", SENDING, {}),
            ("PassportStamp", source, {}),
            ("FpacClassify", SENDING, {}),
        ),
        "transit": chain(
            ("PassportVerify", transit, {"NEIGHBOR": LEGACY}),
            ("FpacStamp", CHECKING, {}),
            ("PassportStamp", transit, {}),
            ("FpacClassify", CHECKING, {}),
        ),
        "destination": chain(
            ("PassportVerify", destination, {"NEIGHBOR": LAST}),
            ("PassportRepair", destination, {}),
            ("PassportStrip", destination, {}),
            ("FpacClassify", SENDING, {}),
            ("FpacStrip", SENDING, {}),
        ),
    }


def through(setups, stream):
    """The model's run of (time, frame) pairs: each element's frames and outcomes, and what is forwarded."""
    states, steps = {}, []
    for setup in setups:
        state = states.setdefault(type(setup.router), setup.state())
        times, frames = zip(*stream, strict=True)
        outcomes = setup.outcomes(frames, times, state)
        steps.append((frames, outcomes))
        # Where output 1 is left unconnected, these elements send its packets to output 0.
        onward = (0, 1) if setup.element in ("PassportVerify", "PassportStrip", "FpacClassify") else (0,)
        pairs = zip(times, outcomes, strict=True)
        stream = [(t, data) for t, outcome in pairs for output, data in outcome.emitted if output in onward]
    return steps, stream


@cache
def hosts():
    """Frames of distinct sizes, some from a host without a reservation, with a pause now and then."""
    rng, now, stream = Random(SEED), START, []
    for n in range(PACKETS):
        now += rng.choice((0, 1, 300, 2000, 9000)) * US + (500 * MS if n % 200 == 199 else 0)
        terms = rng.choice(RESERVATIONS)
        v = terms.source.version
        host = sender(terms) if rng.random() < 0.8 else w.address(SOURCE, v, 99)
        stream.append((now, udp(v, host, size=100 + n) if n % 5 else fragment(v, host, data=100 + n)))
    return stream


def attacked(rng, stream):
    """Loses, delays, copies and changes packets."""
    arrivals = []
    for time, data in stream:
        for _ in range(rng.choice((0, 1, 1, 1, 2, 3))):
            delay = rng.randrange(rng.choice((1, 50_000, 50_000, 400_000))) * US
            arrivals.append((time + delay, mutated(rng, data) if rng.random() < 0.2 else data))
    return sorted(arrivals)


@cache
def journey(replay):
    rng, stream, stops = Random(SEED), hosts(), {}
    for name, setups in routers(replay).items():
        steps, forwarded = through(setups, stream)
        stops[name] = (setups, stream, steps)
        stream = attacked(rng, forwarded)
    return stops


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("replay", [Replay(), None], ids=["suppression", "no suppression"])
@pytest.mark.parametrize("stop", routers(None))
def test_a_router_with_everything(name, replay, stop, tmp_path):
    engine = engine_or_skip(name)
    setups, stream, steps = journey(replay)[stop]
    times, frames = zip(*stream, strict=True)
    traces, outputs = play_chain(engine, setups, frames, tmp_path, times)
    assert traces == [[outcome.reason for outcome in outcomes] for _, outcomes in steps]
    frames, outcomes = steps[-1]
    assert_agreement([f"seed {SEED}"] * len(frames), frames, outcomes, traces[-1], outputs)


def test_the_attack_meets_every_defence():
    def reasons(replay):
        return {outcome.reason for _, outcomes in journey(replay)["transit"][2] for outcome in outcomes}

    suppressed = {"replay_stale", "replay_duplicate"}
    assert suppressed | {"bad_transit_mac", "fpac_ok", "fpac_forged", "fpac_over_rate"} <= reasons(Replay())
    assert reasons(None) & (suppressed | {"fpac_replayed"}) == {"fpac_replayed"}


@pytest.mark.parametrize(("replay", "unreserved_copies"), [(Replay(), 1), (None, 2)])
def test_doubled_packets_arrive_as_they_were_sent(replay, unreserved_copies):
    """FPAC alone stops the copies of reserved packets, and suppression those of all."""
    setups = routers(replay)
    _, sent = through(setups["source"], hosts())
    steps, delivered = through(setups["destination"], [pair for pair in sent for _ in range(2)])
    reserved = [outcome.reason == "fpac_stamped" for outcome in journey(replay)["source"][2][1][1]]
    expected = {
        pair: 1 if coded else unreserved_copies for pair, coded in zip(hosts(), reserved, strict=True)
    }
    assert Counter(delivered) == expected
    assert sum(outcome.reason == "fpac_ok" for outcome in steps[3][1]) == sum(reserved) > PACKETS / 2
