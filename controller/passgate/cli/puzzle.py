"""`passgate puzzle`: client puzzles. GMP is slow to load, so each command imports what it needs."""

import json
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from passgate.analysis import units
from passgate.cli import puzzle_beacon
from passgate.cli.puzzle_beacon import AsJson, seconds_of
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import open_bytes
from passgate.lan.puzzles.udp import Place
from passgate.wire.lan import puzzle as wire
from passgate.wire.lan.puzzle import Payment, Request, Scheme

EXIT_REFUSED = 1

app = typer.Typer(
    no_args_is_help=True,
    help="Client puzzles and their beacons.",
    epilog="Example: passgate puzzle calibrate --time 20ms",
)
app.add_typer(puzzle_beacon.app, name="beacon")


class SchemeName(StrEnum):
    SQRT = "sqrt"
    HASH = "hash"


class MethodName(StrEnum):
    MUELLER = "mueller"
    CIPOLLA = "cipolla"


_Scheme = Annotated[SchemeName, typer.Option(help="Modular square roots, or hash reversal.")]
_Difficulty = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="One from `primes` (2048), or bits for hash (14).")
]
_Padding = Annotated[int, typer.Option(min=0, max=9000, metavar="BYTES", help="The least size of a message.")]
_Beacon = Annotated[str | None, typer.Option(metavar="HEX", help="The beacon to make the puzzle from.")]
_Client = Annotated[
    str | None, typer.Option("--client", metavar="ADDRESS:PORT", help="The sender, for a UDP payload.")
]
_Server = Annotated[str | None, typer.Option(metavar="ADDRESS:PORT", help="The service, for a UDP payload.")]


