"""The RIB records of MRT: TABLE_DUMP and TABLE_DUMP_V2 (RFC 6396), with ADD-PATH (RFC 8050).

A collector's table has tens of millions of paths, so nothing but prefixes and AS paths is decoded.
"""

import struct
from functools import partial

from passgate.inputs import DamagedError, Input
from passgate.memo import Memo
from passgate.routefiles.table import Hop, Hops, Table

_HEADER = struct.Struct("!4xHHI")
_LARGEST_RECORD = 16 << 20
_TABLE_DUMP, _TABLE_DUMP_V2 = 12, 13
_UPDATES = (16, 17)  # BGP4MP, with and without microseconds
_OLD_TABLE_ENTRY = 2  # the one subtype of BGP4MP that is no message
_PEER_INDEX_TABLE, _GEO_PEER_TABLE = 1, 7
_ADDRESS_SIZES = {1: 4, 2: 16}  # by TABLE_DUMP's subtype
# By TABLE_DUMP_V2's subtype: the address's size, and an entry's header with its peer and attribute length.
_PLAIN, _ADD_PATH = struct.Struct("!H4xH"), struct.Struct("!H8xH")
_UNICAST_RIBS = {2: (4, _PLAIN), 4: (16, _PLAIN), 8: (4, _ADD_PATH), 10: (16, _ADD_PATH)}

_EXTENDED_LENGTH = 0x10
_AS_PATH, _AS4_PATH = 2, 17
_AS_SET, _AS_SEQUENCE, _CONFEDERATION = 1, 2, (3, 4)
_AS_TRANS = 23456
_SEGMENTS = {
    size: [struct.Struct(f"!{count}{code}").unpack_from for count in range(256)]
    for size, code in ((2, "H"), (4, "I"))
}
_MALFORMED = (IndexError, ValueError, struct.error)


def is_mrt(source: Input) -> bool:
    kind = int.from_bytes(source.head[4:6])
    return kind in (_TABLE_DUMP, _TABLE_DUMP_V2, *_UPDATES) and not source.is_utf16


def read_mrt(source: Input, table: Table) -> None:
    records, read = _Records(table), source.stream.read
    while header := read(_HEADER.size):
        if len(header) < _HEADER.size:
            table.truncated = True
            break
        kind, subtype, size = _HEADER.unpack(header)
        if size > _LARGEST_RECORD:
            raise DamagedError(
                source.name,
                f"MRT record {records.count + 1} claims {size} bytes, over the limit of {_LARGEST_RECORD}",
            )
        if len(body := read(size)) < size:
            table.truncated = True
            break
        records.take(kind, subtype, body)


class _Records:
    def __init__(self, table: Table) -> None:
        self.count = 0
        self._table = table
        self._peers: dict[int, int] = {}  # each one's AS
        # By the size of an AS number. Neighbouring prefixes mostly have the same attributes.
        self._paths = {size: Memo(partial(_as_path, as_size=size), len, 8 << 20) for size in (2, 4)}

    def take(self, kind: int, subtype: int, body: bytes) -> None:
        self.count += 1
        try:
            if kind == _TABLE_DUMP_V2 and subtype in _UNICAST_RIBS:
                self._rib(body, *_UNICAST_RIBS[subtype])
            elif kind == _TABLE_DUMP and subtype in _ADDRESS_SIZES:
                self._old_entry(body, _ADDRESS_SIZES[subtype])
            elif (kind, subtype) == (_TABLE_DUMP_V2, _PEER_INDEX_TABLE):
                self._peer_index(body)
            elif (kind, subtype) != (_TABLE_DUMP_V2, _GEO_PEER_TABLE):
                self._skip("update" if kind in _UPDATES and subtype != _OLD_TABLE_ENTRY else "other_record")
        except _MALFORMED:
            self._skip("bad_record")

    def _peer_index(self, body: bytes) -> None:
        self._peers = {}
        at = 8 + int.from_bytes(body[4:6])  # behind the view's name and the count
        for number in range(int.from_bytes(body[at - 2 : at])):
            kind = body[at]
            at += 21 if kind & 1 else 9
            size = 4 if kind & 2 else 2
            (self._peers[number],) = _SEGMENTS[size][1](body, at)
            at += size

    def _rib(self, body: bytes, address_size: int, entry: struct.Struct) -> None:
        if (length := body[4]) > 8 * address_size:
            self._skip("bad_prefix")
            return
        at = 5 + (length + 7) // 8
        address = body[5:at].ljust(address_size, b"\0")
        count, end = body[at] << 8 | body[at + 1], at + 2
        unpack, header_size, paths = entry.unpack_from, entry.size, []
        path_of = self._paths[4]
        for _ in range(count):
            peer, size = unpack(body, end)
            at = end + header_size
            end = at + size
            if (path := path_of[body[at:end]]) is not None:
                paths.append(path or _within(self._peers.get(peer, 0)))
        if end != len(body):
            raise ValueError
        self._add(address, length, paths, count)

    def _old_entry(self, body: bytes, size: int) -> None:
        fields = struct.Struct(f"!4x{size}sB5x{size}xHH")
        address, length, peer_as, attributes_size = fields.unpack_from(body)
        if fields.size + attributes_size != len(body):
            raise ValueError
        if length > 8 * size:
            self._skip("bad_prefix")
            return
        path = self._paths[2][body[fields.size :]]
        self._add(address, length, [] if path is None else [path or _within(peer_as)], 1)

    def _add(self, address: bytes, length: int, paths: list[Hops], entries: int) -> None:
        for _ in range(max(entries, 1) - len(paths)):
            self._skip("bad_path")
        if paths:
            self._table.add(address, length, paths)

    def _skip(self, cause: str) -> None:
        self._table.skip(cause, f"record {self.count}")


def _within(peer_as: int) -> Hops:
    """An empty path starts in the AS of the peer that sent it. A router lists itself as AS 0."""
    return (peer_as,) if peer_as else ()


def _as_path(attributes: bytes, as_size: int) -> Hops | None:
    """None if it is malformed."""
    path: Hops = ()
    wide: Hops = ()
    at = 0
    try:
        while at < len(attributes):
            code, start, size = attributes[at + 1], at + 3, attributes[at + 2]
            if attributes[at] & _EXTENDED_LENGTH:
                start, size = at + 4, size << 8 | attributes[at + 3]
            if (at := start + size) > len(attributes):
                return None
            if code == _AS_PATH:
                path = _hops(attributes[start:at], as_size)
                if as_size == 4 and _AS_TRANS not in path:
                    return path
            elif code == _AS4_PATH:
                wide = _hops(attributes[start:at], 4)
    except _MALFORMED:
        return None
    # RFC 6793, section 4.2.3: AS4_PATH is the true end of the path, unless it is longer than the path.
    return path[: len(path) - len(wide)] + wide if len(wide) <= len(path) else path


def _hops(segments: bytes, as_size: int) -> Hops:
    path: list[Hop] = []
    at = 0
    while at < len(segments):
        kind, count = segments[at], segments[at + 1]
        ases = _SEGMENTS[as_size][count](segments, at + 2)
        at += 2 + count * as_size
        if not ases or 0 in ases:  # RFC 7606 and RFC 7607
            raise ValueError
        if kind == _AS_SEQUENCE:
            path += ases
        elif kind == _AS_SET:
            path.append(frozenset(ases))
        elif kind not in _CONFEDERATION:
            raise ValueError
    return tuple(path)
