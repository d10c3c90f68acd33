"""The vectors of routers' errors. Each function takes an IP version, and gives a scene."""

from ipaddress import ip_address

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import (
    ICMPv6TimeExceeded,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
)

from passgate.wire.shim import TUNNEL, Shim
from piskes.hosts import world as w
from piskes.hosts.scene import Scene

MPLS = bytes.fromhex("0008010100010101")


def stamped(packet, tunnel=False):
    """As Passport's routers see it."""
    data, version = bytes(packet), packet.version
    if tunnel:
        payload = bytes(Shim(TUNNEL, 4 if version == 4 else 41, 0, ())) + data
    else:
        payload = bytes(Shim(0, 17, 0, ())) + data[20 if version == 4 else 40 :]
    destination = w.address(version, w.C, 1) if tunnel else packet.dst
    return w.ip(packet.src, destination, **{"proto" if version == 4 else "nh": 253}) / payload


def rewritten(error, quoted=None, *, source=None, destination=None, mtu=None, flip=None):
    """The signed error with other parts, and a right checksum."""
    message = bytes(error)[20 if error.version == 4 else 40 :]
    reports_mtu = message[:2] in (b"\3\4", b"\2\0")
    length = message[5] * 4 if error.version == 4 else 0 if reports_mtu else message[4] * 8
    rest = bytearray(message[8:])
    if quoted:
        rest[:-44] = bytes(quoted).ljust(length, b"\0")
    if flip is not None:
        rest[flip] ^= 1
    mtu = mtu or (int.from_bytes(message[6:8]) if reports_mtu else None)
    return w.error(source or error.src, destination or error.dst, rest, mtu, length)


def signing(version):
    a, c, router = w.address(version, w.A), w.address(version, w.C), w.address(version, w.B, 1)
    link = w.address(version, w.C, 77)
    scene = Scene("PiskesIcmpSign", w.B, {"LOCAL": [*w.addresses(w.B, 1), ip_address(link)]}, (w.B,))
    nonces, probe = iter(range(99)), w.udp(a, c)

    def signs(label, error, quoted=probe, **more):
        scene.add(label, error, "icmp_signed", w.signed(router, quoted, nonce=next(nonces), **more))

    signs("time exceeded", w.error(router, a, probe))
    signs("too big", w.error(router, a, probe, 1400), mtu=1400)
    signs("a link's address is the neighbour's", w.error(link, a, probe))
    odd = w.udp(a, c, 201)
    signs("a long quote is filled to whole words", w.error(router, a, odd), odd)
    large, largest = w.udp(a, c, 1400), 548 if version == 4 else 1232
    cut = 504 if version == 4 else 1184
    signs("a full error is cut", w.error(router, a, bytes(large)[:largest], 1300), large, mtu=1300, cut=cut)
    labelled = bytes(probe).ljust(128, b"\0") + b"\x20\0\0\0" + MPLS
    signs("other extensions stay", w.error(router, a, labelled, length=128), others=MPLS)
    for tunnel in (False, True):
        quote = stamped(probe, tunnel)
        signs("Passport's shim is not covered", w.error(router, a, quote), quote=quote)

    scene.add("another router's", w.error(c, a, probe), "untouched")
    scene.add("no error", w.echo(router, a), "untouched")
    scene.add("it quotes another's packet", w.error(router, c, probe), "untouched")
    nowhere = w.address(version, w.NOWHERE)
    scene.add("no origin", w.error(router, nowhere, w.udp(nowhere, c)), "icmp_unsigned")
    scene.time += 9 * w.EPOCH * 1000
    scene.add("no secret", w.error(router, a, probe), "icmp_unsigned")
    return scene


def screening(version):
    router, a = w.address(version, w.B, 1), w.address(version, w.A)
    scene = Scene("PiskesIcmpScreen", w.B, {"LOCAL": w.addresses(w.B, 1)})
    forged = w.error(router, a, w.udp(a, router))
    scene.add("in the router's name", forged, "own_source", forged, output=1)
    scene.add("to the router", w.udp(a, router), "untouched")
    return scene


