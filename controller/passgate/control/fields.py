"""The kinds of value in the controller's settings."""

import os
import re
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface, ip_network
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from passgate.dataplane.listeners import LONGEST_SOCKET_PATH
from passgate.rates import bits_per_second
from passgate.tomlfile import Mistake
from passgate.wire import reservation
from passgate.wire.piskes.hierarchy import unmapped


def check_socket_path(path: Path, *place: str | int) -> None:
    if len(os.fsencode(path)) > LONGEST_SOCKET_PATH:
        raise Mistake(f"{path} is longer than a socket's {LONGEST_SOCKET_PATH} bytes", *place)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if not path.name or "\0" in str(path):
        raise ValueError("must name a file or directory of its own")
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)
    return Path(info.context["directory"], path) if info.context else path


def _plain(address: object) -> str:
    """The standard library takes any text for an IPv6 zone, and addresses go into other programs' configs."""
    text = str(address)
    if not re.fullmatch(r"[\w./-]*", text.partition("%")[2], re.ASCII):
        raise ValueError("what follows % is not an interface's name")
    return text


def _unmapped_network(network: reservation.Network) -> reservation.Network:
    first = unmapped(network.network_address)
    return ip_network((first, network.prefixlen - (network.max_prefixlen - first.max_prefixlen)))


Rate = Annotated[int, Field(strict=True, ge=0, le=reservation.MAX_RATE), BeforeValidator(bits_per_second)]
ElementName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_@/]+$")]
Asn = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
Port = Annotated[int, Field(strict=True, ge=1, lt=2**16)]
Location = Annotated[Path, AfterValidator(_beside_the_file)]
# The standard library's messages name the fault, such as "has host bits set"; pydantic's do not.
Network = Annotated[reservation.Network, BeforeValidator(lambda value: ip_network(_plain(value)))]
Address = Annotated[reservation.Address, BeforeValidator(lambda value: ip_address(_plain(value)))]
# For what sockets talk to: there, an IPv4-mapped address is the IPv4 address.
Machine = Annotated[Address, AfterValidator(unmapped)]
Machines = Annotated[Network, AfterValidator(_unmapped_network)]
Interface = Annotated[
    IPv4Interface | IPv6Interface, BeforeValidator(lambda value: ip_interface(_plain(value)))
]
Ethernet = Annotated[str, Field(pattern=r"^[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}$")]
Count = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
Index = Annotated[int, Field(strict=True, ge=0, le=255)]
Seconds = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
