"""What a data plane is told, as records and in the route and key languages of docs/elements.md."""

import socket
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import NamedTuple, Self

from passgate.wire.keys import Key

Address = IPv4Address | IPv6Address
_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}  # by the size of an address

# Nearest AS first; an AS_SET is a frozenset. The empty path is that of our own address space.
AsPath = tuple[int | frozenset[int], ...]


def origin_of(path: AsPath) -> int | None:
    return path[-1] if path and isinstance(path[-1], int) else None


class Prefix(bytes):
    """An address and then a length byte. A full table of `ipaddress` networks is many times larger."""

    __slots__ = ()

    @classmethod
    def parse(cls, network: str | IPv4Network | IPv6Network) -> Self:
        parsed = ip_network(network)
        return cls.covering(parsed.network_address.packed, parsed.prefixlen)

    @classmethod
    def covering(cls, address: bytes, length: int) -> Self:
        """The prefix of that length which holds the packed address."""
        host_bits = 8 * len(address) - length
        network = int.from_bytes(address) >> host_bits << host_bits
        return cls((network << 8 | length).to_bytes(len(address) + 1))

    @property
    def address(self) -> bytes:
        return self[:-1]

    @property
    def length(self) -> int:
        return self[-1]

    def __str__(self) -> str:
        return f"{socket.inet_ntop(_FAMILIES[len(self) - 1], self[:-1])}/{self[-1]}"

    def __repr__(self) -> str:
        return f"Prefix({self})"


class Route(NamedTuple):
    prefix: Prefix
    path: AsPath
    shared: bool = False


@dataclass(frozen=True, slots=True)
class Peer:
    """An upgraded AS."""

    asn: int
    parity: int = 0  # of its value in the stamping keys
    stamp: Mapping[int, Key] = field(default_factory=dict)  # by our parity
    verify: Mapping[tuple[int, int], Key] = field(default_factory=dict)  # by (its parity, ours)
    endpoints: tuple[Address, ...] = ()
    confirmed: bool = False


def route_lines(
    routes: Iterable[Route], withdrawn: Iterable[Prefix] = (), *, replace: bool = False
) -> Iterator[str]:
    """Lines of the route language, each with its newline."""
    yield from preamble(replace)
    for prefix in withdrawn:
        yield f"withdraw {prefix}\n"
    texts: dict[AsPath, str] = {}  # a full table has several routes for each path
    for prefix, path, shared in routes:
        if not (hops := texts.get(path)):
            hops = texts[path] = " ".join(map(_hop, path)) or "local"
        address = socket.inet_ntop(_FAMILIES[len(prefix) - 1], prefix[:-1])  # as `str` does, but sooner
        yield f"route {address}/{prefix[-1]} {hops}{' shared' if shared else ''}\n"


def key_lines(
    parity: int, peers: Iterable[Peer], forgotten: Iterable[int] = (), *, replace: bool = False
) -> Iterator[str]:
    """Lines of the key language, each with its newline. They hold secrets: never log them."""
    yield from preamble(replace)
    yield f"parity {parity}\n"
    for asn in forgotten:
        yield f"forget {asn}\n"
    for peer in peers:
        line = f"peer {peer.asn} parity={peer.parity}"
        for endpoint in peer.endpoints:
            packed = endpoint.packed  # `ipaddress` takes several times as long to print it
            line += f" endpoint={socket.inet_ntop(_FAMILIES[len(packed)], packed)}"
        for ours, key in peer.stamp.items():
            line += f" stamp{ours}={key.raw.hex()}"
        for (its, ours), key in peer.verify.items():
            line += f" verify{its}{ours}={key.raw.hex()}"
        yield line + (" confirmed\n" if peer.confirmed else "\n")


def preamble(replace: bool) -> Iterator[str]:
    yield "version 1\n"
    if replace:
        yield "clear\n"


def _hop(hop: int | frozenset[int]) -> str:
    return str(hop) if isinstance(hop, int) else "{" + ",".join(map(str, sorted(hop))) + "}"
