"""Verification: our own sources, unstamped packets, transit, and the destination."""

from dataclasses import replace

from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6ExtHdrHopByHop
from scapy.layers.l2 import Ether

from passgate.wire.layers import Passport
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.stamped import Stamped
from vectors import world as w
from vectors.corpus.setups import AT_DESTINATION, AT_LAST, CUSTOMER_SUBNET, IN_TRANSIT, LINK_SUBNET
from vectors.packets import (
    QINQ,
    RECEIVER,
    at_destination,
    at_last,
    edit,
    filler,
    fragment,
    frame,
    header,
    ip,
    lengthened,
    same_as,
    shimmed,
    stamped,
    tos,
    udp,
    verified,
    with_sequence,
)
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, LEGACY, SOURCE, STUB, TRANSIT, Router


def verifier(name, asn, neighbor, port=(), **settings):
    return Setup(name, "PassportVerify", Router(asn, **settings), NEIGHBOR=neighbor, **dict(port))


MEMBER, OTHER_MEMBER = "02:00:00:00:01:01", "02:00:00:00:01:02"
EXCHANGE = verifier(
    "exchange", TRANSIT, SOURCE, {"EXCHANGE": (f"{MEMBER}={LEGACY}", f"{OTHER_MEMBER}={STUB}")}
)
FROM_SOURCE = verifier("transit-from-source", TRANSIT, SOURCE, dscp=8)
FROM_WIDE = verifier("transit-from-wide", TRANSIT, w.WIDE)
TRANSIT_NO_KEY = verifier("transit-no-key", TRANSIT, LEGACY, unknown=(SOURCE,))
TRANSIT_ONE_KEY = verifier("transit-one-key", TRANSIT, LEGACY, held=((0, 0),))
PAPER_FRAGMENTS = verifier("fragments-demote", DESTINATION, LAST, fragments="demote")
NO_KEY = verifier("destination-no-key", DESTINATION, LAST, unknown=(SOURCE,))
ONE_KEY = verifier("destination-one-key", DESTINATION, LAST, held=((0, 0),))
OTHER_PROTOCOL = verifier("other-protocol", DESTINATION, LAST, protocol=254, source_as=SOURCE)
NO_CUSTOMERS = verifier("tunnel-end-provider", LAST, TRANSIT, {"RELATION": "provider"})
FROM_CUSTOMER = verifier("tunnel-end-customer", LAST, TRANSIT, {"RELATION": "customer"})
UNCONFIRMED = {
    (asn, v): verifier(f"unconfirmed-{name}-ipv{v}", asn, neighbor, confirmed=False)
    for name, asn, neighbor in (("transit", TRANSIT, LEGACY), ("destination", DESTINATION, LAST))
    for v in w.VERSIONS
}


def demoted(p):
    return tos(p) >> 2 == 1 and p[Passport].flags.D


def consumed(p):
    return p[Passport].index == 1 and not any(p[Passport].slots[0])


def finished(p):
    return p[Passport].index == 255 and not any(p[Passport].mac)


def with_destination_mac(v, make_mac):
    parsed = parse_frame(stamped(udp(v, SOURCE, w.ONE_SLOT)))
    genuine = Stamped.parse(parsed.packet, 253)
    return parsed.carrying(genuine.with_shim(replace(genuine.shim, destination_mac=make_mac(genuine))).outer)


def reflected(v):
    """With one key for both directions, this would verify."""
    key = Router(DESTINATION).model().peers[SOURCE].stamp_keys[0]
    return with_destination_mac(v, lambda packet: packet.destination_mac(key, 0))


def misused(v):
    """The right key and a previous AS of zero: only the role differs."""
    key = Router(SOURCE).model().peers[DESTINATION].stamp_keys[0]
    return with_destination_mac(v, lambda packet: packet.transit_mac(key, 0, 0))


def vectors(v):
    for part in (own_sources, unstamped, confirmation, malformed, transit, destination, tunnels, parities):
        yield from part(v)


def own_sources(v):
    link, customer = (w.address(DESTINATION, v, 2, subnet) for subnet in (LINK_SUBNET, CUSTOMER_SUBNET))
    for name, data, reason, output in (
        ("our own source from outside", udp(v, DESTINATION), "own_source", 2),
        ("the same with a shim", shimmed(v, DESTINATION), "own_source", 2),
        ("the link's subnet", udp(v, link), "link_source", 1),
        ("the link's subnet with a shim", shimmed(v, link), "host_shim", 2),
        ("a customer inside our aggregate", udp(v, customer, SOURCE), "customer_source", 1),
        ("that customer with a shim", shimmed(v, customer, SOURCE, index=255), "host_shim", 2),
        ("our anycast source from outside", udp(v, w.OWN_ANYCAST), "shared_origin", 1),
    ):
        yield Vector(name, AT_DESTINATION, data, reason, output, same_as(data))
    yield Vector("our own source comes first", PAPER_FRAGMENTS, fragment(v, DESTINATION), "own_source", 2)


