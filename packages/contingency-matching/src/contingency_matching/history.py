"""What a subject could know before each choice: values, its own choices, its totals."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints, as_floats
from .errors import MatchingError
from .output import some
from .rules import MISSED, update_value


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
    """Outcomes laid end to end in runs, each of which starts a new value."""

    def __init__(self, outcomes: Floats, runs: Any) -> None:
        self.outcomes = outcomes
        self.position = _position_in_run(runs)
        lags = 2 ** np.arange(int(self.position.max(initial=0)).bit_length())
        self._reaches = [(lag, self.position[lag:] >= lag) for lag in lags.tolist()]

    def values(self, rates: Floats, initial: float) -> Floats:
        """`update_value` along each run, as (rates, 1 + outcomes); column 0 is `initial`.

        The rule is linear, so each pass can double the span of outcomes that a value has seen.
        """
        padded = np.full((len(rates), 1 + len(self.outcomes)), float(initial))
        values, decay = padded[:, 1:], 1 - rates[:, None]
        values[:] = update_value(initial * (self.position == 0), self.outcomes, rates[:, None])
        for lag, reaches in self._reaches:
            if decay.max() < 1e-18:
                break
            earlier = values[:, :-lag] * reaches
            earlier *= decay
            values[:, lag:] += earlier
            decay = np.where(decay > 1e-30, decay * decay, 0)  # Subnormal numbers are slow.
        return padded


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
        self._chosen, self._other = np.where(first, latest, latest[::-1])

    def _so_far(self, events: Any) -> Any:
        """The sum of `events` over the earlier trials of the same session."""
        before = np.cumsum(events) - events
        return before - before[np.arange(self.n) - self._trial]

    def value_differences(self, rates: Floats, initial: float) -> Floats:
        """Q(chosen) - Q(other) as (rates, trials)."""
        values = self._rewards.values(rates, initial)
        differences: Floats = values.take(self._chosen, axis=1)
        differences -= values.take(self._other, axis=1)
        return differences

    def choice_traces(self, rates: Floats) -> Floats:
        """Running averages of the earlier choices; a rate of 1 keeps only the last one."""
        traces = _Series(self.sign, self._session).values(rates, 0.0)
        return traces[:, :-1] * (self.sign * (self._trial > 0))

    def win_stay(self) -> Floats:
        return np.roll(self.sign * (2 * self.reward - 1), 1) * self.sign * (self._trial > 0)

    @functools.cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Responses and reinforcers so far, each as (2, trials): the chosen option, the other."""
        first = self._choice == 0
        responses = [self._so_far(option * 1.0) for option in (first, ~first)]
        earned = [self._so_far(option * self.reward) for option in (first, ~first)]
        return np.where(first, responses, responses[::-1]), np.where(first, earned, earned[::-1])
