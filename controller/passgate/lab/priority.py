"""Lets engines and traffic tools run ahead of the machine's other work.

They stand for devices with processors of their own. An engine that must wait its turn finds packets on all
its ports at once, and gives a full queue's free places to the ports that it reads first. That favours some
hosts over others, which no real link would do.
"""

import os
from contextlib import suppress
from pathlib import Path

NICENESS = -15


def favour(pid: int) -> None:
    """For a process that leads a session of its own. Where this is not allowed, it runs as any other."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
    # With autogroups, niceness counts only within a session, and each session has its own.
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(NICENESS))
