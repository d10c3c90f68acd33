"""Routes as text: pfx2as, pyasn, plain lists, bgpdump's lines, and the elements' own route language."""

import re
import socket
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from passgate.inputs import Input
from passgate.memo import Memo
from passgate.routefiles import cells
from passgate.routefiles.table import Hop, Hops, Table

MAX_LINE = 16384  # characters; a longer one is odd

# Nearly every line of a large file is one of these, and needs no splitting into cells.
_SIMPLE = re.compile(r"([0-9a-f.:]+)[/\t]([0-9]{1,3})[\t ,;]([0-9]{1,10})\n")
_ADDRESS = re.compile(r"([0-9]+(?:\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)(?:/(\S*))?")
_LENGTH = re.compile(r"/?([0-9]{1,3})")
_PREAMBLE = (["version", "1"], ["clear"])
_PATH_ENDINGS = ("i", "e", "?", "shared")
_BGPDUMP_PATHS = {"TABLE_DUMP": 6, "TABLE_DUMP2": 6, "TABLE_DUMP2_AP": 7}  # the prefix is in cell 5
_CONFEDERATION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")  # its segments, as bgpdump writes them
_BETWEEN_NUMBERS = re.compile(r"(?i)(?<=[0-9]) *([,;]) *(?=(?:ASN? ?)?[0-9](?![0-9a-f.]*[/:]))")

_PREFIX_TITLES = re.compile(r"(ip(v[46])?)?(prefix|network|net|cidr|route|subnet|address)(es|s)?|ip")
_LENGTH_TITLES = re.compile(r"(prefix|mask)?(length|len)|mask|bits")
_PATH_TITLES = re.compile(r"(as)?path")


class _OddLineError(Exception):
    """Its argument is the cause under which the line is counted."""


class _Columns(NamedTuple):
    width: int
    prefix: int
    length: int | None
    origin: int
    has_others: bool  # columns that could pass for the origin's

    @property
    def allows_simple(self) -> bool:
        """Whether a prefix and one number can only be a prefix and its origin."""
        beside = self.origin == (1 if self.length is None else 2)
        return self.prefix == 0 and self.length != 2 and (beside or not self.has_others)


class _Row(NamedTuple):
    prefix: str
    length: str | None  # if it is not part of the prefix
    origin: str  # or a whole path
    shared: bool = False


def read_text(source: Input, table: Table) -> None:
    columns: _Columns | None = None
    may_be_simple, thousands = True, cells.Thousands()
    for number, line in enumerate(source.lines(), 1):
        try:
            if may_be_simple and (simple := _SIMPLE.fullmatch(line)):
                table.add(*_prefix(simple[1], simple[2]), _PATHS[simple[3]])
                if not thousands.ruled_out:
                    thousands.see(simple[3])
            elif not (line := cells.uncommented(line)) or line.split() in _PREAMBLE:
                continue
            elif len(line) > MAX_LINE:
                raise _OddLineError("too_long")
            elif row := _row(line, columns):
                address, slash, length = row.prefix.partition("/")
                prefix = _prefix(address, length if slash else row.length or "")
                table.add(*prefix, _PATHS[row.origin], row.shared)
                thousands.see(row.origin)
            elif header := _header(line):
                columns, may_be_simple = header, header.allows_simple
            else:
                raise _OddLineError("no_prefix")
        except _OddLineError as odd:
            table.skip(odd.args[0], f"line {number} ({cells.excerpt(line)})")
    table.doubts += thousands.warnings(table.name)


def _header(line: str) -> _Columns | None:
    words = cells.split_words(line)
    for titles in (*cells.splits(line), words):
        prefix, origin = cells.column(titles, _PREFIX_TITLES), cells.column(titles, _PATH_TITLES)
        if origin is None:
            origin = cells.column(titles, cells.AS_TITLES)
        if prefix is not None and origin is not None:
            length = cells.column(titles, _LENGTH_TITLES)
            # Where blanks align the titles, one may be several words, and their number says nothing.
            aligned = titles is words or "\t\t" in line
            has_others = not aligned and len(titles) > 2 + (length is not None)
            return _Columns(len(titles), prefix, length, origin, has_others)
    return None


def _row(line: str, columns: _Columns | None) -> _Row | None:
    """None if no cell or word is an address."""
    if line.startswith("route "):
        return _from_words(line.split()[1:]) or _Row("", None, "")
    if line.startswith("BGP4MP"):
        raise _OddLineError("update")
    for row in cells.splits(line):
        if row[0] in _BGPDUMP_PATHS and len(row) > 7:
            return _from_bgpdump(row)
        if found := _from_columns(row, columns):
            return found
        filled = [cell for cell in row if cell] if "\t" in line else row  # several tabs may only align
        if found := _from_cells(filled):
            # A row of another width than the header's must still have its origin in that column.
            if columns and columns.has_others and [found.origin] != filled[columns.origin :][:1]:
                raise _OddLineError("bad_origin")
            return found
    words = cells.split_words(_BETWEEN_NUMBERS.sub(r"\1", line))  # "1, 2" is no path
    return _from_columns(words, columns) or _from_words(words)


