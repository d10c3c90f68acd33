"""Stamping: the plan, the modes, hand-back, splitting and too big."""

from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoRequest,
    ICMPv6PacketTooBig,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
)
from scapy.layers.l2 import Dot1Q

from passgate.wire.layers import Passport
from vectors import world as w
from vectors.corpus.setups import LINK_SUBNET, STAMP
from vectors.packets import (
    FIXED,
    QINQ,
    RECEIVER,
    VLAN,
    filler,
    fragment,
    frame,
    header,
    ip,
    same_as,
    shimmed,
    stamped,
    tos,
    ttl,
    udp,
)
from vectors.vector import Setup, Vector
from vectors.world import SOURCE


def stamper(name, mtu=1500, **settings):
    return Setup(f"stamp-{name}", "PassportStamp", w.Router(SOURCE, **settings), MTU=mtu)


PAPER_FRAGMENTS = stamper("fragments-demote", fragments="demote")
NO_KEYS = stamper("no-keys", unknown=w.UPGRADED)
NO_DESTINATION_KEY = stamper("no-destination-key", unknown=(w.DESTINATION,))
STALE_KEYS = stamper("stale-keys", parity=1, held=((0, 0), (1, 0)))
SMALL = stamper("small-mtu", mtu=576)
JUMBO = stamper("jumbo", mtu=65535)
SILENT = stamper("no-local", has_local=False)
WRAPPING = stamper("nonce-wrap", stamper=62, nonce=(1 << 26) - 3)
UNUSUAL = stamper("unusual", protocol=254, full_payload=True, source_as=SOURCE)
PARITIES = {(p, q): stamper(f"parity-{p}{q}", parity=p, peer_parity=q) for p in (0, 1) for q in (0, 1)}


def slots(count):
    return lambda p: p[Passport].count == count


def tunnel(v, asn, count):
    return lambda p: p[Passport].flags.T and header(p).dst == w.address(asn, v, 1) and slots(count)(p)


def sizes(*expected):
    return lambda *frames: tuple(len(header(p)) for p in frames) == expected


def reports(mtu, size):
    def holds(message, _dropped):
        stated = message[ICMP].nexthopmtu if IP in message else message[ICMPv6PacketTooBig].mtu
        return (stated, len(header(message)), message.src, ttl(message)) == (mtu, size, RECEIVER, 64)

    return holds


def vectors(v):
    for part in (unstamped, plans, headers, settings, fragments, too_big):
        yield from part(v)


def unstamped(v):
    for name, setup, data, reason in (
        ("stamped by another border router", STAMP, stamped(udp(v)), "has_shim"),
        ("a foreign shim in transit", STAMP, shimmed(v, w.TRANSIT), "has_shim"),
        ("a foreign source", STAMP, udp(v, w.LEGACY), "not_ours"),
        ("a foreign source past the MTU", STAMP, udp(v, w.LEGACY, size=1600), "not_ours"),
        ("only a default route", STAMP, udp(v, SOURCE, w.UNROUTED), "no_verifier"),
        ("our own destination", STAMP, udp(v, SOURCE, SOURCE), "no_verifier"),
        ("a path that ends in our AS", STAMP, udp(v, SOURCE, w.LOOPED), "no_verifier"),
        ("an all-legacy path", STAMP, udp(v, SOURCE, w.ALL_LEGACY), "no_verifier"),
        ("a longer, legacy prefix", STAMP, udp(v, SOURCE, w.address(w.DESTINATION, v, 1, 99)), "no_verifier"),
        ("no keys", NO_KEYS, udp(v), "no_verifier"),
        ("keys only under our other parity", STALE_KEYS, udp(v), "no_verifier"),
        ("a fragment, as in the paper", PAPER_FRAGMENTS, fragment(v), "fragment_unstamped"),
    ):
        yield Vector(name, setup, data, reason, 0, same_as(data))
    if v == 6:
        twice = IPv6ExtHdrHopByHop() / IPv6ExtHdrHopByHop() / UDP()
        ours, foreign = (frame(ip(6, source) / twice) for source in (SOURCE, w.LEGACY))
        yield Vector("a second hop-by-hop header", STAMP, ours, "bad_header", 2, same_as(ours))
        yield Vector("a second hop-by-hop header in transit", STAMP, foreign, "not_ours", 0, same_as(foreign))


