"""What a controller hears: from BGP, other controllers, its operator and its engine; and its key server."""

import asyncio
import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import ValidationError

from fuzz.python.inputs import SCRATCH, joined, parts, samples
from fuzz.python.parsers import Parsers, never_refused
from passgate.control import status
from passgate.control.keyring import KeyRing
from passgate.control.piskes.config import PiskesConfig
from passgate.control.piskes.desk import Desk
from passgate.control.piskes.first_level import FirstLevel
from passgate.control.piskes.own import Own
from passgate.control.piskes.repository import Directory
from passgate.control.piskes.responder import Responder
from passgate.control.piskes.store import KeyStore
from passgate.control.rib import Rib
from passgate.control.routes import RouteTable
from passgate.control.sharing.channel import Order, Report, summary
from passgate.control.speaker import SessionUp, parse_events
from passgate.control.state import Identity, IdentityRecord
from passgate.control.update import MalformedUpdateError, parse_update
from passgate.dataplane.controlsocket import ControlSocket, HandlerError
from passgate.dataplane.reservations import reservation_lines
from passgate.dataplane.tables import Prefix, key_lines
from passgate.errors import UserError
from passgate.piskes.certificates import AsCertificate, Trust
from passgate.piskes.credentials import Credentials
from passgate.piskes.origins import Origins
from passgate.wire import reservation
from passgate.wire.attribute import (
    DEFAULT_TYPE_CODE,
    ForeignAttributeError,
    KeyAttribute,
    MalformedAttributeError,
)
from passgate.wire.keys import Key, PrivateValue
from passgate.wire.piskes import exchange, requests
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import HOSTS, MasterSecret
from passgate.wire.piskes.resources import Resources

PARSERS = Parsers()
_IDENTITY = Identity(64500, 1, 1, 0, PrivateValue(b"\1" * 32), PrivateValue(b"\2" * 32))
_KEY, _HEADER = Key(bytes(16)), reservation.Header(64500, 0, 64502, 1, bytes(12))
_ADDRESSES = ip_address("198.51.100.1"), ip_address("2001:db8::1")


def _attributes() -> list[bytes]:
    saved = json.loads(samples("tests/control/data/state-v1/peers.json")[0])
    return [bytes.fromhex(it) for it in saved["confirmed"] + saved["unconfirmed"]]


def _session() -> list[bytes]:
    return samples("tests/control/data/exabgp-session.jsonl")[0].splitlines()


def _updates() -> list[bytes]:
    bodies = [it for line in _session() for it in parse_events(line) if isinstance(it, bytes)]
    for value in _attributes():  # announced by their own AS, in both families
        attributes = b"\x40\2\x0a\2\2\0\0\0\x09" + value[8:12] + bytes([0xC0, 255, len(value)]) + value
        attributes += b"\x80\x0e\x1a\0\2\1\x10" + bytes(17) + b"\x20\x20\x01\x0d\xb8"
        bodies.append(bytes(2) + len(attributes).to_bytes(2) + attributes + b"\x10\x0a\x07")
    return [*bodies, joined(*bodies[-2:], b"\0\3\x10\x0a\x07\0\0")]


def _lines() -> list[bytes]:
    framed = (b"\xff" * 16 + (19 + len(body)).to_bytes(2) + b"\2" + body for body in _updates()[:3])
    return [*_session(), b"updates " + b"".join(framed).hex().encode() + b"\n"]


@PARSERS.add(_attributes, ForeignAttributeError, MalformedAttributeError)
def key_attribute(data: bytes) -> None:
    attribute = KeyAttribute.decode(data)
    with never_refused():
        assert KeyAttribute.decode(attribute.encode()) == attribute


