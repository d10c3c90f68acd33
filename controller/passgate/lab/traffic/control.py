"""How a tool learns when to start and stop."""

import os
import queue
import socket
import sys
import threading
import time
from contextlib import suppress

POLL_SECONDS = 0.1
READY = "ready"
# Linux's, which Python's socket module lacks. Only a socket for all frames sees those that leave.
ETH_P_ALL = 3
SO_SNDBUFFORCE, SO_RCVBUFFORCE = 32, 33


class Control:
    """A tool runs until its input closes or its time is up, so none outlives whoever started it."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._stopped = threading.Event()
        self._cues: queue.SimpleQueue[float] = queue.SimpleQueue()
        threading.Thread(target=self._watch_input, daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._stopped.is_set() and time.monotonic() < self._deadline

    def ready(self) -> None:
        print(READY, flush=True)

    def wait_for_cue(self) -> float:
        """The moment given to `Job.cue`, by which several tools keep time. A stop ends the wait too."""
        while self.running:
            with suppress(queue.Empty):
                return self._cues.get(timeout=POLL_SECONDS)
        return time.monotonic()

    def _watch_input(self) -> None:
        # Not through sys.stdin: a thread that holds its lock would abort the interpreter's exit.
        while cue := os.read(sys.stdin.fileno(), 64):
            self._cues.put(float(cue))
        self._stopped.set()


def open_socket(address: str, kind: socket.SocketKind) -> socket.socket:
    """A socket of the address's family, whose calls return often enough to notice a stop."""
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    opened.settimeout(POLL_SECONDS)
    return opened


def sleep_until(moment: float) -> None:
    """Moments are `time.monotonic` values, which all of a machine's namespaces share."""
    if (delay := moment - time.monotonic()) > 0:
        time.sleep(delay)
