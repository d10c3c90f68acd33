"""The controller's CONFIG.toml. configs/controller.toml is a commented example."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, model_validator

from passgate import tomlfile
from passgate.control.fields import (
    Address,
    Asn,
    Count,
    ElementName,
    Ethernet,
    Index,
    Interface,
    Location,
    Machine,
    Network,
    Port,
    Rate,
    Seconds,
    check_socket_path,
)
from passgate.control.piskes.config import PiskesConfig
from passgate.dataplane.interface import MAX_LEASE_SECONDS
from passgate.tomlfile import Mistake, Table
from passgate.wire.attribute import DEFAULT_TYPE_CODE, is_routable
from passgate.wire.reservation import DEFAULT_PORT, MAX_NUMBER, MAX_SIBLINGS, Profile, longest_burst
from passgate.wire.shim import DEFAULT_PROTOCOL
from passgate.wire.verdicts import Mode

_STATUS_SOCKET = "status.sock"
_AS_TRANS = 23456  # RFC 6793
_DAY = 24 * 3600
# Replay sequence numbers turn half way round in 248 days, and start afresh with each key.
_LONGEST_KEY_DAYS = 60


class BgpConfig(Table):
    """The iBGP session with this router's BGP daemon."""

    address: Machine = IPv4Address("127.0.0.1")
    port: Port = 1179
    local_address: Machine = IPv4Address("127.0.0.2")
    router_id: IPv4Address = IPv4Address("127.0.0.2")
    member_asn: Asn | None = None
    password_file: Location | None = None
    # Lower codes have meanings that BGP daemons act on.
    attribute_type: Annotated[int, Field(strict=True, ge=129, le=255)] = DEFAULT_TYPE_CODE

    @model_validator(mode="after")
    def _one_family(self) -> Self:
        if self.address.version != self.local_address.version:
            raise Mistake(f"must be an IPv{self.address.version} address, as `address` is", "local_address")
        return self

    @model_validator(mode="after")
    def _has_an_identifier(self) -> Self:
        if self.router_id.is_unspecified:
            raise Mistake("no BGP daemon accepts 0.0.0.0", "router_id")
        return self


class SwitchPortConfig(Table):
    """An external port, with the arguments of LinkControl and PassportVerify."""

    number: Index
    output: Index
    addresses: tuple[Interface, ...]
    gtsm: StrictBool
    neighbor: Asn
    exchange: dict[Ethernet, Asn] = Field(default={})
    relation: Literal["customer", "peer", "provider"] = "peer"
    customer: tuple[Network, ...] = ()


class SwitchReplayConfig(Table):
    """The arguments of ReplayFilter. Those left out have the pipeline's defaults."""

    interval_ms: Count | None = None
    jitter_ms: Count | None = None
    delay_ms: Count | None = None
    rotation_ms: Count | None = None
    window: Count | None = None
    filters: Count | None = None
    blocks: Count | None = None
    hashes: Count | None = None
    sources: Count | None = None


class SwitchConfig(Table):
    """The bmv2 switch that verifies, with the arguments of PassportState."""

    socket: Location
    pipeline: Location | None = None
    links: tuple[Network, ...] = ()
    customers: tuple[Asn, ...] = ()
    protocol: Index = DEFAULT_PROTOCOL
    dscp: Annotated[int, Field(strict=True, ge=0, le=63)] = 1
    fragments: Literal["tunnel", "demote"] = "tunnel"
    replay: SwitchReplayConfig | None = None
    ports: tuple[SwitchPortConfig, ...] = Field(alias="port", min_length=1)

    @model_validator(mode="after")
    def _ports_are_distinct(self) -> Self:
        # Click takes a packet's port from the interface that it comes in by.
        used: set[int] = set()
        for index, port in enumerate(self.ports):
            for key, number in (("number", port.number), ("output", port.output)):
                if number in used:
                    raise Mistake(f"port {number} is used twice", "port", index, key)
                used.add(number)
        return self


