"""Places the cards of each row so that lines are short, and keeps a gap for each line that crosses a row.

This is the layered method of "Methods for Visual Understanding of Hierarchical System Structures".
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from passgate.lab.drawing.graph import Card, Kind, Line, Router
from passgate.lab.drawing.rows import assign_rows

_CARD_GAP = 22.0
_LANE_GAP = 5.0
_LEAST_ROW_GAP, _LARGEST_ROW_GAP = 44.0, 130.0
_SWEEPS = 12


@dataclass(eq=False)
class Lane:
    """Where lines cross a row. Those of one kind from one router share it, like branches of a trunk."""

    row: int
    x: float = 0.0
    width: float = 0.0


Item = Card | Lane
Point = Router | Lane


@dataclass(frozen=True)
class Route:
    line: Line
    upper: Router
    lanes: list[Lane]
    lower: Router


@dataclass(frozen=True)
class Placement:
    rows: list[list[Card]]  # each from left to right
    bands: list[tuple[float, float]]  # each row's top and bottom
    routes: list[Route]
    width: float


def place(cards: list[Card], lines: list[Line]) -> Placement:
    card_rows = assign_rows(cards, lines)
    routes = _routes(lines)
    rows: list[list[Item]] = [list(row) for row in card_rows]
    for lane in dict.fromkeys(lane for route in routes for lane in route.lanes):
        rows[lane.row].append(lane)
    steps = list(dict.fromkeys(step for it in routes for step in _steps(it)))
    for card in cards:
        card.measure()
    _arrange(rows, steps)
    _turn_routers_to_their_lines(cards, steps)
    _arrange(rows, steps)

    items = list(itertools.chain(*rows))
    left = min(item.x - item.width / 2 for item in items)
    for item in items:
        item.x -= left
    width = max(item.x + item.width / 2 for item in items)
    card_rows = [sorted(row, key=lambda card: card.x) for row in card_rows]
    return Placement(card_rows, _stack(card_rows, steps), routes, width)


def _routes(lines: list[Line]) -> list[Route]:
    trunks: dict[tuple[Router, Kind, bool, int], Lane] = {}
    routes = []
    for line in lines:
        upper, lower = sorted((line.start, line.end), key=lambda router: router.card.row)
        upper.sends_down |= upper.card.row < lower.card.row
        crossed = range(upper.card.row + 1, lower.card.row)
        climbs = line.kind is Kind.TRANSIT and upper is line.end
        lanes = [trunks.setdefault((upper, line.kind, climbs, row), Lane(row)) for row in crossed]
        routes.append(Route(line, upper, lanes, lower))
    return routes


def _steps(route: Route) -> list[tuple[Point, Point]]:
    points: list[Point] = [route.upper, *route.lanes, route.lower]
    return list(itertools.pairwise(points))


def _item(point: Point) -> Item:
    return point.card if isinstance(point, Router) else point


def _arrange(rows: list[list[Item]], steps: list[tuple[Point, Point]]) -> None:
    """Sweeps down and up, moving each item towards those that it is linked to, and keeps the best sweep."""
    pulls: dict[Item, list[tuple[Point, Point]]] = defaultdict(list)
    for one, other in steps:
        pulls[_item(one)].append((one, other))
        pulls[_item(other)].append((other, one))

    def pull(item: Item, facing: int) -> tuple[float, float]:
        """The middle of its lines' near ends, and of their far ends.

        Only the rows that the sweep has passed pull, or with `facing` 0 all of them.
        """
        pairs = [it for it in pulls[item] if not facing or (_item(it[1]).row - item.row) * facing < 0]
        ends = [(own.x, far.x) for own, far in pairs] or [(item.x, item.x)]
        return fmean([near for near, _ in ends]), fmean([far for _, far in ends])

    def positions() -> tuple[float, dict[Item, float]]:
        return sum(abs(one.x - other.x) for one, other in steps), {it: it.x for row in rows for it in row}

    for row in rows:
        _pack(row, [item.x for item in row])
    best = positions()
    for facing in [1, -1] * (_SWEEPS // 2) + [0] * _SWEEPS:
        for row in rows[:: facing or 1]:
            ends = {item: pull(item, facing) for item in row}
            # Half-way there, or two linked cards of one row would change places for ever.
            _sort(row, {item: far if facing else (near + far) / 2 for item, (near, far) in ends.items()})
            _pack(row, [item.x + ends[item][1] - ends[item][0] for item in row])
        best = min(best, positions(), key=lambda it: it[0])
    for row in rows:
        for item in row:
            item.x = best[1][item]
        row.sort(key=lambda item: item.x)


def _sort(row: list[Item], keys: dict[Item, float]) -> None:
    """Siblings keep their order, and stand on both sides of the trunk that they hang from."""
    ties: dict[float, list[Item]] = defaultdict(list)
    for item in row:
        ties[round(keys[item], 3)].append(item)
    row.clear()
    for _, tied in sorted(ties.items()):
        cards = [item for item in tied if isinstance(item, Card)]
        half = (len(cards) + 1) // 2
        row += [*cards[:half], *(item for item in tied if isinstance(item, Lane)), *cards[half:]]


def _pack(row: list[Item], wishes: list[float]) -> None:
    """As near to the wishes as order and gaps allow: neighbours that would overlap move as one block."""
    offsets = [0.0]
    for left, right in itertools.pairwise(row):
        lanes = isinstance(left, Lane) + isinstance(right, Lane)
        offsets.append(
            offsets[-1] + (left.width + right.width) / 2 + (_CARD_GAP, _CARD_GAP / 2, _LANE_GAP)[lanes]
        )
    blocks: list[tuple[float, int]] = []  # where each would have the row start, and its number of items
    for wish, offset in zip(wishes, offsets, strict=True):
        start, count = wish - offset, 1
        while blocks and blocks[-1][0] > start:
            earlier, more = blocks.pop()
            start, count = (start * count + earlier * more) / (count + more), count + more
        blocks.append((start, count))
    starts = [start for start, count in blocks for _ in range(count)]
    for item, start, offset in zip(row, starts, offsets, strict=True):
        item.x = start + offset


def _turn_routers_to_their_lines(cards: list[Card], steps: list[tuple[Point, Point]]) -> None:
    towards: dict[Point, list[float]] = defaultdict(list)
    for one, other in steps:
        towards[one].append(other.x)
        towards[other].append(one.x)
    for card in cards:
        sides = {router: fmean(towards[router] or [card.x]) for router in card.routers}
        card.routers.sort(key=sides.__getitem__)
        card.measure()


def _stack(rows: list[list[Card]], steps: list[tuple[Point, Point]]) -> list[tuple[float, float]]:
    """The gap above a row grows with the reach of the lines in it, which would otherwise lie flat."""
    reach = [0.0] * len(rows)
    for upper, lower in steps:
        reach[_item(lower).row] = max(reach[_item(lower).row], abs(upper.x - lower.x))
    bands, bottom = [], 0.0
    for number, row in enumerate(rows):
        top = bottom + min(_LEAST_ROW_GAP + reach[number] / 14, _LARGEST_ROW_GAP)
        y = top + max(card.above for card in row)
        bottom = y + max(card.below for card in row)
        bands.append((top, bottom))
        for card in row:
            card.y = y
    return bands
