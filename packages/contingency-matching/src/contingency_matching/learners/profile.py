"""The reference learner's own fast search, behind `fit_learner` and its `Model.fast_fit`.

At a fixed learning rate the model is a logistic regression on the value difference, whose
weight is 1 / beta and whose likelihood has one peak. Only the learning rate needs a search.
"""

import itertools
import math

import numpy as np

from ..arrays import Floats, Interval
from . import logistic
from .memory import remember
from .model import Model
from .trials import Trials

MAX_INVERSE_TEMPERATURE = 1e4
# Near a learning rate of 1, older outcomes only break ties, and the likelihood can keep rising.
HIGH_RATE_LOGITS = (3.0, 4.5, 8.0, 14.0)
GRID_STEP = 0.6


def _rate(logit: Floats) -> Floats:
    rate: Floats = 1 / (1 + np.exp(-logit))
    return rate


def _near_peak(x: list[float], y: list[float], i: int) -> list[float]:
    """Where to look next, if point `i` of the curve is a peak that could be the highest."""
    last = len(x) - 1
    before, after = y[i - 1 if i else 1], y[i + 1 if i < last else i - 1]
    drop = y[i] - min(before, after)
    if y[i] < before or y[i] < after or drop < 1e-6 or y[i] + drop + 1 < max(y):
        return []
    if i in (0, last):
        gap = x[1] - x[0] if i == 0 else x[-2] - x[-1]
        return [x[i] + gap / 4, x[i] + gap / 16] if abs(gap) > 0.01 and drop > 1e-4 else []
    left, right = x[i] - x[i - 1], x[i + 1] - x[i]
    rise, fall = (y[i] - y[i - 1]) / left, (y[i] - y[i + 1]) / right
    step = (rise * right - fall * left) / (2 * (rise + fall))
    curvature = (rise + fall) / (left + right)
    if curvature * left * right > 3e-3 or left + right > 0.3:
        # A wide bracket's parabola can miss the peak, so close in from both sides.
        flanked = (x[i] + step + side * (left + right) / 16 for side in (-1, 0, 1))
        return [logit for logit in flanked if x[i - 1] < logit < x[i + 1]]
    return [x[i] + step] if curvature * step**2 > 2e-8 else []


