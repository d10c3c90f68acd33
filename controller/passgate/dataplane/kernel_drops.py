"""Totals of the frames that the kernel dropped because an engine did not take them in time.

With METHOD LINUX, upstream's `kernel_drops` handler gives only those since anyone last read it. So all
readers add what they get to one file beside the engine's socket, and none takes counts away from another.
"""

import fcntl
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from passgate.dataplane.controlsocket import ControlSocket, NoHandlerError

VERSION = 1


class KernelDrops:
    def __init__(self, socket: Path) -> None:
        self._socket = socket
        self._file = socket.with_name(f"{socket.name}.drops")
        # For a reader that may not write the file.
        self._lock = Lock()
        self._run: list[int] = []
        self._totals: Counter[str] = Counter()

    def read(self, engine: ControlSocket, receivers: Sequence[str]) -> dict[str, int]:
        """For each of these FromDevice elements, since the engine started."""
        with suppress(NoHandlerError):
            return {name: int(engine.read(f"{name}.total_kernel_drops")) for name in receivers}
        with self._lock, self._shared_totals() as totals:
            for name in receivers:
                text = engine.read(f"{name}.kernel_drops").strip()
                drops = int(text) if text.isdecimal() else 0  # "??" where the method cannot tell
                forgets = re.search(r"\bMETHOD\s+LINUX\b", engine.read(f"{name}.config"))
                totals[name] = totals[name] + drops if forgets else drops
            return {name: totals[name] for name in receivers}

    @contextmanager
    def _shared_totals(self) -> Iterator[Counter[str]]:
        try:
            made = self._socket.stat()
        except OSError as error:
            raise ConnectionError(f"{self._socket}: {error.strerror}") from None
        if self._run != (run := [made.st_ino, made.st_mtime_ns]):  # each run of an engine makes a new socket
            self._run, self._totals = run, Counter()
        try:
            descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError:
            yield self._totals
            return
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            with suppress(ValueError, KeyError, TypeError):  # an empty or damaged file holds no counts
                saved = json.loads(os.pread(descriptor, 1 << 20, 0))
                if (saved["version"], saved["run"]) == (VERSION, run):
                    self._totals |= Counter(saved["drops"])
            yield self._totals
            text = json.dumps({"version": VERSION, "run": run, "drops": self._totals}).encode()
            with suppress(OSError):  # a full disk
                os.ftruncate(descriptor, os.pwrite(descriptor, text, 0))
        finally:
            os.close(descriptor)