@app.command(epilog="Example: passgate puzzle primes --search 1024")
def primes(
    search: Annotated[
        list[int] | None,
        typer.Option(min=16, max=16384, metavar="L", help="Find the prime for L afresh. 8192 takes minutes."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the hard primes i * 2^(L-1) + 1. Each L is a difficulty of the square-root puzzle."""
    from passgate.lan.puzzles import roots

    found = {n: roots.find_hard_prime(n) if search else wire.hard_prime(n) for n in search or wire.FACTORS}
    rows = [{"difficulty": n, "factor": p >> (n - 1), "bits": p.bit_length()} for n, p in found.items()]
    if as_json:
        print(json.dumps({"primes": rows}))
        return
    print(f"{'Difficulty':>10}{'Factor':>8}{'Bits':>6}")
    for row in rows:
        print(f"{row['difficulty']:>10}{row['factor']:>8}{row['bits']:>6}")


@app.command(
    epilog="Example: passgate puzzle solve request paid --client 192.0.2.9:4000 --server 192.0.2.1:53"
)
def solve(
    request: Annotated[Path, typer.Argument(help="A UDP payload or a frame; - is standard input.")],
    out: Annotated[Path, typer.Argument(help="Where to write the paid message.")],
    scheme: _Scheme = SchemeName.SQRT,
    difficulty: _Difficulty = None,
    sender: _Client = None,
    server: _Server = None,
    beacon: _Beacon = None,
    padding: _Padding = 0,
    method: Annotated[MethodName, typer.Option(help="How to find a square root.")] = MethodName.MUELLER,
    as_json: AsJson = False,
) -> None:
    """Solve the puzzle for a request, and append the payment."""
    from passgate.lan.puzzles import payment, roots

    kind = Scheme[scheme.name]
    difficulty = difficulty or payment.FIRST_BID[kind]
    bound, salt = _bind(_read(request), sender, server), _beacon(beacon)
    solver = roots.mueller if method is MethodName.MUELLER else roots.cipolla
    began = time.perf_counter()
    try:
        paid = payment.pay(bound, kind, difficulty, beacon=salt, method=solver)
    except ValueError as error:
        raise UserError(str(error)) from None
    seconds = time.perf_counter() - began
    message = paid.attach(bound.data, padding)
    if len(message) > wire.MAX_MESSAGE:
        raise UserError(f"{request} and its payment exceed the {wire.MAX_MESSAGE} bytes of a datagram")
    write_atomically(out, message)
    report = {"scheme": scheme, "difficulty": difficulty, "seconds": seconds, "bytes": len(message)}
    text = f"Solved {scheme} {difficulty} in {seconds * 1000:.1f} ms, and wrote {len(message)} bytes to {out}"
    print(json.dumps(report) if as_json else text)


@app.command(epilog="Example: passgate puzzle verify paid --client 192.0.2.9:4000 --server 192.0.2.1:53")
def verify(
    message: Annotated[Path, typer.Argument(help="A request with its payment; - is standard input.")],
    difficulty: Annotated[
        int, typer.Option(min=0, metavar="N", help="The least that will do, in its scheme.")
    ] = 0,
    scheme: Annotated[SchemeName | None, typer.Option(help="The scheme that it must have.")] = None,
    sender: _Client = None,
    server: _Server = None,
    beacon: Annotated[
        list[str] | None, typer.Option(metavar="HEX", help="A beacon in force. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a payment. Exits 1 unless it is right for this request, client, server and beacon."""
    from passgate.lan.puzzles import payment

    try:
        data, paid = Payment.detach(_read(message))
    except ValueError as error:
        raise UserError(f"{message}: {error}") from None
    beacons = [value for text in beacon or () if (value := _beacon(text))]
    fault = payment.fault(_bind(data, sender, server), paid, difficulty, beacons)
    if difficulty and not scheme:  # else the easiest square root would pass for any number of bits
        scheme = SchemeName.HASH if difficulty in wire.HASH_BITS else SchemeName.SQRT
    if paid and scheme and paid.scheme not in (Scheme.INQUIRY, Scheme[scheme.name]):
        fault = "puzzle_terms"
    terms = {"scheme": paid.scheme.name.lower(), "difficulty": paid.difficulty} if paid else {}
    if as_json:
        print(json.dumps({"valid": not fault, "reason": fault or "puzzle_paid", **terms}))
    else:
        print(f"Not valid: {_FAULTS[fault]}" if fault else "Valid: {scheme} {difficulty}".format(**terms))
    if fault:
        raise typer.Exit(EXIT_REFUSED)


_FAULTS = {
    "puzzle_unpaid": "the message has no payment",
    "puzzle_terms": "the puzzle is too easy, is of the other scheme, or differs in whether it has a beacon",
    "puzzle_stale": "the puzzle is from another beacon",
    "puzzle_wrong": "the answer is wrong, or is for another request, client or server",
}


@app.command(epilog="Example: passgate puzzle calibrate --time 20ms")
def calibrate(
    target: Annotated[
        str, typer.Option("--time", metavar="TIME", help="What a request should cost.")
    ] = "10ms",
    as_json: AsJson = False,
) -> None:
    """Time the fastest solvers on this machine, and choose each scheme's difficulty for a cost."""
    from passgate.lan.puzzles import calibration

    seconds = units.parse_duration("--time", target).total_seconds()
    costs = calibration.measure()
    chosen = {scheme: calibration.choose(costs[scheme], seconds) for scheme in costs}
    if as_json:
        report = {
            scheme.name.lower(): {
                "difficulty": chosen[scheme].difficulty,
                "reaches_time": chosen[scheme].solve_seconds >= seconds,
                "costs": [vars(cost) for cost in costs[scheme]],
            }
            for scheme in costs
        }
        print(json.dumps({"seconds": seconds, **report}))
        return
    print(f"{'Scheme':<8}{'Difficulty':>10}{'Solving, ms':>14}{'Checks/s':>12}")
    for scheme, cost in [
        *((Scheme.SQRT, cost) for cost in costs[Scheme.SQRT]),
        (Scheme.HASH, chosen[Scheme.HASH]),
    ]:
        times = f"{cost.solve_seconds * 1000:>14.3f}{1 / cost.verify_seconds:>12,.0f}"
        print(f"{scheme.name.lower():<8}{cost.difficulty:>10}{times}")
    print()
    for scheme, cost in chosen.items():
        short = "" if cost.solve_seconds >= seconds else f", its hardest, and short of {target}"
        print(
            f"SCHEME {scheme.name.lower()}, DIFFICULTY {cost.difficulty}{short}: "
            f"one core pays for {1 / cost.solve_seconds:,.1f} requests a second"
        )


@app.command(epilog="Example: echo hello | passgate puzzle ask 192.0.2.1:7")
def ask(
    server: Annotated[str, typer.Argument(metavar="ADDRESS:PORT", help="The guarded service.")],
    request: Annotated[Path, typer.Argument(help="The request's bytes; - is standard input.")] = Path("-"),
    scheme: _Scheme = SchemeName.SQRT,
    difficulty: _Difficulty = None,
    max_difficulty: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The highest bid (8192, or 24 bits).")
    ] = None,
    beacon: _Beacon = None,
    interactive: Annotated[bool, typer.Option("--interactive", help="Solve the guard's challenge.")] = False,
    padding: _Padding = 0,
    copies: Annotated[int, typer.Option(min=1, max=wire.MAX_COPIES, help="Of each paid message.")] = 1,
    bids: Annotated[int, typer.Option(min=1, max=64, help="Puzzles to solve before giving up.")] = 5,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="How long to wait for each reply.")] = "1s",
    mtu: Annotated[int, typer.Option(min=576, max=65535, help="Of the path to the service.")] = 1500,
    as_json: AsJson = False,
) -> None:
    """Send a request to a guarded UDP service, with harder puzzles until it answers. Prints the reply.

    Exits 1 if no reply comes.
    """
    from passgate.lan.puzzles import client

    salt = _beacon(beacon)
    if salt and interactive:
        raise UserError("--interactive puzzles take no --beacon")
    limits = (difficulty, max_difficulty, padding, copies)
    wait = seconds_of("--timeout", timeout, most=3600)
    offer = client.Offer(Scheme[scheme.name], *limits, interactive, lambda: salt, bids, wait, mtu)
    with Place.parse("the service", server).connected() as connection:
        done = client.ask(connection, _read(request), offer)
    if as_json:
        print(json.dumps(vars(done) | {"reply": None if done.reply is None else done.reply.hex()}))
    elif done.reply is not None:
        sys.stdout.buffer.write(done.reply)
    else:
        tried = f"bids of {', '.join(map(str, done.bids))}" if done.bids else "no usable challenge"
        hint = f"; an alert asked for {done.hint}" if done.hint else ""
        print(f"passgate: no reply from {server} after {tried}{hint}", file=sys.stderr)
    if done.reply is None:
        raise typer.Exit(EXIT_REFUSED)


def _read(path: Path) -> bytes:
    with open_bytes(path) as (stream, name):
        data = stream.read(wire.MAX_MESSAGE + 1)
    if len(data) > wire.MAX_MESSAGE:
        raise UserError(f"{name} is longer than the {wire.MAX_MESSAGE} bytes of a datagram")
    return data


def _bind(data: bytes, sender: str | None, server: str | None) -> Request:
    if sender is None and server is None:
        return Request(data)
    if sender is None or server is None:
        raise UserError("give both --client and --server for a UDP payload, or neither for a frame")
    source, destination = Place.parse("--client", sender), Place.parse("--server", server)
    if source.family != destination.family:
        raise UserError("--client and --server must both be IPv4, or both IPv6")
    return Request(data, source.endpoint, destination.endpoint)


def _beacon(text: str | None) -> bytes | None:
    if text is None:
        return None
    try:
        if len(value := bytes.fromhex(text)) == 32:
            return value
    except ValueError:
        pass
    raise UserError(
        "--beacon: a beacon is 64 hexadecimal digits, as `passgate puzzle beacon listen` prints it"
    )
