"""bmv2's command line, and a switch of one's own for captures and tests."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.listeners import LONGEST_SOCKET_PATH
from passgate.dataplane.p4.client import DEVICE_ID, Client
from passgate.dataplane.p4.program import SIZES
from passgate.dataplane.p4.tools import Pipeline, find_bmv2
from passgate.errors import UserError

_START_SECONDS = 30


def switch_command(control: Path, interfaces: Mapping[int, str] = {}) -> list[str]:
    """A switch without a pipeline, which drops everything until a client installs one.

    P4Runtime asks nobody who they are and reads keys back, so `control` belongs in a directory of mode 0700.
    """
    if len(os.fsencode(control)) > LONGEST_SOCKET_PATH:
        raise UserError(f"{control}: a socket's path has at most {LONGEST_SOCKET_PATH} bytes")
    # Below this level, bmv2 logs action data.
    command = [str(find_bmv2()), "--no-p4", "--log-console", "--log-level", "warn"]
    command += ["--device-id", str(DEVICE_ID)]
    for number, name in interfaces.items():
        command += ["--interface", f"{number}@{name}"]
    return [*command, "--", "--grpc-server-addr", f"unix:{control}", "--cpu-port", str(SIZES["CPU_PORT"])]


@cache
def has_thrift(bmv2: Path) -> bool:
    """Such a build also listens on TCP port 9090 of every address, and that cannot be turned off."""
    answer = subprocess.run([bmv2, "--help"], capture_output=True, text=True, check=False)
    return "--thrift-port" in answer.stdout + answer.stderr


@contextmanager
def private_switch(pipeline: Pipeline, files: Mapping[int, str] = {}) -> Iterator[Client]:
    """A switch with the pipeline and no interfaces, which only this user can reach. It needs no root.

    A port in `files` reads NAME_in.pcap, which may be a pipe, and writes NAME_out.pcap.
    """
    with TemporaryDirectory(prefix="passgate-") as scratch:
        control, log = Path(scratch, "p4runtime"), Path(scratch, "log")
        command = switch_command(control, files)
        if files:
            command[1:1] = ["--use-files", "0"]
        if has_thrift(find_bmv2()):
            command = ["unshare", "--map-root-user", "--net", *command]
        # It holds keys, so it must not outlive a parent that is killed.
        command = ["setpriv", "--pdeathsig", "KILL", *command]
        with (
            log.open("wb") as output,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process,
        ):
            try:
                wait_for_socket(control, process)
                with Client(control, pipeline) as client:
                    client.install()
                    yield client
            except DataPlaneError as error:
                last_words = log.read_text(errors="replace").strip().splitlines()[-1:]
                cause = last_words[0] if last_words and process.poll() is not None else error
                raise UserError(f"bmv2 failed: {cause}") from None
            finally:
                process.kill()


def wait_for_socket(control: Path, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(control)) == 0:
                return
        time.sleep(0.01)
    raise DataPlaneError("the switch did not start")
