"""The interface of a choice rule between two options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from .trials import Trials

# Numbers, or arrays that broadcast together: one call serves many trials, sessions or parameters.
Values: TypeAlias = Mapping[str, Any]
# A logit this large stands for certainty.
MAX_LOGIT = 20.0


@dataclass(frozen=True)
class Parameter:
    """One number of a model.

    Args:
        name: Its name in results and in `fixed` and `bounds`.
        low: The least value that it can take.
        high: The greatest. Both must be finite, unless the parameter weights a predictor.
        default: Its value in a simulation that gives none.
        fixed: Whether a fit holds it at `default`, unless given `bounds` for it.
        in_reward_units: Whether the three numbers are in units of the mean reward above 0.
    """

    name: str
    low: float
    high: float
    default: float = 0.0
    fixed: bool = False
    in_reward_units: bool = False

    def to_weight(self, value: Any) -> Any:
        """Convert a value to the scale that the fitter searches. Override it with `from_weight`.

        Args:
            value: A value of the parameter, or an array of them.

        Returns:
            What the parameter's predictor is multiplied by.
        """
        return value

    def from_weight(self, weight: float) -> float:
        """The inverse of `to_weight`.

        Args:
            weight: What the parameter's predictor is multiplied by.

        Returns:
            The parameter's value.
        """
        return weight

    def search_range(self, trials: Trials) -> tuple[float, float]:
        """The range that a fit searches. Override it to narrow the range for some data.

        Args:
            trials: The data, as `Model.fast_fit` describes them.

        Returns:
            The least and the greatest value to try.
        """
        return self.low, self.high


@dataclass(frozen=True)
class LearningRate(Parameter):
    """A rate whose search stops at 0.02 or at one per session, whichever is less.

    A lower rate only counts rewards, and trades off freely with beta. `bounds` overrides this.
    """

    def search_range(self, trials: Trials) -> tuple[float, float]:
        return self.low or min(trials.lowest_rate, self.high / 2), self.high


@dataclass(frozen=True)
class Temperature(Parameter):
    """A parameter that divides its predictor: the larger it is, the more random the choices."""

    name: str = "beta"
    low: float = 1e-6
    high: float = np.inf
    default: float = 0.2
    in_reward_units: bool = True

    def to_weight(self, value: Any) -> Any:
        return 1 / value

    def from_weight(self, weight: float) -> float:
        return 1 / weight if weight else np.inf


@dataclass(frozen=True)
class Lapse(Parameter):
    """The share of random choices, for a predictor that is 1 or -1 toward the rule's choice."""

    name: str = "lapse"
    low: float = 0.0
    high: float = 1.0
    default: float = 0.1

    def to_weight(self, value: Any) -> Any:
        return np.minimum(np.log((2 - value) / np.maximum(value, 1e-30)), MAX_LOGIT)

    def from_weight(self, weight: float) -> float:
        return 0.0 if weight >= MAX_LOGIT else float(2 / (1 + np.exp(weight)))


class Model:
    """A choice rule. Write `start`, `update` and `predictors` with numpy's elementwise operations.

    The logit of choosing the first option is the sum of the predictors, each multiplied by the
    parameter of the same name. The other parameters shape the memory or the predictors.
    Your model is tried on a few trials before its first use, and refused if its parts disagree.

    Attributes:
        name: The name in results.
        parameters: Its parameters.
        needs: "totals" if each option's responses and rewards so far are enough to follow the
            rule, or "order" if it needs the outcomes in their order.
        uses_reward: False for a rule that never looks at reward.
        terms: Models whose logits are added to this one's, as the rule was published.
        linear: A fast path. True if `update` gives each entry of the memory as a x + b, where x
            is that entry's old value, a is 0 or more, and neither a nor b depends on the memory.
        reach: A fast path. The number of latest trials that settle the whole memory, if any does.
    """

    name: str = "model"
    parameters: tuple[Parameter, ...] = ()
    needs: Literal["totals", "order"] = "order"
    uses_reward: bool = True
    terms: tuple["Model", ...] = ()
    linear: bool = False
    reach: int | None = None

    def start(self, p: Values) -> Values:
        """What the subject remembers as a session begins.

        Args:
            p: The parameters by name.

        Returns:
            The memory, which holds a number for each name.
        """
        return {}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        """What it remembers after one more outcome. Do not change `memory` in place.

        Args:
            p: The parameters by name.
            memory: The memory before the trial.
            first: 1 if the first option was chosen, and 0 if the second was.
            reward: The amount earned.

        Returns:
            The new memory, with the names that `start` gave.
        """
        return {}

    def predictors(self, p: Values, memory: Values) -> Values:
        """What speaks for the first option on this trial.

        Args:
            p: The parameters by name.
            memory: The memory before the trial. It also holds "first_named": 1 if this trial
                names the first option first, -1 if the second, and 0 if that is not known.

        Returns:
            A predictor under the name of each parameter that weights one.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predictors()")

    def fast_fit(self, trials: Trials) -> dict[str, float] | None:
        """A fast path: the best parameters of the model alone, found by a search of its own.

        Args:
            trials: The answered trials, session by session. Its arrays `first`, `reward` and
                `session` have an entry for each, and `scored` indexes the free choices.

        Returns:
            Every free parameter by name, or None to leave it to the general search.
        """
        return None

    def __repr__(self) -> str:
        return f"<model {self.name}: {', '.join(each.name for each in self.parameters)}>"
