"""Repair of ICMP errors, and the MSS clamp. Scapy builds what must come out, checksums and all."""

from scapy.layers.inet import ICMP, TCP
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoRequest,
    ICMPv6PacketTooBig,
    ICMPv6ParamProblem,
    ICMPv6TimeExceeded,
    IPv6ExtHdrDestOpt,
)

from passgate.wire.model.frame import parse_frame
from passgate.wire.model.ip import checksum, put
from passgate.wire.shim import FINISHED, Shim
from vectors import world as w
from vectors.corpus.setups import REPAIR
from vectors.packets import FIXED, QINQ, edit, fragment, frame, ip, same_as, stamped, udp, with_sequence
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LEGACY, SOURCE, STUB

NO_MTU = Setup("repair-no-mtu", "PassportRepair", w.Router(SOURCE))


def unreachable(v):
    return ICMP(type=3, code=3) if v == 4 else ICMPv6DestUnreach(code=4)


def too_big(v, mtu):
    return ICMP(type=3, code=4, nexthopmtu=mtu) if v == 4 else ICMPv6PacketTooBig(mtu=mtu)


def error(v, quoted, keep=None, kind=None, to=SOURCE, **fields):
    """An ICMP error about the first `keep` bytes of a frame's IP packet."""
    return frame(ip(v, LEGACY, to) / (kind or unreachable(v)) / quoted[14:][:keep], **fields)


def extended(v, quoted):
    """An RFC 4884 message: 128 bytes of quote, then an extension."""
    start = b"\x0b\0\0\0\0\x20\0\0" if v == 4 else b"\x03\0\0\0\x10\0\0\0"
    message = start + quoted.ljust(128, b"\0") + b"extension..."
    parsed = parse_frame(frame(ip(v, LEGACY, SOURCE, **({"proto": 1} if v == 4 else {"nh": 58})) / message))
    covered = (parsed.packet.pseudo_header(58, len(message)) if v == 6 else b"") + message
    return parsed.carrying(parsed.packet.with_payload(put(message, 2, checksum(covered))))


def under_shim(data, index=FINISHED):
    parsed = parse_frame(data)
    shim = Shim(0, parsed.packet.protocol, 1, (), index)
    return parsed.carrying(parsed.packet.with_protocol(253).with_payload(bytes(shim) + parsed.packet.payload))


def syn(v, mss, source=DESTINATION, to=SOURCE, flags="S", before=(), options=False):
    return frame(ip(v, source, to, options=options) / TCP(flags=flags, options=[*before, ("MSS", mss)]))


def vectors(v):
    yield from quotes(v)
    yield from clamps(v)


