"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from passgate.lab.experiment import Scenario
from passgate.lab.experiments.settings import IP_AND_UDP_BYTES, MAX_PACKETS
from passgate.lab.topology import Rate
from passgate.lab.traffic.numbered import HEADER
from passgate.tomlfile import Mistake
from passgate.wire.reservation import Profile

# What leaves room for the code and the shim.
MAX_PACKET_BYTES = 1400


class FpacScenario(Scenario):
    reservation: Rate
    packet_bytes: int = Field(ge=IP_AND_UDP_BYTES + HEADER.size, le=MAX_PACKET_BYTES)
    flood: Rate = Field(le=10**8)
    forged_share: float = Field(gt=0, lt=1)
    profile: Profile
    attached: bool
    full_seconds: int = Field(ge=1, le=600)
    quick_seconds: int = Field(ge=1, le=600)

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        for key, rate in (("reservation", self.reservation), ("flood", self.flood)):
            if self.packets_per_second(rate) * max(self.full_seconds, self.quick_seconds) > MAX_PACKETS:
                raise Mistake(f"gives more than the limit of {MAX_PACKETS:,} packets", key)
        return self

    def packets_per_second(self, rate: int) -> float:
        return rate / 8 / self.packet_bytes


@dataclass(frozen=True)
class Curve:
    """The sender's packets at the receiver, with or without FPAC and the flood."""

    fpac: bool
    flooded: bool
    reserved_packets: int  # what the reservation holds in the sender's time
    sent: int
    arrivals: list[float]  # of different packets, in seconds from the sender's start
    intruders: int  # the attacker's packets that arrived
    attacker: dict[str, float]
    passport_reasons: dict[str, int]
    counters: dict[str, int]  # the reservation's, at router B

    @property
    def rate_kept(self) -> float:
        return len(self.arrivals) / self.reserved_packets

    @property
    def title(self) -> str:
        return f"{'FPAC' if self.fpac else 'No FPAC'}, {'flood' if self.flooded else 'no flood'}"