def unstamped(v):
    for name, setup, data, reason, output in (
        ("spoofed, in transit", IN_TRANSIT, udp(v), "unstamped", 2),
        ("spoofed, at the destination", AT_DESTINATION, udp(v), "unstamped", 2),
        ("fragmenting does not dodge the drop", AT_DESTINATION, fragment(v, offset=8), "unstamped", 2),
        ("without the source's key, nothing stops it", NO_KEY, udp(v), "legacy_source", 1),
        ("a legacy source", IN_TRANSIT, udp(v, LEGACY), "legacy_source", 1),
        ("a legacy source's fragment", IN_TRANSIT, fragment(v, LEGACY), "legacy_source", 1),
        (
            "a legacy prefix inside ours",
            AT_DESTINATION,
            udp(v, w.address(DESTINATION, v, 1, 99)),
            "legacy_source",
            1,
        ),
        ("a default route gives no origin", IN_TRANSIT, udp(v, w.UNROUTED), "no_origin", 1),
        ("an upgraded AS's anycast prefix", IN_TRANSIT, udp(v, w.ANYCAST), "shared_origin", 1),
        ("a path that ends in an AS_SET", IN_TRANSIT, udp(v, w.SET_AS_ORIGIN), "shared_origin", 1),
        ("SOURCE_AS overrides the routes", OTHER_PROTOCOL, udp(v, DESTINATION), "unstamped", 2),
    ):
        yield Vector(name, setup, data, reason, output, same_as(data))
    for name, setup, data, reason, mark in (
        ("to a legacy AS; ECN is kept", IN_TRANSIT, udp(v, SOURCE, STUB, tos=0xBA), "unstamped_to_legacy", 6),
        ("to an address with no route", IN_TRANSIT, udp(v, SOURCE, w.UNROUTED), "unstamped_to_legacy", 4),
        ("another DSCP", FROM_SOURCE, udp(v, SOURCE, STUB), "unstamped_to_legacy", 32),
        ("the paper lets a spoofed fragment through", PAPER_FRAGMENTS, fragment(v), "fragment", 4),
        ("and demotes a legacy one", PAPER_FRAGMENTS, fragment(v, LEGACY), "fragment", 4),
    ):
        yield Vector(name, setup, data, reason, 1, lambda p, mark=mark: tos(p) == mark)
    yield Vector("but drops a whole packet", PAPER_FRAGMENTS, udp(v), "unstamped", 2)


def confirmation(v):
    for asn, genuine, accepted, refused in (
        (TRANSIT, stamped(udp(v)), "transit_ok", ("bad_transit_mac", 1)),
        (DESTINATION, at_destination(udp(v)), "destination_ok", ("bad_destination_mac", 2)),
    ):
        setup = UNCONFIRMED[asn, v]
        yield Vector("the source may not hold our key yet", setup, udp(v), "unconfirmed", 1)
        yield Vector("a forgery", setup, edit(genuine, "shim", 7), *refused)
        yield Vector("confirms nothing", setup, udp(v), "unconfirmed", 1)
        yield Vector("a genuine stamp", setup, genuine, accepted, 0)
        yield Vector("confirms the source at once", setup, udp(v), "unstamped", 2)


