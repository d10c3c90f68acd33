"""What the key server reports."""

from typing import Literal

from pydantic import BaseModel

# docs/piskes-server.md explains each.
COUNTERS = (
    # Requests from other ASes
    "request_served",
    "request_malformed",
    "request_misdirected",
    "request_unknown_as",
    "request_certificate_expired",
    "request_stale",
    "request_replayed",
    "request_bad_time",
    "request_bad_ticket",
    "request_throttled",
    "request_forged",
    # Our own fetches
    "fetch_ahead",
    "fetch_on_demand",
    "fetch_failed",
    "reply_accepted",
    "reply_malformed",
    "reply_unexpected",
    "reply_forged",
    # Hosts and services
    "connection_accepted",
    "connection_outsider",
    "connection_evicted",
    "connection_failed",
    "host_served",
    "host_malformed",
    "host_not_an_end",
    "host_not_our_address",
    "host_wrong_origin",
    "host_not_deployed",
    "host_certificate_expired",
    "host_bad_time",
    "host_bad_protocol",
    "host_not_delegated",
    "host_unavailable",
    "delegate_served",
    # Files
    "certificate_malformed",
    "certificate_untrusted",
    "certificate_overclaiming",
    "state_write_errors",
)


class EngineStatus(BaseModel):
    socket: str
    element: str
    supplied: bool
    error: str | None


class KeyServerStatus(BaseModel):
    version: Literal[1] = 1
    asn: int
    epoch_seconds: int
    certificate_expires: int  # Unix time
    secret_fingerprint: str  # the same on all key servers of an AS, or their keys differ
    listening: list[str]
    problems: list[str]
    certificates: int  # in force, ours included
    certificates_lapsed: int
    prefixes: int
    first_level_keys: int  # that other ASes have issued to us
    unreachable: list[int]  # ASes whose last fetch failed; the first 100
    connections: int
    engines: list[EngineStatus]
    counters: dict[str, int]
