"""`passgate piskes`: the DNS client and stub resolver."""

import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from passgate.cli.piskes_options import AsJson, Servers, Trust, start_log
from passgate.errors import UserError

if TYPE_CHECKING:
    from dns.message import Message

    from passgate.piskes.dns.resolver import Answer
    from passgate.wire.piskes.requests import Endpoint

app = typer.Typer()

VERSION = 1
EXIT_NO_ANSWER = 1


class Allowed(StrEnum):
    NO_KEY = "no-key"
    OVERSIZE = "oversize"


class Cover(StrEnum):
    MESSAGE = "message"
    HEADER = "header"


Allow = Annotated[
    list[Allowed] | None,
    typer.Option(
        help="Take an unauthenticated answer if there is no key, or if it needs TCP. Repeat for both."
    ),
]
Timeout = Annotated[float, typer.Option(help="Seconds to wait for each server: 0.01 to 60.")]
Covering = Annotated[
    Cover, typer.Option(help="What MACs cover, as at the guard. With header, answers can be swapped.")
]


@app.command()
def dig(
    words: Annotated[
        list[str],
        typer.Argument(metavar="@SERVER NAME [TYPE] [CLASS]", help="In any order. SERVER is ADDRESS[:PORT]."),
    ],
    key_servers: Servers,
    trust: Trust,
    reverse: Annotated[bool, typer.Option("-x", help="NAME is an address: ask for its name.")] = False,
    dnssec: Annotated[bool, typer.Option("--dnssec", help="Ask for DNSSEC records too.")] = False,
    allow: Allow = None,
    timeout: Timeout = 3,
    cover: Covering = Cover.MESSAGE,
    as_json: AsJson = False,
) -> None:
    """Ask a DNS server, with an authenticated first packet, and say whether its answer is authentic.

    Exits 0 with an answer, whatever its status, and 1 without one.

    Example: passgate piskes dig @192.0.2.53 example.org AAAA --key-server 192.0.2.1 --trust ca.pem
    """
    import asyncio
    import time

    from passgate.piskes.client import KeyClient
    from passgate.piskes.dns.question import parse_question
    from passgate.piskes.dns.resolver import Downgrade, NoAnswerError, Resolver

    servers = _endpoints([word[1:] for word in words if word.startswith("@")], "@SERVER")
    if not servers:
        raise UserError("name the DNS server, as in @192.0.2.53")
    query = parse_question([word for word in words if not word.startswith("@")], reverse, dnssec)
    with KeyClient(key_servers, trust) as keys:
        allowed = [Downgrade(it) for it in allow or []]
        resolver = Resolver(servers, keys, allow=allowed, timeout=timeout, whole=cover is Cover.MESSAGE)
        started = time.monotonic()
        try:
            answer = asyncio.run(resolver.resolve(query))
        except NoAnswerError as error:
            if as_json:
                failure = {"authenticated": False, "failure": error.reason, "detail": str(error)}
                print(json.dumps({"version": VERSION, **failure, "counters": resolver.counters}, indent=2))
            case = error.reason.replace("_", "-")
            hint = f"; --allow {case} takes an unauthenticated answer" if case in list(Allowed) else ""
            print(f"passgate: {error}{hint}", file=sys.stderr)
            raise typer.Exit(EXIT_NO_ANSWER) from None
        milliseconds = round((time.monotonic() - started) * 1000, 1)
    if as_json:
        print(json.dumps(_document(answer, milliseconds) | {"counters": resolver.counters}, indent=2))
    else:
        _show(answer, milliseconds, sum(n for name, n in resolver.counters.items() if "ignored" in name))


