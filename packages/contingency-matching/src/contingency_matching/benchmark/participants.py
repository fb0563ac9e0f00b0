"""How much participants differ in a rule's parameters, and intervals that allow for it."""

import math

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats, Interval, Ints
from ..law.line import t_quantile
from ..learners import logistic
from ..learners.fit import ModelFit, as_intervals
from ..learners.model import LearningRate, Temperature
from ..learners.search import profile_limits
from ..learners.trials import Trials
from .ranking import residuals

# Participants get a sharpness and a side of their own only on this much evidence, within limits.
DIFFER_P = 0.01
MAX_SHARPNESS, MAX_OFFSET = 8.0, 6.0
# Participants that are fitted together. More would only make the matrices larger.
GROUP = 16


def _runs(labels: Ints) -> list[Ints]:
    return np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1)


def _own_departures(fit: ModelFit, participants: Ints) -> tuple[Floats, Floats] | None:
    """How much sharper each participant is than the fit, and its side, if they clearly differ."""
    likelihood, theta, trials = fit.likelihood, fit.peak.theta, fit.likelihood.trials
    own = likelihood.predictors(0, theta) if fit.rule.uses_reward else {}
    of_reward = sum((theta[0, i] * x[0] for i, x in own.items()), np.zeros(trials.n))
    # Everything else may move too, so that a habit gives back what it had absorbed.
    static = [i for i in likelihood.free if likelihood.names[i] in ("bias", "order_bias")]
    others = [i for i in likelihood.free if i not in (*own, *static)]
    _, (shared,) = likelihood.logits(theta, others)
    changes, gain = [], -fit.log_likelihood
    for rows in _runs(participants // GROUP):
        members = participants[rows] == np.unique(participants[rows])[:, None]
        by_member = members * of_reward[rows], members * trials.sign[rows]
        predictors = np.vstack([fit.logits[rows], *by_member, shared[:, rows]])
        other = None if trials.other is None else trials.other[rows]
        regression = logistic.maximize(
            predictors[None], np.eye(1, len(predictors)), other=other, fixed=1, tolerance=1e-3
        )
        changes.append(regression.weights[0, 1 : 1 + 2 * len(members)].reshape(2, -1))
        gain += float(regression.log_likelihood[0])
    sharper, sides = np.hstack(changes)
    df = len(sides) - len(static) + len(shared) * (len(changes) - 1)
    if own:
        df += len(sharper) - 1
    if df < 1 or chdtrc(df, 2 * max(gain, 0) / fit.dispersion) >= DIFFER_P:
        return None
    return sharper, sides


def as_individuals(fit: ModelFit, participants: Ints) -> Trials | None:
    """The trials with each participant's own sharpness and side, if they clearly differ in those.

    Left out, either passes for a habit: such participants also repeat themselves more.
    """
    if (departures := _own_departures(fit, participants)) is None:
        return None
    (sharper, sides), trials = departures, fit.likelihood.trials
    firsts = np.unique(participants, return_index=True)[1]
    sharpness = 1 + sharper
    if trials.sharpness is not None and trials.offset is not None:
        sharpness, sides = sharpness * trials.sharpness[firsts], sides + trials.offset[firsts]
    logs = np.log(np.clip(sharpness, 1 / MAX_SHARPNESS, MAX_SHARPNESS))
    # What the participants share is left for the rule and its side and order terms.
    named = np.bincount(participants, trials.first_named) / np.bincount(participants)
    common, sides = np.c_[np.ones(len(named)), named], np.clip(sides, -MAX_OFFSET, MAX_OFFSET)
    sides = sides - common @ np.linalg.lstsq(common, sides, rcond=None)[0]
    return trials.individual(np.exp(logs - logs.mean())[participants], sides[participants])


def _jackknife_errors(fit: ModelFit, units: Ints) -> Floats:
    """One Newton step from the whole fit stands for the fit without each unit."""
    errors, variances, slopes = residuals(fit)
    slopes = slopes * np.array([name not in fit.at_bound for name in fit.parameters])[:, None]
    own = _runs(units)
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
        return as_intervals(fit, limits)
    t, trials, n = t_quantile(len(firsts) - 1), fit.likelihood.trials, len(firsts)
    # What the participants' own sharpness and side absorbed, the jackknife no longer sees.
    of_sharpness = of_side = 0.0
    if trials.sharpness is not None and trials.offset is not None:
        of_sharpness = np.log(trials.sharpness[firsts]).std(ddof=1) / math.sqrt(n)
        of_side = trials.offset[firsts].std(ddof=min(2, n - 1)) / math.sqrt(n)
    errors = _jackknife_errors(fit, units)
    for row, i in enumerate(fit.likelihood.free):
        parameter, center = fit.rule.parameters[i], fit.peak.theta[0, i]
        absorbed = of_side if parameter.name in ("bias", "order_bias") else 0.0
        if i in fit.likelihood.weights and parameter in fit.rule.parts[0].parameters:
            absorbed = center * of_sharpness
        reach = t * math.hypot(errors[row], absorbed)
        ends = center + np.array([-reach, reach])
        if isinstance(parameter, Temperature | LearningRate) and center > 0:
            # Participants differ in these by a factor.
            ends = center * np.exp(np.array([-1, 1]) * min(reach / center, 30))
        limits[row] = min(limits[row, 0], ends[0]), max(limits[row, 1], ends[1])
    return as_intervals(fit, limits)
