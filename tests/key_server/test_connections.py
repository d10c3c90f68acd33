"""Many connections at once."""

import socket
from contextlib import ExitStack

from key_server.parties import (
    ALICE,
    EVE,
)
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
