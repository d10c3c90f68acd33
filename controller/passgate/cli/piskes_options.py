"""What the commands of `passgate piskes` share."""

import re
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.wire.piskes.hierarchy import Host

_Value = TypeVar("_Value")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Servers = Annotated[
    list[str],
    typer.Option(
        "--key-server",
        metavar="ADDRESS[:PORT]",
        envvar="PASSGATE_KEY_SERVER",
        help="A key server of this host's AS, of the peer's IP version. Repeat it for more.",
    ),
]
Trust = Annotated[
    Path,
    typer.Option(metavar="CA.pem", envvar="PASSGATE_TRUST", help="The certificate of the key servers' CA."),
]
Source = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The local address to connect from.")]


def parsed(option: str, parse: Callable[[str], _Value], text: str) -> _Value:
    try:
        return parse(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def parse_address(option: str, text: str | None) -> "Host | None":
    from passgate.wire.piskes.hierarchy import unmapped

    return None if text is None else unmapped(parsed(option, ip_address, text))


def parse_asn(text: str) -> int:
    match = re.fullmatch(r"(?:AS)?([0-9]{1,10})", text, re.IGNORECASE)
    if not match or not 0 < int(match[1]) < 2**32:
        raise ValueError(f"{text!r} is not an AS number from 1 to {2**32 - 1}")
    return int(match[1])


def start_log() -> None:
    import logging

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
