"""FPAC's code goes on, crosses Passport's stamp, and comes off. Scapy builds what must come out."""

from dataclasses import replace

from scapy.layers.inet import IP, IPOption_EOL, IPOption_NOP
from scapy.layers.inet6 import HBHOptUnknown, IPv6ExtHdrHopByHop, Pad1, PadN

from passgate.wire.fpac_option import Code
from passgate.wire.layers import FpacHopByHopOption, FpacOption, Passport
from passgate.wire.model.frame import parse_frame
from vectors import world as w
from vectors.corpus.repairing import error, too_big, unreachable
from vectors.corpus.setups import AT_DESTINATION, AT_LAST, IN_TRANSIT, REPAIR, STAMP, STRIP
from vectors.corpus.soundness import flawed
from vectors.packets import (
    FIXED,
    QINQ,
    at_last,
    edit,
    filler,
    fragment,
    frame,
    header,
    ip,
    same_as,
    stamped,
    udp,
    verified,
)
from vectors.reservations import Table, carrying, code_in, coded, reservation, sender
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, SOURCE, STUB, TRANSIT

SENT = {
    v: {
        "aes": reservation(v, 10, send=0),
        "aes, attached": reservation(v, 11, 8191, send=1, attached=True),
        "blowfish": reservation(v, 12, 0, send=1, profile="blowfish"),
        "blowfish, attached": reservation(v, 13, send=0, profile="blowfish", attached=True),
        "a tag, at the end of a round": reservation(v, 14, send=0, senders=5, tag=4, count=1022),
    }
    for v in w.VERSIONS
}
_SPECIAL = [
    terms
    for v in w.VERSIONS
    for terms in (
        reservation(v, 20, send=0, profile="blowfish", senders=256, tag=255, count=(1 << 24) - 1),
        reservation(v, 21, send=0, count=(1 << 62) - 1),
        reservation(v, 22),
        reservation(v, 23, epochs=()),
        reservation(v, 24, 9),
        reservation(v, 24, 8, send=0),
        reservation(v, 24, 7, send=0),
    )
]
_TABLE = Table((*SENT[4].values(), *SENT[6].values(), *_SPECIAL))
CODE = Setup("fpac-stamp", "FpacStamp", _TABLE, LOCAL=w.endpoints(SOURCE))
SMALL = Setup("fpac-stamp-small", "FpacStamp", replace(_TABLE, protocol=254), MTU=1400)
LARGE = Setup("fpac-stamp-large", "FpacStamp", _TABLE, MTU=9000)
UNCODE = Setup("fpac-strip", "FpacStrip", Table(()))

# Bytes, by IP version and the size of the block.
OVERHEAD = {(4, 16): 24, (4, 8): 16, (6, 16): 32, (6, 8): 24}
ANY_CODE = Code(1, 7, b"four", bytes(range(16)))


def option(v, code=ANY_CODE, **fields):
    return (FpacOption if v == 4 else FpacHopByHopOption)(**{**vars(code), **fields})


def with_options(v, *options):
    """Scapy pads the list."""
    if v == 4:
        return frame(IP(**ip(4, proto=17).fields | {"options": list(options)}) / filler(20))
    return frame(ip(6) / IPv6ExtHdrHopByHop(nh=17, options=list(options)) / filler(20))


def padding(v, size):
    if v == 4:
        return [IPOption_NOP()] * size
    return [HBHOptUnknown(otype=0x0F, optdata=bytes(min(size - at, 200) - 2)) for at in range(0, size, 200)]


def codes(packet):
    """Those of the outer header."""
    outer = header(packet)
    holder = outer if outer.version == 4 else outer.payload
    listed = holder.options if outer.version == 4 or outer.nh == 0 else []
    return [o for o in listed if isinstance(o, FpacOption | FpacHopByHopOption)]


def reports(mtu):
    return lambda message, *_: mtu in (getattr(message, name, None) for name in ("nexthopmtu", "mtu"))


def vectors(v):
    for name, data, _ in flawed(v):
        yield Vector(name, CODE, data, "unreserved", 0, same_as(data))
        yield Vector(name, UNCODE, data, "untouched", 0, same_as(data))
    for part in (stamping, matching, room, passport, stripping, lowering):
        yield from part(v)


def stamping(v):
    for name, terms in SENT[v].items():
        size = 16 if terms.profile == "aes" else 8

        def grown(data, terms=terms, size=size):
            stated = [(terms.send, terms.number, size)]
            return lambda p: (
                [(code.epoch, code.number, len(code.block)) for code in codes(p)] == stated
                and len(p.original) == len(data) + OVERHEAD[v, size]
            )

        source, largest = sender(terms), 1500 - OVERHEAD[v, size]
        for kind, data in (
            ("UDP", udp(v, source)),
            ("no payload", frame(ip(v, source))),
            ("tags and a trailer", udp(v, source, link=QINQ) + b"trailer"),
            ("a fragment", fragment(v, source)),
            ("the largest packet", udp(v, source, size=largest)),
        ):
            yield Vector(f"{name}: {kind}", CODE, data, "fpac_stamped", 0, grown(data))
        data = udp(v, source, size=largest + 1)
        yield Vector(f"{name}: one byte more", CODE, data, "too_big", [1, 2], reports(largest))
    yield Vector(
        "the code goes first among IPv4 options, and last in a hop-by-hop header",
        CODE,
        udp(v, options=True),
        "fpac_stamped",
        0,
        lambda p: [(p[IP].options[0] if v == 4 else p[IPv6ExtHdrHopByHop].options[-1])] == codes(p),
    )


