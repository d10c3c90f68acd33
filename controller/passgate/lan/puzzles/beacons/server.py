"""The beacon server: what it broadcasts and when, and its answers to hosts beyond the LAN."""

import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from passgate.lan.puzzles import reversal, udp
from passgate.lan.puzzles.beacons.issuer import Issuer
from passgate.lan.puzzles.beacons.pace import Pace
from passgate.wire.lan.beacon import BEACON_SIZE, Kind, Package

HEADER_INTERVAL = 0.05
PARTS_INTERVAL = 5.0
EMERGENCY_COUNT = 720  # beacons in a broadcast package: two hours at the usual period
_TRIES_AT_ONCE = 5000  # a few milliseconds, so that no packet is late


class _Edition:
    """A broadcast package, whose header's proof improves while the server is idle."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.bits = reversal.zero_bits(package.header.proof_seed, package.header.proof)
        self._tried = 0

    def improve(self) -> None:
        header, tries = self.package.header, range(self._tried, self._tried + _TRIES_AT_ONCE)
        self._tried = tries.stop
        if proof := reversal.search(header.proof_seed, self.bits + 1, tries):
            self.package = replace(self.package, header=replace(header, proof=proof))
            self.bits = reversal.zero_bits(header.proof_seed, proof)
            self._tried = int.from_bytes(proof) + 1


class Emergency:
    """Broadcasts a small package for hosts that have none. Each overlaps the one before by half."""

    def __init__(self, issuer: Issuer, proof_bits: int, count: int = EMERGENCY_COUNT) -> None:
        self._issuer, self._proof_bits, self._count = issuer, proof_bits, count
        self._editions: dict[int, _Edition] = {}  # by start: the current one, and the next
        self._header_pace, self._parts_pace = Pace(HEADER_INTERVAL), Pace(PARTS_INTERVAL)

    def due(self, now: float) -> list[bytes]:
        half = self._count // 2 * self._issuer.period
        start = int(now // half) * half
        self._editions = {
            time: self._editions.get(time) or _Edition(self._issuer.package(time, self._count))
            for time in (start, start + half)
        }
        package = self._editions[start].package
        packets = [package.header.packet()] if self._header_pace.due(now) else []
        return packets + list(package.parts if self._parts_pace.due(now) else ())

    def work(self) -> bool:
        """Does a little towards the headers' proofs. False if they are good enough."""
        for edition in self._editions.values():
            if edition.bits < self._proof_bits:
                edition.improve()
                return True
        return False

    def wait(self, now: float) -> float:
        return self._header_pace.wait(now)


class Server:
    def __init__(self, issuer: Issuer, padding: int, emergency: Emergency | None = None) -> None:
        self._issuer, self._emergency = issuer, emergency
        self._least_request = max(padding, BEACON_SIZE)  # so that no forged request is amplified
        self._repeat = Pace(min(1.0, issuer.period / 4))
        self._beacon = b""
        self.counts = {"sent": 0, "unsent": 0, "answered": 0, "refused": 0}

    def due(self, now: float) -> list[bytes]:
        """What to broadcast: each beacon as its period begins, and again for those who missed it."""
        self._issuer.check_certificate(now)
        if (beacon := self._issuer.beacon_at(now).encode()) != self._beacon:
            self._beacon = beacon
            self._repeat.hurry()
        packets = [beacon] if self._repeat.due(now) else []
        return packets + (self._emergency.due(now) if self._emergency else [])

    def answer(self, request: bytes) -> bytes | None:
        """One beacon for each request. A forged subscription would cost its sender nothing."""
        paid = len(request) >= self._least_request and request.startswith(Kind.REQUEST.prefix)
        self.counts["answered" if paid else "refused"] += 1
        return self._beacon if paid else None

    def run(
        self, outlets: Sequence[socket.socket], inlets: Sequence[socket.socket], goes_on: Callable[[], bool]
    ) -> None:
        """Outlets are never read. Without inlets, nothing from the network can reach the server."""
        while goes_on():
            for packet in self.due(time.time()):
                for outlet in outlets:
                    self.counts["unsent" if udp.send(outlet, packet) else "sent"] += 1
            for inlet in select.select(inlets, [], [], self._wait(time.time()))[0]:
                for request, sender in udp.waiting(inlet.recvfrom):
                    if reply := self.answer(request):
                        with suppress(OSError):  # the sender's address is whatever it claims
                            inlet.sendto(reply, sender)

    def _wait(self, now: float) -> float:
        wait = min(self._repeat.wait(now), -now % self._issuer.period)
        if not self._emergency:
            return wait
        return 0.0 if self._emergency.work() else min(wait, self._emergency.wait(now))
