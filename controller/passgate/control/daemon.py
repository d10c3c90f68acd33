"""The controller: one event loop for BGP, the data plane, probes, reservations, the disk and status."""

import asyncio
import fcntl
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.keyring import KeyRing
from passgate.control.probes import Prober, send_datagram
from passgate.control.programmer import Programmer
from passgate.control.reservations.service import Reservations
from passgate.control.reservations.sockets import EndpointSockets
from passgate.control.rib import Rib
from passgate.control.rotation import Rotation
from passgate.control.routes import RouteTable
from passgate.control.speaker import SessionDown, Speaker
from passgate.control.status import COUNTERS, BgpStatus, KeyStatus, PeerStatus, Refusal, Request, Status
from passgate.dataplane.click import ClickDataPlane
from passgate.dataplane.interface import DataPlane
from passgate.dataplane.tables import Address, Prefix
from passgate.errors import UserError
from passgate.wire.attribute import KeyAttribute

log = logging.getLogger(__name__)

TICK_SECONDS = 0.05  # also how long changes gather for one commit
SAVE_SECONDS_PER_PEER = 1e-3  # a long list of peers is rewritten less often
RESTART_SECONDS = 1.0
REQUEST_SECONDS = 5.0


def run(config: ControllerConfig) -> None:
    """Returns after SIGINT or SIGTERM, and leaves the data plane's tables in place."""
    with _exclusive(config.state_directory, config.run_directory):
        asyncio.run(Controller(config, _dataplane(config)).run())


def _dataplane(config: ControllerConfig) -> DataPlane:
    settings = config.dataplane
    click = ClickDataPlane(settings.socket, settings.element, settings.fpac_element)
    if not settings.switch:
        return click
    # gRPC is slow to import, and most routers have no switch.
    from passgate.control.switch import switch_dataplane
    from passgate.dataplane.bmv2 import SeriesDataPlane

    return SeriesDataPlane(switch_dataplane(config.asn, settings.switch), click)


