"""The first-level exchange, without sockets: its bytes, and each attack with and without its defence."""

import hashlib
import hmac
import json
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from passgate.bench import piskes as bench
from passgate.control.piskes import initiator, responder
from passgate.control.piskes.initiator import Attempt
from passgate.control.piskes.own import Own
from passgate.control.piskes.repository import Directory
from passgate.control.piskes.responder import Responder
from passgate.errors import UserError
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.exchange import Reply, Request, server_name
from passgate.wire.piskes.hierarchy import DNS, SCMP, Level1Key
from passgate.wire.piskes.requests import Endpoint
from support.keyservers import Clock, KeyServers, mutants

GOLDEN = {
    name: bytes.fromhex(it)
    for name, it in json.loads((Path(__file__).parent / "data/exchange.json").read_text()).items()
}
CONTEXT = b"passgate piskes exchange\0"
SUBJECT_KEY, ISSUER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([it]) * 32) for it in (1, 2))
EPHEMERAL = X25519PrivateKey.from_private_bytes(b"\3" * 32)
PUBLIC = EPHEMERAL.public_key().public_bytes_raw()
QUESTION = bytes.fromhex("01 01 fe1d 000000000000fbf6 000000000000fbf5 6553f100 0000018bcfe5687b") + PUBLIC
QUESTION += bytes.fromhex("00000000000000000000ffffc0000201 ef47")
DAY = 86400


def test_the_requests_bytes():
    signature = SUBJECT_KEY.sign(CONTEXT + QUESTION)
    ticket_key = Cipher(algorithms.AES(b"\4" * 16), modes.ECB()).encryptor().update(b"\xffticket" + bytes(9))
    tag = hmac.digest(ticket_key, QUESTION + signature, "sha256")[:16]
    server = server_name(Endpoint.parse("192.0.2.1"))
    request = Request(DNS, 64502, 64501, 1700000000, 1700000000123, PUBLIC, server).signed(SUBJECT_KEY)
    request = request.with_ticket(Level1Key(b"\4" * 16), SCMP, 1699990000)
    assert (
        request.encode() == QUESTION + signature + bytes.fromhex("0001 6553c9f0") + tag == GOLDEN["request"]
    )
    assert Request.decode(GOLDEN["request"]) == request
    assert server_name(Endpoint.parse("[2001:db8::1]:5")).hex() == "20010db8" + "0" * 23 + "10005"


def open_by_rfc_9180(sealed, info):
    def extract(suite, salt, label, material):
        return hmac.digest(salt, b"HPKE-v1" + suite + label + material, "sha256")

    def expand(suite, key, label, context, size):
        return hmac.digest(key, size.to_bytes(2) + b"HPKE-v1" + suite + label + context + b"\1", "sha256")[
            :size
        ]

    kem, suite = b"KEM\0\x20", b"HPKE\0\x20\0\1\0\1"
    agreed = EPHEMERAL.exchange(X25519PublicKey.from_public_bytes(sealed[:32]))
    shared = expand(kem, extract(kem, b"", b"eae_prk", agreed), b"shared_secret", sealed[:32] + PUBLIC, 32)
    context = b"\0" + extract(suite, b"", b"psk_id_hash", b"") + extract(suite, b"", b"info_hash", info)
    secret = extract(suite, shared, b"secret", b"")
    key, nonce = expand(suite, secret, b"key", context, 16), expand(suite, secret, b"base_nonce", context, 12)
    return AESGCM(key).decrypt(nonce, sealed[32:], b"")


def test_the_replys_bytes():
    request, digest = Request.decode(GOLDEN["request"]), hashlib.sha256(QUESTION).digest()
    fresh = Reply.to(request, Epoch(1699920000, 1700006400), Level1Key(b"\5" * 16), ISSUER_KEY).encode()
    for reply in GOLDEN["reply"], fresh:
        assert reply[:18] == b"\1\2" + digest[:8] + bytes.fromhex("6552b880 65540a00")
        assert open_by_rfc_9180(reply[18:82], CONTEXT + digest) == b"\5" * 16
        assert reply[82:] == ISSUER_KEY.sign(CONTEXT + reply[:82] + digest)
        assert Reply.decode(reply).open(EPHEMERAL, request).raw == b"\5" * 16
        assert len(reply) < len(GOLDEN["request"])


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    with KeyServers(tmp_path_factory.mktemp("ca")) as world:
        return [world.certify(64500 + it, f"127.{it}.0.0/16").credentials for it in (1, 2, 3)]


