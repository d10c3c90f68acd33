"""Sends each upgraded AS a stamped packet, which tells it that we hold its key.

Until one arrives it only demotes packets that spoof us. A probe is wasted if it arrives before our
own key does, and nothing acknowledges it. So probes repeat until the peer's stamps verify here,
which proves that it has our key, and then a few times more.
"""

import heapq
import socket
from collections import Counter
from collections.abc import Callable, Iterable

from passgate.control.keyring import KeyRing
from passgate.control.routes import RouteTable
from passgate.dataplane.tables import Address

PAYLOAD = b"passgate probe"
FIRST_DELAY = 0.25
LONGEST_DELAY = 3600.0
PROBES_ONCE_CONFIRMED = 4
_SLACK = 1000  # outdated entries that the queue may hold in any case

Send = Callable[[Address, Address], None]


def send_datagram(source: Address, destination: Address, port: int) -> None:
    with socket.socket(
        socket.AF_INET if source.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM
    ) as sender:
        sender.setblocking(False)
        sender.bind((str(source), 0))
        sender.sendto(PAYLOAD, (str(destination), port))


class Prober:
    def __init__(
        self,
        keys: KeyRing,
        routes: RouteTable,
        sources: Iterable[Address],
        per_second: int,
        send: Send,
        counters: Counter[str],
    ) -> None:
        self._keys = keys
        self._routes = routes
        self._sources = {source.version: source for source in sources}
        self._per_second = per_second
        self._send = send
        self._counters = counters
        self._next: dict[int, tuple[float, int]] = {}  # by AS: when, and how many went before
        self._queue: list[tuple[float, int]] = []  # a heap of (when, AS); `_next` overrules it
        self._allowance = 0.0
        self._last_tick = 0.0

    def start(self, asns: Iterable[int], now: float) -> None:
        """Begins, or begins again, for ASes whose keys the data plane has."""
        if self._per_second:
            for asn in asns:
                self._schedule(asn, now, 0)
        # Keys can come and go faster than probes leave.
        if len(self._queue) > 2 * len(self._keys) + _SLACK:
            self._next = {asn: it for asn, it in self._next.items() if self._keys.attribute(asn)}
            self._queue = sorted((when, asn) for asn, (when, _) in self._next.items())

    def tick(self, now: float) -> None:
        burst = max(1.0, self._per_second / 10)
        self._allowance = min(burst, self._allowance + (now - self._last_tick) * self._per_second)
        self._last_tick = now
        while self._queue and self._queue[0][0] <= now and self._allowance >= 1:
            when, asn = heapq.heappop(self._queue)
            if asn in self._next and self._next[asn][0] == when:
                self._allowance -= 1
                self._probe(asn, self._next.pop(asn)[1], now)

    def _schedule(self, asn: int, when: float, attempt: int) -> None:
        self._next[asn] = (when, attempt)
        heapq.heappush(self._queue, (when, asn))

    def _probe(self, asn: int, attempt: int, now: float) -> None:
        attribute = self._keys.attribute(asn)
        if not attribute:
            return
        if attempt + 1 < PROBES_ONCE_CONFIRMED or not self._keys.is_confirmed(asn):
            self._schedule(asn, now + min(FIRST_DELAY * 2 ** min(attempt, 32), LONGEST_DELAY), attempt + 1)
        # An attribute can name any address, and must not be able to point our probes at a third party.
        endpoints = [
            endpoint
            for endpoint in attribute.endpoints
            if endpoint.version in self._sources and self._routes.origin(endpoint) == asn
        ]
        if not endpoints:
            self._counters["probes_without_endpoint"] += 1
            return
        endpoint = endpoints[attempt % len(endpoints)]
        try:
            self._send(self._sources[endpoint.version], endpoint)
            self._counters["probes_sent"] += 1
        except OSError:
            self._counters["probes_failed"] += 1
