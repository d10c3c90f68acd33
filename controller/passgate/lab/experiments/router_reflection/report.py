"""The experiment's rows, its terminal table and its figure."""

from dataclasses import asdict
from typing import Any

from matplotlib.figure import Figure

from passgate.lab.experiments.router_reflection.scenario import (
    DEFENCES,
    STEPS_PER_SECOND,
    ReflectionScenario,
    Trial,
)
from passgate.lab.results import Summary

COLUMNS = ("defence", "second", "goodput_bps", "replays_arrived")

# The first two nearly coincide, so they differ in dash and width as well as in colour.
STYLES: dict[str, dict[str, Any]] = {
    "none": {"color": "#555555", "linestyle": ":", "zorder": 4},
    "passport": {"color": "#D55E00", "linewidth": 2},
    "suppression": {"color": "#0072B2", "linewidth": 2.5, "zorder": 3},
}


def rows(trials: list[Trial]) -> list[dict[str, object]]:
    return [
        dict(zip(COLUMNS, (trial.defence, step.second, step.goodput, step.replays_arrived), strict=True))
        for trial in trials
        for step in trial.steps
    ]


def measurements(trials: list[Trial]) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {
        trial.defence: {
            "calm_goodput_bps": round(trial.calm_goodput),
            "attacked_goodput_bps": round(trial.attacked_goodput),
            **{name: value for name, value in asdict(trial).items() if name not in ("defence", "steps")},
        }
        for trial in trials
    }


def summary(trials: list[Trial]) -> Summary:
    header = ["Defence", "Calm", "Attacked", "Replays", "Arrived", "R4 drops"]
    lines = [
        [
            trial.defence,
            *(f"{goodput / 1e6:.2f} Mbit/s" for goodput in (trial.calm_goodput, trial.attacked_goodput)),
            *(f"{count:.0f}" for count in (trial.attacker["sent"], trial.replays_arrived, trial.suppressed)),
        ]
        for trial in trials
    ]
    return Summary("TCP goodput while a router replays requests to reflectors", header, lines)


def figure(trials: list[Trial], scenario: ReflectionScenario, engine: str) -> Figure:
    drawing = Figure(figsize=(9, 4.2), layout="constrained")
    goodput, replays = drawing.subplots(1, 2, sharex=True)
    end = -trials[0].steps[0].second
    for trial in trials:
        style = STYLES[trial.defence]
        middles = [step.second + 0.5 / STEPS_PER_SECOND for step in trial.steps]
        goodput.plot(
            middles, [step.goodput / 1e6 for step in trial.steps], label=DEFENCES[trial.defence], **style
        )
        replays.plot(middles, [step.replays_arrived * STEPS_PER_SECOND for step in trial.steps], **style)

    goodput.set_ylabel("Mbit/s")
    goodput.set_title("Goodput of the target's TCP flow", size=10)
    replays.set_ylabel("Requests per second")
    replays.set_title("Replayed requests that reach a reflector", size=10)
    for axes in (goodput, replays):
        axes.axvspan(0, end, color="black", alpha=0.06, linewidth=0)
        axes.set(xlim=(-end, end), xlabel="Seconds from the start of the attack")
        axes.locator_params(axis="x", nbins=8, integer=True, steps=[1, 2, 5, 10])
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    drawing.legend(loc="outside lower center", ncols=len(STYLES), frameon=False)
    drawing.suptitle(
        f"A router replays {scenario.replays_per_second} requests a second to {scenario.amplification}x "
        f"reflectors ({scenario.bottleneck / 1e6:g} Mbit/s bottleneck, {engine} engine)"
    )
    return drawing
