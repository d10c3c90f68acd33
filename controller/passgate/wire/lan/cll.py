"""A model of the link layer's frames, after docs/cll-format.md. It shares no code with the core.

It makes and checks each frame, so it can play a peer against the real elements, honest or not:

    attempt = alice.request(address=IPv4Address("10.0.0.2"))
    reply, bobs = bob.reply(attempt.frame)
    alices = attempt.complete(reply)
    assert bobs.open(alices.seal(frame)) == frame

Importing it teaches Scapy to dissect EtherType 0x88B5.
"""

import os
import time
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import sha256
from ipaddress import IPv4Address
from typing import Any, ClassVar

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scapy.fields import (
    ByteEnumField,
    ByteField,
    IPField,
    LongField,
    ShortField,
    XIntField,
    XStrFixedLenField,
    XStrLenField,
)
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_layers

from passgate.wire.lan.certificate import SIZE, Certificate, decode_credential, is_vouched_for

ETHER_TYPE = 0x88B5
BROADCAST = b"\xff" * 6

_REASONS_BY_VERDICT = {
    "stamped": "sealed signed",
    "passed": "held resolving handshake retransmission",
    "legacy": "legacy",
    "verified": "unicast_ok signed_ok request_ok reply_ok control",
    "dropped": """conflict not_for_us unprotected malformed other_type too_big no_certificate bad_certificate
        expired bad_signature bad_tag stale replayed unsolicited no_session foreign_source not_router dhcp
        dhcp_outside over_budget full""",
}
REASONS = {f"cll_{it}": verdict for verdict, names in _REASONS_BY_VERDICT.items() for it in names.split()}


class Kind(IntEnum):
    REQUEST = 1
    REPLY = 2
    UNICAST = 3
    SIGNED = 4
    HELLO = 5
    DHCP = 6


class RefusedError(ValueError):
    """A frame is not authentic. The message is the reason that the elements would count."""


class CLL(Packet):
    fields_desc: ClassVar[Any] = [ByteField("version", 1), ByteEnumField("kind", 0, Kind)]


class Handshake(Packet):
    fields_desc: ClassVar[Any] = [
        ByteField("encrypt", 0),
        ByteField("certificates", 1),
        IPField("target", "0.0.0.0"),
        LongField("timestamp", 0),
        XStrFixedLenField("nonce", b"", 16),
        XStrFixedLenField("key", b"", 32),
        XStrLenField("credential", b"", length_from=lambda it: SIZE * it.certificates),
        XStrFixedLenField("signature", b"", 64),
    ]


class Unicast(Packet):
    fields_desc: ClassVar[Any] = [
        XIntField("session", 0),
        LongField("sequence", 0),
        XStrFixedLenField("tag", b"", 16),
    ]


class Signed(Packet):
    fields_desc: ClassVar[Any] = [
        ByteField("certificates", 1),
        ByteField("zero", 0),
        ShortField("length", 0),
        LongField("timestamp", 0),
        XStrFixedLenField("signature", b"", 64),
        XStrLenField("credential", b"", length_from=lambda it: SIZE * it.certificates),
        XStrLenField("body", b"", length_from=lambda it: it.length),
    ]


bind_layers(Ether, CLL, type=ETHER_TYPE)
bind_layers(CLL, Handshake, kind=Kind.REPLY)
bind_layers(CLL, Handshake, kind=Kind.REQUEST)
bind_layers(CLL, Unicast, kind=Kind.UNICAST)
bind_layers(CLL, Signed, kind=Kind.SIGNED)

_REQUEST, _REPLY, _SIGNED = (b"passgate cll 1 " + it for it in (b"request", b"reply", b"signed"))


def _frame(addresses: bytes, kind: Kind, rest: Packet | bytes) -> bytes:
    return addresses + ETHER_TYPE.to_bytes(2) + bytes(CLL(kind=kind)) + bytes(rest)


def hello(to: bytes, source: bytes) -> bytes:
    """An inner frame that says nothing: sealed it confirms a session, and signed it brings a credential."""
    return _frame(to + source, Kind.HELLO, bytes(12))


def _unpadded(handshake: bytes) -> bytes:
    return handshake[: 78 + SIZE * handshake[17] + 64]


def _signer(frame: bytes, credential: bytes, authority: bytes, signature: bytes, text: bytes) -> Certificate:
    chain = decode_credential(credential)
    if not is_vouched_for(chain, authority) or chain[0].mac != frame[6:12]:
        raise RefusedError("cll_bad_certificate")
    try:
        Ed25519PublicKey.from_public_bytes(chain[0].public_key).verify(signature, text)
    except InvalidSignature:
        raise RefusedError("cll_bad_signature") from None
    return chain[0]


def check_handshake(frame: bytes, authority: bytes, request: bytes | None = None) -> Certificate:
    """The sender of a request, or of the reply to `request`. Times are left to the caller."""
    fields = Handshake(frame[16:])
    if request and fields.nonce != Handshake(request[16:]).nonce:
        raise RefusedError("cll_unsolicited")
    label = _REPLY + sha256(_unpadded(request)).digest() if request else _REQUEST
    return _signer(frame, fields.credential, authority, fields.signature, label + _unpadded(frame)[:-64])


def check_signed(frame: bytes, authority: bytes, known: bytes = b"") -> bytes:
    """The inner frame. `known` is the credential for a frame that carries none."""
    fields = Signed(frame[16:])
    text = _SIGNED + frame[:28] + fields.credential + fields.body
    if not (fields.credential or known):
        raise RefusedError("cll_no_certificate")
    _signer(frame, fields.credential or known, authority, fields.signature, text)
    return frame[:12] + bytes(fields.body)


