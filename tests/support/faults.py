"""What can happen to a write: a kill at any step, and a full disk."""

import itertools
import os
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager, suppress

_STEPS = {"open", "write", "flush", "fsync", "replace", "rename", "link", "unlink", "mkdir", "rmdir"}


def kills(write):
    """Runs `write` in one child after another, each killed one call to the file system later than the last.

    Yields after each kill, for the caller to check and restore the files, and ends when a child gets through.
    """
    for steps in itertools.count():
        if not (child := os.fork()):
            _die_after(steps, write)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            assert status == 0, "the write failed by itself"
            assert steps > 0, "nothing was written"
            return
        yield steps


def _die_after(steps, write):
    taken = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in _STEPS and next(taken) == steps:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(watch)
        write()
        os._exit(0)
    except BaseException:
        sys.setprofile(None)
        traceback.print_exc()
        os._exit(1)


@contextmanager
def small_disk(directory):
    """Mounts 8 MiB on a new directory, and gives a function that fills the rest. Needs the mark `lab`."""
    directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=755", "small", directory], check=True)

    def fill():
        with suppress(OSError), (directory / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))

    try:
        yield fill
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
