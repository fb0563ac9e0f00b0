"""A run on concurrent schedules as arrays: participants by conditions by trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contingency_matching import MISSED

from ...analysis.results import Results
from ...core.draws import Draws
from ...errors import LlmError

_NOT_RUN = -2


def is_benchmark(results: Results) -> bool:
    return "condition_names" in results.paradigm


@dataclass(frozen=True)
class Sessions:
    """Only participants who finished are here, so that every condition has equal trials."""

    labels: Sequence[str]
    conditions: Sequence[str]
    participants: Sequence[int]
    choices: NDArray[np.int64]  # A button's position among the labels, or MISSED.
    rewards: NDArray[np.int64]

    def counts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Responses and reinforcers, each (participants, conditions, buttons)."""
        pressed = self.choices[..., None] == np.arange(len(self.labels))
        return pressed.sum(axis=2), (pressed * self.rewards[..., None]).sum(axis=2)


def sessions_of(results: Results) -> Sessions:
    settings = results.paradigm
    if not is_benchmark(results):
        raise LlmError(
            f"{settings['name']} has no concurrent schedules; use effects() or contrast()"
        )
    labels, conditions = settings["labels"], settings["condition_names"]
    positions = {None: MISSED} | {label: position for position, label in enumerate(labels)}
    shape = (results.manifest["n_participants"], len(conditions), settings["steps"])
    choices, rewards = np.full(shape, _NOT_RUN), np.zeros(shape, dtype=np.int64)
    for record in results.stored:
        key = record.key
        choices[key], rewards[key] = positions[record.response], record.reinforced
    whole = np.flatnonzero((choices != _NOT_RUN).all(axis=(1, 2)))
    return Sessions(labels, conditions, whole.tolist(), choices[whole], rewards[whole])


class TimedReplay:
    """What each session's own presses would have earned under each condition's schedule."""

    @classmethod
    def of(cls, sessions: Sessions, settings: Mapping[str, Any]) -> TimedReplay | None:
        return (
            cls(sessions, settings) if "dsl" in settings and find_spec("contingency_hil") else None
        )

    def __init__(self, sessions: Sessions, settings: Mapping[str, Any]) -> None:
        from .timed import TimedSchedules

        paradigm = TimedSchedules(
            **{key: settings[key] for key in ("dsl", "response_time_s", "seed")}
        )
        n_participants, n_conditions, _ = sessions.choices.shape
        shape = (n_participants, n_conditions, n_conditions, len(sessions.labels))
        self._earned = np.zeros(shape, dtype=np.int64)
        for row, own, other in np.ndindex(shape[:3]):
            press = paradigm.schedule(other, Draws(paradigm.seed, sessions.participants[row], own))
            for choice in sessions.choices[row, own].tolist():
                if press(None if choice == MISSED else choice).reinforced:
                    self._earned[row, own, other, choice] += 1

    def reinforcers(
        self, pair: Sequence[int], _choices: object, assigned: NDArray[Any], _generator: object
    ) -> NDArray[np.int64]:
        """(replays, participants, conditions, 2), as `analyze_choices` asks of a replay."""
        rows, sessions = np.indices(assigned.shape[1:])
        return np.asarray(self._earned[rows, sessions, assigned][..., list(pair)])
