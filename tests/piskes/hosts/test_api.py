"""The API, with real key servers on loopback. 127.1/16 is AS 1, 127.2/16 is AS 2, and so on."""

import gc
import random
import runpy
import socket
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from passgate.errors import UserError
from passgate.piskes import (
    HOSTS,
    Authenticator,
    Delegation,
    ErrorChecker,
    NotDeployedError,
    RejectedError,
    Socket,
)
from passgate.piskes.client import UnreachableError, Wanted
from passgate.piskes.hosts.guards import FETCHES_PER_SECOND, Fetcher, ReplayMemory
from passgate.wire.piskes.hierarchy import SCMP
from passgate.wire.piskes.hosts.datagram import OWN, SEALED, TRANSLATED, Payload, udp
from piskes.hosts import world as w
from support.keyservers import KeyServers, eventually, free_endpoint

CLIENT, SERVER = ("127.1.0.5", 1000), ("127.2.0.7", 2000)
EXAMPLE = Path(__file__).parents[3] / "examples/first_packet_encryption.py"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with KeyServers(tmp_path_factory.mktemp("keys")) as servers:
        # Without a source of their own, connections on loopback come from 127.0.0.1 or ::1.
        ases = [
            servers.certify(1, "127.1.0.0/16"),
            servers.certify(2, "127.2.0.0/16"),
            servers.certify(3, "127.3.0.0/16"),
            servers.certify(4, "127.0.0.0/16", "::1/128", addresses=["127.0.0.1", "::1"]),
        ]
        delegates = {2: [SERVER[0]], 4: ["127.0.0.1", "::1"]}
        for it in ases:
            table = [{"address": address, "protocols": ["hosts"]} for address in delegates.get(it.asn, [])]
            # A prefetch from a server that has yet to start would fail, and hold up the next fetch.
            servers.start(it, delegate=table, epoch_seconds=3600, prefetch=[])
        a, b, _, local = ases
        with (
            a.client() as a_keys,
            b.client() as b_keys,
            Delegation(b.servers, b.trust, [HOSTS], source=ip_address(SERVER[0])) as secrets,
        ):
            yield SimpleNamespace(a=a_keys, b=b_keys, secrets=secrets, local=local)


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def client(world, clock):
    return Authenticator(world.a, clock=clock)


@pytest.fixture(params=["delegated", "fetching"])
def server(request, world, clock):
    return Authenticator(world.secrets if request.param == "delegated" else world.b, clock=clock)


@contextmanager
def rejected(reason):
    with pytest.raises(RejectedError) as caught:
        yield
    assert caught.value.reason == reason


def key_of(keys, source=CLIENT[0], peer=SERVER[0], at=None):
    return keys.get(Wanted.to_host(ip_address(peer), HOSTS, ip_address(source)), at)


def by_hand(key, clock, *, asn=1, flags=0, ports=(1000, 2000), data=b"hello", nonce=0):
    return bytes(Payload(flags, 17, int(clock() * 1000), asn, nonce, udp(*ports, data)).signed(key))


@pytest.mark.parametrize("seal", [False, True])
def test_the_first_datagram_proves_its_sender_and_the_reply_its_own(client, server, seal):
    payload = client.protect(b"a question", CLIENT, SERVER, seal=seal)
    assert (b"a question" in payload) != seal
    request = server.verify(payload, CLIENT, SERVER)
    assert (request.data, request.source, request.asn, request.sealed) == (b"a question", CLIENT, 1, seal)
    assert "question" not in repr(request)
    payload = server.protect_reply(b"an answer", request)
    assert (b"an answer" in payload) != seal
    reply = client.verify(payload, SERVER, CLIENT)
    assert (reply.data, reply.asn, reply.sealed) == (b"an answer", 2, seal)


