"""Draws the faults from the seed, and inflicts them on a lab.

Faults of different kinds overlap, with one exception. A verifier must learn a new key within its owner's
hold-down, which is an hour by default and 5 s in a lab. So no re-key begins while a controller is out, and no
controller is killed before it has the others' newest keys.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from passgate.control.config import load_config
from passgate.control.status import NoControllerError, rotate_key
from passgate.lab.experiments.soak.scenario import (
    CALM_SECONDS,
    FLAPPING_LINKS,
    ROUTERS,
    Fault,
    FaultKind,
    SoakScenario,
)
from passgate.lab.lab import Lab
from passgate.lab.rundir import CONTROLLER_CONFIG

PATIENCE = 120
# What a lab's re-key takes to its switch, or a controller to start.
RECOVERY_SECONDS = 6


class Planned(NamedTuple):
    kind: FaultKind
    target: tuple[str, ...]
    at: float
    outage: float


def plan(scenario: SoakScenario, seconds: int, seed: int) -> list[Planned]:
    chance = random.Random(seed)
    span = max(0, seconds - 2 * CALM_SECONDS - RECOVERY_SECONDS)
    rounds = max(1, span // scenario.round_seconds)
    spared = chance.sample(ROUTERS, len(ROUTERS))
    planned = []
    for index in range(rounds):
        # Each controller is left alone for a third of the run, or no leak in it would have time to show.
        targets: dict[FaultKind, list[tuple[str, ...]]] = {
            "rekey": [(router,) for router in ROUTERS],
            "flap": list(FLAPPING_LINKS),
            "kill": [(router,) for router in ROUTERS if router != spared[index * len(spared) // rounds]],
        }
        for kind in scenario.faults:
            at = CALM_SECONDS + (index + chance.random()) * span / rounds
            planned.append(
                Planned(kind, chance.choice(targets[kind]), at, chance.uniform(*scenario.outage_seconds))
            )
    return planned


class Saboteur:
    """Each kind of fault is a generator, which yields whenever it must wait."""

    def __init__(self, lab: Lab, planned: list[Planned], start: float, seconds: int) -> None:
        self._lab, self._start, self._seconds = lab, start, seconds
        kinds = dict.fromkeys(it.kind for it in planned)
        self._tracks = [self._track([it for it in planned if it.kind == kind]) for kind in kinds]
        self.out: str | None = None  # the router whose controller is dead, or not ready yet
        self.faults: list[Fault] = []
        self.unmended: list[str] = []

    @property
    def now(self) -> float:
        return time.monotonic() - self._start

    @property
    def done(self) -> bool:
        return not self._tracks

    def step(self) -> None:
        self._tracks = [track for track in self._tracks if next(track, True) is None]

    def _track(self, planned: list[Planned]) -> Iterator[None]:
        actions = {"rekey": self._rekey, "flap": self._flap, "kill": self._kill}
        for it in planned:
            yield from self._sleep_until(it.at)
            try:
                yield from actions[it.kind](it)
            except TimeoutError as error:
                self.unmended.append(f"{it.kind} of {it.target[0]}: {error}")
                return
            if self.now > self._seconds:  # a slow machine gets fewer faults, but one of each kind
                return

    def _rekey(self, planned: Planned) -> Iterator[None]:
        (router,), status = planned.target, self._lab.controller_status

        def may_begin() -> bool:
            if self.out or not all(status(it).ready for it in ROUTERS):
                return False
            rekey = status(router).rekey
            return rekey is not None and rekey.phase == "steady"

        yield from self._until(may_begin, "the last re-key did not end")
        start, config = self.now, load_config(self._lab.directory.file(router, CONTROLLER_CONFIG))
        parity = rotate_key(config.status_socket).identity.parity
        yield from self._until(lambda: status(router).stamp_parity == parity, "the new key never stamped")
        self.faults.append(Fault("rekey", planned.target, start, self.now))

    def _flap(self, planned: Planned) -> Iterator[None]:
        (near, far), start = planned.target, self.now
        self._lab.set_link(near, far, up=False)
        yield from self._sleep_until(self.now + planned.outage)
        self._lab.set_link(far, near, up=True)
        self.faults.append(Fault("flap", planned.target, start, self.now))

    def _kill(self, planned: Planned) -> Iterator[None]:
        (router,), status = planned.target, self._lab.controller_status

        def has_every_key() -> bool:
            newest = {status(other).identity.fingerprint for other in ROUTERS if other != router}
            ours = status(router)
            return ours.ready and newest <= {peer.fingerprint for peer in ours.peers}

        yield from self._until(has_every_key, "it did not learn the others' keys")
        start, self.out = self.now, router
        self._lab.stop_service(router, "controller")
        yield from self._sleep_until(self.now + planned.outage)
        self._lab.start_service(router, "controller")
        yield from self._until(lambda: status(router).ready, "it did not become ready again")
        self.out = None
        self.faults.append(Fault("kill", planned.target, start, self.now))

    def _sleep_until(self, moment: float) -> Iterator[None]:
        while self.now < moment:
            yield

    def _until(self, condition: Callable[[], bool], otherwise: str) -> Iterator[None]:
        deadline = self.now + PATIENCE
        while self.now < deadline:
            with suppress(NoControllerError):
                if condition():
                    return
            yield
        raise TimeoutError(f"{otherwise} in {PATIENCE} s")
