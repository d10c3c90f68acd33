"""Rate limits and devices, which need real time and real links."""

import signal
import subprocess
import sys
import time

import pytest

from support.waiting import wait_until
from support.workbench import cpu_seconds, read_capture, running, veth_pair, write_capture

ADDRESSES = bytes.fromhex("020000000002 020000000001")


def frame(number, size=60):
    return (ADDRESSES + b"\x88\xb5" + number.to_bytes(2)).ljust(size, b"\0")


def assert_sleeps(process):
    before = cpu_seconds(process)
    time.sleep(0.5)
    assert cpu_seconds(process) - before < 0.1


def test_a_rate_limit_is_never_exceeded_and_loses_nothing(engine):
    write_capture("in.pcap", [frame(0, 1000)] * 50)
    config = """source :: FromDump(in.pcap, ACTIVE false) -> Queue
        -> BandwidthRatedUnqueue(1Mbps, BURST_BYTES 5000) -> end :: Discard"""
    with running(engine, config) as (_, control):
        start = time.monotonic()
        control.write("source.active", "true")
        wait_until(lambda: control.read("end.count") == "50")
        # The burst and the last packet are free. Click's clock may be a tick ahead.
        assert time.monotonic() - start > 44_000 / 125_000 - 0.002


def test_builtin_sleeps_while_a_rate_limit_holds_packets_back(builtin):
    write_capture("in.pcap", [frame(0, 1000)] * 500)
    config = """FromDump(in.pcap) -> q :: Queue -> BandwidthRatedUnqueue(80kbps) -> Discard;
        Idle -> Queue -> PrioSched -> Unqueue -> Discard;"""
    with running(builtin, config) as (process, control):
        assert_sleeps(process)
        assert 0 < int(control.read("q.length")) < 500


def link_config(method="LINUX", snaplen=2046):
    return f"""
        first :: FromDump(in.pcap, ACTIVE false) -> q :: Queue
            -> to :: ToDevice(near, METHOD LINUX, BURST 8) -> sent :: Discard;
        to [1] -> failed :: Discard;
        second :: FromDump(in.pcap, ACTIVE false) -> q;
        FromDevice(near, METHOD LINUX) -> echo :: Discard;
        FromDevice(far, METHOD {method}, PROMISC true, BURST 8, SNAPLEN {snaplen})
            -> out :: ToDump(out.pcap, SNAPLEN 0, UNBUFFERED true);"""


@pytest.mark.lab
@pytest.mark.parametrize("method", ["LINUX", "PCAP"])
def test_frames_cross_a_link_in_order_and_are_not_heard_by_their_sender(engine, method):
    frames = [frame(number, 60 + 70 * number) for number in range(20)]
    tagged = ADDRESSES + b"\x81\x00\x20\x07" + frame(20)[12:]
    write_capture("in.pcap", [*frames, tagged])
    with running(engine, link_config(method), veth_pair()) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "21")
        assert [control.read(f"{end}.count") for end in ("echo", "sent", "failed")] == ["0", "21", "0"]
    assert read_capture("out.pcap") == [*frames, tagged if method == "PCAP" else frame(20)]


@pytest.mark.lab
@pytest.mark.parametrize("device", ["near", "far"])
def test_builtin_outlives_a_link_that_goes_down(builtin, device):
    write_capture("in.pcap", [frame(number) for number in range(5)])
    with running(builtin, link_config(), veth_pair()) as (process, control):
        ip_link = ["nsenter", "--net", f"--target={process.pid}", "ip", "link"]
        subprocess.run([*ip_link, "set", device, "down"], check=True)
        control.write("first.active", "true")
        assert_sleeps(process)
        assert control.read("out.count") == "0"
        subprocess.run([*ip_link, "set", device, "up"], check=True)
        wait_until(lambda: subprocess.check_output([*ip_link, "show"]).count(b"state UP") == 2)
        control.write("second.active", "true")
        wait_until(lambda: int(control.read("out.count")) >= 5)


@pytest.mark.lab
@pytest.mark.parametrize("device", ["near", "far"])
def test_builtin_is_not_held_up_by_a_frame_that_is_too_large(builtin, device):
    write_capture("in.pcap", [frame(0), frame(1, 1400), frame(2)])
    with running(builtin, link_config(), veth_pair(f"ip link set {device} mtu 1000")) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "2")
        assert [control.read(f"{end}.count") for end in ("sent", "failed")] == ["2", "1"]
    assert read_capture("out.pcap") == [frame(0), frame(2)]


@pytest.mark.lab
def test_builtin_waits_for_a_busy_device(builtin):
    frames = [frame(number, 1500) for number in range(300)]
    write_capture("in.pcap", frames)
    slow = veth_pair("tc qdisc add dev near root tbf rate 20mbit burst 5000 limit 1000000")
    with running(builtin, link_config(), slow) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "300")
    assert sorted(read_capture("out.pcap")) == frames


JUMBO = "ip link set near mtu 9000; ip link set far mtu 9000"


@pytest.mark.lab
@pytest.mark.parametrize("snaplen", [100, 2000, 9014])
def test_jumbo_frames_keep_their_place_and_are_cut_only_by_snaplen(engine, snaplen):
    # The sizes lie on both sides of what a slot in builtin's ring holds.
    sizes = [60, 9014, 61, 1533, 1534, 1535, 1536, 62, 4000, 63]
    frames = [frame(number, size - 1) + b"\xff" for number, size in enumerate(sizes)]
    write_capture("in.pcap", frames)
    with running(engine, link_config(snaplen=snaplen), veth_pair(JUMBO)) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "10")
    assert read_capture("out.pcap") == [sent[:snaplen] for sent in frames]


SENDER = """import socket
from scapy.utils import RawPcapReader
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("near", 0))
for frame, _ in RawPcapReader("in.pcap"):
    link.send(frame)"""


@pytest.mark.lab
@pytest.mark.parametrize(("count", "size"), [(5000, 60), (600, 9000)], ids=["ring", "jumbo"])
def test_builtin_counts_each_frame_that_finds_no_room(builtin, count, size):
    frames = [frame(number, size) for number in range(count)]
    write_capture("in.pcap", frames)
    config = """device :: FromDevice(far, METHOD LINUX, BURST 32, SNAPLEN 9014)
        -> ToDump(out.pcap, SNAPLEN 0, UNBUFFERED true);"""
    with running(builtin, config, veth_pair(JUMBO)) as (process, control):

        def total(*handlers):
            return sum(int(control.read(f"device.{name}")) for name in handlers)

        expected = []
        for offered in (count, 2 * count):  # the second flood starts in the middle of the ring
            process.send_signal(signal.SIGSTOP)
            enter = ["nsenter", "--net", f"--target={process.pid}"]
            subprocess.run([*enter, sys.executable, "-c", SENDER], check=True)
            process.send_signal(signal.SIGCONT)
            wait_until(lambda offered=offered: total("count", "kernel_drops") == offered)
            kept = total("count") - len(expected)
            assert 100 < kept < count
            expected += frames[:kept]
        assert total("total_kernel_drops") == 2 * count - len(expected)
    assert read_capture("out.pcap") == expected
