"""A line of routers in namespaces of their own, with real BIRD, ExaBGP and the builtin engine.

    AS 64500 (a) ---- AS 64501 (legacy) ---- AS 4200000002 (b)

The BIRD side of each controller's session is cut from configs/bird.conf, so the example is what runs.
"""

import re
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.control.status import NoControllerError, read_status
from passgate.dataplane.engines import find_engine
from support.waiting import wait_until

PASSGATE = Path(sys.executable).with_name("passgate")
EXAMPLE = (Path(__file__).parents[2] / "configs/bird.conf").read_text()
KERNEL = "\n".join(re.findall(r"^protocol (?:device|kernel) .*", EXAMPLE, re.M))
SHIPPED_SESSION = re.search(r"^filter from_controller.*?^protocol bgp controller.*?^}", EXAMPLE, re.M | re.S)[
    0
]
PASSWORD_FILE = "/etc/passgate/bgp-password.conf"
CONTROLLER_SESSION = SHIPPED_SESSION.replace(f'include "{PASSWORD_FILE}";', "")

ENGINE = """
require(passgate);
passport :: PassportState(AS {asn}, PREFIXES "{prefixes}");
{fpac_state}
ControlSocket(UNIX, {directory}/engine.sock);
to_linux :: Queue -> ToDevice(inner, METHOD LINUX);
to_wire :: Queue -> ToDevice(wire, METHOD LINUX);
FromDevice(wire, METHOD LINUX, PROMISC true, HEADROOM 256) -> from_link :: LinkControl(in, ADDRESSES "{link}")
  -> verify :: PassportVerify(passport, NEIGHBOR 64501) -> PassportStrip(passport) {fpac_in} -> to_linux;
FromDevice(inner, METHOD LINUX, PROMISC true, HEADROOM 256) -> to_link :: LinkControl(out, ADDRESSES "{link}")
  {fpac_out} -> PassportStamp(passport) -> to_wire;
from_link[1] -> to_linux;
to_link[1] -> to_wire;
"""
FPAC = {
    "fpac_state": "fpac :: FpacState;",
    "fpac_in": "-> FpacClassify(fpac) -> FpacStrip(fpac)",
    "fpac_out": "-> FpacStamp(fpac)",
}


wait_for = partial(wait_until, seconds=60, pause=0.05)


