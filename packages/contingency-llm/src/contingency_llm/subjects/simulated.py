"""The simulated subject: the policy-compression learner."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from contingency_matching import MatchingError, check_learner, choice_probability, update_value

from ..core.protocols import Needs, Query, Scores, Subject
from ..errors import LlmError, translating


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

    def check(self, needs: Needs) -> None:
        super().check(needs)
        later = islice((query for query in needs.queries() if query.number), 1)
        for query in later:
            rewards = needs.paradigm.feedback or query.past[0].outcome.reinforced is not None
            if not rewards or needs.paradigm.policy.n_visible == 0:
                raise LlmError(f"{self.name} learns from rewards or feedback, and would see none")

    def respond(self, queries: Sequence[Query]) -> list[Scores]:
        return [self._score(query) for query in queries]

    def _score(self, query: Query) -> Scores:
        first, n_learned, values = query.memo.get("values", (None, 0, None))
        if first != query.first_visible:
            n_learned, values = query.first_visible, defaultdict(float)
        for seen in query.past[n_learned : query.number]:
            if (response := seen.response) is not None:
                reinforced = seen.outcome.reinforced
                reward = response == seen.trial.answer if reinforced is None else reinforced
                values[response] = update_value(values[response], reward, self.learning_rate)
        query.memo["values"] = query.first_visible, query.number, values

        # Each option's odds against the best one extend the two-option rule to any number.
        offered = [values[option] for option in query.trial.options]
        best, odds = max(offered), []
        for value in offered:
            p = 0.5 if value == best else choice_probability(value - best, self.beta)
            odds.append(p / (1 - p))
        total = sum(odds)
        return Scores([math.log(each / total) if each else -math.inf for each in odds])
