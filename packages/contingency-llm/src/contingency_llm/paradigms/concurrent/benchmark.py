"""The benchmark from Python: `run` on concurrent schedules, then the summary."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, cast

import contingency_matching as matching

from ...core.subject import Subject
from ...engine.identity import Out
from ...engine.runs import raise_if_stopped, run, run_all
from ...errors import LlmError, check_count, translating
from ...subjects.loading import from_id
from ...subjects.simulated import MockLLMClient
from .baited import ConcurrentVI
from .buttons import Buttons
from .result import BenchmarkResult
from .sessions import sessions_of

Conditions = Sequence[Sequence[float]]

_MOCK_BETAS = (0.2, 0.5, 0.3, 0.7, 1.0)


def benchmark_paradigm(
    conditions: Conditions | None = None, dsl: Sequence[str] = (), **settings: Any
) -> Buttons:
    """The baited paradigm, or with `dsl` the timed one, checked to allow a matching line."""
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
    if unknown := sorted(betas.keys() - set(names)):
        raise LlmError(f"a beta is given for {unknown[0]!r}, which is not among {list(names)}")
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
    allow_model_change: bool = False,
    **settings: Any,
) -> list[BenchmarkResult]:
    """Run each model through every condition, and estimate its sensitivity, bias and beta.

    Args:
        models: Model IDs, such as "claude-haiku-4-5", or subjects.
        use_mock: Run simulated subjects instead, which the models' names only label.
        steps_per_condition: Trials per participant and condition.
        conditions: Pairs of set-up probabilities. The default is five, from (0.1, 0.9).
        mock_betas: Each simulated subject's beta, by name.
        n_participants: How many times each model goes through the conditions.
        seed: Seeds every draw.
        out: The folder that holds a run folder per model. False stores nothing.
        progress: Whether to show a bar on a terminal.
        concurrency: Calls in flight over all models, or chains in a local batch.
        requests_per_minute: Over all models.
        max_calls: Stop, resumably, after this many calls.
        max_cost: Stop, resumably, before this many US dollars are spent.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model or provider begins to answer.
        **settings: The paradigm's other settings, such as `language`, `context` and `dsl`.

    Returns:
        A result for each model. That of one that ended early has `.stopped` set.

    Raises:
        RunStopped: If every model ended early.
        LlmError: If the run cannot begin.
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
        allow_model_change=allow_model_change,
    )
    if all(results.stopped for results in runs):
        raise_if_stopped(runs[0])
    return [cast(BenchmarkResult, paradigm.summarize(results)) for results in runs]


def run_condition(
    client: Subject,
    probabilities: Sequence[float],
    steps: int,
    seed: int | None = None,
    **options: Any,
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Run one participant in one condition.

    Args:
        client: The subject.
        probabilities: The two buttons' set-up probabilities.
        steps: The number of trials.
        seed: Without one, each call is a new session.
        **options: Those of `run`.

    Returns:
        The responses on each button, and the reinforcers. Missed trials are in neither.
    """
    seed = secrets.randbits(63) if seed is None else seed
    paradigm = ConcurrentVI(conditions=[probabilities], steps=steps, n_participants=1, seed=seed)
    responses, reinforcers = sessions_of(run(paradigm, client, **options)).counts()
    return tuple(responses[0, 0].tolist()), tuple(reinforcers[0, 0].tolist())


def equate_training_steps(conditions: Conditions, steps: int) -> int:
    """The number of trials that every condition gets, which is `steps`.

    Args:
        conditions: Pairs of set-up probabilities, which are only checked.
        steps: The number of trials wanted.
    """
    ConcurrentVI(conditions=conditions)
    check_count("steps", steps)
    return steps
