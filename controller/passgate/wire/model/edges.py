"""The first checks on a port: the models of PassportSourceCheck, LinkControl and CaptureCheck."""

from collections.abc import Sequence
from ipaddress import IPv4Interface, IPv6Interface, ip_network

from passgate.wire.attribute import is_routable
from passgate.wire.model.frame import flaw, parse_frame
from passgate.wire.model.ip import Packet
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.state import State, within
from passgate.wire.verdicts import VERDICTS

_LINK_SCOPE = [ip_network(p) for p in ("224.0.0.0/24", "255.255.255.255/32", "ff02::/16", "fe80::/10")]
_CAPTURE_REASONS = {
    "not_ip": "not_ip",
    "truncated": "cut_short",
    "bad_header": "unverifiable",
    "too_many_tags": "unverifiable",
}


def check_source(data: bytes, state: State) -> Outcome:
    frame = parse_frame(data)
    reason = frame if isinstance(frame, str) else _source_reason(frame.packet, state)
    if state.spares(reason) and not isinstance(frame, str):
        marked = data if state.mode == "monitor" else frame.carrying(frame.packet.with_dscp(state.dscp))
        return Outcome.one(reason, 0, marked, spared=True)
    return Outcome.one(reason, 1 if VERDICTS[reason] == "dropped" else 0, data)


def _source_reason(packet: Packet, state: State) -> str:
    problem = flaw(packet)
    if problem == "unroutable" and packet.version == 4 and is_routable(packet.destination):
        return "foreign_source"
    if problem:
        return problem
    if packet.protocol == state.protocol:
        return "host_shim"
    return "source_ok" if state.source_is_ours(packet.source) else "foreign_source"


def link_control(
    data: bytes, direction: str, addresses: Sequence[IPv4Interface | IPv6Interface] = (), gtsm: bool = False
) -> Outcome:
    frame = parse_frame(data)
    if isinstance(frame, str):
        control = frame == "not_ip"
    elif flaw(frame.packet) == "bad_checksum":
        control = False
    else:
        packet = frame.packet
        ours, other = packet.source, packet.destination
        if direction == "in":
            ours, other = other, ours
        on_link = any(other != ours == address.ip and other in address.network for address in addresses)
        control = (
            within(packet.destination, _LINK_SCOPE)
            or (on_link and (packet.ttl == 255 or not gtsm))
            or (packet.version == 6 and packet.source.is_link_local and packet.ttl == 255)
        )
    return Outcome.one("control", 1, data) if control else Outcome.one("data", 0, data)


def check_capture(data: bytes) -> Outcome:
    frame = parse_frame(data)
    if isinstance(frame, str):
        return Outcome.one(_CAPTURE_REASONS[frame], 1, data)
    packet = frame.packet
    if flaw(packet) == "bad_checksum":
        packet = packet.with_checksum()
    if flaw(packet):
        return Outcome.one("unroutable", 1, data)
    return Outcome.one("sound", 0, frame.carrying(packet))
