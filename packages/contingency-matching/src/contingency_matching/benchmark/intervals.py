"""The line through counts summed over participants, with intervals over participants."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats, Interval, Ints
from ..law.line import LN_10, Exclusion, MatchingFit, lines, point_weights, t_interval
from ..result import INTERNAL, Result
from .chance import ChanceLevel


@dataclass(frozen=True, eq=False)
class Sensitivity(Result):
    """One measure's line. `reason` says why there is none, `ci_reason` why it has no interval."""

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
    # As in MatchingFit.
    points: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False, metadata=INTERNAL)
    band: tuple[Floats, float] | None = field(default=None, repr=False, metadata=INTERNAL)


def _jackknife(counts: Ints) -> Floats:
    """Covariance of (log10 b, a) from (participants, conditions, 4) counts with no zero sum."""
    # A count that one participant alone supplied would vanish and take its condition with it.
    rest = np.maximum(counts.sum(axis=0) - counts, 0.5)
    estimates = np.stack(lines(rest[..., :2], rest[..., 2:])[::-1])
    deviations = estimates - estimates.mean(axis=1, keepdims=True)
    covariance: Floats = deviations @ deviations.T * (1 - 1 / len(counts))
    return covariance


def _counting_variance(sums: Ints, x: Floats, slope: float, unreinforced: bool) -> Floats:
    """Variance of (log10 b, a) if every response were an independent draw."""
    behavior, reinforcers = (1 / sums[:, :2]).sum(axis=1), (1 / sums[:, 2:]).sum(axis=1)
    # Total responses include the reinforced ones, so the two ratios share part of their noise.
    shared = 0 if unreinforced else 2 * slope * behavior
    variance: Floats = point_weights(x) ** 2 @ (behavior + slope**2 * reinforcers - shared)
    return variance / LN_10**2


def over_participants(
    line: MatchingFit, responses: Ints, reinforcers: Ints, unreinforced: bool, chance: ChanceLevel
) -> Sensitivity:
    """Give `line`, fitted to the sums of (participants, conditions, 2) counts, its intervals."""
    known: dict[str, Any] = {"n": line.n, "excluded": line.excluded, "points": line.points}
    if line.sensitivity is None or line.log10_bias is None:
        return Sensitivity(**known, chance=chance, reason=line.reason, ci_reason=line.reason)
    known |= {"sensitivity": line.sensitivity, "r_squared": line.r_squared, "chance": chance}
    known |= {"log10_bias": line.log10_bias, "ln_bias": line.ln_bias}
    counts = np.concatenate([responses - unreinforced * reinforcers, reinforcers], axis=-1)
    counts = counts[counts.any(axis=(1, 2))][:, counts.sum(axis=0).all(axis=-1)]
    df = len(counts) - 1
    if not df:
        return Sensitivity(**known, ci_reason="an interval needs at least two participants")
    covariance = _jackknife(counts)
    if np.isnan(covariance).any():
        return Sensitivity(**known, ci_reason="the line depends on a single participant")
    # A few participants can agree by luck, most of all when the rare sessions that lock onto the
    # poorer button are absent. Without this floor, coverage at beta 0.1 is under 90%.
    floor = _counting_variance(counts.sum(0), line.points[:, 0], line.sensitivity, unreinforced)
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), floor))
    bias_se, se = np.sqrt(covariance.diagonal()).tolist()
    low, high = t_interval(line.log10_bias, bias_se, df)
    return Sensitivity(
        **known,
        sensitivity_se=se,
        sensitivity_ci=t_interval(line.sensitivity, se, df),
        log10_bias_se=bias_se,
        log10_bias_ci=(low, high),
        ln_bias_ci=(low * LN_10, high * LN_10),
        band=(covariance, df),
    )
