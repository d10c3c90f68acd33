"""Datagram tools: a paced sender that can spoof, a reflector and a sink."""

import itertools
import random
import socket
import time
from collections import Counter
from contextlib import suppress

from passgate.lab.traffic.control import Control, open_socket, sleep_until

# These let a privileged socket send from an address that is not the host's.
TRANSPARENT = {socket.AF_INET: (socket.SOL_IP, 19), socket.AF_INET6: (socket.IPPROTO_IPV6, 75)}
MAX_DATAGRAM = 65_535


def send(
    control: Control,
    *,
    source: str,
    targets: list[str],
    port: int,
    size: int,
    per_second: float,
    count: int | None = None,
    seed: int = 0,
) -> dict[str, float]:
    """Sends to the targets in turn, from any source address and from the same port.

    The gaps are those of a Poisson process. Bursts would leave quiet spells in which competing TCP slips
    through a drop-tail queue, and so make a flood look milder than it is.
    """
    gaps = random.Random(seed)
    payload = bytes(size)
    sent = 0
    with open_socket(source, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(*TRANSPARENT[sender.family], 1)
        sender.bind((source, port))
        control.ready()
        started = due = time.monotonic()
        for target in itertools.islice(itertools.cycle(targets), count):
            if not control.running:
                break
            due += gaps.expovariate(per_second)
            sleep_until(due)
            with suppress(TimeoutError):
                sender.sendto(payload, (target, port))
                sent += 1
    return {"sent": sent, "seconds": time.monotonic() - started}


def reflect(control: Control, *, address: str, port: int, amplification: int) -> int:
    """Answers each request with a reply so many times larger. Returns the number of requests."""
    requests = 0
    with open_socket(address, socket.SOCK_DGRAM) as server:
        server.bind((address, port))
        control.ready()
        while control.running:
            with suppress(TimeoutError):
                request, client = server.recvfrom(MAX_DATAGRAM)
                requests += 1
                server.sendto(request * amplification, client)
    return requests


def sink(control: Control, *, address: str, port: int) -> dict[str, int]:
    """Counts datagrams by source address, including those still waiting when it is stopped."""
    sources: Counter[str] = Counter()
    with open_socket(address, socket.SOCK_DGRAM) as server:
        server.bind((address, port))
        control.ready()
        while control.running:
            with suppress(TimeoutError):
                sources[server.recvfrom(MAX_DATAGRAM)[1][0]] += 1
        server.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                sources[server.recvfrom(MAX_DATAGRAM)[1][0]] += 1
    return sources
