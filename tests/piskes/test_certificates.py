"""AS certificates and the lab's CA, against OpenSSL's own RFC 3779 code."""

import base64
import itertools
import random
import subprocess
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.keyfiles import read_ed25519_key
from passgate.piskes import authority
from passgate.piskes.certificates import ADDRESSES, NUMBERS, CertificateError, Trust
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes.requests import Endpoint
from passgate.wire.piskes.resources import Resources
from support.keyservers import mutants

DATA = Path(__file__).with_name("data")


@pytest.fixture
def ca(tmp_path):
    authority.create_ca(tmp_path / "ca", [(64496, 64511)], map(ip_network, ["10.0.0.0/8", "2001:db8::/32"]))
    return tmp_path / "ca"


def issue(ca, asn=64500, prefixes=("10.1.0.0/16",), servers=("10.1.0.1",)):
    authority.issue(ca, ca.with_name("as"), asn, prefixes, servers)
    return ca.with_name("as")


def signed_anyway(ca, numbers, prefix, server):
    resources = Resources.of([numbers], [ip_network(prefix)])
    [anchor], key = Trust.load(ca / "ca.pem").anchors, Ed25519PrivateKey.generate()
    arguments = key, resources, [Endpoint.parse(server)], authority.for_days(1)
    (ca / "claim.pem").write_bytes(
        authority.sign(anchor.certificate, read_ed25519_key(ca / "ca.key"), *arguments)
    )
    return ca / "claim.pem"


def openssl(*words):
    done = subprocess.run(["openssl", *words], capture_output=True, text=True)
    return done.stdout + done.stderr


def openssl_verdict(ca, certificate):
    return openssl("verify", "-x509_strict", "-CAfile", ca / "ca.pem", certificate)


def extensions(name):
    found = x509.load_pem_x509_certificate((DATA / name).read_bytes()).extensions
    return tuple(found.get_extension_for_oid(oid).value.value for oid in (NUMBERS, ADDRESSES))


def test_we_read_what_openssl_writes():
    trust = Trust.load(DATA / "openssl-ca.pem")
    certificate = trust.read(DATA / "openssl-as.pem")
    assert certificate.asn == 64500
    assert list(map(str, certificate.resources.prefixes())) == [
        "192.0.2.0/24",
        "198.51.100.0/25",
        "198.51.100.128/26",
        "2001:db8:1::/48",
    ]
    assert list(map(str, certificate.servers)) == ["192.0.2.1:61255", "[2001:db8:1::1]:4000"]
    assert trust.anchors[0].resources.numbers == ((64496, 64511), (4200000000, 4200000000))
    assert trust.anchors[0].resources.ipv4 == ((0, 2**32 - 1),)


def test_openssl_reads_what_we_write(ca):
    prefixes = ["2001:db8:1::/48", "10.1.0.0/16", "10.2.0.0/17", "10.1.7.0/24", "10.9.9.9/32"]
    certificate = issue(ca, prefixes=prefixes, servers=["10.1.0.1", "[2001:db8:1::1]:4000"]) / "as.pem"
    text = " ".join(openssl("x509", "-text", "-noout", "-in", certificate).split())
    assert "sbgp-ipAddrBlock: critical IPv4: 10.1.0.0-10.2.127.255 10.9.9.9/32 IPv6: 2001:db8:1::/48" in text
    assert "sbgp-autonomousSysNum: critical Autonomous System Numbers: 64500 " in text
    assert "IP Address:10.1.0.1" in text and "URI:piskes://[2001:db8:1::1]:4000" in text
    assert openssl_verdict(ca, certificate).endswith(": OK\n")


def test_any_set_of_prefixes_has_the_form_that_openssl_demands(ca):
    chance = random.Random(1)
    prefixes = [
        ip_network((10 << 24 | chance.getrandbits(14), chance.randint(24, 32)), strict=False)
        for _ in range(300)
    ]
    folder = issue(ca, prefixes=prefixes, servers=[str(prefixes[0][0])])
    assert openssl_verdict(ca, folder / "as.pem").endswith(": OK\n")
    held = Credentials.load(folder, 64500).certificate.resources
    assert {int(host) for it in held.prefixes() for host in it} == {
        int(host) for it in prefixes for host in it
    }


@pytest.mark.parametrize(("asn", "prefix"), [(64500, "10.0.0.0/7"), (64512, "10.0.0.0/16")])
def test_a_certificate_cannot_claim_more_than_its_ca_has(ca, monkeypatch, asn, prefix):
    path, trust = signed_anyway(ca, (asn, asn), prefix, "10.0.0.1"), Trust.load(ca / "ca.pem")
    assert "RFC 3779 resource not subset" in openssl_verdict(ca, path)
    with pytest.raises(CertificateError, match="resources that its CA does not have"):
        trust.read(path)
    monkeypatch.setattr(Resources, "within", lambda *_: True)
    assert trust.read(path).asn == asn


def test_certificates_that_are_no_as_s(ca):
    trust = Trust.load(ca / "ca.pem")
    with pytest.raises(CertificateError, match="outside its prefixes"):
        trust.read(signed_anyway(ca, (64500, 64500), "10.1.0.0/16", "10.2.0.1"))
    with pytest.raises(CertificateError, match="exactly one AS number"):
        trust.read(signed_anyway(ca, (64500, 64501), "10.1.0.0/16", "10.1.0.1"))
    with pytest.raises(CertificateError, match="it is a CA's"):
        trust.read(ca / "ca.pem")
    with pytest.raises(CertificateError, match="no trusted CA"):
        trust.read(DATA / "openssl-as.pem")
    with pytest.raises(UserError, match="not a CA's"):
        Trust.load(DATA / "openssl-as.pem")


