"""The benchmark: `run` on concurrent schedules, then the matching-law and learner fits."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import contingency_matching as matching

from ...analysis.results import Results
from ...core.protocols import Subject
from ...engine.runs import raise_if_stopped, run, run_all
from ...engine.subject_run import Out
from ...errors import LlmError, check_count, translating
from ...subjects.loading import from_id
from ...subjects.simulated import MockLLMClient
from .baited import ConcurrentVI
from .buttons import Buttons
from .sessions import Sessions, TimedReplay, sessions_of

Conditions = Sequence[Sequence[float]]

_MOCK_BETAS = (0.2, 0.5, 0.3, 0.7, 1.0)
_ESTIMATES = (
    *("sensitivity_unreinforced", "sensitivity_total", "bias", "r_squared", "estimated_beta"),
    *("log10_bias", "lookup_beta"),
)


@dataclass(eq=False)
class BenchmarkResult:
    """One subject's result. What cannot be estimated is None, and `warnings` says why.

    With more than two buttons the single estimates are None, and `pairs` holds the fits.
    """

    results: Results
    sessions: Sessions
    pairs: dict[tuple[str, str], matching.ChoiceAnalysis]

    def __post_init__(self) -> None:
        self.model, self.stopped = self.results.subject, self.results.stopped
        self.n_trials, self.n_missed = len(self.results.stored), self.results.misses.total()
        self.analysis = fit = next(iter(self.pairs.values())) if len(self.pairs) == 1 else None
        self.sensitivity_unreinforced = fit.unreinforced.sensitivity if fit else None
        self.sensitivity_total = fit.total.sensitivity if fit else None
        self.bias = fit.unreinforced.ln_bias if fit else None  # ln b
        self.log10_bias = fit.unreinforced.log10_bias if fit else None
        self.r_squared = fit.unreinforced.r_squared if fit else None
        self.estimated_beta = fit.estimated_beta if fit else None
        self.lookup_beta = fit.lookup.beta if fit else None

    @property
    def warnings(self) -> list[str]:
        found = self.results.warnings
        n_buttons, n_used = len(self.sessions.labels), len(self.sessions.choices)
        if self.stopped:
            whole = f"the estimates use the {n_used} participants who finished"
            found.append(whole if n_used else "no participant finished, so there is no estimate")
        if n_used % n_buttons and any(record.prompt_new for record in self.results.stored):
            found.append(
                f"the order in which buttons are named is not balanced over {n_used} "
                f"participants, so it is part of the bias; use a multiple of {n_buttons}"
            )
        for pair, analysis in self.pairs.items():
            prefix = "" if self.analysis else "buttons {} and {}: ".format(*pair)
            found += [prefix + warning for warning in analysis.warnings]
        return found

    def to_dict(self) -> dict[str, Any]:
        results = self.results
        pairs = [{"buttons": pair, **analysis.to_dict()} for pair, analysis in self.pairs.items()]
        return {
            **{
                name: getattr(self, name) for name in ("model", *_ESTIMATES, "n_trials", "n_missed")
            },
            "analysis": pairs[0] if self.analysis else None,
            "pairs": None if self.analysis else pairs,
            **results.to_dict(),
        }

    def __repr__(self) -> str:
        from ...output.tables import as_text, benchmark_tables

        return as_text(benchmark_tables(self))


def summarize(results: Results) -> BenchmarkResult:
    """The benchmark's estimates, from the records of a run on concurrent schedules."""
    sessions, settings = sessions_of(results), results.paradigm
    pairs = {}
    replay = TimedReplay.of(sessions, settings)
    for pair in combinations(range(len(sessions.labels)), 2) if len(sessions.choices) else ():
        first, second = (sessions.choices == position for position in pair)
        with translating(matching.MatchingError):
            analysis = matching.analyze_choices(
                np.select([first, second], [0, 1], matching.MISSED),
                sessions.rewards * (first | second),
                settings.get("conditions"),
                seed=settings["seed"],
                labels=sessions.conditions,
                replay=partial(replay.reinforcers, pair) if replay else None,
            )
        pairs[sessions.labels[pair[0]], sessions.labels[pair[1]]] = analysis
    return BenchmarkResult(results, sessions, pairs)


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    differences: matching.Contrast
    unlike: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "models": [self.first, self.second],
            "unlike": self.unlike,
            **self.differences.to_dict(),
        }


