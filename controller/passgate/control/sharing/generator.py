"""The router that makes the AS's private values. With no followers, it opens no port."""

import asyncio
import logging
import math
import socket
import time
from collections import Counter
from collections.abc import Callable
from ipaddress import ip_address

from passgate.control.config import ControllerConfig
from passgate.control.custody import Health
from passgate.control.keyring import KeyRing
from passgate.control.rotation import Rotation
from passgate.control.sharing import channel
from passgate.control.sharing.channel import ChannelError, Order, Report
from passgate.control.sharing.credentials import tls_context
from passgate.control.state import IdentityRecord
from passgate.control.status import RekeyStatus
from passgate.dataplane.tables import Address
from passgate.errors import UserError

log = logging.getLogger(__name__)

REBIND_SECONDS = 1.0
# Only a follower's address gets as far as TLS. A connection that has ended keeps its place for a rest, which
# limits the rate of handshakes too.
CONNECTIONS_PER_FOLLOWER = 4
REST_SECONDS = 1.0
OVERDUE_SECONDS = 3600.0  # between warnings


class Generator:
    has_identity = True

    def __init__(
        self, config: ControllerConfig, keys: KeyRing, health: Callable[[], Health], counters: Counter[str]
    ) -> None:
        self._config = config
        self._counters = counters
        self._sharing = config.keys.sharing
        self._tls = tls_context(self._sharing.credentials, server=True) if self._sharing else None
        self._rotation = Rotation(config, keys)
        self._roster = self._rotation.roster
        self.custody = self._rotation.custody
        self._health = health
        self._error: str | None = None
        self._attending: dict[Address, set[asyncio.Task[None]]] = {at: set() for at in self._roster.news}
        self._latest: dict[Address, asyncio.StreamWriter] = {}
        self._next_warning = 0.0

    async def rotate(self) -> None:
        self._rotation.begin(time.time())

    def tick(self, now: float, date: float) -> None:
        installed, advertised = self._health()
        self._rotation.tick(advertised, now, date, installed)
        if now >= self._next_warning and date > (self._rotation.due or math.inf) + 60:
            log.warning("the periodic re-key is overdue: %s", self._waiting_for(date) or "it is under way")
            self._next_warning = now + OVERDUE_SECONDS

    def status(self, date: float) -> RekeyStatus:
        return RekeyStatus(
            role="generator" if self._sharing else "alone",
            phase=self.custody.phase,
            age_seconds=max(0, int(date) - self.custody.identity.serial),
            next_rekey=self._rotation.due,
            not_periodic=self._rotation.why_not_periodic(),
            waiting_for=self._error or self._waiting_for(date),
            followers=self._roster.status(self.custody.identity),
        )

    def _waiting_for(self, date: float) -> str | None:
        identity, phase = self.custody.identity, self.custody.phase
        if phase == "steady" and date < (self._rotation.due or math.inf):
            return None
        installed, advertised = self._health()
        if not installed:
            return "this router does not have the keys in its data plane"
        if phase == "distributing":
            return self._roster.lacking(identity)
        if not advertised:
            return "this router is not advertising the value"
        return self._roster.silent(identity) if phase == "hold_down" else self._roster.lacking(identity)

    async def serve(self) -> None:
        """Runs until cancelled. An address that is on no interface yet does not stop the controller."""
        if not self._sharing:
            return await asyncio.Future()
        address, port = self._sharing.generator, self._sharing.port
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        try:
            while True:
                try:
                    with socket.create_server((str(address), port), family=family) as listener:
                        listener.setblocking(False)
                        self._error = None
                        await self._accept(listener)
                except OSError as error:
                    cause = f"cannot listen at {address} port {port}: {channel.cause_of(error)}"
                    if cause != self._error:
                        log.warning("key sharing: %s; trying again", cause)
                    self._error = cause
                await asyncio.sleep(REBIND_SECONDS)
        finally:
            for task in set().union(*self._attending.values()):
                task.cancel()

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            connection, (host, *_) = await asyncio.get_running_loop().sock_accept(listener)
            follower = ip_address(host)
            tasks = self._attending.get(follower)
            if tasks is None or len(tasks) >= CONNECTIONS_PER_FOLLOWER:
                self._counters["sharing_refused"] += 1
                connection.close()
            else:
                tasks.add(task := asyncio.create_task(self._attend(connection, follower)))
                task.add_done_callback(tasks.discard)
            await asyncio.sleep(0)  # one for each turn of the loop, so that a flood cannot starve BGP

    async def _attend(self, connection: socket.socket, follower: Address) -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(channel.LONGEST_LINE)
        protocol = asyncio.StreamReaderProtocol(reader)
        writer = None
        try:
            transport, _ = await loop.connect_accepted_socket(
                lambda: protocol, connection, ssl=self._tls, ssl_handshake_timeout=channel.HANDSHAKE_SECONDS
            )
            writer = asyncio.StreamWriter(transport, protocol, reader, loop)
            # A router that has restarted could not close its last connection.
            if former := self._latest.get(follower):
                former.transport.abort()
            self._latest[follower] = writer
            await self._lead(reader, writer, follower)
        except (ChannelError, OSError) as error:
            self._counters["sharing_refused"] += writer is None
            # A stranger's failure must not make us forget a follower that is connected.
            if self._latest.get(follower) is writer:
                self._latest.pop(follower, None)
                cause = channel.cause_of(error)
                if writer and cause != self._roster.news[follower]:
                    log.warning("key sharing: lost follower %s: %s", follower, cause)
                self._roster.news[follower] = cause
        finally:
            if writer:
                writer.transport.abort()
        await asyncio.sleep(REST_SECONDS)

    async def _lead(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, at: Address) -> None:
        answered: int | None = None  # until it has said which AS it is of
        refusal: str | None = None

        def hear(report: Report) -> None:
            nonlocal answered, refusal
            if report.asn != self._config.asn:
                raise ChannelError(f"it is a router of AS {report.asn}")
            if self._latest.get(at) is not writer:
                raise ChannelError("it has connected again")
            if answered is None:
                log.info("key sharing: %s follows", at)
            self._roster.news[at] = report
            if report.requests > (answered or 0):
                try:
                    refusal = None
                    self._rotation.begin(time.time())
                except UserError as error:
                    refusal = str(error)
            answered = report.requests

        def say() -> Order | None:
            if answered is None:
                return None
            return Order(
                identity=IdentityRecord.of(self.custody.identity),
                withheld=self.custody.withheld,
                former_serial=self.custody.progress.former_serial,
                next_rekey=self._rotation.due,
                answered=answered,
                refusal=refusal,
            )

        await channel.converse(reader, writer, say, Report, hear)
