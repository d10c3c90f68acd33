"""The table of claims that experiments and benchmarks end with."""

from collections.abc import Iterable

from rich import box
from rich.table import Table
from rich.text import Text

from passgate.lab.results import Claim


def claims_table(heading: str, claims: Iterable[Claim]) -> Table:
    table = Table(heading, "Expected", "Measured", "Holds", box=box.SIMPLE_HEAD)
    for claim in claims:
        verdict = Text("yes", "green") if claim.holds else Text("NO", "bold red")
        table.add_row(claim.name, claim.expected, f"{claim.measured:g}", verdict)
    return table
