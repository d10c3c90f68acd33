"""The shape of each line. Lines bend only between rows, so that none passes behind a card."""

from passgate.lab.drawing.graph import PORT_SPREAD, ROUTER_HEIGHT, Kind, Router
from passgate.lab.drawing.placement import Placement, Route

XY = tuple[float, float]
Curve = tuple[XY, XY, XY, XY]  # a cubic Bezier curve

_PORTS = {Kind.EXCHANGE: -PORT_SPREAD, Kind.TRANSIT: 0.0, Kind.PEERING: PORT_SPREAD}


def curves(route: Route, placement: Placement) -> list[Curve]:
    """From the upper end to the lower. The last but one is the bend that is this line's alone."""
    upper, lower = route.upper, route.lower
    port = _PORTS[route.line.kind]
    end = (lower.x + port, lower.card.y - ROUTER_HEIGHT / 2)
    entry = (end[0], placement.bands[lower.card.row][0])
    if upper.card.row == lower.card.row:
        left, right = sorted((upper, lower), key=lambda router: router.x)
        if not route.line.label and _face_each_other(left, right, placement):
            return [_straight((left.x, end[1] + ROUTER_HEIGHT / 2), (right.x, end[1] + ROUTER_HEIGHT / 2))]
        leaving = (upper.x + port, entry[1])
        rise = entry[1] - min(24 + (right.x - left.x) / 14, 120)
        arch = (leaving, (leaving[0], rise), (entry[0], rise), entry)
        return [_straight((leaving[0], end[1]), leaving), arch, _straight(entry, end)]

    at = (upper.x + port, placement.bands[upper.card.row][1])
    found = [_straight((at[0], upper.card.y + ROUTER_HEIGHT / 2), at)]
    for lane in route.lanes:
        top, bottom = ((lane.x, y) for y in placement.bands[lane.row])
        found += [_bend(at, top), _straight(top, bottom)]
        at = bottom
    return [*found, _bend(at, entry), _straight(entry, end)]


def point_on(curve: Curve, share: float) -> XY:
    rest = 1 - share
    weights = (rest**3, 3 * rest**2 * share, 3 * rest * share**2, share**3)
    x, y = (
        sum(weight * point[axis] for weight, point in zip(weights, curve, strict=True)) for axis in (0, 1)
    )
    return x, y


def _face_each_other(left: Router, right: Router, placement: Placement) -> bool:
    row = placement.rows[left.card.row]
    next_door = row.index(right.card) == row.index(left.card) + 1
    return next_door and left is left.card.routers[-1] and right is right.card.routers[0]


def _straight(start: XY, end: XY) -> Curve:
    return start, start, end, end


def _bend(start: XY, end: XY) -> Curve:
    pull = 0.45 * (end[1] - start[1])
    return start, (start[0], start[1] + pull), (end[0], end[1] - pull), end
