"""The experiment's rows, its terminal table, and its figure."""

from collections import Counter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from passgate.lab.experiments.lan_spoofing.scenario import Arm, Effect, Trial, attacks_in, effects
from passgate.lab.results import Summary

COLUMNS = ("round", "arm", "attack", "encrypted", "successes", "chances", "frames_sent", "frames_counted")

_SUCCEEDS, _FAILS = "#D55E00", "#E4EEF5"
_OTHER = "other"
# What a frame was stopped for: a colour, and the reasons that mean it.
_CAUSES = {
    "no CLL header": ("#BBBBBB", "cll_unprotected"),
    "host has no lease yet": ("#777777", "cll_no_certificate"),
    "false certificate": ("#56B4E9", "cll_bad_certificate dhcp_bad_certificate"),
    "false signature or tag": ("#0072B2", "cll_bad_signature cll_bad_tag dhcp_bad_tag"),
    "replay": ("#009E73", "cll_replayed dhcp_replayed"),
    "not the sender's address": ("#E69F00", "cll_foreign_source dhcp_inconsistent"),
    "not a router": ("#F0E442", "cll_not_router"),
    "against DHCP's rules": ("#CC79A7", "cll_dhcp_outside dhcp_forbidden dhcp_second_lease dhcp_taken"),
    "let in: its one lease": ("#000000", "dhcp_ok"),
    _OTHER: ("#8C564B", ""),
}


def rows(trials: list[Trial]) -> list[dict[str, object]]:
    def row(trial: Trial) -> tuple[object, ...]:
        effect = trial.effect
        counts = effect.harm, effect.chances, effect.frames, effect.reasons.total()
        return trial.round, trial.arm.name.lower(), trial.attack, int(trial.encrypted), *counts

    return [dict(zip(COLUMNS, row(trial), strict=True)) for trial in trials]


def measurements(trials: list[Trial]) -> dict[str, Any]:
    """All that results.csv has no column for."""
    return {
        "reasons": {
            attack: {arm.name.lower(): dict(_reasons(effects(trials, arm, attack))) for arm in list(Arm)[1:]}
            for attack in attacks_in(trials)
        },
        "addresses_leased_to_attacker": {
            arm.name.lower(): max(it.effect.addresses or 0 for it in trials if it.arm is arm) for arm in Arm
        },
    }


def summary(trials: list[Trial]) -> Summary:
    lines = [
        [attack, *(_score(effects(trials, arm, attack)) for arm in Arm)] for attack in attacks_in(trials)
    ]
    return Summary("How often each attack succeeded", ["Attack", *Arm], lines)


def figure(trials: list[Trial], engine: str) -> Figure:
    drawing = Figure(figsize=(11.5, 6), layout="constrained")
    outcomes, *panels = drawing.subplots(1, 3, sharey=True, width_ratios=(5, 4, 4))
    _draw_outcomes(outcomes, trials)
    seen = _draw_causes(panels[0], trials, Arm.OUTSIDER) | _draw_causes(panels[1], trials, Arm.INSIDER)
    panels[0].set_title("Why CLL refused the outsider,\nwho has no certificate", fontsize=11)
    panels[1].set_title("Why CLL refused the insider,\nwho has valid certificates", fontsize=11)
    keys = [Patch(color=colour, label=cause) for cause, (colour, _) in _CAUSES.items() if cause in seen]
    drawing.legend(handles=keys, loc="outside lower right", ncols=5, frameon=False, fontsize=9)
    drawing.suptitle(f"Spoofing on a LAN, without and with the cryptographic link layer ({engine} engine)")
    return drawing


def _draw_outcomes(axes: Axes, trials: list[Trial]) -> None:
    attacks = attacks_in(trials)
    for row, attack in enumerate(attacks):
        for column, arm in enumerate(Arm):
            tried = effects(trials, arm, attack)
            fill, ink = (_SUCCEEDS, "white") if any(it.harm for it in tried) else (_FAILS, "black")
            axes.barh(row, 0.96, 0.88, left=column - 0.48, color=fill)
            axes.text(column, row, _score(tried), ha="center", va="center", color=ink)
    axes.set_xticks(range(len(Arm)), list(Arm))
    axes.set_yticks(range(len(attacks)), attacks)
    axes.set(xlim=(-0.5, len(Arm) - 0.5), ylim=(len(attacks) - 0.5, -0.5))
    axes.set_title("Attempts that succeeded", fontsize=11)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)


def _draw_causes(axes: Axes, trials: list[Trial], arm: Arm) -> set[str]:
    seen: set[str] = set()
    for row, attack in enumerate(attacks_in(trials)):
        causes = Counter(map(_cause_of, _reasons(effects(trials, arm, attack)).elements()))
        left = 0.0
        for cause in filter(causes.__contains__, _CAUSES):
            share = 100 * causes[cause] / causes.total()
            axes.barh(row, share, 0.7, left=left, color=_CAUSES[cause][0])
            left += share
        axes.text(103, row, f"{causes.total():,} frames", va="center", fontsize=8)
        seen |= set(causes)
    axes.set(xlim=(0, 136), xticks=(0, 50, 100), xticklabels=("0", "50%", "100%"))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_bounds(0, 100)
    return seen


def _cause_of(reason: str) -> str:
    return next((cause for cause, (_, reasons) in _CAUSES.items() if reason in reasons.split()), _OTHER)


def _reasons(tried: list[Effect]) -> Counter[str]:
    return sum((it.reasons for it in tried), Counter())


def _score(tried: list[Effect]) -> str:
    return f"{sum(it.harm for it in tried)} of {sum(it.chances for it in tried)}"
