"""Beacons, and the signed packages of their fingerprints: see docs/puzzle-format.md.

Every `decode` raises ValueError for bytes that are not what it reads.
"""

import struct
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from hashlib import sha256
from typing import Self

VERSION = 1
BEACON_SIZE = 48
HEADER_PACKET_SIZE = 1200
FINGERPRINT_SIZE = 16
PER_PART = 64
MAX_PERIOD = 3600
MAX_COUNT = 1 << 20
CERTIFICATE_SIZE = 112
NEVER = 2**64 - 1

_MAGIC, _CERTIFICATE_MAGIC = b"PGBN", b"PGBC"
_PREFIX_SIZE, _DIGEST_SIZE, _SIGNATURE_SIZE, _PROOF_SIZE = 8, 32, 64, 8
_SPAN, _PLACE = struct.Struct("!QII"), struct.Struct("!QI")
_DIGESTS_AT = _PREFIX_SIZE + _SPAN.size + CERTIFICATE_SIZE
_BARE_HEADER_SIZE = _DIGESTS_AT + _SIGNATURE_SIZE + _PROOF_SIZE
_FINGERPRINTS_AT = _PREFIX_SIZE + _PLACE.size
_FULL_PART_SIZE = _FINGERPRINTS_AT + PER_PART * FINGERPRINT_SIZE

MAX_BROADCAST_COUNT = (HEADER_PACKET_SIZE - _BARE_HEADER_SIZE) // _DIGEST_SIZE * PER_PART
MAX_FILE_SIZE = _BARE_HEADER_SIZE + MAX_COUNT // PER_PART * (_DIGEST_SIZE + _FULL_PART_SIZE)


class Kind(IntEnum):
    BEACON = 1
    REQUEST = 2
    HEADER = 3
    PART = 4

    @cached_property
    def prefix(self) -> bytes:
        return _MAGIC + bytes([VERSION, self, 0, 0])


def _check_start(data: bytes, prefix: bytes, least: int, what: str) -> None:
    if data[:4] == prefix[:4] and data[4:5] > bytes([VERSION]):
        raise ValueError(f"has version {data[4]}, from a newer Passgate; this one reads {VERSION}")
    if not data.startswith(prefix):
        raise ValueError(f"is not {what}")
    if len(data) < least:
        raise ValueError("is cut short")


def _pieces(data: bytes, size: int) -> tuple[bytes, ...]:
    return tuple(data[at : at + size] for at in range(0, len(data), size))


def request(size: int = BEACON_SIZE) -> bytes:
    return Kind.REQUEST.prefix.ljust(max(size, BEACON_SIZE), b"\0")


@dataclass(frozen=True)
class Beacon:
    time: int
    value: bytes = field(repr=False)  # a secret until its time has come

    def encode(self) -> bytes:
        return Kind.BEACON.prefix + self.time.to_bytes(8) + self.value

    @classmethod
    def decode(cls, packet: bytes) -> Self:
        _check_start(packet, Kind.BEACON.prefix, BEACON_SIZE, "a beacon")
        return cls(int.from_bytes(packet[8:16]), packet[16:BEACON_SIZE])

    @property
    def fingerprint(self) -> bytes:
        return sha256(self.encode()).digest()[:FINGERPRINT_SIZE]


@dataclass(frozen=True)
class Certificate:
    key: bytes
    expiry: int
    signature: bytes = b""

    @property
    def signed(self) -> bytes:
        return _CERTIFICATE_MAGIC + bytes([VERSION, 0, 0, 0]) + self.key + self.expiry.to_bytes(8)

    def encode(self) -> bytes:
        return self.signed + self.signature

    @classmethod
    def decode(cls, data: bytes) -> Self:
        prefix = _CERTIFICATE_MAGIC + bytes([VERSION, 0, 0, 0])
        _check_start(data, prefix, CERTIFICATE_SIZE, "a beacon server's certificate")
        if len(data) > CERTIFICATE_SIZE:
            raise ValueError("is longer than a certificate")
        return cls(data[8:40], int.from_bytes(data[40:48]), data[48:])


@dataclass(frozen=True)
class Header:
    start: int
    period: int
    count: int
    certificate: Certificate
    digests: tuple[bytes, ...]
    signature: bytes = b""
    proof: bytes = bytes(_PROOF_SIZE)

    @property
    def end(self) -> int:
        """No beacon is in force from then on."""
        return min(self.start + self.count * self.period, self.certificate.expiry)

    @property
    def source(self) -> tuple[bytes, int]:
        """Packages with the same source have the same beacons, where they overlap."""
        return self.certificate.key, self.period

    def index_at(self, time: float) -> int:
        """Of the beacon in force, from 1. The thesis rounds up, which is one short on each boundary."""
        return int((time - self.start) // self.period) + 1

    @property
    def signed(self) -> bytes:
        span = _SPAN.pack(self.start, self.period, self.count)
        return Kind.HEADER.prefix + span + self.certificate.encode() + b"".join(self.digests)

    @property
    def proof_seed(self) -> bytes:
        return sha256(self.signed + self.signature).digest()

    def encode(self) -> bytes:
        return self.signed + self.signature + self.proof

    def packet(self) -> bytes:
        return self.encode().ljust(HEADER_PACKET_SIZE, b"\0")

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Ignores what follows the header."""
        _check_start(data, Kind.HEADER.prefix, _BARE_HEADER_SIZE, "a package of fingerprints")
        start, period, count = _SPAN.unpack_from(data, _PREFIX_SIZE)
        if not (1 <= period <= MAX_PERIOD and 1 <= count <= MAX_COUNT):
            raise ValueError("has a period or a count out of range")
        signature_at = _DIGESTS_AT + -(-count // PER_PART) * _DIGEST_SIZE
        proof_at = signature_at + _SIGNATURE_SIZE
        if len(data) < proof_at + _PROOF_SIZE:
            raise ValueError("is cut short")
        certificate = Certificate.decode(data[_DIGESTS_AT - CERTIFICATE_SIZE : _DIGESTS_AT])
        digests = _pieces(data[_DIGESTS_AT:signature_at], _DIGEST_SIZE)
        ending = data[signature_at:proof_at], data[proof_at : proof_at + _PROOF_SIZE]
        return cls(start, period, count, certificate, digests, *ending)


def parts_of(start: int, fingerprints: bytes) -> tuple[bytes, ...]:
    pieces = _pieces(fingerprints, PER_PART * FINGERPRINT_SIZE)
    return tuple(Kind.PART.prefix + _PLACE.pack(start, n) + piece for n, piece in enumerate(pieces))


@dataclass(frozen=True)
class Package:
    """Its parts match its header. Whether the header can be trusted is for its reader to check."""

    header: Header
    parts: tuple[bytes, ...] = field(repr=False)

    def fingerprint(self, index: int) -> bytes:
        """Empty for an index that the package does not cover."""
        if not 1 <= index <= self.header.count:
            return b""
        part, place = divmod(index - 1, PER_PART)
        return self.parts[part][_FINGERPRINTS_AT + place * FINGERPRINT_SIZE :][:FINGERPRINT_SIZE]

    def encode(self) -> bytes:
        return self.header.encode() + b"".join(self.parts)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        header = Header.decode(data)
        parts = _pieces(data[len(header.encode()) :], _FULL_PART_SIZE)
        if tuple(sha256(part).digest() for part in parts) != header.digests:
            raise ValueError("is damaged: its fingerprints do not match its header")
        return cls(header, parts)
