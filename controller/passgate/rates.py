"""Rates as the TOML files write them."""

import re

_UNITS = {"kbps": 10**3, "Mbps": 10**6, "Gbps": 10**9}
_RATE = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]+)?) ?({'|'.join(_UNITS)})")


def bits_per_second(rate: object) -> int:
    """Takes a whole number, or text with a unit. Each file sets its own bounds."""
    if type(rate) is int:
        return rate
    if isinstance(rate, str) and (match := _RATE.fullmatch(rate)):
        return round(float(match[1]) * _UNITS[match[2]])
    raise ValueError(f'{rate!r} is not a rate: write it like "500kbps", "10Mbps" or "1Gbps"')
