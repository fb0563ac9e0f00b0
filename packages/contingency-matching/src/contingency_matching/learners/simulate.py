"""Many sessions at once: the loop is over trials, and every session is an array element."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints, Seed, as_floats, generator
from ..errors import MatchingError, check_count
from .rules import (
    DEFAULT_CONDITIONS,
    DEFAULT_LEARNING_RATE,
    DEFAULT_TRIALS,
    bait_and_collect,
    check_learner,
    check_probabilities,
    choice_probability,
    update_value,
)

# Sessions advanced together: enough to hide numpy's call overhead, few enough to stay in cache.
BATCH = 12_000
MAX_TRIALS = 10**10


@dataclass(frozen=True, eq=False)
class Sessions:
    """Counts are (participants, conditions, 2); trials are (participants, conditions, trials).

    With several betas, each array has a leading axis for them.
    """

    responses: Ints
    reinforcers: Ints
    choices: Ints
    rewards: Ints


def _uniforms(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return rng.random(shape, dtype=np.float32)


def _trials(
    probabilities: Floats, n_trials: int, choose: Callable[[int], Bools], rng: np.random.Generator
) -> Iterator[tuple[Bools, Bools]]:
    """Yield (chosen, reinforced) on each trial. The first axis of every array is the button."""
    set_up = np.zeros(probabilities.shape, dtype=bool)
    probabilities = np.ascontiguousarray(probabilities, dtype=np.float32)
    for trial in range(n_trials):
        chosen = choose(trial)
        uniforms = _uniforms(rng, probabilities.shape)
        set_up, reinforced = bait_and_collect(set_up, probabilities, uniforms, chosen)
        yield chosen, reinforced


def _learn(
    betas: Floats,
    probabilities: Floats,
    n_trials: int,
    learning_rate: float,
    keep_trials: bool,
    rng: np.random.Generator,
) -> list[Ints]:
    """Run (2, sessions) probabilities at each beta; gives (..., betas, sessions) arrays."""
    shape = (len(betas), probabilities.shape[1])
    temperature = np.maximum(betas, 1e-30).astype(np.float32)[:, None]
    values: Floats = np.zeros((2, *shape), dtype=np.float32)
    chosen = np.empty((2, *shape), dtype=bool)
    responses, reinforcers = np.zeros((2, 2, *shape), dtype=np.min_scalar_type(n_trials))
    choices, rewards = np.zeros((2, n_trials * keep_trials, *shape), dtype=np.int8)

    def choose(trial: int) -> Bools:
        first = choice_probability(values[0] - values[1], temperature)
        np.less(_uniforms(rng, shape[1:]), first, out=chosen[0])
        np.logical_not(chosen[0], out=chosen[1])
        return chosen

    for trial, (_, paid) in enumerate(_trials(probabilities[:, None], n_trials, choose, rng)):
        rates = chosen.astype(np.float32)
        rates *= learning_rate
        values = update_value(values, paid.astype(np.float32), rates)
        responses += chosen.view(np.uint8)
        reinforcers += paid.view(np.uint8)
        if keep_trials:
            choices[trial], rewards[trial] = chosen[1], paid[0] | paid[1]
    return [responses.astype(int), reinforcers.astype(int), choices, rewards]


def simulate_sessions(
    beta: ArrayLike,
    conditions: ArrayLike = DEFAULT_CONDITIONS,
    n_trials: int = DEFAULT_TRIALS,
    n_participants: int = 1,
    *,
    learning_rate: float = DEFAULT_LEARNING_RATE,
    seed: Seed = 0,
    keep_trials: bool = True,
) -> Sessions:
    """Run the reference learner for one session per participant and condition.

    Several betas share their random draws, so a curve over them is smooth. Without
    `keep_trials`, `choices` and `rewards` hold no trials and memory does not grow with them.
    """
    check_learner(beta, learning_rate)
    betas, pairs, rng = as_floats("beta", beta), check_probabilities(conditions), generator(seed)
    n_sessions = check_count("the number of participants", n_participants) * len(pairs)
    total = check_count("the number of trials", n_trials) * betas.size * max(n_sessions, 1000)
    if total > MAX_TRIALS / (10 if keep_trials else 1):
        raise MatchingError("too many trials to simulate; use fewer trials or participants")
    probabilities = np.tile(pairs.T, n_participants)
    n_batches = min(n_sessions, -(-n_sessions * betas.size // BATCH))
    batches = [
        _learn(betas.ravel(), batch, n_trials, learning_rate, keep_trials, rng)
        for batch in np.array_split(probabilities, n_batches, axis=1)
    ]
    joined = (np.moveaxis(np.concatenate(parts, -1), 0, -1) for parts in zip(*batches, strict=True))
    shape = (*betas.shape, n_participants, len(pairs))
    return Sessions(*(array.reshape(*shape, array.shape[-1]) for array in joined))


def replay_choices(choices: Ints, probabilities: Floats, rng: np.random.Generator) -> Ints:
    """The reinforcers that fixed choices earn under fresh baiting.

    `choices` is (sessions, trials); `probabilities` and the result are (replays, sessions, 2).
    """
    n_trials = choices.shape[1]
    by_trial = np.stack([choices.T == 0, choices.T == 1], axis=1)[..., None]
    earned = np.zeros(probabilities.T.shape, dtype=np.min_scalar_type(n_trials))

    def choose(trial: int) -> Bools:
        # numpy's boolean operators are several times slower on a broadcast operand.
        return np.repeat(by_trial[trial], len(probabilities), axis=-1)

    for _, paid in _trials(probabilities.T, n_trials, choose, rng):
        earned += paid.view(np.uint8)
    return earned.T.astype(int)
