"""A verifier on the P4 pipeline, set up as the pcap-*verify*.click configs set up the elements."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import tee
from pathlib import Path
from typing import TextIO

from finsy import P4TableEntry

from passgate.dataplane.p4 import entries
from passgate.dataplane.p4.client import Client, Trial
from passgate.dataplane.p4.program import VERDICTS
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.p4.switch import private_switch
from passgate.dataplane.p4.tools import compiled, find_bmv2
from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import Reader, Record
from passgate.dataplane.pcap.station import Station, Traces
from passgate.dataplane.pcap.writer import write_pcap
from passgate.wire.keys import Key
from passgate.wire.model.frame import parse_frame
from passgate.wire.shim import SEQUENCE

_PORT = 0
_PLANNED_RATE = 14_880_000  # packets per second, for ReplayFilter's default sizes
_WRITTEN = ("transit_ok", "destination_ok", "demoted_delivered")  # to the replay filter, if numbered


class Bmv2:
    name = "bmv2"

    def __init__(self) -> None:
        find_bmv2()
        self._pipeline = compiled()

    def verify(
        self, station: Station, frames: Path, output: Path | None, traces: Traces | None
    ) -> dict[str, str]:
        """Writes the files that the elements would, and returns what their handlers would give."""
        seed = station.replay_seed
        replay = None if seed is None else Replay(Key(seed.to_bytes(8) + bytes(8)))
        with ExitStack() as stack:
            switch = stack.enter_context(private_switch(self._pipeline))
            tally = _Tally(replay, [stack.enter_context(path.open("w")) for path in traces or ()])
            reader = Reader(stack.enter_context(frames.open("rb")), "the engine's input")
            sink = stack.enter_context((output or Path(os.devnull)).open("wb"))
            switch.put(_entries(station, replay))
            write_pcap(sink, ETHERNET, _forwarded(switch, reader, tally))
        return tally.handlers()


class _Tally:
    def __init__(self, replay: Replay | None, traces: list[TextIO]) -> None:
        self._traces = traces
        self.replay = replay
        self.steps: dict[str, Counter[str]] = {"capture": Counter(), "verify": Counter()}
        self._checked = 0
        self._turn = self._written_in_turn = self._overloads = 0

    def trace(self, entry_reason: str | None, reason: str | None) -> None:
        if self._traces:
            print("sound" if reason else entry_reason, file=self._traces[0])
            if reason:
                print(reason, file=self._traces[1])

    def note_replay(self, record: Record, reason: str) -> None:
        if self.replay and reason.startswith("replay_"):
            self._checked += 1
        elif self.replay and reason in _WRITTEN and _is_numbered(record.data):
            self._checked += 1
            if (turn := record.time // self.replay.rotation) > self._turn:
                self._turn, self._written_in_turn = turn, 0
            self._written_in_turn += 1
            self._overloads += self._written_in_turn == _PLANNED_RATE * self.replay.rotation // 10**9 + 1

    def handlers(self) -> dict[str, str]:
        values = {"capture.mended": str(self.steps["capture"].pop("checksum_mended", 0))}
        for step, reasons in self.steps.items():
            values[f"{step}.reasons"] = "".join(f"{name} {count}\n" for name, count in reasons.items())
        if self.replay:
            values["replay.checked"] = str(self._checked)
            values["replay.overloads"] = str(self._overloads)
        return values


def _entries(station: Station, replay: Replay | None) -> Iterator[P4TableEntry]:
    router = Router(station.asn, source_as=station.source_as)
    port = Port(
        _PORT,
        "verify",
        _PORT,
        strips="all",
        capture=True,
        neighbor=station.neighbor or 0,
        relation="customer",
        link=station.link,
        customer=station.customer,
    )
    yield from entries.router_entries(router, [port])
    for route in station.routes:
        yield from entries.route_entries(route, router.asn)
    for peer in station.peers:
        yield from entries.peer_entries(peer)
    if replay:
        yield entries.replay_entry(replay)


def _forwarded(switch: Client, reader: Reader, tally: _Tally) -> Iterator[Record]:
    sent, records = tee(reader)
    results = switch.play(Trial(_PORT, record.time, record.data) for record in sent)
    for record, result in zip(records, results, strict=True):
        tally.trace(result.entry_reason, result.reason)
        if result.entry_reason:
            tally.steps["capture"][result.entry_reason] += 1
        if result.reason:
            tally.steps["verify"][result.reason] += 1
            tally.note_replay(record, result.reason)
        if not result.reason or VERDICTS[result.reason] != "dropped":
            yield Record(record.time, ETHERNET, result.frame)


def _is_numbered(stamped: bytes) -> bool:
    frame = parse_frame(stamped)
    return not isinstance(frame, str) and bool(frame.packet.payload[0] & SEQUENCE)
