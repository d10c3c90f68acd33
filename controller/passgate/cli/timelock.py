"""`passgate timelock`: RSA time-lock puzzles."""

import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from passgate.analysis import units
from passgate.errors import UserError
from passgate.lan.timelock import durations

if TYPE_CHECKING:
    from passgate.lan.timelock.puzzle import PublicKey
    from passgate.lan.timelock.solver import Solver

app = typer.Typer(
    no_args_is_help=True,
    help="RSA time-lock puzzles, for offline submission.",
    epilog="Example: passgate timelock init school",
)

EXIT_REFUSED = 1
_Json = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The institution's folder of keys.")]
_Document = Annotated[Path, typer.Argument(metavar="DOCUMENT", help="Any file, or - for standard input.")]


def _report(as_json: bool, fields: dict[str, Any], text: str) -> None:
    print(json.dumps(fields) if as_json else text)


@app.command(epilog="Example: passgate timelock benchmark --bits 2048")
def benchmark(
    bits: Annotated[int, typer.Option(help="The size of the modulus.")] = 2048,
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="How long to measure.")] = "2s",
    as_json: _Json = False,
) -> None:
    """Measure this machine's squarings in a second. Keys are sized for the fastest that authors may have."""
    from passgate.lan.timelock.puzzle import check_size, squarings_per_second

    check_size(bits)
    rate = squarings_per_second(bits, durations.parse("--time", time) / 1000)
    text = f"{rate:,} squarings a second at {bits} bits. For keys: --bits {bits} --rate {rate}"
    _report(as_json, {"bits": bits, "rate": rate}, text)


@app.command(epilog='Example: passgate timelock init school --name "Example School"')
def init(
    directory: _Folder,
    name: Annotated[str, typer.Option(help="The institution's name.")] = "Time-lock authority",
    as_json: _Json = False,
) -> None:
    """Make an institution's folder, with the authority that signs its puzzle certificates."""
    from passgate.lan.timelock import institution

    institution.create(directory, name)
    path = directory / institution.AUTHORITY_CERTIFICATE
    _report(as_json, {"authority": str(path)}, f"Made {path}. Publish it, for `solve --ca`.")


