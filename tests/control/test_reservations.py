"""Reservations between simulated controllers. The mesh fails a test that would get a packet dropped."""

import random
from dataclasses import replace
from ipaddress import ip_address, ip_network

import pytest

from control.feed import announcement, private, withdrawal
from control.mesh import DECLARED, LIMIT, config, line
from passgate.control.reservations import carrier, epochs
from passgate.control.reservations.courier import Courier
from passgate.control.reservations.paths import Paths, Router
from passgate.control.reservations.service import Reservations
from passgate.control.state import Identity
from passgate.wire.reservation import Request

ACTIVE = ("active", {"10.2.0.1": "admitted", "10.4.0.1": "admitted"})


def started(**settings):
    mesh, a, b, d = line(**settings)
    mesh.run(4)
    return mesh, a, b, d


def verifies(node, sender):
    return node.held.secrets[sender.held.send] == sender.secret


def test_the_secret_reaches_each_upgraded_as_and_only_the_owner_stamps():
    mesh, a, b, d = started()
    assert a.states() == ACTIVE
    assert (a.held.rate, a.held.burst, a.held.send) == (500_000, 6250, 0)
    assert b.held == d.held == replace(a.held, send=None)
    assert b.states() == ("carried", {})
    assert not any(a.secret.raw in datagram for datagram, _, _ in mesh.log)
    for shown in (repr(a.held), a.service.status()[0].model_dump_json()):
        assert a.secret.raw.hex() not in shown and repr(a.secret.raw) not in shown


def test_refreshes_keep_it_and_it_expires_with_its_declaration():
    mesh, a, b, _ = started()
    mesh.run(20)
    assert (a.states(), a.counters["secrets_used"], b.counters["reservations_expired"]) == (ACTIVE, 1, 0)
    a.restart_controller(config(1))
    mesh.run(5.5)
    assert (a.held, b.held is None) == (None, False)
    mesh.run(3)
    assert (b.held, b.counters["reservations_expired"]) == (None, 1)


def test_an_open_reservation_has_no_secret():
    _, a, b, d = started(declared=[DECLARED | {"open": True}], transit={"accept_open": True})
    assert a.states() == ("partial", {"10.2.0.1": "admitted", "10.4.0.1": "open_not_accepted"})
    assert b.held == a.held and b.held.open and d.held is None


@pytest.mark.parametrize(
    ("transit", "causes"),
    [
        ({}, ["admitted", "admitted"]),
        ({"capacity": 0}, ["not_accepting", "not_accepting"]),
        ({"capacity": 999_999}, ["admitted", "over_capacity"]),
        ({"per_owner": 1}, ["admitted", "too_many"]),
    ],
)
def test_admission(transit, causes):
    _, a, b, _ = started(declared=[DECLARED, DECLARED | {"source": "10.1.6.0/24"}], transit=transit)
    assert [a.states(index)[1]["10.2.0.1"] for index in (0, 1)] == causes
    assert len(b.engine) == causes.count("admitted")
    assert all(it.send == 0 for it in a.engine.values())


def test_a_source_that_changes_origin_is_refused_and_removed():
    mesh, a, b, _ = started()
    b.tables.feed(announcement("10.1.5.0/24", [9]))
    mesh.run(3)
    assert (a.states()[0], a.states()[1]["10.2.0.1"], b.held) == ("partial", "wrong_origin", None)


def test_routers_without_fpac():
    mesh, a, b, _ = line()
    b.service.has_fpac = False
    mesh.run(4)
    assert (a.states()[1]["10.2.0.1"], b.held) == ("no_fpac", None)
    mesh, a, _, _ = line()
    a.service.has_fpac = False
    mesh.run(4)
    assert (a.states()[0], a.held, mesh.log) == ("no_fpac", None, [])


