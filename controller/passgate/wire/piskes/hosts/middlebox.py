"""The models of PiskesHostStamp and PiskesHostVerify. Times are Unix milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from passgate.wire.model import icmp
from passgate.wire.model.frame import Frame, flaw, parse_frame
from passgate.wire.model.ip import DF, FIXED_HEADER, HOP_BY_HOP, TCP, Address, Network, Packet, put
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.repair import clamp_mss
from passgate.wire.model.state import within
from passgate.wire.piskes.hierarchy import HOSTS, HostHostKey
from passgate.wire.piskes.hosts.datagram import OVERHEAD, OWN, TRANSLATED, UDP, UDP_HEADER, Payload, udp
from passgate.wire.piskes.hosts.fragments import LARGEST, Reassembly, Whole, cut, is_piece
from passgate.wire.piskes.hosts.message import Message
from passgate.wire.piskes.hosts.reasons import conclude
from passgate.wire.piskes.hosts.tables import ASIDE, DROPPED, ONWARD, Seen, Tables, of_family

_End = tuple[int, Address]


@dataclass
class Middlebox:
    """Stands for one element: use `stamp` or `verify`, not both."""

    tables: Tables
    hosts: Sequence[Network]
    peers: Sequence[Network]
    exceptions: Sequence[Network] = ()
    public: Sequence[Address] = ()
    mtu: int = 1500
    nonce: int = 0
    seen: Seen = field(default_factory=Seen)
    _reassembly: Reassembly = field(default_factory=Reassembly)

    def stamp(self, data: bytes, now: int) -> Outcome:
        frame = _take(data)
        if isinstance(frame, str):
            return conclude(frame, data)
        if not self._covers(frame.packet.source, frame.packet.destination):
            return conclude("host_uncovered", data)
        whole = self._reassembly.add(frame, now) if is_piece(frame.packet) else None
        if isinstance(whole, str):
            return conclude(whole, data)
        frame = whole.frame if whole else frame
        packet = frame.packet
        if not Message.of(packet).is_sound_in(packet) or packet.has_late_hop_by_hop:
            return conclude("host_bad_transport", data)

        may_split = packet.size <= 1280 if packet.version == 6 else not packet.fragment_field & DF
        if packet.size + OVERHEAD > (LARGEST if whole or may_split else self.mtu):
            if Message.of(packet).is_error or packet.is_fragment:
                return conclude("too_big", data)
            answer = icmp.too_big(packet.destination, packet, self.mtu - OVERHEAD)
            return Outcome("too_big", ((ASIDE, frame.turned_round().link + bytes(answer)), (DROPPED, data)))

        nonce = self.nonce
        reason, carrier = self._wrap(packet, now)
        if not carrier:
            return conclude(reason, data)
        return self._send(reason, data, frame, carrier, whole, nonce)

    def verify(self, data: bytes, now: int) -> Outcome:
        frame = _take(data)
        if frame == "unroutable" and self._is_for_hosts(data):
            return conclude("host_uncovered", data, ASIDE)
        if isinstance(frame, str):
            return conclude(frame, data)
        if repaired := self._repair(frame.packet):
            return conclude("host_quote_repaired", frame.link + bytes(repaired), ASIDE)
        if not self._covers(frame.packet.destination, frame.packet.source):
            return conclude("host_uncovered", data, ASIDE)
        whole = self._reassembly.add(frame, now) if is_piece(frame.packet) else None
        if isinstance(whole, str):
            return conclude(whole, data)
        frame = whole.frame if whole else frame

        payload = _payload_of(Message.of(frame.packet))
        if not payload:
            return conclude("host_unauthenticated", data)
        if (reason := self._judge(frame.packet, payload, now)) != "host_verified":
            return conclude(reason, data)
        restored = self._unwrap(frame.packet, payload)
        if not whole:
            return conclude(reason, frame.link + bytes(restored))
        return self._send(reason, data, frame, restored, whole, 0)

    def _covers(self, inside: Address, outside: Address) -> bool:
        excepted = within(inside, self.exceptions) or within(outside, self.exceptions)
        return within(inside, self.hosts) and within(outside, self.peers) and not excepted

    def _is_for_hosts(self, data: bytes) -> bool:
        frame = parse_frame(data)
        return isinstance(frame, Frame) and within(frame.packet.destination, self.hosts)

    def _key(self, issuer: _End, subject: _End, milliseconds: int) -> HostHostKey | None:
        key = self.tables.first_level(issuer[0], subject[0], HOSTS, milliseconds // 1000)
        return key.host_host(HOSTS, issuer[1], subject[1]) if key else None

    def _clamped(self, message: Message) -> Message:
        largest = self.mtu - OVERHEAD - FIXED_HEADER[message.version] - 20
        return replace(message, data=clamp_mss(message.data, largest)) if message.protocol == TCP else message

    def _send(
        self, reason: str, data: bytes, frame: Frame, packet: Packet, whole: Whole | None, nonce: int
    ) -> Outcome:
        limit, identification = (whole.limit(self.mtu), whole.identification) if whole else (self.mtu, nonce)
        if not (pieces := cut(packet, limit, identification)):
            return conclude("too_big", data)
        return Outcome(reason, tuple((ONWARD, frame.link + bytes(piece)) for piece in pieces))

    def _wrap(self, packet: Packet, now: int) -> tuple[str, Packet | None]:
        if (peer_as := self.tables.origin(packet.destination)) is None:
            return "host_no_origin", None
        public = of_family(self.public, packet.version)
        us, them = (self.tables.asn, public or packet.source), (peer_as, packet.destination)
        reason, flags = "host_stamped", TRANSLATED if public else 0
        if not (key := self._key(them, us, now)):
            self.tables.want(HOSTS, peer_as)
            reason, flags = "host_stamped_own", flags | OWN
            if not (key := self._key(us, them, now)):
                return "host_no_key", None
        body = self._clamped(Message.of(packet))
        payload = Payload(flags, body.protocol, now, self.tables.asn, self.nonce, body.data).signed(key)
        self.nonce = (self.nonce + 1) % 2**32
        return reason, Message(packet.version, UDP, udp(*body.carrier_ports, bytes(payload))).put_in(packet)

    def _judge(self, packet: Packet, payload: Payload, now: int) -> str:
        carrier, body = Message.of(packet), Message(packet.version, payload.protocol, payload.body)
        if not carrier.is_sound_in(packet):
            return "host_bad_transport"
        if payload.flags & ~(OWN | TRANSLATED) or not body.well_formed:
            return "host_bad_format"
        if packet.version == 6 and (payload.protocol == HOP_BY_HOP or body.put_in(packet).is_hollow):
            return "host_bad_format"
        if self.tables.origin(packet.source) != payload.asn:
            return "host_wrong_origin"
        public = of_family(self.public, packet.version)
        us, them = (self.tables.asn, public or packet.destination), (payload.asn, packet.source)
        issuer, subject = (them, us) if payload.flags & OWN else (us, them)
        if not (key := self._key(issuer, subject, payload.milliseconds)):
            self.tables.want(HOSTS, issuer[0])
            return "host_no_key"
        if not payload.is_signed_with(key):
            return "host_bad_mac"
        excused = (payload.flags & TRANSLATED, public)
        for sent, came, excuse in zip(body.carrier_ports, carrier.carrier_ports, excused, strict=True):
            if sent != came and not excuse:
                return "host_wrong_port"
        return "host_" + self.seen.judge(payload.mac, payload.milliseconds, now)

    def _unwrap(self, packet: Packet, payload: Payload) -> Packet:
        body = Message(packet.version, payload.protocol, payload.body)
        for at, port in zip(body.flow_ports, Message.of(packet).carrier_ports, strict=True):
            if at is not None:
                body = replace(body, data=put(body.data, at, port.to_bytes(2)))
        if quoted := body.quoted:
            quoted = quoted.with_bytes(12 if packet.version == 4 else 8, packet.destination.packed)
            if payload.flags & TRANSLATED:
                quoted = quoted.with_destination(packet.source)
            body = replace(body, data=put(body.data, icmp.HEADER, quoted.header))
        return self._clamped(body).put_in(packet)

    def _repair(self, packet: Packet) -> Packet | None:
        error = Message.of(packet)
        quoted = error.quoted
        if not quoted or packet.is_fragment or not error.is_sound_in(packet):
            return None
        if quoted.source != packet.destination or not self._covers(quoted.source, quoted.destination):
            return None
        carrier = Message.of(quoted).past_fragment_header()
        if not (payload := _payload_of(carrier)):
            return None
        fragment_header, rest = quoted.payload[: carrier.start], quoted.payload[carrier.start + OVERHEAD :]
        if fragment_header:
            quoted = quoted.with_payload(bytes([payload.protocol]) + fragment_header[1:] + rest)
        else:
            quoted = quoted.with_protocol(payload.protocol).with_payload(rest)
        filling = bytes(OVERHEAD if icmp.quote_length(packet.version, error.data) else 0)
        header = icmp.with_lower_mtu(packet.version, error.data[: icmp.HEADER], OVERHEAD)
        extensions = error.data[icmp.HEADER + len(error.quote) :]
        return replace(error, data=header + bytes(quoted) + filling + extensions).put_in(packet)


def _take(data: bytes) -> Frame | str:
    frame = parse_frame(data)
    if isinstance(frame, str):
        return frame
    packet = frame.packet
    link_only = packet.version == 6 and packet.ttl == 255 and Message.of(packet).is_icmp
    if link_only and packet.payload and 133 <= packet.payload[0] <= 137:
        return "control"
    return flaw(packet) or frame


def _payload_of(carrier: Message) -> Payload | None:
    return Payload.parse(carrier.data[UDP_HEADER:]) if carrier.protocol == UDP else None
