"""Rules that need only each option's responses and rewards so far."""

from typing import Any

import numpy as np

from .model import Lapse, Model, Parameter, Temperature, Values

# A payoff counts some imagined presses, which paid so much each. With nearly none it is plain
# r / n, and `prior_payoff` is then the payoff of an option that has not been tried.
PRIOR = (
    Parameter("prior_trials", 1e-6, 100, 1.0, fixed=True),
    Parameter("prior_payoff", 0, 1e6, 0.5, fixed=True, in_reward_units=True),
)
# With both of these at 0, a greedy rule tosses a coin on a tie.
TIES = (
    Parameter("ties_to_first", 0, 1, fixed=True),
    Parameter("ties_to_first_named", 0, 1, fixed=True),
)


class Totals(Model):
    """The memory that this family shares."""

    needs = "totals"
    linear = True

    def start(self, p: Values) -> Values:
        return {"responses_1": 0.0, "responses_2": 0.0, "rewards_1": 0.0, "rewards_2": 0.0}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        return {
            "responses_1": memory["responses_1"] + first,
            "responses_2": memory["responses_2"] + (1 - first),
            "rewards_1": memory["rewards_1"] + first * reward,
            "rewards_2": memory["rewards_2"] + (1 - first) * reward,
        }


def _payoffs(p: Values, memory: Values) -> tuple[Any, Any]:
    prior = p["prior_trials"]
    first = (memory["rewards_1"] + prior * p["prior_payoff"]) / (memory["responses_1"] + prior)
    second = (memory["rewards_2"] + prior * p["prior_payoff"]) / (memory["responses_2"] + prior)
    return first, second


def _better(p: Values, memory: Values, first: Any, second: Any) -> Any:
    # Neither rounding nor a vanishing prior may break a tie.
    tied = np.abs(first - second) <= 1e-5 * (first + second + p.get("prior_payoff", 0))
    on_a_tie = p["ties_to_first"] + p["ties_to_first_named"] * memory["first_named"]
    return np.where(tied, on_a_tie, np.sign(first - second))


class SoftmaxOnPayoff(Totals):
    """Softmax on each option's reward per response."""

    name = "softmax on payoff"
    parameters = (Temperature(), *PRIOR)

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"beta": np.subtract(*_payoffs(p, memory))}


class PayoffWithBonus(Totals):
    """Softmax on payoff, plus a logit for the option that has been tried less."""

    name = "payoff with a bonus"
    parameters = (
        Temperature(),
        Parameter("bonus", 0, np.inf, 2.0),
        *PRIOR,
        # At 1 the bonus grows with the log of the trials so far, as an upper confidence bound does.
        Parameter("bonus_growth", 0, 1, 0.0, fixed=True),
    )

    def predictors(self, p: Values, memory: Values) -> Values:
        first, second = memory["responses_1"], memory["responses_2"]
        growth = np.log(first + second + 2) ** (p["bonus_growth"] / 2)
        bonus = growth * ((first + 1) ** -0.5 - (second + 1) ** -0.5)
        return {"beta": np.subtract(*_payoffs(p, memory)), "bonus": bonus}


class MatchingToIncome(Totals):
    """The odds of a choice are the ratio of the rewards so far, raised to a power."""

    name = "matching to income"
    parameters = (
        Parameter("exponent", -np.inf, np.inf, 1.0),
        Parameter("prior_income", 1e-6, 1e6, 1.0, fixed=True, in_reward_units=True),
    )

    def predictors(self, p: Values, memory: Values) -> Values:
        prior = p["prior_income"]
        return {"exponent": np.log((memory["rewards_1"] + prior) / (memory["rewards_2"] + prior))}


class GreedyOnPayoff(Totals):
    """Takes the higher reward per response, except on lapses."""

    name = "greedy on payoff"
    parameters = (Lapse(), *PRIOR, *TIES)

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"lapse": _better(p, memory, *_payoffs(p, memory))}


class GreedyOnIncome(Totals):
    """Takes the option that has paid more in all, except on lapses."""

    name = "greedy on income"
    parameters = (Lapse(), *TIES)

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"lapse": _better(p, memory, memory["rewards_1"], memory["rewards_2"])}
