"""Tasks for the tests of sweeps. Workers import this, so it stays light."""

import os
import threading
from concurrent.futures import Future
from pathlib import Path

from support.waiting import wait_until

PATIENCE = 240
FREE_TASKS = 6


def eventually(condition):
    return wait_until(condition, PATIENCE, pause=0.05)


def in_background(function, /, *arguments, **options):
    """Unlike an executor's thread, one that hangs holds up neither the test's end nor the process's."""
    future = Future()

    def work():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def draw(gate, task, random):
    """With a gate, each later task leaves its process's id there, and waits until the gate is opened."""
    if gate and task >= FREE_TASKS:
        Path(gate, f"pid-{os.getpid()}").touch()
        eventually(Path(gate, "open").exists)
    return {"task": task, "numbers": random.random(3)}


def waiting_at(gate):
    return {int(path.name.removeprefix("pid-")) for path in Path(gate).glob("pid-*")}


def plain(results):
    return [{name: array.tolist() for name, array in result.items()} for result in results]
