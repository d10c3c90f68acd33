"""The arithmetic of section 6.2 of the thesis: an RSA key whose public exponent is 2^t + z."""

import hashlib
import math
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import gmpy2
from cryptography.hazmat.primitives.asymmetric import rsa

from passgate.errors import UserError
from passgate.lan.timelock.durations import LONGEST

MIN_BITS, MAX_BITS = 2048, 8192
MAX_SQUARINGS = 2**63
# Anyone who has solved one puzzle can search for d in about the square root of its range.
MIN_EXPONENT_BITS = 256

_DOMAIN = b"passgate timelock 1 "


@dataclass(frozen=True)
class PublicKey:
    modulus: int  # n
    squarings: int  # t
    remainder: int = field(repr=False)  # z
    credit: int  # T, in milliseconds

    def __post_init__(self) -> None:
        if not MIN_BITS <= self.bits <= MAX_BITS or self.modulus < 0 or self.modulus % 2 == 0:
            raise ValueError(f"the modulus must be odd, and have {MIN_BITS} to {MAX_BITS} bits")
        # A small d is safe from the lattice attacks only if the public exponent exceeds n^1.875.
        if not 2 * self.bits <= self.squarings < MAX_SQUARINGS:
            raise ValueError(f"a puzzle needs from {2 * self.bits} to 2^63 squarings, not {self.squarings}")
        if not 0 <= self.remainder < self.modulus or not 1 <= self.credit <= LONGEST:
            raise ValueError("the exponent or the credit is out of range")

    @property
    def bits(self) -> int:
        return self.modulus.bit_length()

    @cached_property
    def fingerprint(self) -> str:
        numbers = self.squarings.to_bytes(8) + self.credit.to_bytes(8)
        numbers += self.to_bytes(self.modulus) + self.to_bytes(self.remainder)
        return hashlib.sha256(_DOMAIN + b"key" + numbers).hexdigest()

    def to_bytes(self, number: int) -> bytes:
        return number.to_bytes((self.bits + 7) // 8)

    def challenge(self, context: bytes) -> int:
        """m, as a hash over the whole modulus.

        RSA is multiplicative. With a short hash for m, solutions for small primes, made in advance, would
        give that of any document whose hash is a product of them.
        """
        shake = hashlib.shake_256(_DOMAIN + b"challenge" + bytes.fromhex(self.fingerprint) + context)
        return int.from_bytes(shake.digest((self.bits + 7) // 8 + 16)) % self.modulus

    def square(self, value: int, done: int) -> Iterator[tuple[int, int]]:
        """Goes on from value = m^(2^done), and yields both after each batch of squarings."""
        modulus, batch = gmpy2.mpz(self.modulus), batch_size(self.bits)
        while done < self.squarings:
            count = min(batch, self.squarings - done)
            value = int(gmpy2.powmod(value, gmpy2.mpz(1) << count, modulus))
            done += count
            yield value, done

    def finish(self, challenge: int, squared: int) -> int:
        """c, from m and m^(2^t)."""
        return int(squared * gmpy2.powmod(challenge, self.remainder, self.modulus) % self.modulus)


@dataclass(frozen=True)
class PrivateKey:
    public: PublicKey
    p: int = field(repr=False)
    q: int = field(repr=False)
    exponent: int = field(repr=False)  # d

    def __post_init__(self) -> None:
        public, totient = self.public, (self.p - 1) * (self.q - 1)
        if self.p * self.q != public.modulus or min(self.p, self.q) < 3 or math.gcd(self.p, self.q) != 1:
            raise ValueError("the primes do not make the modulus")
        if self.exponent.bit_length() < MIN_EXPONENT_BITS:
            raise ValueError(f"the private exponent must have {MIN_EXPONENT_BITS} bits or more")
        if (pow(2, public.squarings, totient) + public.remainder) * self.exponent % totient != 1:
            raise ValueError("the private exponent does not fit the public one")

    def verifies(self, challenge: int, solution: int) -> bool:
        """Whether c^d = m, modulo each prime. Strangers choose c, so the time must not depend on d."""
        if not 0 < solution < self.public.modulus:
            return False
        residues = [
            gmpy2.powmod_sec(solution, self.exponent % (prime - 1), prime) == challenge % prime
            for prime in (self.p, self.q)
        ]
        return all(residues)


def check_size(bits: int) -> None:
    if not MIN_BITS <= bits <= MAX_BITS or bits % 256:
        raise UserError(f"the modulus must have {MIN_BITS} to {MAX_BITS} bits, in steps of 256")


def generate(bits: int, squarings: int, credit: int, exponent_bits: int | None = None) -> PrivateKey:
    """Always with a new modulus: two exponents for one would give its factors away."""
    check_size(bits)
    exponent_bits = bits - 2 if exponent_bits is None else exponent_bits
    if not MIN_EXPONENT_BITS <= exponent_bits <= bits - 2:
        raise UserError(f"the private exponent must have {MIN_EXPONENT_BITS} to {bits - 2} bits")
    primes = rsa.generate_private_key(65537, bits).private_numbers()
    totient = (primes.p - 1) * (primes.q - 1)
    exponent = 0
    while math.gcd(exponent, totient) != 1:
        exponent = secrets.randbits(exponent_bits) | 1 << (exponent_bits - 1)
    remainder = (pow(exponent, -1, totient) - pow(2, squarings, totient)) % totient
    try:
        public = PublicKey(primes.p * primes.q, squarings, remainder, credit)
    except ValueError as error:
        raise UserError(str(error)) from None
    return PrivateKey(public, primes.p, primes.q, exponent)


def batch_size(bits: int) -> int:
    """Squarings for one call of GMP. Each call first makes a table of up to 512 powers, for nothing."""
    return max(1 << 15, (1 << 17) * MIN_BITS**2 // bits**2)


def squarings_per_second(bits: int, seconds: float) -> int:
    """This machine's best batch, by processor time: a key must be sized for the fastest solver."""
    modulus = gmpy2.mpz(secrets.randbits(bits) | 1 << (bits - 1) | 1)
    value, count = gmpy2.mpz(secrets.randbelow(int(modulus))), batch_size(bits)
    times: list[float] = []
    while not times or sum(times) < seconds:
        before = time.thread_time()
        value = gmpy2.powmod(value, gmpy2.mpz(1) << count, modulus)
        times.append(time.thread_time() - before)
    return round(count / min(times))