def test_a_payload_is_what_the_page_says(world, client, clock):
    key = key_of(world.a, at=clock()).key
    payload = client.protect(b"secret", CLIENT, SERVER, seal=True)
    fields = w.HostAuthenticator(payload)
    assert (fields.magic, fields.flags, fields.proto, fields.asn) == (0xD7504B01, "sealed", 17, 1)
    assert (fields.milliseconds, fields.mac) == (int(clock() * 1000), w.cmac(key, payload[20:]))
    assert payload[36:44] == bytes(w.UDP(sport=1000, dport=2000, len=8 + 12 + 6 + 16, chksum=0))
    cipher = AESGCM(HKDF(SHA256(), 16, None, b"passgate sealed 1" + payload[20:36]).derive(key.raw))
    assert cipher.decrypt(payload[44:56], payload[56:], payload[36:44]) == b"secret"


def test_each_forgery_has_its_reason(world, client, server, clock):
    payload = client.protect(b"hello", CLIENT, SERVER)
    key = key_of(world.a, at=clock()).key
    # AS 3 holds the first-level key from which it can derive one for any address.
    minted = world.secrets.level1(HOSTS, 3, clock()).host_host(
        HOSTS, *map(ip_address, (SERVER[0], CLIENT[0]))
    )
    for reason, forged, source in [
        ("unauthenticated", b"hello", CLIENT),
        ("bad_mac", payload[:-1] + b"!", CLIENT),
        ("bad_mac", payload, ("127.1.0.6", 1000)),
        ("wrong_port", payload, (CLIENT[0], 53)),
        ("wrong_port", by_hand(key, clock, ports=(1000, 2001)), CLIENT),
        ("wrong_port", by_hand(key, clock, flags=TRANSLATED), (CLIENT[0], 0)),
        ("wrong_origin", by_hand(minted, clock, asn=3), CLIENT),
        ("wrong_origin", payload, ("127.9.0.5", 1000)),
        ("bad_format", by_hand(key, clock, flags=0x80), CLIENT),
        ("bad_format", by_hand(key, clock, flags=SEALED, data=bytes(40)), CLIENT),
        ("stale", by_hand(key, lambda: clock() + 5.01), CLIENT),
        ("stale", by_hand(key, lambda: clock() - 0.01), CLIENT),  # recorded before the server started
    ]:
        with rejected(reason):
            server.verify(forged, source, SERVER)
    assert server.verify(payload, CLIENT, SERVER).data == b"hello"
    with rejected("replayed"):
        server.verify(payload, CLIENT, SERVER)
    clock.now += 5.01
    with rejected("stale"):
        server.verify(payload, CLIENT, SERVER)
    clock.now -= 5.01
    with rejected("stale"):  # a clock that is set back does not reopen the window
        server.verify(payload, CLIENT, SERVER)


def test_a_datagram_cannot_be_reflected_to_its_sender(client):
    sent = Payload.parse(client.protect(b"hello", CLIENT, SERVER))
    with rejected("wrong_origin"):
        client.verify(bytes(sent), SERVER, CLIENT)
    with rejected("bad_mac"):
        client.verify(bytes(replace(sent, asn=2, flags=OWN)), SERVER, CLIENT)


def test_only_a_sender_behind_nat_may_change_its_port(world, server, clock):
    payload = by_hand(key_of(world.a, at=clock()).key, clock, flags=TRANSLATED)
    assert server.verify(payload, (CLIENT[0], 7), SERVER).source == (CLIENT[0], 7)


def test_a_delegated_server_behind_nat_needs_its_public_address(world, client, clock):
    payload, inside = client.protect(b"hello", CLIENT, SERVER), ("192.168.0.2", 80)
    with rejected("bad_mac"):
        Authenticator(world.secrets, clock=clock).verify(payload, CLIENT, inside)
    server = Authenticator(world.secrets, public=[SERVER[0]], clock=clock)
    reply = server.protect_reply(b"hi", server.verify(payload, CLIENT, inside))
    assert client.verify(reply, SERVER, CLIENT).data == b"hi"


def test_a_datagram_may_cross_the_end_of_an_epoch(world, clock):
    before = key_of(world.a, at=clock())
    clock.now = before.validity.end - 0.002
    server = Authenticator(world.secrets, clock=clock)
    old = by_hand(before.key, clock)
    clock.now += 0.004
    assert server.verify(old, CLIENT, SERVER).data == b"hello"
    with rejected("bad_mac"):
        server.verify(by_hand(before.key, clock), CLIENT, SERVER)
    new = Authenticator(world.a, clock=clock).protect(b"new", CLIENT, SERVER)
    assert server.verify(new, CLIENT, SERVER).data == b"new"


