"""PISKES: DNS messages, what a key server answers, certificates, and hosts' datagrams and errors."""

import asyncio
import json
import ssl
import struct
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import Any

import dns.edns
import dns.exception
import dns.message
import dns.rrset
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import ValidationError

from fuzz.python.inputs import file_of, joined, parts, samples, word_of
from fuzz.python.parsers import Parsers, never_refused
from passgate.errors import UserError
from passgate.piskes.certificates import ADDRESSES, NUMBERS, Trust
from passgate.piskes.delegation import Supply
from passgate.piskes.dns.question import parse_question
from passgate.piskes.dns.resolver import Answer, NoAnswerError
from passgate.piskes.dns.stub import Stub
from passgate.piskes.hosts.datagrams import Authenticator
from passgate.piskes.hosts.guards import RejectedError
from passgate.piskes.servers import NoKeyError
from passgate.wire.model.frame import parse_packet
from passgate.wire.piskes import dns as option
from passgate.wire.piskes import hierarchy, requests
from passgate.wire.piskes.hierarchy import HOSTS, Level1Key
from passgate.wire.piskes.hosts.datagram import UDP_HEADER, Payload
from passgate.wire.piskes.hosts.message import Message
from passgate.wire.piskes.hosts.signed_error import Signature, Subject
from passgate.wire.piskes.resources import Resources

PARSERS = Parsers()
_NOW = 1_700_000_000
_KEY = Level1Key(bytes(range(16)))
_SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(32))
_US, _PEER = ip_address("10.2.0.5"), ip_address("10.1.0.5")


def _dialogues() -> list[bytes]:
    dialogues = []
    for words in (["example.org"], ["a.example.org", "TXT"], ["status.piskes", "CH", "TXT"]):
        query = parse_question(words, dnssec=True)
        query.id = 7
        response = dns.message.make_response(query)
        response.answer.append(dns.rrset.from_text(words[0] + ".", 5, "IN", "MX", "1 mail.example.org."))
        response.use_edns(0, options=[dns.edns.EDEOption(dns.edns.EDECode.OTHER, "note")])
        dialogues.append(joined(query.to_wire(), response.to_wire()))
        query.use_edns(False)
        dialogues.append(joined(query.to_wire(), response.to_wire()))
    return [*dialogues, joined(*(option.sign_query(it, _KEY.raw, 1, 1) for it in parts(dialogues[0])))]


@PARSERS.add(_dialogues, option.MessageError)
def dns_option(data: bytes) -> None:
    query, response, *_ = *parts(data), b""
    option.refusal(query)
    with suppress(option.MessageError):
        option.check_query(query, _KEY.raw)
    signed = option.sign_query(query, _KEY.raw, 64500, _NOW * 1000)
    if option.layout(query).has_opt:
        assert option.without_option(signed) == query
    if not query[2] & 0x80:
        with never_refused():
            option.check_query(signed, _KEY.raw)
    opened = option.check_response(option.sign_response(response, signed, _KEY.raw), signed, _KEY.raw)
    assert opened == response or not option.layout(response).has_opt


class _Upstream:
    """Stands in for the resolver and a server that has the key, whose response is taken as it is."""

    def __init__(self, response: bytes) -> None:
        self.keys: dict[object, object] = {}
        self.counters: dict[str, int] = {}
        self._response = response

    async def resolve(self, query: dns.message.Message) -> Answer:
        option.sign_query(query.to_wire(), _KEY.raw, 64500, _NOW * 1000)
        try:
            return Answer(dns.message.from_wire(self._response), requests.Endpoint(_US), "udp", None, None)
        except dns.exception.DNSException:
            raise NoAnswerError("malformed", "the answer is malformed") from None


@PARSERS.add(_dialogues)
def dns_stub(data: bytes) -> None:
    query, response, *_ = *parts(data), b""
    upstream: Any = _Upstream(response)
    if reply := asyncio.run(Stub(upstream)._respond(query, udp=True)):
        assert reply[:2] == query[:2] and len(reply) <= option.DEFAULT_UDP_SIZE


