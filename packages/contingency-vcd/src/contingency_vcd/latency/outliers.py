"""Latencies so long that they may have been timed from the wrong response.

If the response that earned a pulse is not in the recording, the pulse is timed from the one before.
That adds a whole gap between responses. A host that was really so slow leaves the same edges, so
such a latency is pointed out and never dropped.
"""

import math
import sys

import numpy as np

from ..capture import Floats, Ints
from .stats import median, scatter

OUTLYING_DEVIATIONS = 8  # median absolute deviations
_TAIL_SIZE = 10  # the longest latencies, which show how heavy the rig's own tail is
_TAIL_CHANCE = 0.02  # that a rig's own tail is taken for a fault


def usual_limit(latencies: Floats, resolution: float) -> float:
    """The longest latency that is not far from the others, in their unit. NaN if there are none."""
    return median(latencies) + OUTLYING_DEVIATIONS * scatter(latencies) + 2 * resolution


def short_gap(responses: Ints) -> float:
    """About the shortest time between two responses, in ticks. A few bounces do not count."""
    gaps = np.diff(responses)
    if not len(gaps):
        return sys.float_info.max
    rank = len(gaps) // 100
    gaps.partition(rank)
    return max(0.9 * float(gaps[rank]), 1)


def is_beyond_the_tail(latency: float, shorter: Floats) -> bool:
    """Whether the tail of the `shorter` latencies, heavy as it may be, would hardly reach this one.

    The tail is taken as a power law, whose exponent is Hill's (1975) estimate.
    """
    logs = np.log(np.sort(shorter[shorter > 0])[-_TAIL_SIZE - 1 :])
    if len(logs) < 2:
        return False
    spread = float((logs[1:] - logs[0]).sum())
    chance = (spread / (spread + math.log(latency) - logs[-1])) ** (len(logs) - 1)
    return bool(chance < _TAIL_CHANCE)
