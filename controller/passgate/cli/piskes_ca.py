"""`passgate piskes ca`: the certificate authority for labs."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated

import typer

from passgate.cli.piskes_options import parse_asn, parsed

app = typer.Typer(
    no_args_is_help=True,
    help="A small certificate authority, for labs.",
    epilog="Example: passgate piskes ca create ca",
)

Days = Annotated[int, typer.Option(min=1, max=36_500, help="How long the certificate lasts.")]


@app.command()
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
        [parsed("--as", _span, it) for it in numbers or ()] or authority.ALL_NUMBERS,
        [parsed("--prefix", ip_network, it) for it in prefixes or ()] or authority.ALL_ADDRESSES,
        authority.for_days(days),
    )
    print(f"Hosts trust {directory / 'ca.pem'}, and key servers read {directory / authority.REPOSITORY}")


@app.command()
def issue(
    directory: Annotated[Path, typer.Argument(metavar="CA", help="From `passgate piskes ca create`.")],
    credentials: Annotated[
        Path, typer.Argument(metavar="CREDENTIALS", help="The AS's folder, new or to renew.")
    ],
    asn: Annotated[str, typer.Option("--as", metavar="N", help="The AS's number.")],
    prefixes: Annotated[list[str], typer.Option("--prefix", metavar="PREFIX", help="Repeat for more.")],
    key_servers: Annotated[
        list[str],
        typer.Option("--key-server", metavar="ADDRESS[:PORT]", help="One of the AS's. Repeat for more."),
    ],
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
        parsed("--as", parse_asn, asn),
        [parsed("--prefix", ip_network, it) for it in prefixes],
        [parsed("--key-server", Endpoint.parse, it) for it in key_servers],
        authority.for_days(days),
    )
    path = authority.published(directory, certificate.asn)
    print(f"Published {path}, good until {date_text(certificate.validity.end)}")
    print(f"Copy {credentials} to each key server of AS {certificate.asn}, and name it in [piskes]")


def _span(text: str) -> tuple[int, int]:
    first, dash, last = text.partition("-")
    span = parse_asn(first), parse_asn(last if dash else first)
    if span[0] > span[1]:
        raise ValueError(f"the range {text} is empty")
    return span
