"""What the pipeline is told about its router and ports. The names follow the Click elements' arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network
from typing import Literal

from passgate.dataplane.p4.program import SIZES
from passgate.dataplane.tables import Address
from passgate.errors import UserError
from passgate.wire.keys import Key
from passgate.wire.shim import DEFAULT_PROTOCOL, TAKEN_PROTOCOLS

Network = IPv4Network | IPv6Network
Interface = IPv4Interface | IPv6Interface
Role = Literal["pass", "verify", "strip", "fpac"]
Strips = Literal["nothing", "local", "all"]

MAX_SOURCES = SIZES["WINDOW_CELLS"] // 2

_MILLISECOND = 10**6


@dataclass(frozen=True)
class Router:
    """PassportState."""

    asn: int
    links: tuple[Network, ...] = ()  # on the AS's other routers; the ports add their own
    local: tuple[Address, ...] = ()
    customers: tuple[int, ...] = ()
    protocol: int = DEFAULT_PROTOCOL
    dscp: int = 1
    fragments: Literal["tunnel", "demote"] = "tunnel"
    source_as: int | None = None

    def __post_init__(self) -> None:
        if self.protocol in TAKEN_PROTOCOLS:
            raise UserError(f"the shim's protocol cannot be {self.protocol}, which has another use")


@dataclass(frozen=True)
class Port:
    """What happens to the frames that arrive on one port."""

    number: int
    role: Role
    output: int
    aside: int | None = None  # for the element's output 1, if that is not to be `output` too
    strips: Strips = "nothing"  # after verification; the role "strip" takes this default as "all"
    capture: bool = False  # CaptureCheck comes first

    # LinkControl(in) comes first, and what it exempts goes to `output`.
    exempts_control: bool = False
    addresses: tuple[Interface, ...] = ()
    gtsm: bool = False

    # PassportVerify
    neighbor: int = 0
    exchange: Mapping[bytes, int] = field(default_factory=dict)  # by Ethernet address
    relation: Literal["customer", "peer", "provider"] = "peer"
    link: tuple[Network, ...] = ()
    customer: tuple[Network, ...] = ()

    def __post_init__(self) -> None:
        for number in (self.number, self.output, self.aside or 0):
            if not 0 <= number < SIZES["PORTS"]:
                raise UserError(f"port {number} is not between 0 and {SIZES['PORTS'] - 1}")


@dataclass(frozen=True)
class Replay:
    """ReplayFilter, with the INTERVAL of its PassportState. Times are in nanoseconds."""

    secret: Key  # with another one the filters forget what they have seen
    interval: int = 10 * _MILLISECOND
    jitter: int = 100 * _MILLISECOND
    delay: int | None = None
    window: int = 11
    filters: int = 2
    rotation: int = 150 * _MILLISECOND
    blocks: int = 262144
    hashes: int = 11
    sources: int = MAX_SOURCES
    # The Unix time at which the switch lost its windows. What was stamped until then is stale.
    restarted_at: int | None = None

    @property
    def pace(self) -> int:
        """T + Δ."""
        return self.interval + (self.interval // 10 if self.delay is None else self.delay)

    def __post_init__(self) -> None:
        rules = {
            "WINDOW * INTERVAL > JITTER": self.window * self.interval > self.jitter >= 0,
            "(FILTERS - 1) * ROTATION > (WINDOW + 1) * (INTERVAL + DELAY)": (
                (self.filters - 1) * self.rotation > (self.window + 1) * self.pace > 0
            ),
            f"0 < FILTERS * BLOCKS <= {SIZES['FILTER_BLOCKS']}": (
                0 < self.filters * self.blocks <= SIZES["FILTER_BLOCKS"]
            ),
            "0 < HASHES <= 32": 0 < self.hashes <= 32,
            f"0 < SOURCES <= {MAX_SOURCES}": 0 < self.sources <= MAX_SOURCES,
        }
        for rule, holds in rules.items():
            if not holds:
                raise UserError(f"replay suppression on bmv2 needs {rule}")
