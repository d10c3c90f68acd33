"""The models of FpacStamp, FpacClassify and FpacStrip."""

from collections.abc import Sequence

from passgate.wire.fpac_option import Code
from passgate.wire.model import icmp
from passgate.wire.model.fpac.placement import code_of, code_overhead, with_code, without_code
from passgate.wire.model.fpac.state import Entry, FpacState
from passgate.wire.model.frame import sound_frame
from passgate.wire.model.ip import DF, FIXED_HEADER, HOP_BY_HOP, Address, Packet
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.repair import may_be_repaired, quoted_packet
from passgate.wire.model.stamp import ONWARD, refuse_too_big
from passgate.wire.model.stamped import Stamped, without_shim
from passgate.wire.verdicts import VERDICTS

BEST_EFFORT, RESERVED, DROPPED = range(3)
_LARGEST_LIMIT_BITS = 62


def fpac_stamp(data: bytes, state: FpacState, mtu: int = 1500, local: Sequence[Address] = ()) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str):
        return Outcome.one("unreserved", ONWARD, data)
    packet = frame.packet
    if packet.protocol == state.protocol or code_of(packet):
        return Outcome.one("has_code", ONWARD, data)
    entry = next((entry for entry in state.matches(packet) if entry.terms.send is not None), None)
    if entry is None or (epoch := entry.terms.send) is None:
        return Outcome.one("unreserved", ONWARD, data)
    cipher, tag = entry.ciphers[epoch], entry.terms.tag
    if entry.count >= 1 << min(cipher.position_bits, _LARGEST_LIMIT_BITS):
        return Outcome.one("fpac_exhausted", ONWARD, data)
    nonce = cipher.nonce(tag, entry.count)
    block = cipher.seal(nonce, tag, cipher.position(tag, entry.count), _content(entry, packet))
    code = Code(epoch, entry.terms.number, nonce, block)
    overhead = code_overhead(packet, code.size)
    if overhead is None:
        return Outcome.one("fpac_no_room", ONWARD, data)
    if packet.size + overhead > mtu:
        if packet.is_fragment or (packet.version == 4 and not packet.fragment_field & DF):
            return Outcome.one("fpac_no_room", ONWARD, data)
        return refuse_too_big(frame, local, mtu - overhead)
    entry.count += 1
    return Outcome.one("fpac_stamped", ONWARD, frame.carrying(with_code(packet, code)))


def fpac_classify(data: bytes, state: FpacState, now: int = 0) -> Outcome:
    frame = sound_frame(data)
    reason = "unreserved" if isinstance(frame, str) else _admission(state, frame.packet, now)
    if reason in ("fpac_ok", "fpac_open"):
        return Outcome.one(reason, RESERVED, data)
    return Outcome.one(reason, DROPPED if VERDICTS[reason] == "dropped" else BEST_EFFORT, data)


def fpac_strip(data: bytes, state: FpacState) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str) or frame.packet.protocol == state.protocol:
        return Outcome.one("untouched", 0, data)
    packet = without_code(frame.packet)
    header_went = packet.version == 6 and len(packet.header) == FIXED_HEADER[6] < len(frame.packet.header)
    if packet.is_hollow or (header_went and frame.packet.protocol == HOP_BY_HOP):
        return Outcome.one("untouched", 0, data)
    if lowered := _with_lower_mtu(packet):
        return Outcome.one("mtu_lowered", 0, frame.carrying(lowered))
    return Outcome.one("untouched" if packet == frame.packet else "fpac_stripped", 0, frame.carrying(packet))


def _admission(state: FpacState, packet: Packet, now: int) -> str:
    host = _hosts_packet(packet, state.protocol)
    code, matches = code_of(packet), list(state.matches(host))
    named = [e for e in matches if code and e.terms.number == code.number and code.epoch in e.ciphers]
    candidates = named or [entry for entry in matches if not entry.ciphers]
    if not candidates:
        return "unreserved"
    entry = candidates[0]
    if code and named and (refusal := _refusal(entry, code, host)):
        return refusal
    if not entry.bucket.take(without_code(host).size, now):
        return "fpac_over_rate"
    return "fpac_ok" if named else "fpac_open"


def _refusal(entry: Entry, code: Code, host: Packet) -> str | None:
    opened = entry.ciphers[code.epoch].open(code.nonce, code.block, _content(entry, host))
    if opened is None or opened[0] >= entry.terms.senders:
        return "fpac_forged"
    tag, position = opened
    return entry.windows[code.epoch, tag].refusal(position, confirm_jumps=entry.terms.profile == "blowfish")


def _hosts_packet(packet: Packet, protocol: int) -> Packet:
    stamped = Stamped.parse(packet, protocol)
    if stamped is None:
        return packet
    return stamped.inner or without_shim(packet, stamped.shim)


def _content(entry: Entry, host: Packet) -> bytes | None:
    if not entry.terms.attached:
        return None
    payload = b"" if may_be_repaired(host) else host.payload
    return host.source.packed + host.destination.packed + bytes([host.protocol]) + payload


def _with_lower_mtu(packet: Packet) -> Packet | None:
    """None unless this is a "too big" message about a packet with a code."""
    message = packet.payload
    if packet.is_fragment or packet.protocol != icmp.PROTOCOL[packet.version] or len(message) < icmp.HEADER:
        return None
    if not icmp.is_too_big(packet.version, message) or not icmp.checksum_is_right(packet, message):
        return None
    quoted = quoted_packet(message[icmp.HEADER :], packet.version)
    if isinstance(quoted, str) or not code_of(quoted):
        return None
    lowered = icmp.with_lower_mtu(packet.version, message, quoted.size - without_code(quoted).size)
    return Packet(packet.header, icmp.with_checksum(packet, lowered))
