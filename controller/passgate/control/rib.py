"""Feeds a BGP session's updates into the route table and the key ring."""

import logging
from collections import Counter
from collections.abc import Collection
from operator import attrgetter

from passgate.control.keyring import KeyRing
from passgate.control.routes import RouteTable
from passgate.control.speaker import Event, SessionDown, SessionUp
from passgate.control.update import MalformedUpdateError, parse_update
from passgate.dataplane.tables import Prefix, origin_of

log = logging.getLogger(__name__)

# End-of-RIB is optional (RFC 4724). From a daemon that sends none, this much silence stands for it.
QUIET_SECONDS = 30
# How long the data plane keeps an upgraded AS's withdrawn route: enough for a session to come back.
LINGER_SECONDS = 120


class Rib:
    def __init__(
        self, routes: RouteTable, keys: KeyRing, attribute_type: int, counters: Counter[str]
    ) -> None:
        self.routes = routes
        self.keys = keys
        self.established = False
        self.synchronized = False  # this session has delivered its whole table
        self.complete = False  # some session has, so the tables are fit for the data plane
        self._attribute_type = attribute_type
        self._counters = counters
        self._awaited: set[int] = set()
        self._last_heard = 0.0

    def handle(self, event: Event, now: float) -> None:
        self._last_heard = now
        if isinstance(event, SessionUp):
            log.info("BGP session is up")
            self._counters["bgp_sessions"] += 1
            self.established, self.synchronized = True, False
            self._awaited = set(event.ip_versions)
            self.routes.mark_stale()
        elif isinstance(event, SessionDown):
            if self.established:
                log.warning("BGP session is down (%s); the tables stay as they are", event.reason)
            self.established = self.synchronized = False
        else:
            self._update(event, now)

    def tick(self, now: float) -> None:
        if self.established and not self.synchronized and now - self._last_heard >= QUIET_SECONDS:
            self._synchronize(now)
        if self.synchronized:  # otherwise a key's absence says nothing about its AS
            self.keys.expire(now)
            self.routes.expire(now)

    def _update(self, body: bytes, now: float) -> None:
        self._counters["updates"] += 1
        try:
            update = parse_update(body, self._attribute_type)
        except MalformedUpdateError:
            self._counters["updates_malformed"] += 1
            return
        if update.withdrawn:
            self._withdraw(update.withdrawn, now)
        offer = None
        if update.announced and update.key_attribute is not None:
            offer = self.keys.admit(update.key_attribute, update.path)
        for prefix in update.announced:
            if self.routes.is_full_for(prefix, update.path):
                if not self._counters["routes_too_many"]:
                    log.warning(
                        "the table is at its limit, with %d routes, and takes no more", len(self.routes)
                    )
                self._counters["routes_too_many"] += 1
                self._withdraw([prefix], now)  # any former path is wrong now
            elif self.routes.announce(prefix, update.path):
                self.keys.carry(prefix, offer, now)
        if update.end_of_rib in self._awaited:
            self._awaited.remove(update.end_of_rib)
            if not self._awaited:
                self._synchronize(now)

    def _leads_to_a_key(self, prefix: Prefix) -> bool:
        """Unstamped packets are dropped only on their way to an upgraded AS.

        One whose key is held counts too: its engines go on enforcing while its controller is down.
        """
        origin = origin_of(self.routes.path(prefix) or ())
        return origin is not None and self.keys.attribute(origin) is not None

    def _withdraw(self, prefixes: Collection[Prefix], now: float) -> None:
        # Shortest first: a cover that goes too must not keep a route from lingering.
        for prefix in sorted(prefixes, key=attrgetter("length")):
            self.routes.withdraw(prefix, now + LINGER_SECONDS if self._leads_to_a_key(prefix) else None)
        for prefix in prefixes:
            self.keys.carry(prefix, None, now)

    def _synchronize(self, now: float) -> None:
        # A BGP daemon that has just restarted may end its table before its own sessions are back.
        self._withdraw(self.routes.take_stale(), now)
        self.synchronized = self.complete = True
        log.info("BGP has delivered its table: %d routes, %d upgraded ASes", len(self.routes), len(self.keys))
