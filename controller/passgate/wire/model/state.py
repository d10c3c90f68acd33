"""An AS's identity, routes and keys: the model of PassportState."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from passgate.wire.keys import Key
from passgate.wire.model.ip import Address, Network, Packet
from passgate.wire.model.replay import MILLISECOND, ReplayFilter
from passgate.wire.shim import DEFAULT_PROTOCOL, NONCE_COUNTER_BITS, SEQUENCE_NUMBERS
from passgate.wire.verdicts import SPARED_IN_A_LAPSE, SPARED_REASONS, Mode


def within(address: Address, networks: Iterable[Network]) -> bool:
    return any(address in network for network in networks)


@dataclass(frozen=True)
class Route:
    """An AS path, nearest first, with a frozenset for each AS_SET. Our own routes hold just our number."""

    path: tuple[int | frozenset[int], ...]
    shared: bool = False

    @property
    def origin(self) -> int | None:
        return self.path[-1] if isinstance(self.path[-1], int) else None

    @property
    def first(self) -> int | None:
        return self.path[0] if isinstance(self.path[0], int) else None

    @property
    def transit(self) -> list[int]:
        collapsed = [hop for hop, _ in groupby(self.path)]
        before_sets = takewhile(lambda hop: isinstance(hop, int), collapsed[:-1])
        return [hop for hop in before_sets if isinstance(hop, int)]


class RouteTable:
    """Longest-prefix match, which ignores a default route."""

    def __init__(self, routes: Mapping[Network, Route]) -> None:
        self._routes = {
            (prefix.version, prefix.prefixlen, int(prefix.network_address)): route
            for prefix, route in routes.items()
        }
        self._lengths = {
            version: sorted({p.prefixlen for p in routes if p.version == version} - {0}, reverse=True)
            for version in (4, 6)
        }

    def lookup(self, address: Address) -> Route | None:
        for length in self._lengths[address.version]:
            host_bits = address.max_prefixlen - length
            if route := self._routes.get((address.version, length, int(address) >> host_bits << host_bits)):
                return route
        return None


@dataclass
class Peer:
    """An upgraded AS."""

    parity: int = 0
    # By our parity.
    stamp_keys: Mapping[int, Key] = field(default_factory=dict)
    # By the peer's parity, then ours.
    verify_keys: Mapping[tuple[int, int], Key] = field(default_factory=dict)
    endpoints: tuple[Address, ...] = ()
    confirmed: bool = False
    # Its packets, as `verified`, `bad_mac`, `unstamped` and `replayed`.
    counts: Counter[str] = field(default_factory=Counter)


@dataclass
class State:
    asn: int
    routes: RouteTable
    peers: dict[int, Peer]
    parity: int = 0
    links: tuple[Network, ...] = ()  # the link subnets of all the AS's ports
    local: tuple[Address, ...] = ()
    customers: frozenset[int] = frozenset()
    stamper: int = 0
    counter: int = 0
    protocol: int = DEFAULT_PROTOCOL
    dscp: int = 1
    demote_fragments: bool = False
    full_payload: bool = False
    source_as: int | None = None
    sequence: bool = False
    interval: int = 10 * MILLISECOND
    clock: int = 0  # the latest time at which a packet was stamped
    replay: ReplayFilter | None = None
    mode: Mode = "enforce"
    lapsed: bool = False  # the lease

    def spares(self, reason: str, *, forbidden_tunnel: bool = False) -> bool:
        if self.mode != "enforce":
            return reason in SPARED_REASONS
        return self.lapsed and reason in SPARED_IN_A_LAPSE and not forbidden_tunnel

    def source_route(self, source: Address) -> Route | None:
        return self.routes.lookup(source) if self.source_as is None else Route((self.source_as,))

    def origin(self, destination: Address) -> int | None:
        route = self.routes.lookup(destination)
        return route.origin if route else None

    def source_origin(self, source: Address) -> int | None:
        """The origin as a verifier sees it: a shared prefix has none."""
        route = self.source_route(source)
        return route.origin if route and not route.shared else None

    def source_is_ours(self, source: Address) -> bool:
        """Shared or not."""
        route = self.source_route(source)
        return route is not None and route.origin == self.asn

    def source_is_ours_alone(self, source: Address) -> bool:
        """Neither shared nor in a link subnet."""
        return self.source_origin(source) == self.asn and not within(source, self.links)

    def vouches_for(self, packet: Packet) -> bool:
        """No outsider can have sent this packet without a shim. A spared `own_source` has the DSCP."""
        maybe_spared = self.mode != "enforce" and packet.dscp == self.dscp
        return self.source_is_ours_alone(packet.source) and not maybe_spared

    def can_stamp_for(self, asn: int) -> bool:
        return asn in self.peers and self.parity in self.peers[asn].stamp_keys

    def next_nonce(self) -> int:
        nonce = self.stamper << NONCE_COUNTER_BITS | self.counter % (1 << NONCE_COUNTER_BITS)
        self.counter += 1
        return nonce

    def sequence_number(self, now: int) -> int:
        self.clock = max(self.clock, now)
        return self.clock // self.interval % SEQUENCE_NUMBERS