def test_a_delegated_server_keeps_nothing_for_its_clients(world, clock):
    # Replays are forgotten a second at a time, so both measurements must fall equally far into one.
    clock.now = int(clock.now) + 1.005
    server = Authenticator(world.secrets, window=0.001, clock=clock)

    def serve(clients):
        for number in clients:
            clock.now += 0.01
            host = ip_address("127.1.1.0") + number
            key = world.secrets.level1(HOSTS, 1, clock()).host_host(HOSTS, ip_address(SERVER[0]), host)
            server.protect_reply(b"hi", server.verify(by_hand(key, clock), (str(host), 1000), SERVER))
        gc.collect()
        files = [
            tracemalloc.Filter(True, "*/passgate/piskes/hosts/*"),
            tracemalloc.Filter(True, "*/ipaddress.py"),
        ]
        return sum(it.size for it in tracemalloc.take_snapshot().filter_traces(files).statistics("filename"))

    tracemalloc.start()
    try:
        few, many = serve(range(20)), serve(range(20, 220))
    finally:
        tracemalloc.stop()
    assert many - few < 200 * 20  # less than an address for each


def test_a_full_replay_memory_refuses_and_then_recovers(clock):
    memory, now = ReplayMemory(5, 2, clock, 0), int(clock() * 1000)
    memory.admit(b"1" * 16, now)
    memory.admit(b"2" * 16, now)
    with rejected("overloaded"):
        memory.admit(b"3" * 16, now)
    with rejected("replayed"):
        memory.admit(b"1" * 16, now)
    clock.now += 6.1
    memory.admit(b"3" * 16, now + 6000)
    assert len(memory) == 1


def test_spoofed_datagrams_cannot_flood_the_key_server(world, client, clock):
    server, reasons = Authenticator(world.b, clock=clock), []
    payload = client.protect(b"hello", CLIENT, SERVER)
    server.verify(payload, CLIENT, SERVER)
    for number in range(60):
        with pytest.raises(RejectedError) as caught:
            server.verify(payload, (f"127.1.9.{number}", 1000), SERVER)
        reasons.append(caught.value.reason)
    assert FETCHES_PER_SECOND - 1 <= reasons.count("bad_mac") <= FETCHES_PER_SECOND
    assert reasons[-1] == "overloaded"
    assert server.verify(client.protect(b"known", CLIENT, SERVER), CLIENT, SERVER).data == b"known"


def test_keys_that_never_come_take_a_tenth_of_a_receivers_time(clock):
    waits = []

    def time_out(*_):
        waits.append(3)
        clock.now += 3
        raise UnreachableError("timed out")

    fetcher, end = Fetcher(SimpleNamespace(cached=lambda *_: None, get=time_out), clock), clock() + 300
    while clock() < end:
        with pytest.raises(RejectedError, match=r"no_key|overloaded"):
            fetcher.get(Wanted.to_host(ip_address(CLIENT[0]), HOSTS), clock())
        clock.now += 0.5
    assert 27 <= sum(waits) <= 33


def test_no_mutation_is_accepted_or_crashes(world, client, clock):
    server, rng = Authenticator(world.secrets, clock=clock), random.Random(1)
    for seal in (False, True):
        payload = client.protect(b"hello", CLIENT, SERVER, seal=seal)
        for at in range(len(payload)):
            flipped = payload[:at] + bytes([payload[at] ^ rng.randrange(1, 256)]) + payload[at + 1 :]
            for mutated in (flipped, payload[:at], payload + rng.randbytes(at + 1)):
                with pytest.raises(RejectedError):
                    server.verify(mutated, CLIENT, SERVER)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_sockets_on_every_address_serve_both_families(world, host):
    local = world.local
    with (
        Delegation(local.servers, local.trust, [HOSTS]) as secrets,
        local.client() as keys,
        Socket(secrets, window=600) as server,
        Socket(keys, window=600) as client,
        socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as stranger,
    ):
        stranger.sendto(b"plain", (host, server.address[1]))
        client.send(bytes(5000), (host, server.address[1]))
        request = server.receive(30)
        assert (request.data, request.source, request.asn) == (bytes(5000), (host, client.address[1]), 4)
        server.reply(b"done", request)
        assert client.receive(30).data == b"done"
        assert server.rejected == {"unauthenticated": 1}
        with pytest.raises(TimeoutError):
            client.receive(0)


