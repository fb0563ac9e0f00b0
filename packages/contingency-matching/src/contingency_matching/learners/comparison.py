"""Rank the models on one data set, beside rivals that ignore reward."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from ..arrays import Interval
from ..errors import MatchingError
from ..result import INTERNAL, Block, Result, short_list, show
from .catalog import LEARNER, MODELS, Rule, assemble, find_model
from .fit import ModelFit, show_parameter
from .model import Model
from .profile import MAX_INVERSE_TEMPERATURE
from .reference import NO_NOISE, NO_VALUES, LearnerFit, fit_reference
from .terms import COIN, HABITS, ORDER, SIDE
from .trials import Trials

PERSEVERATING = "policy compression + perseveration"
# A lead in BIC that counts as a clearly better fit.
CLEAR_LEAD = 2.0


@dataclass(frozen=True)
class ModelScore(Result):
    """One model's place in a ranking.

    Attributes:
        name: The model's name.
        uses_reward: False for a rival that never looks at reward.
        n_parameters: How many parameters were free.
        log_likelihood: Of the scored trials, in natural logarithms.
        bic: The Bayesian information criterion. Less is better.
        delta_bic: How far its BIC is behind the best model's.
        parameters: The estimates, by name.
        fit: The whole fit, with its intervals.
    """

    name: str
    uses_reward: bool
    n_parameters: int
    log_likelihood: float
    bic: float
    delta_bic: float
    parameters: dict[str, float]
    fit: ModelFit = field(repr=False, compare=False, metadata=INTERNAL)


@dataclass(frozen=True)
class LearnerComparison(Result):
    """A ranking of models, and the reference learner's own estimates.

    Attributes:
        models: From best to worst by BIC.
        best: The best one's name. Its estimates are in `models[0].fit`.
        learner: The reference learner's estimates, whichever model is best.
        with_perseveration: Those of the reference learner with a habit, if that was asked for.
        reason: Why there is no `beta`.
        reward_blind: Whether a rule that ignores reward clearly beats every one that uses it.
        beta: The reference learner's temperature.
        beta_ci: Its 95% interval.
    """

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
        """What a reader of the reference learner's beta should know."""
        if self.reason:
            return [f"{LEARNER.name} has no beta: {self.reason}"]
        cautions = []
        behind = next(model.delta_bic for model in self.models if model.name == LEARNER.name)
        if behind > CLEAR_LEAD:
            cautions.append(
                f"{self.best} fits better than {LEARNER.name} (by {behind:.1f} in BIC), "
                "so report its parameters"
            )
        if self.learner.learning_rate_at_bound:
            cautions.append("the learning rate is at the edge of its range, and beta depends on it")
        return cautions

    def blocks(self) -> list[Block]:
        table = [["model", "uses reward", "parameters", "log L", "BIC - best"]]
        for model in self.models:
            scores = show(model.log_likelihood, digits=2), show(model.delta_bic, digits=1)
            uses = "yes" if model.uses_reward else "no"
            table.append([model.name, uses, str(model.n_parameters), *scores])
        blocks: list[Block] = [table]
        if self.models and self.best not in (LEARNER.name, PERSEVERATING):
            best = self.models[0].fit
            estimates = (
                f"{k} {show_parameter(v, best.intervals[k])}" for k, v in best.parameters.items()
            )
            blocks.append(f"{self.best} (best): {', '.join(estimates)}")
        for name, fit in ((LEARNER.name, self.learner), (PERSEVERATING, self.with_perseveration)):
            if fit:
                blocks.append(f"{name}: {fit.estimates}")
        return blocks


def _as_learner(fit: ModelFit) -> LearnerFit:
    """A fit of the reference learner with terms or constraints, in the fields of a plain one."""
    trials, values = fit.likelihood.trials, fit.parameters | fit.fixed
    known = LearnerFit(trials.n, trials.n_missed, fit.log_likelihood, values["initial_value"])
    interval = fit.intervals.get("beta")
    if interval and math.isinf(interval[1]):
        return replace(known, reason=NO_VALUES)
    known = replace(
        known,
        learning_rate=values["learning_rate"],
        learning_rate_at_bound="learning_rate" in fit.at_bound,
    )
    if interval and interval[0] <= trials.reward_unit / MAX_INVERSE_TEMPERATURE:
        return replace(known, reason=NO_NOISE)
    return replace(
        known,
        beta=values["beta"],
        beta_ci=interval,
        inverse_temperature=fit.inverse_temperature,
        bias_logit=values.get("bias"),
    )


def _constrain(
    rules: list[Rule], fixed: Mapping[str, float], bounds: Mapping[str, Interval]
) -> list[Rule]:
    """Apply each constraint to every rule that has its parameter."""
    known = {name for rule in rules for name in rule.by_name}
    if unknown := [name for name in (*fixed, *bounds) if name not in known]:
        names = short_list(sorted(known), 40)
        raise MatchingError(f"no model here has the parameter {unknown[0]!r}; they have {names}")
    return [
        rule.constrained(
            {name: value for name, value in fixed.items() if name in rule.by_name},
            {name: ends for name, ends in bounds.items() if name in rule.by_name},
        )
        for rule in rules
    ]


