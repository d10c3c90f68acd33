"""The shipped host config on one engine, with the test as both its stack and its wire."""

import contextlib
import ctypes
import itertools
import os
import socket
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scapy.layers.inet import IP, UDP

from passgate.wire.lan.certificate import Certificate, format_line
from passgate.wire.lan.cll import Peer, hello
from support.waiting import wait_until
from support.workbench import connect

CONFIG = Path(__file__).parents[2] / "configs" / "cll-host.click"
CA = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
AUTHORITY = CA.public_key().public_bytes_raw()
NUMBERS = itertools.count(2)


def enrol(number=None, issuer=CA, **fields):
    """A new host, whose addresses end in its number."""
    number = number or next(NUMBERS)
    key = Ed25519PrivateKey.generate()
    now = int(time.time())
    usual = {
        "mac": b"\2\0\0\0" + number.to_bytes(2),
        "address": IPv4Address("10.0.0.0") + number,
        "valid_from": now,
        "valid_until": now + 3600,
    }
    certificate = Certificate(public_key=key.public_key().public_bytes_raw(), **usual | fields)
    return Peer(key, certificate.signed_by(issuer).encode(), AUTHORITY)


def address(peer):
    return IPv4Address(peer.credential[8:12])


def ethernet(to, source, packet, ether_type=0x0800):
    return to + source + ether_type.to_bytes(2) + bytes(packet)


def datagram(sender, receiver, text=b"plain text", to=None, source=None, port=9):
    packet = IP(src=source or str(address(sender)), dst=str(address(receiver))) / UDP(dport=port) / text
    return ethernet(to or receiver.mac, sender.mac, packet)


def write_files(folder, host):
    (folder / "ca.pub").write_text(format_line("authority", AUTHORITY))
    (folder / "host.cert").write_text(format_line("certificate", host.credential))
    (folder / "host.key").touch(0o600)
    (folder / "host.key").write_text(format_line("key", host.key.private_bytes_raw()))


def counts(text):
    return Counter({name: int(count) for name, count in map(str.split, text.splitlines())})


def packet_sockets(pid, devices):
    """A socket stays in the namespace where it was made, so a passing thread goes there."""

    def make():
        with Path(f"/proc/{pid}/ns/net").open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        made = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in devices]
        for end, device in zip(made, devices, strict=True):
            end.bind((device, 3))
            end.settimeout(20)
        return made

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


class Rig:
    def __init__(self, host, control, wire, stack):
        self.host, self.control, self.wire, self.stack = host, control, wire, stack

    def stats(self):
        return counts(self.control.read("state.stats"))

    def judge(self, frame):
        """Puts a frame on the wire, and gives the reason that it got."""

        def reasons():
            sort, receive = (counts(self.control.read(f"cll/{it}.reasons")) for it in ("sort", "receive"))
            return receive + Counter(cll_not_for_us=sort["cll_not_for_us"])

        before = reasons()
        self.wire.send(frame)
        (reason,) = wait_until(lambda: reasons() - before)
        return reason

    def sent(self, wanted):
        """The next frame on the wire that is `wanted`. Retransmissions may come between at any time."""
        return next(filter(wanted, iter(lambda: self.wire.recv(2048), None)))

    def sent_to(self, peer, kind):
        return self.sent(lambda frame: frame[:6] == peer.mac and frame[15] == kind)

    def delivered(self):
        return self.stack.recv(2048)

    def meet(self, peer):
        """A session that the peer starts and confirms."""
        attempt = peer.request(address(self.host))
        assert self.judge(attempt.frame) == "cll_request_ok"
        session = attempt.complete(self.sent(lambda it: it[15] == 2 and it[30:46] == attempt.frame[30:46]))
        assert self.judge(session.seal(hello(self.host.mac, peer.mac))) == "cll_control"
        return session


@contextlib.contextmanager
def running_host(engine, folder, host, config=CONFIG, extra=(), **variables):
    """In a namespace that ends with the engine. It is killed, as by a crash."""
    write_files(folder, host)
    (folder / "cll.sock").unlink(missing_ok=True)
    script = """set -e
        echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true
        ip link add eth0 type veth peer name wire; ip link add pg0 type veth peer name stack
        for device in eth0 wire pg0 stack; do ip link set $device up; done
        exec "$@" """
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = ["unshare", "--net", "sh", "-c", script, "sh", *engine.command(config), *settings, *extra]
    with subprocess.Popen(command, cwd=folder, env=os.environ | engine.environment(config)) as process:
        try:
            with connect(folder / "cll.sock") as control:
                wire, stack = packet_sockets(process.pid, ["wire", "stack"])
                with wire, stack:
                    yield Rig(host, control, wire, stack)
        finally:
            process.kill()
