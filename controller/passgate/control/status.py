"""The status socket's messages, and its client.

A client sends one line of JSON, such as `{"command": "status"}`, and reads one JSON document.
"""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from passgate.dataplane.reservations import Usage
from passgate.errors import UserError
from passgate.wire.reservation import Profile

# docs/controller.md and docs/reservations.md explain each.
COUNTERS = (
    "bgp_sessions",
    "exabgp_restarts",
    "updates",
    "updates_malformed",
    "attribute_foreign",
    "attribute_malformed",
    "attribute_wrong_origin",
    "attribute_weak_value",
    "attribute_other_identity",
    "keys_learned",
    "keys_expired",
    "commits",
    "replacements",
    "dataplane_errors",
    "probes_sent",
    "probes_failed",
    "probes_without_endpoint",
    "state_write_errors",
    "messages_sent",
    "messages_failed",
    "messages_accepted",
    "messages_early",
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
    command: Literal["status", "rotate"]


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
    reservations: list[ReservationStatus] = []
    counters: dict[str, int]

    @property
    def ready(self) -> bool:
        """The data plane has all that BGP has delivered so far, and our prefixes are out."""
        return self.bgp.synchronized and self.bgp.originated and self.dataplane.up_to_date


class NoControllerError(UserError):
    """Nothing answers on the status socket; the controller may still be starting."""


def read_status(path: Path, timeout: float = 30) -> Status:
    return _ask(path, Request(command="status"), timeout)


def rotate_key(path: Path, timeout: float = 300) -> Status:
    """Begins a re-key, and returns once the new value is on the disk."""
    return _ask(path, Request(command="rotate"), timeout)


def _ask(path: Path, request: Request, timeout: float) -> Status:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(path))
            connection.sendall(request.model_dump_json().encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply = stream.read()
    except OSError as error:
        raise NoControllerError(f"no controller answers at {path}: {error.strerror or error}") from None
    with suppress(ValidationError):
        raise UserError(Refusal.model_validate_json(reply).error)
    try:
        return Status.model_validate_json(reply)
    except ValidationError:
        raise NoControllerError(f"{path} did not answer with a version 1 status") from None
