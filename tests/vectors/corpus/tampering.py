"""Every field that a MAC covers is changed in turn, and so is every field that none does."""

from passgate.wire.model.frame import parse_frame
from passgate.wire.model.stamped import Stamped
from vectors.corpus.setups import AT_DESTINATION, IN_TRANSIT
from vectors.packets import FIXED, edit, fragment, lengthened, stamped, udp, with_sequence
from vectors.vector import Vector
from vectors.world import SOURCE, Router

# A field's part, offset and a bit of it. Addresses change within their network, so the origins stay.
SHIM_COVERED = {
    "flag P": ("shim", 0, 0x10),
    "flag F": ("shim", 0, 0x02),
    "flag M": ("shim", 0, 0x01),
    "the stamper id": ("shim", 4, 0x80),
    "the nonce": ("shim", 7, 1),
}
IP_COVERED = {
    4: {
        "the source": ("ip", 15, 1),
        "the destination": ("ip", 19, 1),
        "the ID": ("ip", 5, 1),
        "DF": ("ip", 6, 0x40),
        "the reserved flag": ("ip", 6, 0x80),
    },
    6: {"the source": ("ip", 23, 1), "the destination": ("ip", 39, 1)},
}
PAYLOAD_COVERED = {
    "the next protocol": ("shim", 3, 1),
    "flag S": ("shim", 0, 0x08),
    "the slot count": ("shim", 1, 1),
    "the payload's first byte": ("rest", 0, 1),
    "the payload's eighth byte": ("rest", 7, 1),
}
# The inner packet is a fragment with options: 32 bytes of header in IPv4, and 48 + 8 in IPv6.
INNER_COVERED = {
    4: {
        "the inner destination": ("rest", 19, 1),
        "the inner ID": ("rest", 5, 1),
        "the inner MF": ("rest", 6, 0x20),
        "the inner offset": ("rest", 7, 1),
        "the inner protocol": ("rest", 9, 1),
        "the inner header length": ("rest", 0, 1),
        "the inner payload's first byte": ("rest", 32, 1),
        "the inner payload's eighth byte": ("rest", 39, 1),
    },
    6: {
        "the inner destination": ("rest", 39, 1),
        "the fragment's protocol": ("rest", 48, 1),
        "the fragment's offset": ("rest", 50, 1),
        "the fragment's M": ("rest", 51, 1),
        "the fragment's identification": ("rest", 55, 1),
        "the inner payload's first byte": ("rest", 56, 1),
        "the inner payload's eighth byte": ("rest", 63, 1),
    },
}
HEADER_UNCOVERED = {
    4: {"TTL": (8, 1), "DSCP": (1, 0x10), "ECN": (1, 3), "an option's content": (24, 1)},
    6: {
        "TTL": (7, 1),
        "DSCP": (0, 1),
        "ECN": (1, 0x30),
        "flow label": (3, 1),
        "an option's content": (45, 1),
    },
}


def refused(name, data):
    yield Vector(name, IN_TRANSIT, data, "bad_transit_mac", 1)
    yield Vector(name, AT_DESTINATION, data, "bad_destination_mac", 2)


def accepted(name, data):
    yield Vector(name, IN_TRANSIT, data, "transit_ok", 0)
    yield Vector(name, AT_DESTINATION, data, "destination_ok", 0)


def inner_lengthened(data):
    parsed = parse_frame(data)
    found = Stamped.parse(parsed.packet, 253)
    inner = found.inner.with_payload(found.inner.payload + b"\0")
    return parsed.carrying(found.outer.with_payload(bytes(found.shim) + bytes(inner)))


def vectors(v):
    shim = stamped(udp(v, options=True))
    tunnel = stamped(fragment(v, options=True, offset=8))
    outer_covered = {name: field for name, field in IP_COVERED[v].items() if name != "the source"}
    for mode, data, covered in (
        ("shim mode", shim, SHIM_COVERED | IP_COVERED[v] | PAYLOAD_COVERED),
        (
            "tunnel mode",
            tunnel,
            SHIM_COVERED | outer_covered | INNER_COVERED[v] | {"flag T": ("shim", 0, 0x04)},
        ),
    ):
        yield from accepted(f"{mode}: nothing changed", data)
        for name, (part, offset, bit) in covered.items():
            yield from refused(f"{mode}: {name} changed", edit(data, part, offset, xor=bit))
        yield from mac_fields(mode, data)

    source = IP_COVERED[v]["the source"][1]
    both = edit(tunnel, "rest", source)
    yield from refused("tunnel mode: both sources changed", edit(both, "ip", source))
    yield from refused("shim mode: the length changed", lengthened(shim))
    yield from refused("tunnel mode: both lengths changed", inner_lengthened(tunnel))
    yield from refused("the sequence number changed", edit(with_sequence(shim, 5), "shim", 11))

    for name, (offset, bit) in HEADER_UNCOVERED[v].items():
        yield from accepted(f"shim mode: {name} changed", edit(shim, "ip", offset, xor=bit))
        yield from accepted(f"tunnel mode: inner {name} changed", edit(tunnel, "rest", offset, xor=bit))
        if offset < FIXED[v]:
            yield from accepted(f"tunnel mode: outer {name} changed", edit(tunnel, "ip", offset, xor=bit))
    yield from accepted("shim mode: the payload's ninth byte changed", edit(shim, "rest", 8))
    yield from accepted(
        "tunnel mode: the payload's ninth byte changed", edit(tunnel, "rest", {4: 40, 6: 64}[v])
    )

    for mode, data in (("shim", udp(v)), ("tunnel", fragment(v))):
        full = stamped(data, Router(SOURCE, full_payload=True))
        changed = full[:-1] + b"\xff"
        yield from accepted(f"flag F in {mode} mode, and a trailer", full + b"trailer")
        yield Vector(f"flag F in {mode} mode: the last byte changed", IN_TRANSIT, changed, "transit_ok", 0)
        yield Vector(
            f"flag F in {mode} mode: the last byte changed", AT_DESTINATION, changed, "bad_destination_mac", 2
        )


def mac_fields(mode, data):
    """A MAC field matters to its own verifier alone, but there every byte of it does."""
    for offset, bit in ((8, 0x80), *((at, 1) for at in range(8, 16))):
        name, changed = f"{mode}: bit {bit:#x} of shim byte {offset}", edit(data, "shim", offset, xor=bit)
        yield Vector(name, IN_TRANSIT, changed, "transit_ok", 0)
        yield Vector(name, AT_DESTINATION, changed, "bad_destination_mac", 2)
    for offset, bit in ((16, 0x80), *((at, 1) for at in range(16, 20))):
        name, changed = f"{mode}: bit {bit:#x} of shim byte {offset}", edit(data, "shim", offset, xor=bit)
        yield Vector(name, IN_TRANSIT, changed, "bad_transit_mac", 1)
        yield Vector(name, AT_DESTINATION, changed, "destination_ok", 0)
    yield from accepted(f"{mode}: a later slot changed", edit(data, "shim", 20))
    yield Vector(f"{mode}: the index changed", AT_DESTINATION, edit(data, "shim", 2), "destination_ok", 0)
