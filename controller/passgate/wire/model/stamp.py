"""Stamping: the model of PassportStamp."""

from dataclasses import replace

from passgate.wire.keys import Key
from passgate.wire.model import icmp
from passgate.wire.model.frame import Frame, sound_frame
from passgate.wire.model.ip import DF, ENCAPSULATED, Address, Packet
from passgate.wire.model.outcome import VERDICTS, Outcome
from passgate.wire.model.plan import Plan, make_plan
from passgate.wire.model.split import split
from passgate.wire.model.stamped import Stamped
from passgate.wire.model.state import State
from passgate.wire.shim import DEMOTED, FULL_PAYLOAD, MAY_FRAGMENT, SOURCE_PARITY, TUNNEL, Shim, slot_size

ONWARD, BACK, DROPPED = range(3)


def stamp(data: bytes, state: State, mtu: int = 1500) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str):
        return Outcome.one(frame, DROPPED if VERDICTS[frame] == "dropped" else ONWARD, data)
    packet = frame.packet
    if packet.protocol == state.protocol:
        return Outcome.one("has_shim", ONWARD, data)
    if not state.source_is_ours(packet.source):
        return Outcome.one("not_ours", ONWARD, data)
    if packet.is_fragment and state.demote_fragments:
        return Outcome.one("fragment_unstamped", ONWARD, data)
    plan = make_plan(state, packet.destination, fragment=packet.is_fragment)
    if plan is None:
        return Outcome.one("no_verifier", ONWARD, data)
    if packet.size + plan.overhead <= mtu:
        return Outcome("tunnel" if plan.tunnel_to else "shim", (_send(state, plan, frame, packet),))
    tunnel = replace(plan, tunnel_to=plan.tunnel_to or packet.destination)
    if pieces := split(packet, mtu - tunnel.overhead):
        return Outcome("split", tuple(_send(state, tunnel, frame.without_trailer(), p) for p in pieces))
    return Outcome("too_big", (*_answer_too_big(state, frame, mtu - plan.overhead), (DROPPED, data)))


def add_shim(state: State, plan: Plan, packet: Packet) -> Packet:
    """Stamps one packet under the next nonce, whatever its size."""
    flags = SOURCE_PARITY * state.parity
    if state.full_payload:
        flags |= FULL_PAYLOAD
    if not state.source_is_ours_alone(packet.source):
        flags |= DEMOTED
    outer, inner = packet, None
    if plan.tunnel_to:
        flags |= TUNNEL
        outer, inner = _encapsulate(packet, plan.tunnel_to), packet
    elif packet.version == 4 and not packet.fragment_field & DF:
        flags |= MAY_FRAGMENT
        outer = packet.with_fragment_field(packet.fragment_field | DF)
    blank_slots = (bytes(slot_size(len(plan.hops))),) * len(plan.hops)
    shim = Shim(flags, outer.protocol, state.next_nonce(), blank_slots)
    outer = outer.with_protocol(state.protocol).with_payload(bytes(shim) + outer.payload)
    return sign(state, plan, Stamped(outer, shim, inner)).outer


def sign(state: State, plan: Plan, stamped: Stamped) -> Stamped:
    """Fills in the MAC fields."""

    def key_and_parity(asn: int) -> tuple[Key, int]:
        return state.peers[asn].stamp_keys[state.parity], state.peers[asn].parity

    slots = tuple(stamped.transit_mac(*key_and_parity(hop.asn), hop.previous) for hop in plan.hops)
    mac = stamped.destination_mac(*key_and_parity(plan.verifier))
    return stamped.with_shim(replace(stamped.shim, slots=slots, destination_mac=mac))


def _encapsulate(inner: Packet, destination: Address) -> Packet:
    outer = Packet.new(inner.source, destination, ENCAPSULATED[inner.version], bytes(inner)).with_ttl(
        inner.ttl
    )
    if inner.version == 6:
        return outer.with_bytes(0, inner.header[:4])  # DSCP, ECN and the flow label
    identification = inner.header[4:6]
    return (
        outer.with_dscp(inner.dscp).with_ecn(inner.ecn).with_bytes(4, identification).with_fragment_field(DF)
    )


def _send(state: State, plan: Plan, frame: Frame, packet: Packet) -> tuple[int, bytes]:
    stamped = add_shim(state, plan, packet)
    if plan.hand_back:
        return BACK, frame.turned_round().carrying(stamped.with_ttl(min(stamped.ttl + 1, 255)))
    return ONWARD, frame.carrying(stamped)


def _answer_too_big(state: State, frame: Frame, mtu: int) -> list[tuple[int, bytes]]:
    packet = frame.packet
    senders = [address for address in state.local if address.version == packet.version]
    if not senders or packet.is_fragment or icmp.is_error(packet.version, packet.protocol, packet.payload):
        return []
    return [(BACK, frame.turned_round().without_trailer().carrying(icmp.too_big(senders[0], packet, mtu)))]
