"""`passgate run`: an experiment from start to finish."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.lab.experiments import experiment_names

if TYPE_CHECKING:
    from rich.console import Console

    from passgate.lab.results import Outcome


def run(
    experiment: Annotated[
        str, typer.Argument(metavar="EXPERIMENT", help=f"One of: {', '.join(experiment_names())}.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results.csv, results.json and figure.png.")],
    quick: Annotated[bool, typer.Option("--quick", help="Fewer points and samples.")] = False,
    engine: Annotated[str | None, typer.Option(help="builtin, click, fastclick or bmv2.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the traffic's timing.")] = 1,
    scenario: Annotated[Path | None, typer.Option(metavar="FILE", help="Other parameters, in TOML.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print results.json in place of tables.")] = False,
) -> None:
    """Run an experiment in a lab of its own. Needs root.

    Exits 0 if every claim holds, 1 if one does not, and 3 if the run is invalid.

    Example: passgate run deterlab --quick --out results
    """
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from passgate.lab import results
    from passgate.lab.experiment import Run
    from passgate.lab.experiments import find_experiment
    from passgate.lab.switch import choose_engine

    chosen = find_experiment(experiment)
    parameters = chosen.load_scenario(scenario, engine)
    engine = choose_engine(engine)
    results.prepare(out)

    notes = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    notes.print(f"Running {experiment} on the {engine} engine")
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    # Redrawing costs time that the routers need.
    with Progress(*columns, console=notes, transient=True, refresh_per_second=1) as progress:
        outcome, manifest = chosen.perform(parameters, Run(experiment, engine, quick, seed, progress))
    results.write(out, outcome, manifest)

    if as_json:
        print(json.dumps(results.document(outcome, manifest), indent=2))
    else:
        _show(Console(markup=False, highlight=False), outcome)
    notes.print(f"Wrote results.csv, results.json and figure.png in {out}")
    raise typer.Exit(outcome.exit_status)


def _show(console: "Console", outcome: "Outcome") -> None:
    from rich import box
    from rich.table import Column, Table

    from passgate.cli.claims import claims_table

    summary = outcome.summary
    if summary.rows:
        columns = (Column(heading, justify="right") for heading in summary.header)
        table = Table(*columns, title=summary.title, box=box.SIMPLE_HEAD)
        for row in summary.rows:
            table.add_row(*row)
        console.print(table)

    shown = outcome.claims if outcome.valid else outcome.checks
    console.print(claims_table("Claim" if outcome.valid else "Check", shown))
    if not outcome.valid:
        console.print(
            "The result is INVALID: this machine did not carry the experiment's traffic as planned."
        )
        console.print("Stop other work, or lower the rates with --scenario.")