def test_a_clash_of_numbers_keeps_the_later_owner_from_stamping():
    mesh, a, b, _ = started()
    other = mesh.add(1, 2, [DECLARED | {"source": "10.1.5.128/25"}])
    other.learn(2)
    other.learn(2, 3, 4)
    mesh.run(6)
    assert other.states() == ("waiting", {"10.2.0.1": "conflict", "10.4.0.1": "conflict"})
    assert other.secret is None and verifies(b, a)


def test_rekeys_by_count_and_by_time_never_interrupt_the_reservation():
    mesh, a, b, d = started(owner={"rekey_seconds": 20})
    a.sent[a.secret] = LIMIT // 2
    mesh.run(3)
    assert a.counters["secrets_used"] == 1
    a.sent[a.secret] += 1
    for used, steps in [(2, 50), (3, 200)]:
        for _ in range(steps):
            mesh.run(0.1)
            assert verifies(b, a) and verifies(d, a)
        assert (a.counters["secrets_used"], a.held.send) == (used, (used - 1) % 2)
    assert b.held.secrets == (a.secret, None)


def test_a_silent_hop_holds_up_the_switch_and_is_retried_with_back_off():
    mesh, a, b, d = started(owner={"rekey_seconds": 5})
    first, d.running, mesh.log = a.secret, False, []
    mesh.run(30)
    assert a.states() == ("partial", {"10.2.0.1": "admitted", "10.4.0.1": "silent"})
    assert a.secret == first and verifies(b, a)
    assert 15 <= sum(destination == d.address for _, _, destination in mesh.log) <= 22
    d.running = True
    mesh.run(3)
    assert a.states() == ACTIVE and a.secret != first


@pytest.mark.parametrize("restart", ["restart_controller", "restart_engine"])
@pytest.mark.parametrize("who", [0, 1])
def test_any_restart_ends_in_a_fresh_secret(who, restart):
    mesh, a, b, _ = started()
    first = a.secret
    getattr([a, b][who], restart)()
    mesh.run(0.1)
    assert a.secret == [None, first][who]
    if (who, restart) == (1, "restart_engine"):
        assert verifies(b, a)
    mesh.run(5)
    assert a.states() == ACTIVE and a.secret != first and verifies(b, a)


def test_the_audit_sees_each_rule_being_broken(monkeypatch):
    mesh, a, _, _ = started()
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="replayed"):
        patch.setattr(epochs.Epochs, "retire", lambda *_, **__: None)
        a.restart_engine()
        mesh.run(1)

    mesh, a, _, d = started()
    advance = epochs.Epochs.advance
    monkeypatch.setattr(
        epochs.Epochs, "advance", lambda self, senders, _, now: advance(self, senders, True, now)
    )
    d.running = False
    a.restart_controller()
    with pytest.raises(AssertionError, match="forged"):
        mesh.run(4)


def test_it_follows_the_path():
    mesh, a, b, _ = started()
    e = mesh.add(5)
    e.learn(1)
    a.learn(5)
    a.learn(5, 4)
    mesh.run(1)
    assert a.states() == ("active", {"10.5.0.1": "admitted", "10.4.0.1": "admitted"})
    assert verifies(e, a) and b.held is None
    a.tables.feed(withdrawal("10.4.0.0/16"))
    mesh.run(1)
    assert (a.states(), e.held) == (("no_route", {"10.4.0.1": "leaving"}), None)
    mesh.run(8)  # its address is no longer known to be its own, so no answer counts
    assert a.states() == ("no_route", {})


def restarted_on_another_path(reachable):
    """AS 2 leaves the path while the owner is down, and still holds its secret. The path may come back."""
    mesh, a, b, _ = started()
    mesh.add(5).learn(1)
    a.learn(5)
    a.learn(5, 4)
    mesh.loses = lambda _, destination: destination == b.address and not reachable
    a.restart_controller()
    return mesh, a, b


@pytest.mark.parametrize("reachable", [True, False])
def test_a_restarted_owner_stamps_only_once_its_former_hops_have_let_go(reachable):
    mesh, a, b = restarted_on_another_path(reachable)
    mesh.run(4)
    assert (a.secret is not None, b.held is None) == (reachable, reachable)
    mesh.run(5)
    assert (a.states(), b.held) == (("active", {"10.5.0.1": "admitted", "10.4.0.1": "admitted"}), None)


