"""Acts as an unprivileged local user. Tests need root, and so the mark `lab`."""

import os
import pickle
import tempfile
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534


@contextmanager
def open_directory():
    """A directory that all may enter. pytest's own are closed, so a refusal there would show nothing."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def as_stranger(function):
    """What the function returns, or raises, in a child without privileges. It can import nothing new."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
            try:
                outcome = function(), None
            except Exception as error:
                outcome = None, error
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        result, error = pickle.load(pipe)
    os.waitpid(child, 0)
    if error:
        raise error
    return result