class Scene:
    """`subject` fetches from `issuer`. `other` is a third certified AS."""

    def __init__(self, credentials):
        self.clock = Clock()
        self.issuer, self.subject, self.other = ases = [Own(it, DAY, self.clock) for it in credentials]
        for it in ases:
            it.directory = Directory({each.certificate.asn: each.certificate for each in credentials})
        self.servers = self.issuer.credentials.certificate.servers
        self.responder = Responder(self.issuer, 500, self.servers)

    def attempt(self, protocol=DNS, ahead=0, held=None):
        certificate, time = self.issuer.credentials.certificate, int(self.clock() + ahead)
        return Attempt(self.subject, certificate, protocol, time, held, self.servers[0])

    def reply(self, attempt):
        return self.responder.answer(attempt.request.encode())

    def verdict(self, request):
        before = self.issuer.counters.copy()
        reply = self.responder.answer(request if isinstance(request, bytes) else request.encode())
        [name] = (self.issuer.counters - before).keys() - {"request_bad_ticket"}
        assert (reply is not None) == (name == "request_served")
        return name.removeprefix("request_")

    def key(self, protocol=DNS):
        return self.issuer.issue(protocol, self.subject.asn, self.clock())


@pytest.fixture
def scene(credentials):
    return Scene(credentials)


def test_the_subject_gets_the_key_that_the_issuers_secret_gives(scene):
    attempt = scene.attempt()
    reply = scene.reply(attempt)
    level1 = attempt.accept(reply)
    assert level1.validity.covers(scene.clock())
    assert level1.key == scene.issuer.credentials.secret.secret_value(DNS, level1.epoch).level1(64502)
    assert level1.key.raw not in reply


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"issuer": 64503}, "misdirected"),
        ({"subject": 64501}, "misdirected"),
        ({"subject": 2**48 + 64502}, "unknown_as"),
        ({"subject": 64503}, "forged"),
        ({"protocol": 10000}, "malformed"),
        ({"public": bytes(32)}, "malformed"),
        ({"sent_ms": 0}, "stale"),
        ({"sent_ms": 2**64 - 1}, "stale"),
    ],
)
def test_signed_requests_that_are_refused(scene, change, verdict):
    request = replace(scene.attempt().request, **change).signed(scene.subject.credentials.key)
    assert scene.verdict(request) == verdict


def test_an_as_cannot_ask_in_anothers_name(scene, monkeypatch):
    request = scene.attempt().request.signed(scene.other.credentials.key)
    assert scene.verdict(request) == "forged"
    monkeypatch.setattr(Request, "is_signed_by", lambda *_: True)
    assert scene.verdict(request) == "served"


def test_only_the_present_key_and_the_next_are_given(scene, monkeypatch):
    scene.clock.now = scene.key().validity.end + DAY / 2
    verdicts = [scene.verdict(scene.attempt(ahead=days * DAY).request) for days in (-1, 0, 1, 2, 300)]
    assert verdicts == ["bad_time", "served", "served", "bad_time", "bad_time"]
    monkeypatch.setattr(responder, "is_obtainable", lambda *_: True)
    assert scene.verdict(scene.attempt(ahead=300 * DAY).request) == "served"


def test_a_replayed_request_is_refused_for_ever(scene):
    request = scene.attempt().request
    scene.clock.now -= 10  # as early as it can be accepted
    assert scene.verdict(request) == "served"
    assert scene.verdict(request.with_ticket(scene.key().key, DNS, request.time)) == "replayed"
    verdicts = []
    for _ in range(30):
        scene.clock.now += 1
        verdicts.append(scene.verdict(request))
    assert verdicts == ["replayed"] * 20 + ["stale"] * 10


def test_without_the_memory_a_replay_is_served(scene):
    request = scene.attempt().request
    assert scene.verdict(request) == "served"
    scene.responder._seen.clear()
    assert scene.verdict(request) == "served"


def test_a_second_or_restarted_server_answers_no_copy(scene):
    request = scene.attempt().request
    assert scene.verdict(request) == "served"
    second = Endpoint.parse("127.1.0.2")
    scene.responder = Responder(scene.issuer, 500, [second])
    assert scene.verdict(request) == "misdirected"
    assert scene.verdict(replace(request, server=server_name(second))) == "forged"
    scene.clock.now += 0.5
    scene.responder = Responder(scene.issuer, 500, scene.servers)
    assert [scene.verdict(it) for it in (request, scene.attempt().request)] == ["stale", "served"]


def test_a_clock_that_is_set_back_shuts_nobody_out(scene, monkeypatch):
    monkeypatch.setattr(responder, "MAX_REMEMBERED", 1)
    scene.clock.now += DAY
    scene.responder = Responder(scene.issuer, 500, scene.servers)
    assert scene.verdict(scene.attempt().request) == "served"
    scene.clock.now -= DAY
    assert scene.verdict(scene.attempt().request) == "served"


def test_a_full_memory_refuses_and_then_recovers(scene, monkeypatch):
    monkeypatch.setattr(responder, "MAX_REMEMBERED", 2)
    assert [scene.verdict(scene.attempt().request) for _ in range(3)] == ["served", "served", "throttled"]
    scene.clock.now += 21
    assert scene.verdict(scene.attempt().request) == "served"


