"""Order statistics of a set of times."""

from dataclasses import dataclass

import numpy as np

from ..capture import Floats

MIN_FOR_P99 = 101  # with fewer values, the p99 is the maximum


@dataclass(frozen=True)
class Stats:
    """Statistics of a set of times, in microseconds.

    Attributes:
        count: How many values there are.
        median: The middle value, or the mean of the middle two.
        p95: A recorded value, the first at or above that rank (numpy's method "higher").
        p99: The same for 99%.
        minimum: The smallest value.
        maximum: The largest value.
    """

    count: int
    median: float
    p95: float
    p99: float
    minimum: float
    maximum: float


def summarize(values_us: Floats) -> Stats | None:
    """Leave out NaN, and give None if nothing remains."""
    # np.median and np.percentile would import numpy.ma, a tenth of the command's start-up.
    ordered = values_us[~np.isnan(values_us)]
    ordered.sort()
    if (last := len(ordered) - 1) < 0:
        return None
    middle = round(float(ordered[last // 2] + ordered[(last + 1) // 2]) / 2, 10)
    p95, p99, low, high = (float(ordered[-(-last * share // 100)]) for share in (95, 99, 0, 100))
    return Stats(len(ordered), middle, p95, p99, low, high)


def median(values: Floats) -> float:
    """Leave out NaN, and give NaN if nothing remains."""
    stats = summarize(values)
    return stats.median if stats else np.nan


def scatter(values: Floats) -> float:
    """The median absolute deviation from the median. NaN is left out."""
    return median(np.abs(values - median(values)))
