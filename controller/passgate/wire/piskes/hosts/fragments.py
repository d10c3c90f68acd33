"""The model of a middlebox's reassembly, and of its cutting up."""

from dataclasses import dataclass, field

from passgate.wire.model.frame import Frame
from passgate.wire.model.ip import FRAGMENT, MF, OFFSET, Packet
from passgate.wire.model.split import split

MAX_PACKETS = 256
MAX_PIECES = 128
LIFETIME = 2000  # in milliseconds
LARGEST = 65535


def is_piece(packet: Packet) -> bool:
    return packet.is_fragment if packet.version == 4 else packet.protocol == FRAGMENT


@dataclass(frozen=True)
class Whole:
    frame: Frame
    identification: int
    largest: int

    def limit(self, mtu: int) -> int:
        return min(mtu, max(self.largest, 576 if self.frame.packet.version == 4 else 1280))


@dataclass
class _Partial:
    begun: int
    pieces: dict[range, bytes] = field(default_factory=dict)
    first: Frame | None = None  # its headers, with the protocol of the whole
    end: int | None = None
    largest: int = 0

    def refuses(self, span: range, more: bool) -> bool:
        return (
            len(self.pieces) == MAX_PIECES
            or any(span.start < it.stop and it.start < span.stop for it in self.pieces)
            or (self.end is not None and span.stop > self.end)
            or (not more and any(it.stop > span.stop for it in self.pieces))
        )


class Reassembly:
    def __init__(self) -> None:
        self._partials: dict[object, _Partial] = {}

    def add(self, frame: Frame, now: int) -> Whole | str:
        packet = frame.packet
        if packet.version == 4:
            offset, more = (packet.fragment_field & OFFSET) * 8, bool(packet.fragment_field & MF)
            identification, protocol, data = packet.header[4:6], packet.protocol, packet.payload
        else:
            header, data = packet.payload[:8].ljust(8), packet.payload[8:]
            offset, more = int.from_bytes(header[2:4]) & 0xFFF8, bool(header[3] & 1)
            identification, protocol = header[4:], header[0]
        span = range(offset, offset + len(data))
        if not data or (more and len(data) % 8) or span.stop > LARGEST:
            return "host_bad_fragment"

        self._partials = {name: it for name, it in self._partials.items() if now - it.begun <= LIFETIME}
        name = (packet.source, packet.destination, identification, packet.protocol)
        if name not in self._partials and len(self._partials) == MAX_PACKETS:
            del self._partials[next(iter(self._partials))]
        partial = self._partials.setdefault(name, _Partial(now))
        if partial.refuses(span, more):
            return "host_bad_fragment"

        partial.pieces[span] = data
        partial.largest = max(partial.largest, packet.size)
        if not more:
            partial.end = span.stop
        if offset == 0:
            bare = packet.with_protocol(protocol).with_payload(b"")
            partial.first = Frame(frame.link, bare.with_fragment_field(0) if bare.version == 4 else bare, b"")
        if not partial.first or sum(map(len, partial.pieces)) != partial.end:
            return "host_fragment_held"

        del self._partials[name]
        spans = sorted(partial.pieces, key=lambda it: it.start)
        whole = partial.first.packet.with_payload(b"".join(partial.pieces[it] for it in spans))
        if whole.size > LARGEST:
            return "host_bad_fragment"
        return Whole(Frame(partial.first.link, whole, b""), int.from_bytes(identification), partial.largest)


def cut(packet: Packet, limit: int, identification: int) -> list[Packet] | None:
    """The packet, or its fragments if it is longer than `limit`."""
    if packet.size <= limit:
        return [packet]
    if packet.version == 6:
        header = bytes([packet.protocol, 0, 0, 0]) + identification.to_bytes(4)
        packet = packet.with_protocol(FRAGMENT).with_payload(header + packet.payload)
    return split(packet, limit)
