"""Gathers the metrics when they are scraped, and no more often than the router can afford."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import metadata
from threading import Lock

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from passgate.control.metrics import families
from passgate.control.metrics.top_ases import TopAses
from passgate.control.piskes.status import KeyServerStatus
from passgate.control.status import Status
from passgate.dataplane.interface import DataPlaneError, Meter
from passgate.errors import UserError

FRESH_SECONDS = 1.0
# Reading holds up forwarding or BGP, so each source rests this many times as long as its last reading took.
REST_FACTOR = 20
LONGEST_REST_SECONDS = 60.0


class _Source:
    """Gives its last reading again until that is due to be renewed. One that failed gives nothing."""

    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read
        self._due = 0.0
        self._metrics: list[Metric] | None = None

    def metrics(self) -> list[Metric] | None:
        if (began := time.monotonic()) >= self._due:
            try:
                self._metrics = list(self._read())
                rest = min(REST_FACTOR * (time.monotonic() - began), LONGEST_REST_SECONDS)
            except (DataPlaneError, UserError):
                self._metrics, rest = None, 0
            self._due = time.monotonic() + max(FRESH_SECONDS, rest)
        return self._metrics


class _Sources(Collector):
    def __init__(self, asn: int, sources: dict[str, _Source]) -> None:
        self._asn, self._sources = asn, sources
        self._lock = Lock()

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            readings = {name: source.metrics() for name, source in self._sources.items()}
        answered = {name: metrics is not None for name, metrics in readings.items()}
        yield from families.of_endpoint(self._asn, metadata.version("passgate"), answered)
        for metrics in readings.values():
            yield from metrics or ()


class RouterCollector(_Sources):
    def __init__(self, asn: int, status: Callable[[], Status], meter: Meter, ases: int) -> None:
        sources = {
            "controller": _Source(lambda: families.of_status(status())),
            "mode": _Source(lambda: families.of_mode(meter.mode_state())),
            "counters": _Source(lambda: families.of_counters(meter.counters())),
        }
        if ases:
            sources["ases"] = _Source(partial(_read_ases, meter, TopAses(ases)))
        super().__init__(asn, sources)


class KeyServerCollector(_Sources):
    """For a key server that runs by itself."""

    def __init__(self, asn: int, status: Callable[[], KeyServerStatus]) -> None:
        super().__init__(asn, {"controller": _Source(lambda: families.of_key_server(status()))})


def _read_ases(meter: Meter, top: TopAses) -> Iterable[Metric]:
    top.observe(meter.peer_counts(), time.monotonic())
    return families.of_ases(top.series())
