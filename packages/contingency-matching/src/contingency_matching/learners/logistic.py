"""Many small logistic regressions at once, by Newton's method.

Predictors are (models, weights, trials), signed so that P(the choice made) = logistic(w . x).
For a subject that gives probabilities, `other` is its probability of the other option on each
trial, and the log likelihood is the negative cross-entropy.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats

TOLERANCE = 1e-9
MAX_STEPS = 80
# Models are fitted together up to this many values, which keeps the work in cache.
BATCH = 32_000


class Regression(NamedTuple):
    """One row for each model."""

    weights: Floats
    log_likelihood: Floats
    gradient: Floats
    information: Floats


def batches(n_models: int, n_trials: int) -> list[slice]:
    """Slices of the models, each small enough to be fitted together."""
    size = max(1, BATCH // max(n_trials, 1))
    return [slice(start, start + size) for start in range(0, n_models, size)]


def _sum_of_logs(probabilities: Floats) -> Floats:
    """Along the last axis. Logarithms are slow, so one serves 16 trials unless those underflow."""
    products = np.multiply.reduceat(probabilities, np.arange(0, probabilities.shape[-1], 16), -1)
    sums: Floats = np.log(products if products.min() > 1e-300 else probabilities).sum(-1)
    return sums


def score(
    logits: Floats, slopes: Floats, other: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """The log likelihood, its gradient and the information, from logits and their derivatives."""
    # The arrays are long and the operations cheap, so each result overwrites a spent array.
    odds = np.negative(logits)
    np.exp(np.minimum(np.maximum(odds, -50, out=odds), 600, out=odds), out=odds)
    p_chosen = odds + 1
    np.divide(1, p_chosen, out=p_chosen)
    p_other = np.multiply(odds, p_chosen, out=odds)
    gradient = (slopes @ p_other[..., None])[..., 0]
    variances = np.multiply(p_other, p_chosen, out=p_other)
    information = (slopes * variances[:, None]) @ slopes.swapaxes(1, 2)
    total = _sum_of_logs(p_chosen)
    if other is None:
        return total, gradient, information
    return total - np.maximum(logits, -600) @ other, gradient - slopes @ other, information


def evaluate(predictors: Floats, weights: Floats, other: Floats | None = None) -> Regression:
    """Each model at the weights given."""
    sums: tuple[Floats, ...] = ()
    for start in range(0, predictors.shape[-1], BATCH):
        x = predictors[..., start : start + BATCH]
        logits = x[:, 0] * weights if x.shape[1] == 1 else (weights[:, None] @ x)[:, 0]
        part = score(logits, x, None if other is None else other[start : start + BATCH])
        sums = tuple(map(np.add, sums, part)) if sums else part
    return Regression(weights, *sums)


def inverse(information: Floats) -> Floats:
    """The covariance of each model, from its information."""
    # The ridge lets a predictor be all zeros, or a copy of another.
    if information.shape[-1] == 1:
        return 1 / (information + 1e-30)
    return np.linalg.inv(
        information + np.eye(information.shape[-1]) * (1e-10 * information + 1e-30)
    )


def maximize(
    predictors: Floats,
    start: Floats | None = None,
    *,
    other: Floats | None = None,
    fixed: int = 0,
    tolerance: float = TOLERANCE,
) -> Regression:
    """The best weights of each model. The first `fixed` weights keep their starting values."""
    start = np.zeros(predictors.shape[:2]) if start is None else start.copy()
    fit = evaluate(predictors, start, other)
    if fixed == predictors.shape[1]:
        return fit
    scale = np.ones(len(predictors))
    for _ in range(MAX_STEPS):
        gradient = fit.gradient[:, fixed:]
        step = (inverse(fit.information[:, fixed:, fixed:]) * gradient[:, None]).sum(-1)
        gain, length = (step * gradient).sum(-1) / 2, np.abs(step).max(-1)
        size = np.abs(fit.weights).max(-1)
        # A short last step needs no check: the likelihood is quadratic over it.
        near = (gain < 1e-3) & (length < 3e-3 * size)
        (active,) = (~near & (gain * scale > tolerance)).nonzero()
        if not len(active):
            fit.weights[:, fixed:] += step * near[:, None]
            fit.log_likelihood[near] += gain[near]
            break
        weights = fit.weights[active]
        # Far from the optimum the curvature vanishes, and a full step would be enormous.
        share = scale[active] * np.minimum(1, (20 + 10 * size[active]) / length[active])
        weights[:, fixed:] += step[active] * share[:, None]
        moving = predictors[active] if len(active) < len(scale) else predictors
        tried = evaluate(moving, weights, other)
        better = tried.log_likelihood >= fit.log_likelihood[active]
        scale[active] = np.where(better, 1, scale[active] / 4)
        improved = active[better]
        for kept, new in zip(fit, tried, strict=True):
            kept[improved] = new[better]
    return fit