@PARSERS.add(lambda: [b"example.org MX IN", b"192.0.2.1", b"\\065.xn--nxa TYPE7 CLASS3"], UserError)
def dns_question(data: bytes) -> None:
    words = word_of(data).split(" ")
    option.sign_query(parse_question(words, reverse=data[:1].isdigit()).to_wire(), _KEY.raw, 1, 1)


_SUPPLY = (
    {"answer": "secrets", "asn": 2, "epoch_seconds": 1000, "origins_serial": "a"}
    | {"values": [[_NOW // 1000 + step, _KEY.raw.hex()] for step in (-1, 0)]},
    {"answer": "level1", "serial": "a", "next": 1, "more": False}
    | {"keys": [[1, 2, begin, begin + 1000, _KEY.raw.hex()] for begin in (_NOW - 1000, _NOW)]},
    {
        "answer": "origins",
        "origins": [["10.1.0.0/16", 1], ["::/1", 3]],
        "serial": "a",
        "next": 2,
        "more": False,
    },
)
_OTHER_ANSWERS = (
    {"answer": "key", "key": "0" * 32, "begin": 1, "end": 2, "local_as": 1, "peer_as": 2, "host": "::1"},
    {"answer": "who", "local_as": 1, "host": "192.0.2.1"},
    {"answer": "refused", "reason": "malformed", "detail": "no"},
)


def _lines(*answers: object) -> bytes:
    return "\n".join(map(json.dumps, answers)).encode()


@PARSERS.add(lambda: map(_lines, (*_SUPPLY, *_OTHER_ANSWERS)), ValidationError)
def servers_answer(data: bytes) -> None:
    answer = requests.ANSWER.validate_json(data)
    with never_refused():
        assert requests.ANSWER.validate_json(requests.encode(answer)) == answer


def _supplied(data: bytes) -> Supply:
    lines = iter(data.split(b"\n"))

    def ask(_: object, kind: Any) -> object:
        with suppress(ValidationError):
            if isinstance(answer := requests.ANSWER.validate_json(next(lines, b"")), kind):
                return answer
        raise NoKeyError("no answer of that kind")

    supply = Supply(ask, [HOSTS], clock=lambda: _NOW)
    supply.refresh()
    return supply


@PARSERS.add(lambda: [_lines(*_SUPPLY, *_SUPPLY)], NoKeyError)
def delegated_keys(data: bytes) -> None:
    supply = _supplied(data)
    supply.level1(HOSTS, supply.origin(_PEER) or 1, _NOW)
    supply.fetched(HOSTS, 1, _NOW)
    supply.refresh()
    assert all(key.validity.begin < key.validity.end for _, key in supply.take_news(everything=True).keys)


def _certificate(name: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(samples(f"tests/piskes/data/openssl-{name}.pem")[0])


def _signed(content: bytes) -> bytes:
    """A certificate in PEM, whatever its content."""
    body = content + bytes.fromhex("300506032b6570034100") + _SIGNER.sign(content)
    return ssl.DER_cert_to_PEM_cert(b"\x30\x82" + len(body).to_bytes(2) + body).encode()


def _our_ca() -> bytes:
    """The sample's content, with our key."""
    sample = _certificate("ca")
    theirs = sample.public_key().public_bytes_raw()  # type: ignore[union-attr]
    return sample.tbs_certificate_bytes.replace(theirs, _SIGNER.public_key().public_bytes_raw())


@cache
def _trust() -> Trust:
    return Trust.load(file_of(_signed(_our_ca())))


@PARSERS.add(lambda: [_certificate("as").tbs_certificate_bytes], UserError)
def as_certificate(data: bytes) -> None:
    certificate = _trust().judge(_signed(data), "as.pem")
    assert certificate.resources.within(_trust().anchors[0].resources)
    certificate.lapse(_NOW)


_AS_PEM = _signed(_certificate("as").tbs_certificate_bytes)


@PARSERS.add(lambda: [_our_ca()], UserError)
def ca_certificate(data: bytes) -> None:
    Trust.load(file_of(_signed(data))).judge(_AS_PEM, "as.pem").lapse(_NOW)


@PARSERS.add(lambda: [_AS_PEM, _certificate("as").public_bytes(Encoding.PEM)], UserError)
def pem(data: bytes) -> None:
    _trust().judge(data, "as.pem")


def _resources() -> list[bytes]:
    held = [_certificate(name).extensions.get_extension_for_oid for name in ("as", "ca")]
    return [joined(*(find(oid).value.public_bytes() for oid in (NUMBERS, ADDRESSES))) for find in held]


@PARSERS.add(_resources, ValueError)
def resources(data: bytes) -> None:
    numbers, addresses, *_ = *parts(data), b""
    held = Resources.decode(numbers, addresses)
    with never_refused():
        assert Resources.of(held.numbers, held.prefixes()) == held


def _packets(scene: bytes) -> list[bytes]:
    lines = samples("tests/piskes/hosts/golden.txt")[0].splitlines()
    return [bytes.fromhex(it.split()[-1].decode()) for it in lines if it.startswith(scene)]


@cache
def _supply() -> Any:
    return _supplied(_lines(*_SUPPLY))


def _datagrams() -> list[bytes]:
    plain = _packets(b"leaving-4")[0][20 + UDP_HEADER :]
    return [b"\0" + plain, b"\1" + plain]


@PARSERS.add(_datagrams, RejectedError)
def datagram(data: bytes) -> None:
    receiver = Authenticator(_supply(), capacity=1, clock=lambda: _NOW)
    ends = (str(_PEER), 1000), (str(_US), 2000)
    payload = data[1:]
    if claim := Payload.parse(payload):
        assert bytes(claim) == payload
        key = _supply().level1(HOSTS, 1, _NOW).host_host(HOSTS, _US, _PEER)
        if data[0] & 1:
            claim = claim.sealed(key, (1000, 2000), content := claim.body)
            assert claim.opened(key) == content
        payload = bytes(claim.signed(key))
    receiver.protect_reply(b"", receiver.verify(payload, *ends))


@PARSERS.add(lambda: _packets(b"signing"))
def signed_error(data: bytes) -> None:
    if isinstance(packet := parse_packet(data, 4 if data < b"\x60" else 6), str):
        return
    packet = Message.of(packet).put_in(packet) if Message.of(packet).is_error else packet
    assert len(Message.of(packet).carrier_ports) == 2
    if signature := Signature.find(packet):
        assert packet.payload.endswith(bytes(signature))
        assert not signature.vouches_for(packet, _KEY, translated=False)
        if subject := Subject.of(packet, Message.of(packet).quote):
            mac = signature.made_with(_KEY, packet, subject.cut_to(signature.covered)).mac
            signed = packet.with_payload(packet.payload[:-36] + mac + packet.payload[-20:])
            signed = Message.of(signed).put_in(signed)
            if again := Signature.find(signed):
                again.vouches_for(signed, _KEY, translated=False)


@PARSERS.add(lambda: [b"192.0.2.1:4000", b"[2001:db8::1]:53", b"::ffff:192.0.2.1"], ValueError)
def endpoint(data: bytes) -> None:
    parsed = requests.Endpoint.parse(word_of(data))
    with never_refused():
        assert requests.Endpoint.parse(str(parsed)) == parsed


@PARSERS.add(lambda: [b"dns 1-ff00:0:112", b"65001 0xfbf4", b"7 1-64500"], ValueError)
def protocol_and_as(data: bytes) -> None:
    protocol, _, asn = word_of(data).partition(" ")
    struct.pack("!HQ", hierarchy.parse_protocol(protocol), hierarchy.parse_as(asn))
