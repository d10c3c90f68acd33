"""The roll-out of docs/router.md, with the shipped configs and the systemd units' own commands.

    inside1 - border1 - provider - border2 - inside2

All five start as stock routers. The two borders then take up Passgate, and give it up again.
"""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from scapy.layers.inet import ICMP, IP

from lab.deployment import ETC, NOBODY, UNITS, Machine, installed
from lab.helpers import PASSGATE, eventually, ping
from passgate.bundle import CONFIGS
from passgate.control.status import read_status

BORDERS = ("border1", "border2")
SECOND_AS = {
    "64500": "64502",
    "198.51.100.": "203.0.113.",
    "2001:db8:100:": "2001:db8:200:",
    "192.0.2.1": "192.0.2.5",
    "192.0.2.2": "192.0.2.6",
    "2001:db8:ffff:": "2001:db8:fffe:",
}
PROVIDER = """
router id 192.0.2.2;
protocol device {}
protocol kernel { ipv4 { export all; }; }
protocol kernel { ipv6 { export all; }; }
protocol static { ipv4; route 192.0.2.0/24 unreachable; }
template bgp customer { local as 64501; ttl security on; connect delay time 1; error wait time 1, 2; }
"""
CUSTOMER = """
protocol bgp from customer { neighbor 192.0.2.1 as 64500; ipv4 { import all; export all; }; }
protocol bgp from customer { neighbor 2001:db8:ffff::1 as 64500; ipv6 { import all; export all; }; }
"""
BORDER = """
ip link add eth1 up mtu 9000 type veth peer name unused
ip link add lan type bridge; ip link set unused master lan
ip address add 198.51.100.1/32 dev lo; ip address add 2001:db8:100::1/128 dev lo
ip address add 192.0.2.1/30 dev eth0; ip address add 2001:db8:ffff::1/64 dev eth0
ip address add 198.51.100.249/30 dev eth1
ip address add 198.51.100.129/26 dev eth2; ip address add 2001:db8:100:2::1/64 dev eth2
ip route add 198.51.100.200/32 via 198.51.100.130; ip route add 2001:db8:100:3::/64 via 2001:db8:100:2::2
ip route add 10.0.0.1 dev eth1; ip route add default via 10.0.0.1 metric 9000
ip -6 route add default dev eth1
"""
INSIDE = """
ip address add 198.51.100.130/26 dev uplink; ip address add 2001:db8:100:2::2/64 dev uplink
ip address add 198.51.100.200/32 dev lo; ip address add 2001:db8:100:3::1/128 dev lo
ip route add default via 198.51.100.129; ip route add default via 2001:db8:100:2::1
"""
SEND_20 = """
import socket, sys
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
for _ in range(20):
    raw.sendto(bytes.fromhex(sys.argv[1]), (sys.argv[2], 0))
"""
MANUAL = (Path(__file__).parents[2] / "docs/router.md").read_text()
MAKE_PASSWORD = re.search(r'^echo "password.*\n.*', MANUAL, re.MULTILINE)[0]
BIRDC = "birdc -s /run/bird.sock"
START_BIRD = f"bird -c {ETC}/bird.conf -s /run/bird.sock >/dev/null 2>&1"


def of_as(number, text):
    for first, second in SECOND_AS.items() if number == 2 else ():
        text = text.replace(first, second)
    return text


class Site(dict):
    """Machines by name."""

    def entry(self, name):
        return self[name].entry

    def address(self, name, family=4):
        return of_as(int(name[-1]), "198.51.100.200" if family == 4 else "2001:db8:100:3::1")

    def mode(self, command, *arguments):
        """Runs `passgate mode` on border2."""
        words = [PASSGATE, "mode", command, f"{ETC}/controller.toml", *arguments, "--json"]
        return json.loads(self["border2"].sh(shlex.join(words)))

    @contextmanager
    def sessions_closed(self):
        for name in BORDERS:
            self[name].sh(f"""{BIRDC} 'disable "provider*"'""")
        eventually(lambda: "Established" not in self["provider"].sh(f"{BIRDC} show protocols"))
        yield
        for name in BORDERS:
            self[name].sh(f"""{BIRDC} 'enable "provider*"'""")

    def wait_for_traffic(self):
        for family in (4, 6):
            eventually(lambda family=family: ping(self, "inside1", self.address("inside2", family), 1))

    def wait_for_stamps(self, border):
        socket = Path(f"/proc/{self[border].pid}/root/run/passgate/controller/status.sock")
        eventually(socket.exists)
        eventually(lambda: [peer.confirmed for peer in read_status(socket).peers] == [True])

    def spoofed(self):
        """How many of 20 pings reach inside2 when the provider sends them from inside1's address."""

        def echoes():
            counters = json.loads(self["inside2"].sh("nstat --json --ignore --zeros --noupdate IcmpInEchos"))
            return counters["kernel"]["IcmpInEchos"]

        before, claimed, target = echoes(), self.address("inside1"), self.address("inside2")
        forged = bytes(IP(src=claimed, dst=target) / ICMP()).hex()
        self["provider"].sh(shlex.join([sys.executable, "-Sc", SEND_20, forged, target]))
        # An honest ping follows them through the queue of unverified packets, so none is still on its way.
        self["provider"].sh(f"ping -c1 -W30 {target}")
        return echoes() - before - 1