def test_a_reply_comes_from_the_address_that_was_asked(world):
    with (
        Socket(world.secrets, ("0.0.0.0", 0), window=600) as server,
        Socket(world.a, (CLIENT[0], 0)) as client,
    ):
        client.send(b"hello", (SERVER[0], server.address[1]))
        server.reply(b"hi", server.receive(30))
        assert client.receive(30).source[0] == SERVER[0]


def test_mistakes_are_named_and_nothing_leaves_plain(world, client):
    with pytest.raises(NotDeployedError):
        client.protect(b"", CLIENT, ("127.9.0.1", 7))
    for cause, mistake in {
        "not an IP address": lambda: client.protect(b"", CLIENT, ("example.org", 7)),
        "different IP versions": lambda: client.protect(b"", CLIENT, ("::1", 7)),
        "not both ports": lambda: client.protect(b"", CLIENT, (SERVER[0], 70000)),
        "limit": lambda: client.protect(bytes(65500), CLIENT, SERVER),
        "window": lambda: Authenticator(world.a, window=0),
        "for a Delegation": lambda: Authenticator(world.a, public=["192.0.2.1"]),
        "cannot listen": lambda: Socket(world.a, ("127.0.0.1", 70000)),
    }.items():
        with pytest.raises(UserError, match=cause):
            mistake()


def test_a_host_checks_a_routers_error(world, clock, monkeypatch):
    router, now = "127.2.0.9", int(clock() * 1000)
    key = world.a.get(Wanted.as_host(ip_address(router), SCMP, ip_address(CLIENT[0])), clock()).key
    monkeypatch.setattr(w, "first_level", lambda *_: SimpleNamespace(as_host=lambda *_: key))
    probe, checker = w.udp(CLIENT[0], "127.3.0.1"), ErrorChecker(world.a, clock=clock)

    def verify(error):
        return checker.verify(bytes(error)[20:], router, CLIENT[0])

    assert verify(w.signed(router, probe, at=now)) == 2
    for reason, error in {
        "replayed": w.signed(router, probe, at=now),
        "unauthenticated": w.error(router, CLIENT[0], probe),
        "stale": w.signed(router, probe, at=now - 6000),
        "wrong_origin": w.signed(router, probe, at=now, asn=3),
        "bad_mac": w.signed(router, probe, at=now, quote=w.udp(CLIENT[0], "127.3.0.2")),
    }.items():
        with rejected(reason):
            verify(error)


def test_the_example_runs(world, capsys, monkeypatch):
    main, port = runpy.run_path(str(EXAMPLE))["main"], free_endpoint("127.0.0.1").port
    where = ["127.0.0.1", str(port), f"--key-server={world.local.servers[0]}", f"--trust={world.local.trust}"]
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(main, ["serve", *where])
        # `readouterr` would erase what is printed while it reads.
        eventually(lambda: server.done() or "listening" in sys.stdout.getvalue())
        assert main(["ask", *where, "--name", "hidden.example"]) == 0
        assert server.result(30) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"listening on port {port}",
        "127.0.0.1 in AS 4 asks for 'hidden.example'",
        "welcome to hidden.example",
    ]
    monkeypatch.setenv("PASSGATE_KEY_SERVER", str(world.local.servers[0]))
    monkeypatch.setenv("PASSGATE_TRUST", str(world.local.trust))
    assert main(["ask", "127.9.0.1", str(port)]) == 2
    assert "not_deployed" in capsys.readouterr().err
    assert main(["ask", *where, "--name", "x" * 256]) == 2  # padding would not hide its length
    assert "255 bytes" in capsys.readouterr().err
