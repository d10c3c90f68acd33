"""Passes this process's stop signals on to an engine."""

import select
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_TOGETHER_SECONDS = 1.0
_WAKE_SECONDS = 0.25


def readable(descriptors: Sequence[int]) -> list[int]:
    """Waits only briefly: Python handles a signal that comes just before a system call once that returns."""
    return select.select(descriptors, [], [], _WAKE_SECONDS)[0]


class Stopper:
    """The first stop signal asks the engine to stop, and a later one kills it.

    Signals that come together count as one: `timeout` sends one to the process and another to its group.
    One that comes before the engine is named waits for that.
    """

    def __init__(self) -> None:
        self.killed = False
        self._asked_at: float | None = None
        self._engine: subprocess.Popen[bytes] | None = None

    @property
    def asked(self) -> bool:
        return self._asked_at is not None

    def forward_to(self, engine: subprocess.Popen[bytes]) -> None:
        self._engine = engine
        if self.asked:
            engine.terminate()

    def take_signal(self, *_: object) -> None:
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            if self._engine:
                self._engine.terminate()
        elif self._engine and time.monotonic() - self._asked_at > _TOGETHER_SECONDS:
            self.killed = True
            self._engine.kill()


@contextmanager
def forwarding_signals() -> Iterator[Stopper]:
    stopper = Stopper()
    before = {number: signal.signal(number, stopper.take_signal) for number in STOP_SIGNALS}
    try:
        yield stopper
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
