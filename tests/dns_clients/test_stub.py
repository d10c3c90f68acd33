"""The stub, as the programs of its host see it."""

import asyncio
import random
import socket
import time
from contextlib import ExitStack
from ipaddress import ip_network
from types import SimpleNamespace

import dns.flags
import dns.message
import dns.query
import dns.rcode
import dns.rrset
import dns.update
import pytest
from typer.testing import CliRunner

from dns_clients.scripted import FALSE, TRUE, on_loop, response
from passgate.cli.piskes_dns import app
from passgate.errors import UserError
from passgate.piskes.client import Grant, UnreachableError
from passgate.piskes.dns import keys as keys_module
from passgate.piskes.dns import stub as module
from passgate.piskes.dns.keys import ServerKeys
from passgate.piskes.dns.resolver import Downgrade, Resolver
from passgate.piskes.dns.stub import Stub
from passgate.wire.piskes import dns as option
from passgate.wire.piskes.epochs import Epoch
from support.keyservers import eventually, free_endpoint

NAME = "WwW.example.test"
PATIENCE = 60


class Running:
    def __init__(self, stub):
        self.stub, self.endpoint = stub, free_endpoint("127.0.0.1")
        self.address = ("127.0.0.1", self.endpoint.port)

    async def listen(self, stack):
        await stack.enter_async_context(self.stub.serving([self.endpoint]))

    def ask(self, query=None, send=dns.query.udp, **options):
        query = query or dns.message.make_query(NAME, "A", **{"use_edns": 0} | options)
        return send(query, self.address[0], PATIENCE, self.address[1])

    def status(self):
        [records] = self.ask(dns.message.make_query("status.piskes", "TXT", "CH", payload=1232)).answer
        return {name: int(n) for name, n in (it.strings[0].decode().split("=") for it in records)}

    def socket(self, kind=socket.SOCK_DGRAM, source="127.0.0.1"):
        client = socket.socket(type=kind)
        client.settimeout(PATIENCE)
        client.bind((source, 0))
        client.connect(self.address)
        return client


@pytest.fixture
def start(net, keys):
    with ExitStack() as stack:

        def start(server, clients=(), **options):
            running = Running(
                Stub(Resolver([server.endpoint], keys, **{"timeout": PATIENCE} | options), clients)
            )
            stack.enter_context(on_loop(net.world, running.listen))
            return running

        yield start


@pytest.mark.parametrize("send", [dns.query.udp, dns.query.tcp])
@pytest.mark.parametrize("edns", [-1, 0])
def test_a_plain_query_goes_out_signed_and_comes_back_plain(start, server, send, edns):
    stub = start(server)
    reply = stub.ask(send=send, use_edns=edns)
    assert (reply.answer[0][0].address, reply.edns, reply.options) == (TRUE, edns, ())
    assert reply.question[0].name.to_text() == f"{NAME}."
    [query] = server.queries
    option.check_query(query, server.key(query))
    assert stub.status()["authenticated"] == stub.status()["queries"] == 1


def test_the_key_is_there_before_any_query(start, server):
    stub = start(server)
    eventually(lambda: stub.status()["keys"] == 1)
    assert server.queries == []


def test_dnssec_flags_pass_and_options_do_not(start, server):
    server.udp = lambda query: [server.sign(response(query, flags=dns.flags.AD), query)]
    subnet = dns.edns.ECSOption("198.51.100.0", 24)
    reply = start(server).ask(want_dnssec=True, flags=dns.flags.CD, options=[subnet])
    sent = dns.message.from_wire(server.queries[0])
    assert (sent.flags, sent.ednsflags) == (dns.flags.CD, dns.flags.DO)
    assert [it.otype for it in sent.options] == [option.OPTION_CODE]
    assert reply.flags & dns.flags.AD


def test_an_answer_too_long_for_the_client_is_truncated_and_authentic_over_tcp(start, server):
    server.udp = lambda query: [server.sign(response(query, texts=5), query)]
    stub = start(server)
    short = stub.ask(use_edns=-1)
    assert (bool(short.flags & dns.flags.TC), short.answer) == (True, [])
    for whole in (stub.ask(send=dns.query.tcp, use_edns=-1), stub.ask(payload=1232)):
        assert (len(whole.answer[0][0].strings), whole.flags & dns.flags.TC) == (5, 0)
    assert [stub.status()[name] for name in ("authenticated", "truncated", "sent_tcp")] == [3, 1, 0]


def test_a_forged_answer_becomes_a_failure_with_its_cause(start, server):
    server.udp = lambda query: [response(query, FALSE)]
    stub = start(server, timeout=0.05)
    reply = stub.ask()
    assert (reply.rcode(), reply.answer) == (dns.rcode.SERVFAIL, [])
    assert reply.options[0].text.startswith(f"PISKES: no authenticated answer from {server.endpoint}")
    assert stub.status()["failed_timeout"] == 1


