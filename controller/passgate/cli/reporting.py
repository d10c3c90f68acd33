"""What the commands that report share."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Report as JSON.")]


def warn(warning: str) -> None:
    print(f"passgate: warning: {warning}", file=sys.stderr)


def print_counts(counts: Mapping[str, int]) -> None:
    for label, count in counts.items():
        print(f"  {label:<22}{count:>9}")
