"""Hosts and services against running key servers on loopback. The servers' clock is the test's."""

import asyncio
import json
import shutil
import socket
import ssl
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest

from passgate.control.piskes import desk, fetcher, initiator, listener, service
from passgate.control.piskes.desk import Desk
from passgate.control.piskes.status import COUNTERS
from passgate.control.piskes.store import KeyStore
from passgate.errors import UserError
from passgate.keyfiles import read_ed25519_key
from passgate.piskes import authority
from passgate.piskes.certificates import Trust
from passgate.piskes.client import KeyClient, NotDeployedError, RefusedError, UnreachableError, Wanted
from passgate.piskes.delegation import Delegation
from passgate.wire.piskes.epochs import Epoch, Schedule
from passgate.wire.piskes.hierarchy import DNS, GENERIC, HOSTS, SCMP
from passgate.wire.piskes.requests import KeyRequest, encode
from passgate.wire.piskes.resources import Resources
from support.keyservers import Clock, KeyServers, counted, eventually, mutants

DAY = 86400
ALICE, EVE, BOB, SERVICE = map(ip_address, ["127.0.0.1", "127.0.0.66", "127.2.0.9", "127.2.0.53"])
TO_BOB = Wanted.to_host(BOB, DNS)
DELEGATE = [{"address": SERVICE, "protocols": ["dns"]}]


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


def level1(issuer, subject, protocol=DNS, ahead=0, length=DAY):
    """From the issuer's secret, without any server."""
    schedule = Schedule(issuer.asn, length)
    epoch = schedule.epoch(schedule.index(subject.asn, issuer.clock() + ahead))
    return issuer.credentials.secret.secret_value(protocol, epoch).level1(subject.asn)


def alices_key(world, **options):
    return level1(world.b, world.a, **options).host_host(DNS, BOB, ALICE)


def refusal(client, wanted, at=None):
    with pytest.raises(RefusedError) as caught:
        client.get(wanted, at)
    return caught.value.reason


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


def test_the_client_caches_and_renews_ahead(world):
    world.start(world.b, prefetch=[])
    server = world.start(world.a, prefetch=[])
    with world.a.client(capacity=2) as alice:
        assert alice.cached(TO_BOB) is None
        first = alice.get(TO_BOB)
        assert alice.get(TO_BOB) is first and counted(server, "host") == {"host_served": 1}
        world.clock.now = first.validity.end - 1
        assert alice.cached(TO_BOB) is first
        second = eventually(lambda: alice.cached(TO_BOB, first.validity.end))
        assert (second.validity.begin, second.key) == (first.validity.end, alices_key(world, ahead=1))
        for peer in BOB + 1, BOB + 2:
            alice.get(Wanted.to_host(peer, DNS))
        assert alice.cached(TO_BOB) is None


def test_a_key_that_is_fetched_again_is_lost_only_for_another(world):
    issuer, server = world.start(world.b, prefetch=[]), world.start(world.a, prefetch=[])
    with world.a.client() as alice:
        first = alice.get(TO_BOB)
        alice.get(TO_BOB, first.validity.end)
        second = alice.refetch(TO_BOB)
        assert second is not first and alice.cached(TO_BOB, first.validity.end) is None
        world.stop(issuer)
        world.stop(server)
        world.start(world.a, prefetch=[])  # it answers, and has no first-level key
        with pytest.raises(UnreachableError, match="no key server of AS 64502 answers"):
            alice.refetch(TO_BOB)
        assert alice.cached(TO_BOB) is second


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


def test_keys_survive_a_restart(world, tmp_path):
    issuer, state = world.start(world.b), tmp_path / "state"
    server = world.start(world.a, state=state)
    eventually(lambda: world.status(server).first_level_keys >= 4)
    world.stop(server)
    world.stop(issuer)
    assert (state / "piskes-keys.json").stat().st_mode & 0o777 == 0o600
    world.start(world.a, state=state)
    with world.a.client() as alice:
        assert alice.get(TO_BOB).key == alices_key(world)


