"""The kinds of value in the controller's settings."""

import os
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
    ip_address,
    ip_interface,
    ip_network,
)
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from passgate.rates import bits_per_second
from passgate.tomlfile import Mistake
from passgate.wire.reservation import MAX_RATE

_LONGEST_SOCKET_PATH = 107


def check_socket_path(path: Path, *place: str | int) -> None:
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        raise Mistake(f"{path} is longer than a socket's {_LONGEST_SOCKET_PATH} bytes", *place)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if not path.name:
        raise ValueError("must name a file or directory of its own")
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)
    return Path(info.context["directory"], path) if info.context else path


Rate = Annotated[int, Field(strict=True, ge=0, le=MAX_RATE), BeforeValidator(bits_per_second)]
ElementName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_@/]+$")]
Asn = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
Port = Annotated[int, Field(strict=True, ge=1, lt=2**16)]
Location = Annotated[Path, AfterValidator(_beside_the_file)]
# The standard library's messages name the fault, such as "has host bits set"; pydantic's do not.
Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(lambda value: ip_network(str(value)))]
Address = Annotated[IPv4Address | IPv6Address, BeforeValidator(lambda value: ip_address(str(value)))]
Interface = Annotated[IPv4Interface | IPv6Interface, BeforeValidator(lambda value: ip_interface(str(value)))]
Ethernet = Annotated[str, Field(pattern=r"^[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}$")]
Count = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
Index = Annotated[int, Field(strict=True, ge=0, le=255)]
Seconds = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
