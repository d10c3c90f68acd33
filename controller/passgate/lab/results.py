"""What an experiment returns, and the files that record it."""

import csv
import io
import json
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

from passgate.errors import UserError

VERSION = 1
EXIT_CLAIM_FAILED = 1
EXIT_INVALID = 3

Comparison = Literal["=", ">=", "<=", "<"]
COMPARISONS: dict[Comparison, Callable[[float, float], bool]] = {
    "=": operator.eq,
    ">=": operator.ge,
    "<=": operator.le,
    "<": operator.lt,
}


@dataclass(frozen=True)
class Claim:
    name: str
    expected: str
    measured: float
    holds: bool


def claim(name: str, measured: float, comparison: Comparison, bound: float) -> Claim:
    """The words and the verdict come from the same bound, so they cannot disagree."""
    return Claim(
        name, f"{comparison} {bound:g}", round(measured, 4), COMPARISONS[comparison](measured, bound)
    )


@dataclass(frozen=True)
class Summary:
    """The table for the terminal."""

    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass
class Outcome:
    """`checks` are claims about the run, not about the product. If one fails, the run shows nothing."""

    columns: Sequence[str]
    rows: Sequence[Mapping[str, object]]
    figure: Figure
    summary: Summary
    checks: list[Claim]
    claims: list[Claim]
    measurements: dict[str, Any] = field(default_factory=dict)
    more_summaries: list[Summary] = field(default_factory=list)

    @property
    def valid(self) -> bool:
        return all(check.holds for check in self.checks)

    @property
    def exit_status(self) -> int:
        if not self.valid:
            return EXIT_INVALID
        return 0 if all(claim.holds for claim in self.claims) else EXIT_CLAIM_FAILED


def document(outcome: Outcome, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The content of results.json."""
    return {
        "version": VERSION,
        "manifest": manifest,
        "valid": outcome.valid,
        "checks": [asdict(check) for check in outcome.checks],
        "claims": [asdict(claim) for claim in outcome.claims],
        "measurements": outcome.measurements,
    }


def prepare(directory: Path) -> None:
    """Finds out before a long run, not after it, that its results have nowhere to go."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{directory}: cannot make the directory: {error.strerror}") from None
    if not os.access(directory, os.W_OK):
        raise UserError(f"{directory}: cannot write there")


def write(directory: Path, outcome: Outcome, manifest: Mapping[str, Any]) -> None:
    # The figure travels without results.json, so it must carry the warning itself.
    if not outcome.valid:
        outcome.figure.text(
            0.5, 0.5, "INVALID RUN", size=48, color="red", alpha=0.5, ha="center", va="center"
        )
    files = {
        "results.csv": csv_of(outcome.columns, outcome.rows),
        "figure.png": png(outcome.figure),
        "results.json": (json.dumps(document(outcome, manifest), indent=2) + "\n").encode(),
    }
    write_files(directory, files)


def write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """No file is replaced until all are on the disk in full."""
    drafts = {name: directory / f".{name}.{os.getpid()}" for name in files}
    try:
        for name, content in files.items():
            with drafts[name].open("wb") as draft:
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
        for name, path in drafts.items():
            path.replace(directory / name)
    except OSError as error:
        raise UserError(f"{directory}: cannot write the results: {error.strerror}") from None
    finally:
        for path in drafts.values():
            path.unlink(missing_ok=True)


def csv_of(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return image.getvalue()
