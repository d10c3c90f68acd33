"""`passgate topology draw` and `import`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from passgate.analysis import as_parts, units
from passgate.analysis.as_graph import AsGraph
from passgate.analysis.as_rel import AsRelFile, parse_asn, read_as_rel
from passgate.errors import UserError, printable
from passgate.inputs import exists
from passgate.lab.generated import topology_text

_DRAW_EXAMPLE = "Example: passgate topology draw partial --out partial.svg"
_IMPORT_EXAMPLE = (
    "Example: passgate topology import 20240101.as-rel2.txt.bz2 --around 64500 --size 12 "
    "--upgraded 50% --out net.toml"
)
_FORMATS = ("png", "svg", "pdf")
_DEFAULT_SIZE = 20

app = typer.Typer(no_args_is_help=True, help="Draw and make lab topologies.", epilog=_DRAW_EXAMPLE)


@app.command(epilog=_DRAW_EXAMPLE)
def draw(
    topology: Annotated[
        str, typer.Argument(metavar="TOPOLOGY", help="A file, or a shipped topology's name.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture: .png, .svg or .pdf.")],
) -> None:
    """Draw a topology, with providers above their customers."""
    from passgate.dataplane.pcap.writer import writing
    from passgate.lab.drawing.picture import save
    from passgate.lab.topology import load_topology

    image_format = out.suffix.lower().removeprefix(".")
    if image_format not in _FORMATS:
        raise UserError(f"--out: {out} must end in .png, .svg or .pdf")
    loaded = load_topology(topology)
    with writing(out) as stream:
        save(loaded, stream, image_format)


@app.command("import", epilog=_IMPORT_EXAMPLE)
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="AS_REL_FILE", help="Of serial 1 or 2, compressed or not; - for stdin.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The topology to write.")],
    ases: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Only these ASes, and those that connect them.")
    ] = None,
    around: Annotated[str | None, typer.Option(metavar="AS", help="Only this AS's neighbourhood.")] = None,
    size: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"The most ASes with --around; {_DEFAULT_SIZE} by default."),
    ] = None,
    upgraded: Annotated[
        str,
        typer.Option(
            metavar="WHICH",
            help="all, none, a list A,B,C, a random share such as 30%, or top:N by number of customers.",
        ),
    ] = "all",
    seed: Annotated[int, typer.Option(metavar="N", help="For the neighbourhood and the random share.")] = 0,
    ipv6: Annotated[bool, typer.Option("--ipv6", help="Give every node IPv6 as well.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Report as JSON.")] = False,
) -> None:
    """Make a lab topology from a CAIDA AS relationship file, or from a part of one."""
    from passgate.dataplane.pcap.writer import writing

    if ases is not None and around is not None:
        raise UserError("give --ases or --around, not both")
    if size is not None and around is None:
        raise UserError("--size needs --around")
    if exists(file) and exists(out) and out.samefile(file):
        raise UserError(f"--out: {out} is the file to import")
    listed = set() if ases is None else _numbers("--ases", ases)
    centre = None if around is None else _number("--around", around)

    source = read_as_rel(file)
    _warn_of_losses(source)
    part = source.graph.part(_pick(source, listed, centre, size or _DEFAULT_SIZE, seed))
    chosen = _upgraded(upgraded, source.graph, part.ases, seed)
    transit, peering = list(part.transit_links()), list(part.peer_links())
    with writing(out) as stream:
        stream.write(topology_text(part.ases, transit, peering, chosen, ipv6=ipv6).encode())

    added, apart = sorted(part.ases - listed) if listed else [], part.unreachable_pairs()
    if as_json:
        report = {
            "ases_in_file": len(source.graph.ases),
            "skipped": source.skipped.total(),
            "skipped_by_reason": dict(source.skipped),
            "truncated": source.truncated,
            "ases": sorted(part.ases),
            "added": added,
            "upgraded": sorted(chosen),
            "provider_links": len(transit),
            "peer_links": len(peering),
            "unreachable_pairs": apart,
        }
        print(json.dumps(report))
        return
    print(
        f"{printable(str(out))}: {len(part.ases)} of {len(source.graph.ases):,} ASes, "
        f"{len(chosen)} upgraded; provider links: {len(transit):,}, peer links: {len(peering):,}"
    )
    if added:
        print(f"Added to connect the listed ones: {', '.join(map(str, added))}")
    if apart:
        print(f"Pairs of ASes with no valley-free path between them: {apart:,}")


def _warn_of_losses(source: AsRelFile) -> None:
    if source.skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in source.skipped.most_common())
        print(f"{source.name}: skipped {reasons}; the first is line {source.first_skipped}", file=sys.stderr)
    if source.truncated:
        print(f"{source.name} is cut off, so links may be missing", file=sys.stderr)


def _pick(source: AsRelFile, listed: set[int], centre: int | None, size: int, seed: int) -> set[int]:
    from passgate.lab.topology import MAX_ASES

    if size > MAX_ASES:
        raise UserError(f"--size: a lab has up to {MAX_ASES} ASes")
    graph = source.graph
    if absent := (listed if centre is None else {centre}) - graph.ases:
        raise UserError(f"{source.name} has no AS {min(absent)}")
    if centre is not None:
        return as_parts.around(graph, centre, size, seed)
    if listed:
        picked = listed if len(listed) > MAX_ASES else as_parts.connecting(graph, listed)
        if len(picked) > MAX_ASES:
            raise UserError(f"--ases: these need at least {len(picked)} ASes, and a lab has up to {MAX_ASES}")
        return picked
    if len(graph.ases) > MAX_ASES:
        raise UserError(
            f"{source.name} has {len(graph.ases):,} ASes, and a lab has up to {MAX_ASES}: "
            "pick a part with --around AS --size N, or with --ases A,B,C"
        )
    return graph.ases


def _upgraded(which: str, graph: AsGraph, among: set[int], seed: int) -> set[int]:
    if which in ("all", "none"):
        return among if which == "all" else set()
    if which.startswith("top:"):
        return as_parts.largest(graph, among, units.parse_count("--upgraded", which.removeprefix("top:")))
    if which.endswith("%"):
        if (share := units.parse_share("--upgraded", which)) > 1:
            raise UserError(f"--upgraded: {which} is more than all")
        return as_parts.random_share(among, share, seed)
    listed = _numbers("--upgraded", which)
    if absent := listed - among:
        raise UserError(f"--upgraded: AS {min(absent)} is not in the topology")
    return listed


def _numbers(option: str, text: str) -> set[int]:
    return {_number(option, word) for word in re.split(r"[,\s]+", text.strip(", "))}


def _number(option: str, text: str) -> int:
    if (asn := parse_asn(text)) is None:
        raise UserError(f"{option}: {text!r} is not the number of an AS")
    return asn
