"""The false-positive rates of rotating Bloom filters, blocked and standard.

By inclusion and exclusion over the queried bits that are still clear, one filter's rate is a short sum of
exponentials in its load. So is the rate's mean while the filter fills.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cache
from math import comb

BLOCK_BITS = 512

# The terms alternate in sign, and reach 10^9 where their sum can be 10^-50.
_DIGITS = 90

Terms = tuple[tuple[Decimal, Decimal], ...]
"""Pairs of weight and decay. A filter with `load` packets per block errs at sum(w * exp(-d * load))."""

Layout = Callable[[int], Terms]
"""Gives the terms for a number of hashes."""


@dataclass(frozen=True)
class Rates:
    mean: float
    """Over a whole turn, which is the share of honest packets that are dropped."""
    peak: float
    """Just before a rotation, when every filter is full."""


@cache
def blocked(hashes: int) -> Terms:
    """A block holds a Poisson number of packets, and each packet draws its bits with replacement."""
    # distinct[d] is the chance that a query's draws hit d different bits.
    distinct = [Decimal(1)] + [Decimal(0)] * hashes
    with localcontext(prec=_DIGITS):
        for _ in range(hashes):
            distinct = [Decimal(0)] + [
                (distinct[d] * d + distinct[d - 1] * (BLOCK_BITS - d + 1)) / BLOCK_BITS
                for d in range(1, hashes + 1)
            ]
        return tuple(
            (
                (-1) ** clear * sum((comb(d, clear) * p for d, p in enumerate(distinct)), Decimal(0)),
                1 - (1 - Decimal(clear) / BLOCK_BITS) ** hashes,
            )
            for clear in range(hashes + 1)
        )


@cache
def standard(hashes: int) -> Terms:
    """The binomial expansion of the usual (1 - exp(-k n / m))^k."""
    return tuple(
        (Decimal((-1) ** clear * comb(hashes, clear)), Decimal(clear * hashes) / BLOCK_BITS)
        for clear in range(hashes + 1)
    )


def rates(terms: Terms, load: float, filters: int) -> Rates:
    """All filters are queried. One is filling up to `load` packets per block, and the others hold that."""
    with localcontext(prec=_DIGITS):
        full = filling = Decimal(0)
        for weight, decay in terms:
            exponent = decay * Decimal(load)
            left = (-exponent).exp()
            full += weight * left
            filling += weight * (1 - left) / exponent if exponent else weight
        others_miss = (1 - full) ** (filters - 1)
        mean, peak = (max(0.0, float(1 - others_miss * (1 - rate))) for rate in (filling, full))
    return Rates(mean, peak)
