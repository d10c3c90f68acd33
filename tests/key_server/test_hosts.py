"""Which keys a host gets, and which it is refused."""

import json
import ssl
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_address

import pytest

from key_server.parties import (
    ALICE,
    BOB,
    DAY,
    DELEGATE,
    EVE,
    SERVICE,
    TO_BOB,
    alices_key,
    connect,
    level1,
    refusal,
    say,
)
from passgate.control.piskes.desk import Desk
from passgate.control.piskes.status import COUNTERS
from passgate.piskes.client import NotDeployedError, UnreachableError, Wanted
from passgate.piskes.delegation import Delegation
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import DNS, GENERIC, SCMP
from passgate.wire.piskes.requests import KeyRequest, encode
from support.keyservers import counted, eventually, mutants


@pytest.mark.parametrize("protocol", [SCMP, 10000])
def test_both_ends_get_every_kind_of_key(world, protocol):
    a, b = world.a, world.b
    world.start(b, prefetch=[], epoch_seconds=3600)
    world.start(a, prefetch=[])
    theirs = level1(b, a, protocol, length=3600)
    with a.client() as alice, b.client() as bob:
        grant = alice.get(Wanted.to_host(BOB, protocol))
        assert (grant.local_as, grant.peer_as, grant.host) == (64501, 64502, ALICE)
        assert grant.validity.begin % 3600 == Schedule(64502, 3600).offset(64501)
        assert grant.key == theirs.host_host(protocol, BOB, ALICE)
        assert grant.key == bob.get(Wanted.from_host(ALICE, protocol, BOB)).key
        assert grant.key == bob.get(Wanted.host_as(64501, protocol, BOB)).key.host_host(ALICE)
        assert alice.get(Wanted.as_host(BOB, protocol)).key == theirs.as_host(protocol, ALICE)
        assert alice.get(Wanted.to_host(EVE, protocol)).key == level1(a, a, protocol).host_host(
            protocol, EVE, ALICE
        )
        assert alice.who_am_i() == (ALICE, 64501)


def test_a_host_cannot_have_anothers_key(world, monkeypatch):
    world.start(world.b)
    server, stolen = world.start(world.a, prefetch=[]), replace(TO_BOB, source=EVE, host=ALICE)
    with world.a.client() as eve:
        assert refusal(eve, stolen) == "not_an_end"
        # Bob's key for all of AS 64501, and the key of our AS's routers for Bob.
        assert refusal(eve, Wanted("host-as", DNS, "peer", BOB)) == "not_an_end"
        assert refusal(eve, Wanted("as-host", DNS, "local", BOB)) == "not_an_end"
        assert counted(server, "host") == {"host_not_an_end": 3}
        assert eve.get(replace(stolen, host=EVE)).key != alices_key(world)
        monkeypatch.setattr(Desk, "_local_end", staticmethod(lambda request, *_: request.host))
        assert eve.get(stolen).key == alices_key(world)


def test_an_as_issues_no_keys_for_addresses_that_it_does_not_own(world, monkeypatch):
    server = world.start(world.a, delegate=DELEGATE)
    with world.a.client() as outsider:
        with pytest.raises(UnreachableError, match="outside its AS"):
            outsider.get(Wanted.from_host(ALICE, DNS, BOB))
        assert counted(server, "connection") == {"connection_outsider": 2}
        assert refusal(outsider, Wanted.from_host(ALICE, DNS, SERVICE)) == "not_our_address"
        monkeypatch.setattr(Desk, "_is_ours", lambda *_: True)
        assert outsider.get(Wanted.from_host(ALICE, DNS, BOB)).host == BOB


def test_keys_that_an_as_mints_for_foreign_addresses_are_worthless(world, monkeypatch):
    rogue = world.certify(64666, "127.66.0.0/16")
    minted = level1(world.b, rogue).host_host(DNS, BOB, ALICE)  # it may fetch that first-level key
    server, claim = (
        world.start(world.b, delegate=DELEGATE),
        Wanted("host-host", DNS, "local", ALICE, 64666, BOB),
    )
    with world.b.client() as bob, Delegation(world.b.servers, world.b.trust, [DNS], source=SERVICE) as keys:
        assert refusal(bob, claim) == "wrong_origin"
        assert counted(server, "host") == {"host_wrong_origin": 1}
        assert bob.get(replace(claim, peer_as=None)).key == alices_key(world) != minted
        assert keys.origin(ALICE) == 64501
        monkeypatch.setattr(Desk, "_peer_as", lambda _, request: request.peer_as)
        assert bob.get(claim).key == minted


