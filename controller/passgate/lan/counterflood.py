"""Turns the settings of `--counter-flooding` into Click text. The element checks their values."""

import math
import re
from collections.abc import Mapping

from passgate.errors import UserError

LIBRARY = "counter-flooding.click"
NAMES = ("verify", "period", "duration", "rate", "threshold", "digests", "discipline", "flood")

_DEFAULT_CHECKS = 2000  # CLLState's
_DEFAULTS = {"verify": "50", "period": "55ms"}
_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6}


def settings_text(settings: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in settings.items())


def element(settings: Mapping[str, str], mtu: int) -> str:
    arguments = [f"{name.upper()} {value}" for name, value in {"mtu": str(mtu), **settings}.items()]
    return f"CounterFlooding({', '.join(arguments)})"


def stage(text: str, mtu: int) -> str:
    """The element, for a wire with this MTU. It needs LIBRARY."""
    return element(_parse(text), mtu)


def checks(text: str) -> int:
    """CLLState's CHECKS. It lets a tenth of a second's checks come at once, and must not refuse a winner."""
    settings = _DEFAULTS | _parse(text)
    period = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)(s|ms|us)", settings["period"])
    if not (settings["verify"].isdigit() and period and float(period[1]) > 0):
        raise UserError("--counter-flooding: verify is a number, and period a time such as 55ms")
    # Twice, since the period in which an attack is noticed may already have had its checks.
    per_period = 2 * int(settings["verify"])
    return max(
        _DEFAULT_CHECKS, 10 * per_period, math.ceil(per_period / float(period[1]) / _SECONDS[period[2]])
    )


def _parse(text: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    for item in [] if text.strip() == "default" else text.split(","):
        found = re.fullmatch(r"\s*(\w+)\s*=\s*([\w.]{1,20})\s*", item, re.ASCII)
        if not found:
            raise UserError(
                f"--counter-flooding: {item!r} is not NAME=VALUE; give `default`, or a plan's settings"
            )
        name = found[1].lower()
        if name not in NAMES:
            raise UserError(
                f"--counter-flooding: there is no setting {name!r}; there are: {', '.join(NAMES)}"
            )
        if name in settings:
            raise UserError(f"--counter-flooding: {name} is given twice")
        settings[name] = found[2]
    return settings
