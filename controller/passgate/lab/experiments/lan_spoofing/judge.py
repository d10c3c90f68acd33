"""Whether the attacks were real, and whether they did what the thesis says."""

from passgate.lab.experiments.lan_spoofing.scenario import Arm, Trial, attacks_in, effects
from passgate.lab.results import Claim, claim

_WITH_CLL = (Arm.OUTSIDER, Arm.INSIDER)


def checks(trials: list[Trial]) -> list[Claim]:
    """An attack that never arrived, or whose certificate was no good, would fail without CLL's help."""
    harmless = [it.effect for it in trials if it.arm in _WITH_CLL and not it.effect.harm]
    counted = min((it.reasons.total() / max(1, it.frames) for it in harmless), default=1)
    insiders = [it.certificate_works for it in trials if it.arm is Arm.INSIDER]
    return [
        claim("Least fraction of a failed attack's frames that its victim's CLL counted", counted, ">=", 1),
        claim("Fraction of certified attackers that can send in their own name", _share(insiders), "=", 1),
    ]


def claims(trials: list[Trial]) -> list[Claim]:
    found = []
    for attack in attacks_in(trials):
        for arm in Arm:
            tried = effects(trials, arm, attack)
            success = sum(it.harm for it in tried) / sum(it.chances for it in tried)
            found.append(claim(f"{attack} succeeds: {arm}", success, "=", int(arm is Arm.PLAIN)))
    for arm in _WITH_CLL:
        held = max(it.effect.addresses or 0 for it in trials if it.arm is arm)
        # An enrolled host has a right to one.
        found.append(claim(f"{arm}: addresses that the attacker leased", held, "=", int(arm is Arm.INSIDER)))
    honest = [it.effect.honest for it in trials if it.arm in _WITH_CLL]
    return [
        *found,
        claim("With CLL: fraction of attacks that honest traffic outlived", _share(honest), "=", 1),
    ]


def _share(facts: list[bool]) -> float:
    return sum(facts) / len(facts)
