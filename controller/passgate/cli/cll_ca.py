"""`passgate cll ca`: the link layer's certificate authority."""

import json
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from passgate.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    help="Run the LAN's certificate authority.",
    epilog="Example: passgate cll ca create ca",
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AuthorityFolder = Annotated[Path, typer.Argument(metavar="CA_DIR", help="The authority's folder.")]
Address = TypeVar("Address", IPv4Address, IPv6Address)


@app.command()
def create(folder: AuthorityFolder, as_json: AsJson = False) -> None:
    """Make a new authority.

    Example: passgate cll ca create ca
    """
    from passgate.lan.cll.authority import Authority

    Authority.create(folder)
    show(folder, as_json)


@app.command()
def issue(
    folder: AuthorityFolder,
    host: Annotated[Path, typer.Argument(metavar="HOST_DIR", help="The folder to fill, for the host.")],
    mac: Annotated[str, typer.Option("--mac", metavar="MAC", help="The host's Ethernet address.")],
    address: Annotated[
        str | None, typer.Option(metavar="IPV4", help="Its address. Leave it out for a DHCP client.")
    ] = None,
    ipv6: Annotated[str | None, typer.Option("--ipv6", metavar="IPV6", help="Its IPv6 address.")] = None,
    router: Annotated[bool, typer.Option("--router", help="It may send from any address.")] = False,
    dhcp_pool: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="It is a DHCP server, and may lease these out.")
    ] = None,
    days: Annotated[float, typer.Option(help="How long the certificate lasts.")] = 365,
    force: Annotated[bool, typer.Option("--force", help="Even if it conflicts with another.")] = False,
    as_json: AsJson = False,
) -> None:
    """Enrol a host, or renew its certificate.

    Example: passgate cll ca issue ca alice --mac 02:00:00:00:00:0a --address 192.168.7.10
    """
    from passgate.lan.cll.authority import Authority, Enrolment

    wish = Enrolment(
        mac=mac,
        address=None if address is None else _address(IPv4Address, address),
        ipv6=None if ipv6 is None else _address(IPv6Address, ipv6),
        router=router,
        pool=None if dhcp_pool is None else _pool(dhcp_pool),
        days=days,
    )
    Authority(folder).issue(wish, host, force)
    show(host, as_json)


@app.command()
def show(
    path: Annotated[Path, typer.Argument(help="An authority's folder, a host's, or a certificate file.")],
    as_json: AsJson = False,
) -> None:
    """Show a certificate, or all the valid ones of an authority.

    Example: passgate cll ca show ca
    """
    from passgate.inputs import exists
    from passgate.keyfolders import settle
    from passgate.lan.cll import folder as files
    from passgate.lan.cll.authority import Authority
    from passgate.lan.cll.describe import facts, fingerprint, in_words
    from passgate.wire.lan.certificate import is_vouched_for

    settle(path)
    signer: bytes | None = None
    if exists(path / files.AUTHORITY_KEY):
        authority = Authority(path)
        signer, certificates = authority.public_key, authority.issued()
    else:
        file = path / files.CERTIFICATE if exists(path / files.AUTHORITY) else path
        certificates = files.read_credential(file)
        if exists(beside := file.with_name(files.AUTHORITY)):
            signer = files.read_line(beside, "authority")
            if not is_vouched_for(certificates, signer):
                raise UserError(f"{file}: is not from the authority in {beside}")
    name = fingerprint(signer) if signer else None
    if as_json:
        document = {"version": 1, "authority": name, "certificates": list(map(facts, certificates))}
        print(json.dumps(document, indent=2))
    else:
        heading = f"authority {name}" if name else f"not checked: there is no {files.AUTHORITY} beside it"
        print(heading, *map(in_words, certificates), sep="\n")


def _address(family: type[Address], text: str) -> Address:
    try:
        return family(family(text).packed)  # without any zone
    except ValueError:
        raise UserError(f"{text!r} is not an {family.__name__.removesuffix('Address')} address") from None


def _pool(text: str) -> tuple[IPv4Address, IPv4Address]:
    first, dash, last = text.partition("-")
    if not dash:
        raise UserError(f"{text!r} is not a pool, such as 192.168.7.100-192.168.7.199")
    return _address(IPv4Address, first), _address(IPv4Address, last)
