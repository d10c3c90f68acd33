"""`passgate puzzle beacon`: the beacon server, its packages and its listeners."""

import json
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from passgate.analysis import units
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.lan.puzzles.udp import Place
from passgate.wire.lan.beacon import BEACON_SIZE, MAX_COUNT, MAX_PERIOD, Header

if TYPE_CHECKING:  # cryptography is slow to load, so each command imports what it needs
    from passgate.lan.puzzles.beacons.issuer import Issuer

EXIT_NO_BEACON = 1
_DAY = 86400
_LARGEST_KEY = 1 << 16
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_CAUSES = {
    "untimely": "the clocks differ by more than --skew",
    "forged": "the package may be of another key or --period than the server's",
}

app = typer.Typer(
    no_args_is_help=True,
    help="The beacon service, which stops puzzles being solved in advance.",
    epilog="Example: passgate puzzle beacon keygen beacon-server",
)

AsJson = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
_Directory = Annotated[Path, typer.Argument(help="The server's key directory.")]
_Period = Annotated[int, typer.Option(min=1, max=MAX_PERIOD, metavar="SECONDS", help="Between two beacons.")]
_Certificate = Annotated[Path | None, typer.Option(help="The server's, if hosts trust an authority's key.")]
_Trust = Annotated[Path, typer.Option("--trust", help="The public key of the server, or of its authority.")]
_Padding = Annotated[
    int, typer.Option(min=BEACON_SIZE, max=9000, metavar="BYTES", help="The size of a unicast request.")
]
_For = Annotated[str | None, typer.Option("--for", metavar="TIME", help="Stop after this long, such as 30s.")]


def _places(meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar="ADDRESS:PORT", help=f"{meaning} May be repeated.")


def seconds_of(option: str, text: str, most: int) -> float:
    seconds = units.parse_duration(option, text).total_seconds()
    if seconds > most:
        raise UserError(f"{option}: {text!r} is longer than {most}s")
    return seconds


@app.command(epilog="Example: passgate puzzle beacon keygen beacon-server")
def keygen(directory: Annotated[Path, typer.Argument(help="A new directory, for the key.")]) -> None:
    """Make the key of a beacon server, or of an authority that certifies servers."""
    from passgate.lan.puzzles.beacons import trust

    trust.create_key(directory)
    print(f"Made {directory / trust.KEY_FILE}. Hosts that trust it need {directory / trust.PUBLIC_FILE}")


@app.command(epilog="Example: passgate puzzle beacon certify authority beacon-server/public.pem server.cert")
def certify(
    authority: Annotated[Path, typer.Argument(help="The authority's key directory.")],
    server: Annotated[Path, typer.Argument(help="The server's public key.")],
    out: Annotated[Path, typer.Argument(help="Where to write the certificate.")],
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long it lasts.")] = 365,
) -> None:
    """Certify a server's key, so that hosts need know only the authority's."""
    from passgate.lan.puzzles.beacons import trust

    expiry = int(time.time()) + days * _DAY
    _write(out, trust.certify(trust.load_key(authority), trust.load_public_key(server), expiry).encode())
    print(f"Wrote {out}, which lasts until {_date(expiry)}")


@app.command(epilog="Example: passgate puzzle beacon package beacon-server fingerprints.bin --days 30")
def package(
    directory: _Directory,
    out: Annotated[Path, typer.Argument(help="Where to write the package. It is public.")],
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long it lasts, from now.")] = 7,
    period: _Period = 10,
    certificate: _Certificate = None,
    as_json: AsJson = False,
) -> None:
    """Sign the fingerprints of the coming beacons. The server must run with the same period."""
    count = math.ceil(days * _DAY / period)
    if count > MAX_COUNT:
        raise UserError(f"{count:,} beacons are more than the {MAX_COUNT:,} of a package: use fewer --days")
    made = _issuer(directory, period, certificate).package(time.time(), count)
    _write(out, made.encode())
    _describe(made.header, as_json)


@app.command(epilog="Example: passgate puzzle beacon show fingerprints.bin --trust public.pem")
def show(
    file: Annotated[Path, typer.Argument(help="A package.")], trusted: _Trust, as_json: AsJson = False
) -> None:
    """Check a package's signature, and say what it covers."""
    from passgate.lan.puzzles.beacons import trust

    _describe(trust.load_package(file, trust.load_public_key(trusted)).header, as_json)


@app.command(epilog="Example: passgate puzzle beacon serve beacon-server --to 192.0.2.255:4810 --emergency")
def serve(
    directory: _Directory,
    to: Annotated[list[str] | None, _places("Where to send beacons, as a rule a broadcast address.")] = None,
    listen: Annotated[list[str] | None, _places("Where to answer unicast requests.")] = None,
    period: _Period = 10,
    certificate: _Certificate = None,
    padding: _Padding = 1200,
    emergency: Annotated[bool, typer.Option("--emergency", help="Broadcast packages too.")] = False,
    proof_bits: Annotated[int, typer.Option(min=0, max=40, help="Work to put into their headers.")] = 20,
    duration: _For = None,
    as_json: AsJson = False,
) -> None:
    """Run the beacon server, until it is interrupted."""
    from passgate.lan.puzzles.beacons.server import Emergency, Server

    if not to and (emergency or not listen):
        raise UserError("--emergency needs --to" if listen else "give --to, --listen or both")
    issuer = _issuer(directory, period, certificate)
    server = Server(issuer, padding, Emergency(issuer, proof_bits) if emergency else None)
    with ExitStack() as stack:
        goes_on = stack.enter_context(_until_stopped(duration))
        outlets = [stack.enter_context(Place.parse("--to", text).broadcasting()) for text in to or ()]
        inlets = [stack.enter_context(Place.parse("--listen", text).listening()) for text in listen or ()]
        _say(f"serving a beacon every {period} s")
        server.run(outlets, inlets, goes_on)
    print(json.dumps(server.counts) if as_json else _counts(server.counts))


