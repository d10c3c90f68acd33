"""Watches every interface of one engine, and reads the engine's counters before and after."""

import socket
import struct
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

from passgate.dataplane.click_meter import ClickMeter
from passgate.dataplane.controlsocket import ControlSocket
from passgate.lab.traffic.control import ETH_P_ALL, SO_RCVBUFFORCE, Control
from passgate.lab.traffic.soak.ledger import Findings, Ledger
from passgate.lab.traffic.udp import MAX_DATAGRAM

BUFFER_BYTES = 32 << 20  # about a minute of frames
PAUSE_SECONDS = 0.05
REST_PATIENCE = 60
SO_TIMESTAMPNS, SOL_PACKET, PACKET_STATISTICS = 35, 263, 6
TIMESPEC = struct.Struct("ll")

Sighting = tuple[str, bool, bytes, float]


class Testimony(TypedDict):
    findings: Findings
    # What the engine counted meanwhile: `to_X/verify.count`, `to_X/verify.reasons.unstamped`, `to-X.sent`.
    counters: dict[str, int]
    overlooked: int  # frames that the kernel could not give to the witness


def watch(
    control: Control, *, engine: str, hosts: list[str], prefixes: list[str], jitter: float
) -> Testimony:
    """Runs in the engine's namespace. The cue is the moment from which times count."""
    ledger = Ledger(hosts, prefixes, jitter)
    # One socket for all interfaces keeps their frames in order.
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL)) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        tap.setblocking(False)

        def catch_up() -> int:
            frames = 0
            for sighting in _sightings(tap):
                ledger.see(*sighting)
                frames += 1
            return frames

        before = _at_rest(Path(engine), lambda: sum(1 for _ in _sightings(tap)))
        control.ready()
        ledger.start = control.wait_for_cue()
        while control.running:
            catch_up()
            time.sleep(PAUSE_SECONDS)
        counters = _at_rest(Path(engine), catch_up)
        _, overlooked = struct.unpack("II", tap.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
    counters.subtract(before)
    return Testimony(findings=ledger.close(time.monotonic()), counters=counters, overlooked=overlooked)


def _sightings(tap: socket.socket) -> Iterator[Sighting]:
    """The frames that are waiting. Their times are the kernel's, so a late reader does not change them."""
    with suppress(BlockingIOError):
        while True:
            frame, notes, _, (device, _, direction, *_) = tap.recvmsg(MAX_DATAGRAM, 64)
            seconds, nanoseconds = TIMESPEC.unpack(notes[0][2])
            yield device, direction == socket.PACKET_OUTGOING, frame, seconds + nanoseconds / 1e9 - _epoch()


def _epoch() -> float:
    """The Unix time at which the monotonic clock began, from two readings with no stall between them."""
    while True:
        before, date, after = time.monotonic(), time.time(), time.monotonic()
        if after - before < 1e-3:
            return date - before


def _at_rest(engine: Path, catch_up: Callable[[], int]) -> Counter[str]:
    """A reading during which no frame moved, so that it can be held to the frames exactly."""
    deadline = time.monotonic() + REST_PATIENCE
    while time.monotonic() < deadline:
        catch_up()
        counters = _read(engine)
        if not catch_up() and not counters["waiting"]:
            return counters
    raise TimeoutError(f"the engine's interfaces were never quiet in {REST_PATIENCE} s")


def _read(engine: Path) -> Counter[str]:
    metered = ClickMeter(engine).counters()
    counters = Counter(unaccounted=metered.balance.unaccounted, waiting=metered.balance.waiting)
    for name, device in metered.devices.items():
        counters.update({f"{name}.{event}": count for event, count in asdict(device).items()})
    counters.update({f"{name}.drops": queue.drops for name, queue in metered.queues.items()})
    with ControlSocket(engine) as handlers:
        for name in metered.steps:
            counters[f"{name}.count"] = int(handlers.read(f"{name}.count"))
            for handler in (f"{name}.verdicts", f"{name}.reasons"):
                rows = map(str.split, handlers.read(handler).splitlines())
                counters.update({f"{handler}.{key}": int(count) for key, count in rows})
    return counters
