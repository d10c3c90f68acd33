"""Classing and stripping."""

from vectors import world as w
from vectors.corpus.setups import CLASSIFY, LINK_SUBNET, STRIP
from vectors.packets import (
    QINQ,
    at_destination,
    at_last,
    edit,
    filler,
    fragment,
    frame,
    ip,
    same_as,
    shimmed,
    stamped,
    udp,
    verified,
    with_sequence,
)
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, SOURCE, STUB, TRANSIT

INTO_LINUX = Setup("strip-local", "PassportStrip", w.Router(DESTINATION), LOCAL_ONLY=True)


def finished(data):
    return verified(at_destination(data), DESTINATION, LAST)


def with_outer(v, data, *, tos, ttl):
    if v == 4:
        return edit(edit(data, "ip", 1, to=tos), "ip", 8, to=ttl)
    data = edit(edit(data, "ip", 0, to=0x60 | tos >> 4), "ip", 1, to=tos << 4 & 0xF0)
    return edit(data, "ip", 7, to=ttl)


def vectors(v):
    for name, data, reason, output, result in cases(v):
        yield Vector(name, STRIP, data, reason, output, same_as(result))
        yield Vector(name, CLASSIFY, data, "untouched", output, same_as(data))
    to_router = udp(v, SOURCE, w.address(DESTINATION, v, 1))
    yield Vector("to the router", INTO_LINUX, finished(to_router), "stripped", 0, same_as(to_router))
    yield Vector(
        "through the router", INTO_LINUX, finished(udp(v)), "untouched", 0, same_as(finished(udp(v)))
    )


def cases(v):
    for name, original, reason in (
        ("a plain packet", udp(v), "stripped"),
        ("options and VLAN tags", udp(v, options=True, link=QINQ), "stripped"),
        ("padding", frame(ip(v) / filler(3)) + b"padding", "stripped"),
        ("no payload", frame(ip(v)), "stripped"),
        ("a fragment", fragment(v, options=True) + b"trailer", "decapsulated"),
        *([("DF is cleared again", udp(4, flags=0), "stripped")] if v == 4 else []),
    ):
        yield name, finished(original), reason, 0, original
    numbered = verified(with_sequence(stamped(udp(v)), 9), DESTINATION, LAST)
    yield "a sequence number", numbered, "stripped", 0, udp(v)
    off_path = verified(verified(stamped(udp(v)), TRANSIT, STUB), DESTINATION, LAST)
    yield "a demoted packet keeps the mark", off_path, "stripped", 1, udp(v, tos=4)

    for name, inner_tos, outer, flag_d, result in (
        ("the smaller TTL, from outside", 0, {"tos": 0, "ttl": 50}, 0, {"ttl": 50}),
        ("the smaller TTL, from inside", 0, {"tos": 0, "ttl": 70}, 0, {"ttl": 60}),
        ("a verified packet keeps its DSCP", 0xB8, {"tos": 4, "ttl": 60}, 0, {"tos": 0xB8}),
        ("a demoted one takes the outer DSCP", 0xB9, {"tos": 4, "ttl": 60}, 1, {"tos": 5}),
        ("CE goes inward", 2, {"tos": 3, "ttl": 60}, 0, {"tos": 3}),
        ("but not into a packet without ECN", 0, {"tos": 3, "ttl": 60}, 0, {"tos": 0}),
        ("and no other ECN value does", 2, {"tos": 1, "ttl": 60}, 0, {"tos": 2}),
    ):
        data = with_outer(v, verified(at_last(udp(v, SOURCE, STUB, tos=inner_tos)), LAST, TRANSIT), **outer)
        yield (
            name,
            edit(data, "shim", 0, xor=flag_d << 5),
            "decapsulated",
            flag_d,
            udp(v, SOURCE, STUB, **result),
        )

    for name, data, output in (
        ("verified in transit", at_last(udp(v)), 0),
        ("demoted in transit", verified(stamped(udp(v)), TRANSIT, STUB), 1),
        ("a finished shim that is not well formed", shimmed(v, index=255, flags="T"), 1),
        ("our own source", udp(v, DESTINATION, SOURCE), 0),
        ("our own source with a bad shim", shimmed(v, DESTINATION, SOURCE, version=0), 1),
        ("our link subnet", udp(v, w.address(DESTINATION, v, 2, LINK_SUBNET)), 1),
        ("our anycast source", udp(v, w.OWN_ANYCAST), 1),
        ("no DSCP buys the verified queue", udp(v, w.LEGACY, tos=0xB8), 1),
    ):
        yield name, data, "untouched", output, data
