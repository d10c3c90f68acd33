"""Starts a lab: writes its configs, starts its supervisor, and waits for routes and keys."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from passgate.errors import UserError
from passgate.lab import machine, rundir
from passgate.lab.lab import Lab
from passgate.lab.logs import last_line
from passgate.lab.plan import make_plan
from passgate.lab.protocol import EXIT_SECONDS, STAY, SupervisorClient
from passgate.lab.readiness import wait_until_ready
from passgate.lab.rundir import PYTHON, RunDirectory
from passgate.lab.topology import Topology

DEFAULT_TIMEOUT, MAX_TIMEOUT = 120.0, 86_400


@contextmanager
def running_lab(topology: Topology, stem: str = "lab", timeout: float = DEFAULT_TIMEOUT) -> Iterator[Lab]:
    """A lab that ends with the block, or with this process however it dies."""
    lab, supervisor = _start(topology, None, stem, timeout)
    try:
        yield lab
    finally:
        _end(supervisor, lab.directory)
        lab.directory.remove()


def lasting_lab(topology: Topology, name: str | None, stem: str, timeout: float = DEFAULT_TIMEOUT) -> Lab:
    """A lab that, once it is ready, stays up until `end_lab`."""
    lab, supervisor = _start(topology, name, stem, timeout)
    assert supervisor.stdin
    with supervisor.stdin as lifeline:
        lifeline.write(STAY)
    return lab


def end_lab(directory: RunDirectory) -> None:
    try:
        SupervisorClient(directory).kill()
    except OSError:
        if directory.is_held():
            raise UserError(f"lab {directory.name} is just starting or ending; try again") from None
    directory.remove()


def _start(
    topology: Topology, name: str | None, stem: str, timeout: float
) -> tuple[Lab, "subprocess.Popen[bytes]"]:
    if not 0 <= timeout <= MAX_TIMEOUT:
        raise UserError(f"the timeout must be from 0 to {MAX_TIMEOUT} seconds")
    machine.require_lab_support()
    directory, lock = rundir.claim(name, stem)
    supervisor = None
    try:
        directory.write_plan(make_plan(topology, directory))
        supervisor = _spawn_supervisor(directory, lock)
        _wait_for_network(supervisor, directory, timeout)
        lab = Lab(directory)
        wait_until_ready(lab, timeout)
        return lab, supervisor
    except BaseException as error:
        if supervisor:
            _end(supervisor, directory)
            if isinstance(error, UserError):
                raise UserError(f"{error} (logs are in {directory.path} until the next lab starts)") from None
        directory.remove()
        if isinstance(error, OSError):
            raise UserError(f"cannot start a lab in {directory.path}: {error.strerror or error}") from None
        raise
    finally:
        os.close(lock)


def _spawn_supervisor(directory: RunDirectory, lock: int) -> "subprocess.Popen[bytes]":
    # With a network namespace of its own, not even Mininet's "root" namespace is the machine's.
    with directory.supervisor_log.open("wb") as log:
        return subprocess.Popen(
            [*machine.UNSHARE, *PYTHON, "-m", "passgate.lab.supervisor", str(directory.path)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=directory.path,
            pass_fds=[lock],
            start_new_session=True,
        )


def _wait_for_network(supervisor: "subprocess.Popen[bytes]", directory: RunDirectory, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while supervisor.poll() is None:
        if time.monotonic() > deadline:
            raise UserError(f"not ready after {timeout:g} s: its namespaces and links are still being made")
        with suppress(OSError):
            SupervisorClient(directory).request(timeout=timeout)
            return
        time.sleep(0.05)
    raise UserError(f"the lab could not be built: {last_line(directory.supervisor_log)}")


def _end(supervisor: "subprocess.Popen[bytes]", directory: RunDirectory) -> None:
    """Returns once the lab's processes are gone. Its directory is the caller's to keep or remove."""
    with supervisor:
        try:
            SupervisorClient(directory).kill()
            supervisor.wait(EXIT_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            supervisor.kill()  # it has made nothing yet, and dies with `unshare`
