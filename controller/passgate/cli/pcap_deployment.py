"""The options with which `pcap audit` and `pcap explain` describe a deployment."""

import re
from dataclasses import replace
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from passgate.cli.reporting import warn
from passgate.cli.routes import load
from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.dataplane.pcap.deployment import Deployment


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, readable=False, rich_help_panel="A deployment")


_ROUTES = _option("--routes", "FILE", "A routing table, as `passgate routes` reads it.")
_OUR_AS = _option("--as", "N", "The AS at whose border the capture was taken.")
_UPGRADED = _option(
    "--upgraded", "FILE|LIST", "The other ASes that run Passport: a file, A,B,C, all or none."
)

Routes = Annotated[Path, _ROUTES]
MaybeRoutes = Annotated[Path | None, _ROUTES]
OurAs = Annotated[str, _OUR_AS]
MaybeOurAs = Annotated[str | None, _OUR_AS]
Upgraded = Annotated[str, _UPGRADED]
MaybeUpgraded = Annotated[str | None, _UPGRADED]
AsCaptured = Annotated[
    bool, _option("--as-captured", None, "Assume no stamps: what if every upgraded source were forged?")
]
Neighbor = Annotated[str | None, _option("--neighbor", "N", "With --seed, the AS at the link's other end.")]
InboundOnly = Annotated[bool, _option("--inbound", None, "Every packet arrives, whatever its source.")]
RouterMac = Annotated[
    str | None, _option("--router-mac", "MAC", "Frames from this Ethernet address leave; all others arrive.")
]
Links = Annotated[list[str] | None, _option("--link", "PREFIX", "The link's own subnet; may be repeated.")]
Customers = Annotated[
    list[str] | None, _option("--customer", "PREFIX", "Space of ours behind the link; may be repeated.")
]
Pad = Annotated[
    bool, _option("--pad", None, "Fill up what the snap length cut off, in place of skipping it.")
]


class Options(NamedTuple):
    as_captured: bool
    neighbor: str | None
    inbound: bool
    router_mac: str | None
    link: list[str] | None
    customer: list[str] | None
    pad: bool


def deployment(
    capture: Path, routes: Path, our_as: str, upgraded: str, seed: int | None, options: Options
) -> "tuple[Deployment, str]":
    """Also gives words for a heading. A large table is slow to read, so all else is checked first."""
    from passgate.dataplane.pcap.deployment import Assumptions, Deployment
    from passgate.inputs import exists, open_bytes
    from passgate.routefiles.as_list import AsList, load_ases, parse_as

    as_captured, neighbor, inbound, router_mac, link, customer, pad = options
    if [str(capture), str(routes), upgraded].count("-") > 1:
        raise UserError("only one of IN, --routes and --upgraded can be standard input")
    if inbound and router_mac:
        raise UserError("--inbound and --router-mac both give the packets' direction: choose one")
    given = Assumptions(
        parse_as(our_as, "--as"),
        frozenset(),
        as_captured=as_captured,
        seed=seed,
        neighbor=None if neighbor is None else parse_as(neighbor, "--neighbor"),
        inbound_only=inbound,
        router_mac=None if router_mac is None else _ethernet_address(router_mac),
        link=_networks(link, "--link"),
        customer=_networks(customer, "--customer"),
        pad=pad,
    )
    listed = AsList(frozenset()) if upgraded in ("all", "none") else load_ases(upgraded, "--upgraded")
    for warning in listed.warnings:
        warn(warning)
    if not exists(capture):  # to open a named pipe twice would end its writer
        with open_bytes(capture):
            pass
    table = load(routes)
    ases = (frozenset(table.origins()) if upgraded == "all" else listed.ases) - {given.asn}
    others = "1 other AS" if len(ases) == 1 else f"{len(ases)} other ASes"
    place = f"at the border of AS {given.asn}, with {others} upgraded"
    return Deployment(table, replace(given, upgraded=ases)), place


def _ethernet_address(text: str) -> bytes:
    digits = re.sub(r"[:.-]", "", text)
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        raise UserError(f"--router-mac: {text!r} is not an Ethernet address such as 02:00:00:00:00:01")
    return bytes.fromhex(digits)


def _networks(texts: list[str] | None, option: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        words = [word for text in texts or () for word in text.replace(",", " ").split()]
        return tuple(ip_network(word, strict=False) for word in words)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None
