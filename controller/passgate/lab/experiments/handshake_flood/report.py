"""The experiment's rows, its terminal table, and its figure."""

import statistics
from dataclasses import asdict
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passgate.lab.experiments.handshake_flood.scenario import Arm, Defence, FloodScenario
from passgate.lab.results import Summary
from passgate.lan.counterflood import settings_text

COLUMNS = ("defence", "client", "request_seconds", "handshake_seconds", "stalled")

COLOURS = {
    Defence.NONE: "#D55E00",
    Defence.RANDOM: "#555555",
    Defence.COUNTER_FLOODING: "#0072B2",
    Defence.PUZZLES: "#009E73",
}
# The column of those that never got through, and the axis's end, in multiples of the deadline.
_NEVER_AT, _RIGHT_AT = 1.15, 1.24


def rows(arms: list[Arm]) -> list[dict[str, object]]:
    """A time is empty where it never happened."""
    return [
        dict(
            zip(
                COLUMNS,
                (arm.defence, it.client, _cell(it.checked), _cell(it.seconds), int(it.stalled)),
                strict=True,
            )
        )
        for arm in arms
        for it in arm.handshakes
    ]


def _cell(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.4f}"


def measurements(arms: list[Arm], scenario: FloodScenario) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {
        "counter_flooding": settings_text(scenario.plan.settings()),
        "delay_bound": scenario.bound,
        "arms": [
            asdict(arm) | {"handshakes": len(arm.handshakes), "succeeded": arm.succeeded} for arm in arms
        ],
    }


def summary(arms: list[Arm], scenario: FloodScenario) -> Summary:
    header = ["Defence", "Succeed", "In bound", "Median", "Longest", "Checks/s"]
    lines = [
        [
            arm.title,
            f"{len(arm.times)} of {len(arm.judged)}",
            f"{arm.share_within(2 * scenario.bound):.0%}",
            *(f"{pick(arm.times) * 1000:.0f} ms" if arm.times else "" for pick in (statistics.median, max)),
            f"{arm.checks_per_second:.0f}",
        ]
        for arm in arms
    ]
    return Summary("Honest handshakes under a flood of forged ones", header, lines)


def figure(arms: list[Arm], scenario: FloodScenario, engine: str) -> Figure:
    """A row for each defence, and in it a dot for each handshake."""
    drawing = Figure(figsize=(10, 4.4), layout="constrained")
    requests, whole = drawing.subplots(1, 2, sharey=True)
    for row, arm in enumerate(arms):
        _dots(requests, row, arm, [it.checked for it in arm.judged], scenario.deadline)
        _dots(whole, row, arm, [it.seconds for it in arm.judged], scenario.deadline)
    _frame(requests, "Until the victim has checked the request", scenario.bound, "p + 2t", scenario.deadline)
    _frame(whole, "Until the handshake is complete", 2 * scenario.bound, "2 (p + 2t)", scenario.deadline)
    labels = [f"{arm.title}\n{len(arm.times)} of {len(arm.judged)} succeed" for arm in arms]
    requests.set_yticks(range(len(arms)), labels)
    requests.set_ylim(len(arms) - 0.5, -0.9)
    drawing.suptitle(
        f"Honest handshakes among {scenario.forgeries_per_second:,.0f} forged ones a second, at a host that "
        f"checks {scenario.checks_per_second} ({engine} engine)"
    )
    return drawing


def _dots(axes: Axes, row: int, arm: Arm, times: list[float | None], end: float) -> None:
    """From top to bottom in the order in which they were made, so that equal times do not hide each other."""
    heights = [row + 0.6 * ((index + 0.5) / len(times) - 0.5) for index in range(len(times))]
    dots = [(1000 * time, height) for time, height in zip(times, heights, strict=True) if time is not None]
    colour = COLOURS[arm.defence]
    style: dict[str, Any] = {"color": colour, "markersize": 4.5, "alpha": 0.75, "clip_on": False, "zorder": 3}
    axes.plot([x for x, _ in dots], [y for _, y in dots], "o", **style)
    never = len(times) - len(dots)
    weight = "bold" if never else "normal"
    axes.text(1000 * end * _NEVER_AT, row, str(never), color=colour, weight=weight, ha="center", va="center")


def _frame(axes: Axes, title: str, bound: float, name: str, end: float) -> None:
    axes.axvline(1000 * bound, color="black", linewidth=0.8, linestyle="--")
    axes.annotate(
        f"bound: {name} = {1000 * bound:.0f} ms",
        (1000 * bound, -0.65),
        ha="center",
        va="center",
        size="small",
        backgroundcolor="white",
    )
    axes.axvspan(1000 * end * (2 * _NEVER_AT - _RIGHT_AT), 1000 * end * _RIGHT_AT, color="#EEEEEE")
    ticks = [250 * end * quarter for quarter in range(5)]
    axes.set_xticks([*ticks, 1000 * end * _NEVER_AT], [*(f"{tick:.0f}" for tick in ticks), "never"])
    axes.set(title=title, xlabel="Time since the first request (ms)", xlim=(0, 1000 * end * _RIGHT_AT))
    axes.hlines([row + 0.5 for row in range(len(Defence) - 1)], *axes.get_xlim(), "#CCCCCC", linewidth=0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
