"""A subject's answered trials, checked and put in session order."""

import copy
import functools
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, as_floats
from ..errors import MatchingError
from ..result import short_list
from .rules import MISSED


def check_trials(choices: ArrayLike, rewards: ArrayLike) -> tuple[Ints, Floats]:
    """Choices of 0, 1 or MISSED, and the amount that each earned, as arrays of one shape."""
    chosen, paid = as_floats("choices", choices), as_floats("rewards", rewards)
    if chosen.shape != paid.shape:
        raise MatchingError(f"choices have the shape {chosen.shape} but rewards {paid.shape}")
    if not chosen.size:
        raise MatchingError("there are no trials")
    answered = (chosen == 0) | (chosen == 1)
    if (invalid := chosen[~answered & (chosen != MISSED)]).size:
        raise MatchingError(
            f"choices must be 0, 1 or {MISSED} (missed); found {short_list(np.unique(invalid))}"
        )
    if (invalid := paid[answered & ~((paid >= 0) & (paid < np.inf))]).size:
        raise MatchingError(
            f"rewards must be amounts of 0 or more; found {short_list(np.unique(invalid))}"
        )
    if (paid[~answered] > 0).any():
        raise MatchingError(f"a missed trial (choice {MISSED}) has a reward; check the coding")
    return chosen.astype(np.int8), np.where(answered, paid, 0.0)


def _position_in_run(labels: Any) -> Ints:
    """Each label's place, from 0, in its run of equal neighbors."""
    index = np.arange(len(labels))
    starts = np.concatenate([[True], labels[1:] != labels[:-1]])[: len(labels)]
    return index - np.maximum.accumulate(index * starts)


def _session_numbers(sessions: Iterable[object] | None, shape: tuple[int, ...]) -> Ints:
    if sessions is None:
        return np.arange(np.prod(shape, dtype=int)) // (shape[-1] if shape else 1)
    numbers: dict[object, int] = {}
    session = np.array([numbers.setdefault(label, len(numbers)) for label in sessions])
    if session.shape != shape:
        raise MatchingError("give one session label for each trial of a flat array")
    return session


