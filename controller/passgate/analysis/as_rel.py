"""Reads CAIDA's AS relationship files: `PROVIDER|CUSTOMER|-1` and `PEER|PEER|0`. Serial 2 adds a source."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from passgate.analysis.as_graph import AsGraph, require_room
from passgate.errors import UserError
from passgate.inputs import open_input

_TRANSIT, _PEERING, _REVERSED_TRANSIT = "-1", "0", "1"
# None of these can stand for a network in BGP (RFCs 7607, 6793 and 7300).
_RESERVED = {0, 23456, 2**32 - 1}

_NUMBER = r"(?:AS)?([0-9]{1,10})"
# A spreadsheet leaves other separators, and quotes. A line keeps to one separator.
_LINE = re.compile(
    rf"""["']? {_NUMBER} ["']? (?: \s* ([|,;]) \s* | \s+ )
        ["']? {_NUMBER} ["']? (?(2) \s* \2 \s* | \s+ )
        ["']? (-?[0-9]+) (?: ["'|,;\#\s] | $ )""",
    re.IGNORECASE | re.VERBOSE,
)
_BLANK_OR_COMMENT = re.compile(r"""["'|,;\s]*(?:#|$)""")


@dataclass
class AsRelFile:
    name: str
    graph: AsGraph = field(default_factory=AsGraph)
    skipped: Counter[str] = field(default_factory=Counter)  # lines, by reason
    first_skipped: int | None = None  # a line number
    truncated: bool = False


def parse_asn(text: str) -> int | None:
    """Takes 64500 or AS64500. Not asdot: CAIDA never writes it, and a spreadsheet's 64.500 looks like it."""
    match = re.fullmatch(_NUMBER, text, re.IGNORECASE)
    return int(match[1]) if match and int(match[1]) < 2**32 and int(match[1]) not in _RESERVED else None


def read_as_rel(path: Path) -> AsRelFile:
    """Where two lines give one pair of ASes, the first counts."""
    codes: Counter[str] = Counter()
    asn = lru_cache(1 << 18)(parse_asn)  # each AS is on many lines
    links = 0
    with open_input(path) as source:
        result = AsRelFile(source.name)
        for number, line in enumerate(source.lines(), 1):
            if match := _LINE.match(line.strip()):
                one, _, other, code = match.groups()
                if code in (_TRANSIT, _REVERSED_TRANSIT):
                    codes[code] += 1
                reason = _add(result.graph, asn(one), asn(other), code)
                links += not reason
                require_room(result.name, len(result.graph.ases), links)
            else:
                reason = None if _BLANK_OR_COMMENT.match(line) else "unreadable"
            if reason:
                result.skipped[reason] += 1
                result.first_skipped = result.first_skipped or number
        result.truncated = source.truncated
    # Files that write each link both ways differ on which end -1 names, and a guess could invert the graph.
    if 2 * codes[_REVERSED_TRANSIT] > codes[_TRANSIT] and codes[_REVERSED_TRANSIT] > 1:
        raise UserError(
            f"{result.name} uses the relationship 1, so it is not of serial 1 or 2: "
            "write each link once, as PROVIDER|CUSTOMER|-1 or PEER|PEER|0"
        )
    if not result.graph.ases:
        raise UserError(f"{result.name} has no line like PROVIDER|CUSTOMER|-1 or PEER|PEER|0")
    return result


def _add(graph: AsGraph, one: int | None, other: int | None, code: str) -> str | None:
    """Returns why the link was left out, if it was."""
    if one is None or other is None:
        return "bad_as_number"
    if code not in (_TRANSIT, _PEERING):
        return "unknown_relationship"
    if one == other:
        return "self_link"
    if graph.linked(one, other):
        same = graph.customers if code == _TRANSIT else graph.peers
        return "duplicate" if other in same[one] else "conflict"
    if code == _TRANSIT:
        graph.add_transit(one, other)
    else:
        graph.add_peering(one, other)
    return None
