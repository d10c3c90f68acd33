"""Hash reversal: an answer whose hash with the seed starts with zero bits."""

from collections.abc import Iterable
from hashlib import sha256


def zero_bits(seed: bytes, answer: bytes) -> int:
    return 256 - int.from_bytes(sha256(seed + answer).digest()).bit_length()


def search(seed: bytes, bits: int, tries: Iterable[int]) -> bytes | None:
    """The first of the tries that has at least so many zero bits."""
    limit = ((1 << (256 - bits)) - 1).to_bytes(32)
    answers = (number.to_bytes(8) for number in tries)
    return next((answer for answer in answers if sha256(seed + answer).digest() <= limit), None)


def solve(seed: bytes, bits: int) -> bytes:
    answer = search(seed, bits, range(1 << 64))
    assert answer
    return answer