def test_what_else_a_host_is_refused(world):
    world.start(world.b)
    server, now = world.start(world.a), world.clock()
    with world.a.client() as alice:
        for _ in range(2):  # the second answer is the client's own
            with pytest.raises(NotDeployedError, match=r"192\.0\.2\.1 is in no AS"):
                alice.get(Wanted.to_host(ip_address("192.0.2.1"), DNS))
        assert refusal(alice, Wanted.as_host(64999, DNS)) == "not_deployed"
        assert refusal(alice, Wanted.as_host(0, DNS)) == "malformed"
        assert refusal(alice, Wanted.to_host(BOB, GENERIC)) == "bad_protocol"
        for wanted in TO_BOB, Wanted.from_host(BOB, DNS):
            assert {refusal(alice, wanted, it) for it in (now - 2 * DAY, now + 3 * DAY, -1, 2**40)} == {
                "bad_time"
            }
        with pytest.raises(UnreachableError, match="IPv6 address needs a key server"):
            alice.get(Wanted.to_host(ip_address("2001:db8::1"), DNS))
    assert counted(server, "host") == {"host_not_deployed": 2, "host_bad_protocol": 1, "host_bad_time": 4}


def test_protocol_0_would_give_away_other_keys(world):
    key = level1(world.b, world.a, GENERIC)
    assert key.as_host(GENERIC, ip_address("7.0.10.1")) == key.as_host(7, ip_address("10.1.0.0"))


def test_behind_a_nat_the_key_is_for_the_public_address(world):
    inside = ip_address("127.99.0.5")
    world.start(world.b)
    world.start(world.a, nat=[{"inside": "127.99.0.0/16", "outside": ALICE}])
    with world.a.client() as client:
        for wanted in replace(TO_BOB, source=inside), replace(TO_BOB, source=inside, host=inside):
            assert (client.get(wanted).host, client.get(wanted).key) == (ALICE, alices_key(world))


def test_a_dual_stack_host_asks_over_its_peers_version(world):
    both = world.certify(64503, "127.0.0.0/24", "::1/128", "2001:db8::/32", addresses=["127.0.0.2", "::1"])
    world.start(both)
    with both.client() as client:
        hosts = [
            client.get(Wanted.to_host(ip_address(it), DNS)).host for it in ("2001:db8::9", "::ffff:127.0.0.9")
        ]
    assert hosts == [ip_address("::1"), ALICE]


def test_the_hosts_protocol_by_hand(world):
    server, now = world.start(world.a, prefetch=[]), int(world.clock())
    question = {
        "version": 1,
        "ask": "key",
        "kind": "host-host",
        "protocol": 65053,
        "time": now,
        "issuer": "local",
        "peer": "127.2.0.9",
    }
    begin, end = Schedule(64501).validity(64502, Schedule(64501).index(64502, now))
    key = level1(world.a, world.b).host_host(DNS, ALICE, BOB).raw.hex()
    with ExitStack() as stack:
        stream = connect(world.a, stack)
        assert say(stream, json.dumps(question).encode() + b"\n") == {
            "answer": "key",
            "key": key,
            "begin": begin,
            "end": end,
            "local_as": 64501,
            "peer_as": 64502,
            "host": "127.0.0.1",
        }
        for change in {"version": 2}, {"peer": None}, {"peer": None, "peer_as": 64502}, {"novel": 1}:
            assert say(stream, json.dumps(question | change).encode() + b"\n")["reason"] == "malformed"
        assert (
            say(stream, json.dumps(question | {"peer": "fe80::1%é"}).encode() + b"\n")["reason"]
            == "not_deployed"
        )
        assert say(stream, b"x" * 3000)["reason"] == "malformed"
        with pytest.raises(OSError):
            connect(world.a, stack, ssl.TLSVersion.TLSv1_2)
    eventually(lambda: server.own.counters["connection_failed"] == 1)


def test_every_mutated_request_gets_an_answer_and_none_anothers_key(world):
    server = world.idle(world.a)
    request = KeyRequest(
        kind="host-host", protocol=DNS, time=int(world.clock()), issuer="local", peer=BOB, host=ALICE
    )

    async def answers():
        return [await server.desk.answer(it, ALICE) for it in mutants(encode(request), 1500, 1)]

    assert {it.host for it in world.call(answers()) if it.answer == "key"} == {ALICE}
    assert server.own.counters.keys() == set(COUNTERS)
