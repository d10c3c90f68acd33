"""Makes a layout's namespaces and links with Mininet. Runs inside the supervisor.

An upgraded router is two namespaces, so that no frame can pass its engine by:

    peer <==> to-PEER [ NAME.engine: no addresses, no forwarding ] os-PEER <==> to-PEER [ NAME: Linux ]

So is a host with a guard or a middlebox. An exchange is one, with a Linux bridge and the route server.

Mininet's `Mininet` class is not used: it raises the machine's limits for good. Nor is its `Link`, which
starts several programs for each veth pair, one after another.
"""

import shlex
import subprocess
from collections import defaultdict
from typing import Any

from mininet.node import Host

from passgate.errors import UserError
from passgate.lab import frr
from passgate.lab.layout import Layout, Node, Peer, Port
from passgate.lab.machine import offloads_off, shaper

BRIDGE = "lan"

# As at home: one address for all inside, with ports that differ from theirs, and nothing unasked gets in.
NAT_RULES = """table inet home {{
    chain translate {{ type nat hook postrouting priority srcnat; oifname "{device}" masquerade random; }}
    chain admit {{ type filter hook forward priority filter; iifname "{device}" ct state new drop; }}
}}"""

ENGINE_SYSCTLS = {"ipv4.ip_forward": 0}
HOST_SYSCTLS = {
    "ipv4.ip_forward": 0,
    "ipv4.tcp_no_metrics_save": 1,  # one measurement must not teach the next
}
ROUTER_SYSCTLS = {"ipv4.ip_forward": 1}
LINUX_INTERFACE_SYSCTLS = {"rp_filter": 0, "send_redirects": 0, "accept_redirects": 0}