@app.command(epilog="Example: passgate timelock key school 1h --rate 1500000")
def key(
    directory: _Folder,
    time: Annotated[str, typer.Argument(metavar="TIME", help="What a solution is worth, such as 10min.")],
    rate: Annotated[
        str | None,
        typer.Option(metavar="N", help="The reference machine's squarings a second; else this one's."),
    ] = None,
    bits: Annotated[int, typer.Option(help="The size of the modulus.")] = 2048,
    exponent_bits: Annotated[
        int | None, typer.Option(help="A shorter private exponent, from 256 bits, verifies faster.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long the certificate is valid.")] = 365,
    as_json: _Json = False,
) -> None:
    """Make a puzzle key and its certificate."""
    from passgate.lan.timelock import institution, puzzle

    credit = durations.parse("TIME", time)
    puzzle.check_size(bits)
    per_second = puzzle.squarings_per_second(bits, 1) if rate is None else units.parse_count("--rate", rate)
    made = puzzle.generate(bits, -(-credit * per_second // 1000), credit, exponent_bits)
    path = institution.add_key(directory, made, days)
    fields = {"certificate": str(path), "rate": per_second, **_about(made.public)}
    text = f"Made {path}: {made.public.squarings:,} squarings, at {per_second:,} a second. Publish it."
    _report(as_json, fields, text)


def _about(key: "PublicKey") -> dict[str, Any]:
    return {"key": key.fingerprint, "bits": key.bits, "squarings": key.squarings, "credit": key.credit / 1000}


@app.command(epilog="Example: passgate timelock solve essay.pdf 1h-*.crt 10min-*.crt --for 2h30min")
def solve(
    document: _Document,
    certificates: Annotated[
        list[Path],
        typer.Argument(metavar="CERTIFICATE...", help="One for each link, or those to choose from."),
    ],
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The authority that must vouch for them.")
    ] = None,
    credit: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Chain puzzles until they are worth this.")
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on with the shortest puzzle until Ctrl-C.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of DOCUMENT.timelock.")] = None,
    checkpoint_every: Annotated[str, typer.Option(metavar="TIME", help="The most work to lose.")] = "10s",
    as_json: _Json = False,
) -> None:
    """Solve puzzles for a document. After a crash or Ctrl-C, the same command goes on where it stopped."""
    from passgate.lan.timelock.certificates import read_key
    from passgate.lan.timelock.solver import Solver, digest_of

    if out is None and str(document) == "-":
        raise UserError("with standard input, give --out")
    keys = [read_key(path, ca) for path in certificates]
    interval = durations.parse("--checkpoint-every", checkpoint_every) / 1000
    solver = Solver(digest_of(document), out or Path(f"{document}.timelock"), interval)
    if credit is not None:
        planned = solver.up_to(durations.parse("--for", credit), keys)
    else:
        planned = [] if keep_going else solver.in_order(keys)

    status = 0
    try:
        _work(solver, planned)
        if keep_going:
            _work(solver, solver.without_end(keys))
    except KeyboardInterrupt:
        print(f"Stopped. The same command goes on from {solver.checkpoint_path}", file=sys.stderr)
        status = 130
    chain = solver.chain
    fields = {"solution": str(solver.path), "links": len(chain.links), "credit": chain.credit / 1000}
    text = f"{solver.path} is worth {durations.describe(chain.credit)}. Submit it with the document."
    _report(as_json, fields, text if chain.links else "No puzzle is solved yet.")
    raise typer.Exit(status)


def _work(solver: "Solver", keys: Iterable["PublicKey"]) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from passgate.lan.timelock.puzzle import squarings_per_second

    notes = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    rates: dict[int, int] = {}
    for key in keys:
        if key.bits not in rates:
            rates[key.bits] = squarings_per_second(key.bits, 0)
        done, title = solver.resumes_at, f"Link {len(solver.chain.links) + 1}"
        expected = durations.describe(1000 * max(1, round((key.squarings - done) / rates[key.bits])))
        resumed = f", resumed after {done:,} of {key.squarings:,} squarings" if done else ""
        notes.print(f"{title} is worth {durations.describe(key.credit)}{resumed}: about {expected} here")
        with Progress(
            console=notes, transient=True, refresh_per_second=2, disable=not notes.is_terminal
        ) as bar:
            task = bar.add_task(title, total=key.squarings, completed=done)
            solver.solve(key, lambda squarings: bar.update(task, completed=squarings))  # noqa: B023


@app.command(epilog="Example: passgate timelock verify school essay.pdf --deadline 2030-05-01T12:00Z")
def verify(
    directory: _Folder,
    document: _Document,
    solution: Annotated[
        Path | None, typer.Argument(metavar="[SOLUTION]", help="In place of DOCUMENT.timelock.")
    ] = None,
    deadline: Annotated[
        str | None, typer.Option(metavar="DATE", help="Refuse a document not shown to be done by then.")
    ] = None,
    received: Annotated[str | None, typer.Option(metavar="DATE", help="When it came in; else now.")] = None,
    max_delay: Annotated[
        str | None, typer.Option(metavar="TIME", help="The longest after the deadline that it may come in.")
    ] = None,
    as_json: _Json = False,
) -> None:
    """Check a solution, and say by when the document was finished. Exits 1 if it is wrong or late."""
    from passgate.lan.timelock import institution
    from passgate.lan.timelock.records import Chain
    from passgate.lan.timelock.solver import digest_of

    if max_delay is not None and deadline is None:
        raise UserError("--max-delay needs --deadline")
    arrival = datetime.now(UTC).astimezone() if received is None else _moment("--received", received)
    due = None if deadline is None else _moment("--deadline", deadline)
    grace = None if max_delay is None else durations.parse("--max-delay", max_delay)
    digest, chain = digest_of(document), Chain.read(solution or Path(f"{document}.timelock"))
    verdict = institution.verify(digest, chain, institution.read_keys(directory))

    finished = arrival - timedelta(milliseconds=verdict.credit)
    shown = finished.isoformat(timespec="seconds")
    fault = verdict.fault
    if not fault and due and finished > due:
        fault = f"its credit of {durations.describe(verdict.credit)} only shows that it was done by {shown}"
    if not fault and due and grace and arrival - due > timedelta(milliseconds=grace):
        fault = f"it came in more than {durations.describe(grace)} after the deadline"
    fields = {
        "accepted": not fault,
        "valid": not verdict.fault,
        "cause": fault,
        "links": len(chain.links),
        "credit": verdict.credit / 1000,
        "finished_by": None if verdict.fault else shown,
    }
    accepted = f"Accepted: worth {durations.describe(verdict.credit)}, so the document was done by {shown}"
    _report(as_json, fields, f"Refused: {fault}" if fault else accepted)
    raise typer.Exit(EXIT_REFUSED if fault else 0)


def _moment(name: str, text: str) -> datetime:
    """A date alone is refused: a deadline could mean either end of it."""
    try:
        moment = datetime.fromisoformat(text)
        if ":" in text and 1970 < moment.year < 9000:
            return moment if moment.tzinfo else moment.astimezone()
    except ValueError:
        pass
    raise UserError(f"{name}: {text!r} is not a date and time such as 2030-05-01T12:00+02:00")
