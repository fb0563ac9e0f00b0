"""A rule's likelihood on one data set, and the climb to its nearest peak.

Parameters are held as rows of `theta`, on the scale of weights, so many starts climb at once.
"""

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
    """Weights multiply a predictor; the other parameters are shapes, and need a wider search."""

    def __init__(self, rule: Rule, trials: Trials) -> None:
        self.rule, self.trials = rule, trials
        self.names = list(rule.by_name)
        self.default = np.array([p.to_weight(p.default) for p in rule.parameters], dtype=float)
        with np.errstate(divide="ignore"):
            ends = [p.to_weight(np.array(p.search_range(trials), float)) for p in rule.parameters]
        self.low, self.high = np.sort(np.reshape(ends, (-1, 2))).T
        defaults = {p.name: p.default for p in rule.parameters}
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
        self._defaults = defaults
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
        """One part's signed predictors as (rows, trials), by the column of their weight."""
        part, shapes = self.rule.parts[number], self._own_shapes[number]
        if shapes:
            p = self._defaults | {self.names[i]: theta[:, i, None] for i in shapes}
            found = self._predict(part, p, len(theta))
        else:
            key = id(part), *(self._defaults[p.name] for p in part.parameters)
            if key not in self.trials.cache:
                self.trials.cache[key] = part, self._predict(part, self._defaults, 1)
            _, found = self.trials.cache[key]
        return {self.names.index(name): predictor for name, predictor in found.items()}

    def logits(self, theta: Floats, moving: list[int]) -> tuple[Floats, Floats]:
        """Signed logits as (rows, trials), and their slopes in the `moving` columns of theta."""
        n_rows = len(theta)
        logits = np.zeros((n_rows, self.trials.n))
        if self.trials.offset is not None:
            logits += self.trials.offset * self.trials.sign
        slopes = np.empty((n_rows, len(moving), self.trials.n))
        for number, own in enumerate(self._own_shapes):
            nudged = [i for i in own if i in moving]
            rows = np.tile(theta, (1 + len(nudged), 1, 1))
            for copy, i in enumerate(nudged, 1):
                step = NUDGE * (self.high[i] - self.low[i])
                rows[copy, :, i] += np.where(theta[:, i] + step > self.high[i], -step, step)
            flat = np.concatenate(rows)
            own_logits = np.zeros((len(flat), self.trials.n))
            for i, predictor in self.predictors(number, flat).items():
                own_logits += flat[:, i, None] * predictor
                if i in moving:
                    slopes[:, moving.index(i)] = predictor[:n_rows]
            by_copy = own_logits.reshape(len(rows), n_rows, -1)
            logits += by_copy[0]
            for copy, i in enumerate(nudged, 1):
                steps = rows[copy, :, i, None] - theta[:, i, None]
                slopes[:, moving.index(i)] = (by_copy[copy] - by_copy[0]) / steps
        return logits, slopes

    def evaluate(self, theta: Floats, moving: list[int]) -> Peaks:
        size = max(1, BATCH // (self.trials.n * (1 + len(self.shapes))))
        scores = [
            logistic.score(*self.logits(theta[start : start + size], moving), self.trials.other)
            for start in range(0, len(theta), size)
        ]
        return Peaks(theta, *map(np.concatenate, zip(*scores, strict=True)))

    def climb(
        self, theta: Floats, held: Bools | None = None, tolerance: float = TOLERANCE
    ) -> Peaks:
        """Levenberg-Marquardt within the bounds. `held` marks free parameters that a row keeps."""
        moving = self.free
        low, high = self.low[moving], self.high[moving]
        best = self.evaluate(np.clip(theta, self.low, self.high), moving)
        if held is None:
            held = np.zeros((len(theta), len(moving)), dtype=bool)
        damping = np.full(len(theta), 1e-4)
        for _ in range(MAX_STEPS if moving else 0):
            at = best.theta[:, moving]
            step, gain = _bounded_step(best, damping, low - at, high - at, held)
            (active,) = np.nonzero((gain > tolerance) | ((gain < -tolerance) & (damping < 1e6)))
            if not len(active):
                break
            proposed = best.theta[active]
            proposed[:, moving] = np.clip(at + step, low, high)[active]
            tried = self.evaluate(proposed, moving)
            risen = tried.log_likelihood - best.log_likelihood[active]
            trusted = risen > 0.25 * np.abs(gain[active])
            damping[active] = np.where(trusted, damping[active] / 5, damping[active] * 6 + 2e-3)
            for kept, new in zip(best, tried, strict=True):
                kept[active[risen > 0]] = new[risen > 0]
        return best


def _bounded_step(
    at: Peaks, damping: Floats, least: Floats, most: Floats, held: Bools
) -> tuple[Floats, Floats]:
    """The damped Newton step between `least` and `most`, and the rise that it promises."""
    gradient, information = at.gradient, at.information
    identity = np.eye(gradient.shape[1])
    damped = information + identity * (information * damping[:, None, None] + 1e-12)
    pinned = held | ((least >= 0) & (gradient < 0)) | ((most <= 0) & (gradient > 0))
    step = np.zeros(gradient.shape)
    # A parameter that would cross its bound stops there, and the others allow for that.
    for _ in range(3):
        system = np.where(pinned[:, :, None], identity, damped)
        wanted = np.linalg.solve(system, np.where(pinned, step, gradient)[..., None])[..., 0]
        step = np.clip(wanted, least, most)
        crossing = (step != wanted) & ~pinned
        if not crossing.any():
            break
        pinned = pinned | crossing
    curvature = (information @ step[..., None])[..., 0]
    return step, (step * (gradient - curvature / 2)).sum(axis=1)
