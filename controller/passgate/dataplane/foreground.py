"""Runs an engine for as long as this process lives, and no longer."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from passgate.dataplane.engine_output import lost_packets
from passgate.dataplane.engines import AddressInUseError, Engine
from passgate.dataplane.offload_watch import STOP_SIGNALS, watching_offloads
from passgate.dataplane.stale_socket import remove_if_stale, socket_paths
from passgate.errors import UserError

_PR_SET_PDEATHSIG = 1
_LAST_WORDS_SECONDS = 1.0
_TOGETHER_SECONDS = 1.0


def run_in_foreground(
    engine: Engine, command: list[str], config: Path, capture: bool, variables: Mapping[str, str] = {}
) -> str:
    """Runs the command to its end or to a stop signal, and returns its stdout if that is to be captured.

    `variables` are those in the command.
    """
    while True:
        try:
            return _run_once(engine, command, config, capture)
        except AddressInUseError as error:
            removed = list(filter(remove_if_stale, socket_paths(engine, config, variables, str(error))))
            if not removed:
                raise
            for path in removed:
                print(f"removed {path}, which a killed engine had left", file=sys.stderr, flush=True)


def _run_once(engine: Engine, command: list[str], config: Path, capture: bool) -> str:
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        os.umask(os.umask(0) | 0o022)  # whoever may write to a ControlSocket's file commands the engine

    with tempfile.TemporaryFile("w+", errors="replace") as stdout:
        with _forwarding_signals() as forward_to:
            process = subprocess.Popen(
                command,
                env=os.environ | engine.environment(config),
                stdout=stdout if capture else None,
                stderr=subprocess.PIPE,
                # Ctrl-C must reach the engine only once: Click dies of a second signal without cleaning up.
                start_new_session=True,
                preexec_fn=prepare,
            )
            forward_to(process)
            with process, watching_offloads(process.pid):
                last_words, loss = _relay_messages(process)
        engine.raise_for_failure(config, process.returncode, last_words)
        if loss:
            raise UserError(loss)
        sys.stderr.write(last_words)
        stdout.seek(0)
        return stdout.read()


@contextlib.contextmanager
def _forwarding_signals() -> Iterator[Callable[[subprocess.Popen[bytes]], None]]:
    """The first stop signal asks the engine to stop, and a later one kills it.

    Signals that come together count as one: `timeout` sends one to the process and another to its group.
    One that comes before the engine is named waits for that.
    """
    asked_at: float | None = None
    engine: subprocess.Popen[bytes] | None = None

    def forward(*_: object) -> None:
        nonlocal asked_at
        if asked_at is None:
            asked_at = time.monotonic()
            if engine:
                engine.terminate()
        elif engine and time.monotonic() - asked_at > _TOGETHER_SECONDS:
            engine.kill()

    def forward_to(process: subprocess.Popen[bytes]) -> None:
        nonlocal engine
        engine = process
        if asked_at is not None:
            process.terminate()

    before = {number: signal.signal(number, forward) for number in STOP_SIGNALS}
    try:
        yield forward_to
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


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
        if select.select([process.stderr], [], [], _LAST_WORDS_SECONDS if held else None)[0]:
            chunk = os.read(process.stderr.fileno(), 65536)
            if not chunk:
                process.wait()
                return held.decode(errors="replace"), loss
            if not held:
                relay_at = time.monotonic() + _LAST_WORDS_SECONDS
            held += chunk
        if time.monotonic() >= relay_at:
            text = held.decode(errors="replace")
            loss = loss or lost_packets(text)
            print(text, end="", file=sys.stderr, flush=True)
            held.clear()
