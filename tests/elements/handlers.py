"""Reads every handler that there is, for the tests that look for secrets in them."""

import contextlib
import re
from pathlib import Path

from passgate.dataplane.controlsocket import HandlerError

SOURCES = "".join(path.read_text() for path in (Path(__file__).parents[2] / "elements").glob("*.cc"))


def read_everything(control, elements):
    """Upstream engines list their handlers, and add some of their own. Ours are named in the sources."""
    values = {}

    def read(name):
        with contextlib.suppress(HandlerError):
            values[name] = control.read(name)
        return values.get(name, "")

    for name in ("config", "flatconfig"):
        read(name)
    for element in elements:
        listed = re.findall(r"^(\S+)\s+r", read(f"{element}.handlers"), re.MULTILINE)
        for handler in {"config", *listed, *re.findall(r'_handler\(\s*"(\w+)"', SOURCES)}:
            read(f"{element}.{handler}")
    return values
