"""Repairing ICMP quotes and clamping the TCP MSS: the model of PassportRepair."""

from collections.abc import Iterator

from passgate.wire.model import icmp
from passgate.wire.model.frame import parse_packet, sound_frame
from passgate.wire.model.ip import FIXED_HEADER, TCP, Packet, checksum, header_size, put
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.plan import make_plan
from passgate.wire.model.stamped import Stamped, without_shim
from passgate.wire.model.state import State
from passgate.wire.shim import MAX_SLOTS, VERSION, Shim, shim_size

_LARGEST_PACKET = 40 + 65535
_TCP_HEADER = 20
_SYN = 0x02
_END_OF_OPTIONS, _NOP, _MSS = range(3)


def may_be_repaired(packet: Packet) -> bool:
    """Whether the payload of a packet without a shim is of a kind that repair changes."""
    if packet.protocol == TCP:
        return _is_syn(packet.payload)
    return len(packet.payload) >= icmp.HEADER and icmp.is_error(
        packet.version, packet.protocol, packet.payload
    )


def _is_syn(segment: bytes) -> bool:
    return len(segment) >= _TCP_HEADER and bool(segment[13] & _SYN)


def repair(data: bytes, state: State, mtu: int | None = None) -> Outcome:
    untouched = Outcome.one("untouched", 0, data)
    frame = sound_frame(data)
    if isinstance(frame, str):
        return untouched
    packet = frame.packet
    if state.origin(packet.destination) != state.asn or packet.is_fragment:
        return untouched
    protocol, start = packet.protocol, 0
    if protocol == state.protocol:
        stamped = Stamped.parse(packet, state.protocol)
        if stamped is None or stamped.shim.tunnel or not stamped.shim.finished:
            return untouched
        protocol, start = stamped.shim.next_protocol, stamped.shim.size
    shim, message = packet.payload[:start], packet.payload[start:]

    if icmp.is_error(packet.version, protocol, message):
        repaired = _repair_error(state, packet, message)
        if isinstance(repaired, str):
            return Outcome.one(repaired, 0, data)
        if len(repaired) < len(message):
            frame = frame.without_trailer()
        return Outcome.one("quote_repaired", 0, frame.carrying(packet.with_payload(shim + repaired)))

    if protocol == TCP and mtu and (plan := make_plan(state, packet.source, fragment=False)):
        largest = mtu - FIXED_HEADER[packet.version] - _TCP_HEADER - plan.overhead
        if (segment := clamp_mss(message, largest)) != message:
            return Outcome.one("mss_clamped", 0, frame.carrying(Packet(packet.header, shim + segment)))
    return untouched


def _repair_error(state: State, carrier: Packet, message: bytes) -> bytes | str:
    """The repaired message, or the reason for leaving it."""
    if len(message) < icmp.HEADER or not icmp.checksum_is_right(carrier, message):
        return "untouched"
    stated = icmp.quote_length(carrier.version, message)
    quote = message[icmp.HEADER :][: stated or None]
    stripped = _strip_quote(state, carrier, quote)
    if isinstance(stripped, str):
        return stripped
    header = icmp.with_lower_mtu(carrier.version, message[: icmp.HEADER], len(quote) - len(stripped))
    if stated:
        stripped = stripped.ljust(len(quote), b"\0") + message[icmp.HEADER + len(quote) :]
    return icmp.with_checksum(carrier, header + stripped)


def _strip_quote(state: State, carrier: Packet, quote: bytes) -> bytes | str:
    quoted = quoted_packet(quote, carrier.version)
    if isinstance(quoted, str) or quoted.protocol != state.protocol or quoted.source != carrier.destination:
        return "untouched"
    seen = quoted.payload
    if (len(seen) > 0 and seen[0] >> 6 != VERSION) or (len(seen) > 1 and seen[1] > MAX_SLOTS):
        return "untouched"
    if len(seen) > 1 and len(quoted.header) + shim_size(seen[0], seen[1]) > quoted.stated_size:
        return "untouched"
    shim = Shim.parse(seen)
    if shim is None:
        return "quote_short"
    if not shim.tunnel:
        return bytes(without_shim(quoted, shim))
    inner = quoted_packet(seen[shim.size :], carrier.version)
    return inner if isinstance(inner, str) else bytes(inner.with_ttl(quoted.ttl))


def quoted_packet(quote: bytes, version: int) -> Packet | str:
    """A quote needs a whole header with sensible lengths, but may end anywhere after it."""
    if len(quote) < FIXED_HEADER[version]:
        return "quote_short"
    if isinstance(parse_packet(quote.ljust(_LARGEST_PACKET, b"\0"), version), str):
        return "untouched"
    return Packet.split(quote) if header_size(quote) <= len(quote) else "quote_short"


def clamp_mss(segment: bytes, largest: int) -> bytes:
    for at in _mss_values(segment):
        if int.from_bytes(segment[at : at + 2]) > largest:
            segment = _with_value(segment, at, largest)
    return segment


def _with_value(segment: bytes, at: int, value: int) -> bytes:
    """Adjusts the checksum (RFC 1624) and does not recompute it, so that a damaged segment stays so."""
    changed = put(segment, at, value.to_bytes(2))
    words = slice(at - at % 2, at + 2 + at % 2)
    removed = bytes(byte ^ 0xFF for byte in segment[16:18] + segment[words])
    return put(changed, 16, checksum(removed + changed[words]))


def _mss_values(segment: bytes) -> Iterator[int]:
    """Where the values of a SYN's MSS options are."""
    if not _is_syn(segment):
        return
    at, end = _TCP_HEADER, (segment[12] >> 4) * 4
    while at < end <= len(segment) and segment[at] != _END_OF_OPTIONS:
        if segment[at] == _NOP:
            at += 1
            continue
        if at + 2 > end or not 2 <= segment[at + 1] <= end - at:
            return
        if segment[at] == _MSS and segment[at + 1] == 4:
            yield at + 2
        at += segment[at + 1]