def plans(v):
    for name, network, reason, holds in (
        ("two ASes cost 16 bytes", w.NEXT_DOOR, "shim", sizes(116)),
        ("a lone slot has 8 bytes", w.ONE_SLOT, "shim", lambda p: len(p[Passport].slots[0]) == 8),
        ("a legacy AS gets no slot, and four upgraded ones cost 24 bytes", w.DESTINATION, "shim", sizes(124)),
        ("three slots", w.THREE_SLOTS, "shim", sizes(128)),
        ("prepending is collapsed", w.PREPENDED, "shim", slots(2)),
        ("an AS that repeats gets a slot each time", w.REPEATED, "shim", slots(3)),
        ("no slot past an AS_SET", w.SET_IN_PATH, "shim", slots(1)),
        ("at most 32 slots", w.LONG_PATH, "shim", slots(32)),
        ("a 32-bit previous AS", w.BEHIND_WIDE, "shim", slots(1)),
        ("a shared destination belongs to its best origin", w.ANYCAST, "shim", slots(2)),
        ("a legacy destination", w.STUB, "tunnel", tunnel(v, w.LAST, 1)),
        ("an AS_SET is no origin", w.SET_AS_ORIGIN, "tunnel", tunnel(v, w.LAST, 1)),
        ("an AS without an endpoint is passed over", w.BEHIND_NO_ENDPOINT, "tunnel", tunnel(v, w.TRANSIT, 0)),
        ("so is one whose endpoint is another's", w.BEHIND_HIJACKED, "tunnel", tunnel(v, w.TRANSIT, 0)),
        ("or lies behind an AS_SET", w.BEHIND_AGGREGATED, "tunnel", tunnel(v, w.TRANSIT, 0)),
        ("or is reached from another AS", w.BY_ANOTHER_DOOR_LATER, "tunnel", tunnel(v, w.TRANSIT, 0)),
        ("which may leave no verifier", w.BY_ANOTHER_DOOR, "no_verifier", sizes(100)),
    ):
        yield Vector(name, STAMP, udp(v, SOURCE, network), reason, 0, holds)
    yield Vector("no key for the origin", NO_DESTINATION_KEY, udp(v), "tunnel", 0, tunnel(v, w.LAST, 1))

    for before, after in ((60, 61), (255, 255)):
        data = udp(v, SOURCE, w.BEHIND_DETOURED, ttl=before, link=VLAN)

        def holds(p, after=after):
            return tunnel(v, w.DETOURED, 1)(p) and (ttl(p), p.src, p[Dot1Q].vlan) == (after, RECEIVER, 7)

        yield Vector(f"hand-back with TTL {before}", STAMP, data, "tunnel", 1, holds)
    yield Vector(
        "hand-back of pieces", STAMP, fragment(v, SOURCE, w.BEHIND_DETOURED, data=1448), "split", [1, 1]
    )


