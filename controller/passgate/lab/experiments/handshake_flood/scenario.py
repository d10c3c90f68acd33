"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction
from typing import Self

from pydantic import Field, model_validator

from passgate.analysis import counterflood
from passgate.errors import UserError
from passgate.lab.experiment import Scenario
from passgate.lab.topology import Rate

RETRY_SECONDS = 0.25
MAX_FORGERIES_PER_SECOND = 50_000


class Defence(StrEnum):
    NONE = "no defence"
    RANDOM = "random selection"
    COUNTER_FLOODING = "counter-flooding"
    PUZZLES = "puzzles"


class FloodScenario(Scenario):
    link: Rate
    checks_per_second: int = Field(ge=10, le=2000)
    attackers: int = Field(ge=1, le=100)
    clients: int = Field(ge=1, le=8)
    verify: int = Field(ge=1)
    tries: int = Field(ge=2, le=12)
    paid_per_second: int = Field(ge=0, le=1000)
    full_rounds: int = Field(ge=1, le=1000)
    quick_rounds: int = Field(ge=1, le=1000)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        try:
            bound = 2 * self.bound
        except UserError as error:
            raise ValueError(str(error)) from None
        if self.deadline < bound:
            raise ValueError(f"the tries end before the {bound:.2f} s that counter-flooding may take")
        if not self.paid_per_second < self.forgeries_per_second <= MAX_FORGERIES_PER_SECOND:
            raise ValueError(
                f"the attackers send {self.forgeries_per_second:.0f} frames a second; "
                f"that must be over paid_per_second, and at most {MAX_FORGERIES_PER_SECOND}"
            )
        return self

    @property
    def plan(self) -> counterflood.Plan:
        """The lab's switch drops nothing: the victim's link carries all the others', and is shared fairly."""
        rate = self.link * (self.attackers + self.clients)
        lan = counterflood.Lan(self.attackers, self.clients, Fraction(1), rate)
        planned = counterflood.plan(lan, Fraction(self.checks_per_second), self.verify)
        return replace(planned, lan=replace(lan, rate=self.link))

    @property
    def bound(self) -> float:
        """p + 2t, in seconds."""
        return float(self.plan.safe.delay_bound)

    @property
    def forgeries_per_second(self) -> float:
        return self.attackers * float(self.plan.lan.frames_per_second)

    @property
    def deadline(self) -> float:
        return self.tries * RETRY_SECONDS

    @property
    def stall_seconds(self) -> float:
        """The bound allows a period for the checks, which take next to none. A stall may use half of that."""
        return float(self.plan.safe.period) / 2


@dataclass(frozen=True)
class Handshake:
    client: str
    checked: float | None  # seconds until the victim had checked the request, and answered
    seconds: float | None  # until the client had checked the reply
    stalled: bool  # the machine held up an engine or an attacker meanwhile


@dataclass(frozen=True)
class Arm:
    defence: Defence
    handshakes: list[Handshake]
    unflooded: float  # the share of clients that could shake hands before the flood
    forgeries_per_second: float
    failed_checks_per_second: float
    checks_per_second: float
    victim: dict[str, dict[str, int]]  # its elements' reasons

    @property
    def title(self) -> str:
        return self.defence.capitalize()

    @property
    def judged(self) -> list[Handshake]:
        return [it for it in self.handshakes if not it.stalled]

    @property
    def times(self) -> list[float]:
        """Of those that succeeded, in order."""
        return sorted(it.seconds for it in self.judged if it.seconds is not None)

    def share_within(self, seconds: float) -> float:
        return sum(time <= seconds for time in self.times) / max(1, len(self.judged))

    @property
    def succeeded(self) -> float:
        return self.share_within(float("inf"))
