"""Attackers on a legacy router. Each records the `numbered` datagrams that leave by one device, and from
the cue on sends copies after them. They hold no key.
"""

import bisect
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from passgate.lab.traffic import tamper
from passgate.lab.traffic.control import ETH_P_ALL, POLL_SECONDS, Control, sleep_until
from passgate.lab.traffic.numbered import MARK
from passgate.lab.traffic.udp import MAX_DATAGRAM

RECENT_SECONDS = 0.5
# A demoted copy that overtakes its original is delivered beside it, by design. An older one cannot overtake.
DEMOTABLE_SECONDS = 0.2


class Recording(NamedTuple):
    moment: float
    frame: bytes


def replay(
    control: Control,
    *,
    device: str,
    per_second: float,
    count: int,
    late_seconds: float = 0,
    late_share: float = 0,
    altered_share: float = 0,
    seed: int = 0,
) -> dict[str, float]:
    """Sends copies of recent packets and of those at least `late_seconds` old. Only IPv4 can be altered."""
    chance = random.Random(seed)
    with _tap(control, device) as (wire, recordings):

        def younger_from(age: float) -> int:
            return bisect.bisect(recordings, time.monotonic() - age, key=lambda recording: recording.moment)

        def copy() -> tuple[str, bytearray]:
            if chance.random() < late_share and (old := younger_from(late_seconds)):
                kind, chosen = "late", recordings[chance.randrange(old)]
            else:
                kind, chosen = (
                    "prompt",
                    chance.choice(recordings[younger_from(RECENT_SECONDS) :] or recordings[-1:]),
                )
            frame = bytearray(chosen.frame)
            if chance.random() >= altered_share:
                return kind, frame
            changes = [tamper.change_ttl, tamper.change_dscp, tamper.change_payload]
            if time.monotonic() - chosen.moment > DEMOTABLE_SECONDS:
                changes.append(tamper.demote)
            chance.choice(changes)(frame, chance)
            return f"{kind}_altered", frame

        sleep_until(control.wait_for_cue())
        return _flood(control, wire, copy, per_second, count if recordings else 0, chance)


def flood_reservation(
    control: Control, *, device: str, per_second: float, count: int, forged_share: float, seed: int = 0
) -> dict[str, float]:
    """Sends exact copies, and forgeries with another payload and a guessed code. IPv4 only.

    It uses only what it saw before the cue, so no copy can stand in for a packet that the flood displaced.
    """
    chance = random.Random(seed)
    with _tap(control, device) as (wire, recordings):
        start = control.wait_for_cue()
        sleep_until(start)
        earlier = [recording.frame for recording in recordings if recording.moment < start]

        def copy() -> tuple[str, bytearray]:
            frame = bytearray(chance.choice(earlier))
            if chance.random() >= forged_share:
                return "replayed", frame
            tamper.change_payload(frame, chance)
            tamper.forge_code(frame, chance)
            return "forged", frame

        return _flood(control, wire, copy, per_second, count if earlier else 0, chance)


@contextmanager
def _tap(control: Control, device: str) -> Iterator[tuple[socket.socket, list[Recording]]]:
    """A socket on the device, and a growing list of what others sent there. It never sees its own frames."""
    recordings: list[Recording] = []
    done = threading.Event()

    def record() -> None:
        while not done.is_set():
            with suppress(TimeoutError):
                frame, (_, _, direction, *_) = wire.recvfrom(MAX_DATAGRAM)
                if direction == socket.PACKET_OUTGOING and MARK in frame:
                    recordings.append(Recording(time.monotonic(), frame))

    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((device, ETH_P_ALL))
        wire.settimeout(POLL_SECONDS)
        recorder = threading.Thread(target=record)
        recorder.start()
        try:
            control.ready()
            yield wire, recordings
        finally:
            done.set()
            recorder.join()


def _flood(
    control: Control,
    wire: socket.socket,
    copy: Callable[[], tuple[str, bytearray]],
    per_second: float,
    count: int,
    chance: random.Random,
) -> dict[str, float]:
    """A Poisson process, as in `udp.send`. Returns the number of each kind, `sent` and `seconds`."""
    kinds: Counter[str] = Counter()
    started = time.monotonic()
    # Given their number, a Poisson process's moments are uniform. So the flood ends when it is meant to.
    for offset in sorted(chance.uniform(0, count / per_second) for _ in range(count)):
        sleep_until(started + offset)
        if not control.running:
            break
        kind, frame = copy()
        with suppress(TimeoutError):
            wire.send(frame)
            kinds[kind] += 1
    return {**kinds, "sent": kinds.total(), "seconds": time.monotonic() - started}
