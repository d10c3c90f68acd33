"""The LAN: the link layer's certificates and DHCP, puzzles, beacons and time locks."""

import json
import ssl
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from hashlib import sha256
from ipaddress import IPv4Address

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fuzz.python.inputs import SCRATCH, file_of, joined, parts, samples, word_of
from fuzz.python.parsers import Parsers, never_refused
from passgate.errors import UserError
from passgate.lan.cll import settings
from passgate.lan.cll.describe import moment
from passgate.lan.cll.dhcp.client import Client
from passgate.lan.cll.dhcp.ledger import Ledger
from passgate.lan.cll.dhcp.rules import SECOND, RefusedError
from passgate.lan.cll.dhcp.server import Server
from passgate.lan.puzzles.beacons.tracker import Clocks, Tracker
from passgate.lan.puzzles.udp import Place
from passgate.lan.timelock import certificates, durations, institution
from passgate.lan.timelock.puzzle import PrivateKey
from passgate.lan.timelock.records import Chain, Checkpoint, KeyRecord, Record
from passgate.wire.lan import beacon, certificate, dhcp, puzzle
from passgate.wire.lan.certificate import SIZE, Certificate

PARSERS = Parsers()
_START = 1_800_000_000
_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
_PUBLIC, _MASTER = _KEY.public_key().public_bytes_raw(), dhcp.master_key(bytes(32))
_POOL = IPv4Address("10.0.0.100"), IPv4Address("10.0.0.102")
_BASE = Certificate(b"\2\0\0\0\0\2", _PUBLIC, _START, _START + 10**6).signed_by(_KEY)
_SERVER = replace(_BASE, mac=b"\2\0\0\0\0\1", address=IPv4Address("10.0.0.1"), pool=_POOL).signed_by(_KEY)
_LEASE = replace(_BASE, address=_POOL[0], lease=True).signed_by(_KEY)
_CLIENT_KEY = dhcp.client_key(_MASTER, _BASE)


def _credentials() -> list[bytes]:
    request = bytes.fromhex(tomllib.loads(samples("tests/cll/golden.toml")[0].decode())["request"])
    return [request[78 : 78 + SIZE], _LEASE.encode() + _SERVER.encode()]


@PARSERS.add(_credentials, ValueError)
def credential(data: bytes) -> None:
    chain = certificate.decode_credential(data[: 2 * SIZE])
    assert b"".join(it.encode() for it in chain) == data[: 2 * SIZE]
    if chain:
        with never_refused():
            certificate.is_vouched_for([it.signed_by(_KEY) for it in chain], _PUBLIC)
            assert moment(chain[0].valid_until)


@PARSERS.add(
    lambda: [certificate.format_line("certificate", it).encode() for it in _credentials()], ValueError
)
def certificate_line(data: bytes) -> None:
    content = certificate.parse_line("certificate", data.decode(errors="replace"))
    with never_refused():
        assert (
            certificate.parse_line("certificate", certificate.format_line("certificate", content)) == content
        )


def _message(kind: dhcp.Type) -> bytes:
    asks = kind in (dhcp.Type.DISCOVER, dhcp.Type.REQUEST)
    fixed = bytes([2 - asks, 1, 6]).ljust(16, b"\0") + _POOL[0].packed + bytes(8) + _BASE.mac
    options = (53, bytes([kind])), (50, _POOL[0].packed), (51, (600).to_bytes(4)), (61, b"name")
    source = dhcp.NOWHERE if asks else IPv4Address("10.0.0.1")
    return dhcp.Message(source, dhcp.EVERYWHERE, fixed.ljust(236, b"\0") + b"c\x82Sc", options).encode()


def _dialogues() -> list[bytes]:
    discover, offer, request, _, ack, nak, *_ = map(_message, dhcp.Type)
    return [joined(discover, offer, request, ack), joined(request, nak), joined(request, ack, request, ack)]


