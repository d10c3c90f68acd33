"""Two certified ASes on loopback. Their key servers' clock is the test's."""

import pytest

from key_server.parties import DAY
from passgate.control.piskes import fetcher, initiator, service
from passgate.wire.piskes.epochs import Schedule
from support.keyservers import Clock, KeyServers


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "SHORTEST_REST_SECONDS", 0.02)
    monkeypatch.setattr(service, "REST_FACTOR", 0)
    monkeypatch.setattr(fetcher, "TICK_SECONDS", 0.01)
    # No attempt is repeated or given up because the machine is slow.
    monkeypatch.setattr(initiator, "STAGGER_SECONDS", 15)
    with KeyServers(tmp_path, Clock()) as made:
        made.a = made.certify(64501, "127.0.0.0/16", addresses=["127.0.1.1", "127.0.1.2"])
        made.b = made.certify(64502, "127.2.0.0/16", addresses=["127.2.0.1", "127.2.0.2"])
        # Early in the life of B's key for A, so that nothing is fetched ahead until a test says so.
        made.clock.now = Schedule(64502).validity(64501, int(made.clock() // DAY)).end + 100
        yield made
