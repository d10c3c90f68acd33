"""A set of ASes, typed out or in a file."""

import re
from pathlib import Path
from typing import NamedTuple

from passgate.errors import UserError
from passgate.inputs import Input, exists, open_input
from passgate.routefiles import cells

MAX_ASES = 1_000_000


class AsList(NamedTuple):
    ases: frozenset[int]
    warnings: tuple[str, ...] = ()


def parse_as(word: str, option: str) -> int:
    if not (number := cells.as_number(word.strip())):
        raise UserError(f"{option}: {word!r} is not an AS number from 1 to 4294967295")
    return number


def load_ases(text: str, option: str) -> AsList:
    """`text` is a list such as 64500,AS64501, or else the name of a file."""
    words = _words(text)
    numbers = [cells.as_number(word) for word in words]
    if words and all(numbers):
        return AsList(frozenset(filter(None, numbers)))
    if not words or ((any(numbers) or text.isdigit()) and not exists(Path(text))):
        parse_as(words[numbers.index(None)] if words else text, option)
    with open_input(Path(text)) as source:
        return _read(source)


def _read(source: Input) -> AsList:
    ases: set[int] = set()
    column: int | None = None
    width, thousands = 0, cells.Thousands()
    skipped, first_skipped = 0, ""
    for number, raw in enumerate(source.lines(), 1):
        if not (line := cells.uncommented(raw)):
            continue
        row = min(cells.splits(line), key=lambda split: len(split) != width)
        chosen = row if column is None else row[column : column + 1]
        if found := _ases_in(chosen):
            ases.update(found)
            if len(ases) > MAX_ASES:
                raise UserError(f"{source.name} has more than the limit of {MAX_ASES} ASes")
            for cell in chosen:
                thousands.see(cell)
        elif (titled := cells.column(row, cells.AS_TITLES)) is not None:
            column, width = titled if len(row) > 1 else None, len(row)
        else:
            skipped += 1
            first_skipped = first_skipped or f"line {number} ({cells.excerpt(line)})"
    if not ases:
        raise UserError(f"{source.name} holds no AS numbers" + (f"; see {first_skipped}" if skipped else ""))
    warnings = [f"{source.name}: skipped {skipped}, first {first_skipped}"] if skipped else []
    warnings += thousands.warnings(source.name)
    if source.truncated:
        warnings.append(f"{source.name} is truncated; used the {len(ases)} ASes before the cut")
    return AsList(frozenset(ases), tuple(warnings))


def _ases_in(row: list[str]) -> list[int]:
    """All of a row of ASes, or the one AS among other words."""
    words = _words(" ".join(row))
    numbers = [cells.as_number(word) or 0 for word in words]
    if all(numbers):
        return numbers
    if whole_cells := [number for cell in row if (number := cells.as_number(cell))]:
        return whole_cells if len(whole_cells) == 1 else []
    # As in "AS3356 Level 3".
    return numbers[:1] if numbers[0] and not cells.is_meant_as_number(words[1]) else []


def _words(text: str) -> list[str]:
    return [word for part in cells.split_words(text) for word in re.split(r"[,;]+", part)]
