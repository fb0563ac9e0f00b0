"""A learner that keeps a posterior over the paradigm's hypotheses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.query import Query, Task
from ..core.shaping import sample
from ..core.subject import Scores, Subject
from ..core.trials import Trial
from ..errors import LlmError


class _Space:
    """One run's hypotheses."""

    log_prior: NDArray[np.float64]
    noise: float
    # Each hypothesis's label, by an item's features.
    labels: dict[Sequence[float] | None, NDArray[np.str_]]


class _Belief:
    """What has been learned from a chain's trials, from `first` up to `n_learned`."""

    first: int | None = None
    n_learned = 0
    log_weights: NDArray[np.float64] = np.zeros(0)


@dataclass
class BayesianLearner(Subject):
    """Scores an option by the posterior mass of the hypotheses that give the item that label.

    The paradigm's `hypotheses()` supply the space. For the artificial grammar that is its 120
    permutations of letters, with noise 0.2. For category learning it is all 256 labellings of the
    objects. The learner is thus handed the answer's form, so it is a ceiling and not a model of
    people. It can record `posterior`, with one value for each hypothesis.

    Args:
        decision: "sample" answers by one drawn hypothesis for each context, and "map" by the best
            one. "average" draws each response from the options' posterior mass.
        prior: A weight for each hypothesis, or a name that the paradigm offers. In category
            learning, "complexity" keeps the 70 labellings of the six types. The default is flat.
        name: In results and folder names.

    Raises:
        LlmError: If `decision` is none of those.
    """

    decision: str = "sample"
    prior: Sequence[float] | str | None = None
    name: str = "bayesian"

    abilities = frozenset({"features"})
    learning_modes = ("posterior",)
    recordings = ("posterior",)
    lookahead = 256
    worth_storing = False

    def __post_init__(self) -> None:
        if self.decision not in ("sample", "map", "average"):
            raise LlmError(f"decision is 'sample', 'map' or 'average', not {self.decision!r}")

    def settings(self) -> dict[str, Any]:
        return {"kind": "bayesian", **vars(self)}

    def check(self, task: Task) -> None:
        super().check(task)
        if self.decision != "average" and task.shaping.changed():
            raise LlmError(f"temperature, top_k and top_p need decision='average' on {self.name}")
        if (space := task.hypotheses()) is None:
            raise LlmError(f"{self.name} needs hypotheses, and {task.name} supplies none")
        prior = np.ones(len(space.labels)) if self.prior is None else self.prior
        if isinstance(prior, str):
            if prior not in (space.priors or {}):
                raise LlmError(f"{task.name} offers no prior named {prior!r}")
            prior = (space.priors or {})[prior]
        weights = np.asarray(prior, dtype=float)
        if weights.shape != (len(space.labels),) or not (weights >= 0).all() or not weights.any():
            raise LlmError(f"the prior needs {len(space.labels)} weights of 0 or more")
        known = task.state(_Space)
        with np.errstate(divide="ignore"):
            known.log_prior = np.log(weights)
        known.noise = space.noise
        columns = zip(map(tuple, space.items), np.asarray(space.labels).T, strict=True)
        known.labels = dict(columns)
        for query in task.queries():
            self._labels(query, query.trial)

    def _labels(self, query: Query, trial: Trial) -> Any:
        """The label that each hypothesis gives the trial's item."""
        try:
            return query.task.state(_Space).labels[trial.stimulus.features]
        except KeyError:
            raise LlmError(f"the hypotheses do not cover the item {trial.item!r}") from None

    def respond(self, queries: Sequence[Query]) -> list[Scores]:
        with np.errstate(divide="ignore"):
            return [self._score(query) for query in queries]

    def _log_posterior(self, query: Query) -> NDArray[np.float64]:
        """Only the newest trials are added, unless the visible history has another start."""
        space, learned = query.task.state(_Space), query.state(_Belief)
        options, noise = query.trial.options, space.noise
        agrees, disagrees = np.log([1 - noise, noise / (len(options) - 1)])
        belief, news = learned.log_weights, query.past[learned.n_learned : query.number]
        if learned.first != query.first_visible:
            belief, news = space.log_prior, query.observations
        for seen in news:
            fits = self._labels(query, seen.trial) == seen.label
            belief = belief + np.where(fits, agrees, disagrees)
        if np.isneginf(belief).all():
            raise LlmError("the labels seen so far rule out every hypothesis")
        learned.first, learned.n_learned = query.first_visible, query.number
        learned.log_weights = belief
        return np.subtract(belief, np.logaddexp.reduce(belief))

    def _score(self, query: Query) -> Scores:
        posterior, options = self._log_posterior(query), query.trial.options
        labels, decided = self._labels(query, query.trial), None
        scores = [float(np.logaddexp.reduce(posterior[labels == option])) for option in options]
        if self.decision != "average":
            # Keyed by the context, so that trials which share one follow one hypothesis.
            uniform = query.draws.uniform("hypothesis", query.number if query.history else -1)
            if self.decision == "map":
                best = np.flatnonzero(posterior >= posterior.max() - 1e-9)
                decided = str(labels[best[int(uniform * len(best))]])
            else:
                decided = str(labels[sample(posterior.tolist(), uniform)])
        recordings = {"posterior": np.exp(posterior)} if query.task.record else None
        return Scores(scores, decided, recordings=recordings)