def test_an_expired_certificate_gets_no_key(scene):
    certificate = scene.subject.credentials.certificate
    scene.clock.now = certificate.validity.end
    assert scene.verdict(scene.attempt().request) == "certificate_expired"
    scene.issuer.directory.certificates[64502] = replace(certificate, validity=Epoch(0, 2**32))
    assert scene.verdict(scene.attempt().request) == "served"


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_replayed_or_swapped_reply_is_refused(scene, relabelled):
    for protocol in DNS, SCMP:  # the same question before, and another
        reply, attempt = Reply.decode(scene.reply(scene.attempt(protocol))), scene.attempt(DNS)
        if relabelled:
            reply = replace(reply, request_id=attempt.request.digest()[:8])
        assert attempt.accept(reply.encode()) is None
    assert +scene.subject.counters == {"reply_forged" if relabelled else "reply_unexpected": 2}


def test_as_in_the_paper_a_reply_can_be_swapped(scene, monkeypatch):
    """There, the reply says nothing of the request, and is encrypted to a lasting key."""
    monkeypatch.setattr(Request, "digest", lambda _: bytes(32))
    monkeypatch.setattr(X25519PrivateKey, "generate", lambda: EPHEMERAL)
    assert scene.attempt(DNS).accept(scene.reply(scene.attempt(SCMP))).key == scene.key(SCMP).key


def test_another_as_cannot_answer_for_the_issuer(scene, monkeypatch):
    attempt, chosen = scene.attempt(), Level1Key(b"\7" * 16)
    reply = Reply.to(attempt.request, scene.key().epoch, chosen, scene.other.credentials.key).encode()
    assert attempt.accept(reply) is None
    assert +scene.subject.counters == {"reply_forged": 1}
    monkeypatch.setattr(Reply, "is_signed_by", lambda *_: True)
    assert attempt.accept(reply).key == chosen


def test_an_issuer_cannot_give_an_absurd_epoch(scene):
    (begin, end), attempt = scene.key().epoch, scene.attempt()
    for epoch in [(begin, begin), (end, begin), (0, 2**32 - 1), (end, end + DAY), (begin + 1, end + 1)]:
        reply = Reply.to(attempt.request, Epoch(*epoch), scene.key().key, scene.issuer.credentials.key)
        assert attempt.accept(reply.encode()) is None
    assert +scene.subject.counters == {"reply_malformed": 5}


def test_a_ticket_gets_an_as_through_a_signature_flood(scene):
    scene.responder = Responder(scene.issuer, 20, scene.servers)
    genuine = scene.attempt(held=(SCMP, scene.key(SCMP))).request
    for number in range(200):  # in the subject's name, with a ticket copied from its traffic
        scene.verdict(replace(genuine, public=number.to_bytes(32)))
    assert +scene.issuer.counters == {
        "request_bad_ticket": 200,
        "request_forged": 20,
        "request_throttled": 180,
    }
    assert scene.verdict(scene.attempt().request) == "throttled"  # the defence is off
    assert scene.verdict(genuine) == "served"
    scene.clock.now += 1
    assert scene.verdict(scene.attempt().request) == "served"


def test_an_as_with_tickets_spends_only_its_own_budget(scene):
    held = DNS, scene.key()
    verdicts = [scene.verdict(scene.attempt(held=held).request) for _ in range(51)]
    assert verdicts == ["served"] * 50 + ["throttled"]
    assert scene.verdict(scene.attempt().request) == "served"


def test_forged_replies_cost_few_signature_checks(scene):
    attempt = scene.attempt()
    forged = scene.reply(attempt)[:-64] + bytes(64)
    assert not any(attempt.accept(forged) for _ in range(50))
    assert scene.subject.counters["reply_forged"] == initiator.SIGNATURES_PER_ATTEMPT


def test_no_mutant_is_taken_for_a_message(scene, monkeypatch):
    monkeypatch.setattr(initiator, "SIGNATURES_PER_ATTEMPT", 1000)
    attempt = scene.attempt()
    request = attempt.request.encode()
    for mutant in mutants(request, 400, 1):
        if mutant[:146] != request[:146]:  # a wrong ticket is no refusal
            assert scene.verdict(mutant) != "served"
    assert not any(map(attempt.accept, mutants(scene.reply(attempt), 400, 2)))


def test_the_benchmark_checks_its_work_and_quotes_the_paper(monkeypatch):
    findings = bench.run(rounds=1, count=3)
    assert [row.name for row in findings.rows] == ["ed25519-verify", "rsa-1024-verify", "rsa-2048-verify"]
    figures = {it.name: it.value for it in findings.figures}
    assert figures["piskes-requests-answered"] > 0 and figures["piskes-requests-answered-paper"] == 7900
    monkeypatch.setattr(bench, "_verifiers", dict)
    monkeypatch.setattr(Responder, "answer", lambda *_: None)
    with pytest.raises(UserError, match="wrong result"):
        bench.run(rounds=1, count=3)
