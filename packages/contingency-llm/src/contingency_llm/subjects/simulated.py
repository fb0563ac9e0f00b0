"""The simulated subject: the policy-compression learner, or any other choice rule."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import contingency_matching as matching
from contingency_matching import MatchingError, check_learner, update_value

from ..core.query import Query, Task
from ..core.shaping import normalise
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

    This is the reference learner of `contingency_matching`, extended to any number of options.

    Args:
        beta: The temperature: the larger it is, the more random the choices. The default is 0.2.
        learning_rate: The share of the way that the chosen value moves toward each reward. The
            default is 0.1.
        name: What to call it in results.
        rule: Follow this `contingency_matching.Model`, or the one of this name, instead. It then
            needs two options that stay the same.
        **parameters: The rule's other parameters. Naming one of a term adds that term: `bias`,
            `order_bias` or `perseveration`, say.

    Raises:
        LlmError: If the rule has no such parameter, or a value is out of range.
    """

    abilities = frozenset()
    batch_size = 256
    worth_storing = False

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
        # Only the rule's name is stored, which is enough only for a rule of the catalog.
        if isinstance(rule, matching.Model):
            self.runs_own_code = rule is not matching.MODELS.get(rule.name)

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
        if learned.first != query.first_visible:  # A new session, or a window that has moved.
            learned.first = learned.n_learned = query.first_visible
            learned.by_option.clear()
            learned.agent = copy.copy(self._agent)
        outcomes = []
        for seen in query.past[learned.n_learned : query.number]:
            if (response := seen.response) is not None:
                amount = seen.outcome.amount
                reward = response == seen.trial.answer if amount is None else amount
                outcomes.append((response, float(reward)))
        learned.n_learned = query.number
        if learned.agent:
            logits = self._logits_by_rule(learned.agent, outcomes, query)
        else:
            values = learned.by_option
            for response, reward in outcomes:
                values[response] = update_value(values[response], reward, self.learning_rate)
            offered = [values[option] for option in query.trial.options]
            best = max(offered)  # Taken off first, so that no beta is too small.
            logits = [(value - best) / self.beta for value in offered]
        return Scores(normalise(logits))

    def _logits_by_rule(
        self, agent: matching.Agent, outcomes: list[tuple[str, float]], query: Query
    ) -> list[float]:
        """A `matching.Model` knows two fixed sides, whichever order a trial names them in."""
        sides = self._sides(query)
        for response, reward in outcomes:
            agent.update(sides.index(response), reward)
        logit = float(agent.logit(named_first=sides.index(query.trial.options[0])))
        return [logit if option == sides[0] else 0.0 for option in query.trial.options]

    def _sides(self, query: Query) -> Sequence[str]:
        sides = query.task.state(_Sides)
        sides.options = sides.options or next(query.task.queries()).trial.options
        if len(sides.options) != 2 or set(sides.options) != set(query.trial.options):
            raise LlmError(f"the rule of {self.name} needs the same two options on every trial")
        return sides.options
