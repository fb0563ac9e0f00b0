"""The line through counts summed over participants, with intervals over participants."""

from dataclasses import dataclass, field

import numpy as np

from .arrays import Floats, Interval, Ints
from .chance import ChanceLevel
from .line import LN_10, Exclusion, MatchingFit, lines, t_interval
from .output import INTERNAL, Result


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


def jackknife(behavior: Ints, reinforcers: Ints) -> Floats:
    """Covariance of (log10 b, a), from (..., participants, conditions, 2) counts."""
    n = behavior.shape[-3]
    totals = [counts.sum(axis=-3, keepdims=True) for counts in (behavior, reinforcers)]
    used = np.minimum(*totals).min(axis=-1, keepdims=True) > 0
    # A count that one participant alone supplied would vanish and take its condition with it.
    rest = [
        np.maximum(total - counts, 0.5) * used
        for total, counts in zip(totals, (behavior, reinforcers), strict=True)
    ]
    estimates = np.stack(lines(*rest)[::-1], axis=-2)
    deviations = estimates - estimates.mean(axis=-1, keepdims=True)
    covariance: Floats = deviations @ deviations.swapaxes(-1, -2) * ((n - 1) / n)
    return covariance


def over_participants(
    line: MatchingFit, behavior: Ints, reinforcers: Ints, chance: ChanceLevel
) -> Sensitivity:
    """Give `line`, fitted to the sums of these counts, its intervals over participants."""
    known = {"n": line.n, "excluded": line.excluded, "chance": chance, "points": line.points}
    if line.sensitivity is None or line.log10_bias is None:
        return Sensitivity(**known, reason=line.reason, ci_reason=line.reason)
    known |= {"sensitivity": line.sensitivity, "r_squared": line.r_squared}
    known |= {"log10_bias": line.log10_bias, "ln_bias": line.ln_bias}
    present = (behavior + reinforcers).any(axis=(1, 2))
    df = int(present.sum()) - 1
    if not df:
        return Sensitivity(**known, ci_reason="an interval needs at least two participants")
    covariance = jackknife(behavior[present], reinforcers[present])
    if np.isnan(covariance).any():
        return Sensitivity(**known, ci_reason="the line depends on a single participant")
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