def headers(v):
    for network, reason in ((w.DESTINATION, "shim"), (w.STUB, "tunnel")):
        for name, data, holds in (
            ("options", udp(v, SOURCE, network, options=True), lambda p: p[UDP].dport == 40001),
            ("a VLAN tag", udp(v, SOURCE, network, link=VLAN), lambda p: p[Dot1Q].vlan == 7),
            ("two VLAN tags", udp(v, SOURCE, network, link=QINQ), lambda p: Passport in p),
            (
                "DSCP, ECN and TTL",
                udp(v, SOURCE, network, tos=0xB9),
                lambda p: (tos(p), ttl(p)) == (0xB9, 60),
            ),
            ("no payload", frame(ip(v, SOURCE, network)), None),
            (
                "a short payload, then padding",
                frame(ip(v, SOURCE, network) / filler(3)) + b"padding",
                lambda p: p.original.endswith(b"\0\1\2padding"),
            ),
            (
                "a link subnet's source gets flag D, and keeps its DSCP",
                udp(v, w.address(SOURCE, v, 2, LINK_SUBNET), network, tos=0xB8),
                lambda p: p[Passport].flags.D and tos(p) == 0xB8,
            ),
            ("so does our anycast source", udp(v, w.OWN_ANYCAST, network), lambda p: p[Passport].flags.D),
        ):
            yield Vector(f"{reason} mode: {name}", STAMP, data, reason, 0, holds)
    if v == 4:
        for name, data, reason, flags in (
            ("DF stays", udp(4), "shim", ""),
            ("M records that DF was clear", udp(4, flags=0), "shim", "M"),
            ("the outer header has DF, without M", udp(4, SOURCE, w.STUB, flags="evil"), "tunnel", "T"),
        ):
            yield Vector(
                name,
                STAMP,
                data,
                reason,
                0,
                lambda p, f=flags: p[IP].flags == "DF" and p[Passport].flags == f,
            )
    else:
        data = frame(ip(6) / IPv6ExtHdrDestOpt() / UDP())
        yield Vector("other extension headers follow", STAMP, data, "shim", 0, lambda p: p[Passport].nh == 60)


def settings(v):
    for (ours, theirs), setup in PARITIES.items():

        def holds(p, ours=ours, theirs=theirs):
            shim = p[Passport]
            return ours == shim.flags.P and {field[0] >> 7 for field in (shim.mac, *shim.slots)} == {theirs}

        yield Vector(f"our parity {ours}, theirs {theirs}", setup, udp(v), "shim", 0, holds)
    for nonce in {4: ((1 << 26) - 3, (1 << 26) - 2), 6: ((1 << 26) - 1, 0)}[v]:

        def counts(p, nonce=nonce):
            return (p[Passport].stamper, p[Passport].nonce) == (62, nonce)

        yield Vector(f"nonce {nonce} leaves the stamper id alone", WRAPPING, udp(v), "shim", 0, counts)
    yield Vector("another protocol, the full payload, any source", UNUSUAL, udp(v, w.LEGACY), "shim", 0)
    yield Vector("the same in a tunnel", UNUSUAL, fragment(v), "tunnel", 0)
    yield Vector("253 is then an ordinary payload", UNUSUAL, shimmed(v), "shim", 0, sizes(FIXED[v] + 48))
    yield Vector("whole packets, with FRAGMENTS demote", PAPER_FRAGMENTS, udp(v), "shim", 0)
    yield Vector("a jumbo frame", JUMBO, udp(v, size=65000), "shim", 0, sizes(65024))


