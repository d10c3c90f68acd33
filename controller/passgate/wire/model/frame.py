"""Ethernet frames, and the table of checks that every step begins with."""

from dataclasses import dataclass

from passgate.wire.attribute import is_routable
from passgate.wire.model.ip import FIXED_HEADER, NO_NEXT_HEADER, Packet, header_size, ones_sum

_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")
_MAX_TAGS = 8
_IP_VERSIONS = {b"\x08\x00": 4, b"\x86\xdd": 6}


@dataclass(frozen=True)
class Frame:
    link: bytes  # the Ethernet header with its VLAN tags
    packet: Packet
    trailer: bytes

    def carrying(self, packet: Packet) -> bytes:
        return self.link + bytes(packet) + self.trailer

    def turned_round(self) -> "Frame":
        return Frame(self.link[6:12] + self.link[:6] + self.link[12:], self.packet, self.trailer)

    def without_trailer(self) -> "Frame":
        return Frame(self.link, self.packet, b"")


def parse_packet(data: bytes, version: int) -> Packet | str:
    """The packet that `data` starts with, or the reason why its lengths make no sense."""
    if len(data) < FIXED_HEADER[version]:
        return "truncated"
    if data[0] >> 4 != version:
        return "bad_header"
    if version == 4:
        length = int.from_bytes(data[2:4])
        if header_size(data) < 20 or length < header_size(data):
            return "bad_header"
    else:
        length = 40 + int.from_bytes(data[4:6])
        if length == 40 and data[6] != NO_NEXT_HEADER:
            return "bad_header"
    if len(data) < length:
        return "truncated"
    if header_size(data) > length:
        return "bad_header"
    return Packet.split(data[:length])


def parse_frame(data: bytes) -> Frame | str:
    """The first rows of the table: all but the checksum and the addresses."""
    at = 12
    while data[at : at + 2] in _VLAN_TYPES:
        at += 4
        if at > 12 + 4 * _MAX_TAGS and at + 2 <= len(data):
            return "too_many_tags"
    version = _IP_VERSIONS.get(data[at : at + 2])
    if version is None:
        return "not_ip"
    link, rest = data[: at + 2], data[at + 2 :]
    packet = parse_packet(rest, version)
    return packet if isinstance(packet, str) else Frame(link, packet, rest[packet.size :])


def flaw(packet: Packet) -> str | None:
    """The last rows of the table."""
    if packet.version == 4 and ones_sum(packet.header) != 0xFFFF:
        return "bad_checksum"
    if not (is_routable(packet.source) and is_routable(packet.destination)):
        return "unroutable"
    return None


def sound_frame(data: bytes) -> Frame | str:
    """The frame if it is sound and routable, else the reason why not."""
    frame = parse_frame(data)
    return frame if isinstance(frame, str) else flaw(frame.packet) or frame
