"""Seeded random frames, and mutations that keep them valid enough to reach the late checks."""

import os
import struct
from ipaddress import ip_address

from passgate.wire import model
from passgate.wire.fpac_option import Code
from passgate.wire.model import icmp
from passgate.wire.model.fpac.placement import code_overhead, with_code
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.ip import Packet, put
from passgate.wire.model.stamped import Stamped
from vectors import world as w

SEED = os.environ.get("PASSGATE_VECTOR_SEED", "1")

_NETWORKS = (*range(w.SOURCE, w.AGGREGATED + 1), *range(w.NEXT_DOOR, w.UNROUTED + 1))
_TELLING_BYTES = (
    0,
    1,
    2,
    3,
    4,
    6,
    8,
    14,
    16,
    17,
    22,
    24,
    30,
    32,
    33,
    41,
    43,
    44,
    58,
    59,
    60,
    0x40,
    0x44,
    0x45,
    0x46,
    253,
    255,
)
_PATH = ((w.TRANSIT, w.LEGACY), (w.LAST, w.TRANSIT), (w.DESTINATION, w.LAST))


def random_frame(rng):
    """A sound packet, most often from SOURCE, and now and then with FPAC codes."""
    version = rng.choice(w.VERSIONS)
    source = w.SOURCE if rng.random() < 0.85 else rng.choice(_NETWORKS)
    destination = rng.choice((w.DESTINATION, w.STUB, rng.choice(_NETWORKS), rng.choice(_NETWORKS)))
    addresses = b"".join(
        ip_address(w.address(network, version, rng.randrange(1, 255), rng.choice((0, 0, 0, 0, 200)))).packed
        for network in (source, destination)
    )
    payload = rng.randbytes(rng.choice((rng.randrange(12), rng.randrange(200), rng.randrange(1380, 1500))))
    build = _random_ipv4 if version == 4 else _random_ipv6
    tags = b"".join(
        rng.choice((b"\x81\x00", b"\x88\xa8")) + rng.randbytes(2) for _ in range(rng.randrange(-3, 4))
    )
    link = rng.randbytes(12) + tags + (b"\x08\x00" if version == 4 else b"\x86\xdd")
    packet = Packet.split(build(rng, addresses, payload))
    while rng.random() < 0.2 and code_overhead(packet, 24):
        code = Code(
            rng.getrandbits(1), rng.getrandbits(13), rng.randbytes(4), rng.randbytes(rng.choice((8, 16)))
        )
        packet = with_code(packet, code)
    return link + bytes(packet) + rng.randbytes(rng.choice((0, 0, 5)))


def _random_ipv4(rng, addresses, payload):
    choices = (b"\1\1\1\1", b"\x94\4\0\0", b"\7\3\4\1", b"\x44\4\5\0", bytes(4), rng.randbytes(4))
    options = b"".join(rng.choices(choices, k=rng.choice((0, 0, 1, 3, 10))))
    fragment_field = rng.choice((0, 0x4000, 0x4000, 0x2000, rng.getrandbits(16)))
    size = 20 + len(options)
    fields = (
        rng.getrandbits(8),
        size + len(payload),
        rng.getrandbits(16),
        fragment_field,
        rng.getrandbits(8),
    )
    fixed = struct.pack("!BBHHHBB2x", 0x40 + size // 4, *fields, rng.choice((1, 4, 6, 17)))
    return bytes(Packet(fixed + addresses + options, payload).with_checksum())


def _random_ipv6(rng, addresses, payload):
    protocol = rng.choice((6, 17, 41, 58)) if payload else 59
    for kind in (44, 43, 60, 0):
        if rng.random() < 0.25:
            extra = 0 if kind == 44 else rng.randrange(3)
            protocol, payload = kind, bytes([protocol, extra]) + rng.randbytes(6 + 8 * extra) + payload
    fixed = struct.pack("!IHBB", 6 << 28 | rng.getrandbits(28), len(payload), protocol, rng.getrandbits(8))
    return fixed + addresses + payload


def journeys(rng, count):
    """Random frames as they leave a host, and as they arrive at and leave each AS on the path."""
    stampers = [
        w.Router(w.SOURCE, parity=ours, peer_parity=theirs, full_payload=full, sequence=numbered).model()
        for ours in (0, 1)
        for theirs in (0, 1)
        for full in (False, True)
        for numbered in (False, True)
    ]
    verifiers = [
        (w.Router(asn).model(), model.Port(neighbor, relation="customer")) for asn, neighbor in _PATH
    ]
    stages = [[random_frame(rng) for _ in range(count)]]
    stages.append(
        [model.stamp(data, rng.choice(stampers), now=w.START).emitted[-1][1] for data in stages[-1]]
    )
    for state, port in verifiers:
        stages.append([model.verify(data, state, port).emitted[0][1] for data in stages[-1]])
    return stages


def mutated(rng, data):
    parsed = parse_frame(data)
    if isinstance(parsed, str) or rng.random() < 0.1:
        data = _scramble(rng, data)
        return data[: rng.randrange(1, len(data) + 1)] if rng.random() < 0.3 else data
    packet = parsed.packet
    if rng.random() < 0.25:
        payload = packet.payload + rng.randbytes(4)
        packet = packet.with_payload(payload[: rng.randrange(min(len(payload), 160) + 1)])
    if rng.random() < 0.85:
        data = parsed.link + _scramble(rng, bytes(packet)) + parsed.trailer
    else:
        data = parsed.carrying(packet)
    return _with_checksums(data)


def _scramble(rng, data):
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.randrange(min(len(data), rng.choice((12, 48, 96, 160))))
        byte = rng.choice((data[at] ^ 1 << rng.randrange(8), rng.choice(_TELLING_BYTES), rng.getrandbits(8)))
        data = put(data, at, bytes([byte]))
    return data


def _with_checksums(data):
    parsed = parse_frame(data)
    if isinstance(parsed, str):
        return data
    packet = parsed.packet.with_checksum()
    stamped = Stamped.parse(packet, 253)
    protocol, start = (stamped.shim.next_protocol, stamped.shim.size) if stamped else (packet.protocol, 0)
    message = packet.payload[start:]
    if len(message) >= 4 and icmp.is_error(packet.version, protocol, message):
        packet = packet.with_payload(packet.payload[:start] + icmp.with_checksum(packet, message))
    return parsed.carrying(packet)
