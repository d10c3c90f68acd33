"""Measures the memory that a command takes under a cap, or that a call keeps."""

import gc
import os
import subprocess
import tempfile
import tracemalloc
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


def kept_by(call):
    """The bytes that Python has allocated during the call, in any thread, and still holds after it."""
    tracemalloc.start()
    try:
        call()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
