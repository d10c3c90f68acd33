"""The value of the BGP attribute that carries an AS's public values (docs/wire-format.md)."""

import struct
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Self

from passgate.wire.keys import VALUE_BYTES, PublicValue

DEFAULT_TYPE_CODE = 255
OPTIONAL_TRANSITIVE = 0xC0

_MAGIC = b"PGKY"
_VERSION = 1
_PARITY = 0x01
_HAS_OLD = 0x02
_LAYOUT = struct.Struct("!4sBB2xII32s32s4s16s")
_UNROUTABLE = [
    ip_network(prefix)
    for prefix in (
        "0.0.0.0/8",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "224.0.0.0/3",
        "::/127",
        "fe80::/10",
        "ff00::/8",
    )
]
_BOUNDS = {
    version: [(int(it[0]), int(it[-1])) for it in _UNROUTABLE if it.version == version] for version in (4, 6)
}


def is_routable(address: IPv4Address | IPv6Address) -> bool:
    """As docs/passport.md has it. A data plane refuses any other address as an endpoint."""
    number = int(address)  # a full table asks this for every upgraded AS, and `in` is slow
    return not any(first <= number <= last for first, last in _BOUNDS[address.version])


class ForeignAttributeError(ValueError):
    """Someone else's use of the type code, or a version that we do not know."""


class MalformedAttributeError(ValueError):
    """Our magic and version, but cut short, or with an endpoint that no packet can reach."""


@dataclass(frozen=True, slots=True)
class KeyAttribute:
    asn: int
    serial: int
    parity: int  # of the new value
    new: PublicValue
    old: PublicValue | None = None
    endpoint4: IPv4Address | None = None
    endpoint6: IPv6Address | None = None

    @property
    def values(self) -> dict[int, PublicValue]:
        """The public values by parity."""
        return {self.parity: self.new} | ({1 - self.parity: self.old} if self.old else {})

    @property
    def endpoints(self) -> tuple[IPv4Address | IPv6Address, ...]:
        return tuple(filter(None, (self.endpoint4, self.endpoint6)))

    def encode(self) -> bytes:
        return _LAYOUT.pack(
            _MAGIC,
            _VERSION,
            (_PARITY if self.parity else 0) | (_HAS_OLD if self.old else 0),
            self.asn,
            self.serial,
            self.new.raw,
            self.old.raw if self.old else bytes(VALUE_BYTES),
            self.endpoint4.packed if self.endpoint4 else bytes(4),
            self.endpoint6.packed if self.endpoint6 else bytes(16),
        )

    @classmethod
    def decode(cls, value: bytes) -> Self:
        if not value.startswith(_MAGIC + bytes([_VERSION])):
            raise ForeignAttributeError("not a version 1 key attribute")
        if len(value) < _LAYOUT.size:
            raise MalformedAttributeError(f"a key attribute needs {_LAYOUT.size} bytes, not {len(value)}")
        _, _, flags, asn, serial, new, old, endpoint4, endpoint6 = _LAYOUT.unpack_from(value)
        attribute = cls(
            asn=asn,
            serial=serial,
            parity=flags & _PARITY,
            new=PublicValue(new),
            old=PublicValue(old) if flags & _HAS_OLD else None,
            endpoint4=IPv4Address(endpoint4) if any(endpoint4) else None,
            endpoint6=IPv6Address(endpoint6) if any(endpoint6) else None,
        )
        if not all(map(is_routable, attribute.endpoints)):
            raise MalformedAttributeError("a key attribute's endpoint is not routable")
        return attribute
