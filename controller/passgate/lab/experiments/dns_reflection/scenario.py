"""The experiment's parameters, and the records of what it measures."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from passgate.lab.experiment import Scenario

# The replays come first, while the overheard query is still fresh enough for the guard.
KINDS = ("replayed", "forged", "plain")
ARMS = {"open": "Without the guard", "guarded": "With the guard"}
PAUSE_SECONDS = 0.5  # before and after each burst

Packets = list[tuple[float, int]]
"""For each, the second from the trial's start, and its IP bytes."""


class DnsScenario(Scenario):
    family: Literal[4, 6]
    spoofed_per_second: int = Field(ge=1, le=10_000)
    honest_per_second: int = Field(ge=1, le=200)
    full_seconds: int = Field(ge=1, le=100)
    quick_seconds: int = Field(ge=1, le=100)


@dataclass(frozen=True)
class Burst:
    """One kind of spoofed query, and what it brought on the victim."""

    kind: str
    begin: float
    end: float
    planned: int
    sent: Packets
    received: Packets

    @property
    def sent_bytes(self) -> int:
        return sum(size for _, size in self.sent)

    @property
    def received_bytes(self) -> int:
        return sum(size for _, size in self.received)

    @property
    def amplification(self) -> float:
        return self.received_bytes / max(1, self.sent_bytes)


@dataclass(frozen=True)
class Trial:
    """The attack on one server. Its counters are for the trial's time alone."""

    arm: str
    bursts: list[Burst]
    honest_planned: int
    honest: list[tuple[float, float | None]]  # when each query left, and the delay of its right answer
    read_by_server: int
    passport: Counter[str]  # the verdicts of the server's border router
    guard: Counter[str]
    stub: Counter[str]

    @property
    def seconds(self) -> float:
        return self.bursts[-1].end + PAUSE_SECONDS

    @property
    def spoofed(self) -> int:
        return sum(len(burst.sent) for burst in self.bursts)

    @property
    def amplification(self) -> float:
        sent = sum(burst.sent_bytes for burst in self.bursts)
        return sum(burst.received_bytes for burst in self.bursts) / max(1, sent)

    @property
    def honest_delays(self) -> list[float]:
        return [delay for _, delay in self.honest if delay is not None]

    @property
    def honest_packets(self) -> int:
        """Those that left the victim for the server."""
        return self.stub["sent"] + self.stub["retransmitted"] if self.arm == "guarded" else len(self.honest)
