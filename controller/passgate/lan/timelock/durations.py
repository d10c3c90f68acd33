"""Times as long as a puzzle's, in whole milliseconds."""

import re
from fractions import Fraction

from passgate.errors import UserError

_UNITS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1}
_PART = r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*(min|ms|d|h|s)\s*"
LONGEST = 366 * _UNITS["d"]


def parse(name: str, text: str) -> int:
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", text, re.ASCII):
        raise UserError(
            f"{name}: {text!r} is not a time such as 10min or 1h30min; units: {', '.join(_UNITS)}"
        )
    milliseconds = round(sum(Fraction(count) * _UNITS[unit] for count, unit in re.findall(_PART, text)))
    if not 1 <= milliseconds <= LONGEST:
        raise UserError(f"{name}: {text!r} is not from 1ms to {describe(LONGEST)}")
    return milliseconds


def describe(milliseconds: int) -> str:
    """Exact, fit for a file's name, and read by `parse`."""
    text = ""
    for unit, size in _UNITS.items():
        count, milliseconds = divmod(milliseconds, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"
