"""What a lab's supervisor and its clients say to each other, and the client's side of it."""

import json
import os
import select
import signal
import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

from pydantic import BaseModel

from passgate.lab.rundir import RunDirectory

STAY = b"stay\n"
EXIT_SECONDS = 10

Request = Mapping[Literal["start", "stop", "pause", "resume"], tuple[str, str]]
"""What to do to which service, by its node and name."""


class ServiceState(BaseModel):
    node: str
    name: str
    exit_status: int | None
    pid: int | None = None  # null from a supervisor that is older than its client


class Report(BaseModel):
    """The reply to every request. Process ids are those inside the lab."""

    namespaces: dict[str, int]
    services: list[ServiceState]


class SupervisorClient:
    """Every method raises OSError if the supervisor is not there."""

    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory

    def request(self, request: Request | None = None, timeout: float = 30) -> Report:
        """Asks for a report, after doing what the request says."""
        with self._connect(timeout) as connection, connection.makefile() as replies:
            connection.sendall(json.dumps(request or {}).encode() + b"\n")
            if not (reply := replies.readline()):
                raise ConnectionResetError("the supervisor did not answer")
            return Report.model_validate_json(reply)

    def pid(self) -> int:
        """The supervisor's process id as we see it, straight from the kernel."""
        with self._connect(EXIT_SECONDS) as connection:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        return int(struct.unpack("3i", credentials)[0])

    def kill(self) -> None:
        """Ends the lab. Process 1 of a namespace is the last to go, so waiting for it waits for all."""
        process = os.pidfd_open(self.pid())
        try:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [], EXIT_SECONDS)
        finally:
            os.close(process)

    @contextmanager
    def _connect(self, timeout: float) -> Iterator[socket.socket]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(self._directory.socket))
            yield connection
