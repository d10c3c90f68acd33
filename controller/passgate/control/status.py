"""The status socket's messages, and its client.

A client sends one line of JSON, such as `{"command": "status"}`, and reads one JSON document.
"""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from passgate.control.piskes.status import KeyServerStatus
from passgate.dataplane.interface import EffectiveMode, Lease
from passgate.dataplane.reservations import Usage
from passgate.errors import UserError
from passgate.wire.reservation import Profile
from passgate.wire.verdicts import Mode

MAX_REPLY_BYTES = 256 << 20  # above the status of a full key ring

# docs/controller.md and docs/reservations.md explain each.
COUNTERS = (
    "bgp_sessions",
    "exabgp_restarts",
    "updates",
    "updates_malformed",
    "routes_too_many",
    "attribute_foreign",
    "attribute_malformed",
    "attribute_wrong_origin",
    "attribute_weak_value",
    "attribute_other_identity",
    "attribute_too_many",
    "keys_learned",
    "keys_expired",
    "commits",
    "replacements",
    "dataplane_errors",
    "probes_sent",
    "probes_failed",
    "probes_without_endpoint",
    "state_write_errors",
    "sharing_refused",
    "messages_sent",
    "messages_failed",
    "messages_accepted",
    "messages_early",
    "messages_busy",
    "messages_oversized",
    "messages_malformed",
    "messages_no_key",
    "messages_forged",
    "messages_stale",
    "messages_replayed",
    "messages_too_many_routers",
    "reservations_refused",
    "reservations_expired",
    "secrets_used",
)


class Request(BaseModel):
    command: Literal["status", "rotate", "mode", "report", "piskes"]
    peers: bool = True  # whether a status lists them
    mode: Mode | None = None  # to switch to
    reset: bool = False  # the next report counts from this one


class Refusal(BaseModel):
    error: str


class BgpStatus(BaseModel):
    established: bool
    synchronized: bool  # this session has delivered its whole table
    originated: bool  # our prefixes have been given to this session
    advertising: bool  # and they carry the key attribute


class DataPlaneStatus(BaseModel):
    connected: bool
    programmed: bool  # this run of the engine has been given whole tables
    up_to_date: bool  # and no change is waiting
    error: str | None


class KeyStatus(BaseModel):
    asn: int
    fingerprint: str
    old_fingerprint: str | None
    parity: int
    serial: int
    endpoints: list[IPv4Address | IPv6Address]


class PeerStatus(KeyStatus):
    confirmed: bool
    held: bool  # no best route carries this value any more
    age_seconds: int | None = None  # by its serial and our clock


class FailingPeer(BaseModel):
    """An AS whose stamps keep failing, or in whose name someone keeps forging them."""

    asn: int
    seconds: int  # since that began, which is the time of both counts
    bad_mac: int
    verified: int
    none_verify: bool  # of late, no stamp has been right


Phase = Literal["joining", "distributing", "hold_down", "overlap", "steady"]


class FollowerStatus(BaseModel):
    address: IPv4Address | IPv6Address
    connected: bool
    problem: str | None  # none if its data plane has our values


class RekeyStatus(BaseModel):
    role: Literal["alone", "generator", "follower"]
    phase: Phase
    age_seconds: int
    next_rekey: float | None  # Unix time
    not_periodic: str | None  # why there is none
    waiting_for: str | None  # what keeps the next step from coming
    followers: list[FollowerStatus] = []


class ModeStatus(BaseModel):
    version: Literal[1] = 1
    chosen: Mode | None  # by `passgate mode set`, or else by `dataplane.mode`
    # These three are the data plane's, and null if it does not answer.
    mode: Mode | None
    effective: EffectiveMode | None
    lease: Lease | None
    lease_seconds: float
    resumes_in_seconds: int | None  # until a lapsed lease is taken again
    error: str | None