def _rules(
    models: Sequence[Model | str], bias: bool, perseveration: bool, order: bool
) -> list[Rule]:
    """The reference learner, the models and the blind rivals, each under its name in the table."""
    side = [SIDE] if bias else []
    asked = [models] if isinstance(models, str | Model) else list(models or MODELS.values())
    by_name: dict[str, Model] = {}
    for model in map(find_model, [LEARNER, *asked]):
        if by_name.setdefault(model.name, model) is not model:
            raise MatchingError("two of the models have the same name; give each its own")
    named = [(name, assemble(model, side)) for name, model in by_name.items()]
    if perseveration:
        named += [(PERSEVERATING, assemble(LEARNER, [habit, *side])) for habit in HABITS]
    named.append(("fixed bias", assemble(SIDE)))
    if not bias:
        named.append((COIN.name, assemble(COIN)))
    named += [("choice history", assemble(habit, side)) for habit in HABITS]
    return [replace(rule.plus(ORDER) if order else rule, name=name) for name, rule in named]


def _ranked(rules: list[Rule], trials: Trials) -> dict[str, ModelScore]:
    """Best first. Of the forms of a habit, which share a name, the best stands for all."""
    fits = sorted((ModelFit(rule, trials) for rule in rules), key=lambda fit: fit.bic)
    scores = {}
    for fit in fits:
        if fit.name not in scores:
            scores[fit.name] = ModelScore(
                name=fit.name,
                uses_reward=fit.rule.uses_reward,
                n_parameters=fit.n_parameters,
                log_likelihood=fit.log_likelihood,
                bic=fit.bic,
                delta_bic=fit.bic - fits[0].bic,
                parameters=fit.parameters,
                fit=fit,
            )
    return scores


def compare_learners(
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    forced: ArrayLike | None = None,
    named_first: ArrayLike | None = None,
    models: Sequence[Model | str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Interval] | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
    perseveration: bool = False,
) -> LearnerComparison:
    """Rank models by BIC. The reference learner and the reward-blind rivals always take part.

    Each model is fitted as you ask for it, and scored by plain BIC. The verdict of
    `analyze_choices` instead chooses each rule's terms itself, so the two can rank differently.

    Args:
        choices: 0, 1 or MISSED, as (trials,) or (sessions, trials).
        rewards: The amount that each choice earned.
        sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
        forced: True for a trial that teaches the models but was no free choice.
        named_first: The option, 0 or 1, that each trial named first. With it, every model in the
            ranking gets the "order" term.
        models: Models or their names. The default is all of `MODELS`.
        fixed: Parameters to hold, in every model that has them.
        bounds: Parameters to keep within (low, high), in every model that has them.
        bias: Whether every model gets a side bias.
        initial_value: Where the learners' values start in each session.
        perseveration: Whether to add the reference learner with a habit.

    Returns:
        The ranking, and the reference learner's beta unless the choices are blind to reward.

    Raises:
        MatchingError: If a name or value is unknown or out of range, or the arrays are coded
            otherwise.
    """
    trials = Trials(choices, rewards, sessions, forced=forced, named_first=named_first)
    learner = fit_reference(trials, initial_value, bias)
    rules = _rules(models, bias, perseveration, order=named_first is not None)
    fixed, bounds = dict(fixed or {}), dict(bounds or {})
    constrained = any(name in rules[0].by_name for name in (*fixed, *bounds))
    if initial_value:
        fixed["initial_value"] = initial_value
    rules = _constrain([rule.in_units(trials.reward_unit) for rule in rules], fixed, bounds)
    if not trials.n:
        return LearnerComparison((), None, learner, None, learner.reason)

    scores = _ranked(rules, trials)
    ranked, best = tuple(scores.values()), next(iter(scores))
    if constrained or named_first is not None:
        learner = _as_learner(scores[LEARNER.name].fit)
    blind_lead = min(model.delta_bic for model in ranked if model.uses_reward)
    rival_bic = min(scores["fixed bias"].bic, scores["choice history"].bic)
    learner_bic = min(model.bic for model in ranked if model.name in (LEARNER.name, PERSEVERATING))
    if blind_lead > CLEAR_LEAD:
        reason = f"{best}, which ignores reward, fits better (by {blind_lead:.1f} in BIC)"
    elif learner_bic - rival_bic > CLEAR_LEAD:
        reason = f"it does not describe these choices, and {best} fits best"
    else:
        habit = _as_learner(scores[PERSEVERATING].fit) if perseveration else None
        return LearnerComparison(
            ranked, best, learner, habit, learner.reason, beta=learner.beta, beta_ci=learner.beta_ci
        )
    # No beta is left in the result for a reader to pick up by mistake.
    learner = replace(learner, beta=None, beta_ci=None, inverse_temperature=None, reason=reason)
    return LearnerComparison(ranked, best, learner, None, reason, blind_lead > CLEAR_LEAD)
