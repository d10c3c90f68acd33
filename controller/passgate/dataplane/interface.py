"""What the controller needs from a data plane. Calls block."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from passgate.dataplane.counters import Counters, PeerCounts
from passgate.dataplane.reservations import Usage
from passgate.dataplane.tables import Peer, Prefix, Route
from passgate.wire.reservation import Name, Reservation
from passgate.wire.verdicts import Mode

Lease = Literal["none", "held", "lapsed"]
# `enforce` with a lapsed lease is like no mode: it spares only what a missing key can cause.
EffectiveMode = Literal[Mode, "lapsed"]
MAX_LEASE_SECONDS = 365 * 24 * 3600


class DataPlaneError(Exception):
    """The tables may no longer be what they were told. The cure is to connect again and replace them."""


class NoModesError(DataPlaneError):
    """The data plane knows neither modes nor leases, and always enforces. The connection is still good."""


@dataclass(frozen=True)
class Changes:
    """One commit. With `replace`, whatever is not in it is removed."""

    parity: int  # of our value to stamp with
    replace: bool = False
    routes: Iterable[Route] = ()  # can be read once: a full table is not copied into records
    withdrawn: Sequence[Prefix] = ()
    peers: Sequence[Peer] = ()
    forgotten: Sequence[int] = ()
    # One that is there already keeps its counters, and the windows and count of each unchanged secret.
    reservations: Sequence[Reservation] = ()
    released: Sequence[Name] = ()


class ModeState(NamedTuple):
    mode: Mode
    lease: Lease

    @property
    def effective(self) -> EffectiveMode:
        return "lapsed" if self == ("enforce", "lapsed") else self.mode


class Meter(Protocol):
    """Only reads, over a connection for each call: any thread may call at any time, and needs no `connect`.

    Every method may raise DataPlaneError.
    """

    def mode_state(self) -> ModeState: ...

    def counters(self) -> Counters:
        """Its cost depends on the number of ports alone."""

    def peer_counts(self) -> dict[int, PeerCounts]:
        """By AS, for those with a count. Forwarding waits while a long list is made, so ask seldom."""


class Modal(Meter, Protocol):
    """What a DataPlane may have besides: see `modes_of`. These two are called in turn with its own."""

    def set_mode(self, mode: Mode) -> None:
        """Lasts until the engine stops, whatever is applied meanwhile."""

    def set_lease(self, seconds: float | None) -> None:
        """After so long without another call, the lease lapses. With None it never does."""


class DataPlane(Protocol):
    """Calls come one at a time. Every method but `close` may raise DataPlaneError."""

    def connect(self) -> None:
        """Leaves the tables as they are."""

    def apply(self, changes: Changes) -> None:
        """Returns once packets meet the changes."""

    def check(self) -> None:
        """Raises if the engine has gone, or has lost what was last applied. Cheap."""

    def confirmed_peers(self) -> set[int]:
        """The ASes one of whose MACs has verified."""

    def usage(self) -> dict[Name, Usage] | None:
        """An entry for each reservation. None from a data plane without FPAC, which is then given none."""

    def close(self) -> None:
        """Leaves the tables as they are. Safe to call when not connected."""
