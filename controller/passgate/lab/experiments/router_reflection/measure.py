"""Runs the requests, the TCP flow and the attack, and records what happened."""

import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

from passgate.lab.experiment import Run
from passgate.lab.experiments.router_reflection import judge
from passgate.lab.experiments.router_reflection.scenario import (
    DEFENCES,
    STEPS_PER_SECOND,
    ReflectionScenario,
    Step,
    Trial,
)
from passgate.lab.experiments.settings import REFLECTOR_PORT, SETTLE_SECONDS, SPARE_SECONDS, TCP_PORT
from passgate.lab.job import Job
from passgate.lab.lab import Lab
from passgate.lab.topology import load_topology
from passgate.lab.traffic import goodput, numbered, replay, tcp

REFLECTORS = ["V1", "V2", "V3"]


def try_each_defence(scenario: ReflectionScenario, run: Run) -> list[Trial]:
    """Stops at a failed calibration: nothing that came after it would mean anything."""
    seconds = scenario.quick_seconds if run.quick else scenario.full_seconds
    suppressing = load_topology("router-reflection").with_rate(("R1", "R2"), scenario.bottleneck)
    passport = suppressing.without_replay_suppression()
    topologies = {"none": passport.without_keys(), "passport": passport, "suppression": suppressing}
    run.expect(len(DEFENCES))
    trials: list[Trial] = []
    for defence, title in DEFENCES.items():
        with (
            run.lab(topologies[defence]) as lab,
            run.step(f"{title}: {seconds} s calm, {seconds} s attacked"),
        ):
            trials.append(_measure(lab, scenario, defence, seconds, run.seed))
        if not judge.calibrated(trials, scenario):
            break
    return trials


def _measure(lab: Lab, scenario: ReflectionScenario, defence: str, seconds: int, seed: int) -> Trial:
    target, limit = lab.address("T"), 2 * seconds + SPARE_SECONDS
    with lab.counting("R4", "to_R3/verify") as r4_reasons, ExitStack() as jobs:
        reflector = partial(lab.listener, seconds=limit, amplification=scenario.amplification)
        reflectors = [
            jobs.enter_context(reflector(it, numbered.receive, REFLECTOR_PORT)) for it in REFLECTORS
        ]
        attacker = jobs.enter_context(_attacker(lab, scenario, seconds, limit, seed))
        client = jobs.enter_context(_client(lab, scenario, 2 * seconds, limit, seed))
        receiver = jobs.enter_context(lab.listener("T", goodput.receive, TCP_PORT, seconds=limit))
        jobs.enter_context(lab.job("S", tcp.send_bulk, seconds=limit, target=target, port=TCP_PORT))

        attack_start = time.monotonic() + SETTLE_SECONDS + seconds
        client.cue(attack_start - seconds)
        attacker.cue(attack_start)
        attack, requests_sent = attacker.wait(), client.wait()
        time.sleep(SETTLE_SECONDS)
        reads = receiver.stop()
        arrivals = [arrival for job in reflectors for arrival in job.stop()]

    def step_of(moment: float) -> int:
        return int((moment - attack_start) * STEPS_PER_SECOND // 1)

    bits: Counter[int] = Counter()
    for moment, size in reads:
        bits[step_of(moment)] += 8 * size
    seen: set[int] = set()
    copies: Counter[int] = Counter()
    for serial, moment in arrivals:
        copies[step_of(moment)] += serial in seen
        seen.add(serial)
    steps = range(-seconds * STEPS_PER_SECOND, seconds * STEPS_PER_SECOND)
    return Trial(
        defence=defence,
        steps=[Step(step / STEPS_PER_SECOND, bits[step] * STEPS_PER_SECOND, copies[step]) for step in steps],
        requests_sent=requests_sent,
        requests_arrived=len(seen),
        replays_arrived=copies.total(),
        attacker=attack,
        r4_reasons=dict(r4_reasons),
    )


def _client(lab: Lab, scenario: ReflectionScenario, seconds: int, limit: float, seed: int) -> Job[int]:
    return lab.job(
        "T",
        numbered.send,
        seconds=limit,
        targets=[lab.address(host) for host in REFLECTORS],
        port=REFLECTOR_PORT,
        size=scenario.request_bytes,
        per_second=scenario.requests_per_second,
        count=scenario.requests_per_second * seconds,
        seed=seed,
    )


def _attacker(
    lab: Lab, scenario: ReflectionScenario, seconds: int, limit: float, seed: int
) -> Job[dict[str, float]]:
    return lab.job(
        "R3",
        replay.replay,
        seconds=limit,
        device=lab.layout.node("R3").port("R4").device,
        per_second=scenario.replays_per_second,
        count=scenario.replays_per_second * seconds,
        late_seconds=scenario.late_seconds,
        late_share=scenario.late_share,
        altered_share=scenario.altered_share,
        seed=seed,
    )
