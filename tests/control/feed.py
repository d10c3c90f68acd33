"""A controller's tables without its processes, and UPDATE messages to feed them."""

import struct
from collections import Counter
from ipaddress import ip_address, ip_network

from passgate.control.keyring import KeyRing
from passgate.control.rib import Rib
from passgate.control.routes import RouteTable
from passgate.control.speaker import SessionUp
from passgate.control.state import Identity
from passgate.dataplane.tables import Prefix, route_lines
from passgate.wire.attribute import KeyAttribute
from passgate.wire.keys import PrivateValue

US = 64500
HOLD = 100
END_OF_RIB = bytes(4)


def private(number):
    return PrivateValue(bytes([number]) * 32)


def attribute(asn, value=2, serial=1, parity=0, old=None, endpoint=None):
    old_value = private(old).public if old else None
    return KeyAttribute(
        asn, serial, parity, private(value).public, old_value, endpoint and ip_address(endpoint)
    )


def nlri(prefix):
    network = ip_network(prefix)
    return bytes([network.prefixlen]) + network.network_address.packed[: (network.prefixlen + 7) // 8]


def segment(kind, *numbers):
    return struct.pack(f"!BB{len(numbers)}I", kind, len(numbers), *numbers)


def announcement(prefix, path, key=None, flags=0xC0, code=255):
    """`path` is a list of AS numbers, or packed segments."""
    path = path if isinstance(path, bytes) else segment(2, *path)
    attributes = struct.pack("!BBH", 0x50, 2, len(path)) + path
    if key is not None:
        value = key if isinstance(key, bytes) else key.encode()
        attributes += struct.pack("!BBH" if flags & 0x10 else "!BBB", flags, code, len(value)) + value
    return struct.pack("!HH", 0, len(attributes)) + attributes + nlri(prefix)


def withdrawal(prefix):
    return struct.pack("!H", len(nlri(prefix))) + nlri(prefix) + bytes(2)


class Tables:
    def __init__(self, identity=None, shared=(), hold=HOLD, code=255):
        self.counters = Counter()
        self.keys = KeyRing(identity or Identity(US, 1, 0, 0, private(1)), hold, self.counters)
        self.routes = RouteTable([Prefix.parse("10.1.0.0/16")], map(Prefix.parse, shared))
        self.rib = Rib(self.routes, self.keys, code, self.counters)

    def feed(self, *events, now=0):
        for event in events:
            self.rib.handle(event, now)
        return self

    def session(self, *updates, now=0):
        return self.feed(SessionUp(frozenset([4])), *updates, END_OF_RIB, now=now)

    def table(self):
        """The routes besides our own, in the route language."""
        return {line.strip() for line in route_lines(self.routes.take_all())} - {
            "version 1",
            "route 10.1.0.0/16 local",
        }
