"""How well the last few trials predict a choice: a quick gauge of how a table should be read.

A reading that has the trials in their true order and sessions predicts best. The gauge is a linear
regression on fading traces of earlier choices and rewards, so it favors no learning model.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...learners.fit import ModelFit, fit_model
from ...learners.logistic import inverse
from ...learners.rules import MISSED
from ...tables.coding import Trials
from ...tables.column import changes, renumber
from ...tables.selection import combined, n_distinct
from .evidence import centered

# A long table is looked at in so many stretches, spread evenly over it.
N_STRETCHES, STRETCH_TRIALS = 50, 400
MIN_TRIALS = 30
N_LAGS = 12
FADES = np.array([0.3, 0.8])
# Leads in log likelihood.
CLEAR_GAIN = 7.0
SOME_GAIN = 2.0
SLIGHT_GAIN = 1.0
# Two betas are different answers if one is this many times the other, and a standard error away.
BETA_RATIO = 1.1
# In many trials a gain is no luck, and may yet be too small to matter. This much for each does.
GAIN_PER_TRIAL = 0.005


def _accuracy(levels: Ints, outcomes: Ints | Bools) -> float:
    """The share of the errors in guessing `outcomes` that knowing the level removes."""
    counts = np.zeros((levels.max(initial=0) + 1, int(outcomes.max(initial=0)) + 1))
    np.add.at(counts, (levels, outcomes.astype(int)), 1)
    blind = len(levels) - counts.sum(axis=0).max()
    return float(1 - (len(levels) - counts.max(axis=1).sum()) / blind) if blind else 0.0


@dataclass(frozen=True, eq=False)
class History:
    """A sample of the answered trials in running order. `sides` is 1 or -1.

    `subjects`, `sessions` and `stretches` are labels. No memory is carried between stretches.
    `follows` marks the trials that come straight after an answered one of their session.
    """

    rows: Ints
    sides: Floats
    rewards: Floats
    scored: Bools
    subjects: Ints
    sessions: Ints
    stretches: Ints
    follows: Bools

    @classmethod
    def of(cls, trials: Trials, rows: Ints, subjects: Ints, sessions: Ints) -> "History | None":
        """None if too few choices are free. `subjects` and `sessions` label the table's rows."""
        stretches = np.zeros(len(rows[: N_STRETCHES * STRETCH_TRIALS]), dtype=int)
        if len(stretches) < len(rows):
            stretches, places = np.divmod(np.arange(len(stretches)), STRETCH_TRIALS)
            rows = rows[stretches * (len(rows) - STRETCH_TRIALS) // (N_STRETCHES - 1) + places]
        answered = trials.choices[rows] != MISSED
        follows = np.roll(answered, 1)[answered]
        rows, stretches = rows[answered], stretches[answered]
        if np.count_nonzero(~trials.forced[rows]) < MIN_TRIALS:
            return None
        sides, rewards = 1.0 - 2 * trials.choices[rows], np.maximum(trials.rewards[rows], 0.0)
        own = renumber(subjects[rows])[1]
        sessions = combined(own, sessions[rows])
        follows &= ~changes(sessions) & ~changes(stretches)
        return cls(rows, sides, rewards, ~trials.forced[rows], own, sessions, stretches, follows)

    @property
    def paid(self) -> Bools:
        return self.rewards > 0

    @cached_property
    def memories(self) -> Ints:
        """A label for each run of trials that a learner remembers together."""
        return combined(self.sessions, self.stretches)

    def _traces(self, order: Ints) -> Floats:
        """(trials, 4): two traces of the choices times their rewards, then two of the choices."""
        events = np.array([self.sides * self.rewards / (self.rewards.max() or 1), self.sides])
        events, labels = events[:, order], self.memories[order]
        traces = np.zeros((2, len(FADES), len(order)))
        for lag in range(1, N_LAGS + 1):
            earlier = events[:, :-lag] * (labels[lag:] == labels[:-lag])
            traces[..., lag:] += earlier[:, None] * FADES[:, None] ** lag
        return traces.reshape(4, -1).T[np.argsort(order)]

    @cached_property
    def traces(self) -> Floats:
        """With each session's trials in the order of the rows."""
        return self._traces(np.argsort(self.memories, kind="stable"))

    def _log_likelihood(self, predictors: Floats, labels: Ints) -> float:
        """Of the scored choices, up to a constant, with a side bias for each label."""
        labels = labels[self.scored]
        design = np.column_stack([centered(one, labels) for one in predictors[self.scored].T])
        sides = centered(self.sides[self.scored], labels)
        weights = np.linalg.lstsq(design.T @ design, design.T @ sides, rcond=1e-10)[0]
        return -len(sides) / 2 * float(np.log(np.mean((sides - design @ weights) ** 2) + 0.02))

    def split(self, levels: Ints) -> "History":
        """The reading in which each level remembers only its own trials."""
        return replace(self, sessions=combined(self.sessions, levels))

    def gain_from_splitting(self, levels: Ints) -> float:
        """In log likelihood, over the reading in which the levels share one memory."""
        rival = self.split(levels)
        if changes(rival.sessions).sum() == n_distinct(rival.sessions):
            own, shared = (self._log_likelihood(one.traces, self.subjects) for one in (rival, self))
            return own - shared
        # An interleaved level may favor a side, and a habit may pass from one to the next.
        labels, last = combined(self.subjects, levels), np.roll(self.sides, 1)
        own, shared = (
            self._log_likelihood(np.c_[one.traces, last], labels) for one in (rival, self)
        )
        return own - shared

    def gain_from_forcing(self, marked: Bools) -> float:
        """In log likelihood, when the marked choices owe nothing to history."""
        labels = combined(self.subjects, marked.astype(int))
        unmoved = self.traces * ~marked[:, None]
        return self._log_likelihood(unmoved, labels) - self._log_likelihood(self.traces, labels)

    def reward_gain(self, ranks: Floats | None = None) -> float:
        """What earlier rewards add to earlier choices, with the trials in the order of `ranks`."""
        traces = self.traces if ranks is None else self._traces(np.lexsort((ranks, self.memories)))
        return self._log_likelihood(traces, self.subjects) - self._log_likelihood(
            traces[:, 2:], self.subjects
        )

    @cached_property
    def fits(self) -> list[ModelFit]:
        """Of the reference learner, and of one that forgets."""
        data = self.sides < 0, self.rewards
        return [
            fit_model(name, *data, sessions=self.memories.tolist(), forced=~self.scored, n_starts=2)
            for name in ("policy compression", "forgetting")
        ]

    def _has_other_beta(self, rival: "History") -> bool:
        """Whether a reading fits about as well, with another beta. A blind subject has none."""
        if max(self.reward_gain(), rival.reward_gain()) < 2 * SOME_GAIN:
            return False
        # The beta of a model that fits badly moves with any change, and is not the one to report.
        pairs = zip(self.fits, rival.fits, strict=True)
        ours, theirs = min(pairs, key=lambda fits: sum(fit.bic for fit in fits))
        if theirs.log_likelihood < ours.log_likelihood - SOME_GAIN:
            return False
        low, high = sorted(1 / fit.parameters["beta"] for fit in (ours, theirs))
        variance = min(inverse(fit.peak.information)[0, 0, 0] for fit in (ours, theirs))
        return bool(high > BETA_RATIO * low and (high - low) ** 2 > variance)

    def is_rivaled(self, rival: "History", gain: float, doubt: float) -> bool:
        """Whether a reading with this gain is far better, or passes `doubt` with another beta."""
        if gain > max(CLEAR_GAIN, GAIN_PER_TRIAL * len(self.rows)):
            return True
        return gain > doubt and self._has_other_beta(rival)

    def restates_behavior(self, levels: Ints) -> bool:
        """Whether a column is worked out from the choices, as a run length or "correct" is."""
        follows, first = self.follows, self.sides > 0
        switched = changes(self.sides)[follows]
        if _accuracy(levels[follows], switched) > 0.85:
            return True
        if max(_accuracy(levels, first), _accuracy(levels, self.paid)) > 0.99:
            return True
        if _accuracy(np.roll(2 * first + self.paid, 1)[follows], levels[follows]) > 0.9:
            return True
        # What one arm would have paid is the reward whenever that arm is chosen.
        if sum(_accuracy(levels[own], self.paid[own]) > 0.99 for own in (first, ~first)) == 1:
            return True
        # Correct flips with the choice, except where the better side changes.
        flipped = changes(levels)[follows]
        with_switch, alone = (flipped & switched).sum(), (flipped & ~switched).sum()
        return bool(with_switch > 0.88 * switched.sum() and alone < 0.25 * (~switched).sum())
