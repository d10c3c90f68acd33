"""`passgate controller`, `passgate keys` and `passgate reservations`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from passgate.control.status import ReservationStatus, Status

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The controller's settings.")]

keys = typer.Typer(
    no_args_is_help=True,
    help="Talk to a running controller about keys.",
    epilog="Example: passgate keys show controller.toml",
)

reservations = typer.Typer(
    no_args_is_help=True,
    help="Talk to a running controller about reserved bandwidth.",
    epilog="Example: passgate reservations show controller.toml",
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


@keys.command()
def rotate(
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole status as JSON.")] = False,
) -> None:
    """Begin a re-key: advertise a new value, and stamp with it after the hold-down.

    Example: passgate keys rotate configs/controller.toml
    """
    from passgate.control.config import load_config
    from passgate.control.status import rotate_key

    status = rotate_key(load_config(config).status_socket)
    ours = status.identity
    summary = f"AS {ours.asn} has the new value {ours.fingerprint}, and stamps with it after the hold-down"
    print(status.model_dump_json(indent=2) if as_json else summary)


@reservations.command("show")
def show_reservations(
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the message counters.")] = False,
) -> None:
    """Show each reservation, own or carried, with its hops and counters.

    Example: passgate reservations show configs/controller.toml
    """
    from passgate.control.config import load_config
    from passgate.control.status import read_status

    status = read_status(load_config(config).status_socket)
    if as_json:
        print(status.model_dump_json(indent=2, include={"version", "reservations", "counters"}))
    else:
        print("\n\n".join(map(_describe_reservation, status.reservations)) or "No reservations")


def _describe_reservation(it: "ReservationStatus") -> str:
    form = "open" if it.open else it.profile + (", attached" if it.attached else "")
    counted = it.counters
    lines = [
        f"{it.source} number {it.number} to {it.destination}: {it.state}",
        f"  AS {it.owner}, {it.rate} bit/s, burst {it.burst} bytes, {form}",
        f"  admitted {counted.admitted}, forged {counted.forged}, replayed {counted.replayed},"
        f" over rate {counted.over_rate}",
    ]
    if it.epoch is not None:
        lines.append(f"  stamping in epoch {it.epoch}, sent {counted.sent}")
    for hop in it.hops:
        where = f" at {hop.address}" if hop.address else ""
        lines.append(f"  hop AS {hop.asn}{where}: {hop.state}" + (f" ({hop.cause})" if hop.cause else ""))
    return "\n".join(lines)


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
        *(["Re-key: still stamping with the old value"] * (status.stamp_parity != status.identity.parity)),
        "",
        columns("AS", "Fingerprint", "Parity", "Serial", "State", "Endpoints"),
        *(
            columns(
                key.asn, key.fingerprint, key.parity, key.serial, state, " ".join(map(str, key.endpoints))
            )
            for key, state in rows
        ),
    ]
