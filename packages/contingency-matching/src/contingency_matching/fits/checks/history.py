"""How well the last few trials predict a choice: a quick gauge of how a table should be read.

A reading that has the trials in their true order and sessions predicts best. The gauge is a linear
regression on fading traces of earlier choices and rewards, so it favors no learning model.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...learners.rules import MISSED
from ...tables.coding import Trials
from ...tables.column import changes, renumber
from ...tables.selection import combined
from .evidence import centered

SAMPLE_TRIALS = 20_000
MIN_TRIALS = 30
N_LAGS = 12
FADES = np.array([0.3, 0.8])


def _accuracy(levels: Ints, outcome: Bools) -> float:
    """The share of the errors in guessing `outcome` that knowing the level removes."""
    hits, sizes = np.bincount(levels, outcome), np.bincount(levels)
    blind = min(outcome.sum(), (~outcome).sum())
    return float(1 - np.minimum(hits, sizes - hits).sum() / blind) if blind else 0.0


@dataclass(frozen=True, eq=False)
class History:
    """A sample of the answered trials in running order. `sides` is 1 or -1."""

    rows: Ints
    sides: Floats
    paid: Bools
    scored: Bools
    subjects: Ints
    sessions: Ints

    @classmethod
    def of(cls, trials: Trials, rows: Ints, subjects: Ints, sessions: Ints) -> "History | None":
        """None if too few choices are free. `subjects` and `sessions` label the table's rows."""
        rows = rows[:SAMPLE_TRIALS]
        rows = rows[trials.choices[rows] != MISSED]
        if np.count_nonzero(~trials.forced[rows]) < MIN_TRIALS:
            return None
        sides, paid = 1.0 - 2 * trials.choices[rows], trials.rewards[rows] > 0
        own = renumber(subjects[rows])[1]
        return cls(rows, sides, paid, ~trials.forced[rows], own, combined(own, sessions[rows]))

    def traces(self, sessions: Ints, ranks: Floats | None = None) -> Floats:
        """(trials, 4): two traces of rewarded choices, then two of all choices."""
        order = (
            np.argsort(sessions, kind="stable") if ranks is None else np.lexsort((ranks, sessions))
        )
        events = np.array([self.sides * self.paid, self.sides])[:, order]
        labels, traces = sessions[order], np.zeros((2, len(FADES), len(order)))
        for lag in range(1, N_LAGS + 1):
            earlier = events[:, :-lag] * (labels[lag:] == labels[:-lag])
            traces[..., lag:] += earlier[:, None] * FADES[:, None] ** lag
        return traces.reshape(4, -1).T[np.argsort(order)]

    def _regress(self, predictors: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """The prediction and the choice on scored trials, each less its label's mean."""
        labels = labels[self.scored]
        design = np.column_stack([centered(one, labels) for one in predictors[self.scored].T])
        sides = centered(self.sides[self.scored], labels)
        weights = np.linalg.lstsq(design.T @ design, design.T @ sides, rcond=1e-10)[0]
        return design @ weights, sides

    def _height(self, predictors: Floats, labels: Ints) -> float:
        """A log likelihood, up to a constant."""
        predicted, sides = self._regress(predictors, labels)
        return -len(sides) / 2 * float(np.log(np.mean((sides - predicted) ** 2) + 0.02))

    def prediction(self) -> tuple[Floats, Floats]:
        """What history predicts on each scored trial, and what was chosen."""
        return self._regress(self.traces(self.sessions), self.subjects)

    def gain_from_splitting(self, levels: Ints) -> float:
        """In log likelihood, when each level remembers only its own trials."""
        shared, apart = self.traces(self.sessions), self.traces(combined(self.sessions, levels))
        if 10 * changes(levels).sum() <= len(levels):
            return self._height(apart, self.subjects) - self._height(shared, self.subjects)
        # A level may favor a side, or restate the last trial, and neither is a memory of its own.
        labels = combined(self.subjects, levels)
        last = np.roll([self.sides, self.sides * self.paid], 1, axis=1).T
        habits = np.c_[last, shared[:, 2:], apart[:, 2:]]
        own, common = (self._height(np.c_[one[:, :2], habits], labels) for one in (apart, shared))
        return own - common

    def reward_gain(self, ranks: Floats | None = None) -> float:
        """What earlier rewards add to earlier choices, with the trials in the order of `ranks`."""
        traces = self.traces(self.sessions, ranks)
        return self._height(traces, self.subjects) - self._height(traces[:, 2:], self.subjects)

    def restates_behavior(self, levels: Ints) -> bool:
        """Whether a column is worked out from the choices, as a run length or "correct" is."""
        switched = changes(self.sides)
        first = self.sides > 0
        if _accuracy(levels, switched) > 0.85:
            return True
        if max(_accuracy(levels, first), _accuracy(levels, self.paid)) > 0.99:
            return True
        # What one arm would have paid is the reward whenever that arm is chosen.
        if sum(_accuracy(levels[own], self.paid[own]) > 0.99 for own in (first, ~first)) == 1:
            return True
        # Correct flips with the choice, except where the better side changes.
        flipped = changes(levels)
        with_switch, alone = (flipped & switched).sum(), (flipped & ~switched).sum()
        return bool(with_switch > 0.88 * switched.sum() and alone < 0.25 * (~switched).sum())
