"""`passgate run`: an experiment from start to finish."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from passgate.errors import UserError, printable
from passgate.lab.experiments import experiment_names

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

    from passgate.lab.results import Outcome

_MODELS = "For adoptability and bottlenecks"
_MOST_WORKERS = 1024


def _model(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_MODELS)


def _bottlenecks(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="For bottlenecks")


def run(
    experiment: Annotated[
        str, typer.Argument(metavar="EXPERIMENT", help=f"One of: {', '.join(experiment_names())}.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results.csv, results.json and figure.png.")],
    quick: Annotated[bool, typer.Option("--quick", help="Fewer points and samples.")] = False,
    engine: Annotated[str | None, typer.Option(help="builtin, click, fastclick or bmv2.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the traffic's timing, or a model's choices.")] = 1,
    scenario: Annotated[Path | None, typer.Option(metavar="FILE", help="Other parameters, in TOML.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print results.json in place of tables.")] = False,
    topology: Annotated[
        Path | None, _model("FILE", "A CAIDA as-rel file, an MRT dump, or the word generator.")
    ] = None,
    ases: Annotated[int | None, _model("N", "The size of the generated topology.")] = None,
    routing: Annotated[str | None, _model("RULE", "valley-free or shortest-path.")] = None,
    workers: Annotated[int | None, _model("N", "Local processes; by default, one for each core.")] = None,
    scheduler: Annotated[str | None, _model("ADDRESS", "Run on the Dask cluster of this scheduler.")] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an unfinished run in DIR.", rich_help_panel=_MODELS)
    ] = False,
    target: Annotated[str | None, _bottlenecks("AS,...", "The ASes to defend.")] = None,
    traceroutes: Annotated[
        list[Path] | None, _bottlenecks("FILE", "RIPE Atlas results, in place of a topology. Repeatable.")
    ] = None,
    routes: Annotated[Path | None, _bottlenecks("FILE", "Maps the traceroutes' addresses to ASes.")] = None,
) -> None:
    """Run an experiment. Most build a lab of their own and need root; adoptability and bottlenecks do not.

    Exits 0 if every claim holds, 1 if one does not, and 3 if the run is invalid.

    Example: passgate run deterlab --quick --out results
    """
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from passgate.cli import consoles
    from passgate.lab import results
    from passgate.lab.experiments import find_experiment
    from passgate.lab.study import Means, Study

    chosen = find_experiment(experiment)
    keys = _given(
        topology=topology, ases=ases, routing=routing, target=target, traceroutes=traceroutes, routes=routes
    )
    means = _given(workers=workers, scheduler=scheduler, restart=restart or None)
    notes = consoles.for_notes()
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    # Redrawing costs time that the routers need.
    progress = Progress(*columns, console=notes, transient=True, refresh_per_second=1)

    def report(outcome: "Outcome", manifest: dict[str, Any]) -> None:
        if as_json:
            print(json.dumps(results.document(outcome, manifest), indent=2))
        else:
            _show(consoles.for_tables(), outcome, in_lab=not isinstance(chosen, Study))

    if isinstance(chosen, Study):
        _refuse_flags(_given(engine=engine), f"{experiment}, which runs no router")
        _refuse_flags([key for key in keys if key not in chosen.scenario.model_fields], experiment)
        if workers is not None:
            _refuse_flags(means.keys() & {"scheduler"}, "a run with --workers, which are local")
            if not 1 <= workers <= _MOST_WORKERS:
                raise UserError(f"--workers must be from 1 to {_MOST_WORKERS}")
        parameters = chosen.load_scenario(scenario, quick, **keys)
        with _shown(progress):
            outcome, manifest = chosen.perform(
                experiment, parameters, quick, seed, out, Means(**means, progress=progress)
            )
    else:
        from passgate.lab.experiment import Run
        from passgate.lab.switch import choose_engine

        _refuse_flags(keys | means, f"{experiment}, which runs in a lab of its own")
        parameters = chosen.load_scenario(scenario, engine)
        engine = choose_engine(engine)
        results.prepare(out)
        notes.print(f"Running {experiment} on the {engine} engine")
        with progress:
            outcome, manifest = chosen.perform(parameters, Run(experiment, engine, quick, seed, progress))
        try:
            results.write(out, outcome, manifest)
        except UserError:
            report(outcome, manifest)  # no checkpoint keeps what took minutes to measure
            raise

    report(outcome, manifest)
    notes.print(f"Wrote results.csv, results.json and figure.png in {printable(str(out))}")
    raise typer.Exit(outcome.exit_status)


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _refuse_flags(flags: Iterable[str], subject: str) -> None:
    for flag in flags:
        raise UserError(f"--{flag} does not apply to {subject}")


def _shown(progress: "Progress") -> AbstractContextManager[object]:
    """Off a terminal, the bar would leave an empty line before an error."""
    return progress if progress.console.is_terminal else nullcontext()


def _show(console: "Console", outcome: "Outcome", in_lab: bool) -> None:
    from rich import box
    from rich.table import Column, Table

    from passgate.cli.claims import claims_table

    for summary in (each for each in [outcome.summary, *outcome.more_summaries] if each.rows):
        columns = (Column(heading, justify="right", overflow="fold") for heading in summary.header)
        table = Table(*columns, title=summary.title, box=box.SIMPLE_HEAD)
        for row in summary.rows:
            table.add_row(*row)
        console.print(table)

    shown = outcome.claims if outcome.valid else outcome.checks
    console.print(claims_table("Claim" if outcome.valid else "Check", shown))
    if not outcome.valid and not in_lab:
        console.print("The result is INVALID: a check of its input or its method failed.")
    elif not outcome.valid:
        console.print(
            "The result is INVALID: this machine did not carry the experiment's traffic as planned."
        )
        console.print("Stop other work, or lower the rates with --scenario.")
