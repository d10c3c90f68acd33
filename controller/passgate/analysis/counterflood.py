"""The parameters of counter-flooding, from sections 3.2.5 and 3.3.3 of the thesis.

The letters are the thesis's. Times are in seconds, and all arithmetic is exact, so that 4 / 0.08 is 50.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from passgate.errors import UserError

ETHERNET_BYTES = 18  # header and checksum

# CounterFloodState's limits and defaults.
MAX_VERIFY = 4096
MAX_PERIOD = Fraction(1, 4)
MAX_RATE = 100 * 10**9
MTUS = range(576, 65536)
THRESHOLD = 100
DIGESTS = 65_536
MAX_DIGESTS = 1 << 22

_DIGEST_BYTES = 48  # with the hash table's own share


@dataclass(frozen=True)
class Lan:
    """The defaults are the thesis's office LAN."""

    attackers: int = 3  # g
    flooders: int = 2  # h: honest hosts that flood at the same time
    unbalance: Fraction = Fraction(2, 5)  # u
    rate: int = 100_000_000  # bits per second
    mtu: int = 1500

    @property
    def share(self) -> Fraction:
        """k: the least part of the victim's link that an honest flood gets."""
        return self.unbalance / (self.attackers + self.flooders)

    @property
    def frames_per_second(self) -> Fraction:
        """b"""
        return Fraction(self.rate, 8 * (self.mtu + ETHERNET_BYTES))


@dataclass(frozen=True)
class Timing:
    period: Fraction  # t
    duration: Fraction  # p
    frames: int  # n: in a period
    copies: int  # m: of the honest handshake among them

    @property
    def flood(self) -> Fraction:
        """p', which needs no synchronised clocks."""
        return 2 * self.duration

    @property
    def delay_bound(self) -> Fraction:
        """For one message. A handshake has two."""
        return self.duration + 2 * self.period


@dataclass(frozen=True)
class Plan:
    lan: Lan
    verify: int  # v
    thesis: Timing  # by the formulas as printed, which take a flood for a fluid
    safe: Timing  # in whole frames: what the elements are given

    @property
    def threshold(self) -> int:
        return min(THRESHOLD, math.floor(self.verify / self.safe.period))

    @property
    def digests(self) -> int:
        return min(max(DIGESTS, self.safe.frames), MAX_DIGESTS)

    @property
    def memory(self) -> int:
        """The bytes that a period at the link's full rate fills."""
        return min(self.safe.frames, self.digests) * _DIGEST_BYTES + self.verify * self.lan.mtu

    def random_success(self, timing: Timing) -> float:
        return random_success(timing.frames, timing.copies, self.verify)

    def random_success_at_longest(self, timing: Timing) -> float:
        """With p = t."""
        return random_success(timing.frames, round(self.lan.share * timing.frames), self.verify)

    def settings(self) -> dict[str, str]:
        """CounterFloodState's arguments but for the MTU, in lower case."""
        rate = self.lan.rate
        settings = {
            "verify": str(self.verify),
            "period": f"{self.safe.period * 1000}ms",
            "duration": f"{self.safe.duration * 10**6}us",
            "rate": f"{rate}bps" if rate % 10**6 else f"{rate // 10**6}Mbps",
            "threshold": str(self.threshold),
        }
        return settings | ({} if self.digests == DIGESTS else {"digests": str(self.digests)})


def random_success(frames: int, copies: int, verify: int) -> float:
    """Equation 3.3: the chance that `verify` frames drawn from `frames` include one of the `copies`."""
    drawn = range(min(verify, frames))
    return 1 - math.prod(max(0, frames - copies - i) / (frames - i) for i in drawn)


def plan(lan: Lan, checks: Fraction, verify: int | None = None) -> Plan:
    """`checks` are the handshakes that a host may check in a second."""
    _check(lan, checks)
    share, per_second = lan.share, lan.frames_per_second
    if verify is None:
        verify = math.ceil(4 / share)
    if verify * share < 1:
        raise UserError(
            f"with a share of {float(share):.3g}, a period needs {math.ceil(1 / share)} checks or more"
        )
    if verify > MAX_VERIFY:
        raise UserError(f"a period would have {verify} checks, and the most is {MAX_VERIFY}")

    period = verify / checks
    if period > MAX_PERIOD:
        raise UserError(
            f"{verify} checks take {float(period * 1000):.0f} ms, and the most is {MAX_PERIOD * 1000} ms: "
            "allow more checks in a second, or fewer in a period"
        )
    duration = period / (share * verify)
    thesis = Timing(period, duration, round(per_second * period), round(share * per_second * duration))
    return Plan(lan, verify, thesis, _in_whole_frames(lan, verify, _round_up(period, 1000)))


def _in_whole_frames(lan: Lan, verify: int, period: Fraction) -> Timing:
    frames = math.floor(lan.frames_per_second * period) + 1
    copies = math.ceil(Fraction(frames, verify))
    duration = _round_up((copies / lan.share + 1) / lan.frames_per_second, 10**6)
    if duration > period:
        raise UserError(
            f"the honest host's share of a period is too small for the {copies} whole frames that it needs: "
            "allow more checks in a period, or fewer in a second"
        )
    return Timing(period, duration, frames, copies)


def _round_up(seconds: Fraction, parts: int) -> Fraction:
    return Fraction(math.ceil(seconds * parts), parts)


def _check(lan: Lan, checks: Fraction) -> None:
    rules = [
        (lan.attackers >= 1, "there must be at least one attacker"),
        (lan.flooders >= 1, "there must be at least one honest host that floods"),
        (0 < lan.unbalance <= 1, "the unbalance must be above 0, and at most 1"),
        (0 < lan.rate <= MAX_RATE, f"the rate must be above 0, and at most {MAX_RATE // 10**9}Gbps"),
        (lan.mtu in MTUS, f"the MTU must be from {MTUS[0]} to {MTUS[-1]}"),
        (checks > 0, "a host must be able to check some signatures"),
    ]
    for holds, rule in rules:
        if not holds:
            raise UserError(rule)
