"""Runs the suites, and puts their findings into one document and its files."""

import importlib
import json
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from passgate.bench import plots
from passgate.bench.findings import Findings, Row
from passgate.errors import UserError
from passgate.inputs import read_bytes
from passgate.lab import machine, results
from passgate.lab.fileset import replace_all

SUITES = ("packets", "engines", "veth", "controller", "rekey", "piskes", "dns", "cll", "puzzles", "timelock")
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def choose(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in SUITES:
            raise UserError(f"there is no suite {name!r}; there are: {', '.join(SUITES)}")
    return [suite for suite in SUITES if suite in names or not names]


def run(suites: Sequence[str], quick: bool, say: Callable[[str], None]) -> tuple[Findings, list[str]]:
    """Also returns the failures. One suite's must not cost the minutes that the others took."""
    whole, failures = Findings(), []
    for suite in suites:
        say(f"Measuring {suite}")
        try:
            found = importlib.import_module(f"passgate.bench.{suite}").measure(quick)
        except UserError as error:
            failures.append(f"the suite {suite} failed: {error}")
            found = Findings(left_out={suite: f"it failed: {error}"})
        whole.rows += found.rows
        whole.figures += found.figures
        whole.claims += found.claims
        whole.left_out |= found.left_out
    return whole, failures


def manifest(suites: Sequence[str], quick: bool) -> dict[str, Any]:
    return {
        "suites": list(suites),
        "quick": quick,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {
            "passgate": version("passgate"),
            "python": platform.python_version(),
            "linux": platform.release(),
        },
        "cpu": machine.cpu(),
        "huge_pages": _HUGE_PAGES.exists() and "[never]" not in _HUGE_PAGES.read_text(),
    }


def document(findings: Findings, about: dict[str, Any]) -> str:
    return json.dumps({"version": results.VERSION, "manifest": about, **asdict(findings)}, indent=2)


def write(directory: Path, findings: Findings, about: dict[str, Any]) -> list[str]:
    """Returns the files' names."""
    columns = [column.name for column in fields(Row)]
    files = {
        "results.json": (document(findings, about) + "\n").encode(),
        "results.csv": results.csv_of(columns, [asdict(row) for row in findings.rows]),
        **{f"{name}.png": results.png(figure) for name, figure in plots.draw(findings.rows).items()},
    }
    replace_all(directory, files, _earlier_plots(directory))
    return list(files)


def _earlier_plots(directory: Path) -> list[str]:
    """Those that the results there were written with. Any other picture is the user's."""
    try:
        rows = json.loads(read_bytes(directory / "results.json", results.MAX_DOCUMENT_BYTES))["rows"]
        names = [f"{name}.png" for name in plots.draw([Row(**row) for row in rows])]
    except (UserError, ValueError, LookupError, TypeError):
        return []
    return [name for name in names if (directory / name).is_file()]