def malformed(v):
    good, inner = stamped(udp(v)), ip(v) / UDP()
    tunnelled = stamped(fragment(v))
    cases = [
        ("version 0", edit(good, "shim", 0, xor=0x40)),
        ("version 2", edit(good, "shim", 0, xor=0xC0)),
        ("33 slots", shimmed(v, slots=[bytes(4)] * 33)),
        ("an index past the count", edit(good, "shim", 2, to=3)),
        ("index 254", edit(good, "shim", 2, to=254)),
        ("slots past the IP length, though padding follows", shimmed(v, count=5) + bytes(40)),
        ("one byte of shim", frame(ip(v, **{"proto" if v == 4 else "nh": 253}) / b"\x40")),
        ("a shim in a shim", shimmed(v, nh=253, payload=Passport())),
        ("a tunnel of UDP", shimmed(v, flags="T")),
        ("a tunnel of the other family", shimmed(v, flags="T", payload=ip(10 - v) / UDP())),
        ("another inner source", shimmed(v, flags="T", payload=ip(v, LEGACY) / UDP())),
        ("an inner shim", shimmed(v, flags="T", payload=ip(v) / Passport(index=255) / UDP())),
        (
            "an inner multicast",
            shimmed(v, flags="T", payload=ip(v, SOURCE, {4: "224.0.0.5", 6: "ff02::1"}[v])),
        ),
        ("a cut inner packet", shimmed(v, flags="T", nh={4: 4, 6: 41}[v], payload=bytes(inner)[:-1])),
        ("bytes after the inner packet", lengthened(tunnelled)),
    ]
    if v == 4:
        cases.append(("a fragment of a stamped packet", edit(good, "ip", 6, to=0x20)))
        cases.append(("a wrong inner checksum", shimmed(4, flags="T", payload=ip(4, chksum=0xBAD) / UDP())))
    else:
        hidden = IPv6ExtHdrHopByHop() / Passport(index=255) / UDP()
        cases.append(
            ("a finished shim hidden behind a hop-by-hop header", shimmed(6, LEGACY, nh=0, payload=hidden))
        )
        cases.append(
            ("a shim that announces UDP and ends the packet", frame(ip(6, LEGACY) / Passport(nh=17)))
        )
        empty = frame(ip(6, LEGACY) / Passport(nh=59))
        yield Vector("a shim that announces nothing and ends the packet", AT_DESTINATION, empty, "no_key", 1)
    for name, data in cases:
        yield Vector(name, IN_TRANSIT, data, "transit_bad_shim", 1, lambda p: tos(p) == 4)
        yield Vector(name, AT_DESTINATION, data, "bad_shim", 2, same_as(data))
    for setup in (IN_TRANSIT, AT_DESTINATION):
        yield Vector("an outsider's finished shim", setup, shimmed(v, index=255), "forged_mark", 2)
        yield Vector("the same from a legacy source", setup, shimmed(v, LEGACY, index=255), "forged_mark", 2)


def transit(v):
    good = stamped(udp(v, tos=0xB8))
    yield Vector(
        "the slot is erased; DSCP stays",
        IN_TRANSIT,
        good,
        "transit_ok",
        0,
        lambda p: consumed(p) and tos(p) == 0xB8,
    )
    for name, setup, data in (
        ("the second slot", AT_LAST, at_last(udp(v))),
        ("a lone slot", FROM_SOURCE, stamped(udp(v, SOURCE, w.ONE_SLOT))),
        ("a tunnel", IN_TRANSIT, stamped(udp(v, SOURCE, STUB))),
        ("prepending", IN_TRANSIT, stamped(udp(v, SOURCE, w.PREPENDED))),
        ("a first visit", FROM_SOURCE, stamped(udp(v, SOURCE, w.REPEATED))),
        ("a second visit", IN_TRANSIT, verified(stamped(udp(v, SOURCE, w.REPEATED)), TRANSIT, SOURCE)),
        ("a 32-bit previous AS", FROM_WIDE, stamped(udp(v, SOURCE, w.BEHIND_WIDE))),
        ("a sequence number", IN_TRANSIT, with_sequence(good, 0x01020304)),
        ("VLAN tags and options", IN_TRANSIT, stamped(udp(v, options=True, link=QINQ))),
        ("the right member of an exchange", EXCHANGE, stamped(udp(v, link=Ether(src=MEMBER, dst=RECEIVER)))),
        ("another sender counts as NEIGHBOR", EXCHANGE, stamped(udp(v, SOURCE, w.ONE_SLOT))),
    ):
        yield Vector(name, setup, data, "transit_ok", 0)
    for name, setup, data in (
        (
            "the wrong member of an exchange",
            EXCHANGE,
            stamped(udp(v, link=Ether(src=OTHER_MEMBER, dst=RECEIVER))),
        ),
        ("a stranger at an exchange", EXCHANGE, good),
        ("a wrong previous AS", FROM_WIDE, good),
        ("another AS's slot", AT_LAST, good),
        ("a guessed slot", IN_TRANSIT, shimmed(v, slots=[b"guessing"])),
        ("a used slot, offered again", IN_TRANSIT, edit(at_last(udp(v)), "shim", 2, to=0)),
        ("the last byte of a lone slot", IN_TRANSIT, edit(stamped(udp(v, SOURCE, STUB)), "shim", 23)),
    ):
        yield Vector(name, setup, data, "bad_transit_mac", 1, lambda p: demoted(p) and consumed(p))
    for name, setup, data, reason in (
        ("flag D, with its DSCP washed", IN_TRANSIT, edit(good, "shim", 0, xor=0x20), "demoted_upstream"),
        ("no key for the source", TRANSIT_NO_KEY, good, "transit_no_key"),
        ("a shim from a shared prefix", IN_TRANSIT, shimmed(v, w.ANYCAST), "transit_no_key"),
        ("a shim without slots", IN_TRANSIT, stamped(udp(v, SOURCE, w.NEXT_DOOR)), "no_slot"),
    ):
        yield Vector(name, setup, data, reason, 1, lambda p: demoted(p) and p[Passport].index == 0)
    past_set = verified(stamped(udp(v, SOURCE, w.SET_IN_PATH)), TRANSIT, SOURCE)
    yield Vector("past an AS_SET", AT_LAST, past_set, "no_slot", 1, demoted)


