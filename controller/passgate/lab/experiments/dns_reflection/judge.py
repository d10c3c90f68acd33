"""Whether the run is sound, and whether the guard, and nothing else, stops the reflection."""

from passgate.lab.experiments.dns_reflection.scenario import ARMS, Burst, Trial
from passgate.lab.results import Claim, claim

MOST = 0.95
MIN_AMPLIFICATION = 20
# Shorter than any of the attack's answers in full, and longer than any refusal.
FULL_ANSWER_BYTES = 1000
# What the guard must take each kind for.
REASONS = {
    "replayed": ("dns_replayed", "dns_stale"),
    "forged": ("dns_bad_mac",),
    "plain": ("dns_sent_to_tcp", "dns_over_rate"),
}


def checks(trials: list[Trial]) -> list[Claim]:
    """Whatever else thinned out the attack would flatter the guard."""
    unguarded, _ = trials
    bursts = [burst for trial in trials for burst in trial.bursts]
    return [
        claim("Least fraction of its rate that the attacker reached", min(map(_pace, bursts)), ">=", MOST),
        claim(
            "Least fraction of its queries that the honest client sent",
            min(len(trial.honest) / trial.honest_planned for trial in trials),
            "=",
            1,
        ),
        claim(
            "Passport does not stop it: least fraction of the queries that R3 verifies",
            min(min(1, it.passport["verified"] / (it.spoofed + it.honest_packets)) for it in trials),
            ">=",
            MOST,
        ),
        claim(
            "NSD does not stop it: without the guard, least fraction answered in full",
            min(map(_answered_in_full, unguarded.bursts)),
            ">=",
            MOST,
        ),
    ]


def _pace(burst: Burst) -> float:
    """The share of its packets that left in its own time."""
    return sum(second <= burst.end for second, _ in burst.sent) / burst.planned


def _answered_in_full(burst: Burst) -> float:
    return sum(size >= FULL_ANSWER_BYTES for _, size in burst.received) / max(1, len(burst.sent))


def claims(trials: list[Trial]) -> list[Claim]:
    unguarded, guarded = trials
    without, with_guard = ARMS["open"], ARMS["guarded"]
    counted = (
        sum(guarded.guard[reason] for reason in REASONS[burst.kind]) / max(1, len(burst.sent))
        for burst in guarded.bursts
    )
    return [
        claim(f"{without}: amplification", unguarded.amplification, ">=", MIN_AMPLIFICATION),
        claim(f"{with_guard}: amplification", guarded.amplification, "<", 1),
        *(
            claim(f"{with_guard}: amplification of {burst.kind} queries", burst.amplification, "<", 1)
            for burst in guarded.bursts
        ),
        claim(
            f"{with_guard}: spoofed queries that reach NSD",
            max(0, guarded.read_by_server - guarded.honest_packets),
            "=",
            0,
        ),
        claim(f"{with_guard}: least fraction of a kind counted by its reason", min(counted), ">=", MOST),
        claim(f"{with_guard}: honest queries lost", len(guarded.honest) - len(guarded.honest_delays), "=", 0),
        claim(
            f"{with_guard}: honest packets that do not reach NSD",
            max(0, guarded.honest_packets - guarded.read_by_server),
            "=",
            0,
        ),
        claim(
            f"{with_guard}: honest queries without an authenticated answer",
            len(guarded.honest) - guarded.stub["authenticated"],
            "=",
            0,
        ),
    ]
