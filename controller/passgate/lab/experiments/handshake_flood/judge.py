"""Whether the run is sound, and whether the defences keep their promises."""

from passgate.lab.experiments.handshake_flood.scenario import Arm, FloodScenario
from passgate.lab.results import Claim, claim

MIN_JUDGED = 0.75
MIN_FLOOD_ACHIEVED = 0.9
# The winners of a period are checked together, so a short run may see a period more or fewer.
MIN_BUDGET_WASTED, MAX_BUDGET_USED = 0.7, 1.15


def checks(arms: list[Arm], scenario: FloodScenario) -> list[Claim]:
    """A weak flood, or one that costs the victim nothing, would say nothing about a defence."""
    judged = min(len(arm.judged) / max(1, len(arm.handshakes)) for arm in arms)
    flood = min(arm.forgeries_per_second for arm in arms) / scenario.forgeries_per_second
    wasted = min(arm.failed_checks_per_second for arm in arms) / scenario.checks_per_second
    used = max(arm.checks_per_second for arm in arms) / scenario.checks_per_second
    return [
        claim(
            "Least share of clients that connect without a flood", min(it.unflooded for it in arms), "=", 1
        ),
        claim("Least share of handshakes that no stall disturbed", judged, ">=", MIN_JUDGED),
        claim("Least fraction of its rate that the flood reached", flood, ">=", MIN_FLOOD_ACHIEVED),
        claim("Least fraction of the budget that forgeries took", wasted, ">=", MIN_BUDGET_WASTED),
        claim("Largest fraction of the budget that the victim used", used, "<=", MAX_BUDGET_USED),
    ]


def claims(arms: list[Arm], scenario: FloodScenario) -> list[Claim]:
    undefended, _, flooding, puzzles = arms
    # One that never got through counts as taking the whole time that it had.
    checked = max((it.checked or scenario.deadline for it in flooding.judged), default=scenario.deadline)
    whole = max((it.seconds or scenario.deadline for it in flooding.judged), default=scenario.deadline)
    return [
        claim(f"{undefended.title}: share that succeed", undefended.succeeded, "<=", 0.5),
        claim(f"{flooding.title}: share that succeed", flooding.succeeded, "=", 1),
        claim(f"{flooding.title}: slowest request (s)", checked, "<", scenario.bound),
        claim(f"{flooding.title}: slowest handshake (s)", whole, "<", 2 * scenario.bound),
        claim(f"{puzzles.title}: share that succeed", puzzles.succeeded, ">=", 0.99),
    ]
