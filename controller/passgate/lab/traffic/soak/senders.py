"""The soak's traffic. Each tool runs from its cue until it is stopped, and outlasts links that go down."""

import itertools
import random
import socket
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from passgate.lab.traffic.control import ETH_P_ALL, Control, open_socket, sleep_until
from passgate.lab.traffic.soak.forgery import Forger
from passgate.lab.traffic.soak.frames import HONEST, Kind, Label
from passgate.lab.traffic.udp import MAX_DATAGRAM

PADDING = bytes(46)
# A sender that was held up for longer does not catch up: the burst would overrun the engines.
CATCH_UP_SECONDS = 0.1


def send(
    control: Control, *, kind: int, flows: list[tuple[int, str, str]], port: int, per_second: int, seed: str
) -> list[int]:
    """Sends numbered datagrams on each flow, which is a number, a source and a target.

    Returns how many left in each second. Its sockets also take what others send to this node, unread.
    """
    sent: Counter[int] = Counter()
    with ExitStack() as stack:
        sockets = {}
        for source in {source for _, source, _ in flows}:
            sockets[source] = stack.enter_context(open_socket(source, socket.SOCK_DGRAM))
            sockets[source].bind((source, port))
        control.ready()
        start = control.wait_for_cue()
        turns = ((serial, flow) for serial in itertools.count() for flow in flows)
        for now, (serial, (number, source, target)) in zip(
            _moments(control, start, per_second * len(flows), random.Random(seed)), turns, strict=False
        ):
            with suppress(OSError):  # there is no route just now
                sockets[source].sendto(
                    PADDING + bytes(Label(Kind(kind), number, serial, now)), (target, port)
                )
                sent[int(now - start)] += 1
    return [sent[second] for second in range(max(sent, default=0) + 1)]


def attack(
    control: Control,
    *,
    devices: list[str],
    victims: dict[str, str],
    insiders: dict[str, str],
    per_second: int,
    seed: str,
) -> int:
    """Tries each hostile kind so many times a second on each device. Returns the number of frames sent."""
    chance, sent = random.Random(seed), 0
    with ExitStack() as stack:
        forgers = {}
        for device in devices:
            wire = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            wire.bind((device, ETH_P_ALL))
            wire.setblocking(False)
            forgers[wire] = Forger(victims, insiders, chance)
        turns = [(wire, kind) for kind in Kind if kind not in HONEST for wire in forgers]
        control.ready()
        moments = _moments(control, control.wait_for_cue(), per_second * len(turns), chance)
        for now, (wire, kind) in zip(moments, itertools.cycle(turns)):
            with suppress(OSError):  # nothing more to read, or the link is down
                while True:
                    seen, (_, _, direction, *_) = wire.recvfrom(MAX_DATAGRAM)
                    if direction == socket.PACKET_OUTGOING:
                        forgers[wire].record(seen, now)
            if frame := forgers[wire].make(kind, now):
                with suppress(OSError):
                    wire.send(frame)
                    sent += 1
    return sent


def _moments(control: Control, start: float, per_second: int, chance: random.Random) -> Iterator[float]:
    """Waits for each event of a Poisson process."""
    due = start
    while control.running:
        due = max(due, time.monotonic() - CATCH_UP_SECONDS) + chance.expovariate(per_second)
        sleep_until(due)
        yield time.monotonic()
