"""`passgate piskes`: keys, certificates and the key server."""

import json
import re
from collections.abc import Callable
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.wire.piskes.epochs import Epoch
    from passgate.wire.piskes.hierarchy import Host

app = typer.Typer()
ca = typer.Typer(
    no_args_is_help=True,
    help="A small certificate authority, for labs.",
    epilog="Example: passgate piskes ca create ca",
)
app.add_typer(ca, name="ca")

_PROTOCOL = "A number, or dns, hosts, icmp or generic."
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The key server's settings.")]
KeyServerAddresses = Annotated[
    list[str],
    typer.Option("--key-server", metavar="ADDRESS[:PORT]", help="A key server of this AS. Repeat for more."),
]
TrustFile = Annotated[Path, typer.Option(metavar="CA.pem", help="The CA's certificate.")]
Source = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The local address to connect from.")]
Days = Annotated[int, typer.Option(min=1, max=36_500, help="How long the certificate lasts.")]

_Value = TypeVar("_Value")


@app.command()
def derive(
    protocol: Annotated[str, typer.Option(metavar="N", help=_PROTOCOL)],
    epoch: Annotated[
        str, typer.Option(metavar="BEGIN,END", help="In Unix seconds, without a pair's offset.")
    ],
    secret: Annotated[
        str | None, typer.Option(metavar="HEX", help="For tests: others can read a command line.")
    ] = None,
    secret_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same, from a file. Real secrets belong here.")
    ] = None,
    to_as: Annotated[
        str | None, typer.Option(metavar="N", help="Decimal, 0x hex, or as 1-ff00:0:112.")
    ] = None,
    src_host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A host of the secret's AS.")
    ] = None,
    dst_host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A host of the other AS.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a key in hex, as SCION's DRKey derives it.

    That is the secret value; with --to-as, the first-level key; and with either host or both, theirs.

    Example: passgate piskes derive --secret 000102030405060711 --protocol 1 --epoch 0,1 --to-as 64500
    """
    from passgate.piskes.credentials import read_secret
    from passgate.wire.piskes import hierarchy

    if (secret is None) == (secret_file is None):
        raise UserError("give one of --secret and --secret-file")
    try:
        master = (
            read_secret(secret_file) if secret_file else hierarchy.MasterSecret(bytes.fromhex(secret or ""))
        )
    except ValueError:
        raise UserError("--secret: must be pairs of hex digits, at least one") from None
    number = _parsed("--protocol", hierarchy.parse_protocol, protocol)
    source, destination = _address("--src-host", src_host), _address("--dst-host", dst_host)
    value = master.secret_value(number, _parsed("--epoch", _epoch, epoch))
    key: hierarchy.Secret
    if to_as is None:
        if source or destination:
            raise UserError("a host's key needs --to-as")
        kind, key = "secret-value", value
    else:
        level1 = value.level1(_parsed("--to-as", hierarchy.parse_as, to_as))
        if source and destination:
            kind, key = "host-host", level1.host_host(number, source, destination)
        elif source:
            kind, key = "host-as", level1.host_as(number, source)
        elif destination:
            kind, key = "as-host", level1.as_host(number, destination)
        else:
            kind, key = "as-as", level1
    print(json.dumps({"version": 1, "kind": kind, "key": key.raw.hex()}) if as_json else key.raw.hex())


@app.command()
def server(config: ConfigFile) -> None:
    """Run a key server by itself, with no BGP and no data plane, until stopped.

    Example: passgate piskes server configs/key-server.toml
    """
    from passgate.control.config import load_key_server_config
    from passgate.control.piskes import standalone

    settings = load_key_server_config(config)
    _start_log()
    standalone.run(settings)


@app.command()
def status(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="A controller's or a key server's.")],
    as_json: AsJson = False,
) -> None:
    """Show a running key server's certificates, keys, problems and counters.

    Example: passgate piskes status configs/key-server.toml
    """
    from passgate.cli.piskes_report import report
    from passgate.control.config import status_socket_of
    from passgate.control.status import read_key_server

    found = read_key_server(status_socket_of(config))
    print(found.model_dump_json(indent=2) if as_json else "\n".join(report(found)))


@app.command()
def fetch(
    peer: Annotated[str, typer.Argument(metavar="PEER", help="The other end: an address, or an AS number.")],
    protocol: Annotated[str, typer.Option(metavar="N", help=_PROTOCOL)],
    key_servers: KeyServerAddresses,
    trust: TrustFile,
    issuer: Annotated[
        Literal["peer", "local"], typer.Option(help="Whose AS's secret the key comes from.")
    ] = "peer",
    at: Annotated[
        int | None,
        typer.Option(metavar="TIME", help="When the key is in force, in Unix seconds.", show_default="now"),
    ] = None,
    source: Source = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="This end. The server refuses any but the asker.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """As a host, fetch the key that we share with PEER, and print it in hex.

    Example: passgate piskes fetch 198.51.100.53 --protocol dns --key-server 192.0.2.1 --trust ca.pem
    """
    from passgate.piskes.client import KeyClient, Wanted
    from passgate.wire.piskes.hierarchy import parse_protocol

    number = _parsed("--protocol", parse_protocol, protocol)
    local, end = _address("--source", source), _address("--host", host)
    if "." in peer or ":" in peer:
        wanted = Wanted("host-host", number, issuer, _address("PEER", peer), None, local, end)
    else:
        asn = _parsed("PEER", _asn, peer)
        wanted = Wanted("as-host" if issuer == "peer" else "host-as", number, issuer, None, asn, local, end)
    with KeyClient(key_servers, trust) as client:
        grant = client.get(wanted, at)
    key = grant.key.raw.hex()
    ends = {"host": str(grant.host), "local_as": grant.local_as, "peer_as": grant.peer_as}
    document = {"version": 1, "kind": wanted.kind, "key": key, **grant.validity._asdict(), **ends}
    print(json.dumps(document, indent=2) if as_json else key)


@app.command()
def supply(
    socket: Annotated[Path, typer.Argument(metavar="SOCKET", help="The engine's control socket.")],
    protocols: Annotated[
        list[str],
        typer.Option("--protocol", metavar="NAME", help="dns, hosts, icmp or generic. Repeat for more."),
    ],
    key_servers: KeyServerAddresses,
    trust: TrustFile,
    element: Annotated[str, typer.Option(metavar="NAME", help="The PiskesState.")] = "piskes",
    source: Source = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="If the key server wants a token of this service.")
    ] = None,
) -> None:
    """Keep a guard or a middlebox supplied with delegated secrets, keys and origins, until stopped.

    Example: passgate piskes supply guard.sock --protocol dns --key-server 192.0.2.1 --trust ca.pem
    """
    import signal
    import threading
    from contextlib import closing, suppress
    from functools import partial

    from passgate.piskes.delegation import Supply, read_token
    from passgate.piskes.feeder import Feeder
    from passgate.piskes.servers import KeyServers, UnreachableError
    from passgate.wire.piskes.hierarchy import parse_root_protocol

    numbers = [_parsed("--protocol", parse_root_protocol, it) for it in protocols]
    token = read_token(token_file) if token_file else None
    with closing(KeyServers(key_servers, trust)) as servers:
        keys = Supply(partial(servers.ask, source=_address("--source", source)), numbers, token)
        with suppress(UnreachableError):  # a server may still be starting, but a refusal will not mend itself
            keys.refresh()
        _start_log()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Feeder(keys, socket, element).run(threading.Event())


@ca.command()
def create(
    directory: Annotated[Path, typer.Argument(metavar="CA", help="Made with mode 700.")],
    numbers: Annotated[
        list[str] | None,
        typer.Option("--as", metavar="N[-M]", help="AS numbers that it may certify.", show_default="all"),
    ] = None,
    prefixes: Annotated[
        list[str] | None,
        typer.Option("--prefix", metavar="PREFIX", help="Addresses that it may certify.", show_default="all"),
    ] = None,
    days: Days = 3650,
) -> None:
    """Make a CA: its key, its certificate ca.pem, and an empty repository.

    Example: passgate piskes ca create ca --as 64496-64511 --prefix 192.0.2.0/24 --prefix 2001:db8::/32
    """
    from passgate.piskes import authority

    authority.create_ca(
        directory,
        [_parsed("--as", _span, it) for it in numbers or ()] or authority.ALL_NUMBERS,
        [_parsed("--prefix", ip_network, it) for it in prefixes or ()] or authority.ALL_ADDRESSES,
        authority.for_days(days),
    )
    print(f"Hosts trust {directory / 'ca.pem'}, and key servers read {directory / authority.REPOSITORY}")


@ca.command()
def issue(
    directory: Annotated[Path, typer.Argument(metavar="CA", help="From `passgate piskes ca create`.")],
    credentials: Annotated[
        Path, typer.Argument(metavar="CREDENTIALS", help="The AS's folder, new or to renew.")
    ],
    asn: Annotated[str, typer.Option("--as", metavar="N", help="The AS's number.")],
    prefixes: Annotated[list[str], typer.Option("--prefix", metavar="PREFIX", help="Repeat for more.")],
    key_servers: KeyServerAddresses,
    days: Days = 365,
) -> None:
    """Certify an AS's number, prefixes and key servers, and publish the certificate in the CA's repository.

    Example: passgate piskes ca issue ca as64500 --as 64500 --prefix 192.0.2.0/24 --key-server 192.0.2.1
    """
    from passgate.piskes import authority
    from passgate.piskes.certificates import date_text
    from passgate.wire.piskes.requests import Endpoint

    certificate = authority.issue(
        directory,
        credentials,
        _parsed("--as", _asn, asn),
        [_parsed("--prefix", ip_network, it) for it in prefixes],
        [_parsed("--key-server", Endpoint.parse, it) for it in key_servers],
        authority.for_days(days),
    )
    path = authority.published(directory, certificate.asn)
    print(f"Published {path}, good until {date_text(certificate.validity.end)}")
    print(f"Copy {credentials} to each key server of AS {certificate.asn}, and name it in [piskes]")


def _parsed(option: str, parse: Callable[[str], _Value], text: str) -> _Value:
    try:
        return parse(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def _address(option: str, text: str | None) -> "Host | None":
    from passgate.wire.piskes.hierarchy import unmapped

    return None if text is None else unmapped(_parsed(option, ip_address, text))


def _asn(text: str) -> int:
    match = re.fullmatch(r"(?:AS)?([0-9]{1,10})", text, re.IGNORECASE)
    if not match or not 0 < int(match[1]) < 2**32:
        raise ValueError(f"{text!r} is not an AS number from 1 to {2**32 - 1}")
    return int(match[1])


def _span(text: str) -> tuple[int, int]:
    first, dash, last = text.partition("-")
    span = _asn(first), _asn(last if dash else first)
    if span[0] > span[1]:
        raise ValueError(f"the range {text} is empty")
    return span


def _epoch(text: str) -> "Epoch":
    from passgate.wire.piskes.epochs import Epoch

    match = re.fullmatch(r"([0-9]{1,10}), *([0-9]{1,10})", text)
    if not match or not int(match[1]) < int(match[2]) < 2**32:
        raise ValueError(f"{text!r} is not BEGIN,END with 0 <= BEGIN < END < {2**32}")
    return Epoch(int(match[1]), int(match[2]))


def _start_log() -> None:
    import logging

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
