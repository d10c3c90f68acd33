"""Stock hosts, middleboxes, real key servers, Passport routers and a real NAT: topologies/hosts.toml."""

import ctypes
import os
import random
import select
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from lab.helpers import PATIENCE, both_families, eventually, ping
from passgate.bundle import CONFIGS
from passgate.dataplane.engines import find_engine, quote
from passgate.lab import piskes
from passgate.lab.launch import running_lab
from passgate.lab.overview import overview
from passgate.lab.rundir import CONTROLLER_CONFIG, ENGINE_SOCKET
from passgate.lab.topology import load_topology
from passgate.piskes import (
    HOSTS,
    Delegation,
    ErrorChecker,
    KeyClient,
    NoKeyError,
    RejectedError,
    Socket,
    read_token,
)
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
# By IP version: the level, and IP_RECVERR.
RECEIVE_ERRORS = {4: (socket.IPPROTO_IP, 11), 6: (socket.IPPROTO_IPV6, 25)}
HOPS = {4: (socket.IPPROTO_IP, socket.IP_TTL), 6: (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS)}
TIME_EXCEEDED = {4: 11, 6: 3}
HEADERS = {4: 28, 6: 48}  # of IP and UDP

# Each sender's middlebox, and the node whose address others see.
BOX = {"A": "A", "Laptop": "Laptop", "Desk": "Office"}
SEEN_AS = {"A": "A", "Laptop": "Home", "Desk": "Office"}

senders = pytest.mark.parametrize("sender", BOX)


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    engine = engine_or_skip(request.param).name
    with running_lab(load_topology("hosts").with_engine(engine)) as lab:
        for sender in BOX:
            for family in FAMILIES:
                eventually(partial(ping, lab, sender, lab.address("B", family), 1))
        yield lab


def inside(lab, node, function, *arguments, **options):
    """Calls it on a thread in the node's network. The sockets and threads that it makes stay there."""

    def call():
        (path,) = [word.removeprefix("--net=") for word in lab.entry(node) if word.startswith("--net=")]
        with Path(path).open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return function(*arguments, **options)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def stock(lab, node, family, kind=socket.SOCK_DGRAM, protocol=0):
    opened = inside(lab, node, socket.socket, FAMILIES[family], kind, protocol)
    opened.settimeout(PATIENCE)
    opened.bind((lab.address(node, family), 0))
    return opened


def keys_of(lab, node, kind=KeyClient, *more, **options):
    return kind(piskes.key_servers(lab.layout.node(node)), piskes.trust(lab.directory), *more, **options)


def echo_once(client, server, data):
    """Returns the client as the server saw it."""
    client.sendto(data, server.getsockname())
    came, source = server.recvfrom(65535)
    server.sendto(came, source)
    assert client.recv(65535) == data
    return source[:2]


@senders
@both_families
def test_ping_and_udp_work_whole_and_in_fragments(lab, sender, family):
    with lab.counting("B", "verify") as reasons, stock(lab, sender, family) as client:
        assert ping(lab, sender, lab.address("B", family), 1, "-W", "30") == 1
        with stock(lab, "B", family) as server:
            seen = echo_once(client, server, b"small")
            assert echo_once(client, server, random.Random(1).randbytes(5000)) == seen
    assert seen[0] == lab.address(SEEN_AS[sender], family)
    assert reasons["host_verified"] >= 3
    assert reasons["host_fragment_held"] >= 3


@senders
@both_families
def test_tcp_finds_the_mtu_that_passport_leaves(lab, sender, family):
    data = random.Random(2).randbytes(100_000)
    with (
        stock(lab, "B", family, socket.SOCK_STREAM) as listener,
        stock(lab, sender, family, socket.SOCK_STREAM) as client,
        lab.counting(BOX[sender], "verify") as reasons,
        ThreadPoolExecutor(1) as pool,
    ):
        listener.listen()
        client.connect(listener.getsockname())
        with listener.accept()[0] as server:
            server.settimeout(PATIENCE)
            for source, sink in [(client, server), (server, client)]:
                sending = pool.submit(source.sendall, data)
                with sink.makefile("rb") as stream:
                    assert stream.read(len(data)) == data
                sending.result()
    assert reasons["host_quote_repaired"] >= 1


