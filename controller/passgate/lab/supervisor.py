"""The first process of a lab: `python -m passgate.lab.supervisor RUN_DIRECTORY`.

It is process 1 of the lab's own PID namespace. When it ends, for whatever reason, the kernel kills every
other process there, and the lab's network namespaces go with them. That is the whole of the clean-up.

Standard input is a lifeline to whoever started the lab: if it closes before `STAY` arrives, the lab ends.
Each connection to the lab's socket carries one JSON request and its reply, a line each.
"""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from passgate.errors import UserError
from passgate.lab import logs
from passgate.lab.layout import Layout
from passgate.lab.network import Network
from passgate.lab.priority import favour
from passgate.lab.protocol import STAY, Report, ServiceState
from passgate.lab.rundir import RunDirectory, Service
from passgate.lab.topology import MAX_NODES

REAP_SECONDS = 0.5
TRIM_SECONDS = 1
REQUEST_SECONDS = 10  # a busy machine can hold a client up between connecting and asking
MAX_REQUEST_BYTES = 1024


class Supervisor:
    def __init__(self, directory: RunDirectory) -> None:
        plan = directory.read_plan()
        self._directory = directory
        self._network = Network(Layout(plan.topology))
        self._services = {(service.node, service.name): service for service in plan.services}
        self._processes = {key: self._spawn(service) for key, service in self._services.items()}

    def serve(self, listener: socket.socket) -> None:
        listener.settimeout(REAP_SECONDS)
        trim_at = 0.0
        while True:
            self._reap()
            if time.monotonic() >= trim_at:
                for log in self._directory.logs():
                    logs.trim(log)
                trim_at = time.monotonic() + TRIM_SECONDS
            # A client that hangs up or talks nonsense must not take the lab down.
            nonsense = (OSError, ValueError, KeyError, TypeError, RecursionError)
            with contextlib.suppress(*nonsense), listener.accept()[0] as connection:
                connection.settimeout(REQUEST_SECONDS)
                request = json.loads(connection.makefile("rb").readline(MAX_REQUEST_BYTES))
                connection.sendall(self._answer(request).model_dump_json().encode() + b"\n")

    def _answer(self, request: dict[str, Any]) -> Report:
        self._reap()
        if "stop" in request:
            process = self._processes[tuple(request["stop"])]
            process.kill()
            process.wait()
        for verb, number in (("pause", signal.SIGSTOP), ("resume", signal.SIGCONT)):
            if verb in request:
                self._processes[tuple(request[verb])].send_signal(number)
        if "start" in request:
            key = tuple(request["start"])
            if self._processes[key].returncode is not None:
                self._processes[key] = self._spawn(self._services[key])
        services = [
            ServiceState(node=node, name=name, exit_status=process.returncode, pid=process.pid)
            for (node, name), process in self._processes.items()
        ]
        return Report(namespaces=self._network.pids, services=services)

    def _spawn(self, service: Service) -> "subprocess.Popen[bytes]":
        for path in service.stale_files:
            path.unlink(missing_ok=True)
        with self._directory.log(service.node, service.name).open("ab") as log:
            process = self._network.popen(
                service.namespace,
                service.command,
                env=os.environ | service.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if service.favoured:
            favour(process.pid)
        return process

    def _reap(self) -> None:
        """Collects dead services, and the orphans that fall to any process 1."""
        services = {
            process.pid: process for process in self._processes.values() if process.returncode is None
        }
        while (dead := os.waitpid(-1, os.WNOHANG))[0]:
            if process := services.get(dead[0]):
                process.returncode = os.waitstatus_to_exitcode(dead[1])


def _end(directory: RunDirectory) -> None:
    # As process 1, -1 reaches this lab and nothing else. Its daemons must stop writing before their files go.
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    directory.remove()
    os._exit(0)


def _watch_lifeline(main_thread: int) -> None:
    # The main thread must do the ending, or it could go on starting daemons and making their files.
    if os.read(sys.stdin.fileno(), len(STAY)) != STAY:
        signal.pthread_kill(main_thread, signal.SIGTERM)


def _allow_descriptors() -> None:
    """Mininet keeps both ends of a terminal open for each namespace, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8 * MAX_NODES)), hard))


def main() -> None:
    if os.getpid() != 1:
        sys.exit("the supervisor runs only as process 1 of a new PID namespace; use `passgate lab up`")
    directory = RunDirectory(Path(sys.argv[1]))
    _allow_descriptors()
    signal.signal(signal.SIGTERM, lambda *_: _end(directory))
    threading.Thread(target=_watch_lifeline, args=[threading.get_ident()], daemon=True).start()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(directory.socket))
        listener.listen(64)
        try:
            Supervisor(directory).serve(listener)
        except UserError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
