"""Does the reference learner describe the choices better than simpler accounts do?"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval
from ..result import Block, Result, show
from . import logistic
from .history import History
from .reference import LearnerFit, fit_history

LEARNER = "policy compression"
PERSEVERATING = "policy compression + perseveration"
TRACE_RATES = np.array([0.02, 0.06, 0.15, 0.3, 0.6, 1.0])
# A lead in BIC that counts as a clearly better fit.
CLEAR_LEAD = 2.0


@dataclass(frozen=True)
class ModelScore(Result):
    name: str
    uses_reward: bool
    n_parameters: int
    log_likelihood: float
    bic: float
    delta_bic: float = 0.0


@dataclass(frozen=True)
class LearnerComparison(Result):
    """`models` run from best to worst. `beta` is the learner's, unless `reason` withholds it."""

    models: tuple[ModelScore, ...]
    best: str | None
    learner: LearnerFit
    with_perseveration: LearnerFit | None
    reason: str | None
    reward_blind: bool = False
    beta: float | None = None
    beta_ci: Interval | None = None

    @property
    def cautions(self) -> list[str]:
        """What a reader of this beta should know."""
        if self.reason:
            return [f"no estimated beta: {self.reason}"]
        found = []
        behind = next(model.delta_bic for model in self.models if model.name == LEARNER)
        if behind > CLEAR_LEAD:
            found.append(
                f"{self.best} fits better than the learner that beta describes "
                f"(by {behind:.1f} in BIC)"
            )
        if self.learner.learning_rate_at_bound:
            found.append("the learning rate is at the edge of its range, and beta depends on it")
        return found

    def blocks(self) -> list[Block]:
        table = [["model", "uses reward", "parameters", "log L", "BIC - best"]]
        for model in self.models:
            scores = show(model.log_likelihood, digits=2), show(model.delta_bic, digits=1)
            uses = "yes" if model.uses_reward else "no"
            table.append([model.name, uses, str(model.n_parameters), *scores])
        blocks: list[Block] = [table]
        for name, fit in ((LEARNER, self.learner), (PERSEVERATING, self.with_perseveration)):
            blocks += [f"{name}: {fit.estimates}"] if fit else []
        return blocks


def _best_of(candidates: Floats, others: list[Floats]) -> float:
    """The log likelihood of the candidate predictor that fits best beside the others."""
    heights: list[float] = []
    for batch in logistic.batches(*candidates.shape):
        predictors = np.stack(np.broadcast_arrays(candidates[batch], *others), axis=1)
        heights += logistic.maximize(predictors, tolerance=1e-4).log_likelihood.tolist()
    return max(heights)


def compare_learners(
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
    perseveration: bool = False,
) -> LearnerComparison:
    """Rank the learner of `fit_learner`, which takes the same arguments, by BIC.

    Its rivals are a fixed bias, choice history alone, win-stay lose-shift and a learner that
    uses only totals. `perseveration` adds the learner with a choice-history term; `bias` gives
    every model a side bias.
    """
    history = History(choices, rewards, sessions)
    learner = fit_history(history, initial_value, bias)
    if not history.n:
        return LearnerComparison((), None, learner, None, learner.reason)

    def score(name: str, uses_reward: bool, n_parameters: int, height: float) -> ModelScore:
        n_parameters += bias
        bic = n_parameters * math.log(history.n) - 2 * height
        return ModelScore(name, uses_reward, n_parameters, height, bic)

    side = [history.sign] if bias else []
    responses, earned = history.totals
    share = (responses[0] - responses[1]) / np.maximum(responses[0] + responses[1], 1)
    odds = np.log((responses[0] + 1) / (responses[1] + 1))
    habits = np.vstack([history.choice_traces(TRACE_RATES), share, odds])
    payoff = np.subtract(*((earned + 0.5) / (responses + 1)))
    income = np.log((earned[0] + 1) / (earned[1] + 1))
    learners = [score(LEARNER, True, 2, learner.log_likelihood)]
    perseverating = None
    if perseveration:
        perseverating = fit_history(history, initial_value, bias, habits)
        learners.append(score(PERSEVERATING, True, 4, perseverating.log_likelihood))
    blind = [
        score("fixed bias", False, 1 - bias, _best_of(history.sign[None], [])),
        score("choice history", False, 2, _best_of(habits, side)),
    ]
    rivals = [
        score("win-stay lose-shift", True, 1, _best_of(history.win_stay()[None], side)),
        score("totals only", True, 2, _best_of(payoff[None], [income, *side])),
    ]

    ranked = sorted(blind + learners + rivals, key=lambda model: model.bic)
    models = tuple(replace(model, delta_bic=model.bic - ranked[0].bic) for model in ranked)
    best, best_blind = models[0].name, min(blind, key=lambda model: model.bic)
    lead = min(model.bic for model in learners) - best_blind.bic
    if lead <= CLEAR_LEAD:
        return LearnerComparison(
            models,
            best,
            learner,
            perseverating,
            learner.reason,
            False,
            learner.beta,
            learner.beta_ci,
        )
    reason = f"{best_blind.name}, which ignores reward, fits better (by {lead:.1f} in BIC)"
    # No beta is left in the result for a reader to pick up by mistake.
    learner = replace(learner, beta=None, beta_ci=None, inverse_temperature=None, reason=reason)
    return LearnerComparison(models, best, learner, None, reason, reward_blind=True)
