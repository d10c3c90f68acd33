"""A lab's run directory, which is also the record that the lab exists.

A lab lives for as long as some process holds the lock on its directory. The kernel drops that lock however
the holder dies, so there is no process id to go stale and no process name to match.
"""

import fcntl
import itertools
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.lab.topology import Topology

ROOT_VARIABLE = "PASSGATE_LAB_DIR"
DEFAULT_ROOT = "/run/passgate-labs"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")
# The root goes into Click and BIRD configs, and must leave room for the rest of a socket's 107 bytes.
ROOT = re.compile(r"[A-Za-z0-9_./-]{1,44}")
MARKER = ".passgate-lab"

# Without -P, root would import from the working directory, where a file or a node can have a module's name.
PYTHON = [sys.executable, "-P"]
# This very installation, wherever its `passgate` script went.
PASSGATE = [*PYTHON, "-c", "from passgate.cli.main import main; main()"]

# In each router's directory.
BIRD_CONFIG, BIRD_SOCKET = "bird.conf", "bird.sock"
FRR_DIRECTORY = "frr"
ENGINE_CONFIG, ENGINE_SOCKET = "router.click", "engine.sock"
REPLAY_WINDOWS = "replay.windows"
CONTROLLER_CONFIG, STATE_DIRECTORY = "controller.toml", "state"


class Service(BaseModel):
    """A daemon that the supervisor runs."""

    node: str
    name: str
    namespace: str
    command: list[str]
    environment: dict[str, str] = {}
    favoured: bool = False
    # Click will not start if a killed run has left its socket behind.
    stale_files: list[Path] = []


class Plan(BaseModel):
    """All that the supervisor builds and runs."""

    version: Literal[1]
    topology: Topology
    engines: dict[str, str]
    services: list[Service]


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def socket(self) -> Path:
        return self.path / "lab.sock"

    @property
    def supervisor_log(self) -> Path:
        return self.path / "supervisor.log"

    @property
    def withdrawn(self) -> Path:
        """The prefixes that are not announced just now, one to a line."""
        return self.path / "withdrawn.txt"  # without a dot, a node could have the name

    def file(self, node: str, name: str) -> Path:
        return self.path / node / name

    def log(self, node: str, service: str) -> Path:
        return self.file(node, f"{service}.log")

    def logs(self) -> Iterator[Path]:
        """Those of the services, and of the daemons that a LAN starts later."""
        return self.path.glob("*/*.log")

    def write_plan(self, plan: Plan) -> None:
        write_atomically(self.path / "lab.json", plan.model_dump_json(indent=1, exclude_unset=True))

    def read_plan(self) -> Plan:
        try:
            return Plan.model_validate_json((self.path / "lab.json").read_text())
        except (OSError, ValidationError) as error:
            raise UserError(f"lab {self.name} is still starting, or another version made it") from error

    def is_held(self) -> bool:
        try:
            os.close(_lock(self.path, fcntl.LOCK_SH | fcntl.LOCK_NB))
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def claim(name: str | None, stem: str) -> tuple[RunDirectory, int]:
    """Makes a run directory, after clearing away those of dead labs. Returns it and its lock.

    Without a name, the lab is called after the stem, with a number if that is taken.
    """
    if name is not None and not NAME.fullmatch(name):
        raise UserError(f"{name!r} is not a lab name: use up to 32 letters, digits, '-' and '_'")
    stem = stem if NAME.fullmatch(f"{stem}-999") else "lab"
    with _registry() as root:
        for directory in _directories(root):
            if not directory.is_held():
                directory.remove()
        if name is None:
            names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
            name = next(free for free in names if not (root / free).exists())
        elif (root / name).exists():
            raise UserError(f"the lab name {name} is in use; `passgate lab down --name {name}` frees it")
        try:
            (root / name).mkdir(mode=0o700)
            (root / name / MARKER).touch()
        except OSError as error:
            RunDirectory(root / name).remove()
            raise UserError(f"{root / name}: cannot make the directory: {error.strerror}") from None
        return RunDirectory(root / name), _lock(root / name, fcntl.LOCK_EX)


def living() -> list[RunDirectory]:
    with _registry() as root:
        return [directory for directory in _directories(root) if directory.is_held()]


def find(name: str | None) -> RunDirectory:
    """The lab of that name, or the only one."""
    labs = {directory.name: directory for directory in living()}
    if not labs:
        raise UserError("no lab is up; start one with `passgate lab up TOPOLOGY`")
    if name is None and len(labs) > 1:
        raise UserError(f"several labs are up; choose one with --name: {', '.join(labs)}")
    if name is not None and name not in labs:
        raise UserError(f"no lab is named {name!r}; these are up: {', '.join(labs)}")
    return labs[name or next(iter(labs))]


def _directories(root: Path) -> list[RunDirectory]:
    # Only what `claim` made is ever removed, even if the root holds other things.
    return [RunDirectory(marker.parent) for marker in sorted(root.glob(f"*/{MARKER}"))]


@contextmanager
def _registry() -> Iterator[Path]:
    """The directory of all labs, locked so that none is swept away between being made and being held."""
    root = Path(os.environ.get(ROOT_VARIABLE) or DEFAULT_ROOT).absolute()
    if not ROOT.fullmatch(str(root)):
        raise UserError(
            f"{ROOT_VARIABLE}: use a path of at most 44 letters, digits and '_./-', not {str(root)!r}"
        )
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = _lock(root, fcntl.LOCK_EX)
    except OSError as error:
        raise UserError(f"{root}: {error.strerror}; labs need root") from error
    try:
        # Whoever could write here could put a lab of their own in the place of ours.
        make_private_directory(root, listable=True)
        yield root
    finally:
        os.close(lock)


def _lock(directory: Path, operation: int) -> int:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
