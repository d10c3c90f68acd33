"""X25519 values and the directional keys made from them (docs/wire-format.md, "Keys").

Each kind of value is its own type, and none prints its bytes.
"""

import hashlib
import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

VALUE_BYTES = 32
KEY_BYTES = 16
SALT = b"passgate passport v1"
RESERVATION_SALT = b"passgate reservation v1"
_HASH = SHA256()
_FIRST_BLOCK = struct.Struct("!II32s32sB")  # source AS, verifier AS, their public values, and HKDF's counter


class WeakValueError(ValueError):
    """A public value of low order, which gives the all-zero secret whatever the private value."""


def _check_length(raw: bytes, length: int) -> None:
    if len(raw) != length:
        raise ValueError(f"needs {length} bytes, not {len(raw)}")


@dataclass(frozen=True, slots=True, repr=False)
class Key:
    """An AES key: one with which an AS stamps or writes to another, or a reservation's secret."""

    raw: bytes

    def __post_init__(self) -> None:
        _check_length(self.raw, KEY_BYTES)

    def __repr__(self) -> str:
        return "Key(redacted)"


@dataclass(frozen=True, slots=True, repr=False)
class PublicValue:
    raw: bytes

    def __post_init__(self) -> None:
        _check_length(self.raw, VALUE_BYTES)

    @property
    def fingerprint(self) -> str:
        """Short enough for two operators to compare by eye."""
        return hashlib.sha256(self.raw).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"PublicValue({self.fingerprint})"


@dataclass(frozen=True, repr=False)
class PrivateValue:
    raw: bytes

    def __post_init__(self) -> None:
        _check_length(self.raw, VALUE_BYTES)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(VALUE_BYTES))

    @cached_property
    def _x25519(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(self.raw)

    @cached_property
    def public(self) -> PublicValue:
        return PublicValue(self._x25519.public_key().public_bytes_raw())

    def __repr__(self) -> str:
        return "PrivateValue(redacted)"


class KeyPair(NamedTuple):
    stamp: Key  # from us to the peer
    verify: Key  # from the peer to us


def cmac(key: bytes, message: bytes) -> bytes:
    mac = CMAC(AES(key))
    mac.update(message)
    return mac.finalize()


def derive(our_as: int, ours: PrivateValue, peer_as: int, theirs: PublicValue, salt: bytes = SALT) -> KeyPair:
    """Both directions' keys, for the price of one exchange."""
    [both] = derive_packed(our_as, ours, [(peer_as, theirs)], salt)
    return KeyPair(stamp=Key(both[:KEY_BYTES]), verify=Key(both[KEY_BYTES:]))


def derive_packed(
    our_as: int, ours: PrivateValue, peers: Sequence[tuple[int, PublicValue]], salt: bytes = SALT
) -> list[bytes]:
    """For each peer, the stamping key and then the verifying key. Never print them.

    Each stage runs for all of them before the next, which keeps its code in the processor's caches.
    """
    values = [X25519PublicKey.from_public_bytes(theirs.raw) for _, theirs in peers]
    try:
        shared = list(map(ours._x25519.exchange, values))
    except ValueError:  # how OpenSSL reports an all-zero result
        whose = f"AS {peers[0][0]}" if len(peers) == 1 else "a peer"
        raise WeakValueError(f"the public value of {whose} gives an all-zero secret") from None
    # HKDF, with one extraction for both keys, at half the cost of the library's two. A key is one block.
    salted, public, keys = HMAC(salt, _HASH), ours.public.raw, []
    for (peer_as, theirs), secret in zip(peers, shared, strict=True):
        extraction = salted.copy()
        extraction.update(secret)
        stamp = HMAC(extraction.finalize(), _HASH)
        verify = stamp.copy()
        stamp.update(_FIRST_BLOCK.pack(our_as, peer_as, public, theirs.raw, 1))
        verify.update(_FIRST_BLOCK.pack(peer_as, our_as, theirs.raw, public, 1))
        keys.append(stamp.finalize()[:KEY_BYTES] + verify.finalize()[:KEY_BYTES])
    return keys
