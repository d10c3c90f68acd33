"""Puts the key server's parts together, and runs them on the caller's event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from passgate.control.jobs import until_one_ends
from passgate.control.piskes import store
from passgate.control.piskes.config import PiskesConfig
from passgate.control.piskes.desk import Desk
from passgate.control.piskes.fetcher import Fetcher
from passgate.control.piskes.first_level import FirstLevel
from passgate.control.piskes.initiator import Initiator
from passgate.control.piskes.listener import Listener, tls_context
from passgate.control.piskes.own import Own
from passgate.control.piskes.passport import PassportKeys
from passgate.control.piskes.repository import Repository, Stamp, stamp
from passgate.control.piskes.responder import Responder
from passgate.control.piskes.status import EngineStatus, KeyServerStatus
from passgate.errors import UserError
from passgate.keyfolders import settle
from passgate.piskes.certificates import date_text
from passgate.piskes.credentials import CERTIFICATE_FILE, FILES, Credentials
from passgate.piskes.delegation import Supply
from passgate.piskes.feeder import Feeder
from passgate.wire.piskes.requests import Answer, SupplyRequest

log = logging.getLogger(__name__)

REST_FACTOR = 20  # a chore rests this many times the processor time that it took, within these two
SHORTEST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 60.0
EXPIRY_WARNING_SECONDS = 7 * 24 * 3600


class KeyServer:
    def __init__(
        self,
        asn: int,
        config: PiskesConfig,
        state_directory: Path,
        passport: PassportKeys | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Reads our own files, and raises UserError for one that is wrong. Only `serve` opens sockets."""
        self._config, self._state_directory, self._passport = config, state_directory, passport
        settle(config.credentials)
        self._stamps = self._credential_stamps()
        self.own = own = Own(self._load_credentials(asn), config.epoch_seconds, clock)
        self._store = store.KeyStore()
        self._store.load(state_directory, asn, frozenset(config.passport_peers))
        self._repository = Repository(config.repository, own.counters)
        initiator = Initiator([it.address for it in config.listen])
        self._fetcher = Fetcher(own, self._store, initiator, config.prefetches)
        self._first_level = FirstLevel(own, self._store, self._fetcher, passport)
        self.desk = Desk(config, own, self._first_level, self._store)
        self.responder = Responder(own, config.signatures_per_second, config.listen)
        self._listener = Listener(
            config.listen, own, self.responder, self.desk, tls_context(config.credentials)
        )
        self._feeders = [
            Feeder(Supply(self._ask_from_thread, it.protocols, clock=clock), it.socket, it.element, clock)
            for it in config.engines
        ]
        self._problems: dict[str, str] = {}
        self._disk = ThreadPoolExecutor(1)  # so that saves keep their order

    async def serve(self) -> None:
        """Runs until cancelled."""
        self._loop = asyncio.get_running_loop()
        # Half a repository would give wrong answers. The rest of a controller does not wait for it.
        await self.scan()
        chores = [self.scan, self._save, self._expire, self._stock_passport, self._renew]
        jobs = [self._fetcher.run(), *map(self._repeat, chores)]
        jobs += [*map(self._listener.serve, self._config.listen), *map(_feed, self._feeders)]
        try:
            await until_one_ends(jobs)
        finally:
            await self._listener.close()
            with suppress(UserError):
                await self._save()
            self._disk.shutdown()

    def status(self) -> KeyServerStatus:
        own, bound = self.own, self._listener.problems
        certificate, directory, now = own.credentials.certificate, own.directory, own.clock()
        problems = [
            *self._problems.values(),
            *(f"cannot listen at {it}: {why}" for it, why in bound.items() if why),
        ]
        if lapse := certificate.lapse(now):
            problems.append(lapse)
        elif certificate.validity.end - now < EXPIRY_WARNING_SECONDS:
            problems.append(f"our certificate expires on {date_text(certificate.validity.end)}")
        return KeyServerStatus(
            asn=own.asn,
            epoch_seconds=own.schedule.length,
            certificate_expires=certificate.validity.end,
            secret_fingerprint=own.fingerprint,
            listening=[str(it) for it, why in bound.items() if not why],
            problems=problems,
            certificates=len(directory.certificates) - directory.lapsed,
            certificates_lapsed=directory.lapsed,
            prefixes=len(directory.origins.claims),
            first_level_keys=len(self._store),
            unreachable=self._fetcher.unreachable[:100],
            connections=self._listener.connections,
            engines=[
                EngineStatus(
                    socket=str(it.socket), element=it.element, supplied=feeder.supplied, error=feeder.error
                )
                for it, feeder in zip(self._config.engines, self._feeders, strict=True)
            ],
            counters=own.counters,
        )

    async def _repeat(self, chore: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """A chore that fails is no reason to stop serving with what we have."""
        while True:
            began = time.process_time()  # a slow disk or a stall is no reason for a long rest
            try:
                await chore()
                self._problems.pop(chore.__name__, None)
            except UserError as error:
                if self._problems.get(chore.__name__) != str(error):
                    log.warning("%s", error)
                self._problems[chore.__name__] = str(error)
            rest = REST_FACTOR * (time.process_time() - began)
            await asyncio.sleep(max(SHORTEST_REST_SECONDS, min(rest, LONGEST_REST_SECONDS)))

    async def scan(self) -> None:
        own, routed = self.own, self._passport.claims() if self._passport else list
        trust, certificate = own.credentials.trust, own.credentials.certificate
        try:
            own.directory = await asyncio.to_thread(
                lambda: self._repository.scan(trust, certificate, routed(), own.clock())
            )
        except asyncio.CancelledError:
            self._repository.abandon()  # or the process would not end before a first reading has
            raise

    async def _expire(self) -> None:
        self._store.expire(self.own.clock())

    async def _stock_passport(self) -> None:
        for peer in self._passport.peers if self._passport else ():
            self._first_level.stock_passport(peer)
            await asyncio.sleep(0)

    async def _renew(self) -> None:
        if (stamps := self._credential_stamps()) != self._stamps:
            credentials = self._load_credentials(self.own.asn)
            self._listener.tls = tls_context(self._config.credentials)
            self.own.adopt(credentials)
            self._stamps = stamps
            log.info("took up the new credentials in %s", self._config.credentials)

    async def _save(self) -> None:
        if not self._store.unsaved:
            return
        self._store.unsaved = False
        writing = self._disk.submit(store.save, self._state_directory, self.own.asn, self._store.snapshot())
        try:
            await asyncio.shield(asyncio.wrap_future(writing))
        except UserError:
            self.own.counters["state_write_errors"] += 1
            self._store.unsaved = True
            raise

    def _load_credentials(self, asn: int) -> Credentials:
        credentials = Credentials.load(self._config.credentials, asn)
        # Hosts check the address that they connect to, and other ASes know no port but the certificate's.
        for endpoint in self._config.listen:
            if endpoint not in (named := credentials.certificate.servers):
                raise UserError(
                    f"{self._config.credentials / CERTIFICATE_FILE}: names the key servers"
                    f" {', '.join(map(str, named))}, and `listen` has {endpoint}"
                )
        return credentials

    def _credential_stamps(self) -> list[Stamp]:
        try:
            return [stamp((self._config.credentials / name).stat()) for name in FILES]
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}") from None

    def _ask_from_thread(self, request: SupplyRequest, _: type[Answer]) -> Answer:
        async def supply() -> Answer:
            return self.desk.supply(request)

        return asyncio.run_coroutine_threadsafe(supply(), self._loop).result()


async def _feed(feeder: Feeder) -> None:
    """An engine that does not answer holds up only its own thread."""
    stop, thread = threading.Event(), ThreadPoolExecutor(1, "piskes-feeder")
    feeding = asyncio.wrap_future(thread.submit(feeder.run, stop))
    try:
        await asyncio.shield(feeding)
    finally:
        stop.set()
        await feeding  # it may be waiting for this loop
        thread.shutdown()
