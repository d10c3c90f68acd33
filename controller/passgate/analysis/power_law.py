"""Generates topologies like the Internet's, with a power law of degrees and with business relationships.

AS 1 is the largest. The first few form a core that peers in full. Every other AS buys transit from larger
ones, so there is no cycle of providers, and every pair has a valley-free path.
"""

import math

import numpy as np

from passgate.analysis.as_arrays import AsArrays, Floats, Ints
from passgate.errors import UserError

MIN_ASES, MAX_ASES = 4, 1_000_000
EXPONENT = 2.1  # the share of ASes with degree k falls as k to the minus this
TRANSIT_SHARE = 0.15  # of the ASes may have customers
EXTRA_PROVIDERS = 1.0  # the mean number that an AS draws after its first
PEERINGS = 3  # drawn for each transit AS outside the core


def power_law(size: int, seed: int) -> AsArrays:
    """The ASes are numbered 1 to `size`."""
    if not MIN_ASES <= size <= MAX_ASES:
        raise UserError(f"a generated topology has {MIN_ASES} to {MAX_ASES:,} ASes, not {size:,}")
    random = np.random.default_rng(seed)
    sellers = max(3, round(size * TRANSIT_SHARE))
    core = min(round(math.log2(size)), (sellers + 1) // 2)
    appeal = np.cumsum(np.arange(1, sellers + 1) ** (-1 / (EXPONENT - 1)))

    def larger_than(ases: Ints, first: int) -> Ints:
        """For each AS, a seller that ranks before it and not before `first`, drawn by its appeal."""
        low = appeal[first - 1] if first else 0.0
        high = appeal[np.minimum(ases, sellers) - 1]
        points: Floats = low + random.random(len(ases)) * (high - low)
        return np.searchsorted(appeal, points)

    buyers = np.repeat(np.arange(core, size), 1 + random.poisson(EXTRA_PROVIDERS, size - core))
    transit = np.unique(larger_than(buyers, 0) * size + buyers)
    seekers = np.repeat(np.arange(core + 1, sellers), PEERINGS)
    one, other = np.triu_indices(core, 1)
    peering = np.concatenate([one * size + other, larger_than(seekers, core) * size + seekers])
    return AsArrays(np.arange(1, size + 1), _rows(transit, size), _rows(np.setdiff1d(peering, transit), size))


def _rows(links: Ints, size: int) -> Ints:
    return np.column_stack(np.divmod(links, size))