def matching(v):
    def host(number):
        return udp(v, w.address(SOURCE, v, number))

    for description, data, reason in (
        ("a packet with a shim", stamped(udp(v)), "has_code"),
        ("a packet with a code", carrying(udp(v), ANY_CODE), "has_code"),
        ("another source", host(99), "unreserved"),
        ("another destination", udp(v, SOURCE, STUB), "unreserved"),
        ("a reservation for which another router sends", host(22), "unreserved"),
        ("an open reservation", host(23), "unreserved"),
    ):
        yield Vector(description, CODE, data, reason, 0, same_as(data))
    yield Vector(
        "the first match that we send for",
        CODE,
        host(24),
        "fpac_stamped",
        0,
        lambda p: codes(p)[0].number == 8,
    )
    for name, number in (("2^24", 20), ("2^62", 21)):
        yield Vector(f"the last of {name} counts", CODE, host(number), "fpac_stamped", 0)
        yield Vector("no count is used twice", CODE, host(number), "fpac_exhausted", 0, same_as(host(number)))
    yield Vector("protocol 253 is no shim here", SMALL, stamped(udp(v)), "fpac_stamped", 0)
    yield Vector(
        "another shim protocol", SMALL, stamped(udp(v), w.Router(SOURCE, protocol=254)), "has_code", 0
    )


def room(v):
    most = {4: 16, 6: 2022}[v]
    yield Vector("the longest header with room", LARGE, with_options(v, *padding(v, most)), "fpac_stamped", 0)
    data = with_options(v, *padding(v, most + {4: 4, 6: 8}[v]))
    yield Vector("a header without room", LARGE, data, "fpac_no_room", 0, same_as(data))
    if v == 6:
        data = edit(with_options(6, PadN(optdata=bytes(4))), "ip", 43, to=5)
        yield Vector("an option that would swallow the code", CODE, data, "fpac_no_room", 0, same_as(data))
    data = fragment(v, data=1448 if v == 6 else 1480)
    yield Vector("a fragment that would exceed the MTU", CODE, data, "fpac_no_room", 0, same_as(data))
    if v == 4:
        yield Vector("no DF, and over the MTU", CODE, udp(4, size=1500, flags=0), "fpac_no_room", 0)
    yield Vector("too big, without a LOCAL address", SMALL, udp(v, size=1400), "too_big", 2)


def passport(v):
    copy = OVERHEAD[v, 16]
    near, far = carrying(udp(v), ANY_CODE), carrying(udp(v, SOURCE, STUB, options=True), ANY_CODE)

    def copied(data, growth):
        return lambda p: code_in(p.original) == ANY_CODE and len(p.original) == len(data) + growth

    yield Vector("shim mode leaves the code in place", STAMP, near, "shim", 0, copied(near, 24))
    yield Vector("a tunnel copies the code alone", STAMP, far, "tunnel", 0, copied(far, FIXED[v] + 24 + copy))
    short = carrying(fragment(v), replace(ANY_CODE, block=bytes(8)))
    yield Vector(
        "a fragment's Blowfish code", STAMP, short, "tunnel", 0, lambda p: len(codes(p)[0].block) == 8
    )
    largest = 1500 - FIXED[v] - 24 - copy
    for size, reason, outputs, holds in ((0, "tunnel", 0, None), (1, "too_big", [1, 2], reports(largest))):
        data = carrying(udp(v, SOURCE, STUB, size=largest - copy + size), ANY_CODE)
        yield Vector("the copy counts against the MTU", STAMP, data, reason, outputs, holds)

    def bare(*pieces):
        return not any(codes(p) or code_in(p.original[:14] + bytes(p[Passport].payload)) for p in pieces)

    two = carrying(carrying(fragment(v, data=1448), replace(ANY_CODE, block=bytes(8))), ANY_CODE)
    yield Vector("splitting removes every code", STAMP, two, "split", [0, 0], bare)
    data = carrying(fragment(v, data={4: 1432, 6: 1384}[v]), ANY_CODE)
    yield Vector("one piece, once the code is gone", STAMP, data, "split", 0, bare)

    yield Vector("a code in shim mode", IN_TRANSIT, stamped(near), "transit_ok", 0)
    yield Vector("a code in shim mode", AT_DESTINATION, stamped(near), "destination_ok", 0)
    yield Vector("a copied code", IN_TRANSIT, stamped(far), "transit_ok", 0)
    yield Vector("a copied code", AT_LAST, at_last(far), "destination_ok", 0)
    finished = verified(stamped(far), LAST, TRANSIT)
    yield Vector("the copy goes with the outer header", STRIP, finished, "decapsulated", 0, same_as(far))
    finished = verified(stamped(near), DESTINATION, LAST)
    yield Vector("the code outlives the shim", STRIP, finished, "stripped", 0, same_as(near))
    yield Vector(
        "a reported MTU loses the copy too",
        REPAIR,
        error(v, stamped(far), kind=too_big(v, 1500)),
        "quote_repaired",
        0,
        same_as(error(v, far, kind=too_big(v, largest))),
    )


