"""The three questions, side by side."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from passgate.errors import printable
from passgate.lab.experiments.bottlenecks import report
from passgate.lab.experiments.bottlenecks.measure import Findings

_GREY, _BLUE, _ORANGE = "#555555", "#0072B2", "#D55E00"
_NAMED = 25  # the most rows that get a label


def figure(found: Findings, source: str) -> Figure:
    drawing = Figure(figsize=(13.5, 5.6), layout="constrained")
    links, routers, deployments = drawing.subplots(1, 3)
    rows, unit = report.rows(found), "routers" if found.traced else "ASes"
    _links(links, rows)
    _routers(routers, rows, unit, found)
    _deployments(deployments, found, unit)
    for axes in links, routers, deployments:
        axes.grid(alpha=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False)
    target = f"AS{found.target[0]}" if len(found.target) == 1 else f"{len(found.target)} ASes"
    drawing.suptitle(
        f"{found.paths.routes:,} routes into {target}, from {printable(source)}", parse_math=False
    )
    return drawing


def _links(axes: Axes, rows: list[dict[str, Any]]) -> None:
    ranks = [row["rank"] for row in rows]
    axes.barh(ranks, [row["share"] for row in rows], color="#56B4E9", label="on this link")
    covered = [row["covered_share"] for row in rows]
    axes.plot(covered, ranks, ".-", color=_GREY, clip_on=False, label="on this link or one above")
    _name_rows(axes, 1, [f"{row['from']} → {row['to']}" for row in rows])
    axes.set(title="Which links carry most routes", xlabel="Share of the routes", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _routers(axes: Axes, rows: list[dict[str, Any]], unit: str, found: Findings) -> None:
    for key, shift, color in ("inbound", -0.2, _BLUE), ("outbound", 0.2, _ORANGE):
        if key == "inbound" or len(found.paths.outbound):
            places, counts = [row["rank"] + shift for row in rows], [row[f"{key}_routers"] for row in rows]
            axes.barh(places, counts, 0.4, color=color, label=f"this link, by {key} replay")
    so_far = [row["routers_so_far"] for row in rows]
    axes.plot(so_far, [row["rank"] for row in rows], ".-", color=_GREY, label="this link or one above")
    _name_rows(axes, 1, [str(row["rank"]) for row in rows])
    axes.set(title=f"How many {unit} could flood them", xlabel=f"Number of {unit}", ylabel="The link's rank")
    axes.set_xlim(0, 1.05 * max(so_far[-1], 1))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _deployments(axes: Axes, found: Findings, unit: str) -> None:
    left = found.plan.left
    for key, name, line, color in (
        ("inbound_openings", "inbound openings", "o-", _BLUE),
        ("inbound_routers", f"{unit} able inbound", "s--", _BLUE),
        ("outbound_openings", "outbound openings", "o-", _ORANGE),
        ("outbound_routers", f"{unit} able outbound", "s--", _ORANGE),
    ):
        counts = [getattr(step, key) for step in left]
        if counts[0]:
            shares, label = [count / counts[0] for count in counts], f"{name}: {counts[0]:,} → {counts[-1]:,}"
            axes.plot(shares, range(len(left)), line, color=color, label=label, markersize=4, clip_on=False)
    if not left[0].openings:
        axes.plot([], [], " ", label="there is no opening to close")
    _name_rows(axes, 0, ["none", *(f"+ AS{asn}" for asn in found.plan.ases)])
    axes.set(title="What deployments of suppression leave", xlabel="Share that is left", xlim=(0, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _name_rows(axes: Axes, first: int, names: list[str]) -> None:
    if len(names) <= _NAMED:
        axes.set_yticks(range(first, first + len(names)), names, size=6 if max(map(len, names)) > 40 else 8)
    axes.set_ylim(first + len(names) - 0.4, first - 0.6)
