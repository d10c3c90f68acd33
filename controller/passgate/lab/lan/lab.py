"""A handle on a running LAN: start and stop CLL and DHCP on its hosts, and read what they have."""

import signal
import socket
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from passgate.errors import UserError
from passgate.lab.lab import Lab
from passgate.lab.lan import dhcp
from passgate.lab.lan.daemon import Daemon
from passgate.lab.lan.sockets import socket_in
from passgate.lab.lan.spec import GATE, GATEWAY, ROUTER, WIRE, Lan
from passgate.lab.logs import last_line
from passgate.lab.priority import favour
from passgate.lab.rundir import PASSGATE, PYTHON, RunDirectory
from passgate.lan.cll import remote
from passgate.lan.cll.settings import DEFAULT_INTERFACE

PATIENCE_SECONDS = 60
POLL_SECONDS = 0.02


class Lease(NamedTuple):
    """As the client took it."""

    address: str
    server: str
    router: str = ""


class LanLab(Lab):
    def __init__(self, directory: RunDirectory, spec: Lan) -> None:
        super().__init__(directory)
        self.spec = spec
        self.daemons: dict[tuple[str, str], Daemon] = {}

    # Names and addresses

    def address(self, node: str, family: int = 4) -> str:
        if node not in (it.name for it in self.spec.hosts):
            return super().address(node, family)
        if not self.spec.station(node).dhcp:
            return self.spec.address(node)
        if not (leases := self.leases_taken(node)):
            raise UserError(f"{node} has no lease")
        return leases[-1].address

    def ethernet(self, node: str) -> str:
        return self.spec.ethernet(node)

    def wire(self, node: str) -> str:
        """The node's device that leads to the switch."""
        return WIRE

    def device(self, node: str) -> str:
        """The device that its stack uses just now."""
        return DEFAULT_INTERFACE if (node, "cll") in self.daemons else WIRE

    def folder(self, node: str) -> Path:
        (self.directory.path / node).mkdir(exist_ok=True)
        return self.directory.path / node

    @property
    def authority(self) -> Path:
        return self.directory.path / "lan.ca"  # without a dot, a node could have the name

    def credentials(self, node: str) -> Path:
        return self.folder(node) / "cll"

    # CLL

    def start_cll(self, node: str, *options: str, wait: bool = True) -> None:
        """Starts `passgate cll host` with just these options, in place of one that runs there."""
        self.stop_cll(node)
        engine = ["--engine", self.spec.engine] if self.spec.engine else []
        inline = ["--inline", f"to-{ROUTER}"] if node == GATE else []
        host = ["cll", "host", str(self.credentials(node)), WIRE, *engine, *inline, *options]
        self.start(node, "cll", *PASSGATE, *host)
        if wait:
            self.wait_for_cll(node)

    def start_forwarding(self, node: str) -> None:
        """The same plumbing and engine with no CLL in it, to measure CLL against. See `wait_for_cll`."""
        self.stop_cll(node)
        module = "passgate.lab.lan.forwarding"
        self.start(node, "cll", *PYTHON, "-m", module, str(self.credentials(node)), self.spec.engine or "")

    def wait_for_cll(self, node: str) -> None:
        self.wait_until(lambda: "ready: " in self.daemons[node, "cll"].output, f"{node}'s CLL to start")
        favour(self.engine_pid(node))

    def stop_cll(self, node: str) -> None:
        """The host is then a plain one."""
        self.stop(node, "cll")

    def engine_pid(self, node: str) -> int:
        return remote.engine_pid(self.credentials(node))

    def read_handler(self, router: str, handler: str, parameter: str = "") -> str:
        if (router, "cll") not in self.daemons:
            return super().read_handler(router, handler, parameter)
        with remote.engine(self.credentials(router)) as engine:
            return engine.read(handler, parameter)

    def write_handler(self, node: str, handler: str, data: str = "") -> None:
        with remote.engine(self.credentials(node)) as engine:
            engine.write(handler, data)

    def status(self, node: str) -> remote.Status:
        return remote.status(self.credentials(node))

    def reasons(self, node: str) -> Counter[str]:
        """What the host's CLL made of the frames from its wire."""
        status = self.status(node)
        reasons = Counter(status.received)
        if status.dhcp:
            del reasons["cll_dhcp"]  # the same frames, which the elements leave alone
            reasons.update(status.dhcp.received)
        return reasons

    # DHCP

    def start_dhcp_server(self, node: str, pool: list[str] | None = None, router: str | None = None) -> None:
        """Starts dnsmasq, without leases."""
        self.stop(node, "dnsmasq")
        dhcp.leases_file(self.folder(node)).unlink(missing_ok=True)
        router = router or (str(GATEWAY) if self.spec.border else None)
        command = dhcp.server_command(self.folder(node), self.device(node), pool or self.spec.pool, router)
        server = self.start(node, "dnsmasq", *command)
        self.wait_until(lambda: "DHCP, IP range" in server.output, f"{node}'s dnsmasq to start")

    def start_dhcp_client(self, node: str) -> None:
        self.stop(node, "udhcpc")
        self.start(node, "udhcpc", *dhcp.client_command(self.folder(node), self.device(node)))

    def wait_for_lease(self, node: str, count: int = 1) -> Lease:
        self.wait_until(lambda: len(self.leases_taken(node)) >= count, f"{node}'s lease")
        return self.leases_taken(node)[-1]

    def renew_lease(self, node: str) -> Lease:
        before = len(self.leases_taken(node))
        self.daemons[node, "udhcpc"].send(signal.SIGUSR1)
        return self.wait_for_lease(node, before + 1)

    def leases_taken(self, node: str) -> list[Lease]:
        """Each lease and renewal since the client started."""
        lines = dhcp.events_file(self.folder(node)).read_text().splitlines()
        return [Lease(*line.split()[1:]) for line in lines]

    def leases_given(self, node: str) -> dict[str, str]:
        """The Ethernet address that the server has down for each address."""
        lines = dhcp.leases_file(self.folder(node)).read_text().splitlines()
        return {words[2]: words[1] for words in map(str.split, lines) if len(words) >= 3}

    # Any program

    def socket(self, node: str, family: int, kind: int, protocol: int = 0) -> socket.socket:
        """A socket of this process that lives in the node. Close it, or the namespace outlives the lab."""
        return socket_in(self._holder(node) / "ns/net", family, kind, protocol)

    def start(self, node: str, name: str, *command: str) -> Daemon:
        daemon = Daemon([*self.entry(node), *command], self.folder(node) / f"{name}.log")
        self.daemons[node, name] = daemon
        return daemon

    def stop(self, node: str, name: str, number: signal.Signals = signal.SIGTERM) -> None:
        if daemon := self.daemons.pop((node, name), None):
            daemon.stop(number)

    def require_services(self) -> None:
        super().require_services()
        self._require_daemons()

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self._require_daemons()
            if time.monotonic() > deadline:
                raise UserError(f"waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(POLL_SECONDS)

    def _require_daemons(self) -> None:
        for (node, name), daemon in self.daemons.items():
            if not daemon.running:
                raise UserError(f"{node}'s {name} stopped: {last_line(daemon.log)}")
