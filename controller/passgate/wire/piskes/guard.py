"""The model of DnsGuard and DnsSign, after docs/dns-guard.md, "Rules". Times are Unix nanoseconds.

Its tables are plain dictionaries, so it never evicts an entry, and no two networks share an allowance.
"""

import contextlib
import struct
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from passgate.wire.attribute import is_routable
from passgate.wire.model import ip
from passgate.wire.model.frame import Frame, flaw, parse_frame
from passgate.wire.model.ip import Address, Network, Packet, put
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.state import RouteTable, within
from passgate.wire.piskes import dns
from passgate.wire.piskes.epochs import Epoch, pair_hash
from passgate.wire.piskes.freshness import Freshness
from passgate.wire.piskes.hierarchy import DNS, Level1Key, SecretValue, unmapped

MILLISECOND, SECOND = 10**6, 10**9
ONWARD, REPLY, DROPPED, DROPPED_RESPONSE = 0, 1, 2, 1

_UDP = 17
_QR, _OPCODE, _TC, _RD, _REFUSED = 0x8000, 0x7800, 0x0200, 0x0100, 5
_PENDING_LIFETIME = 10 * SECOND
_FRESHNESS_REASONS = {"stale": "dns_stale", "early": "dns_before_start", "duplicate": "dns_replayed"}
_REFUSALS = {
    "dns_bad_mac": dns.Refusal.BAD_MAC,
    "dns_stale": dns.Refusal.BAD_TIME,
    "dns_no_secret": dns.Refusal.NO_SECRET,
    "dns_no_origin": dns.Refusal.WRONG_ORIGIN,
    "dns_wrong_origin": dns.Refusal.WRONG_ORIGIN,
    "dns_before_start": dns.Refusal.RESTARTED,
}


@dataclass(frozen=True)
class Settings:
    """DnsGuard's arguments."""

    servers: tuple[Network, ...] = ()
    port: int = 53
    mtu: int = 1500
    verify: bool = True
    cover: str = "message"
    origins: bool = True
    replays: bool = True
    limit: bool = True
    window: int = 5 * SECOND
    hold: int | None = 0
    exempt: tuple[Network, ...] = ()
    pass_rate: int = 0
    reply_rate: int = 100
    slip: int = 2


@dataclass(frozen=True)
class Keys:
    """What PiskesState holds for DNS."""

    asn: int
    secrets: Mapping[Epoch, SecretValue]
    stored: Mapping[int, Mapping[Epoch, Level1Key]] = field(default_factory=dict)  # by subject

    def level1(self, subject: int, second: int) -> Level1Key | None:
        def in_use(epoch: Epoch) -> bool:
            return epoch.covers(second - pair_hash(self.asn, subject) % (epoch.end - epoch.begin))

        if epoch := max(filter(in_use, self.stored.get(subject, ())), default=None):
            return self.stored[subject][epoch]
        epoch = max(filter(in_use, self.secrets), default=None)
        return self.secrets[epoch].level1(subject) if epoch else None


@dataclass(frozen=True)
class _Datagram:
    frame: Frame
    udp: bytes  # from its header on; too short for one if the packet ends first
    fragment: bool
    options: bool

    @property
    def ports(self) -> tuple[int, int]:
        return int.from_bytes(self.udp[:2]), int.from_bytes(self.udp[2:4])

    @property
    def message(self) -> bytes:
        return self.udp[8:]

    @property
    def length_is_right(self) -> bool:
        return int.from_bytes(self.udp[4:6]) == len(self.udp)

    def carrying(self, message: bytes) -> bytes:
        """With the IP header that it came with."""
        packet = self.frame.packet
        udp = Packet.split(_new_packet(packet.source, packet.destination, self.ports, message)).payload
        return self.frame.link + bytes(packet.with_payload(udp))


@dataclass(frozen=True)
class _Waiting:
    query: bytes
    key: bytes = field(repr=False)
    limit: int
    since: int


def _new_packet(source: Address, destination: Address, ports: tuple[int, int], message: bytes) -> bytes:
    header = IP(id=0, flags="DF") if source.version == 4 else IPv6()
    header.src, header.dst = str(source), str(destination)
    return bytes(header / UDP(sport=ports[0], dport=ports[1]) / message)


