"""Tools for a LAN with the link layer: one forges handshakes, and one has honest hosts make real ones."""

import random
import socket
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from passgate.dataplane.controlsocket import ControlSocket
from passgate.lab.traffic.control import ETH_P_ALL, SO_RCVBUFFORCE, SO_SNDBUFFORCE, Control, sleep_until
from passgate.lan.cll import remote

# Where a handshake has its timestamp, which its nonce follows.
_STAMP_AT, _NONCE_AT, _NONCE_END = 22, 30, 46
_ENVELOPE_BYTES = 12
_STAMP_STEP = 60 * 10**9  # fresh enough to be checked, and steady enough for copies to be copies

_SOL_PACKET, _PACKET_IGNORE_OUTGOING, _SO_TIMESTAMPNS = 263, 23, 35
_BUFFER_BYTES = 8 << 20
_TIMESPEC = struct.Struct("ll")
_REQUEST, _REPLY, _ENVELOPE = (bytes([0x88, 0xB5, 1, kind]) for kind in (1, 2, 16))
_POLL_SECONDS = 0.01


def forge(
    control: Control,
    *,
    device: str,
    templates: list[str],
    per_second: float,
    lead: float,
    different: int = 2**64,
    difficulty: int = 0,
) -> list[tuple[float, float]]:
    """Sends the templates in turn, with nonces that break their signatures. Returns when it fell behind.

    It keeps `lead` seconds of frames in the device's queue, which must be shaped to the rate: a process that
    paced them itself would pause whenever an honest host ran, and so let that host through.
    It repeats itself after so many `different` ones. With a `difficulty`, each has a true answer to a puzzle.
    """
    frames = [bytes.fromhex(it) for it in templates]
    shift = _ENVELOPE_BYTES if frames[0][12:16] == _ENVELOPE else 0
    finish = _payer(difficulty) if difficulty else bytes
    salt, stalls, sent = random.randbytes(8), [], 0
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as wire:
        wire.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, _BUFFER_BYTES)
        wire.bind((device, 0))
        control.ready()
        due = time.monotonic()
        while control.running:
            number = sent % different
            stamp = (time.time_ns() // _STAMP_STEP * _STAMP_STEP).to_bytes(8)
            frame = frames[number % len(frames)]
            frame = (
                frame[: shift + _STAMP_AT] + stamp + salt + number.to_bytes(8) + frame[shift + _NONCE_END :]
            )
            if due - time.monotonic() > lead:
                time.sleep(lead / 10)
            wire.send(finish(frame))
            sent += 1
            if (now := time.monotonic()) > due:
                stalls.append((due, now))
                due = now
            due += 1 / per_second
    return stalls


def _payer(difficulty: int) -> Callable[[bytes], bytes]:
    from passgate.lan.puzzles.payment import pay
    from passgate.wire.lan.puzzle import Request, Scheme

    return lambda frame: pay(Request(frame), Scheme.SQRT, difficulty).attach(frame)


def shake_hands(
    control: Control,
    *,
    folders: dict[str, str],
    victim: str,
    address: str,
    rounds: int,
    deadline: float,
    pause: float,
    stall_seconds: float,
    seed: int,
) -> list[dict[str, Any]]:
    """In each round, every other host shakes hands with the victim at `address`.

    It runs in the switch, and finds the engines by their folders. Rounds are one to two pauses apart.
    """
    chance, handshakes = random.Random(seed), []
    with ExitStack() as stack:
        engines = {host: stack.enter_context(remote.engine(Path(it))) for host, it in folders.items()}
        taps = {host: stack.enter_context(_tap(f"to-{host}")) for host in folders}
        watch = _Watch(engines.pop(victim), stall_seconds)
        control.ready()
        sleep_until(control.wait_for_cue())
        for _ in range(rounds):
            if not control.running:
                break
            made = _round(engines, address, deadline, watch)
            watch.wait(pause)
            replies = _first_copies(taps[victim], _REPLY)
            for client, handshake in made.items():
                requests = _first_copies(taps[client], _REQUEST)
                nonce = next(reversed(requests), b"")  # any before it are the last round's
                checked = replies[nonce] - requests[nonce] if nonce in replies else None
                handshakes.append(handshake | {"checked": checked, "stalled": watch.stalled})
            time.sleep(pause * chance.random())
    return handshakes


class _Watch:
    """Notices when this process or an engine that it polls was held up."""

    def __init__(self, victim: ControlSocket, limit: float) -> None:
        self._victim, self._limit = victim, limit
        self.restart()

    def restart(self) -> None:
        self.stalled, self._last = False, time.monotonic()

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self._last < end:
            time.sleep(_POLL_SECONDS)
            self._victim.read("state.address")
            now = time.monotonic()
            self.stalled |= now - self._last > self._limit
            self._last = now


def _round(
    engines: dict[str, ControlSocket], address: str, deadline: float, watch: _Watch
) -> dict[str, dict[str, Any]]:
    watch.restart()
    made: dict[str, dict[str, Any]] = {}
    for client, engine in engines.items():
        engine.write("state.forget")
        engine.write("state.reset")
        made[client] = {"client": client, "start": time.monotonic(), "seconds": None}
        engine.write("state.connect", address)
    end = time.monotonic() + deadline
    while (
        waiting := [client for client in made if made[client]["seconds"] is None]
    ) and time.monotonic() < end:
        watch.wait(0)
        for client in waiting:
            if delays := engines[client].read("state.delays").split():
                made[client]["seconds"] = int(delays[0]) / 1e6
    return {client: handshake | {"end": time.monotonic()} for client, handshake in made.items()}


def _tap(port: str) -> socket.socket:
    """Takes what enters the switch by the port, with the kernel's time."""
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    tap.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    tap.bind((port, ETH_P_ALL))
    tap.setblocking(False)
    return tap


def _first_copies(tap: socket.socket, kind: bytes) -> dict[bytes, float]:
    """By nonce, the time at which each handshake of that kind first came since the last call."""
    first: dict[bytes, float] = {}
    with suppress(BlockingIOError):
        while True:
            frame, notes, _, _ = tap.recvmsg(64, socket.CMSG_SPACE(_TIMESPEC.size))
            if frame[12:16] == _ENVELOPE:
                frame = frame[_ENVELOPE_BYTES:]
            if frame[12:16] == kind:
                seconds, nanoseconds = _TIMESPEC.unpack(notes[0][2])
                first.setdefault(frame[_NONCE_AT:_NONCE_END], seconds + nanoseconds / 1e9)
    return first
