"""Reads the data plane's counts: which peers' stamps keep failing, and what a lenient mode has spared."""

import asyncio
import heapq
import time
from collections import Counter
from dataclasses import dataclass

from passgate.control.status import FailingPeer, ModeReport, ModeStatus, SparedSource
from passgate.dataplane.counters import PeerCounts
from passgate.dataplane.interface import Meter, ModeState

# Listing the counts holds up forwarding, so a long list is read less often: every 16 s for 80,000.
LOOK_SECONDS = 1.0
LOOK_SECONDS_PER_PEER = 2e-4
# Stamps keep failing once so many looks have found new failures. As many with only right stamps end that.
LOOKS = 3
RECENT_SECONDS = 300.0
MOST_LISTED = 100

_NOTHING = PeerCounts()


@dataclass(slots=True)
class _Spell:
    """A time in which one AS's stamps fail."""

    began: float
    last_failure: float = 0.0
    bad_mac: int = 0
    verified: int = 0
    bad_looks: int = 0
    bad_looks_since_verified: int = 0
    good_looks_since_bad: int = 0


class Watch:
    """Its coroutines may raise DataPlaneError."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._lock = asyncio.Lock()
        self._counts: dict[int, PeerCounts] = {}
        self._found: ModeState | None = None  # at the last look
        self._spells: dict[int, _Spell] = {}
        self._spared: dict[int, PeerCounts] = {}
        self._before_reset: Counter[tuple[str, str]] = Counter()

    @property
    def pause(self) -> float:
        return max(LOOK_SECONDS, len(self._counts) * LOOK_SECONDS_PER_PEER)

    async def look(self) -> ModeState:
        async with self._lock:
            found = await asyncio.to_thread(self._meter.mode_state)
            counts = await asyncio.to_thread(self._meter.peer_counts)
            await self._compare(counts, found)
            self._counts, self._found = counts, found
            return found

    def failing(self) -> list[FailingPeer]:
        now = time.monotonic()
        spells = (
            (asn, it)
            for asn, it in self._spells.items()
            if it.bad_looks >= LOOKS and now - it.last_failure < RECENT_SECONDS
        )
        return [
            FailingPeer(
                asn=asn,
                bad_mac=it.bad_mac,
                verified=it.verified,
                seconds=round(now - it.began),
                none_verify=it.bad_looks_since_verified >= LOOKS,
            )
            for asn, it in heapq.nlargest(MOST_LISTED, spells, key=lambda pair: pair[1].bad_mac)
        ]

    async def report(self, mode: ModeStatus, reset: bool) -> ModeReport:
        """As of the last look, for the sources."""
        steps = (await asyncio.to_thread(self._meter.counters)).steps
        totals: Counter[tuple[str, str]] = Counter()
        for name, step in steps.items():
            totals.update({(name.partition("/")[0], reason): n for reason, n in step.spared.items()})
        if not self._before_reset <= totals:  # the engine has restarted
            self._before_reset = Counter()
        reasons: Counter[str] = Counter()
        ports: dict[str, dict[str, int]] = {}
        for (port, reason), count in (totals - self._before_reset).most_common():
            reasons[reason] += count
            ports.setdefault(port, {})[reason] = count
        worst = heapq.nlargest(MOST_LISTED, self._spared.items(), key=lambda pair: sum(pair[1]))
        report = ModeReport(
            mode=mode,
            packets=reasons.total(),
            reasons=dict(reasons.most_common()),
            ports=ports,
            source_count=len(self._spared),
            sources=[
                SparedSource(asn=asn, bad_mac=it.bad_mac, unstamped=it.unstamped, replayed=it.replayed)
                for asn, it in worst
            ],
        )
        if reset:
            self._before_reset, self._spared = totals, {}
        return report

    async def _compare(self, counts: dict[int, PeerCounts], found: ModeState) -> None:
        now = time.monotonic()
        effective = (self._found or found).effective
        for table in (self._spells, self._spared):
            for asn in table.keys() - counts.keys():
                del table[asn]
        for index, (asn, total) in enumerate(counts.items()):
            if index % 1000 == 999:
                await asyncio.sleep(0)
            before = self._counts.get(asn, _NOTHING)
            if total.verified >= before.verified and total[1:] == before[1:] and asn not in self._spells:
                continue
            new = PeerCounts(*(it - earlier for it, earlier in zip(total, before, strict=True)))
            if min(new) < 0:  # the engine has restarted
                new = total
                self._spared.pop(asn, None)
            let_in = new._replace(verified=0, replayed=0 if effective == "lapsed" else new.replayed)
            if effective != "enforce" and any(let_in):
                spared = zip(self._spared.get(asn, _NOTHING), let_in, strict=True)
                self._spared[asn] = PeerCounts(*map(sum, spared))
            if self._found:  # what was there at the first look may be of any age
                self._follow(asn, new, now)

    def _follow(self, asn: int, new: PeerCounts, now: float) -> None:
        spell = self._spells.get(asn)
        if spell and now - spell.last_failure >= RECENT_SECONDS:
            del self._spells[asn]
            spell = None
        if new.bad_mac:
            spell = self._spells.setdefault(asn, _Spell(began=now))
            spell.last_failure = now
            spell.bad_mac += new.bad_mac
            spell.bad_looks += 1
            spell.bad_looks_since_verified += 1
            spell.good_looks_since_bad = 0
        if spell and new.verified:
            spell.verified += new.verified
            spell.bad_looks_since_verified = 0
            spell.good_looks_since_bad += not new.bad_mac
            if spell.good_looks_since_bad >= LOOKS:
                del self._spells[asn]