@both_families
def test_a_server_behind_nat_is_reached_by_a_forwarded_port(lab, family):
    with (
        stock(lab, "Laptop", family, socket.SOCK_STREAM) as listener,
        stock(lab, "B", family, socket.SOCK_STREAM) as client,
    ):
        listener.listen()
        address, port = listener.getsockname()[:2]
        target = f"ip to {address}:{port}" if family == 4 else f"ip6 to [{address}]:{port}"
        rules = f"""add chain inet home forwarded {{ type nat hook prerouting priority dstnat; }}
            add rule inet home forwarded meta nfproto ipv{family} udp dport 443 dnat {target}
            insert rule inet home admit ct status dnat accept"""
        lab.run("Home", "nft", rules)
        client.connect((lab.address("Home", family), 443))
        server, source = listener.accept()
        with server:
            server.sendall(b"welcome")
            assert client.recv(100) == b"welcome"
        assert source == client.getsockname()


@senders
@both_families
def test_a_closed_port_is_reported(lab, sender, family):
    with stock(lab, sender, family) as client, pytest.raises(ConnectionRefusedError):
        client.connect((lab.address("B", family), 9))
        client.send(b"anyone?")
        client.recv(100)


@both_families
def test_a_peer_must_authenticate_and_others_need_not(lab, family):
    with stock(lab, "B", family) as server, stock(lab, "C", family) as peer, stock(lab, "L", family) as other:
        before = lab.counters("B", "verify").get("host_unauthenticated", 0)
        peer.sendto(b"plain", server.getsockname())
        eventually(lambda: lab.counters("B", "verify").get("host_unauthenticated", 0) > before)
        assert echo_once(other, server, b"legacy")[0] == lab.address("L", family)


def test_the_status_has_what_a_middlebox_counted(lab):
    nodes = overview(lab)["nodes"]
    assert nodes["B"]["middlebox"]["host_verified"] >= len(BOX) * len(FAMILIES)
    assert "middlebox" not in nodes["C"]


@pytest.mark.parametrize("host", ["C", "Phone"])
@both_families
def test_the_api_talks_to_a_stock_host_behind_a_middlebox(lab, host, family):
    def converse():
        with keys_of(lab, host) as keys, Socket(keys) as client:
            client.send(b"from a program", server.getsockname()[:2])
            came, source = server.recvfrom(100)
            server.sendto(came.upper(), source)
            return client.receive(PATIENCE)

    with stock(lab, "B", family) as server:
        reply = inside(lab, host, converse)
    assert (reply.data, reply.asn) == (b"FROM A PROGRAM", 64503)


@both_families
def test_a_delegated_server_opens_a_sealed_datagram_from_behind_nat(lab, family):
    token = read_token(piskes.token_file(lab.layout.node("A"), lab.directory))
    with ExitStack() as stack:
        with pytest.raises(NoKeyError, match="has not shown its token"):  # Laptop's box has the same address
            inside(lab, "Phone", stack.enter_context, keys_of(lab, "Phone", Delegation, [HOSTS]))
        secrets = inside(lab, "A", stack.enter_context, keys_of(lab, "A", Delegation, [HOSTS], token=token))
        server = stack.enter_context(inside(lab, "A", Socket, secrets))
        client = stack.enter_context(inside(lab, "Phone", Socket, stack.enter_context(keys_of(lab, "Phone"))))
        inside(lab, "Phone", client.send, b"hush", (lab.address("A", family), server.address[1]), seal=True)
        request = server.receive(PATIENCE)
        server.reply(request.data, request)
        assert inside(lab, "Phone", client.receive, PATIENCE).data == b"hush"
    assert (request.source[0], request.sealed) == (lab.address("Home", family), True)


@contextmanager
def background(lab, node, command, environment=None):
    entered = [*lab.entry(node), "sh", "-c", 'exec 3<&0; "$@" & read -r _ <&3; kill $!; wait', "-", *command]
    with subprocess.Popen(entered, env=os.environ | (environment or {}), stdin=subprocess.PIPE):
        yield


