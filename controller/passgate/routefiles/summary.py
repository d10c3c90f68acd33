"""What a table holds, and what Passport's header would cost on its paths."""

from collections import Counter
from dataclasses import dataclass

from passgate.routefiles.table import Table
from passgate.wire.shim import MAX_SLOTS, shim_size


@dataclass(frozen=True)
class Spread:
    mean: float
    median: int
    max: int
    counts: dict[int, int]  # paths, by value


@dataclass(frozen=True)
class Summary:
    format: str
    truncated: bool
    prefixes: int
    prefixes_by_kind: dict[str, int]
    origins: int
    skipped: int
    skipped_by_cause: dict[str, int]
    paths: int
    path_lengths: Spread | None  # in ASes
    overhead_bytes: Spread | None


def summarise(table: Table) -> Summary:
    lengths = Counter({length: count for length, count in table.path_lengths.items() if length})
    if table.format == "text" and set(lengths) == {1}:  # origins alone say nothing about paths
        lengths.clear()
    overheads: Counter[int] = Counter()
    for length, count in lengths.items():
        overheads[shim_size(0, min(length - 1, MAX_SLOTS))] += count
    return Summary(
        format=table.format,
        truncated=table.truncated,
        prefixes=len(table),
        prefixes_by_kind=table.census(),
        origins=len(table.origins()),
        skipped=table.skipped.total(),
        skipped_by_cause=dict(sorted(table.skipped.items())),
        paths=lengths.total(),
        path_lengths=_spread(lengths),
        overhead_bytes=_spread(overheads),
    )


def _spread(counts: Counter[int]) -> Spread | None:
    if not (total := counts.total()):
        return None
    ordered = dict(sorted(counts.items()))
    median = next(value for value in ordered if 2 * sum(n for v, n in ordered.items() if v <= value) >= total)
    mean = sum(value * count for value, count in ordered.items()) / total
    return Spread(round(mean, 2), median, max(ordered), ordered)