@PARSERS.add(_updates)
def updates(data: bytes) -> None:
    counters: Counter[str] = Counter()
    rib = Rib(RouteTable(), KeyRing(_IDENTITY, 10, counters), DEFAULT_TYPE_CODE, counters)
    rib.handle(SessionUp(frozenset({4, 6})), 0)
    for body in parts(data):
        with suppress(MalformedUpdateError):
            update = parse_update(body, DEFAULT_TYPE_CODE)
            assert all(Prefix.parse(str(it)) == it for it in (update.announced + update.withdrawn)[:16])
        rib.handle(body, 1)
    list(key_lines(0, rib.keys.take_all()))
    rib.tick(1000)


@PARSERS.add(_lines, UserError)
def exabgp_line(data: bytes) -> None:
    list(parse_events(data))


def _reservation_bodies() -> list[bytes]:
    bodies = []
    for family, address in enumerate(_ADDRESSES):
        prefix = ip_network(address)
        terms = reservation.Reservation(prefix, 7, prefix, 500_000, 6250, secrets=(None, _KEY), send=1)
        request = reservation.Request(bytes(8), 1, 40_000, terms)
        answer = reservation.Answer(
            bytes(12), reservation.Outcome.ADMITTED, bytes(8), 5, True, (address,), (64501, 64502)
        )
        bodies += [bytes([family]) + it.encode() for it in (request, answer)]
    return bodies


@PARSERS.add(_reservation_bodies, reservation.MalformedMessageError)
def sealed_reservation(data: bytes) -> None:
    address, clear = _ADDRESSES[sum(data[:1]) % 2], _HEADER.encode()
    sealed = clear + AESGCM(_KEY.raw).encrypt(_HEADER.nonce, data[1:], clear + 2 * address.packed)
    message = reservation.unseal(_KEY, sealed, address, address)
    again = reservation.seal(_KEY, _HEADER, address, address, message)
    with never_refused():
        assert reservation.unseal(_KEY, again, address, address) == message
    if isinstance(message, reservation.Request):
        list(reservation_lines([message.reservation]))


@PARSERS.add(lambda: [_HEADER.encode() + bytes(40)], reservation.MalformedMessageError)
def forged_reservation(data: bytes) -> None:
    with suppress(reservation.ForgedMessageError):
        reservation.unseal(_KEY, data, _ADDRESSES[0], _ADDRESSES[0])
        raise AssertionError("a forgery was taken")


def _orders() -> list[bytes]:
    order = Order(identity=IdentityRecord.of(_IDENTITY), withheld=True, former_serial=1, next_rekey=5.0)
    return [order.model_dump_json().encode()]


@PARSERS.add(_orders, ValidationError)
def generators_order(data: bytes) -> None:
    identity = Order.model_validate_json(data).identity.identity()
    with never_refused():
        assert IdentityRecord.of(identity).identity() == identity
    summary(identity)


@PARSERS.add(
    lambda: [Report(asn=1, installed="1", advertised=True).model_dump_json().encode()], ValidationError
)
def followers_report(data: bytes) -> None:
    report = Report.model_validate_json(data)
    with never_refused():
        assert Report.model_validate_json(report.model_dump_json()) == report


@PARSERS.add(
    lambda: [status.Request(command="mode", mode="demote").model_dump_json().encode()], ValidationError
)
def operators_request(data: bytes) -> None:
    request = status.Request.model_validate_json(data)
    with never_refused():
        assert status.Request.model_validate_json(request.model_dump_json()) == request


_ENGINE = ThreadPoolExecutor(1)  # ASan keeps something of every thread that has been
_REPLIES = b"200 Read handler OK\r\nDATA 2\r\n7\n", b"200-Warning\r\n200 OK\r\n", b"520-Error\r\n520 no\r\n"


@PARSERS.add(lambda: [b"Click::ControlSocket/1.3\r\n" + _REPLIES[0] + it for it in _REPLIES], ConnectionError)
def engines_replies(data: bytes) -> None:
    (path := SCRATCH / "engine").unlink(missing_ok=True)

    def play() -> None:
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        playing = _ENGINE.submit(play)
        try:
            with ControlSocket(path, timeout=600) as engine, suppress(HandlerError):
                engine.read("a.count")
                engine.write("a.keys", "0123456789abcdef")
        finally:
            playing.result()


