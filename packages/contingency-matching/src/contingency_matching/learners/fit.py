"""Any model by maximum likelihood."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval
from ..errors import MatchingError, check_count
from ..result import Block, Result, plain, show
from .catalog import Rule, assemble
from .likelihood import Likelihood
from .memory import remember
from .model import Model
from .rules import choice_probability
from .search import N_STARTS, profile_limits, search
from .terms import ORDER
from .trials import Trials

AT_BOUND = 1e-6


class ModelFit(Result):
    """A model's best parameters on one data set, as `fit_model` gives them.

    Args:
        rule: The model with its terms and constraints, as `fit_model` puts them together.
        trials: The checked data.
        n_starts: How many different points the search climbs from.
        start: One point to climb from instead, on the scale of weights.

    Attributes:
        name: The model's name, with any added terms.
        log_likelihood: Of the scored trials, in natural logarithms.
        n_trials: The scored trials: those neither missed nor forced.
        n_parameters: How many parameters were free.
        parameters: Every free parameter by name. `beta` is a temperature, and is infinite when
            the choices do not follow the rule at all.
        fixed: The parameters that were held, by name.
        at_bound: The free parameters that lie at an end of their range.
    """

    def __init__(
        self, rule: Rule, trials: Trials, n_starts: int = N_STARTS, start: Floats | None = None
    ) -> None:
        self.rule, self.name, self.n_trials = rule, rule.name, trials.n
        self.likelihood = likelihood = Likelihood(rule, trials)
        self.peak = search(likelihood, n_starts, start)
        self.log_likelihood = float(self.peak.log_likelihood[0])
        self.n_parameters = len(likelihood.free)
        theta = self.peak.theta[0].tolist()
        self.parameters = {
            likelihood.names[i]: rule.parameters[i].from_weight(theta[i]) for i in likelihood.free
        }
        self.fixed = {p.name: p.default for p in rule.parameters if p.fixed}
        self.at_bound = tuple(
            likelihood.names[i]
            for i in likelihood.free
            if min(theta[i] - likelihood.low[i], likelihood.high[i] - theta[i])
            <= (AT_BOUND if i in likelihood.shapes else 0)
        )

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Of two fits to the same trials, less is better."""
        return self.n_parameters * math.log(self.n_trials) - 2 * self.log_likelihood

    @property
    def inverse_temperature(self) -> float | None:
        """1 / beta, or None for a model without a beta."""
        beta = (self.parameters | self.fixed).get("beta")
        return None if beta is None else 1 / beta

    @functools.cached_property
    def dispersion(self) -> float:
        """The variance of the answers about the fit, where sampled choices have a variance of 1."""
        other = self.likelihood.trials.other
        return 1.0 if other is None else dispersion_about(self.logits, other)

    @functools.cached_property
    def logits(self) -> Floats:
        """On each scored trial, the fitted logit of the option chosen, or of the likelier one."""
        return np.asarray(self.likelihood.logits(self.peak.theta, [])[0][0])

    @functools.cached_property
    def intervals(self) -> dict[str, Interval]:
        """A 95% profile-likelihood interval for each free parameter.

        They assume that the model is right and that all sessions share its parameters. One that
        reaches an end of its parameter's range is open on that side. Past 24,000 trials they come
        from the curvature at the peak.
        """
        return as_intervals(self, profile_limits(self.likelihood, self.peak, self.dispersion))

    def score(
        self,
        choices: ArrayLike,
        rewards: ArrayLike,
        *,
        sessions: Iterable[object] | None = None,
        forced: ArrayLike | None = None,
        named_first: ArrayLike | None = None,
    ) -> float:
        """Score other trials at these parameters, as for cross-validation.

        Args:
            choices: 0 for the first option, 1 for the second, or `MISSED`, as (trials,) or
                (sessions, trials).
            rewards: The amount that each choice earned.
            sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
            forced: True for a trial that teaches the model but was no free choice.
            named_first: The option, 0 or 1, that each trial named first.

        Returns:
            Their log likelihood, in natural logarithms.
        """
        trials = Trials(choices, rewards, sessions, forced=forced, named_first=named_first)
        if not trials.n:
            return 0.0
        return float(Likelihood(self.rule, trials).evaluate(self.peak.theta, []).log_likelihood[0])

    def by_trial(
        self,
        choices: ArrayLike,
        rewards: ArrayLike,
        *,
        sessions: Iterable[object] | None = None,
        forced: ArrayLike | None = None,
        named_first: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """What the fitted model holds before each trial.

        Args:
            choices: 0 for the first option, 1 for the second, or `MISSED`, as (trials,) or
                (sessions, trials).
            rewards: The amount that each choice earned.
            sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
            forced: True for a trial that teaches the model but was no free choice.
            named_first: The option, 0 or 1, that each trial named first.

        Returns:
            Arrays in the shape of `choices`, with NaN on missed trials. They are `p_first`, each
            entry of the memory, and `prediction_error` for a model with `value_1` and `value_2`.
        """
        trials = Trials(choices, rewards, sessions, forced=forced, named_first=named_first)
        p = self.parameters | self.fixed
        memories = [remember(part, p, trials, 1) for part in self.rule.parts]
        logits = np.zeros(len(trials.index)) + self.rule.logit(p, memories, trials.first_named)
        columns = {"p_first": choice_probability(logits, 1.0)}
        for memory in memories:
            columns |= memory
        if {"value_1", "value_2"} <= columns.keys():
            chosen = np.where(trials.first, columns["value_1"], columns["value_2"])
            columns["prediction_error"] = trials.reward - chosen
        in_input_order = {name: np.full(trials.shape, np.nan) for name in columns}
        for name, values in columns.items():
            in_input_order[name].put(trials.index, values)
        return in_input_order

    def to_dict(self) -> dict[str, Any]:
        names = ["name", "n_trials", "n_parameters", "log_likelihood", "bic", "parameters"]
        names += ["inverse_temperature", "intervals", "fixed", "at_bound"]
        return {name: plain(getattr(self, name)) for name in names}

    def blocks(self) -> list[Block]:
        table = [["parameter", "estimate [95% CI]", ""]]
        for name, value in self.parameters.items():
            note = "at a bound" if name in self.at_bound else ""
            if name == "beta":
                note = note or f"inverse_temperature {show(self.inverse_temperature)}"
            table.append([name, show_parameter(value, self.intervals[name]), note])
        return [f"{self.name}: {self.n_trials} trials, log L {self.log_likelihood:.2f}", table]

    def __repr__(self) -> str:
        return f"<fit of {self.name}: log L {self.log_likelihood:.2f}, {self.parameters}>"


def as_intervals(fit: ModelFit, limits: Floats) -> dict[str, Interval]:
    """Intervals by name, from (free parameters, 2) limits on the scale of weights."""
    likelihood, intervals = fit.likelihood, {}
    for i, ends in zip(likelihood.free, limits, strict=True):
        within = np.clip(ends, likelihood.low[i], likelihood.high[i]).tolist()
        low, high = sorted(map(fit.rule.parameters[i].from_weight, within))
        intervals[likelihood.names[i]] = low, high
    return intervals


def show_parameter(value: float, interval: Interval | None = None) -> str:
    """An estimate with its interval, and with two digits that count however small it is."""
    size = max(map(abs, [value, *(interval or ())]))
    digits = 1 - math.floor(math.log10(size)) if 1e-6 < size < 0.01 else 3
    return show(value, interval, digits)


def dispersion_about(logits: Floats, other: Floats) -> float:
    """The variance of a subject's probabilities about fitted logits, as a share of sampling's."""
    fitted = choice_probability(-logits, 1.0)
    share = ((other - fitted) ** 2).sum() / max((fitted * (1 - fitted)).sum(), 1e-9)
    # A subject that follows a rule exactly would otherwise have every rounding error explained.
    return float(np.clip(share, 1e-3, 1))


def fit_model(
    model: Model | str,
    choices: ArrayLike,
    rewards: ArrayLike,
    *,
    sessions: Iterable[object] | None = None,
    forced: ArrayLike | None = None,
    terms: Sequence[Model | str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Interval] | None = None,
    named_first: ArrayLike | None = None,
    probabilities: ArrayLike | None = None,
    n_starts: int = N_STARTS,
) -> ModelFit:
    """Fit one model by maximum likelihood. Its memory starts afresh in each session.

    The search screens six points for each start, and climbs from the best by Levenberg-Marquardt
    within the bounds. Past 24,000 trials the starts are tried on a sample. A learning rate is
    searched down to 0.02 or one per longest session, whichever is less: below that it only counts
    rewards, and trades off freely with beta.

    Some parameters are held unless `fixed` or `bounds` names them: the learners' `initial_value`
    (0); a payoff's `prior_trials` (1) and `prior_payoff` (0.5); `prior_income` (1); `bonus_growth`
    (0); and the greedy rules' `ties_to_first` and `ties_to_first_named` (0). The two priors on
    reward are in units of the mean reward, so a change of unit changes only the scale of beta.

    Args:
        model: A `Model`, or a name in `MODELS`.
        choices: 0 for the first option, 1 for the second, or `MISSED`, as (trials,) or
            (sessions, trials). A missed trial is not scored and teaches nothing.
        rewards: The amount that each choice earned.
        sessions: A label for each trial of flat arrays, for unequal or interleaved sessions.
        forced: True for a trial that teaches the model but was no free choice.
        terms: Models or names in `TERMS` whose logits are added, such as "side".
        fixed: Parameters to hold, with their values.
        bounds: Parameters to keep within (low, high). This also frees one that is held by default.
        named_first: The option, 0 or 1, that each trial named first. The "order" term needs it.
        probabilities: The subject's own probability of option 0 on each trial, if it gave one.
            These are then fitted in place of the choices, which is far more precise.
        n_starts: How many different points the search climbs from.

    Returns:
        The parameters with their intervals, and the log likelihood.

    Raises:
        MatchingError: If a name or value is unknown or out of range, the arrays are coded
            otherwise, or no trial was a free choice.
    """
    rule = assemble(model, terms)
    if ORDER in rule.parts and named_first is None:
        raise MatchingError("the order term needs named_first: the option each trial named first")
    trials = Trials(
        choices,
        rewards,
        sessions,
        forced=forced,
        named_first=named_first,
        probabilities=probabilities,
    )
    rule = rule.in_units(trials.reward_unit).constrained(fixed or {}, bounds or {})
    if not trials.n:
        raise MatchingError("there is no free choice to fit: every trial is missed or forced")
    return ModelFit(rule, trials, check_count("n_starts", n_starts))
