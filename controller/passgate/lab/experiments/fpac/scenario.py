"""The experiment's parameters, and the records of what it measures."""

from dataclasses import dataclass

from pydantic import Field

from passgate.lab.experiment import Scenario
from passgate.lab.topology import Rate
from passgate.lab.traffic.numbered import HEADER
from passgate.wire.reservation import Profile

IP_AND_UDP_BYTES = 28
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
