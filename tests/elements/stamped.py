"""AS 1 stamps for its neighbour AS 2, which checks for replays. All files are in the current directory."""

import contextlib
from pathlib import Path

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapWriter

from support.waiting import wait_until
from support.workbench import read_capture, running, write_config

KEY = "8f1c5a0e7b3d49f6a2c8e01d6b7f3a95"
ETHERNET = Ether(dst="02:00:00:00:00:02", src="02:00:00:00:00:01")
PACKET = bytes(ETHERNET / IP(src="10.1.0.1", dst="10.2.0.1") / UDP())


def write_frames(path, frames, seconds=1):
    """All at one time."""
    with RawPcapWriter(path, linktype=1) as writer:
        writer.write_header(None)
        for frame in frames:
            writer.write_packet(frame, sec=seconds, usec=0)


def state(asn, arguments):
    other = 3 - asn
    Path(f"routes{asn}").write_text(f"route 10.{other}.0.0/16 {other}\n")
    Path(f"keys{asn}").write_text(f"peer {other} stamp0={KEY} verify00={KEY}\n")
    tables = f"PREFIXES 10.{asn}.0.0/16, ROUTES routes{asn}, KEYS keys{asn}"
    return f"require(passgate);\npassport :: PassportState({asn}, {tables}, {arguments});\n"


def stamp(engine, count, seconds=1, arguments="CLOCK packets"):
    write_frames("plain.pcap", [PACKET] * count, seconds)
    graph = "FromDump(plain.pcap, STOP true) -> PassportStamp(passport) -> ToDump(stamped.pcap, NANO false);"
    engine.run(write_config(state(1, f"SEQUENCE true, {arguments}") + graph))
    return read_capture("stamped.pcap")


def verifier(arguments, clock="packets", source="STOP true"):
    return (
        state(2, f"CLOCK {clock}")
        + f"replay :: ReplayFilter(passport, {arguments});\n"
        + f"source :: FromDump(in.pcap, {source})"
        + " -> verify :: PassportVerify(passport, NEIGHBOR 1) -> Discard;"
    )


def counts(text):
    return {name: int(count) for name, count in map(str.split, text.splitlines())}


def verify(engine, frames, arguments):
    """One whole life of the verifier, with a clean stop. Returns its reasons."""
    write_frames("in.pcap", frames)
    return counts(engine.run(write_config(verifier(arguments)), {}, ["verify.reasons"])["verify.reasons"])


@contextlib.contextmanager
def live_verifier(engine, frames, arguments, clock="packets"):
    """Gives a connection to a verifier that has judged the frames, and ends it with SIGKILL."""
    write_frames("in.pcap", frames)
    with running(engine, verifier(arguments, clock, "ACTIVE false")) as (_, control):
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("verify.count")) == len(frames))
        yield control
    Path("control").unlink()