@app.command()
def stub(
    servers: Annotated[
        list[str],
        typer.Option(
            "--server", metavar="ADDRESS[:PORT]", help="A DNS server with a guard. Repeat it for more."
        ),
    ],
    key_servers: Servers,
    trust: Trust,
    listen: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS[:PORT]", help="For UDP and TCP; 127.0.0.1:53 by default. Repeat it for more."
        ),
    ] = None,
    clients: Annotated[
        list[str] | None,
        typer.Option(metavar="PREFIX", help="Serve these too, beside this host. Repeat it for more."),
    ] = None,
    allow: Allow = None,
    timeout: Timeout = 3,
    cover: Covering = Cover.MESSAGE,
    as_json: Annotated[bool, typer.Option("--json", help="Print the last counters as JSON.")] = False,
) -> None:
    """Resolve names for this host's programs, through authenticated queries, until stopped.

    Its counters are the answer to: dig @127.0.0.1 +short status.piskes CH TXT

    Example: passgate piskes stub --server 192.0.2.53 --key-server 192.0.2.1 --trust ca.pem
    """
    import asyncio
    import logging
    import signal
    from ipaddress import ip_network

    from passgate.piskes.client import KeyClient
    from passgate.piskes.dns.resolver import Downgrade, Resolver
    from passgate.piskes.dns.stub import Stub

    upstream, addresses = _endpoints(servers, "--server"), _endpoints(listen or ["127.0.0.1"], "--listen")
    try:
        networks = [ip_network(prefix) for prefix in clients or []]
    except ValueError as error:
        raise UserError(f"--clients: {error}") from None

    async def serve(running: Stub) -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with running.serving(addresses):
            logging.info("listening on %s", ", ".join(map(str, addresses)))
            await stopped.wait()

    start_log()
    with KeyClient(key_servers, trust) as keys:
        allowed = [Downgrade(it) for it in allow or []]
        resolver = Resolver(upstream, keys, allow=allowed, timeout=timeout, whole=cover is Cover.MESSAGE)
        asyncio.run(serve(running := Stub(resolver, networks)))
        status = running.status()
    if as_json:
        print(json.dumps({"version": VERSION, "counters": status}, indent=2))
    else:
        print("".join(f"{name} {count}\n" for name, count in status.items() if count), end="")


def _endpoints(texts: list[str], where: str) -> list["Endpoint"]:
    from passgate.piskes.dns.resolver import PORT
    from passgate.wire.piskes.requests import Endpoint

    try:
        return list(dict.fromkeys(Endpoint.parse(text, PORT) for text in texts))
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None


def _show(answer: "Answer", milliseconds: float, ignored: int) -> None:
    # dnspython's own text has no ";;" before its header lines, which scripts that read dig rely on.
    message = answer.message
    print(f";; status: {message.rcode().name}, flags: {' '.join(_flags(message)).lower()}")
    print(f"\n;; QUESTION SECTION:\n;{message.question[0] if message.question else ''}")
    for title, section in _sections(message).items():
        if section:
            print(f"\n;; {title.upper()} SECTION:", *section, sep="\n")
    print(
        f"\n;; SERVER: {answer.server} ({answer.transport.upper()}), {milliseconds:g} ms with the key's fetch"
    )
    if ignored:
        print(f";; IGNORED: {ignored} packets that were not authentic")
    if grant := answer.grant:
        print(f";; PISKES: authenticated, between AS {grant.peer_as} and {grant.host} in AS {grant.local_as}")
    elif answer.downgrade:
        print(f";; PISKES: NOT AUTHENTICATED: {answer.downgrade.explanation}")


def _document(answer: "Answer", milliseconds: float) -> dict[str, Any]:
    import dns.rdataclass
    import dns.rdatatype

    message, grant = answer.message, answer.grant
    records = {
        title: [
            {
                "name": str(rrset.name),
                "ttl": rrset.ttl,
                "class": dns.rdataclass.to_text(rrset.rdclass),
                "type": dns.rdatatype.to_text(rrset.rdtype),
                "data": str(record),
            }
            for rrset in section
            for record in rrset
        ]
        for title, section in _sections(message).items()
    }
    return {
        "version": VERSION,
        "authenticated": answer.authenticated,
        "downgrade": answer.downgrade,
        "server": str(answer.server),
        "transport": answer.transport,
        "milliseconds": milliseconds,
        "key": grant
        and {"server_as": grant.peer_as, "client_as": grant.local_as, "client": str(grant.host)}
        | grant.validity._asdict(),
        "status": message.rcode().name,
        "flags": _flags(message),
        **records,
    }


def _flags(message: "Message") -> list[str]:
    import dns.flags

    return dns.flags.to_text(message.flags).split()


def _sections(message: "Message") -> dict[str, list[Any]]:
    return {"answer": message.answer, "authority": message.authority, "additional": message.additional}
