"""`passgate controller` and `passgate keys`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from passgate.control.status import Status

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The controller's settings.")]

keys = typer.Typer(
    no_args_is_help=True,
    help="Talk to a running controller about keys.",
    epilog="Example: passgate keys show controller.toml",
)


def controller(config: ConfigFile) -> None:
    """Exchange keys over BGP and program the data plane, until stopped.

    Example: passgate controller configs/controller.toml
    """
    import logging

    from passgate.control import daemon
    from passgate.control.config import load_config

    settings = load_config(config)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    daemon.run(settings)


@keys.command()
def show(
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole status as JSON.")] = False,
) -> None:
    """Show the fingerprints of our key and of each upgraded AS's.

    Example: passgate keys show configs/controller.toml --json
    """
    from passgate.control.config import load_config
    from passgate.control.status import read_status

    status = read_status(load_config(config).status_socket)
    print(status.model_dump_json(indent=2) if as_json else "\n".join(_report(status)))


def _report(status: "Status") -> list[str]:
    bgp, dataplane = status.bgp, status.dataplane
    session = "synchronized" if bgp.synchronized else "loading" if bgp.established else "down"
    tables = (
        "up to date" if dataplane.up_to_date else "updating" if dataplane.programmed else "not programmed"
    )
    rows = [(status.identity, "ours, advertised" if bgp.advertising else "ours, not advertised")]
    for peer in status.peers:
        rows.append(
            (peer, ("confirmed" if peer.confirmed else "unconfirmed") + (", held" if peer.held else ""))
        )
    # Plain columns: a Rich table takes many seconds to lay out a row for every AS.
    columns = "{:<10}  {:<16}  {:<6}  {:<10}  {:<20}  {}".format
    return [
        f"BGP: {session}, {status.route_count} routes",
        f"Data plane: {tables}" + (f" ({dataplane.error})" if dataplane.error else ""),
        "",
        columns("AS", "Fingerprint", "Parity", "Serial", "State", "Endpoints"),
        *(
            columns(
                key.asn, key.fingerprint, key.parity, key.serial, state, " ".join(map(str, key.endpoints))
            )
            for key, state in rows
        ),
    ]
