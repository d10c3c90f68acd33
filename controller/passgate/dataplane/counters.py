"""What a data plane has counted since it started, and whether that adds up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from passgate.wire.verdicts import SPARED_REASONS

SWITCH_STEP = "P4Verify"


class PeerCounts(NamedTuple):
    """The packets that claimed to come from one upgraded AS."""

    verified: int = 0
    bad_mac: int = 0
    unstamped: int = 0
    replayed: int = 0


@dataclass(frozen=True)
class Step:
    """One of Passgate's elements, or the P4 control that stands for it."""

    kind: str  # the element's class, or SWITCH_STEP
    tally: Counter[tuple[str, str]]  # by verdict and reason
    made: int = 0  # fragments and ICMP errors that it added

    @property
    def verdicts(self) -> Counter[str]:
        return _total((verdict, count) for (verdict, _), count in self.tally.items())

    @property
    def reasons(self) -> Counter[str]:
        return _total((reason, count) for (_, reason), count in self.tally.items())

    @property
    def spared(self) -> Counter[str]:
        """By reason, the packets that the mode `enforce` would have dropped."""
        return +Counter({reason: self.tally["demoted", reason] for reason in sorted(SPARED_REASONS)})


@dataclass(frozen=True)
class Queue:
    drops: int
    length: int


@dataclass(frozen=True)
class Device:
    received: int = 0  # and taken in by the engine
    missed: int = 0  # the kernel's drops, when the engine did not keep up
    sent: int = 0
    failed: int = 0  # the kernel refused to send them


@dataclass(frozen=True)
class ReplayGauges:
    """ReplayFilter's handlers of these names."""

    checked: int
    fill: float
    load: float
    overloads: int
    sources: int


@dataclass(frozen=True)
class Balance:
    """`received + made = forwarded + dropped + waiting`, apart from packets that move while it is read."""

    received: int
    made: int
    forwarded: int
    dropped: dict[str, int]  # by place: verdicts, queues, control_limits, receiving, sending
    waiting: int

    @property
    def unaccounted(self) -> int:
        return self.received + self.made - self.forwarded - sum(self.dropped.values()) - self.waiting


@dataclass(frozen=True)
class Counters:
    """Steps and queues go by their elements' names, whose first part is the port: `lan/check`."""

    steps: dict[str, Step] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)
    devices: dict[str, Device] = field(default_factory=dict)  # by interface
    replay: ReplayGauges | None = None

    def __or__(self, other: "Counters") -> "Counters":
        """Of two engines in one router."""
        return Counters(
            self.steps | other.steps,
            self.queues | other.queues,
            self.devices | other.devices,
            self.replay or other.replay,
        )

    @property
    def spared(self) -> Counter[str]:
        """By reason, over all ports."""
        return sum((step.spared for step in self.steps.values()), Counter())

    @property
    def balance(self) -> Balance:
        devices = self.devices.values()
        limited = sum(queue.drops for name, queue in self.queues.items() if name.endswith("/limit/queue"))
        # What a switch in front lets through is received again by the engine behind it.
        stopped = sum(step.verdicts["dropped"] for step in self.steps.values() if step.kind == SWITCH_STEP)
        return Balance(
            received=stopped + sum(device.received + device.missed for device in devices),
            made=sum(step.made for step in self.steps.values()),
            forwarded=sum(device.sent for device in devices),
            dropped={
                "verdicts": sum(step.verdicts["dropped"] for step in self.steps.values()),
                "queues": sum(queue.drops for queue in self.queues.values()) - limited,
                "control_limits": limited,
                "receiving": sum(device.missed for device in devices),
                "sending": sum(device.failed for device in devices),
            },
            waiting=sum(queue.length for queue in self.queues.values()),
        )


def _total(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for name, count in counts:
        total[name] += count
    return total
