"""Finds a spot on its line for each label."""

from matplotlib.transforms import Bbox

from passgate.lab.drawing.curves import Curve, point_on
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
    placed: list[tuple[Line, str, Bbox]] = []
    taken: list[Bbox] = []
    for line, own in labelled:
        others = [
            point
            for curve, trace in traces.items()
            if curve != own and curve[3][1] == own[3][1]
            for point in trace
        ]
        for text in (line.label, f"{line.start.name}-{line.end.name}\n{line.label}"):
            spots = [_box(text, *point_on(own, share)) for share in _SHARES]
            covered = [(spot.count_overlaps(taken), spot.count_contains(others)) for spot in spots]
            if min(covered)[1] == 0:
                break
        taken.append(spots[covered.index(min(covered))])
        placed.append((line, text, taken[-1]))
    return placed


def _box(text: str, x: float, y: float) -> Bbox:
    lines = text.split("\n")
    width, height = text_width(*lines) + 2, LINE * len(lines)
    return Bbox.from_bounds(x - width / 2, y - height / 2, width, height)
