"""The closed forms, against the long way round and against the real filters."""

import json
import math
import subprocess

import pytest

from passgate.analysis import bloom
from passgate.analysis.replay import plan
from passgate.analysis.units import MILLISECOND
from passgate.bundle import BUNDLE


def rate_by_counting(hashes, load):
    """Follows the number of set bits in a block, draw by draw, for each number of packets in it."""
    chances, total = [1.0] + [0.0] * 512, 0.0
    for packets in range(int(load * 3) + 30):
        poisson = math.exp(-load) * load**packets / math.factorial(packets)
        total += poisson * sum(chance * (bits / 512) ** hashes for bits, chance in enumerate(chances))
        for _ in range(hashes):
            chances = [0.0] + [(chances[b] * b + chances[b - 1] * (513 - b)) / 512 for b in range(1, 513)]
    return total


@pytest.mark.parametrize(("hashes", "load"), [(1, 20), (11, 8.5), (32, 0.001), (32, 4)])
def test_a_blocked_filter_follows_the_poisson_block_model(hashes, load):
    expected = rate_by_counting(hashes, load)
    assert bloom.rates(bloom.blocked(hashes), load, 1).peak == pytest.approx(expected, rel=1e-6, abs=0)


def test_standard_filters_follow_the_textbook_formula():
    def one(load):
        return (1 - math.exp(-7 * load / 512)) ** 7

    filling = sum(one(50 * (step + 0.5) / 1000) for step in range(1000)) / 1000
    rates = bloom.rates(bloom.standard(7), 50, 3)
    assert rates.peak == pytest.approx(1 - (1 - one(50)) ** 3)
    assert rates.mean == pytest.approx(1 - (1 - one(50)) ** 2 * (1 - filling))


def test_the_papers_equation_is_too_hopeful_for_its_own_blocked_filters():
    load = 14.88e6 * 0.121 / (8 * 2**20 / 64)  # Table 2
    blocked, standard = (bloom.rates(layout(11), load, 2).peak for layout in (bloom.blocked, bloom.standard))
    assert round(blocked / standard) == 8


@pytest.mark.parametrize(
    "given",
    [
        {"false_positives": 3e-4},
        {"false_positives": 3e-4, "filters": 5, "jitter": 30 * MILLISECOND},
        {"blocks": 3000, "hashes": 3},
        {"blocks": 1300, "hashes": 24},
    ],
    ids=str,
)
def test_the_real_filters_drop_what_the_plan_expects(given):
    packets = 2_000_000
    planned = plan(200_000, sources=1000, **given)
    words = [f"{name}={value}" for name, value in planned.arguments().items()]
    output = subprocess.check_output([BUNDLE / "bin" / "passgate-bench-replay", f"PACKETS={packets}", *words])
    measured, expected = json.loads(output), planned.blocked.false_positives.mean * packets
    assert expected >= 200
    assert measured["false_positives"] == pytest.approx(expected, rel=0.25)  # the seed is fixed
    assert measured["otherwise_refused"] == 0
