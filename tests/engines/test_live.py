"""Rate limits and devices, which need real time and real links."""

import subprocess
import time

import pytest

from support.workbench import cpu_seconds, read_capture, running, wait_until, write_capture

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


def veth_pair(setup=""):
    """A command prefix: a namespace that ends with the command, and holds a silent link from near to far."""
    script = f"""set -e
        echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true
        ip link add near type veth peer name far
        ip link set near up; ip link set far up; {setup}
        exec "$@" """
    return ["unshare", "--net", "sh", "-c", script, "sh"]


def link_config(method="LINUX"):
    return f"""
        first :: FromDump(in.pcap, ACTIVE false) -> q :: Queue -> ToDevice(near, METHOD LINUX, BURST 8);
        second :: FromDump(in.pcap, ACTIVE false) -> q;
        FromDevice(near, METHOD LINUX) -> echo :: Discard;
        FromDevice(far, METHOD {method}, PROMISC true, BURST 8)
            -> out :: ToDump(out.pcap, UNBUFFERED true);"""


@pytest.fixture
def namespaces():
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces")


@pytest.mark.lab
@pytest.mark.parametrize("method", ["LINUX", "PCAP"])
def test_frames_cross_a_link_in_order_and_are_not_heard_by_their_sender(engine, namespaces, method):
    frames = [frame(number, 60 + 70 * number) for number in range(20)]
    tagged = ADDRESSES + b"\x81\x00\x20\x07" + frame(20)[12:]
    write_capture("in.pcap", [*frames, tagged])
    with running(engine, link_config(method), veth_pair()) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "21")
        assert control.read("echo.count") == "0"
    assert read_capture("out.pcap") == [*frames, tagged if method == "PCAP" else frame(20)]


@pytest.mark.lab
@pytest.mark.parametrize("device", ["near", "far"])
def test_builtin_outlives_a_link_that_goes_down(builtin, namespaces, device):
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
def test_builtin_is_not_held_up_by_a_frame_that_is_too_large(builtin, namespaces, device):
    write_capture("in.pcap", [frame(0), frame(1, 1400), frame(2)])
    with running(builtin, link_config(), veth_pair(f"ip link set {device} mtu 1000")) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "2")
    assert read_capture("out.pcap") == [frame(0), frame(2)]


@pytest.mark.lab
def test_builtin_waits_for_a_busy_device(builtin, namespaces):
    frames = [frame(number, 1500) for number in range(300)]
    write_capture("in.pcap", frames)
    slow = veth_pair("tc qdisc add dev near root tbf rate 20mbit burst 5000 limit 1000000")
    with running(builtin, link_config(), slow) as (_, control):
        control.write("first.active", "true")
        wait_until(lambda: control.read("out.count") == "300")
    assert sorted(read_capture("out.pcap")) == frames
