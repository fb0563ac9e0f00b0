"""Many sessions at once: the loop is over trials, and every session is an array element."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints, Seed, as_floats, generator
from ..errors import MatchingError, check_count
from .agent import Agent
from .model import Model, Values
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
# Up to this many sessions, plain numbers are faster than arrays.
FEW_SESSIONS = 12


@dataclass(frozen=True, eq=False)
class Sessions:
    """Simulated sessions. With several betas, each array has a leading axis for them.

    Attributes:
        responses: The presses on each button, as (participants, conditions, 2).
        reinforcers: The reinforcers from each button, in the same shape.
        choices: 0 for the first button or 1 for the second, as (participants, conditions, trials).
        rewards: 1 where the choice was reinforced and otherwise 0, in the same shape.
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


def _learn_one_by_one(
    beta: float,
    probabilities: Floats,
    n_trials: int,
    learning_rate: float,
    keep_trials: bool,
    rng: np.random.Generator,
) -> list[Ints]:
    """`_learn` on plain numbers, with the same draws."""
    n_sessions = probabilities.shape[1]
    counts = np.zeros((2, 2, 1, n_sessions), dtype=int)
    kept = np.zeros((2, n_trials if keep_trials else 0, 1, n_sessions), dtype=np.int8)
    states = [(0.0, 0.0, False, False)] * n_sessions
    for start in range(0, n_trials, BATCH):
        draws = _uniforms(rng, (min(BATCH, n_trials - start), 3, n_sessions))
        for session, (p1, p2) in enumerate(probabilities.T.tolist()):
            (q1, q2, set_up_1, set_up_2), outcomes = states[session], []
            for u, u1, u2 in draws[..., session].tolist():
                first = u < choice_probability(q1 - q2, beta)
                set_up_1, paid_1 = bait_and_collect(set_up_1, p1, u1, first)
                set_up_2, paid_2 = bait_and_collect(set_up_2, p2, u2, not first)
                if first:
                    q1 = update_value(q1, paid_1, learning_rate)
                else:
                    q2 = update_value(q2, paid_2, learning_rate)
                outcomes.append((not first, paid_1 or paid_2))
            states[session] = q1, q2, set_up_1, set_up_2
            choices, rewards = np.array(outcomes, dtype=np.int8).T
            counts[0, :, 0, session] += np.bincount(choices, minlength=2)
            counts[1, :, 0, session] += np.bincount(choices[rewards == 1], minlength=2)
            if keep_trials:
                kept[:, start : start + BATCH, 0, session] = choices, rewards
    return [*counts, *kept]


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
    if len(betas) == 1 and shape[1] <= FEW_SESSIONS:
        beta = max(float(betas[0]), 1e-30)
        return _learn_one_by_one(beta, probabilities, n_trials, learning_rate, keep_trials, rng)
    temperature = np.maximum(betas, 1e-30).astype(np.float32)[:, None]
    values: Floats = np.zeros((2, *shape), dtype=np.float32)
    chosen = np.empty((2, *shape), dtype=bool)
    responses, reinforcers = np.zeros((2, 2, *shape), dtype=np.min_scalar_type(n_trials))
    choices, rewards = np.zeros((2, n_trials if keep_trials else 0, *shape), dtype=np.int8)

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


def _check_size(n_trials: int, n_participants: int, n_conditions: int, limit: float) -> int:
    n_sessions = check_count("the number of participants", n_participants) * n_conditions
    if check_count("the number of trials", n_trials) * max(n_sessions, 1000) > limit:
        raise MatchingError("too many trials to simulate; use fewer trials or participants")
    return n_sessions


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

    This is the fast path of `simulate_model("policy compression")`.

    Args:
        beta: The temperature, or several. They share their draws, so a curve over them is smooth.
        conditions: Pairs of set-up probabilities.
        n_trials: The trials of each session.
        n_participants: How many times each condition is run.
        learning_rate: The share of the way that the chosen value moves toward each reward.
        seed: A number, or a numpy generator.
        keep_trials: If False, `choices` and `rewards` hold no trials, and take no memory.

    Returns:
        The counts and the trials.

    Raises:
        MatchingError: If a value is out of range, or there are too many trials.
    """
    check_learner(beta, learning_rate)
    betas, pairs, rng = as_floats("beta", beta), check_probabilities(conditions), generator(seed)
    limit = MAX_TRIALS / (10 if keep_trials else 1) / betas.size
    n_sessions = _check_size(n_trials, n_participants, len(pairs), limit)
    probabilities = np.tile(pairs.T, n_participants)
    n_batches = min(n_sessions, math.ceil(n_sessions * betas.size / BATCH))
    batches = [
        _learn(betas.ravel(), batch, n_trials, learning_rate, keep_trials, rng)
        for batch in np.array_split(probabilities, n_batches, axis=1)
    ]
    joined = (np.moveaxis(np.concatenate(parts, -1), 0, -1) for parts in zip(*batches, strict=True))
    shape = (*betas.shape, n_participants, len(pairs))
    return Sessions(*(array.reshape(*shape, array.shape[-1]) for array in joined))


def simulate_model(
    model: Model | str,
    parameters: Values | None = None,
    conditions: ArrayLike = DEFAULT_CONDITIONS,
    n_trials: int = DEFAULT_TRIALS,
    n_participants: int = 1,
    *,
    terms: Sequence[Model | str] = (),
    seed: Seed = 0,
) -> Sessions:
    """Run any model on baited schedules, for one session per participant and condition.

    Args:
        model: A `Model`, or a name in `MODELS`.
        parameters: Values by name. An array of the shape (participants, 1) gives each its own.
        conditions: Pairs of set-up probabilities.
        n_trials: The trials of each session.
        n_participants: They take turns at being told of each option first, beginning with 0.
        terms: Models or names in `TERMS` whose logits are added.
        seed: A number, or a numpy generator.

    Returns:
        The counts and the trials.

    Raises:
        MatchingError: If a name or value is unknown or out of range, or there are too many trials.
    """
    agent, pairs = Agent(model, parameters, terms), check_probabilities(conditions)
    rng, shape = generator(seed), (n_participants, len(pairs))
    _check_size(n_trials, n_participants, len(pairs), MAX_TRIALS / 10)
    named_first = np.arange(n_participants)[:, None] % 2

    def choose(trial: int) -> Bools:
        first = rng.random(shape) < agent.probability(named_first)
        return np.stack([first, ~first])

    choices, rewards = np.zeros((2, *shape, n_trials), dtype=np.int8)
    probabilities = np.broadcast_to(pairs.T[:, None], (2, *shape))
    for trial, (chosen, paid) in enumerate(_trials(probabilities, n_trials, choose, rng)):
        choices[..., trial], rewards[..., trial] = chosen[1], paid[0] | paid[1]
        agent.update(choices[..., trial], rewards[..., trial].astype(float))
    return Sessions(*count_by_button(choices, rewards), choices, rewards)


def count_by_button(choices: Ints, rewards: Ints | Floats) -> tuple[Ints, Ints]:
    """Responses and reinforcers as (..., 2), from (..., trials) choices and rewards."""
    pressed = np.stack([choices == 0, choices == 1], axis=-2)
    return pressed.sum(axis=-1), (pressed & (rewards > 0)[..., None, :]).sum(axis=-1)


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
