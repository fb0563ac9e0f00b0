"""The search for a rule's best parameters, and their profile-likelihood intervals."""

import numpy as np

from ..arrays import Floats
from ..confidence import Z_95
from . import logistic
from .likelihood import Likelihood, Peaks

N_STARTS = 8
# Points that are screened for each start that climbs.
SCREENED = 6
# Larger data sets are searched on a sample, and only the best start climbs on the whole.
SAMPLE_TRIALS = 12_000


def _even_points(n_points: int, n_dimensions: int) -> Floats:
    """Points that fill the unit cube evenly: steps of the generalized golden ratio."""
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (1 + n_dimensions))
    steps = ratio ** -np.arange(1.0, n_dimensions + 1)
    points: Floats = (0.5 + np.arange(n_points)[:, None] * steps) % 1
    return points


def _screen(likelihood: Likelihood, n_starts: int) -> Floats:
    """The best of many shapes, each with weights that suit it, and no two close together."""
    shapes, weights = likelihood.shapes, likelihood.weights
    points = _even_points(SCREENED * n_starts if shapes else 1, len(shapes))
    theta = np.tile(likelihood.default, (len(points), 1))
    theta[:, weights] = np.clip(0, likelihood.low[weights], likelihood.high[weights])
    # Rates matter in proportion to their size, so most points are low in the range.
    theta[:, shapes] = likelihood.low[shapes] + (likelihood.high - likelihood.low)[shapes] * (
        points**2
    )
    if not shapes:
        return theta
    heights = np.empty(len(points))
    for batch in logistic.batches(len(points), likelihood.trials.n):
        offset, predictors = likelihood.logits(theta[batch], weights)
        start = np.zeros((len(offset), 1 + len(weights)))
        start[:, 0] = 1
        fit = logistic.maximize(
            np.concatenate([offset[:, None], predictors], axis=1),
            start,
            other=likelihood.trials.other,
            fixed=1,
            tolerance=0.5,
        )
        theta[batch, weights] += fit.weights[:, 1:]
        heights[batch] = fit.log_likelihood
    # Weights out of bounds fit by a rule that is not this one, such as avoiding reward.
    inside = ((theta >= likelihood.low) & (theta <= likelihood.high)).all(axis=1)
    chosen: list[int] = []
    for row in np.lexsort((-heights, ~inside)).tolist():
        if all(np.abs(points[row] - points[other]).max() > 0.1 * len(shapes) for other in chosen):
            chosen.append(row)
    return theta[chosen[:n_starts]]


def _known_start(likelihood: Likelihood, n_starts: int) -> Floats | None:
    """A point near the peak, from a sample of a large data set or from the model's own search."""
    rule, trials = likelihood.rule, likelihood.trials
    if trials.n > 2 * SAMPLE_TRIALS and not trials.windowed and trials.offset is None:
        sample = trials.sample(SAMPLE_TRIALS)
        if sample.n < trials.n:
            start: Floats = search(Likelihood(rule, sample), n_starts).theta[0]
            return start
    model, *terms = rule.parts
    is_plain = not terms and rule.parameters == tuple(model.parameters)
    if is_plain and (best := model.fast_fit(trials)):
        return np.array([p.to_weight(best.get(p.name, p.default)) for p in rule.parameters])
    return None


def search(likelihood: Likelihood, n_starts: int = N_STARTS, start: Floats | None = None) -> Peaks:
    """The highest peak, as one row. It climbs from `start` alone if that is given."""
    if start is None:
        start = _known_start(likelihood, n_starts)
    peaks = likelihood.climb(_screen(likelihood, n_starts) if start is None else start[None])
    best = int(peaks.log_likelihood.argmax())
    return Peaks(*(array[best : best + 1] for array in peaks))


def profile_limits(
    likelihood: Likelihood, peak: Peaks, dispersion: float = 1.0, only: str | None = None
) -> Floats:
    """(free parameters, 2): where each one's profile likelihood leaves the 95% region.

    `dispersion` is the choices' variance as a share of a sampled subject's. With `only`, the other
    parameters get the limits of a parabola.
    """
    free, best = likelihood.free, peak.theta[0]
    covariance = logistic.inverse(peak.information)[0] * dispersion
    # Every limit is sought at once, each in a row of its own.
    column = np.repeat(np.arange(len(free)), 2)
    side = np.tile([-1.0, 1.0], len(free))
    center = best[free][column]
    room = np.abs(np.column_stack([likelihood.low, likelihood.high])[free].ravel() - center)
    reach = Z_95 * np.sqrt(np.abs(covariance.diagonal()))[column]
    if likelihood.trials.n > 2 * SAMPLE_TRIALS:
        # With this many trials the profile is a parabola.
        return np.reshape(center + side * np.minimum(reach, room), (-1, 2))
    # A flat likelihood promises an endless reach, which is found step by step instead.
    reach = np.minimum(np.minimum(reach, 2 + 2 * np.abs(center)), room)
    inside, outside = np.zeros(len(column)), np.full(len(column), np.inf)
    theta = np.tile(best, (len(column), 1))
    held = column[:, None] == np.arange(len(free))
    wanted = np.array([only in (None, likelihood.names[i]) for i in free], dtype=bool)
    (active,) = np.nonzero((room > 0) & wanted[column])
    for _ in range(16):
        if not len(active):
            break
        theta[active, np.array(free)[column[active]]] = (center + side * reach)[active]
        climbed = likelihood.climb(theta[active], held[active], tolerance=0.01 * dispersion)
        drop = np.maximum(peak.log_likelihood - climbed.log_likelihood, 0) / dispersion
        z = np.sqrt(2 * drop)
        likely, tried = z < Z_95, reach[active]
        theta[active[likely]] = climbed.theta[likely]
        inside[active[likely]], outside[active[~likely]] = tried[likely], tried[~likely]
        # The root of the drop is nearly linear in the distance. Failing that, halve the bracket.
        guess = tried * Z_95 / np.maximum(z, Z_95 / 8)
        bracketed = (guess > inside[active]) & (guess < outside[active])
        halved = (inside[active] + outside[active]) / 2
        reach[active] = np.minimum(np.where(bracketed, guess, halved), room[active])
        done = (np.abs(z - Z_95) < 0.03) | (inside[active] >= room[active])
        active = active[~done]
    # What is still rising after all those steps has no limit.
    reach[active] = np.where(np.isinf(outside[active]), room[active], outside[active])
    return np.reshape(center + side * reach, (-1, 2))
