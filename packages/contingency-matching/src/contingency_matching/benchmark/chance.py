"""A subject's own chance level: its choices, replayed against shuffled conditions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Interval, Ints
from ..learners.simulate import replay_choices
from ..result import Result

MIN_REPLAYS = 39
# More conditions than this are shuffled in random groups of up to this size.
MAX_MIXED = 6

# (choices, assigned, rng) -> reinforcers. `choices` is (participants, conditions, trials).
# In replay i, session [p, c] runs under condition assigned[i, p, c] and earns reinforcers[i, p, c].
Replay = Callable[[Ints, Ints, np.random.Generator], Ints]


@dataclass(frozen=True)
class ChanceLevel(Result):
    """The sensitivity that a subject's own presses would show under shuffled conditions.

    It shows how much of a slope the schedule alone produces. It is no test of reward use: a
    subject that follows reward can have a slope near this level. `uses_reward` is that test.

    Attributes:
        level: The median slope of the replays.
        interval: The range of their middle 95%.
        reason: Why there is no level.
    """

    level: float | None = None
    interval: Interval | None = None
    reason: str | None = None


def baited_replay(conditions: Floats) -> Replay:
    """The `Replay` of the baited schedule with these pairs of set-up probabilities."""

    def replay(choices: Ints, assigned: Ints, rng: np.random.Generator) -> Ints:
        probabilities = conditions[assigned.reshape(len(assigned), -1)]
        earned = replay_choices(choices.reshape(-1, choices.shape[-1]), probabilities, rng)
        return earned.reshape(*assigned.shape, 2)

    return replay


def shuffled_counts(
    choices: Ints, responses: Ints, replay: Replay, n_shuffles: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Responses and reinforcers summed over participants, each (shuffles, conditions, 2)."""
    n_participants, n_conditions, _ = choices.shape
    keys = rng.random((n_shuffles, n_participants, n_conditions))
    assigned = keys.argsort(axis=-1)
    if n_conditions > MAX_MIXED:
        # Shuffling within random groups keeps the different replays in proportion to the sessions.
        grouped = rng.random((1, n_participants, n_conditions)).argsort(axis=-1)
        groups = np.arange(n_conditions) * math.ceil(n_conditions / MAX_MIXED) // n_conditions
        within = np.take_along_axis(grouped, (groups + keys).argsort(axis=-1), axis=-1)
        assigned = np.take_along_axis(within, grouped.argsort(axis=-1), axis=-1)
    earned = replay(choices, assigned, rng)
    session = assigned.argsort(axis=-1)[..., None]
    return (
        np.take_along_axis(responses[None], session, axis=2).sum(axis=1),
        np.take_along_axis(earned, session, axis=2).sum(axis=1),
    )


def chance_level(replayed: Floats) -> ChanceLevel:
    """From the slope of each replay, which is NaN for one with no line."""
    slopes = np.sort(replayed[~np.isnan(replayed)])
    n = len(slopes)
    if n < MIN_REPLAYS:
        return ChanceLevel(reason=f"only {n} of {len(replayed)} replays give a line")
    tail = (n + 1) // 40
    interval = float(slopes[tail - 1]), float(slopes[-tail])
    median = float(slopes[(n - 1) // 2] + slopes[n // 2]) / 2
    return ChanceLevel(median, interval)
