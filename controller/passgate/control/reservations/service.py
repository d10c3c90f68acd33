"""Joins our reservations and those that we carry into one table for the data plane. No I/O, and no clock."""

from collections import Counter
from collections.abc import Mapping
from weakref import WeakValueDictionary

from passgate.control.config import ControllerConfig
from passgate.control.keyring import KeyRing
from passgate.control.reservations.carrier import Carrier
from passgate.control.reservations.courier import Courier, Send
from passgate.control.reservations.hop import Hop, Link
from passgate.control.reservations.owned import Owned
from passgate.control.reservations.paths import Paths, Router
from passgate.control.reservations.saved_hops import Hops
from passgate.control.routes import RouteTable
from passgate.control.status import HopStatus, ReservationState, ReservationStatus
from passgate.dataplane.reservations import Usage
from passgate.wire.reservation import Address, Answer, Name, Reservation

Table = Mapping[Name, Reservation]


class Reservations:
    def __init__(
        self, config: ControllerConfig, keys: KeyRing, routes: RouteTable, send: Send, counters: Counter[str]
    ) -> None:
        self.has_fpac = True  # until a data plane says otherwise
        self.installed: Table = {}
        self._usage: Mapping[Name, Usage] = {}
        self._programmed = False
        self._config = config
        self._counters = counters
        self._paths = paths = Paths(keys, routes, config.endpoints)
        self._courier = Courier(keys, paths, send, counters)
        self._carrier = Carrier(config, paths, self._courier, counters)
        self._links: WeakValueDictionary[Router, Link] = WeakValueDictionary()  # each lives as its hops do
        self._owned = [Owned(it, config, paths, self._new_hop, counters) for it in config.reservations]

    # What outlasts a restart

    def hops(self) -> Hops:
        return {it.terms.name: tuple(it.hops) for it in self._owned if it.hops and not it.open}

    def inherit(self, hops: Hops) -> None:
        for owned in self._owned:
            owned.inherit(hops.get(owned.terms.name, ()))

    # What the data plane is told, and tells

    def table(self) -> Table:
        if not self.has_fpac:
            return {}
        ours = {it.name: it for owned in self._owned if (it := owned.for_our_engine())}
        return ours | {name: lease.reservation for name, lease in self._carrier.leases.items()}

    def observe(self, installed: Table, usage: Mapping[Name, Usage]) -> None:
        self.installed, self._usage, self._programmed = installed, usage, True

    def engine_lost(self) -> None:
        self.installed, self._usage, self._programmed = {}, {}, False
        self._carrier.engine_lost()
        for owned in self._owned:
            owned.engine_lost()

    # Other controllers

    def receive(self, datagram: bytes, source: Address, destination: Address, now: float) -> None:
        if not self._programmed:
            self._counters["messages_early"] += 1
        elif letter := self._courier.open(datagram, source, destination):
            if not isinstance(letter.message, Answer):
                self._carrier.handle(letter, letter.message, self.has_fpac, now)
                return
            hops = (owned.hops.get(letter.sender) for owned in self._owned)
            awaited = any(hop and hop.take(letter.message, now) for hop in hops)
            self._counters["messages_accepted" if awaited else "messages_replayed"] += 1

    def tick(self, now: float) -> None:
        """Not while a commit is under way: `installed` must be what the data plane holds."""
        if not self._programmed:
            return
        self._carrier.tick(self.installed, self._usage, now)
        for owned in self._owned if self.has_fpac else ():
            name = owned.terms.name
            owned.tick(self.installed.get(name), self._usage.get(name, Usage()), now)

    def status(self) -> list[ReservationStatus]:
        rows = []
        for owned in self._owned:
            state, hops = owned.status(self.installed.get(owned.terms.name))
            state = state if self.has_fpac else "no_fpac"
            rows.append(self._describe(self._config.asn, owned.terms, owned.open, state, hops))
        for lease in self._carrier.leases.values():
            rows.append(
                self._describe(lease.owner.asn, lease.reservation, lease.reservation.open, "carried", [])
            )
        return rows

    def _describe(
        self, owner: int, terms: Reservation, is_open: bool, state: ReservationState, hops: list[HopStatus]
    ) -> ReservationStatus:
        return ReservationStatus(
            owner=owner,
            source=terms.source,
            number=terms.number,
            destination=terms.destination,
            rate=terms.rate,
            burst=terms.burst,
            profile=terms.profile,
            attached=terms.attached,
            open=is_open,
            state=state,
            epoch=installed.send if (installed := self.installed.get(terms.name)) else None,
            hops=hops,
            counters=self._usage.get(terms.name, Usage()),
        )

    def _new_hop(self, router: Router) -> Hop:
        link = self._links.setdefault(router, Link(self._paths.our_addresses[router.address.version]))
        return Hop(router, link, self._courier, self._config.fpac.refresh_seconds)
