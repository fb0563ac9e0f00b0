"""The reference learner's values at many learning rates, for its own fast search."""

from typing import Any

import numpy as np

from ..arrays import Floats
from .rules import update_value
from .trials import Trials, position_in_run

BLOCK = 16


class _Series:
    """Outcomes in runs, each of which starts a new value, laid out in blocks of one length."""

    def __init__(self, outcomes: Floats, runs: Any) -> None:
        position = position_in_run(runs)
        size = int(np.clip(len(runs) // max((position == 0).sum(), 1), 1, BLOCK))
        opens = position % size == 0
        # Where `values` puts the value after each outcome. The first block is left for `initial`.
        self.index = np.cumsum(opens) * size + position % size
        self._blocks = np.zeros((1 + opens.sum(), size))
        self._blocks.ravel()[self.index] = outcomes
        place = np.concatenate([[0], position[opens] // size])
        self._continues = place[1:] > 0
        lags = 2 ** np.arange(int(place.max()).bit_length())
        self._reaches = [(lag, place[lag:] >= lag) for lag in lags.tolist()]
        self._steps = np.arange(size + 1)
        # Outcome i weighs on value j through j - i later updates; `size` marks "not at all".
        ages = self._steps[:-1] - self._steps[:-1, None]
        self._ages = np.where(ages >= 0, ages, size)

    def values(self, rates: Floats, initial: float) -> Floats:
        """`update_value` along each run, a row per rate. Column 0 holds `initial`.

        The rule is linear: a matrix applies it within each block, and what a block inherits
        comes from a scan in which every pass doubles the span of blocks seen.
        """
        kept = update_value(np.ones(1), 0.0, rates)[:, None] ** self._steps
        weights = kept * update_value(np.zeros(1), 1.0, rates)[:, None]
        weights[:, -1] = 0
        values = self._blocks @ weights.take(self._ages, axis=1)
        inherited, decay = np.full(values.shape[:2], float(initial)), kept[:, -1:]
        np.copyto(inherited[:, 1:], values[:, :-1, -1], where=self._continues)
        for lag, reaches in self._reaches:
            inherited[:, lag:] += inherited[:, :-lag] * reaches * decay
            decay = decay * decay
        values += inherited[..., None] * kept[:, None, 1:]
        values[:, 0] = initial
        return values.reshape(len(rates), -1)


class ValueScan:
    """Each option's outcomes in a series of their own, so a trial costs one update and not two.

    Values are in units of the mean reward.
    """

    def __init__(self, trials: Trials) -> None:
        first = trials.first == 1
        by_option = np.argsort(~first, kind="stable")
        self._rewards = _Series(
            trials.reward[by_option] / trials.reward_unit, (2 * trials.session + first)[by_option]
        )
        session_start = np.arange(len(first)) - trials.position
        # For each option, where its latest outcome lies in that series, or 0 before any.
        latest = []
        for option, offset in ((first, 0), (~first, first.sum())):
            so_far = np.cumsum(option) - option
            latest.append(((so_far + offset) * (so_far > so_far[session_start]))[trials.scored])
        index = np.concatenate([[0], self._rewards.index])
        self._chosen, self._other = index[np.where(trials.sign > 0, latest, latest[::-1])]

    def value_differences(self, rates: Floats, initial: float) -> Floats:
        """Q(chosen) - Q(other) as (rates, scored trials)."""
        values = self._rewards.values(rates, initial)
        differences: Floats = np.take(values, self._chosen, 1) - np.take(values, self._other, 1)
        return differences
