"""What this machine has and allows: the checks behind `passgate doctor`, and facts for a manifest."""

import importlib.metadata
import os
import platform
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from passgate.dataplane import offloads
from passgate.errors import UserError

UNSHARE = ("unshare", "--pid", "--net", "--mount-proc", "--fork", "--kill-child")
QUEUE_BYTES = 150_000

# A user-space data plane must see frames as a wire would carry them: whole, and with their checksums.
# The keys are ethtool's names for switching each feature, and the values its names for showing it.
OFFLOADS = {
    "rx": "rx-checksumming",
    "tx": "tx-checksumming",
    "sg": "scatter-gather",
    "tso": "tcp-segmentation-offload",
    "gso": "generic-segmentation-offload",
    "gro": "generic-receive-offload",
    "lro": "large-receive-offload",
    "rxvlan": "rx-vlan-offload",
    "txvlan": "tx-vlan-offload",
}

# Each program that a lab runs, and the Debian package that has it.
PROGRAMS = {
    "bird": "bird2",
    "birdc": "bird2",
    "mnexec": "mininet",
    "ip": "iproute2",
    "tc": "iproute2",
    "bridge": "iproute2",
    "ethtool": "ethtool",
    "sysctl": "procps",
    "unshare": "util-linux",
    "nsenter": "util-linux",
}
OPTIONAL_PROGRAMS = {
    "tcpdump": "tcpdump",
    "ping": "iputils-ping",
    "nft": "nftables",
    "nsd": "nsd",
    "dig": "bind9-dnsutils",
}


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    fix: str | None = None
    required: bool = True


def require_lab_support() -> None:
    for finding in _requirements():
        if not finding.ok:
            raise UserError(f"{finding.name}: {finding.detail}; {finding.fix}")


def require_program(name: str) -> None:
    if not (finding := _program(name, OPTIONAL_PROGRAMS[name])).ok:
        raise UserError(f"{name} is missing; {finding.fix}")


def lab_findings() -> Iterator[Finding]:
    requirements = list(_requirements())
    yield from requirements
    for name, package in OPTIONAL_PROGRAMS.items():
        yield _program(name, package, required=False)
    yield _frr()
    if all(finding.ok for finding in requirements):
        veth = "ip link add name near type veth peer name far"
        yield _trial("veth pairs", veth, "run: modprobe veth")
        yield _trial("veth offloads", f"{veth} && {' '.join(offloads_off('near'))}", "they must switch off")
        shaping = " ".join(shaper("lo", 10**6))
        yield _trial(
            "link rates", shaping, "for rates on legacy routers, run: modprobe sch_tbf", required=False
        )


def offloads_off(device: str) -> list[str]:
    return ["ethtool", "-K", device, *(word for name in OFFLOADS for word in (name, "off"))]


def shaper(device: str, rate: int) -> list[str]:
    """Limits what the device sends to so many bits a second."""
    shape = f"rate {rate}bit burst {max(2 * 1514, rate // 8 // 100)} limit {QUEUE_BYTES}"
    return ["tc", "qdisc", "add", "dev", device, "root", "tbf", *shape.split()]


def offload_finding(device: str) -> Finding:
    """Whether an interface outside any lab is fit to be a data plane's port."""
    name = f"offloads on {device}"
    if not Path("/sys/class/net", device, "ifindex").exists():
        raise UserError(f"there is no interface {device!r}")
    shown = _capture("ethtool", "--show-offload", device)
    if shown.returncode:
        return Finding(name, False, _complaint(shown), "run: apt-get install ethtool")
    lines = shown.stdout.splitlines()
    wanted_off = OFFLOADS | {short: long for long, short in offloads.MERGING.items()}
    if on := [short for short, long in wanted_off.items() if f"{long}: on" in lines]:
        switches = " ".join(f"{short} off" for short in on)
        return Finding(name, False, f"still on: {', '.join(on)}", f"run: ethtool -K {device} {switches}")
    return Finding(name, True, "all that can be switched are off")


def port_findings(device: str) -> Iterator[Finding]:
    """The interface's own finding, and one for whatever else would reach an engine that reads it."""
    yield offload_finding(device)
    try:
        for problem in offloads.Inspector().problems(socket.if_nametoindex(device)):
            # Its own finding has all that can be switched there.
            if problem.facing or not problem.fix:
                fix = problem.fix and f"run: {problem.fix}"
                yield Finding(f"offloads on {problem.interface}", False, problem.detail, fix)
    except UserError as error:
        yield Finding(f"offloads around {device}", False, f"cannot check: {error}", required=False)


def versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in ("passgate", "exabgp", "mininet")}
    return packages | {"bird": _bird_version()}


def cpu() -> dict[str, str | int]:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"model": model[1] if model else platform.machine(), "cores": len(os.sched_getaffinity(0))}


def _requirements() -> Iterator[Finding]:
    yield _trial("namespaces", "true", "labs need root: use sudo, or a container with --privileged")
    for name, package in PROGRAMS.items():
        yield _program(name, package)
    if _which("bird"):
        version = _bird_version()
        recent = not version.startswith("1.")
        yield Finding("BIRD 2 or later", recent, version, None if recent else "run: apt-get install bird2")


def _frr() -> Finding:
    from passgate.lab.frr import find_daemons

    try:
        return Finding("FRR", True, str(find_daemons()), required=False)
    except UserError as error:
        problem, _, fix = str(error).partition("; ")
        return Finding("FRR", False, problem, fix or None, required=False)


def _program(name: str, package: str, required: bool = True) -> Finding:
    if path := _which(name):
        return Finding(name, True, path, required=required)
    return Finding(name, False, "not found", f"run: apt-get install {package}", required)


def _trial(name: str, script: str, fix: str, required: bool = True) -> Finding:
    """Tries a script in namespaces of its own, which vanish with it."""
    tried = _capture(*UNSHARE, "sh", "-c", script)
    if tried.returncode:
        return Finding(name, False, _complaint(tried), fix, required)
    return Finding(name, True, "tried", required=required)


def _bird_version() -> str:
    shown = _capture("bird", "--version")
    return (shown.stdout + shown.stderr).strip().removeprefix("BIRD version ")


def _which(name: str) -> str | None:
    # Debian keeps the sbin directories off an ordinary user's PATH, but they are on root's, who runs labs.
    return shutil.which(name) or (shutil.which(name, path="/usr/sbin:/sbin") if os.geteuid() else None)


def _capture(program: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    if not (path := _which(program)):
        return subprocess.CompletedProcess(program, 127, "", f"{program} not found")
    return subprocess.run([path, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def _complaint(done: "subprocess.CompletedProcess[str]") -> str:
    return " ".join(done.stderr.split())
