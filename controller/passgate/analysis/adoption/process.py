"""The adoption process of section 8.1, and its critical threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from passgate.analysis.as_arrays import Flags, Floats

PRECISION = 1e-4  # of a critical threshold, relative
_FLOOR = 1e-9  # gains that differ by less differ only by rounding


@dataclass(frozen=True)
class Ending:
    """How far adoption goes. Every cost from `least` up to but excluding `most` takes the same course."""

    share: float
    least: float
    most: float


class Process:
    """In each round, every legacy AS whose gain exceeds the cost adopts."""

    def __init__(self, gains: Callable[[Flags], Floats], first: Flags) -> None:
        self._gains, self._first = gains, first
        self._known: dict[bytes, Floats] = {}

    def ending(self, cost: float) -> Ending:
        upgraded, least, most = self._first.copy(), 0.0, 1.0
        while not upgraded.all():
            key = np.packbits(upgraded).tobytes()
            if key not in self._known:
                self._known[key] = self._gains(upgraded)
            gains = self._known[key]
            willing = gains > cost
            least, most = gains[~willing].max(initial=least), gains[willing].min(initial=most)
            if not willing.any():
                break
            upgraded[~upgraded] = willing
        return Ending(float(upgraded.mean()), float(least), float(most))

    def survey(self, costs: Sequence[float]) -> tuple[list[float], float]:
        """The share that adopts at each cost, and the critical threshold.

        That is found by bisection, above the highest of these costs at which all adopt.
        """
        endings = [self.ending(cost) for cost in costs]
        low = max((it.most for it in endings if it.share == 1), default=0.0)
        high = min((it.least for it in endings if it.share < 1 and it.least >= low), default=1.0)
        while high - low > PRECISION * high + _FLOOR:
            ending = self.ending((low + high) / 2)
            low, high = (ending.most, high) if ending.share == 1 else (low, ending.least)
        return [it.share for it in endings], low
