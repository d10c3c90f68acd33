"""Paints a placed topology with Matplotlib. One unit of the axes is one point."""

import math
from collections import Counter
from typing import Any, BinaryIO

import matplotlib
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from passgate.lab.drawing.curves import XY, Curve, curves, point_on
from passgate.lab.drawing.graph import (
    FONT_SIZE,
    HOST_DROP,
    LINE,
    PADDING,
    ROUTER_HEIGHT,
    Card,
    Kind,
    Router,
    cards_and_lines,
    text_width,
)
from passgate.lab.drawing.labels import place_labels
from passgate.lab.drawing.placement import Placement, Route, place
from passgate.lab.topology import Topology

_MARGIN = 14.0
_KEY_HEIGHT = 30.0
_INK = "#222222"
# The colours are safe for colour-blind readers, and dashes and darkness tell all apart in grey too.
_LINES: dict[Kind, dict[str, Any]] = {
    Kind.TRANSIT: {"edgecolor": "#444444", "linestyle": "solid"},
    Kind.PEERING: {"edgecolor": "#D55E00", "linestyle": (0, (4, 2))},
    Kind.EXCHANGE: {"edgecolor": "#009E73", "linestyle": (0, (1, 1.2))},
}
# The card's fill, its outline, the routers' fill, and their text.
_UPGRADED = ("#DCEEF9", "#0072B2", "#0072B2", "white")
_LEGACY = ("#F4F4F4", "#999999", "white", _INK)
_EXCHANGE = ("#DDF3EB", "#009E73", "#007A59", "white")
_CARDS, _LINKS, _NODES, _TEXT = range(4)

_SETTINGS: dict[Any, Any] = {
    "font.family": "monospace",
    "font.monospace": ["DejaVu Sans Mono"],
    "font.size": FONT_SIZE,
    # Names stay text, which can be searched and edited.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "passgate",
}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DPI, _MOST_PIXELS, _LONGEST_SIDE = 170, 25e6, 32000


