"""Warns while an engine runs, whenever an offload is turned on for its interfaces, or Linux can go round it.

The kernel says which interfaces the process listens on, so this knows nothing of engines or their configs.
"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from passgate.dataplane.bypass import bypasses
from passgate.dataplane.offloads import Inspector
from passgate.dataplane.stop_signals import STOP_SIGNALS
from passgate.errors import UserError

_LOOK_SECONDS = 0.2  # for new interfaces, which starts no process
_CHECK_SECONDS = 2.0
_REST_FACTOR = 20  # times as long as the last check took, on a router with many ports


@contextmanager
def watching_offloads(pid: int) -> Iterator[None]:
    stop = Event()
    thread = Thread(target=_watch, args=(pid, stop), daemon=True)
    # The thread inherits the mask. A signal that went to it would not wake the main one, which handles all.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _watch(pid: int, stop: Event) -> None:
    inspector, due = Inspector(), 0.0
    checked: set[int] = set()
    said: list[str] = []
    open_ways: list[str] = []
    while not stop.wait(_LOOK_SECONDS):
        interfaces = _listened_on(pid)
        if not interfaces or (interfaces == checked and time.monotonic() < due):
            continue
        began = time.monotonic()
        warnings = list(dict.fromkeys(text for it in sorted(interfaces) for text in _warnings(inspector, it)))
        ways_round = _ways_round(interfaces)
        for text in warnings + ways_round:
            if text not in said + open_ways:
                print(f"warning: {text}", file=sys.stderr, flush=True)
        is_whole = interfaces >= checked  # an engine that stops closes one after another, which mends nothing
        if is_whole and said and not warnings:
            print("offloads are off again", file=sys.stderr, flush=True)
        if is_whole and open_ways and not ways_round:
            print("Linux no longer goes round the engine", file=sys.stderr, flush=True)
        said, open_ways, checked = warnings, ways_round, interfaces
        due = time.monotonic() + max(_CHECK_SECONDS, _REST_FACTOR * (time.monotonic() - began))


def _warnings(inspector: Inspector, index: int) -> Iterator[str]:
    try:
        yield from map(str, inspector.problems(index))
    except UserError as error:
        yield f"cannot check offloads: {error}"


def _ways_round(interfaces: set[int]) -> list[str]:
    if len(interfaces) < 2:  # the engine only watches or answers, and stands in no wire
        return []
    try:
        return list(bypasses(interfaces))
    except (UserError, OSError) as error:
        return [f"cannot check whether Linux goes round the engine: {error}"]


def _listened_on(pid: int) -> set[int]:
    """The indices of the interfaces on which the process has a receiving packet socket."""
    process = Path(f"/proc/{pid}")
    held = set()
    try:
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):  # closed meanwhile
                held.add(str(descriptor.readlink()))
        heading, *rows = map(str.split, (process / "net/packet").read_text().splitlines())
    except OSError:
        return set()
    sockets = (dict(zip(heading, row, strict=False)) for row in rows)
    ours = (it for it in sockets if f"socket:[{it['Inode']}]" in held and int(it["Proto"], 16))
    return {index for it in ours if (index := int(it["Iface"])) > 0}
