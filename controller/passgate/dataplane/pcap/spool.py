"""Takes any capture to the Ethernet pcap that an engine reads, and the engine's output back again.

The engine's copy of a packet has the packet's number in place of its Ethernet addresses, which no element
changes. What the engine need not see waits in a second file, so memory does not grow with the capture.
"""

import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from passgate.dataplane.pcap.clock import Clock
from passgate.dataplane.pcap.headers import find_ip, has_wrong_checksum
from passgate.dataplane.pcap.links import ETHERNET, as_ethernet, require_known, split_link
from passgate.dataplane.pcap.reader import Reader, Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.errors import UserError

# Click gives up on a file with a frame over 65,535 bytes, so it sees a longer one cut short.
LARGEST_BODY = 65535 - 14
_ASIDE = struct.Struct("QHIHI")


class _Aside(NamedTuple):
    number: int
    time: int
    link_type: int
    missing: int
    header: bytes
    excess: bytes


class Spool:
    def __init__(self, directory: Path, reader: Reader) -> None:
        self.engine_input = directory / "in.pcap"
        self.engine_output = directory / "out.pcap"
        self.clock = Clock()
        self.wrong_checksums = 0
        self._aside = directory / "aside"
        self._reader = reader
        self._link_types: set[int] = set()

    def fill(self) -> None:
        with self.engine_input.open("wb") as frames, self._aside.open("wb") as aside:
            write_pcap(frames, ETHERNET, self._numbered_frames(aside))
        if not self._link_types:
            first = self._reader.first_link_type
            self._admit(ETHERNET if first is None else first)

    def drain(self, output: BinaryIO, forwarded: int) -> None:
        """`forwarded` is how many packets the engine did not drop."""
        mixed = len(self._link_types) > 1
        link_type = ETHERNET if mixed else min(self._link_types)
        with self.engine_output.open("rb") as frames, self._aside.open("rb") as aside:
            records = _restored(Reader(frames, "the engine's output"), _read_aside(aside), mixed, forwarded)
            write_pcap(output, link_type, records, self._reader.nanoseconds)

    def _numbered_frames(self, aside: BinaryIO) -> Iterator[Record]:
        for number, (time, link_type, data, missing) in enumerate(self._reader):
            if link_type not in self._link_types:
                self._admit(link_type)
            header, ether_type, body = split_link(link_type, data)
            self.wrong_checksums += has_wrong_checksum(body, *find_ip(ether_type, body))
            excess = body[LARGEST_BODY:]
            aside.write(_ASIDE.pack(time, link_type, missing, len(header), len(excess)) + header + excess)
            yield Record(
                self.clock.read(time), ETHERNET, number.to_bytes(12) + ether_type + body[:LARGEST_BODY]
            )

    def _admit(self, link_type: int) -> None:
        require_known(link_type, self._reader.name)
        self._link_types.add(link_type)


def _read_aside(stream: BinaryIO) -> Iterator[_Aside]:
    for number in count():
        if not (fixed := stream.read(_ASIDE.size)):
            return
        time, link_type, missing, header_size, excess_size = _ASIDE.unpack(fixed)
        yield _Aside(number, time, link_type, missing, stream.read(header_size), stream.read(excess_size))


def _restored(frames: Reader, asides: Iterator[_Aside], mixed: bool, forwarded: int) -> Iterator[Record]:
    """A dropped packet has no frame, and a split one has several."""
    aside = None
    for frame in frames:
        number = int.from_bytes(frame.data[:12])
        while aside is None or aside.number != number:
            if (aside := next(asides, None)) is None:
                raise UserError(f"the engine put packet {number + 1} out of order")
            forwarded -= aside.number == number
        header = as_ethernet(aside.link_type, aside.header, frame.data[12:14]) if mixed else aside.header
        yield Record(aside.time, aside.link_type, header + frame.data[14:] + aside.excess, aside.missing)
    if frames.truncated or forwarded > 0:
        raise UserError("the engine's output is cut short: is the temporary directory full?")