def test_an_owner_that_forgot_its_hops_would_have_its_packets_dropped(monkeypatch):
    monkeypatch.setattr(Reservations, "inherit", lambda *_: None)
    mesh, _, _ = restarted_on_another_path(reachable=False)
    with pytest.raises(AssertionError, match="forged"):
        mesh.run(4)


def test_it_follows_a_peers_new_key():
    mesh, a, b, _ = started()
    b.tables.keys.identity = Identity(2, 2, 0, 0, private(99))
    mesh.run(10)
    assert b.held is None and b.counters["messages_forged"]
    a.learn(2, value=99, serial=2)
    mesh.run(3)
    assert a.states() == ACTIVE and verifies(b, a)


def with_siblings(**owner):
    """AS 1's second router has its own path, through AS 5. AS 2 has a second router too."""
    mesh, a, b, d = line(owner={"siblings": ["10.1.0.2"]} | owner, transit={"siblings": ["10.2.0.2"]})
    a2, b2, e = mesh.add(1, 2, siblings=["10.1.0.1"], capacity=0), mesh.add(2, 2), mesh.add(5)
    for node, path in [(a, [5]), (a2, [5]), (a2, [5, 4]), (b2, [1]), (e, [1])]:
        node.learn(*path)
    mesh.run(5)
    return mesh, a, a2, [b, b2, d, e]


def test_every_router_of_every_as_gets_it_and_senders_get_tags():
    mesh, a, a2, verifiers = with_siblings()
    assert (a.states()[0], len(a.states()[1])) == ("active", 5)
    assert (a.held.senders, a.held.tag) == (2, 0) and a2.held == replace(a.held, tag=1)
    assert all(node.held == replace(a.held, send=None) for node in verifiers)
    a2.sent[a2.secret] = LIMIT
    mesh.run(4)
    assert a.counters["secrets_used"] == 2 and a2.secret == a.secret


def test_a_sibling_whose_lease_ran_out_does_not_count_from_zero_again():
    mesh, a, a2, _ = with_siblings()
    first = a.secret
    mesh.loses = lambda _, destination: destination == a2.address
    mesh.run(9)
    assert a2.held is None
    mesh.loses = lambda *_: False
    mesh.run(6)
    assert a2.secret == a.secret != first


@pytest.mark.parametrize("seed", range(3))
def test_loss_and_restarts_in_any_order_drop_nothing(seed):
    mesh, a, a2, verifiers = with_siblings(rekey_seconds=2)
    chance = random.Random(seed)
    mesh.loses = lambda *_: chance.random() < 0.2
    for _ in range(30):
        node = chance.choice([a, a, a2, a2, *verifiers])
        chance.choice([node.restart_controller, node.restart_engine])()
        mesh.run(chance.uniform(0.1, 6))
    mesh.loses = lambda *_: False
    mesh.run(12)
    assert a.counters["secrets_used"] > 5
    assert all(verifies(node, sender) for node in verifiers for sender in (a, a2))


def deliver(mesh, node, datagram, source):
    """What a datagram causes: the counters that moved. The table must stay as it is."""
    before, table = node.counters.copy(), node.service.table()
    node.service.receive(datagram, source, node.address, mesh.now)
    assert node.service.table() == table
    node.service.tick(mesh.now)
    return dict(node.counters - before)


