"""Gets each packet's own reason from the elements, for `pcap explain` and `pcap audit`.

A scenario sorts the packets into lanes, such as inbound and outbound. Each lane is a file, and goes through
its own elements. A note on each packet waits in another file, so memory does not grow with the capture.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from passgate.dataplane.engines import Engine
from passgate.dataplane.pcap import headers
from passgate.dataplane.pcap.clock import Clock
from passgate.dataplane.pcap.headers import Parities
from passgate.dataplane.pcap.links import ETHERNET, require_known, sender, split_link
from passgate.dataplane.pcap.reader import Reader
from passgate.dataplane.pcap.run import (
    Report,
    copying,
    make_report,
    replay_warnings,
    run_station,
    scratch_directory,
    tally,
)
from passgate.dataplane.pcap.spool import LARGEST_BODY
from passgate.dataplane.pcap.station import Station, Traces
from passgate.dataplane.pcap.writer import Append, start_pcap
from passgate.errors import UserError
from passgate.inputs import open_bytes
from passgate.wire.keys import Key

if TYPE_CHECKING:
    from passgate.dataplane.pcap.bmv2 import Bmv2

# Time, size, lane, the origin's index, the addresses' size, both addresses, and the parities.
_NOTE = struct.Struct("QIBIB16s16s3s")
_NOTES_PER_READ = 4096
_NO_PARITIES = bytes(Parities())


class Lane(NamedTuple):
    direction: str | None  # "inbound" or "outbound"
    assumed: bool = False  # whether a stand-in stamps its packets first
    skipped_as: str | None = None  # a reason, for packets that no element is to see


INBOUND, ASSUMED, OUTBOUND = Lane("inbound"), Lane("inbound", assumed=True), Lane("outbound")
HAS_SHIM, CONTROL, OVERSIZE = (Lane(None, skipped_as=r) for r in ("has_shim", "control", "unverifiable"))
_LANES = (INBOUND, ASSUMED, OUTBOUND, HAS_SHIM, CONTROL, OVERSIZE)
_LANE_NUMBERS = {lane: number for number, lane in enumerate(_LANES)}


class Origin(NamedTuple):
    """What the routes say about a source."""

    asn: int | None = None
    prefix: str | None = None


class Judged(NamedTuple):
    time: int
    size: int  # of the frame on the wire, without its link header
    lane: Lane
    source: bytes  # empty without an IP header
    destination: bytes
    origin: Origin
    parities: bytes
    reason: str


class Scenario(Protocol):
    pads: bool  # whether zeros make up for what the snap length cut off
    one_key: bool  # whether one made-up key stands for every pair's

    @property
    def origins(self) -> Sequence[Origin]:
        """The first is the empty one."""

    def place(
        self, source: bytes, destination: bytes, size: int, claims_shim: bool, sent_by: bytes | None
    ) -> tuple[Lane, int]:
        """An IP packet's lane, and its index into `origins`."""

    def stations(self, lane: Lane) -> Sequence[Station]:
        """Whom a lane's packets meet, once all are placed. The last one judges."""

    def warnings(self, report: Report) -> Iterator[str]: ...

    def verifier_of(self, packet: Judged) -> tuple[int, bool]:
        """The AS for which the packet's MAC is made or checked, and whether that is its destination."""

    def key(self, source: int, verifier: int) -> Key:
        """Of parity 0 on both sides, which is all that there is offline."""


@dataclass(frozen=True)
class Judgement:
    report: Report
    packets: Iterator[Judged]  # in the capture's order


@contextmanager
def judging(engine: "Engine | Bmv2", source: Path, scenario: Scenario) -> Iterator[Judgement]:
    with ExitStack() as stack:
        reader = Reader(*stack.enter_context(open_bytes(source)))
        with copying(reader):
            work = _Work(stack.enter_context(scratch_directory()), reader, scenario)
            work.sort()
            report = work.judge(engine)
        yield Judgement(report, work.packets())


