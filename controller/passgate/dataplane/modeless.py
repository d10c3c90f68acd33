"""Data planes that have no modes: older engines and pipelines, and classes that are only a DataPlane."""

from typing import cast

from passgate.dataplane.counters import Counters, PeerCounts
from passgate.dataplane.interface import DataPlane, Modal, ModeState, NoModesError
from passgate.wire.verdicts import Mode


class Modeless:
    """Always enforces, and counts nothing. `cause` is what any other wish is answered with."""

    def __init__(self, cause: str) -> None:
        self._cause = cause

    def set_mode(self, mode: Mode) -> None:
        if mode != "enforce":
            raise NoModesError(self._cause)

    def set_lease(self, seconds: float | None) -> None:
        if seconds is not None:
            raise NoModesError(self._cause)

    def mode_state(self) -> ModeState:
        return ModeState("enforce", "none")

    def counters(self) -> Counters:
        return Counters(steps={})

    def peer_counts(self) -> dict[int, PeerCounts]:
        return {}


def modes_of(dataplane: DataPlane) -> Modal:
    if hasattr(dataplane, "set_mode"):
        return cast(Modal, dataplane)
    return Modeless(f"{type(dataplane).__name__} has no modes")
