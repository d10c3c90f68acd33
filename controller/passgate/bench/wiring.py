"""A router between two veth pairs, in a namespace of its own that has no way out.

load-source <==> wire [ an engine, or Linux ] linux <==> load-sink
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from passgate.bench.subject import CORE, PATIENCE_SECONDS, TIED_TO_PARENT, Subject, running
from passgate.bench.workload import NEIGHBOR
from passgate.bundle import BUNDLE
from passgate.dataplane.engines import Engine
from passgate.errors import UserError
from passgate.lab.priority import favour

_GENERATOR = BUNDLE / "bin" / "passgate-bench-load"
_WIRE_ADDRESS = "02:00:00:00:00:01"
# Linux routes only frames for its own address, and discards the workload's as they arrive.
TO_LINUX = f"TO={_WIRE_ADDRESS.replace(':', '')}"

_LINKS = f"""
test ! -d /proc/sys/net/ipv6 || echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
ip link add wire address {_WIRE_ADDRESS} type veth peer name load-source
ip link add linux type veth peer name load-sink
for device in load-source wire linux load-sink; do ip link set $device up; done
"""
_ROUTING = """
echo 1 > /proc/sys/net/ipv4/ip_forward
for scope in all wire; do echo 0 > /proc/sys/net/ipv4/conf/$scope/rp_filter; done
ip address add 198.51.100.1/24 dev linux
ip neighbour add 198.51.100.130 lladdr 02:00:00:00:00:02 dev linux
"""

# Click and FastClick get their fastest way to receive, and buffers small enough to come from their pools.
_LIBRARIES = """
require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);
define($RECEIVE_METHOD PCAP, $SNAPLEN 1518);
"""
FORWARD = "Receive(wire) -> Send(linux);"
VERIFY = f"""port :: ExternalPort(passport, WIRE wire, LINUX linux, RATE 10Gbps, ADDRESSES 192.0.2.1/30,
    MTU 1500, GTSM true, NEIGHBOR {NEIGHBOR});"""


@dataclass(frozen=True)
class Sent:
    sent: int
    cpu_ns: int  # the generator's, with all that Linux does for a frame until it waits in a queue
    delays_ns: list[int]


@dataclass(frozen=True)
class Namespace:
    pid: int

    def send(self, mode: str, capture: Path, first: int, count: int, *options: str) -> Sent:
        """Runs the generator on the router's core; see bench/load/main.cc."""
        with self.generator(CORE, mode, capture, first, count, *options) as generator:
            return finish(generator)

    @contextmanager
    def generator(self, core: int, *arguments: object) -> Iterator["subprocess.Popen[str]"]:
        enter = ["nsenter", "--net", f"--target={self.pid}"]
        command = [*TIED_TO_PARENT, *enter, str(_GENERATOR), *map(str, arguments)]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
        ) as process:
            try:
                os.sched_setaffinity(process.pid, {core})
                favour(process.pid)
                yield process
            finally:
                process.kill()

    def frames_into(self, device: str) -> int:
        table = Path(f"/proc/{self.pid}/net/dev").read_text()
        return int(re.findall(rf"\b{device}:\s*\d+\s+(\d+)", table)[0])


def finish(generator: "subprocess.Popen[str]") -> Sent:
    """Closes the generator's input, which ends a paced run, and waits for its report."""
    report, errors = generator.communicate(timeout=PATIENCE_SECONDS)
    if generator.returncode:
        raise UserError(errors.strip() or f"{_GENERATOR.name} ended with status {generator.returncode}")
    return Sent(**json.loads(report))


def obstacle() -> str:
    """Why no router can be wired up here; empty if one can."""
    if not _GENERATOR.exists():
        return f"{_GENERATOR.name} is not built: run make"
    tried = subprocess.run([*_in_namespace(_LINKS), "true"], capture_output=True, text=True)
    return f"it needs root and iproute2: {' '.join(tried.stderr.split())}" if tried.returncode else ""


@contextmanager
def engine_router(engine: Engine, text: str) -> Iterator[tuple[Namespace, Subject]]:
    with running(engine, _LIBRARIES + text, _in_namespace(_LINKS)) as subject:
        yield Namespace(subject.process.pid), subject


@contextmanager
def linux_router() -> Iterator[Namespace]:
    # The namespace lasts until `cat` finds its input closed. Its echo shows that the set-up is done.
    command = [*_in_namespace(_LINKS + _ROUTING), "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as holder:
        assert holder.stdin and holder.stdout
        holder.stdin.write(b"\n")
        if not holder.stdout.read(1):
            raise UserError("the benchmark could not make Linux a router")
        yield Namespace(holder.pid)


def _in_namespace(script: str) -> list[str]:
    return ["unshare", "--net", "sh", "-ec", f'{script}\nexec "$@"', "sh"]