@pytest.fixture(scope="module")
def site():
    with ExitStack() as stack:
        site = Site({name: stack.enter_context(closing(Machine())) for name in ("provider", *BORDERS)})
        provider = site["provider"]
        for number, name in enumerate(BORDERS, 1):
            border, inside = site[name], stack.enter_context(closing(Machine()))
            site[f"inside{number}"] = inside
            border.link("eth0", provider, name)
            border.link("eth2", inside, "uplink")
            border.sh(of_as(number, BORDER))
            inside.sh(of_as(number, INSIDE))
            for address in ("192.0.2.2/30", "2001:db8:ffff::2/64"):
                provider.sh(f"ip address add {of_as(number, address)} dev {name}")
            for file in ("bird.conf", "border-router.click", "controller.toml", "systemd/ports.sh"):
                text = (CONFIGS / file).read_text().replace("\nadvertise = false", "\nadvertise = true")
                text = text.replace("STAMPER 0", "STAMPER 0, MODE monitor")
                text = text.replace("/etc/passgate/bgp", f"{ETC}/bgp")
                border.write(file.removeprefix("systemd/"), of_as(number, text))
            border.sh(installed(MAKE_PASSWORD).replace("-o passgate -g bird", f"-o {NOBODY}"))
            border.sh(START_BIRD)
        provider.write("bird.conf", PROVIDER + CUSTOMER + of_as(2, CUSTOMER))
        provider.sh(START_BIRD)
        site.wait_for_traffic()
        yield site


def settings(machine):
    """All that ports.sh promises to carry over."""
    script = """for device in eth0 eth1 eth2; do
        cat /sys/class/net/$device/address /sys/class/net/$device/mtu
        ip -brief address show dev $device scope global | cut -c 32-
        ip route show dev $device proto boot; ip -6 route show dev $device proto boot
    done"""
    return machine.sh(script).replace("linkdown", "").split()


@pytest.mark.lab
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("up eth0=pg0 eth9=pg9", "there is no interface eth9"),
        ("up eth0=pg0 eth2=pg0", "pg0 is named twice"),
        ("up unused=pg0", "unused carries lan"),
        ("up eth0", "eth0 is not WIRE=LINUX"),
        ("up eth1=no/slash", "no/slash"),
    ],
)
def test_a_refused_port_loses_nothing(site, arguments, cause):
    border = site["border1"]
    before = settings(border)
    done = border.attempt("sh", f"{ETC}/ports.sh", *arguments.split())
    assert done.returncode and cause in done.stderr
    assert border.stop("ports") == 0
    assert settings(border) == before


