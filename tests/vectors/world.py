"""The small Internet in which every vector lives.

    SOURCE - LEGACY - TRANSIT - LAST - DESTINATION
                                  `--- STUB (legacy)

Network n is 10.n.0.0/16 and 2001:db8:n::/48. An AS owns the network of its own number, and has its tunnel
endpoint at host 1 there.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path

from passgate.dataplane import tables
from passgate.wire import model
from passgate.wire.keys import PrivateValue, derive

SOURCE, LEGACY, TRANSIT, LAST, DESTINATION, STUB = range(1, 7)
DETOURED = 7  # upgraded; SOURCE reaches its endpoint by another neighbour than the networks behind it
NO_ENDPOINT = 8  # upgraded, without a tunnel endpoint
HIJACKED = 9  # upgraded; another AS originates its endpoint
AGGREGATED = 10  # upgraded; the route to its endpoint has an AS_SET
MANY = tuple(range(100, 134))  # upgraded, and more than a shim has slots for
WIDE = 4_200_000_000  # legacy; its number needs all 32 bits

# Networks that are named for the route to them.
(
    NEXT_DOOR,
    ONE_SLOT,
    THREE_SLOTS,
    PREPENDED,
    REPEATED,
    SET_IN_PATH,
    SET_AS_ORIGIN,
    ANYCAST,
    OWN_ANYCAST,
    ALL_LEGACY,
    BEHIND_DETOURED,
    BEHIND_NO_ENDPOINT,
    BEHIND_HIJACKED,
    BEHIND_AGGREGATED,
    BY_ANOTHER_DOOR,
    BY_ANOTHER_DOOR_LATER,
    LONG_PATH,
    BEHIND_WIDE,
    LOOPED,
    UNROUTED,
) = range(20, 40)

UPGRADED = (SOURCE, TRANSIT, LAST, DESTINATION, DETOURED, NO_ENDPOINT, HIJACKED, AGGREGATED, *MANY)
VERSIONS = (4, 6)

# Times are in nanoseconds, and whole microseconds, which is what every engine's captures hold.
US, MS = 10**3, 10**6
START = 1_700_000_000_000 * MS

_LINE = (SOURCE, LEGACY, TRANSIT, LAST, DESTINATION)
_FROM_SOURCE = {
    DETOURED: (TRANSIT, DETOURED, DETOURED),
    HIJACKED: (LEGACY,),
    AGGREGATED: (TRANSIT, frozenset({LEGACY, STUB}), AGGREGATED),
    NEXT_DOOR: (DESTINATION,),
    ONE_SLOT: (TRANSIT, DESTINATION),
    THREE_SLOTS: (TRANSIT, NO_ENDPOINT, LAST, DESTINATION),
    PREPENDED: (LEGACY, LEGACY, TRANSIT, TRANSIT, TRANSIT, LAST, DESTINATION, DESTINATION),
    REPEATED: (TRANSIT, LEGACY, TRANSIT, LAST, DESTINATION),
    SET_IN_PATH: (TRANSIT, frozenset({LEGACY, STUB}), LAST, DESTINATION),
    ALL_LEGACY: (LEGACY, STUB),
    BEHIND_DETOURED: (LEGACY, TRANSIT, DETOURED, STUB),
    BEHIND_NO_ENDPOINT: (LEGACY, TRANSIT, NO_ENDPOINT, STUB),
    BEHIND_HIJACKED: (LEGACY, TRANSIT, HIJACKED, STUB),
    BEHIND_AGGREGATED: (LEGACY, TRANSIT, AGGREGATED, STUB),
    BY_ANOTHER_DOOR: (LEGACY, DETOURED, STUB),
    BY_ANOTHER_DOOR_LATER: (LEGACY, TRANSIT, WIDE, DETOURED, STUB),
    LONG_PATH: (*MANY, DESTINATION),
    BEHIND_WIDE: (WIDE, TRANSIT, DESTINATION),
    LOOPED: (LEGACY, SOURCE),
}


def prefix(network, version):
    return f"10.{network}.0.0/16" if version == 4 else f"2001:db8:{network}::/48"


def address(network, version, host=10, subnet=0):
    text = f"10.{network}.{subnet}.{host}" if version == 4 else f"2001:db8:{network}:{subnet}::{host}"
    return str(ip_address(text))


def subnets(network, subnet):
    """A part of a network, in both families."""
    return (f"{address(network, 4, 0, subnet)}/24", f"{address(network, 6, 0, subnet)}/64")


def endpoints(asn):
    return tuple(address(asn, version, 1) for version in VERSIONS)


def _paths(asn):
    """By network. The empty path is the AS's own."""
    here = _LINE.index(asn)
    paths = {other: _LINE[here + 1 : at + 1] or _LINE[at:here][::-1] for at, other in enumerate(_LINE)}
    paths[STUB] = (*paths[LAST], STUB)
    paths[SET_AS_ORIGIN] = (*paths[LAST], frozenset({DESTINATION, STUB}))
    paths[ANYCAST] = paths[DESTINATION if asn == SOURCE else SOURCE]
    paths[OWN_ANYCAST] = ()
    for network, path in _FROM_SOURCE.items():
        if asn == SOURCE:
            paths[network] = path
        elif path[-1] in (DESTINATION, STUB):
            paths[network] = paths[path[-1]]
    return paths


