"""First-level keys from the values that Passport exchanges over BGP."""

import hashlib
import hmac
import struct
import weakref
from dataclasses import replace
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from control.feed import Tables, announcement, attribute, private
from passgate.control.piskes.passport import PassportKeys
from passgate.control.state import Identity
from passgate.piskes.client import Wanted
from passgate.piskes.delegation import Delegation
from passgate.wire.piskes.dns import sign_query
from passgate.wire.piskes.hierarchy import DNS, HOSTS
from support.engines import ENGINES, engine_or_skip
from support.keyservers import Clock, KeyServers, counted, eventually
from support.workbench import running, write_capture

A, B, NOW = 64501, 64502, 1_700_000_000
ALICE, BOB = ip_address("127.0.0.1"), ip_address("127.2.0.9")


def side(identity, peer, *prefixes):
    updates = [announcement(prefix, [7, peer.asn], peer) for prefix in prefixes]
    tables = Tables(identity).session(*updates, announcement("127.7.0.0/16", [7]))
    return PassportKeys([peer.asn, 64999], tables.keys, tables.routes, lambda: True)


def at_a(peer=None, *prefixes):
    return side(Identity(A, 1, 0, 0, private(1)), peer or attribute(B, 2), "127.2.0.0/16", *prefixes)


def at_b(identity=None, *prefixes):
    return side(identity or Identity(B, 1, 0, 0, private(2)), attribute(A, 1), "127.0.0.0/16", *prefixes)


def test_the_key_is_as_documented_and_not_passports_own():
    level1 = at_a().level1(DNS, B, A, NOW)
    ours, theirs = private(1).public.raw, private(2).public.raw
    shared = X25519PrivateKey.from_private_bytes(private(1).raw).exchange(
        X25519PublicKey.from_public_bytes(theirs)
    )
    root = HKDF(SHA256(), 16, b"passgate piskes v1", struct.pack("!II", B, A) + theirs + ours).derive(shared)
    assert level1.key.raw == hmac.digest(root, struct.pack("!HII", DNS, *level1.epoch), hashlib.sha256)[:16]
    assert level1.validity.covers(NOW) and level1.epoch.end - level1.epoch.begin == 600


def test_both_sides_agree_and_every_key_differs():
    cases = [(p, *pair, time) for p in (DNS, HOSTS) for pair in ((A, B), (B, A)) for time in (NOW, NOW + 600)]
    assert [at_a().level1(*it) for it in cases] == [at_b().level1(*it) for it in cases]
    assert len({at_a().level1(*it).key for it in cases}) == 8
    assert at_a().level1(DNS, A, 64999, NOW) is None


def test_a_re_key_changes_no_key_that_a_host_may_have():
    rekeyed = at_b(Identity(B, NOW, 1, 0, private(3), private(2)))
    unaware, aware = at_a(), at_a(attribute(B, 3, NOW, 1, old=2))
    for time in range(NOW - 600, NOW + 4000, 200):
        key = rekeyed.level1(DNS, B, A, time)
        assert key == aware.level1(DNS, B, A, time)
        if time < NOW + 1800:
            assert key == unaware.level1(DNS, B, A, time)
    assert key != unaware.level1(DNS, B, A, time)


def test_a_retired_private_value_is_let_go_and_its_keys_with_it():
    ring = SimpleNamespace(identity=Identity(A, 1, 0, 0, private(1)), attribute=lambda asn: attribute(B, 2))
    keys = PassportKeys([B], ring, None, lambda: True)
    before, retired = keys.level1(DNS, A, B, NOW), weakref.ref(ring.identity.new)
    ring.identity = Identity(A, 2, 1, 0, private(3))
    assert retired() is None
    assert (
        before
        != keys.level1(DNS, A, B, NOW)
        == side(ring.identity, attribute(B, 2), "127.2.0.0/16").level1(DNS, A, B, NOW)
    )