@pytest.mark.lab
@pytest.mark.parametrize(
    "setup",
    [
        "ip address add fe80::1/64 dev eth0",
        "ip address add 169.254.1.1/30 scope link dev eth0; ip route add 10.1.0.0/16 via 169.254.1.2",
        "ip address add 10.2.0.1/24 brd + dev eth0 metric 50 label eth0:1",
        "ip address add 10.3.0.1/24 dev eth0 noprefixroute; ip address add 10.4.0.1 peer 10.4.0.2 dev eth0",
        "ip address add 10.5.0.2/24 dev eth0 valid_lft 900 preferred_lft 800; ip route add 0/0 via 10.5.0.1",
        "ip route add 2001:db8:5::/48 via 2001:db8::2 expires 900; ip route add ::/0 via fe80::2 dev eth0",
        "ip nexthop add id 5 via 192.0.2.2 dev eth0; ip route add 10.6.0.0/16 nhid 5 proto static",
        "ip route add 0/0 nexthop via 192.0.2.2 nexthop via 198.51.100.2 weight 3",
        "ip route add ::/0 proto static nexthop via 2001:db8::2 nexthop via 2001:db8::3",
        "ip route add 10.7.0.0/16 via 192.0.2.2 table 100 mtu lock 1400",
    ],
    ids=lambda text: text[3:45],
)
def test_a_port_keeps_its_addresses_and_static_routes(setup):
    def state():
        text = machine.sh("ip -o address; ip -o route show table all | grep -v 'table local'")
        # Lifetimes run, interfaces get new numbers, and a route takes in its next-hop object.
        text = re.sub(r"(?m)^\d+:|\d+(?=sec)|nhid \d+|nodad|tentative|linkdown", "", text)
        # A veth's far end makes a link-local address of its own, in its own time.
        return {" ".join(line.split()) for line in text.splitlines() if "far" not in line}

    with closing(Machine()) as machine:
        machine.write("ports.sh", (UNITS / "ports.sh").read_text())
        for number, subnet in enumerate(("192.0.2", "198.51.100")):
            machine.sh(
                f"ip link add eth{number} type veth peer name far{number}; ip link set far{number} up;"
                f"ip link set eth{number} up; ip address add {subnet}.1/24 dev eth{number}"
            )
        machine.sh(f"ip address add 2001:db8::1/64 dev eth0; {setup}")
        eventually(lambda: machine.sh("ip -o -6 address show scope link").count("ff:fe") == 4)
        before = state()
        for action in ("up", "down"):
            done = machine.attempt("sh", f"{ETC}/ports.sh", action, "eth0=pg0", "eth1=pg1")
            assert (done.returncode, done.stderr, state()) == (0, "", before)


@pytest.mark.lab
def test_the_roll_out_and_the_way_back(site):
    border = site["border2"]
    stock = settings(border)
    assert {"9000", "192.0.2.5/30", "2001:db8:200:3::/64"} <= set(stock)
    assert site.spoofed() == 20

    with site.sessions_closed():
        for unit in ("ports", "engine", "controller"):
            for name in BORDERS:
                site[name].start(unit)
    assert settings(border) == stock
    doctor = border.attempt("ip", "netns", "exec", "passgate", PASSGATE, "doctor", "--json", "eth0", "pg0")
    assert [it["ok"] for it in json.loads(doctor.stdout)["checks"] if "offloads on" in it["name"]] == [
        True
    ] * 2
    site.wait_for_traffic()
    for name in BORDERS:
        site.wait_for_stamps(name)

    assert site.mode("report", "--reset")["mode"]["mode"] == "monitor"
    assert site.spoofed() == 20
    assert site.mode("report")["reasons"] == {"unstamped": 20}
    assert site.mode("set", "demote")["effective"] == "demote"
    assert site.spoofed() == 20
    assert site.mode("set", "enforce")["effective"] == "enforce"
    assert site.spoofed() == 0
    site.wait_for_traffic()
    too_big = site["inside1"].attempt("ping", "-c1", "-W9", "-Mdo", "-s1472", site.address("inside2"))
    assert "Frag needed and DF set (mtu = 1484)" in too_big.stdout
    site["inside1"].sh(f"ping -c1 -W30 -s4000 {site.address('inside2')}")

    assert border.crash("engine") != 0
    assert ping(site, "inside1", site.address("inside2"), 1) == 0
    border.start("engine")
    site.wait_for_traffic()
    eventually(lambda: site.spoofed() == 0)
    site.wait_for_traffic()

    with site.sessions_closed():
        for unit in ("controller", "engine", "ports"):
            assert [site[name].stop(unit) for name in BORDERS] == [0, 0]
    assert (settings(border), border.sh("ip netns")) == (stock, "")
    site.wait_for_traffic()
    assert site.spoofed() == 20


def test_systemd_accepts_the_units_and_the_user(tmp_path):
    units = [tmp_path / unit.name for unit in UNITS.glob("*.service")]
    for unit in units:
        unit.write_text(installed((UNITS / unit.name).read_text()))
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], capture_output=True, text=True)
    # An unknown key is only a warning. Warnings about the machine's own units are not ours.
    assert (len(units), done.returncode) == (3, 0), done.stderr
    assert "passgate-" not in done.stderr

    command = ["systemd-sysusers", "--dry-run", f"--root={tmp_path}", UNITS / "passgate.sysusers"]
    made = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    users = {user for unit in units for user in re.findall(r"^User=(.*)", unit.read_text(), re.MULTILINE)}
    assert users == set(re.findall(r"Creating user '(\w+)'", made)) == {"passgate"}
