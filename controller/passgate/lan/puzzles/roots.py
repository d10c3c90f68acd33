"""Square roots modulo the hard primes p = i * 2^(l-1) + 1, where l is the difficulty."""

import itertools
from collections.abc import Callable
from hashlib import sha256

import gmpy2
from gmpy2 import mpz

from passgate.wire.lan.puzzle import hard_prime

MAX_OFFSET = 64
Method = Callable[[int, int], int]


def find_hard_prime(difficulty: int) -> int:
    """The search of the thesis's Algorithm 3. It takes minutes for the largest difficulty."""
    small_primes = gmpy2.primorial(8 * difficulty)
    candidates = ((mpz(factor) << (difficulty - 1)) + 1 for factor in itertools.count(1, 2))
    return next(int(p) for p in candidates if gmpy2.gcd(p, small_primes) in (1, p) and gmpy2.is_prime(p))


def digest(seed: bytes, p: int) -> int:
    """A number of one bit less than p, from a chain of hashes."""
    bits, chain = p.bit_length() - 1, b""
    while 8 * len(chain) < bits:
        seed = sha256(seed).digest()
        chain += seed
    return int.from_bytes(chain) >> (8 * len(chain) - bits)


def mueller(square: int, p: int) -> int:
    """A root for p = 1 mod 4, from a Lucas sequence: one squaring for each bit of a hard prime."""
    a = mpz(square)
    t = next(t for t in itertools.count(1) if gmpy2.legendre(a * t * t - 4, p) == -1)
    shift = gmpy2.bit_scan1(p - 1)
    factor = mpz(p >> shift)

    first = (a * t * t - 2) % p
    term, following = mpz(2), first
    for bit in factor.digits(2):
        odd = (term * following - first) % p
        term, following = (odd, (following**2 - 2) % p) if bit == "1" else ((term**2 - 2) % p, odd)

    # factor * 2^shift is -1, so dividing by the small factor does the work of dividing by p.
    for _ in range(shift - 2):
        high, low = gmpy2.f_divmod_2exp(term * term, shift)
        quotient, rest = divmod(high, factor)
        term = (rest << shift) + low - quotient - 2
    return int(gmpy2.divm(term, t, p))


def cipolla(square: int, p: int) -> int:
    """A root as the thesis finds it: x^((p+1)/2) modulo x^2 - bx + a. It is here as the slower peer."""
    a, modulus = mpz(square), mpz(p)
    b = next(b for b in itertools.count(1) if gmpy2.legendre(b * b - 4 * a, p) == -1)
    slope, constant = mpz(0), mpz(1)
    for bit in ((modulus + 1) // 2).digits(2):
        top = slope * slope % modulus
        slope, constant = (2 * slope * constant + b * top) % modulus, (constant**2 - a * top) % modulus
        if bit == "1":
            slope, constant = (constant + b * slope) % modulus, -a * slope % modulus
    return int(constant)


def solve(seed: bytes, difficulty: int, method: Method = mueller) -> int:
    p = hard_prime(difficulty)
    square = next(a for a in itertools.count(digest(seed, p), -1) if gmpy2.legendre(a, p) == 1)
    root = method(square, p)
    return min(root, p - root)


def verify(seed: bytes, difficulty: int, root: int) -> bool:
    p = hard_prime(difficulty)
    return 0 < root < p and 0 <= digest(seed, p) - int(mpz(root) ** 2 % p) < MAX_OFFSET
