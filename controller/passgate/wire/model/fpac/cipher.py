"""Everything that follows from one epoch's secret: making a code, and opening one."""

import struct
from functools import lru_cache
from itertools import accumulate
from operator import xor

from cryptography.hazmat.decrepit.ciphers.algorithms import Blowfish
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from passgate.wire.fpac_option import BLOCK_SIZE
from passgate.wire.keys import Key

SEND_WINDOW = 1024
_INITIAL, _SUBSTITUTION, _ORDER, _NONCE = range(3, 7)


class CodeCipher:
    """`content` is what the attached form samples, and None in the unattached form."""

    def __init__(self, secret: Key, profile: str, senders: int) -> None:
        self._secret = secret
        self._aes = profile == "aes"
        self.block_size = BLOCK_SIZE[profile]
        self._half = self.block_size // 2  # the size of V, and of R
        self.position_bits = 8 * self._half - (senders - 1).bit_length()  # w
        k0, k1, k2 = (_derive(secret, label, 0, 0, 16) for label in range(3))
        outer = Cipher(algorithms.AES(k0) if self._aes else Blowfish(k0), modes.ECB())
        forward, backward = outer.encryptor().update, outer.decryptor().update
        self._seal, self._unseal = (backward, forward) if self._aes else (forward, backward)
        self._under_k1, self._under_k2 = (
            Cipher(algorithms.AES(key), modes.ECB()).encryptor().update for key in (k1, k2)
        )
        self._initial = int.from_bytes(_derive(secret, _INITIAL, 0, 0, 8))
        # The AES profile substitutes nothing.
        self._e = bytes(range(256) if self._aes else _shuffle(secret, _SUBSTITUTION, 0, 0, 256))

    def nonce(self, tag: int, count: int) -> bytes:
        return _derive(self._secret, _NONCE, tag, count, 4)

    def position(self, tag: int, count: int) -> int:
        round_, draw = divmod(count, SEND_WINDOW)
        return SEND_WINDOW * round_ + _shuffle(self._secret, _ORDER, tag, round_, SEND_WINDOW)[draw]

    def seal(self, nonce: bytes, tag: int, position: int, content: bytes | None) -> bytes:
        """The block Z."""
        n = tag << self.position_bits | (self._initial + position) % (1 << self.position_bits)
        chained = bytes(accumulate(n.to_bytes(self._half, "little"), xor))[::-1]
        return self._seal(self._v(nonce, content) + chained.translate(self._e))

    def open(self, nonce: bytes, block: bytes, content: bytes | None) -> tuple[int, int] | None:
        """The tag and the position, or None if the length or V is wrong."""
        if len(block) != self.block_size:
            return None
        plain = self._unseal(block)
        if plain[: self._half] != self._v(nonce, content):
            return None
        chained = int.from_bytes(bytes(map(self._e.index, plain[self._half :])))
        n = (chained ^ chained << 8) % (1 << 8 * self._half)
        return n >> self.position_bits, (n - self._initial) % (1 << self.position_bits)

    def _v(self, nonce: bytes, content: bytes | None) -> bytes:
        samples = b"" if content is None else self._samples(nonce, content)
        if self._aes:
            return self._under_k1((nonce + samples).ljust(16, b"\0"))[:8]
        return (samples[:4] or nonce).translate(self._e)

    def _samples(self, nonce: bytes, content: bytes) -> bytes:
        words = struct.unpack("!8H", self._under_k2(nonce + len(content).to_bytes(4) + bytes(8)))
        return bytes(content[word % len(content)] for word in words)


def _derive(secret: Key, a: int, b: int, c: int, size: int) -> bytes:
    """The first `size` bytes of D(a, b, c)."""
    counter = modes.CTR(struct.pack("!BBQ6x", a, b, c))
    return Cipher(algorithms.AES(secret.raw), counter).encryptor().update(bytes(size))


@lru_cache(maxsize=256)
def _shuffle(secret: Key, a: int, b: int, c: int, n: int) -> tuple[int, ...]:
    values = list(range(n))
    draws = struct.unpack(f"!{n - 1}I", _derive(secret, a, b, c, 4 * (n - 1)))
    for i, draw in zip(range(n - 1, 0, -1), draws, strict=True):
        j = draw % (i + 1)
        values[i], values[j] = values[j], values[i]
    return tuple(values)
