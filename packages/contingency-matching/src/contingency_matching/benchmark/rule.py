"""The rule that describes a subject, how well it does, and whether it gives a beta."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Interval, Ints
from ..learners.catalog import assemble
from ..learners.fit import ModelFit, as_intervals
from ..learners.model import Model
from ..learners.search import profile_limits
from ..learners.terms import COIN, HABITS, ORDER, SIDE
from ..learners.trials import Trials
from ..result import Result
from .misfit import FlexibleModel
from .participants import as_individuals, intervals_over
from .ranking import (
    STRONG_LEAD,
    Candidate,
    is_noiseless,
    possible_rules,
    promising,
    rank,
    residuals,
    term_probes,
    with_term,
)

USUAL_HABIT_RATE = 0.3
MIN_BETA = 1e-4
# A beta whose interval spans more than this factor says nothing.
MAX_BETA_SPAN = 25.0
# Choices whose fitted variance is lower than this, on average, have next to no noise.
REGULAR = 0.02
# Above this they plainly have some. A coin has 0.25.
NOISY = 0.1
MAX_ROUNDS = 3


@dataclass(frozen=True)
class RankedRule(Result):
    """A rule with its terms. `behind` is its distance from the best in BIC, with any handicap."""

    name: str
    uses_reward: bool
    log_likelihood: float
    n_parameters: int
    behind: float


@dataclass(frozen=True)
class RuleDescription(Result):
    """The closest rule to a subject's choices.

    Attributes:
        name: The rule, or None with a `reason`.
        terms: The side, order and habit terms that it needed.
        uses_reward: Whether the rule looks at reward.
        fits_well: Whether a flexible model finds little that the rule misses.
        parameters: The estimates. There are none for a rule that fits badly or has no noise.
        intervals: Their 95% intervals, which allow for participants that differ.
        fixed: The parameters that were held.
        unexplained: What the rule leaves of a coin's deviance: 0 is perfect, 1 no better.
        missed: The share of that remainder which a flexible model explains, and so is no noise.
        participants_differ: Whether they clearly differ in sharpness or side. The parameters are
            then their means.
        rivals: Other rules that the data do not rule out.
        reason: Why there is no rule, or no parameters.
        order_bias: The logit for the option that is named first. It stands beside the rule
            if that fits well and has noise to shift, and otherwise alone.
        order_bias_ci: Its interval.
        ranking: Every rule that was tried, best first. Each has `name`, `uses_reward`,
            `log_likelihood`, `n_parameters` and `behind`, its distance from the best in the
            adjusted BIC.
    """

    name: str | None = None
    terms: tuple[str, ...] = ()
    uses_reward: bool = False
    fits_well: bool = False
    parameters: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    fixed: dict[str, float] = field(default_factory=dict)
    unexplained: float | None = None
    missed: float | None = None
    participants_differ: bool = False
    rivals: tuple[str, ...] = ()
    reason: str | None = None
    order_bias: float | None = None
    order_bias_ci: Interval | None = None
    ranking: tuple[RankedRule, ...] = ()


class _Ranking:
    """The rules in order, and those among them that agree with the test of reward."""

    def __init__(
        self, trials: Trials, sees_order: bool, uses_reward: bool | None, extra: list[Model]
    ) -> None:
        bare, probes = possible_rules(trials, sees_order, extra), term_probes(trials)
        self.flexible = FlexibleModel(bare, probes)
        self.probes = [probe for probe in probes if sees_order or probe.term.needs == "totals"]
        self.all = rank(bare, self.probes, self.flexible.dispersion)
        self.blind = next(each for each in self.all if not each.fit.rule.uses_reward)
        self.contenders = [
            each for each in self.all if uses_reward in (None, each.fit.rule.uses_reward)
        ]

    def behind(self, candidate: Candidate) -> float:
        dispersion = self.flexible.dispersion
        return candidate.criterion(dispersion) - self.all[0].criterion(dispersion)

    @property
    def best(self) -> ModelFit:
        return self.contenders[0].fit

    def rivals(self) -> tuple[str, ...]:
        """The other contenders that the data do not rule out, whatever their handicaps."""
        best, *others = self.contenders
        limit = self.behind(best) - best.handicap + STRONG_LEAD
        # A rule with more parameters may only contain the best one, and is then no rival.
        return tuple(
            each.fit.rule.parts[0].name
            for each in others
            if self.behind(each) - each.handicap < limit
            and each.fit.n_parameters <= best.fit.n_parameters
        )

    def table(self) -> tuple[RankedRule, ...]:
        fits = [(each.fit, self.behind(each)) for each in self.all]
        return tuple(
            RankedRule(fit.name, fit.rule.uses_reward, fit.log_likelihood, fit.n_parameters, behind)
            for fit, behind in fits
        )


def _larger_rules(fit: ModelFit, ranking: _Ranking) -> list[ModelFit]:
    """The rule with one thing more, such as forgetting or a habit, that BIC did not keep."""
    larger = [
        each.fit
        for each in ranking.contenders
        if each.fit.n_parameters == fit.n_parameters + 1
        and each.fit.parameters.keys() > fit.parameters.keys()
    ]
    if any(part in HABITS for part in fit.rule.parts):
        return larger
    habits = [probe for probe in ranking.probes if probe.term in HABITS]
    likeliest, gain = next(iter(promising(fit, habits, ranking.flexible.dispersion).items()))
    if gain > STRONG_LEAD:
        return [*larger, with_term(fit, likeliest)]
    # With no sign of a habit, only the usual kind is allowed for. A slow one can pass for anything.
    usual = fit.rule.plus(habits[0].term)
    if "perseveration_rate" in usual.by_name:
        usual = usual.constrained({"perseveration_rate": USUAL_HABIT_RATE}, {})
    added = usual.parameters[len(fit.rule.parameters) :]
    start = np.append(fit.peak.theta[0], [parameter.default for parameter in added])
    return [*larger, ModelFit(usual, fit.likelihood.trials, start=start)]


def _intervals(fit: ModelFit, ranking: _Ranking, units: Ints) -> dict[str, Interval]:
    """What is too faint for BIC can still move beta, so its interval allows for that too."""
    intervals = intervals_over(fit, units)
    if "beta" not in intervals:
        return intervals
    for larger in _larger_rules(fit, ranking):
        limits = profile_limits(larger.likelihood, larger.peak, larger.dispersion, only="beta")
        ends = *intervals["beta"], *as_intervals(larger, limits)["beta"]
        intervals["beta"] = min(ends), max(ends)
    return intervals


def _order_bias_alone(trials: Trials, units: Ints) -> tuple[float, Interval]:
    """The order bias and its interval, with no rule beside it."""
    # A subject that never strays has shown no more than these odds.
    most = math.log(2 * trials.n + 1)
    bounds = dict.fromkeys(("bias", "order_bias"), (-most, most))
    fit = ModelFit(assemble(COIN, [SIDE, ORDER]).constrained({}, bounds), trials)
    # The button that a session happens to favor adds to the error, so sessions are units too.
    by_unit, by_session = intervals_over(fit, units), intervals_over(fit, trials.session)
    ends = *by_unit["order_bias"], *by_session["order_bias"]
    return fit.parameters["order_bias"], (min(ends), max(ends))


def _order_bias(
    ranking: _Ranking, intervals: dict[str, Interval] | None, trials: Trials, units: Ints
) -> tuple[float | None, Interval | None]:
    """`intervals` are those of the best rule, or None if its parameters are in doubt."""
    fit = ranking.best
    probe = next((probe for probe in ranking.probes if probe.term is ORDER), None)
    if probe is None:
        return None, None
    if intervals is None or residuals(fit)[1].mean() < REGULAR:
        return _order_bias_alone(trials, units)
    if ORDER not in fit.rule.parts:
        fit = with_term(fit, probe)
        intervals = intervals_over(fit, units, only="order_bias")
    return fit.parameters["order_bias"], intervals["order_bias"]


def _doubt(
    fit: ModelFit, ranking: _Ranking, intervals: dict[str, Interval], fits_well: bool
) -> tuple[str | None, bool]:
    """Why the best contender has no parameters to give, if so, and whether it still describes."""
    behind = ranking.behind(ranking.contenders[0])
    if fit.rule.uses_reward and behind > 0:
        return "reward moves it too little, or in no way that these rules capture", False
    if behind > STRONG_LEAD:
        return "reward use is not shown, yet no rule that ignores reward describes it", False
    if not fits_well:
        return "each misses a clear pattern in the choices", False
    low, high = intervals.get("beta", (1, 1))
    # With few trials, the interval can reach 0 although the choices are far from regular.
    if is_noiseless(fit) or (low <= MIN_BETA and residuals(fit)[1].mean() < NOISY):
        return "its choices are too regular to tell their noise from none", True
    floor = fit.likelihood.trials.lowest_rate + 1e-6
    at_floor = any(
        fit.parameters.get(name, 1) <= floor for name in ("learning_rate", "learning_rate_rewarded")
    )
    if high > MAX_BETA_SPAN * low or at_floor:
        return "these trials do not settle the rule's parameters", True
    return None, True


def _name(
    ranking: _Ranking, terms: list[Model], intervals: dict[str, Interval], differ: bool
) -> str | None:
    """What to call the best rule. A coin with terms is called after them."""
    best = ranking.contenders[0]
    if best is ranking.blind and ranking.behind(best) > STRONG_LEAD:
        return None
    model = best.fit.rule.parts[0]
    if model is not COIN or not (terms or differ):
        return model.name
    habits = [intervals[term.parameters[0].name] for term in terms if term in HABITS]
    return "choice history" if any(not low <= 0 <= high for low, high in habits) else "fixed bias"


def describe_rule(
    trials: Trials,
    n_conditions: int,
    sees_order: bool,
    uses_reward: bool | None,
    extra: list[Model],
) -> RuleDescription:
    """Choose among the rules that agree with `uses_reward`, the result of the test for it."""
    if not trials.n:
        return RuleDescription(reason="no trial was answered")
    participants = np.unique(trials.session // n_conditions, return_inverse=True)[1]
    ranking = _Ranking(trials, sees_order, uses_reward, extra)
    for _ in range(MAX_ROUNDS if participants.any() else 0):
        if (individuals := as_individuals(ranking.best, participants)) is None:
            break
        ranking = _Ranking(individuals, sees_order, uses_reward, extra)
    fit = ranking.best
    differ = fit.likelihood.trials is not trials

    # A scored participant's errors are not independent, so when it is alone its sessions stand in.
    units = participants if participants.any() or trials.other is None else trials.session
    intervals = _intervals(fit, ranking, units)
    misfit = ranking.flexible.judge(fit, ranking.blind.fit)
    reason, fits_well = _doubt(fit, ranking, intervals, misfit.fits_well)
    order_bias, order_bias_ci = _order_bias(ranking, None if reason else intervals, trials, units)
    model, *added = fit.rule.parts
    terms = [term for term in added if term is SIDE or term not in model.terms]
    return RuleDescription(
        name=_name(ranking, terms, intervals, differ),
        terms=tuple(term.name for term in terms),
        uses_reward=fit.rule.uses_reward,
        fits_well=fits_well,
        parameters={} if reason else fit.parameters,
        intervals={} if reason else intervals,
        fixed=fit.fixed,
        unexplained=misfit.unexplained,
        missed=misfit.missed,
        participants_differ=differ,
        rivals=ranking.rivals(),
        reason=reason,
        order_bias=order_bias,
        order_bias_ci=order_bias_ci,
        ranking=ranking.table(),
    )