class Controller:
    def __init__(self, config: ControllerConfig, dataplane: DataPlane) -> None:
        self._config = config
        self._counters = counters = Counter(dict.fromkeys(COUNTERS, 0))
        saved_peers = state.load_peers(config.state_directory)
        identity = state.load_or_create_identity(config.state_directory, config.asn)
        self._keys = keys = KeyRing(identity, config.keys.hold_seconds, counters)
        keys.restore(saved_peers, time.monotonic())
        routes = RouteTable(map(Prefix.parse, config.prefixes), map(Prefix.parse, config.shared_prefixes))
        self._rib = Rib(routes, keys, config.bgp.attribute_type, counters)
        send = partial(send_datagram, port=config.probes.port)
        self._prober = Prober(keys, routes, config.endpoints, config.probes.per_second, send, counters)
        self._sockets = EndpointSockets(config.endpoints, config.fpac.port)
        self._reservations = Reservations(config, keys, routes, self._sockets.send, counters)
        self._programmer = Programmer(dataplane, self._rib, self._reservations, self._prober.start, counters)
        self._speaker = Speaker(config)
        self._rotation = Rotation(config, keys)
        self._originated = False
        self._next_save = 0.0

    async def run(self) -> None:
        log.info("AS %d, key %s", self._config.asn, self._keys.identity.new.public.fingerprint)
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        server = await asyncio.start_unix_server(self._answer, self._config.status_socket)
        jobs = [self._follow_bgp(), self._follow_dataplane(), self._keep_time(), stop.wait()]
        jobs.append(self._sockets.serve(self._receive))
        tasks: list[asyncio.Task[Any]] = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            server.close()
            self._config.status_socket.unlink(missing_ok=True)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._save()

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
        while True:
            await self._programmer.step()
            self._reservations.tick(time.monotonic())
            # Others stamp with our value as soon as they see it, so the data plane must have it first.
            if self._programmer.has_identity and self._rib.synchronized and not self._originated:
                self._speaker.originate(self._own_attribute() if self._config.advertise else None)
                self._originated = True
            await asyncio.sleep(TICK_SECONDS)

    async def _keep_time(self) -> None:
        while True:
            now = time.monotonic()
            self._rib.tick(now)
            if self._programmer.programmed:
                self._prober.tick(now)
            self._tick_rotation(now)
            if now >= self._next_save:
                self._save()
            await asyncio.sleep(TICK_SECONDS)

    def _tick_rotation(self, now: float) -> None:
        # BGP's sessions with our neighbours run through the data plane.
        advertised = self._originated and self._rib.synchronized and self._programmer.programmed
        try:
            self._rotation.tick(advertised, now, time.time())
        except UserError as error:  # the old value stays good meanwhile
            log.warning("%s", error)
            self._counters["state_write_errors"] += 1

    def _receive(self, datagram: bytes, source: Address, destination: Address) -> None:
        self._reservations.receive(datagram, source, destination, time.monotonic())

    def _save(self) -> None:
        if not self._keys.unsaved:
            return
        self._next_save = time.monotonic() + len(self._keys) * SAVE_SECONDS_PER_PEER
        try:
            state.save_peers(self._config.state_directory, self._keys.known())
            self._keys.unsaved = False
        except UserError as error:  # a full disk is no reason to stop following BGP
            log.warning("%s", error)
            self._counters["state_write_errors"] += 1
            self._next_save += 10

    def _own_attribute(self) -> KeyAttribute:
        identity, endpoints = self._keys.identity, self._config.endpoints
        return KeyAttribute(
            asn=identity.asn,
            serial=identity.serial,
            parity=identity.parity,
            new=identity.new.public,
            old=identity.old.public if identity.old else None,
            endpoint4=next((it for it in endpoints if isinstance(it, IPv4Address)), None),
            endpoint6=next((it for it in endpoints if isinstance(it, IPv6Address)), None),
        )

    def status(self) -> Status:
        originated = self._originated and self._rib.established
        return Status(
            identity=KeyStatus(**_describe(self._own_attribute())),
            stamp_parity=self._keys.identity.stamp_parity,
            bgp=BgpStatus(
                established=self._rib.established,
                synchronized=self._rib.synchronized,
                originated=originated,
                advertising=originated and self._config.advertise,
            ),
            dataplane=self._programmer.status(),
            route_count=len(self._rib.routes),
            peers=[
                PeerStatus(
                    **_describe(it.attribute),
                    confirmed=it.confirmed,
                    held=self._keys.is_held(it.attribute.asn),
                )
                for it in sorted(self._keys.known(), key=lambda it: it.attribute.asn)
            ],
            reservations=self._reservations.status(),
            counters=self._counters,
        )

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError):  # a client that is silent, has left, or sends an endless line
            request = await asyncio.wait_for(reader.readline(), REQUEST_SECONDS)
            try:
                if Request.model_validate_json(request).command == "rotate":
                    self._rotation.begin(time.time())
                    self._originated = False
                reply = self.status().model_dump_json()
            except ValidationError:
                reply = '{"error": "unknown request"}'
            except UserError as error:
                reply = Refusal(error=str(error)).model_dump_json()
            writer.write(reply.encode() + b"\n")
            await writer.drain()
        writer.close()


def _describe(attribute: KeyAttribute) -> dict[str, Any]:
    return {
        "asn": attribute.asn,
        "fingerprint": attribute.new.fingerprint,
        "old_fingerprint": attribute.old.fingerprint if attribute.old else None,
        "parity": attribute.parity,
        "serial": attribute.serial,
        "endpoints": attribute.endpoints,
    }


@contextmanager
def _exclusive(*directories: Path) -> Iterator[None]:
    """Makes the directories and locks them. The kernel frees the locks however the process ends."""
    descriptors = []
    try:
        for directory in dict.fromkeys(path.resolve() for path in directories):
            state.make_private_directory(directory)
            descriptors.append(os.open(directory, os.O_RDONLY))
            try:
                fcntl.flock(descriptors[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"{directory}: another controller is using it") from None
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
