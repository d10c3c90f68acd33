"""Frames for the vectors: built by Scapy, carried along the path by the model, and tampered with."""

from dataclasses import replace

from scapy.layers.inet import IP, UDP, IPOption_Router_Alert, IPOption_RR
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether
from scapy.packet import Raw

from passgate.wire import model
from passgate.wire.layers import Passport
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.ip import Packet, put
from passgate.wire.model.plan import make_plan
from passgate.wire.model.stamp import sign
from passgate.wire.model.stamped import Stamped
from passgate.wire.shim import SEQUENCE
from vectors.world import DESTINATION, LAST, LEGACY, SOURCE, TRANSIT, Router, address

SENDER, RECEIVER = "02:00:00:00:00:01", "02:00:00:00:00:02"
ETHERNET = Ether(src=SENDER, dst=RECEIVER)
VLAN = ETHERNET / Dot1Q(vlan=7)
QINQ = ETHERNET / Dot1AD(vlan=8) / Dot1Q(vlan=7)
AT_SOURCE = Router(SOURCE)
FIXED = {4: 20, 6: 40}


def ip(version, source=SOURCE, destination=DESTINATION, *, tos=0, ttl=60, options=False, **fields):
    """An IP header. An address is a network's number or a string. `options` is hop-by-hop in IPv6."""
    src, dst = (a if isinstance(a, str) else address(a, version) for a in (source, destination))
    if version == 6:
        header = IPv6(src=src, dst=dst, tc=tos, hlim=ttl, fl=0x12345, **fields)
        return header / IPv6ExtHdrHopByHop() if options else header
    if options:
        fields["options"] = [IPOption_RR(routers=["0.0.0.0"]), IPOption_Router_Alert()]
    return IP(src=src, dst=dst, tos=tos, ttl=ttl, **{"id": 0x1234, "flags": "DF", **fields})


def filler(size):
    return Raw(bytes(n % 251 for n in range(size)))


def frame(packet, link=ETHERNET):
    return bytes(link / packet)


def udp(version, *addresses, size=100, link=ETHERNET, **fields):
    """A frame whose IP packet has `size` bytes."""
    headers = ip(version, *addresses, **fields) / UDP(sport=40000, dport=40001)
    return frame(headers / filler(size - len(headers)), link)


def fragment(version, *addresses, offset=0, more=True, data=64, **fields):
    if version == 4:
        headers = ip(4, *addresses, proto=17, flags=int(more), frag=offset // 8, **fields)
    else:
        headers = ip(6, *addresses, **fields) / IPv6ExtHdrFragment(nh=17, offset=offset // 8, m=more, id=77)
    return frame(headers / filler(data))


def shimmed(version, /, *addresses, payload=None, **shim):
    """A shim made by somebody without a key."""
    return frame(ip(version, *addresses) / Passport(**shim) / (payload or UDP(sport=40000, dport=40001)))


def stamped(data, router=AT_SOURCE, now=0):
    outcome = model.stamp(data, router.model(), now=now)
    assert outcome.verdict == "stamped"
    return outcome.emitted[0][1]


def verified(data, asn, neighbor):
    outcome = model.verify(data, Router(asn).model(), model.Port(neighbor, relation="customer"))
    assert outcome.verdict != "dropped"
    return outcome.emitted[0][1]


def at_last(data, router=AT_SOURCE):
    """A host's frame, as it reaches LAST."""
    return verified(stamped(data, router), TRANSIT, LEGACY)


def at_destination(data, router=AT_SOURCE):
    return verified(at_last(data, router), LAST, TRANSIT)


def with_sequence(data, sequence):
    """A stamped frame as a source that numbers its packets would have sent it."""
    parsed, state = parse_frame(data), AT_SOURCE.model()
    old = Stamped.parse(parsed.packet, state.protocol).shim
    shim = replace(old, flags=old.flags | SEQUENCE, sequence=sequence)
    outer = parsed.packet.with_payload(bytes(shim) + parsed.packet.payload[old.size :])
    plan = make_plan(state, outer.destination, fragment=False)
    return parsed.carrying(sign(state, plan, Stamped.parse(outer, state.protocol)).outer)


def edit(data, part, offset, *, xor=1, to=None):
    """Changes one byte of a part, and mends the IPv4 checksums, as a forger would.

    The parts are "ip", "shim", and "rest", which follows the shim and in tunnel mode is the inner packet.
    """
    parsed = parse_frame(data)
    packet, found = bytes(parsed.packet), Stamped.parse(parsed.packet, 253)
    shim_at = len(parsed.packet.header)
    rest_at = shim_at + (found.shim.size if found else 0)
    at = {"ip": 0, "shim": shim_at, "rest": rest_at}[part] + offset
    packet = put(packet, at, bytes([packet[at] ^ xor if to is None else to]))
    if found and found.inner:
        packet = packet[:rest_at] + bytes(Packet.split(packet[rest_at:]).with_checksum())
    return parsed.carrying(Packet.split(packet).with_checksum())


def lengthened(data, extra=b"\0"):
    """Adds bytes within the outer IP length."""
    parsed = parse_frame(data)
    return parsed.carrying(parsed.packet.with_payload(parsed.packet.payload + extra))


def header(packet, layer=1):
    """The outer IP header of a Scapy frame, or with `layer` 2 the next one."""
    return [part for part in packet.iterpayloads() if type(part) in (IP, IPv6)][layer - 1]


def tos(packet):
    outer = header(packet)
    return outer.tos if outer.version == 4 else outer.tc


def ttl(packet):
    outer = header(packet)
    return outer.ttl if outer.version == 4 else outer.hlim


def same_as(data):
    return lambda packet: packet.original == data
