"""Sizes a ReplayFilter. The limits and inequalities are the element's own; docs/replay.md explains them."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import timedelta

from passgate.analysis import bloom
from passgate.analysis.units import MICROSECOND, MILLISECOND, duration_text
from passgate.errors import UserError

DEFAULT_RATE = 14_880_000
DEFAULT_JITTER = 100 * MILLISECOND
DEFAULT_INTERVAL = 10 * MILLISECOND
DEFAULT_FALSE_POSITIVES = 5e-6
DEFAULT_SOURCES = 500_000

_MAX_BLOCKS = 1 << 24
_MAX_HASHES = 32
_MAX_TIME = timedelta(hours=1)
_LIMITS = {
    "RATE": (1, 2**32 - 1),
    "WINDOW": (1, 1_000_000),
    "FILTERS": (2, 16),
    "BLOCKS": (1, _MAX_BLOCKS),
    "HASHES": (1, _MAX_HASHES),
    "SOURCES": (1, 16_000_000),
}
_NONCES = 1 << 26  # that a stamper has for one sequence number
_DRIFT_PERCENT = 5
_BLOCK_BYTES = bloom.BLOCK_BITS // 8
_TAG_BYTES = 1
_SOURCE_BYTES = 64


@dataclass(frozen=True)
class Sizing:
    """The filters in one layout. A standard filter is measured in blocks of 64 bytes too."""

    blocks: int
    hashes: int
    memory: int
    """Bytes, for all the filters."""
    false_positives: bloom.Rates


@dataclass(frozen=True)
class Plan:
    rate: int
    jitter: timedelta
    target: float
    interval: timedelta
    delay: timedelta
    window: int
    filters: int
    rotation: timedelta
    sources: int
    blocked: Sizing
    standard: Sizing
    """For comparison: the element has only blocked filters."""

    @property
    def meets_target(self) -> bool:
        return self.blocked.false_positives.peak <= self.target

    @property
    def window_memory(self) -> int:
        return self.sources * _SOURCE_BYTES

    def arguments(self) -> dict[str, str]:
        """ReplayFilter's keywords. The interval is PassportState's."""
        return {
            "RATE": str(self.rate),
            "JITTER": duration_text(self.jitter),
            "DELAY": duration_text(self.delay),
            "WINDOW": str(self.window),
            "FILTERS": str(self.filters),
            "ROTATION": duration_text(self.rotation),
            "BLOCKS": str(self.blocked.blocks),
            "HASHES": str(self.blocked.hashes),
            "SOURCES": str(self.sources),
        }

    def element(self, state: str = "passport") -> str:
        keywords = ", ".join(f"{name} {value}" for name, value in self.arguments().items())
        return f"ReplayFilter({state}, {keywords})"


def plan(
    rate: int = DEFAULT_RATE,
    jitter: timedelta = DEFAULT_JITTER,
    false_positives: float = DEFAULT_FALSE_POSITIVES,
    interval: timedelta = DEFAULT_INTERVAL,
    *,
    delay: timedelta | None = None,
    window: int | None = None,
    filters: int = 2,
    rotation: timedelta | None = None,
    blocks: int | None = None,
    hashes: int | None = None,
    sources: int = DEFAULT_SOURCES,
) -> Plan:
    """Keeps what is given, and chooses the rest for the least memory whose peak rate meets the target.

    With `blocks` the memory is fixed, so the plan may miss the target. Raises UserError for settings that the
    element would refuse, and for a target that is out of reach.
    """
    _check_counts(RATE=rate, WINDOW=window, FILTERS=filters, BLOCKS=blocks, HASHES=hashes, SOURCES=sources)
    _check_times(JITTER=jitter, INTERVAL=interval, DELAY=delay, ROTATION=rotation)
    if not 0 < false_positives < 1:
        raise UserError(f"the false-positive target must lie between 0 and 1, not at {false_positives:g}")
    if rate * interval.total_seconds() > _NONCES:
        raise UserError("at this rate a stamper would repeat its nonces in one INTERVAL: shorten it")

    delay = delay or max(interval / 10, MICROSECOND)
    # A source whose clock is fast goes through the window sooner.
    window = window or jitter * (100 + _DRIFT_PERCENT) // (100 * interval) + 1
    _check_counts(" for this JITTER: lengthen INTERVAL", WINDOW=window)
    lifetime = (window + 1) * (interval + delay)  # of a number in its window
    rotation = rotation or _just_above(lifetime // (filters - 1))
    _check_times(" for this window: shorten it or add FILTERS", ROTATION=rotation)
    _require_more(
        window * interval, jitter, "WINDOW * INTERVAL > JITTER", "reordered packets would be dropped"
    )
    _require_more(
        (filters - 1) * rotation,
        lifetime,
        "(FILTERS - 1) * ROTATION > (WINDOW + 1) * (INTERVAL + DELAY)",
        "replays would pass",
    )

    search = _Search(rate * rotation.total_seconds(), filters, false_positives, blocks, hashes)
    blocked = search.best(bloom.blocked, _BLOCK_BYTES + _TAG_BYTES)
    if not blocks and blocked.false_positives.peak > false_positives:
        raise UserError(
            f"a false-positive rate of {false_positives:g} is out of reach: the largest filters "
            f"({_MAX_BLOCKS} BLOCKS) peak at {blocked.false_positives.peak:.2g}. "
            "Lower the rate or the jitter, add filters, or allow more false positives"
        )
    standard = search.best(bloom.standard, _BLOCK_BYTES)
    return Plan(
        rate, jitter, false_positives, interval, delay, window, filters, rotation, sources, blocked, standard
    )


@dataclass(frozen=True)
class _Search:
    packets: float  # in one turn
    filters: int
    target: float
    blocks: int | None
    hashes: int | None

    def best(self, layout: bloom.Layout, block_bytes: int) -> Sizing:
        """The fewest blocks that meet the target, or else the most; then the hashes with the lowest peak."""
        blocks = self.blocks or self._fewest_blocks(layout)
        hashes, rates = self._best_hashes(layout, blocks)
        return Sizing(blocks, hashes, self.filters * blocks * block_bytes, rates)

    def _fewest_blocks(self, layout: bloom.Layout) -> int:
        def meets_target(blocks: int) -> bool:
            return self._best_hashes(layout, blocks)[1].peak <= self.target

        # From below, because roomy filters want many hashes, which are slow to evaluate.
        enough = min(_MAX_BLOCKS, int(self.packets / 16) + 1)
        while enough < _MAX_BLOCKS and not meets_target(enough):
            enough = min(_MAX_BLOCKS, 2 * enough)
        return 1 + bisect_left(range(1, enough), True, key=meets_target)

    def _best_hashes(self, layout: bloom.Layout, blocks: int) -> tuple[int, bloom.Rates]:
        def rates(hashes: int) -> bloom.Rates:
            return bloom.rates(layout(hashes), self.packets / blocks, self.filters)

        def next_is_no_better(hashes: int) -> bool:
            return rates(hashes + 1).peak >= rates(hashes).peak

        # The rate falls with each hash up to the best number, and rises from there.
        hashes = self.hashes or 1 + bisect_left(range(1, _MAX_HASHES), True, key=next_is_no_better)
        return hashes, rates(hashes)


def _just_above(bound: timedelta) -> timedelta:
    """In whole milliseconds, where that wastes little."""
    step = MILLISECOND if bound >= 50 * MILLISECOND else MICROSECOND
    return (bound // step + 1) * step


def _check_counts(advice: str = "", **counts: int | None) -> None:
    for name, count in counts.items():
        low, high = _LIMITS[name]
        if count is not None and not low <= count <= high:
            raise UserError(f"{name} must be {low} to {high}, and would be {count}{advice}")


def _check_times(advice: str = "", **times: timedelta | None) -> None:
    for name, time in times.items():
        if time is not None and not MICROSECOND <= time <= _MAX_TIME:
            raise UserError(f"{name} must be 1us to 3600s, and would be {time.total_seconds():g}s{advice}")


def _require_more(left: timedelta, right: timedelta, inequality: str, otherwise: str) -> None:
    if left <= right:
        sides = f"{left / MILLISECOND:g} ms against {right / MILLISECOND:g} ms"
        raise UserError(f"unsafe: {inequality} fails ({sides}), so {otherwise}")
