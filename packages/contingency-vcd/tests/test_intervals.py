import math
from fractions import Fraction

import numpy as np
import pytest
from vcd_examples import PERIOD, rig

from contingency_vcd import VcdError, analyze, compare
from contingency_vcd.latency.intervals import QUANTILES, fewest_to_bound, quantile_intervals


@pytest.mark.parametrize("n", [0, 1, 5, 6, 40, 71, 72, 367, 368, 900])
def test_the_ranks_are_the_closest_that_exact_binomial_tails_allow(n):
    intervals = quantile_intervals(np.arange(n, dtype=float)[::-1])
    for name, share in QUANTILES.items():
        p = Fraction(str(share))
        at_most = np.cumsum([math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n)])
        lows, highs = np.flatnonzero(at_most <= 0.025), np.flatnonzero(at_most >= 0.975)
        assert intervals[name] == (max(lows, default=None), min(highs, default=None))
        assert (intervals[name][1] is None) == (n < fewest_to_bound(share))


def analysis_of(latencies_us):
    responses = PERIOD * np.arange(1, len(latencies_us) + 1)
    return analyze(rig(responses.tolist(), (responses + latencies_us).tolist(), width=100))


def test_the_difference_covers_the_truth_for_unlike_shapes_and_finds_a_real_one():
    rng, misses, n_found = np.random.default_rng(1), dict.fromkeys(QUANTILES, 0), 0
    for _ in range(60):
        flat, skewed = rng.integers(1000, 3000, 500), 1000 + rng.exponential(2500, 500).astype(int)
        differences = compare(analysis_of(flat), analysis_of(skewed))
        for name, share in QUANTILES.items():
            low, high = differences[name].ci
            misses[name] += not low <= -2500 * math.log(1 - share) - 2000 * share <= high
        n_found += differences["median"].ci[0] > 0
    assert max(misses.values()) <= 3 and n_found >= 54


def test_nothing_cannot_be_compared():
    with pytest.raises(VcdError):
        compare(analysis_of([5, 6]), analyze(rig([5], [])))