def _from_bgpdump(row: Sequence[str]) -> _Row:
    """As in MRT, an empty path starts in the peer's AS, if it has one."""
    path = _CONFEDERATION.sub("", row[_BGPDUMP_PATHS[row[0]]]).strip()
    return _Row(row[5], None, path or ("local" if row[4] == "0" else row[4]))


def _from_columns(row: Sequence[str], columns: _Columns | None) -> _Row | None:
    if not columns or len(row) != columns.width or not _ADDRESS.fullmatch(row[columns.prefix]):
        return None
    if columns.length is None and "/" not in row[columns.prefix]:
        return None
    return _Row(
        row[columns.prefix], None if columns.length is None else row[columns.length], row[columns.origin]
    )


def _from_cells(row: Sequence[str]) -> _Row | None:
    """Without a header, the origin lies beside the prefix, and no other cell may look like one."""
    if not (parts := _around_prefix(row)):
        return None
    before, prefix, length, after = parts
    if after and "/" in after[0] and _ADDRESS.fullmatch(after[0]):  # to take one would lose the others
        raise _OddLineError("ambiguous")
    candidates = [cell for cell in (*before, *after) if _is_origin(cell)]
    labelled = [cell for cell in candidates if cell.lstrip("{").upper().startswith("AS")]
    if len(labelled) == 1:
        return _Row(prefix, length, labelled[0])
    if len(candidates) > 1:
        raise _OddLineError("ambiguous")
    return _Row(prefix, length, next(filter(None, (*after[:1], *before[-1:])), ""))


def _from_words(words: Sequence[str]) -> _Row | None:
    """Several ASes behind the prefix are a path, and words behind one AS are its name."""
    if not (parts := _around_prefix(words)):
        return None
    before, prefix, length, after = parts
    if before:
        return _from_cells(words)
    count = next((at for at, word in enumerate(after) if not _is_origin(word)), len(after))
    rest = after[count:]
    if rest and (
        cells.is_meant_as_number(rest[0]) or (count > 1 and (len(rest) > 1 or rest[0] not in _PATH_ENDINGS))
    ):
        raise _OddLineError("bad_origin")
    return _Row(prefix, length, " ".join(after[:count]), rest == ["shared"])


def _around_prefix(row: Sequence[str]) -> tuple[list[str], str, str | None, list[str]] | None:
    """What comes before the prefix, the prefix, any length in a cell of its own, and what follows."""
    for at, cell in enumerate(row):
        if _ADDRESS.fullmatch(cell):
            after = list(row[at + 1 :])
            length = after.pop(0) if after and "/" not in cell else None
            return list(row[:at]), cell, length, after
    return None


def _prefix(text: str, length_text: str) -> tuple[bytes, int]:
    try:
        address = socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except (OSError, ValueError):
        raise _OddLineError("bad_prefix") from None
    host_bits = 8 * len(address) - (length := _length(length_text))
    if host_bits < 0:
        raise _OddLineError("bad_prefix")
    # 10.1.0.0/8 is likelier a slip for /16 than a claim to all of 10/8.
    if int.from_bytes(address) & (1 << host_bits) - 1:
        raise _OddLineError("host_bits")
    return address, length


@lru_cache(256)
def _length(text: str) -> int:
    if not (match := _LENGTH.fullmatch(text)):
        raise _OddLineError("bad_prefix")
    return int(match[1])


def _is_origin(text: str) -> bool:
    try:
        return bool(_PATHS[text])
    except _OddLineError:
        return False


def _paths(text: str) -> tuple[Hops, ...]:
    """`1_2` is two origins, `1 2` a path, and `{1,2}` or `1,2` an AS_SET."""
    if text == "local":
        return ((),)
    text = re.sub(r"(?:(?<! ) +)?[,+] *", cells.SET_JOINER, text) if "," in text else text
    text = re.sub(r"(?<! ) +[ie?]$", "", text)  # as a router ends a path
    paths = tuple(tuple(map(_hop, path.split())) for path in text.split("_"))
    if not all(paths):
        raise _OddLineError("bad_origin")
    return paths


def _hop(word: str) -> Hop:
    if number := cells.as_number(word):
        return number
    members = word[1:-1] if word[0] + word[-1] == "{}" else word
    numbers = frozenset(cells.as_number(member) or 0 for member in members.split(cells.SET_JOINER))
    if 0 in numbers:
        raise _OddLineError("bad_origin")
    return numbers


_PATHS = Memo(_paths, len, 8 << 20)