class _Work:
    def __init__(self, directory: Path, reader: Reader, scenario: Scenario) -> None:
        self._directory, self._reader, self._scenario = directory, reader, scenario
        self._clock = Clock()
        self._counts = dict.fromkeys(_LANES, 0)
        self._wrong_checksums = 0

    def sort(self) -> None:
        with ExitStack() as stack:
            notes = stack.enter_context((self._directory / "notes").open("wb"))
            files = {
                lane: start_pcap(stack.enter_context(self._file(lane, "pcap").open("wb")), ETHERNET)
                for lane in _LANES
                if not lane.skipped_as
            }
            for record in self._reader:
                notes.write(self._sort_one(files, *record))
        if not self._reader.count and self._reader.first_link_type is not None:
            require_known(self._reader.first_link_type, self._reader.name)

    def _sort_one(
        self, files: dict[Lane, Append], time: int, link_type: int, data: bytes, missing: int
    ) -> bytes:
        require_known(link_type, self._reader.name)
        header, ether_type, body = split_link(link_type, data)
        size = len(body) + missing
        version, at = headers.find_ip(ether_type, body)
        lane, origin, source, destination, parities = INBOUND, 0, b"", b"", None
        if version:
            self._wrong_checksums += headers.has_wrong_checksum(body, version, at)
            source, destination = headers.addresses(body, version, at)
            parities = headers.shim_parities(body, version, at)
            sent_by = sender(link_type, header)
            lane, origin = self._scenario.place(source, destination, size, parities is not None, sent_by)
            if missing and self._scenario.pads:
                body += bytes(min(missing, LARGEST_BODY))
        self._counts[lane] += 1
        if append := files.get(lane):
            append(self._clock.read(time), bytes(12) + ether_type + body[:LARGEST_BODY], 0)
        packed = bytes(parities) if parities else _NO_PARITIES
        return _NOTE.pack(time, size, _LANE_NUMBERS[lane], origin, len(source), source, destination, packed)

    def judge(self, engine: "Engine | Bmv2") -> Report:
        reasons: Counter[str] = Counter()
        warnings: list[str] = []
        mended = 0
        for lane, count in self._counts.items():
            if lane.skipped_as:
                reasons[lane.skipped_as] += count
            elif count:
                frames, (*earlier, last) = self._file(lane, "pcap"), self._scenario.stations(lane)
                output = self._file(lane, "out")
                for station in earlier:
                    mended += tally(run_station(engine, station, frames, output))[1]
                    output.replace(frames)
                counters = run_station(engine, last, frames, Path(os.devnull), self._traces(lane))
                found, also_mended = tally(counters)
                reasons, mended = reasons + found, mended + also_mended
                wrapped = last.replay_seed is not None and self._clock.wrapped
                warnings += replay_warnings(self._reader, counters, wrapped)
        report = make_report(self._reader, reasons, mended, self._wrong_checksums)
        return replace(report, warnings=(*report.warnings, *warnings, *self._scenario.warnings(report)))

    def packets(self) -> Iterator[Judged]:
        reasons = [self._traces(lane).reasons() for lane in _LANES]  # each opens its files when first read
        origins = self._scenario.origins
        with (self._directory / "notes").open("rb") as notes:
            while chunk := notes.read(_NOTE.size * _NOTES_PER_READ):
                for time, size, number, origin, width, source, to, parities in _NOTE.iter_unpack(chunk):
                    lane = _LANES[number]
                    if not (reason := lane.skipped_as or next(reasons[number], "")):
                        raise UserError("the engine's trace is cut short: is the temporary directory full?")
                    yield Judged(
                        time, size, lane, source[:width], to[:width], origins[origin], parities, reason
                    )

    def _file(self, lane: Lane, suffix: str) -> Path:
        return self._directory / f"{_LANE_NUMBERS[lane]}.{suffix}"

    def _traces(self, lane: Lane) -> Traces:
        return Traces(self._file(lane, "capture"), self._file(lane, "step"))
