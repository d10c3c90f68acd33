"""Machines made of namespaces, on which the example systemd units run without systemd."""

import configparser
import shlex
import stat
import subprocess
import sys
from pathlib import Path

from lab.helpers import PATIENCE
from passgate.bundle import CONFIGS

UNITS = CONFIGS / "systemd"
ETC = "/run/etc"  # stands for /etc/passgate
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
NOBODY = 65534


def installed(text):
    return text.replace("/opt/passgate", sys.prefix).replace("/etc/passgate", ETC)


def _opening_paths():
    """Commands that let any user reach this checkout and its Python, which may lie in root's home."""
    needed = sorted({Path(it).resolve() for it in (sys.base_prefix, sys.prefix, Path(__file__).parents[2])})
    closed = {it for path in needed for it in path.parents if not it.stat().st_mode & stat.S_IXOTH}
    keep = [(shlex.quote(str(path)), f"/run/keep/{number}") for number, path in enumerate(needed)]
    yield from (f"mkdir -p {kept}; mount --rbind {path} {kept}" for path, kept in keep)
    for path in sorted(closed, reverse=True):
        yield f"mount -t tmpfs -o mode=755 none {shlex.quote(str(path))}"
    yield from (f"mkdir -p {path}; mount --rbind {kept} {path}" for path, kept in keep)


class Machine:
    """It has its own processes, network, /run and /var/lib, and ends when this process does."""

    def __init__(self):
        boot = [
            "umask 022; mount -t tmpfs none /run; mount -t sysfs none /sys",
            *_opening_paths(),
            f"mount -t tmpfs none /var/lib; mkdir {ETC}; ip link set lo up",
            "sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1",
            "sysctl -qw net.ipv6.conf.default.accept_dad=0",
            "echo booted; exec cat",
        ]
        namespaces = ["--pid", "--fork", "--kill-child", "--mount-proc", "--net"]
        self._holder = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-ec", "\n".join(boot)],
            env=ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"booted\n"
        self.pid = self._holder.pid
        self.entry = [
            *("nsenter", f"--target={self.pid}", "--net", "--mount"),
            f"--pid=/proc/{self.pid}/ns/pid_for_children",
        ]
        self._running = {}

    def close(self):
        self._holder.communicate(timeout=PATIENCE)
        for process, _ in self._running.values():
            process.communicate(timeout=PATIENCE)

    def attempt(self, *command, text=None):
        return subprocess.run(
            [*self.entry, *command],
            env=ENVIRONMENT,
            input=text,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def sh(self, script, text=None):
        done = self.attempt("sh", "-ec", script, text=text)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, name, text):
        self.sh(f"umask 022; cat > {ETC}/{name}", text)

    def link(self, device, other, far_device):
        ends = f"name {device} netns {self.pid} type veth peer name {far_device} netns {other.pid}"
        subprocess.run(["ip", "link", "add", *ends.split()], check=True)
        self.sh(f"ip link set {device} up")
        # A wire carries whole checksums and no oversized frames.
        other.sh(f"ip link set {far_device} up; ethtool -K {far_device} tx off tso off gso off")

    def start(self, unit):
        """With the unit's user, capabilities, namespace and directories, but none of its sandbox."""
        service = _service(unit)
        for parent, key in (("/run", "RuntimeDirectory"), ("/var/lib", "StateDirectory")):
            if key in service:
                self.sh(f"install -d -o {NOBODY} -m {service[key + 'Mode']} {parent}/{service[key]}")
        command = _command(service, "ExecStart")
        if service["Type"] == "oneshot":
            self.sh(shlex.join(command))
            return
        process = subprocess.Popen(
            [*self.entry, "sh", "-c", 'echo $$; exec "$@" >&2', "-", *command],
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
        )
        self._running[unit] = process, int(process.stdout.readline())

    def stop(self, unit):
        """Returns the exit status."""
        if unit not in self._running:
            return self.attempt(*_command(_service(unit), "ExecStopPost")).returncode
        return self._end(unit, f"kill -TERM {self._running[unit][1]}")

    def crash(self, unit):
        """Kills the child that does the unit's work, and returns the exit status."""
        return self._end(unit, f"kill -KILL $(ps -o pid= --ppid {self._running[unit][1]})")

    def _end(self, unit, command):
        self.sh(command)
        process, _ = self._running.pop(unit)
        process.communicate(timeout=PATIENCE)
        return process.returncode


def _service(unit):
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(installed((UNITS / f"passgate-{unit}.service").read_text()))
    return parser["Service"]


def _command(service, key):
    def capabilities(setting):
        return ",".join(["-all", *(f"+{it[4:].lower()}" for it in service.get(setting, "").split())])

    line = service[key]
    for name, _, value in (it.partition("=") for it in shlex.split(service.get("Environment", ""))):
        line = line.replace(f"${name}", value)
    words = ["nsenter", f"--net={path}"] if (path := service.get("NetworkNamespacePath")) else []
    words += ["setpriv", "--no-new-privs", f"--bounding-set={capabilities('CapabilityBoundingSet')}"]
    if "User" in service:
        ambient = capabilities("AmbientCapabilities")
        words += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        words += [f"--inh-caps={ambient}", f"--ambient-caps={ambient}"]
    return words + shlex.split(line)
