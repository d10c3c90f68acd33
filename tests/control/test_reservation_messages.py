"""The bytes of docs/reservations.md, written out by hand and sealed without the code under test."""

import hmac
from ipaddress import ip_address, ip_network

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from passgate.dataplane.reservations import reservation_lines
from passgate.wire import reservation as wire
from passgate.wire.keys import RESERVATION_SALT, Key, PrivateValue, derive

# RFC 7748, section 6.1
ALICE = bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
BOB = bytes.fromhex("5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb")
SHARED = bytes.fromhex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")

SOURCE, DESTINATION = ip_address("198.51.100.1"), ip_address("203.0.113.1")
NONCE = bytes(range(12))
HEADER = wire.Header(64500, 0, 64502, 1, NONCE)
HEADER_BYTES = bytes.fromhex("50475253 01 02 0000 0000fbf4 0000fbf6") + NONCE

RESERVATION = wire.Reservation(
    *(ip_network("198.51.100.128/25"), 7, ip_network("203.0.113.9/32"), 500_000, 6250, "blowfish", True, 3),
    secrets=(None, Key(b"\xab" * 16)),
    send=1,
    tag=2,
)
REQUEST = wire.Request(b"\xcc" * 8, 2**32 + 1, 40_000, RESERVATION)
REQUEST_BYTES = bytes.fromhex(
    "01 3e cccccccccccccccc 0000000100000001 00009c40 0007 000000000007a120 0000186a 0003 02 04 19 20"
    "c6336480 000000000000000000000000 cb007109 000000000000000000000000" + "00" * 16 + "ab" * 16
)
ANSWER = wire.Answer(NONCE, wire.Outcome.OVER_CAPACITY, b"\xcc" * 8, 5, True, (SOURCE,), (64501, 64502))
ANSWER_BYTES = bytes.fromhex(
    "03 01 07 01 02 000102030405060708090a0b cccccccccccccccc 0000000000000005 c6336401 0000fbf5 0000fbf6"
)


def by_the_manual(body):
    values = b"".join(
        X25519PrivateKey.from_private_bytes(it).public_key().public_bytes_raw() for it in (ALICE, BOB)
    )
    extracted = hmac.digest(b"passgate reservation v1", SHARED, "sha256")
    key = hmac.digest(extracted, HEADER_BYTES[8:16] + values + b"\x01", "sha256")[:16]
    return HEADER_BYTES + AESGCM(key).encrypt(NONCE, body, HEADER_BYTES + SOURCE.packed + DESTINATION.packed)


KEY = derive(64500, PrivateValue(ALICE), 64502, PrivateValue(BOB).public, RESERVATION_SALT).stamp


@pytest.mark.parametrize(("message", "body"), [(REQUEST, REQUEST_BYTES), (ANSWER, ANSWER_BYTES)])
def test_golden(message, body):
    datagram = by_the_manual(body)
    assert wire.seal(KEY, HEADER, SOURCE, DESTINATION, message) == datagram
    assert wire.Header.decode(datagram) == HEADER
    assert wire.unseal(KEY, datagram, SOURCE, DESTINATION) == message


def changed(body, offset, value):
    return body[:offset] + bytes([value]) + body[offset + 1 :]


@pytest.mark.parametrize(
    "body",
    [
        REQUEST_BYTES[:-1],
        REQUEST_BYTES + b"\0",
        changed(REQUEST_BYTES, 0, 9),  # kind
        changed(REQUEST_BYTES, 1, 0x12),  # stamps with an epoch that has no secret
        changed(REQUEST_BYTES, 1, 0x3F)[:-32] + b"\xab" * 32,  # one secret in both epochs
        changed(REQUEST_BYTES, 18, 1),  # lifetime
        changed(REQUEST_BYTES, 22, 0x20),  # number
        changed(REQUEST_BYTES, 24, 1),  # rate
        changed(REQUEST_BYTES, 32, 1),  # burst
        changed(REQUEST_BYTES, 38, 3),  # tag
        changed(REQUEST_BYTES, 39, 5),  # family
        changed(REQUEST_BYTES, 40, 24),  # host bits
        changed(REQUEST_BYTES, 41, 33),
        changed(ANSWER_BYTES, 2, 99),  # outcome
        changed(ANSWER_BYTES, 3, 2),  # more siblings than bytes
        changed(ANSWER_BYTES, 3, 16) + bytes(60),
        ANSWER_BYTES[:1],
    ],
    ids=lambda _: "",
)
def test_an_authentic_message_that_no_engine_would_take_is_malformed(body):
    with pytest.raises(wire.MalformedMessageError):
        wire.unseal(KEY, by_the_manual(body), SOURCE, DESTINATION)


def test_ipv6_and_the_longest_answer():
    near, far = ip_address("2001:db8::1"), ip_address("2001:db8:1::1")
    reservation = wire.Reservation(ip_network("2001:db8::/48"), 8191, ip_network(far), 1, 1)
    longest = wire.Answer(NONCE, wire.Outcome.ADMITTED, bytes(8), 0, False, (far,) * 15, (1,) * 32)
    for message in (wire.Request(bytes(8), 1, 1, reservation, release=True), longest):
        datagram = wire.seal(KEY, HEADER, near, far, message)
        assert len(datagram) <= wire.MAX_MESSAGE_BYTES
        assert wire.unseal(KEY, datagram, near, far) == message


def test_the_reservation_language():
    opened = wire.Reservation(ip_network("2001:db8::/48"), 0, ip_network("2001:db8:1::/48"), 8, 1)
    assert list(reservation_lines([RESERVATION, opened], [RESERVATION.name])) == [
        "version 1\n",
        "release 198.51.100.128/25 7\n",
        "reserve 198.51.100.128/25 7 to=203.0.113.9/32 rate=500000 burst=6250 profile=blowfish senders=3"
        f" secret1={'ab' * 16} attached send=1 tag=2\n",
        "reserve 2001:db8::/48 0 to=2001:db8:1::/48 rate=8 burst=1 profile=aes senders=1 open\n",
    ]
