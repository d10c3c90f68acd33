"""A stratified sample of the destinations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from passgate.analysis.as_arrays import Floats, Ints


class Sample(NamedTuple):
    destinations: Ints
    traffic: Floats  # that each one stands for


def draw_sample(
    order: Ints, cuts: Iterable[int], traffic: Floats, count: int, random: np.random.Generator
) -> Sample:
    """Cuts the ASes in this order into strata, and takes even steps through the traffic of each.

    So the ASes before a cut get exactly their share of the weight. `count` must allow one for each stratum.
    """
    ends = np.cumsum(traffic[order])
    bounds = np.append(0, ends[np.unique([*cuts, len(order)]) - 1])
    widths = np.diff(bounds)
    counts = np.ones(len(widths), np.int64)
    for _ in range(count - len(widths)):
        counts[np.argmax(widths / counts)] += 1
    steps = widths / counts
    points = [
        start + (random.random() + np.arange(number)) * step
        for start, number, step in zip(bounds[:-1], counts, steps, strict=True)
    ]
    return Sample(order[np.searchsorted(ends, np.concatenate(points))], np.repeat(steps, counts))
