"""The simulated subject: the policy-compression learner, or any other choice rule."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

import contingency_matching as matching
from contingency_matching import MatchingError, check_learner, choice_probability, update_value

from ..core.query import Query, Task
from ..core.subject import Scores, Subject
from ..errors import LlmError, translating


@dataclass
class _Learned:
    """What has been learned from a chain's trials, from `first` up to `n_learned`."""

    first: int | None = None
    n_learned: int = 0
    by_option: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    agent: matching.Agent | None = None


@dataclass
class _Sides:
    """A run's two options, in the order of its very first trial."""

    options: Sequence[str] = ()


class MockLLMClient(Subject):
    """Learns each option's value from its own rewards, and chooses by softmax at `beta`.

    Args:
        beta: The temperature. The default is 0.2.
        learning_rate: The default is 0.1.
        name: In results.
        rule: Follow this `contingency_matching.Model`, or the one of this name, instead. It then
            needs two options that stay the same.
        **parameters: The rule's other parameters. Naming one of a term adds that term: `bias`,
            `order_bias` or `perseveration`, say.

    Raises:
        LlmError: If the rule has no such parameter, or a value is out of range.
    """

    abilities = frozenset()
    batch_size = 256
    real = False

    def __init__(
        self,
        beta: float | None = None,
        learning_rate: float | None = None,
        name: str = "simulated",
        *,
        rule: matching.Model | str | None = None,
        **parameters: float,
    ):
        self.name, self._agent = name, None
        self.beta = 0.2 if beta is None else beta
        self.learning_rate = (
            matching.DEFAULT_LEARNING_RATE if learning_rate is None else learning_rate
        )
        with translating(MatchingError):
            if rule is None and not parameters:
                check_learner(self.beta, self.learning_rate)
                return
            given = {"beta": beta, "learning_rate": learning_rate}
            values = {key: value for key, value in given.items() if value is not None} | parameters
            terms = [term for term in matching.TERMS.values() if term.parameters[0].name in values]
            self._agent = matching.Agent(rule or "policy compression", values, terms)
        self._given = values

    def settings(self) -> dict[str, Any]:
        if self._agent:
            return {"kind": "simulated", "rule": self._agent.rule.parts[0].name, **self._given}
        return {"kind": "simulated", "beta": self.beta, "learning_rate": self.learning_rate}

    def check(self, task: Task) -> None:
        super().check(task)
        later = islice((query for query in task.queries() if query.number), 1)
        for query in later:
            rewards = task.feedback or query.past[0].outcome.reinforced is not None
            if not rewards or task.context.n_visible == 0:
                raise LlmError(f"{self.name} learns from rewards or feedback, and would see none")

    def respond(self, queries: Sequence[Query]) -> list[Scores]:
        return [self._score(query) for query in queries]

    def _score(self, query: Query) -> Scores:
        learned = query.state(_Learned)
        if learned.first != query.first_visible:
            learned.first = learned.n_learned = query.first_visible
            learned.by_option.clear()
            learned.agent = copy.copy(self._agent)
        sides = self._sides(query) if learned.agent else ()
        values = learned.by_option
        for seen in query.past[learned.n_learned : query.number]:
            if (response := seen.response) is not None:
                amount = seen.outcome.amount
                reward = response == seen.trial.answer if amount is None else amount
                if learned.agent:
                    learned.agent.update(sides.index(response), float(reward))
                else:
                    values[response] = update_value(values[response], reward, self.learning_rate)
        learned.n_learned = query.number
        if learned.agent:
            named_first = sides.index(query.trial.options[0])
            logit = float(learned.agent.logit(named_first)) * (1 - 2 * named_first)
            return Scores([-float(np.logaddexp(0, side * logit)) for side in (-1, 1)])

        # Each option's odds against the best one extend the two-option rule to any number.
        offered = [values[option] for option in query.trial.options]
        best, odds = max(offered), []
        for value in offered:
            p = 0.5 if value == best else choice_probability(value - best, self.beta)
            odds.append(p / (1 - p))
        total = sum(odds)
        return Scores([math.log(each / total) if each else -math.inf for each in odds])

    def _sides(self, query: Query) -> Sequence[str]:
        sides = query.task.state(_Sides)
        sides.options = sides.options or next(query.task.queries()).trial.options
        if len(sides.options) != 2 or set(sides.options) != set(query.trial.options):
            raise LlmError(f"the rule of {self.name} needs the same two options on every trial")
        return sides.options
