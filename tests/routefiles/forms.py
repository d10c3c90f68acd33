"""One small table, written in every form that people have. The MRT is built from RFC 6396 and RFC 8050."""

import bz2
import gzip
import lzma
import struct
from ipaddress import ip_network

WIDE = 65546  # 1.10 in asdot
SET = frozenset({64510, 64511})
# Each prefix's paths, one for each peer.
TABLE = {
    "0.0.0.0/0": [(64496,)],
    "10.1.0.0/16": [(64496, 64501), (64497, 64498, 64501)],
    "10.1.128.0/17": [(64496, 64502, 64502, 64502)],
    "10.3.0.0/16": [(64496, 64498, 64499, 64498, WIDE)],
    "10.4.0.0/24": [(64496, 64504), (64497, 64498, 64503)],
    "10.5.0.0/24": [(64496, SET)],
    "10.6.0.0/16": [(64496, 64506)],
    "2001:db8:1::/48": [(64496, 64501)],
    "2001:db8:2::/47": [(64496, 64502)],
}


def record(kind, subtype, body):
    return struct.pack("!IHHI", 1_700_000_000, kind, subtype, len(body)) + body


def segment(kind, ases, code="I"):
    return struct.pack(f"!BB{len(ases)}{code}", kind, len(ases), *ases)


def segments(path, code="I"):
    sets = [segment(1, sorted(hop), code) for hop in path if hop == SET]
    sequence = [hop for hop in path if hop != SET]
    return b"".join([segment(2, sequence, code)] * bool(sequence) + sets)


def attribute(code, value, extended=False):
    return struct.pack("!BBH" if extended else "!BBB", 0x50 if extended else 0x40, code, len(value)) + value


ORIGIN, NEXT_HOP = attribute(1, b"\0"), attribute(3, bytes([192, 0, 2, 1]))


def attributes(path, extended=False):
    return ORIGIN + attribute(2, segments(path), extended) + NEXT_HOP


def narrow_attributes(path):
    """As a speaker of 16-bit numbers passes them on."""
    narrow = [23456 if hop == WIDE else hop for hop in path]
    as4_path = attribute(17, segments(path[1:])) if WIDE in path else b""
    return ORIGIN + attribute(2, segments(narrow, "H")) + NEXT_HOP + as4_path


def peer_index(first=64496, second=64497):
    peers = struct.pack("!B8xH", 0, first) + struct.pack("!B20xI", 3, second)
    return record(13, 1, struct.pack("!4xH4sH", 4, b"view", 2) + peers)


