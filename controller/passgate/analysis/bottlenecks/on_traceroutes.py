"""The paths that traceroutes show. Each interface counts as a router."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from ipaddress import ip_address
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from passgate.analysis.as_arrays import Ints
from passgate.analysis.atlas import Hop, Reader
from passgate.analysis.bottlenecks.paths import MOST_PATHS, NOTHING, UNKNOWN, Paths
from passgate.errors import UserError
from passgate.routefiles.table import Table

SILENT = b""
Trace = tuple[bytes, ...]  # an address for each TTL


class Flow(NamedTuple):
    source_as: int
    destination_as: int
    probe: int
    source: bytes
    destination: bytes


class Survey:
    """The traceroutes into a target and out of it. Without a target, it is the AS that most are aimed at."""

    def __init__(self, files: Sequence[Path], routes: Table, target: Collection[int]) -> None:
        self._routes = routes
        self._owner = lru_cache(1 << 20)(self._look_up)
        self.target = set(target) or self._busiest(files)
        self.reader = Reader()
        self.ignored: Counter[str] = Counter()  # replies, by reason
        self._inbound: defaultdict[Flow, set[Trace]] = defaultdict(set)
        self._outbound: defaultdict[Flow, set[Trace]] = defaultdict(set)
        self._traces = 0
        self.unpaired = 0  # outbound flows whose replies take no known route
        for path in files:
            self._read(path)
        if not self._inbound:
            reasons = ", ".join(f"{count} as {reason}" for reason, count in self.reader.skipped.most_common())
            raise UserError(
                f"no RIPE Atlas traceroute in {', '.join(map(str, files))} leads into the target: "
                f"of {self.reader.records} records, skipped {reasons or 'none'}"
            )

    def facts(self) -> dict[str, Any]:
        return {
            "records": self.reader.records,
            "skipped": dict(sorted(self.reader.skipped.items())),
            "ignored_replies": dict(sorted(self.ignored.items())),
            "truncated": bool(self.reader.truncated),
            "vantages": len({flow.probe or flow.source for flow in self._inbound}),
            "outbound_flows": len(self._outbound),
            "unpaired_outbound_flows": self.unpaired,
        }

    def paths(self) -> Paths:
        inbound: list[Trace] = []
        linked, route, ends = [], [], []
        between: defaultdict[tuple[int, int, int], list[tuple[Flow, int]]] = defaultdict(list)
        for number, flow in enumerate(sorted(self._inbound)):
            traces = sorted(self._inbound[flow])
            persistent, first = _persistent(traces), len(inbound)
            for trace in traces:
                inbound.append(routers := tuple(filter(None, trace)))
                linked.append([link in persistent for link in pairwise(routers)])
                route.append(number)
                ends.append((flow.source_as, flow.destination_as))
            fullest = max(range(first, len(inbound)), key=lambda row: (sum(linked[row]), len(inbound[row])))
            between[flow.source_as, flow.destination_as, len(flow.destination)].append((flow, fullest))

        outbound: list[Trace] = []
        answered_by, self.unpaired = [], 0
        for flow in sorted(self._outbound):
            back = between[flow.destination_as, flow.source_as, len(flow.destination)]
            hosts = flow.destination, flow.source
            exact = [row for other, row in back if (other.source, other.destination) == hosts]
            self.unpaired += not back
            for row in exact or [row for _, row in back]:
                outbound += (tuple(filter(None, trace)) for trace in sorted(self._outbound[flow]))
                answered_by += [row] * len(self._outbound[flow])
                _require_room(len(outbound))

        addresses = sorted({address for routers in (*inbound, *outbound) for address in routers})
        index = {address: number for number, address in enumerate(addresses)}
        rows = _rows(inbound, index)
        flags = np.zeros((len(rows), rows.shape[1] - 1), bool)
        for row, links in enumerate(linked):
            flags[row, : len(links)] = links
        return Paths(
            names=[str(ip_address(address)) for address in addresses],
            owners=np.array([self._owner(address) for address in addresses], np.int64),
            inbound=rows,
            persistent=flags,
            route=np.array(route),
            ends=np.array(ends),
            outbound=_rows(outbound, index),
            answered_by=np.array(answered_by, np.int64),
        )

    def _look_up(self, address: bytes) -> int:
        entry = self._routes.lookup(address)
        return (entry and entry.origin) or UNKNOWN

    def _busiest(self, files: Sequence[Path]) -> set[int]:
        aims = Counter(self._owner(trace.destination) for path in files for trace in Reader().read(path))
        return set(sorted(aims.keys() - {UNKNOWN}, key=lambda asn: (-aims[asn], asn))[:1])

    def _read(self, path: Path) -> None:
        for found in self.reader.read(path):
            source_as = self._owner(found.source) if found.source else UNKNOWN
            destination_as = self._owner(found.destination)
            if not (source_as and destination_as and found.source):
                self.reader.skipped["source_unmapped" if destination_as else "destination_unmapped"] += 1
            elif (source_as in self.target) == (destination_as in self.target):
                self.reader.skipped["within_target" if source_as in self.target else "elsewhere"] += 1
            elif not (hops := found.hops(self.ignored)):
                self.reader.skipped["no_router"] += 1
            else:
                flow = Flow(source_as, destination_as, found.probe, found.source, found.destination)
                traces = (self._outbound if source_as in self.target else self._inbound)[flow]
                new = set(_traces(hops)) - traces
                traces |= new
                self._traces += len(new)
                _require_room(self._traces)


def _traces(hops: list[Hop]) -> Iterator[Trace]:
    """As many as it takes to show every address. A trace ends where it starts to loop."""
    for turn in range(max(map(len, hops))):
        trace: list[bytes] = []
        for hop in hops:
            address = hop[turn % len(hop)] if hop else SILENT
            if address and address in trace:
                if address != trace[-1]:
                    break
            else:
                trace.append(address)
        yield tuple(trace)


def _persistent(traces: Sequence[Trace]) -> set[tuple[bytes, bytes]]:
    """The links that every trace of a flow has, or could hide in its silent hops."""
    shown = [{link: at for at, link in enumerate(pairwise(trace)) if all(link)} for trace in traces]
    places: defaultdict[tuple[bytes, bytes], set[int]] = defaultdict(set)
    for links in shown:
        for link, at in links.items():
            places[link].add(at)

    def hides(trace: Trace, link: tuple[bytes, bytes]) -> bool:
        windows = (zip(trace[at : at + 2], link, strict=False) for at in places[link])
        return any(all(seen in (SILENT, end) for seen, end in window) for window in windows)

    return {
        link
        for link in places
        if all(link in links or hides(trace, link) for trace, links in zip(traces, shown, strict=True))
    }


def _rows(traces: Sequence[Trace], index: dict[bytes, int]) -> Ints:
    rows = np.full((len(traces), max([2, *map(len, traces)])), NOTHING)
    for row, trace in enumerate(traces):
        rows[row, : len(trace)] = [index[address] for address in trace]
    return rows


def _require_room(paths: int) -> None:
    if paths > MOST_PATHS:
        raise UserError(
            f"the traceroutes give over {MOST_PATHS} different paths: use fewer, or a smaller target"
        )
