"""The baiting rule and the learner's choice and update rules.

Each is elementwise, so one subject on plain floats and a million on arrays run the same code.
"""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Seed, as_floats, generator
from ..errors import MatchingError

#: The benchmark's conditions: each option's set-up probability per trial.
DEFAULT_CONDITIONS = ((0.1, 0.9), (0.3, 0.7), (0.5, 0.5), (0.7, 0.3), (0.9, 0.1))
DEFAULT_LEARNING_RATE = 0.1  #: The reference learner's.
DEFAULT_PARTICIPANTS = 4  #: How many times the benchmark runs through its conditions.
DEFAULT_TRIALS = 100  #: The trials of one participant in one condition.
MISSED = -1  #: The choice that stands for a trial with no answer.

Value = TypeVar("Value", float, Floats)


def check_probabilities(conditions: ArrayLike) -> Floats:
    """Check pairs of set-up probabilities. One pair is enough.

    Args:
        conditions: For each condition, the two buttons' probabilities of being set up on a trial.

    Returns:
        The pairs as an (n, 2) array.

    Raises:
        MatchingError: If they are not pairs of numbers from 0 to 1.
    """
    pairs = as_floats("conditions", conditions)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise MatchingError(
            "conditions must be pairs of set-up probabilities, such as [(0.1, 0.9), (0.9, 0.1)]"
        )
    for number, (first, second) in enumerate(pairs.tolist(), 1):
        if not (0 <= first <= 1 and 0 <= second <= 1):
            raise MatchingError(
                f"condition {number} is ({first:g}, {second:g}); "
                "set-up probabilities must be between 0 and 1"
            )
    return pairs


def check_conditions(conditions: ArrayLike) -> Floats:
    """Check that conditions can give a matching line, before an experiment is run on them.

    Args:
        conditions: For each condition, the two buttons' probabilities of being set up on a trial.

    Returns:
        The pairs as an (n, 2) array.

    Raises:
        MatchingError: If they are not pairs of numbers from 0 to 1, or if the pairs without a 0
            do not have at least two different ratios.
    """
    pairs = check_probabilities(conditions)
    first, second = pairs[(pairs > 0).all(axis=1)].T
    if len(first) < 2 or np.ptp(np.log(first) - np.log(second)) < 1e-9:
        raise MatchingError(
            "a matching line needs at least two conditions with different ratios of set-up "
            "probabilities, both above 0, such as (0.25, 0.75) and (0.75, 0.25)"
        )
    return pairs


def check_learner(beta: ArrayLike, learning_rate: float) -> None:
    """Check the reference learner's parameters.

    Args:
        beta: The temperature, or several. Each must be above 0.
        learning_rate: It must be above 0 and at most 1.

    Raises:
        MatchingError: If either is out of range.
    """
    betas = as_floats("beta", beta)
    if not (betas.size and np.isfinite(betas).all() and (betas > 0).all()):
        raise MatchingError(f"beta is a temperature and must be a number above 0, not {betas}")
    if not 0 < learning_rate <= 1:
        raise MatchingError(f"the learning rate must be above 0 and at most 1, not {learning_rate}")


def bait_and_collect(
    set_up: Any, probabilities: Any, uniforms: Any, chosen: Any
) -> tuple[Any, Any]:
    """Run one trial of one button: set it up with its probability, and pay it if it is chosen.

    Each argument is a single value, or an array over buttons or sessions. A button that is not
    chosen is still baited, and stays set up until it is.

    Args:
        set_up: Whether a reinforcer was already waiting.
        probabilities: The probability of being set up on this trial.
        uniforms: A random number from 0 to 1, which decides that.
        chosen: Whether the button was pressed.

    Returns:
        Whether a reinforcer is still waiting, and whether the press was reinforced.
    """
    baited = set_up | (uniforms < probabilities)
    reinforced = baited & chosen
    return baited ^ reinforced, reinforced


def choice_probability(value_difference: Value, beta: float | Value) -> Value:
    """The softmax rule for two options, on numbers or arrays.

    Args:
        value_difference: The first option's value minus the second's.
        beta: The temperature. The larger it is, the more random the choice.

    Returns:
        The probability of choosing the first option.
    """
    # The logistic function through tanh, which cannot overflow at a small beta.
    half_logit = value_difference * (0.5 / beta)
    if isinstance(half_logit, float):
        return 0.5 + 0.5 * math.tanh(half_logit)
    return 0.5 + 0.5 * np.tanh(half_logit)


def update_value(value: Value, reward: float | Value, learning_rate: float | Value) -> Value:
    """The delta rule, on numbers or arrays.

    Args:
        value: The chosen option's value before the trial.
        reward: The amount earned.
        learning_rate: The share of the way that the value moves toward the reward.

    Returns:
        The new value.
    """
    return value + learning_rate * (reward - value)


class PolicyCompressionAgent:
    """The reference learner: P(a) is proportional to exp(Q(a) / beta), and Q starts at 0.

    This is the choice rule of Lai & Gershman (2021) with a uniform prior and one state, and
    with `beta` as a temperature: the reciprocal of theirs.

    Args:
        beta: The temperature.
        learning_rate: The share of the way that the chosen value moves toward each reward.
        seed: For its choices: a number, or a numpy generator.

    Attributes:
        values: The two options' current values, Q.

    Raises:
        MatchingError: If a value is out of range.
    """

    def __init__(
        self, beta: float = 0.2, learning_rate: float = DEFAULT_LEARNING_RATE, *, seed: Seed = 0
    ) -> None:
        check_learner(beta, learning_rate)
        self.beta = float(beta)
        self.learning_rate = float(learning_rate)
        self.values = [0.0, 0.0]
        self._rng = generator(seed)

    def probability(self) -> float:
        """P(option 0) on the next trial."""
        return choice_probability(self.values[0] - self.values[1], self.beta)

    def choose(self) -> int:
        """Draw the next choice: 0 for the first option, or 1."""
        return int(self._rng.random() >= self.probability())

    def update(self, choice: int, reward: float) -> None:
        """Learn from one outcome.

        Args:
            choice: The option chosen, 0 or 1.
            reward: The amount earned.

        Raises:
            MatchingError: If the choice is neither.
        """
        if choice not in (0, 1):
            raise MatchingError(f"a choice is 0 (the first option) or 1, not {choice!r}")
        self.values[choice] = update_value(self.values[choice], float(reward), self.learning_rate)

    def reset(self) -> None:
        """Start a new session."""
        self.values = [0.0, 0.0]
