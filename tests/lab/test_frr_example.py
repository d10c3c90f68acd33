"""configs/frr.conf as it stands, with a real controller and engine, and BIRD as its provider."""

import re

import pytest

from lab.helpers import editing_bird, engine_path, eventually, parse_topology, passgate
from passgate.bundle import CONFIGS
from passgate.files import write_atomically
from passgate.lab import bird, frr
from passgate.lab.launch import running_lab

pytestmark = pytest.mark.lab

TOPOLOGY = """
version = 1
ipv6 = true
link = [{ ends = ["Ours", "Provider"], provider = "Provider" }]
as = [
    { number = 64500, routers = ["Ours"], upgraded = true, prefixes = ["198.51.100.0/24"] },
    { number = 64501, routers = ["Provider"] },
]
"""
PREFIXES = ["198.51.100.0/24", "2001:db8:100::/48"]
EXAMPLE = (CONFIGS / "frr.conf").read_text()
PASSWORD = "0123456789abcdef" * 3


def configure_controller(lab):
    """Gives it the example's prefixes, and the table that the example's comment asks for."""
    config = lab.directory.file("Ours", "controller.toml")
    text = re.sub(r"(?m)^prefixes = .*", f"prefixes = {PREFIXES}", config.read_text())
    text = re.sub(r"(?m)^endpoints = .*", 'endpoints = ["198.51.100.1"]', text)
    table = "".join(re.findall(r"(?m)^! {5}((?:\[bgp|address|port).*\n)", EXAMPLE))
    write_atomically(config.with_name("password"), PASSWORD, private=True)
    config.write_text(f'{text}\n{table}password_file = "password"\n')


def vtysh(lab, *words):
    home = str(lab.directory.file("Ours", "frr"))
    return lab.run("Ours", "vtysh", "--vty_socket", home, "--config_dir", home, *words)


def start_frr(lab):
    """Loads the example as an operator would. The daemons end with the lab."""
    home = lab.directory.file("Ours", "frr")
    frr.make_home(home)
    for name in ("empty.conf", "vtysh.conf"):
        (home / name).touch(0o644)
    for name in ("zebra", "staticd", "bgpd"):
        command = frr.daemon_command(name, home, "empty.conf")
        lab.run("Ours", "sh", "-c", 'setsid "$@" >/dev/null 2>&1 &', "-", *command)
        eventually((home / f"{name}.vty").exists)
    vtysh(lab, "-f", str(CONFIGS / "frr.conf"))


@pytest.fixture(scope="module")
def lab():
    with running_lab(parse_topology(TOPOLOGY).with_engine("builtin")) as lab:
        for service in ("controller", "bird"):
            lab.stop_service("Ours", service)
        lab.run("Ours", "ip", "route", "flush", "proto", "bird")
        lab.run("Ours", "ip", "-6", "route", "flush", "proto", "bird")
        for node, peer, number in (("Ours", "Provider", 1), ("Provider", "Ours", 2)):
            for address in (f"192.0.2.{number}/30", f"2001:db8:ffff::{number}/64"):
                lab.run(node, "ip", "address", "add", address, "dev", f"to-{peer}")
        configure_controller(lab)
        start_frr(lab)
        neighbours = [(r"10\.2\.128\.2 as", "192.0.2.1 as"), ("2001:db8:2:8000::2 as", "2001:db8:ffff::1 as")]
        with editing_bird(lab, "Provider", *neighbours):
            yield lab


def heard(lab):
    """The prefixes that the provider has from us, and whether each has the attribute."""
    routes = bird.ask(lab.layout.node("Provider"), lab.directory, "show route where source = RTS_BGP all")
    entries = re.findall(r"(?m)^(\S+/\d+) (.*\n(?:\t.*\n)*)", routes)
    return {prefix: "BGP.ff [t]: 50 47 4b 59" in details for prefix, details in entries}


def test_the_prefixes_carry_the_key_while_the_controller_runs_and_stay_when_it_dies(lab):
    eventually(lambda: heard(lab) == dict.fromkeys(PREFIXES, False))

    assert "Administratively shut down" in vtysh(lab, "-c", "show bgp neighbors 127.0.0.2")
    opening = (
        "configure",
        "router bgp",
        f"neighbor 127.0.0.2 password {PASSWORD}",
        "no neighbor 127.0.0.2 shutdown",
    )
    vtysh(lab, *(f"--command={line}" for line in opening))

    lab.start_service("Ours", "controller")
    eventually(lambda: heard(lab) == dict.fromkeys(PREFIXES, True))
    for address in ("10.2.0.1", "2001:db8:2::1"):
        eventually(lambda address=address: engine_path(lab, "Ours", address) == "64501")
    assert {"10.2.0.0/16", "2001:db8:2::/48"} <= lab.kernel_routes("Ours")
    # Our own value on a route would make the controller refuse.
    assert (
        done := passgate("keys", "rotate", lab.directory.file("Ours", "controller.toml"))
    ).returncode == 0, done.stderr

    lab.stop_service("Ours", "controller")
    eventually(lambda: heard(lab) == dict.fromkeys(PREFIXES, False))