def fragments(v):
    def inner_destination_outside(p):
        return p[Passport].flags.T and header(p).dst == w.address(w.DESTINATION, v)

    yield Vector("a first fragment", STAMP, fragment(v), "tunnel", 0, inner_destination_outside)
    yield Vector("a last fragment", STAMP, fragment(v, offset=64, more=False, data=3), "tunnel", 0)
    yield Vector("a fragment with options", STAMP, fragment(v, options=True), "tunnel", 0)
    yield Vector(
        "a fragment to a stub", STAMP, fragment(v, SOURCE, w.STUB), "tunnel", 0, tunnel(v, w.LAST, 1)
    )

    def pieces(*expected):
        def place(p):
            if v == 4:
                return header(p, 2).frag * 8, int(header(p, 2).flags.MF)
            return p[IPv6ExtHdrFragment].offset * 8, p[IPv6ExtHdrFragment].m

        return lambda *frames: tuple(map(place, frames)) == expected

    room = {4: 1432, 6: 1384}[v]  # 1500, less two IP headers, a Fragment header and 24 bytes of shim
    for name, data, holds in (
        ("a middle fragment", fragment(v, offset=80, data=1448), pieces((80, 1), (80 + room, 1))),
        ("a last fragment", fragment(v, offset=80, more=False, data=1448), pieces((80, 1), (80 + room, 0))),
        (
            "no trailer",
            fragment(v, data=1448) + b"trailer",
            lambda a, b: b"trailer" not in a.original + b.original,
        ),
        ("up to byte 65,535", fragment(v, offset=64000, more=False, data=1535), None),
    ):
        yield Vector(f"splitting: {name}", STAMP, data, "split", [0, 0], holds)
    yield Vector("a fragment that just fits", STAMP, fragment(v, data=room), "tunnel", 0)
    yield Vector("splitting in four", SMALL, fragment(v, data=1600), "split", [0, 0, 0, 0])
    yield Vector("a fragment past 65,535", STAMP, fragment(v, offset=64000, data=1536), "too_big", 2)
    if v == 4:
        yield Vector("no DF", STAMP, udp(4, size=1477, flags=0), "split", [0, 0], pieces((0, 1), (room, 0)))

        def options(first, second):
            copied = b"\x94\x04\0\0\0"
            return bytes(header(first, 2))[20] == 7 and bytes(header(second, 2))[20:32] == b"\1" * 7 + copied

        yield Vector(
            "uncopied options", STAMP, udp(4, size=1500, flags=0, options=True), "split", [0, 0], options
        )
    else:
        chain = (
            ip(6, options=True) / IPv6ExtHdrDestOpt() / IPv6ExtHdrRouting() / IPv6ExtHdrFragment(nh=17, m=1)
        )
        yield Vector("a fragment behind other headers", STAMP, frame(chain / filler(64)), "tunnel", 0)
        yield Vector("each piece repeats them", STAMP, frame(chain / filler(1400)), "split", [0, 0])
        yield Vector("an atomic fragment", STAMP, fragment(6, more=False), "tunnel", 0)
        yield Vector("half a Fragment header is none", STAMP, frame(ip(6, nh=44) / filler(7)), "shim", 0)
        bulky = ip(6, nh=60) / (bytes([44, 57]) + bytes(462)) / IPv6ExtHdrFragment(nh=17) / filler(16)
        yield Vector("headers that leave no room for 8 bytes", SMALL, frame(bulky), "too_big", 2)


def too_big(v):
    largest = {4: 576, 6: 1280}[v]
    yield Vector("exactly the MTU once stamped", STAMP, udp(v, size=1476), "shim", 0, sizes(1500))
    yield Vector("one byte more", STAMP, udp(v, size=1477), "too_big", [1, 2], reports(1476, largest))
    data = udp(v, SOURCE, w.STUB, size=1500, link=QINQ) + b"trailer"
    yield Vector("too big for the tunnel", STAMP, data, "too_big", [1, 2], reports(1476 - FIXED[v], largest))
    whole_quote = reports(432, 528) if v == 4 else reports(1280, 548)
    data = udp(v, SOURCE, w.LONG_PATH, size=500)
    yield Vector("a whole quote, and the floor", SMALL, data, "too_big", [1, 2], whole_quote)
    yield Vector("no LOCAL address to answer from", SILENT, udp(v, size=1500), "too_big", 2)
    error, echo = (ICMP(type=3), ICMP()) if v == 4 else (ICMPv6DestUnreach(), ICMPv6EchoRequest())
    yield Vector("no error about an error", STAMP, frame(ip(v) / error / filler(1450)), "too_big", 2)
    yield Vector("but one about a ping", STAMP, frame(ip(v) / echo / filler(1450)), "too_big", [1, 2])
