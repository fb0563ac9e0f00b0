"""What the 95% intervals of every folder share."""

import math

from .arrays import Interval

# The middle 95% of a normal distribution lies within this many standard deviations of its mean.
Z_95 = 1.959963984540054


def difference_interval(
    first: float, first_ci: Interval, second: float, second_ci: Interval, widening: float = 1.0
) -> Interval:
    """The interval of `first - second`, for two independent estimates (Zou & Donner, 2008).

    The two intervals can be lopsided, so each end combines the two half-widths that act on it.

    Args:
        first: One estimate.
        first_ci: Its interval, as (low, high).
        second: The estimate to subtract.
        second_ci: Its interval.
        widening: Multiplies both half-widths of the result, to allow for several comparisons.

    Returns:
        The low and the high end.
    """
    below = math.hypot(first - first_ci[0], second_ci[1] - second)
    above = math.hypot(first_ci[1] - first, second - second_ci[0])
    return first - second - widening * below, first - second + widening * above
