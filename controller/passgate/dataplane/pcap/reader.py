"""Reads pcap and pcapng as a stream, compressed or not.

libpcap refuses a pcapng file with several link types, and Scapy's readers hide a cut or damaged file.
"""

import struct
from collections.abc import Iterator
from io import BufferedReader
from typing import NamedTuple

from passgate.errors import UserError
from passgate.inputs import DamagedError, Input

NANOSECONDS = 10**9
LARGEST_RECORD = 262144  # as in libpcap

_PCAP_MAGICS = {  # byte order, ticks per second
    bytes.fromhex("a1b2c3d4"): (">", 10**6),
    bytes.fromhex("d4c3b2a1"): ("<", 10**6),
    bytes.fromhex("a1b23c4d"): (">", NANOSECONDS),
    bytes.fromhex("4d3cb2a1"): ("<", NANOSECONDS),
}

_SECTION = bytes.fromhex("0a0d0d0a")
_SECTION_ORDERS = {bytes.fromhex("1a2b3c4d"): ">", bytes.fromhex("4d3c2b1a"): "<"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 2, 3, 6
_PACKET_HEADERS = {_OLD_PACKET: "H2xIIII", _ENHANCED_PACKET: "IIIII"}
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_LARGEST_BLOCK = 16 << 20
MAX_INTERFACES = 65536  # in one section


class Record(NamedTuple):
    time: int  # in nanoseconds
    link_type: int
    data: bytes
    missing: int = 0  # bytes that the snap length cut off


class _Interface(NamedTuple):
    link_type: int
    snap_length: int
    ticks_per_second: int
    offset_seconds: int = 0


class Reader:
    """Iterates once over the records. The attributes are complete after that."""

    def __init__(self, stream: BufferedReader, name: str) -> None:
        self.name = name
        self.count = 0
        self.truncated = False
        self.nanoseconds = False  # whether any timestamp may be finer than a microsecond
        self.first_link_type: int | None = None  # known even without packets
        self._input = Input(stream, name)
        self._stream = self._input.stream

    def __iter__(self) -> Iterator[Record]:
        try:
            for record in self._records():
                yield record
                self.count += 1
            self.truncated = self._input.truncated
        except EOFError:
            if self.first_link_type is None:
                raise UserError(f"{self.name} ends inside its header") from None
            self.truncated = True
        except DamagedError as error:
            raise self._damaged(error.cause) from None
        except struct.error:
            raise self._damaged("a block is too short for its fields") from None

    def _records(self) -> Iterator[Record]:
        magic = self._stream.read(4)
        if magic in _PCAP_MAGICS:
            return self._pcap(*_PCAP_MAGICS[magic])
        if magic == _SECTION:
            return self._pcapng()
        if self._input.truncated and len(magic) < 4:
            raise EOFError
        raise UserError(f"{self.name} is {'not a pcap or pcapng file' if magic else 'empty'}")

    def _pcap(self, order: str, ticks_per_second: int) -> Iterator[Record]:
        snap_length, link_field = struct.unpack(order + "12xII", self._read(20))
        interface = self._announce(_Interface(link_field & 0xFFFF, snap_length, ticks_per_second))
        header = struct.Struct(order + "IIII")
        while raw := self._read_unless_at_end(header.size):
            seconds, ticks, captured, length = header.unpack(raw)
            self._check_size(captured)
            yield self._record(interface, seconds * ticks_per_second + ticks, self._read(captured), length)

    def _pcapng(self) -> Iterator[Record]:
        interfaces: list[_Interface] = []
        for order, kind, body in self._blocks():
            if kind == int.from_bytes(_SECTION):
                interfaces = []
            elif kind == _INTERFACE:
                if len(interfaces) == MAX_INTERFACES:
                    raise UserError(
                        f"{self.name} describes more than the limit of {MAX_INTERFACES} interfaces"
                    )
                interfaces.append(self._announce(_parse_interface(order, body)))
            elif kind == _SIMPLE_PACKET:
                interface = self._interface(interfaces, 0)
                (length,) = struct.unpack_from(order + "I", body)
                data = self._packet_data(body[4:], min(length, interface.snap_length or length))
                yield self._record(interface, 0, data, length)
            elif kind in _PACKET_HEADERS:
                number, high, low, captured, length = struct.unpack_from(order + _PACKET_HEADERS[kind], body)
                data = self._packet_data(body[20:], captured)
                yield self._record(self._interface(interfaces, number), high << 32 | low, data, length)

    def _blocks(self) -> Iterator[tuple[str, int, bytes]]:
        """The byte order, type and body of each block. No block is under 12 bytes."""
        order, start = "<", _SECTION + self._read(8)
        while start:
            if start.startswith(_SECTION):
                if start[8:] not in _SECTION_ORDERS:
                    raise self._damaged("a section has no byte order")
                order = _SECTION_ORDERS[start[8:]]
            kind, size = struct.unpack_from(order + "II", start)
            if not 12 <= size <= _LARGEST_BLOCK or size % 4:
                raise self._damaged(f"a block claims {size} bytes")
            block = start + self._read(size - 12)
            if block[-4:] != block[4:8]:
                raise self._damaged("a block's two lengths differ")
            yield order, kind, block[8:-4]
            start = self._read_unless_at_end(12)

    def _announce(self, interface: _Interface) -> _Interface:
        if self.first_link_type is None:
            self.first_link_type = interface.link_type
        self.nanoseconds |= 10**6 % interface.ticks_per_second != 0
        return interface

    def _interface(self, interfaces: list[_Interface], number: int) -> _Interface:
        if number >= len(interfaces):
            raise self._damaged(f"interface {number} is not described")
        return interfaces[number]

    def _packet_data(self, rest: bytes, captured: int) -> bytes:
        self._check_size(captured)
        if captured > len(rest):
            raise self._damaged("a packet is longer than its block")
        return rest[:captured]

    def _record(self, interface: _Interface, ticks: int, data: bytes, length: int) -> Record:
        time = ticks * NANOSECONDS // interface.ticks_per_second + interface.offset_seconds * NANOSECONDS
        if not 0 <= time < NANOSECONDS << 32:
            raise self._damaged("a timestamp lies outside the years 1970 to 2106")
        return Record(time, interface.link_type, data, max(length - len(data), 0))

    def _check_size(self, captured: int) -> None:
        if captured > LARGEST_RECORD:
            raise self._damaged(f"a packet claims {captured} bytes, over the limit of {LARGEST_RECORD}")

    def _read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _read_unless_at_end(self, size: int) -> bytes:
        data = self._stream.read(size)
        if 0 < len(data) < size:
            raise EOFError
        return data

    def _damaged(self, cause: str) -> UserError:
        return UserError(f"{self.name} is damaged after {self.count} packets: {cause}")


def _parse_interface(order: str, body: bytes) -> _Interface:
    link_type, snap_length = struct.unpack_from(order + "H2xI", body)
    ticks_per_second, offset_seconds, at = 10**6, 0, 8
    while at < len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == _TIME_RESOLUTION:
            (resolution,) = struct.unpack_from("B", body, at + 4)
            ticks_per_second = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
        elif code == _TIME_OFFSET:
            (offset_seconds,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return _Interface(link_type, snap_length, ticks_per_second, offset_seconds)
