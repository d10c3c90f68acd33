"""What the controller needs from a data plane. Calls block, and come one at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from passgate.dataplane.reservations import Usage
from passgate.dataplane.tables import Peer, Prefix, Route
from passgate.wire.reservation import Name, Reservation


class DataPlaneError(Exception):
    """The tables may no longer be what they were told. The cure is to connect again and replace them."""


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


class DataPlane(Protocol):
    """Every method but `close` may raise DataPlaneError."""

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
