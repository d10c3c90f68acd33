"""`passgate routes`: what a routing table holds."""

import json
from dataclasses import asdict
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.cli.reporting import AsJson, print_counts, warn
from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.routefiles.summary import Spread
    from passgate.routefiles.table import Entry, Table

app = typer.Typer(
    no_args_is_help=True,
    help="Read routing tables: MRT, pfx2as, pyasn, and lists of prefixes and ASes.",
    epilog="Example: passgate routes lookup rib.bz2 192.0.2.1",
)

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", readable=False, help="An MRT table or a list, compressed or not; - is standard input."
    ),
]

_KINDS = {
    "ipv4": "IPv4",
    "ipv6": "IPv6",
    "shared": "several origins",
    "as_set": "ending in an AS_SET",
    "local": "local",
    "default": "default routes",
}


@app.command(epilog="Example: passgate routes summary rib.bz2 --json")
def summary(file: File, as_json: AsJson = False) -> None:
    """Count prefixes, origins and odd records, and give path lengths with the header overhead they imply."""
    from passgate.routefiles.summary import summarise

    found = summarise(load(file))
    if as_json:
        print(json.dumps(asdict(found)))
        return
    kinds = {title: found.prefixes_by_kind[kind] for kind, title in _KINDS.items()}
    _print_count("Prefixes", found.prefixes, kinds)
    _print_count("Origins", found.origins, {})
    _print_count("Skipped", found.skipped, found.skipped_by_cause)
    if not (found.path_lengths and found.overhead_bytes):
        print("The file has no AS paths, so it implies no overhead.")
        return
    lengths = found.path_lengths.counts
    _print_count("Paths", found.paths, {f"of length {length}": count for length, count in lengths.items()})
    print(f"Path length in ASes: {_describe(found.path_lengths)}")
    print(f"Overhead in bytes, if every AS upgrades: {_describe(found.overhead_bytes)}")


@app.command(epilog="Example: passgate routes lookup rib.bz2 192.0.2.1")
def lookup(
    file: File,
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="An IPv4 or IPv6 address.")],
    as_json: AsJson = False,
) -> None:
    """Give an address's longest matching prefix and its origin AS."""
    try:
        parsed = ip_address(address.strip())
    except ValueError:
        raise UserError(f"{address!r} is not an IPv4 or IPv6 address") from None
    entry = load(file).lookup(parsed.packed)
    if not as_json:
        print(f"{parsed} {_verdict(entry)}")
        return
    path = [hop if isinstance(hop, int) else sorted(hop) for hop in entry.path] if entry else None
    answer = {
        "address": str(parsed),
        "prefix": entry and str(entry.prefix),
        "origin": entry and entry.origin,
        "origins": entry.origins if entry else (),
        "shared": bool(entry and entry.shared),
        "path": path,
    }
    print(json.dumps(answer))


def load(file: Path) -> "Table":
    """Reads a table, and shows its warnings."""
    from passgate.routefiles.load import load_routes

    table = load_routes(file)
    for warning in table.warnings():
        warn(warning)
    return table


def _print_count(title: str, total: int, parts: dict[str, int]) -> None:
    print(f"{title:<24}{total:>9}")
    print_counts({label: count for label, count in parts.items() if count})


def _describe(spread: "Spread") -> str:
    return f"mean {spread.mean}, median {spread.median}, most {spread.max}"


def _verdict(entry: "Entry | None") -> str:
    if not entry:
        return "has no route, and so no origin (a default route gives none)"
    if entry.origin:
        text = f"is in {entry.prefix}, origin AS {entry.origin}"
    else:
        why = "its path ends in an AS_SET" if entry.path else "it is local to the router that made the file"
        text = f"is in {entry.prefix}, with no origin: {why}"
    if len(entry.path) > 1:
        hops = (str(h) if isinstance(h, int) else f"{{{','.join(map(str, sorted(h)))}}}" for h in entry.path)
        text += f"\nPath: {' '.join(hops)}"
    if entry.shared:
        among = f" (origins: {', '.join(map(str, entry.origins))})" if entry.origins else ""
        text += f"\nThe prefix is shared{among}, so packets from it count as legacy traffic"
    return text
