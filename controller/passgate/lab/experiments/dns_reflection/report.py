"""The experiment's rows, its terminal table and its figure."""

import math
from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from passgate.lab.experiments.dns_reflection.scenario import ARMS, Burst, DnsScenario, Packets, Trial
from passgate.lab.results import Summary

COLUMNS = ("guard", "second", "attacker_bytes", "victim_bytes", "honest_queries", "honest_answers")
STEPS_PER_SECOND = 2
COLOURS = {"open": "#D55E00", "guarded": "#0072B2"}
GREY = "#555555"


def rows(trials: list[Trial]) -> list[dict[str, object]]:
    found = []
    for trial in trials:
        columns = (
            _by_step(burst.sent for burst in trial.bursts),
            _by_step(burst.received for burst in trial.bursts),
            _by_step([[(second, 1) for second, _ in trial.honest]]),
            _by_step([[(second, 1) for second, delay in trial.honest if delay is not None]]),
        )
        for step in range(max(step for column in columns for step in column) + 1):
            values = (int(trial.arm == "guarded"), step / STEPS_PER_SECOND, *(it[step] for it in columns))
            found.append(dict[str, object](zip(COLUMNS, values, strict=True)))
    return found


def _by_step(records: Iterable[Packets]) -> Counter[int]:
    totals: Counter[int] = Counter()
    for packets in records:
        for second, size in packets:
            totals[math.floor(second * STEPS_PER_SECOND)] += size
    return totals


def measurements(trials: list[Trial]) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {
        trial.arm: {
            "amplification": round(trial.amplification, 3),
            "kinds": {
                burst.kind: {
                    "queries": len(burst.sent),
                    "attacker_bytes": burst.sent_bytes,
                    "replies": len(burst.received),
                    "victim_bytes": burst.received_bytes,
                }
                for burst in trial.bursts
            },
            "honest_queries": len(trial.honest),
            "honest_answers": len(trial.honest_delays),
            "honest_median_ms": round(1000 * median(trial.honest_delays), 3) if trial.honest_delays else None,
            "read_by_server": trial.read_by_server,
            "passport_verdicts": trial.passport,
            "guard_reasons": trial.guard,
            "stub_counters": trial.stub,
        }
        for trial in trials
    }


def summary(trials: list[Trial]) -> Summary:
    header = ["Guard", "Kind", "Queries", "Bytes sent", "Bytes at the victim", "Amplification"]
    lines = [
        [
            *("on" if trial.arm == "guarded" else "off", burst.kind),
            *(f"{count:,}" for count in (len(burst.sent), burst.sent_bytes, burst.received_bytes)),
            f"{burst.amplification:.2f}x",
        ]
        for trial in trials
        for burst in trial.bursts
    ]
    return Summary("Spoofed queries, with Passport on and NSD's rate limiting off", header, lines)


def figure(trials: list[Trial], scenario: DnsScenario, engine: str) -> Figure:
    drawing = Figure(figsize=(10, 5.6), layout="constrained")
    panels = drawing.subplot_mosaic(
        [["rate", "gain"], ["honest", "gain"]], width_ratios=[3, 2], height_ratios=[3, 2]
    )
    panels["honest"].sharex(panels["rate"])
    _draw_rates(panels["rate"], trials)
    _draw_lookups(panels["honest"], trials)
    _draw_gains(panels["gain"], trials)
    for name in ("rate", "honest"):
        panels[name].set_yscale("log")
        panels[name].yaxis.set_major_formatter("{x:,g}")
        panels[name].tick_params(axis="y", which="minor", labelleft=False)
    panels["honest"].yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    for axes in panels.values():
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    for burst in trials[0].bursts:
        for name in ("rate", "honest"):
            panels[name].axvspan(burst.begin, burst.end, color="black", alpha=0.06, linewidth=0)
        _label(panels["rate"], burst, 0.93, burst.kind, "black")
    drawing.legend(
        *panels["rate"].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    drawing.suptitle(
        f"{scenario.spoofed_per_second} DNS queries a second in a victim's name "
        f"(IPv{scenario.family}, {engine} engine)"
    )
    return drawing


def _label(axes: Axes, burst: Burst, height: float, text: str, colour: str) -> None:
    middle = (burst.begin + burst.end) / 2
    axes.text(middle, height, text, size=9, color=colour, ha="center", transform=axes.get_xaxis_transform())


def _draw_rates(axes: Axes, trials: list[Trial]) -> None:
    def draw(trial: Trial, records: list[Packets], **style: Any) -> None:
        totals, steps = _by_step(records), range(round(trial.seconds * STEPS_PER_SECOND))
        # Between bursts there are only stragglers, which a logarithmic axis would blow up.
        rates = [
            totals[step] * STEPS_PER_SECOND * 8 / 1000
            if totals[step] and any(it.begin <= step / STEPS_PER_SECOND < it.end for it in trial.bursts)
            else math.nan
            for step in steps
        ]
        axes.plot([(step + 0.5) / STEPS_PER_SECOND for step in steps], rates, **style)

    sent = [burst.sent for burst in trials[-1].bursts]
    draw(trials[-1], sent, color=GREY, linestyle=":", label="Sent by the attacker", zorder=3)
    for trial in trials:
        received = [burst.received for burst in trial.bursts]
        draw(trial, received, color=COLOURS[trial.arm], linewidth=2, marker=".", label=ARMS[trial.arm])
        # A logarithmic axis has no place for zero.
        for burst in (burst for burst in trial.bursts if not burst.received):
            _label(axes, burst, 0.04, "nothing", COLOURS[trial.arm])
    axes.set(ylabel="kbit/s", xlim=(0, trials[0].seconds))
    axes.margins(y=0.2)
    axes.set_title("What the attack brings on the victim", size=10)


def _draw_lookups(axes: Axes, trials: list[Trial]) -> None:
    for trial in trials:
        answered = [(second, 1000 * delay) for second, delay in trial.honest if delay is not None]
        axes.scatter([it[0] for it in answered], [it[1] for it in answered], s=4, color=COLOURS[trial.arm])
    unguarded, guarded = (f"{len(trial.honest_delays)} of {len(trial.honest)}" for trial in trials)
    axes.set(ylabel="Delay, ms", xlabel="Seconds")
    axes.margins(y=0.2)
    axes.set_title(
        f"The victim's own lookups: {unguarded} answered directly,\n"
        f"and {guarded} through its stub and the guard",
        size=10,
    )


def _draw_gains(axes: Axes, trials: list[Trial]) -> None:
    for side, trial in zip((-0.2, 0.2), trials, strict=True):
        gains = [*(burst.amplification for burst in trial.bursts), trial.amplification]
        places = [number + side for number in range(len(gains))]
        bars = axes.bar(places, gains, 0.38, color=COLOURS[trial.arm])
        axes.bar_label(bars, [f"{gain:.{0 if gain >= 10 else 2}f}" for gain in gains], size=9, padding=1)
    # Linear up to 1, so that zero has a place.
    axes.set_yscale("symlog", linthresh=1, linscale=0.7)
    axes.set_yticks([0, 0.5, 1, 2, 5, 10, 20, 50, 100])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.axhline(1, color=GREY, linestyle=":")
    kinds = [*(burst.kind for burst in trials[0].bursts), "all"]
    axes.set_xticks(range(len(kinds)), kinds)
    axes.set(xlabel="Kind of spoofed query", ylabel="Bytes at the victim for each byte sent")
    axes.set_title("Amplification (logarithmic above 1)", size=10)