class RateProfile:
    """The likelihood along the logit of the learning rate, at the rates tried so far.

    Attributes:
        logits: The logit of each rate, in order.
        heights: The highest log likelihood at each.
        weights: The weights that reach it: 1 / beta for a mean reward of 1, and any bias.
        without_values: The log likelihood of a subject that ignores the values.
    """

    def __init__(self, model: Model, trials: Trials, initial: float, bias: bool) -> None:
        self._model, self._trials, self._initial = model, trials, initial
        self._side = trials.sign[None, None] if bias else None
        self.without_values = trials.n * -math.log(2)
        if self._side is not None:
            self.without_values = float(logistic.maximize(self._side).log_likelihood[0])
        self.logits: Floats = np.empty(0)
        self.heights: Floats = np.empty(0)
        self._variances: Floats = np.empty(0)
        self.weights: Floats = np.empty((0, 2 if bias else 1))
        lowest = math.log(trials.lowest_rate / (1 - trials.lowest_rate))
        grid = np.linspace(lowest, 2, math.ceil((2 - lowest) / GRID_STEP) + 1)
        self._add(np.concatenate([grid, HIGH_RATE_LOGITS]))
        self._climb()

    @property
    def best(self) -> int:
        return int(self.heights.argmax())

    @property
    def learning_rate(self) -> float:
        return float(_rate(self.logits)[self.best])

    def _predictors(self, logits: Floats) -> Floats:
        trials, p = self._trials, {"learning_rate": _rate(logits)[:, None]}
        memory = remember(self._model, p | {"initial_value": self._initial}, trials, len(logits))
        differences: Floats = self._model.predictors(p, memory)["beta"][:, None, trials.scored]
        differences *= trials.sign / trials.reward_unit
        if self._side is None:
            return differences
        return np.concatenate([differences, self._side.repeat(len(logits), axis=0)], axis=1)

    def _add(self, logits: Floats) -> None:
        for batch in logistic.batches(len(logits), self._trials.n):
            new, start = logits[batch], None
            if len(self.logits):
                start = np.array([np.interp(new, self.logits, w) for w in self.weights.T]).T
            fit = logistic.maximize(self._predictors(new), start, other=self._trials.other)
            # A temperature is positive: a subject that avoids reward is best fitted by none.
            heights = np.where(fit.weights[:, 0] > 0, fit.log_likelihood, self.without_values)
            variances = logistic.inverse(fit.information)[:, 0, 0]
            order = np.argsort(np.concatenate([self.logits, new]))
            self.logits = np.concatenate([self.logits, new])[order]
            self.heights = np.concatenate([self.heights, heights])[order]
            self.weights = np.concatenate([self.weights, fit.weights])[order]
            self._variances = np.concatenate([self._variances, variances])[order]

    def _climb(self) -> None:
        """Refine every peak that could be the highest, by successive parabolas."""
        for _ in range(30):
            x, y = self.logits.tolist(), self.heights.tolist()
            new = {logit for i in range(len(x)) for logit in _near_peak(x, y, i)}.difference(x)
            if not new:
                return
            self._add(np.array(sorted(new)))

    def _limits(self, rows: Floats, cut: float) -> Floats:
        """At each of these logits, the (low, high) inverse temperatures where log L = cut."""
        limits = []
        for batch in logistic.batches(len(rows), 2 * self._trials.n):
            at = np.searchsorted(self.logits, rows[batch]).repeat(2)
            predictors = self._predictors(rows[batch]).repeat(2, axis=0)
            side = np.tile([-1.0, 1.0], len(at) // 2)
            weights = self.weights[at]
            reach = np.sqrt(2 * (self.heights[at] - cut) * self._variances[at])
            moved = np.clip(weights[:, 0] + side * reach, 0, MAX_INVERSE_TEMPERATURE)
            for _ in range(logistic.MAX_STEPS):
                weights[:, 0] = tried = moved
                fit = logistic.maximize(predictors, weights, fixed=1, tolerance=1e-5)
                weights, falling = fit.weights, np.maximum(-side * fit.gradient[:, 0], 1e-30)
                excess = fit.log_likelihood - cut
                moved = np.clip(tried + side * excess / falling, 0, MAX_INVERSE_TEMPERATURE)
                # Newton's next error is about the square of this one.
                if (np.abs(moved - tried) <= 0.05 * np.minimum(reach, tried)).all():
                    break
            limits.append(moved.reshape(-1, 2))
        return np.concatenate(limits)

    def interval(self, cut: float) -> Interval:
        """The range of inverse temperatures that some rate brings above this log likelihood."""
        limits: dict[float, list[float]] = {}
        # Rates crowd around the peak, where one of them stands for its neighbors.
        inside = self.logits[self.heights > cut].tolist()
        cell = min((inside[-1] - inside[0]) / 4, GRID_STEP / 3) + 1e-9
        new = sorted({inside[0], *{x // cell: x for x in inside}.values()})
        for _ in range(20):
            heights = dict(zip(self.logits.tolist(), self.heights.tolist(), strict=True))
            if rows := [x for x in new if heights[x] > cut]:
                limits |= zip(rows, self._limits(np.array(rows), cut).tolist(), strict=True)
            lowest = min(limits, key=lambda x: limits[x][0])
            highest = max(limits, key=lambda x: limits[x][1])
            # Divide the gaps on both sides of the two rates that set the limits.
            tried = [x for x, height in heights.items() if x in limits or height <= cut]
            finest = min((max(limits) - min(limits)) / 12, 0.25) + 1e-4
            new = []
            for a, b in itertools.pairwise(tried):
                if b - a > finest and {a, b} & {lowest, highest}:
                    parts = min(4, math.ceil((b - a) / finest))
                    new += [a + (b - a) * part / parts for part in range(1, parts)]
            if not new or limits[highest][1] >= MAX_INVERSE_TEMPERATURE:
                break
            self._add(np.array([x for x in new if x not in heights]))
        return limits[lowest][0], limits[highest][1]
