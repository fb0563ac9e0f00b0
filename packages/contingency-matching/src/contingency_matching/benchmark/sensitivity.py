"""The line through counts summed over participants, and intervals that hold for any subject."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from ..arrays import Floats, Interval, Ints
from ..confidence import Z_95
from ..law.line import LN_10, Exclusion, MatchingFit, lines, point_weights, t_quantile
from ..result import INTERNAL, Result
from .chance import ChanceLevel

# Participants count as alike only if they pass these tests, of their slopes and of their sides.
# The first is lenient, as a wrong "alike" costs coverage and a wrong "different" only width.
SLOPES_DIFFER_P, SIDES_DIFFER_P = 0.1, 0.02
# Sessions lock if even the most evenly split condition leans this far, from 0 to 1, on average.
LOCKED = 0.35
# The sessions of each condition that are imagined to lock onto the other button.
UNSEEN_SESSIONS = 1.0


@dataclass(frozen=True, eq=False)
class Sensitivity(Result):
    """The benchmark's matching line for one measure, through counts summed over participants.

    The 95% intervals allow for participants that differ. A standard error is the one that its
    interval implies: the longer side divided by 1.96.

    Attributes:
        n: The number of conditions used.
        excluded: The conditions left out, each with its reason.
        chance: The slope that the same presses earn under shuffled conditions.
        sensitivity: The slope a.
        sensitivity_se: Its standard error.
        sensitivity_ci: Its interval.
        log10_bias: The intercept, log10 b. A value above 0 favors the first button.
        log10_bias_se: Its standard error.
        log10_bias_ci: Its interval.
        ln_bias: The intercept in natural logarithms, ln b.
        ln_bias_ci: Its interval.
        r_squared: The share of variance that the line explains.
        reason: Why there is no line.
        ci_reason: Why there are no intervals.
        points: For plots, as in `MatchingFit`.
        band: For plots, as in `MatchingFit`.
    """

    n: int
    excluded: tuple[Exclusion, ...]
    chance: ChanceLevel
    sensitivity: float | None = None
    sensitivity_se: float | None = None
    sensitivity_ci: Interval | None = None
    log10_bias: float | None = None
    log10_bias_se: float | None = None
    log10_bias_ci: Interval | None = None
    ln_bias: float | None = None
    ln_bias_ci: Interval | None = None
    r_squared: float | None = None
    reason: str | None = None
    ci_reason: str | None = None
    points: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False, metadata=INTERNAL)
    band: tuple[Floats, float] | None = field(default=None, repr=False, metadata=INTERNAL)


def sessions_lock(responses: Ints) -> bool:
    """Whether sessions settle on a button by luck, from (participants, conditions, 2) responses."""
    leanings = (responses[..., 0] - responses[..., 1]) / np.maximum(responses.sum(axis=-1), 1)
    # A participant's standing preference for one side is no lock.
    own = leanings - leanings.mean(axis=1, keepdims=True)
    return bool(np.minimum(np.abs(leanings), np.abs(own)).mean(axis=0).min() > LOCKED)


def _participants_differ(responses: Ints) -> tuple[bool, bool]:
    """Whether they differ in how they follow the conditions, and in their side: two F tests."""
    odds = np.log((responses[..., 0] + 0.5) / (responses[..., 1] + 0.5))
    (n_participants, n_conditions), typical = odds.shape, odds.mean(axis=0)
    df = n_participants - 1, (n_participants - 1) * (n_conditions - 2)
    pattern, own = typical - typical.mean(), odds - typical
    if not df[1] or not pattern.any():
        return True, True
    slopes = ((own @ pattern) ** 2).sum() / (pattern @ pattern)
    sides = (own.sum(axis=1) ** 2).sum() / n_conditions
    rest = max((own**2).sum() - slopes - sides, 1e-12) / df[1]
    p_slopes, p_sides = fdtrc(*df, np.array([slopes, sides]) / df[0] / rest)
    return bool(p_slopes < SLOPES_DIFFER_P), bool(p_sides < SIDES_DIFFER_P)


def _line(counts: Floats) -> Floats:
    """(log10 b, a) on the first axis, from (..., conditions, 4) behavior and reinforcers."""
    return np.stack(lines(counts[..., :2], counts[..., 2:])[::-1])


def _jackknife_errors(counts: Ints) -> tuple[Floats, Floats]:
    """Standard errors of (log10 b, a), leaving out a participant, and leaving out a session."""
    n_participants, n_conditions, _ = counts.shape
    # A count that one participant alone supplied would vanish and take its condition with it.
    rest = np.maximum(counts.sum(axis=0) - counts, 0.5)
    one_session = np.where(np.eye(n_conditions)[:, None, :, None], rest, counts.sum(axis=0))
    by_participant, by_session = _line(rest).var(axis=-1), _line(one_session).var(axis=-1).sum(-1)
    df = n_participants - 1
    return np.sqrt(df * by_participant), np.sqrt(df * by_session)


def _counting_covariance(sums: Ints, x: Floats, slope: float, unreinforced: bool) -> Floats:
    """Of (log10 b, a), if every response were an independent draw."""
    behavior, reinforcers = (1 / sums[:, :2]).sum(axis=1), (1 / sums[:, 2:]).sum(axis=1)
    # Total responses include the reinforced ones, so the two ratios share part of their noise.
    shared = 0 if unreinforced else 2 * slope * behavior
    weights, variances = point_weights(x), behavior + slope**2 * reinforcers - shared
    covariance: Floats = weights * np.maximum(variances, 1e-12) @ weights.T / LN_10**2
    return covariance


def behavior_of(responses: Any, reinforcers: Any, unreinforced: bool) -> Any:
    """The responses that a measure counts."""
    return responses - reinforcers if unreinforced else responses


def over_participants(
    line: MatchingFit,
    responses: Ints,
    reinforcers: Ints,
    unreinforced: bool,
    chance: ChanceLevel,
    mirrored_reinforcers: Floats | None = None,
    known_to_differ: bool = False,
) -> Sensitivity:
    """Give `line`, fitted to the sums of (participants, conditions, 2) counts, its intervals.

    `mirrored_reinforcers` is what the sessions would have earned with the buttons swapped.
    `known_to_differ` says that the participants' trials have shown them to differ.
    """
    bare = Sensitivity(line.n, line.excluded, chance, points=line.points)
    if line.sensitivity is None or line.log10_bias is None:
        return replace(bare, reason=line.reason, ci_reason=line.reason)
    estimates = replace(
        bare,
        sensitivity=line.sensitivity,
        log10_bias=line.log10_bias,
        ln_bias=line.ln_bias,
        r_squared=line.r_squared,
    )
    took_part = responses.any(axis=(1, 2))
    behavior = behavior_of(responses, reinforcers, unreinforced)
    every = np.concatenate([behavior, reinforcers], axis=-1)
    counts = every[took_part][:, every.sum(axis=0).all(axis=-1)]
    df = len(counts) - 1
    if not df:
        return replace(estimates, ci_reason="an interval needs at least two participants")
    by_participant, by_session = _jackknife_errors(counts)
    if np.isnan([by_participant, by_session]).any():
        return replace(estimates, ci_reason="the line depends on a single participant")

    # A few sessions can agree by luck, so counting error is the least that is allowed.
    counting = _counting_covariance(
        counts.sum(0), line.points[:, 0], line.sensitivity, unreinforced
    )
    by_count = np.sqrt(counting.diagonal())
    slopes_differ, sides_differ = _participants_differ(responses[took_part])
    locks = sessions_lock(responses[took_part]) or by_session[1] > 2 * by_count[1]
    reach = Z_95 * by_count
    if not sides_differ:  # Opposite sides cancel within a participant, but not within a session.
        reach = np.maximum(reach, t_quantile(df * line.n) * by_session)
    if known_to_differ or slopes_differ or sides_differ or locks:
        reach = np.maximum(reach, t_quantile(df) * by_participant)
    center = np.array([line.log10_bias, line.sensitivity])
    low, high = center - reach, center + reach
    if locks and mirrored_reinforcers is not None:
        # The rare session that locks onto the poorer button moves the line far, and a few
        # participants may well include none.
        mirrored = behavior_of(responses[..., ::-1], mirrored_reinforcers, unreinforced)
        unseen = np.concatenate([mirrored, mirrored_reinforcers], axis=-1)[took_part].mean(axis=0)
        moved = _line(every.sum(axis=0) + UNSEEN_SESSIONS * unseen)
        low, high = np.fmin(low, moved), np.fmax(high, moved)
    errors = np.maximum(center - low, high - center) / Z_95
    bias_ci, slope_ci = ((float(a), float(b)) for a, b in zip(low, high, strict=True))
    return replace(
        estimates,
        sensitivity_se=float(errors[1]),
        sensitivity_ci=slope_ci,
        log10_bias_se=float(errors[0]),
        log10_bias_ci=bias_ci,
        ln_bias_ci=(bias_ci[0] * LN_10, bias_ci[1] * LN_10),
        band=(counting * np.outer(errors / by_count, errors / by_count), math.inf),
    )
