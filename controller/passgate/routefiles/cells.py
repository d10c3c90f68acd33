"""What lists of routes and of ASes share: comments, separators, quotes, and ways to write an AS."""

import csv
import re
from collections.abc import Iterator, Sequence

_COMMENT = re.compile(r"^\s*([;%!]|//|sep=.$).*|(^|\s)#.*")
_ENDS_A_NUMBER = re.compile(r"[0-9][\s,]")
_SEPARATORS = "\t;|,"
_BRACES = re.compile(r"\{[^{}]*\}")
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_LABEL = re.compile(r"(?i)(?<![a-z])(ASN?) +(?=[0-9])")
_AS_NUMBER = re.compile(r"(?i)(?:ASN?-?)?([0-9]{1,10})(?:\.([0-9]{1,5}))?")
_HIGHEST_GIVEN = 9  # registries have given out no 32-bit number from 10.0 up

SET_JOINER = "+"  # stands for the commas between braces, which separate no cells
AS_TITLES = re.compile(r"(origin)?(asn?|autonomoussystem)(n?umber|num|no)?s?|origins?")


class Thousands:
    """64,501 is a set, 64.501 asdot and 64 501 a path, unless a spreadsheet has grouped the digits.

    It has not if some number of the file has four digits in a row.
    """

    def __init__(self) -> None:
        self.ruled_out = False
        self._example = ""

    def see(self, cell: str) -> None:
        self.ruled_out = self.ruled_out or bool(re.search(r"[0-9]{4}", cell))
        if not self.ruled_out and re.fullmatch(r"[1-9][0-9]{0,2}([,. \u202f][0-9]{3})+", cell):
            self._example = self._example or cell

    def warnings(self, name: str) -> list[str]:
        if self.ruled_out or not self._example:
            return []
        return [
            f"{name}: {self._example!r} was not read as a number in thousands; if it is, ungroup the digits"
        ]


def uncommented(line: str) -> str:
    """The line without its comment, or "" if no cell holds anything."""
    line = _COMMENT.sub("", line.replace("\ufeff", "").replace("\xa0", " ").rstrip("\n"))
    if ";" in line:
        head = line.partition(";")[0]
        # Behind two numbers and a blank, a semicolon is no separator.
        if (
            (bare := head.rstrip()) != head
            and bare.endswith((*"0123456789", "}"))
            and _ENDS_A_NUMBER.search(bare)
        ):
            line = bare
    return line if line.strip(f' "\0\x1a{_SEPARATORS}') else ""


def splits(line: str) -> Iterator[list[str]]:
    """The cells by each separator that the line has, the earliest first. Empty cells keep their places."""
    line = _normal(line)
    bare = _QUOTED.sub("", line).strip()
    for separator in sorted(filter(bare.__contains__, _SEPARATORS), key=bare.index) or ",":
        try:
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:  # a cell of absurd size
            row = [line]
        yield [cell.strip().strip("'") for cell in row]


def split_words(line: str) -> list[str]:
    return [bare for word in _normal(line).split() if (bare := word.strip("\"',;"))]


def column(cells: Sequence[str], titles: re.Pattern[str]) -> int | None:
    """The first cell with one of these titles, whatever its case, spaces and punctuation."""
    plain = (re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in cells)
    return next((at for at, cell in enumerate(plain) if titles.fullmatch(cell)), None)


def as_number(word: str) -> int | None:
    """Reads 64500, AS64500, and asdot such as 1.10."""
    if not (match := _AS_NUMBER.fullmatch(word)):
        return None
    number = int(match[1])
    if match[2]:
        low = int(match[2])
        # A spreadsheet's 13335.0 must not pass for asdot.
        if low > 0xFFFF or (low == 0 and number > _HIGHEST_GIVEN):
            return None
        number = number << 16 | low
    return number if 0 < number < 1 << 32 else None


def is_meant_as_number(word: str) -> bool:
    """Tells a wrong AS number, or a wrong set, from a name."""
    return bool(re.match(r"(?i)\{|(ASN?)?-?[0-9]", word))


def excerpt(line: str) -> str:
    return ascii(line.strip()[:50])


def _normal(line: str) -> str:
    line = _SPACED_LABEL.sub(r"\1", line)
    return _BRACES.sub(lambda m: "{" + SET_JOINER.join(re.findall(r"[^\s,;{}]+", m[0])) + "}", line)
