"""Starts a LAN: its namespaces, its CA, and CLL on the hosts that have it."""

from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address

from passgate.lab.lan.lab import LanLab
from passgate.lab.lan.spec import GATE, GATEWAY, Lan
from passgate.lab.lan.wiring import rewire
from passgate.lab.launch import running_lab
from passgate.lan.cll.authority import Authority, Enrolment
from passgate.lan.cll.needs import require


@contextmanager
def running_lan(spec: Lan, stem: str = "lan") -> Iterator[LanLab]:
    """A LAN that ends with the block, or with this process however it dies."""
    require("nft")
    if any(it.dhcp or it.dhcp_server for it in spec.hosts):
        require("dnsmasq", "udhcpc")
    lan = None
    try:
        with running_lab(spec.topology(), stem) as lab:
            rewire(lab, spec)
            lan = LanLab(lab.directory, spec)
            _enrol(lan)
            _start_cll(lan)
            yield lan
    finally:
        for daemon in lan.daemons.values() if lan else []:
            daemon.wait()


def _enrol(lan: LanLab) -> None:
    spec = lan.spec
    authority = Authority.create(lan.authority)
    pool = IPv4Address(spec.pool[0]), IPv4Address(spec.pool[-1])
    for station in spec.hosts:
        address = None if station.dhcp else IPv4Address(spec.address(station.name))
        wish = Enrolment(spec.ethernet(station.name), address, pool=pool if station.dhcp_server else None)
        authority.issue(wish, lan.credentials(station.name))
    if spec.border:
        authority.issue(Enrolment(spec.ethernet(GATE), GATEWAY, router=True), lan.credentials(GATE))


def _start_cll(lan: LanLab) -> None:
    options = {station.name: station.options for station in lan.spec.hosts if station.cll}
    if lan.spec.border:
        options[GATE] = lan.spec.border_options
    for node, words in options.items():
        lan.start_cll(node, *words, wait=False)
    for node in options:
        lan.wait_for_cll(node)
