"""A rule's likelihood on one data set, and the climb to its nearest peak.

Parameters are held as rows of `theta`, on the scale of weights, so many starts climb at once.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..errors import MatchingError
from . import logistic
from .catalog import Rule
from .memory import remember
from .model import Model, Values
from .trials import Trials

TOLERANCE = 1e-4
MAX_STEPS = 60
# The step of the numerical derivatives, as a share of a parameter's range.
NUDGE = 1e-6
# Rows are evaluated together up to this many trials in all, which keeps the work in cache.
BATCH = 24_000


class Peaks(NamedTuple):
    """One row for each start. The gradient and information are those of the moving parameters."""

    theta: Floats
    log_likelihood: Floats
    gradient: Floats
    information: Floats


class Likelihood:
    """A rule's log likelihood on these trials, as a function of its parameters.

    A weight multiplies a predictor. Any other parameter is a shape, and needs a wider search.

    Attributes:
        names: The parameter in each column of theta.
        default: Each column's default value.
        low: Its least value.
        high: Its greatest.
        free: The columns that are fitted.
        weights: The free columns that are weights.
        shapes: The free columns that are shapes.
    """

    def __init__(self, rule: Rule, trials: Trials) -> None:
        self.rule, self.trials = rule, trials
        self.names = list(rule.by_name)
        self._defaults = defaults = {p.name: p.default for p in rule.parameters}
        self.default = np.array([p.to_weight(p.default) for p in rule.parameters], dtype=float)
        with np.errstate(divide="ignore"):
            ends = [p.to_weight(np.array(p.search_range(trials), float)) for p in rule.parameters]
        self.low, self.high = np.sort(np.reshape(ends, (-1, 2))).T
        weights = {
            name
            for part in rule.parts
            for name in part.predictors(defaults, {**part.start(defaults), "first_named": 0.0})
        }
        self.free = [i for i, p in enumerate(rule.parameters) if not p.fixed]
        self.weights = [i for i in self.free if self.names[i] in weights]
        self.shapes = [i for i in self.free if self.names[i] not in weights]
        if not np.isfinite(self.high - self.low)[self.shapes].all():
            raise MatchingError(f"{rule.name}: a parameter that is no weight needs finite bounds")
        self._own_shapes = [
            [i for i in self.shapes if self.names[i] in {p.name for p in part.parameters}]
            for part in rule.parts
        ]

    def _predict(self, part: Model, p: Values, n_sets: int) -> dict[str, Floats]:
        trials = self.trials
        memory = {**remember(part, p, trials, n_sets), "first_named": trials.first_named}
        shape, scale = (n_sets, len(trials.index)), trials.sign
        if part.uses_reward and trials.sharpness is not None:
            scale = scale * trials.sharpness
        return {
            name: np.broadcast_to(predictor, shape)[:, trials.scored] * scale
            for name, predictor in part.predictors(p, memory).items()
        }

    def predictors(self, number: int, theta: Floats) -> dict[int, Floats]:
        """One part's signed predictors as (rows, trials), by the column of their weight.

        A part with no free shape gives one row, which holds for every theta.
        """
        part, shapes = self.rule.parts[number], self._own_shapes[number]
        if shapes:
            p = self._defaults | {self.names[i]: theta[:, i, None] for i in shapes}
            by_name = self._predict(part, p, len(theta))
        else:
            key = id(part), *(self._defaults[p.name] for p in part.parameters)
            if key not in self.trials.cache:
                self.trials.cache[key] = part, self._predict(part, self._defaults, 1)
            _, by_name = self.trials.cache[key]
        return {self.names.index(name): predictor for name, predictor in by_name.items()}

    @functools.cached_property
    def _constant_predictors(self) -> tuple[list[int], Floats]:
        """The weights whose predictors depend on no free shape, and those as (weights, trials)."""
        predictors: dict[int, Floats] = {}
        for number, shapes in enumerate(self._own_shapes):
            if not shapes:
                predictors |= self.predictors(number, self.default[None])
        return list(predictors), np.reshape([*predictors.values()], (-1, self.trials.n))

    def logits(self, theta: Floats, moving: list[int]) -> tuple[Floats, Floats]:
        """Signed logits as (rows, trials), and their slopes in the `moving` columns of theta."""
        columns, constant = self._constant_predictors
        logits = np.dot(theta[:, columns], constant)
        if self.trials.offset is not None:
            logits += self.trials.offset * self.trials.sign
        slopes = np.empty((len(theta), len(moving), self.trials.n))
        for i, predictor in zip(columns, constant, strict=True):
            if i in moving:
                slopes[:, moving.index(i)] = predictor
        for number, shapes in enumerate(self._own_shapes):
            if shapes:
                logits += self._shaped_logits(number, theta, moving, slopes)
        return logits, slopes

    def _shaped_logits(
        self, number: int, theta: Floats, moving: list[int], slopes: Floats
    ) -> Floats:
        """The logits of one part that has free shapes. Its rows of `slopes` are filled in.

        A shape's slope is numerical: theta is run once as it is, and once with each shape nudged.
        """
        nudged = [i for i in self._own_shapes[number] if i in moving]
        copies = theta[None].repeat(1 + len(nudged), axis=0)
        for copy, i in enumerate(nudged, 1):
            step = NUDGE * (self.high[i] - self.low[i])
            copies[copy, :, i] += np.where(theta[:, i] + step > self.high[i], -step, step)
        rows = copies.reshape(-1, theta.shape[1])
        logits = np.zeros((len(rows), self.trials.n))
        for i, predictor in self.predictors(number, rows).items():
            if i in moving:
                slopes[:, moving.index(i)] = predictor[: len(theta)]
            predictor *= rows[:, i, None]
            logits += predictor
        by_copy = logits.reshape(len(copies), len(theta), -1)
        for copy, i in enumerate(nudged, 1):
            steps = copies[copy, :, i, None] - theta[:, i, None]
            np.divide(by_copy[copy] - by_copy[0], steps, out=slopes[:, moving.index(i)])
        return logits[: len(theta)]

    def evaluate(self, theta: Floats, moving: list[int]) -> Peaks:
        """The log likelihood of each row, with its derivatives in the `moving` columns."""
        size = max(1, BATCH // (self.trials.n * (1 + len(self.shapes))))
        scores = [
            logistic.score(*self.logits(theta[start : start + size], moving), self.trials.other)
            for start in range(0, len(theta), size)
        ]
        if len(scores) == 1:
            return Peaks(theta, *scores[0])
        return Peaks(theta, *map(np.concatenate, zip(*scores, strict=True)))

    def climb(
        self, theta: Floats, held: Bools | None = None, tolerance: float = TOLERANCE
    ) -> Peaks:
        """Levenberg-Marquardt within the bounds. `held` marks free parameters that a row keeps."""
        moving = np.array(self.free, dtype=int)
        low, high = self.low[moving], self.high[moving]
        best = self.evaluate(theta.clip(self.low, self.high), self.free)
        if held is None:
            held = np.zeros((len(theta), len(moving)), dtype=bool)
        damping = np.full(len(theta), 1e-4)
        for _ in range(MAX_STEPS if self.free else 0):
            at = best.theta[:, moving]
            step, gain = _bounded_step(best, damping, low - at, high - at, held)
            (active,) = ((gain > tolerance) | ((gain < -tolerance) & (damping < 1e6))).nonzero()
            if not len(active):
                break
            proposed = best.theta[active]
            proposed[:, moving] = (at + step).clip(low, high)[active]
            tried = self.evaluate(proposed, self.free)
            risen = tried.log_likelihood - best.log_likelihood[active]
            trusted, before = risen > 0.25 * np.abs(gain[active]), damping[active]
            damping[active] = np.where(trusted, before / 5, before * 6 + 2e-3)
            (better,) = (risen > 0).nonzero()
            improved = active[better]
            for kept, new in zip(best, tried, strict=True):
                kept[improved] = new[better]
        return best


def _bounded_step(
    at: Peaks, damping: Floats, least: Floats, most: Floats, held: Bools
) -> tuple[Floats, Floats]:
    """The damped Newton step between `least` and `most`, and the rise that it promises."""
    gradient, information = at.gradient, at.information
    if gradient.shape[1] == 1:  # Most fits have one parameter, and need no linear algebra.
        curvature = information[:, 0]
        wanted = gradient / (curvature * (1 + damping[:, None]) + 1e-12)
        step = np.minimum(np.maximum(wanted, least), most) * ~held
        return step, (step * (gradient - curvature * step / 2))[:, 0]
    identity = np.eye(gradient.shape[1])
    damped = information + identity * (information * damping[:, None, None] + 1e-12)
    pinned = held | ((least >= 0) & (gradient < 0)) | ((most <= 0) & (gradient > 0))
    step = np.zeros(gradient.shape)
    # A parameter that would cross its bound stops there, and the others allow for that.
    for _ in range(3):
        system = np.where(pinned[:, :, None], identity, damped)
        wanted = np.linalg.solve(system, np.where(pinned, step, gradient)[..., None])[..., 0]
        step = np.minimum(np.maximum(wanted, least), most)
        crossing = (step != wanted) & ~pinned
        if not crossing.any():
            break
        pinned = pinned | crossing
    curvature = (information @ step[..., None])[..., 0]
    return step, (step * (gradient - curvature / 2)).sum(axis=1)
