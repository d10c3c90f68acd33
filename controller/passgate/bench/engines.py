"""Times whole engines on packets from memory, and builtin as it loads and holds the tables."""

import statistics
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.bench import engine_tables, workload
from passgate.bench.findings import Figure, Findings, Row
from passgate.bench.subject import Subject, expect, installed_engines, running, state_with_tables, wait_for
from passgate.dataplane.engines import quote
from passgate.lab.results import claim

# Every engine runs the same text. A device can only pull, so all forwarding in Click crosses a queue. Bursts
# make that faster on Click too, and no Counter is used, because Click's reads the clock for each packet.
_FORWARD = "queue :: Queue -> Unqueue(BURST 32) -> end :: Discard"
_GRAPHS = {
    "read": "end :: Discard",
    "forward": _FORWARD,
    "verify": f"verify :: PassportVerify(passport, NEIGHBOR {workload.NEIGHBOR}) -> {_FORWARD}",
}


def measure(quick: bool) -> Findings:
    scale, packets, rounds = (0.02, 1 << 18, 3) if quick else (1, 1 << 21, 11)
    findings = Findings()
    with TemporaryDirectory(prefix="passgate-") as directory:
        load = workload.write(Path(directory), scale, packets)
        times = _time_engines(load, rounds, findings)
        findings.rows += [Row.of(f"memory-{name}", values) for name, values in times.items()]
        _compare_with_click(times, quick, findings)
        engine_tables.measure_into(findings, load, scale, quick)
    if quick:
        findings.left_out["engine targets"] = "they are for the full tables, which --quick does not load"
    return findings


def _time_engines(load: workload.Workload, rounds: int, findings: Findings) -> dict[str, list[float]]:
    with ExitStack() as stack:
        subjects = {
            (engine.name, work): stack.enter_context(running(engine, _config(work, load, rounds)))
            for engine in installed_engines(findings, "packets from memory")
            for work in _GRAPHS
        }
        times: dict[str, list[float]] = {}
        for number in range(rounds):
            for (engine_name, work), subject in subjects.items():
                name = f"{engine_name}-{work}"
                times.setdefault(name, []).append(_time_round(name, work, subject, f"source{number}", load))
        return times


def _config(work: str, load: workload.Workload, rounds: int) -> str:
    """Each round has a source of its own, so that one start and one loading of the tables serve them all."""
    graph = _GRAPHS[work]
    source = f"FromDump({quote(load.capture)}, ACTIVE false) -> Unqueue(BURST 32) -> {graph.split()[0]}"
    state = state_with_tables(load) if work == "verify" else ""
    return ";\n".join([state + graph, *(f"source{number} :: {source}" for number in range(rounds)), ""])


def _time_round(name: str, work: str, subject: Subject, source: str, load: workload.Workload) -> float:
    packets = passed = sum(load.reasons.values())
    before = subject.cpu_ns()
    subject.control.write(f"{source}.active", "true")
    wait_for(name, lambda: subject.number(f"{source}.count") == packets)
    wait_for(name, lambda: work == "read" or subject.number("queue.length") == 0)
    took = subject.cpu_ns() - before

    if work == "verify":
        expect(f"{name}'s reasons", subject.reasons("verify"), load.reasons)
        subject.control.write("verify.reset")
        passed = load.reasons["destination_ok"]
    expect(f"{name}'s packets at the end", subject.number("end.count"), passed)
    subject.control.write("end.reset_counts")
    return took / packets


def _compare_with_click(times: dict[str, list[float]], quick: bool, findings: Findings) -> None:
    if "click-forward" not in times:
        return
    ratios = {}
    for work in ("read", "forward"):
        pairs = zip(times[f"click-{work}"], times["builtin-verify"], strict=True)
        ratios[work] = statistics.median(click / builtin for click, builtin in pairs)
        findings.figures.append(Figure(f"builtin-verify-over-click-{work}", round(ratios[work], 2), "times"))
    if not quick:
        name = "from memory, builtin's verifying over Click's forwarding"
        findings.claims.append(claim(name, ratios["forward"], ">=", 1))
