"""Table 4.1 of the LAN thesis: verifying and solving puzzles. The work is done in bench/puzzles."""

import os
import select
import socket
import statistics
import time

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.bench.findings import Figure, Findings, Row
from passgate.lab.results import claim
from passgate.lan.puzzles import udp
from passgate.lan.puzzles.beacons.issuer import Issuer
from passgate.lan.puzzles.beacons.listener import Listener, now
from passgate.lan.puzzles.beacons.tracker import Tracker
from passgate.lan.puzzles.calibration import time_core
from passgate.wire.lan.beacon import Beacon
from passgate.wire.lan.puzzle import FACTORS, hard_prime

# The table's 64-bit columns, from a 2.66 GHz Core 2: by the prime's bits, the squarings in a second, and
# the milliseconds for the two fifths of Cipolla's method that cannot be done in parallel.
THESIS = {
    264: (2_597_000, 0.091),
    520: (1_354_000, 0.411),
    776: (698_300, 1.10),
    1031: (549_400, 2.42),
    1547: (337_400, 7.09),
    2058: (199_100, 15.7),
    3084: (117_100, 48.1),
    4106: (71_630, 109),
    6155: (39_250, 340),
    8206: (24_430, 763),
}
_FORGED_AT_ONCE = 200  # a socket's usual buffer holds them


def measure(quick: bool) -> Findings:
    rounds = 3 if quick else 15
    findings = judge(time_core(rounds, peers=True))
    findings.rows.append(Row.of("puzzle-forged-beacon", time_listener(rounds)))
    return findings


def time_listener(rounds: int) -> list[float]:
    """The nanoseconds of processor time in which a listener reads a forged beacon and discards it."""
    tracker, clocks = Tracker(skew=300), now()
    tracker.add(Issuer(Ed25519PrivateKey.generate(), period=10).package(clocks.wall, 64), clocks.wall)
    listener, times = Listener(tracker), []
    with socket.socket(type=socket.SOCK_DGRAM) as inlet, socket.socket(type=socket.SOCK_DGRAM) as forger:
        inlet.bind(("127.0.0.1", 0))
        inlet.setblocking(False)
        for _ in range(rounds):
            for _ in range(_FORGED_AT_ONCE):
                forger.sendto(Beacon(int(clocks.wall), os.urandom(32)).encode(), inlet.getsockname())
            select.select([inlet], [], [], 10)
            began = time.thread_time_ns()
            packets = udp.waiting(inlet.recv)
            listener.take_all(packets, clocks)
            times.append((time.thread_time_ns() - began) / len(packets))
    return times


def judge(times: dict[str, list[float]]) -> Findings:
    """Ratios are taken within each round, and each claim is about the worst of the primes."""
    findings = Findings(rows=[Row.of(f"puzzle-{name}", times[name]) for name in ("hash-try", "hash-verify")])
    overheads, gains = [], []
    for difficulty in FACTORS:
        bits = hard_prime(difficulty).bit_length()
        tasks = ("verify", "refuse", "squaring", "hashing", "mueller", "cipolla")
        verify, refuse, squaring, hashing, mueller, cipolla = (times[f"{t}-{difficulty}"] for t in tasks)
        overheads.append(
            statistics.median(v / (s + h) for v, s, h in zip(verify, squaring, hashing, strict=True))
        )
        gains.append(statistics.median(c / m for c, m in zip(cipolla, mueller, strict=True)))
        findings.rows += [Row.of(f"puzzle-{bits}-verify", verify), Row.of(f"puzzle-{bits}-refuse", refuse)]

        figures = [
            ("squarings", round(1e9 / statistics.median(squaring)), "per second"),
            ("mueller", round(statistics.median(mueller) / 1e6, 3), "ms"),
            ("cipolla", round(statistics.median(cipolla) / 1e6, 3), "ms"),
            ("verify-over-squaring-and-hashing", round(overheads[-1], 2), "times"),
        ]
        if bits in THESIS:
            figures.insert(1, ("squarings-thesis", THESIS[bits][0], "per second"))
            figures.insert(4, ("cipolla-parallel-thesis", THESIS[bits][1], "ms"))
        findings.figures += [Figure(f"puzzle-{bits}-{name}", value, unit) for name, value, unit in figures]

    matching = sum(hard_prime(n).bit_length() == bits for n, bits in zip(FACTORS, THESIS, strict=True))
    findings.claims += [
        claim("primes with the bit lengths of the thesis's Table 4.1", matching, "=", len(THESIS)),
        claim(
            "a puzzle's verification over a GMP squaring and the hashing", round(max(overheads), 2), "<=", 1.5
        ),
        claim("Cipolla's time over Müller's", round(min(gains), 2), ">=", 2),
    ]
    return findings
