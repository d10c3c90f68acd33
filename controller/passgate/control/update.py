"""Reads prefixes, the AS path and the key attribute from a BGP UPDATE (RFC 4271, RFC 4760).

ExaBGP runs the session, but hands over the bytes: its own JSON shows confederation segments as
ordinary sequences, and would put member ASes on the path.
"""

import struct
from dataclasses import dataclass, field
from functools import lru_cache

from passgate.dataplane.tables import AsPath, Prefix

_EXTENDED_LENGTH = 0x10
_AS_PATH, _MP_REACH, _MP_UNREACH = 2, 14, 15
_SET, _SEQUENCE, _CONFED_SEQUENCE, _CONFED_SET = 1, 2, 3, 4
_IP_VERSION = {b"\x00\x01\x01": 4, b"\x00\x02\x01": 6}  # by AFI and SAFI; unicast only
_ADDRESS_BYTES = {4: 4, 6: 16}


class MalformedUpdateError(ValueError):
    pass


@dataclass(slots=True)
class Update:
    withdrawn: list[Prefix] = field(default_factory=list)
    announced: list[Prefix] = field(default_factory=list)
    path: AsPath = ()
    key_attribute: bytes | None = None
    end_of_rib: int | None = None  # the IP version whose table is now complete


def parse_update(body: bytes, attribute_type: int) -> Update:
    """`body` follows the 19-byte header, on a session with 4-byte AS numbers and no ADD-PATH."""
    withdrawn, at = _counted(body, 0, 2)
    packed_attributes, at = _counted(body, at, 2)
    attributes = _attributes(packed_attributes)
    update = Update(_prefixes(withdrawn, 4), _prefixes(body[at:], 4))
    update.key_attribute = attributes.get(attribute_type)

    if len(body) == 4:
        update.end_of_rib = 4
    if (unreach := attributes.get(_MP_UNREACH)) and (version := _IP_VERSION.get(unreach[:3])):
        update.withdrawn += _prefixes(unreach[3:], version)
        if len(unreach) == 3 and len(attributes) == 1:
            update.end_of_rib = version
    if (reach := attributes.get(_MP_REACH)) and (version := _IP_VERSION.get(reach[:3])):
        _next_hop, at = _counted(reach, 3, 1)
        update.announced += _prefixes(reach[at + 1 :], version)

    if update.announced:
        path = _path(attributes[_AS_PATH]) if _AS_PATH in attributes else None
        if path is None:  # treat as withdrawn (RFC 7606); an empty path would make the prefixes ours
            return Update(withdrawn=update.withdrawn + update.announced)
        update.path = path
    return update


def _counted(data: bytes, at: int, width: int) -> tuple[bytes, int]:
    """The field behind a length of `width` bytes, and where it ends."""
    start = at + width
    end = start + int.from_bytes(data[at:start])
    if end > len(data):
        raise MalformedUpdateError("a length overruns the message")
    return data[start:end], end


def _attributes(data: bytes) -> dict[int, bytes]:
    attributes: dict[int, bytes] = {}
    at = 0
    while at < len(data):
        value, end = _counted(data, at + 2, 2 if data[at] & _EXTENDED_LENGTH else 1)
        attributes.setdefault(data[at + 1], value)
        at = end
    return attributes


def _prefixes(data: bytes, version: int) -> list[Prefix]:
    size = _ADDRESS_BYTES[version]
    prefixes = []
    at = 0
    while at < len(data):
        length = data[at]
        end = at + 1 + (length + 7) // 8
        if length > 8 * size or end > len(data):
            raise MalformedUpdateError("a prefix is too long")
        prefixes.append(Prefix.covering(data[at + 1 : end].ljust(size, b"\0"), length))
        at = end
    return prefixes


@lru_cache(maxsize=2**16)  # so that routes with one path mostly share one tuple
def _path(data: bytes) -> AsPath | None:
    """Prepending is collapsed and confederation segments are removed. None if it is malformed."""
    path: list[int | frozenset[int]] = []
    at = 0
    while at < len(data):
        try:
            kind, count = struct.unpack_from("!BB", data, at)
            numbers = struct.unpack_from(f"!{count}I", data, at + 2)
        except struct.error:
            return None
        at += 2 + 4 * count
        if not numbers or 0 in numbers:
            return None
        if kind == _SEQUENCE:
            for asn in numbers:
                if not path or path[-1] != asn:
                    path.append(asn)
        elif kind == _SET:
            path.append(frozenset(numbers))
        elif kind not in (_CONFED_SEQUENCE, _CONFED_SET):
            return None
    return tuple(path)
