"""Whether a forager uses reward.

A subject that ignores reward makes the same choices whatever they earn, and whatever the schedule.
Both tests rest on that alone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import contingency_matching as matching

if TYPE_CHECKING:
    from .tracking import Course

N_SHUFFLES = 3999
MIN_PARTICIPANTS = 4  # Fewer schedules can be dealt in too few ways.
_N_EVEN_TRIALS = 10  # A session is taken to begin with these, so that its first few weigh less.


def is_shuffled(course: Course) -> bool:
    """Whether the schedules can be shuffled among the participants."""
    return course.schedules_drawn and len(course.lengths) >= MIN_PARTICIPANTS


def reward_p_value(course: Course) -> float | None:
    """How often a subject that ignores reward would look this much like a user.

    Returns:
        The p value, or None if too few outcomes could have gone either way for any test.
    """
    luck = _luck_test(course)
    if is_shuffled(course):
        return min(1.0, 2 * min(luck, _shuffle_test(course)))
    return luck if luck < 1 else None


def _luck_test(course: Course) -> float:
    """Finds a subject that answers to its last few rewards."""
    chances = matching.chance_of_reward(course.choices, course.set_ups, baited=course.baited)
    # What a forced trial paid was no luck.
    chances = np.where(course.forced, course.rewards, chances)
    return matching.luck_test(course.choices, course.rewards, chances[..., None], baited=False)


def _shuffle_test(course: Course) -> float:
    """Finds a slow learner too: does it lean to the button that has been the richer so far?

    Any participant could as well have had another's schedule, with either button first.
    """
    on_first = course.choices == 0 if course.p_first is None else course.p_first
    leanings = np.where(course.free, on_first - 0.5, 0)
    # The bias that is shared by all who heard the same button first would only add noise.
    named_first = course.named_first
    orders = np.zeros_like(course.lengths) if named_first is None else named_first[:, 0]
    for order in np.unique(orders):
        alike = course.free & (orders == order)[:, None]
        leanings[alike] -= leanings[alike].sum() / max(alike.sum(), 1)
    first, second = np.moveaxis(course.set_ups, -1, 0)
    lead = (first - second) / np.maximum(first + second, 1e-12)
    so_far = lead.cumsum(axis=1) / (np.arange(lead.shape[1]) + _N_EVEN_TRIALS)
    agreement = leanings @ so_far.T  # Of each participant with each schedule.
    generator, everyone = np.random.default_rng(0), np.arange(len(agreement))
    dealt = generator.permuted(np.tile(everyone, (N_SHUFFLES, 1)), axis=1)
    shuffled = (agreement[everyone, dealt] * generator.choice([-1, 1], dealt.shape)).sum(axis=1)
    # The real deal counts as one of the shuffles, and ties count against it.
    return (1 + int((shuffled >= np.trace(agreement) - 1e-9).sum())) / (1 + N_SHUFFLES)
