"""Rank the models on one data set, beside rivals that ignore reward."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from ..arrays import Interval
from ..errors import MatchingError
from ..result import INTERNAL, Block, Result, show, some
from .catalog import LEARNER, MODELS, Rule, assemble
from .fit import ModelFit, show_parameter
from .model import Model
from .reference import MAX_INVERSE_TEMPERATURE, NO_NOISE, NO_VALUES, LearnerFit, fit_reference
from .terms import COIN, HABITS, ORDER, SIDE
from .trials import Trials

PERSEVERATING = "policy compression + perseveration"
# A lead in BIC that counts as a clearly better fit.
CLEAR_LEAD = 2.0


@dataclass(frozen=True)
class ModelScore(Result):
    """One model's place in a ranking. `delta_bic` is its distance behind the best."""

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
        found = []
        behind = next(model.delta_bic for model in self.models if model.name == LEARNER.name)
        if behind > CLEAR_LEAD:
            found.append(
                f"{self.best} fits better than {LEARNER.name} (by {behind:.1f} in BIC), "
                "so report its parameters"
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
        if self.models and self.best not in (LEARNER.name, PERSEVERATING):
            best = self.models[0].fit
            estimates = (
                f"{k} {show_parameter(v, best.intervals[k])}" for k, v in best.parameters.items()
            )
            blocks.append(f"{self.best} (best): {', '.join(estimates)}")
        for name, fit in ((LEARNER.name, self.learner), (PERSEVERATING, self.with_perseveration)):
            blocks += [f"{name}: {fit.estimates}"] if fit else []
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
        raise MatchingError(
            f"no model here has the parameter {unknown[0]!r}; they have {some(sorted(known), 40)}"
        )
    return [
        rule.constrained(
            {name: value for name, value in fixed.items() if name in rule.by_name},
            {name: ends for name, ends in bounds.items() if name in rule.by_name},
        )
        for rule in rules
    ]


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

    Args:
        choices: 0, 1 or MISSED, as (trials,) or (sessions, trials).
        rewards: The amount that each choice earned.
        sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
        forced: True for a trial that teaches the models but was no free choice.
        named_first: The option, 0 or 1, that each trial named first. With it, every model in the
            ranking gets the "order" term.
        models: `Model`s or names. The default is all of `MODELS`.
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
    side = [SIDE] if bias else []
    asked = [models] if isinstance(models, str | Model) else list(models or MODELS.values())
    rules = [
        replace(assemble(model, side), name=assemble(model).name) for model in [LEARNER, *asked]
    ]
    if len({rule.name for rule in rules}) < len({rule.parts[0] for rule in rules}):
        raise MatchingError("two of the models have the same name; give each its own")
    rules = list({rule.name: rule for rule in rules}.values())
    if perseveration:
        rules += [replace(assemble(LEARNER, [h, *side]), name=PERSEVERATING) for h in HABITS]
    rules.append(replace(assemble(SIDE), name="fixed bias"))
    rules += [] if bias else [assemble(COIN)]
    rules += [replace(assemble(habit, side), name="choice history") for habit in HABITS]
    if named_first is not None:
        rules = [replace(rule.plus(ORDER), name=rule.name) for rule in rules]
    fixed, bounds = dict(fixed or {}), dict(bounds or {})
    constrained = any(name in rules[0].by_name for name in (*fixed, *bounds))
    if initial_value:
        fixed["initial_value"] = initial_value
    rules = _constrain([rule.in_units(trials.reward_unit) for rule in rules], fixed, bounds)
    if not trials.n:
        return LearnerComparison((), None, learner, None, learner.reason)

    # Of the forms of a habit, which share a name, the best stands for all.
    fits: dict[str, ModelFit] = {}
    for fit in sorted((ModelFit(rule, trials) for rule in rules), key=lambda fit: fit.bic):
        fits.setdefault(fit.name, fit)
    best = next(iter(fits.values()))
    ranked = tuple(
        ModelScore(
            name=fit.name,
            uses_reward=fit.rule.uses_reward,
            n_parameters=fit.n_parameters,
            log_likelihood=fit.log_likelihood,
            bic=fit.bic,
            delta_bic=fit.bic - best.bic,
            parameters=fit.parameters,
            fit=fit,
        )
        for fit in fits.values()
    )
    if constrained or named_first is not None:
        learner = _as_learner(fits[LEARNER.name])
    lead = min(model.delta_bic for model in ranked if model.uses_reward)
    reward_blind = lead > CLEAR_LEAD
    rival = min(fits["fixed bias"], fits["choice history"], key=lambda fit: fit.bic)
    behind = (
        min(fits[name].bic for name in (LEARNER.name, PERSEVERATING) if name in fits) - rival.bic
    )
    if reward_blind:
        reason = f"{best.name}, which ignores reward, fits better (by {lead:.1f} in BIC)"
    elif behind > CLEAR_LEAD:
        reason = f"it does not describe these choices, and {best.name} fits best"
    else:
        habit = _as_learner(fits[PERSEVERATING]) if perseveration else None
        return LearnerComparison(
            ranked, best.name, learner, habit, learner.reason, False, learner.beta, learner.beta_ci
        )
    # No beta is left in the result for a reader to pick up by mistake.
    learner = replace(learner, beta=None, beta_ci=None, inverse_temperature=None, reason=reason)
    return LearnerComparison(ranked, best.name, learner, None, reason, reward_blind)
