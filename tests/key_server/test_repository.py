"""Certificates that come, change and lapse while a server runs."""

import asyncio
import shutil
import threading
import time
from ipaddress import ip_address

import pytest

from key_server.parties import ALICE, BOB, DATA, DAY, SERVICE, TO_BOB, alices_key, refusal
from passgate.control.piskes import repository
from passgate.errors import UserError
from passgate.piskes import authority
from passgate.piskes.certificates import Trust
from passgate.piskes.client import Wanted
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import DNS
from passgate.wire.piskes.resources import Resources
from support.keyservers import counted, eventually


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
    shutil.copy(DATA / "openssl-as.pem", world.repository)
    server = world.idle(world.a)
    world.call(server.scan())
    assert counted(server) == {"certificate_malformed": 1, "certificate_untrusted": 1}
    assert server.own.directory.certificates.keys() == {64501, 64502}
    (world.repository / "AS64502.pem").unlink()
    world.call(server.scan())
    assert server.own.directory.origins(BOB) is None


def test_a_server_listens_only_where_its_certificate_says(world):
    with pytest.raises(UserError, match=r"`listen` has 127\.0\.1\.3:61255"):
        world.make(world.a, listen=["127.0.1.3"])
    with pytest.raises(UserError, match="absent: No such file"):
        world.make(world.a, repository=world.directory / "absent")


@pytest.mark.parametrize(("limit", "what"), [("MAX_FILES", "certificates"), ("MAX_ORIGINS", "prefixes")])
def test_a_repository_past_its_limit_is_named_and_the_former_one_serves(world, monkeypatch, limit, what):
    monkeypatch.setattr(repository, limit, 2)
    server = world.start(world.a, prefetch=[])
    world.certify(64503, "127.3.0.0/16")
    [problem] = eventually(lambda: world.status(server).problems)
    assert problem.endswith(f" 2 {what}")
    assert server.own.directory.certificates.keys() == {64501, 64502}
