"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass
from statistics import fmean
from typing import Self

from pydantic import Field, model_validator

from passgate.lab.experiment import Scenario
from passgate.lab.experiments.settings import MAX_PACKETS
from passgate.lab.topology import Rate
from passgate.lab.traffic.numbered import HEADER
from passgate.tomlfile import Mistake

DEFENCES = {"none": "No defence", "passport": "Passport alone", "suppression": "Passport with suppression"}
STEPS_PER_SECOND = 2
# What fits beside the IP header, the shim and the UDP header.
MAX_REPLY_BYTES = 1400


class ReflectionScenario(Scenario):
    bottleneck: Rate
    replays_per_second: int = Field(ge=1, le=100_000)
    requests_per_second: int = Field(ge=1, le=1000)
    request_bytes: int = Field(ge=HEADER.size)
    amplification: int = Field(ge=1)
    late_share: float = Field(ge=0, le=1)
    late_seconds: float = Field(gt=0)
    altered_share: float = Field(ge=0, le=1)
    full_seconds: int = Field(ge=1, le=600)
    quick_seconds: int = Field(ge=1, le=600)

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.request_bytes * self.amplification > MAX_REPLY_BYTES:
            raise Mistake(f"replies of more than {MAX_REPLY_BYTES} bytes may be fragments", "amplification")
        if self.late_seconds > min(self.full_seconds, self.quick_seconds):
            raise Mistake("is longer than the attacker records before it starts", "late_seconds")
        if self.replays_per_second * max(self.full_seconds, self.quick_seconds) > MAX_PACKETS:
            raise Mistake(f"gives more than the limit of {MAX_PACKETS:,} packets", "replays_per_second")
        return self


@dataclass(frozen=True)
class Step:
    """What happened from `second` on, which counts from the attack's start."""

    second: float
    goodput: float  # bits per second
    replays_arrived: int


@dataclass(frozen=True)
class Trial:
    """One defence: first without the attack, and then with it."""

    defence: str
    steps: list[Step]
    requests_sent: int
    requests_arrived: int  # different ones
    replays_arrived: int  # every arrival of a request after its first, however late
    attacker: dict[str, float]
    r4_reasons: dict[str, int]

    @property
    def calm_goodput(self) -> float:
        return fmean(step.goodput for step in self.steps if step.second < 0)

    @property
    def attacked_goodput(self) -> float:
        return fmean(step.goodput for step in self.steps if step.second >= 0)

    @property
    def goodput_kept(self) -> float:
        return self.attacked_goodput / self.calm_goodput if self.calm_goodput else 0

    @property
    def suppressed(self) -> int:
        return self.r4_reasons.get("replay_duplicate", 0) + self.r4_reasons.get("replay_stale", 0)