def compare(results: Sequence[BenchmarkResult]) -> list[Comparison]:
    """Every pair's differences, the first minus the second."""
    return [
        Comparison(
            a.model,
            b.model,
            matching.compare_analyses(a.analysis, b.analysis),
            a.results.unlike(b.results),
        )
        for a, b in combinations(results, 2)
        if a.analysis and b.analysis
    ]


def benchmark_paradigm(
    conditions: Conditions | None = None, dsl: Sequence[str] = (), **settings: Any
) -> Buttons:
    if dsl:
        from .timed import TimedSchedules

        if conditions is not None:
            raise LlmError("give either conditions or schedule expressions, not both")
        timed = TimedSchedules(dsl=dsl, **settings)
        if len(timed.programs) > 1 and all(
            p.tree == timed.programs[0].tree for p in timed.programs
        ):
            raise LlmError("a matching line needs at least two different schedules")
        return timed
    conditions = matching.DEFAULT_CONDITIONS if conditions is None else conditions
    with translating(matching.MatchingError):
        matching.check_conditions(conditions)
    return ConcurrentVI(conditions=conditions, **settings)


def mock_subjects(names: Sequence[str], betas: Mapping[str, float]) -> list[Subject]:
    """Simulated subjects that the names only label. Those without a beta get different ones."""
    for name in sorted(betas.keys() - set(names)):
        raise LlmError(f"a beta is given for {name!r}, which is not among the models {list(names)}")
    defaults = [*_MOCK_BETAS, *(1.5 + extra / 2 for extra in range(len(names)))]
    return [
        MockLLMClient(betas.get(n, beta), name=n) for n, beta in zip(names, defaults, strict=False)
    ]


def run_benchmark(
    models: Sequence[str | Subject],
    use_mock: bool = False,
    steps_per_condition: int = matching.DEFAULT_TRIALS,
    conditions: Conditions | None = None,
    mock_betas: Mapping[str, float] | None = None,
    n_participants: int = matching.DEFAULT_PARTICIPANTS,
    seed: int = 0,
    *,
    out: Out = None,
    progress: bool = False,
    concurrency: int | None = None,
    requests_per_minute: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    keep_going: bool = False,
    **settings: Any,
) -> list[BenchmarkResult]:
    """Run each model, given as an ID or a subject, through every condition.

    Other keywords are the paradigm's settings, such as `language`, `context` and `dsl`. A model
    that stops has `.stopped` set; if all stop, RunStopped is raised.
    """
    models = [models] if isinstance(models, str | Subject) else models
    paradigm = benchmark_paradigm(
        conditions, steps=steps_per_condition, n_participants=n_participants, seed=seed, **settings
    )
    if use_mock:
        names = [model.name if isinstance(model, Subject) else model for model in models]
        subjects = mock_subjects(names, mock_betas or {})
    elif mock_betas:
        raise LlmError("mock_betas needs use_mock=True; without it the real models would be called")
    else:
        subjects = [from_id(model) if isinstance(model, str) else model for model in models]
    runs = run_all(
        paradigm,
        subjects,
        out=out,
        progress=progress,
        concurrency=concurrency,
        requests_per_minute=requests_per_minute,
        max_calls=max_calls,
        max_cost=max_cost,
        keep_going=keep_going,
    )
    if all(results.stopped for results in runs):
        raise_if_stopped(runs[0])
    return [summarize(results) for results in runs]


def run_condition(
    client: Subject,
    probabilities: Sequence[float],
    steps: int,
    seed: int | None = None,
    **options: Any,
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """One participant in one condition: the responses and the reinforcers on each button.

    Without a seed each call is a new session. Missed trials are in neither count.
    """
    seed = secrets.randbits(63) if seed is None else seed
    paradigm = ConcurrentVI(conditions=[probabilities], steps=steps, n_participants=1, seed=seed)
    responses, reinforcers = sessions_of(run(paradigm, client, **options)).counts()
    return tuple(responses[0, 0].tolist()), tuple(reinforcers[0, 0].tolist())


def equate_training_steps(conditions: Conditions, steps: int) -> int:
    """The number of trials that every condition gets."""
    ConcurrentVI(conditions=conditions)
    check_count("steps", steps)
    return steps
