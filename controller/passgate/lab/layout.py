"""Turns a topology into nodes, ports and addresses. The same topology always gives the same layout.

The n-th AS of the file owns 10.n.0.0/16 and 2001:db8:n::/48. Inside them:

    router r's loopback   10.n.0.r         2001:db8:n::r
    tunnel endpoint       10.n.0.254       2001:db8:n::254
    host h's subnet       10.n.h.0/24      2001:db8:n:h::/64      the router is 1, the host 2
    link subnets          from 10.n.128.0  from 2001:db8:n:8000::

An AS's k-th host behind NAT has 192.168.k.0/24 and fd00:0:0:k::/64. Its NAT is 1 there, and the host 2.

The x-th exchange has 10.0.x.0/24 and 2001:db8:0:x::/64, which no AS owns or announces. Its m-th member is
m there, and its route server 254.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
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

from passgate.errors import UserError
from passgate.lab.topology import BMV2, AutonomousSystem, Exchange, Topology

Address = IPv4Address | IPv6Address
Interface = IPv4Interface | IPv6Interface
Network = IPv4Network | IPv6Network

ROUTE_SERVER = 254


class Peer(StrEnum):
    """What the node at the far end of a port is to the node at the near end."""

    HOST = "host"
    GATEWAY = "gateway"
    INTERNAL = "internal"
    CUSTOMER = "customer"
    PEER = "peer"
    PROVIDER = "provider"
    EXCHANGE = "exchange"
    MEMBER = "member"


@dataclass(eq=False)
class Domain:
    """An AS or a route server. Here and below, a list of addresses has one for each family, IPv4 first."""

    spec: AutonomousSystem
    index: int
    families: tuple[int, ...]
    engine: str | None
    routers: list[Node] = field(default_factory=list, repr=False)
    link_count: int = 0

    @property
    def number(self) -> int:
        return self.spec.number

    @property
    def aggregates(self) -> list[Network]:
        return [ip_network(text) for text in self._within("0.0/16", ":/48")]

    @property
    def further_prefixes(self) -> list[Network]:
        return [ip_network(text) for text in self.spec.prefixes]

    @property
    def prefixes(self) -> list[Network]:
        """All that the AS originates."""
        return self.aggregates + self.further_prefixes

    @property
    def further_addresses(self) -> list[Address]:
        """The first of each further prefix. All the AS's routers answer there."""
        return [prefix[1] for prefix in self.further_prefixes]

    @property
    def endpoints(self) -> list[Address]:
        return self.loopbacks(254)

    def loopbacks(self, number: int) -> list[Address]:
        return [ip_address(text) for text in self._within(f"0.{number}", f":{number}")]

    def host_subnets(self, number: int) -> list[Network]:
        return [ip_network(text) for text in self._within(f"{number}.0/24", f"{number}::/64")]

    def private_subnets(self, number: int) -> list[Network]:
        texts = {4: f"192.168.{number}.0/24", 6: f"fd00:0:0:{number}::/64"}
        return [ip_network(texts[family]) for family in self.families]

    def take_link_subnets(self) -> list[Network]:
        high, low = divmod(self.link_count * 4, 256)
        if high >= 128:
            raise UserError(f"AS {self.number} has more than {self.link_count} links")
        texts = self._within(f"{128 + high}.{low}/30", f"{0x8000 + self.link_count:x}::/64")
        self.link_count += 1
        return [ip_network(text) for text in texts]

    def neighbours(self, *kinds: Peer) -> set[Domain]:
        ports = [port for router in self.routers for port in router.ports]
        found = {port.far.node.domain for port in ports if port.peer in kinds}
        if Peer.PEER in kinds:
            found |= {member.node.domain for port in ports for member in port.other_members} - {self}
        return found

    def reachable(self) -> set[Domain]:
        """The other ASes that a valley-free path leads to: up through providers, across once, then down."""
        uphill = _closure({self}, Peer.PROVIDER)
        across = {peer for domain in uphill for peer in domain.neighbours(Peer.PEER)}
        return _closure(uphill | across, Peer.CUSTOMER) - {self}

    def _within(self, ipv4: str, ipv6: str) -> list[str]:
        texts = {4: f"10.{self.index}.{ipv4}", 6: f"2001:db8:{self.index}:{ipv6}"}
        return [texts[family] for family in self.families]


def _closure(start: Iterable[Domain], kind: Peer) -> set[Domain]:
    found = set(start)
    frontier = set(found)
    while frontier:
        frontier = {other for domain in frontier for other in domain.neighbours(kind)} - found
        found |= frontier
    return found


