"""Runs an engine for as long as this process lives, and no longer."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from passgate.dataplane.engine_output import lost_packets
from passgate.dataplane.engines import AddressInUseError, Engine
from passgate.dataplane.offload_watch import watching_offloads
from passgate.dataplane.stale_socket import remove_if_stale, socket_paths
from passgate.dataplane.stop_signals import Stopper, forwarding_signals, readable
from passgate.errors import UserError

_PR_SET_PDEATHSIG = 1
_LAST_WORDS_SECONDS = 1.0


def run_in_foreground(
    engine: Engine, command: list[str], config: Path, capture: bool, variables: Mapping[str, str] = {}
) -> str:
    """Runs the command to its end or to a stop signal, and returns its stdout if that is to be captured.

    `variables` are those in the command.
    """
    with forwarding_signals() as stopper:
        while not stopper.asked:
            try:
                return _run_once(engine, command, config, capture, stopper)
            except AddressInUseError as error:
                removed = list(filter(remove_if_stale, socket_paths(engine, config, variables, str(error))))
                if not removed:
                    raise
                for path in removed:
                    print(f"removed {path}, which a killed engine had left", file=sys.stderr, flush=True)
    raise _stopped_early(config)


def _stopped_early(config: Path) -> UserError:
    return UserError(f"{config}: stopped before the engine had loaded it")


def _run_once(engine: Engine, command: list[str], config: Path, capture: bool, stopper: Stopper) -> str:
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        os.umask(os.umask(0) | 0o022)  # whoever may write to a ControlSocket's file commands the engine

    with tempfile.TemporaryFile("w+", errors="replace") as stdout:
        process = subprocess.Popen(
            command,
            env=os.environ | engine.environment(config),
            stdout=stdout if capture else None,
            stderr=subprocess.PIPE,
            # Ctrl-C must reach the engine only once: Click dies of a second signal without cleaning up.
            start_new_session=True,
            preexec_fn=prepare,
        )
        stopper.forward_to(process)
        with process, watching_offloads(process.pid):
            last_words, loss = _relay_messages(process)
        if stopper.asked and process.returncode == -signal.SIGTERM:  # an engine catches it once it has loaded
            raise _stopped_early(config)
        if stopper.killed and process.returncode == -signal.SIGKILL:
            raise UserError(f"{config}: a second signal killed the engine before it had stopped")
        engine.raise_for_failure(config, process.returncode, last_words)
        if loss:
            raise UserError(loss)
        sys.stderr.write(last_words)
        stdout.seek(0)
        return stdout.read()


def _relay_messages(process: subprocess.Popen[bytes]) -> tuple[str, str | None]:
    """Passes on what a running engine says, and waits for its end.

    What it says just before the end is returned instead, for the caller to turn into one line, along with any
    earlier report of lost packets.
    """
    assert process.stderr
    held = bytearray()
    relay_at = 0.0
    loss = None
    while True:
        if readable([process.stderr.fileno()]):
            chunk = os.read(process.stderr.fileno(), 65536)
            if not chunk:
                process.wait()
                return held.decode(errors="replace"), loss
            if not held:
                relay_at = time.monotonic() + _LAST_WORDS_SECONDS
            held += chunk
        if held and time.monotonic() >= relay_at:
            text = held.decode(errors="replace")
            loss = loss or lost_packets(text)
            print(text, end="", file=sys.stderr, flush=True)
            held.clear()
