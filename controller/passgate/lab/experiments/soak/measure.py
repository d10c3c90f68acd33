"""Runs the traffic, the witnesses and the faults together, and gathers what they saw."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from passgate.errors import UserError
from passgate.lab import readiness
from passgate.lab.experiment import Run
from passgate.lab.experiments.settings import DATAGRAM_PORT
from passgate.lab.experiments.soak import faults
from passgate.lab.experiments.soak.losses import JITTER_SECONDS
from passgate.lab.experiments.soak.memory import Memory
from passgate.lab.experiments.soak.scenario import (
    AFTERMATH_SECONDS,
    HOSTS,
    LEGACY_ROUTERS,
    ROUTERS,
    Evidence,
    SoakScenario,
)
from passgate.lab.job import Job
from passgate.lab.lab import Lab
from passgate.lab.layout import Peer
from passgate.lab.rundir import ENGINE_SOCKET
from passgate.lab.topology import Topology, load_topology
from passgate.lab.traffic.soak import senders, witness
from passgate.lab.traffic.soak.frames import Kind

STEP_SECONDS = 0.2
PART_SECONDS = 60


def soak(scenario: SoakScenario, run: Run) -> Evidence:
    length = scenario.quick if run.quick else scenario.full
    # Every tool is stopped when the work is done, even if faults are slow to mend.
    limit = length.seconds + 8 * faults.PATIENCE
    with run.lab(_topology(scenario)) as lab, ExitStack() as stack:
        witnesses = {router: stack.enter_context(_witness(lab, router, limit)) for router in ROUTERS}
        hosts, legacy = (
            [stack.enter_context(_sender(lab, scenario, node, limit, run.seed)) for node in nodes]
            for nodes in (HOSTS, LEGACY_ROUTERS)
        )
        attackers = [
            stack.enter_context(_attacker(lab, scenario, node, limit, run.seed))
            for node in (*HOSTS, *LEGACY_ROUTERS)
        ]
        others: list[Job[Any]] = [*attackers, *legacy]
        start = time.monotonic()
        jobs: list[Job[Any]] = [*witnesses.values(), *hosts, *others]
        for job in jobs:
            job.cue(start)
        planned = faults.plan(scenario, length.seconds, run.seed)
        saboteur, memory = faults.Saboteur(lab, planned, start, length.seconds), Memory(lab)
        _let_run(saboteur, memory, length.seconds, run)

        sent = [sum(counts) for counts in itertools.zip_longest(*(it.stop() for it in hosts), fillvalue=0)]
        for job in others:
            job.stop()
        run.say("Reading the counters")
        unmended = saboteur.unmended + _still_missing(lab)
        testimonies = {router: job.stop() for router, job in witnesses.items()}
    return Evidence(
        len(sent), length.warm_up_seconds, sent, testimonies, saboteur.faults, memory.lives, unmended
    )


def _topology(scenario: SoakScenario) -> Topology:
    topology = load_topology("soak")
    settings = {"mode": scenario.mode, "replay": scenario.replay_suppression}
    ases = [system.model_copy(update=settings if system.upgraded else {}) for system in topology.ases]
    return topology.model_copy(update={"ases": ases})


def _let_run(saboteur: faults.Saboteur, memory: Memory, seconds: int, run: Run) -> None:
    def wait(over: Callable[[], bool]) -> None:
        while not over():
            saboteur.step()
            memory.sample(saboteur.now, saboteur.out)
            time.sleep(STEP_SECONDS)

    def wait_until(moment: float) -> None:
        wait(lambda: saboteur.now >= moment)

    parts = range(0, seconds, PART_SECONDS)
    run.expect(len(parts))
    for part in parts:
        with run.step(f"Soaking: {part} of {seconds} s, {len(saboteur.faults)} faults so far"):
            wait_until(min(seconds, part + PART_SECONDS))
    wait(lambda: saboteur.done)
    wait_until(max((fault.end + AFTERMATH_SECONDS for fault in saboteur.faults), default=0))


def _still_missing(lab: Lab) -> list[str]:
    with suppress(UserError):
        readiness.wait_until_ready(lab, faults.PATIENCE)
        return []
    return list(readiness.missing(lab))


def _witness(lab: Lab, router: str, limit: float) -> Job[witness.Testimony]:
    node = lab.layout.node(router)
    return lab.job(
        node.wire_namespace,
        witness.watch,
        seconds=limit,
        engine=str(lab.directory.file(router, ENGINE_SOCKET)),
        hosts=[port.far.node.name for port in node.ports_to(Peer.HOST)],
        prefixes=[str(prefix) for prefix in node.domain.prefixes],
        jitter=JITTER_SECONDS,
    )


def _sender(lab: Lab, scenario: SoakScenario, node: str, limit: float, seed: int) -> Job[list[int]]:
    flows = itertools.product((*HOSTS, *LEGACY_ROUTERS), HOSTS, lab.layout.families)
    return lab.job(
        node,
        senders.send,
        seconds=limit,
        kind=Kind.LEGITIMATE if node in HOSTS else Kind.LEGACY,
        flows=[
            (number, lab.address(source, family), lab.address(target, family))
            for number, (source, target, family) in enumerate(flows)
            if source == node != target
        ],
        port=DATAGRAM_PORT,
        per_second=scenario.legitimate_per_second if node in HOSTS else scenario.legacy_per_second,
        seed=f"{seed} {node}",
    )


def _attacker(lab: Lab, scenario: SoakScenario, node: str, limit: float, seed: int) -> Job[int]:
    def by_host(sources: list[str]) -> dict[str, str]:
        pairs = itertools.product(zip(HOSTS, sources, strict=True), lab.layout.families)
        return {lab.address(host, family): lab.address(source, family) for (host, source), family in pairs}

    return lab.job(
        node,
        senders.attack,
        seconds=limit,
        devices=[port.device for port in lab.layout.node(node).ports],
        # A router poses as one host to the other. A host must look further for a source that is not its own.
        victims=by_host(["R2", "R2"] if node in HOSTS else list(reversed(HOSTS))),
        insiders=by_host([lab.layout.node(host).router.name for host in HOSTS]),
        per_second=scenario.hostile_per_second,
        seed=f"{seed} {node} attacker",
    )
