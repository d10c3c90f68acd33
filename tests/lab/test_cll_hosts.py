"""Hosts under `passgate cll host`, on a LAN whose gateway is a Passport border router."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from ipaddress import IPv4Address

import pytest

from passgate.errors import UserError
from passgate.lab.lan.launch import running_lan
from passgate.lab.lan.spec import FAR, GATE, ROUTER, WIRE, Lan, Station
from passgate.lab.rundir import PASSGATE
from passgate.lab.traffic.control import SO_RCVBUFFORCE
from passgate.lan.cll import remote
from passgate.lan.cll.authority import Authority, Enrolment
from passgate.lan.cll.host import own_certificate
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

SECRET = b"plain for all to see. "
PRINTER = "10.1.1.14=02:00:0a:01:01:0e"
OPTIONS = {"A": ("--legacy", PRINTER), "B": ("--encrypt",)}


@pytest.fixture(scope="module", params=ENGINES)
def lan(request):
    hosts = [
        Station("A", options=OPTIONS["A"]),
        Station("B", options=OPTIONS["B"]),
        Station("S", dhcp_server=True),
        Station("C", dhcp=True),
        Station("Printer", cll=False),
    ]
    with running_lan(Lan(hosts, engine_or_skip(request.param).name, ipv6=True, border=True)) as lan:
        lan.start_dhcp_server("S")
        lan.start_dhcp_client("C")
        lan.wait_for_lease("C")
        yield lan
        lan.require_services()


def reaches(lan, node, address, *options):
    """Waits for the first reply, and returns as soon as it has come."""
    with suppress(UserError):
        return bool(lan.run(node, "ping", "-n", "-c", "1", "-i", "0.2", "-w", "20", *options, address))
    return False


@contextmanager
def connection(lan, source, target):
    with (
        lan.socket(target, socket.AF_INET, socket.SOCK_STREAM) as listener,
        lan.socket(source, socket.AF_INET, socket.SOCK_STREAM) as near,
    ):
        listener.bind((lan.address(target), 0))
        listener.listen()
        near.settimeout(30)
        near.connect(listener.getsockname())
        with listener.accept()[0] as far:
            far.settimeout(30)
            yield near, far


def carries(near, far, content):
    with ThreadPoolExecutor(1) as pool, far.makefile("rb") as stream:
        pool.submit(near.sendall, content)
        return stream.read(len(content)) == content


def transfers(lan, source, target, content=None):
    with connection(lan, source, target) as (near, far):
        return carries(near, far, content or os.urandom(300_000))


def network_of(lan, node):
    script = f"ip address; ip route; ip -6 route | sort; ethtool -k {WIRE}; nft list ruleset"
    return lan.run(node, "sh", "-ec", script)


@pytest.mark.parametrize(("source", "target"), [("A", "B"), ("B", "A"), ("C", "A"), ("B", "C")])
def test_ping_and_tcp(lan, source, target):
    assert reaches(lan, source, lan.address(target), "-s", "3000")
    assert transfers(lan, source, target)


def test_ipv6_goes_through_cll_too(lan):
    before = lan.reasons("B")["cll_unicast_ok"]
    assert reaches(lan, "A", "fe80::aff:fe01:10b%cll0")
    assert lan.reasons("B")["cll_unicast_ok"] > before


def test_a_renewed_lease_renews_the_certificate(lan):
    first, until = lan.leases_taken("C")[0], lan.status("C").valid_until
    remote.renew(lan.credentials("C"), own_certificate(lan.credentials("C")))
    assert lan.status("C").address == first.address  # a new base certificate leaves the lease alone
    assert (first.address in lan.spec.pool, first.server) == (True, lan.address("S"))
    with connection(lan, "C", "A") as (near, far):
        # Certificates count whole seconds, so the first renewal may end when the lease did.
        lan.wait_until(
            lambda: lan.renew_lease("C") == first and lan.status("C").valid_until > until, "a later end"
        )
        assert carries(near, far, SECRET)
    status = lan.status("C")
    assert lan.status("S").dhcp.leases == [
        {"mac": lan.ethernet("C"), "address": status.address, "valid_until": status.valid_until}
    ]


def test_rollovers_lose_nothing(lan):
    assert reaches(lan, "A", lan.address("B"))
    done, sent = threading.Event(), []

    def stream(sender):
        while not done.wait(0.0005):
            sent.append(len(sent).to_bytes(4))
            sender.sendto(sent[-1], (lan.address("B"), 7000))

    def rollovers():
        return sum(lan.status(it).events["rollovers"] for it in "AB")

    with (
        lan.socket("A", socket.AF_INET, socket.SOCK_DGRAM) as sender,
        lan.socket("B", socket.AF_INET, socket.SOCK_DGRAM) as receiver,
        ThreadPoolExecutor(1) as pool,
    ):
        receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 26)
        receiver.bind(("", 7000))
        receiver.settimeout(20)
        pool.submit(stream, sender)
        try:
            for node in "ABAB":
                before, count = rollovers(), len(sent)
                remote.roll_over(lan.credentials(node))
                lan.wait_until(lambda b=before, c=count: rollovers() > b and len(sent) > c + 50, "a rollover")
        finally:
            done.set()
        pool.shutdown()
        assert sorted(receiver.recv(4) for _ in sent) == sent


@pytest.mark.parametrize(
    ("target", "readable"), [("B", False), ("S", True)], ids=["encrypted", "authenticated"]
)
def test_what_a_capture_shows(lan, target, readable):
    frames = []
    with lan.socket("switch", socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        tap.bind((f"to-{target}", 3))
        assert transfers(lan, "A", target, SECRET * 2000) and transfers(lan, target, "A", SECRET * 2000)
        tap.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                frames.append(tap.recv(2000))
    own = [it for it in frames if it[6:12].hex(":") in (lan.ethernet("A"), lan.ethernet(target))]
    assert sum(map(len, own)) > len(SECRET) * 4000
    assert {it[12:14].hex() for it in own} == {"88b5"}
    addresses = IPv4Address(lan.address("A")).packed + IPv4Address(lan.address(target)).packed
    assert [any(text in it for it in own) for text in (SECRET, addresses)] == [readable] * 2


def test_through_the_border_router(lan):
    for node in ("A", "B", "C"):
        assert reaches(lan, node, lan.address(FAR))
    assert transfers(lan, "B", FAR) and transfers(lan, FAR, "B")
    # This does not fit the LAN's smaller MTU. Far is told so, and then sends it in pieces.
    assert any(reaches(lan, FAR, lan.address("A"), "-s", "1420") for _ in range(3))
    assert lan.counters("R2", f"to_{ROUTER}/verify", "verdicts")["verified"] > 200
    assert lan.reasons(GATE)["cll_unicast_ok"] > 200
    assert ["router"] in [it.roles for it in lan.status("A").peers]


def test_a_host_cannot_have_passport_vouch_for_its_neighbour(lan):
    assert reaches(lan, "A", lan.address(FAR))
    with (
        lan.socket(FAR, socket.AF_INET, socket.SOCK_DGRAM) as receiver,
        lan.socket("A", socket.AF_INET, socket.SOCK_DGRAM) as forger,
        lan.socket("A", socket.AF_INET, socket.SOCK_DGRAM) as honest,
    ):
        receiver.bind((lan.address(FAR), 7000))
        receiver.settimeout(20)
        forger.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
        forger.bind((lan.address("B"), 0))
        forger.sendto(b"forged", receiver.getsockname())
        honest.sendto(b"honest", receiver.getsockname())
        assert receiver.recv(10) == b"honest"
    assert lan.reasons(GATE)["cll_foreign_source"] == 1


def test_a_legacy_host_is_heard_only_where_it_is_listed(lan):
    assert transfers(lan, "Printer", "A") and transfers(lan, "A", "Printer")
    assert reaches(lan, "Printer", lan.address("A"), "-s", "3000")  # in fragments of the wire's whole MTU
    before = lan.reasons("B")["cll_unprotected"]
    lan.run(
        "Printer", "ip", "neighbour", "replace", lan.address("B"), "lladdr", lan.ethernet("B"), "dev", WIRE
    )
    with lan.socket("B", socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("", 7000))
        receiver.settimeout(20)
        for node in ("Printer", "A"):
            with lan.socket(node, socket.AF_INET, socket.SOCK_DGRAM) as sender:
                sender.sendto(node.encode(), (lan.address("B"), 7000))
        assert receiver.recv(10) == b"A"
    assert lan.reasons("B")["cll_unprotected"] > before


def test_a_running_host_takes_a_renewed_certificate(lan):
    folder, until = lan.credentials("A"), lan.status("A").valid_until
    Authority(lan.authority).issue(
        Enrolment(lan.ethernet("A"), IPv4Address(lan.address("A")), days=999), folder
    )
    remote.renew(folder, own_certificate(folder))
    assert lan.status("A").valid_until > until
    with pytest.raises(UserError, match="other addresses"):
        remote.renew(folder, replace(own_certificate(folder), address=IPv4Address("10.1.1.9")))
    assert transfers(lan, "A", "B")


def test_a_crash_leaves_the_wire_closed_and_a_restart_mends_the_connections(lan):
    with connection(lan, "A", "B") as (near, far):
        assert carries(near, far, SECRET)
        os.kill(lan.engine_pid("B"), signal.SIGKILL)
        dead = lan.daemons.pop(("B", "cll"))
        dead.wait()
        assert "stays closed" in dead.output
        assert f'ingress device "{WIRE}"' in lan.run("B", "nft", "list", "ruleset")
        lan.start_cll("B", *OPTIONS["B"])
        assert carries(near, far, SECRET) and carries(far, near, SECRET)
    assert reaches(lan, "B", lan.address(FAR))


def test_a_dhcp_client_has_its_address_again_after_a_restart(lan):
    address = lan.address("C")
    lan.stop("C", "udhcpc")
    lan.start_cll("C", "--puzzles", "default")
    assert lan.status("C").address == address
    lan.start_dhcp_client("C")
    assert lan.wait_for_lease("C").address == address
    assert transfers(lan, "A", "C")
    assert "puzzles/guard" in lan.status("C").defence


def test_all_is_undone(lan):
    node = "Printer"
    script = f"""
        ethtool -K {WIRE} gro on
        ip address add 192.0.2.7/24 dev {WIRE}
        ip address add 2001:db8:7::7/64 dev {WIRE}
        ip route add 198.51.100.0/24 via 10.1.1.9 metric 7 mtu 1300
        ip route add 2001:db8:8::/48 via 2001:db8:7::1"""
    lan.run(node, "sh", "-ec", script)
    before, host = network_of(lan, node), [*PASSGATE, "cll", "host", str(lan.credentials(node)), WIRE]
    with pytest.raises(UserError, match="NONSENSE"):
        lan.run(node, *host, "--set", "NONSENSE=1")
    assert network_of(lan, node) == before

    lan.start_cll(node, "--counter-flooding", "default")
    assert "192.0.2.7 is not in the certificate" in lan.daemons[node, "cll"].output
    assert "198.51.100.0/24 via 10.1.1.9 dev cll0 metric 7 mtu 1300" in lan.run(node, "ip", "route")
    assert "generic-receive-offload: off" in lan.run(node, "ethtool", "-k", WIRE)
    assert "defence/receive" in lan.status(node).defence
    lan.stop_cll(node)
    assert network_of(lan, node) == before

    lan.start_cll(node)
    assert reaches(lan, node, lan.address("B"))
    lan.stop(node, "cll", signal.SIGKILL)
    lan.run(node, *PASSGATE, "cll", "stop", str(lan.credentials(node)))
    assert network_of(lan, node) == before