def test_hosts_and_services_get_them_with_no_common_ca_and_no_exchange(tmp_path):
    clock = Clock()
    with KeyServers(tmp_path / "a", clock) as here, KeyServers(tmp_path / "b", clock) as there:
        a, b = here.certify(A, "127.0.0.0/16"), there.certify(B, "127.2.0.0/16")
        # B also announces a part of A's addresses, and a prefix that covers them.
        greedy = at_a(None, "127.0.0.0/24", "127.0.0.0/15")
        ours = here.start(a, passport=greedy, passport_peers=[B])
        delegate = [{"address": BOB, "protocols": ["dns"]}]
        theirs = there.start(b, passport=at_b(), passport_peers=[A], delegate=delegate)
        origins = ours.own.directory.origins
        assert [origins(ip_address(f"127.{it}.0.1")) for it in (0, 1, 2, 7)] == [A, B, B, None]
        eventually(lambda: there.status(theirs).first_level_keys >= 16)
        with (
            a.client() as alice,
            b.client() as bob,
            Delegation(b.servers, b.trust, [DNS], source=BOB) as keys,
        ):
            wanted = Wanted.to_host(BOB, DNS)
            key = alice.get(wanted).key
            assert key == bob.get(replace(wanted, issuer="local", peer=ALICE, source=BOB)).key
            assert key == keys.level1(DNS, keys.origin(ALICE), clock()).host_host(DNS, BOB, ALICE)
        assert counted(ours, "fetch") == counted(theirs, "request") == {}


GUARD = """require(passgate); piskes :: PiskesState(AS 64502);
    queries :: FromDump(queries.pcap, ACTIVE false)
        -> guard :: DnsGuard(piskes, WINDOW 60s, RATE 1000, HOLD 0s)
        -> passed :: Counter -> Discard;
    guard[1] -> refused :: Counter -> Discard;"""


@pytest.mark.parametrize("name", ENGINES)
def test_a_guard_verifies_queries_under_them(name, tmp_path, monkeypatch):
    engine, clock = engine_or_skip(name), Clock()
    monkeypatch.chdir(tmp_path)
    client, server = ip_address("198.51.100.7"), ip_address("203.0.113.53")  # a guard drops loopback's
    with KeyServers(tmp_path / "a", clock) as here, KeyServers(tmp_path / "b", clock) as there:
        a, b = here.certify(A, "127.0.0.0/16", "198.51.100.0/24"), there.certify(B, "127.2.0.0/16")
        nat = [{"inside": "127.0.0.0/16", "outside": client}]
        here.start(a, passport=at_a(None, "203.0.113.0/24"), passport_peers=[B], nat=nat)
        engines = [{"socket": "control", "protocols": ["dns"]}]
        theirs = there.start(b, passport=at_b(None, "198.51.100.0/24"), passport_peers=[A], engine=engines)
        with a.client() as alice:
            now = clock() + 30  # the guard takes nothing from before its start
            from_passport = alice.get(Wanted.to_host(server, DNS), now).key
        from_the_secret = theirs.own.issue(DNS, A, now).key.host_host(DNS, server, client)
        question = bytes.fromhex("0007 0100 0001 0000 0000 0000 016100 0001 0001")
        head = (
            Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2")
            / IP(src=str(client), dst=str(server))
            / UDP(sport=5000)
        )
        queries = [
            sign_query(question, key.raw, A, int(now * 1000) + number)
            for number, key in enumerate([from_passport, from_the_secret, from_passport])
        ]
        write_capture("queries.pcap", [bytes(head / it) for it in queries])
        with running(engine, GUARD) as (_, control):
            eventually(lambda: int(control.read("piskes.key_count")) >= 4)  # two epochs, both ways
            control.write("queries.active", "true")
            eventually(lambda: sum(int(control.read(f"{it}.count")) for it in ("passed", "refused")) == 3)
            assert control.read("guard.reasons").splitlines() == ["dns_bad_mac 1", "dns_verified 2"]
