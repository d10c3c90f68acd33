"""Keeps the data plane's tables equal to the controller's, whichever of the two restarts."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from passgate.control.enforcement import Enforcement
from passgate.control.peer_keys import Entries, Row
from passgate.control.reservations.service import Reservations, Table
from passgate.control.rib import Rib
from passgate.control.state import Identity
from passgate.control.status import DataPlaneStatus
from passgate.dataplane.interface import Changes, DataPlane, DataPlaneError
from passgate.dataplane.modeless import modes_of

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# Listing the peers holds up forwarding, so a long list is read less often: every 8 s for 80,000.
LISTING_SECONDS_PER_PEER = 1e-4
USAGE_SECONDS_PER_RESERVATION = 1e-3
LONGEST_RETRY_SECONDS = 30.0
# Our own re-key changes every peer's entry. Small slices keep the event loop turning, and small commits
# keep the engine forwarding and let BGP's changes in between.
PEERS_PER_SLICE = 100
PEERS_PER_COMMIT = 2000


class Programmer:
    """The data plane's calls run in a thread, on snapshots, so BGP and status go on meanwhile."""

    def __init__(
        self,
        dataplane: DataPlane,
        rib: Rib,
        reservations: Reservations,
        probe: Callable[[Iterable[int], float], None],
        counters: Counter[str],
        enforcement: Enforcement | None = None,
    ) -> None:
        self.paused = False  # no tables are sent
        self._enforcement = enforcement
        self._dataplane = dataplane
        self._modal = modes_of(dataplane)
        self._rib = rib
        self._reservations = reservations
        self._probe = probe
        self._counters = counters
        self._connected = False
        self._programmed = False
        self._applying = False
        self._identity: Identity | None = None  # as of the last commit that left no backlog
        self._error: str | None = None
        self._retry_seconds = POLL_SECONDS
        self._next_try = self._next_check = self._next_listing = self._next_usage = 0.0

    @property
    def programmed(self) -> bool:
        return self._programmed

    @property
    def has_identity(self) -> bool:
        """The data plane has the keys of our present values, and stamps with the right one."""
        return self._programmed and self._identity == self._rib.keys.identity

    @property
    def up_to_date(self) -> bool:
        return self._programmed and not self._applying and not self._has_changes

    def status(self) -> DataPlaneStatus:
        return DataPlaneStatus(
            connected=self._connected,
            programmed=self._programmed,
            up_to_date=self.up_to_date,
            error=self._error,
        )

    async def step(self) -> None:
        """Sends all that has changed since the last step, as one commit."""
        if not self._programmed:  # or they would pile up for as long as it is away
            self._rib.routes.forget_changes()
            self._rib.keys.forget_changes()
        if time.monotonic() < self._next_try:
            return
        try:
            if not self._connected:
                await asyncio.to_thread(self._dataplane.connect)
                self._connected = True
                self._reservations.has_fpac = await asyncio.to_thread(self._dataplane.usage) is not None
                if self._enforcement:
                    await self._enforcement.connected(self._modal)
            if self._enforcement:
                await self._enforcement.step(self._modal)
            due = self._rib.complete and not self.paused and (self._has_changes or not self._programmed)
            # Checking before each commit too, because a commit would hide that the tables had been lost.
            if due or time.monotonic() >= self._next_check:
                await asyncio.to_thread(self._dataplane.check)
                self._next_check = time.monotonic() + POLL_SECONDS
            # Until BGP has delivered, whatever the engine holds is better than part of a table.
            if due:
                await self._commit()
            if self._programmed and time.monotonic() >= self._next_listing:
                await self._read_confirmed()
            if self._reservations.installed and time.monotonic() >= self._next_usage:
                await self._read_usage(self._reservations.installed)
        except DataPlaneError as error:
            self._fail(str(error))

    def close(self) -> None:
        self._dataplane.close()
        if self._connected:
            self._reservations.engine_lost()
        self._connected = self._programmed = False

    @property
    def _has_changes(self) -> bool:
        rib, reservations = self._rib, self._reservations
        return (
            rib.routes.has_changes
            or rib.keys.has_changes
            or self._identity != rib.keys.identity
            or reservations.table() != reservations.installed
        )

    async def _commit(self) -> None:
        routes, keys = self._rib.routes, self._rib.keys
        if not self._programmed:
            keys.resend_all()
        resent = await self._take_backlog()
        # Until every entry is for our present values, the engine may lack the key that their parity names.
        identity = self._identity if keys.has_backlog and self._identity else keys.identity
        learnt, forgotten = keys.take_news()
        for asn in forgotten:
            resent.pop(asn, None)
        rows = resent | learnt
        peers = Entries(list(rows.values()))
        parity = identity.stamp_parity
        if self._programmed:
            announced, withdrawn = routes.take_changes()
            changes = Changes(parity, routes=announced, withdrawn=withdrawn, peers=peers, forgotten=forgotten)
        else:
            changes = Changes(parity, replace=True, routes=routes.take_all(), peers=peers)
        table, installed = self._reservations.table(), self._reservations.installed
        changes = replace(
            changes,
            reservations=[it for name, it in table.items() if installed.get(name) != it],
            released=[name for name in installed if name not in table],
        )
        self._applying = True
        await asyncio.to_thread(self._dataplane.apply, changes)
        if changes.replace or changes.reservations or changes.released:
            await self._read_usage(table)
        self._applying, self._programmed, self._error = False, True, None
        self._identity = identity
        self._retry_seconds = POLL_SECONDS
        self._counters["commits"] += 1
        if changes.replace:
            self._counters["replacements"] += 1
            log.info("the data plane is programmed")
        self._probe(rows if changes.replace else learnt, time.monotonic())

    async def _take_backlog(self) -> dict[int, Row]:
        keys = self._rib.keys
        peers: dict[int, Row] = {}
        while keys.has_backlog and (len(peers) < PEERS_PER_COMMIT or not self._programmed):
            peers |= keys.take_backlog(PEERS_PER_SLICE)
            await asyncio.sleep(0)
        return peers

    async def _read_confirmed(self) -> None:
        keys = self._rib.keys
        if not (keys.all_confirmed or keys.has_backlog):
            confirmed = await asyncio.to_thread(self._dataplane.confirmed_peers)
            self._probe(keys.confirm(confirmed), time.monotonic())
            self._next_listing = time.monotonic() + max(POLL_SECONDS, len(keys) * LISTING_SECONDS_PER_PEER)

    async def _read_usage(self, table: Table) -> None:
        usage = await asyncio.to_thread(self._dataplane.usage) or {}
        if usage.keys() != table.keys():
            raise DataPlaneError("something else has changed the reservations")
        self._reservations.observe(table, usage)
        self._next_usage = time.monotonic() + max(POLL_SECONDS, len(table) * USAGE_SECONDS_PER_RESERVATION)

    def _fail(self, error: str) -> None:
        if error != self._error:
            log.warning("data plane: %s; trying again", error)
        self._error = error
        if self._connected:
            self._counters["dataplane_errors"] += 1
        self._next_try = time.monotonic() + POLL_SECONDS
        if self._applying:  # an engine that refuses the tables must not be sent them without pause
            self._next_try = time.monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)
        self._applying = False
        self.close()
