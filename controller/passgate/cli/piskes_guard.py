"""`passgate piskes guard`: starts the DNS guard, and reads its counters."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.cli.piskes_options import AsJson
from passgate.errors import UserError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from passgate.dataplane.dns_guard import Status

SOCKET = Path("/run/passgate/guard.sock")
_OWN_OPTIONS = {"AS": "--as", "WIRE": "--wire", "LINUX": "--linux", "SOCKET": "--socket"}

Socket = Annotated[
    Path, typer.Option(metavar="PATH", help="The guard's control socket, in a directory of mode 700.")
]

app = typer.Typer()
guard = typer.Typer(
    no_args_is_help=True,
    help="Guard an unmodified DNS server.",
    epilog="Example: passgate piskes guard run --as 64500 --wire eth0 --linux pg0",
)
app.add_typer(guard, name="guard")


@guard.command()
def run(
    asn: Annotated[int, typer.Option("--as", min=1, max=2**32 - 1, metavar="N", help="The server's AS.")],
    wire: Annotated[str, typer.Option(metavar="DEVICE", help="The interface towards the network.")],
    linux: Annotated[str, typer.Option(metavar="DEVICE", help="The interface towards the server.")],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE]...", help="Settings of dns-guard.click, such as MTU=1280."),
    ] = None,
    socket: Socket = SOCKET,
    engine: Annotated[
        str | None, typer.Option("--engine", metavar="ENGINE", help="builtin, click or fastclick.")
    ] = None,
) -> None:
    """Run the guard between two interfaces, until Ctrl-C. `passgate piskes supply` gives it its secrets.

    Example: passgate piskes guard run --as 64500 --wire eth0 --linux pg0 EXEMPT=192.0.2.7
    """
    import re

    from passgate.bundle import CONFIGS
    from passgate.cli.router import router
    from passgate.dataplane.bypass import require_no_bypass
    from passgate.dataplane.engines import quote
    from passgate.files import make_private_directory

    config = CONFIGS / "dns-guard.click"
    known = sorted(set(re.findall(r"\$([A-Z_]+)", config.read_text())) - set(_OWN_OPTIONS))
    words = [f"AS={asn}", f"WIRE={quote(wire)}", f"LINUX={quote(linux)}", f"SOCKET={quote(socket)}"]
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if name in _OWN_OPTIONS:
            raise UserError(f"{name} is set by {_OWN_OPTIONS[name]}")
        # Click ignores a variable that it does not use, and a mistyped defence must not go unnoticed.
        if name not in known or not equals:
            raise UserError(f"'{assignment}' is not NAME=VALUE with one of: {', '.join(known)}")
        words.append(f"{name}={value if re.fullmatch(r'[0-9A-Za-z.]+', value) else quote(value)}")
    if wire == linux:
        raise UserError("--wire and --linux must be two interfaces")
    make_private_directory(socket.parent)  # whoever can open the socket commands the guard
    require_no_bypass(wire)
    router(config, words, engine)


@guard.command()
def status(socket: Socket = SOCKET, as_json: AsJson = False) -> None:
    """Show what a running guard holds, and what became of the queries and responses.

    Example: passgate piskes guard status --socket /run/passgate/guard.sock
    """
    from dataclasses import asdict

    from passgate.dataplane.dns_guard import read_status

    found = read_status(socket)
    print(json.dumps(asdict(found), indent=2) if as_json else "\n".join(_describe(found)))


def _describe(found: "Status") -> "Iterator[str]":
    from passgate.wire.piskes.guard_reasons import REASONS

    yield f"AS {found.asn}: {len(found.epochs)} secret values, {found.routes} prefixes, {found.crypto}"
    for title, reasons in (("To the server", found.queries), ("From the server", found.responses)):
        yield f"\n{title:<24}{sum(reasons.values()):>12}"
        for reason, count in reasons.items():
            yield f"  {reason:<22}{count:>12}  {REASONS[reason][1] if reason in REASONS else ''}".rstrip()
    yield f"\n{'Replies by the guard':<24}{found.replies:>12}"
    yield from (f"Problem: {problem}" for problem in found.problems)
