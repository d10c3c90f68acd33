"""The models of PiskesIcmpScreen, PiskesIcmpSign and PiskesIcmpCheck. Times are Unix milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from passgate.wire.model import icmp
from passgate.wire.model.frame import flaw, parse_frame, sound_frame
from passgate.wire.model.ip import (
    AUTHENTICATION,
    EXTENSIONS,
    FRAGMENT,
    Address,
    Network,
    Packet,
    checksum,
    put,
)
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.state import within
from passgate.wire.piskes.hierarchy import SCMP
from passgate.wire.piskes.hosts.message import Message
from passgate.wire.piskes.hosts.reasons import conclude
from passgate.wire.piskes.hosts.signed_error import SIZE, Signature, Subject
from passgate.wire.piskes.hosts.tables import ASIDE, Seen, Tables, of_family
from passgate.wire.shim import DEFAULT_PROTOCOL

_EXTENSION_HEADER = b"\x20\0\0\0"
_SHORTEST_QUOTE = 128


def screen(data: bytes, local: Sequence[Address]) -> Outcome:
    frame = sound_frame(data)
    if isinstance(frame, str):
        reason = "untouched" if frame in ("not_ip", "unroutable") else frame
    else:
        reason = "own_source" if frame.packet.source in local else "untouched"
    return Outcome.one(reason, int(reason != "untouched"), data)


@dataclass
class Signer:
    tables: Tables
    local: Sequence[Address]
    shim_protocol: int = DEFAULT_PROTOCOL
    nonce: int = 0

    def sign(self, data: bytes, now: int) -> Outcome:
        frame = sound_frame(data)
        if isinstance(frame, str) or not self._is_ours(frame.packet):
            return conclude("untouched", data)
        signed = self._signed(frame.packet, now)
        return (
            conclude("icmp_signed", frame.link + bytes(signed)) if signed else conclude("icmp_unsigned", data)
        )

    def _is_ours(self, packet: Packet) -> bool:
        error = Message.of(packet)
        if packet.source not in self.local or not error.is_error or packet.is_fragment:
            return False
        return error.is_sound_in(packet) and Subject.of(packet, error.quote, self.shim_protocol) is not None

    def _signed(self, packet: Packet, now: int) -> Packet | None:
        host_as, parts = self.tables.origin(packet.destination), _lay_out(packet)
        if host_as is None or not parts:
            return None
        header, quote, extensions = parts
        key = self.tables.first_level(self.tables.asn, host_as, SCMP, now // 1000)
        subject = Subject.of(packet, quote, self.shim_protocol)
        if not key or not subject:
            return None
        loopback = of_family(self.local, packet.version)
        if loopback and self.tables.origin(packet.source) != self.tables.asn:
            packet = packet.with_bytes(12 if packet.version == 4 else 8, loopback.packed)

        signature = Signature(
            now, self.nonce, self.tables.asn, header[4:], subject.port, len(subject.message.data)
        ).made_with(key.as_host(SCMP, packet.destination), packet, subject)
        self.nonce = (self.nonce + 1) % 2**16
        extensions = put(extensions, 2, bytes(2)) + bytes(signature)
        data = header + quote + put(extensions, 2, checksum(extensions))
        return replace(Message.of(packet), data=data).put_in(packet)


def _lay_out(packet: Packet) -> tuple[bytes, bytes, bytes] | None:
    """The error's header, its quote, and the extensions that the object will follow."""
    error = Message.of(packet)
    header, quote = error.data[: icmp.HEADER], error.quote
    extensions = error.data[icmp.HEADER + len(quote) :]
    if not extensions or len(extensions) % 4 or extensions[0] >> 4 != 2:
        extensions = _EXTENSION_HEADER
    largest, unit, length_place = (576, 4, 5) if packet.version == 4 else (1280, 8, 4)
    room = (largest - len(packet.header) - icmp.HEADER - len(extensions) - SIZE) // unit * unit
    if room < _SHORTEST_QUOTE:
        return None
    quote = quote[:room]
    if packet.version == 6 and header[0] in (2, 4):
        return header, quote, extensions
    quote = (quote + bytes(-len(quote) % unit)).ljust(_SHORTEST_QUOTE, b"\0")
    return put(header, length_place, bytes([len(quote) // unit])), quote, extensions


@dataclass
class Checker:
    tables: Tables
    signers: Sequence[Network] = ()
    public: Sequence[Address] = ()
    shim_protocol: int = DEFAULT_PROTOCOL
    seen: Seen = field(default_factory=Seen)

    def check(self, data: bytes, now: int) -> Outcome:
        frame = parse_frame(data)
        if isinstance(frame, str):
            return conclude("untouched" if frame == "not_ip" else frame, data)
        if flaw(frame.packet) == "bad_checksum":
            return conclude("bad_checksum", data)
        if not _may_be_error(Message.of(frame.packet)):
            return conclude("untouched", data)
        reason = self._judge(frame.packet, now)
        if reason not in ("icmp_unsigned", "icmp_no_key"):
            return conclude(reason, data)
        return conclude("icmp_refused" if within(frame.packet.source, self.signers) else reason, data, ASIDE)

    def _judge(self, packet: Packet, now: int) -> str:
        if not (signature := Signature.find(packet)):
            return "icmp_unsigned"
        if (origin := self.tables.origin(packet.source)) is None:
            return "icmp_no_key"
        if origin != signature.asn:
            return "icmp_wrong_origin"
        key = self.tables.first_level(signature.asn, self.tables.asn, SCMP, signature.milliseconds // 1000)
        if not key:
            self.tables.want(SCMP, signature.asn)
            return "icmp_no_key"
        public = of_family(self.public, packet.version)
        host_key = key.as_host(SCMP, public or packet.destination)
        if not signature.vouches_for(packet, host_key, public is not None, self.shim_protocol):
            return "icmp_forged"
        return "icmp_" + self.seen.judge(signature.mac, signature.milliseconds, now)


def _may_be_error(message: Message) -> bool:
    in_fragment = False
    while message.version == 6 and message.protocol in EXTENSIONS:
        stated = int.from_bytes(message.data[1:2])
        size = {FRAGMENT: 8, AUTHENTICATION: 8 + 4 * stated}.get(message.protocol, 8 + 8 * stated)
        if len(message.data) < size:
            return True
        is_fragment = message.protocol == FRAGMENT
        if is_fragment and in_fragment and int.from_bytes(message.data[2:4]) >> 3:
            return True
        in_fragment |= is_fragment
        message = message.past_fragment_header() if is_fragment else message.after(size, message.data[0])
    return message.is_error or (message.is_icmp and len(message.data) < icmp.HEADER)
