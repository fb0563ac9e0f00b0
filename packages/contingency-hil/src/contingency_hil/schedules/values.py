"""The requirements and intervals that a schedule goes through.

Draws follow contingency-py call for call, so that a seed gives the same sequence in both.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from random import Random

from .tree import Leaf


@functools.lru_cache(maxsize=256)
def fleshler_hoffman(mean: float, n: int = 12) -> tuple[float, ...]:
    """Give Fleshler and Hoffman's (1962) progression, which VI, VT and VR go through.

    Args:
        mean: The schedule's mean interval or ratio.
        n: How many values.

    Returns:
        The values in ascending order. Their mean is `mean`.
    """

    def x_log_x(x: int) -> float:
        return x * math.log(x) if x else 0.0

    values = [
        mean * (1 + math.log(n) + x_log_x(n - k) - x_log_x(n - k + 1)) for k in range(1, n + 1)
    ]
    values[0] += mean * n - sum(values)
    return tuple(values)


@functools.lru_cache(maxsize=256)
def whole_ratios(mean: float, n: int) -> tuple[int, ...]:
    """The progression in whole responses, with its mean kept."""
    values = [max(1, round(value)) for value in fleshler_hoffman(mean, n)[:-1]]
    last = round(mean * n) - sum(values)
    excess = 1 - last
    # One pass is enough unless the mean is close to 1. It ends, since the mean is at least 1.
    for index in itertools.cycle(reversed(range(n - 1))):
        if excess <= 0:
            break
        if values[index] > 1:
            values[index] -= 1
            excess -= 1
    return (*values, max(1, last))


def values_of(leaf: Leaf, n: int, seed: int) -> Iterator[float]:
    """The endless run of a leaf's requirements. A variable one shuffles lists of `n` values."""
    if leaf.kind == "PR":
        for k in itertools.count():
            yield round(leaf.value * leaf.ratio**k) + k * leaf.increment
    elif leaf.kind in ("RI", "RT"):
        random = Random(seed)
        while True:
            yield random.expovariate(1 / leaf.value)
    elif leaf.kind in ("VR", "VI", "VT"):
        random = Random(seed)
        ascending = (whole_ratios if leaf.kind == "VR" else fleshler_hoffman)(leaf.value, n)
        while True:
            cycle = list(ascending)
            cycle_seed = (
                random.getrandbits(64) if leaf.kind == "VI" else random.randrange(2**31 - 1)
            )
            Random(cycle_seed).shuffle(cycle)
            yield from cycle
    else:
        yield from itertools.repeat(leaf.value)
