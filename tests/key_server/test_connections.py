"""Many connections at once."""

import gc
import socket
import ssl
from contextlib import ExitStack

import pytest

from key_server.parties import ALICE, EVE, connect
from passgate.control.piskes import listener
from support.keyservers import eventually


def test_idle_connections_cannot_lock_hosts_out(world, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", 4)
    monkeypatch.setattr(listener, "MAX_PER_ADDRESS", 2)
    server, (address, port) = world.start(world.a), world.a.servers[0]
    with ExitStack() as stack, world.a.client() as alice:
        alice.who_am_i()
        for source in [EVE] * 5:
            stack.enter_context(socket.create_connection((str(address), port), 20, (str(source), 0)))
        eventually(lambda: server.own.counters["connection_accepted"] == 6)
        alice.who_am_i()
        assert server.own.counters["connection_accepted"] == 6  # she has kept hers
        for source in (EVE + it for it in range(1, 6)):
            stack.enter_context(socket.create_connection((str(address), port), 20, (str(source), 0)))
        eventually(lambda: server.own.counters["connection_accepted"] == 11)
        assert world.status(server).connections <= 4
        assert alice.who_am_i() == (ALICE, 64501)
        assert server.own.counters["connection_accepted"] == 12


@pytest.mark.parametrize(
    "last_words", [None, b"", b"x\n" * 8000, b"x" * 9000], ids=["plain", "mute", "deaf", "long"]
)
def test_a_connection_that_ends_frees_its_memory_without_the_collector(
    world, monkeypatch, caplog, last_words
):
    """Beside a large repository the collector runs too seldom to hold a flood's garbage down."""
    monkeypatch.setattr(listener, "MAX_PER_ADDRESS", 2)
    server, (address, port) = world.start(world.a, prefetch=[]), world.a.servers[0]

    def alive():
        return sum(isinstance(it, ssl.SSLObject) and it.server_side for it in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = alive()
        with ExitStack() as stack:
            for _ in range(6):
                if last_words is None:
                    stack.enter_context(socket.create_connection((str(address), port), 20)).send(b"\x16" * 9)
                else:
                    stream = connect(world.a, stack)
                    stream.write(last_words)
                    stream.flush()
            eventually(lambda: server.own.counters["connection_accepted"] == 6)
        eventually(lambda: not world.status(server).connections)
        eventually(lambda: alive() <= before, pause=0.1)
    finally:
        gc.enable()
    assert caplog.messages == []
