"""Verification: the model of PassportVerify."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from passgate.wire.model.frame import sound_frame
from passgate.wire.model.ip import Network, Packet
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.stamped import Stamped
from passgate.wire.model.state import Peer, State, within
from passgate.wire.shim import DESTINATION_MAC_SIZE, FINISHED, SEQUENCE
from passgate.wire.verdicts import VERDICTS

_OUTPUTS = {"verified": 0, "demoted": 1, "legacy": 1, "skipped": 1, "dropped": 2}
_FAULTS = {
    "bad_transit_mac": "bad_mac",
    "bad_destination_mac": "bad_mac",
    "unstamped": "unstamped",
    "replay_stale": "replayed",
    "replay_duplicate": "replayed",
}


@dataclass(frozen=True)
class Port:
    """An external port."""

    neighbor: int = 0
    exchange: Mapping[bytes, int] = field(default_factory=dict)  # by Ethernet address
    relation: str = "peer"
    link: tuple[Network, ...] = ()
    customer: tuple[Network, ...] = ()


def verify(data: bytes, state: State, port: Port, now: int = 0) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str):
        return Outcome.one(frame, _OUTPUTS[VERDICTS[frame]], data)
    previous_as = port.exchange.get(data[6:12], port.neighbor)
    reason, packet = _judge(state, port, frame.packet, previous_as)
    if reason in ("transit_ok", "destination_ok", "demoted_delivered"):
        reason = _replay(state, frame.packet, previous_as if reason == "transit_ok" else None, now) or reason
    if reason in _FAULTS:
        state.peers[state.source_origin(frame.packet.source) or 0].counts[_FAULTS[reason]] += 1
    stamped = Stamped.parse(frame.packet, state.protocol) if reason == "bad_destination_mac" else None
    spared = state.spares(reason, forbidden_tunnel=stamped is not None and _forbidden(state, port, stamped))
    verdict = "demoted" if spared else VERDICTS[reason]
    if verdict == "dropped":
        packet = frame.packet
    if verdict == "demoted":
        packet = _demote(state, packet, reason)
    return Outcome.one(reason, _OUTPUTS[verdict], frame.carrying(packet), spared=spared)


def _judge(state: State, port: Port, packet: Packet, previous_as: int) -> tuple[str, Packet]:
    """The reason, and the packet as it goes on if it is not dropped."""
    origin = state.source_origin(packet.source)
    if origin == state.asn:
        return _own_source(state, port, packet), packet
    if packet.is_fragment and state.demote_fragments:
        return "fragment", packet
    peer = None if origin is None else state.peers.get(origin)
    if packet.protocol != state.protocol:
        return _unstamped(state, packet, peer), packet
    for_us = state.origin(packet.destination) == state.asn
    stamped = Stamped.parse(packet, state.protocol)
    if stamped is None:
        return "bad_shim" if for_us else "transit_bad_shim", packet
    if stamped.shim.finished:
        return "forged_mark", packet
    return _at_destination(state, port, stamped, peer) if for_us else _in_transit(stamped, peer, previous_as)


def _own_source(state: State, port: Port, packet: Packet) -> str:
    if not within(packet.source, port.link + port.customer):
        forges_mark = packet.protocol == state.protocol and state.spares("own_source")
        return "host_shim" if forges_mark else "own_source"
    if packet.protocol == state.protocol:
        return "host_shim"
    return "link_source" if within(packet.source, port.link) else "customer_source"


def _unstamped(state: State, packet: Packet, peer: Peer | None) -> str:
    route = state.source_route(packet.source)
    if route is None:
        return "no_origin"
    if route.shared or route.origin is None:
        return "shared_origin"
    if peer is None:
        return "legacy_source"
    destination = state.origin(packet.destination)
    if destination != state.asn and destination not in state.peers:
        return "unstamped_to_legacy"
    return "unstamped" if peer.confirmed else "unconfirmed"


def _in_transit(stamped: Stamped, peer: Peer | None, previous_as: int) -> tuple[str, Packet]:
    shim = stamped.shim
    if shim.demoted:
        return "demoted_upstream", stamped.outer
    if peer is None:
        return "transit_no_key", stamped.outer
    if shim.index == len(shim.slots):
        return "no_slot", stamped.outer
    mac = shim.slots[shim.index]
    parity = mac[0] >> 7
    key = peer.verify_keys.get((shim.source_parity, parity))
    right = key is not None and mac == stamped.transit_mac(key, parity, previous_as)
    peer.confirmed |= right
    peer.counts["verified"] += right
    slots = (*shim.slots[: shim.index], bytes(len(mac)), *shim.slots[shim.index + 1 :])
    advanced = stamped.with_shim(replace(shim, slots=slots, index=shim.index + 1))
    return "transit_ok" if right else "bad_transit_mac", advanced.outer


def _at_destination(state: State, port: Port, stamped: Stamped, peer: Peer | None) -> tuple[str, Packet]:
    shim = stamped.shim
    if peer is not None:
        parity = shim.destination_mac[0] >> 7
        key = peer.verify_keys.get((shim.source_parity, parity))
        if key is None or shim.destination_mac != stamped.destination_mac(key, parity):
            return "bad_destination_mac", _finish(stamped)
        peer.confirmed = True
        peer.counts["verified"] += 1
    if _forbidden(state, port, stamped):
        return "tunnel_policy", _finish(stamped)
    if peer is None:
        return "no_key", _finish(stamped.with_flag_d())
    return "demoted_delivered" if shim.demoted else "destination_ok", _finish(stamped)


def _replay(state: State, packet: Packet, previous_as: int | None, now: int) -> str | None:
    """The filter's objection to a packet whose MAC has verified. At a destination there is no previous AS."""
    stamped, origin = Stamped.parse(packet, state.protocol), state.source_origin(packet.source)
    assert stamped is not None and origin is not None
    shim = stamped.shim
    if state.replay is None or not shim.flags & SEQUENCE:
        return None
    parity = (shim.destination_mac if previous_as is None else shim.slots[shim.index])[0] >> 7
    key = state.peers[origin].verify_keys[shim.source_parity, parity]
    return state.replay.refusal(origin, shim, key, parity, previous_as, now)


def _forbidden(state: State, port: Port, stamped: Stamped) -> bool:
    """Whether this is a tunnel that the transit policy forbids."""
    if stamped.inner is None or port.relation == "customer":
        return False
    route = state.routes.lookup(stamped.inner.destination)
    return route is None or not (route.origin == state.asn or route.first in state.customers)


def _finish(stamped: Stamped) -> Packet:
    shim = replace(stamped.shim, destination_mac=bytes(DESTINATION_MAC_SIZE), index=FINISHED)
    packet = stamped.with_shim(shim).outer
    return packet.with_destination(stamped.inner.destination) if stamped.inner else packet


def _demote(state: State, packet: Packet, reason: str) -> Packet:
    if stamped := Stamped.parse(packet, state.protocol):
        packet = stamped.with_flag_d().outer
    return packet if state.mode == "monitor" and reason != "own_source" else packet.with_dscp(state.dscp)
