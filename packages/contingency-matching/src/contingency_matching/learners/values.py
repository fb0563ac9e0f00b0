"""Rules that keep a running value for each option, and choose by softmax on the two."""

from typing import Any

import numpy as np

from .model import LearningRate, Model, Parameter, Temperature, Values
from .profile import RateProfile
from .rules import DEFAULT_LEARNING_RATE, update_value
from .terms import LAST_CHOICE, SIDE
from .trials import Trials

LEARNING_RATE = LearningRate("learning_rate", 0, 1, DEFAULT_LEARNING_RATE)
FORGETTING = Parameter("forgetting", 0, 1, 0.2)
INITIAL_VALUE = Parameter("initial_value", 0, 1, 0.0, fixed=True, in_reward_units=True)


class ValueLearner(Model):
    """The chosen value moves toward the reward. With `forgetting`, the other decays toward 0."""

    linear = True

    def rate(self, p: Values, reward: Any) -> Any:
        return p["learning_rate"]

    def start(self, p: Values) -> Values:
        return {"value_1": p["initial_value"], "value_2": p["initial_value"]}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        rate, forgetting = self.rate(p, reward), p.get("forgetting", 0.0)
        return {
            name: update_value(memory[name], reward, rate * chosen)
            * (1 - forgetting * (1 - chosen))
            for name, chosen in (("value_1", first), ("value_2", 1 - first))
        }

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"beta": memory["value_1"] - memory["value_2"]}


class PolicyCompression(ValueLearner):
    """The reference learner of contingency-bench."""

    name = "policy compression"
    parameters = (Temperature(), LEARNING_RATE, INITIAL_VALUE)

    def fast_fit(self, trials: Trials) -> dict[str, float] | None:
        if trials.windowed or trials.sharpness is not None:
            return None
        profile = RateProfile(self, trials, initial=0.0, bias=False)
        weight = float(profile.weights[profile.best, 0]) / trials.reward_unit
        beta = 1 / weight if weight > 0 else np.inf
        return {"beta": beta, "learning_rate": profile.learning_rate}


class Forgetting(ValueLearner):
    """The reference learner, but the value of the option that was not chosen decays."""

    name = "forgetting"
    parameters = (Temperature(), LEARNING_RATE, FORGETTING, INITIAL_VALUE)


class Hattori2019(ValueLearner):
    """Forgetting, with one rate after a reward and another after none, and a side bias."""

    name = "hattori2019"
    parameters = (
        Temperature(),
        LearningRate("learning_rate_rewarded", 0, 1, 0.4),
        Parameter("learning_rate_unrewarded", 0, 1, 0.1),
        FORGETTING,
        INITIAL_VALUE,
    )
    terms = (SIDE,)

    def rate(self, p: Values, reward: Any) -> Any:
        return np.where(reward > 0, p["learning_rate_rewarded"], p["learning_rate_unrewarded"])


class Bari2019(Forgetting):
    """Forgetting, with a weight on the last choice, and a side bias."""

    name = "bari2019"
    terms = (LAST_CHOICE, SIDE)