def save(topology: Topology, stream: BinaryIO, image_format: str) -> None:
    """The same topology gives the same bytes, whatever the user's Matplotlib settings."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        figure = paint(topology)
        width, height = figure.get_size_inches()
        dpi = min(_DPI, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
        figure.savefig(stream, format=image_format, dpi=dpi, metadata=_NO_DATE.get(image_format))


def paint(topology: Topology) -> Figure:
    cards, lines = cards_and_lines(topology)
    placement = place(cards, lines)
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    _paint_cards(axes, cards)
    shapes = [(route, curves(route, placement)) for route in placement.routes]
    _paint_lines(axes, shapes)
    labels = _paint_labels(axes, shapes)

    bottom = placement.bands[-1][1] + _KEY_HEIGHT
    key_width = _paint_key(axes, placement, bottom - LINE / 2)
    highest = min(
        [placement.bands[0][0], *(point_on(it, 0.5)[1] for _, shape in shapes for it in shape[1:2])]
    )
    whole = Bbox.union([Bbox([[0, highest], [max(placement.width, key_width), bottom]]), *labels]).padded(
        _MARGIN
    )
    axes.set(xlim=(whole.x0, whole.x1), ylim=(whole.y1, whole.y0))
    figure.set_size_inches(whole.width / 72, whole.height / 72)
    return figure


def _box(left: float, top: float, width: float, height: float, fill: str, outline: str) -> FancyBboxPatch:
    style = "round,pad=0,rounding_size=3"
    return FancyBboxPatch((left, top), width, height, style, facecolor=fill, edgecolor=outline, linewidth=0.8)


def _stroke(shape: list[Curve], **style: Any) -> PathPatch:
    vertices: list[XY] = []
    codes = []
    for curve in shape:
        if not vertices or vertices[-1] != curve[0]:
            vertices.append(curve[0])
            codes.append(Path.MOVETO)
        vertices += curve[1:]
        codes += [Path.CURVE4] * 3
    return PathPatch(Path(vertices, codes), fill=False, **style)


def _wire(start: XY, end: XY, colour: str, width: float) -> PathPatch:
    return PathPatch(Path([start, end]), fill=False, edgecolor=colour, linewidth=width)


def _write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    usual: dict[str, Any] = {"ha": "center", "va": "center_baseline", "color": _INK, "zorder": _TEXT}
    axes.text(x, y, text, **usual | style)


def _colours(card: Card) -> tuple[str, str, str, str]:
    return _EXCHANGE if card.is_exchange else _UPGRADED if card.upgraded else _LEGACY


def _paint_cards(axes: Axes, cards: list[Card]) -> None:
    under: list[Any] = []
    over: list[Any] = []
    for card in cards:
        fill, outline, router_fill, router_ink = _colours(card)
        top = card.y - card.above
        under.append(_box(card.left, top, card.width, card.above + card.below, fill, outline))
        under.append(_wire((card.routers[0].x, card.y), (card.routers[-1].x, card.y), outline, 2))
        for number, text in enumerate(card.heading):
            y = top + PADDING / 2 + LINE * (number + 0.5)
            _write(axes, card.left + PADDING, y, text, ha="left", weight="normal" if number else "bold")
        for router in card.routers:
            corner = (router.x - router.width / 2, card.y - ROUTER_HEIGHT / 2)
            over.append(_box(*corner, router.width, ROUTER_HEIGHT, router_fill, outline))
            _write(axes, router.x, card.y, router.name, color=router_ink, weight="bold")
            if router.hosts:
                under += _paint_hosts(axes, router, outline)
    axes.add_collection(PatchCollection(under, match_original=True, zorder=_CARDS))
    axes.add_collection(PatchCollection(over, match_original=True, zorder=_NODES))


def _paint_hosts(axes: Axes, router: Router, colour: str) -> list[Any]:
    left, top = router.x + router.hosts_left, router.card.y + ROUTER_HEIGHT / 2 + HOST_DROP
    middle = left + router.hosts_width / 2
    for number, text in enumerate(router.hosts):
        _write(axes, middle, top + 1 + LINE * (number + 0.5), text, style="italic")
    joint = min(middle, router.x + router.width / 2 - 2)
    return [
        _wire((joint, router.card.y), (joint, top), colour, 0.8),
        _box(left, top, router.hosts_width, LINE * len(router.hosts) + 2, "white", "#BBBBBB"),
    ]


def _arrowhead(tip: XY, direction: int) -> Polygon:
    x, y = tip
    corners = [tip, (x - 2.4, y - 6 * direction), (x + 2.4, y - 6 * direction)]
    return Polygon(corners, color=_LINES[Kind.TRANSIT]["edgecolor"], linewidth=0)


def _paint_lines(axes: Axes, shapes: list[tuple[Route, list[Curve]]]) -> None:
    counts = Counter(route.line.kind for route, _ in shapes)
    drawn: set[tuple[Kind, Curve]] = set()
    strokes: list[Any] = []
    tips: dict[tuple[XY, int], None] = {}
    for route, shape in sorted(shapes, key=lambda it: it[0].line.kind is Kind.TRANSIT):
        kind = route.line.kind
        # A trunk is drawn once, or its dashes would fill in. The more lines of a kind, the fainter each.
        fresh = [curve for curve in shape if (kind, curve) not in drawn]
        drawn.update((kind, curve) for curve in fresh)
        weight = min(1.0, max(0.2, (15 if kind is Kind.TRANSIT else 9) / math.sqrt(counts[kind])))
        strokes.append(_stroke(fresh, linewidth=0.4 + 0.7 * weight, alpha=weight, **_LINES[kind]))
        if kind is Kind.TRANSIT:
            tips[(shape[-1][-1], 1) if route.line.end is route.lower else (shape[0][0], -1)] = None
    strokes += [_arrowhead(*tip) for tip in tips]
    if strokes:
        axes.add_collection(PatchCollection(strokes, match_original=True, zorder=_LINKS))


def _paint_labels(axes: Axes, shapes: list[tuple[Route, list[Curve]]]) -> list[Bbox]:
    backing = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.9}
    labels = place_labels(shapes)
    for line, text, box in labels:
        x, y = box.get_points().mean(axis=0)
        _write(axes, x, y, text, va="center", color=_LINES[line.kind]["edgecolor"], bbox=backing)
    return [box for _, _, box in labels]


def _paint_key(axes: Axes, placement: Placement, y: float) -> float:
    """Explains only what the picture has. Returns its width."""
    cards = [card for row in placement.rows for card in row if not card.is_exchange]
    entries: list[tuple[str, Any]] = [
        (name, colours[2:0:-1])
        for name, colours in (("upgraded router", _UPGRADED), ("legacy router", _LEGACY))
        if any(_colours(card) is colours for card in cards)
    ]
    entries += [(kind, None) for kind in Kind if any(it.line.kind is kind for it in placement.routes)]
    x = 0.0
    for name, colours in entries:
        if colours:
            axes.add_artist(_box(x, y - 4, 18, 8, *colours))
        else:
            axes.add_artist(_stroke([((x, y), (x, y), (x + 18, y), (x + 18, y))], **_LINES[Kind(name)]))
        _write(axes, x + 22, y, name, ha="left")
        x += 22 + text_width(name) + 14
    if any(router.hosts for card in cards for router in card.routers):
        axes.add_artist(_box(x, y - 6, text_width("hosts") + PADDING, 12, "white", "#BBBBBB"))
        _write(axes, x + PADDING / 2, y, "hosts", ha="left", style="italic")
        x += text_width("hosts") + PADDING
    return x
