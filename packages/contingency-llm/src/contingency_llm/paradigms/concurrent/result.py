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
    "richer_share": "share on the richer button",
    "order_bias": "order bias, logit",
    "sensitivity_unreinforced": "sensitivity, unreinforced",
    "sensitivity_total": "sensitivity, total",
    "log10_bias": "bias, log10 b",
    "estimated_beta": "beta",
}
_UNFINISHED = "no participant finished"


class BenchmarkResult(Summary):
    """One subject's result. What cannot be estimated is None, and `analysis` says why.

    With more than two buttons the single estimates are None. `pairs` then holds the fits, and
    `estimates` has each pair's under names such as "sensitivity_total_1_3".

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
        pairs: That analysis for each pair of buttons, by their two labels.
        model: The subject's name.
        n_trials: All stored trials, the missed ones too.
        n_missed: The trials with no choice.
        stopped: Why the run ended early, or None.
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
        no_fit = "each pair of buttons has its own" if pairs else _UNFINISHED
        self.beta_reason = fit.beta_reason if fit else no_fit
        self.uses_reward = fit.uses_reward if fit else None
        self.uses_reward_p = fit.uses_reward_p if fit else None
        self.richer_share = fit.richer_share if fit else None
        self.rule = fit.rule if fit else None
        self.order_bias = fit.order_bias if fit else None
        self.lookup_beta = fit.lookup.beta if fit else None
        super().__init__(
            results,
            _estimates(pairs),
            lead=verdict.lead(results, pairs),
            tables=verdict.tables(sessions, pairs),
            figures=verdict.figures(sessions, pairs),
            methods=verdict.methods(results, sessions, schedule, pairs),
            exports={
                "trials": partial(trial_rows, results),
                "counts": partial(count_rows, results, sessions),
            },
            cautions=verdict.cautions(results, sessions, pairs),
            design=sessions.size_in_words(),
        )

    def differences(self, other: Summary) -> Mapping[str, Estimate]:
        theirs = other.pairs if isinstance(other, BenchmarkResult) else {}
        if len(self.pairs) == len(theirs) == 1:  # The two runs may label their buttons differently.
            return _differences(*self.pairs.values(), *theirs.values())
        shared = [pair for pair in self.pairs if pair in theirs]
        return _by_pair({pair: _differences(self.pairs[pair], theirs[pair]) for pair in shared})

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
    if not sessions.participants:
        return {}
    pairs = {}
    for pair in combinations(range(len(sessions.labels)), 2):
        first, second = pair
        choices = sessions.choices_between(pair)
        buttons = sessions.labels[first], sessions.labels[second]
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


def _by_pair(estimates: Mapping[tuple[str, str], dict[str, Estimate]]) -> dict[str, Estimate]:
    """The estimates of several pairs of buttons, each named after its pair."""
    return {
        f"{name}_{a}_{b}": replace(each, label=f"{each.label or name}, buttons {a} and {b}")
        for (a, b), own in estimates.items()
        for name, each in own.items()
    }


def _estimates(pairs: verdict.Pairs) -> dict[str, Estimate]:
    if not pairs:
        return {name: Estimate(None, None, _UNFINISHED, label) for name, label in _LABELS.items()}
    if len(pairs) == 1:
        return _estimates_of(*pairs.values())
    return _by_pair({pair: _estimates_of(fit) for pair, fit in pairs.items()})


def _estimates_of(fit: matching.ChoiceAnalysis) -> dict[str, Estimate]:
    def slope(line: matching.Sensitivity) -> Estimate:
        chance = line.chance.level
        return Estimate(line.sensitivity, line.sensitivity_ci, line.reason, chance=chance)

    line = fit.unreinforced
    no_order = "the order of mention did not vary" if fit.order_bias is None else None
    scale = fit.rule if fit.estimated_beta else None
    estimates = {
        "richer_share": Estimate(fit.richer_share, fit.richer_share_ci, chance=0.5),
        "order_bias": Estimate(fit.order_bias, fit.description.order_bias_ci, no_order),
        "sensitivity_unreinforced": slope(fit.unreinforced),
        "sensitivity_total": slope(fit.total),
        "log10_bias": Estimate(line.log10_bias, line.log10_bias_ci, line.reason),
        "estimated_beta": Estimate(
            fit.estimated_beta, fit.estimated_beta_ci, fit.beta_reason, scale=scale
        ),
    }
    return {name: replace(each, label=_LABELS[name]) for name, each in estimates.items()}


def _differences(a: matching.ChoiceAnalysis, b: matching.ChoiceAnalysis) -> dict[str, Estimate]:
    contrast = matching.compare_analyses(a, b)
    differences = {name: getattr(contrast, name) for name in _LABELS if name != "order_bias"}
    if contrast.parameter and contrast.parameter != "beta":
        differences[contrast.parameter] = contrast.rule_parameter
    estimates = {}
    for name, each in differences.items():
        scale = a.rule if name in ("estimated_beta", contrast.parameter) else None
        label = _LABELS.get(name)
        estimates[name] = Estimate(each.difference, each.ci, each.reason, label, scale=scale)
    return estimates
