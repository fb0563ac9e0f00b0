"""Every rule that a subject could follow, with the side, order and habit terms that it needs."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..learners import logistic
from ..learners.catalog import LEARNER, MODELS, assemble
from ..learners.fit import ModelFit
from ..learners.likelihood import Likelihood
from ..learners.model import Model
from ..learners.recent import DEFAULT_LAGS, Lags
from ..learners.rules import choice_probability
from ..learners.terms import COIN, HABITS, ORDER, PERSEVERATION, SIDE
from ..learners.trials import Trials
from ..learners.values import ValueLearner

# A lead in BIC that rules another account out.
STRONG_LEAD = 6.0
# The likelihood of these designs is smooth enough for few starts.
N_STARTS = 2
# Other ways to work out a payoff or a bonus, or to break a tie. Each needs a strong lead.
PLAIN = {"prior_trials": 1e-6}
VARIANTS = (
    *(PLAIN | {"prior_payoff": untried} for untried in (0.0, 0.5, 2.0)),
    {"prior_trials": 2.0},
    {"prior_payoff": 0.0},
    {"prior_payoff": 1.0},
    {"bonus_growth": 1.0},
    PLAIN | {"bonus_growth": 1.0},
    {"ties_to_first": 1.0},
    {"ties_to_first_named": 1.0},
)
# A lag's weight is seldom over 1, so it costs less than BIC charges for a parameter of any size.
LAG_COST = 4.5
# Ways of working out a payoff differ by about this much, so a smaller beta may be only that.
MIN_PAYOFF_BETA = 0.025
HABIT_RATES = (0.03, 0.1, 0.3, 0.6, 1.0)


def is_noiseless(fit: ModelFit) -> bool:
    """Whether this is a softmax on payoff with a beta too small to be told from none."""
    on_payoff = fit.rule.parts[0].needs == "totals"
    return on_payoff and fit.parameters.get("beta", 1) < MIN_PAYOFF_BETA


@dataclass(frozen=True)
class Candidate:
    """A fitted rule, and what is added to its BIC before any data are seen."""

    fit: ModelFit
    handicap: float = 0.0

    def criterion(self, dispersion: float) -> float:
        """The adjusted BIC. Less is better."""
        penalty = self.fit.n_parameters * math.log(self.fit.n_trials)
        # With no noise, a softmax on payoff is the greedy rule under another name.
        if is_noiseless(self.fit):
            penalty += 2 * STRONG_LEAD
        # A habit built on the totals can pass for a learner's slow values, and so shifts beta.
        model, *terms = self.fit.rule.parts
        on_totals = any(term in HABITS and term.needs == "totals" for term in terms)
        if isinstance(model, ValueLearner) and on_totals:
            penalty += STRONG_LEAD
        return penalty + self.handicap - 2 * self.fit.log_likelihood / dispersion


def possible_rules(trials: Trials, sees_order: bool, extra: list[Model]) -> list[Candidate]:
    """The rules that need no more than the subject was shown, fitted without terms."""
    reach = max(1, int(trials.n_visible.max()))
    lags = [Lags(n_lags) for n_lags in sorted({min(reach, n) for n in (2, 3, DEFAULT_LAGS)})]
    models = [model for model in MODELS.values() if not isinstance(model, Lags)]
    candidates = []
    for model in [COIN, *models, *lags, *extra]:
        if model.needs == "order" and not sees_order:
            continue
        rule, handicap = assemble(model, published_side=False), 0.0
        if isinstance(model, ValueLearner | Lags):
            # Few trials fix the length of a memory only loosely, and BIC then overcharges for it.
            # A tie goes to the reference learner, in whose terms the benchmark is stated.
            handicap = -STRONG_LEAD - (1 if model is LEARNER else 0)
        if isinstance(model, Lags):
            handicap += (len(model.parameters) - 2) * min(0, LAG_COST - math.log(trials.n))
        usual = ModelFit(rule, trials, N_STARTS)
        candidates.append(Candidate(usual, handicap))
        forms = [fixed for fixed in VARIANTS if fixed.keys() <= rule.by_name.keys()]
        fits = [ModelFit(rule.constrained(fixed, {}), trials, N_STARTS) for fixed in forms]
        best = max([usual, *fits], key=lambda fit: fit.log_likelihood)
        if best is not usual:
            candidates.append(Candidate(best, STRONG_LEAD))
    return candidates


@dataclass(frozen=True, eq=False)
class Probe:
    """A term's predictor at one setting of its shape. `start` is its parameters at no effect."""

    term: Model
    start: Floats
    predictor: Floats