def rib(prefix, entries, add_path=False):
    """`entries` are each peer's attributes."""
    network = ip_network(prefix)
    body = struct.pack("!IB", 0, network.prefixlen)
    body += network.network_address.packed[: (network.prefixlen + 7) // 8] + len(entries).to_bytes(2)
    for peer, each in enumerate(entries):
        body += struct.pack("!HI", peer, 0) + b"\0\0\0\7" * add_path + len(each).to_bytes(2) + each
    return record(13, (2 if network.version == 4 else 4) + 6 * add_path, body)


def table_dump_v2(add_path=False, extended=False):
    ribs = (
        rib(prefix, [attributes(p, extended) for p in paths], add_path) for prefix, paths in TABLE.items()
    )
    return peer_index() + b"".join(ribs)


def old_entry(prefix, each):
    network = ip_network(prefix)
    address = network.network_address.packed
    body = bytes(4) + address + struct.pack("!BBI", network.prefixlen, 1, 0) + bytes(len(address))
    return record(12, 1 if network.version == 4 else 2, body + struct.pack("!HH", 64496, len(each)) + each)


def table_dump():
    return b"".join(old_entry(prefix, narrow_attributes(p)) for prefix, paths in TABLE.items() for p in paths)


def word(hop, number=str, as_set="{{{}}}"):
    return as_set.format(",".join(map(number, sorted(hop)))) if hop == SET else number(hop)


def listing(line, head="", number=str, as_set="{{{}}}"):
    """A line for each prefix, with several origins as 1_2."""
    lines = []
    for row, (prefix, paths) in enumerate(TABLE.items()):
        origin = "_".join(word(hop, number, as_set) for hop in dict.fromkeys(path[-1] for path in paths))
        address, length = prefix.split("/")
        lines.append(line.format(prefix=prefix, address=address, length=length, origin=origin, row=row + 1))
    return head + "\n".join(lines) + "\n"


def with_paths(line, head=""):
    routes = ((prefix, " ".join(map(word, path))) for prefix, paths in TABLE.items() for path in paths)
    return head + "".join(line.format(prefix=prefix, path=path) + "\n" for prefix, path in routes)


def asdot(number):
    return f"{number >> 16}.{number & 0xFFFF}" if number >> 16 else str(number)


PLAIN = listing("{prefix} {origin}")
_TEXTS_WITH_PATHS = {
    "paths": with_paths("{prefix} {path} i"),
    "paths in a column": with_paths('{prefix},192.0.2.1,100,"{path}"', "prefix,next hop,pref,AS path\n"),
    "bgpdump": with_paths(
        "TABLE_DUMP2|1700000000|B|192.0.2.1|64496|{prefix}|{path}|IGP|192.0.2.1|0|0||NAG||"
    ),
    "route language": with_paths("route {prefix} {path}", "version 1\nclear\n"),
}
_TEXTS = {
    "plain": PLAIN,
    "pfx2as": listing("{address}\t{length}\t{origin}", as_set="{}"),
    "pfx2as with spaces": listing("{address} {length} {origin}", as_set="{}"),
    "pyasn": listing("{prefix}\t{origin}", "; IP-ASN32-DAT file\n; Prefixes      : 9\n; \n"),
    "commas": listing("{prefix}, {origin}"),
    "semicolons": listing("{prefix};{origin};;", "sep=;\nPrefix;Origin AS;;\n;;;\n"),
    "quotes": listing('"{prefix}","{origin}","Level 3, Inc."', '"network","asn","name"\n'),
    "other separators in names": listing("AT&amp;T\tUS,{prefix},{origin}", "name,prefix,asn\n"),
    "numbered rows": listing("{row},{origin},{length},{address},7", ",ASN,Prefix length,IP,peers\n"),
    "origin first": listing("{origin}\t{prefix}"),
    "origin first, with spaces": listing("{origin}   {prefix}"),
    "AS prefixes": listing("{origin},{prefix},24", number="AS{}".format),
    "spaced AS prefixes": listing("{prefix} {origin} Example 4 You", number="as {}".format),
    "asdot": listing("{prefix}\t\t{origin}", number=asdot),
    "comments": listing("  {prefix}  {origin}  # was 64999\n", "# 10.9.0.0/16 1\n% a\n// b\n"),
    "comments behind semicolons": listing("{prefix}\t{origin} ; was 64999"),
    "spaced semicolons": listing("{address} ; {length} ; {origin}"),
    "upper case": PLAIN.upper(),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last newline": PLAIN.rstrip(),
    "BOM": "\ufeff" + PLAIN,
}
MRT = {
    "TABLE_DUMP": table_dump(),
    "TABLE_DUMP_V2": table_dump_v2(),
    "extended lengths": table_dump_v2(extended=True),
    "ADD-PATH": table_dump_v2(add_path=True),
}
WITH_PATHS = MRT | {name: text.encode() for name, text in _TEXTS_WITH_PATHS.items()}
FORMS = {
    **WITH_PATHS,
    **{name: text.encode() for name, text in _TEXTS.items()},
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff\n\r" + PLAIN).encode("utf-16-be"),  # its bytes 4 and 5 spell an MRT type
    "Latin-1": listing("{prefix}\t{origin}\tSociété").encode("latin-1"),
    "gzip": gzip.compress(PLAIN.encode()),
    "bzip2": bz2.compress(table_dump_v2()),
    "xz": lzma.compress(PLAIN.encode("utf-16"), preset=0),
}
