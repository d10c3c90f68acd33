"""The experiment's rows, its terminal tables and its figure."""

import itertools
from collections import Counter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from passgate.lab.experiments.soak import accounts, judge, losses, memory
from passgate.lab.experiments.soak.scenario import ROUTERS, Evidence
from passgate.lab.results import Summary
from passgate.lab.traffic.soak.ledger import GROUPS

BREACHES = ("forged_verified", "forged_from_host", "forged_to_host", "verified_twice")
COLUMNS = (
    *("second", "sent", "verified", "demoted", "lost", *GROUPS, *BREACHES, "faults"),
    *(f"{router}_{daemon}_kib" for daemon in memory.DAEMONS for router in ROUTERS),
)
LISTED = 100  # of the losses in results.json
MOST_POINTS = 300

FATES = {"verified": "#9CC7E4", "demoted": "#E69F00", "lost": "#000000"}
HOSTILE = {"spoofed": "#CC79A7", "replayed": "#009E73", "malformed": "#777777"}
FAULTS = {"rekey": "re-key", "flap": "link down", "kill": "controller out"}
ROUTER_COLOURS = dict(zip(ROUTERS, ("#0072B2", "#E69F00", "#009E73"), strict=True))
CAUSES = {
    "link_down": "towards a link that was down",
    "late": "delayed beyond the replay window",
    "overrun": "for want of room in a socket or queue",
    "dropped": "dropped",
}


def _series(evidence: Evidence) -> dict[str, list[int]]:
    series = {name: evidence.series(name) for name in ("verified", "demoted", *GROUPS, *BREACHES)}
    arrived = zip(evidence.sent, series["verified"], series["demoted"], strict=True)
    return series | {"sent": evidence.sent, "lost": [sent - good - poor for sent, good, poor in arrived]}


def rows(evidence: Evidence) -> list[dict[str, object]]:
    series = _series(evidence)
    table: list[dict[str, object]] = [
        {
            "second": second,
            **{name: counts[second] for name, counts in series.items()},
            "faults": " ".join(
                f"{it.kind}:{'-'.join(it.target)}"
                for it in evidence.faults
                if int(it.start) <= second <= it.end
            ),
        }
        for second in range(evidence.seconds)
    ]
    for life in evidence.lives:
        for moment, size in life.samples:
            table[min(int(moment), evidence.seconds - 1)][f"{life.router}_{life.daemon}_kib"] = size // 1024
    return table


def measurements(evidence: Evidence) -> dict[str, Any]:
    """All that results.csv has no column for."""
    entries = [*accounts.among_counters(evidence), *accounts.against_the_wire(evidence)]
    explained = sorted(losses.explain(evidence), key=lambda it: -losses.CAUSES.index(it[1]))
    reasons: dict[str, Counter[str]] = {router: Counter() for router in evidence.testimonies}
    for router, testimony in evidence.testimonies.items():
        for name, count in testimony["counters"].items():
            if count and (reason := name.partition(".reasons.")[2]):
                reasons[router][reason] += count
    return {
        "totals": {name: sum(counts) for name, counts in _series(evidence).items()},
        "at_verifiers": dict(sorted(judge.arrivals(evidence, at_hosts=False).items())),
        "at_source_checks": dict(sorted(judge.arrivals(evidence, at_hosts=True).items())),
        "planned_false_positives": losses.planned_false_positives(),
        "lost_in_engines": losses.by_cause(evidence),
        "losses": [
            {"router": router, "cause": cause, **it._asdict()} for router, cause, it in explained[:LISTED]
        ],
        "counters_compared": len(entries),
        "disagreements": [entry._asdict() for entry in entries if not entry.holds],
        "reasons": {router: dict(sorted(counts.items())) for router, counts in reasons.items()},
        "faults": dict(Counter(fault.kind for fault in evidence.faults)),
        "unmended": evidence.unmended,
    }


