"""An engine that is being measured, as the suites `engines` and `veth` run it."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.bench.findings import Findings
from passgate.bench.workload import STATE, Workload
from passgate.dataplane.controlsocket import ControlSocket
from passgate.dataplane.engines import ENGINE_NAMES, Engine, MissingEngineError, find_engine, quote
from passgate.errors import UserError
from passgate.lab.priority import favour

PATIENCE_SECONDS = 120
# A benchmark that is killed takes its processes with it.
TIED_TO_PARENT = ("setpriv", "--pdeathsig", "KILL")
CORE = max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Subject:
    process: "subprocess.Popen[bytes]"
    control: ControlSocket

    def number(self, handler: str) -> int:
        return int(self.control.read(handler))

    def reasons(self, element: str) -> dict[str, int]:
        lines = self.control.read(f"{element}.reasons").splitlines()
        return {words[0]: int(words[1]) for words in map(str.split, lines) if words}

    def cpu_ns(self) -> int:
        """The time of all its threads, with the system's on their behalf. Exact while they sleep."""
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

    def megabytes(self, field: str) -> float:
        """VmRSS for now, or VmHWM for the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def installed_engines(findings: Findings, suite: str) -> Iterator[Engine]:
    for name in ENGINE_NAMES:
        try:
            yield find_engine(name)
        except MissingEngineError:
            findings.left_out[f"{suite} on {name}"] = f"{name} is not installed"


def state_with_tables(workload: Workload) -> str:
    tables = f"ROUTES {quote(workload.routes)}, KEYS {quote(workload.keys)}"
    return f"require(passgate); passport :: PassportState({STATE}, {tables});"


@contextmanager
def running(engine: Engine, text: str, prefix: Sequence[str] = ()) -> Iterator[Subject]:
    """Runs the config on CORE, and yields once its tables are loaded. The prefix must end in an exec."""
    with TemporaryDirectory(prefix="passgate-") as name:
        config, socket, log = (Path(name, file) for file in ("bench.click", "control", "log"))
        config.write_text(f"{text}\nControlSocket(UNIX, {quote(socket)});\n")
        command = [*TIED_TO_PARENT, *prefix, *engine.command(config)]
        environment = os.environ | engine.environment(config)
        with (
            log.open("w") as errors,
            subprocess.Popen(command, env=environment, stderr=errors, start_new_session=True) as process,
        ):
            try:
                os.sched_setaffinity(process.pid, {CORE})
                wait_for(engine.name, lambda: process.poll() is not None or _listens(socket))
                engine.raise_for_failure(config, process.returncode or 0, log.read_text())
                favour(process.pid)
                with ControlSocket(socket, PATIENCE_SECONDS) as control:
                    yield Subject(process, control)
            finally:
                process.kill()


def wait_for(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise UserError(f"the benchmark gave up waiting for {what} after {PATIENCE_SECONDS} s")
        time.sleep(0.02)


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise UserError(f"the benchmark went wrong: {what}: {found}, and not {expected}")


def _listens(socket: Path) -> bool:
    try:
        ControlSocket(socket, PATIENCE_SECONDS).close()
    except ConnectionError:
        return False
    return True
