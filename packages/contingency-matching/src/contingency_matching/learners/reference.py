"""The reference learner's estimates, with a profile interval for beta."""

from collections.abc import Iterable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..arrays import Interval
from ..confidence import Z_95
from ..errors import MatchingError
from ..result import Block, Result, show
from .catalog import LEARNER
from .profile import MAX_INVERSE_TEMPERATURE, RateProfile
from .trials import Trials

# Half the 95% point of chi-squared with one degree of freedom.
PROFILE_DROP = Z_95**2 / 2
NO_TRIALS = "not identified: no answered trials"
NO_VALUES = "not identified: the choices do not clearly follow the learned values"
NO_NOISE = "not identified: the choices are too regular to tell it from 0"


@dataclass(frozen=True)
class LearnerFit(Result):
    """The reference learner's estimates. What the data do not identify is None.

    Attributes:
        n_trials: The scored trials: those neither missed nor forced.
        n_missed: The trials with no choice.
        log_likelihood: Of the scored trials, in natural logarithms.
        initial_value: Where both values started in each session.
        beta: The temperature. The larger it is, the more random the choices.
        beta_ci: Its 95% profile-likelihood interval.
        inverse_temperature: 1 / beta, which most papers report.
        learning_rate: The share of the way that the chosen value moves toward each reward.
        learning_rate_at_bound: Whether that lies at an end of the range searched.
        bias_logit: The constant logit in favor of option 0, if one was fitted.
        reason: Why there is no beta.
    """

    n_trials: int
    n_missed: int
    log_likelihood: float
    initial_value: float
    beta: float | None = None
    beta_ci: Interval | None = None
    inverse_temperature: float | None = None
    learning_rate: float | None = None
    learning_rate_at_bound: bool = False
    bias_logit: float | None = None
    reason: str | None = None

    @property
    def estimates(self) -> str:
        """The estimates as one line of text."""
        if self.beta is None:
            return f"no beta; {self.reason}"
        rate = show(self.learning_rate) + (" (at bound)" if self.learning_rate_at_bound else "")
        bias = "" if self.bias_logit is None else f", bias logit {show(self.bias_logit)}"
        return (
            f"beta {show(self.beta, self.beta_ci)}, inverse temperature "
            f"{show(self.inverse_temperature)}, learning rate {rate}{bias}"
        )

    def blocks(self) -> list[Block]:
        return [self.estimates, f"{self.n_trials} trials, log L {self.log_likelihood:.2f}"]


def fit_reference(trials: Trials, initial_value: float, bias: bool) -> LearnerFit:
    """`fit_learner` on trials that are already checked."""
    unit, highest = trials.reward_unit, max(1, trials.reward_unit)
    if not 0 <= initial_value <= highest:
        raise MatchingError(
            f"the starting value must be between 0 and {highest:g}, not {initial_value}"
        )
    counts = trials.n, trials.n_missed
    if not trials.n:
        return LearnerFit(*counts, 0.0, initial_value, reason=NO_TRIALS)
    profile = RateProfile(LEARNER, trials, initial_value, bias)
    height = float(profile.heights.max())
    if profile.without_values >= height - PROFILE_DROP:
        return LearnerFit(*counts, height, initial_value, reason=NO_VALUES)
    low, high = profile.interval(height - PROFILE_DROP)
    weights = profile.weights[profile.best].tolist()
    bounded = low > 0 and high < MAX_INVERSE_TEMPERATURE
    return LearnerFit(
        *counts,
        log_likelihood=height,
        initial_value=initial_value,
        beta=unit / weights[0] if bounded else None,
        beta_ci=(unit / high, unit / low) if bounded else None,
        inverse_temperature=weights[0] / unit if bounded else None,
        learning_rate=profile.learning_rate,
        learning_rate_at_bound=profile.best == 0 or profile.learning_rate > 0.999,
        bias_logit=weights[1] if bias and bounded else None,
        reason=None if bounded else NO_NOISE,
    )


def fit_learner(
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    forced: ArrayLike | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
) -> LearnerFit:
    """Fit the reference learner's beta and learning rate. No other rule is tried.

    This gives a beta even for choices that a rule blind to reward describes better.
    `compare_learners` checks for that.

    Args:
        choices: 0, 1 or MISSED, as (trials,) or (sessions, trials).
        rewards: The amount that each choice earned.
        sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
        forced: True for a trial that teaches the learner but was no free choice.
        bias: Whether to add a constant logit in favor of option 0.
        initial_value: Where both values start in each session.

    Returns:
        The estimates, with a profile-likelihood interval for beta.

    Raises:
        MatchingError: If the arrays are coded otherwise, or differ in shape.
    """
    return fit_reference(Trials(choices, rewards, sessions, forced=forced), initial_value, bias)