class Trials:
    """The answered trials, session by session. The arguments are those of `fit_model`.

    Attributes:
        index: Each answered trial's place in the flattened input.
        session: Its session, numbered from 0.
        position: How many answered trials came before it in its session.
        first: 1 where the first option was chosen, and 0 where the second was.
        reward: The amount earned.
        first_named: 1 where the first option was named first, -1 where the second was, else 0.
        scored: Which of the answered trials were free choices. The likelihood counts only these.
        sign: For each scored trial, 1 or -1 toward the option chosen, or toward the likelier one
            if the subject gave probabilities.
        other: The subject's probability of the option that `sign` points away from, if given.
        n: The number of scored trials.
        sharpness: For each scored trial, what a rule's reward predictors are multiplied by.
        offset: For each scored trial, a logit for the first option that no rule has to explain.
        reward_unit: The mean of the rewards above 0.
        cache: Predictors that several fits of these trials share, each beside its model.
        totals: The responses and rewards so far, once `remember` has counted them.
    """

    def __init__(
        self,
        choices: ArrayLike,
        rewards: ArrayLike,
        sessions: Iterable[object] | None = None,
        *,
        forced: ArrayLike | None = None,
        named_first: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        window: int | None = None,
    ) -> None:
        chosen, paid = check_trials(choices, rewards)
        self.shape = chosen.shape
        session = _session_numbers(sessions, self.shape)
        in_order = np.argsort(session, kind="stable")
        answered = chosen.ravel()[in_order] != MISSED
        self.index = in_order[answered]
        self.n_missed = chosen.size - len(self.index)
        self.session = session[self.index]
        self.position = _position_in_run(self.session)
        self.longest_session = int(self.position.max(initial=0)) + 1
        # A learning rate far under one per session only counts rewards, and trades off with beta.
        self.lowest_rate = min(0.02, 1 / self.longest_session)
        self.first: Floats = 1.0 - chosen.ravel()[self.index]
        self.reward: Floats = paid.ravel()[self.index]
        self.first_named: Floats = np.zeros(len(self.index))
        if named_first is not None:
            self.first_named = 1 - 2 * self._zero_or_one("named_first", named_first)
        self.scored: Ints | slice = slice(None)
        if forced is not None:
            self.scored = np.flatnonzero(self._zero_or_one("forced", forced) == 0)
        self.sign: Floats = 2 * self.first[self.scored] - 1
        self.n = len(self.sign)
        self.other: Floats | None = None
        if probabilities is not None:
            p_first = self._per_trial("probabilities", probabilities)[self.scored]
            if not ((p_first >= 0) & (p_first <= 1)).all():
                raise MatchingError("probabilities must be between 0 and 1 on every answered trial")
            self.sign, self.other = np.where(p_first < 0.5, -1.0, 1.0), 0.5 - np.abs(p_first - 0.5)
            # A subject that is always certain has said no more than its choices do.
            self.other = self.other if self.other.any() else None
        # How many earlier answered trials each one could see. A missed trial fills a window too.
        self.n_visible = self.position
        if window is not None:
            place = np.flatnonzero(answered)
            in_window = np.arange(len(place)) - np.searchsorted(place, place - window)
            self.n_visible = np.minimum(self.position, in_window)
        self.windowed = bool((self.n_visible < self.position).any())
        self.sharpness: Floats | None = None
        self.offset: Floats | None = None
        self.reward_unit = float(self.reward[self.reward > 0].mean()) if self.reward.any() else 1.0
        self.cache: dict[Hashable, tuple[object, dict[str, Floats]]] = {}
        self.totals: dict[str, Floats] = {}

    def _per_trial(self, name: str, values: ArrayLike) -> Floats:
        numbers = as_floats(name, values)
        if numbers.ndim not in (0, len(self.shape)) or any(
            size not in (1, wanted) for size, wanted in zip(numbers.shape, self.shape, strict=False)
        ):
            raise MatchingError(f"choices have the shape {self.shape} but {name} {numbers.shape}")
        answered: Floats = np.broadcast_to(numbers, self.shape).ravel()[self.index]
        return answered

    def _zero_or_one(self, name: str, values: ArrayLike) -> Floats:
        flags = self._per_trial(name, values)
        if (invalid := flags[(flags != 0) & (flags != 1)]).size:
            raise MatchingError(f"{name} must be 0 or 1; found {short_list(np.unique(invalid))}")
        return flags

    @functools.cached_property
    def previous_outcomes(self) -> tuple[Floats, Floats, Ints]:
        """The distinct (first, reward) pairs, and which of them came just before each trial.

        A session's first trial has the number after the last pair.
        """
        amounts, amount = np.unique(self.reward, return_inverse=True)
        before = np.roll(amount + len(amounts) * self.first.astype(int), 1)
        before[self.position == 0] = 2 * len(amounts)
        return np.repeat([0.0, 1.0], len(amounts)), np.tile(amounts, 2), before

    def individual(self, sharpness: Floats, offset: Floats) -> "Trials":
        """The same trials, for participants that differ in how they follow one rule."""
        trials = copy.copy(self)
        trials.sharpness, trials.offset, trials.cache = sharpness, offset, {}
        return trials

    def sample(self, n_trials: int) -> "Trials":
        """About `n_trials` of the trials: the starts of sessions that are spread over the data."""
        length = min(self.longest_session, n_trials)
        early = self.position < length
        kept = early & (self.session % max(1, int(early.sum()) // n_trials) == 0)
        forced = np.ones(len(self.index))
        forced[self.scored] = 0
        if not (kept & (forced == 0)).any():
            return self
        return Trials(
            1 - self.first[kept],
            self.reward[kept],
            self.session[kept].tolist(),
            forced=forced[kept],
            named_first=self.first_named[kept] < 0 if self.first_named.any() else None,
        )
