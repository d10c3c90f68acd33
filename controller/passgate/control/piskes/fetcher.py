"""Keeps the store filled with other ASes' first-level keys: ahead of time, and on demand."""

import asyncio
import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from passgate.control.piskes.initiator import Attempt, Held, Initiator
from passgate.control.piskes.own import Own
from passgate.control.piskes.repository import Directory
from passgate.control.piskes.store import KeyStore
from passgate.piskes.certificates import AsCertificate
from passgate.wire.piskes.hierarchy import PREDEFINED, Level1

MAX_FETCHES = 64
MAX_PREFETCHES = 16  # of those, so that hosts find room
FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 300.0
TICK_SECONDS = 0.05

_Name = tuple[int, int]  # a protocol and an issuer


@dataclass(slots=True)
class _Plan:
    used: float = 0  # when a host or a service last wanted the key
    retry: float = 0  # the pause after the last fetch, if it failed


class Fetcher:
    def __init__(
        self, own: Own, store: KeyStore, initiator: Initiator, is_prefetched: Callable[[int], bool]
    ) -> None:
        """The keys of an AS that is not prefetched are renewed for as long as they are used."""
        self._own, self._store, self._initiator = own, store, initiator
        self._is_prefetched = is_prefetched
        self._plans: dict[_Name, _Plan] = {}
        self._due: list[tuple[float, _Name]] = []  # a heap, with each plan that is not being carried out
        self._running: dict[_Name, asyncio.Task[None]] = {}
        self._failed: dict[int, float] = {}  # when, by issuer, since its last answer
        self._planned_for = Directory()
        self._last_turn = own.clock()

    @property
    def unreachable(self) -> list[int]:
        return sorted(self._failed)

    async def get(self, protocol: int, issuer: AsCertificate, time: float) -> Level1 | None:
        """Waits for at most one fetch that is under way, and one of its own."""
        name = protocol, issuer.asn
        self._plan(name).used = self._own.clock()
        if not self._find(protocol, issuer, time) and name in self._running:
            await asyncio.shield(self._running[name])
        if not self._find(protocol, issuer, time) and self._demand(protocol, issuer, time):
            await asyncio.shield(self._running[name])
        return self._find(protocol, issuer, time)

    def want(self, protocol: int, issuer: AsCertificate) -> None:
        """As `get` for the present key, without the wait."""
        now = self._plan((protocol, issuer.asn)).used = self._own.clock()
        if not self._find(protocol, issuer, now):
            self._demand(protocol, issuer, now)

    async def run(self) -> None:
        try:
            while True:
                await self._take_up_certificates()
                self._follow_clock()
                for _ in range(256):
                    now = self._own.clock()
                    if not self._due or self._due[0][0] > now or len(self._running) >= MAX_PREFETCHES:
                        await self._pause()
                        break
                    self._carry_out(heapq.heappop(self._due)[1], now)
                await asyncio.sleep(0)
        finally:
            for task in self._running.values():
                task.cancel()

    def _follow_clock(self) -> None:
        """Plans that were made before the clock was set back would all come too late."""
        before, self._last_turn = self._last_turn, self._own.clock()
        if self._last_turn < before - FIRST_RETRY_SECONDS:
            self._due = [(0, name) for _, name in self._due]
            heapq.heapify(self._due)

    async def _pause(self) -> None:
        if self._running:
            await asyncio.wait(
                self._running.values(), timeout=TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
        else:
            await asyncio.sleep(TICK_SECONDS)

    async def _take_up_certificates(self) -> None:
        before, directory = self._planned_for, self._own.directory
        if directory is before:
            return
        self._planned_for = directory
        replaced = set()
        for count, (asn, certificate) in enumerate(directory.certificates.items(), 1):
            if (former := before.certificates.get(asn)) and former is not certificate:
                replaced.add(asn)
            if asn != self._own.asn and self._is_prefetched(asn):
                for protocol in PREDEFINED:
                    self._plan((protocol, asn))
            if count % 1000 == 0:
                await asyncio.sleep(0)
        if replaced:  # it may have another key, or other servers
            self._due = [(0 if name[1] in replaced else due, name) for due, name in self._due]
            heapq.heapify(self._due)
        self._failed = {asn: time for asn, time in self._failed.items() if asn in directory.certificates}

    def _plan(self, name: _Name) -> _Plan:
        if name not in self._plans:
            self._plans[name] = _Plan()
            heapq.heappush(self._due, (0, name))
        return self._plans[name]

    def _carry_out(self, name: _Name, now: float) -> None:
        """Fetches the present key if it is missing, and the next half way through the present one."""
        (protocol, asn), plan = name, self._plans[name]
        issuer = self._own.directory.certificates.get(asn)
        if not issuer or not issuer.validity.covers(now):
            del self._plans[name]
            return
        present = self._find(protocol, issuer, now)
        begin, end = present.validity if present else (now, now)
        if not self._is_prefetched(asn) and now - plan.used > max(2 * (end - begin), LAST_RETRY_SECONDS):
            del self._plans[name]
        elif present and now < (begin + end) / 2:
            heapq.heappush(self._due, ((begin + end) / 2, name))
        elif present and self._find(protocol, issuer, end):
            heapq.heappush(self._due, (end, name))
        else:
            if name not in self._running:
                self._own.counters["fetch_ahead"] += 1
                self._start(protocol, issuer, end)
            self._running[name].add_done_callback(lambda _: self._follow_up(name, end - begin))

    def _follow_up(self, name: _Name, length: float) -> None:
        plan = self._plans[name]
        longest = min(LAST_RETRY_SECONDS, length / 8 or LAST_RETRY_SECONDS)
        plan.retry = min(max(2 * plan.retry, FIRST_RETRY_SECONDS), longest) if name[1] in self._failed else 0
        heapq.heappush(self._due, (self._own.clock() + plan.retry, name))

    def _demand(self, protocol: int, issuer: AsCertificate, time: float) -> bool:
        """Whether a fetch is now under way."""
        if (protocol, issuer.asn) not in self._running:
            just_failed = 0 <= self._own.clock() - self._failed.get(issuer.asn, 0) < FIRST_RETRY_SECONDS
            if just_failed or len(self._running) >= MAX_FETCHES:
                return False
            self._own.counters["fetch_on_demand"] += 1
            self._start(protocol, issuer, time)
        return True

    def _start(self, protocol: int, issuer: AsCertificate, time: float) -> None:
        self._running[protocol, issuer.asn] = asyncio.create_task(self._fetch(protocol, issuer, int(time)))

    async def _fetch(self, protocol: int, issuer: AsCertificate, time: int) -> None:
        try:
            attempt = partial(Attempt, self._own, issuer, protocol, time, self._held(issuer))
            if level1 := await self._initiator.fetch(issuer, attempt):
                self._store.add(protocol, level1, issuer.public)
                self._failed.pop(issuer.asn, None)
            else:
                self._own.counters["fetch_failed"] += 1
                self._failed[issuer.asn] = self._own.clock()
        finally:
            del self._running[protocol, issuer.asn]

    def _find(self, protocol: int, issuer: AsCertificate, time: float) -> Level1 | None:
        return self._store.find(protocol, issuer.asn, self._own.asn, time, issuer.public)

    def _held(self, issuer: AsCertificate) -> Held | None:
        now = self._own.clock()
        return next(((it, key) for it in PREDEFINED if (key := self._find(it, issuer, now))), None)