@PARSERS.add(lambda: map(_message, dhcp.Type), ValueError)
def dhcp_message(data: bytes) -> None:
    message = dhcp.Message.decode(data)
    with never_refused():
        assert dhcp.Message.decode(message.encode()) == message


def _sides() -> tuple[Client, Server]:
    (ledger := SCRATCH / "leases.json").unlink(missing_ok=True)
    server = Server(_SERVER, _KEY, _MASTER, _PUBLIC, Ledger(ledger), skew=120, rate=10)
    return Client(_BASE, _CLIENT_KEY, _PUBLIC, lambda _: None), server


@PARSERS.add(_dialogues)
def dhcp_dialogue(data: bytes) -> None:
    """The stock client and the stock server speak in turn, and our two sides seal what they say."""
    client, server = _sides()
    for turn, packet in enumerate(parts(data)):
        sender, receiver = (server, client) if turn % 2 else (client, server)
        now = (_START + turn) * SECOND
        with suppress(RefusedError):
            sealed = sender.from_stack(dhcp.BROADCAST_MAC + _BASE.mac + dhcp.IPV4_TYPE + packet, now)
            dhcp.Message.decode(receiver.from_wire(sealed, now)[14:])


def _envelopes() -> Iterator[bytes]:
    now, request, ack = _START * SECOND, _message(dhcp.Type.REQUEST), _message(dhcp.Type.ACK)
    yield dhcp.Envelope(_SERVER.mac, _BASE.mac, dhcp.FROM_CLIENT, now, (_BASE,), request).seal(b"")
    yield dhcp.Envelope(_BASE.mac, _SERVER.mac, dhcp.FROM_SERVER, now, (_LEASE, _SERVER), ack).seal(b"")


@PARSERS.add(_envelopes, RefusedError)
def dhcp_envelope(data: bytes) -> None:
    client, server = _sides()
    client.from_stack(bytes(14) + _message(dhcp.Type.REQUEST), _START * SECOND)
    with suppress(ValueError):
        envelope = dhcp.Envelope.decode(data)
        own = envelope.certificates[0] if envelope.direction == dhcp.FROM_CLIENT else _BASE
        data = envelope.seal(key := dhcp.client_key(_MASTER, own))
        assert dhcp.Envelope.decode(data).is_authentic(key)
    (client if data.startswith(_BASE.mac) else server).from_wire(data, _START * SECOND)


@PARSERS.add(lambda: [b"10.0.0.9=02:00:00:00:00:09 # a printer\n10.0.0.1/24 02-00-00-00-00-01\n"], UserError)
def legacy_hosts(data: bytes) -> None:
    hosts = settings.legacy_hosts([], file_of(data))
    assert not set("".join(hosts)) - set("0123456789abcdef.:/=")


def _payments() -> list[bytes]:
    paid = [(puzzle.Scheme.INQUIRY, 0), (puzzle.Scheme.HASH, 8), (puzzle.Scheme.SQRT, 256)]
    return [puzzle.Payment(it, size, bytes(it.answer_size(size))).attach(b"request") for it, size in paid]


@PARSERS.add(_payments, ValueError)
def payment(data: bytes) -> None:
    request, paid = puzzle.Payment.detach(data)
    if paid:
        with never_refused():
            assert puzzle.Payment.detach(paid.attach(request)) == (request, paid)
            paid.seed(puzzle.Request(request))


@PARSERS.add(
    lambda: [puzzle.Alert(puzzle.Scheme.SQRT, puzzle.Freshness.NONE, 1, 256, 0, 0, bytes(8)).encode()]
)
def alert(data: bytes) -> None:
    if decoded := puzzle.Alert.decode(data):
        assert decoded.encode() == data


