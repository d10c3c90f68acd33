"""The two datagrams by which an AS fetches a first-level key (docs/piskes-formats.md, "The exchange")."""

import hashlib
import hmac
import struct
from dataclasses import dataclass, replace
from typing import Self

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import Level1Key, Secret, prf
from passgate.wire.piskes.requests import Endpoint

VERSION = 1
_REQUEST_TYPE, _REPLY_TYPE = 1, 2
_CONTEXT = b"passgate piskes exchange\0"  # the AS's key also signs TLS handshakes
_TICKET_INPUT = b"\xffticket"  # no derivation of DRKey's begins with this byte
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)

_QUESTION = struct.Struct("!BBHQQIQ32s18s")  # the signed part of a request
_PROOFS = struct.Struct("!64sHI16s")  # its signature, and its ticket
_ANSWER = struct.Struct("!BB8sII64s")  # the signed part of a reply
REQUEST_BYTES = _QUESTION.size + _PROOFS.size
REPLY_BYTES = _ANSWER.size + 64  # fewer than a request's, so that nothing is amplified
ID_BYTES = 8


class MalformedError(ValueError):
    """Not a message of this kind and version."""


class TicketKey(Secret):
    """Makes tickets, so that a first-level key is never used with two algorithms."""


def ticket_key(key: Level1Key) -> TicketKey:
    return TicketKey(prf(key.raw, _TICKET_INPUT))


def server_name(server: Endpoint) -> bytes:
    """How a request names the one server that may answer it."""
    return server.address.packed.rjust(6, b"\xff").rjust(16, b"\0") + server.port.to_bytes(2)


@dataclass(frozen=True, slots=True)
class Ticket:
    """A MAC under a first-level key that the subject has already, named by its protocol and a time."""

    protocol: int = 0
    time: int = 0  # 0 for no ticket
    tag: bytes = bytes(16)


@dataclass(frozen=True, slots=True)
class Request:
    protocol: int
    issuer: int
    subject: int
    time: int  # at which the key is to be in force
    sent_ms: int
    public: bytes  # X25519, made for this request alone
    server: bytes  # from `server_name`
    signature: bytes = bytes(64)
    ticket: Ticket = Ticket()

    @classmethod
    def decode(cls, datagram: bytes) -> Self:
        _check_head(datagram, _REQUEST_TYPE, REQUEST_BYTES)
        _, _, protocol, issuer, subject, time, sent_ms, public, server = _QUESTION.unpack_from(datagram)
        signature, *ticket = _PROOFS.unpack_from(datagram, _QUESTION.size)
        return cls(protocol, issuer, subject, time, sent_ms, public, server, signature, Ticket(*ticket))

    def encode(self) -> bytes:
        ticket = self.ticket
        return self._question() + _PROOFS.pack(self.signature, ticket.protocol, ticket.time, ticket.tag)

    def digest(self) -> bytes:
        """Of the signed part, so that a copy with another ticket is still a copy."""
        return hashlib.sha256(self._question()).digest()

    def signed(self, key: Ed25519PrivateKey) -> Self:
        return replace(self, signature=key.sign(_CONTEXT + self._question()))

    def is_signed_by(self, public: bytes) -> bool:
        return _verifies(public, self.signature, self._question())

    def with_ticket(self, key: Level1Key, protocol: int, time: int) -> Self:
        return replace(self, ticket=Ticket(protocol, time, self._tag(ticket_key(key))))

    def has_ticket_of(self, key: TicketKey) -> bool:
        return hmac.compare_digest(self.ticket.tag, self._tag(key))

    def _tag(self, key: TicketKey) -> bytes:
        return hmac.digest(key.raw, self._question() + self.signature, "sha256")[:16]

    def _question(self) -> bytes:
        fields = self.protocol, self.issuer, self.subject, self.time, self.sent_ms, self.public, self.server
        return _QUESTION.pack(VERSION, _REQUEST_TYPE, *fields)


@dataclass(frozen=True, slots=True)
class Reply:
    request_id: bytes  # how the request's digest begins; the signature covers all of it
    epoch: Epoch  # the issuer's, without the pair's offset
    sealed: bytes
    signature: bytes = bytes(64)

    @classmethod
    def to(cls, request: Request, epoch: Epoch, key: Level1Key, signer: Ed25519PrivateKey) -> Self:
        """Raises MalformedError if the request's public value is of low order."""
        digest = request.digest()
        try:
            sealed = _SUITE.encrypt(
                key.raw, X25519PublicKey.from_public_bytes(request.public), _CONTEXT + digest
            )
        except ValueError:
            raise MalformedError("a weak public value") from None
        reply = cls(digest[:ID_BYTES], epoch, sealed)
        return replace(reply, signature=signer.sign(_CONTEXT + reply._answer() + digest))

    @classmethod
    def decode(cls, datagram: bytes) -> Self:
        _check_head(datagram, _REPLY_TYPE, REPLY_BYTES)
        _, _, request_id, begin, end, sealed = _ANSWER.unpack_from(datagram)
        return cls(request_id, Epoch(begin, end), sealed, datagram[_ANSWER.size :])

    def encode(self) -> bytes:
        return self._answer() + self.signature

    def is_signed_by(self, public: bytes, request: Request) -> bool:
        return _verifies(public, self.signature, self._answer() + request.digest())

    def open(self, private: X25519PrivateKey, request: Request) -> Level1Key:
        try:
            return Level1Key(_SUITE.decrypt(self.sealed, private, _CONTEXT + request.digest()))
        except (InvalidTag, ValueError):
            raise MalformedError("the key is not sealed for this request") from None

    def _answer(self) -> bytes:
        return _ANSWER.pack(VERSION, _REPLY_TYPE, self.request_id, *self.epoch, self.sealed)


def _check_head(datagram: bytes, kind: int, size: int) -> None:
    if len(datagram) != size or datagram[:2] != bytes([VERSION, kind]):
        raise MalformedError("another length, version or type")


def _verifies(public: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, _CONTEXT + message)
    except InvalidSignature:
        return False
    return True
