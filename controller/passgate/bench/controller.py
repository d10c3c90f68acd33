"""Times the controller as it takes a full table from BIRD into the builtin engine, all on loopback."""

import os
import random
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from passgate.bench.findings import Figure, Findings
from passgate.bench.full_table import NEIGHBOR_AS, NEXT_HOP4, NEXT_HOP6, Group, make_table, send_table
from passgate.bench.subject import TIED_TO_PARENT, expect
from passgate.control.status import NoControllerError, read_status
from passgate.dataplane.controlsocket import ControlSocket
from passgate.dataplane.engines import find_engine, quote
from passgate.dataplane.tables import Prefix
from passgate.errors import UserError
from passgate.lab.results import claim
from passgate.lab.rundir import PASSGATE

_OUR_AS = 64500
_QUICK_SCALE = 0.02
_LOOKUPS = 2000
_PATIENCE_SECONDS = 240

_BIRD = f"""
router id 127.0.0.1;
log stderr {{{{ warning, error, fatal, bug }}}};
protocol static {{{{ ipv4; route {NEXT_HOP4}/32 blackhole; }}}}
protocol static {{{{ ipv6; route {NEXT_HOP6}/128 blackhole; }}}}
template bgp loopback {{{{ local 127.0.0.1 port {{port}} as {_OUR_AS}; strict bind; passive; multihop; }}}}
protocol bgp internet from loopback {{{{
  neighbor 127.0.0.3 as {NEIGHBOR_AS};
  ipv4 {{{{ import all; export none; }}}};
  ipv6 {{{{ import all; export none; next hop address 100::1; }}}};
}}}}
protocol bgp controller from loopback {{{{
  neighbor 127.0.0.2 as {_OUR_AS};
  rr client;
  ipv4 {{{{ import none; export where source = RTS_BGP; }}}};
  ipv6 {{{{ import none; export where source = RTS_BGP; next hop address 100::1; }}}};
}}}}
"""
_CONTROLLER = f"""
version = 1
asn = {_OUR_AS}
state_directory = "state"
run_directory = "run"
dataplane.socket = "engine.sock"
bgp.port = {{port}}
probes.per_second = 0
"""

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Load:
    seconds: float  # from the session's start until the engine has committed the table
    cpu_seconds: float  # of the controller and its children
    megabytes: float  # the sum of their peaks
    updates: int
    status_seconds: float  # for one answer, asked for while the table is arriving


def measure(quick: bool) -> Findings:
    if not _bird("bird"):
        return Findings(left_out={"controller": "BIRD is not installed"})
    scale = _QUICK_SCALE if quick else 1.0
    table = make_table(scale)
    tenth, whole = load(make_table(scale / 10)), load(table)
    findings = Findings(
        figures=[
            Figure("controller-routes", sum(len(group.prefixes) for group in table), "routes"),
            Figure("controller-peers", len({group.key.asn for group in table}), "ASes"),
            Figure("controller-updates", whole.updates, "messages"),
            Figure("controller-load", round(whole.seconds, 2), "s"),
            Figure("controller-load-tenth", round(tenth.seconds, 2), "s"),
            Figure("controller-load-cpu", round(whole.cpu_seconds, 2), "s"),
            Figure("controller-load-cpu-tenth", round(tenth.cpu_seconds, 2), "s"),
            Figure("controller-status-while-loading", round(whole.status_seconds, 2), "s"),
            Figure("controller-memory", round(whole.megabytes), "MB"),
        ]
    )
    if quick:
        findings.left_out["controller targets"] = "they are for the full table, which --quick does not load"
    else:
        findings.claims += [
            claim("the controller's peak memory with a full table, in MB", whole.megabytes, "<", 1500),
            claim("the controller's time for ten times the routes", whole.seconds / tenth.seconds, "<=", 12),
        ]
    return findings


def load(table: list[Group]) -> Load:
    """BIRD has the whole table before the controller starts. Raises if the engine ends up with another."""
    routes = sum(len(group.prefixes) for group in table)
    with ExitStack() as stack:
        router = _Router(stack)
        router.start_bird(table, routes)
        engine = router.start_engine()
        controller = router.start_controller()

        router.wait("a BGP session", lambda: "Established" in router.birdc("show protocols controller"))
        started, cpu_before = time.monotonic(), _cpu_seconds(controller)
        router.wait("a route", lambda: router.routes_learned() > 0)
        asked = time.monotonic()
        router.routes_learned()
        status_seconds = time.monotonic() - asked
        router.wait("the table", lambda: int(engine.read("passport.route_count")) > 0)
        seconds, cpu_seconds = time.monotonic() - started, _cpu_seconds(controller) - cpu_before

        status = read_status(router.status_socket)
        expect("routes in the engine", int(engine.read("passport.route_count")), routes)
        values = {group.key.asn: group.key.new.fingerprint for group in table}
        expect("peers in the engine", int(engine.read("passport.peer_count")), len(values))
        expect("right keys", sum(values.get(it.asn) == it.fingerprint for it in status.peers), len(values))
        expect("BGP sessions", status.counters["bgp_sessions"], 1)
        _check_lookups(engine, table)
        return Load(
            seconds, cpu_seconds, _peak_megabytes(controller), status.counters["updates"], status_seconds
        )


