"""The topology file: ASes, their routers and hosts, and the links and exchanges between them."""

import math
import re
from bisect import bisect
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from passgate import bundle, tomlfile
from passgate.dataplane.engines import ENGINE_NAMES
from passgate.errors import UserError
from passgate.rates import bits_per_second
from passgate.tomlfile import Mistake
from passgate.wire.reservation import MAX_SIBLINGS, Profile, longest_burst
from passgate.wire.verdicts import Mode

# The address plan sets the first two, and the 6-bit stamper id the third.
MAX_ASES = 250
MAX_HOSTS = 127
MAX_ROUTERS = 64
# A controller declares up to 256, and each takes one for each family.
MAX_RESERVATIONS = 128
# The address plan again: an exchange has a /24.
MAX_EXCHANGES = 250
MAX_MEMBERS = 250
MAX_PREPEND = 10
MAX_PREFIXES = 64
# Each runs a daemon or an engine.
MAX_APPLIANCES = 64
# A node takes one or two of Linux's 4,096 terminals.
MAX_NODES = 2000
# Those inside ASes included. It is more than all pairs of MAX_ASES.
MAX_LINKS = 32_000

# What the address plan gives out, with the controller's dummy next hop; and what no router forwards.
PLANNED_SPACE = tuple(map(ip_network, ["10.0.0.0/8", "192.0.0.8/32", "2001:db8::/38"]))
NAT_SPACE = tuple(map(ip_network, ["192.168.0.0/16", "fd00::/48"]))
UNROUTABLE_SPACE = tuple(
    map(ip_network, ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/3", "fe00::/7"])
)

# bmv2 only verifies, so the default Click engine runs behind it.
BMV2 = "bmv2"
LAB_ENGINES = (*ENGINE_NAMES, BMV2)

MIN_RATE, MAX_RATE = 100 * 10**3, 10 * 10**9

Network = IPv4Network | IPv6Network


def _check_name(name: str) -> str:
    # Names become parts of interface names, paths, and Click and BIRD identifiers. These characters
    # mean nothing to any of them, and the length leaves room for a prefix in an interface name.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,11}", name):
        raise ValueError(f"{name!r} is not a name: use a letter, then up to 11 letters, digits or '_'")
    return name


def _check_engine(name: str) -> str:
    if name not in LAB_ENGINES:
        raise ValueError(f"{name!r} is not an engine: choose from {', '.join(LAB_ENGINES)}")
    return name


def _parse_rate(rate: object) -> int:
    bits = bits_per_second(rate)
    if not MIN_RATE <= bits <= MAX_RATE:
        raise ValueError(f"{rate!r} is not between 100kbps and 10Gbps")
    return bits


def _check_prefix(text: str) -> str:
    if "%" in text:  # any text may follow it, and would reach the configs
        raise ValueError(f"{text!r} has a zone, which no prefix in BGP has")
    prefix = ip_network(text)
    if taken := _overlapping(prefix, PLANNED_SPACE):
        raise ValueError(f"{prefix} overlaps {taken}, from which a lab takes its own addresses")
    if taken := _overlapping(prefix, UNROUTABLE_SPACE):
        raise ValueError(f"{prefix} overlaps {taken}, which is not routable")
    if prefix.num_addresses < 4:
        raise ValueError(f"{prefix} is too small: it needs at least four addresses")
    return str(prefix)


def _order(prefix: Network) -> tuple[int, int]:
    return prefix.version, int(prefix.network_address)


def _overlapping(prefix: Network, others: Iterable[Network]) -> Network | None:
    return next((it for it in others if it.version == prefix.version and it.overlaps(prefix)), None)


Name = Annotated[str, AfterValidator(_check_name)]
Prefix = Annotated[str, AfterValidator(_check_prefix)]
Number = Annotated[int, Field(ge=1, le=2**32 - 2)]
Prepending = dict[Name, Annotated[int, Field(ge=0, le=MAX_PREPEND)]]
"""How many more times a router writes its AS number on the routes that it announces."""
EngineName = Annotated[str, AfterValidator(_check_engine)]
Rate = Annotated[int, BeforeValidator(_parse_rate)]
"""Bits per second. A link's rate counts Ethernet headers, and a reservation's does not."""


class Table(tomlfile.Table):
    """Values must have their proper types: `upgraded = "no"` is an error."""

    model_config = ConfigDict(strict=True, populate_by_name=True)


class Weights(Table):
    """Weighted output queues, in place of strict priority."""

    verified: int = Field(ge=1, le=1000)
    unverified: int = Field(ge=1, le=1000)


class AutonomousSystem(Table):
    number: Number
    routers: list[Name] = Field(min_length=1, max_length=MAX_ROUTERS)
    hosts: dict[Name, Name] = Field(default={}, max_length=MAX_HOSTS)
    nat: dict[Name, Name] = Field(default={}, max_length=MAX_HOSTS)
    bgp: Literal["bird", "frr"] = "bird"
    prefixes: list[Prefix] = Field(default=[], max_length=MAX_PREFIXES)
    upgraded: bool = False
    advertise: bool = True
    mode: Mode = "enforce"
    engine: EngineName | None = None
    weights: Weights | None = None
    replay: bool = False
    fpac: bool = False
    piskes: bool = False

    @model_validator(mode="after")
    def _legacy_ases_have_no_data_plane(self) -> Self:
        keys = {"advertise", "mode", "engine", "weights", "replay", "fpac", "piskes"}
        settings = self.model_dump(include=keys, exclude_defaults=True)
        if settings and not self.upgraded:
            raise Mistake("needs upgraded = true", next(iter(settings)))
        return self

    @model_validator(mode="after")
    def _reservations_reach_every_router(self) -> Self:
        if self.fpac and len(self.routers) > MAX_SIBLINGS + 1:
            raise Mistake(f"works with at most {MAX_SIBLINGS + 1} routers in an AS", "fpac")
        return self


class Link(Table):
    ends: list[Name] = Field(min_length=2, max_length=2)
    provider: Name | None = None
    rate: Rate | None = None
    prepend: Prepending = Field(default={})


class Exchange(Table):
    """A LAN on which all members peer with one another, through a route server with this AS number."""

    name: Name
    number: Number
    members: list[Name] = Field(min_length=2, max_length=MAX_MEMBERS)
    rate: Rate | None = None
    prepend: Prepending = Field(default={})


class Reservation(Table):
    """Bandwidth from one host to another, in each of the lab's families."""

    source: Name
    destination: Name
    rate: Rate
    burst: int | None = Field(default=None, ge=1)
    profile: Profile = "aes"
    attached: bool = False
    open: bool = False

    @model_validator(mode="after")
    def _burst_fits(self) -> Self:
        if self.burst and self.burst > longest_burst(self.rate):
            raise Mistake(f"must be at most {longest_burst(self.rate)} bytes at this rate", "burst")
        return self


class Piskes(Table):
    """What all the key servers of a lab have in common."""

    epoch_seconds: int = Field(default=3600, ge=4, le=86_400)


class Appliance(Table):
    host: Name


class DnsServer(Appliance):
    guard: bool = True


class Stub(Appliance):
    """A stub resolver on a host's loopback addresses."""

    server: Name
    family: Literal[4, 6] = 4
    allow: list[Literal["no-key", "oversize"]] = Field(default=[], max_length=2)


class Middlebox(Appliance):
    """An engine in a host's wire, which authenticates its packets to and from the peers."""

    peers: list[Name] = Field(default=[], max_length=MAX_APPLIANCES)


class Topology(Table):
    version: Literal[1]
    engine: EngineName | None = None
    ipv6: bool = False
    ases: list[AutonomousSystem] = Field(alias="as", min_length=1, max_length=MAX_ASES)
    links: list[Link] = Field(alias="link", default=[], max_length=MAX_LINKS)
    exchanges: list[Exchange] = Field(alias="exchange", default=[], max_length=MAX_EXCHANGES)
    reservations: list[Reservation] = Field(alias="reservation", default=[], max_length=MAX_RESERVATIONS)
    piskes: Piskes = Piskes()
    dns_servers: list[DnsServer] = Field(alias="dns_server", default=[], max_length=MAX_APPLIANCES)
    stubs: list[Stub] = Field(alias="stub", default=[], max_length=MAX_APPLIANCES)
    middleboxes: list[Middlebox] = Field(alias="middlebox", default=[], max_length=MAX_APPLIANCES)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        sizes = [len(system.routers) for system in self.ases]
        hosts = sum(len(system.hosts) + len(system.nat) for system in self.ases)
        seats = sum(len(exchange.members) for exchange in self.exchanges)
        for what, count, most in (
            ("nodes", sum(sizes) + hosts + len(self.exchanges), MAX_NODES),
            ("links", len(self.links) + sum(math.comb(size, 2) for size in sizes) + seats, MAX_LINKS),
        ):
            if count > most:
                raise ValueError(f"it has {count:,} {what}, and a lab has up to {most:,}")
        return self

    @model_validator(mode="after")
    def _check_ases(self) -> Self:
        numbers: set[int] = set()
        names: set[str] = set()
        for index, system in enumerate(self.ases):
            if system.number in numbers:
                raise Mistake(f"AS {system.number} is declared twice", "as", index, "number")
            numbers.add(system.number)
            for key, declared in (("routers", system.routers), ("hosts", system.hosts), ("nat", system.nat)):
                for name in declared:
                    if name in names:
                        raise Mistake(f"the name {name} is used twice", "as", index, key)
                    names.add(name)
            for host, router in system.hosts.items():
                if router not in system.routers:
                    raise Mistake(f"{router} is not a router of this AS", "as", index, "hosts", host)
            for host, box in system.nat.items():
                if box not in system.hosts:
                    raise Mistake(f"{box} is not in this AS's `hosts`", "as", index, "nat", host)
        return self

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        owner = {router: system.number for system in self.ases for router in system.routers}
        joined: set[frozenset[str]] = set()
        providers: dict[frozenset[int], int | None] = {}
        for index, link in enumerate(self.links):
            if unknown := [end for end in link.ends if end not in owner]:
                raise Mistake(f"there is no router {unknown[0]}", "link", index, "ends")
            ends, ases = frozenset(link.ends), frozenset(owner[end] for end in link.ends)
            if len(ends) == 1:
                raise Mistake(f"both ends are {link.ends[0]}", "link", index, "ends")
            if ends in joined:
                raise Mistake(f"{' and '.join(link.ends)} are linked twice", "link", index, "ends")
            joined.add(ends)
            if link.provider and link.provider not in ends:
                raise Mistake(f"{link.provider} is not an end of this link", "link", index, "provider")
            if link.provider and len(ases) == 1:
                raise Mistake("a link inside an AS has no provider", "link", index, "provider")
            if link.prepend and len(ases) == 1:
                raise Mistake("a link inside an AS adds nothing to a path", "link", index, "prepend")
            if strangers := [name for name in link.prepend if name not in ends]:
                raise Mistake(f"{strangers[0]} is not an end of this link", "link", index, "prepend")
            provider = owner.get(link.provider or "")
            if providers.setdefault(ases, provider) != provider:
                raise Mistake("an earlier link gives these two ASes another relationship", "link", index)
        return self

    @model_validator(mode="after")
    def _check_prefixes(self) -> Self:
        # They are kept in order, so only a newcomer's two neighbours can overlap it.
        given: list[Network] = list(NAT_SPACE) if any(system.nat for system in self.ases) else []
        for index, system in enumerate(self.ases):
            for position, prefix in enumerate(map(ip_network, system.prefixes)):
                place = ("as", index, "prefixes", position)
                if prefix.version == 6 and not self.ipv6:
                    raise Mistake(f"{prefix} needs ipv6 = true", *place)
                at = bisect(given, _order(prefix), key=_order)
                if taken := _overlapping(prefix, given[max(0, at - 1) : at + 1]):
                    raise Mistake(f"{prefix} overlaps {taken}, which is given out already", *place)
                given.insert(at, prefix)
        return self

    @model_validator(mode="after")
    def _check_exchanges(self) -> Self:
        routers = {router for system in self.ases for router in system.routers}
        names = routers | {host for system in self.ases for host in (*system.hosts, *system.nat)}
        numbers = {system.number for system in self.ases}
        for index, exchange in enumerate(self.exchanges):
            place = ("exchange", index)
            if exchange.name in names:
                raise Mistake(f"the name {exchange.name} is used twice", *place, "name")
            names.add(exchange.name)
            if exchange.number in numbers:
                raise Mistake(f"AS {exchange.number} is declared twice", *place, "number")
            numbers.add(exchange.number)
            for member in exchange.members:
                if member not in routers:
                    raise Mistake(f"there is no router {member}", *place, "members")
                if exchange.members.count(member) > 1:
                    raise Mistake(f"{member} is a member twice", *place, "members")
            if strangers := [name for name in exchange.prepend if name not in exchange.members]:
                raise Mistake(f"{strangers[0]} is not a member of this exchange", *place, "prepend")
        return self

    @model_validator(mode="after")
    def _check_reservations(self) -> Self:
        home = {host: system for system in self.ases for host in system.hosts}
        pairs: set[tuple[str, str]] = set()
        for index, reservation in enumerate(self.reservations):
            place = ("reservation", index)
            source, destination = pair = reservation.source, reservation.destination
            for key, host in (("source", source), ("destination", destination)):
                if host not in home:
                    raise Mistake(f"there is no host {host}", *place, key)
            if not home[source].fpac or not home[source].advertise:
                raise Mistake(
                    f"{source}'s AS needs fpac = true, and must advertise its key", *place, "source"
                )
            if home[source] is home[destination]:
                raise Mistake(f"{source} and {destination} are in the same AS", *place, "destination")
            if pair in pairs:
                raise Mistake(f"there is already a reservation from {source} to {destination}", *place)
            pairs.add(pair)
        return self

    @model_validator(mode="after")
    def _check_appliances(self) -> Self:
        home = {host: system for system in self.ases for host in (*system.hosts, *system.nat)}
        guarded = self.guarded_hosts
        taken: set[tuple[str, str]] = set()
        for table, index, it in (
            *(("dns_server", *each) for each in enumerate(self.dns_servers)),
            *(("stub", *each) for each in enumerate(self.stubs)),
            *(("middlebox", *each) for each in enumerate(self.middleboxes)),
        ):
            place = (table, index, "host")
            if it.host not in home:
                raise Mistake(f"there is no host {it.host}", *place)
            if (table, it.host) in taken:
                raise Mistake(f"{it.host} has a {table} already", *place)
            taken.add((table, it.host))
            if isinstance(it, Middlebox) and it.host in guarded:
                raise Mistake(f"{it.host} has a guard in its wire already", *place)
            if isinstance(it, DnsServer) and it.host in home[it.host].nat:
                raise Mistake(f"{it.host} is behind NAT, where no client can reach it", *place)
            peers = it.peers if isinstance(it, Middlebox) else []
            if unknown := [peer for peer in peers if peer not in home]:
                raise Mistake(f"there is no host {unknown[0]}", table, index, "peers")
            if not home[it.host].piskes and (isinstance(it, Stub) or it.host in guarded or peers):
                raise Mistake(f"{it.host}'s AS needs piskes = true", *place)
            for peer in peers:
                if not home[peer].piskes:
                    raise Mistake(f"{peer}'s AS needs piskes = true", table, index, "peers")
                if home[peer].nat.get(peer, peer) == home[it.host].nat.get(it.host, it.host):
                    raise Mistake(f"{peer} has the same public address as {it.host}", table, index, "peers")
        for index, stub in enumerate(self.stubs):
            if stub.server not in guarded:
                raise Mistake(f"{stub.server} is no dns_server with a guard", "stub", index, "server")
            if stub.family == 6 and not self.ipv6:
                raise Mistake("needs ipv6 = true", "stub", index, "family")
        return self

    @property
    def guarded_hosts(self) -> list[str]:
        return [server.host for server in self.dns_servers if server.guard]

    def with_engine(self, engine: str) -> Self:
        """The same network with every upgraded AS on one engine."""
        ases = [system.model_copy(update={"engine": None}) for system in self.ases]
        return self.model_copy(update={"engine": engine, "ases": ases})

    def with_bmv2_at(self, router: str) -> Self:
        """The same network with that router's AS on bmv2, and the others on the default engine."""
        ases = [it.model_copy(update={"engine": BMV2 if router in it.routers else None}) for it in self.ases]
        return self.model_copy(update={"engine": None, "ases": ases})

    def without_keys(self) -> Self:
        """The same network, engines and queues, in which no AS advertises a key: Passport switched off.

        Reservations go too, because their secrets travel under those keys.
        """
        ases = [system.model_copy(update={"advertise": not system.upgraded}) for system in self.ases]
        return self.model_copy(update={"ases": ases, "reservations": []})

    def without_replay_suppression(self) -> Self:
        ases = [system.model_copy(update={"replay": False}) for system in self.ases]
        return self.model_copy(update={"ases": ases})

    def with_rate(self, ends: tuple[str, str], rate: int) -> Self:
        links = [
            link.model_copy(update={"rate": rate}) if set(link.ends) == set(ends) else link
            for link in self.links
        ]
        return self.model_copy(update={"links": links})


def shipped_topologies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundle.TOPOLOGIES.glob("*.toml"))}


def load_topology(source: str | Path) -> Topology:
    """Reads a topology, given its path or the name of a shipped one."""
    shipped = shipped_topologies()
    try:
        given = Path(source)  # it may be a pipe
        path = given if given.exists() and not given.is_dir() else shipped.get(str(source))
    except OSError as error:
        raise UserError(f"{source}: {error.strerror}") from None
    if path is None:
        raise UserError(f"{source}: no such file, and no shipped topology ({', '.join(shipped)})")
    return tomlfile.load(path, Topology)