@dataclass(eq=False)
class Node:
    """A host, a router or an exchange."""

    name: str
    domain: Domain
    loopbacks: list[Address] = field(default_factory=list)
    ports: list[Port] = field(default_factory=list, repr=False)
    shielded: bool = False  # a host with a guard or a middlebox in its wire

    @property
    def is_router(self) -> bool:
        return bool(self.loopbacks)

    @property
    def role(self) -> str:
        return "router" if self.is_router else "exchange" if self.ports_to(Peer.MEMBER) else "host"

    @property
    def upgraded(self) -> bool:
        return self.is_router and self.domain.spec.upgraded

    @property
    def has_engine(self) -> bool:
        return self.upgraded or self.shielded

    @property
    def is_nat(self) -> bool:
        return not self.is_router and bool(self.ports_to(Peer.HOST))

    @property
    def outside(self) -> Node:
        """The host whose addresses others see on this host's packets: its NAT, or itself."""
        gateway = self.ports[0].far.node
        return gateway if gateway.is_nat else self

    @property
    def router(self) -> Node:
        """A host's."""
        return self.outside.ports[0].far.node

    @property
    def switched(self) -> bool:
        """Whether bmv2 verifies what arrives at this router. See switch.py."""
        return self.upgraded and self.domain.engine == BMV2 and bool(self.external_ports)

    @property
    def addresses(self) -> list[Address]:
        """Where the node is reached: a router's loopback, a host's first interface, an exchange's server."""
        return self.loopbacks or [address.ip for address in self.ports[0].addresses]

    @property
    def endpoints(self) -> list[Address]:
        """An AS's routers share theirs, unless reservations must reach each of them."""
        return self.loopbacks if self.domain.spec.fpac else self.domain.endpoints

    @property
    def wire_namespace(self) -> str:
        """The namespace that holds this node's end of each wire. An engine has one to itself."""
        return f"{self.name}.engine" if self.has_engine else self.name

    def ports_to(self, *kinds: Peer) -> list[Port]:
        return [port for port in self.ports if port.peer in kinds]

    @property
    def external_ports(self) -> list[Port]:
        return self.ports_to(Peer.CUSTOMER, Peer.PEER, Peer.PROVIDER, Peer.EXCHANGE)

    def port(self, peer: str) -> Port:
        for port in self.ports:
            if port.far.node.name == peer:
                return port
        peers = ", ".join(port.far.node.name for port in self.ports) or "nothing"
        raise UserError(f"{self.name} has no link to {peer!r}; it is linked to {peers}")


@dataclass(eq=False)
class Port:
    """One end of a link. All the ports of an exchange have its route server's addresses."""

    node: Node
    peer: Peer
    addresses: list[Interface]
    rate: int | None
    prepend: int = 0
    ethernet: str | None = None
    far: Port = field(init=False, repr=False)

    @property
    def relation(self) -> Peer:
        """What the ASes behind an external port are to this one."""
        return Peer.PEER if self.peer is Peer.EXCHANGE else self.peer

    @property
    def other_members(self) -> list[Port]:
        """If this port leads to an exchange, those of the other routers there."""
        seats = self.far.node.ports_to(Peer.MEMBER)
        return [seat.far for seat in seats if seat is not self.far]

    @property
    def device(self) -> str:
        """The interface that faces the peer, in the node's namespace and in its engine's."""
        return f"to-{self.far.node.name}"

    @property
    def linux_device(self) -> str:
        """The engine's interface that faces the router's Linux."""
        return f"os-{self.far.node.name}"

    @property
    def has_engine(self) -> bool:
        return self.node.upgraded or (self.node.shielded and self.peer is Peer.GATEWAY)

    @property
    def wire_namespace(self) -> str:
        return self.node.wire_namespace if self.has_engine else self.node.name

    @property
    def switched(self) -> bool:
        return self.node.switched and self in self.node.external_ports

    @property
    def switch_device(self) -> str:
        """The switch's interface that faces Click."""
        return f"sw-{self.far.node.name}"

    @property
    def checked_device(self) -> str:
        """Click's interface that faces the switch."""
        return f"in-{self.far.node.name}"

    @property
    def identifier(self) -> str:
        """The port's name in Click and BIRD."""
        return f"to_{self.far.node.name}"

    def session(self, family: int) -> str:
        """The name of its BGP session."""
        return f"{self.identifier}_v{family}"

    @property
    def passive(self) -> bool:
        """Whether its BGP sessions wait for the far end to connect, as one end of each does.

        If both connected, one connection would be closed. Linux resets that with TTL 64, which TTL security
        makes the far end ignore, so resets would go on for minutes and show in the verifiers' counts.
        """
        return int(self.addresses[0].ip) > int(self.far.addresses[0].ip)

    @property
    def default_route_commands(self) -> list[list[str]]:
        """What a host runs whenever its interface has come up. Routers learn their routes."""
        gateways = self.far.addresses if self.peer is Peer.GATEWAY else []
        return [["ip", "route", "replace", "default", "via", str(gateway.ip)] for gateway in gateways]


