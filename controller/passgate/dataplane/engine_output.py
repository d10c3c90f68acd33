"""Reads what a Click engine prints: its error messages, and the handlers it reports at exit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from passgate.bundle import CONFIGS
from passgate.errors import UserError
from passgate.inputs import read_text

PLACE = re.compile(r"^(.+?:\d+): (.*)")
_MAX_CONFIG_BYTES = 16 << 20
_CONTEXT = re.compile(r"^While \w+ (?:package )?'(.*)':$")
_WARNING = re.compile(r"^warning\b", re.IGNORECASE)
# Upstream engines report these and then exit with status 0, although packets were lost.
_LOST_PACKETS = re.compile(r"^(ToDump\(.*\): .*|.*bad packet header; giving up)$", re.MULTILINE)


def error_line(stderr: str, config: Path) -> str:
    """Turns an engine's stderr into `FILE:LINE: cause`, or `FILE: cause` where the engine names no line.

    Only the first error is kept, because the later ones mostly follow from it.
    """
    for head, *details in _messages(stderr):
        place, text = found.groups() if (found := PLACE.match(head)) else (str(config), head)
        if context := _CONTEXT.match(text):
            if causes := [detail for detail in details if not _WARNING.match(detail)]:
                return f"{_users_place(place, context[1], config)}: {context[1]}: {causes[0]}"
        elif not _WARNING.match(text):
            return (
                f"{_users_place(place, text.partition(' ')[0], config)}: {text.removeprefix(f'{config}: ')}"
            )
    return f"{config}: the engine stopped without a message"


def _users_place(place: str, element: str, config: Path) -> str:
    """An element inside a shipped library got its wrong argument from the compound that the user declared."""
    library = Path(place.rpartition(":")[0])
    if library.resolve() != (CONFIGS / library.name).resolve() or "/" not in element:
        return place
    declaration = re.compile(rf"(?<![\w/@]){re.escape(element.partition('/')[0])}\s*::")
    lines = config_lines(config)
    found = (number for number, line in enumerate(lines, 1) if declaration.search(line.partition("//")[0]))
    return f"{config}:{number}" if (number := next(found, None)) else place


def config_lines(config: Path) -> list[str]:
    """For finding a mistake's line. A pipe has been read already, and gives none."""
    with suppress(UserError):
        return read_text(config, _MAX_CONFIG_BYTES).split("\n") if config.is_file() else []
    return []


def _messages(stderr: str) -> list[list[str]]:
    """Groups each line with the indented lines under it."""
    messages: list[list[str]] = []
    for line in filter(str.strip, stderr.splitlines()):
        # An indented line may have a file's name in front of its indent.
        if messages and (line[0].isspace() or ":   " in line):
            messages[-1].append(line.strip().replace(":   ", ": ", 1))
        else:
            messages.append([line.strip()])
    return messages


def lost_packets(stderr: str) -> str | None:
    """The message, if there is one, that says that a capture was not wholly read or written."""
    found = _LOST_PACKETS.search(stderr)
    return found[1].strip() if found else None


def handler_values(stdout: str, handlers: Sequence[str]) -> dict[str, str]:
    """The value of each handler that was given with `-h`, without its last newline."""
    if len(handlers) == 1:  # a lone value has no heading
        return {handlers[0]: stdout.removesuffix("\n")}
    sections = "".join(rf"{re.escape(handler)}:\n(.*?)\n" for handler in handlers)
    found = re.search(sections + r"\Z", stdout, re.DOTALL)
    if not found:
        raise ValueError("the engine did not print every handler")
    return {name: value.removesuffix("\n") for name, value in zip(handlers, found.groups(), strict=True)}
