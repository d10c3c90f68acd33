"""The part of the suite `engines` that loads tables into builtin: time, memory, and traffic meanwhile."""

import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.bench import wiring, workload
from passgate.bench.findings import Figure, Findings
from passgate.bench.subject import Subject, expect, running, state_with_tables, wait_for
from passgate.dataplane.click import chunks
from passgate.dataplane.engines import find_engine
from passgate.lab.results import claim

_ROUNDS = 5
_PACKETS_PER_SECOND = 100_000
_MOST_FRAMES = 1 << 18
_OWN_PREFIXES = workload.STATE.count("/")
_FATES = ("count", "kernel_drops")


class _Tables:
    """A full replacement, cut into writes as the controller cuts it."""

    def __init__(self, load: workload.Workload) -> None:
        self._writes: list[tuple[str, str]] = []
        self._sizes = {}
        for handler, count, path in (
            ("routes", "route_count", load.routes),
            ("keys", "peer_count", load.keys),
        ):
            lines = path.read_text().splitlines(keepends=True)
            self._writes += [(handler, chunk) for chunk in chunks(["clear\n", *lines])]
            self._sizes[count] = len(lines)
        self._sizes["route_count"] += _OWN_PREFIXES

    def load_into(self, subject: Subject) -> float:
        """Returns the longest that the engine worked on one request, and so did not forward, in seconds."""
        longest = 0
        for handler, data in [*self._writes, ("commit", "")]:
            before = subject.cpu_ns()
            subject.control.write(f"passport.{handler}", data)
            longest = max(longest, subject.cpu_ns() - before)
        expect("the tables' sizes", {it: subject.number(f"passport.{it}") for it in self._sizes}, self._sizes)
        return longest / 1e9


def measure_into(findings: Findings, load: workload.Workload, scale: float, quick: bool) -> None:
    tables = _Tables(load)
    with TemporaryDirectory(prefix="passgate-") as directory:
        tenth = _Tables(workload.write(Path(directory), scale / 10, workload.FORGED_ONE_IN))
    rounds = [(_seconds_to_load(tenth), _seconds_to_load(tables)) for _ in range(_ROUNDS)]
    growth = statistics.median(whole / part for part, whole in rounds)
    for name, times in zip(("engine-load-tenth", "engine-load"), zip(*rounds, strict=True), strict=True):
        findings.figures.append(Figure(name, round(statistics.median(times), 3), "s"))

    with running(find_engine("builtin"), state_with_tables(load)) as subject:
        at_start = subject.megabytes("VmRSS")
        # The second time shows whether what the first one freed is used again.
        pause = max(tables.load_into(subject) for _ in range(2))
        at_end, peak = subject.megabytes("VmRSS"), subject.megabytes("VmHWM")
    findings.figures += [
        Figure("engine-memory", round(at_start), "MB"),
        Figure("engine-memory-after-replacing", round(at_end), "MB"),
        Figure("engine-memory-peak", round(peak), "MB"),
        Figure("engine-longest-pause", round(pause * 1000, 1), "ms"),
    ]
    claims = [
        claim("the engine's time for ten times the tables", growth, "<=", 12),
        claim("the engine's peak memory while its tables are replaced, in MB", peak, "<", 256),
    ]

    if obstacle := wiring.obstacle():
        findings.left_out["traffic while the tables are replaced"] = obstacle
    else:
        sent, lost, seconds = replace_under_traffic(tables, load)
        findings.figures += [
            Figure("engine-packets-while-replacing", sent, "packets"),
            Figure("engine-rate-while-replacing", round(sent / seconds), "packets/s"),
            Figure("engine-lost-while-replacing", lost, "packets"),
        ]
        claims.append(claim("packets lost while the engine's tables are replaced", lost, "=", 0))
    if not quick:
        findings.claims += claims


def _seconds_to_load(tables: _Tables) -> float:
    text = f"require(passgate); passport :: PassportState({workload.STATE});"
    with running(find_engine("builtin"), text) as subject:
        before = subject.cpu_ns()
        tables.load_into(subject)
        return (subject.cpu_ns() - before) / 1e9


def replace_under_traffic(tables: _Tables, load: workload.Workload) -> tuple[int, int, float]:
    """How many frames were sent, how many good ones did not come through, and the seconds that it took."""
    text = state_with_tables(load) + wiring.VERIFY
    with wiring.engine_router(find_engine("builtin"), text) as (namespace, subject):
        frames = min(_MOST_FRAMES, sum(load.reasons.values()))
        core = min(os.sched_getaffinity(0))
        with namespace.generator(
            core, "paced", load.capture, 0, frames, f"RATE={_PACKETS_PER_SECOND}"
        ) as sender:
            wait_for("traffic", lambda: sender.poll() is not None or namespace.frames_into("wire") > 0)
            start = time.monotonic()
            tables.load_into(subject)
            time.sleep(0.1)  # the new tables must see traffic too
            sent = wiring.finish(sender).sent
            seconds = time.monotonic() - start

        device = "port/from_wire/device"
        wait_for("the last frames", lambda: sent == sum(subject.number(f"{device}.{it}") for it in _FATES))
        wait_for("the queue to empty", lambda: subject.number("port/to_linux/queue.length") == 0)
        # The sink alone would not do: a frame that met half a table would arrive too, unverified.
        verified = subject.reasons("port/verify").get("destination_ok", 0)
        good = sent - sent // workload.FORGED_ONE_IN
        return sent, good - min(verified, namespace.frames_into("load-sink")), seconds
