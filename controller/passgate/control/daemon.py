"""The controller: one event loop for BGP, the data plane, probes, reservations, keys for hosts and status."""

import asyncio
import gc
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.custody import Health, open_identity
from passgate.control.enforcement import Enforcement
from passgate.control.jobs import stop_signal, until_one_ends
from passgate.control.keyring import KeyRing
from passgate.control.metrics import serving_metrics
from passgate.control.probes import Prober, send_datagram
from passgate.control.programmer import Programmer
from passgate.control.reservations.saved_hops import keep_hops_saved, load_hops
from passgate.control.reservations.service import Reservations
from passgate.control.reservations.sockets import EndpointSockets
from passgate.control.rib import Rib
from passgate.control.routes import RouteTable
from passgate.control.server import StatusServer
from passgate.control.sharing.follower import Follower
from passgate.control.sharing.generator import Generator
from passgate.control.speaker import SessionDown, Speaker
from passgate.control.status import COUNTERS, BgpStatus, KeyStatus, PeerStatus, Request, Status
from passgate.control.watch import Watch
from passgate.dataplane.click import ClickDataPlane
from passgate.dataplane.interface import DataPlane, DataPlaneError
from passgate.dataplane.modeless import modes_of
from passgate.dataplane.tables import Address, Prefix
from passgate.errors import UserError
from passgate.wire.attribute import KeyAttribute
from passgate.wire.verdicts import Mode

if TYPE_CHECKING:
    from passgate.control.piskes.service import KeyServer

log = logging.getLogger(__name__)

TICK_SECONDS = 0.05  # also how long changes gather for one commit
SAVE_SECONDS_PER_PEER = 1e-3  # a long list of peers is rewritten less often
RESTART_SECONDS = 1.0
RETRY_SECONDS = 10.0  # after a failure to save
PEERS_PER_SLICE = 500
# A full table is millions of objects and no garbage, which by default is searched again and again. The
# youngest objects are still searched often, because asyncio leaves a cycle behind each connection.
GC_THRESHOLDS = (700, 150, 50)


def run(config: ControllerConfig) -> None:
    """Returns after SIGINT or SIGTERM, and leaves the data plane's tables in place."""
    gc.set_threshold(*GC_THRESHOLDS)
    with state.exclusive(config.state_directory, config.run_directory):
        dataplane = _dataplane(config)
        controller = Controller(config, dataplane)
        with serving_metrics(config, modes_of(dataplane)):
            asyncio.run(controller.run())


def _dataplane(config: ControllerConfig) -> DataPlane:
    settings = config.dataplane
    click = ClickDataPlane(settings.socket, settings.element, settings.fpac_element)
    if not settings.switch:
        return click
    # gRPC is slow to import, and most routers have no switch.
    from passgate.control.switch import switch_dataplane
    from passgate.dataplane.bmv2 import SeriesDataPlane

    return SeriesDataPlane(switch_dataplane(config.asn, settings.switch), click)


def _key_server(
    config: ControllerConfig, keys: KeyRing, routes: RouteTable, keeper: Generator | Follower
) -> "KeyServer | None":
    if not config.piskes:
        return None
    # X.509 is slow to import, and many routers have no key server.
    from passgate.control.piskes.passport import PassportKeys
    from passgate.control.piskes.service import KeyServer

    peers = config.piskes.passport_peers
    passport = PassportKeys(peers, keys, routes, lambda: keeper.has_identity) if peers else None
    return KeyServer(config.asn, config.piskes, config.state_directory, passport)


