"""Our elements on several threads of FastClick, alone and in the two configs that ask for threads."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from elements.stamped import ETHERNET, KEY, PACKET, counts, stamp, state, verify, write_frames
from support.engines import engine_or_skip
from support.waiting import wait_until
from support.workbench import read_capture, running, write_config

pytestmark = pytest.mark.upstream

THREADS = (1, 2, 3)  # thread 0 answers the test
PACKETS = 30_000


@pytest.fixture
def fastclick():
    return engine_or_skip("fastclick")


def with_arguments(words, setup=""):
    """A command prefix that puts more arguments at the end."""
    return ["sh", "-ec", f'{setup}\nexec "$@" {words}', "sh"]


def sources(capture, targets):
    """One for each thread. They start slowly, so that the test gets its turn before the traffic ends."""
    return "".join(
        f"""source{n} :: FromDump({capture}, ACTIVE false) -> pace{n} :: RatedUnqueue(500) -> {target};
        StaticThreadSched(pace{n} {n});"""
        for n, target in zip(THREADS, targets, strict=True)
    )


def change_tables_until(control, other, finished):
    """Replaces and edits the tables by turns. Every version gives the traffic the same route and key."""
    for n in THREADS:
        control.write(f"source{n}.active", "true")
    filler = "".join(f"route 10.{n}.{m}.0/24 {n}\n" for n in range(3, 7) for m in range(256))
    route, peer = f"route 10.{other}.0.0/16 {other}\n", f"peer {other} stamp0={KEY} verify00={KEY}\n"
    versions = [
        (f"clear\n{filler}{route}", f"clear\npeer 3\n{peer}"),
        (f"withdraw 10.{other}.0.0/16\nwithdraw 10.3.0.0/24\n{route}", f"forget 3\n{peer}"),
        (f"clear\n{route}", f"clear\n{peer}"),
    ]
    commits = itertools.count()

    def commit():
        number = next(commits)
        routes, keys = versions[number % len(versions)]
        control.write("passport.routes", routes)
        control.write("passport.keys", keys)
        control.write("passport.commit")
        if number == 30:
            assert not finished()
            for n in THREADS:
                control.write(f"pace{n}.rate", "100000")
        return finished()

    wait_until(commit, seconds=120)


@pytest.mark.parametrize("filtered", [True, False], ids=["replay filter", "no filter"])
@pytest.mark.parametrize("verifiers", ["aaa", "abc"], ids=["one verifier", "a verifier each"])
def test_one_copy_of_each_packet_is_verified_while_the_tables_change(fastclick, builtin, verifiers, filtered):
    stamp(builtin, PACKETS)
    names = sorted(set(verifiers))
    config = state(2, "CLOCK packets") + filtered * "ReplayFilter(passport, FILE windows);"
    config += "".join(f"{name} :: PassportVerify(passport, NEIGHBOR 1) -> Discard;" for name in names)
    with running(fastclick, config + sources("stamped.pcap", verifiers), with_arguments("-j 4")) as (
        _,
        control,
    ):
        offered = len(THREADS) * PACKETS
        change_tables_until(
            control, 1, lambda: sum(int(control.read(f"{it}.count")) for it in names) == offered
        )
        found = [counts(control.read(f"{name}.reasons")) for name in names]
        peer = control.read("passport.peer_counts").split()
    verified = PACKETS if filtered else offered
    assert sum(reasons.get("destination_ok", 0) for reasons in found) == verified
    assert sum(reasons.get("replay_duplicate", 0) for reasons in found) == offered - verified
    assert peer == ["1", str(offered), "0", "0", str(offered - verified)]


def test_threads_never_stamp_with_the_same_nonce(fastclick, builtin):
    write_frames("plain.pcap", [PACKET] * PACKETS)
    chains = [f"PassportStamp(passport) -> out{n} :: ToDump(out{n}.pcap, NANO false)" for n in THREADS]
    config = state(1, "SEQUENCE true, CLOCK packets") + sources("plain.pcap", chains)
    with running(fastclick, config, with_arguments("-j 4")) as (process, control):
        change_tables_until(
            control, 2, lambda: all(int(control.read(f"out{n}.count")) == PACKETS for n in THREADS)
        )
        control.write("stop")
        process.wait()
    stamped = [frame for n in THREADS for frame in read_capture(f"out{n}.pcap")]
    assert len(set(stamped)) == len(THREADS) * PACKETS
    assert verify(builtin, stamped, "FILE windows") == {"destination_ok": len(stamped)}


# Each port has two receive queues, on threads of their own, and they bring the same frames.
FILES_FOR_DEVICES = """
elementclass FromDPDKDevice { $port, __REST__ $rest |
    a :: FromDump(to$port.pcap, ACTIVE false) -> output;
    b :: FromDump(to$port.pcap, ACTIVE false) -> output;
}
elementclass ToDPDKDevice { $port, __REST__ $rest |
    input -> ThreadSafeQueue(10000) -> Unqueue -> out :: ToDump(from$port.pcap, NANO false, UNBUFFERED true);
}
require(library dpdk-uplink.click);
StaticThreadSched(from_outside/a 1, from_outside/b 2, from_inside/a 3, from_inside/b 4);
"""


def udp(source, destination, number):
    return bytes(ETHERNET / IP(src=source, dst=destination, id=number) / UDP())


def as_the_provider(builtin, element, frames):
    """What AS 64501 makes of the frames."""
    Path("routes").write_text("route 198.51.100.0/24 64500\n")
    Path("keys").write_text(f"peer 64500 stamp0={KEY} verify00={KEY} confirmed\n")
    write_frames("in.pcap", frames)
    config = f"""require(passgate);
        passport :: PassportState(64501, PREFIXES 203.0.113.0/24, ROUTES routes, KEYS keys);
        FromDump(in.pcap, STOP true) -> {element} -> ToDump(out.pcap);"""
    builtin.run(write_config(config, "provider.click"))
    return read_capture("out.pcap")


def test_the_dpdk_config_works_with_files_for_its_devices(fastclick, builtin):
    theirs, ours = "203.0.113.9", "198.51.100.9"
    inward = [udp(theirs, ours, number) for number in range(500)]
    outward = [udp(ours, theirs, number) for number in range(500)]
    arp = bytes(Ether(dst="ff:ff:ff:ff:ff:ff", src=ETHERNET.src, type=0x0806)).ljust(60, b"\0")
    spoofed_in, spoofed_out = udp(theirs, ours, 500), udp("203.0.113.10", theirs, 500)
    write_frames("to0.pcap", [spoofed_in, arp, *as_the_provider(builtin, "PassportStamp(passport)", inward)])
    write_frames("to1.pcap", [spoofed_out, arp, *outward])

    with running(fastclick, FILES_FOR_DEVICES, with_arguments("-j 5 SOCKET=socket")) as (_, control):
        control.write("passport.routes", "route 203.0.113.0/24 64501\n")
        control.write("passport.keys", f"peer 64501 stamp0={KEY} verify00={KEY} confirmed\n")
        control.write("passport.commit")
        for port, queue in itertools.product(("outside", "inside"), "ab"):
            control.write(f"from_{port}/{queue}.active", "true")
        wait_until(
            lambda: all(control.read(f"to_{port}/out.count") == "1002" for port in ("outside", "inside"))
        )
        assert counts(control.read("verify.reasons")) == {"destination_ok": 1000, "unstamped": 2}
        assert counts(control.read("check.reasons")) == {"source_ok": 1000, "foreign_source": 2}

    assert sorted(read_capture("from1.pcap")) == sorted(2 * [arp, *inward])
    receive = "PassportVerify(passport, NEIGHBOR 64500) -> PassportStrip(passport)"
    assert sorted(as_the_provider(builtin, receive, read_capture("from0.pcap"))) == sorted(
        2 * [arp, *outward]
    )


PORTS = """echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true
for device in eth0 eth1 eth2 pg0 pg1 pg2; do
    ip link add $device up type veth peer name to-$device
    ip link set to-$device up