def test_a_certificate_ends_with_its_ca(tmp_path):
    validity = authority.for_days(2)
    authority.create_ca(tmp_path / "ca", validity=validity)
    certificate = Credentials.load(issue(tmp_path / "ca"), 64500).certificate
    assert certificate.lapse(validity.end - 1) is None
    assert "AS 64500 expired on" in certificate.lapse(validity.end)
    assert "not valid until" in certificate.lapse(validity.begin - 1)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"asn": 1}, "AS 1 is not among the CA's numbers"),
        ({"prefixes": ["10.1.0.0/16", "192.0.2.0/24"]}, "192.0.2.0/24 is outside the CA's addresses"),
        ({"servers": ["10.2.0.1"]}, "10.2.0.1 is in none of the prefixes"),
        ({"servers": []}, "1 to 16 key servers"),
    ],
)
def test_the_ca_refuses_and_writes_nothing(ca, request_, cause):
    with pytest.raises(UserError, match=cause):
        issue(ca, **request_)
    assert not ca.with_name("as").exists() and not list((ca / "repository").iterdir())


def test_a_renewal_keeps_the_secrets_and_nothing_replaces_another_s(ca):
    before = Credentials.load(issue(ca), 64500)
    folder = issue(ca, prefixes=["10.0.0.0/15"])
    after = Credentials.load(folder, 64500)
    assert (after.secret, after.certificate.public) == (before.secret, before.certificate.public)
    assert after.certificate.resources.has(ip_address("10.0.0.1"))
    assert (ca / "repository/AS64500.pem").read_bytes() == (folder / "as.pem").read_bytes()
    assert [
        it.stat().st_mode & 0o077
        for it in (folder, folder / "as.key", folder / "master.secret", ca / "ca.key")
    ] == [0] * 4
    assert after.secret.raw.hex() not in repr(after)
    with pytest.raises(UserError, match="credentials of AS 64500"):
        issue(ca, asn=64501)
    with pytest.raises(UserError, match="holds a CA already"):
        authority.create_ca(ca)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda it: (it / "master.secret").chmod(0o644), "others may read"),
        (lambda it: (it / "master.secret").write_text("00ff"), "at least 16 bytes"),
        (lambda it: (it / "master.secret").write_text("hunter2"), "pairs of hex digits$"),
        (lambda it: (it / "as.key").write_text("x"), "not an unencrypted Ed25519 key"),
        (
            lambda it: (it / "as.key").write_bytes((it.parent / "ca/ca.key").read_bytes()),
            "not the key of as.pem",
        ),
        (lambda it: (it / "ca.pem").unlink(), "ca.pem: No such file"),
    ],
)
def test_spoilt_credentials_are_named(ca, spoil, cause):
    spoil(folder := issue(ca))
    with pytest.raises(UserError, match=cause):
        Credentials.load(folder, 64500)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, "is missing; restore it, or remove as.key too"),
        (lambda it: it.write_text("x"), "hex digits"),
    ],
)
def test_a_renewal_names_a_lost_secret_and_makes_no_other(ca, spoil, cause):
    spoil((folder := issue(ca)) / "master.secret")
    before = {it: it.read_bytes() for it in folder.iterdir()}
    with pytest.raises(UserError, match=f"master.secret: .*{cause}"):
        issue(ca)
    assert {it: it.read_bytes() for it in folder.iterdir()} == before


def test_the_cas_folder_is_not_handed_out_as_credentials(ca):
    with pytest.raises(UserError, match="holds a CA's key"):
        authority.issue(ca, ca, 64500, ["10.1.0.0/16"], ["10.1.0.1"])


def test_a_short_certificate_cannot_unfold_into_too_many_prefixes(ca):
    base = int(ip_address("2001:db8::"))
    ranges = tuple(
        (base + (it << 80) + 1, base + (it + 1 << 80) - 2) for it in range(420)
    )  # 158 prefixes each
    [anchor], key = Trust.load(ca / "ca.pem").anchors, read_ed25519_key(ca / "ca.key")
    claim = Resources(((64500, 64500),), (), ranges), [Endpoint.parse("2001:db8::1")], authority.for_days(1)
    with pytest.raises(CertificateError, match="more than the limit of 65536 prefixes"):
        Trust((anchor,)).judge(authority.sign(anchor.certificate, key, key, *claim), "claim")


def test_mutated_resources_are_refused_or_canonical():
    numbers, addresses = extensions("openssl-as.pem")
    cases = [(it, addresses) for it in mutants(numbers, 300, 1)] + [
        (numbers, it) for it in mutants(addresses, 700, 2)
    ]
    accepted = 0
    for case in cases:
        try:
            resources = Resources.decode(*case)
        except ValueError:
            continue
        accepted += 1
        assert Resources.of(resources.numbers, resources.prefixes()).encode() == case
    assert 0 < accepted < len(cases) / 2


def test_no_mutated_certificate_is_accepted(tmp_path):
    trust, path = Trust.load(DATA / "openssl-ca.pem"), tmp_path / "mutant.pem"
    head, *body, foot = (DATA / "openssl-as.pem").read_bytes().splitlines(keepends=True)
    for mutant in mutants(base64.b64decode(b"".join(body)), 300, 3):
        path.write_bytes(head + base64.encodebytes(mutant) + foot)
        with pytest.raises(CertificateError) as caught:
            trust.read(path)
        assert "\n" not in str(caught.value)


def test_resources_are_within_others_just_if_each_number_is():
    held = Resources.of([(2, 4), (6, 6), (9, 11)], ())
    for first, last in itertools.combinations_with_replacement(range(13), 2):
        expected = set(range(first, last + 1)) <= {2, 3, 4, 6, 9, 10, 11}
        assert Resources.of([(first, last)], ()).within(held) is expected
