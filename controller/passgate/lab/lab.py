"""A handle on a running lab: run things in its nodes, read its counters, and break it on purpose."""

import json
import shlex
import signal
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from ipaddress import ip_network
from pathlib import Path
from typing import Any, Self

from passgate.control.config import load_config
from passgate.control.status import Status, read_status
from passgate.dataplane.controlsocket import ControlSocket
from passgate.dataplane.engines import error_line
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.lab import bird, logs, piskes, rundir, switch
from passgate.lab.job import Job, Result
from passgate.lab.layout import Layout, Network, Peer
from passgate.lab.protocol import Report, Request, ServiceState, SupervisorClient
from passgate.lab.routing import routing_daemon
from passgate.lab.rundir import CONTROLLER_CONFIG, ENGINE_CONFIG, ENGINE_SOCKET, RunDirectory


class Lab:
    def __init__(self, directory: RunDirectory) -> None:
        self.directory = directory
        self.plan = directory.read_plan()
        self.layout = Layout(self.plan.topology)
        self._supervisor = SupervisorClient(directory)

    @classmethod
    def find(cls, name: str | None = None) -> Self:
        """The lab of that name, or the only one that is up."""
        return cls(rundir.find(name))

    @property
    def name(self) -> str:
        return self.directory.name

    def address(self, node: str, family: int = 4) -> str:
        return str(self.layout.node(node).addresses[self.layout.families.index(family)])

    # Running things

    def entry(self, namespace: str) -> list[str]:
        """The words to put before a command to run it in a node, or in `ROUTER.engine`.

        The command joins the lab's PID namespace too, so whatever it leaves behind ends with the lab.
        """
        holder = self._holder(namespace)
        try:
            here = Path.cwd()
        except FileNotFoundError:
            raise UserError("the working directory no longer exists") from None
        return [
            *("nsenter", f"--pid={holder}/ns/pid", f"--net={holder}/ns/net", f"--mount={holder}/ns/mnt"),
            *("env", f"--chdir={here}", f"PASSGATE_NODE={namespace}"),
            *(f"{name}={value}" for name, value in self._environment(namespace).items()),
        ]

    def run(self, namespace: str, *command: str) -> str:
        """The output of a command that must succeed."""
        done = subprocess.run(
            [*self.entry(namespace), *command], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            cause = " ".join((done.stderr or done.stdout).split())
            raise UserError(f"in {namespace}, `{shlex.join(command)}` failed: {cause}")
        return done.stdout

    def job(self, node: str, tool: Callable[..., Result], *, seconds: float, **arguments: Any) -> Job[Result]:
        """Starts a tool of `passgate.lab.traffic`, which stops by itself after so many seconds."""
        return Job(self.entry(node), tool, seconds, arguments)

    def listener(
        self, node: str, tool: Callable[..., Result], port: int, *, seconds: float, **arguments: Any
    ) -> Job[Result]:
        """A job that listens at the node's IPv4 address."""
        return self.job(node, tool, seconds=seconds, address=self.address(node), port=port, **arguments)

    # Looking

    def services(self) -> list[ServiceState]:
        return self._request().services

    @cached_property
    def proc(self) -> Path:
        """The lab's own /proc, in which its services' process ids hold."""
        return Path(f"/proc/{self._supervisor.pid()}/root/proc")

    def require_services(self) -> None:
        """Raises with the last words of any daemon that has stopped."""
        for service in self.services():
            if service.exit_status is None:
                continue
            log = self.directory.log(service.node, service.name)
            if service.exit_status < 0:
                cause = signal.strsignal(-service.exit_status)
            elif service.name == "engine":
                cause = error_line(logs.tail(log), log.with_name(ENGINE_CONFIG))
            else:
                cause = logs.last_line(log)
            raise UserError(f"{service.node}'s {service.name} stopped: {cause}")

    def read_handler(self, router: str, handler: str, parameter: str = "") -> str:
        try:
            with ControlSocket(self.directory.file(router, ENGINE_SOCKET)) as engine:
                return engine.read(handler, parameter)
        except ConnectionError as error:
            raise UserError(f"{router}'s engine does not answer: {error}") from None

    def counters(self, router: str, element: str, by: str = "reasons") -> dict[str, int]:
        """An element's packets by `reasons` or `verdicts`, such as those of `to_R2/verify`."""
        for port in self.layout.node(router).ports:
            if port.switched and element == f"{port.identifier}/verify":
                return switch.counters(port, self.directory, by)
        lines = self.read_handler(router, f"{element}.{by}").splitlines()
        return {name: int(count) for name, count in map(str.split, lines)}

    @contextmanager
    def counting(self, router: str, element: str) -> Iterator[Counter[str]]:
        """After the block, it holds the reasons that the element counted during it."""
        before, during = Counter(self.counters(router, element)), Counter[str]()
        yield during
        during.update(Counter(self.counters(router, element)) - before)

    def controller_status(self, router: str) -> Status:
        return read_status(load_config(self.directory.file(router, CONTROLLER_CONFIG)).status_socket)

    def bgp_sessions(self, router: str) -> dict[str, bool]:
        """Whether each of the router's sessions is established."""
        node = self.layout.node(router)
        return routing_daemon(node).sessions(node, self.directory)

    def withdrawn_prefixes(self) -> set[Network]:
        record = self.directory.withdrawn
        return set(map(ip_network, record.read_text().split() if record.exists() else []))

    def kernel_routes(self, node: str) -> set[str]:
        """Destinations as `ip route` writes them: a host route has no length."""
        tables = (self.run(node, "ip", f"-{family}", "-json", "route") for family in self.layout.families)
        return {route["dst"] for table in tables for route in json.loads(table)}

    def received_bytes(self, node: str, peer: str) -> int:
        """Counts Ethernet headers, as link rates do. Starts no process, so it can be timed."""
        device = self.layout.node(node).port(peer).device
        return int((self._holder(node) / f"root/sys/class/net/{device}/statistics/rx_bytes").read_text())

    # Changing

    def set_link(self, near: str, far: str, up: bool) -> None:
        """Acts on both ends, in Linux, so that BGP notices at once. Engines keep their interfaces."""
        port = self.layout.node(near).port(far)
        for end in (port, port.far):
            self.run(end.node.name, "ip", "link", "set", end.device, "up" if up else "down")
            for command in end.default_route_commands if up else []:
                self.run(end.node.name, *command)
            if end.peer is Peer.MEMBER:  # a route server cannot see that one port of its LAN is down
                bird.set_sessions(end, self.directory, up)

    def set_prefix(self, prefix: str, announced: bool) -> None:
        """Withdraws one of an AS's further prefixes from its neighbours, or announces it again."""
        owners = {it: domain for domain in self.layout.domains for it in domain.further_prefixes}
        try:
            network = ip_network(prefix)
            domain = owners[network]
        except (ValueError, KeyError):
            known = ", ".join(map(str, owners)) or "none"
            raise UserError(f"{prefix!r} is in no AS's `prefixes`; the topology has {known}") from None
        withdrawn = self.withdrawn_prefixes() - {network} | (set() if announced else {network})
        write_atomically(self.directory.withdrawn, "".join(f"{each}\n" for each in withdrawn))
        for router in domain.routers:
            routing_daemon(router).announce(router, self.directory, withdrawn)

    def stop_service(self, node: str, service: str) -> None:
        """Kills a router's `bird`, `zebra`, `bgpd`, `engine`, `switch` or `controller`."""
        self._request({"stop": (node, service)})

    def start_service(self, node: str, service: str) -> None:
        self._request({"start": (node, service)})

    @contextmanager
    def pausing(self, node: str, service: str) -> Iterator[None]:
        """Holds a daemon still for the block, with its connections open."""
        self._request({"pause": (node, service)})
        try:
            yield
        finally:
            self._request({"resume": (node, service)})

    def _environment(self, namespace: str) -> dict[str, str]:
        node = self.layout.nodes.get(namespace)
        return piskes.environment(node, self.layout, self.directory) if node else {}

    def _request(self, request: Request | None = None) -> Report:
        for node, name in (request or {}).values():
            if not any((it.node, it.name) == (node, name) for it in self.plan.services):
                raise UserError(f"{node} has no service {name!r}")
        try:
            return self._supervisor.request(request)
        except OSError as error:
            raise UserError(f"lab {self.name} does not answer: {error.strerror or error}") from None

    def _holder(self, namespace: str) -> Path:
        if namespace not in self._holders:
            raise UserError(f"the lab has no node {namespace!r}; it has {', '.join(self._holders)}")
        return self._holders[namespace]

    @cached_property
    def _holders(self) -> dict[str, Path]:
        """The /proc entry of the process that holds each namespace, seen through the lab's own /proc."""
        namespaces = self._request().namespaces
        return {name: self.proc / str(pid) for name, pid in namespaces.items()}
