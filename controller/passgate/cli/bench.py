"""`passgate bench`: the benchmarks, with their peers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.errors import UserError, printable

if TYPE_CHECKING:
    from rich.console import Console

    from passgate.bench.findings import Findings


def bench(
    suites: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SUITE]...",
            help="packets, engines, veth, controller, rekey, piskes, dns, cll, puzzles, timelock; else all.",
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Fewer rounds, and small tables in engines.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For results.json, CSV and plots.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print results.json in place of tables.")] = False,
) -> None:
    """Measure Passgate beside its peers. What needs root or a missing tool is left out, and named.

    Speed depends on the machine, so a missed target is no error. A wrong verdict is.

    Example: passgate bench packets --quick
    """
    from passgate.bench import report
    from passgate.cli import consoles
    from passgate.lab import results

    chosen = report.choose(suites or [])
    if out:
        results.prepare(out)
    notes = consoles.for_notes()
    about = report.manifest(chosen, quick)
    findings, failures = report.run(chosen, quick, notes.print)

    if as_json:
        print(report.document(findings, about))
    else:
        _show(consoles.for_tables(), findings)
    if out:
        notes.print(f"Wrote {', '.join(report.write(out, findings, about))} in {printable(str(out))}")
    if failures:
        raise UserError("; ".join(failures))


def _show(console: "Console", findings: "Findings") -> None:
    from rich import box
    from rich.table import Column, Table

    from passgate.cli.claims import claims_table

    numbers = (Column(heading, justify="right") for heading in ("ns a packet", "Lowest", "Highest", "Mpps"))
    rows = Table("Row", *numbers, box=box.SIMPLE_HEAD)
    for row in findings.rows:
        times = (f"{time:,.1f}" for time in (row.ns_per_packet, row.lowest, row.highest))
        rows.add_row(row.name, *times, f"{1000 / row.ns_per_packet:.2f}")
    figures = Table(
        Column("Figure", overflow="fold"), Column("Value", justify="right"), "Unit", box=box.SIMPLE_HEAD
    )
    for figure in findings.figures:
        figures.add_row(figure.name, f"{figure.value:,}", figure.unit)
    for table in (rows, figures, claims_table("Target", findings.claims)):
        if table.row_count:
            console.print(table)
    for name, cause in findings.left_out.items():
        console.print(f"Left out: {name}: {cause}")