@PARSERS.add(lambda: samples("tests/puzzles/data/package-v1.bin"), ValueError)
def beacon_package(data: bytes) -> None:
    header = beacon.Header.decode(data)
    rest = data[len(header.encode()) :]
    assert header.encode() + rest == data
    size = len(beacon.parts_of(0, bytes(beacon.PER_PART * beacon.FINGERPRINT_SIZE))[0])
    digests = tuple(sha256(rest[at : at + size]).digest() for at in range(0, len(rest), size))
    package = beacon.Package.decode(replace(header, digests=digests).encode() + rest)
    tracker, offered = Tracker(skew=2), beacon.Beacon(header.start, bytes(32))
    with never_refused():
        tracker.add(package, header.start)
        assert tracker.offer(offered, Clocks(header.start, 0)) != "new"
        assert not tracker.sift([offered.encode()], header.start)


@PARSERS.add(lambda: [beacon.Beacon(1, bytes(32)).encode()], ValueError)
def beacon_packet(data: bytes) -> None:
    assert beacon.Beacon.decode(data).encode() == data[: beacon.BEACON_SIZE]


@PARSERS.add(lambda: samples("tests/puzzles/data/certificate-v1.bin"), ValueError)
def beacon_certificate(data: bytes) -> None:
    assert beacon.Certificate.decode(data).encode() == data


_AUTHORITY, _PUZZLE, _SECRET = samples(
    *(f"tests/timelock/data/{name}" for name in ("authority.crt", "sample.crt", "sample.secret"))
)


@PARSERS.add(lambda: [ssl.PEM_cert_to_DER_cert(_PUZZLE.decode())], UserError)
def timelock_certificate(data: bytes) -> None:
    path = file_of(ssl.DER_cert_to_PEM_cert(data).encode())
    key = certificates.read_key(path)
    assert key.challenge(b"") < key.modulus
    with suppress(UserError):
        certificates.read_key(path, file_of(_AUTHORITY, "authority.crt"))


def _record(kind: type[Record], data: bytes, name: str) -> Record:
    """It gets the right checksum, if it has the right fields."""
    path = file_of(data, name)
    with suppress(UserError):
        return kind.read(path)
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        document = json.loads(data)
        kind.model_validate({name: document[name] for name in kind.model_fields}).write(path)
    return kind.read(path)


@cache
def _keys() -> dict[str, PrivateKey]:
    return institution.read_keys(file_of(_SECRET, "sample/a.secret").parent)


@PARSERS.add(lambda: [_SECRET], UserError)
def timelock_key(data: bytes) -> None:
    _record(KeyRecord, data, "keys/a.secret")
    institution.read_keys(SCRATCH / "keys")


@PARSERS.add(lambda: samples("tests/timelock/data/sample.timelock"), UserError)
def timelock_solution(data: bytes) -> None:
    chain = _record(Chain, data, "solution")
    assert isinstance(chain, Chain)
    verdict = institution.verify(chain.document, chain, _keys())
    assert bool(verdict.credit) != bool(verdict.fault)


@PARSERS.add(lambda: samples("tests/timelock/data/sample.timelock.checkpoint"), UserError)
def timelock_checkpoint(data: bytes) -> None:
    _record(Checkpoint, data, "checkpoint")


@PARSERS.add(lambda: [b"1h30min", b"2.5 s 10ms"], UserError)
def duration(data: bytes) -> None:
    milliseconds = durations.parse("--credit", word_of(data))
    with never_refused():
        assert durations.parse("--credit", durations.describe(milliseconds)) == milliseconds


@PARSERS.add(lambda: [b"SESSIONS=100,hold=2.5 s"], UserError)
def click_arguments(data: bytes) -> None:
    arguments = settings.click_arguments("--set", word_of(data).split(","))
    assert not set("".join((*arguments, *arguments.values()))) & set("\"'$(),/;\\\n")


@PARSERS.add(lambda: [b"192.0.2.1:53", b"[2001:db8::1]:53"], UserError)
def address_and_port(data: bytes) -> None:
    assert 0 < Place.parse("--to", word_of(data)).endpoint[1] < 2**16