def test_the_first_version_of_the_file_opens():
    store = KeyStore()
    store.load(Path(__file__).with_name("data"), 64501)
    begin = 1700000000 + Schedule(64502, 1000).offset(64501)
    assert store.find(DNS, 64502, 64501, begin, bytes(range(1, 33))).key.raw == bytes(range(16))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', "newer Passgate"),
        ("]]}", "", "not JSON"),
        ("64501", "7", "belongs to AS 7"),
        ("1700001000", "1700000000", "empty epoch"),
        ("0e0f", "", "damaged"),
    ],
)
def test_a_bad_state_file_is_named_and_left(world, tmp_path, old, new, cause):
    text = (Path(__file__).parent / "data/piskes-keys.json").read_text().replace(old, new)
    (tmp_path / "piskes-keys.json").write_text(text)
    with pytest.raises(UserError, match=f"piskes-keys.json: .*{cause}") as caught:
        world.make(world.a, state=tmp_path)
    assert "08090a0b" not in str(caught.value)
    assert (tmp_path / "piskes-keys.json").read_text() == text


def test_an_expired_certificate_ends_an_ases_keys_until_it_is_renewed(world):
    b, now = world.b, int(world.clock())
    authority.issue(world.ca, b.folder, b.asn, b.prefixes, b.servers, Epoch(now - 100, now + 100))
    issuer, server = world.start(b), world.start(world.a)
    assert "expires on" in world.status(issuer).problems[0]
    with world.a.client() as alice:
        alice.get(TO_BOB)
        alice.forget(TO_BOB)
        world.clock.now += 100
        assert refusal(alice, TO_BOB) == "certificate_expired"
        eventually(lambda: world.status(server).certificates_lapsed == 1)
        assert server.own.directory.origins(BOB) is None
        assert refusal(alice, TO_BOB) == "certificate_expired"
        assert "expired on" in world.status(issuer).problems[0]
        authority.issue(world.ca, b.folder, b.asn, b.prefixes, b.servers)
        eventually(lambda: not world.status(server).certificates_lapsed and not world.status(issuer).problems)
        assert alice.get(TO_BOB).key == alices_key(world)


def test_a_new_key_and_secret_replace_what_others_hold(world):
    b = world.b
    issuer, server = world.start(b, prefetch=[]), world.start(world.a, prefetch=[])
    with world.a.client() as alice:
        before = alice.get(TO_BOB).key
        world.stop(issuer)
        (b.folder / "as.key").unlink()
        (b.folder / "master.secret").unlink()
        public = authority.issue(world.ca, b.folder, b.asn, b.prefixes, b.servers).public
        world.start(b, prefetch=[])
        eventually(lambda: server.own.directory.certificates[b.asn].public == public)
        world.clock.now += 1
        alice.forget(TO_BOB)
        assert alice.get(TO_BOB).key == alices_key(world) != before


def test_a_host_refuses_an_expired_or_foreign_server(world, tmp_path):
    a, now = world.a, int(time.time())  # TLS goes by the real clock
    authority.issue(world.ca, a.folder, a.asn, a.prefixes, a.servers, Epoch(now - 100, now - 50))
    world.start(a)
    authority.create_ca(tmp_path / "other")
    for trust, cause in (
        (a.trust, "certificate has expired"),
        (tmp_path / "other/ca.pem", "unable to get local issuer"),
    ):
        with KeyClient(a.servers, trust, timeout=20) as alice, pytest.raises(UnreachableError, match=cause):
            alice.get(TO_BOB)


