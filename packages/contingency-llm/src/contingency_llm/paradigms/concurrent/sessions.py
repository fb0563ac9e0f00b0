"""A run on concurrent schedules as arrays: participants by conditions by trials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from contingency_matching import MISSED

from ...analysis.results import Results
from ...analysis.tables import counted
from ...core import context
from ...core.draws import Draws
from ...core.prompt import template_fields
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
        named: (..., buttons): each button's place in the trial's order of mention.
        probabilities: (..., buttons): what each press was drawn from, or None if it was sampled.
        shown: What the subject knew: "history", "totals", or this many of the latest trials.
    """

    labels: Sequence[str]
    conditions: Sequence[str]
    participants: Sequence[int]
    choices: NDArray[np.int64]
    rewards: NDArray[np.int64]
    named: NDArray[np.int8]
    probabilities: NDArray[np.float64] | None
    shown: str | int

    def size_in_words(self, unit: str = "condition") -> str:
        """The size of the run, as a heading gives it."""
        return " x ".join(map(counted, self.choices.shape, ("participant", unit, "trial")))

    def choices_between(self, pair: Sequence[int]) -> NDArray[np.int64]:
        """The choices as 0 or 1 for two of the buttons, and MISSED for any other."""
        return np.select([self.choices == button for button in pair], [0, 1], MISSED)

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
    used = [record for record in results.stored if record.participant in rows]
    places = tuple(
        np.array([(rows[r.participant], r.chain, r.trial) for r in used], int).reshape(-1, 3).T
    )
    choices[places] = [positions[record.response] for record in used]
    rewards[places] = [bool(record.reinforced) for record in used]
    orders = {tuple(record.options) for record in used}
    ranks = {order: [order.index(label) for label in labels] for order in orders}
    named = np.zeros((*shape, len(labels)), dtype=np.int8)
    named[places] = np.reshape([ranks[tuple(r.options)] for r in used], (-1, len(labels)))
    probabilities = None
    # The simulated subject stands in for a model that is sampled, so its presses are what counts.
    if results.manifest.subject.get("kind") != "simulated" and any(r.scores for r in used):
        probabilities = (choices[..., None] == np.arange(len(labels))).astype(float)
        for r in used:
            if r.scores and r.response is not None:
                in_label_order = np.take(r.shaped or r.scores, ranks[tuple(r.options)])
                probabilities[rows[r.participant], r.chain, r.trial] = softmax(in_label_order)
    return Sessions(
        labels,
        conditions,
        results.finished,
        choices,
        rewards,
        named,
        probabilities,
        _shown(results),
    )


def _shown(results: Results) -> str | int:
    policy = context.parse(results.paradigm["context"])
    read_prompts = any(record.prompt_new is not None for record in results.stored)
    if policy == context.totals:
        # A subject that reads no prompt is handed every earlier trial.
        return "totals" if read_prompts else "history"
    fields = template_fields(results.paradigm["template"]) if read_prompts else ()
    has_totals = any(field.endswith(("totals", "responses", "reinforcers")) for field in fields)
    return "history" if policy.n_visible is None or has_totals else policy.n_visible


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
        self._of_own_presses: dict[tuple[int, int, int], NDArray[np.int64]] = {}

    def _paid(self, choices: NDArray[Any], participant: int, own: int, other: int) -> NDArray[Any]:
        press = self._schedule(other, Draws(self._seed, participant, own))
        presses = [None if choice == MISSED else choice for choice in choices.tolist()]
        return np.array([bool(press(button).reinforced) for button in presses])

    def gives_what_was_stored(self) -> bool:
        """Whether this is the schedule that was run: it repeats every stored reinforcer."""
        run = self._sessions
        return all(
            (
                self._paid(run.choices[row, own], participant, own, own) == run.rewards[row, own]
            ).all()
            for row, participant in enumerate(run.participants)
            for own in range(len(run.conditions))
        )

    def reinforcers(
        self, pair: Sequence[int], choices: NDArray[Any], assigned: NDArray[Any], _generator: object
    ) -> NDArray[np.int64]:
        """(replays, participants, conditions, 2), as `analyze_choices` asks of a replay."""
        run, n_conditions = self._sessions, assigned.shape[2]
        if np.array_equal(choices, run.choices_between(pair)):
            # Presses on a third button take their part, and every pair shares the work.
            presses, participants, known = run.choices, run.participants, self._of_own_presses
        else:
            presses = np.where(choices == MISSED, MISSED, np.take(pair, choices))
            participants, known = range(len(choices)), {}
        rows, sessions = np.indices(assigned.shape[1:])
        is_wanted = np.zeros((len(choices), n_conditions, n_conditions), dtype=bool)
        is_wanted[rows, sessions, assigned] = True
        earned = np.zeros((*is_wanted.shape, len(run.labels)), dtype=np.int64)
        for row, own, other in np.argwhere(is_wanted).tolist():
            if (row, own, other) not in known:
                made = presses[row, own]
                paid = made[self._paid(made, participants[row], own, other) & (made != MISSED)]
                known[row, own, other] = np.bincount(paid, minlength=len(run.labels))
            earned[row, own, other] = known[row, own, other]
        return np.asarray(earned[rows, sessions, assigned][..., list(pair)])