class Layout:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.families = (4, 6) if topology.ipv6 else (4,)
        self.domains = [
            Domain(spec, index, self.families, spec.engine or topology.engine)
            for index, spec in enumerate(topology.ases, 1)
        ]
        self.nodes: dict[str, Node] = {}
        self.links: list[tuple[Port, Port]] = []

        rates = {frozenset(link.ends): link.rate for link in topology.links}
        for domain in self.domains:
            self._add_domain(domain, rates)
        for link in topology.links:
            # A link's subnet is its provider's, or else the first end's.
            near, far = (self.nodes[end] for end in sorted(link.ends, key=lambda end: end != link.provider))
            if near.domain is not far.domain:
                kinds = (Peer.CUSTOMER, Peer.PROVIDER) if link.provider else (Peer.PEER, Peer.PEER)
                self._join((near, far), kinds, near.domain.take_link_subnets(), link.rate)
                for port in self.links[-1]:
                    port.prepend = link.prepend.get(port.node.name, 0)
        for index, exchange in enumerate(topology.exchanges, 1):
            self._add_exchange(exchange, index)
        for name in topology.guarded_hosts + [middlebox.host for middlebox in topology.middleboxes]:
            self.nodes[name].shielded = True
        for index, stub in enumerate(topology.stubs):
            near, far = self.nodes[stub.host], self.nodes[stub.server]
            if far.domain not in {near.domain, *near.domain.reachable()}:
                raise UserError(f"stub[{index}]: no valley-free path leads from {near.name} to {far.name}")
        for index, it in enumerate(topology.reservations):
            if self.nodes[it.destination].domain not in self.nodes[it.source].domain.reachable():
                raise UserError(
                    f"reservation[{index}]: no valley-free path leads from {it.source} to {it.destination}"
                )

    @property
    def routers(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.is_router]

    @property
    def exchanges(self) -> list[Node]:
        return [self.nodes[exchange.name] for exchange in self.topology.exchanges]

    @property
    def upgraded_routers(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.upgraded]

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise UserError(f"the lab has no node {name!r}; it has {', '.join(self.nodes)}")
        return self.nodes[name]

    def _add_domain(self, domain: Domain, rates: dict[frozenset[str], int | None]) -> None:
        for number, name in enumerate(domain.spec.routers, 1):
            self.nodes[name] = Node(name, domain, domain.loopbacks(number))
            domain.routers.append(self.nodes[name])
        # A full mesh lets iBGP run over the links themselves, so that an AS needs no IGP.
        for near, far in itertools.combinations(domain.routers, 2):
            rate = rates.get(frozenset((near.name, far.name)))
            self._join((near, far), (Peer.INTERNAL, Peer.INTERNAL), domain.take_link_subnets(), rate)
        for number, (name, router) in enumerate(domain.spec.hosts.items(), 1):
            self.nodes[name] = Node(name, domain)
            ends = (self.nodes[router], self.nodes[name])
            self._join(ends, (Peer.HOST, Peer.GATEWAY), domain.host_subnets(number), None)
        for number, (name, box) in enumerate(domain.spec.nat.items(), 1):
            self.nodes[name] = Node(name, domain)
            ends = (self.nodes[box], self.nodes[name])
            self._join(ends, (Peer.HOST, Peer.GATEWAY), domain.private_subnets(number), None)

    def _add_exchange(self, spec: Exchange, index: int) -> None:
        domain = Domain(AutonomousSystem(number=spec.number, routers=[spec.name]), 0, self.families, None)
        exchange = self.nodes[spec.name] = Node(spec.name, domain)
        subnets = domain.host_subnets(index)
        server = _numbered(subnets, ROUTE_SERVER)
        for number, name in enumerate(spec.members, 1):
            member = Port(self.nodes[name], Peer.EXCHANGE, _numbered(subnets, number), spec.rate)
            member.prepend = spec.prepend.get(name, 0)
            member.ethernet = f"02:00:0a:00:{index:02x}:{number:02x}"
            self._connect(member, Port(exchange, Peer.MEMBER, server, spec.rate))

    def _join(
        self, nodes: tuple[Node, Node], kinds: tuple[Peer, Peer], subnets: list[Network], rate: int | None
    ) -> None:
        near, far = (
            Port(node, kind, _numbered(subnets, number), rate)
            for number, node, kind in zip((1, 2), nodes, kinds, strict=True)
        )
        self._connect(near, far)

    def _connect(self, near: Port, far: Port) -> None:
        near.far, far.far = far, near
        near.node.ports.append(near)
        far.node.ports.append(far)
        self.links.append((near, far))


def _numbered(subnets: list[Network], number: int) -> list[Interface]:
    return [ip_interface(f"{subnet[number]}/{subnet.prefixlen}") for subnet in subnets]
