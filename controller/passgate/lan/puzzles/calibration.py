"""What puzzles cost on this machine. An attacker runs the fastest code, so the times are the C++ core's."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from passgate.bundle import BUNDLE
from passgate.errors import UserError
from passgate.wire.lan.puzzle import FACTORS, HASH_BITS, Scheme

PROGRAM = BUNDLE / "bin" / "passgate-bench-puzzles"


@dataclass(frozen=True)
class Cost:
    difficulty: int
    solve_seconds: float
    verify_seconds: float


def time_core(rounds: int, peers: bool) -> dict[str, list[float]]:
    """The nanoseconds of processor time that each task took, in each round."""
    if not PROGRAM.exists():
        raise UserError(f"{PROGRAM} is missing: build it with `make`")
    command = [str(PROGRAM), str(rounds), "peers" if peers else "alone"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise UserError(done.stderr.strip() or f"{PROGRAM.name} ended with status {done.returncode}")
    times: dict[str, list[float]] = json.loads(done.stdout)
    return times


def measure() -> dict[Scheme, list[Cost]]:
    seconds = {name: statistics.median(times) / 1e9 for name, times in time_core(3, peers=False).items()}
    return {
        Scheme.SQRT: [Cost(n, seconds[f"mueller-{n}"], seconds[f"verify-{n}"]) for n in FACTORS],
        Scheme.HASH: [Cost(n, 2**n * seconds["hash-try"], seconds["hash-verify"]) for n in HASH_BITS],
    }


def choose(costs: Sequence[Cost], seconds: float) -> Cost:
    """The easiest that takes so long, or else the hardest."""
    return next((cost for cost in costs if cost.solve_seconds >= seconds), costs[-1])
