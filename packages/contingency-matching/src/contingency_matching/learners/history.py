"""What a subject could know before each choice: values, its own choices, its totals."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, as_floats
from ..errors import MatchingError
from ..result import some
from .rules import MISSED, update_value

BLOCK = 16


def check_trials(choices: ArrayLike, rewards: ArrayLike) -> tuple[Ints, Ints]:
    """Choices of 0, 1 or MISSED and rewards of 0 or 1, as small integers of one shape."""
    chosen, paid = as_floats("choices", choices), as_floats("rewards", rewards)
    if chosen.shape != paid.shape:
        raise MatchingError(f"choices have the shape {chosen.shape} but rewards {paid.shape}")
    if not chosen.size:
        raise MatchingError("there are no trials")
    answered = (chosen == 0) | (chosen == 1)
    if (odd := chosen[~answered & (chosen != MISSED)]).size:
        raise MatchingError(
            f"choices must be 0, 1 or {MISSED} (missed); found {some(np.unique(odd))}"
        )
    if (odd := paid[answered & (paid != 0) & (paid != 1)]).size:
        raise MatchingError(f"rewards must be 0 or 1; found {some(np.unique(odd))}")
    if (paid[~answered] > 0).any():
        raise MatchingError(f"a missed trial (choice {MISSED}) has a reward; check the coding")
    return chosen.astype(np.int8), (paid == 1).astype(np.int8)


def _position_in_run(labels: Any) -> Ints:
    index = np.arange(len(labels))
    starts = np.concatenate([[True], labels[1:] != labels[:-1]])[: len(labels)]
    return index - np.maximum.accumulate(index * starts)


class _Series:
    """Outcomes in runs, each of which starts a new value, laid out in blocks of one length."""

    def __init__(self, outcomes: Floats, runs: Any) -> None:
        position = _position_in_run(runs)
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


class History:
    """The answered trials, session by session.

    Every predictor is signed by the choice made: positive where it points to that choice.
    """

    def __init__(
        self, choices: ArrayLike, rewards: ArrayLike, sessions: Iterable[object] | None = None
    ) -> None:
        chosen, paid = check_trials(choices, rewards)
        if sessions is None:
            session = np.arange(chosen.size) // np.atleast_1d(chosen).shape[-1]
        else:
            numbers: dict[object, int] = {}
            session = np.array([numbers.setdefault(label, len(numbers)) for label in sessions])
            if session.shape != chosen.shape:
                raise MatchingError("give one session label for each trial of a flat array")
        order = np.argsort(session, kind="stable")
        order = order[chosen.ravel()[order] != MISSED]
        self.n = len(order)
        self.n_missed = chosen.size - self.n
        self._session, self._choice = session[order], chosen.ravel()[order]
        self.reward: Floats = paid.ravel()[order].astype(float)
        self.sign: Floats = 1.0 - 2.0 * self._choice
        self._trial = _position_in_run(self._session)
        self.longest_session = int(self._trial.max(initial=0)) + 1

        by_option = np.argsort(self._choice, kind="stable")
        runs = (2 * self._session + self._choice)[by_option]
        self._rewards = _Series(self.reward[by_option], runs)
        first = self._choice == 0
        # For each option, where its latest outcome lies in that series, or 0 before any.
        latest = [
            (np.cumsum(option) - option + offset) * (self._so_far(option) > 0)
            for option, offset in ((first, 0), (~first, first.sum()))
        ]
        index = np.concatenate([[0], self._rewards.index])
        self._chosen, self._other = index[np.where(first, latest, latest[::-1])]

    def _so_far(self, events: Any) -> Any:
        """The sum of `events` over the earlier trials of the same session."""
        before = np.cumsum(events) - events
        return before - before[np.arange(self.n) - self._trial]

    def value_differences(self, rates: Floats, initial: float) -> Floats:
        """Q(chosen) - Q(other) as (rates, trials)."""
        values = self._rewards.values(rates, initial)
        differences: Floats = np.take(values, self._chosen, 1) - np.take(values, self._other, 1)
        return differences

    def choice_traces(self, rates: Floats) -> Floats:
        """Running averages of the earlier choices; a rate of 1 keeps only the last one."""
        series = _Series(self.sign, self._session)
        before = np.roll(series.index, 1) * (self._trial > 0)
        traces: Floats = np.take(series.values(rates, 0.0), before, 1) * self.sign
        return traces

    def win_stay(self) -> Floats:
        return np.roll(self.sign * (2 * self.reward - 1), 1) * self.sign * (self._trial > 0)

    @functools.cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Responses and reinforcers so far, each as (2, trials): the chosen option, the other."""
        first = self._choice == 0
        responses = [self._so_far(option * 1.0) for option in (first, ~first)]
        earned = [self._so_far(option * self.reward) for option in (first, ~first)]
        return np.where(first, responses, responses[::-1]), np.where(first, earned, earned[::-1])
