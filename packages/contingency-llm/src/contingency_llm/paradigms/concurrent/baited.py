"""Concurrent variable-interval schedules in discrete trials: two baited buttons."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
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

_OUTCOMES = (Outcome(reinforced=False), Outcome(reinforced=True))


def _checked(conditions: Sequence[Sequence[float]]) -> list[list[float]]:
    with translating(MatchingError):
        return list(check_probabilities(conditions).tolist())


class ConcurrentVISession:
    """On each trial a button is set up with its own probability, and stays so until pressed.

    Args:
        probabilities: The two buttons' set-up probabilities.
        seed: Without one, each session is different.
    """

    def __init__(self, probabilities: Sequence[float], seed: int | Draws | None = None) -> None:
        self.probabilities = _checked([probabilities])[0]
        seed = secrets.randbits(63) if seed is None else seed
        self._draws = seed if isinstance(seed, Draws) else Draws(seed)
        self._set_up = [False, False]
        self._trial = 0

    def step(self, button: int | None) -> bool:
        """Press button 1 or 2, or None for a missed trial. True if the press is reinforced."""
        if button not in (1, 2, None):
            raise LlmError(f"the buttons are 1 and 2, not {button!r}")
        set_up, trial, uniform = self._set_up, self._trial, self._draws.uniform
        first, second = self.probabilities
        set_up[0], paid_1 = bait_and_collect(
            set_up[0], first, uniform("bait 1", trial), button == 1
        )
        set_up[1], paid_2 = bait_and_collect(
            set_up[1], second, uniform("bait 2", trial), button == 2
        )
        self._trial += 1
        return bool(paid_1 or paid_2)


class ConcurrentVI(Buttons):
    """The benchmark's paradigm. Each condition is a pair of set-up probabilities."""

    conditions: Annotated[Sequence[Sequence[float]], About("Pairs of set-up probabilities.")] = (
        DEFAULT_CONDITIONS
    )

    def validate(self) -> None:
        self.conditions = _checked(self.conditions)
        super().validate()

    def condition_names(self) -> list[str]:
        return [f"{first:g} vs {second:g}" for first, second in self.conditions]

    def describe_schedule(self, results: Results, sessions: Sessions) -> Schedule:
        is_own = "paradigm" in results.manifest.own_code
        if is_own and (
            type(self).schedule is not ConcurrentVI.schedule or not self._replay(results, sessions)
        ):
            return super().describe_schedule(results, sessions)
        kind = "pairs of per-trial set-up probabilities (a reinforcer is held until collected)"
        try:
            check_conditions(self.conditions)
        except MatchingError:  # They give no line, but the presses can still be replayed on them.
            return Schedule(kind, replay=self._replay(results, sessions))
        return Schedule(kind, self.conditions)

    def schedule(self, condition: int, draws: Draws) -> Press:
        step = ConcurrentVISession(self.conditions[condition], draws).step
        return lambda position: _OUTCOMES[step(None if position is None else position + 1)]
