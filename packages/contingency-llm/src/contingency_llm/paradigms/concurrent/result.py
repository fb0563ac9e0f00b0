"""The benchmark's result: the fits, and the estimates that are taken from them."""

from __future__ import annotations

from collections.abc import Mapping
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
    *("log10_bias", "lookup_beta", "n_missed"),
)
_LABELS = {
    "sensitivity_unreinforced": "sensitivity, unreinforced",
    "sensitivity_total": "sensitivity, total",
    "log10_bias": "bias, log10 b",
    "estimated_beta": "beta, likelihood",
}


class BenchmarkResult(Summary):
    """One subject's result. What cannot be estimated is None, and `warnings` says why.

    With more than two buttons the single estimates are None, and `pairs` holds the fits.

    Args:
        results: The run.
        sessions: Its finished participants, as arrays.
        schedule: What is known of the schedule that was run.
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
        self.lookup_beta = fit.lookup.beta if fit else None
        n_participants, n_conditions, n_trials = sessions.choices.shape
        super().__init__(
            results,
            _estimates(fit, len(pairs)),
            tables=verdict.tables(sessions, pairs),
            figures=verdict.figures(sessions, pairs),
            methods=verdict.methods(results, sessions, schedule),
            exports={
                "trials": partial(trial_rows, results),
                "counts": partial(count_rows, results, sessions),
            },
            cautions=verdict.cautions(results, sessions, pairs),
            design=f"{n_participants} participants x {n_conditions} conditions x {n_trials} trials",
        )

    def differences(self, other: Summary) -> Mapping[str, Estimate]:
        if not (self.analysis and isinstance(other, BenchmarkResult) and other.analysis):
            return {}
        contrast = matching.compare_analyses(self.analysis, other.analysis)
        differences = {name: getattr(contrast, name) for name in _LABELS}
        return {
            n: Estimate(d.difference, d.ci, d.reason, _LABELS[n]) for n, d in differences.items()
        }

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
        first, second = (sessions.choices == position for position in pair)
        with translating(matching.MatchingError):
            analysis = matching.analyze_choices(
                np.select([first, second], [0, 1], matching.MISSED),
                sessions.rewards * (first | second),
                schedule.probabilities,
                seed=results.paradigm["seed"],
                labels=sessions.conditions,
                replay=partial(schedule.replay.reinforcers, pair) if schedule.replay else None,
            )
        pairs[sessions.labels[pair[0]], sessions.labels[pair[1]]] = analysis
    return pairs


def _estimates(fit: matching.ChoiceAnalysis | None, n_pairs: int) -> dict[str, Estimate]:
    if fit is None:
        reason = "each pair of buttons has its own" if n_pairs else "no participant finished"
        return {name: Estimate(None, None, reason, label) for name, label in _LABELS.items()}
    estimates = {
        name: Estimate(
            line.sensitivity,
            line.sensitivity_ci,
            line.reason,
            _LABELS[name],
            line.chance.level,
            line.chance.p_value,
        )
        for name, line in zip(_LABELS, (fit.unreinforced, fit.total), strict=False)
    }
    line = fit.unreinforced
    return estimates | {
        "log10_bias": Estimate(
            line.log10_bias, line.log10_bias_ci, line.reason, _LABELS["log10_bias"]
        ),
        "estimated_beta": Estimate(
            fit.estimated_beta, fit.estimated_beta_ci, fit.beta_reason, _LABELS["estimated_beta"]
        ),
    }
