"""A host's side of the beacon service: hears or fetches beacons, and feeds them to engines."""

import select
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from passgate.dataplane.controlsocket import ControlSocket, HandlerError
from passgate.errors import UserError
from passgate.lan.puzzles import udp
from passgate.lan.puzzles.beacons.collector import Collector
from passgate.lan.puzzles.beacons.pace import Pace
from passgate.lan.puzzles.beacons.tracker import Clocks, Held, Tracker
from passgate.wire.lan import beacon as wire

_TICK = 0.25
_CALM = 32  # packets at once
_FEED_INTERVAL = 1.0  # for an engine that has restarted


def now() -> Clocks:
    return Clocks(time.time(), time.monotonic())


class Feed:
    """Writes the beacons in force to a PuzzleBeacons element."""

    def __init__(self, control: Path, element: str, warn: Callable[[str], None]) -> None:
        self._control, self._element, self._warn = control, element, warn
        self._reached = True

    def write(self, beacons: Sequence[Held], steady: float) -> None:
        lines = [
            f"{held.beacon.value.hex()} {max(1, int((held.expiry - steady) * 1000))}ms\n" for held in beacons
        ]
        try:
            with ControlSocket(self._control, timeout=2.0) as control:
                control.write(f"{self._element}.set", "".join(lines))
        except HandlerError as error:
            raise UserError(f"{self._control}: {error}; --element must name a PuzzleBeacons") from None
        except ConnectionError as error:
            if self._reached:
                self._warn(f"{error}; trying again each second")
            self._reached = False
        else:
            self._reached = True


@dataclass(frozen=True)
class Report:
    current: Held
    settled: bool


class Listener:
    def __init__(
        self, tracker: Tracker, collector: Collector | None = None, feeds: Sequence[Feed] = ()
    ) -> None:
        self._tracker, self._collector, self._feeds = tracker, collector, feeds
        self.counts: Counter[str] = Counter()

    def take_all(self, packets: list[bytes], clocks: Clocks) -> None:
        """In a flood, a packet that can be of no use is only counted, as `sifted`."""
        if len(packets) > _CALM:
            kept = self._tracker.sift(packets, clocks.wall)
            if self._collector:
                pieces = wire.Kind.HEADER.prefix, wire.Kind.PART.prefix
                kept += [packet for packet in packets if packet.startswith(pieces)]
            self.counts["sifted"] += len(packets) - len(kept)
            packets = kept
        for packet in packets:
            self.take(packet, clocks)

    def take(self, packet: bytes, clocks: Clocks) -> None:
        kind = "other"
        if packet.startswith(wire.Kind.BEACON.prefix):
            with suppress(ValueError):
                kind = self._tracker.offer(wire.Beacon.decode(packet), clocks)
        elif self._collector and packet.startswith(wire.Kind.HEADER.prefix):
            self._collector.observe(packet, clocks)
            kind = "header"
        elif self._collector and packet.startswith(wire.Kind.PART.prefix):
            kind = "package" if self._collector.take_part(packet, clocks.wall) else "part"
        self.counts[kind] += 1

    def run(
        self,
        inlets: Sequence[socket.socket],
        servers: Sequence[socket.socket],
        padding: int,
        goes_on: Callable[[], bool],
    ) -> Iterator[Report]:
        """Yields each new beacon, once the engines have it. `servers` are asked four times in a period."""
        period = min((package.header.period for package in self._tracker.packages), default=4)
        asking, feeding = Pace(min(1.0, period / 4)), Pace(_FEED_INTERVAL)
        while goes_on():
            if asking.due(time.monotonic()):
                for server in servers:
                    udp.send(server, wire.request(padding))
            known = self.counts["new"]
            ready = select.select([*inlets, *servers], [], [], min(_TICK, asking.wait(time.monotonic())))[0]
            clocks = now()
            for inlet in ready:
                self.take_all(udp.waiting(inlet.recv), clocks)
            self._keep_packages(clocks)

            beacons, is_new = self._tracker.in_force(clocks.steady), self.counts["new"] > known
            if feeding.due(clocks.steady) or is_new:
                for feed in self._feeds if beacons else ():
                    feed.write(beacons, clocks.steady)
            if is_new:
                yield Report(beacons[0], self._tracker.is_settled(clocks.steady))

    def _keep_packages(self, clocks: Clocks) -> None:
        if self._collector:
            self._collector.conclude(clocks.steady)
        elif all(self._tracker.is_over(package.header, clocks.wall) for package in self._tracker.packages):
            raise UserError("every package has run out: get a new one, or use --emergency")
