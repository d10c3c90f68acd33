"""Classing and stripping: the models of PassportClassify and PassportStrip."""

from passgate.wire.model.frame import Frame, sound_frame
from passgate.wire.model.ip import Packet
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.stamped import Stamped, without_shim
from passgate.wire.model.state import State

VERIFIED, UNVERIFIED = range(2)
_CONGESTION_EXPERIENCED = 3


def classify(data: bytes, state: State) -> Outcome:
    return Outcome.one("untouched", _queue(state, sound_frame(data)), data)


def strip(data: bytes, state: State, local_only: bool = False) -> Outcome:
    frame = sound_frame(data)
    queue = _queue(state, frame)
    if isinstance(frame, str) or (local_only and frame.packet.destination not in state.local):
        return Outcome.one("untouched", queue, data)
    stamped = Stamped.parse(frame.packet, state.protocol)
    if stamped is None or not stamped.shim.finished:
        return Outcome.one("untouched", queue, data)
    if stamped.inner is None:
        return Outcome.one("stripped", queue, frame.carrying(without_shim(stamped.outer, stamped.shim)))
    inner = _carry_inward(stamped.outer, stamped.inner, demoted=stamped.shim.demoted)
    return Outcome.one("decapsulated", queue, frame.carrying(inner))


def _queue(state: State, frame: Frame | str) -> int:
    if isinstance(frame, str):
        return UNVERIFIED
    packet = frame.packet
    if packet.protocol == state.protocol:
        stamped = Stamped.parse(packet, state.protocol)
        return VERIFIED if stamped and not stamped.shim.demoted else UNVERIFIED
    return VERIFIED if state.vouches_for(packet) else UNVERIFIED


def _carry_inward(outer: Packet, inner: Packet, *, demoted: bool) -> Packet:
    if outer.ttl < inner.ttl:
        inner = inner.with_ttl(outer.ttl)
    if demoted:
        inner = inner.with_dscp(outer.dscp)
    if outer.ecn == _CONGESTION_EXPERIENCED and inner.ecn:
        inner = inner.with_ecn(_CONGESTION_EXPERIENCED)
    return inner
