"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from passgate.lab.experiment import Scenario
from passgate.lab.topology import Table
from passgate.lab.traffic.soak.witness import Testimony
from passgate.tomlfile import Mistake
from passgate.wire.verdicts import Mode

FaultKind = Literal["rekey", "flap", "kill"]

ROUTERS = ("R1", "R2", "R3")
HOSTS = ("A", "B")
LEGACY_ROUTERS = ("X", "Y")
BACKUP = "Y"
# Only these flap, so one path is always whole.
FLAPPING_LINKS = (("X", "R1"), ("X", "R2"), ("R2", "R3"))
# Traffic runs for this long before the first fault.
CALM_SECONDS = 3
# And for this long after the last: one late replay in three is from before it, and six come each second.
AFTERMATH_SECONDS = 8


class Length(Table):
    seconds: int = Field(ge=1, le=86_400)
    warm_up_seconds: int = Field(ge=0)


class SoakScenario(Scenario):
    mode: Mode
    replay_suppression: bool
    legitimate_per_second: int = Field(ge=1, le=1000)
    legacy_per_second: int = Field(ge=1, le=1000)
    hostile_per_second: int = Field(ge=1, le=100)
    faults: list[FaultKind] = Field(max_length=3)
    round_seconds: int = Field(ge=1)
    outage_seconds: list[Annotated[float, Field(ge=0.5, le=600)]] = Field(min_length=2, max_length=2)
    engine_growth_mib: float = Field(ge=0)
    controller_growth_mib: float = Field(ge=0)
    full: Length
    quick: Length

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if len(set(self.faults)) < len(self.faults):
            raise Mistake("names a kind twice", "faults")
        for name, length in (("full", self.full), ("quick", self.quick)):
            if length.seconds < length.warm_up_seconds + CALM_SECONDS:
                raise Mistake(f"must outlast its warm-up by {CALM_SECONDS} s", name)
        return self


class Fault(NamedTuple):
    """Times count from the start of the traffic.

    It ends when the new key stamps, the link is up, or the controller is ready.
    """

    kind: FaultKind
    target: tuple[str, ...]  # a router, or the ends of a link
    start: float
    end: float


@dataclass(frozen=True)
class Life:
    """One process of a daemon, from when it was ready."""

    router: str
    daemon: str
    samples: list[tuple[float, int]]  # time and bytes
    # The times of the samples at which it may have held two route tables: a new controller sends a whole one.
    replacing: set[float] = field(default_factory=set)


@dataclass(frozen=True)
class Evidence:
    seconds: int
    warm_up_seconds: int
    sent: list[int]  # legitimate packets in each second
    testimonies: dict[str, Testimony]  # by router
    faults: list[Fault]
    lives: list[Life]
    unmended: list[str]  # what did not come back after a fault

    def series(self, event: str) -> list[int]:
        """One of the ledgers' events in each second, at all routers together."""
        totals = [0] * self.seconds
        for testimony in self.testimonies.values():
            for second, count in enumerate(testimony["findings"]["events"].get(event, [])):
                totals[min(second, self.seconds - 1)] += count
        return totals

    def total(self, event: str) -> int:
        return sum(self.series(event))

    def counted(self, ending: str) -> int:
        """The sum of the engines' counters whose names end so."""
        counters = (it["counters"] for it in self.testimonies.values())
        return sum(count for each in counters for name, count in each.items() if name.endswith(ending))

    def outages(self, router: str, peer: str) -> list[Fault]:
        return [it for it in self.faults if it.kind == "flap" and set(it.target) == {router, peer}]
