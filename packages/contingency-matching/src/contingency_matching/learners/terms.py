"""Rules that ignore reward. Each stands alone as a rival, or adds its logit to another rule."""

from typing import Any

import numpy as np

from .model import MAX_LOGIT, Model, Parameter, Values
from .rules import update_value
from .totals import Totals


def _logit(name: str) -> Parameter:
    return Parameter(name, -MAX_LOGIT, MAX_LOGIT)


class Coin(Model):
    """Chooses at random."""

    name = "coin"
    needs = "totals"
    uses_reward = False

    def predictors(self, p: Values, memory: Values) -> Values:
        return {}


class Side(Model):
    """A constant logit for the first option."""

    name = "side"
    parameters = (_logit("bias"),)
    needs = "totals"
    uses_reward = False

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"bias": 1.0}


class OrderOfMention(Model):
    """A constant logit for the option that is named first."""

    name = "order"
    parameters = (_logit("order_bias"),)
    needs = "totals"
    uses_reward = False

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"order_bias": memory["first_named"]}


class Perseveration(Model):
    """A habit: a logit for the running average of the earlier choices (a choice kernel)."""

    name = "perseveration"
    parameters = (_logit("perseveration"), Parameter("perseveration_rate", 0.01, 1, 0.3))
    uses_reward = False
    linear = True

    def start(self, p: Values) -> Values:
        return {"choice_trace": 0.0}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        rate = p["perseveration_rate"]
        return {"choice_trace": update_value(memory["choice_trace"], 2 * first - 1, rate)}

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"perseveration": memory["choice_trace"]}


class LastChoice(Model):
    """A habit: a logit for repeating the last choice."""

    name = "last choice"
    parameters = (_logit("last_choice"),)
    uses_reward = False
    reach = 1

    def start(self, p: Values) -> Values:
        return {"last_choice": 0.0}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        return {"last_choice": 2 * first - 1}

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"last_choice": memory["last_choice"]}


class ChoiceShare(Totals):
    """A habit that needs only the totals: a logit for the difference in the shares of responses."""

    name = "choice share"
    parameters = (_logit("choice_share"),)
    uses_reward = False

    def predictors(self, p: Values, memory: Values) -> Values:
        first, second = memory["responses_1"], memory["responses_2"]
        return {"choice_share": (first - second) / (first + second + 1)}


class ChoiceOdds(Totals):
    """A habit that needs only the totals: the ratio of responses so far, raised to a power."""

    name = "choice odds"
    parameters = (_logit("choice_odds"),)
    uses_reward = False

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"choice_odds": np.log((memory["responses_1"] + 1) / (memory["responses_2"] + 1))}


COIN, SIDE, ORDER = Coin(), Side(), OrderOfMention()
PERSEVERATION, LAST_CHOICE = Perseveration(), LastChoice()
HABITS = (PERSEVERATION, ChoiceShare(), ChoiceOdds())
