"""Confidence intervals for quantiles that assume nothing about the distribution's shape.

The number of values below a true quantile is binomial, so two order statistics enclose it with a
known probability. The values are taken to be independent draws.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..capture import Floats
from ..errors import VcdError
from .result import Analysis, Interval

CONFIDENCE = 0.95
QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}


@dataclass(frozen=True)
class Difference:
    """One recording's quantile minus another's.

    Attributes:
        estimate: The difference in microseconds.
        ci: Its 95% interval. An end is None where there are too few latencies to bound it.
    """

    estimate: float
    ci: Interval


def quantile_intervals(values: Floats, confidence: float = CONFIDENCE) -> dict[str, Interval]:
    """An interval for each of QUANTILES. NaN is left out."""
    ordered = values[~np.isnan(values)]
    ordered.sort()
    intervals = {}
    for name, share in QUANTILES.items():
        low, high = _ranks(len(ordered), share, (1 - confidence) / 2)
        intervals[name] = (
            float(ordered[low]) if low >= 0 else None,
            float(ordered[high]) if high < len(ordered) else None,
        )
    return intervals


def fewest_to_bound(share: float, confidence: float = CONFIDENCE) -> int:
    """How many values it takes for the largest to be an upper bound of this quantile."""
    return math.ceil(math.log((1 - confidence) / 2) / math.log(share))


def _ranks(n: int, share: float, tail: float) -> tuple[int, int]:
    """Indexes, from 0, of the values that miss the quantile with at most `tail` on each side."""
    # Beyond this many counts from the mean, the binomial's mass is below a float's precision.
    reach = 40 + 5 * math.isqrt(n)
    counts = np.arange(max(0, int(n * share) - reach), min(n, int(n * share) + reach) + 1)
    log_steps = np.log((n - counts[:-1]) / counts[1:] * share / (1 - share))
    log_mass = np.append(0, log_steps.cumsum())
    cumulative = np.exp(log_mass - log_mass.max(0)).cumsum()
    cumulative /= cumulative[-1]
    low = counts[0] + cumulative.searchsorted(tail, "right") - 1
    high = counts[0] + cumulative.searchsorted(1 - tail, "left")
    return int(low), int(high)


def compare(first: Analysis, second: Analysis) -> dict[str, Difference]:
    """Say how much longer the second recording's latencies are than the first's.

    Each interval covers the true difference at least 95% of the time, whatever the two
    distributions are. It spans the two recordings' own intervals, each at the square root of 95%.

    Args:
        first: The baseline.
        second: An independent recording.

    Returns:
        Second minus first, for "median", "p95" and "p99".

    Raises:
        VcdError: One of them holds no latency.
    """
    if first.latency_us is None or second.latency_us is None:
        raise VcdError("a recording with no latency cannot be compared")
    before = quantile_intervals(first.latencies_us, math.sqrt(CONFIDENCE))
    after = quantile_intervals(second.latencies_us, math.sqrt(CONFIDENCE))
    return {
        name: Difference(
            round(getattr(second.latency_us, name) - getattr(first.latency_us, name), 9),
            (_minus(after[name][0], before[name][1]), _minus(after[name][1], before[name][0])),
        )
        for name in QUANTILES
    }


def _minus(left: float | None, right: float | None) -> float | None:
    return None if left is None or right is None else round(left - right, 9)
