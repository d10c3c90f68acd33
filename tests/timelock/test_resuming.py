"""A solve that stops, and the choice of a chain's links."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.errors import UserError
from passgate.lan.timelock import puzzle
from passgate.lan.timelock.certificates import read_key
from passgate.lan.timelock.records import Chain, Checkpoint
from passgate.lan.timelock.solver import Solver, digest_of

SOLUTION, CHECKPOINT = Path("essay.timelock"), Path("essay.timelock.checkpoint")

# The whole command, but it waits after its first batch, so that the kill cannot come too late.
PAUSING = """
import os, sys, time
from passgate.cli.timelock import app
from passgate.lan.timelock.puzzle import PublicKey

square = PublicKey.square
def pausing(*arguments):
    yield next(square(*arguments))
    os.write(1, b"paused\\n")
    time.sleep(60)
    os._exit(1)
PublicKey.square = pausing
app(sys.argv[1:])
"""


def credits():
    return [link.credit_ms // 60_000 for link in Chain.read(SOLUTION).links]


@pytest.fixture
def interrupt(monkeypatch):
    """Ctrl-C comes after so many batches of 1,000 squarings."""
    square = puzzle.PublicKey.square

    def after(batches):
        left = iter(range(batches))

        def interrupted(*arguments):
            for reached in square(*arguments):
                if next(left, None) is None:
                    monkeypatch.setattr(puzzle.PublicKey, "square", square)
                    raise KeyboardInterrupt
                yield reached

        monkeypatch.setattr(puzzle, "batch_size", lambda bits: 1000)
        monkeypatch.setattr(puzzle.PublicKey, "square", interrupted)

    return after


def test_a_solve_that_is_killed_and_resumed_gives_the_same_answer(timelock):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", PAUSING, "solve", "essay", "long.crt", "--checkpoint-every", "1ms"]
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        try:
            assert process.stdout.readline() == b"paused\n"
            shown = b""
            while b"33%" not in shown:  # the progress bar
                shown += os.read(screen, 4096)
        finally:
            process.kill()
    os.close(screen)
    assert process.returncode == -signal.SIGKILL
    assert not SOLUTION.exists()

    reported = []
    Solver(digest_of(Path("essay")), SOLUTION).solve(read_key(Path("long.crt")), reported.append)
    assert reported == [262_144, 393_216, 400_000]
    assert not CHECKPOINT.exists()
    timelock("solve essay long.crt --out unbroken")
    assert SOLUTION.read_bytes() == Path("unbroken").read_bytes()
    timelock("verify school essay")


def test_ctrl_c_loses_nothing(timelock, interrupt):
    interrupt(7)
    assert timelock.json("solve essay minutes.crt hour.crt", status=130)["credit"] == 600
    assert "Link 2 is worth 1h, resumed after 2,000" in timelock("solve essay minutes.crt hour.crt").stderr
    assert timelock.json("verify school essay")["credit"] == 4200


@pytest.mark.parametrize(
    ("words", "change", "cause"),
    [
        ("essay minutes.crt", ("", ""), "is a checkpoint for another key"),
        ("essay minutes.crt --for 1h", ("", ""), "is a checkpoint for another key"),
        ("hour.crt hour.crt --out essay.timelock", ("", ""), "is a checkpoint for another document"),
        ("essay hour.crt", ('"value": "', '"value": "1'), r"damaged checkpoint \(wrong checksum\)"),
        ("essay hour.crt", ("2000", "3000"), r"damaged checkpoint \(wrong checksum\)"),
        ("essay hour.crt", ("}", ""), r"damaged checkpoint \(not JSON\)"),
        ("essay hour.crt", ('"version": 1', '"version": 2'), "has version 2, from a newer Passgate"),
        ("essay hour.crt", ("timelock checkpoint", "timelock key"), "is not a time-lock checkpoint"),
    ],
)
def test_a_foreign_or_damaged_checkpoint_is_named_refused_and_kept(timelock, interrupt, words, change, cause):
    interrupt(2)
    timelock("solve essay hour.crt", status=130)
    changed = CHECKPOINT.read_text().replace(*change)
    CHECKPOINT.write_text(changed)
    with pytest.raises(UserError, match=f"^essay.timelock.checkpoint: {cause}"):
        timelock(f"solve {words}")
    assert CHECKPOINT.read_text() == changed
    assert not SOLUTION.exists()


def test_a_checkpoint_needs_the_links_before_it(timelock, interrupt):
    interrupt(7)
    timelock("solve essay minutes.crt hour.crt", status=130)
    timelock("solve essay hour.crt --out other")
    for change in (lambda: Path("other").replace(SOLUTION), SOLUTION.unlink):
        change()
        with pytest.raises(UserError, match="for link 2 of another chain"):
            timelock("solve essay hour.crt hour.crt")


def test_a_kill_between_a_link_and_the_removal_of_its_checkpoint_does_no_harm(timelock, interrupt):
    interrupt(2)
    timelock("solve essay hour.crt", status=130)
    left = Checkpoint.read(CHECKPOINT)
    timelock("solve essay hour.crt")
    left.write(CHECKPOINT)
    timelock("solve essay hour.crt minutes.crt")
    assert timelock.json("verify school essay")["credit"] == 4200


def test_a_solution_only_grows(timelock):
    timelock("solve essay hour.crt minutes.crt")
    before = SOLUTION.read_bytes()
    assert timelock("solve essay hour.crt").stderr == ""
    with pytest.raises(UserError, match="at link 1, and not the one named"):
        timelock("solve essay minutes.crt")
    Path("essay").write_text("A better essay.\n")
    with pytest.raises(UserError, match="is the solution for another document"):
        timelock("solve essay hour.crt")
    assert SOLUTION.read_bytes() == before


def test_a_second_solver_does_not_shorten_the_firsts_chain(timelock):
    slower = Solver(digest_of(Path("essay")), SOLUTION)
    timelock("solve essay hour.crt minutes.crt")
    with pytest.raises(UserError, match="another solver has changed it"):
        slower.solve(read_key(Path("hour.crt")))
    assert credits() == [60, 10]


def test_a_chain_for_a_time_takes_the_longest_puzzles_that_fit(timelock):
    timelock("solve essay minutes.crt hour.crt --for 1h15min")
    assert credits() == [60, 10, 10]
    timelock("solve essay minutes.crt hour.crt --for 2h30min")
    assert credits() == [60, 10, 10, 60, 10]


def test_a_chain_goes_on_until_it_is_stopped_and_finishes_the_link_under_way(timelock, interrupt):
    interrupt(8 + 5 + 5 + 1)
    timelock("solve essay minutes.crt hour.crt --for 1h --keep-going", status=130)
    assert credits() == [60, 10, 10]
    timelock("solve essay minutes.crt hour.crt --for 2h30min")
    assert credits() == [60, 10, 10, 10, 60]
