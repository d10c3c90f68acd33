"""The table, the rows and the figure of the adoptability study."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passgate.analysis.adoption.model import Attacker, Mechanism
from passgate.analysis.adoption.runs import CURVES, Case
from passgate.errors import printable
from passgate.lab.experiments.adoptability.measure import Findings
from passgate.lab.experiments.adoptability.scenario import AdoptabilityScenario
from passgate.lab.results import Summary

COLUMNS = ["metric", "mechanism", "attacker", "cost", "deployment", "mean", "margin"]

_MECHANISMS = {
    Mechanism.INGRESS: "Ingress filtering",
    Mechanism.SAVE: "SAVE",
    Mechanism.PASSPORT: "Passport",
    Mechanism.SUPPRESSION: "Passport with suppression",
}
_ATTACKERS = {
    Attacker.HOST: "Host",
    Attacker.MONITOR: "Monitor",
    Attacker.OMNIPRESENT: "omnipresent Monitor",
    Attacker.ROUTER: "Router",
}
# In the order of the cases. Curves often coincide, so the later ones are thinner or broken.
_STYLES: list[dict[str, Any]] = [
    {"color": "#777777", "linewidth": 2},
    {"color": "#e69f00", "linewidth": 3.5},
    {"color": "#0072b2", "linewidth": 3.5},
    {"color": "#56b4e9", "linewidth": 2.5},
    {"color": "#000000", "linewidth": 1.3, "linestyle": ":"},
    {"color": "#d55e00", "linewidth": 1.3, "linestyle": "--"},
    {"color": "#00c08b", "linewidth": 1.5, "linestyle": "-."},
    {"color": "#cc79a7", "linewidth": 1.3, "linestyle": "--"},
    {"color": "#8c564b", "linewidth": 1.3, "linestyle": "--"},
]
_PANELS = {
    "strong_upgraded": ("Figure 12: strong security, upgraded ASes", "mean strong security"),
    "benefit_all": ("Figure 13: security benefit, all ASes", "mean benefit F"),
    "strong_all": ("Strong security, legacy ASes included", "mean strong security"),
    "benefit_upgraded": ("Security benefit, upgraded ASes alone", "mean benefit F"),
}


def rows(findings: Findings) -> list[dict[str, object]]:
    setting = findings.setting
    places: dict[str, list[dict[str, object]]] = {
        "threshold": [{}],
        "lead": [{}],
        "adoption": [{"cost": cost} for cost in setting.costs],
        **{curve: [{"deployment": share} for share in setting.deployments] for curve in CURVES},
    }
    table: list[dict[str, object]] = []
    for metric, points in places.items():
        for case in setting.cases:
            found = findings.lead(case) if metric == "lead" else findings.of(metric, case)
            values = np.column_stack([found.mean, found.margin]).round(7) + 0.0  # no negative zero
            for point, (mean, margin) in zip(points, values.tolist(), strict=True):
                table.append({"metric": metric, **case._asdict(), **point, "mean": mean, "margin": margin})
    return table


def measurements(findings: Findings) -> dict[str, Any]:
    topology = findings.setting.topology
    return {
        "ases": len(topology),
        "transit_links": len(topology.transit),
        "peer_links": len(topology.peering),
        "exact": findings.setting.destinations is None,
        "runs": findings.count,
    }


def summary(findings: Findings) -> Summary:
    def row(case: Case) -> list[str]:
        estimates = findings.of("threshold", case), findings.lead(case)
        return [_label(case), *(f"{it.mean:.4f} ± {it.margin:.4f}" for it in estimates)]

    header = ["Mechanism, attacker", "Critical threshold", "Less SAVE's"]
    return Summary(_method(findings), header, [row(case) for case in findings.setting.cases])


def figure(findings: Findings, scenario: AdoptabilityScenario) -> Figure:
    setting = findings.setting
    drawing = Figure(figsize=(13, 9), layout="constrained")
    grid = drawing.add_gridspec(2, 1)
    upper, lower = drawing.add_subfigure(grid[0]), drawing.add_subfigure(grid[1], facecolor="#f0f0f0")
    upper.suptitle("The paper's figures", weight="bold")
    lower.suptitle("Not in the paper: other views of the same runs", weight="bold")
    (adoption, *top), (leads, *bottom) = upper.subplots(1, 3), lower.subplots(1, 3)
    _curves(adoption, findings, "adoption", setting.costs)
    adoption.set(title="Figure 11: adoption", xlabel="cost threshold", ylabel="share of ASes that adopt")
    for axes, (metric, (title, label)) in zip([*top, *bottom], _PANELS.items(), strict=True):
        _curves(axes, findings, metric, setting.deployments)
        axes.set(title=title, xlabel="share of ASes upgraded", ylabel=label)
    _leads(leads, findings)
    source = printable(scenario.topology.name) if scenario.topology else "Generated topology"
    drawing.suptitle(f"{source}, {setting.routing}: {_method(findings)}", parse_math=False)
    drawing.legend(handles=adoption.get_lines(), loc="outside lower center", ncols=4, frameon=False)
    return drawing


def _curves(axes: Axes, findings: Findings, metric: str, places: tuple[float, ...]) -> None:
    for case, style in zip(findings.setting.cases, _STYLES, strict=False):
        found = findings.of(metric, case)
        axes.plot(places, found.mean, label=_label(case), **style)
        ends = found.mean - found.margin, found.mean + found.margin
        axes.fill_between(places, *ends, color=style["color"], alpha=0.15, linewidth=0)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.grid(alpha=0.3)


def _leads(axes: Axes, findings: Findings) -> None:
    """The cliffs of Figure 11 lie too close together to be read there."""
    labels: list[str] = []
    for case, style in zip(findings.setting.cases, _STYLES, strict=False):
        if case.mechanism is not Mechanism.INGRESS:
            lead = findings.lead(case)
            axes.errorbar(lead.mean, len(labels), xerr=lead.margin, fmt="o", color=style["color"], capsize=4)
            labels.append(fill(_label(case), 14))
    axes.axvline(0, color=_STYLES[1]["color"], linewidth=1)
    axes.set(title="Figure 11's cliffs, magnified", xlabel="critical threshold less SAVE's")
    axes.set_yticks(range(len(labels)), labels, size=9)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(alpha=0.3)


def _label(case: Case) -> str:
    return f"{_MECHANISMS[case.mechanism]}, {_ATTACKERS[case.attacker]}"


def _method(findings: Findings) -> str:
    setting = findings.setting
    each = f"of {setting.destinations} destinations" if setting.destinations else "exact"
    return f"{len(setting.topology):,} ASes, {findings.count} runs, each {each}, with 95% intervals"