class SparedSource(BaseModel):
    asn: int
    bad_mac: int
    unstamped: int
    replayed: int


class ModeReport(BaseModel):
    """The packets that `enforce` would have dropped."""

    version: Literal[1] = 1
    mode: ModeStatus
    packets: int
    reasons: dict[str, int]
    ports: dict[str, dict[str, int]]  # by reason
    source_count: int
    sources: list[SparedSource]  # those with the most


HopState = Literal["pending", "admitted", "refused", "silent", "leaving", "no_endpoint"]
ReservationState = Literal["waiting", "active", "partial", "no_route", "no_fpac", "carried"]


class HopStatus(BaseModel):
    """Another router that needs one of our reservations."""

    asn: int
    address: IPv4Address | IPv6Address | None
    state: HopState
    cause: str | None = None  # of a refusal


class ReservationStatus(BaseModel):
    owner: int
    source: IPv4Network | IPv6Network
    number: int
    destination: IPv4Network | IPv6Network
    rate: int
    burst: int
    profile: Profile
    attached: bool
    open: bool
    state: ReservationState  # "carried" if another router declared it
    epoch: int | None  # that this router stamps with
    hops: list[HopStatus]
    counters: Usage


class Status(BaseModel):
    version: Literal[1] = 1
    identity: KeyStatus
    stamp_parity: int  # differs from the identity's during a re-key's hold-down
    bgp: BgpStatus
    dataplane: DataPlaneStatus
    route_count: int  # our own prefixes included
    peers: list[PeerStatus]
    peer_count: int | None = None
    rekey: RekeyStatus | None = None  # these two are null from a controller that is older than its client
    failing: list[FailingPeer] = []
    reservations: list[ReservationStatus] = []
    piskes: KeyServerStatus | None = None
    counters: dict[str, int]

    @property
    def ready(self) -> bool:
        """The data plane has all that BGP has delivered so far, and our prefixes are out."""
        return self.bgp.synchronized and self.bgp.originated and self.dataplane.up_to_date


class NoControllerError(UserError):
    """Nothing answers on the status socket; the controller may still be starting."""


def read_status(path: Path, timeout: float = 30, *, peers: bool = True) -> Status:
    return _ask(path, Request(command="status", peers=peers), Status, timeout)


def rotate_key(path: Path, timeout: float = 300, *, peers: bool = True) -> Status:
    """Begins a re-key, and returns once the new value is on the disk."""
    return _ask(path, Request(command="rotate", peers=peers), Status, timeout)


def read_mode(path: Path, timeout: float = 30) -> ModeStatus:
    return _ask(path, Request(command="mode"), ModeStatus, timeout)


def set_mode(path: Path, mode: Mode, timeout: float = 120) -> ModeStatus:
    """Returns once the data plane has the mode, or has been found to be away."""
    return _ask(path, Request(command="mode", mode=mode), ModeStatus, timeout)


def read_report(path: Path, timeout: float = 60, *, reset: bool = False) -> ModeReport:
    return _ask(path, Request(command="report", reset=reset), ModeReport, timeout)


def read_key_server(path: Path, timeout: float = 30) -> KeyServerStatus:
    return _ask(path, Request(command="piskes"), KeyServerStatus, timeout)


_Reply = TypeVar("_Reply", bound=BaseModel)


def _ask(path: Path, request: Request, kind: type[_Reply], timeout: float) -> _Reply:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(path))
            with suppress(BrokenPipeError):  # a busy controller refuses without listening
                connection.sendall(request.model_dump_json().encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply = stream.readline(MAX_REPLY_BYTES)
    except OSError as error:
        raise NoControllerError(f"no controller answers at {path}: {error.strerror or error}") from None
    with suppress(ValidationError):
        return kind.model_validate_json(reply)
    with suppress(ValidationError):
        raise UserError(Refusal.model_validate_json(reply).error)
    raise NoControllerError(f"{path} did not answer with a version 1 status")
