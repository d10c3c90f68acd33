"""`passgate cll`: the link layer's CA and hosts."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from passgate.cli import cll_ca, counterflood

app = typer.Typer(
    no_args_is_help=True, help="The cryptographic link layer.", epilog="Example: passgate cll ca create ca"
)
app.add_typer(cll_ca.app, name="ca")
app.add_typer(counterflood.app)

Folder = Annotated[Path, typer.Argument(metavar="HOST_DIR", help="The folder that `ca issue` filled.")]

_MAX_FILTER_BYTES = 1 << 20
_DAY = 86_400


@app.command()
def host(
    folder: Folder,
    wire: Annotated[str, typer.Argument(metavar="WIRE", help="The Ethernet device that leads to the LAN.")],
    encrypt: Annotated[bool, typer.Option("--encrypt", help="Encrypt unicast, in both directions.")] = False,
    legacy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS=MAC",
            help="A host without CLL; ADDRESS/LENGTH=MAC for a router. May be repeated.",
        ),
    ] = None,
    legacy_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More of them, one a line.")
    ] = None,
    interface: Annotated[str, typer.Option(metavar="NAME", help="The new interface for the stack.")] = "cll0",
    inline: Annotated[
        str | None,
        typer.Option(metavar="DEVICE", help="Make no interface: protect the router or host behind DEVICE."),
    ] = None,
    rollover: Annotated[
        int, typer.Option(min=1, max=_DAY, metavar="SECONDS", help="How long keys are used.")
    ] = 1800,
    skew: Annotated[
        int, typer.Option(min=1, max=_DAY, metavar="SECONDS", help="How far clocks may differ.")
    ] = 120,
    dhcp_rate: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="DHCP messages a second from each client.")
    ] = 10,
    counter_flooding: Annotated[
        str | None,
        typer.Option(
            metavar="SETTINGS", help="Defend handshakes by counter-flooding: `default`, or a plan's."
        ),
    ] = None,
    puzzles: Annotated[
        str | None,
        typer.Option(metavar="SETTINGS", help="Or by puzzles: `default`, or such as rate=100,scheme=hash."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="An argument of CLLState, such as PEERS=4096."),
    ] = None,
    filter_file: Annotated[
        Path | None,
        typer.Option(
            "--filter", metavar="FILE", help="Click text with a WireFilter, to go next to the wire."
        ),
    ] = None,
    engine: Annotated[str | None, typer.Option(help="builtin, click or fastclick.")] = None,
) -> None:
    """Put CLL between this host's stack and its wire, until Ctrl-C. Needs root.

    Example: passgate cll host alice eth0 --encrypt
    """
    from passgate.dataplane.engines import find_engine
    from passgate.inputs import read_text
    from passgate.lan.cll.host import run_host
    from passgate.lan.cll.settings import Settings, click_arguments, legacy_hosts

    settings = Settings(
        wire=wire,
        interface=interface,
        inline=inline,
        encrypt=encrypt,
        legacy=legacy_hosts(legacy or [], legacy_file),
        rollover=rollover,
        skew=skew,
        dhcp_rate=dhcp_rate,
        arguments=click_arguments("--set", assignments or []),
        counter_flooding=counter_flooding,
        puzzles=puzzles,
        filter=read_text(filter_file, _MAX_FILTER_BYTES) if filter_file else None,
    )
    run_host(folder, settings, find_engine(engine), _say)


@app.command()
def status(folder: Folder, as_json: cll_ca.AsJson = False) -> None:
    """Show a running host's address, peers and counters.

    Example: passgate cll status alice
    """
    from passgate.lan.cll import remote

    found = remote.status(folder)
    if as_json:
        print(json.dumps({"version": 1, **asdict(found)}, indent=2))
        return
    print(
        f"{found.address}, certified until {found.valid_until}" if found.address else "no certified address"
    )
    print(f"\npeers: {len(found.peers)}")
    for peer in found.peers:
        print(f"  {peer.mac}  {peer.address:<15}  {peer.session:<13}  {' '.join(peer.roles)}".rstrip())
    tables = {"events": found.events, "sent": found.sent, "received": found.received, **found.defence}
    if found.dhcp:
        tables |= {"DHCP sent": found.dhcp.sent, "DHCP received": found.dhcp.received}
    if found.dhcp and found.dhcp.role == "server":
        print(f"\nleases: {len(found.dhcp.leases)}")
        for lease in found.dhcp.leases:
            print(f"  {lease['mac']}  {lease['address']:<15}  until {lease['valid_until']}")
    for title, counts in tables.items():
        print(f"\n{title}:")
        for name, count in counts.items():
            if count:
                print(f"  {name:<22}{count:>12}")


@app.command()
def rollover(folder: Folder) -> None:
    """Replace the keys of all a running host's sessions now.

    Example: passgate cll rollover alice
    """
    from passgate.lan.cll import remote

    remote.roll_over(folder)


@app.command()
def reload(folder: Folder) -> None:
    """Have a running host take the renewed certificate in its folder.

    Example: passgate cll reload alice
    """
    from passgate.lan.cll import remote
    from passgate.lan.cll.host import own_certificate

    remote.renew(folder, own_certificate(folder))


@app.command()
def stop(folder: Folder) -> None:
    """Stop a host, or open the wire that a crashed one left closed.

    Example: passgate cll stop alice
    """
    from passgate.lan.cll.host import stop_host

    stop_host(folder, _say)


def _say(text: str) -> None:
    # A terminal that has hung up must not keep the wire from being given back.
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)
