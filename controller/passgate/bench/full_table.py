"""A made-up Internet table in which every AS is upgraded, and a BGP neighbour that sends it."""

import random
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from itertools import accumulate

from passgate.dataplane.tables import Prefix
from passgate.wire.attribute import DEFAULT_TYPE_CODE, OPTIONAL_TRANSITIVE, KeyAttribute
from passgate.wire.keys import VALUE_BYTES, PublicValue

IPV4_PREFIXES, IPV6_PREFIXES, ASES = 1_100_000, 250_000, 80_000
NEIGHBOR_AS = 64501
NEXT_HOP4, NEXT_HOP6 = IPv4Address("192.0.2.2"), IPv6Address("2001:db8::2")

_FIRST_AS = 131072
_PATHS_PER_AS = 2
# In thousandths, by the address's size and the prefix's length
_LENGTHS = {
    4: {24: 625, 23: 105, 22: 115, 21: 53, 20: 45, 19: 24, 18: 12, 17: 8, 16: 13},
    16: {48: 460, 44: 100, 40: 100, 36: 45, 32: 115, 29: 25, 46: 55, 47: 50, 33: 50},
}
_PREFIXES_PER_UPDATE = 500  # so many fit in 4,096 bytes
_OPEN, _UPDATE, _KEEPALIVE = 1, 2, 4


@dataclass(frozen=True)
class Group:
    """Prefixes of one family that share all their attributes."""

    path: tuple[int, ...]
    key: KeyAttribute
    prefixes: list[Prefix]


def make_table(scale: float) -> list[Group]:
    chance = random.Random(1)
    origins = range(_FIRST_AS, _FIRST_AS + round(ASES * scale))
    transits = origins[: len(origins) // 10]
    # A few ASes have thousands of prefixes, and most have a handful.
    weights = list(accumulate(rank**-0.8 for rank in range(1, len(origins) + 1)))
    paths = {
        origin: [
            tuple(dict.fromkeys([NEIGHBOR_AS, *(it for it in crossed if it != origin), origin]))
            for crossed in (chance.choices(transits, k=chance.randint(1, 3)) for _ in range(_PATHS_PER_AS))
        ]
        for origin in origins
    }
    keys: dict[int, KeyAttribute] = {}
    groups: dict[tuple[int, tuple[int, ...]], Group] = {}
    for size, count in [(4, round(IPV4_PREFIXES * scale)), (16, round(IPV6_PREFIXES * scale))]:
        owners = [*origins, *chance.choices(origins, cum_weights=weights, k=count - len(origins))]
        for prefix, origin in zip(_distinct_prefixes(chance, size, count), owners, strict=True):
            if origin not in keys:
                value = PublicValue(chance.randbytes(VALUE_BYTES))
                keys[origin] = KeyAttribute(origin, 1, 0, value, endpoint4=IPv4Address(prefix.address) + 1)
            path = chance.choice(paths[origin])
            if (size, path) not in groups:
                groups[size, path] = Group(path, keys[origin], [])
            groups[size, path].prefixes.append(prefix)
    return list(groups.values())


def _distinct_prefixes(chance: random.Random, size: int, count: int) -> list[Prefix]:
    # Clear of the reserved ranges, which a BGP daemon or a key attribute would refuse
    first_bytes = (
        [it for it in range(1, 224) if it not in (127, 169, 192)] if size == 4 else range(0x24, 0x2D)
    )
    lengths, shares = zip(*_LENGTHS[size].items(), strict=True)
    prefixes: dict[Prefix, None] = {}
    while len(prefixes) < count:
        for length in chance.choices(lengths, shares, k=count - len(prefixes)):
            prefixes[
                Prefix.covering(bytes([chance.choice(first_bytes)]) + chance.randbytes(size - 1), length)
            ] = None
    return list(prefixes)


def update_bodies(group: Group) -> Iterator[bytes]:
    common = (
        _attribute(0x40, 1, b"\0")  # ORIGIN
        + _attribute(0x40, 2, struct.pack(f"!BB{len(group.path)}I", 2, len(group.path), *group.path))
        + _attribute(OPTIONAL_TRANSITIVE, DEFAULT_TYPE_CODE, group.key.encode())
    )
    for start in range(0, len(group.prefixes), _PREFIXES_PER_UPDATE):
        prefixes = group.prefixes[start : start + _PREFIXES_PER_UPDATE]
        packed = b"".join(it[-1:] + it[: (it.length + 7) // 8] for it in prefixes)
        if len(prefixes[0].address) == 4:
            attributes, trailer = common + _attribute(0x40, 3, NEXT_HOP4.packed), packed
        else:
            reach = struct.pack("!HBB16sx", 2, 1, 16, NEXT_HOP6.packed) + packed
            attributes, trailer = _attribute(0x80, 14, reach) + common, b""
        yield struct.pack("!HH", 0, len(attributes)) + attributes + trailer


def send_table(session: socket.socket, table: list[Group]) -> None:
    """Opens a BGP session without a hold time, so the routes stay for as long as the socket does."""
    capabilities = b"".join(struct.pack("!BBHxB", 1, 4, family, 1) for family in (1, 2))
    capabilities += struct.pack("!BBI", 65, 4, NEIGHBOR_AS)
    size = len(capabilities)
    opening = struct.pack("!BHH4sBBB", 4, NEIGHBOR_AS, 0, NEXT_HOP4.packed, size + 2, 2, size) + capabilities
    with session.makefile("wb") as stream:
        stream.write(_message(_OPEN, opening) + _message(_KEEPALIVE, b""))
        stream.writelines(_message(_UPDATE, body) for group in table for body in update_bodies(group))


def _attribute(flags: int, code: int, value: bytes) -> bytes:
    extended = len(value) > 255
    return struct.pack("!BBH" if extended else "!BBB", flags | 0x10 * extended, code, len(value)) + value


def _message(kind: int, body: bytes) -> bytes:
    return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body