def term_probes(trials: Trials) -> list[Probe]:
    """Every term that these trials can tell from the others."""
    order = [ORDER] if np.ptp(trials.first_named) else []
    probes = []
    for term in (SIDE, *order, *HABITS):
        rates = [[rate] for rate in HABIT_RATES] if term is PERSEVERATION else [[]]
        starts = np.array([[0.0, *rate] for rate in rates])
        predictors = Likelihood(assemble(term), trials).predictors(0, starts)[0]
        probes += [Probe(term, *pair) for pair in zip(starts, predictors, strict=True)]
    return probes


def residuals(fit: ModelFit) -> tuple[Floats, Floats, Floats]:
    """For each trial: the fit's error, its binomial variance, and the logit's (free,) slopes."""
    logits, slopes = fit.likelihood.logits(fit.peak.theta, fit.likelihood.free)
    fitted, other = choice_probability(logits[0], 1.0), fit.likelihood.trials.other
    return 1 - fitted - (0 if other is None else other), fitted * (1 - fitted), slopes[0]


def promising(fit: ModelFit, probes: list[Probe], dispersion: float) -> dict[Probe, float]:
    """Each term's best probe, with twice the log likelihood that it would add, by a score test."""
    errors, variances, slopes = residuals(fit)
    predictors = np.array([probe.predictor for probe in probes]).reshape(-1, len(errors))
    shared = (predictors * variances) @ slopes.T
    own = predictors - shared @ logistic.inverse(fit.peak.information)[0] @ slopes
    gains = (own @ errors) ** 2 / (own**2 @ variances + 1e-9) / dispersion
    best: dict[Model, int] = {}
    for i in np.argsort(-gains).tolist():
        best.setdefault(probes[i].term, i)
    return {probes[i]: float(gains[i]) for i in best.values()}


def with_term(fit: ModelFit, probe: Probe) -> ModelFit:
    """The fit with one more term, climbed from where it stands."""
    start = np.concatenate([fit.peak.theta[0], probe.start])
    return ModelFit(fit.rule.plus(probe.term), fit.likelihood.trials, start=start)


def _add_terms(
    candidate: Candidate, probes: list[Probe], dispersion: float, to_beat: float
) -> Candidate:
    """Add the most promising kind of term for as long as that lowers the BIC. One habit at most."""
    cost = math.log(candidate.fit.n_trials)
    kinds: list[tuple[Model, ...]] = [(SIDE,), (ORDER,), HABITS]
    gains = promising(candidate.fit, probes, dispersion)
    while kinds:
        by_kind = {
            kind: max((gain for probe, gain in gains.items() if probe.term in kind), default=0)
            for kind in kinds
        }
        # A score test can fall well short of a large gain, so it is trusted only loosely.
        if candidate.criterion(dispersion) - 2 * sum(by_kind.values()) > to_beat + STRONG_LEAD:
            break
        kind = max(by_kind, key=by_kind.__getitem__)
        kinds.remove(kind)
        larger = [
            Candidate(with_term(candidate.fit, probe), candidate.handicap)
            for probe, gain in gains.items()
            if probe.term in kind and gain > 0.6 * max(cost * len(probe.start), by_kind[kind])
        ]
        best = min([candidate, *larger], key=lambda each: each.criterion(dispersion))
        if best is not candidate and kinds:
            gains = promising(best.fit, probes, dispersion)
        candidate = best
    return candidate


def rank(candidates: list[Candidate], probes: list[Probe], dispersion: float) -> list[Candidate]:
    """The best form of each rule, best first. Rules that no term could save are left without."""
    finished, to_beat = [], math.inf
    for candidate in sorted(candidates, key=lambda each: each.criterion(dispersion)):
        uses_reward = candidate.fit.rule.uses_reward
        candidate = _add_terms(candidate, probes, dispersion, to_beat if uses_reward else math.inf)
        if uses_reward:
            to_beat = min(to_beat, candidate.criterion(dispersion))
        finished.append(candidate)
    best_forms: dict[str, Candidate] = {}
    for candidate in sorted(finished, key=lambda each: each.criterion(dispersion)):
        best_forms.setdefault(candidate.fit.rule.parts[0].name, candidate)
    return list(best_forms.values())
