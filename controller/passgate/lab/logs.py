"""The logs of a lab's daemons. They lie in /run, which is memory, and a lab may stay up for months."""

import os
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 4 << 20
_KEPT_BYTES = 1 << 20


def tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _KEPT_BYTES))
        return file.read(_KEPT_BYTES).decode(errors="replace")


def last_line(log: Path) -> str:
    lines = tail(log).strip().splitlines()
    return lines[-1] if lines else "it logged nothing"


def trim(log: Path) -> None:
    """Keeps the last lines of one that is too long. Its daemon appends, and so goes on after them."""
    with suppress(OSError):
        if log.stat().st_size > MAX_BYTES:
            kept = tail(log).partition("\n")[2]
            os.truncate(log, 0)
            with log.open("a", encoding="utf-8") as file:
                file.write(f"(earlier lines were dropped: a log has up to {MAX_BYTES} bytes)\n{kept}")
