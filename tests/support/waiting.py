"""Waiting for a condition. The workers of sweeps import this, so it stays light."""

import time


def wait_until(condition, seconds=20, pause=0.01):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return value
