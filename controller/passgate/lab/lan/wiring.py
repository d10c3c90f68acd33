"""Turns the star of routed links that a lab starts as into one bridged LAN."""

import shlex
from collections.abc import Iterable, Iterator

from passgate.lab.lab import Lab
from passgate.lab.lan.spec import BRIDGE, GATE, GATEWAY, ROUTER, SUBNET, SWITCH, WIRE, Lan, Station
from passgate.lab.machine import offloads_off, shaper
from passgate.lab.protocol import SupervisorClient
from passgate.lan.cll.settings import OVERHEAD

Command = list[str]


def rewire(lab: Lab, spec: Lan) -> None:
    if spec.border:
        _run(lab, GATE, _gate(SupervisorClient(lab.directory).request().namespaces[SWITCH]))
        device = f"to-{GATE}"
        _run(
            lab,
            ROUTER,
            [["ip", "link", "set", device, "address", spec.ethernet(ROUTER), "mtu", str(1500 - OVERHEAD)]],
        )
    _run(lab, SWITCH, _switch(spec))
    for station in spec.hosts:
        _run(lab, station.name, _station(spec, station))


def _gate(switch_pid: int) -> Iterator[Command]:
    yield ["ip", "address", "flush", "dev", f"to-{ROUTER}"]
    yield ["ip", "link", "add", WIRE, "up", "type", "veth", "peer", f"to-{GATE}", "netns", str(switch_pid)]
    yield offloads_off(WIRE)


def _switch(spec: Lan) -> Iterator[Command]:
    # Where the kernel has bridge filtering, it would drop malformed IP packets, as no plain switch does.
    yield ["sysctl", "--ignore", *(f"net.bridge.bridge-nf-call-{it}tables=0" for it in ("ip", "ip6", "arp"))]
    yield ["ip", "link", "add", BRIDGE, "arp", "off", "type", "bridge", "mcast_snooping", "0"]
    for station in spec.hosts:
        device = f"to-{station.name}"
        yield ["ip", "address", "flush", "dev", device]
        yield ["ip", "link", "set", device, "master", BRIDGE]
        yield ["bridge", "link", "set", "dev", device, "learning", "off" if spec.hub else "on"]
        if station.rate:
            yield shaper(device, station.rate)
    if spec.border:
        yield offloads_off(f"to-{GATE}")
        yield ["ip", "link", "set", f"to-{GATE}", "master", BRIDGE, "up"]
    yield ["ip", "link", "set", BRIDGE, "up"]  # last, so that a hub has learnt nothing


def _station(spec: Lan, station: Station) -> Iterator[Command]:
    yield ["ip", "address", "flush", "dev", WIRE]
    yield ["ip", "link", "set", WIRE, "address", spec.ethernet(station.name)]
    if station.rate:
        yield shaper(WIRE, station.rate)
    if spec.ipv6:
        # A new interface says what it must at once, so that none of its multicasts is counted later on.
        quiet = ("accept_dad=0", "router_solicitations=0", "mldv2_unsolicited_report_interval=1")
        settings = (*quiet, "disable_ipv6=0")
        yield ["sysctl", *(f"net.ipv6.conf.{scope}.{it}" for it in settings for scope in ("default", WIRE))]
    if not station.dhcp:
        address = f"{spec.address(station.name)}/{SUBNET.prefixlen}"
        yield ["ip", "address", "add", address, "broadcast", "+", "dev", WIRE]
        if spec.border:
            yield ["ip", "route", "add", "default", "via", str(GATEWAY)]


def _run(lab: Lab, node: str, commands: Iterable[Command]) -> None:
    lab.run(node, "sh", "-ec", "\n".join(map(shlex.join, commands)))