def quotes(v):
    plain, far, optioned = udp(v), udp(v, SOURCE, STUB), udp(v, options=True)
    shim, tunnel, fixed = stamped(plain), stamped(far), FIXED[v]
    floor = {4: 68, 6: 1280}[v]
    others = [ICMP(type=11), ICMP(type=12)] if v == 4 else [ICMPv6TimeExceeded(), ICMPv6ParamProblem()]
    cases = [
        ("a whole quote", error(v, shim), error(v, plain)),
        ("a quote that ends with the shim", error(v, shim, fixed + 24), error(v, plain, fixed)),
        ("a quote of odd length", error(v, shim, fixed + 33), error(v, plain, fixed + 9)),
        ("quoted options", error(v, stamped(optioned)), error(v, optioned)),
        ("a quoted sequence number", error(v, with_sequence(shim, 1)), error(v, plain)),
        ("a quoted tunnel", error(v, tunnel), error(v, far)),
        ("a quoted fragment", error(v, stamped(fragment(v))), error(v, fragment(v))),
        (
            "the outer TTL goes inward",
            error(v, edit(tunnel, "ip", {4: 8, 6: 7}[v], to=1)),
            error(v, udp(v, SOURCE, STUB, ttl=1)),
        ),
        (
            "VLAN tags stay; a trailer goes",
            error(v, shim, link=QINQ) + b"trailer",
            error(v, plain, link=QINQ),
        ),
        ("under a finished shim", under_shim(error(v, shim)), under_shim(error(v, plain))),
        (
            "the MTU, less the shim",
            error(v, shim, kind=too_big(v, 1400)),
            error(v, plain, kind=too_big(v, 1376)),
        ),
        (
            "the MTU, less the tunnel",
            error(v, tunnel, kind=too_big(v, 1400)),
            error(v, far, kind=too_big(v, 1376 - fixed)),
        ),
        (
            "the MTU's floor",
            error(v, shim, kind=too_big(v, floor + 5)),
            error(v, plain, kind=too_big(v, floor)),
        ),
        (
            "an RFC 4884 extension stays put",
            extended(v, shim[14:]) + b"tail",
            extended(v, plain[14:]) + b"tail",
        ),
        *((f"type {kind.type}", error(v, shim, kind=kind), error(v, plain, kind=kind)) for kind in others),
    ]
    if v == 4:
        cases.append(
            ("the quote's DF is cleared", error(4, stamped(udp(4, flags=0))), error(4, udp(4, flags=0)))
        )
    for name, data, result in cases:
        yield Vector(name, REPAIR, data, "quote_repaired", 0, same_as(result))
    yield Vector("repair needs no MTU", NO_MTU, error(v, shim), "quote_repaired", 0)

    whole = error(v, shim)
    for name, data, reason in (
        ("the classic 8 bytes of quote", error(v, shim, fixed + 8), "quote_short"),
        ("a quote one byte short of the shim", error(v, shim, fixed + 23), "quote_short"),
        ("a quote that ends in the inner header", error(v, tunnel, 2 * fixed + 23), "quote_short"),
        ("a quote that ends in the outer header", error(v, shim, fixed - 1), "untouched"),
        ("an unstamped quote", error(v, plain), "untouched"),
        ("a wrong ICMP checksum", whole[:-1] + b"\xff", "untouched"),
        ("a quote from another host", error(v, shim, to=w.address(SOURCE, v, 11)), "untouched"),
        ("an error in transit", error(v, edit(shim, "ip", 13, xor=3), to=LEGACY), "untouched"),
        (
            "a quoted shim past the quoted length",
            error(v, edit(shim, "ip", {4: 3, 6: 5}[v], to=23)),
            "untouched",
        ),
        ("the same, cut short", error(v, edit(shim, "ip", {4: 3, 6: 5}[v], to=23), fixed + 8), "untouched"),
        ("a quoted tunnel with no IP inside", error(v, edit(shim, "shim", 0, xor=0x04)), "untouched"),
        ("a quote of the other family", error(v, stamped(udp(10 - v))), "untouched"),
        ("a quoted shim of version 2", error(v, edit(shim, "shim", 0, xor=0xC0)), "untouched"),
        ("a quoted shim with 33 slots", error(v, edit(shim, "shim", 1, to=33)), "untouched"),
        (
            "a ping that looks like a quote",
            error(v, shim, kind=ICMP() if v == 4 else ICMPv6EchoRequest()),
            "untouched",
        ),
        ("under an unfinished shim", under_shim(whole, index=0), "untouched"),
        (
            "not directly after the header",
            edit(whole, "ip", 6, to=0x20)
            if v == 4
            else error(6, shim, kind=IPv6ExtHdrDestOpt() / unreachable(6)),
            "untouched",
        ),
    ):
        yield Vector(name, REPAIR, data, reason, 0, same_as(data))


def clamps(v):
    plain = 1500 - FIXED[v] - 20
    for name, fields, largest in (
        ("a SYN", {}, plain - 24),
        ("a SYN-ACK", {"flags": "SA"}, plain - 24),
        ("from next door", {"source": w.NEXT_DOOR}, plain - 16),
        ("from a legacy AS, reached by tunnel", {"source": STUB}, plain - 24 - FIXED[v]),
        ("at an odd offset", {"before": [("NOP", None)]}, plain - 24),
        ("after other options", {"before": [("SAckOK", b""), ("Timestamp", (1, 0))]}, plain - 24),
        ("behind IP options", {"options": True}, plain - 24),
    ):
        yield Vector(
            name, REPAIR, syn(v, 9000, **fields), "mss_clamped", 0, same_as(syn(v, largest, **fields))
        )
    result = same_as(under_shim(syn(v, plain - 24)))
    yield Vector(
        "one too many, under a finished shim",
        REPAIR,
        under_shim(syn(v, plain - 23)),
        "mss_clamped",
        0,
        result,
    )
    twice = same_as(syn(v, plain - 24, before=[("MSS", 536), ("MSS", plain - 24)]))
    data = syn(v, 9000, before=[("MSS", 536), ("MSS", 9000)])
    yield Vector("every MSS option is lowered", REPAIR, data, "mss_clamped", 0, twice)
    damaged = same_as(edit(syn(v, plain - 24), "rest", 4))
    yield Vector(
        "a damaged SYN stays damaged", REPAIR, edit(syn(v, 9000), "rest", 4), "mss_clamped", 0, damaged
    )
    for name, setup, data in (
        ("an MSS that just fits", REPAIR, syn(v, plain - 24)),
        ("no SYN", REPAIR, syn(v, 9000, flags="A")),
        ("no plan for the way back", REPAIR, syn(v, 9000, source=w.ALL_LEGACY)),
        ("a SYN in transit", REPAIR, syn(v, 9000, to=LEGACY)),
        ("an MSS after the end of the options", REPAIR, syn(v, 9000, before=[("EOL", None)])),
        ("an option of length zero", REPAIR, edit(syn(v, 9000), "rest", 21, to=0)),
        ("an MSS past the TCP header", REPAIR, edit(syn(v, 9000), "rest", 12, to=0x50)),
        ("without MTU", NO_MTU, syn(v, 9000)),
    ):
        yield Vector(name, setup, data, "untouched", 0, same_as(data))