def test_a_downgrade_is_never_silent(start, serve, caplog):
    legacy = serve("127.9.0.53")
    legacy.udp = lambda query: [response(query, flags=dns.flags.AD)]
    assert start(legacy).ask().rcode() == dns.rcode.SERVFAIL
    stub = start(legacy, allow=[Downgrade.NO_KEY])
    for _ in range(2):
        reply = stub.ask()
        assert (reply.answer[0][0].address, reply.flags & dns.flags.AD) == (TRUE, 0)
        assert "not authenticated" in reply.options[0].text
    assert [stub.status()[name] for name in ("authenticated", "unauthenticated_no_key")] == [0, 2]
    assert "not authenticated" in caplog.text


@pytest.mark.parametrize(
    ("query", "rcode"),
    [
        (dns.message.make_query(NAME, "AXFR"), dns.rcode.NOTIMP),
        (dns.update.UpdateMessage("example.test"), dns.rcode.NOTIMP),
        (dns.message.make_query(NAME, "A", use_edns=1), dns.rcode.BADVERS),
        (dns.message.QueryMessage(), dns.rcode.FORMERR),
    ],
)
def test_only_ordinary_queries_are_forwarded(start, server, query, rcode):
    assert (start(server).ask(query).rcode(), server.queries) == (rcode, [])


def test_mutated_queries_get_an_answer_or_none_and_raise_nothing(start, server, caplog):
    server.udp = lambda query: [
        server.sign(query[:2] + b"\x80\x03" + option.check_query(query, server.key(query))[4:], query)
    ]
    stub, dice = start(server), random.Random(1)
    good = dns.message.make_query(NAME, "A", options=[dns.edns.ECSOption("198.51.100.0", 24)]).to_wire()
    with stub.socket() as client:
        for _ in range(200):
            wire = bytearray(good[: dice.choice([len(good), len(good), dice.randrange(len(good))])])
            for at in dice.sample(range(len(wire)), min(2, len(wire))):
                wire[at] = dice.choice([0, 1, 0xC0, dice.randrange(256)])
            client.send(wire)
            if len(wire) >= 12 and not wire[2] & 0x80:
                assert client.recv(2000)[:2] == wire[:2]
        status = stub.status()
        client.setblocking(False)
        with pytest.raises(BlockingIOError):
            client.recv(2000)
    assert status["queries"] + status["refused_malformed"] + status["refused_unsupported"] == 200
    assert min(status["authenticated"], status["refused_malformed"]) > 10
    assert "Traceback" not in caplog.text


def test_past_its_limit_of_queries_it_refuses_at_once(start, server, monkeypatch):
    monkeypatch.setattr(module, "MAX_PENDING", 3)
    server.udp = lambda _: []
    stub = start(server)
    with stub.socket() as client:
        for _ in range(3):
            client.send(dns.message.make_query(NAME, "A").to_wire())
        assert stub.ask().options[0].text == "PISKES: 3 queries are waiting already"
    assert stub.status()["refused_busy"] == 1


@pytest.mark.parametrize("send", [dns.query.udp, dns.query.tcp])
def test_a_query_that_would_take_much_memory_is_refused(start, server, send):
    def rcode(size=1, records=0):
        query = dns.message.make_query(NAME, "A", use_edns=0, pad=size, request_payload=4096)
        query.authority += [dns.rrset.from_text(f"{it}.", 0, "IN", "A", TRUE) for it in range(records)]
        return running.ask(query, send).rcode()

    running = start(server)
    assert [rcode(size=1232), rcode(records=14)] == [dns.rcode.NOERROR] * 2
    assert [rcode(size=1233), rcode(records=15)] == [dns.rcode.FORMERR] * 2
    assert running.status()["refused_malformed"] == 2


def test_connections_are_limited_and_idle_ones_are_closed(start, server, monkeypatch):
    monkeypatch.setattr(module, "MAX_CONNECTIONS", 1)
    stub = start(server)
    with stub.socket(socket.SOCK_STREAM) as first, stub.socket(socket.SOCK_STREAM) as second:
        assert (second.recv(1), stub.status()["refused_connection"]) == (b"", 1)
        monkeypatch.setattr(module, "IDLE_SECONDS", 0.5)
        first.sendall(dns.message.make_query(NAME, "A").to_wire(prepend_length=True) * 2)
        replies = [dns.query.receive_tcp(first, time.time() + PATIENCE)[0] for _ in range(2)]
        assert [reply.answer[0][0].address for reply in replies] == [TRUE, TRUE]
        assert first.recv(1) == b""


