"""Finds a spot on its line for each label."""

from collections import defaultdict

import numpy as np
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from passgate.lab.drawing.curves import XY, Curve, point_on
from passgate.lab.drawing.graph import LINE, Line, text_width
from passgate.lab.drawing.placement import Route

# Along a line's own bend. The lower end is tried first, because lines have fanned out there.
_SHARES = (0.7, 0.5, 0.85, 0.3, 0.15)
_SAMPLES = 30


def place_labels(shapes: list[tuple[Route, list[Curve]]]) -> list[tuple[Line, str, Bbox]]:
    """A label that cannot help covering another line names the ends of its own."""
    labelled = [(route.line, shape[-2]) for route, shape in shapes if route.line.label]
    if not labelled:
        return []
    traces = {
        curve: [point_on(curve, step / _SAMPLES) for step in range(_SAMPLES + 1)]
        for _, shape in shapes
        for curve in shape[1::2]  # the bends
    }
    # By the height at which they end, which is that of a row.
    rows: dict[float, list[XY]] = defaultdict(list)
    for curve, trace in traces.items():
        rows[curve[3][1]] += trace
    points = {height: np.array(row) for height, row in rows.items()}
    placed: list[tuple[Line, str, Bbox]] = []
    taken = np.empty((len(labelled), 4))
    for line, own in labelled:
        for text in (line.label, f"{line.start.name}-{line.end.name}\n{line.label}"):
            spots = [_box(text, *point_on(own, share)) for share in _SHARES]
            covered = [
                (
                    _overlaps(spot, taken[: len(placed)]),
                    _within(spot, points[own[3][1]]) - _within(spot, np.array(traces[own])),
                )
                for spot in spots
            ]
            if min(covered)[1] == 0:
                break
        best = spots[covered.index(min(covered))]
        taken[len(placed)] = best.extents
        placed.append((line, text, best))
    return placed


def _overlaps(spot: Bbox, boxes: NDArray[np.float64]) -> int:
    x0, y0, x1, y1 = boxes.T
    return int(np.count_nonzero((x0 < spot.x1) & (spot.x0 < x1) & (y0 < spot.y1) & (spot.y0 < y1)))


def _within(spot: Bbox, points: NDArray[np.float64]) -> int:
    x, y = points.T
    return int(np.count_nonzero((spot.x0 < x) & (x < spot.x1) & (spot.y0 < y) & (y < spot.y1)))


def _box(text: str, x: float, y: float) -> Bbox:
    lines = text.split("\n")
    width, height = text_width(*lines) + 2, LINE * len(lines)
    return Bbox.from_bounds(x - width / 2, y - height / 2, width, height)
