"""Quantities as people type them. Each parser's error starts with the name that it is given."""

import re
from datetime import timedelta

from passgate.errors import UserError

MICROSECOND = timedelta(microseconds=1)
MILLISECOND = timedelta(milliseconds=1)

_QUANTITY = re.compile(
    r"\s*((?:\d{1,3}(?:,\d{3}){1,6}|\d{1,20}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)\s*(\S*)\s*"
)
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_PACKET_RATES = {prefix + unit: size for prefix, size in _PREFIXES.items() for unit in ("", "pps", "p/s")}
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "\N{GREEK SMALL LETTER MU}s": 1}


def _parse(name: str, text: str, units: dict[str, float], expected: str) -> float:
    found = _QUANTITY.fullmatch(text.casefold())
    if not found or found[2] not in units:
        raise UserError(f"{name}: {text!r} is not {expected}")
    return float(found[1].replace(",", "")) * units[found[2]]


def parse_packet_rate(name: str, text: str) -> int:
    return round(_parse(name, text, _PACKET_RATES, "a number of packets per second, such as 14.88M"))


def parse_count(name: str, text: str) -> int:
    count = _parse(name, text, {"": 1}, "a whole number")
    if not count.is_integer():
        raise UserError(f"{name}: {text!r} is not a whole number")
    return int(count)


def parse_share(name: str, text: str) -> float:
    return _parse(name, text, {"": 1, "%": 1e-2, "ppm": 1e-6}, "a share such as 5e-6 or 0.1%")


def parse_duration(name: str, text: str) -> timedelta:
    microseconds = _parse(name, text, _MICROSECONDS, "a time with a unit (s, ms or us), such as 100ms")
    try:
        return round(microseconds) * MICROSECOND
    except OverflowError:
        raise UserError(f"{name}: {text!r} is too long") from None


def duration_text(duration: timedelta) -> str:
    """Exact, and in a form that the elements read."""
    return f"{duration // MICROSECOND}us" if duration % MILLISECOND else f"{duration // MILLISECOND}ms"