def test_strangers_get_nothing(start, server, monkeypatch):
    monkeypatch.setattr(module, "LOOPBACK", (ip_network("127.0.0.1"),))
    stub = start(server, clients=[ip_network("127.0.5.0/24")])
    query = dns.message.make_query(NAME, "A").to_wire()
    with stub.socket(source="127.0.6.1") as stranger, stub.socket(socket.SOCK_STREAM, "127.0.6.1") as caller:
        stranger.send(query)
        assert caller.recv(1) == b""
    with stub.socket(source="127.0.5.1") as client:
        client.send(query)
        assert dns.message.from_wire(client.recv(2000)).answer
    assert (stub.status()["refused_stranger"], len(server.queries)) == (2, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--listen 192.0.2.1", "192.0.2.1:53 is no loopback address: say with --clients"),
        ("--listen 0.0.0.0 --clients 192.0.2.0/24", "--listen: 0.0.0.0 is not one machine's"),
        ("--listen {server}", "is the stub's own address"),
        ("--listen {taken}", "cannot listen on .*: Address already in use"),
        ("--clients 192.0.2.1/24", "--clients: 192.0.2.1/24 has host bits set"),
        (" ".join(f"--server 127.2.1.{n}" for n in range(1, 9)), "give 1 to 8 DNS servers, not 9"),
    ],
)
def test_the_command_names_a_mistake(net, server, words, cause):
    taken = net.near.servers[0]
    given = ["stub", f"--server={server.endpoint}", f"--key-server={taken}", f"--trust={net.near.trust}"]
    with pytest.raises(UserError, match=cause):
        more = words.format(server=server.endpoint, taken=taken).split()
        CliRunner().invoke(app, [*given, *more], catch_exceptions=False)


# Keeping keys, under simulated time


class FakeKeys:
    """Epochs of 100 s. `fetched` has the beginning of each key that was fetched."""

    def __init__(self):
        self.held, self.fetched, self.up = {}, [], True

    def cached(self, _, at):
        return self.held.get(at // 100)

    def get(self, wanted, at):
        self._reach()
        if not self.cached(wanted, at):
            self.fetched.append(begin := at // 100 * 100)
            self.held[at // 100] = Grant(None, Epoch(begin, begin + 100), 1, 2, None)
        return self.cached(wanted, at)

    prefetch = get

    def refetch(self, wanted):
        self._reach()
        self.held.clear()
        return self.get(wanted, keys_module.time.time())

    def _reach(self):
        if not self.up:
            raise UnreachableError("down")


@pytest.fixture
def kept(monkeypatch, net, server):
    """`at(second)` lets the keeper go round at that time, at least once from start to end."""
    state = SimpleNamespace(now=10, rounds=0, client=FakeKeys())
    state.keys = ServerKeys(state.client, server.endpoint.address)
    monkeypatch.setattr(keys_module, "time", SimpleNamespace(time=lambda: state.now))
    monkeypatch.setattr(keys_module, "CHECK_SECONDS", 0.001)
    renew = state.keys._renew

    async def counted():
        state.rounds += 1
        await renew()

    def at(second):
        state.now = second
        enough = state.rounds + 2
        eventually(lambda: state.rounds >= enough)

    async def begin(stack):
        stack.callback(asyncio.create_task(state.keys.keep()).cancel)

    state.keys._renew, state.at = counted, at
    with on_loop(net.world, begin):
        yield state


def test_the_next_key_is_fetched_while_no_query_comes(kept, net):
    kept.at(49)
    assert kept.client.fetched == [0]
    kept.at(50)
    assert kept.client.fetched == [0, 100]
    kept.client.up = False
    kept.at(100)
    assert net.world.call(kept.keys.current())[0].validity == (100, 200)


def test_a_doubted_key_is_replaced_but_never_just_lost(kept):
    kept.at(10)
    kept.client.up = False
    kept.keys.doubt()
    kept.at(11)
    assert (kept.keys.held(11) is not None, kept.client.fetched) == (True, [0])
    kept.client.up = True
    kept.keys.doubt()
    kept.at(12)
    assert kept.client.fetched == [0, 0]


def test_a_failure_that_is_over_does_not_fail_a_later_query(server, monkeypatch):
    client, clock = FakeKeys(), SimpleNamespace(time=lambda: 10)
    monkeypatch.setattr(keys_module, "time", clock)
    keys, client.up = ServerKeys(client, server.endpoint.address), False
    with pytest.raises(UnreachableError):
        asyncio.run(keys.current())
    client.up = True
    client.get(None, 10)  # for another user of the same client
    assert asyncio.run(keys.current())[0].validity == (0, 100)
    clock.time = lambda: 110
    assert asyncio.run(keys.current())[0].validity == (100, 200)


def test_keys_come_back_with_their_server(kept, net, caplog):
    kept.at(10)
    kept.client.up = False
    kept.at(110)
    with pytest.raises(UnreachableError):
        net.world.call(kept.keys.current())
    kept.client.up = True
    eventually(lambda: kept.keys.held(110))
    assert caplog.text.count("cannot fetch the key for 127.2.0.53: down") == 1
