"""The benchmark's result: the fits, and the estimates that are taken from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import contingency_matching as matching

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.summary import Summary
from ...errors import translating
from . import verdict
from .exports import count_rows, trial_rows
from .sessions import Schedule, Sessions

_FIXED_KEYS = (
    *("sensitivity_unreinforced", "sensitivity_total", "bias", "r_squared", "estimated_beta"),
    *("log10_bias", "lookup_beta", "n_missed", "uses_reward", "uses_reward_p", "richer_share"),
    *("rule", "estimated_beta_ci", "beta_reason", "order_bias"),
)
_LABELS = {
    "sensitivity_unreinforced": "sensitivity, unreinforced",
    "sensitivity_total": "sensitivity, total",
    "log10_bias": "bias, log10 b",
    "estimated_beta": "beta",
}


class BenchmarkResult(Summary):
    """One subject's result. What cannot be estimated is None, and `analysis` says why.

    With more than two buttons the single estimates are None, and `pairs` holds the fits.

    Args:
        results: The run.
        sessions: Its finished participants, as arrays.
        schedule: What is known of the schedule that was run.

    Attributes:
        uses_reward: Whether `uses_reward_p` is at most 0.05.
        uses_reward_p: How often a subject that ignores reward would look this much like a user.
        richer_share: The share of presses on the richer button, where the two differ.
        rule: The closest rule's name. `analysis.description` has its parameters and its fit.
        estimated_beta: That rule's temperature, if it is a softmax on reward and fits well.
        estimated_beta_ci: Its 95% interval.
        beta_reason: Why there is none.
        order_bias: The logit for the button that was named first.
        sensitivity_unreinforced: The matching law's slope for unreinforced presses.
        sensitivity_total: Its slope for all presses.
        bias: ln b of the unreinforced line. `log10_bias` is the same in base 10.
        r_squared: Of the unreinforced line.
        lookup_beta: The reference learner's beta from the unreinforced slope, if the trials agree.
        analysis: Everything that `contingency_matching.analyze_choices` found.
    """

    def __init__(self, results: Results, sessions: Sessions, schedule: Schedule) -> None:
        self.sessions = sessions
        self.pairs = pairs = _fit_pairs(results, sessions, schedule)
        self.model, self.stopped = results.subject, results.stopped
        self.n_trials, self.n_missed = len(results.stored), results.misses.total()
        self.analysis = fit = next(iter(pairs.values())) if len(pairs) == 1 else None
        self.sensitivity_unreinforced = fit.unreinforced.sensitivity if fit else None
        self.sensitivity_total = fit.total.sensitivity if fit else None
        self.bias = fit.unreinforced.ln_bias if fit else None  # ln b
        self.log10_bias = fit.unreinforced.log10_bias if fit else None
        self.r_squared = fit.unreinforced.r_squared if fit else None
        self.estimated_beta = fit.estimated_beta if fit else None
        self.estimated_beta_ci = fit.estimated_beta_ci if fit else None
        self.uses_reward = fit.uses_reward if fit else None
        self.uses_reward_p = fit.uses_reward_p if fit else None
        self.richer_share = fit.richer_share if fit else None
        self.rule = fit.rule if fit else None
        self.order_bias = fit.order_bias if fit else None
        self.lookup_beta = fit.lookup.beta if fit else None
        n_participants, n_conditions, n_trials = sessions.choices.shape
        super().__init__(
            results,
            _estimates(fit, len(pairs)),
            lead=verdict.lead(results, pairs),
            tables=verdict.tables(sessions, pairs),
            figures=verdict.figures(sessions, pairs),
            methods=verdict.methods(results, sessions, schedule, pairs),
            exports={
                "trials": partial(trial_rows, results),
                "counts": partial(count_rows, results, sessions),
            },
            cautions=verdict.cautions(results, sessions, pairs),
            design=f"{n_participants} participants x {n_conditions} conditions x {n_trials} trials",
        )
        self.beta_reason = self.estimates["estimated_beta"].reason

    def differences(self, other: Summary) -> Mapping[str, Estimate]:
        if not (self.analysis and isinstance(other, BenchmarkResult) and other.analysis):
            return {}
        contrast = matching.compare_analyses(self.analysis, other.analysis)
        differences = {name: getattr(contrast, name) for name in ("richer_share", *_LABELS)}
        if contrast.parameter and contrast.parameter != "beta":
            differences[contrast.parameter] = contrast.rule_parameter
        found = {}
        for name, each in differences.items():
            scale = self.rule if name in ("estimated_beta", contrast.parameter) else None
            label = self.estimates[name].label if name in self.estimates else None
            found[name] = Estimate(each.difference, each.ci, each.reason, label, scale=scale)
        return found

    def to_dict(self) -> dict[str, Any]:
        pairs = [{"buttons": pair, **analysis.to_dict()} for pair, analysis in self.pairs.items()]
        return {
            "model": self.model,
            **{name: getattr(self, name) for name in _FIXED_KEYS},
            "analysis": pairs[0] if self.analysis else None,
            "pairs": None if self.analysis else pairs,
            **super().to_dict(),
        }


def _fit_pairs(results: Results, sessions: Sessions, schedule: Schedule) -> verdict.Pairs:
    pairs = {}
    for pair in combinations(range(len(sessions.labels)), 2) if len(sessions.choices) else ():
        first, second = pair
        choices, buttons = (
            sessions.choices_between(pair),
            (sessions.labels[first], sessions.labels[second]),
        )
        probabilities = None
        if sessions.probabilities is not None:
            both = sessions.probabilities[..., list(pair)]
            probabilities = both[..., 0] / np.maximum(both.sum(axis=-1), 1e-300)
        with translating(matching.MatchingError):
            analysis = matching.analyze_choices(
                choices,
                sessions.rewards * (choices != matching.MISSED),
                schedule.probabilities,
                shown=sessions.shown,
                named_first=sessions.named[..., second] < sessions.named[..., first],
                probabilities=probabilities,
                seed=results.paradigm["seed"],
                labels=sessions.conditions,
                buttons=buttons,
                replay=partial(schedule.replay.reinforcers, pair) if schedule.replay else None,
            )
        # A press on a third button is no part of this pair, but no miss either.
        missed = (sessions.choices == matching.MISSED).sum(axis=(0, 2))
        pairs[buttons] = replace(analysis, missed=missed, n_missed=int(missed.sum()))
    return pairs


def _estimates(fit: matching.ChoiceAnalysis | None, n_pairs: int) -> dict[str, Estimate]:
    if fit is None:
        reason = "each pair of buttons has its own" if n_pairs else "no participant finished"
        return {name: Estimate(None, None, reason, label) for name, label in _LABELS.items()}
    rule, line = fit.description, fit.unreinforced
    no_order = "the order of mention did not vary" if fit.order_bias is None else None
    estimates = {
        "richer_share": Estimate(
            fit.richer_share, fit.richer_share_ci, None, "share on the richer button", chance=0.5
        ),
        "order_bias": Estimate(fit.order_bias, rule.order_bias_ci, no_order, "order bias, logit"),
    }
    for name, each in zip(_LABELS, (fit.unreinforced, fit.total), strict=False):
        estimates[name] = Estimate(
            each.sensitivity, each.sensitivity_ci, each.reason, _LABELS[name], each.chance.level
        )
    return estimates | {
        "log10_bias": Estimate(
            line.log10_bias, line.log10_bias_ci, line.reason, _LABELS["log10_bias"]
        ),
        "estimated_beta": Estimate(
            fit.estimated_beta,
            fit.estimated_beta_ci,
            fit.beta_reason,
            _LABELS["estimated_beta"],
            scale=fit.rule if fit.estimated_beta else None,
        ),
    }
