"""Datagrams with serial numbers, by which a receiver tells a packet from its copies."""

import itertools
import random
import socket
import struct
import time
from contextlib import suppress

from passgate.lab.traffic.control import SO_RCVBUFFORCE, Control, open_socket, sleep_until
from passgate.lab.traffic.udp import MAX_DATAGRAM

# An eavesdropper finds the payload by its mark. It may swap the two spare words, which keeps the checksum.
MARK = b"PGSN"
HEADER = struct.Struct("!4sI4s")
SPARE_WORDS, SPARE_OFFSET = b"abcd", 8
BUFFER_BYTES = 1 << 22


def send(
    control: Control,
    *,
    targets: list[str],
    port: int,
    size: int,
    per_second: float,
    count: int,
    first: int = 0,
    seed: int = 0,
) -> int:
    """Sends to the targets in turn, from the cue on. Returns the number sent.

    Each datagram leaves at a random moment of its turn. An even pace would keep step with a token bucket of
    the same rate, and win every token or none, as chance set the phase.
    """
    chance = random.Random(seed)
    sent = 0
    with open_socket(targets[0], socket.SOCK_DGRAM) as sender:
        control.ready()
        cue = control.wait_for_cue()
        for index, target in zip(range(count), itertools.cycle(targets)):
            sleep_until(cue + (index + chance.random()) / per_second)
            if not control.running:
                break
            with suppress(TimeoutError):
                sender.sendto(
                    HEADER.pack(MARK, first + index, SPARE_WORDS).ljust(size, b"\0"), (target, port)
                )
                sent += 1
    return sent


def receive(control: Control, *, address: str, port: int, amplification: int = 0) -> list[tuple[int, float]]:
    """Returns each arrival's serial number and moment, including those still waiting when it is stopped.

    With an amplification it is a reflector, and answers each with a reply so many times larger.
    """
    arrivals = []
    with open_socket(address, socket.SOCK_DGRAM) as server:
        # What a late reader lost would be blamed on the network.
        with suppress(PermissionError):
            server.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        server.bind((address, port))
        control.ready()
        with suppress(BlockingIOError):
            while True:
                if not control.running:
                    server.setblocking(False)
                with suppress(TimeoutError):
                    datagram, client = server.recvfrom(MAX_DATAGRAM)
                    arrivals.append((HEADER.unpack_from(datagram)[1], time.monotonic()))
                    if amplification:
                        server.sendto(bytes(len(datagram) * amplification), client)
    return arrivals