class DataPlaneConfig(Table):
    kind: Literal["click", "bmv2"] = "click"
    socket: Location
    element: ElementName = "passport"
    fpac_element: ElementName = "fpac"
    mode: Mode | None = None
    lease_seconds: Annotated[Seconds, Field(le=MAX_LEASE_SECONDS)] = 0
    switch: SwitchConfig | None = None

    @model_validator(mode="after")
    def _switch_goes_with_bmv2(self) -> Self:
        if self.kind == "bmv2" and not self.switch:
            raise Mistake("needs a [dataplane.switch] table", "kind")
        if self.kind != "bmv2" and self.switch:
            raise Mistake('needs kind = "bmv2"', "switch")
        return self

    @model_validator(mode="after")
    def _lease_can_be_renewed(self) -> Self:
        if 0 < self.lease_seconds < 1:
            raise Mistake("must be at least 1, or 0 for no lease", "lease_seconds")
        return self


class SharingConfig(Table):
    """The routers of the AS. All have the same table, but for `address`."""

    credentials: Location
    address: Machine
    generator: Machine
    followers: tuple[Machine, ...] = Field(min_length=1, max_length=63)  # the stamper id has 6 bits
    port: Port = 61254

    @property
    def generates(self) -> bool:
        return self.address == self.generator

    @model_validator(mode="after")
    def _each_router_has_one_address(self) -> Self:
        if self.generator.is_unspecified or self.generator.is_multicast:
            raise Mistake(f"{self.generator} is not a router's address", "generator")
        for index, follower in enumerate(self.followers):
            if follower.is_unspecified or follower.is_multicast:
                raise Mistake(f"{follower} is not a router's address", "followers", index)
            if follower.version != self.generator.version:
                raise Mistake(f"must be IPv{self.generator.version}, as `generator` is", "followers", index)
            if follower in (self.generator, *self.followers[:index]):
                raise Mistake(f"{follower} is listed already, or is the generator", "followers", index)
        if not self.generates and self.address not in self.followers:
            raise Mistake(f"{self.address} is neither `generator` nor in `followers`", "address")
        return self


class KeysConfig(Table):
    hold_seconds: Annotated[float, Field(strict=True, ge=0)] = 3600
    hold_down_seconds: Seconds = 3600
    min_rotation_seconds: Seconds = 7200
    rotate_seconds: Annotated[Seconds, Field(le=_LONGEST_KEY_DAYS * _DAY)] = 0
    retire_old: StrictBool = False
    shared_identity: StrictBool = False
    sharing: SharingConfig | None = None

    @model_validator(mode="after")
    def _one_way_to_share(self) -> Self:
        if self.sharing and self.shared_identity:
            raise Mistake("is for copied files, and [keys.sharing] replaces it", "shared_identity")
        return self


class ProbesConfig(Table):
    per_second: Annotated[int, Field(strict=True, ge=0, le=10_000)] = 100
    port: Port = 9


class MetricsConfig(Table):
    """The Prometheus endpoint."""

    enabled: StrictBool = True
    address: Machine = IPv4Address("127.0.0.1")
    port: Port | None = None  # 9253 if that is free
    ases: Annotated[int, Field(strict=True, ge=0, le=10_000)] = 100  # with series of their own


class FpacConfig(Table):
    port: Port = DEFAULT_PORT
    siblings: tuple[Machine, ...] = ()

    # For other ASes' reservations
    capacity: Rate = 0
    per_owner: Annotated[int, Field(strict=True, ge=1, le=4096)] = 16
    accept_open: StrictBool = False

    # For our own
    refresh_seconds: Annotated[float, Field(strict=True, ge=0.1, le=900)] = 10
    rekey_seconds: Annotated[float, Field(strict=True, ge=1)] = 3600
    drain_seconds: Annotated[float, Field(strict=True, ge=0.1, le=60)] = 2