@pytest.fixture(scope="module")
def signing(lab):
    """R3 runs configs/piskes-icmp-router.click from here on."""
    router, control = lab.layout.node("R3"), lab.directory.file("R3", ENGINE_SOCKET)
    wan, lan = router.port("R2"), router.port("B")
    words = {
        "PREFIXES": router.domain.prefixes,
        "LOCAL": [*router.loopbacks, *(it.ip for port in (wan, lan) for it in port.addresses)],
        "LINK": wan.addresses,
    }
    variables = {name: quote(" ".join(map(str, values))) for name, values in words.items()}
    variables |= {"AS": 64503, "PROVIDER": 64502, "SOCKET": quote(control), "WAN": wan.device}
    variables |= {"WAN_LINUX": wan.linux_device, "LAN": lan.device, "LAN_LINUX": lan.linux_device}
    engine, config = find_engine(router.domain.engine), CONFIGS / "piskes-icmp-router.click"
    lab.stop_service("R3", "controller")
    lab.stop_service("R3", "engine")
    control.unlink(missing_ok=True)
    with lab.directory.file("R3", CONTROLLER_CONFIG).open("a") as stream:
        stream.write(f'\n[[piskes.engine]]\nsocket = "{control}"\nprotocols = ["icmp"]\n')
    lab.run("R3", "sysctl", "net.ipv4.icmp_ratelimit=0", "net.ipv6.icmp.ratelimit=0")

    def signs(family):
        with lab.counting("Laptop", "errors") as reasons:
            ping(lab, "Laptop", lab.address("B", family), 1, "-t", "4")
        return reasons["icmp_verified"] and ping(lab, "Laptop", lab.address("B", family), 1)

    with background(lab, "R3.engine", engine.command(config, variables), engine.environment(config)):
        lab.start_service("R3", "controller")
        for family in FAMILIES:
            eventually(partial(signs, family))
        yield


def error_about(client, family, target, hops=64, size=5):
    """The ICMP type and the MTU that the kernel reports to the socket."""
    client.setsockopt(*RECEIVE_ERRORS[family], 1)
    client.setsockopt(*HOPS[family], hops)
    client.sendto(bytes(size), (target, 33434))
    assert select.select([client], [], [], PATIENCE)[0]
    client.setblocking(False)
    _, ancillary, _, _ = client.recvmsg(2000, 200, socket.MSG_ERRQUEUE)
    return struct.unpack_from("5xB2xI", ancillary[0][2])


@both_families
def test_a_middlebox_behind_nat_verifies_a_routers_error(lab, signing, family):
    with stock(lab, "Laptop", family) as client, lab.counting("Laptop", "errors") as reasons:
        assert error_about(client, family, lab.address("B", family), hops=4)[0] == TIME_EXCEEDED[family]
    assert reasons["icmp_verified"] >= 1


@both_families
def test_a_stock_host_understands_a_signed_error_and_a_program_can_check_it(lab, signing, family):
    def error_from(hops):
        with stock(lab, "Phone", family) as client:
            assert error_about(client, family, lab.address("B", family), hops)[0] == TIME_EXCEEDED[family]
        while True:
            packet, source = raw.recvfrom(2000)
            if (message := packet[20 if family == 4 else 0 :])[0] == TIME_EXCEEDED[family]:
                return inside(lab, "Phone", checker.verify, message, source[0], lab.address("Phone", family))

    with (
        stock(lab, "Phone", family, socket.SOCK_RAW, {4: 1, 6: 58}[family]) as raw,
        keys_of(lab, "Phone") as keys,
    ):
        checker = ErrorChecker(keys)
        assert error_from(4) == 64503
        with pytest.raises(RejectedError, match="unauthenticated"):
            error_from(3)  # the legacy router


@both_families
def test_a_signed_too_big_survives_passport_the_nat_and_the_middlebox(lab, signing, family):
    target, narrow = lab.address("B", family), 1400
    device = lab.layout.node("R3").port("B").device
    lab.run("R3", "ip", "link", "set", device, "mtu", str(narrow))
    try:
        with stock(lab, "Laptop", family) as client, lab.counting("Laptop", "errors") as reasons:
            _, mtu = error_about(client, family, target, size=narrow - 44 - HEADERS[family])
        assert reasons["icmp_verified"] >= 1
        assert 1280 < mtu < narrow - 44  # less Passport's shim too
        with stock(lab, "Laptop", family) as client, stock(lab, "B", family) as server:
            with lab.counting("B", "verify") as reasons:
                client.sendto(bytes(mtu - HEADERS[family]), server.getsockname())
                assert len(server.recv(2000)) == mtu - HEADERS[family]
            assert not reasons["host_fragment_held"]
    finally:
        lab.run("R3", "ip", "link", "set", device, "mtu", "1500")
