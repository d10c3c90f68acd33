"""What an experiment returns, and the files that record it."""

import csv
import io
import json
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

from passgate.errors import UserError
from passgate.inputs import read_bytes
from passgate.lab.fileset import replace_all

VERSION = 1
MAX_DOCUMENT_BYTES = 64 << 20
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
    if not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
        raise UserError(f"{directory}: cannot write there")
    for path in (directory / name for name in ("results.json", "results.csv", "figure.png")):
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: cannot write: it is not a regular file")
    if (earlier := directory / "results.json").exists() and (cause := _foreign(earlier)):
        raise UserError(f"{earlier} {cause}: remove it, or choose another --out")


def _foreign(path: Path) -> str | None:
    """Why these results are not ours to replace. A shell's `>` makes an empty file."""
    if not (content := read_bytes(path, MAX_DOCUMENT_BYTES)):
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(content):
            case {"version": int(version)} if version > VERSION:
                return f"is of version {version}, and this writes {VERSION}"
            case {"version": int(), "manifest": dict()}:
                return None
    return "is damaged, or is not Passgate's"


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
    replace_all(directory, files)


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