class ReservationConfig(Table):
    number: Annotated[int, Field(strict=True, ge=0, le=MAX_NUMBER)]
    source: Network
    destination: Network
    rate: Rate
    burst: Annotated[int, Field(strict=True, ge=1)] | None = None
    profile: Profile = "aes"
    attached: StrictBool = False
    open: StrictBool = False

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.destination.version != self.source.version:
            raise Mistake(f"must be an IPv{self.source.version} prefix, as `source` is", "destination")
        if self.destination.prefixlen == 0:
            raise Mistake("a default route has no path", "destination")
        if not self.rate:
            raise Mistake("must be more than 0", "rate")
        if self.burst and self.burst > longest_burst(self.rate):
            raise Mistake(f"must be at most {longest_burst(self.rate)} bytes at this rate", "burst")
        return self


class ControllerConfig(Table):
    version: Literal[1]
    asn: Asn
    prefixes: tuple[Network, ...] = ()
    endpoints: tuple[Address, ...] = ()
    advertise: StrictBool = False
    shared_prefixes: tuple[Network, ...] = ()
    state_directory: Location
    run_directory: Location
    dataplane: DataPlaneConfig
    bgp: BgpConfig = BgpConfig()
    keys: KeysConfig = KeysConfig()
    probes: ProbesConfig = ProbesConfig()
    metrics: MetricsConfig = MetricsConfig(enabled=False)  # the table, even empty, opens the port
    fpac: FpacConfig = FpacConfig()
    reservations: tuple[ReservationConfig, ...] = Field((), alias="reservation", max_length=256)
    piskes: PiskesConfig | None = None

    @property
    def status_socket(self) -> Path:
        return self.run_directory / _STATUS_SOCKET

    @property
    def exabgp_socket(self) -> Path:
        return self.run_directory / "exabgp.sock"

    @model_validator(mode="after")
    def _session_has_a_real_as(self) -> Self:
        if (self.bgp.member_asn or self.asn) == _AS_TRANS:
            place = ("bgp", "member_asn") if self.bgp.member_asn else ("asn",)
            raise Mistake(f"{_AS_TRANS} only stands in for a 4-byte AS number; give that number", *place)
        return self

    @model_validator(mode="after")
    def _addresses_are_ours(self) -> Self:
        if self.advertise and not self.prefixes:
            raise Mistake("there are no `prefixes` to carry the key", "advertise")
        for index, prefix in enumerate(self.prefixes):
            if prefix.prefixlen == 0:
                raise Mistake("a default route has no origin", "prefixes", index)
        for index, endpoint in enumerate(self.endpoints):
            if any(other.version == endpoint.version for other in self.endpoints[:index]):
                raise Mistake(f"there is already an IPv{endpoint.version} endpoint", "endpoints", index)
            if not is_routable(endpoint):
                raise Mistake(f"{endpoint} is not routable", "endpoints", index)
            if not any(endpoint in prefix for prefix in self.prefixes):
                raise Mistake(f"{endpoint} is in none of `prefixes`", "endpoints", index)
        return self

    @model_validator(mode="after")
    def _siblings_are_ours(self) -> Self:
        siblings = self.fpac.siblings
        for index, sibling in enumerate(siblings):
            if sibling in self.endpoints + siblings[:index]:
                raise Mistake(f"{sibling} is listed already, or is this router's", "fpac", "siblings", index)
            if not is_routable(sibling) or not any(sibling in prefix for prefix in self.prefixes):
                raise Mistake(f"{sibling} is not a routable address in `prefixes`", "fpac", "siblings", index)
        counts = [sum(it.version == endpoint.version for it in siblings) for endpoint in self.endpoints]
        if sum(counts) != len(siblings) or len(set(counts)) > 1:
            raise Mistake("needs each router's address in each family of `endpoints`", "fpac", "siblings")
        if max(counts, default=0) > MAX_SIBLINGS:
            raise Mistake(f"lists more than {MAX_SIBLINGS} routers", "fpac", "siblings")
        if self.keys.sharing and max(counts, default=0) > len(self.keys.sharing.followers):
            raise Mistake("lists more routers than [keys.sharing] does", "fpac", "siblings")
        return self

    @model_validator(mode="after")
    def _reservations_are_ours(self) -> Self:
        if self.fpac.capacity and not self.endpoints:
            raise Mistake("there are no `endpoints` for reservations to arrive at", "fpac", "capacity")
        for index, it in enumerate(self.reservations):
            place = ("reservation", index)
            if not self.endpoints or not self.advertise:
                raise Mistake("needs `endpoints` and `advertise = true`, or no AS can read it", *place)
            if not any(
                it.source.overlaps(own) and it.source.prefixlen >= own.prefixlen for own in self.prefixes
            ):
                raise Mistake(f"{it.source} is in none of `prefixes`", *place, "source")
            if any(it.source.overlaps(shared) for shared in self.shared_prefixes):
                raise Mistake("overlaps `shared_prefixes`, from which outsiders may send", *place, "source")
            for other in self.reservations[:index]:
                if (other.source, other.number) == (it.source, it.number):
                    raise Mistake(f"{it.source} has a reservation {it.number} already", *place, "number")
                if other.source.overlaps(it.source) and other.destination.overlaps(it.destination):
                    raise Mistake(f"some packets would also match reservation {other.number}", *place)
        return self

    @model_validator(mode="after")
    def _passport_peers_can_have_our_value(self) -> Self:
        if self.piskes and self.piskes.passport_peers and not self.advertise:
            raise Mistake("needs `advertise = true`, or they lack our value", "piskes", "passport_peers")
        if self.piskes and self.asn in self.piskes.passport_peers:
            raise Mistake(f"{self.asn} is our own AS", "piskes", "passport_peers")
        return self

    @model_validator(mode="after")
    def _sockets_fit(self) -> Self:
        switch = self.dataplane.switch
        for path, place in [
            (self.status_socket, ["run_directory"]),
            (self.exabgp_socket, ["run_directory"]),
            (self.dataplane.socket, ["dataplane", "socket"]),
            *([(switch.socket, ["dataplane", "switch", "socket"])] if switch else []),
        ]:
            check_socket_path(path, *place)
        return self


