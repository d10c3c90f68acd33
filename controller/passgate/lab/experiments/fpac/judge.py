"""Whether the run is sound, and whether it shows what the paper showed."""

from passgate.lab.experiments.fpac.scenario import Curve, FpacScenario
from passgate.lab.results import Claim, claim

FULL_RATE = 0.98
MIN_ATTACK_ACHIEVED = 0.95
MOST = 0.95


def checks(curves: list[Curve], scenario: FpacScenario) -> list[Claim]:
    """A flood that is too slow, or that Passport stops, would say nothing about FPAC."""
    _, guarded, calibration, unguarded = curves
    floods = (guarded, unguarded)
    rate = min(curve.attacker["sent"] / curve.attacker["seconds"] for curve in floods)
    classified = min((sum(it.counters.values()) - it.sent) / max(1, it.attacker["sent"]) for it in floods)
    return [
        claim(f"{calibration.title}: fraction of the reserved rate", calibration.rate_kept, ">=", FULL_RATE),
        claim(
            "Least fraction of its rate that the attacker reached",
            rate / scenario.packets_per_second(scenario.flood),
            ">=",
            MIN_ATTACK_ACHIEVED,
        ),
        claim("Least fraction of the flood that reached the classifier", classified, ">=", MOST),
    ]


def claims(curves: list[Curve]) -> list[Claim]:
    alone, guarded, _, unguarded = curves
    found = [
        claim(f"{alone.title}: fraction of the reserved rate", alone.rate_kept, ">=", FULL_RATE),
        claim(f"{guarded.title}: fraction of the reserved rate", guarded.rate_kept, ">=", FULL_RATE),
        claim(f"{unguarded.title}: fraction of the reserved rate", unguarded.rate_kept, "<", 0.5),
        claim(f"{guarded.title}: attack packets that arrive", guarded.intruders, "=", 0),
    ]
    for kind in ("forged", "replayed"):
        counted, sent = guarded.counters[kind], guarded.attacker.get(kind, 0)
        found += [
            claim(f"{guarded.title}: fraction of the {kind} so counted", counted / max(1, sent), ">=", MOST),
            claim(f"{guarded.title}: others counted as {kind}", max(0, counted - sent), "=", 0),
        ]
    return found
