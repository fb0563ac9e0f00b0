"""The reference learner by maximum likelihood, with a profile interval for beta.

At a fixed learning rate the model is a logistic regression on the value difference, whose
weight is 1 / beta and whose likelihood has one peak. Only the learning rate needs a search.
That makes this the fast path of `fit_model("policy compression")`.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval
from ..confidence import Z_95
from ..errors import MatchingError
from ..result import Block, Result, show
from . import logistic
from .scan import ValueScan
from .trials import Trials

# Half the 95% point of chi-squared with one degree of freedom.
PROFILE_DROP = Z_95**2 / 2
MAX_INVERSE_TEMPERATURE = 1e4
# Near a learning rate of 1, older outcomes only break ties, and the likelihood can keep rising.
HIGH_RATE_LOGITS = (3.0, 4.5, 8.0, 14.0)
GRID_STEP = 0.6
NO_TRIALS = "not identified: no answered trials"
NO_VALUES = "not identified: the choices do not clearly follow the learned values"
NO_NOISE = "not identified: the choices are too regular to tell it from 0"


@dataclass(frozen=True)
class LearnerFit(Result):
    """The reference learner's estimates. What the data do not identify is None.

    Attributes:
        n_trials: The scored trials: those neither missed nor forced.
        n_missed: The trials with no choice.
        log_likelihood: Of the scored trials, in natural logarithms.
        initial_value: Where both values started in each session.
        beta: The temperature. The larger it is, the more random the choices.
        beta_ci: Its 95% profile-likelihood interval.
        inverse_temperature: 1 / beta, which most papers report.
        learning_rate: The share of the way that the chosen value moves toward each reward.
        learning_rate_at_bound: Whether that lies at an end of the range searched.
        bias_logit: The constant logit in favor of option 0, if one was fitted.
        reason: Why there is no beta.
    """

    n_trials: int
    n_missed: int
    log_likelihood: float
    initial_value: float
    beta: float | None = None
    beta_ci: Interval | None = None
    inverse_temperature: float | None = None
    learning_rate: float | None = None
    learning_rate_at_bound: bool = False
    bias_logit: float | None = None
    reason: str | None = None

    @property
    def estimates(self) -> str:
        """The estimates as one line of text."""
        if self.beta is None:
            return f"no beta; {self.reason}"
        rate = show(self.learning_rate) + (" (at bound)" if self.learning_rate_at_bound else "")
        bias = "" if self.bias_logit is None else f", bias logit {show(self.bias_logit)}"
        return (
            f"beta {show(self.beta, self.beta_ci)}, inverse temperature "
            f"{show(self.inverse_temperature)}, learning rate {rate}{bias}"
        )

    def blocks(self) -> list[Block]:
        return [self.estimates, f"{self.n_trials} trials, log L {self.log_likelihood:.2f}"]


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


class _Profile:
    """The likelihood along the logit of the learning rate, at the rates tried so far."""

    def __init__(self, trials: Trials, initial: float, bias: bool) -> None:
        self._trials, self._scan = trials, ValueScan(trials)
        self._initial = initial / trials.reward_unit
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
        differences = self._scan.value_differences(_rate(logits), self._initial)[:, None]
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


def search_learner(trials: Trials) -> dict[str, float]:
    """The best beta and learning rate, with values that start at 0 and no bias."""
    profile = _Profile(trials, 0.0, bias=False)
    weight = float(profile.weights[profile.best, 0]) / trials.reward_unit
    return {"beta": 1 / weight if weight > 0 else math.inf, "learning_rate": profile.learning_rate}


def fit_reference(trials: Trials, initial_value: float, bias: bool) -> LearnerFit:
    """`fit_learner` on trials that are already checked."""
    unit, highest = trials.reward_unit, max(1, trials.reward_unit)
    if not 0 <= initial_value <= highest:
        raise MatchingError(
            f"the starting value must be between 0 and {highest:g}, not {initial_value}"
        )
    counts = trials.n, trials.n_missed
    if not trials.n:
        return LearnerFit(*counts, 0.0, initial_value, reason=NO_TRIALS)
    profile = _Profile(trials, initial_value, bias)
    height = float(profile.heights.max())
    if profile.without_values >= height - PROFILE_DROP:
        return LearnerFit(*counts, height, initial_value, reason=NO_VALUES)
    low, high = profile.interval(height - PROFILE_DROP)
    weights = profile.weights[profile.best].tolist()
    bounded = low > 0 and high < MAX_INVERSE_TEMPERATURE
    return LearnerFit(
        *counts,
        log_likelihood=height,
        initial_value=initial_value,
        beta=unit / weights[0] if bounded else None,
        beta_ci=(unit / high, unit / low) if bounded else None,
        inverse_temperature=weights[0] / unit if bounded else None,
        learning_rate=profile.learning_rate,
        learning_rate_at_bound=profile.best == 0 or profile.learning_rate > 0.999,
        bias_logit=weights[1] if bias and bounded else None,
        reason=None if bounded else NO_NOISE,
    )


def fit_learner(
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    forced: ArrayLike | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
) -> LearnerFit:
    """Fit the reference learner's beta and learning rate. No other rule is tried.

    This gives a beta even for choices that a rule blind to reward describes better.
    `compare_learners` checks for that.

    Args:
        choices: 0, 1 or MISSED, as (trials,) or (sessions, trials).
        rewards: The amount that each choice earned.
        sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
        forced: True for a trial that teaches the learner but was no free choice.
        bias: Whether to add a constant logit in favor of option 0.
        initial_value: Where both values start in each session.

    Returns:
        The estimates, with a profile-likelihood interval for beta.

    Raises:
        MatchingError: If the arrays are coded otherwise, or differ in shape.
    """
    return fit_reference(Trials(choices, rewards, sessions, forced=forced), initial_value, bias)