def stripping(v):
    for name, terms in SENT[v].items():
        for kind, data in (
            ("no options", udp(v, sender(terms), link=QINQ) + b"trailer"),
            ("options", udp(v, sender(terms), options=True)),
            ("a fragment", fragment(v, sender(terms))),
        ):
            yield Vector(f"{name}: {kind}", UNCODE, coded(data, terms), "fpac_stripped", 0, same_as(data))
    short = option(v, block=bytes(8))
    lead = [IPOption_NOP()] * 4 if v == 4 else [Pad1()] * 6
    for description, before, after in (
        ("a code behind padding", [*lead, option(v)], lead),
        ("only the first code", [short, option(v)], [option(v)]),
        ("a code behind one of version 2", [option(v, version=2), short], [option(v, version=2)]),
    ):
        data, expected = with_options(v, *before), with_options(v, *after)
        yield Vector(description, UNCODE, data, "fpac_stripped", 0, same_as(expected))
    if v == 6:
        odd = PadN(optdata=b"\0\0\0\1")
        data, expected = with_options(6, option(6), odd), with_options(6, odd)
        yield Vector(
            "a header that no stamper added stays", UNCODE, data, "fpac_stripped", 0, same_as(expected)
        )
        for announced, reason in ((17, "untouched"), (59, "fpac_stripped")):
            data = frame(
                ip(6) / IPv6ExtHdrHopByHop(nh=announced, options=[option(6), PadN(optdata=bytes(4))])
            )
            expected = data if announced == 17 else frame(ip(6, nh=59))
            yield Vector(
                f"nothing but a code, and next header {announced}", UNCODE, data, reason, 0, same_as(expected)
            )
        first = IPv6ExtHdrHopByHop(nh=0, options=[option(6), PadN(optdata=bytes(4))])
        for description, rest in (
            ("a finished shim", IPv6ExtHdrHopByHop(nh=253) / Passport(nh=17, index=255) / bytes(8)),
            ("its end missing", b"abc"),
        ):
            data = frame(ip(6) / first / rest)
            yield Vector(
                f"a second hop-by-hop header, with {description}", UNCODE, data, "untouched", 0, same_as(data)
            )
    first_length = {4: 21, 6: 43}[v]
    unfound = {
        "no code": udp(v, options=True),
        "a shim": stamped(carrying(udp(v), ANY_CODE)),
        "version 2": with_options(v, option(v, version=2)),
        "another length": with_options(v, option(v, block=bytes(12))),
        "a code that overruns the header": edit(
            with_options(v, short), "ip", first_length, to={4: 24, 6: 22}[v]
        ),
    }
    if v == 4:
        unfound["a code past the end of the list"] = with_options(4, IPOption_EOL(), option(4))
        unfound["a code behind a malformed option"] = with_options(4, b"\x07\x01\x01\x01", option(4))
    for description, data in unfound.items():
        yield Vector(description, UNCODE, data, "untouched", 0, same_as(data))


def lowering(v):
    def message(quoted, mtu, keep=None):
        return error(v, quoted, keep, too_big(v, mtu))

    quoted, optioned = carrying(udp(v), ANY_CODE), carrying(udp(v, options=True), ANY_CODE)
    lowered, whole = 1476 - OVERHEAD[v, 16], len(parse_frame(quoted).packet.header)
    floor = {4: 68, 6: 1280}[v]
    for description, data, expected in (
        ("a quoted code", message(quoted, 1476) + b"pad", message(quoted, lowered) + b"pad"),
        ("a quote that ends with its header", message(quoted, 1476, whole), message(quoted, lowered, whole)),
        ("a quoted code among other options", message(optioned, 1476), message(optioned, 1452)),
        (
            "a message with a code of its own",
            carrying(message(quoted, 1476), ANY_CODE),
            message(quoted, lowered),
        ),
        ("the smallest MTU", message(quoted, floor + 1), message(quoted, floor)),
    ):
        yield Vector(description, UNCODE, data, "mtu_lowered", 0, same_as(expected))
    for description, data in (
        ("a quote without a code", message(udp(v), 1476)),
        ("a quote that ends inside its header", message(quoted, 1476, whole - 1)),
        ("a wrong ICMP checksum", message(quoted, 1476)[:-1] + b"\xff"),
        ("another error", error(v, quoted, kind=unreachable(v))),
    ):
        yield Vector(description, UNCODE, data, "untouched", 0, same_as(data))
    if v == 4:
        data = edit(message(quoted, 1476), "ip", 6, to=0x20)
        yield Vector("a message that is a fragment", UNCODE, data, "untouched", 0, same_as(data))
