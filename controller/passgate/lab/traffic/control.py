"""How a tool learns when to start and stop."""

import os
import socket
import sys
import threading
import time

POLL_SECONDS = 0.1
READY = "ready"


class Control:
    """A tool runs until its input closes or its time is up, so none outlives whoever started it."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._stopped = threading.Event()
        threading.Thread(target=self._watch_input, daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._stopped.is_set() and time.monotonic() < self._deadline

    def ready(self) -> None:
        print(READY, flush=True)

    def _watch_input(self) -> None:
        os.read(sys.stdin.fileno(), 1)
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