done"""
SEND_TO_EVERY_DEVICE = """import socket, sys
for device in "eth0 eth1 eth2 pg0 pg1 pg2".split():
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.bind((f"to-{device}", 0))
        for _ in range(50):
            link.send(bytes.fromhex(sys.argv[1 if device == "eth0" else 2]))"""


@pytest.mark.lab
def test_the_threaded_router_gives_each_port_a_thread_and_forwards_both_ways(fastclick):
    prefix = ["unshare", "--net", *with_arguments("-j 4 SOCKET=socket", PORTS)]
    frames = udp("203.0.113.9", "198.51.100.9", 0).hex(), udp("198.51.100.9", "203.0.113.9", 0).hex()
    with running(fastclick, "require(library threads-router.click);", prefix) as (process, control):
        enter = ["nsenter", "--net", f"--target={process.pid}"]
        subprocess.run([*enter, sys.executable, "-c", SEND_TO_EVERY_DEVICE, *frames], check=True)
        for (thread, port), way in itertools.product(
            enumerate(("provider", "backbone", "lan"), 1), ("send", "to_linux")
        ):
            assert int(control.read(f"{port}/{way}/device.home_thread")) == thread
            wait_until(lambda handler=f"{port}/{way}/sent.count": control.read(handler) == "50")
