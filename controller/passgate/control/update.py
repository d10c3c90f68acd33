"""Reads prefixes, the AS path and the key attribute from a BGP UPDATE (RFC 4271, RFC 4760).

ExaBGP runs the session, but hands over the bytes: its own JSON shows confederation segments as
ordinary sequences, and would put member ASes on the path.
"""

import struct
from dataclasses import dataclass, field

from passgate.dataplane.tables import AsPath, Prefix
from passgate.memo import Memo

_EXTENDED_LENGTH = 0x10
_AS_PATH, _MP_REACH, _MP_UNREACH = 2, 14, 15
_SET, _SEQUENCE, _CONFED_SEQUENCE, _CONFED_SET = 1, 2, 3, 4
_IP_VERSION = {b"\x00\x01\x01": 4, b"\x00\x02\x01": 6}  # by AFI and SAFI; unicast only


def _shape(size: int, length: int) -> tuple[int, bytes, int]:
    """A prefix's size in a message, the bytes that make it a Prefix, and its last byte's spare bits."""
    sent = (length + 7) // 8
    return 1 + sent, bytes(size - sent) + bytes([length]), (1 << -length % 8) - 1


# By IP version and prefix length. Working these out would take longer than all else that a prefix needs.
_SHAPES = {
    version: {length: _shape(size, length) for length in range(8 * size + 1)}
    for version, size in [(4, 4), (6, 16)]
}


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
    update = Update(_prefixes(withdrawn, 4), _prefixes(body[at:], 4), (), attributes.get(attribute_type))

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
        path = _PATHS[attributes[_AS_PATH]] if _AS_PATH in attributes else None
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
    at, size = 0, len(data)
    while at < size:
        extended = data[at] & _EXTENDED_LENGTH
        start = at + (4 if extended else 3)
        if start > size:
            raise MalformedUpdateError("an attribute is cut short")
        code = data[at + 1]
        at = start + (data[start - 2] << 8 | data[start - 1] if extended else data[start - 1])
        if code not in attributes:
            attributes[code] = data[start:at]
    if at > size:
        raise MalformedUpdateError("a length overruns the attributes")
    return attributes


def _prefixes(data: bytes, version: int) -> list[Prefix]:
    shapes = _SHAPES[version]
    prefixes = []
    at, size = 0, len(data)
    while at < size:
        shape = shapes.get(data[at])
        if not shape or (end := at + shape[0]) > size:
            raise MalformedUpdateError("a prefix is too long")
        prefix = Prefix(data[at + 1 : end] + shape[1])
        prefixes.append(
            Prefix.covering(prefix.address, prefix.length) if data[end - 1] & shape[2] else prefix
        )
        at = end
    return prefixes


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


_PATHS = Memo(_path, len, 16 << 20)  # so that routes with one path mostly share one tuple
