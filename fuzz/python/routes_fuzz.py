"""Route files, lists of ASes, AS relationships and traceroutes, plain and compressed."""

import gzip
import json
from collections import Counter

from fuzz.python.inputs import file_of, from_tests
from fuzz.python.parsers import Parsers
from passgate.analysis import atlas
from passgate.analysis.graph_files import read_graph
from passgate.errors import UserError
from passgate.routefiles.as_list import load_ases
from passgate.routefiles.load import load_routes
from passgate.routefiles.summary import summarise

PARSERS = Parsers()
_AS_LISTS = b"64500\nAS64501, 1.10 # two\n", b'name;ASN\n"Example 4";64.500\n', b"AS3356 Level 3\n{1,2}\n"
_RELATIONSHIPS = b"# serial 2\n1|2|-1|bgp\n2|3|0|mlp\n1|3|-1\n", b'"AS1","AS2","-1"\n2\t3\t0\n3;1;1\n'


@PARSERS.add(lambda: from_tests("routefiles.forms").FORMS.values(), UserError)
def routes(data: bytes) -> None:
    table = load_routes(file_of(data))
    summary = summarise(table)
    assert summary.prefixes_by_kind["ipv4"] + summary.prefixes_by_kind["ipv6"] == len(table) > 0
    assert all(0 < asn < 2**32 for asn in table.origins())
    for address in (b"\x0a\1\x80\1", b"\x0a\4\0\1", bytes.fromhex("20010db80001") + bytes(10)):
        if entry := table.lookup(address):
            assert int(entry.prefix[0]) <= int.from_bytes(address) <= int(entry.prefix[-1])
    table.warnings()


@PARSERS.add(lambda: _AS_LISTS, UserError)
def as_list(data: bytes) -> None:
    ases = load_ases(str(file_of(data)), "--upgraded").ases
    assert 0 < min(ases) <= max(ases) < 2**32


@PARSERS.add(lambda: [*_RELATIONSHIPS, *from_tests("routefiles.forms").MRT.values()], UserError)
def as_graph(data: bytes) -> None:
    read = read_graph(file_of(data))
    assert read.facts()["ases"] > 1
    assert not any(read.graph.linked(asn, asn) for asn in read.graph.ases)


def _traceroutes() -> list[bytes]:
    made = [from_tests("support.traceroutes").traceroute(1, 9, "1.1 *", "2.1", family=it) for it in (4, 6)]
    texts = json.dumps(made), "\n".join(map(json.dumps, made)), json.dumps({"results": made}, indent=1)
    return [*(text.encode() for text in texts), gzip.compress(texts[0].encode(), mtime=0)]


@PARSERS.add(_traceroutes, UserError)
def traceroutes(data: bytes) -> None:
    reader = atlas.Reader()
    found = list(reader.read(file_of(data)))
    assert len(found) + reader.skipped.total() == reader.records
    assert all(len(it.hops(Counter())) <= atlas.MOST_HOPS for it in found)
