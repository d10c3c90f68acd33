"""A host's second-level keys: fetched from its key server, cached, and renewed before they expire.

    with KeyClient(["192.0.2.1", "2001:db8::1"], Path("ca.pem")) as keys:
        grant = keys.get(Wanted.to_host(ip_address("198.51.100.53"), DNS))
        mac = cmac(grant.key.raw, message)

A client is safe to share among threads. In an event loop, try `cached`, and else run `get` in a thread.
"""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from passgate.piskes.servers import (
    TIMEOUT_SECONDS,
    KeyServers,
    NoKeyError,
    NotDeployedError,
    RefusedError,
    UnreachableError,
)
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import AsHostKey, Host, HostAsKey, HostHostKey, unmapped
from passgate.wire.piskes.requests import Endpoint, KeyAnswer, KeyRequest, Kind, WhoAnswer, WhoRequest

__all__ = [
    "Grant",
    "KeyClient",
    "NoKeyError",
    "NotDeployedError",
    "RefusedError",
    "UnreachableError",
    "Wanted",
]

CAPACITY = 65_536  # peers; the one that was used longest ago makes room
EPOCHS_KEPT = 4  # for each of them
MAX_PREFETCHES = 256
PREFETCH_SHARE = 0.25  # a key that is used in this last part of its life has its successor fetched
PREFETCH_RETRY_SECONDS = 1.0
NOT_DEPLOYED_SECONDS = 10.0  # for which that answer is remembered

_TYPES: dict[Kind, type[AsHostKey | HostAsKey | HostHostKey]] = {
    "as-host": AsHostKey,
    "host-as": HostAsKey,
    "host-host": HostHostKey,
}


@dataclass(frozen=True, slots=True)
class Wanted:
    """Names a key of which this host is one end. The server finds the AS of a peer's address.

    `source` is the local address to connect from, for a host with several. The key is for the address
    that the server then sees, so behind NAT it is for the public one. `host` names this end outright:
    the server refuses any but the asker's own.
    """

    kind: Kind
    protocol: int
    issuer: Literal["peer", "local"]
    peer: Host | None = None
    peer_as: int | None = None
    source: Host | None = None
    host: Host | None = None

    @classmethod
    def to_host(cls, peer: Host, protocol: int, source: Host | None = None) -> Self:
        """K(peer -> us), to send with: the peer's side can derive it on the fly."""
        return cls("host-host", protocol, "peer", unmapped(peer), source=source)

    @classmethod
    def from_host(cls, peer: Host, protocol: int, source: Host | None = None) -> Self:
        """K(us -> peer): the key that the peer gets from `to_host`."""
        return cls("host-host", protocol, "local", unmapped(peer), source=source)

    @classmethod
    def as_host(cls, peer: Host | int, protocol: int, source: Host | None = None) -> Self:
        """K(AS -> us), with which that AS's routers sign. `peer` is its number, or an address in it."""
        return cls("as-host", protocol, "peer", *_either(peer), source=source)

    @classmethod
    def host_as(cls, peer: Host | int, protocol: int, source: Host | None = None) -> Self:
        """K(us -> AS), from which `host_host(address)` derives `from_host` of every host in that AS."""
        return cls("host-as", protocol, "local", *_either(peer), source=source)


def _either(peer: Host | int) -> tuple[Host | None, int | None]:
    return (None, peer) if isinstance(peer, int) else (unmapped(peer), None)


@dataclass(frozen=True, slots=True)
class Grant:
    key: AsHostKey | HostAsKey | HostHostKey
    validity: Epoch  # with the pair's offset
    local_as: int
    peer_as: int
    host: Host  # this end, as the peer sees it


@dataclass(slots=True)
class _Entry:
    grants: list[Grant] = field(default_factory=list)
    not_deployed: tuple[float, str] = (-math.inf, "")  # when the server said so, and its words
    prefetch_failed: float = -math.inf  # when