def destination(v):
    good = at_destination(udp(v, tos=0xB8))
    padded = at_destination(frame(ip(v) / filler(3)) + bytes(9))
    for name, data in (
        ("a genuine packet", good),
        ("a path other than the one stamped", stamped(udp(v))),
        ("no slots", stamped(udp(v, SOURCE, w.NEXT_DOOR))),
        ("32 slots", stamped(udp(v, SOURCE, w.LONG_PATH))),
        ("VLAN tags and options", at_destination(udp(v, options=True, link=QINQ))),
        ("other padding after a short payload", padded[:-9] + b"\xff" * 12),
        ("a sequence number", with_sequence(stamped(udp(v)), 0xFFFFFFFF)),
        ("a fragment", at_destination(fragment(v))),
    ):
        yield Vector(name, AT_DESTINATION, data, "destination_ok", 0, finished)
    yield Vector("DSCP is kept", AT_DESTINATION, good, "destination_ok", 0, lambda p: tos(p) == 0xB8)
    data = stamped(udp(v), Router(SOURCE, protocol=254))
    yield Vector("another protocol number", OTHER_PROTOCOL, data, "destination_ok", 0)
    yield Vector("which others do not know", AT_DESTINATION, data, "unstamped", 2)

    flagged = edit(good, "shim", 0, xor=0x20)
    yield Vector(
        "demoted", AT_DESTINATION, flagged, "demoted_delivered", 1, lambda p: finished(p) and demoted(p)
    )
    yield Vector("demoted and forged", AT_DESTINATION, edit(flagged, "shim", 15), "bad_destination_mac", 2)
    yield Vector("a guessed MAC", AT_DESTINATION, shimmed(v, mac=b"guessing"), "bad_destination_mac", 2)
    yield Vector(
        "a MAC made with our own stamping key", AT_DESTINATION, reflected(v), "bad_destination_mac", 2
    )
    yield Vector(
        "a transit MAC, in the destination's place", AT_DESTINATION, misused(v), "bad_destination_mac", 2
    )

    def unverified(p):
        return finished(p) and p[Passport].flags.D and tos(p) == 0xB8

    yield Vector("no key: delivered, unverified", NO_KEY, good, "no_key", 1, unverified)
    yield Vector("no key: a forgery too", NO_KEY, edit(good, "shim", 15), "no_key", 1, unverified)
    yield Vector("a shim from a shared prefix", AT_DESTINATION, shimmed(v, w.ANYCAST), "no_key", 1)


def tunnels(v):
    good = at_last(udp(v, SOURCE, STUB))

    def readdressed(p):
        return finished(p) and header(p).dst == w.address(STUB, v)

    def from_legacy(inner_destination):
        return shimmed(
            v, LEGACY, w.address(LAST, v, 1), flags="T", payload=ip(v, LEGACY, inner_destination) / UDP()
        )

    yield Vector("a tunnel to our customer", AT_LAST, good, "destination_ok", 0, readdressed)
    yield Vector("a tunnel from our customer", FROM_CUSTOMER, good, "destination_ok", 0, readdressed)
    yield Vector("a tunnel for free transit", NO_CUSTOMERS, good, "tunnel_policy", 2, same_as(good))
    yield Vector(
        "the MAC comes before the policy", NO_CUSTOMERS, edit(good, "shim", 15), "bad_destination_mac", 2
    )
    yield Vector("a keyless tunnel to us", NO_CUSTOMERS, from_legacy(LAST), "no_key", 1)
    yield Vector("a keyless tunnel to our customer", AT_LAST, from_legacy(STUB), "no_key", 1, readdressed)
    yield Vector("a keyless tunnel to a peer", AT_LAST, from_legacy(DESTINATION), "tunnel_policy", 2)
    yield Vector("a keyless tunnel to nowhere", AT_LAST, from_legacy(w.UNROUTED), "tunnel_policy", 2)


def parities(v):
    for source, verifiers in ((0, 0), (0, 1), (1, 0), (1, 1)):
        data = stamped(udp(v), Router(SOURCE, parity=source, peer_parity=verifiers))
        name = f"parities {source} and {verifiers}"
        yield Vector(name, IN_TRANSIT, data, "transit_ok", 0)
        yield Vector(name, AT_DESTINATION, data, "destination_ok", 0)
        if source or verifiers:
            yield Vector(f"{name} name no key", TRANSIT_ONE_KEY, data, "bad_transit_mac", 1, consumed)
            yield Vector(f"{name} name no key", ONE_KEY, data, "bad_destination_mac", 2)
        else:
            yield Vector(name, TRANSIT_ONE_KEY, data, "transit_ok", 0)
            yield Vector(name, ONE_KEY, data, "destination_ok", 0)
