"""`passgate mode`: what happens to packets that fail."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.cli.controller import ConfigFile
from passgate.cli.reporting import AsJson
from passgate.wire.verdicts import Mode

if TYPE_CHECKING:
    from passgate.control.status import ModeReport, ModeStatus

app = typer.Typer(
    no_args_is_help=True,
    help="Show or switch what a running router does with packets that fail.",
    epilog="Example: passgate mode set controller.toml monitor",
)


@app.command()
def show(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show the mode, and the lease on which `enforce` depends.

    Example: passgate mode show configs/controller.toml
    """
    from passgate.control.config import load_config
    from passgate.control.status import read_mode

    status = read_mode(load_config(config).status_socket)
    print(status.model_dump_json(indent=2) if as_json else "\n".join(_describe(status)))


@app.command("set")
def switch(
    config: ConfigFile,
    mode: Annotated[Mode, typer.Argument(metavar="MODE", help="monitor, demote or enforce.")],
    as_json: AsJson = False,
) -> None:
    """Switch this router's mode between two packets. The choice outlasts restarts.

    Example: passgate mode set configs/controller.toml monitor
    """
    from passgate.control.config import load_config
    from passgate.control.status import set_mode

    status = set_mode(load_config(config).status_socket, mode)
    print(status.model_dump_json(indent=2) if as_json else "\n".join(_describe(status)))


@app.command()
def report(
    config: ConfigFile,
    reset: Annotated[bool, typer.Option("--reset", help="Let the next report count from now.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what `enforce` would have dropped, by reason, port and source AS.

    Example: passgate mode report configs/controller.toml --reset
    """
    from passgate.control.config import load_config
    from passgate.control.status import read_report

    found = read_report(load_config(config).status_socket, reset=reset)
    print(found.model_dump_json(indent=2) if as_json else "\n".join(_describe_report(found)))


def _describe(status: "ModeStatus") -> Iterator[str]:
    if status.mode is None:
        yield f"Mode: unknown, because the data plane does not answer ({status.error})"
        if status.chosen:
            yield f"It is set to {status.chosen} as soon as it does"
        return
    acting = ", but sparing unstamped and bad_destination_mac" if status.effective == "lapsed" else ""
    origin = {status.mode: "set by the controller", None: "the engine's own"}
    yield f"Mode: {status.mode}{acting} ({origin.get(status.chosen, f'although {status.chosen} was set')})"
    if status.lease == "held":
        yield f"Lease: held, for {status.lease_seconds:g} s at a time"
    elif status.lease == "none":
        yield "Lease: none"
    elif status.resumes_in_seconds is None:
        yield "Lease: lapsed, until a hold-down after BGP and the data plane are back"
    else:
        yield f"Lease: lapsed, for another {status.resumes_in_seconds} s or until the mode is set to enforce"


def _describe_report(found: "ModeReport") -> Iterator[str]:
    yield from _describe(found.mode)
    yield f"Packets that enforce would have dropped: {found.packets}"
    if found.packets:
        yield f"\n{'Reason':<22}{'Packets':>12}"
        yield from (f"{reason:<22}{count:>12}" for reason, count in found.reasons.items())
        yield f"\n{'Port':<22}{'Packets':>12}  Reason"
        for port, reasons in found.ports.items():
            yield from (f"{port:<22}{count:>12}  {reason}" for reason, count in reasons.items())
    if found.sources:
        row = "{:<22}{:>12}{:>12}{:>12}".format
        yield "\n" + row("Claimed source AS", "Unstamped", "Wrong MAC", "Replayed")
        yield from (row(it.asn, it.unstamped, it.bad_mac, it.replayed) for it in found.sources)
        if more := found.source_count - len(found.sources):
            yield f"and {more} more"
