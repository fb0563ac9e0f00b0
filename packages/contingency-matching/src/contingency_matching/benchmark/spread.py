"""How much participants differ in a rule's parameters, and intervals that allow for it."""

import math

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats, Interval, Ints
from ..law.line import t_quantile
from ..learners import logistic
from ..learners.fit import ModelFit
from ..learners.model import LearningRate, Temperature
from ..learners.search import profile_limits
from .ranking import residuals

# Participants get a sharpness each only on this much evidence, and within this factor.
DIFFER_P = 0.01
MAX_SHARPNESS = 8.0


def sharpness_by_participant(fit: ModelFit, participants: Ints) -> tuple[Floats, bool]:
    """How sharply each follows the rule's use of reward, with a geometric mean of 1.

    Left out, this passes for a habit: the sharper participants also repeat themselves more.
    Also gives whether the participants clearly differ from what the fit assumed.
    """
    likelihood, theta = fit.likelihood, fit.peak.theta
    of_reward = sum(theta[0, i] * x[0] for i, x in likelihood.predictors(0, theta).items())
    predictors = np.stack([fit.logits - of_reward, of_reward])
    other, assumed = likelihood.trials.other, likelihood.trials.sharpness
    factors, gain = [], -fit.log_likelihood
    for own in np.split(np.arange(len(participants)), np.flatnonzero(np.diff(participants)) + 1):
        found = logistic.maximize(
            predictors[None, :, own],
            np.ones((1, 2)),
            other=None if other is None else other[own],
            fixed=1,
            tolerance=1e-3,
        )
        factors.append(found.weights[0, 1] * (1 if assumed is None else assumed[own[0]]))
        gain += float(found.log_likelihood[0])
    logs = np.log(np.clip(factors, 1 / MAX_SHARPNESS, MAX_SHARPNESS))
    differ = chdtrc(len(logs) - 1, 2 * max(gain, 0) / fit.dispersion) < DIFFER_P
    return np.exp(logs - logs.mean()), bool(differ)


def _jackknife_errors(fit: ModelFit, units: Ints) -> Floats:
    """One Newton step from the whole fit stands for the fit without each unit."""
    errors, variances, slopes = residuals(fit)
    slopes = slopes * np.array([name not in fit.at_bound for name in fit.parameters])[:, None]
    own = np.split(np.arange(len(units)), np.flatnonzero(np.diff(units)) + 1)
    gradients = np.array([slopes[:, rows] @ errors[rows] for rows in own])
    information = np.array(
        [(slopes[:, rows] * variances[rows]) @ slopes[:, rows].T for rows in own]
    )
    whole = information.sum(axis=0)
    rest = whole - information + 1e-6 * np.diag(whole.diagonal())
    shifts = (logistic.inverse(rest) @ (gradients.sum(axis=0) - gradients)[..., None])[..., 0]
    return np.asarray(shifts.std(axis=0) * math.sqrt(len(own) - 1))


def intervals_over(fit: ModelFit, units: Ints, only: str | None = None) -> dict[str, Interval]:
    """Profile intervals, widened to those of a jackknife that leaves out one unit at a time.

    `units` labels each trial, in runs. With `only`, the other intervals are rougher.
    """
    limits = profile_limits(fit.likelihood, fit.peak, fit.dispersion, only)
    _, firsts = np.unique(units, return_index=True)
    if len(firsts) < 2 or not fit.n_parameters:
        return fit.as_intervals(limits)
    t, sharpness = t_quantile(len(firsts) - 1), fit.likelihood.trials.sharpness
    # What the participants' own sharpness absorbed, the jackknife no longer sees.
    between = (
        0.0 if sharpness is None else np.log(sharpness[firsts]).std(ddof=1) / len(firsts) ** 0.5
    )
    errors = _jackknife_errors(fit, units)
    for row, i in enumerate(fit.likelihood.free):
        parameter, center = fit.rule.parameters[i], fit.peak.theta[0, i]
        sharpened = i in fit.likelihood.weights and parameter in fit.rule.parts[0].parameters
        reach = t * math.hypot(errors[row], center * between * sharpened)
        ends = center + np.array([-reach, reach])
        if isinstance(parameter, Temperature | LearningRate) and center > 0:
            # Participants differ in these by a factor.
            ends = center * np.exp(np.array([-1, 1]) * min(reach / center, 30))
        limits[row] = min(limits[row, 0], ends[0]), max(limits[row, 1], ends[1])
    return fit.as_intervals(limits)
