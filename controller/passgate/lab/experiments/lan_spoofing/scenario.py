"""The experiment's parameters, and the record of one attack."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field

from passgate.lab.experiment import Scenario
from passgate.lab.lan.spec import MAX_POOL

VICTIM, SERVER, CLIENT, ATTACKER = "Victim", "Server", "Client", "Attacker"


def _check_option(word: str) -> str:
    """A scenario may come from anyone, and hosts run as root. A filter's file would be any Click text."""
    if word.partition("=")[0] in ("--filter", "--legacy-file"):
        raise ValueError(f"{word!r} would have the hosts read a file")
    if not re.fullmatch(r"[\w .,:=@/-]{1,200}", word, re.ASCII):
        raise ValueError(f"{word!r} is not an option: use up to 200 letters, digits, spaces and '_.,:=@/-'")
    return word


class SpoofingScenario(Scenario):
    pool_size: int = Field(ge=2, le=MAX_POOL)
    full_attempts: int = Field(ge=1, le=100)
    quick_attempts: int = Field(ge=1, le=100)
    full_rounds: int = Field(ge=1, le=100)
    quick_rounds: int = Field(ge=1, le=100)
    host_options: list[Annotated[str, AfterValidator(_check_option)]] = Field(default=[], max_length=32)


class Arm(StrEnum):
    """An insider has valid certificates of its own."""

    PLAIN = "no CLL"
    OUTSIDER = "CLL, outsider"
    INSIDER = "CLL, insider"


@dataclass(frozen=True)
class Effect:
    """What an attack did to its victim."""

    harm: int
    chances: int
    frames: int  # that the attacker sent
    reasons: Counter[str]  # what the victim's CLL made of them
    honest: bool  # whether the honest traffic that followed got through
    addresses: int | None = None  # of the pool, that the attacker holds


@dataclass(frozen=True)
class Trial:
    round: int
    arm: Arm
    attack: str
    encrypted: bool
    certificate_works: bool  # whether this attacker can send in its own name
    effect: Effect


def effects(trials: Iterable[Trial], arm: Arm, attack: str) -> list[Effect]:
    return [it.effect for it in trials if (it.arm, it.attack) == (arm, attack)]


def attacks_in(trials: Iterable[Trial]) -> list[str]:
    return list(dict.fromkeys(it.attack for it in trials))