def test_a_ca_cannot_pass_for_a_server_outside_its_resources(world, tmp_path, monkeypatch):
    a, other = world.a, tmp_path / "other"
    held = Resources.of([(64666, 64666)], [ip_network("127.66.0.0/16")])
    authority.create_ca(other, held.numbers, held.prefixes())
    trust = tmp_path / "both.pem"
    trust.write_text(a.trust.read_text() + (other / "ca.pem").read_text())
    # Its resources are the CA's own, and only the names of its servers are not.
    ca, key = Trust.load(other / "ca.pem").anchors[0].certificate, read_ed25519_key(a.folder / "as.key")
    text = authority.sign(ca, read_ed25519_key(other / "ca.key"), key, held, a.servers, authority.for_days(1))
    (other / "as.pem").write_bytes(text)
    shutil.copy(a.folder / "as.key", other)
    monkeypatch.setattr(service, "tls_context", lambda _: listener.tls_context(other))
    world.start(a, prefetch=[])
    with KeyClient(a.servers, trust, timeout=20) as alice:
        with pytest.raises(UnreachableError, match=r"its certificate: its key server .* is outside its"):
            alice.who_am_i()
        genuine = a.credentials.certificate
        monkeypatch.setattr(Trust, "judge", lambda *_: genuine)
        assert alice.who_am_i() == (ALICE, 64501)


def test_all_is_well_again_when_a_wrong_clock_is_set_back(world):
    world.start(world.b, prefetch=[])
    server = world.start(world.a, prefetch=[])
    world.clock.now += 400 * DAY
    eventually(lambda: world.status(server).certificates_lapsed == 2)
    with world.a.client() as alice:
        newcomer = Wanted.from_host(ip_address("127.3.0.9"), DNS)
        assert refusal(alice, newcomer) == "not_deployed"
        world.certify(64503, "127.3.0.0/16")
        eventually(lambda: world.status(server).certificates_lapsed == 3)
        world.clock.now -= 400 * DAY
        eventually(lambda: world.status(server).certificates == 3)
        assert alice.get(newcomer).peer_as == 64503


def test_keys_are_fetched_ahead_after_the_clock_is_set_back(world):
    world.clock.now += 9 * DAY
    world.start(world.b, prefetch=[])
    server = world.start(world.a)
    eventually(lambda: world.status(server).first_level_keys == 4)
    world.clock.now -= 9 * DAY
    eventually(lambda: world.status(server).first_level_keys == 8)


def test_a_change_in_the_repository_works_out_no_other_certificate_again(world, monkeypatch):
    server, a, b = world.idle(world.a), world.a, world.b
    origins = server.own.directory.origins
    authority.issue(world.ca, b.folder, b.asn, b.prefixes, b.servers, authority.for_days(999))
    worked_out, prefixes = [], Resources.prefixes
    monkeypatch.setattr(Resources, "prefixes", lambda it: worked_out.append(it.numbers) or prefixes(it))
    world.call(server.scan())
    assert worked_out == [((b.asn, b.asn),)]
    assert (
        server.own.directory.certificates[b.asn].validity.end
        > server.own.credentials.certificate.validity.end
    )
    assert server.own.directory.origins is origins  # a renewal builds no new table
    assert [server.own.directory.origins(it) for it in (ALICE, BOB)] == [a.asn, b.asn]


def test_the_longest_prefix_decides_and_then_the_newer_certificate(world):
    now = int(time.time())
    world.certify(64400, "127.2.0.0/16", "2001:db8::/32", validity=Epoch(now, now + 9 * DAY))
    world.certify(64503, "127.2.0.8/29", "2001:db8:1::/48")
    server = world.idle(world.a)
    origins = server.own.directory.origins
    addresses = "127.2.0.9", "::ffff:127.2.0.53", "2001:db8:1::1", "2001:db8:2::1", "127.3.0.0", "7f02::"
    assert [origins(ip_address(it)) for it in addresses] == [64503, 64400, 64503, 64400, None, None]
    b = world.b
    world.clock.now += 1
    authority.issue(world.ca, b.folder, b.asn, b.prefixes, b.servers, Epoch(now + 1, now + 9 * DAY))
    world.call(server.scan())
    assert server.own.directory.origins(SERVICE) == b.asn


def test_a_server_that_stops_does_not_read_the_repository_to_its_end(world, monkeypatch):
    server, read = world.make(world.a), Trust.read
    begun, go_on, paths = threading.Event(), threading.Event(), []

    def slowly(trust, path):
        paths.append(path)
        begun.set()
        go_on.wait(20)
        return read(trust, path)

    async def stop_half_way():
        scan = asyncio.create_task(server.scan())
        await asyncio.to_thread(begun.wait, 20)
        scan.cancel()
        await asyncio.wait([scan])
        go_on.set()

    monkeypatch.setattr(Trust, "read", slowly)
    asyncio.run(stop_half_way())  # which waits for the thread
    assert len(paths) == 1


