"""IPv4 and IPv6 packets as immutable values, with the few fields that Passport reads and writes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

HOP_BY_HOP = 0
TCP = 6
ROUTING = 43
FRAGMENT = 44
AUTHENTICATION = 51
NO_NEXT_HEADER = 59
DESTINATION_OPTIONS = 60
# The headers that a guard must look behind, in any place.
EXTENSIONS = (HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS)

# By IP version.
FIXED_HEADER = {4: 20, 6: 40}
ENCAPSULATED = {4: 4, 6: 41}

# IPv4's flags and fragment offset.
DF = 0x4000
MF = 0x2000
OFFSET = 0x1FFF

# IPv4's one-byte options.
END_OF_OPTIONS = 0
NOP = 1


def ones_sum(data: bytes) -> int:
    """The Internet's 16-bit sum (RFC 1071). Data that holds its right checksum sums to 0xFFFF."""
    number = int.from_bytes(data + bytes(len(data) % 2))
    return number and (number % 0xFFFF or 0xFFFF)


def checksum(data: bytes) -> bytes:
    return (ones_sum(data) ^ 0xFFFF).to_bytes(2)


def put(data: bytes, offset: int, value: bytes) -> bytes:
    return data[:offset] + value + data[offset + len(value) :]


def header_size(data: bytes) -> int:
    """Where a shim would start. `data` holds the fixed header; the result may lie past its end."""
    if data[0] >> 4 == 4:
        return (data[0] & 0x0F) * 4
    if data[6] != HOP_BY_HOP:
        return 40
    return 48 + 8 * int.from_bytes(data[41:42])


def ipv4_options(header: bytes) -> Iterator[tuple[int, int]]:
    """The offset and size of each option but NOPs, up to the end of the list or a malformed one."""
    at = 20
    while at < len(header) and header[at] != END_OF_OPTIONS:
        if header[at] == NOP:
            at += 1
            continue
        size = int.from_bytes(header[at + 1 : at + 2])
        if size < 2 or at + size > len(header):
            return
        yield at, size
        at += size


