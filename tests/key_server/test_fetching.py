"""First-level keys from other ASes: ahead of time, and past servers that are away."""

import socket

import pytest

from key_server.parties import BOB, DAY, TO_BOB, alices_key
from passgate.control.piskes import initiator
from passgate.piskes.client import UnreachableError, Wanted
from passgate.wire.piskes.hierarchy import HOSTS
from support.keyservers import counted, eventually


def test_keys_are_fetched_ahead_and_outlast_the_issuers_servers(world):
    issuer = world.start(world.b, prefetch=[])
    server = world.start(world.a)
    eventually(lambda: world.status(server).first_level_keys == 4)
    world.clock.now += DAY / 2
    eventually(lambda: world.status(server).first_level_keys == 8)
    assert counted(issuer) == {"request_served": 8}
    assert issuer.responder._budgets.keys() == {64501}  # the later ones had tickets
    world.stop(issuer)
    world.clock.now += DAY / 2
    with world.a.client() as alice:
        assert alice.get(TO_BOB).key == alices_key(world)
    assert counted(server, "fetch") == {"fetch_ahead": 8}
    eventually(lambda: world.status(server).first_level_keys == 4)


def test_hosts_and_ases_fail_over_to_a_second_server(world):
    a, b = world.a, world.b
    world.start(b, listen=b.servers[1:], prefetch=[])
    first, second = (world.start(a, listen=[it], prefetch=[]) for it in a.servers)
    assert world.status(first).secret_fingerprint == world.status(second).secret_fingerprint
    with a.client() as alice:
        assert alice.get(TO_BOB).key == alices_key(world)
        world.stop(first)
        alice.forget(TO_BOB)
        assert alice.get(TO_BOB).key == alices_key(world)
        assert counted(first, "host") == counted(second, "host") == {"host_served": 1}
        world.stop(second)
        with pytest.raises(UnreachableError, match=r"127\.0\.1\.2.*127\.0\.1\.1"):
            alice.get(Wanted.to_host(BOB, HOSTS))


def test_a_silent_server_is_passed_over(world, monkeypatch):
    monkeypatch.setattr(initiator, "STAGGER_SECONDS", 0.05)
    monkeypatch.setattr(initiator, "LINGER_SECONDS", 15)
    with socket.socket(type=socket.SOCK_DGRAM) as silent, world.a.client() as alice:
        silent.bind((str(world.b.servers[0].address), world.b.servers[0].port))
        world.start(world.b, listen=world.b.servers[1:], prefetch=[])
        world.start(world.a, prefetch=[])
        assert alice.get(TO_BOB).key == alices_key(world)
        assert len(silent.recv(999)) == 168


def test_an_as_that_is_away_is_reported_and_tried_again(world):
    server = world.start(world.a)
    with (
        world.a.client() as alice,
        pytest.raises(UnreachableError, match="no key server of AS 64502 answers"),
    ):
        alice.get(TO_BOB)
    assert world.status(server).unreachable == [64502]
    world.start(world.b)

    def mended():
        world.clock.now += 1
        return world.status(server).first_level_keys >= 4

    eventually(mended)
    assert world.status(server).unreachable == []


def test_keys_are_fetched_ahead_after_the_clock_is_set_back(world):
    world.clock.now += 9 * DAY
    world.start(world.b, prefetch=[])
    server = world.start(world.a)
    eventually(lambda: world.status(server).first_level_keys == 4)
    world.clock.now -= 9 * DAY
    eventually(lambda: world.status(server).first_level_keys == 8)
