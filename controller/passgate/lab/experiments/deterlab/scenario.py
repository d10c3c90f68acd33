"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, model_validator

from passgate.lab.experiment import Scenario
from passgate.lab.experiments.settings import IP_AND_UDP_BYTES
from passgate.lab.topology import Rate, Table
from passgate.tomlfile import Mistake

UPGRADED_HOST = "U1"
LEGACY_HOSTS = [f"U{number}" for number in range(2, 10)]
HOSTS = [UPGRADED_HOST, *LEGACY_HOSTS]

MAX_UDP_PAYLOAD = 1472


class Sweep(Table):
    attack_percents: list[Annotated[int, Field(ge=0, le=100)]] = Field(max_length=101)
    transfers: int = Field(ge=1, le=1000)

    @model_validator(mode="after")
    def _rises_from_zero(self) -> Self:
        percents = self.attack_percents
        if len(percents) < 2 or percents[0] != 0 or percents != sorted(set(percents)):
            raise Mistake("must start at 0, the calibration, and rise from there", "attack_percents")
        return self


class DeterlabScenario(Scenario):
    request_bytes: int = Field(ge=1)
    amplification: int = Field(ge=1)
    file_bytes: int = Field(ge=1, le=10**8)
    abort_seconds: float = Field(gt=0, le=600)
    bottleneck: Rate
    interval_seconds: float = Field(gt=0, le=60)
    full: Sweep
    quick: Sweep

    @model_validator(mode="after")
    def _replies_are_whole(self) -> Self:
        if self.request_bytes * self.amplification > MAX_UDP_PAYLOAD:
            raise Mistake(f"replies of more than {MAX_UDP_PAYLOAD} bytes would be fragments", "amplification")
        return self

    def requests_per_second(self, attack_percent: int) -> float:
        return self.bottleneck * attack_percent / 100 / 8 / (self.request_bytes + IP_AND_UDP_BYTES)


@dataclass(frozen=True)
class Transfers:
    count: int
    completed: int
    mean_seconds: float

    @classmethod
    def from_times(cls, times: list[float | None], abort_seconds: float) -> Self:
        mean = fmean(abort_seconds if time is None else time for time in times)
        return cls(len(times), sum(time is not None for time in times), mean)


@dataclass(frozen=True)
class Point:
    """One attack rate. Loads are fractions of the bottleneck's rate."""

    attack_percent: int
    transfers: dict[str, Transfers]
    achieved_percent: float
    requests_sent: int
    requests_received: dict[str, int]
    reflected_load: float
    delivered_load: float
    d0_reasons: dict[str, int]

    def completion(self, hosts: list[str]) -> float:
        return fmean(self.transfers[host].completed / self.transfers[host].count for host in hosts)

    def mean_seconds(self, hosts: list[str]) -> float:
        return fmean(self.transfers[host].mean_seconds for host in hosts)


@dataclass
class Series:
    """One defence. `calibration_load` is what bulk TCP got through the bottleneck with no attack."""

    defence: str
    calibration_load: float
    points: list[Point] = field(default_factory=list)
