"""`pcap audit`: one AS's border link, if it and some others had deployed. docs/audit.md has the assumptions.

No MAC covers the source's AS number, only its key. So while all upgraded ASes have the same made-up key,
one stand-in can stamp for them all, in one run of the real stamper.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from itertools import count
from typing import NamedTuple

from passgate.dataplane.pcap import judge
from passgate.dataplane.pcap.judge import Judged, Lane, Origin
from passgate.dataplane.pcap.path import ENDPOINTS, EVERYTHING, seeded_keys
from passgate.dataplane.pcap.run import Report
from passgate.dataplane.pcap.station import Networks, Station
from passgate.dataplane.tables import Address, AsPath, Peer, Prefix, Route
from passgate.errors import UserError
from passgate.routefiles.table import Entry, Table
from passgate.wire.keys import Key

_MADE_UP_KEY = Key(b"an audit's stamp")
_LARGEST_PACKET = 65400  # that can be stamped whole; only offload makes larger ones
_NO_ORIGIN = frozenset({23456})  # any AS_SET will do


@dataclass(frozen=True)
class Assumptions:
    asn: int
    upgraded: frozenset[int]
    as_captured: bool = False  # no stamps are assumed
    seed: int | None = None  # of the stamps that the capture has
    neighbor: int | None = None
    inbound_only: bool = False
    router_mac: bytes | None = None
    link: Networks = ()
    customer: Networks = ()
    pad: bool = False


class _Place(NamedTuple):
    """What is known about an address."""

    origin: int = 0  # an index into `origins`
    owner: int | None = None  # as a destination
    ours: bool = False
    stamps: bool = False  # whether it is the sole property of another upgraded AS
    on_link: bool = False


class Deployment:
    def __init__(self, table: Table, assumptions: Assumptions) -> None:
        self.origins = [Origin()]
        self.pads = assumptions.pad
        self.one_key = assumptions.seed is None
        self._table, self._given = table, assumptions
        self._asn = assumptions.asn
        self._adds_stamps = not assumptions.as_captured and self.one_key
        self._met_router = False
        # The elements get only the routes that the capture's addresses match, which gives the same lookups.
        self._matched: dict[Entry, _Place] = {}
        self._prefixes: list[tuple[Prefix, _Place, bool]] = []  # the same, and whether each is shared
        self._locate = lru_cache(1 << 17)(self._look_up)

    def place(
        self, source: bytes, destination: bytes, size: int, claims_shim: bool, sent_by: bytes | None
    ) -> tuple[Lane, int]:
        start, end = self._locate(source), self._locate(destination)
        outbound = self._is_outbound(start, end, sent_by)
        if start.on_link and end.on_link:
            lane = judge.CONTROL
        elif size > _LARGEST_PACKET:
            lane = judge.OVERSIZE
        elif outbound:
            lane = judge.OUTBOUND
        elif start.stamps and claims_shim and self.one_key:
            lane = judge.HAS_SHIM  # without its key, a true stamp would look forged
        else:
            lane = judge.ASSUMED if start.stamps and self._adds_stamps else judge.INBOUND
        return lane, start.origin

    def stations(self, lane: Lane) -> Sequence[Station]:
        asn, given = self._asn, self._given
        owners = {place.owner for place in self._matched.values()}
        upgraded = sorted(given.upgraded.intersection(owners) - {asn})
        stand_in = next(n for n in count((1 << 32) - 1, -1) if n not in owners and n != asn)
        routes = list(self._routes(()))
        if lane == judge.OUTBOUND:
            return [Station(asn, routes, [Peer(peer, stamp={0: self.key(asn, peer)}) for peer in upgraded])]
        routes += [Route(Prefix.parse(str(endpoint)), ()) for endpoint in ENDPOINTS]
        peers = [Peer(peer, verify={(0, 0): self.key(peer, asn)}, confirmed=True) for peer in upgraded]
        neighbor = stand_in if lane.assumed else given.neighbor or stand_in
        verifier = Station(asn, routes, peers, neighbor, link=given.link, customer=given.customer)
        return [self._stand_in(stand_in, upgraded), verifier] if lane.assumed else [verifier]

    def warnings(self, report: Report) -> Iterator[str]:
        given, name, reasons = self._given, self._table.name, report.reasons
        known = self._table.origins()
        if self._asn not in known and not self._table.census()["local"]:
            yield f"AS {self._asn} originates nothing in {name}, so every packet counts as transit"
        if absent := sorted(given.upgraded - known - {self._asn}):
            yield f"{len(absent)} of the upgraded ASes originate nothing in {name}, such as AS {absent[0]}"
        if given.router_mac and report.packets and not self._met_router:
            yield f"no IP packet was sent by {given.router_mac.hex(':')}, so all count as inbound"
        if "cut_short" in reasons and not given.pad:
            yield f"{reasons['cut_short']} packets are cut short; --pad judges them by their headers"
        if "bad_transit_mac" in reasons and not given.neighbor:
            yield "a transit MAC covers the previous AS: name it with --neighbor"

    def verifier_of(self, packet: Judged) -> tuple[int, bool]:
        owner = self._locate(packet.destination).owner
        if packet.lane == judge.OUTBOUND and owner:
            return owner, True
        return self._asn, owner == self._asn or ip_address(packet.destination) in ENDPOINTS

    def key(self, source: int, verifier: int) -> Key:
        seed = self._given.seed
        return _MADE_UP_KEY if seed is None else seeded_keys(seed, source, verifier).stamp

    def _is_outbound(self, start: _Place, end: _Place, sent_by: bytes | None) -> bool:
        if not self._given.router_mac:
            return start.ours and not end.ours and not self._given.inbound_only
        if sent_by is None:
            raise UserError("--router-mac: the capture's link type has no Ethernet addresses")
        outbound = sent_by == self._given.router_mac
        self._met_router |= outbound
        return outbound

    def _look_up(self, address: bytes) -> _Place:
        entry = self._table.lookup(address)
        place = (self._matched.get(entry) or self._match(entry)) if entry else _Place()
        if self._given.link and any(ip_address(address) in link for link in self._given.link):
            return place._replace(on_link=True)
        return place

    def _match(self, entry: Entry) -> _Place:
        # A router prefers its own route to any other for the same prefix.
        ours = not entry.path or self._asn in entry.origins
        owner = self._asn if ours else entry.origin
        stamps = not ours and not entry.shared and owner in self._given.upgraded
        place = self._matched[entry] = _Place(len(self.origins), owner, ours, stamps)
        prefix = Prefix.covering(entry.prefix.network_address.packed, entry.prefix.prefixlen)
        self._prefixes.append((prefix, place, entry.shared))
        self.origins.append(Origin(None if entry.shared else owner, str(prefix)))
        return place

    def _routes(self, through: AsPath) -> Iterator[Route]:
        """Of each path only the origin counts: the file's paths need not be this AS's."""
        for prefix, place, shared in self._prefixes:
            onward = () if place.ours else (place.owner or _NO_ORIGIN,)
            yield Route(prefix, through + onward, shared)

    def _stand_in(self, number: int, upgraded: Sequence[int]) -> Station:
        """A neighbour that reaches everything through us, and tunnels to us what goes to a legacy AS."""
        us = (self._asn,)
        routes = [Route(Prefix.parse(half), (*us, _NO_ORIGIN)) for half in EVERYTHING]
        routes += [*self._routes(us), *(Route(Prefix.parse(str(endpoint)), us) for endpoint in ENDPOINTS)]
        endpoints: dict[int, tuple[Address, ...]] = {self._asn: ENDPOINTS}
        peers = [Peer(n, stamp={0: _MADE_UP_KEY}, endpoints=endpoints.get(n, ())) for n in (*us, *upgraded)]
        return Station(number, routes, peers, source_as=number)
