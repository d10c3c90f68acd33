"""The payment that follows a request, and the alert that asks for one: see docs/puzzle-format.md."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256
from ipaddress import ip_address
from typing import Self

# For each difficulty l, the least odd i for which i * 2^(l-1) + 1 is prime.
FACTORS = {
    256: 435, 512: 425, 768: 279, 1024: 207, 1536: 3135,
    2048: 1695, 3072: 4445, 4096: 1337, 6144: 2865, 8192: 20997,
}  # fmt: skip
HASH_BITS = range(1, 33)
MAX_COPIES = 16
MAX_MESSAGE = 65507
MIN_INQUIRY = 72
VERSION = 1

REASONS = {
    "verified": ["puzzle_paid"],
    "legacy": ["puzzle_unpaid"],
    "stamped": ["puzzle_solving"],
    "passed": [
        "puzzle_other", "puzzle_copy", "puzzle_free", "puzzle_busy", "puzzle_no_room", "puzzle_alert",
        "puzzle_unheeded",
    ],
    "dropped": [
        "puzzle_alerted", "puzzle_required", "puzzle_outbid", "puzzle_duplicate", "puzzle_malformed",
        "puzzle_fragment", "puzzle_terms", "puzzle_unpadded", "puzzle_stale", "puzzle_wrong",
        "puzzle_stray_alert",
    ],
}  # fmt: skip

_FOOTER, _FOOTER_MAGIC = struct.Struct("!HHIBBBB4s"), b"PGPZ"
_ALERT, _ALERT_MAGIC = struct.Struct("!4sBBBBHHI8s32s"), b"PGPA"

Endpoint = tuple[str, int]


class Scheme(IntEnum):
    INQUIRY = 0
    SQRT = 1
    HASH = 2

    @property
    def difficulties(self) -> list[int]:
        """Each takes about twice the work of the one before, or more."""
        return list({Scheme.SQRT: FACTORS, Scheme.HASH: HASH_BITS}.get(self, ()))

    def answer_size(self, difficulty: int) -> int:
        if self is Scheme.INQUIRY:
            return 0
        if difficulty not in self.difficulties:
            choices = "1 to 32 bits" if self is Scheme.HASH else "one of " + " ".join(map(str, FACTORS))
            raise ValueError(f"{difficulty} is no difficulty of {self.name.lower()}: give {choices}")
        return 8 if self is Scheme.HASH else (hard_prime(difficulty).bit_length() + 7) // 8


class Freshness(IntEnum):
    NONE = 0
    BEACON = 1
    CHALLENGE = 2


def hard_prime(difficulty: int) -> int:
    return (FACTORS[difficulty] << (difficulty - 1)) + 1


def epoch_of(beacon: bytes) -> int:
    return int.from_bytes(beacon[:4])


@dataclass(frozen=True)
class Request:
    """A UDP payload with both its endpoints, or a whole frame with none."""

    data: bytes
    client: Endpoint | None = None
    server: Endpoint | None = None

    @property
    def id(self) -> bytes:
        ends = [ip_address(e[0]).packed + e[1].to_bytes(2) if e else b"" for e in (self.client, self.server)]
        return sha256(b"".join(bytes([len(end)]) + end for end in ends) + self.data).digest()

    @property
    def tag(self) -> bytes:
        return sha256(self.data).digest()[:8]


@dataclass(frozen=True)
class Payment:
    """With no arguments, an inquiry."""

    scheme: Scheme = Scheme.INQUIRY
    difficulty: int = 0
    answer: bytes = b""
    freshness: Freshness = Freshness.NONE
    epoch: int = 0
    attempt: int = 0

    def footer(self, request: bytes) -> bytes:
        if len(request) > MAX_MESSAGE:
            raise ValueError(f"a request has at most {MAX_MESSAGE} bytes")
        fields = (self.difficulty, self.epoch, self.scheme, self.freshness, self.attempt)
        return _FOOTER.pack(len(request), *fields, VERSION, _FOOTER_MAGIC)

    def size(self, request: bytes) -> int:
        """Of the message, before padding."""
        return len(request) + self.scheme.answer_size(self.difficulty) + _FOOTER.size

    def attach(self, request: bytes, padding: int = 0) -> bytes:
        """The message, which has at least `padding` bytes."""
        end = self.answer + self.footer(request)
        least = MIN_INQUIRY if self.scheme is Scheme.INQUIRY else padding
        return request.ljust(least - len(end), b"\0") + end

    @classmethod
    def detach(cls, message: bytes) -> tuple[bytes, Self | None]:
        """The request, and its payment if it has one. Raises ValueError for an unsound footer."""
        if not message.endswith(_FOOTER_MAGIC):
            return message, None
        body, footer = message[: -_FOOTER.size], message[-_FOOTER.size :]
        if len(footer) < _FOOTER.size:
            raise ValueError("the footer is cut short")
        length, difficulty, epoch, scheme, freshness, attempt, version, _ = _FOOTER.unpack(footer)
        if version != VERSION:
            raise ValueError(f"the footer has version {version}, and this Passgate reads {VERSION}")
        answer_at = len(body) - Scheme(scheme).answer_size(difficulty)
        if answer_at < length or (scheme == Scheme.INQUIRY and len(message) < MIN_INQUIRY):
            raise ValueError("the message is shorter than its footer says")
        payment = cls(Scheme(scheme), difficulty, body[answer_at:], Freshness(freshness), epoch, attempt)
        return body[:length], payment

    def seed(self, request: Request, salt: bytes = b"") -> bytes:
        """`salt` is the beacon or the challenge, where the freshness calls for one."""
        material = {
            Freshness.NONE: request.id,
            Freshness.BEACON: salt + request.id,
            Freshness.CHALLENGE: salt,
        }[self.freshness]
        return sha256(self.footer(request.data) + material).digest()


@dataclass(frozen=True)
class Alert:
    scheme: Scheme
    freshness: Freshness
    copies: int
    difficulty: int
    padding: int
    epoch: int
    tag: bytes
    challenge: bytes = bytes(32)

    def encode(self) -> bytes:
        return _ALERT.pack(_ALERT_MAGIC, VERSION, *vars(self).values())

    @classmethod
    def decode(cls, message: bytes) -> Self | None:
        """None for all that is not a sound alert, such as the service's own reply."""
        if len(message) != _ALERT.size or not message.startswith(_ALERT_MAGIC + bytes([VERSION])):
            return None
        _, _, scheme, freshness, *rest = _ALERT.unpack(message)
        try:
            alert = cls(Scheme(scheme), Freshness(freshness), *rest)
        except ValueError:
            return None
        sound = alert.difficulty in alert.scheme.difficulties and 1 <= alert.copies <= MAX_COPIES
        return alert if sound else None
