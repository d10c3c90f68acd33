"""The client's cache, and which servers it believes."""

import shutil
import time
from ipaddress import ip_network

import pytest

from key_server.parties import ALICE, BOB, TO_BOB, alices_key
from passgate.control.piskes import listener, service
from passgate.keyfiles import read_ed25519_key
from passgate.piskes import authority
from passgate.piskes.certificates import Trust
from passgate.piskes.client import KeyClient, UnreachableError, Wanted
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import DNS
from passgate.wire.piskes.resources import Resources
from support.keyservers import counted, eventually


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
