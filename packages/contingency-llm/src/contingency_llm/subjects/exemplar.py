"""The generalized context model (Nosofsky, 1986), with fixed attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.query import Query, Task
from ..core.subject import Scores, Subject
from ..errors import LlmError


@dataclass
class ExemplarLearner(Subject):
    """Chooses by summed similarity to the labelled examples in its context (Nosofsky, 1986).

    Similarity is exp(-c * distance), where distance is the weighted mean difference of features.
    An option's evidence is `criterion` plus the summed similarity of its examples, raised to
    `gamma`. It can record `similarity`, with one value for each example.

    Args:
        c: How steeply similarity falls with distance.
        gamma: How strongly the option with more evidence is preferred. 1 is probability matching.
        guess: The share of trials on which it chooses at random.
        criterion: Evidence that every option has. It must be above 0 where all examples have one
            label, as in the artificial grammar.
        weights: The attention to each feature. The default is equal attention.
        name: In results and folder names.

    Raises:
        LlmError: If a parameter is out of range.
    """

    c: float = 2.0
    gamma: float = 1.0
    guess: float = 0.0
    criterion: float = 0.0
    weights: Sequence[float] | None = None
    name: str = "exemplar"

    abilities = frozenset({"features"})
    learning_modes = ("exemplar",)
    recordings = ("similarity",)
    lookahead = 256
    worth_storing = False

    def __post_init__(self) -> None:
        weights = [1.0] if self.weights is None else list(self.weights)
        numbers = (self.c, self.gamma, self.guess, self.criterion, *weights)
        if not all(0 <= number < math.inf for number in numbers) or self.guess > 1:
            raise LlmError("the exemplar learner's parameters are 0 or more, and guess at most 1")
        if not (self.gamma and sum(weights)):
            raise LlmError("gamma and the sum of the weights must be above 0")

    def settings(self) -> dict[str, Any]:
        return {"kind": "exemplar", **vars(self)}

    def check(self, task: Task) -> None:
        super().check(task)
        labels: set[str | None] = set()
        sizes = set() if self.weights is None else {len(self.weights)}
        for query in task.queries():
            for seen in query.history[-1:] if query.number else query.observations:
                labels.add(seen.label)
                sizes.add(len(seen.trial.stimulus.features or ()))
            sizes.add(len(query.trial.stimulus.features or ()))
        if len(sizes) > 1:
            raise LlmError(f"features and weights must all have one length, not {sorted(sizes)}")
        if len(labels) == 1 and not self.criterion:
            raise LlmError(
                f"every example is labelled {labels.pop()!r}, which {self.name} would then always "
                "answer; set criterion above 0 (1 is usual)"
            )

    def respond(self, queries: Sequence[Query]) -> list[Scores]:
        return [self._score(query) for query in queries]

    def _score(self, query: Query) -> Scores:
        item, examples = np.array(query.trial.stimulus.features), query.observations
        features = [seen.trial.stimulus.features for seen in examples]
        stored = np.array(features).reshape(-1, len(item))
        weights = np.ones(len(item)) if self.weights is None else np.array(self.weights)
        log_similarity = -self.c * np.abs(stored - item) @ weights / weights.sum()
        labels = np.array([seen.label for seen in examples], dtype=object)
        floor = math.log(self.criterion) if self.criterion else -math.inf
        evidence = self.gamma * np.array(
            [
                np.logaddexp.reduce(log_similarity[labels == option], initial=floor)
                for option in query.trial.options
            ]
        )
        if np.isneginf(evidence).all():
            evidence[:] = 0
        with np.errstate(divide="ignore"):
            scores = np.logaddexp(
                np.log(1 - self.guess) + evidence - np.logaddexp.reduce(evidence),
                np.log(self.guess / len(evidence)),
            )
        recordings = {"similarity": np.exp(log_similarity)} if query.task.record else None
        return Scores(scores.tolist(), recordings=recordings)
