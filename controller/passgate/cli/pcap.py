"""`passgate pcap`: the real elements, run over a capture."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.cli import pcap_deployment as given
from passgate.cli.reporting import AsJson, warn
from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.dataplane.pcap.judge import Scenario
    from passgate.dataplane.pcap.run import Report

app = typer.Typer(
    no_args_is_help=True,
    help="Stamp, verify, explain and audit captures, without root.",
    epilog="Example: passgate pcap stamp in.pcap out.pcap --path 64500,64501,64502 --seed 1",
)

# Typer's own check for a readable path would answer with a page of usage, where one line will do.
In = Annotated[
    Path,
    typer.Argument(
        metavar="IN", readable=False, help="pcap or pcapng, compressed or not; - is standard input."
    ),
]
Out = Annotated[Path, typer.Argument(metavar="OUT", readable=False, help="The pcap file to write.")]
_PATH = typer.Option("--path", metavar="A,B,C", help="AS numbers from source to destination; ~B is legacy.")
_AT = typer.Option("--at", metavar="AS", help="The AS that verifies; AS:2 is its second visit.")
AsPath = Annotated[str, _PATH]
At = Annotated[str, _AT]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every AS's key, and the nonces.")]
StampSeed = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="The seed with which `pcap stamp` stamped IN.")
]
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


@app.callback()
def clean_up_when_stopped() -> None:
    # By default these signals would leave the engine running, and copies of the capture on the disk.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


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


@app.command(
    epilog="Example: passgate pcap explain stamped.pcap --path 64500,64501,64502 --at 64501 --seed 1"
)
def explain(
    source: In,
    path: Annotated[str | None, _PATH] = None,
    at: Annotated[str | None, _AT] = None,
    seed: StampSeed = None,
    replay: Suppress = False,
    routes: given.MaybeRoutes = None,
    our_as: given.MaybeOurAs = None,
    upgraded: given.MaybeUpgraded = None,
    as_captured: given.AsCaptured = False,
    neighbor: given.Neighbor = None,
    inbound: given.InboundOnly = False,
    router_mac: given.RouterMac = None,
    link: given.Links = None,
    customer: given.Customers = None,
    pad: given.Pad = False,
    only: Annotated[
        str,
        typer.Option(metavar="NAMES", help="List only these verdicts or reasons, as in dropped,no_origin."),
    ] = "",
    engine: EngineName = None,
    as_json: AsJson = False,
) -> None:
    """Give each packet's origin AS, key, verdict and reason, on a path as verify or by routes as audit."""
    from passgate.cli import pcap_output
    from passgate.dataplane.pcap import explain as explaining
    from passgate.dataplane.pcap.judge import judging
    from passgate.dataplane.pcap.run import VERDICTS, choose_engine

    names = frozenset(only.replace(",", " ").split())
    if unknown := sorted(names - {*VERDICTS, *explaining.SENTENCES}):
        raise UserError(f"--only: '{unknown[0]}' is no reason, nor one of {', '.join(VERDICTS)}")
    chosen = choose_engine(engine, stamps=False)
    options = given.Options(as_captured, neighbor, inbound, router_mac, link, customer, pad)
    scenario: Scenario
    if path and at and seed is not None and not any((routes, our_as, upgraded, *options)):
        scenario, place = _on_path(path, at, seed, replay)
    elif routes and our_as and upgraded is not None and not any((path, at, replay)):
        scenario, place = given.deployment(source, routes, our_as, upgraded, seed, options)
    else:
        raise UserError(
            "give --path, --at and --seed as for verify, or --routes, --as and --upgraded as for audit, "
            "and no option of the other kind"
        )
    with judging(chosen, source, scenario) as judgement:
        _introduce(judgement.report, place, chosen.name, as_json)
        details = explaining.explain(judgement.packets, scenario, names)
        if as_json:
            pcap_output.print_details_as_json(judgement.report, details)
        else:
            pcap_output.print_details(details)
            pcap_output.print_totals(judgement.report)


@app.command(
    epilog="Example: passgate pcap audit border.pcap --routes rib.bz2 --as 64501 --upgraded 64500,64502"
)
def audit(
    source: In,
    routes: given.Routes,
    our_as: given.OurAs,
    upgraded: given.Upgraded,
    as_captured: given.AsCaptured = False,
    neighbor: given.Neighbor = None,
    inbound: given.InboundOnly = False,
    router_mac: given.RouterMac = None,
    link: given.Links = None,
    customer: given.Customers = None,
    pad: given.Pad = False,
    seed: StampSeed = None,
    top: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many ASes and prefixes the text lists.")
    ] = 10,
    engine: EngineName = None,
    as_json: AsJson = False,
) -> None:
    """Say what an AS would drop, demote and pass on a border link, if it and some others had upgraded.

    Packets from upgraded ASes are taken to be genuine, and get the stamps that they would have had.
    """
    from passgate.cli import pcap_output
    from passgate.dataplane.pcap import audit as auditing
    from passgate.dataplane.pcap.judge import judging
    from passgate.dataplane.pcap.run import choose_engine

    chosen = choose_engine(engine, stamps=False)
    options = given.Options(as_captured, neighbor, inbound, router_mac, link, customer, pad)
    scenario, place = given.deployment(source, routes, our_as, upgraded, seed, options)
    with judging(chosen, source, scenario) as judgement:
        found = auditing.audit(judgement.packets)
    _introduce(judgement.report, place, chosen.name, as_json)
    if as_json:
        print(pcap_output.audit_json(judgement.report, found))
    else:
        pcap_output.print_audit(judgement.report, found, top)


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
    from passgate.cli import pcap_output
    from passgate.dataplane.pcap.path import CapturePath
    from passgate.dataplane.pcap.run import choose_engine, process

    path = CapturePath.parse(path_text)
    position = 0 if at is None else path.position(at)
    engine = choose_engine(name, stamps=at is None)
    report = process(engine, source, output, path, position, seed, replay)
    _introduce(report, _place(path.ases, position), engine.name, as_json)
    if as_json:
        print(json.dumps(pcap_output.totals(report)))
    else:
        pcap_output.print_totals(report)


def _on_path(path_text: str, at: str, seed: int, replay: bool) -> "tuple[Scenario, str]":
    from passgate.dataplane.pcap.on_path import OnPath
    from passgate.dataplane.pcap.path import CapturePath

    path = CapturePath.parse(path_text)
    position = path.position(at)
    return OnPath(path, position, seed, replay), _place(path.ases, position)


def _place(ases: tuple[int, ...], position: int) -> str:
    return f"into AS {ases[position]} from AS {ases[position - 1]}" if position else f"out of AS {ases[0]}"


def _introduce(report: "Report", place: str, engine: str, as_json: bool) -> None:
    for warning in report.warnings:
        warn(warning)
    print(f"{report.packets} packets {place}, engine {engine}", file=sys.stderr if as_json else sys.stdout)