@dataclass(frozen=True)
class Packet:
    header: bytes  # with IPv4's options or IPv6's hop-by-hop header
    payload: bytes

    @classmethod
    def split(cls, data: bytes) -> "Packet":
        size = header_size(data)
        return cls(data[:size], data[size:])

    @classmethod
    def new(cls, source: Address, destination: Address, protocol: int, payload: bytes) -> "Packet":
        """A packet with TTL 64, and zero in every field that is not given."""
        fixed = b"\x45\0\0\x14" + bytes(8) if source.version == 4 else b"\x60" + bytes(7)
        blank = cls(fixed + source.packed + destination.packed, b"")
        return blank.with_ttl(64).with_protocol(protocol).with_payload(payload)

    def __bytes__(self) -> bytes:
        return self.header + self.payload

    @property
    def size(self) -> int:
        return len(self.header) + len(self.payload)

    @property
    def version(self) -> int:
        return self.header[0] >> 4

    @cached_property
    def source(self) -> Address:
        return IPv4Address(self.header[12:16]) if self.version == 4 else IPv6Address(self.header[8:24])

    @cached_property
    def destination(self) -> Address:
        return IPv4Address(self.header[16:20]) if self.version == 4 else IPv6Address(self.header[24:40])

    @property
    def length_field(self) -> int:
        """IPv4's total length, or IPv6's payload length."""
        return int.from_bytes(self.header[2:4] if self.version == 4 else self.header[4:6])

    @property
    def stated_size(self) -> int:
        """The size by the length field, which in a quote is more than is there."""
        return self.length_field + (40 if self.version == 6 else 0)

    @property
    def protocol(self) -> int:
        return self.header[self._protocol_offset]

    @property
    def ttl(self) -> int:
        return self.header[8 if self.version == 4 else 7]

    @property
    def dscp(self) -> int:
        return self._traffic_class >> 2

    @property
    def ecn(self) -> int:
        return self._traffic_class & 3

    @property
    def fragment_field(self) -> int:
        """IPv4's flags and fragment offset."""
        return int.from_bytes(self.header[6:8])

    @cached_property
    def fragment_header(self) -> int | None:
        """Where in the payload IPv6's Fragment header starts."""
        if self.version == 4:
            return None
        protocol, at = self.protocol, 0
        while protocol in (ROUTING, DESTINATION_OPTIONS) and at + 2 <= len(self.payload):
            protocol, at = self.payload[at], at + 8 + 8 * self.payload[at + 1]
        return at if protocol == FRAGMENT and at + 8 <= len(self.payload) else None

    @property
    def is_hollow(self) -> bool:
        """IPv6 that announces a header, and has no payload to hold it."""
        return self.version == 6 and self.size == 40 and self.protocol != NO_NEXT_HEADER

    @property
    def has_late_hop_by_hop(self) -> bool:
        """Whether the payload starts with one. In its proper place it is part of `header`."""
        return self.version == 6 and self.protocol == HOP_BY_HOP

    @property
    def is_fragment(self) -> bool:
        if self.version == 4:
            return bool(self.fragment_field & (MF | OFFSET))
        return self.fragment_header is not None

    def pseudo_header(self, protocol: int, length: int) -> bytes:
        """IPv6's contribution to an upper layer's checksum."""
        return self.source.packed + self.destination.packed + struct.pack("!II", length, protocol)

    def with_bytes(self, offset: int, value: bytes) -> "Packet":
        """Every change to the header comes through here, and so recomputes IPv4's checksum."""
        header = put(self.header, offset, value)
        if self.version == 4:
            header = put(header, 10, checksum(put(header, 10, bytes(2))))
        return Packet(header, self.payload)

    def with_checksum(self) -> "Packet":
        return self.with_bytes(0, b"")

    def with_payload(self, payload: bytes) -> "Packet":
        """The length field moves by as much as the payload does, which also suits a quote that was cut."""
        return self._resized(Packet(self.header, payload))

    def with_header(self, header: bytes) -> "Packet":
        """Takes a header whose options have grown or shrunk, and mends the fields that give its size."""
        if self.version == 4:
            header = put(header, 0, bytes([0x40 | len(header) // 4]))
        elif len(header) > 40:
            header = put(header, 41, bytes([(len(header) - 48) // 8]))
        return self._resized(Packet(header, self.payload))

    def with_protocol(self, protocol: int) -> "Packet":
        return self.with_bytes(self._protocol_offset, bytes([protocol]))

    def with_destination(self, destination: Address) -> "Packet":
        return self.with_bytes(16 if self.version == 4 else 24, destination.packed)

    def with_ttl(self, ttl: int) -> "Packet":
        return self.with_bytes(8 if self.version == 4 else 7, bytes([ttl]))

    def with_dscp(self, dscp: int) -> "Packet":
        return self._with_traffic_class(dscp << 2 | self.ecn)

    def with_ecn(self, ecn: int) -> "Packet":
        return self._with_traffic_class(self.dscp << 2 | ecn)

    def with_fragment_field(self, field: int) -> "Packet":
        return self.with_bytes(6, field.to_bytes(2))

    def _resized(self, other: "Packet") -> "Packet":
        length = (self.length_field + other.size - self.size) % 65536
        return other.with_bytes(2 if self.version == 4 else 4, length.to_bytes(2))

    @property
    def _protocol_offset(self) -> int:
        if self.version == 4:
            return 9
        return 40 if len(self.header) > 40 else 6

    @property
    def _traffic_class(self) -> int:
        return self.header[1] if self.version == 4 else int.from_bytes(self.header[:2]) >> 4 & 0xFF

    def _with_traffic_class(self, value: int) -> "Packet":
        if self.version == 4:
            return self.with_bytes(1, bytes([value]))
        return self.with_bytes(0, (int.from_bytes(self.header[:2]) & 0xF00F | value << 4).to_bytes(2))