class KeyClient:
    def __init__(
        self,
        servers: Iterable[Endpoint | str],
        trust: Path,
        *,
        timeout: float = TIMEOUT_SECONDS,
        capacity: int = CAPACITY,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`servers` are this AS's, of both IP versions: a key is fetched over the version of its peer.

        `trust` is the CA's certificate. Nothing is sent until a key is wanted.
        """
        self._servers = KeyServers(servers, trust, timeout)
        self._capacity, self._clock = capacity, clock
        self._entries: OrderedDict[Wanted, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(2, "piskes-prefetch")
        self._prefetching: set[Wanted] = set()
        self._closed = False

    def get(self, wanted: Wanted, at: float | None = None) -> Grant:
        """The key in force at the Unix time `at`, or now. `at=grant.validity.end` gives the next one.

        Blocks for at most a few timeouts for each server. Raises NotDeployedError, UnreachableError or
        RefusedError, which are all NoKeyError.
        """
        at = self._clock() if at is None else at
        return self.cached(wanted, at) or self._fetch(wanted, at)

    def cached(self, wanted: Wanted, at: float | None = None) -> Grant | None:
        """As `get`, but never waits, and never raises."""
        now = self._clock()
        at = now if at is None else at
        with self._lock:
            entry = self._entries.get(wanted)
            grant = _covering(entry, at)
            if not entry or not grant:
                return None
            self._entries.move_to_end(wanted)
            begin, end = grant.validity
            due = end - (end - begin) * PREFETCH_SHARE <= now < end and not _covering(entry, end)
        if due:
            self.prefetch(wanted, end)
        return grant

    def prefetch(self, wanted: Wanted, at: float | None = None) -> None:
        """Fetches in the background, unless too much is on its way. A failure is left for `get` to find."""
        now = self._clock()
        at = now if at is None else at
        with self._lock:
            if self._closed or wanted in self._prefetching or len(self._prefetching) >= MAX_PREFETCHES:
                return
            entry = self._entries.get(wanted)
            if entry and (0 <= now - entry.prefetch_failed < PREFETCH_RETRY_SECONDS or _covering(entry, at)):
                return
            self._prefetching.add(wanted)
            self._background.submit(self._fetch_quietly, wanted, at)

    def who_am_i(self, family: int | None = None, source: Host | None = None) -> tuple[Host, int]:
        """This host's address of the IP version `family` as others see it, and its AS. Always asks."""
        answer = self._servers.ask(WhoRequest(), WhoAnswer, family, source)
        return answer.host, answer.local_as

    def refetch(self, wanted: Wanted) -> Grant:
        """For a key that has stopped working, as it does when a NAT's public address changes.

        The cached keys are dropped only once the server has given the present one. Raises as `get` does.
        """
        return self._fetch(wanted, self._clock(), kept=1)

    def forget(self, wanted: Wanted) -> None:
        with self._lock:
            self._entries.pop(wanted, None)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._background.shutdown(cancel_futures=True)
        self._servers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fetch_quietly(self, wanted: Wanted, at: float) -> None:
        failed = True
        with suppress(NoKeyError):
            failed = not self._fetch(wanted, at)
        with self._lock:
            self._prefetching.remove(wanted)
            if failed and (entry := self._entries.get(wanted)):
                entry.prefetch_failed = self._clock()

    def _fetch(self, wanted: Wanted, at: float, kept: int = EPOCHS_KEPT) -> Grant:
        with self._lock:
            entry = self._entries.get(wanted)
            if entry and 0 <= self._clock() - entry.not_deployed[0] < NOT_DEPLOYED_SECONDS:
                raise NotDeployedError("not_deployed", entry.not_deployed[1])
        request = _request(wanted, at)
        end = wanted.host or wanted.peer
        try:
            answer = self._servers.ask(request, KeyAnswer, end.version if end else None, wanted.source)
        except NotDeployedError as error:
            with self._lock:
                self._entry(wanted).not_deployed = (self._clock(), error.detail)
            raise
        key = _TYPES[wanted.kind](bytes.fromhex(answer.key))
        grant = Grant(key, Epoch(answer.begin, answer.end), answer.local_as, answer.peer_as, answer.host)
        with self._lock:
            entry = self._entry(wanted)
            others = [it for it in entry.grants if it.validity != grant.validity and it.host == grant.host]
            entry.grants = [grant, *others][:kept]
        return grant

    def _entry(self, wanted: Wanted) -> _Entry:
        entry = self._entries.setdefault(wanted, _Entry())
        self._entries.move_to_end(wanted)
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return entry


def _request(wanted: Wanted, at: float) -> KeyRequest:
    """Times and AS numbers come from packets, and may be anything."""
    if not 0 <= at < 2**32:
        raise RefusedError("bad_time", f"no key is in force at {at}")
    try:
        return KeyRequest(
            kind=wanted.kind,
            protocol=wanted.protocol,
            time=int(at),
            issuer=wanted.issuer,
            peer=wanted.peer,
            peer_as=wanted.peer_as,
            host=wanted.host,
        )
    except ValidationError as error:
        raise RefusedError("malformed", f"there is no such {error.errors()[0]['loc'][0]}") from None


def _covering(entry: _Entry | None, at: float) -> Grant | None:
    return next((it for it in entry.grants if it.validity.covers(at)), None) if entry else None
