"""No handler of PuzzleGuard, PuzzleSolver, PuzzleAlerts or PuzzleBeacons shows a secret or a beacon."""

import re

from elements.handlers import read_everything
from passgate.wire.lan.puzzle import Alert, Payment
from puzzles.frames import Guarded, frame, request, sources
from support.waiting import wait_until
from support.workbench import running

INQUIRY = frame(request(b"secret"), Payment())
INTERACTIVE = "PORTS 53, INTERACTIVE true, UNPAID false"


def test_no_handler_shows_anything_as_long_as_a_secret(engine):
    config = f"""require(passgate); beacons :: PuzzleBeacons;
        solver :: PuzzleSolver(PORTS 53, BEACONS beacons) -> guard :: PuzzleGuard({INTERACTIVE}) -> Discard;
        guard[1] -> alerts :: PuzzleAlerts(solver) -> Discard; {sources([[INQUIRY]], "solver")}"""
    with running(engine, config) as (_, control):
        control.write("beacons.set", "5a" * 32 + " 600s")
        control.write("s0.active", "true")
        wait_until(lambda: int(control.read("alerts.count")) == 1)
        values = read_everything(control, ["beacons", "solver", "guard", "alerts"])
    assert {"beacons.current", "solver.solved", "guard.price"} <= set(values)
    for name, value in values.items():
        assert value.isascii(), name
        assert not re.search(r"[0-9a-fA-F]{16}|ZZZZZ", value), name


def test_each_guard_has_a_secret_of_its_own(engine):
    first, second = (Alert.decode(Guarded(engine, INTERACTIVE, [INQUIRY]).alerts[0][42:]) for _ in range(2))
    assert first.epoch == second.epoch
    assert first.challenge != second.challenge
