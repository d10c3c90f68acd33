"""Cutting a packet into fragments."""

from passgate.wire.model.ip import DF, MF, NOP, OFFSET, Packet, ipv4_options, put

_COPY_BIT = 0x80


def split(packet: Packet, room: int) -> list[Packet] | None:
    """Fragments of at most `room` bytes each, or None if the packet may not or cannot be split."""
    if packet.version == 4:
        if packet.fragment_field & DF and not packet.is_fragment:
            return None
        headers, offset = 0, (packet.fragment_field & OFFSET) * 8
    else:
        if (at := packet.fragment_header) is None:
            return None
        headers, offset = at + 8, int.from_bytes(packet.payload[at + 2 : at + 4]) & 0xFFF8
    data = packet.payload[headers:]
    step = (room - len(packet.header) - headers) // 8 * 8
    if step < 8 or offset + len(data) > 65535:
        return None
    pieces = []
    for start in range(0, len(data), step):
        piece = packet.with_payload(packet.payload[:headers] + data[start : start + step])
        piece = _moved(piece, start, more=start + step < len(data))
        pieces.append(_without_uncopied_options(piece) if start and piece.version == 4 else piece)
    return pieces


def _moved(piece: Packet, distance: int, *, more: bool) -> Packet:
    """Adds to the fragment offset. The last piece keeps the packet's own more-fragments flag."""
    if (at := piece.fragment_header) is None:
        return piece.with_fragment_field(piece.fragment_field + distance // 8 | (MF if more else 0))
    field = int.from_bytes(piece.payload[at + 2 : at + 4]) + distance | more
    return Packet(piece.header, put(piece.payload, at + 2, field.to_bytes(2)))


def _without_uncopied_options(piece: Packet) -> Packet:
    for at, size in ipv4_options(piece.header):
        if not piece.header[at] & _COPY_BIT:
            piece = piece.with_bytes(at, bytes([NOP]) * size)
    return piece
