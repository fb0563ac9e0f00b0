"""The simulated subject: the policy-compression learner."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from contingency_matching import MatchingError, check_learner, choice_probability, update_value

from ..core.query import Query, Task
from ..core.subject import Scores, Subject
from ..errors import LlmError, translating


@dataclass
class _Values:
    """What has been learned from a chain's trials, from `first` up to `n_learned`."""

    first: int | None = None
    n_learned: int = 0
    by_option: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class MockLLMClient(Subject):
    """Learns each option's value from its own rewards, and chooses by softmax at `beta`."""

    abilities = frozenset()
    batch_size = 256
    real = False

    def __init__(self, beta: float = 0.2, learning_rate: float = 0.1, name: str = "simulated"):
        with translating(MatchingError):
            check_learner(beta, learning_rate)
        self.beta, self.learning_rate, self.name = beta, learning_rate, name

    def settings(self) -> dict[str, Any]:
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
        learned = query.state(_Values)
        values = learned.by_option
        if learned.first != query.first_visible:
            learned.first = learned.n_learned = query.first_visible
            values.clear()
        for seen in query.past[learned.n_learned : query.number]:
            if (response := seen.response) is not None:
                amount = seen.outcome.amount
                reward = response == seen.trial.answer if amount is None else amount
                values[response] = update_value(values[response], reward, self.learning_rate)
        learned.n_learned = query.number

        # Each option's odds against the best one extend the two-option rule to any number.
        offered = [values[option] for option in query.trial.options]
        best, odds = max(offered), []
        for value in offered:
            p = 0.5 if value == best else choice_probability(value - best, self.beta)
            odds.append(p / (1 - p))
        total = sum(odds)
        return Scores([math.log(each / total) if each else -math.inf for each in odds])
