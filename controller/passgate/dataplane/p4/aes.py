"""What the pipeline's AES takes as action data. No library gives out a key schedule."""

import hashlib

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from passgate.wire.keys import Key


def encrypt(key: Key, block: bytes) -> bytes:
    return Cipher(algorithms.AES128(key.raw), modes.ECB()).encryptor().update(block)


def round_keys(key: Key) -> int:
    """The eleven round keys of FIPS 197 as one number, the first one lowest."""
    words = [int.from_bytes(key.raw[at : at + 4]) for at in range(0, 16, 4)]
    packed, constant = int.from_bytes(key.raw), 1
    for round_number in range(1, 11):
        last = words[3].to_bytes(4)
        word = int.from_bytes((last[1:] + last[:1]).translate(_SBOX)) ^ constant << 24
        for column in range(4):
            word = words[column] = words[column] ^ word
            packed |= word << 128 * round_number + 96 - 32 * column
        constant = _doubled(constant)
    return packed


def cmac_subkey(key: Key) -> int:
    """K1 of RFC 4493."""
    zeros = int.from_bytes(encrypt(key, bytes(16)))
    return zeros << 1 ^ (zeros >> 127) * (1 << 128 | 0x87)


def name_of(*parts: bytes) -> int:
    """64 bits, never zero, by which a register's cell knows whose it is."""
    digest = hashlib.sha256(b"passgate p4 name" + b"".join(bytes([len(part)]) + part for part in parts))
    return int.from_bytes(digest.digest()[:8]) | 1


def _doubled(x: int) -> int:
    return x << 1 ^ (x >> 7) * 0x11B


def _make_sbox() -> bytes:
    powers = [1]  # of 3
    for _ in range(255):
        powers.append(powers[-1] ^ _doubled(powers[-1]))
    box = bytearray([0x63] * 256)
    for x, inverse in zip(powers[:-1], reversed(powers), strict=False):
        for rotation in range(5):
            box[x] ^= (inverse * 0x101 >> 8 - rotation) & 0xFF
    return bytes(box)


_SBOX = _make_sbox()
