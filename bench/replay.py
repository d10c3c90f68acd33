"""Measures replay suppression against its plan, and fails if a claim of docs/replay.md does not hold."""

import argparse
import json
import subprocess
import sys
from datetime import timedelta
from typing import Any

from passgate.analysis.replay import DEFAULT_FALSE_POSITIVES, Plan, plan
from passgate.bundle import BUNDLE

PACKETS = 10**8
SOURCES = 80_000
LEAST_EVENTS = 200
# Clearing one default filter would take as long as hundreds of batches.
MOST_SLOWDOWN = 3


def measure(name: str, planned: Plan, settings: dict[str, str]) -> dict[str, Any]:
    words = [f"{key}={value}" for key, value in {**settings, "PACKETS": PACKETS, "SOURCES": SOURCES}.items()]
    output = subprocess.check_output([BUNDLE / "bin" / "passgate-bench-replay", *words])
    run: dict[str, Any] = json.loads(output)
    return run | {"name": name, "expected": planned.blocked.false_positives.mean * PACKETS}


def claims(defaults: dict[str, Any], tight: dict[str, Any]) -> dict[str, bool]:
    both = (defaults, tight)
    return {
        "the defaults drop under 5e-6": defaults["false_positives"] / PACKETS < DEFAULT_FALSE_POSITIVES,
        "the plan's mean is right within a factor of two": tight["expected"] >= LEAST_EVENTS
        and 1 / 2 < tight["false_positives"] / tight["expected"] < 2,
        "reordering drops nothing else": all(run["otherwise_refused"] == 0 for run in both),
        "rotations stall no batch": all(
            0 < run["rotating_batches"]["median_ns"] < MOST_SLOWDOWN * run["batches"]["median_ns"]
            for run in both
        ),
    }


def describe(run: dict[str, Any]) -> str:
    every, rotating = run["batches"], run["rotating_batches"]
    return (
        f"{run['name']}: {run['false_positives']} false positives in {PACKETS:,} packets "
        f"({run['false_positives'] / PACKETS:.2e}); the plan expects {run['expected']:.1f}\n"
        f"  batches of {run['batch_size']}: median {every['median_ns']} ns, 99.9% {every['p999_ns']} ns\n"
        f"  the {rotating['count']} with a rotation: median {rotating['median_ns']} ns, "
        f"longest {rotating['max_ns']} ns"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: .venv/bin/python bench/replay.py")
    parser.add_argument("--json", action="store_true", help="report as JSON")
    as_json = parser.parse_args().json

    element_defaults = plan(rotation=timedelta(milliseconds=150), blocks=1 << 18, hashes=11)
    least_memory = plan()
    runs = [
        measure("ReplayFilter's defaults", element_defaults, {}),
        measure("passgate replay plan", least_memory, least_memory.arguments()),
    ]
    verdicts = claims(*runs)
    if as_json:
        print(json.dumps({"runs": runs, "claims": verdicts}))
    else:
        print(*map(describe, runs), sep="\n")
        for claim, holds in verdicts.items():
            print(f"{'holds' if holds else 'FAILS'}: {claim}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
