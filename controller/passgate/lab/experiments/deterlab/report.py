"""The experiment's rows, its terminal table, and the paper's Figure 9."""

from dataclasses import asdict
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator

from passgate.lab.experiments.deterlab.scenario import LEGACY_HOSTS, UPGRADED_HOST, DeterlabScenario, Series
from passgate.lab.results import Summary

COLUMNS = ("defence", "attack_percent", "host", "transfers", "completed", "mean_seconds")
GROUPS = {"U1": [UPGRADED_HOST], "U2..U9": LEGACY_HOSTS}
DEFENCES = {"passport": "with Passport", "none": "without"}

# Three of the lines nearly coincide, so they differ in marker and dash as well as in colour.
STYLES: dict[tuple[str, str], dict[str, Any]] = {
    ("passport", "U1"): {"color": "#0072B2", "marker": "o", "linewidth": 2.5, "zorder": 3},
    ("passport", "U2..U9"): {"color": "#D55E00", "marker": "s", "markersize": 5},
    ("none", "U1"): {"color": "#0072B2", "marker": "o", "linestyle": "--", "markerfacecolor": "none"},
    ("none", "U2..U9"): {"color": "#555555", "marker": "x", "linestyle": ":"},
}


def rows(results: list[Series]) -> list[dict[str, object]]:
    return [
        {
            "defence": series.defence,
            "attack_percent": point.attack_percent,
            "host": host,
            "transfers": transfers.count,
            "completed": transfers.completed,
            "mean_seconds": f"{transfers.mean_seconds:.4f}",
        }
        for series in results
        for point in series.points
        for host, transfers in point.transfers.items()
    ]


def measurements(results: list[Series]) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {
        series.defence: {
            "calibration_load": round(series.calibration_load, 4),
            "points": [
                {
                    name: round(value, 4) if isinstance(value, float) else value
                    for name, value in asdict(point).items()
                    if name != "transfers"
                }
                for point in series.points
            ],
        }
        for series in results
    }


def summary(results: list[Series]) -> Summary:
    header = ["Defence", "Attack", "U1 done", "U1 mean", "U2..9 done", "U2..9 mean", "D0 drops"]
    lines = [
        [
            series.defence,
            f"{point.attack_percent}%",
            *(
                cell
                for hosts in GROUPS.values()
                for cell in (f"{point.completion(hosts):.0%}", f"{point.mean_seconds(hosts):.3f} s")
            ),
            str(point.d0_reasons.get("unstamped", 0)),
        ]
        for series in results
        for point in series.points
    ]
    return Summary("File transfers to the victim during a reflector attack", header, lines)


def figure(results: list[Series], scenario: DeterlabScenario, engine: str) -> Figure:
    drawing = Figure(figsize=(9, 4.2), layout="constrained")
    seconds, completion = drawing.subplots(1, 2, sharex=True)
    for series in results:
        percents = [point.attack_percent for point in series.points]
        for group, hosts in GROUPS.items():
            style = STYLES[series.defence, group]
            label = f"{group}, {DEFENCES[series.defence]}"
            seconds.plot(
                percents, [point.mean_seconds(hosts) for point in series.points], label=label, **style
            )
            completion.plot(percents, [point.completion(hosts) for point in series.points], **style)

    abort = scenario.abort_seconds
    seconds.set(yscale="log", ylabel="Mean transfer time (s)")
    seconds.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    seconds.set_title(f"An aborted transfer counts as {abort:g} s", size=10)
    completion.set(ylim=(-0.04, 1.04), ylabel="Fraction of transfers completed")
    completion.set_title("U1's AS is upgraded; those of U2..U9 are not", size=10)
    for axes in (seconds, completion):
        axes.set_xlabel("Attack rate (% of the bottleneck)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    drawing.legend(loc="outside lower center", ncols=len(STYLES), frameon=False)
    drawing.suptitle(
        f"{scenario.file_bytes / 1000:g} KB transfers under a {scenario.amplification}x reflector attack "
        f"({scenario.bottleneck / 1e6:g} Mbit/s bottleneck, {engine} engine)"
    )
    return drawing
