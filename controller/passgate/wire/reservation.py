"""A reservation, and the messages that carry it between controllers (docs/reservations.md, "Messages")."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Literal, NamedTuple, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from passgate.wire.keys import KEY_BYTES, Key

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
Profile = Literal["aes", "blowfish"]

DEFAULT_PORT = 61253
NONCE_BYTES = 12
CHALLENGE_BYTES = 8
MAX_MESSAGE_BYTES = 512
MAX_NUMBER = 8191
MAX_RATE = 10**12
MAX_SENDERS = 256
MAX_LIFETIME_MS = 3_600_000
MAX_SIBLINGS = 15
MAX_PATH = 32

_MAGIC = b"PGRS\x01"  # and the version
_HEADER = struct.Struct("!5sBxxII12s")
_TAG_BYTES = 16
_REQUEST = struct.Struct("!BB8sQIHQIHBBBB16s16s16s16s")
_ANSWER = struct.Struct("!BBBBB12s8sQ")
_KIND_RESERVE, _KIND_RELEASE, _KIND_ANSWER = 1, 2, 3
_SECRET0, _SECRET1, _BLOWFISH, _ATTACHED, _SEND, _SEND_EPOCH = (1 << bit for bit in range(6))
_WORN = 0x01


class MalformedMessageError(ValueError):
    pass


class ForgedMessageError(ValueError):
    """Not made under this key for these two addresses, or changed since."""


def longest_burst(rate: int) -> int:
    """A second's worth, or one packet of any size. More would make a hop's capacity mean nothing."""
    return min(max(rate // 8, 65535), 2**32 - 1)


class Name(NamedTuple):
    source: Network
    number: int


@dataclass(frozen=True, slots=True)
class Reservation:
    """What one router is told. A data plane takes any value of this type."""

    source: Network
    number: int
    destination: Network
    rate: int  # bits per second
    burst: int  # bytes
    profile: Profile = "aes"
    attached: bool = False
    senders: int = 1
    secrets: tuple[Key | None, Key | None] = (None, None)  # by epoch
    send: int | None = None  # the epoch to stamp with, where this router is a sender
    tag: int = 0

    def __post_init__(self) -> None:
        if not (
            self.source.version == self.destination.version
            and 0 <= self.number <= MAX_NUMBER
            and 1 <= self.rate <= MAX_RATE
            and 1 <= self.burst <= longest_burst(self.rate)
            and 0 <= self.tag < self.senders <= MAX_SENDERS
            and (self.send is None or self.secrets[self.send])
            and (self.open or self.secrets[0] != self.secrets[1])  # a code would pass once under each
        ):
            raise ValueError(f"{self} is out of range")

    @property
    def name(self) -> Name:
        return Name(self.source, self.number)

    @property
    def open(self) -> bool:
        """Whether routers admit by addresses alone."""
        return self.secrets == (None, None)


class Outcome(IntEnum):
    CHALLENGE = 0  # nothing was done: ask again, with the challenge in this answer
    ADMITTED = 1
    RELEASED = 2
    NOT_ACCEPTING = 3
    NO_FPAC = 4
    OPEN_NOT_ACCEPTED = 5
    WRONG_ORIGIN = 6
    OVER_CAPACITY = 7
    TOO_MANY = 8
    CONFLICT = 9


@dataclass(frozen=True, slots=True)
class Request:
    challenge: bytes
    sequence: int
    lifetime_ms: int
    reservation: Reservation
    release: bool = False

    def encode(self) -> bytes:
        it = self.reservation
        flags = {
            _SECRET0: it.secrets[0],
            _SECRET1: it.secrets[1],
            _BLOWFISH: it.profile == "blowfish",
            _ATTACHED: it.attached,
            _SEND: it.send is not None,
            _SEND_EPOCH: it.send,
        }
        return _REQUEST.pack(
            _KIND_RELEASE if self.release else _KIND_RESERVE,
            sum(flag for flag, is_set in flags.items() if is_set),
            *(self.challenge, self.sequence, self.lifetime_ms),
            *(it.number, it.rate, it.burst, it.senders, it.tag),
            *(it.source.version, it.source.prefixlen, it.destination.prefixlen),
            *(prefix.network_address.packed for prefix in (it.source, it.destination)),
            *(secret.raw if secret else bytes(KEY_BYTES) for secret in it.secrets),
        )

    @classmethod
    def decode(cls, body: bytes) -> Self:
        kind, flags, challenge, sequence, lifetime_ms, *terms = _REQUEST.unpack(body)
        number, rate, burst, senders, tag, version, source_length, destination_length, *blocks = terms
        source, destination, secret0, secret1 = blocks
        if kind not in (_KIND_RESERVE, _KIND_RELEASE) or lifetime_ms > MAX_LIFETIME_MS:
            raise ValueError("unknown kind, or too long a lifetime")
        size = _address_bytes(version)
        reservation = Reservation(
            source=ip_network((source[:size], source_length)),
            number=number,
            destination=ip_network((destination[:size], destination_length)),
            rate=rate,
            burst=burst,
            profile="blowfish" if flags & _BLOWFISH else "aes",
            attached=bool(flags & _ATTACHED),
            senders=senders,
            secrets=(Key(secret0) if flags & _SECRET0 else None, Key(secret1) if flags & _SECRET1 else None),
            send=int(bool(flags & _SEND_EPOCH)) if flags & _SEND else None,
            tag=tag,
        )
        return cls(challenge, sequence, lifetime_ms, reservation, release=kind == _KIND_RELEASE)


@dataclass(frozen=True, slots=True)
class Answer:
    request_nonce: bytes
    outcome: Outcome
    challenge: bytes
    sequence: int  # the highest that was taken from the asker under this challenge
    worn: bool = False  # this sender has used half of its counts
    siblings: tuple[Address, ...] = ()  # the AS's other routers, in the datagram's family
    path: tuple[int, ...] = ()  # to a sibling: the upgraded ASes on our way to the destination

    def encode(self) -> bytes:
        fixed = _ANSWER.pack(
            *(_KIND_ANSWER, _WORN if self.worn else 0, self.outcome, len(self.siblings), len(self.path)),
            *(self.request_nonce, self.challenge, self.sequence),
        )
        siblings = b"".join(sibling.packed for sibling in self.siblings)
        return fixed + siblings + struct.pack(f"!{len(self.path)}I", *self.path)

    @classmethod
    def decode(cls, body: bytes, ip_version: int) -> Self:
        _, flags, outcome, sibling_count, path_count, nonce, challenge, sequence = _ANSWER.unpack_from(body)
        if sibling_count > MAX_SIBLINGS or path_count > MAX_PATH:
            raise ValueError("a list is too long")
        layout = "!" + f"{_address_bytes(ip_version)}s" * sibling_count + "I" * path_count
        lists = struct.unpack(layout, body[_ANSWER.size :])
        siblings, path = tuple(map(ip_address, lists[:sibling_count])), lists[sibling_count:]
        return cls(nonce, Outcome(outcome), challenge, sequence, bool(flags & _WORN), siblings, path)


class Header(NamedTuple):
    """The clear part, which names the key."""

    sender_as: int
    sender_parity: int
    receiver_as: int
    receiver_parity: int
    nonce: bytes

    def encode(self) -> bytes:
        parities = self.sender_parity | self.receiver_parity << 1
        return _HEADER.pack(_MAGIC, parities, self.sender_as, self.receiver_as, self.nonce)

    @classmethod
    def decode(cls, datagram: bytes) -> Self:
        if len(datagram) <= _HEADER.size + _TAG_BYTES or not datagram.startswith(_MAGIC):
            raise MalformedMessageError("not a version 1 message")
        _, parities, sender_as, receiver_as, nonce = _HEADER.unpack_from(datagram)
        return cls(sender_as, parities & 1, receiver_as, parities >> 1 & 1, nonce)


def seal(key: Key, header: Header, source: Address, destination: Address, message: Request | Answer) -> bytes:
    clear = header.encode()
    associated = clear + source.packed + destination.packed
    return clear + AESGCM(key.raw).encrypt(header.nonce, message.encode(), associated)


def unseal(key: Key, datagram: bytes, source: Address, destination: Address) -> Request | Answer:
    nonce = Header.decode(datagram).nonce
    associated = datagram[: _HEADER.size] + source.packed + destination.packed
    try:
        body = AESGCM(key.raw).decrypt(nonce, datagram[_HEADER.size :], associated)
    except InvalidTag:
        raise ForgedMessageError from None
    try:
        return Answer.decode(body, source.version) if body[0] == _KIND_ANSWER else Request.decode(body)
    except (ValueError, struct.error) as error:
        raise MalformedMessageError(str(error)) from None


def _address_bytes(ip_version: int) -> int:
    if ip_version not in (4, 6):
        raise ValueError(f"there is no IPv{ip_version}")
    return 4 if ip_version == 4 else 16
