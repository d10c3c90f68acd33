"""A router that takes its private values from the AS's generator, and keeps them while that is away."""

import asyncio
import logging
from collections.abc import Callable

from passgate.control.config import ControllerConfig, SharingConfig
from passgate.control.custody import Custody, Health
from passgate.control.keyring import KeyRing
from passgate.control.sharing import channel
from passgate.control.sharing.channel import ChannelError, Order, Report
from passgate.control.sharing.credentials import tls_context
from passgate.control.state import IDENTITY_FILE, Identity
from passgate.control.status import RekeyStatus
from passgate.errors import UserError

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 0.5


class Follower:
    def __init__(
        self,
        config: ControllerConfig,
        sharing: SharingConfig,
        keys: KeyRing,
        health: Callable[[], Health],
        has_identity: bool,
    ) -> None:
        self._config = config
        self._sharing = sharing
        self._tls = tls_context(sharing.credentials, server=False)
        self.custody = Custody(config, keys)
        self.has_identity = has_identity  # or else the key ring has a stand-in, which must not be used
        self._health = health
        self._connection: asyncio.StreamWriter | None = None
        self._order: Order | None = None  # the latest, while connected
        self._cause = "it has not answered yet"
        self._problem: str | None = None
        self._requests = 0

    async def rotate(self) -> None:
        """Asks the generator."""
        connection = self._connection
        self._requests = request = self._requests + 1
        while connection and self._connection is connection:
            if self._order and self._order.answered >= request:
                break
            await asyncio.sleep(channel.LOOK_SECONDS)
        if not self._order or self._connection is not connection:
            raise UserError(self._absence)
        if cause := self._order.refusal or self._problem:
            raise UserError(cause)

    def tick(self, now: float, date: float) -> None:
        """The generator keeps the time."""

    def status(self, date: float) -> RekeyStatus:
        return RekeyStatus(
            role="follower",
            phase=self.custody.phase if self.has_identity else "joining",
            age_seconds=max(0, int(date) - self.custody.identity.serial),
            next_rekey=self._order.next_rekey if self._order else None,
            not_periodic=None,
            waiting_for=self._problem if self._order else self._absence,
        )

    @property
    def _absence(self) -> str:
        return f"the key generator {self._sharing.generator} is not connected ({self._cause})"

    async def serve(self) -> None:
        """Runs until cancelled."""
        while True:
            try:
                await self._follow()
            except (ChannelError, OSError) as error:
                cause = channel.cause_of(error)
                is_news = self._order or cause != self._cause
                self._order, self._cause = None, cause
                if is_news:
                    log.warning("%s; trying again", self._absence)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _follow(self) -> None:
        sharing = self._sharing
        async with asyncio.timeout(channel.HANDSHAKE_SECONDS):
            reader, writer = await asyncio.open_connection(
                str(sharing.generator),
                sharing.port,
                local_addr=(str(sharing.address), 0),
                ssl=self._tls,
                limit=channel.LONGEST_LINE,
            )
        self._connection, self._requests = writer, 0
        try:
            await channel.converse(reader, writer, self._report, Order, self._obey)
        finally:
            self._connection = None
            writer.transport.abort()

    def _report(self) -> Report:
        installed, advertised = self._health()
        return Report(
            asn=self._config.asn,
            installed=channel.summary(self.custody.identity) if installed else None,
            advertised=advertised and not self.custody.withheld,
            problem=self._problem,
            requests=self._requests,
        )

    def _obey(self, order: Order) -> None:
        if not self._order:
            log.info("following the key generator %s", self._sharing.generator)
        self._order, problem = order, None
        try:
            self._take(order.identity.identity(), order)
        except UserError as error:  # the next heartbeat tries again
            problem = str(error)
            if problem != self._problem:
                log.warning("key sharing: %s", problem)
        self._problem = problem

    def _take(self, identity: Identity, order: Order) -> None:
        custody, ours = self.custody, self.custody.identity
        if identity.asn != ours.asn:
            raise UserError(f"the generator is a router of AS {identity.asn}")
        # A generator that has lost its disk, or has it from a backup, must not take the AS with it.
        afresh = order.withheld and not identity.old and (ours.old or not custody.withheld)
        if self.has_identity and identity.new != ours.new and (afresh or identity.serial < ours.serial):
            raise UserError(
                f"the generator's value {identity.new.public.fingerprint} does not follow from the follower's"
                f" {ours.new.public.fingerprint}: stop the wrong one, and give it the other's {IDENTITY_FILE}"
            )
        # In this order, no crash leaves a value on the disk that seems free to advertise and is not.
        if order.withheld:
            custody.note(withheld=identity.serial, former_serial=order.former_serial)
        if identity != ours or not self.has_identity:
            custody.note(switched_on=None)  # it would be out of date if this router became the generator
            custody.adopt(identity)
            self.has_identity = True
            log.info("key sharing: %s, value %s", custody.phase, identity.new.public.fingerprint)
        if not order.withheld:
            custody.note(withheld=None)