@cache
def _private_value(asn, parity, generation):
    return PrivateValue(hashlib.sha256(f"vector {asn} {parity + 2 * generation}".encode()).digest())


@cache
def _keys(ours, our_parity, theirs, their_parity, generation):
    public = _private_value(theirs, their_parity, generation).public
    return derive(ours, _private_value(ours, our_parity, generation), theirs, public)


def _duration(time):
    return None if time is None else f"{time // US}us"


@dataclass(frozen=True)
class Replay:
    """A ReplayFilter. Its few thousand packets leave the filters too empty for a false positive."""

    jitter: int = 100 * MS
    delay: int | None = None
    window: int = 11
    filters: int = 2
    rotation: int = 150 * MS
    sources: int = 1000
    file: Path | None = None

    def model(self, interval):
        return model.ReplayFilter(
            interval, self.delay, self.window, self.filters, self.rotation, self.sources
        )

    def arguments(self):
        return {
            "JITTER": _duration(self.jitter),
            "DELAY": _duration(self.delay),
            "WINDOW": self.window,
            "FILTERS": self.filters,
            "ROTATION": _duration(self.rotation),
            "SOURCES": self.sources,
            "FILE": self.file,
            "RATE": 200_000,
            "BLOCKS": 4096,
            "SEED": 1,
        }


@dataclass(frozen=True)
class Router:
    """A PassportState."""

    asn: int
    parity: int = 0
    peer_parity: int = 0
    held: tuple = ((0, 0), (0, 1), (1, 0), (1, 1))  # the pairs of a peer's parity and ours that have keys
    unknown: tuple = ()  # upgraded ASes that are missing from the key table
    confirmed: bool = True
    has_local: bool = True
    links: tuple = ()
    customers: tuple = ()
    stamper: int = 0
    nonce: int = 1000
    protocol: int = 253
    dscp: int = 1
    fragments: str = "tunnel"
    full_payload: bool = False
    source_as: int | None = None
    sequence: bool = False
    interval: int = 10 * MS
    replay: Replay | None = None
    generation: int = 0  # of every AS's keys
    mode: str = "enforce"
    lapsed: bool = False  # the lease, which no argument can set

    @property
    def local(self):
        return endpoints(self.asn) if self.has_local else ()

    def routes(self):
        routes = [
            tables.Route(
                tables.Prefix.parse(prefix(network, version)), path, network in (ANYCAST, OWN_ANYCAST)
            )
            for network, path in _paths(self.asn).items()
            for version in VERSIONS
        ]
        neighbor = TRANSIT if self.asn != TRANSIT else LAST
        defaults = [tables.Route(tables.Prefix.parse(p), (neighbor,)) for p in ("0.0.0.0/0", "::/0")]
        carved_out = [tables.Route(tables.Prefix.parse(p), (LEGACY,)) for p in subnets(DESTINATION, 99)]
        return routes + defaults + carved_out

    def peers(self):
        return [self._peer(asn) for asn in UPGRADED if asn != self.asn and asn not in self.unknown]

    def _peer(self, asn):
        keys = {(its, ours): _keys(self.asn, ours, asn, its, self.generation) for its, ours in self.held}
        return tables.Peer(
            asn,
            self.peer_parity,
            stamp={ours: pair.stamp for (its, ours), pair in keys.items() if its == self.peer_parity},
            verify={parities: pair.verify for parities, pair in keys.items()},
            endpoints=() if asn == NO_ENDPOINT or asn in MANY else tuple(map(ip_address, endpoints(asn))),
            confirmed=self.confirmed,
        )

    def model(self, port_links=()):
        return model.State(
            asn=self.asn,
            routes=_route_table(Router(self.asn)),
            peers={
                p.asn: model.Peer(p.parity, p.stamp, p.verify, p.endpoints, p.confirmed) for p in self.peers()
            },
            parity=self.parity,
            links=tuple(ip_network(link, strict=False) for link in self.links + port_links),
            local=tuple(map(ip_address, self.local)),
            customers=frozenset(self.customers),
            stamper=self.stamper,
            counter=self.nonce,
            protocol=self.protocol,
            dscp=self.dscp,
            demote_fragments=self.fragments == "demote",
            full_payload=self.full_payload,
            source_as=self.source_as,
            sequence=self.sequence,
            interval=self.interval,
            replay=self.replay and self.replay.model(self.interval),
            mode=self.mode,
            lapsed=self.lapsed,
        )

    def arguments(self):
        return {
            "AS": self.asn,
            "LINKS": self.links,
            "LOCAL": self.local,
            "CUSTOMERS": self.customers,
            "STAMPER": self.stamper,
            "NONCE": self.nonce,
            "PROTOCOL": self.protocol,
            "DSCP": self.dscp,
            "MODE": self.mode,
            "FRAGMENTS": self.fragments,
            "FULL_PAYLOAD": self.full_payload,
            "SOURCE_AS": self.source_as,
            "SEQUENCE": self.sequence,
            "INTERVAL": _duration(self.interval),
            "CLOCK": "packets",
        }


@cache
def _route_table(router):
    routes = {
        ip_network(str(r.prefix)): model.Route(r.path or (router.asn,), r.shared) for r in router.routes()
    }
    return model.RouteTable(routes)
