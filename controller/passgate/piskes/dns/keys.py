"""The keys for one DNS server, for an event loop: fetched in threads, and ahead of their use."""

import asyncio
import logging
import time

from passgate.piskes.client import Grant, KeyClient, NoKeyError, Wanted
from passgate.wire.piskes.hierarchy import DNS, Host

CHECK_SECONDS = 0.5

log = logging.getLogger(__name__)


class ServerKeys:
    def __init__(self, client: KeyClient, server: Host) -> None:
        self._client = client
        self._wanted = Wanted.to_host(server, DNS)
        self._fetching: asyncio.Task[None] | None = None
        self._doubted = False
        self._failure: NoKeyError | None = None  # of the latest fetch

    def held(self, at: float) -> Grant | None:
        return self._client.cached(self._wanted, at)

    async def current(self) -> tuple[Grant, float]:
        """A key, and a present moment at which it is in force. Raises NoKeyError.

        All callers share one fetch. Once that has failed they wait no more, until a later one succeeds.
        """
        while True:
            now = time.time()
            if grant := self.held(now):
                self._failure = None  # the client is shared, and may have got the key for another caller
                return grant, now
            if not self._fetching or self._fetching.done():
                self._fetching = asyncio.create_task(self._fetch())
            if not self._failure:
                await asyncio.shield(self._fetching)
            if self._failure:
                raise self._failure.with_traceback(None)

    def doubt(self) -> None:
        """Has `keep` fetch the key again. It stops working when a NAT's public address changes."""
        self._doubted = True

    async def keep(self) -> None:
        """Holds the present key, and from half way through its life the next, so that no query waits."""
        failing = False
        while True:
            try:
                await self._renew()
                failing = False
            except NoKeyError as error:
                if not failing:
                    log.warning("cannot fetch the key for %s: %s", self._wanted.peer, error)
                failing = True
            await asyncio.sleep(CHECK_SECONDS)

    async def _renew(self) -> None:
        if self._doubted:
            self._doubted = False
            # Anyone can raise the doubt, so the key is given up only for another.
            await asyncio.to_thread(self._client.refetch, self._wanted)
        grant, now = await self.current()
        begin, end = grant.validity
        if now >= (begin + end) / 2:
            self._client.prefetch(self._wanted, end)

    async def _fetch(self) -> None:
        now = time.time()
        try:
            grant = await asyncio.to_thread(self._client.get, self._wanted, now)
            if not grant.validity.covers(now):
                raise NoKeyError("the key server gave a key for another time")
            self._failure = None
        except NoKeyError as error:
            self._failure = error
