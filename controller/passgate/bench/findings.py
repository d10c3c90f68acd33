"""What a suite of benchmarks returns."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from passgate.lab.results import Claim


@dataclass(frozen=True)
class Row:
    """The time that a packet takes: the median of several rounds, and their extremes."""

    name: str
    ns_per_packet: float
    lowest: float
    highest: float
    rounds: int

    @classmethod
    def of(cls, name: str, ns_per_packet: Sequence[float]) -> "Row":
        median, lowest, highest = (round(f(ns_per_packet), 2) for f in (statistics.median, min, max))
        return cls(name, median, lowest, highest, len(ns_per_packet))


@dataclass(frozen=True)
class Figure:
    """Any other measurement."""

    name: str
    value: float
    unit: str


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)  # a target each, against a peer of the same run
    left_out: dict[str, str] = field(default_factory=dict)  # what could not be measured here, and why