class Router:
    def __init__(self, directory, asn, number, fpac):
        self._fpac = FPAC if fpac else dict.fromkeys(FPAC, "")
        self.directory, self.asn, self.number = directory, asn, number
        self.prefixes = [f"10.{number}.0.0/16", f"2001:db8:{number}::/48"]
        self.endpoints = [f"10.{number}.0.1", f"2001:db8:{number}::1"]
        self.config = directory / "controller.toml"
        self.processes = {}
        self._links = []
        directory.mkdir(mode=0o700)
        # The namespace lives while this process does, and it ends with its input.
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline(), "cannot make a network namespace"
        self.pid = self._holder.pid
        self.entry = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.run("sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
        self.run("sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.all.accept_dad=0")
        self.run("ip link set lo up")
        for endpoint in self.endpoints:
            self.run(f"ip address add {endpoint} dev lo")

    def run(self, command):
        words = [*self.entry, *command.split()]
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, cwd=self.directory).stdout

    def start(self, name, *command):
        prefix = [*self.entry, "setpriv", "--pdeathsig", "KILL"]
        with (self.directory / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [*prefix, *command], stdout=log, stderr=log, cwd=self.directory
            )

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.kill(name)
        self._holder.communicate()
        for log in self.directory.rglob("*.log"):  # pytest shows these after a failure
            print(f"--- {log}\n{log.read_text()}")

    def add_port(self, device, link, host, neighbor):
        """Addresses the device as host 1 or 2 of a link, with the neighbour as the other."""
        self.link = f"192.0.{link}.{host}/24 2001:db8:f{link}::{host}/64"
        for address in self.link.split():
            self.run(f"ip address add {address} dev {device}")
        self.bring_up(device)
        self._links += [
            (f"ipv{v}", f"{net}{3 - host}", neighbor)
            for v, net in [(4, f"192.0.{link}."), (6, f"2001:db8:f{link}::")]
        ]

    def bring_up(self, device):
        self.run(f"ethtool -K {device} tx off")
        self.run(f"ip link set {device} up")

    def start_bird(self, extra=""):
        text = (
            f"router id {self.endpoints[0]}; define OUR_AS = {self.asn}; log stderr all;\n{KERNEL}\n{extra}\n"
        )
        for family, prefix in zip(["ipv4", "ipv6"], self.prefixes, strict=True):
            text += f"protocol static {{ {family} {{ preference 10; }}; route {prefix} unreachable; }}\n"
        for family, address, asn in self._links:
            text += f"""protocol bgp {{
                local as OUR_AS; neighbor {address} as {asn};
                connect delay time 1; connect retry time 1; error wait time 1, 1;
                {family} {{ import all; export filter {{ bgp_path.prepend(OUR_AS); accept; }}; }};
            }}\n"""
        (self.directory / "bird.conf").write_text(text)
        self.start("bird", "bird", "-f", "-c", "bird.conf", "-s", "bird.sock")

    def start_engine(self):
        text = ENGINE.format(
            asn=self.asn,
            prefixes=" ".join(self.prefixes),
            directory=self.directory,
            link=self.link,
            **self._fpac,
        )
        (self.directory / "router.click").write_text(text)
        (self.directory / "engine.sock").unlink(missing_ok=True)  # a killed engine leaves it behind
        self.start("engine", *find_engine("builtin").command(self.directory / "router.click"))

    def start_capture(self, device):
        self.start(
            "capture", "tcpdump", "-Z", "root", "-U", "--immediate-mode", "-i", device, "-w", "link.pcap"
        )
        wait_for(lambda: "listening" in (self.directory / "capture.log").read_text())

    def start_controller(self, advertise=True, extra=""):
        self.config.write_text(f"""
            version = 1
            asn = {self.asn}
            prefixes = {self.prefixes}
            endpoints = {self.endpoints}
            advertise = {str(advertise).lower()}
            state_directory = "state"
            run_directory = "run"
            dataplane.socket = "engine.sock"
            {extra}
        """)
        self.start("controller", PASSGATE, "controller", self.config)

    def wait_status(self, condition):
        def satisfied():
            assert all(process.poll() is None for process in self.processes.values())
            try:
                status = read_status(self.directory / "run/status.sock")
            except NoControllerError:
                return None
            return status if condition(status) else None

        return wait_for(satisfied)

    def bird_route(self, prefix):
        words = ["birdc", "-s", "bird.sock", "show", "route", prefix, "all", "primary"]
        return subprocess.run(words, stdout=subprocess.PIPE, text=True, cwd=self.directory).stdout


def connect(border, legacy, link):
    """The engine goes between `wire` and `inner`; Linux has the addresses on `port`."""
    border.run(f"ip link add wire type veth peer name to{link} netns {legacy.pid}")
    border.run("ip link add port type veth peer name inner")
    for device in ["wire", "inner"]:
        border.run(f"sysctl -qw net.ipv6.conf.{device}.disable_ipv6=1 net.ipv4.conf.{device}.forwarding=0")
        border.run(f"sysctl -qw net.ipv4.conf.{device}.rp_filter=1")
        border.run(f"ip link set {device} arp off")
        border.bring_up(device)
    border.add_port("port", link, 1, legacy.asn)
    legacy.add_port(f"to{link}", link, 2, border.asn)


@contextmanager
def line_of_routers(fpac=False):
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory(prefix="passgate-")))  # short enough for sockets
        a, legacy, b = (
            stack.enter_context(closing(Router(root / name, asn, number, fpac)))
            for name, asn, number in [("a", 64500, 1), ("legacy", 64501, 2), ("b", 4200000002, 3)]
        )
        for link, border in enumerate([a, b], start=1):
            connect(border, legacy, link)
            border.start_engine()
        legacy.start_bird()
        # Without the filter's preference, this route would beat the controller's and hide the key.
        a.run("ip address add 10.1.0.2/16 dev port")
        a.start_bird(CONTROLLER_SESSION + "\nprotocol direct { ipv4 { import where net = 10.1.0.0/16; }; }")
        b.start_bird(CONTROLLER_SESSION)
        yield a, legacy, b
