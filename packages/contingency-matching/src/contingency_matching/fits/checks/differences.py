"""Whether a learner has another beta, or favors another side, at some levels of a column."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, fdtrc

from ...arrays import Floats, Ints
from ...tables.selection import combined, n_distinct
from .evidence import centered
from .history import History

# Chunks show how much like trials differ, within sessions or where those are too few.
MIN_DF, CHUNK_TRIALS = 4, 25
ROUNDS = 10


class Effect(NamedTuple):
    """The levels' SD, in logits or as a share of the weight of the values, and its p value."""

    size: float
    p_value: float


def _centered(values: Floats, weights: Floats, labels: Ints) -> Floats:
    """Each value less the weighted mean of its label's values."""
    sums, totals = np.bincount(labels, weights * values), np.bincount(labels, weights)
    return values - (sums / (totals + 1e-12))[labels]


class Differences:
    """Score tests on one fit of a forgetting learner, with each subject's own beta and bias."""

    def __init__(self, history: History) -> None:
        self.history = history

    @cached_property
    def _fitted(self) -> tuple[Ints, Floats, Floats, Floats]:
        """The scored trials, the values' part of each logit, its residual and its variance."""
        fit, history = self.history.fits[-1], self.history
        trials = fit.likelihood.trials.index[fit.likelihood.trials.scored]
        sides, subjects = history.sides[trials], history.subjects[trials]
        terms = np.array([fit.logits * sides, np.ones(len(trials))])
        weights = np.outer([1.0, 0.0], np.ones(subjects.max() + 1))
        for step in range(2 * ROUNDS + 1):
            first = expit((weights[:, subjects] * terms).sum(axis=0))
            misses, variances, x = (sides > 0) - first, first * (1 - first), terms[step % 2]
            scores, information = (np.bincount(subjects, v) for v in (x * misses, x**2 * variances))
            # Short steps, since a subject that never errs has no best weight.
            weights[step % 2] += np.clip(scores / (information + 1), -0.5, 0.5)
        return trials, weights[0, subjects] * terms[0], misses, variances

    def _effect(self, x: Floats, levels: Ints) -> Effect:
        """Of the levels on the weight of `x`, as far as the subjects share it."""
        trials, _, misses, variances = self._fitted
        subjects = self.history.subjects[trials]
        n_subjects, n_parts = n_distinct(subjects), n_distinct(combined(subjects, levels))
        n_added = min(n_distinct(levels) - 1, n_parts - n_subjects)
        if n_added < 1:
            return Effect(0, 1)
        sessions = self.history.sessions[trials]
        units = combined(sessions, levels)
        is_within = n_distinct(units) > n_distinct(sessions)
        if is_within or n_distinct(units) - n_subjects - n_added < MIN_DF:
            units = combined(units, trials // CHUNK_TRIALS)
        firsts = np.unique(units, return_index=True)[1]
        subjects, levels = subjects[firsts], levels[firsts]
        weights = np.bincount(units, x**2 * variances) + 1e-9
        left = before = _centered(np.bincount(units, x * misses) / weights, weights, subjects)
        for _ in range(ROUNDS):
            left = _centered(_centered(left, weights, levels), weights, subjects)
        within = float(weights @ left**2)
        between = max(0.0, float(weights @ before**2) - within)
        # Like sessions differ by more than luck. A few say little of that, so luck counts too.
        df = max(len(firsts) - n_subjects - n_added, 0) + MIN_DF
        spread = max(1, (within + MIN_DF) / df)
        has_several = np.bincount(subjects, _centered(levels + 0.0, weights, subjects) ** 2) > 1e-3
        size = (between / (weights @ has_several[subjects] + 1e-9)) ** 0.5
        return Effect(float(size), float(fdtrc(n_added, df, between / n_added / spread)))

    def in_beta(self, levels: Ints) -> Effect:
        """Apart from any side that a level favors."""
        trials, logits, _, variances = self._fitted
        parts = combined(self.history.subjects, levels)[trials]
        return self._effect(_centered(logits, variances, parts), levels[trials])

    def in_bias(self, levels: Ints) -> Effect:
        trials = self._fitted[0]
        return self._effect(np.ones(len(trials)), levels[trials])

    def follow_choice(self, levels: Ints) -> bool:
        """Whether the values foretell the levels, as they do a choice's outcome but no laser."""
        trials, logits, _, _ = self._fitted
        subjects = self.history.subjects[trials]
        parts = combined(subjects, levels[trials])
        logits, sides = centered(logits, subjects), centered(self.history.sides[trials], subjects)
        of_logits, of_sides = (v - centered(v, parts) for v in (logits, sides))
        # Levels that came of the choices alone would show this slope in full.
        slope = (logits @ sides) / (sides @ sides + 1e-12)
        return bool(of_logits @ of_sides >= 0.4 * slope * (of_sides @ of_sides))
