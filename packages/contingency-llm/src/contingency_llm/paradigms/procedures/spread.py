"""Intervals and tests that assume only that participants, or sessions, are independent."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from ...analysis.estimates import Estimate

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# More units than this are left out in groups, so that the time stays linear in the trials.
MAX_GROUPS = 24
# A subject that gives this share of a session to one button may, in sessions that happened not to
# be seen, settle on the other. Its interval allows for this many of those.
SETTLED, UNSEEN_SESSIONS = 0.85, 2
ONE_PARTICIPANT = "an interval needs two participants or more"


def jackknife(statistic: Callable[[Bools], ArrayLike], units: Ints) -> tuple[Floats, Floats]:
    """A statistic, and half the width of its 95% interval, by leaving out each unit in turn.

    Args:
        statistic: Takes a mask of what is kept, in the shape of `units`, and gives numbers.
        units: The independent unit that each element belongs to, from 0; -1 for none.

    Returns:
        The values and their margins. A margin that cannot be had is NaN.
    """
    groups = np.where(units < 0, -1, units % MAX_GROUPS)
    values = np.asarray(statistic(groups >= 0), dtype=float)
    present = np.unique(groups[groups >= 0])
    if (n := len(present)) < 2:
        return values, np.full(values.shape, np.nan)
    without = np.array([statistic((groups >= 0) & (groups != group)) for group in present], float)
    return values, stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * without.var(axis=0))


def with_margin(value: float, margin: float, label: str, **more: Any) -> Estimate:
    """An estimate whose interval reaches `margin` to each side."""
    reason = None if math.isfinite(margin) else "too few participants or sessions for an interval"
    return Estimate(value, (value - margin, value + margin), reason, label, **more)


def share_with_margin(share: float, margin: float, label: str, **more: Any) -> Estimate:
    """The same for a share, whose interval stays between 0 and 1."""
    estimate = with_margin(share, margin, label, **more)
    ends = estimate.ci and (max(estimate.ci[0], 0.0), min(estimate.ci[1], 1.0))
    return replace(estimate, ci=ends)


def balanced_share(hits: Ints, answered: Ints, label: str) -> Estimate:
    """The share of presses on a target button, tested against a half.

    The target must be each button equally often. Then no bias or habit moves the share.

    Args:
        hits: The presses on the target, as (participants, sessions).
        answered: All presses.
        label: The estimate's name in tables.
    """
    # A session with no answer counts as indifferent, which keeps the balance of the others.
    by_session = np.where(answered > 0, hits / np.maximum(answered, 1), 0.5)
    is_present = answered.any(axis=1)
    shares = by_session[is_present].mean(axis=1)
    if not len(shares):
        return Estimate(None, reason="no trial was answered", label=label)
    share, n = float(shares.mean()), len(shares)
    if n < 2:
        return Estimate(share, reason=ONE_PARTICIPANT, label=label, chance=0.5)
    # Participants who agree exactly have still been measured only to the nearest press.
    error = max(float(shares.std(ddof=1)) / math.sqrt(n), 1 / int(answered.sum()))
    p_value = 2 * float(stdtr(n - 1, -abs(share - 0.5) / error))
    # A subject that keeps to its first press is on the target in every session this often.
    p_value = max(p_value, 0.5 ** (int(np.count_nonzero(answered)) - 1))
    margin = float(stdtrit(n - 1, 0.975)) * error
    unseen = UNSEEN_SESSIONS if np.abs(by_session - 0.5).max() >= SETTLED - 0.5 else 0
    moved = share + (1 - 2 * share) * unseen / (np.count_nonzero(answered) + unseen)
    ends = max(min(share - margin, moved), 0.0), min(max(share + margin, moved), 1.0)
    return Estimate(share, ends, label=label, chance=0.5, p_value=p_value)