@dataclass
class Session:
    number: int
    encrypted: bool
    sending_key: bytes = field(repr=False)
    receiving_key: bytes = field(repr=False)
    sequence: int = 0

    @classmethod
    def agree(cls, key: X25519PrivateKey, request: bytes, reply: bytes, initiator: bool) -> "Session":
        asked, answered = Handshake(request[16:]), Handshake(reply[16:])
        secret = key.exchange(X25519PublicKey.from_public_bytes((answered if initiator else asked).key))
        salt = sha256(_unpadded(request) + _unpadded(reply)).digest()
        keys = HKDF(SHA256(), 36, salt, b"passgate cll 1 keys").derive(secret)
        ours, theirs = (keys[:16], keys[16:32]) if initiator else (keys[16:32], keys[:16])
        return cls(int.from_bytes(keys[32:]), bool(asked.encrypt or answered.encrypt), ours, theirs)

    def seal(self, inner: bytes, sequence: int | None = None) -> bytes:
        if sequence is None:
            sequence, self.sequence = self.sequence, self.sequence + 1
        header = _frame(inner[:12], Kind.UNICAST, Unicast(session=self.number, sequence=sequence))[:28]
        secret, plain = (inner[12:], b"") if self.encrypted else (b"", inner[12:])
        sealed = AESGCM(self.sending_key).encrypt(sequence.to_bytes(12), secret, header + plain)
        return header + sealed[-16:] + sealed[:-16] + plain

    def open(self, frame: bytes) -> bytes:
        """The inner frame. It keeps no window."""
        fields = Unicast(frame[16:44])
        if fields.session != self.number:
            raise RefusedError("cll_no_session")
        secret, plain = (frame[44:], b"") if self.encrypted else (b"", frame[44:])
        nonce = fields.sequence.to_bytes(12)
        try:
            opened = AESGCM(self.receiving_key).decrypt(nonce, secret + fields.tag, frame[:28] + plain)
        except InvalidTag:
            raise RefusedError("cll_bad_tag") from None
        return frame[:12] + opened + plain


@dataclass(frozen=True)
class Attempt:
    """A request, and what its sender keeps for the reply."""

    frame: bytes
    key: X25519PrivateKey
    authority: bytes

    def complete(self, reply: bytes) -> Session:
        check_handshake(reply, self.authority, self.frame)
        return Session.agree(self.key, self.frame, reply, initiator=True)


@dataclass
class Peer:
    """A host. Nothing ties `key` to `credential`, so another's credential makes a forger.

    Timestamps come from the clock, and nonces and X25519 keys from chance, unless they are given.
    """

    key: Ed25519PrivateKey
    credential: bytes
    authority: bytes = b""  # needed only to check what others send
    encrypt: bool = False
    last_timestamp: int = 0

    @property
    def mac(self) -> bytes:
        return self.credential[2:8]

    def request(
        self,
        address: IPv4Address | None = None,
        to: bytes = BROADCAST,
        *,
        timestamp: int | None = None,
        nonce: bytes | None = None,
        key: X25519PrivateKey | None = None,
    ) -> Attempt:
        """To everyone for an `address`, or `to` one MAC."""
        key = key or X25519PrivateKey.generate()
        fields = Handshake(target=str(address or "0.0.0.0"), nonce=nonce or os.urandom(16))
        frame = self._handshake(to, Kind.REQUEST, fields, key, timestamp, _REQUEST)
        return Attempt(frame, key, self.authority)

    def reply(
        self, request: bytes, *, timestamp: int | None = None, key: X25519PrivateKey | None = None
    ) -> tuple[bytes, Session]:
        """Answers any authentic request, whomever it seeks."""
        check_handshake(request, self.authority)
        key = key or X25519PrivateKey.generate()
        label = _REPLY + sha256(_unpadded(request)).digest()
        fields = Handshake(nonce=Handshake(request[16:]).nonce)
        frame = self._handshake(request[6:12], Kind.REPLY, fields, key, timestamp, label)
        return frame, Session.agree(key, request, frame, initiator=False)

    def sign(self, inner: bytes, *, timestamp: int | None = None, with_credential: bool = True) -> bytes:
        """The inner frame's addresses are kept, whoever's they are."""
        credential = self.credential if with_credential else b""
        fields = Signed(certificates=len(credential) // SIZE, length=len(inner) - 12)
        fields.timestamp = self._timestamp(timestamp)
        header, rest = _frame(inner[:12], Kind.SIGNED, fields)[:28], credential + inner[12:]
        return header + self.key.sign(_SIGNED + header + rest) + rest

    def _handshake(
        self, to: bytes, kind: Kind, fields: Handshake, key: X25519PrivateKey, when: int | None, label: bytes
    ) -> bytes:
        fields.encrypt = int(self.encrypt)
        fields.timestamp = self._timestamp(when)
        fields.key = key.public_key().public_bytes_raw()
        fields.certificates, fields.credential = len(self.credential) // SIZE, self.credential
        unsigned = _frame(to + self.mac, kind, fields)[:-64]
        return unsigned + self.key.sign(label + unsigned)

    def _timestamp(self, given: int | None) -> int:
        if given is not None:
            return given
        self.last_timestamp = max(self.last_timestamp + 1, time.time_ns())
        return self.last_timestamp
