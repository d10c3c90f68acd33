"""Where a code sits in a packet: finding, adding and removing it."""

from collections.abc import Iterator

from passgate.wire.fpac_option import Code
from passgate.wire.model.ip import HOP_BY_HOP, Packet, ipv4_options, put

_PAD1 = 0
_PADN_OF_6 = b"\x01\x04\0\0\0\0"
_LARGEST_HEADER = {4: 60, 6: 40 + 2048}


def code_of(packet: Packet) -> Code | None:
    found = _locate(packet)
    return found[1] if found else None


def code_overhead(packet: Packet, size: int) -> int | None:
    """What a code of `size` bytes adds to the packet, or None if its header has no room."""
    if packet.version == 6 and len(packet.header) == 40:
        return 2 + size + len(_PADN_OF_6)
    if packet.version == 6:
        end = max((at + length for at, length in _hop_by_hop_options(packet.header)), default=42)
        if any(packet.header[end:]):  # an option overruns, and would swallow the code
            return None
    return size if len(packet.header) + size <= _LARGEST_HEADER[packet.version] else None


def with_code(packet: Packet, code: Code) -> Packet:
    header, option = packet.header, code.option(packet.version)
    if packet.version == 4:
        return packet.with_header(header[:20] + option + header[20:])
    if len(header) > 40:
        return packet.with_header(header + option)
    hop_by_hop = bytes([packet.protocol, 0]) + option + _PADN_OF_6
    return packet.with_header(put(header, 6, bytes([HOP_BY_HOP])) + hop_by_hop)


def without_code(packet: Packet) -> Packet:
    """Removes the first code, if there is one."""
    found = _locate(packet)
    if found is None:
        return packet
    header, (at, code) = packet.header, found
    if packet.version == 6 and header[42:] == code.option(6) + _PADN_OF_6:
        return packet.with_header(put(header[:40], 6, bytes([packet.protocol])))
    return packet.with_header(header[:at] + header[at + code.size :])


def without_codes(packet: Packet) -> Packet:
    while code_of(packet):
        packet = without_code(packet)
    return packet


def _locate(packet: Packet) -> tuple[int, Code] | None:
    header = packet.header
    for at, size in ipv4_options(header) if packet.version == 4 else _hop_by_hop_options(header):
        if code := Code.parse(header[at : at + size]):
            return at, code
    return None


def _hop_by_hop_options(header: bytes) -> Iterator[tuple[int, int]]:
    at = 42
    while at < len(header):
        if header[at] == _PAD1:
            at += 1
            continue
        size = 2 + int.from_bytes(header[at + 1 : at + 2])
        if at + size > len(header):
            return
        yield at, size
        at += size
