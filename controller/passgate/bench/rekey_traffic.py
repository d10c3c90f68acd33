"""A verifying engine, with steady traffic over a veth in a network namespace of its own.

As a program it is the inside of that namespace. Each line on its input holds frames in hexadecimal, which it
sends in turn until the next line; it answers with the number sent so far. It ends with its input.
"""

import itertools
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from passgate.dataplane.engines import find_engine, quote
from passgate.errors import UserError
from passgate.lab.rundir import PYTHON

PER_SECOND = 10_000
BURST = 50
LOOK_SECONDS = 0.02
LONGEST_SECONDS = 900
SOCKET = "engine.sock"

_NAMESPACE = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--net"]
_WIRE = "ip link add near type veth peer name far && ip link set near up && ip link set far up"
_CONFIG = """
require(passgate);
passport :: PassportState(AS {asn}, PREFIXES {prefix});
ControlSocket(UNIX, {socket});
{source} -> verify :: PassportVerify(passport, NEIGHBOR 64501) -> Discard;
"""


def is_possible() -> bool:
    try:
        return subprocess.run([*_NAMESPACE, "sh", "-c", _WIRE], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


class Traffic:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._orders, self._answers = process.stdin, process.stdout

    def send(self, frames: list[bytes]) -> int:
        """From now on. Returns the number sent before."""
        with suppress(BrokenPipeError):
            os.write(self._orders.fileno(), b" ".join(frame.hex().encode() for frame in frames) + b"\n")
        if not (answer := self._answers.readline()):
            raise UserError("the re-key benchmark's engine has stopped")
        return int(answer)


@contextmanager
def verifying_engine(directory: Path, asn: int, prefix: str, wired: bool) -> Iterator[Traffic]:
    """Unless it is wired, the engine only takes tables, and nothing is sent."""
    source = "FromDevice(far, METHOD LINUX, PROMISC true, BURST 32)" if wired else "Idle"
    config = directory / "verify.click"
    config.write_text(_CONFIG.format(asn=asn, prefix=prefix, socket=quote(directory / SOCKET), source=source))
    engine = find_engine("builtin")
    command = [*PYTHON, "-m", __name__, "near" if wired else "", *engine.command(config)]
    if wired:
        command = [*_NAMESPACE, "sh", "-c", f'{_WIRE} && exec "$@"', "sh", *command]
    pipe, env = subprocess.PIPE, os.environ | engine.environment(config)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env, process_group=0) as process:
        traffic = Traffic(process)
        while not (directory / SOCKET).exists():
            traffic.send([])  # raises once the engine has stopped
            time.sleep(LOOK_SECONDS)
        yield traffic


def _serve(wire: socket.socket | None, engine: "subprocess.Popen[bytes]") -> None:
    frames: Iterator[bytes] = iter(())
    sent, next_burst = 0, time.monotonic()
    end = next_burst + LONGEST_SECONDS
    while (now := time.monotonic()) < end and engine.poll() is None:
        if select.select([sys.stdin], [], [], max(0, next_burst - now))[0]:
            if not (line := sys.stdin.readline()):
                return
            frames = itertools.cycle([bytes.fromhex(word) for word in line.split()])
            print(sent, flush=True)
            continue
        # A sender that was held up does not catch up, or it would be a flood.
        next_burst = max(next_burst + BURST / PER_SECOND, now)
        if wire:
            sent += sum(bool(wire.send(frame)) for frame in itertools.islice(frames, BURST))


def _main(device: str, *engine: str) -> None:
    wire = None
    if device:
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        wire.bind((device, 0))
    with subprocess.Popen(engine, stdin=subprocess.DEVNULL) as process:
        try:
            _serve(wire, process)
        finally:
            process.kill()


if __name__ == "__main__":
    _main(*sys.argv[1:])
