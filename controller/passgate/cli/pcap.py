"""`passgate pcap`: the real elements, run over a capture."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    no_args_is_help=True,
    help="Stamp and verify captures, without root.",
    epilog="Example: passgate pcap stamp in.pcap out.pcap --path 64500,64501,64502 --seed 1",
)

# Typer's own check for a readable path would answer with a page of usage, where one line will do.
In = Annotated[
    Path,
    typer.Argument(metavar="IN", readable=False, help="pcap or pcapng, gzipped or not; - is standard input."),
]
Out = Annotated[Path, typer.Argument(metavar="OUT", readable=False, help="The pcap file to write.")]
AsPath = Annotated[
    str, typer.Option("--path", metavar="A,B,C", help="AS numbers from source to destination; ~B is legacy.")
]
At = Annotated[str, typer.Option(metavar="AS", help="The AS that verifies; AS:2 is its second visit.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every AS's key, and the nonces.")]
EngineName = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="E",
        help="builtin, click, fastclick or, to verify, bmv2. Default: click if installed.",
    ),
]
Numbered = Annotated[
    bool, typer.Option("--replay", help="Add sequence numbers, from the capture's timestamps.")
]
Suppress = Annotated[bool, typer.Option("--replay", help="Drop replays of packets stamped with --replay.")]
AsJson = Annotated[bool, typer.Option("--json", help="Report as JSON.")]


@app.command(epilog="Example: passgate pcap stamp in.pcap stamped.pcap --path 64500,64501,64502 --seed 1")
def stamp(
    source: In,
    output: Out,
    path: AsPath,
    seed: Seed,
    replay: Numbered = False,
    engine: EngineName = None,
    as_json: AsJson = False,
) -> None:
    """Stamp every routable unicast packet, as if it left the path's first AS for its last."""
    _run(source, output, path, None, seed, replay, engine, as_json)


@app.command(
    epilog="Example: passgate pcap verify stamped.pcap out.pcap --path 64500,64501,64502 --at 64501 --seed 1"
)
def verify(
    source: In,
    output: Out,
    path: AsPath,
    at: At,
    seed: Seed,
    replay: Suppress = False,
    engine: EngineName = None,
    as_json: AsJson = False,
) -> None:
    """Verify as one AS on the path would. OUT holds what it forwards; the last upgraded AS also strips."""
    _run(source, output, path, at, seed, replay, engine, as_json)


@app.command(epilog="Example: passgate pcap example in.pcap")
def example(output: Out) -> None:
    """Write a small capture to try the other commands on."""
    from passgate.dataplane.pcap.example import write_example

    print(f"Wrote {write_example(output)} packets to {output}")


def _run(
    source: Path,
    output: Path,
    path_text: str,
    at: str | None,
    seed: int,
    replay: bool,
    name: str | None,
    as_json: bool,
) -> None:
    from passgate.dataplane.pcap.path import CapturePath
    from passgate.dataplane.pcap.run import choose_engine, process

    path = CapturePath.parse(path_text)
    position = 0 if at is None else path.position(at)
    engine = choose_engine(name, stamps=at is None)
    report = process(engine, source, output, path, position, seed, replay)
    for warning in report.warnings:
        print(f"passgate: warning: {warning}", file=sys.stderr)
    place = f"into AS {path.ases[position]} from" if position else "out of"
    heading = f"{report.packets} packets {place} AS {path.ases[max(position - 1, 0)]}, engine {engine.name}"
    if as_json:
        print(heading, file=sys.stderr)
        print(json.dumps({"packets": report.packets, "verdicts": report.verdicts, "reasons": report.reasons}))
        return
    print(heading)
    for title, counts in (("Verdicts", report.verdicts), ("Reasons", report.reasons)):
        print(title)
        for label, count in counts.items():
            print(f"  {label:<22}{count:>9}")
