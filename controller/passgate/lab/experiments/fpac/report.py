"""The experiment's rows, its terminal table, and the paper's Figure 7."""

from dataclasses import asdict
from typing import Any

from matplotlib.figure import Figure

from passgate.lab.experiments.fpac.scenario import Curve, FpacScenario
from passgate.lab.results import Summary

COLUMNS = ("fpac", "flood", "packets", "seconds")

# Three of the curves coincide, so each has markers of its own, at other places.
STYLES: dict[tuple[bool, bool], dict[str, Any]] = {
    (True, False): {"color": "#56B4E9", "marker": "o", "markerfacecolor": "white", "markevery": (0.05, 0.15)},
    (True, True): {"color": "#0072B2", "marker": "o", "markevery": (0.1, 0.15), "zorder": 3, "linewidth": 1},
    (False, False): {"color": "#555555", "marker": "x", "linestyle": ":", "markevery": (0.15, 0.15)},
    (False, True): {"color": "#D55E00", "marker": "s", "markevery": (0.1, 0.15)},
}


def rows(curves: list[Curve]) -> list[dict[str, object]]:
    return [
        {"fpac": int(curve.fpac), "flood": int(curve.flooded), "packets": packets, "seconds": f"{moment:.3f}"}
        for curve in curves
        for packets, moment in enumerate(curve.arrivals, 1)
    ]


def measurements(curves: list[Curve]) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {"curves": [asdict(curve) | {"arrivals": len(curve.arrivals)} for curve in curves]}


def summary(curves: list[Curve]) -> Summary:
    header = ["Case", "Rate kept", "Flood", "Forged", "Replayed", "Over rate"]
    lines = [
        [
            curve.title,
            f"{curve.rate_kept:.1%}",
            f"{curve.attacker.get('sent', 0):.0f}",
            *(str(curve.counters[name]) for name in ("forged", "replayed", "over_rate")),
        ]
        for curve in curves
    ]
    return Summary("A reserved flow, and the packets that router B drops", header, lines)


def figure(curves: list[Curve], scenario: FpacScenario, engine: str) -> Figure:
    drawing = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = drawing.subplots()
    for curve in curves:
        label = f"{curve.title}: {curve.rate_kept:.1%} of the reserved rate"
        packets = range(len(curve.arrivals) + 1)
        axes.plot([0, *curve.arrivals], packets, label=label, **STYLES[curve.fpac, curve.flooded])
    axes.set(xlabel="Time (s)", ylabel="The sender's packets that have arrived")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    drawing.suptitle(
        f"A {scenario.reservation / 1e3:g} kbit/s reservation under a {scenario.flood / 1e6:g} Mbit/s flood "
        f"of forged and replayed packets\n({scenario.packet_bytes}-byte packets, {engine} engine)"
    )
    return drawing
