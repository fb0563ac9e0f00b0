"""Concurrent variable-interval schedules in discrete trials: two baited buttons."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from contingency_matching import (
    DEFAULT_CONDITIONS,
    MatchingError,
    bait_and_collect,
    check_conditions,
    check_probabilities,
)

from ...analysis.results import Results
from ...core.draws import Draws
from ...core.settings import About
from ...core.trials import Outcome
from ...errors import LlmError, translating
from .buttons import Buttons
from .sessions import Press, Schedule, Sessions

_UNPAID = Outcome(reinforced=False)


class Feeder:
    """Sets up two buttons' rewards, with probabilities that may change from trial to trial.

    Args:
        draws: The session's random numbers.
        baited: Whether a reward that is set up waits until it is collected.
        amounts: The points in each button's reward.
    """

    def __init__(
        self, draws: Draws, baited: bool = True, amounts: Sequence[float] = (1, 1)
    ) -> None:
        self._uniform, self._baited = draws.uniform, baited
        self._rewards = [Outcome(amount) for amount in amounts]
        self._set_up = [False, False]
        self._trial = 0

    def press(self, probabilities: Sequence[float], position: int | None) -> Outcome:
        """Run one trial, on which the button at this position (None for a miss) is pressed."""
        outcome = _UNPAID
        for button, purpose in enumerate(("bait 1", "bait 2")):
            is_waiting = self._baited and self._set_up[button]
            uniform = self._uniform(purpose, self._trial)
            self._set_up[button], is_paid = bait_and_collect(
                is_waiting, probabilities[button], uniform, position == button
            )
            if is_paid:
                outcome = self._rewards[button]
        self._trial += 1
        return outcome


def _checked(conditions: Sequence[Sequence[float]]) -> list[list[float]]:
    with translating(MatchingError):
        return list(check_probabilities(conditions).tolist())


class ConcurrentVISession:
    """One session of the benchmark's schedule, for stepping through by hand.

    On each trial a button is set up with its own probability, and stays so until it is pressed.

    Args:
        probabilities: The two buttons' set-up probabilities.
        seed: Seeds the set-ups. Without one, each session is different.
    """

    def __init__(self, probabilities: Sequence[float], seed: int | None = None) -> None:
        self.probabilities = _checked([probabilities])[0]
        seed = secrets.randbits(63) if seed is None else seed
        self._feeder = Feeder(Draws(seed))

    def step(self, button: int | None) -> bool:
        """Run one trial.

        Args:
            button: The button that is pressed, 1 or 2, or None for a missed trial.

        Returns:
            Whether the press is reinforced.

        Raises:
            LlmError: If there is no such button.
        """
        if button not in (1, 2, None):
            raise LlmError(f"the buttons are 1 and 2, not {button!r}")
        position = None if button is None else button - 1
        return bool(self._feeder.press(self.probabilities, position).reinforced)


class ConcurrentVI(Buttons):
    """The benchmark: concurrent variable-interval schedules on two buttons.

    On each trial a button is set up with its own probability, and then pays a point when it is
    next pressed. Each participant has one session in each condition. Its summary is a
    `BenchmarkResult`.
    """

    conditions: Annotated[
        Sequence[Sequence[float]], About("The two buttons' set-up probabilities in each condition.")
    ] = DEFAULT_CONDITIONS

    def validate(self) -> None:
        self.conditions = _checked(self.conditions)
        super().validate()

    def condition_names(self) -> list[str]:
        return [f"{first:g} vs {second:g}" for first, second in self.conditions]

    def _describe_schedule(self, results: Results, sessions: Sessions) -> Schedule:
        is_own = "paradigm" in results.manifest.own_code
        if is_own and (
            type(self).schedule is not ConcurrentVI.schedule or not self._replay(results, sessions)
        ):
            return super()._describe_schedule(results, sessions)
        kind = "pairs of per-trial set-up probabilities (a reinforcer is held until collected)"
        try:
            check_conditions(self.conditions)
        except MatchingError:  # They give no line, but the presses can still be replayed on them.
            return Schedule(kind, replay=self._replay(results, sessions))
        return Schedule(kind, self.conditions)

    def schedule(self, condition: int, draws: Draws) -> Press:
        return partial(Feeder(draws).press, self.conditions[condition])
