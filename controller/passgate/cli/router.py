"""`passgate router`: runs one Click config in the foreground."""

import json
from pathlib import Path
from typing import Annotated

import typer

from passgate.errors import UserError


def router(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.click", help="The Click config.")],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...", help="Sets the config's $NAME to VALUE, which is Click text."
        ),
    ] = None,
    engine_name: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help="builtin, click or fastclick. By default click where it is installed, else builtin.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only load the config. This opens its devices and output files.")
    ] = False,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT.HANDLER", help="Print this handler at the end. May be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report the engine and handlers as JSON.")] = False,
    threads: Annotated[
        int, typer.Option(min=1, max=256, help="Threads to forward with, on click or fastclick.")
    ] = 1,
) -> None:
    """Run a Click config until it stops itself, or until Ctrl-C.

    Example: passgate router count.click IN=capture.pcap --read total.count
    """
    from passgate.dataplane.engine_output import handler_values
    from passgate.dataplane.engines import find_engine
    from passgate.dataplane.foreground import run_in_foreground

    engine = find_engine(engine_name)
    handlers = read or []
    variables = _variables(assignments or [])
    command = engine.command(config, variables, handlers) + (["-q"] if check else [])
    if threads > 1:
        if engine.name == "builtin":
            raise UserError("the builtin engine has one thread: use --engine fastclick")
        command += ["-j", str(threads)]
    version = engine.version()
    if not as_json:
        print(f"engine: {engine.name} {version}", flush=True)

    stdout = run_in_foreground(engine, command, config, as_json or bool(handlers), variables)
    values = handler_values(stdout, handlers)

    if as_json:
        print(json.dumps({"engine": engine.name, "version": version, "handlers": values}))
        return
    for handler, value in values.items():
        print(f"{handler}:", value, sep="\n" if "\n" in value else " ")
    if check:
        print(f"{config}: ok")


def _variables(assignments: list[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"'{assignment}' is not NAME=VALUE")
        if name in variables:
            raise UserError(f"{name} is given twice")
        variables[name] = value
    return variables
