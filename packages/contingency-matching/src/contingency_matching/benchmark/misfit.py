"""What a rule leaves unexplained, and whether that is noise or a pattern that it misses."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from ..arrays import Floats
from ..learners import logistic
from ..learners.catalog import assemble
from ..learners.fit import ModelFit, dispersion_about
from ..learners.likelihood import Likelihood
from ..learners.recent import Lags
from .ranking import Candidate, Probe

# A rule fits badly if a flexible model surely does better, and by more than one of these shares:
# of what reward explains, or of what the rule takes for noise.
MISFIT_P = 0.001
MAX_MISSED_SIGNAL = 0.1
MAX_MISSED_NOISE = 0.05


@dataclass(frozen=True)
class Misfit:
    """`unexplained` and `missed` are as in `RuleDescription`."""

    unexplained: float
    missed: float
    fits_well: bool


class FlexibleModel:
    """A regression on every rule's logit, every term, the last outcomes, and bends of one rule."""

    def __init__(self, bare: list[Candidate], probes: list[Probe]) -> None:
        self._trials = trials = bare[0].fit.likelihood.trials
        usual = {each.fit.name: each.fit for each in reversed(bare) if each.fit.n_parameters}
        lags = Likelihood(assemble(Lags(2), published_side=False), trials)
        self._predictors = [
            *(fit.logits for fit in usual.values()),
            *(probe.predictor for probe in probes),
            *(rows[0] for rows in lags.predictors(0, lags.default[None]).values()),
        ]
        # The variance of the subject's answers about this model, as a share of a sampled one's.
        self.dispersion = 1.0
        if trials.other is not None:
            closest = max((each.fit for each in bare), key=lambda fit: fit.log_likelihood)
            self.dispersion = dispersion_about(self._beside(closest)[2], trials.other)

    def _beside(self, fit: ModelFit) -> tuple[float, int, Floats]:
        """The log likelihood that it adds to a fit, its degrees of freedom, and its logits."""
        trials, logits = self._trials, fit.logits
        late = trials.position[trials.scored] / trials.longest_session
        bends = [np.sign(logits), np.tanh(logits), logits * late, logits * np.sqrt(late)]
        predictors = np.array([logits, *bends, *self._predictors])
        start = np.eye(1, len(predictors))
        wide = logistic.maximize(predictors[None], start, other=trials.other, tolerance=1e-2)
        gain = max(0.0, float(wide.log_likelihood[0]) - fit.log_likelihood)
        return gain, len(predictors) - 1, wide.weights[0] @ predictors

    def judge(self, fit: ModelFit, blind: ModelFit) -> Misfit:
        """How `fit` compares with this model. `blind` is the best rule that ignores reward."""
        other = self._trials.other
        entropy = 0 if other is None else -(xlogy(other, other) + xlogy(1 - other, 1 - other)).sum()
        of_coin = max(float(fit.n_trials * math.log(2) - entropy), 1e-9)
        of_rule = max(float(-fit.log_likelihood - entropy), 0.0)
        gain, df, _ = self._beside(fit)
        # Each predictor gains a half by chance alone.
        missed = max(0.0, gain - self.dispersion * df / 2)
        signal = fit.log_likelihood - blind.log_likelihood if fit.rule.uses_reward else of_coin
        sure = chdtrc(df, 2 * gain / self.dispersion) < MISFIT_P
        large = missed > min(
            MAX_MISSED_SIGNAL * (signal + missed), MAX_MISSED_NOISE * -fit.log_likelihood
        )
        return Misfit(
            unexplained=min(1.0, of_rule / of_coin),
            missed=min(1.0, missed / max(of_rule, 1e-9)),
            fits_well=not (sure and large),
        )
