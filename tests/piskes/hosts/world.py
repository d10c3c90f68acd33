"""The ASes of the vectors, and packets made for them with Scapy, without the model.

AS n owns 10.n.0.0/16 and 2001:db8:n::/48. Network 9 has no origin, and network 8 is private, behind A's NAT.
"""

from functools import cache
from ipaddress import ip_address, ip_network

from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    ICMPv6PacketTooBig,
    ICMPv6TimeExceeded,
    IPv6,
    IPv6ExtHdrFragment,
)
from scapy.layers.l2 import Ether
from scapy.packet import Raw
from scapy.utils import checksum

from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import HOSTS, SCMP, MasterSecret
from passgate.wire.piskes.hosts.layers import ErrorAuthenticator, HostAuthenticator

A, B, C, LEGACY, PRIVATE, NOWHERE = 1, 2, 3, 4, 8, 9
EPOCH = 3600
NOW = 1_700_000_000_000  # in milliseconds
INDEXES = range(NOW // 1000 // EPOCH - 1, NOW // 1000 // EPOCH + 2)
ABSENT = 40253


def address(version, network, host=5):
    return f"10.{network}.0.{host}" if version == 4 else f"2001:db8:{network}::{host}"


def prefixes(*networks):
    return [ip_network(it) for n in networks for it in (f"10.{n}.0.0/16", f"2001:db8:{n}::/48")]


def addresses(network, host):
    return [ip_address(address(version, network, host)) for version in (4, 6)]


@cache
def secret(issuer, protocol, index):
    return MasterSecret(b"AS %d" % issuer).secret_value(protocol, Schedule(issuer, EPOCH).epoch(index))


def first_level(issuer, subject, protocol, second):
    return secret(issuer, protocol, Schedule(issuer, EPOCH).index(subject, second)).level1(subject)


def next_epoch(issuer, subject):
    schedule = Schedule(issuer, EPOCH)
    return schedule.validity(subject, schedule.index(subject, NOW // 1000)).end * 1000


def cmac(key, message):
    mac = CMAC(AES(key.raw))
    mac.update(message)
    return mac.finalize()


def network_of(text):
    packed = ip_address(text).packed
    return packed[1] if len(packed) == 4 else packed[5]


def ip(source, destination, **fields):
    if ":" in source:
        return IPv6(src=source, dst=destination, **fields)
    return IP(src=source, dst=destination, **{"flags": "DF"} | fields)


def frame(packet, back=False):
    ends = ["02:00:00:00:00:01", "02:00:00:00:00:02"][:: -1 if back else 1]
    data = bytes(packet)
    return bytes(Ether(src=ends[0], dst=ends[1], type=0x0800 if data[0] >> 4 == 4 else 0x86DD)) + data


def udp(source, destination, size=12, ports=(1000, 2000), **fields):
    return ip(source, destination, **fields) / UDP(sport=ports[0], dport=ports[1]) / Raw(b"d" * size)


def syn(source, destination, mss, ports=(1000, 2000)):
    return ip(source, destination) / TCP(sport=ports[0], dport=ports[1], seq=77, options=[("MSS", mss)])


def echo(source, destination, identifier=1000, reply=False):
    if ":" in source:
        layer = (ICMPv6EchoReply if reply else ICMPv6EchoRequest)(id=identifier, seq=3, data=b"ping")
    else:
        layer = ICMP(type=0 if reply else 8, id=identifier, seq=3) / b"ping"
    return ip(source, destination) / layer


def error(source, destination, rest, mtu=None, length=0, unreachable=False):
    """Time exceeded, unless it has an MTU."""
    if ":" not in source:
        kind, code = (3, 4) if mtu else (3, 3) if unreachable else (11, 0)
        message = bytes([kind, code, 0, 0, 0, length // 4]) + (mtu or 0).to_bytes(2) + bytes(rest)
        message = message[:2] + checksum(message).to_bytes(2) + message[4:]
        return ip(source, destination, flags=0, id=0, proto=1) / Raw(message)
    plain = ICMPv6DestUnreach(code=4) if unreachable else ICMPv6TimeExceeded()
    plain.length = length // 8
    return ip(source, destination) / (ICMPv6PacketTooBig(mtu=mtu) if mtu else plain) / Raw(bytes(rest))


def carrier(packet, ports=(1000, 2000), *, flags="", at=NOW, nonce=0, asn=None, public=None, seen_as=None):
    """`public` is the sender's address beyond a NAT, and `seen_as` is the carrier's source if not its own."""
    data = bytes(packet)
    size, protocol = (20, data[9]) if packet.version == 4 else (40, data[6])
    sender, receiver = public or packet.src, packet.dst
    asn = asn or network_of(sender)
    ends = [(network_of(receiver), receiver), (asn, sender)][:: -1 if "own" in flags else 1]
    key = first_level(ends[0][0], ends[1][0], HOSTS, at // 1000).host_host(
        HOSTS, ip_address(ends[0][1]), ip_address(ends[1][1])
    )
    fields = HostAuthenticator(flags=flags or 0, proto=protocol, milliseconds=at, asn=asn, nonce=nonce)
    fields.mac = cmac(key, bytes(fields)[20:] + data[size:])
    same = {"flags": packet.flags, "id": packet.id} if packet.version == 4 else {}
    outer = ip(seen_as or packet.src, packet.dst, **same)
    return outer / UDP(sport=ports[0], dport=ports[1]) / Raw(bytes(fields) + data[size:])


def changed(packet, source=None, destination=None, ports=None, byte=None):
    """A carrier with other addresses or ports, or with (offset, mask) flipped in its payload."""
    copy = packet.copy()
    copy.src, copy.dst = source or copy.src, destination or copy.dst
    copy[UDP].sport, copy[UDP].dport = ports or (copy[UDP].sport, copy[UDP].dport)
    if byte:
        load = bytearray(copy[Raw].load)
        load[byte[0]] ^= byte[1]
        copy[Raw].load = bytes(load)
    return copy


def pieces(packet, size, identification=7):
    """Fragments with `size` bytes of data each."""
    data = bytes(packet)
    if data[0] >> 4 == 4:
        return [bytes(it) for it in fragment(IP(data), size)]
    return [
        bytes(
            ip(packet.src, packet.dst)
            / IPv6ExtHdrFragment(nh=data[6], offset=at // 8, m=40 + at + size < len(data), id=identification)
            / data[40 + at :][:size]
        )
        for at in range(0, len(data) - 40, size)
    ]


def signed(router, quoted, *, mtu=None, at=NOW, nonce=0, asn=None, quote=None, others=b"", cut=None):
    """An error about the UDP packet `quoted`. `quote` is that packet as the router saw it, if it differs."""
    version, data = quoted.version, bytes(quoted)
    quote = bytes(quote or data)
    message = bytearray(data[20 if version == 4 else 40 : cut])
    message[0:2] = message[6:8] = bytes(2)
    quote, length = quote[:cut], 0
    if version == 4 or not mtu:
        length = max(128, len(quote) + -len(quote) % (4 if version == 4 else 8))
    header = bytes(error(router, quoted.src, b"", mtu, length))[-8:]
    asn = asn or network_of(router)
    fields = ErrorAuthenticator(milliseconds=at, nonce=nonce, asn=asn, word=int.from_bytes(header[4:]))
    fields.port, fields.covered = quoted.sport, len(message)
    key = first_level(asn, network_of(quoted.src), SCMP, at // 1000).as_host(SCMP, ip_address(quoted.src))
    ends = ip_address(router).packed + ip_address(quoted.dst).packed
    fields.mac = cmac(key, bytes(fields)[20:] + header[:2] + bytes([17, version]) + ends + message)
    objects = others + bytes(fields)
    extension = b"\x20\0" + checksum(b"\x20\0\0\0" + objects).to_bytes(2) + objects
    return error(router, quoted.src, quote.ljust(length, b"\0") + extension, mtu, length)