def _find_udp(frame: Frame) -> _Datagram | None:
    packet = frame.packet
    protocol, rest = packet.protocol, packet.payload
    fragment = packet.version == 4 and packet.is_fragment
    if fragment and packet.fragment_field & ip.OFFSET:
        return None
    while packet.version == 6 and protocol in ip.EXTENSIONS:
        if len(rest) < 8:
            return _Datagram(frame, b"", fragment, True)
        size = (rest[1] + 2) * 4 if protocol == ip.AUTHENTICATION else (rest[1] + 1) * 8
        if protocol == ip.FRAGMENT:
            if int.from_bytes(rest[2:4]) >> 3:
                return _Datagram(frame, b"", True, True) if fragment else None
            fragment, size = True, 8
        protocol, rest = rest[0], rest[size:]
    options = packet.size - len(rest) > ip.FIXED_HEADER[packet.version]
    return _Datagram(frame, rest, fragment, options) if protocol == _UDP else None


def _sound(data: bytes) -> Frame | str:
    frame = parse_frame(data)
    return "bad_checksum" if isinstance(frame, Frame) and flaw(frame.packet) == "bad_checksum" else frame


def _is_host(address: Address) -> bool:
    return unmapped(address) == address and (is_routable(address) or address.is_link_local)


def _flags(message: bytes) -> int:
    return int.from_bytes(message[2:4])


def _bare(message: bytes, flags: int, additional: bytes = b"") -> bytes:
    """The header with these flags, the question, and at most one record."""
    counts = struct.pack("!HHH", 0, 0, bool(additional))
    question = message[dns.HEADER_BYTES : dns.question_end(message)]
    return message[:2] + flags.to_bytes(2) + message[4:6] + counts + question + additional