@app.command(
    epilog="Example: passgate puzzle beacon listen --trust public.pem --package fingerprints.bin "
    "--listen 0.0.0.0:4810 --control engine.sock"
)
def listen(
    trusted: _Trust,
    packages: Annotated[list[Path] | None, typer.Option("--package", help="May be repeated.")] = None,
    inlets: Annotated[list[str] | None, _places("Where to hear broadcasts.", "--listen")] = None,
    servers: Annotated[list[str] | None, _places("A server to ask by unicast.", "--server")] = None,
    emergency: Annotated[bool, typer.Option("--emergency", help="Take packages from broadcasts.")] = False,
    proof_bits: Annotated[int, typer.Option(min=0, max=40, help="The least work in their headers.")] = 0,
    skew: Annotated[str, typer.Option(metavar="TIME", help="How far the two clocks may differ.")] = "300s",
    padding: _Padding = 1200,
    controls: Annotated[
        list[Path] | None, typer.Option("--control", help="An engine's socket, to feed. May be repeated.")
    ] = None,
    element: Annotated[str, typer.Option(help="The name of its PuzzleBeacons.")] = "beacons",
    once: Annotated[bool, typer.Option("--once", help="Print the first beacon's value, and stop.")] = False,
    duration: _For = None,
    as_json: AsJson = False,
) -> None:
    """Follow the beacons, print each, and feed them to guards and solvers. Exits 1 if none came."""
    from passgate.lan.puzzles.beacons import trust
    from passgate.lan.puzzles.beacons.collector import Collector
    from passgate.lan.puzzles.beacons.listener import Feed, Listener
    from passgate.lan.puzzles.beacons.tracker import MAX_PACKAGES, Tracker

    if not inlets and (emergency or not servers):
        raise UserError("--emergency needs --listen" if servers else "give --listen, --server or both")
    if not packages and not emergency:
        raise UserError("give a --package, or use --emergency")
    if len(packages or ()) > MAX_PACKAGES:
        raise UserError(f"a listener holds at most {MAX_PACKAGES} packages")
    authority, tracker = trust.load_public_key(trusted), Tracker(seconds_of("--skew", skew, _DAY))
    for path in packages or ():
        tracker.add(trust.load_package(path, authority), time.time())
    collector = Collector(tracker, authority, proof_bits) if emergency else None
    listener = Listener(tracker, collector, [Feed(path, element, _say) for path in controls or ()])
    with ExitStack() as stack:
        goes_on = stack.enter_context(_until_stopped(duration))
        hearing = [stack.enter_context(Place.parse("--listen", text).sharing()) for text in inlets or ()]
        asking = [stack.enter_context(Place.parse("--server", text).connected()) for text in servers or ()]
        for report in listener.run(hearing, asking, padding, goes_on):
            beacon, state = report.current.beacon, "settled" if report.settled else "tentative"
            fields = {"time": beacon.time, "beacon": beacon.value.hex(), "state": state}
            text = beacon.value.hex() if once else f"{_date(beacon.time)} {beacon.value.hex()} {state}"
            print(json.dumps(fields) if as_json else text, flush=True)
            if once:
                return
    heard = _counts(listener.counts) or "nothing"
    if not listener.counts["new"]:
        causes = "".join(f"; {cause}" for kind, cause in _CAUSES.items() if listener.counts[kind])
        _say(f"no beacon could be verified (heard: {heard}){causes}")
        raise typer.Exit(EXIT_NO_BEACON)
    _say(f"heard: {heard}")


@contextmanager
def _until_stopped(duration: str | None) -> Iterator[Callable[[], bool]]:
    """Gives the question whether to go on: until the time is up, or SIGINT or SIGTERM comes."""
    deadline = time.monotonic() + (seconds_of("--for", duration, 365 * _DAY) if duration else math.inf)
    stops: list[int] = []
    former = {n: signal.signal(n, lambda n, _: stops.append(n)) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: not stops and time.monotonic() < deadline
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


def _issuer(directory: Path, period: int, certificate: Path | None) -> "Issuer":
    from passgate.lan.puzzles.beacons import trust
    from passgate.lan.puzzles.beacons.issuer import Issuer

    issuer = Issuer(
        trust.load_key(directory), period, trust.load_certificate(certificate) if certificate else None
    )
    issuer.check_certificate(time.time())
    return issuer


def _write(out: Path, content: bytes) -> None:
    """A slip in the order of the arguments must not cost a key."""
    with suppress(OSError):
        if out.is_file() and out.stat().st_size < _LARGEST_KEY and out.read_bytes().startswith(b"-----BEGIN"):
            raise UserError(f"{out} holds a key, and is not replaced")
    write_atomically(out, content)


def _describe(header: Header, as_json: bool) -> None:
    fields = {"start": header.start, "end": header.end, "period": header.period, "count": header.count}
    span = f"from {_date(header.start)} to {_date(header.end)}"
    text = f"{header.count:,} beacons, one every {header.period} s, {span}"
    print(json.dumps(fields | {"server": header.certificate.key.hex()}) if as_json else text)


def _date(seconds: int) -> str:
    return datetime.fromtimestamp(min(seconds, _LAST_DATE), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _say(line: str) -> None:
    print(f"passgate: {line}", file=sys.stderr, flush=True)
