"""`passgate piskes`: deriving and fetching one key."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from passgate.cli.piskes_options import AsJson, Servers, Source, Trust, parse_address, parse_asn, parsed
from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.wire.piskes.epochs import Epoch

app = typer.Typer()

_PROTOCOL = "A number, or dns, hosts, icmp or generic."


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
    number = parsed("--protocol", hierarchy.parse_protocol, protocol)
    source, destination = parse_address("--src-host", src_host), parse_address("--dst-host", dst_host)
    value = master.secret_value(number, parsed("--epoch", _epoch, epoch))
    key: hierarchy.Secret
    if to_as is None:
        if source or destination:
            raise UserError("a host's key needs --to-as")
        kind, key = "secret-value", value
    else:
        level1 = value.level1(parsed("--to-as", hierarchy.parse_as, to_as))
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
def fetch(
    peer: Annotated[str, typer.Argument(metavar="PEER", help="The other end: an address, or an AS number.")],
    protocol: Annotated[str, typer.Option(metavar="N", help=_PROTOCOL)],
    key_servers: Servers,
    trust: Trust,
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

    number = parsed("--protocol", parse_protocol, protocol)
    local, end = parse_address("--source", source), parse_address("--host", host)
    if "." in peer or ":" in peer:
        wanted = Wanted("host-host", number, issuer, parse_address("PEER", peer), None, local, end)
    else:
        asn = parsed("PEER", parse_asn, peer)
        wanted = Wanted("as-host" if issuer == "peer" else "host-as", number, issuer, None, asn, local, end)
    with KeyClient(key_servers, trust) as client:
        grant = client.get(wanted, at)
    key = grant.key.raw.hex()
    ends = {"host": str(grant.host), "local_as": grant.local_as, "peer_as": grant.peer_as}
    document = {"version": 1, "kind": wanted.kind, "key": key, **grant.validity._asdict(), **ends}
    print(json.dumps(document, indent=2) if as_json else key)


def _epoch(text: str) -> "Epoch":
    from passgate.wire.piskes.epochs import Epoch

    match = re.fullmatch(r"([0-9]{1,10}), *([0-9]{1,10})", text)
    if not match or not int(match[1]) < int(match[2]) < 2**32:
        raise ValueError(f"{text!r} is not BEGIN,END with 0 <= BEGIN < END < {2**32}")
    return Epoch(int(match[1]), int(match[2]))
