"""What `pcap audit` says about a capture: its packets by direction, and the inbound ones by source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from passgate.dataplane.pcap.judge import Judged, Origin
from passgate.dataplane.pcap.run import by_verdict, verdict_of

_Name = TypeVar("_Name")


@dataclass(frozen=True)
class Counts:
    packets: int
    verdicts: dict[str, int]  # those that occurred
    reasons: dict[str, int]


@dataclass(frozen=True)
class Source:
    origin: int | None
    counts: Counts
    prefixes: dict[str | None, Counts]


@dataclass(frozen=True)
class Audit:
    """Skipped packets are in none of it. Sources and prefixes that lose the most come first."""

    assumed_stamps: int
    directions: dict[str, Counts]
    sources: list[Source]


def audit(packets: Iterable[Judged]) -> Audit:
    directions: dict[str, Counter[str]] = {"inbound": Counter(), "outbound": Counter()}
    by_as: dict[int | None, Counter[str]] = defaultdict(Counter)
    by_prefix: dict[int | None, dict[str | None, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    assumed = 0
    origin: Origin
    for (lane, origin, reason), count in Counter(
        map(attrgetter("lane", "origin", "reason"), packets)
    ).items():
        if verdict_of(reason) == "skipped":
            continue
        assumed += count * lane.assumed
        directions[lane.direction][reason] += count
        if lane.direction == "inbound":
            by_as[origin.asn][reason] += count
            by_prefix[origin.asn][origin.prefix][reason] += count
    sources = [Source(asn, counts, _ranked(by_prefix[asn])) for asn, counts in _ranked(by_as).items()]
    return Audit(assumed, {name: _counts(reasons) for name, reasons in directions.items()}, sources)


def _counts(reasons: Counter[str]) -> Counts:
    verdicts = {verdict: count for verdict, count in by_verdict(reasons).items() if count}
    return Counts(reasons.total(), verdicts, dict(sorted(reasons.items())))


def _ranked(groups: Mapping[_Name, Counter[str]]) -> dict[_Name, Counts]:
    def harm(item: tuple[_Name, Counts]) -> tuple[int, int, int]:
        counts = item[1]
        return counts.verdicts.get("dropped", 0), counts.verdicts.get("demoted", 0), counts.packets

    return dict(
        sorted(((name, _counts(reasons)) for name, reasons in groups.items()), key=harm, reverse=True)
    )