def checking(version):
    a, c, router = w.address(version, w.A), w.address(version, w.C), w.address(version, w.B, 1)
    scene = Scene("PiskesIcmpCheck", w.A, {"SIGNERS": w.prefixes(w.B, w.PRIVATE)})
    probe, legacy = w.udp(a, c), w.address(version, w.LEGACY)
    scene.add("no error", w.echo(router, a), "untouched")
    scene.add("time exceeded", w.signed(router, probe), "icmp_verified")
    scene.add("a replay", w.signed(router, probe), "icmp_replayed")
    scene.add("our own router", w.signed(w.address(version, w.A, 1), probe), "icmp_verified")
    scene.add("old", w.signed(router, probe, at=w.NOW - 5001), "icmp_stale")
    scene.add("unsigned, from a signer", w.error(router, a, probe), "icmp_refused")
    scene.add("unsigned, from another", w.error(legacy, a, probe), "icmp_unsigned")
    scene.add("no key from C yet", w.signed(c, probe), "icmp_no_key")
    scene.add("B signs for C's router", w.signed(c, probe, asn=w.B), "icmp_wrong_origin")
    scene.add("a router of no known AS", w.signed(w.address(version, w.NOWHERE), probe), "icmp_no_key")
    scene.add("the same, as a signer", w.signed(w.address(version, w.PRIVATE), probe), "icmp_refused")

    real = w.signed(router, probe, mtu=1400, nonce=1)
    for label, forged in {
        "another MAC": rewritten(real, flip=-30),
        "another router": rewritten(real, source=w.address(version, w.B, 2)),
        "another host": rewritten(real, w.udp(w.address(version, w.A, 6), c), destination=a[:-1] + "6"),
        "another destination": rewritten(real, w.udp(a, legacy)),
        "another source port": rewritten(real, w.udp(a, c, ports=(1001, 2000))),
        "another destination port": rewritten(real, w.udp(a, c, ports=(1000, 2001))),
        "other data": rewritten(real, w.ip(a, c) / UDP(sport=1000, dport=2000) / (b"e" * 12)),
        "a higher MTU": rewritten(real, mtu=1401),
        "a far lower MTU": rewritten(real, mtu=1400 - 257),
    }.items():
        scene.add(label, forged, "icmp_forged")
    scene.add("none of those has shut out the original", real, "icmp_verified")
    for tunnel in (False, True):
        sent = w.signed(router, probe, mtu=1400, nonce=2 + tunnel, quote=stamped(probe, tunnel))
        scene.add("after Passport's repair", rewritten(sent, probe, mtu=1384), "icmp_verified")

    unsigned = w.error(router, a, probe)
    scene.add("hidden in a fragment", w.pieces(unsigned, 16)[0], "icmp_refused")
    scene.add("a later fragment", w.pieces(unsigned, 16)[1], "untouched")
    if version == 6:
        hidden = IPv6(src=router, dst=a) / IPv6ExtHdrDestOpt() / ICMPv6TimeExceeded() / probe
        scene.add("behind options", hidden, "icmp_refused")
        for first in (IPv6ExtHdrHopByHop(), IPv6ExtHdrDestOpt()):
            hidden = IPv6(src=router, dst=a) / first / IPv6ExtHdrHopByHop() / ICMPv6TimeExceeded() / probe
            scene.add(f"behind a late hop-by-hop header, after {first.name}", hidden, "icmp_refused")
        nested = IPv6(src=router, dst=a) / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrFragment(offset=1)
        scene.add("behind a second Fragment header", nested / ICMPv6TimeExceeded() / probe, "icmp_refused")
    else:
        scene.add("from a link-local address", IP(bytes(w.error("169.254.0.1", a, probe))), "icmp_unsigned")
    return scene


def checking_behind_nat(version):
    inside, public, c = w.address(version, w.PRIVATE), w.address(version, w.A, 9), w.address(version, w.C)
    scene = Scene("PiskesIcmpCheck", w.A, {"PUBLIC": w.addresses(w.A, 9)})
    router = w.address(version, w.B, 1)
    sent = w.signed(router, w.udp(public, c))
    elsewhere = rewritten(sent, w.udp(inside, c, ports=(7, 22)), destination=inside)
    scene.add("the far port still counts", elsewhere, "icmp_forged")
    translated = rewritten(sent, w.udp(inside, c, ports=(7, 2000)), destination=inside)
    scene.add("translated", translated, "icmp_verified")
    scene.add("without SIGNERS, stripping works", w.error(router, inside, w.udp(inside, c)), "icmp_unsigned")
    return scene


SCENES = [signing, screening, checking, checking_behind_nat]
