"""A run on concurrent schedules as arrays: participants by conditions by trials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contingency_matching import MISSED

from ...analysis.results import Results
from ...core.draws import Draws
from ...core.trials import Outcome

Press = Callable[[int | None], Outcome]  # Takes a button's position from 0, or None for a miss.


@dataclass(frozen=True)
class Sessions:
    """Only participants who finished are here, so that every condition has equal trials.

    Attributes:
        labels: The buttons' names.
        conditions: The conditions' names.
        participants: Each row's participant, from 0.
        choices: A button's position among the labels, or MISSED.
        rewards: 1 where the press was reinforced.
    """

    labels: Sequence[str]
    conditions: Sequence[str]
    participants: Sequence[int]
    choices: NDArray[np.int64]
    rewards: NDArray[np.int64]

    def counts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Responses and reinforcers, each (participants, conditions, buttons)."""
        pressed = self.choices[..., None] == np.arange(len(self.labels))
        return pressed.sum(axis=2), (pressed * self.rewards[..., None]).sum(axis=2)


def sessions_of(results: Results) -> Sessions:
    """The finished participants' trials as arrays."""
    settings = results.paradigm
    labels, conditions = settings["labels"], settings["condition_names"]
    positions = {None: MISSED} | {label: position for position, label in enumerate(labels)}
    rows = {participant: row for row, participant in enumerate(results.finished)}
    shape = (len(rows), len(conditions), settings["steps"])
    choices, rewards = np.full(shape, MISSED), np.zeros(shape, dtype=np.int64)
    for record in results.stored:
        if record.participant in rows:
            place = rows[record.participant], record.chain, record.trial
            choices[place], rewards[place] = positions[record.response], bool(record.reinforced)
    return Sessions(labels, conditions, results.finished, choices, rewards)


@dataclass(frozen=True)
class Schedule:
    """What an analysis may assume about the schedule that was really run.

    Attributes:
        description: Completes "in each of these ...", for the methods.
        probabilities: Each condition's set-up probabilities, if it is the plain baited schedule.
        replay: Otherwise, a way to replay presses on it; None if its code is not at hand.
    """

    description: str
    probabilities: Sequence[Sequence[float]] | None = None
    replay: Replay | None = None


class Replay:
    """What each session's own presses would have earned under other conditions' schedules.

    Args:
        sessions: The presses.
        schedule: Gives a fresh schedule from a condition's index and a chain's draws.
        seed: The run's seed.
    """

    def __init__(self, sessions: Sessions, schedule: Callable[[int, Draws], Press], seed: int):
        self._sessions, self._schedule, self._seed = sessions, schedule, seed
        n_participants, n_conditions, _ = sessions.choices.shape
        shape = (n_participants, n_conditions, n_conditions)
        self._earned = np.zeros((*shape, len(sessions.labels)), dtype=np.int64)
        self._is_known = np.zeros(shape, dtype=bool)

    def _paid(self, row: int, own: int, other: int) -> NDArray[np.bool_]:
        press = self._schedule(other, Draws(self._seed, self._sessions.participants[row], own))
        choices = self._sessions.choices[row, own].tolist()
        return np.array([bool(press(None if c == MISSED else c).reinforced) for c in choices])

    def gives_what_was_stored(self) -> bool:
        """Whether this is the schedule that was run: it repeats every stored reinforcer."""
        rewards = self._sessions.rewards
        return all(
            (self._paid(row, own, own) == rewards[row, own]).all()
            for row, own in np.ndindex(rewards.shape[:2])
        )

    def reinforcers(
        self, pair: Sequence[int], _choices: object, assigned: NDArray[Any], _generator: object
    ) -> NDArray[np.int64]:
        """(replays, participants, conditions, 2), as `analyze_choices` asks of a replay."""
        rows, sessions = np.indices(assigned.shape[1:])
        is_wanted = np.zeros_like(self._is_known)
        is_wanted[rows, sessions, assigned] = True
        for row, own, other in np.argwhere(is_wanted & ~self._is_known).tolist():
            choices = self._sessions.choices[row, own]
            paid = choices[self._paid(row, own, other) & (choices != MISSED)]
            self._earned[row, own, other] = np.bincount(paid, minlength=self._earned.shape[-1])
        self._is_known |= is_wanted
        return np.asarray(self._earned[rows, sessions, assigned][..., list(pair)])
