"""Traffic does not make an engine grow. FastClick would keep a large buffer for each packet."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether

from cll.rig import enrol, write_files
from passgate.bundle import CONFIGS
from support.engines import engine_or_skip
from support.memory import run_capped
from support.waiting import wait_until
from support.workbench import connect, veth_pair, write_capture, write_config

FRAMES = 10_000  # whose buffers would take 40 MB or more
SLACK_MB = 16
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
JUMBO = bytes(ETHERNET / IP(src="192.0.2.1", dst="192.0.2.2") / bytes(4000))


@pytest.mark.parametrize("end", ["Discard", "ToDump(/dev/null)"])
def test_a_capture_of_jumbo_frames_streams(engine, monkeypatch, end):
    config = write_config(
        f"require(passgate); FromDump(in.pcap, STOP true) -> CaptureCheck -> c :: Counter -> {end}"
    )
    for name, value in engine.environment(config).items():
        monkeypatch.setenv(name, value)

    def peak_mb(count):
        write_capture("in.pcap", [JUMBO] * count)
        done = run_capped(engine.command(config, handlers=["c.count"]), 1024)
        assert done.stdout.split()[-1] == str(count)
        return done.peak_mb

    assert peak_mb(FRAMES) - peak_mb(1) < SLACK_MB
    Path("in.pcap").unlink()


# An unknown EtherType, an ARP request for a stranger, and a UDP datagram for another Ethernet address.
SENDER = """import socket, time
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether
ends = {"src": "02:00:00:00:00:08", "dst": "ff:ff:ff:ff:ff:ff"}
frames = [
    Ether(**ends, type=0x88B6) / bytes(46),
    Ether(**ends) / ARP(hwsrc=ends["src"], psrc="192.0.2.8", pdst="192.0.2.9"),
    Ether(src=ends["src"], dst="02:00:00:00:00:09") / IP(src="192.0.2.8", dst="192.0.2.9") / UDP(dport=9),
]
frames = list(map(bytes, frames))
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for _ in range(500):
    for frame in frames * 20:
        link.sendto(frame, ("near", 0))
        link.sendto(frame, ("near2", 0))
    time.sleep(0.001)"""

SECOND_PAIR = "ip link add near2 type veth peer name far2; ip link set near2 up; ip link set far2 up"
BUNDLED = ["cll-host", "dns-guard", "ip-router", "piskes-middlebox", "puzzle-guard", "puzzle-solver"]
DEVICES = {"WIRE": "far", "LINUX": "far2", "OUTSIDE": "far", "INSIDE": "far2"}


def resident_mb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


@pytest.mark.lab
@pytest.mark.upstream
@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_config_does_not_grow_on_fastclick(name):
    engine = engine_or_skip("fastclick")
    write_files(Path(), enrol(1))
    config = CONFIGS / f"{name}.click"
    command = engine.command(config, DEVICES | {"AS": "64500", "SOCKET": "unused"})
    with subprocess.Popen(
        [*veth_pair(SECOND_PAIR), *command, "--unix-socket=control"],
        env=os.environ | engine.environment(config),
    ) as process:
        try:
            with connect() as control:
                elements = control.read("list").split()[1:]
                devices = [it for it in elements if control.read(f"{it}.class").strip() == "FromDevice"]
                assert len(devices) == 2
                before = resident_mb(process)

                def has_taken_enough():
                    enter = ["nsenter", "--net", f"--target={process.pid}"]
                    subprocess.run([*enter, sys.executable, "-c", SENDER], check=True)
                    return min(int(control.read(f"{it}.count")) for it in devices) >= 2 * FRAMES

                wait_until(has_taken_enough, seconds=120)
                assert resident_mb(process) - before < SLACK_MB
        finally:
            process.kill()
