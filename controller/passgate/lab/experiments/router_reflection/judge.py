"""Whether the run is sound, and whether suppression stops the attack that Passport lets through."""

from passgate.lab.experiments.router_reflection.scenario import DEFENCES, ReflectionScenario, Trial
from passgate.lab.results import Claim, claim

# Headers and the honest replies take about a tenth of the bottleneck.
MIN_CALM_GOODPUT = 0.85
MAX_CALM_GOODPUT = 1.05
MIN_ATTACK_ACHIEVED = 0.95
MOST = 0.95


def calibrated(trials: list[Trial], scenario: ReflectionScenario) -> bool:
    return all(check.holds for check in _calibration_checks(trials, scenario))


def checks(trials: list[Trial], scenario: ReflectionScenario) -> list[Claim]:
    """A slow machine would lower the goodput too, and a slow attacker would flatter the defence."""
    achieved = min(trial.attacker["sent"] / trial.attacker["seconds"] for trial in trials)
    return [
        *_calibration_checks(trials, scenario),
        claim(
            "Least fraction of its rate that the attacker reached",
            achieved / scenario.replays_per_second,
            ">=",
            MIN_ATTACK_ACHIEVED,
        ),
    ]


def _calibration_checks(trials: list[Trial], scenario: ReflectionScenario) -> list[Claim]:
    shares = [trial.calm_goodput / scenario.bottleneck for trial in trials]
    return [
        claim("Calibration: with no attack, TCP fills the bottleneck", min(shares), ">=", MIN_CALM_GOODPUT),
        claim("Calibration: the bottleneck keeps to its rate", max(shares), "<=", MAX_CALM_GOODPUT),
    ]


def claims(trials: list[Trial]) -> list[Claim]:
    none, passport, suppression = trials

    def about(trial: Trial, what: str) -> str:
        return f"{DEFENCES[trial.defence]}: {what}"

    def share(packets: int, trial: Trial) -> float:
        return packets / max(1, trial.attacker["sent"])

    kept = "fraction of goodput kept"
    return [
        claim(about(none, kept), none.goodput_kept, "<=", 0.5),
        claim(about(passport, kept), passport.goodput_kept, "<=", 0.5),
        claim(
            about(passport, "fraction of replays that reach a reflector"),
            share(passport.replays_arrived, passport),
            ">=",
            MOST,
        ),
        claim(about(suppression, kept), suppression.goodput_kept, ">=", 0.9),
        claim(about(suppression, "replays that reach a reflector"), suppression.replays_arrived, "=", 0),
        claim(
            about(suppression, "fraction of replays that R4 counts"),
            share(suppression.suppressed, suppression),
            ">=",
            MOST,
        ),
        claim(
            about(suppression, "drops that R4 counts beyond the replays sent"),
            max(0, suppression.suppressed - suppression.attacker["sent"]),
            "=",
            0,
        ),
        claim(
            about(suppression, "fraction of honest requests that arrive"),
            suppression.requests_arrived / suppression.requests_sent,
            ">=",
            MOST,
        ),
    ]
