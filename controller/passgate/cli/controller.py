"""`passgate controller`, `passgate keys` and `passgate reservations`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from passgate.control.status import ReservationStatus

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
    """Show the fingerprint, age and parity of our key and of each upgraded AS's, and whose stamps fail.

    Example: passgate keys show configs/controller.toml --json
    """
    from passgate.cli.keys_report import report
    from passgate.control.config import load_config
    from passgate.control.status import read_status

    status = read_status(load_config(config).status_socket)
    print(status.model_dump_json(indent=2) if as_json else "\n".join(report(status)))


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

    status = rotate_key(load_config(config).status_socket, peers=as_json)
    ours = status.identity
    summary = f"AS {ours.asn} has the new value {ours.fingerprint}, and stamps with it after the hold-down"
    print(status.model_dump_json(indent=2) if as_json else summary)


@keys.command()
def credentials(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Made with mode 600. It must not exist.")],
) -> None:
    """Make the secret file by which the border routers of one AS know each other.

    Example: passgate keys credentials /etc/passgate/sharing.pem
    """
    from passgate.control.sharing.credentials import make_credentials

    make_credentials(file)
    print(f"Copy {file} to each border router of the AS, and name it in [keys.sharing]")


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

    status = read_status(load_config(config).status_socket, peers=False)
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
