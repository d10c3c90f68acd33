"""A program that runs in a node until it is stopped, or until the lab ends."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from passgate.lab.priority import favour
from passgate.lab.protocol import EXIT_SECONDS


class Daemon:
    """It is in the lab's PID namespace, so the kernel ends it with the lab. Our child is only `nsenter`."""

    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        with suppress(FileNotFoundError):  # trimming would lose the place at which this one's output starts
            log.replace(log.with_suffix(".earlier"))
        with log.open("ab") as file:
            self._entry = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )

    def favour(self) -> None:
        favour(self._entry.pid)

    @property
    def running(self) -> bool:
        return self._entry.poll() is None

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def send(self, number: signal.Signals) -> None:
        children = Path(f"/proc/{self._entry.pid}/task/{self._entry.pid}/children")
        if self.running:
            with suppress(FileNotFoundError, ProcessLookupError):
                for child in children.read_text().split():
                    os.kill(int(child), number)

    def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        self.send(number)
        self.wait()

    def wait(self) -> None:
        self._entry.wait(3 * EXIT_SECONDS)
