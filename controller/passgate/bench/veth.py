"""Times a real external port between two veth pairs, beside plain forwarding by its engine and by Linux."""

import os
import statistics
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.bench import wiring, workload
from passgate.bench.findings import Figure, Findings, Row
from passgate.bench.subject import Subject, expect, installed_engines, state_with_tables
from passgate.dataplane.engines import Engine
from passgate.lab.results import claim

_WINDOW = 128  # the generator's; it sends a marker after each
_PROBES = 128  # in each round


@dataclass(frozen=True)
class _Plan:
    scale: float
    rounds: int
    frames: int  # in each round, with its probes. No frame is sent twice


_FULL = _Plan(scale=1, rounds=32, frames=1 << 14)
_QUICK = _Plan(scale=0.02, rounds=4, frames=1 << 12)


@dataclass
class _Case:
    name: str
    namespace: wiring.Namespace
    engine: Subject | None = None  # without one, Linux forwards
    verifies: bool = False
    times: list[float] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    delays: list[int] = field(default_factory=list)


def measure(quick: bool) -> Findings:
    if obstacle := wiring.obstacle():
        return Findings(left_out={"veth": obstacle})
    plan = _QUICK if quick else _FULL
    findings = Findings()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="passgate-")))
        load = workload.write(directory, plan.scale, plan.rounds * plan.frames)
        linux = _Case("veth-kernel-forward", stack.enter_context(wiring.linux_router()))
        pairs = {it.name: _start(stack, it, load) for it in installed_engines(findings, "veth")}
        cases = [case for pair in pairs.values() for case in pair]
        for number in range(plan.rounds):
            first, count = number * plan.frames, plan.frames - _PROBES
            alone = linux.namespace.send("flood", load.capture, first, count).cpu_ns
            _time_linux(linux, load, first, count, alone)
            for case in cases[:: -1 if number % 2 else 1]:
                _time_engine(case, load, first, count, alone)
        for case in [linux, *cases]:
            _check(case, load, plan)
            _report(case, findings)

    for name, (forward, verify) in pairs.items():
        # A difference of two times, which noise can make negative, and so no row.
        findings.figures.append(
            Figure(f"veth-{name}-arrival", round(statistics.median(forward.arrivals)), "ns")
        )
        share = statistics.median(a / b for a, b in zip(forward.times, verify.times, strict=True))
        findings.figures.append(
            Figure(f"veth-{name}-verify-share", round(share, 3), "of its forwarding rate")
        )
        if name == "builtin" and not quick:
            findings.claims.append(
                claim("through veth, builtin's verifying over its forwarding", share, ">=", 0.9)
            )
    if quick:
        findings.left_out["veth target"] = "it is for the full tables, which --quick does not load"
    return findings


def _start(stack: ExitStack, engine: Engine, load: workload.Workload) -> tuple[_Case, _Case]:
    def case(work: str, text: str) -> _Case:
        namespace, subject = stack.enter_context(wiring.engine_router(engine, text))
        # Under this policy a frame's arrival does not interrupt the generator, so a whole window waits.
        os.sched_setscheduler(subject.process.pid, os.SCHED_BATCH, os.sched_param(0))
        return _Case(f"veth-{engine.name}-{work}", namespace, subject, work == "verify")

    return case("forward", wiring.FORWARD), case("verify", state_with_tables(load) + wiring.VERIFY)


def _time_linux(case: _Case, load: workload.Workload, first: int, count: int, alone: int) -> None:
    """Linux forwards a frame within the sender's system call, so its cost is what that call gains."""
    send = case.namespace.send
    case.times.append((send("flood", load.capture, first, count, wiring.TO_LINUX).cpu_ns - alone) / count)
    case.delays += send("probes", load.capture, first + count, _PROBES, wiring.TO_LINUX).delays_ns


def _time_engine(case: _Case, load: workload.Workload, first: int, count: int, alone: int) -> None:
    assert case.engine
    before = case.engine.cpu_ns()
    sent = case.namespace.send("windows", load.capture, first, count)
    case.times.append((case.engine.cpu_ns() - before) / count)
    case.arrivals.append((sent.cpu_ns - alone) / count)
    case.delays += case.namespace.send("probes", load.capture, first + count, _PROBES).delays_ns


def _check(case: _Case, load: workload.Workload, plan: _Plan) -> None:
    passed = plan.rounds * plan.frames
    if case.engine and case.verifies:
        expect(f"{case.name}'s reasons", case.engine.reasons("port/verify"), load.reasons)
        passed = load.reasons["destination_ok"]
    markers = plan.rounds * (plan.frames - _PROBES) // _WINDOW if case.engine else 0
    expect(f"{case.name}'s frames at the sink", case.namespace.frames_into("load-sink") - markers, passed)


def _report(case: _Case, findings: Findings) -> None:
    findings.rows.append(Row.of(case.name, case.times))
    percentiles = statistics.quantiles(case.delays, n=100)
    for name, delay in (("median", percentiles[49]), ("p99", percentiles[98])):
        findings.figures.append(Figure(f"{case.name}-latency-{name}", round(delay / 1000, 1), "us"))
