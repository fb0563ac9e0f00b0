"""The reference learner by maximum likelihood, with a profile interval for beta.

At a fixed learning rate the model is a logistic regression on the value difference, whose
weight is 1 / beta and whose likelihood has one peak. Only the learning rate needs a search.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import logistic
from .arrays import Floats, Interval
from .errors import MatchingError
from .history import History
from .output import Block, Result, show

# Half the 95% point of chi-squared with one degree of freedom.
PROFILE_DROP = 1.920729410347062
MAX_INVERSE_TEMPERATURE = 1e4
# Near a learning rate of 1, older outcomes only break ties, and the likelihood can keep rising.
HIGH_RATE_LOGITS = (3.0, 4.5, 8.0, 14.0)
GRID_STEP = 0.6


@dataclass(frozen=True)
class LearnerFit(Result):
    """`beta` is a temperature. When it is not identified it is None, and `reason` says why."""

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
        if self.beta is None:
            return f"no beta; {self.reason}"
        rate = show(self.learning_rate) + " (at bound)" * self.learning_rate_at_bound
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


class _Profile:
    """The likelihood along the logit of the learning rate, at the rates tried so far."""

    def __init__(self, history: History, initial: float, others: Sequence[Floats]) -> None:
        self._history, self._initial = history, initial
        self._others = np.reshape(others, (1, len(others), history.n))
        self.without_values = history.n * -math.log(2)
        if others:
            self.without_values = float(logistic.maximize(self._others).log_likelihood[0])
        self.logits: Floats = np.empty(0)
        self.heights: Floats = np.empty(0)
        self._variances: Floats = np.empty(0)
        self.weights: Floats = np.empty((0, 1 + len(others)))
        # A rate far under one per session only counts rewards, and trades off freely with beta.
        floor = min(0.02, 1 / history.longest_session)
        lowest = math.log(floor / (1 - floor))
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
        differences = self._history.value_differences(_rate(logits), self._initial)[:, None]
        if not self._others.size:
            return differences
        return np.concatenate([differences, self._others.repeat(len(logits), axis=0)], axis=1)

    def _add(self, logits: Floats) -> None:
        for batch in logistic.batches(len(logits), self._history.n):
            new, start = logits[batch], None
            if len(self.logits):
                start = np.array([np.interp(new, self.logits, w) for w in self.weights.T]).T
            fit = logistic.maximize(self._predictors(new), start)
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
            top, last, new = max(y), len(x) - 1, []
            for i in range(last + 1):
                near = [j for j in (i - 1, i + 1) if 0 <= j <= last]
                drop = y[i] - min(y[j] for j in near)
                if any(y[j] > y[i] for j in near) or drop < 1e-7 or y[i] + drop + 1 < top:
                    continue
                if len(near) == 1:
                    if abs(x[near[0]] - x[i]) > 0.01 and drop > 1e-4:
                        new.append(x[i] + (x[near[0]] - x[i]) / 4)
                    continue
                left, right = x[i] - x[i - 1], x[i + 1] - x[i]
                rise, fall = (y[i] - y[i - 1]) / left, (y[i] - y[i + 1]) / right
                step = (rise * right - fall * left) / (2 * (rise + fall))
                if step**2 * (rise + fall) / (left + right) > 1e-8:
                    new.append(x[i] + step)
                if drop > 1e-2:  # A wide bracket's parabola can miss the peak; narrow it.
                    new.append(x[i] + (right if right > left else -left) * 0.12 + step / 2)
            if not new:
                return
            self._add(np.unique(new))

    def _limits(self, rows: Floats, cut: float) -> Floats:
        """At each of these logits, the (low, high) inverse temperatures where log L = cut."""
        limits = []
        for batch in logistic.batches(len(rows), 2 * self._history.n):
            at = np.searchsorted(self.logits, rows[batch]).repeat(2)
            predictors = self._predictors(rows[batch]).repeat(2, axis=0)
            side = np.tile([-1.0, 1.0], len(at) // 2)
            weights = self.weights[at]
            weights[:, 0] += side * np.sqrt(2 * (self.heights[at] - cut) * self._variances[at])
            for _ in range(logistic.MAX_STEPS):
                weights[:, 0] = tried = weights[:, 0].clip(0, MAX_INVERSE_TEMPERATURE)
                fit = logistic.maximize(predictors, weights, fixed=1, tolerance=1e-5)
                weights, falling = fit.weights, np.maximum(-side * fit.gradient[:, 0], 1e-30)
                moved = tried + side * (fit.log_likelihood - cut) / falling
                weights[:, 0] = moved = moved.clip(0, MAX_INVERSE_TEMPERATURE)
                if (np.abs(moved - tried) <= 2e-3 * tried).all():
                    break
            limits.append(weights[:, 0].reshape(-1, 2))
        return np.concatenate(limits)

    def interval(self) -> Interval:
        """The range of inverse temperatures in the 95% likelihood region."""
        cut = self.heights.max() - PROFILE_DROP
        # Rates crowd around the peak, where one of them stands for its neighbors.
        rows = self.logits[self.heights > cut]
        rows = rows[np.unique((rows - rows[0]) // (np.ptp(rows) / 6 + 1e-9), return_index=True)[1]]
        inside, limits = rows, self._limits(rows, cut)
        for _ in range(20):
            # Halve the gaps on both sides of the two rates that set the limits.
            tried = np.union1d(inside, self.logits[self.heights <= cut])
            at = np.searchsorted(tried, inside[[limits[:, 0].argmin(), limits[:, 1].argmax()]])
            gaps = [tried[max(i, 0) : i + 2] for i in {*(at - 1), *at}]
            finest = min(np.ptp(inside) / 16, 0.15) + 1e-4
            new = np.array([(gap[0] + gap[-1]) / 2 for gap in gaps if gap[-1] - gap[0] > finest])
            if not len(new) or limits.max() >= MAX_INVERSE_TEMPERATURE:
                break
            self._add(np.setdiff1d(new, self.logits))
            if len(rows := np.intersect1d(new, self.logits[self.heights > cut])):
                inside, limits = np.r_[inside, rows], np.r_[limits, self._limits(rows, cut)]
        return float(limits.min()), float(limits.max())


def fit_history(
    history: History, initial_value: float, bias: bool, habit: Floats | None = None
) -> LearnerFit:
    """`habit` is a predictor from the subject's own choices, fitted beside the values."""
    if not 0 <= initial_value <= 1:
        raise MatchingError(f"the starting value must be between 0 and 1, not {initial_value}")
    counts = history.n, history.n_missed
    if not history.n:
        return LearnerFit(*counts, 0.0, initial_value, reason="not identified: no answered trials")
    others = [history.sign] * bias + ([] if habit is None else [habit])
    profile = _Profile(history, initial_value, others)
    if profile.heights.max() - PROFILE_DROP <= profile.without_values:
        reason = "not identified: the choices do not clearly follow the learned values"
        return LearnerFit(*counts, float(profile.heights.max()), initial_value, reason=reason)
    low, high = profile.interval()
    weights = profile.weights[profile.best].tolist()
    bounded = low > 0 and high < MAX_INVERSE_TEMPERATURE
    return LearnerFit(
        *counts,
        log_likelihood=float(profile.heights.max()),
        initial_value=initial_value,
        beta=1 / weights[0] if bounded else None,
        beta_ci=(1 / high, 1 / low) if bounded else None,
        inverse_temperature=weights[0] if bounded else None,
        learning_rate=profile.learning_rate,
        learning_rate_at_bound=profile.best == 0 or profile.learning_rate > 0.999,
        bias_logit=weights[1] if bias and bounded else None,
        reason=None if bounded else "not identified: the choices are too regular to tell it from 0",
    )


def fit_learner(
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
) -> LearnerFit:
    """Fit beta and the learning rate to (trials,) or (sessions, trials) choices and rewards.

    A choice is 0, 1 or MISSED; a reward is 0 or 1. Values restart at `initial_value` in each
    session. For unequal sessions or interleaved tasks, pass flat arrays and a label per trial
    in `sessions`. `bias` adds a constant logit in favor of option 0.
    """
    return fit_history(History(choices, rewards, sessions), initial_value, bias)
