"""The experiment's rows, its terminal table, and its figure."""

import statistics
from dataclasses import asdict
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from passgate.lab.experiments.handshake_flood.scenario import Arm, Defence, FloodScenario
from passgate.lab.results import Summary
from passgate.lan.counterflood import settings_text

COLUMNS = ("defence", "client", "request_seconds", "handshake_seconds", "stalled")

STYLES: dict[Defence, dict[str, Any]] = {
    Defence.NONE: {"color": "#D55E00", "linestyle": "-."},
    Defence.RANDOM: {"color": "#555555", "linestyle": ":"},
    Defence.COUNTER_FLOODING: {"color": "#0072B2"},
    Defence.PUZZLES: {"color": "#009E73", "linestyle": "--"},
}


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
    drawing = Figure(figsize=(9, 4.8), layout="constrained")
    requests, whole = drawing.subplots(1, 2, sharey=True)
    for arm in arms:
        checked = sorted(it.checked for it in arm.judged if it.checked is not None)
        _curve(requests, arm, checked, scenario.deadline)
        label = f"{arm.title}: {len(arm.times)} of {len(arm.judged)} succeed"
        _curve(whole, arm, arm.times, scenario.deadline, label)
    _frame(requests, "The victim has checked the request", scenario.bound, "p + 2t", scenario.deadline)
    _frame(whole, "The handshake is complete", 2 * scenario.bound, "2 (p + 2t)", scenario.deadline)
    requests.set(ylabel="Honest handshakes", ylim=(-0.02, 1.03))
    requests.yaxis.set_major_formatter(PercentFormatter(1))
    drawing.legend(loc="outside lower center", ncols=2, frameon=False)
    drawing.suptitle(
        f"{scenario.forgeries_per_second:,.0f} forged handshakes a second, at a host that checks "
        f"{scenario.checks_per_second} ({engine} engine)"
    )
    return drawing


def _curve(axes: Axes, arm: Arm, times: list[float], end: float, label: str | None = None) -> None:
    shares = [count / max(1, len(arm.judged)) for count in range(len(times) + 1)]
    moments = [1000 * moment for moment in (0, *times, max([end, *times]))]
    axes.step(moments, [*shares, shares[-1]], where="post", label=label, linewidth=1.8, **STYLES[arm.defence])


def _frame(axes: Axes, title: str, bound: float, name: str, end: float) -> None:
    axes.axvline(1000 * bound, color="black", linewidth=0.8)
    axes.annotate(
        f"{name}\n= {1000 * bound:.0f} ms", (1000 * bound, 0.55), (5, 0), textcoords="offset points"
    )
    axes.set(title=title, xlabel="Time since the first request (ms)", xlim=(0, 1000 * end))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
