"""An engine that is killed leaves its ControlSocket's file, and no engine starts while that is there."""

import errno
import os
import re
import socket
import stat
import subprocess
from collections.abc import Mapping
from pathlib import Path

from passgate.dataplane.engines import Engine

_NAMED_BY_BUILTIN = re.compile(r"ControlSocket: (.+): Address already in use")
_DECLARED = re.compile(r':: ControlSocket\(\s*"?unix"?\s*,\s*(?:"([^"\\]*)"|([^",)]+))\s*[,)]', re.IGNORECASE)


def socket_paths(engine: Engine, config: Path, variables: Mapping[str, str], complaint: str) -> list[Path]:
    """The files that may be behind an engine's complaint of an address in use."""
    if engine.name == "builtin":
        return [Path(name) for name in _NAMED_BY_BUILTIN.findall(complaint)]
    # Click names no file, but the tool beside it gives the config with its libraries and variables put in.
    flatten = [str(engine.binary.with_name("click-flatten")), "--expand-vars"]
    try:
        flat = subprocess.run(
            [*flatten, *engine.command(config, variables)[1:]],
            env=os.environ | engine.environment(config),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        ).stdout
    except OSError:
        return []
    return [Path(quoted or bare.strip()) for quoted, bare in _DECLARED.findall(os.fsdecode(flat))]


def remove_if_stale(path: Path) -> bool:
    """Removes a socket file that no process holds, and nothing else: not a link to one, either."""
    try:
        found = path.lstat()
        # Of two routers that start together, only one can bind this name. The other might otherwise remove
        # the socket that the first has just made.
        with socket.socket(socket.AF_UNIX) as turn:
            turn.bind(f"\0passgate stale {found.st_dev} {found.st_ino}")
            if not stat.S_ISSOCK(found.st_mode) or _is_held(path) or path.lstat() != found:
                return False
            path.unlink()
    except OSError:
        return False
    return True


def _is_held(path: Path) -> bool:
    # Unlike a stream, a datagram socket also finds one that is not listening yet, and disturbs none.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(str(path)) != errno.ECONNREFUSED
