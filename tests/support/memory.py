"""Runs a command under a memory cap, and measures what it took."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Capped:
    returncode: int
    stdout: str
    stderr: str
    peak_mb: float


def capped(words, megabytes):
    """The words with which a command cannot allocate more than so much."""
    return ["prlimit", f"--data={megabytes << 20}", *map(str, words)]


def run_capped(words, megabytes, **options):
    """The peak is that of the largest process, the command's children included."""
    # OpenBLAS reserves a buffer for each core, so the cap would depend on the machine.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as directory:
        peak = Path(directory, "peak")
        # A child of this process would start its peak at the size of pytest.
        timed = ["time", "--quiet", "--format=%M", f"--output={peak}", *capped(words, megabytes)]
        done = subprocess.run(timed, env=environment, capture_output=True, text=True, timeout=300, **options)
        return Capped(done.returncode, done.stdout, done.stderr, int(peak.read_text()) / 1024)