def test_bad_messages_change_nothing_and_get_no_answer():
    mesh, a, b, d = started()
    *_, request = (it[0] for it in mesh.log if it[1:] == (a.address, b.address))
    *_, answer = (it[0] for it in mesh.log if it[1:] == (b.address, a.address))
    assert deliver(mesh, b, request, a.address) == {"messages_replayed": 1}
    assert deliver(mesh, a, answer, b.address) == {"messages_replayed": 1}
    assert deliver(mesh, b, request.ljust(513), a.address) == {"messages_oversized": 1}
    assert deliver(mesh, b, request[:44], a.address) == {"messages_malformed": 1}
    assert deliver(mesh, b, request, ip_address("10.1.0.2")) == {"messages_forged": 1}
    assert deliver(mesh, b, request, ip_address("10.9.0.1")) == {"messages_no_key": 1}
    assert deliver(mesh, d, request, a.address) == {"messages_no_key": 1}
    assert deliver(mesh, a, request, b.address) == {"messages_no_key": 1}
    reflected = request[:8] + request[12:16] + request[8:12] + request[16:]
    assert deliver(mesh, a, reflected, b.address) == {"messages_forged": 1}
    for index in range(len(request)):
        tampered = request[:index] + bytes([request[index] ^ 1]) + request[index + 1 :]
        (counter,) = deliver(mesh, b, tampered, a.address)
        assert counter in ("messages_malformed", "messages_no_key", "messages_forged")


def test_a_replay_after_a_restart_gets_only_a_shorter_challenge():
    mesh, a, b, _ = started()
    requests = [it[0] for it in mesh.log if it[1:] == (a.address, b.address)]
    b.restart_controller()
    assert deliver(mesh, b, requests[-1], a.address) == {"messages_early": 1}
    b.step(mesh.now)
    for request in requests:
        assert deliver(mesh, b, request, a.address) == {"messages_stale": 1, "messages_sent": 1}
        assert len(mesh.log[-1][0]) < len(request)
    assert b.service.table() == {}


def test_without_the_freshness_check_a_replay_would_remove_the_reservation(monkeypatch):
    mesh, a, b, _ = started()
    release = next(it for it in mesh.log if it[1:] == (a.address, b.address))
    monkeypatch.setattr(carrier.Carrier, "_is_new", lambda *_: True)
    b.service.receive(*release, mesh.now)
    assert b.service.table() == {}


def test_a_peer_cannot_make_us_stamp_take_anothers_name_or_fill_our_memory():
    mesh, a, b, d = started()
    b.learn(3, 4)
    d.learn(3, 2)
    courier = Courier(d.tables.keys, Paths(d.tables.keys, d.tables.rib.routes, []), mesh.post, d.counters)

    def ask(host, reservation, release=False):
        request = Request(b.service._carrier._challenge, 1, 5000, reservation, release)
        courier.ask(ip_address(f"10.4.0.{host}"), Router(2, b.address), request)
        b.service.receive(*mesh.queue.pop(), mesh.now)

    held = b.service.table()
    ask(1, replace(b.held, rate=1000))
    ask(2, b.held, release=True)
    ask(3, replace(b.held, number=8))
    assert (b.service.table(), b.counters["reservations_refused"]) == (held, 2)
    ask(4, replace(a.held, source=ip_network("10.4.5.0/24")))
    assert [it.send for it in b.service.table().values()] == [None, None]
    for host in range(5, carrier.MAX_ROUTERS_PER_AS + 2):
        ask(host, b.held, release=True)
    assert b.counters["messages_too_many_routers"] == 1


def test_many_routers_and_a_backlog_of_requests_have_limits(monkeypatch):
    mesh, _, b, d = started()
    b.learn(3, 4)
    d.learn(3, 2)
    courier = Courier(d.tables.keys, Paths(d.tables.keys, d.tables.rib.routes, []), mesh.post, d.counters)
    held = b.service._carrier

    monkeypatch.setattr(carrier, "MAX_ROUTERS", 5)
    monkeypatch.setattr(carrier, "MAX_UNANSWERED", 20)
    for host in range(1, 41):
        request = Request(held._challenge, 1, 5000, b.held, True)
        courier.ask(ip_address(f"10.4.0.{host}"), Router(2, b.address), request)
        b.service.receive(*mesh.queue.pop(), mesh.now)
    assert sum(map(len, held._sequences.values())) <= 5
    assert (len(held._unanswered), b.counters["messages_busy"] > 0) == (20, True)
