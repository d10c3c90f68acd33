"""Means of independent runs, with 95% confidence intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from passgate.analysis.as_arrays import Floats

LEAST_RUNS = 5


@dataclass(frozen=True, eq=False)
class Estimate:
    mean: Floats
    margin: Floats  # half of the interval's width

    @classmethod
    def of(cls, runs: Floats) -> "Estimate":
        """Student's interval, with the Cornish-Fisher term for skew added on both sides.

        The first axis is the runs. Skew is the rule here: much turns on whether a few large ASes are drawn.
        """
        mean, spread, root = runs.mean(axis=0), runs.std(axis=0, ddof=1), math.sqrt(len(runs))
        skew = (((runs - mean) / np.where(spread > 0, spread, 1)) ** 3).mean(axis=0)
        t = student(len(runs) - 1)
        return cls(mean, (t + abs(skew) * (2 * t**2 + 1) / (6 * root)) * spread / root)


def student(freedom: int) -> float:
    """The 97.5% quantile of the t distribution, by Fisher's expansion: within 0.001 from 4 degrees on."""
    z = NormalDist().inv_cdf(0.975)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