class KeyServerConfig(Table):
    """For a key server that runs by itself, with no BGP and no data plane."""

    version: Literal[1]
    asn: Asn
    state_directory: Location
    run_directory: Location
    metrics: MetricsConfig = MetricsConfig(enabled=False)
    piskes: PiskesConfig

    @property
    def status_socket(self) -> Path:
        return self.run_directory / _STATUS_SOCKET

    @model_validator(mode="before")
    @classmethod
    def _is_no_routers(cls, document: dict[str, object]) -> dict[str, object]:
        if "dataplane" in document:
            raise Mistake("this file is a router's: run it with `passgate controller`", "dataplane")
        return document

    @model_validator(mode="after")
    def _stands_alone(self) -> Self:
        check_socket_path(self.status_socket, "run_directory")
        if self.piskes.passport_peers:
            raise Mistake("needs BGP, and so `passgate controller`", "piskes", "passport_peers")
        return self


def load_config(path: Path) -> ControllerConfig:
    return tomlfile.load(path, ControllerConfig)


def load_key_server_config(path: Path) -> KeyServerConfig:
    return tomlfile.load(path, KeyServerConfig)


class _EitherConfig(Table):
    model_config = ConfigDict(extra="ignore")
    version: Literal[1]
    run_directory: Location


def status_socket_of(path: Path) -> Path:
    """From a controller's settings or a key server's."""
    return tomlfile.load(path, _EitherConfig).run_directory / _STATUS_SOCKET