def summary(evidence: Evidence) -> Summary:
    totals, faults = _series(evidence), Counter(fault.kind for fault in evidence.faults)
    counts = {
        "Legitimate packets sent": sum(evidence.sent),
        "that arrived verified": sum(totals["verified"]),
        "that arrived demoted": sum(totals["demoted"]),
        "that did not arrive": sum(totals["lost"]),
        **{
            f"Honest packets in an engine, {CAUSES[it]}": lost
            for it, lost in losses.by_cause(evidence).items()
        },
        **{f"{group.capitalize()} frames at a router's port": sum(totals[group]) for group in GROUPS},
        **{name: faults[kind] for kind, name in judge.FAULT_NAMES.items()},
    }
    lines = [[name, f"{count:,}"] for name, count in counts.items()]
    return Summary(f"{evidence.seconds} s of traffic", ["What", "Number"], lines)


def figure(evidence: Evidence, engine: str) -> Figure:
    drawing = Figure(figsize=(10, 8.5), layout="constrained")
    faults, honest, hostile, *sizes = drawing.subplots(5, sharex=True, height_ratios=[1.1, 2.6, 2, 1.5, 1.5])
    _draw_faults(faults, evidence)
    _draw_traffic(honest, hostile, evidence)
    for axes, daemon in zip(sizes, memory.DAEMONS, strict=True):
        _draw_memory(axes, evidence, daemon)
    for axes in drawing.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="x", alpha=0.3)
    for axes in (honest, hostile, *sizes):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    sizes[-1].set(xlabel="Seconds", xlim=(0, max(1, evidence.seconds - 1)))
    drawing.suptitle(
        f"Three routers under attack, while keys, links and controllers change ({engine} engine)"
    )
    return drawing


def _draw_faults(axes: Axes, evidence: Evidence) -> None:
    for row, kind in enumerate(FAULTS):
        for fault in (it for it in evidence.faults if it.kind == kind):
            colour = "#555555" if kind == "flap" else ROUTER_COLOURS[fault.target[0]]
            bar = [(fault.start, fault.end - fault.start)]
            axes.broken_barh(bar, (row - 0.35, 0.7), color=colour, lw=0)
            axes.vlines(fault.start, row - 0.48, row + 0.35, color="black", lw=0.6)
    axes.set_yticks(range(len(FAULTS)), list(FAULTS.values()))
    axes.set_ylim(len(FAULTS) - 0.5, -0.5)
    axes.set_title("Faults, each from its tick, in the routers' colours", size=10, loc="left")


def _draw_traffic(honest: Axes, hostile: Axes, evidence: Evidence) -> None:
    series, whole = _series(evidence), max(1, evidence.seconds - 1)  # the last second is cut short
    width = -(-whole // MOST_POINTS)
    edges = [*range(0, whole, width), whole]

    def rates(*names: str) -> list[float]:
        spans = itertools.pairwise(edges)
        return [sum(sum(series[name][a:b]) for name in names) / (b - a) for a, b in spans]

    below: list[str] = []
    for fate, colour in FATES.items():
        honest.stairs(rates(*below, fate), edges, baseline=rates(*below), fill=True, color=colour, label=fate)
        below.append(fate)
    honest.set_title("Legitimate packets, by their fate at the last router", size=10, loc="left")
    for group, colour in HOSTILE.items():
        hostile.stairs(rates(group), edges, baseline=None, color=colour, label=group)
    hostile.stairs(rates(*BREACHES), edges, baseline=None, color="#D55E00", lw=2.5, label="got through")
    hostile.set_title("Hostile frames at the routers' ports", size=10, loc="left")
    for axes in (honest, hostile):
        axes.set_ylabel("per second")


def _draw_memory(axes: Axes, evidence: Evidence, daemon: str) -> None:
    named = set()
    for life in (it for it in evidence.lives if it.daemon == daemon):
        moments, sizes = zip(*life.samples, strict=True)
        label = None if life.router in named else life.router
        axes.plot(
            moments, [size / memory.MIB for size in sizes], color=ROUTER_COLOURS[life.router], label=label
        )
        named.add(life.router)
    axes.margins(y=0.3)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.set_ylabel("MiB")
    axes.set_title(f"Memory of each {daemon}'s process", size=10, loc="left")
