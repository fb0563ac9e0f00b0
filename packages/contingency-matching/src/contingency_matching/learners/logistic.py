"""Many small logistic regressions at once, by Newton's method.

Predictors are (models, weights, trials), signed so that P(the choice made) = logistic(w . x).
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats

TOLERANCE = 1e-9
MAX_STEPS = 80
# Models are fitted together up to this many values, which keeps the work in cache.
BATCH = 32_000


class Regression(NamedTuple):
    weights: Floats
    log_likelihood: Floats
    gradient: Floats
    information: Floats


def batches(n_models: int, n_trials: int) -> list[slice]:
    size = max(1, BATCH // max(n_trials, 1))
    return [slice(start, start + size) for start in range(0, n_models, size)]


def evaluate(predictors: Floats, weights: Floats) -> Regression:
    n_models, n_weights, n_trials = predictors.shape
    total = np.zeros(n_models)
    gradient, information = np.zeros(weights.shape), np.zeros((*weights.shape, n_weights))
    for start in range(0, n_trials, BATCH):
        x = predictors[..., start : start + BATCH]
        odds = x[:, 0] * -weights[:, :1]
        for column in range(1, n_weights):
            odds -= x[:, column] * weights[:, column, None]
        np.exp(np.minimum(np.maximum(odds, -50, out=odds), 600, out=odds), out=odds)
        chosen = 1 / (1 + odds)
        weighted = x * np.multiply(odds, chosen, out=odds)[:, None]
        gradient += weighted.sum(-1)
        weighted *= chosen[:, None]
        information += np.einsum("mit,mjt->mij", weighted, x)
        total += np.log(chosen, out=chosen).sum(-1)
    return Regression(weights, total, gradient, information)


def inverse(information: Floats) -> Floats:
    # The ridge lets a predictor be all zeros, or a copy of another.
    if information.shape[-1] == 1:
        return 1 / (information + 1e-30)
    return np.linalg.inv(
        information + np.eye(information.shape[-1]) * (1e-10 * information + 1e-30)
    )


def maximize(
    predictors: Floats, start: Floats | None = None, *, fixed: int = 0, tolerance: float = TOLERANCE
) -> Regression:
    """The best weights of each model. The first `fixed` weights keep their starting values."""
    fit = evaluate(predictors, np.zeros(predictors.shape[:2]) if start is None else start.copy())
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
        tried = evaluate(predictors[active] if len(active) < len(scale) else predictors, weights)
        better = tried.log_likelihood >= fit.log_likelihood[active]
        scale[active] = np.where(better, 1, scale[active] / 4)
        improved = active[better]
        for kept, new in zip(fit, tried, strict=True):
            kept[improved] = new[better]
    return fit
