"""The matching law as a binomial regression, logit P(first) = a ln(R1/R2) + ln b.

A point with no response on one side has no log ratio, but it has a binomial likelihood.
Responses come in runs, so the errors are scaled by Pearson's estimate of the dispersion.
"""

import numpy as np
from scipy.special import expit, xlogy

from ..arrays import Floats
from .line import LN_10, NO_SPREAD, MatchingFit, Ratios, with_intervals

MAX_STEPS = 60


def _deviance(behavior: Floats, logits: Floats) -> float:
    shares = behavior / behavior.sum(axis=1, keepdims=True)
    misfit = behavior * np.logaddexp(0, np.column_stack([-logits, logits]))
    return 2 * float(xlogy(behavior, shares).sum() + misfit.sum())


def binomial_fit(ratios: Ratios, successive: bool, measure: str) -> MatchingFit:
    """By Newton's method, with each step halved until it helps."""
    design, behavior = ratios.design * LN_10, ratios.behavior
    first, total = behavior[:, 0], behavior.sum(axis=1)
    weights = np.zeros(design.shape[1])
    for _ in range(MAX_STEPS):
        share = expit(design @ weights)
        variances, misses = total * share * (1 - share), first - total * share
        inverse = np.linalg.pinv(design.T @ (variances[:, None] * design))
        step = inverse @ design.T @ misses
        deviance = _deviance(behavior, design @ weights)
        if np.abs(step).max() < 1e-10:
            break
        while _deviance(behavior, design @ (weights + step)) > deviance * (1 + 1e-9) + 1e-6:
            step /= 2
        weights += step
    # Where the likelihood has no peak, the weights run on until rounding stops them.
    if np.abs(design @ weights).max() > 25:
        reason = "no line: choice is exclusive, so the binomial slope has no finite estimate"
        return MatchingFit(len(design), excluded=ratios.excluded, reason=reason, measure=measure)
    dispersion = (misses**2 / variances).sum() / max(1, len(design) - len(weights))
    indifferent = np.full(len(design), np.log(first.sum() / (total - first).sum()))
    baseline = _deviance(behavior, indifferent)
    r_squared = max(0.0, 1 - deviance / baseline) if baseline > NO_SPREAD**0.5 else None
    influence = inverse @ design.T * misses if successive else None
    return with_intervals(ratios, weights, inverse * dispersion, r_squared, influence, measure)
