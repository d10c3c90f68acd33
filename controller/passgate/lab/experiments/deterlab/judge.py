"""Whether the run is sound, and whether it shows what the paper showed."""

import math

from passgate.lab.experiments.deterlab.scenario import HOSTS, LEGACY_HOSTS, UPGRADED_HOST, Series
from passgate.lab.results import Claim, claim

FULL_LOAD = 0.9
MAX_LOAD = 1.05
MIN_ATTACK_ACHIEVED = 0.95
MAX_COMPLETION = 0.7
MIN_SPEEDUP = 10


def calibrated(results: list[Series]) -> bool:
    return all(check.holds for check in _calibration_checks(results))


def checks(results: list[Series]) -> list[Claim]:
    """A machine too slow for the experiment would stall transfers too, and look like an attack."""
    if not calibrated(results):
        return _calibration_checks(results)
    points = [point for series in results for point in series.points]
    quiet = min(point.completion(HOSTS) for point in points if not point.attack_percent)
    achieved = min(point.achieved_percent / point.attack_percent for point in points if point.attack_percent)
    found = [
        *_calibration_checks(results),
        claim("No attack: fraction of transfers completed", quiet, "=", 1),
        claim("Least fraction of its rate that the attacker reached", achieved, ">=", MIN_ATTACK_ACHIEVED),
    ]
    if flooded := [point.delivered_load for point in points if point.reflected_load > 1]:
        found.append(claim("Least load on a flooded bottleneck", min(flooded), ">=", FULL_LOAD))
    return found


def _calibration_checks(results: list[Series]) -> list[Claim]:
    loads = [series.calibration_load for series in results]
    return [
        claim("Calibration: the routers fill the bottleneck", min(loads), ">=", FULL_LOAD),
        claim("Calibration: the bottleneck keeps to its rate", max(loads), "<=", MAX_LOAD),
    ]


def claims(results: list[Series]) -> list[Claim]:
    """Judged at the highest attack rate."""
    on, off = (series.points[-1] for series in results)
    passport, none = f"Passport, {on.attack_percent}% attack", f"No defence, {off.attack_percent}% attack"
    u1 = [UPGRADED_HOST]
    # The attacker takes the hosts in turn, U1 first.
    sent_to_u1 = max(1, math.ceil(on.requests_sent / len(HOSTS)))
    dropped = on.d0_reasons.get("unstamped", 0) / sent_to_u1
    best_legacy = max(on.completion([host]) for host in LEGACY_HOSTS)
    fastest_legacy = min(on.mean_seconds([host]) for host in LEGACY_HOSTS)
    return [
        claim(f"{passport}: fraction of U1's transfers completed", on.completion(u1), "=", 1),
        claim(
            f"{passport}: times U1 is faster than any of U2..U9",
            fastest_legacy / on.mean_seconds(u1),
            ">=",
            MIN_SPEEDUP,
        ),
        claim(f"{passport}: fraction completed by the best of U2..U9", best_legacy, "<=", MAX_COMPLETION),
        claim(f"{passport}: fraction of requests to U1 that D0 drops", dropped, ">=", 0.95),
        claim(f"{passport}: requests that reach U1", on.requests_received[UPGRADED_HOST], "=", 0),
        claim(f"{none}: fraction of U1's transfers completed", off.completion(u1), "<=", MAX_COMPLETION),
        claim(
            f"{none}: times U1 is faster than U2..U9",
            off.mean_seconds(LEGACY_HOSTS) / off.mean_seconds(u1),
            "<=",
            2,
        ),
        claim(f"{none}: requests that D0 drops", off.d0_reasons.get("unstamped", 0), "=", 0),
    ]
