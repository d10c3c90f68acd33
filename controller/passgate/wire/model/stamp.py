"""Stamping: the model of PassportStamp."""

from collections.abc import Sequence
from dataclasses import replace

from passgate.wire.keys import Key
from passgate.wire.model import icmp
from passgate.wire.model.fpac.placement import code_of, with_code, without_codes
from passgate.wire.model.frame import Frame, sound_frame
from passgate.wire.model.ip import DF, ENCAPSULATED, Address, Packet
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.plan import Plan, make_plan
from passgate.wire.model.split import split
from passgate.wire.model.stamped import Stamped
from passgate.wire.model.state import State
from passgate.wire.shim import (
    DEMOTED,
    FULL_PAYLOAD,
    MAY_FRAGMENT,
    SEQUENCE,
    SOURCE_PARITY,
    TUNNEL,
    Shim,
    slot_size,
)
from passgate.wire.verdicts import VERDICTS

ONWARD, BACK, DROPPED = range(3)


def stamp(data: bytes, state: State, mtu: int = 1500, now: int = 0) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str):
        return Outcome.one(frame, DROPPED if VERDICTS[frame] == "dropped" else ONWARD, data)
    packet = frame.packet
    if packet.protocol == state.protocol:
        return Outcome.one("has_shim", ONWARD, data)
    if not state.source_is_ours(packet.source):
        return Outcome.one("not_ours", ONWARD, data)
    if packet.has_late_hop_by_hop:
        return Outcome.one("bad_header", DROPPED, data)
    if packet.is_fragment and state.demote_fragments:
        return Outcome.one("fragment_unstamped", ONWARD, data)
    plan = make_plan(state, packet.destination, fragment=packet.is_fragment)
    if plan is None:
        return Outcome.one("no_verifier", ONWARD, data)
    overhead = plan.overhead + (_copied_code_size(packet) if plan.tunnel_to else 0)
    if packet.size + overhead <= mtu:
        return Outcome("tunnel" if plan.tunnel_to else "shim", (_send(state, plan, frame, packet, now),))
    tunnel = replace(plan, tunnel_to=plan.tunnel_to or packet.destination)
    if pieces := split(without_codes(packet), mtu - tunnel.overhead):
        return Outcome("split", tuple(_send(state, tunnel, frame.without_trailer(), p, now) for p in pieces))
    return refuse_too_big(frame, state.local, mtu - overhead)


def add_shim(state: State, plan: Plan, packet: Packet, now: int = 0) -> Packet:
    """Stamps one packet under the next nonce, whatever its size."""
    flags = SOURCE_PARITY * state.parity
    if state.sequence:
        flags |= SEQUENCE
    if state.full_payload:
        flags |= FULL_PAYLOAD
    if not state.vouches_for(packet):
        flags |= DEMOTED
    outer, inner = packet, None
    if plan.tunnel_to:
        flags |= TUNNEL
        outer, inner = _encapsulate(packet, plan.tunnel_to), packet
    elif packet.version == 4 and not packet.fragment_field & DF:
        flags |= MAY_FRAGMENT
        outer = packet.with_fragment_field(packet.fragment_field | DF)
    blank_slots = (bytes(slot_size(len(plan.hops))),) * len(plan.hops)
    sequence = state.sequence_number(now) if state.sequence else 0
    shim = Shim(flags, outer.protocol, state.next_nonce(), blank_slots, sequence=sequence)
    outer = outer.with_protocol(state.protocol).with_payload(bytes(shim) + outer.payload)
    return sign(state, plan, Stamped(outer, shim, inner)).outer


def sign(state: State, plan: Plan, stamped: Stamped) -> Stamped:
    """Fills in the MAC fields."""

    def key_and_parity(asn: int) -> tuple[Key, int]:
        return state.peers[asn].stamp_keys[state.parity], state.peers[asn].parity

    slots = tuple(stamped.transit_mac(*key_and_parity(hop.asn), hop.previous) for hop in plan.hops)
    mac = stamped.destination_mac(*key_and_parity(plan.verifier))
    return stamped.with_shim(replace(stamped.shim, slots=slots, destination_mac=mac))


def refuse_too_big(frame: Frame, local: Sequence[Address], mtu: int) -> Outcome:
    packet = frame.packet
    dropped = (DROPPED, frame.carrying(packet))
    senders = [address for address in local if address.version == packet.version]
    if not senders or packet.is_fragment or icmp.is_error(packet.version, packet.protocol, packet.payload):
        return Outcome("too_big", (dropped,))
    answer = frame.turned_round().without_trailer().carrying(icmp.too_big(senders[0], packet, mtu))
    return Outcome("too_big", ((BACK, answer), dropped))


def _encapsulate(inner: Packet, destination: Address) -> Packet:
    outer = Packet.new(inner.source, destination, ENCAPSULATED[inner.version], bytes(inner)).with_ttl(
        inner.ttl
    )
    if code := code_of(inner):
        outer = with_code(outer, code)
    if inner.version == 6:
        return outer.with_bytes(0, inner.header[:4])  # DSCP, ECN and the flow label
    identification = inner.header[4:6]
    return (
        outer.with_dscp(inner.dscp).with_ecn(inner.ecn).with_bytes(4, identification).with_fragment_field(DF)
    )


def _copied_code_size(inner: Packet) -> int:
    bare = Packet.new(inner.source, inner.destination, ENCAPSULATED[inner.version], b"")
    code = code_of(inner)
    return with_code(bare, code).size - bare.size if code else 0


def _send(state: State, plan: Plan, frame: Frame, packet: Packet, now: int) -> tuple[int, bytes]:
    stamped = add_shim(state, plan, packet, now)
    if plan.hand_back:
        return BACK, frame.turned_round().carrying(stamped.with_ttl(min(stamped.ttl + 1, 255)))
    return ONWARD, frame.carrying(stamped)
