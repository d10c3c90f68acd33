"""Keeps the operator's mode in the data plane, and renews the lease on which `enforce` depends."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar

from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.status import ModeStatus
from passgate.dataplane.interface import Lease, Modal, ModeState, NoModesError
from passgate.wire.verdicts import Mode

log = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 10
LONGEST_RENEWAL_SECONDS = 10.0
SHORTEST_LEASE_SECONDS = 0.001

_Setting = TypeVar("_Setting")


class Enforcement:
    """`connected` and `step` belong to the task that programs the data plane."""

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self._lease = config.dataplane.lease_seconds
        # None leaves the engine's own alone.
        self.chosen = state.load_mode(config.state_directory) or config.dataplane.mode
        self.in_touch = False  # BGP delivers our peers' keys, and carries ours
        self.no_modes: str | None = None  # why the data plane can only enforce
        self._choices = self._carried_out = 0
        self._lapses_at = time.monotonic() + self._lease
        self._next_renewal = 0.0
        self._resume_at: float | None = None  # when a lapsed lease may be taken again

    @property
    def pending(self) -> bool:
        """The data plane has not been told the latest choice, or given the lease that goes with it."""
        return self._carried_out != self._choices

    def choose(self, mode: Mode) -> None:
        """Raises UserError if the choice cannot be saved, and then nothing has changed."""
        state.save_mode(self._config.state_directory, mode)
        self.chosen = mode
        self._choices += 1
        if mode == "enforce":  # the operator's word ends the wait after a lapse
            self._resume_at = self._next_renewal = -math.inf
        log.info("the mode is %s", mode)

    async def connected(self, dataplane: Modal) -> None:
        """Comes before any key, so that a restarted engine drops nothing that the mode spares."""
        self.no_modes = None
        if self.chosen:
            await self._tell(dataplane.set_mode, self.chosen)
        if not self._lease:
            await self._tell(dataplane.set_lease, None)
        elif await self._read_lease(dataplane) == "none":
            # Only being in touch earns time: a restart of the engine does not.
            left = max(SHORTEST_LEASE_SECONDS, self._lapses_at - time.monotonic())
            await self._tell(dataplane.set_lease, left)

    async def step(self, dataplane: Modal) -> None:
        choices = self._choices
        if self.pending and self.chosen:
            await self._tell(dataplane.set_mode, self.chosen)
        if not self.in_touch:
            self._resume_at = None
        elif self._lease and time.monotonic() >= self._next_renewal:
            await self._renew(dataplane, time.monotonic())
        self._carried_out = choices

    def status(self, found: ModeState | None, error: str | None = None) -> ModeStatus:
        waiting = found and found.lease == "lapsed" and self._resume_at is not None
        return ModeStatus(
            chosen=self.chosen,
            mode=found.mode if found else None,
            effective=found.effective if found else None,
            lease=found.lease if found else None,
            lease_seconds=self._lease,
            resumes_in_seconds=math.ceil(max(0, (self._resume_at or 0) - time.monotonic()))
            if waiting
            else None,
            error=error,
        )

    async def _renew(self, dataplane: Modal, now: float) -> None:
        self._next_renewal = now + min(self._lease / RENEWALS_PER_LEASE, LONGEST_RENEWAL_SECONDS)
        lapsed = await self._read_lease(dataplane) == "lapsed"
        if lapsed and self._resume_at is None:
            # Peers that have forgotten us send unstamped packets until BGP has brought them our value.
            wait = self._config.keys.hold_down_seconds
            self._resume_at = now + wait
            log.warning("the lease has lapsed: missing and wrong stamps are spared for another %g s", wait)
        if not lapsed or (self._resume_at is not None and now >= self._resume_at):
            await self._tell(dataplane.set_lease, self._lease)
            self._lapses_at, self._resume_at = now + self._lease, None

    async def _read_lease(self, dataplane: Modal) -> Lease:
        lease = (await asyncio.to_thread(dataplane.mode_state)).lease
        if lease == "lapsed":  # perhaps under an earlier controller; the next engine must inherit that
            self._lapses_at = -math.inf
        return lease

    async def _tell(self, setter: Callable[[_Setting], None], setting: _Setting) -> None:
        """A data plane without modes still needs its keys and routes, so that is no failure."""
        try:
            await asyncio.to_thread(setter, setting)
        except NoModesError as error:
            if not self.no_modes:
                log.warning("the data plane always enforces, and has no lease: %s", error)
            self.no_modes = str(error)