def test_bad_certificates_in_the_repository_are_counted_once_and_ignored(world):
    (world.repository / "junk.pem").write_text("junk")
    shutil.copy(Path(__file__).parent / "data/openssl-as.pem", world.repository)
    server = world.idle(world.a)
    world.call(server.scan())
    assert counted(server) == {"certificate_malformed": 1, "certificate_untrusted": 1}
    assert server.own.directory.certificates.keys() == {64501, 64502}
    (world.repository / "AS64502.pem").unlink()
    world.call(server.scan())
    assert server.own.directory.origins(BOB) is None


def test_a_service_gets_only_the_protocols_that_are_delegated_to_it(world, tmp_path):
    b, token = world.b, tmp_path / "token"
    token.write_text("a" * 32 + "\n")
    token.chmod(0o600)
    server = world.start(b, delegate=[DELEGATE[0] | {"token_file": token}])
    for protocol, source, shown in [
        (HOSTS, SERVICE, "a" * 32),
        (DNS, BOB, "a" * 32),
        (DNS, SERVICE, None),
        (DNS, SERVICE, "é"),
    ]:
        with pytest.raises(RefusedError, match="not_delegated"):
            Delegation(b.servers, b.trust, [protocol], source=source, token=shown).refresh()
    assert counted(server, "host") == {"host_not_delegated": 4}
    with Delegation(b.servers, b.trust, [DNS], source=SERVICE, token="a" * 32) as keys:
        world.stop(server)
        for ahead in -5, 0, DAY:
            assert keys.level1(DNS, 64501, world.clock() + ahead) == level1(b, world.a, ahead=ahead)
        assert keys.level1(DNS, 64501, world.clock() + 3 * DAY) is None
        assert keys.level1(HOSTS, 64501, world.clock()) is None


def test_long_lists_come_in_pages_and_later_only_the_news(world, monkeypatch):
    monkeypatch.setattr(desk, "PAGE", 1)
    others = [world.a, world.certify(64503, "127.3.0.0/16", "2001:db8::/32")]
    for it in others:
        world.start(it, prefetch=[])
    server = world.start(world.b, prefetch=[], delegate=DELEGATE)
    keys = Delegation(world.b.servers, world.b.trust, [DNS], source=SERVICE, clock=world.clock)
    keys.refresh({DNS: [64501, 64503, 64999]})
    assert list(keys.origin.claims.values()) == [64501, 64502, 64503, 64503]
    for restarted in False, True:
        eventually(lambda: keys.refresh() or all(keys.fetched(DNS, it.asn, world.clock()) for it in others))
        assert [keys.fetched(DNS, it.asn, world.clock()) for it in others] == [
            level1(it, world.b) for it in others
        ]
        if not restarted:
            assert {64501, 64503} == {key.issuer for _, key in keys.take_news().keys}
            world.stop(server)
            server = world.start(world.b, prefetch=[], delegate=DELEGATE)
    assert not keys.take_news().secrets


def connect(certified, stack, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.maximum_version = version
    context.load_verify_locations(certified.trust)
    address, port = certified.servers[0]
    plain = stack.enter_context(socket.create_connection((str(address), port), 20))
    link = stack.enter_context(context.wrap_socket(plain, server_hostname=str(address)))
    return stack.enter_context(link.makefile("rwb"))


def say(stream, line):
    stream.write(line)
    stream.flush()
    return json.loads(stream.readline())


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


def test_a_server_listens_only_where_its_certificate_says(world):
    with pytest.raises(UserError, match=r"`listen` has 127\.0\.1\.3:61255"):
        world.make(world.a, listen=["127.0.1.3"])
    with pytest.raises(UserError, match="absent: No such file"):
        world.make(world.a, repository=world.directory / "absent")
