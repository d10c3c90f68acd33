"""Which few ASes close most openings by suppressing replays.

This is maximum coverage. The greedy choice closes at least 1 - 1/e of what the best one would.
"""

from dataclasses import dataclass

import numpy as np

from passgate.analysis.as_arrays import Flags
from passgate.analysis.bottlenecks.exposure import INBOUND, OUTBOUND, Exposure


@dataclass(frozen=True)
class Left:
    """What a deployment leaves. A router counts while it has one opening."""

    inbound_openings: int
    outbound_openings: int
    routers: int
    inbound_routers: int
    outbound_routers: int

    @property
    def openings(self) -> int:
        return self.inbound_openings + self.outbound_openings


@dataclass(frozen=True)
class Plan:
    ases: list[int]  # in the order of choice
    left: list[Left]  # before the first, and after each
    best_possible: int  # no set of the allowed size closes more openings than this
    unclosable: int  # openings that no AS closes
    needed_outbound: int  # ASes that are the only one to close some outbound opening


def plan(exposure: Exposure, most: int) -> Plan:
    """Ends early when no AS would close anything. Of equals, the lowest number is chosen."""
    opening, closer = exposure.closers.T
    is_open = np.ones(len(exposure.routers), bool)
    ases: list[int] = []
    left, best = [_left(exposure, is_open)], len(is_open)
    while True:
        gains = np.bincount(closer[is_open[opening]], minlength=1)
        # Gains only shrink, so no set adds more to this one than the largest gains together.
        best = min(best, len(is_open) - left[-1].openings + int(np.sort(gains)[-most:].sum()))
        if len(ases) == most or not gains.any():
            break
        ases.append(int(exposure.ases[gains.argmax()]))
        is_open[opening[closer == gains.argmax()]] = False
        left.append(_left(exposure, is_open))
    choices = np.bincount(opening, minlength=len(is_open))
    unclosable = int((choices == 0).sum())
    needed = np.unique(closer[((choices == 1) & (exposure.directions == OUTBOUND))[opening]])
    return Plan(ases, left, min(best, len(is_open) - unclosable), unclosable, len(needed))


def left_by(exposure: Exposure, ases: list[int]) -> Left:
    opening, closer = exposure.closers.T
    is_open = np.ones(len(exposure.routers), bool)
    is_open[opening[np.isin(exposure.ases, ases)[closer]]] = False
    return _left(exposure, is_open)


def _left(exposure: Exposure, is_open: Flags) -> Left:
    able = np.zeros(exposure.floods.shape[:2], bool)
    able[exposure.directions[is_open], exposure.routers[is_open]] = True
    directions = exposure.directions[is_open]
    counts = directions == INBOUND, directions == OUTBOUND, able.any(axis=0), able[INBOUND], able[OUTBOUND]
    return Left(*(int(flags.sum()) for flags in counts))