class Guard:
    def __init__(self, keys: Keys, routes: RouteTable, settings: Settings) -> None:
        self._keys, self._routes, self._settings = keys, routes, settings
        self._freshness = Freshness(settings.window // MILLISECOND)
        self._started = False
        self._waiting: dict[tuple[Address, int, Address, bytes], _Waiting] = {}
        self._spent_until: dict[tuple[str, Network], int] = {}
        self._unanswered: Counter[Network] = Counter()

    def query(self, data: bytes, now: int) -> Outcome:
        if not self._started and self._settings.hold is not None:
            self._freshness.floor_ms = (now + self._settings.hold) // MILLISECOND
        self._started = True

        datagram = self._screen(data)
        if isinstance(datagram, str):
            return Outcome.one(datagram, ONWARD if datagram in ("not_ip", "dns_other") else DROPPED, data)
        try:
            option = dns.read_option(datagram.message)
        except dns.UnsignedError:
            return self._legacy(data, datagram, now)
        key = self._judge(datagram, option, now)
        if isinstance(key, bytes):
            return self._admit(datagram, key, now)
        if key in _REFUSALS and self._may_reply(datagram, now):
            record = struct.pack("!BHHIHHHB", 0, 41, 1232, 0, 5, dns.OPTION_CODE, 1, _REFUSALS[key])
            return self._reply(key, datagram, _REFUSED, record)
        return Outcome.one(key, DROPPED, data)

    def response(self, data: bytes, now: int) -> Outcome:
        frame = _sound(data)
        if isinstance(frame, str):
            return Outcome.one(frame, ONWARD if frame == "not_ip" else DROPPED_RESPONSE, data)
        datagram, packet = _find_udp(frame), frame.packet
        if not datagram or not self._is_response(datagram):
            return Outcome.one("dns_other", ONWARD, data)
        message = datagram.message
        waiting = self._waiting.pop((packet.destination, datagram.ports[1], packet.source, message[:2]), None)
        if not waiting or now >= waiting.since + _PENDING_LIFETIME:
            return Outcome.one("dns_unsigned", ONWARD, data)

        whole = self._settings.cover == "message"
        plain = not datagram.options and not datagram.fragment
        with contextlib.suppress(dns.MessageError):
            signed = dns.sign_response(message, waiting.query, waiting.key, whole=whole)
            if plain and datagram.length_is_right and len(signed) <= waiting.limit:
                return Outcome.one("dns_signed", ONWARD, datagram.carrying(signed))
        bare = _bare(message, _flags(message) | _TC)
        signed = dns.sign_response(bare, waiting.query, waiting.key, whole=whole)
        anew = frame.link + _new_packet(packet.source, packet.destination, datagram.ports, signed)
        return Outcome.one("dns_signed_truncated", ONWARD, datagram.carrying(signed) if plain else anew)

    def _guards(self, address: Address) -> bool:
        return not self._settings.servers or within(address, self._settings.servers)

    def _is_response(self, datagram: _Datagram) -> bool:
        try:
            dns.question_end(datagram.message)
        except dns.MessageError:
            return False
        ours = datagram.ports[0] == self._settings.port and self._guards(datagram.frame.packet.source)
        return ours and bool(_flags(datagram.message) & _QR)

    def _screen(self, data: bytes) -> _Datagram | str:
        frame = _sound(data)
        if isinstance(frame, str):
            return frame
        datagram, packet = _find_udp(frame), frame.packet
        if not datagram or not self._guards(packet.destination):
            return "dns_other"
        if len(datagram.udp) >= 8 and datagram.ports[1] != self._settings.port:
            return "dns_other"
        if datagram.fragment:
            return "dns_fragment"
        if len(datagram.udp) < 8:
            return "dns_malformed"
        if datagram.options:
            return "dns_ip_options"
        hosts = _is_host(packet.source) and _is_host(packet.destination)
        if not hosts or frame.link[0] & 1 or frame.link[6] & 1 or datagram.ports[0] == 0:
            return "dns_bad_address"
        with contextlib.suppress(dns.MessageError):
            dns.layout(datagram.message)
            if datagram.length_is_right and not _flags(datagram.message) & _QR:
                return datagram
        return "dns_malformed"

    def _judge(self, datagram: _Datagram, option: dns.Option, now: int) -> bytes | str:
        """The key of a query that stands, or the reason why it does not."""
        settings, packet = self._settings, datagram.frame.packet
        level1 = self._keys.level1(option.asn, option.timestamp // 1000)
        if level1 is None:
            far = settings.replays and not self._freshness.is_near(option.timestamp, now // MILLISECOND)
            return "dns_stale" if far else "dns_no_secret"
        key = level1.host_host(DNS, packet.destination, packet.source).raw
        try:
            if settings.verify:
                dns.check_query(datagram.message, key, whole=settings.cover == "message")
        except dns.MessageError:
            return "dns_bad_mac"
        if settings.origins:
            route = self._routes.lookup(packet.source)
            if not route or route.origin is None:
                return "dns_no_origin"
            if route.origin != option.asn:
                return "dns_wrong_origin"
        if not settings.replays:
            return key
        answer = self._freshness.check(option.mac, option.timestamp, now // MILLISECOND)
        return _FRESHNESS_REASONS.get(answer, key)

    def _admit(self, datagram: _Datagram, key: bytes, now: int) -> Outcome:
        packet, signed = datagram.frame.packet, datagram.message
        query = dns.without_option(signed)
        size_at = (dns.layout(query).opt or 0) + 3
        wanted = max(int.from_bytes(query[size_at : size_at + 2]), 512)
        limit = min(wanted, self._settings.mtu - len(packet.header) - 8)
        name = (packet.source, datagram.ports[0], packet.destination, query[:2])
        self._waiting[name] = _Waiting(signed, key, limit, now)
        query = put(query, size_at, max(limit - dns.OPTION_BYTES, 512).to_bytes(2))
        return Outcome.one("dns_verified", ONWARD, datagram.carrying(query))

    def _legacy(self, data: bytes, datagram: _Datagram, now: int) -> Outcome:
        settings = self._settings
        if within(datagram.frame.packet.source, settings.exempt):
            return Outcome.one("dns_exempt", ONWARD, data)
        if not settings.limit or self._spend("pass", datagram, settings.pass_rate, now):
            return Outcome.one("dns_legacy", ONWARD, data)
        if self._may_reply(datagram, now):
            return self._reply("dns_sent_to_tcp", datagram, _TC)
        return Outcome.one("dns_over_rate", DROPPED, data)

    @staticmethod
    def _network(datagram: _Datagram) -> Network:
        source = datagram.frame.packet.source
        return ip_network((source, 24 if source.version == 4 else 56), strict=False)

    def _spend(self, allowance: str, datagram: _Datagram, rate: int, now: int) -> bool:
        name = (allowance, self._network(datagram))
        if not rate or (until := max(self._spent_until.get(name, 0), now) + SECOND // rate) > now + SECOND:
            return False
        self._spent_until[name] = until
        return True

    def _may_reply(self, datagram: _Datagram, now: int) -> bool:
        settings = self._settings
        if not settings.limit or self._spend("reply", datagram, settings.reply_rate, now):
            return True
        self._unanswered[self._network(datagram)] += 1
        return settings.slip > 0 and self._unanswered[self._network(datagram)] % settings.slip == 0

    @staticmethod
    def _reply(reason: str, datagram: _Datagram, flags: int, record: bytes = b"") -> Outcome:
        packet, query = datagram.frame.packet, datagram.message
        message = _bare(query, _QR | _flags(query) & (_OPCODE | _RD) | flags, record)
        back = _new_packet(packet.destination, packet.source, datagram.ports[::-1], message)
        return Outcome.one(reason, REPLY, datagram.frame.turned_round().link + back)
