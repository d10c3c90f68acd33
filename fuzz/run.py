"""Runs one target for so much processor time, and judges how it ended.

libFuzzer's own limits go by the wall clock, so on a busy machine they would shorten a run and blame inputs
that only waited. Here they only name suspects, and processor time decides.
"""

import os
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.targets import ROOT, Target

MEMORY_MB = 2048
INPUT_SECONDS = 20  # of processor time
BLOCKED_SECONDS = 1200  # on the wall clock, for an input that waits without end
_POLL_SECONDS = 0.1
_CAUSE = re.compile(
    r"^ === Uncaught Python exception: ===\n(.+)|^SUMMARY: (.+)|(runtime error: .+)", re.MULTILINE
)

interrupted = threading.Event()  # ends every run


@dataclass(frozen=True)
class Result:
    target: Target
    seconds: float  # of processor time, since it had read its corpus
    inputs: int
    coverage: int  # edges
    failure: str = ""
    finding: Path | None = None

    def __str__(self) -> str:
        line = (
            f"{self.target.name:<16}{self.seconds:>6.0f} s{self.inputs:>13,} inputs{self.coverage:>8,} edges"
        )
        if not self.failure:
            return f"{line}  ok"
        lines = [f"{line}  FAILED: {self.failure}", f"    log: {_short(self.target.log)}"]
        if self.finding:
            words = *self.target.command, str(self.finding)
            lines.append(f"    reproduce: {shlex.join(map(_short, words))}")
        return "\n".join(lines)


def run(target: Target, seconds: float, input_seconds: float = INPUT_SECONDS) -> Result:
    options = [
        f"-artifact_prefix={target.directory}/",
        f"-rss_limit_mb={MEMORY_MB}",
        f"-report_slow_units={input_seconds:.0f}",
        f"-timeout={BLOCKED_SECONDS}",
        "-print_final_stats=1",
        *([f"-dict={target.dictionary}"] if target.dictionary else []),
    ]
    try:
        with _running(target, [*options, str(target.corpus)], target.log) as process:
            start = _watch(process, lambda _: b"INITED" in target.log.read_bytes())
            end = max(start, _watch(process, lambda used: used - start >= seconds))
            process.send_signal(signal.SIGUSR1)  # libFuzzer stops after the input at hand
            _watch(process, lambda used: used - end >= input_seconds)
            if (stuck := process.poll() is None) and not interrupted.is_set():
                process.send_signal(signal.SIGABRT)  # it saves that input
                _watch(process, lambda used: used - end >= 2 * input_seconds)
    except OSError as error:
        return Result(target, 0, 0, 0, f"it never ran: {error}")

    text = target.log.read_text(errors="replace")
    failure, finding = "", None
    saved = [Path(name) for name in re.findall(r"Test unit written to (.+)", text)]
    slow = [path for path in saved if path.name.startswith("slow-unit-")]
    too_slow = f"one input took over {input_seconds:g} s"
    if interrupted.is_set():
        failure = "it was interrupted"
    elif finding := next((path for path in saved if path not in slow), None):
        failure = too_slow if stuck else _cause(text)
    elif process.returncode != 0:
        failure = f"it died with status {process.returncode}: {_cause(text)}"
    elif end - start < seconds:
        failure = "it ended before its time"
    elif finding := next((path for path in slow if _takes(target, path, input_seconds)), None):
        failure = too_slow
    inputs = _last(r"(?:^#|^stat::number_of_executed_units: +)(\d+)", text)
    coverage = _last(r"^#\d+\s.* cov: (\d+)", text)
    if not failure and not (inputs and coverage):
        failure = "it covered nothing"
    return Result(target, end - start, inputs, coverage, failure, finding)


@contextmanager
def _running(target: Target, arguments: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """libFuzzer ends without cleaning up, so it gets a temporary directory of ours. There, fsync is free."""
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with (
        TemporaryDirectory(dir=in_memory) as scratch,
        log.open("wb") as output,
        subprocess.Popen(
            [*target.command, *arguments],
            cwd=ROOT,
            env={**os.environ, "TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _watch(process: subprocess.Popen[bytes], done: Callable[[float], bool]) -> float:
    """Waits until the process ends, or `done` holds for its processor time. Returns that time."""
    used = 0.0
    while process.poll() is None:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        used = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        if done(used) or interrupted.wait(_POLL_SECONDS):
            break
    return used


def _takes(target: Target, suspect: Path, seconds: float) -> bool:
    log = target.directory / "suspect.log"
    with _running(target, [str(suspect)], log) as process:
        start = _watch(process, lambda _: b"Running: " in log.read_bytes())
        return _watch(process, lambda used: used - start >= seconds) - start >= seconds


def _cause(log: str) -> str:
    if match := _CAUSE.search(log):
        return next(filter(None, match.groups()))
    return log.strip().rpartition("\n")[2] or "it printed nothing"


def _last(pattern: str, log: str) -> int:
    return int([0, *re.findall(pattern, log, re.MULTILINE)][-1])


def _short(word: str | Path) -> str:
    return str(word).removeprefix(f"{ROOT}/")