_NOW = 1_700_000_000
_SIGNER, _PRIVATE = (
    Ed25519PrivateKey.from_private_bytes(bytes(32)),
    X25519PrivateKey.from_private_bytes(bytes(32)),
)
_SERVER, _PEER = requests.Endpoint(ip_address("10.1.0.1")), ip_address("10.2.0.5")
_QUESTION = exchange.Request(
    HOSTS, 1, 2, _NOW, _NOW * 1000, _PRIVATE.public_key().public_bytes_raw(), exchange.server_name(_SERVER)
)


@cache
def _own() -> Own:
    """AS 1, which knows AS 2. Both sign with one key."""
    public, resources = _SIGNER.public_key().public_bytes_raw(), Resources((), (), ())
    known = {asn: AsCertificate(asn, public, resources, (), (_SERVER,), Epoch(0, 2**32)) for asn in (1, 2)}
    own = Own(Credentials(known[1], _SIGNER, MasterSecret(bytes(16)), Trust(())), 1000, lambda: _NOW)
    own.directory = Directory(known, Origins((Prefix.parse(f"10.{asn}.0.0/16"), asn) for asn in known))
    return own


def _golden(name: str) -> bytes:
    return bytes.fromhex(json.loads(samples("tests/piskes/data/exchange.json")[0])[name])


def _questions() -> list[bytes]:
    ticketed = _QUESTION.signed(_SIGNER).with_ticket(_own().issue(HOSTS, 2, _NOW).key, HOSTS, _NOW)
    return [_golden("request"), _QUESTION.encode(), ticketed.encode()]


@PARSERS.add(_questions, exchange.MalformedError)
def exchange_request(data: bytes) -> None:
    request = exchange.Request.decode(data)
    assert request.encode() == data
    responder, signed = Responder(_own(), 10, [_SERVER]), request.signed(_SIGNER)
    with never_refused():
        if reply := responder.answer(signed.encode()):
            assert exchange.Reply.decode(reply).is_signed_by(_own().credentials.certificate.public, signed)
        assert responder.answer(data) is None, "a forged or replayed request was answered"


@PARSERS.add(lambda: [_golden("reply")], exchange.MalformedError)
def exchange_reply(data: bytes) -> None:
    reply = exchange.Reply.decode(data)
    assert reply.encode() == data
    with suppress(exchange.MalformedError):
        reply.open(_PRIVATE, _QUESTION)
        raise AssertionError("a key that was sealed for another was opened")


class _NoFetcher:
    async def get(self, *_: object) -> None:
        pass

    def want(self, *_: object) -> None:
        pass


@cache
def _desk() -> Desk:
    delegate = {"address": str(_SERVER.address), "protocols": ["hosts"]}
    places = {"credentials": "none", "repository": "none", "listen": [str(_SERVER)]}
    config, store = PiskesConfig.model_validate(places | {"delegate": [delegate]}), KeyStore()
    fetcher: Any = _NoFetcher()
    return Desk(config, _own(), FirstLevel(_own(), store, fetcher, None), store)


def _requests() -> list[bytes]:
    key = requests.KeyRequest(kind="host-host", protocol=HOSTS, time=_NOW, issuer="local", peer=_PEER)
    supply = requests.SupplyRequest(ask="level1", protocol=HOSTS, wanted=[2], token="a" * 16)
    variants: list[dict[str, object]] = [
        {"kind": "as-host", "issuer": "peer"},
        {"kind": "host-as", "peer_as": 2, "host": _SERVER.address},
    ]
    asked: list[requests.Request] = [key, supply, requests.WhoRequest()]
    asked += [key.model_copy(update=it) for it in variants]
    asked += [supply.model_copy(update={"ask": it}) for it in ("secrets", "origins")]
    return [requests.encode(it) for it in asked]


@PARSERS.add(_requests)
def hosts_request(data: bytes) -> None:
    answer = asyncio.run(_desk().answer(data, _SERVER.address))
    assert requests.ANSWER.validate_json(requests.encode(answer)) == answer