class _Router:
    """The three programs in a directory of their own. They end when the stack is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._directory = Path(stack.enter_context(TemporaryDirectory(prefix="passgate-")))
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.status_socket = self._directory / "run/status.sock"
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self._port = unused.getsockname()[1]

    def start_bird(self, table: list[Group], routes: int) -> None:
        config = self._write("bird.conf", _BIRD.format(port=self._port))
        self._start("BIRD", [_bird("bird"), "-f", "-c", str(config), "-s", "bird.sock"])
        self.wait("BIRD to listen", lambda: self.birdc("show protocols").count("Passive") == 2)
        session = socket.create_connection(("127.0.0.1", self._port), _PATIENCE_SECONDS, ("127.0.0.3", 0))
        send_table(self._stack.enter_context(session), table)
        self.wait("BIRD to take the table", lambda: self._routes_in_bird() == routes)

    def start_engine(self) -> ControlSocket:
        path = self._directory / "engine.sock"
        text = (
            f"require(passgate); passport :: PassportState(AS {_OUR_AS}); ControlSocket(UNIX, {quote(path)});"
        )
        self._start("the engine", find_engine("builtin").command(self._write("router.click", text)))

        def connect() -> ControlSocket | None:
            try:
                return ControlSocket(path, _PATIENCE_SECONDS)
            except ConnectionError:
                return None

        return self._stack.enter_context(self.wait("the engine", connect))

    def start_controller(self) -> int:
        config = self._write("controller.toml", _CONTROLLER.format(port=self._port))
        return self._start("the controller", [*PASSGATE, "controller", str(config)])

    def birdc(self, command: str) -> str:
        words = [_bird("birdc"), "-s", "bird.sock", command]
        return subprocess.run(words, cwd=self._directory, capture_output=True, text=True).stdout

    def routes_learned(self) -> int:
        try:
            return read_status(self.status_socket).route_count
        except NoControllerError:
            return 0

    def wait(self, what: str, condition: Callable[[], _Result | None]) -> _Result:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (result := condition()):
            for name, process in self._processes.items():
                if process.poll() is not None:
                    last_lines = (self._directory / f"{name}.log").read_text().splitlines()[-1:]
                    raise UserError(f"{name} has stopped: {''.join(last_lines)}")
            if time.monotonic() > deadline:
                raise UserError(f"gave up waiting for {what} after {_PATIENCE_SECONDS} s")
            time.sleep(0.02)
        return result

    def _routes_in_bird(self) -> int:
        return sum(map(int, re.findall(r"(\d+) imported", self.birdc("show protocols all internet"))))

    def _write(self, name: str, text: str) -> Path:
        (self._directory / name).write_text(text)
        return self._directory / name

    def _start(self, name: str, command: Sequence[str]) -> int:
        with (self._directory / f"{name}.log").open("w") as log:
            self._processes[name] = self._stack.enter_context(
                _running(command, self._directory, log.fileno())
            )
        return self._processes[name].pid


@contextmanager
def _running(command: Sequence[str], directory: Path, log: int) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([*TIED_TO_PARENT, *command], cwd=directory, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def _bird(program: str) -> str:
    """Debian keeps it off an ordinary user's PATH."""
    return shutil.which(program) or shutil.which(program, path="/usr/sbin") or ""


def _check_lookups(engine: ControlSocket, table: list[Group]) -> None:
    paths = {prefix: group.path for group in table for prefix in group.prefixes}
    for prefix in random.Random(2).choices(list(paths), k=_LOOKUPS):
        covers = (Prefix.covering(prefix.address, length) for length in range(8 * len(prefix.address), 0, -1))
        expected = next(paths[it] for it in covers if it in paths)
        address = ip_address(prefix.address)
        found = engine.read("passport.lookup", str(address)).strip()
        expect(f"the path of {address}", found, " ".join(map(str, expected)))


def _family(pid: int) -> list[Path]:
    """The directories in /proc of a process and its descendants."""
    process = Path(f"/proc/{pid}")
    children = (process / f"task/{pid}/children").read_text().split()
    return [process, *(it for child in children for it in _family(int(child)))]


def _cpu_seconds(pid: int) -> float:
    # The user and system times are the 12th and 13th fields after the name.
    fields = [(process / "stat").read_text().rpartition(")")[2].split() for process in _family(pid)]
    return sum(int(it[11]) + int(it[12]) for it in fields) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(pid: int) -> float:
    text = "".join((process / "status").read_text() for process in _family(pid))
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+) kB", text))) * 1024 / 1e6