class Network:
    def __init__(self, layout: Layout) -> None:
        self._ipv6 = layout.topology.ipv6
        self._hosts: dict[str, Host] = {}
        self._queued: defaultdict[str, list[str]] = defaultdict(list)
        self._veths: list[str] = []
        for node in layout.nodes.values():
            self._add_node(node)
        self._flush()  # interfaces take their settings from the defaults of the moment
        for near, far in layout.links:
            self._add_veth(near.wire_namespace, near.device, far.wire_namespace, far.device)
            self._add_port(near)
            self._add_port(far)
        self._make_veths()
        self._flush()

    @property
    def pids(self) -> dict[str, int]:
        """For each namespace, the process that holds it."""
        return {name: host.pid for name, host in self._hosts.items()}

    def popen(self, namespace: str, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """The process has a session of its own by the time this returns."""
        host = self._hosts[namespace]
        enter = ["mnexec", "-a", str(host.pid)]
        process: subprocess.Popen[bytes] = host.popen(command, mncmd=enter, start_new_session=True, **options)
        return process

    def _add_node(self, node: Node) -> None:
        forwards = node.is_router or node.is_nat
        settings = dict(ROUTER_SYSCTLS if forwards else HOST_SYSCTLS)
        for scope in ("all", "default"):
            settings |= {f"ipv4.conf.{scope}.{key}": value for key, value in LINUX_INTERFACE_SYSCTLS.items()}
            # The engine's "too big" messages and handed-back packets arrive with the router's own address.
            settings[f"ipv4.conf.{scope}.accept_local"] = int(node.upgraded)
            if self._ipv6:
                settings[f"ipv6.conf.{scope}.forwarding"] = int(forwards)
                settings[f"ipv6.conf.{scope}.accept_dad"] = 0
                settings[f"ipv6.conf.{scope}.keep_addr_on_down"] = 1
        self._add_namespace(node.name, settings, ipv6=self._ipv6)
        if node.role == "exchange":
            self._add_bridge(node)
        if node.is_router:
            for address in node.loopbacks + node.domain.further_addresses:
                self._run(node.name, "ip", "address", "add", address, "dev", "lo")
            for command in frr.route_commands(node):
                self._run(node.name, *command)
        if node.upgraded:
            for address in node.domain.endpoints:
                self._run(node.name, "ip", "address", "add", address, "dev", "lo")
        if node.is_nat:
            self._run(node.name, "nft", NAT_RULES.format(device=node.ports[0].device))
        if node.has_engine:
            self._add_namespace(node.wire_namespace, ENGINE_SYSCTLS, ipv6=False)

    def _add_namespace(self, name: str, settings: dict[str, int], ipv6: bool) -> None:
        self._hosts[name] = Host(name)
        settings = {
            f"ipv6.conf.{scope}.disable_ipv6": int(not ipv6) for scope in ("all", "default")
        } | settings
        # A kernel without IPv6 has none to disable, hence --ignore.
        self._run(name, "sysctl", "--ignore", *(f"net.{key}={value}" for key, value in settings.items()))
        self._run(name, "ip", "link", "set", "lo", "up")

    def _add_bridge(self, exchange: Node) -> None:
        self._run(exchange.name, "ip", "link", "add", "name", BRIDGE, "type", "bridge", "mcast_snooping", 0)
        # Else it would borrow the lowest address among its ports.
        self._run(exchange.name, "ip", "link", "set", BRIDGE, "address", "02:00:0a:00:00:fe", "up")
        self._run(exchange.name, *offloads_off(BRIDGE))
        for address in exchange.ports[0].addresses:
            self._run(exchange.name, "ip", "address", "add", address, "dev", BRIDGE)

    def _add_seat(self, port: Port) -> None:
        """Verifiers trust the Ethernet source, so each port takes only its member's, as at real exchanges."""
        name, device = port.node.name, port.device
        self._run(name, "ip", "link", "set", device, "master", BRIDGE)
        self._run(name, "bridge", "link", "set", "dev", device, "learning", "off", "flood", "off")
        self._run(name, "bridge", "fdb", "replace", port.far.ethernet, "dev", device, "master", "static")
        # Linux has had this since 5.18. An older one runs the lab without the filter.
        self._queued[name].append(f"bridge link set dev {device} locked on || true")

    def _add_veth(self, near: str, near_device: str, far: str, far_device: str) -> None:
        near_end, far_end = (
            f"name {device} netns {self._hosts[namespace].pid}"
            for namespace, device in ((near, near_device), (far, far_device))
        )
        self._veths.append(f"link add {near_end} type veth peer {far_end}\n")
        for namespace, device in ((near, near_device), (far, far_device)):
            self._run(namespace, "ip", "link", "set", "dev", device, "up")
            self._run(namespace, *offloads_off(device))

    def _make_veths(self) -> None:
        made = subprocess.run(
            ["ip", "-batch", "-"], input="".join(self._veths), capture_output=True, text=True
        )
        if made.returncode:
            raise UserError(f"the links could not be made: {' '.join(made.stderr.split())}")

    def _add_port(self, port: Port) -> None:
        node = port.node
        if port.switched:
            self._add_veth(node.wire_namespace, port.switch_device, node.wire_namespace, port.checked_device)
        if port.has_engine:
            self._add_veth(node.wire_namespace, port.linux_device, node.name, port.device)
        elif port.rate:
            self._run(node.name, *shaper(port.device, port.rate))
        if port.peer is Peer.MEMBER:
            self._add_seat(port)
            return
        if port.ethernet:
            self._run(node.name, "ip", "link", "set", port.device, "address", port.ethernet)
        for address in port.addresses:
            self._run(node.name, "ip", "address", "add", address, "dev", port.device)
        for command in port.default_route_commands:
            self._run(node.name, *command)

    def _run(self, namespace: str, *words: object) -> None:
        """Takes effect at the next flush: entering a namespace costs more than most commands."""
        self._queued[namespace].append(shlex.join(map(str, words)))

    def _flush(self) -> None:
        for namespace, commands in self._queued.items():
            script = "".join(
                f"{{ {command}; }} >/dev/null || {{ echo {index}; exit 1; }}\n"
                for index, command in enumerate(commands)
            )
            shell = self.popen(
                namespace, ["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
            failed, errors = shell.communicate(script.encode())
            if shell.returncode:
                command = commands[int(failed)] if failed else "sh"
                raise UserError(f"in {namespace}, `{command}` failed: {' '.join(errors.decode().split())}")
        self._queued.clear()
