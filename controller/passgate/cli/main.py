"""Assembles the commands, and turns a user's error into one line and exit status 2."""

import signal
import sys
from typing import Annotated, NoReturn

import typer

from passgate.cli import (
    bench,
    cll,
    controller,
    doctor,
    lab,
    mode,
    pcap,
    piskes,
    puzzle,
    replay,
    router,
    routes,
    run,
    timelock,
    topology,
)
from passgate.errors import UserError, printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"passgate {metadata.version('passgate')}")
        raise typer.Exit


@app.callback()
def passgate(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A border router that authenticates where packets come from.

    Example: passgate pcap example in.pcap && passgate pcap stamp in.pcap out.pcap --path 1,2,3 --seed 1
    """


app.command()(doctor.doctor)
app.command()(run.run)
app.command()(bench.bench)
app.add_typer(lab.lab, name="lab")
app.add_typer(topology.app, name="topology")
app.command()(router.router)
app.command()(controller.controller)
app.add_typer(controller.keys, name="keys")
app.add_typer(mode.app, name="mode")
app.add_typer(controller.reservations, name="reservations")
app.add_typer(pcap.app, name="pcap")
app.add_typer(routes.app, name="routes")
app.add_typer(replay.app, name="replay")
app.add_typer(piskes.app, name="piskes")
app.add_typer(cll.app, name="cll")
app.add_typer(puzzle.app, name="puzzle")
app.add_typer(timelock.app, name="timelock")


def main() -> None:
    # A script's background jobs inherit an ignored SIGINT, and a lab must still end on one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        sys.exit(app(standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        _refuse(error.format_message().replace("\n\t", " "))  # it lists choices one to a line
    except UserError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("out of memory")


def _refuse(cause: str) -> NoReturn:
    if cause:  # a command without arguments has printed its help instead
        print(f"passgate: {printable(cause)}", file=sys.stderr)
    sys.exit(2)