class Controller:
    def __init__(
        self, config: ControllerConfig, dataplane: DataPlane, speaker: Speaker | None = None
    ) -> None:
        self._config = config
        self._counters = counters = Counter(dict.fromkeys(COUNTERS, 0))
        saved_peers = state.load_peers(config.state_directory)
        identity = open_identity(config)
        self._keys = keys = KeyRing(
            identity or state.Identity.generate(config.asn), config.keys.hold_seconds, counters
        )
        self._keeper: Generator | Follower
        if (sharing := config.keys.sharing) and not sharing.generates:
            self._keeper = Follower(config, sharing, keys, self._health, has_identity=bool(identity))
        else:
            self._keeper = Generator(config, keys, self._health, counters)
        keys.restore(saved_peers, time.monotonic())
        routes = RouteTable(map(Prefix.parse, config.prefixes), map(Prefix.parse, config.shared_prefixes))
        self._rib = Rib(routes, keys, config.bgp.attribute_type, counters)
        send = partial(send_datagram, port=config.probes.port)
        self._prober = Prober(keys, routes, config.endpoints, config.probes.per_second, send, counters)
        self._sockets = EndpointSockets(config.endpoints, config.fpac.port)
        self._reservations = Reservations(config, keys, routes, self._sockets.send, counters)
        self._saved_hops = load_hops(config.state_directory)
        self._reservations.inherit(self._saved_hops)
        self._key_server = _key_server(config, keys, routes, self._keeper)
        self._enforcement = Enforcement(config)
        self._programmer = Programmer(
            dataplane, self._rib, self._reservations, self._prober.start, counters, self._enforcement
        )
        self._watch = Watch(modes_of(dataplane))
        self._speaker = speaker or Speaker(config)
        self._originated = False
        self._offered: KeyAttribute | None = None  # on the routes that we originated
        self._disk = ThreadPoolExecutor(1)  # so that saves keep their order

    async def run(self) -> None:
        ours = self._keys.identity.new.public.fingerprint if self._keeper.has_identity else "still to come"
        log.info("AS %d, key %s", self._config.asn, ours)
        stop = stop_signal()
        answer = StatusServer(self._handle, self._peer_slices).answer
        server = await asyncio.start_unix_server(answer, self._config.status_socket)
        jobs = [self._follow_bgp(), self._follow_dataplane(), self._keep_time(), stop.wait()]
        jobs += [self._keep_saved(), self._keep_watch(), self._keeper.serve()]
        jobs.append(self._sockets.serve(self._receive))
        directory = self._config.state_directory
        jobs.append(keep_hops_saved(directory, self._saved_hops, self._reservations.hops, self._counters))
        if self._key_server:
            jobs.append(self._key_server.serve())
        try:
            await until_one_ends(jobs)
        finally:
            server.close()
            self._config.status_socket.unlink(missing_ok=True)
            await self._save()
            self._disk.shutdown()

    async def _follow_bgp(self) -> None:
        while True:
            async with aclosing(self._speaker.run()) as events:
                async for event in events:
                    self._rib.handle(event, time.monotonic())
            log.warning("ExaBGP has stopped, and is started again; see %s", self._speaker.log_file)
            self._counters["exabgp_restarts"] += 1
            self._rib.handle(SessionDown("ExaBGP has stopped"), time.monotonic())
            self._originated = False
            await asyncio.sleep(RESTART_SECONDS)

    async def _follow_dataplane(self) -> None:
        programmer = self._programmer
        while True:
            programmer.paused = not self._keeper.has_identity
            self._enforcement.in_touch = self._in_touch
            await programmer.step()
            self._reservations.tick(time.monotonic())
            # Others stamp with our value as soon as they see it, so the data plane must have it first.
            if programmer.has_identity and self._rib.synchronized:
                offer = self._keeper.custody.offer()
                if not self._originated or offer != self._offered:
                    self._speaker.originate(offer)
                    self._originated, self._offered = True, offer
            await asyncio.sleep(0 if programmer.programmed and self._keys.has_backlog else TICK_SECONDS)

    async def _keep_time(self) -> None:
        while True:
            now = time.monotonic()
            self._rib.tick(now)
            if self._programmer.programmed:
                self._prober.tick(now)
            try:
                self._keeper.tick(now, time.time())
            except UserError as error:  # the values that we have stay good meanwhile
                log.warning("%s", error)
                self._counters["state_write_errors"] += 1
            await asyncio.sleep(TICK_SECONDS)

    async def _keep_saved(self) -> None:
        while True:
            # While the first table comes in, the list is out of date as soon as it is written.
            due = self._keys.unsaved and self._rib.complete
            if due and not await self._save():
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(TICK_SECONDS + due * len(self._keys) * SAVE_SECONDS_PER_PEER)

    async def _keep_watch(self) -> None:
        while True:
            with suppress(DataPlaneError):  # the programmer reports a data plane that is away
                await self._watch.look()
            await asyncio.sleep(self._watch.pause)

    @property
    def _in_touch(self) -> bool:
        # BGP's sessions with our neighbours run through the data plane.
        return self._originated and self._rib.synchronized and self._programmer.programmed

    def _health(self) -> Health:
        advertised = self._in_touch and self._offered == self._keeper.custody.offer()
        return Health(self._programmer.has_identity, advertised)

    def _receive(self, datagram: bytes, source: Address, destination: Address) -> None:
        self._reservations.receive(datagram, source, destination, time.monotonic())

    async def _save(self) -> bool:
        if not self._keys.unsaved:
            return True
        self._keys.unsaved = False
        write = partial(state.save_peers, self._config.state_directory, self._keys.snapshot())
        try:
            await asyncio.shield(asyncio.wrap_future(self._disk.submit(write)))
        except UserError as error:  # a full disk is no reason to stop following BGP
            log.warning("%s", error)
            self._counters["state_write_errors"] += 1
            self._keys.unsaved = True
            return False
        return True

    def status(self, *, peers: bool = True) -> Status:
        """Listing 80,000 peers takes a second."""
        custody = self._keeper.custody
        originated = self._originated and self._rib.established and self._offered == custody.offer()
        return Status(
            identity=KeyStatus(**_describe(custody.attribute())),
            stamp_parity=custody.identity.stamp_parity,
            bgp=BgpStatus(
                established=self._rib.established,
                synchronized=self._rib.synchronized,
                originated=originated,
                advertising=originated and self._offered is not None,
            ),
            dataplane=self._programmer.status(),
            route_count=len(self._rib.routes),
            peers=self._describe_peers(sorted(self._keys.numbers())) if peers else [],
            peer_count=len(self._keys),
            rekey=self._keeper.status(time.time()),
            failing=self._watch.failing(),
            reservations=self._reservations.status(),
            piskes=self._key_server.status() if self._key_server else None,
            counters=self._counters,
        )

    def _describe_peers(self, numbers: list[int]) -> list[PeerStatus]:
        keys, date = self._keys, int(time.time())
        return [
            PeerStatus(
                **_describe(it),
                confirmed=keys.is_confirmed(it.asn),
                held=keys.is_held(it.asn),
                age_seconds=max(0, date - it.serial),
            )
            for it in filter(None, map(keys.attribute, numbers))
        ]

    async def _peer_slices(self) -> AsyncGenerator[list[PeerStatus], None]:
        numbers = sorted(self._keys.numbers())
        for start in range(0, len(numbers), PEERS_PER_SLICE):
            yield self._describe_peers(numbers[start : start + PEERS_PER_SLICE])
            await asyncio.sleep(0)

    async def _handle(self, request: Request) -> BaseModel:
        if request.command == "piskes":
            if not self._key_server:
                raise UserError("this controller has no key server: it was started without a [piskes] table")
            return self._key_server.status()
        if request.command == "rotate":
            await self._keeper.rotate()
        if request.command in ("status", "rotate"):
            return self.status(peers=False)
        if request.command == "mode" and request.mode:
            await self._switch(request.mode)
        try:
            mode = self._enforcement.status(await self._watch.look())
            return await self._watch.report(mode, request.reset) if request.command == "report" else mode
        except DataPlaneError as error:
            if request.command == "report":
                raise UserError(f"the data plane does not answer: {error}") from None
            return self._enforcement.status(None, str(error))

    async def _switch(self, mode: Mode) -> None:
        with suppress(DataPlaneError):  # the counts so far belong to the mode so far
            await self._watch.look()
        self._enforcement.choose(mode)
        while self._enforcement.pending and self._programmer.status().connected:
            await asyncio.sleep(TICK_SECONDS)
        if mode != "enforce" and (cause := self._enforcement.no_modes) and not self._enforcement.pending:
            raise UserError(f"the mode is saved, but the data plane goes on enforcing: {cause}")


def _describe(attribute: KeyAttribute) -> dict[str, Any]:
    return {
        "asn": attribute.asn,
        "fingerprint": attribute.new.fingerprint,
        "old_fingerprint": attribute.old.fingerprint if attribute.old else None,
        "parity": attribute.parity,
        "serial": attribute.serial,
        "endpoints": attribute.endpoints,
    }
