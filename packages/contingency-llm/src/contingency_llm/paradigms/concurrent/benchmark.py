"""The benchmark from Python: `run` on concurrent schedules, then the summary."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, cast

import contingency_matching as matching

from ...core.context import Context
from ...core.subject import Subject
from ...engine.gate import Limits
from ...engine.identity import Out
from ...engine.runs import cells_of, raise_if_stopped, run, run_cells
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
        first, *others = (program.tree for program in timed.programs)
        if others and all(tree == first for tree in others):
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
        MockLLMClient(betas.get(name, beta), name=name)
        for name, beta in zip(names, defaults, strict=False)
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
    context: Context | str = "totals",
    language: str = "en",
    dsl: Sequence[str] = (),
    out: Out = None,
    progress: bool = False,
    concurrency: int | None = None,
    requests_per_minute: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    keep_going: bool = False,
    allow_model_change: bool = False,
    **settings: object,
) -> list[BenchmarkResult]:
    """Run each model through every condition, and estimate its sensitivity, bias and beta.

    Args:
        models: Model IDs, such as "claude-haiku-4-5", or subjects.
        use_mock: Run simulated subjects instead, which the models' names only label.
        steps_per_condition: Trials per participant and condition.
        conditions: Pairs of set-up probabilities. The default is five pairs, from (0.1, 0.9) to
            (0.9, 0.1).
        mock_betas: Each simulated subject's beta, by name.
        n_participants: How many times each model goes through the conditions.
        seed: Seeds every draw.
        context: What a prompt shows of the session so far: "totals", "full" or "window:K".
        language: The prompt's language, "en" or "ja".
        dsl: Timed schedules in place of `conditions`, such as "Conc(VI 30s, VI 90s, COD=2s)".
        out: The folder that holds a run folder for each model. The default is as in `run`.
        progress: Whether to show a bar on a terminal.
        concurrency: The most calls in flight in all, or chains in a local model's batch.
        requests_per_minute: The most calls a minute in all, retries included.
        max_calls: Stop, resumably, after this many calls in all. Earlier starts count too.
        max_cost: Stop, resumably, before this many US dollars are spent in all.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model or provider begins to answer.
        **settings: Any other setting of `paradigms.ConcurrentVI`, or with `dsl` of
            `paradigms.TimedSchedules`, such as `labels`, `personas` and `template`.

    Returns:
        A result for each model. That of one that ended early has `.stopped` set.

    Raises:
        RunStopped: If every model ended early.
        LlmError: If the run cannot begin.
    """
    models = [models] if isinstance(models, str | Subject) else models
    if "steps" in settings:
        raise LlmError("run_benchmark calls it steps_per_condition, not steps")
    paradigm = benchmark_paradigm(
        conditions,
        dsl,
        steps=steps_per_condition,
        n_participants=n_participants,
        seed=seed,
        context=context,
        language=language,
        **settings,
    )
    if use_mock:
        names = [model.name if isinstance(model, Subject) else model for model in models]
        subjects = mock_subjects(names, mock_betas or {})
    elif mock_betas:
        raise LlmError("mock_betas needs use_mock=True; without it the real models would be called")
    else:
        subjects = [from_id(model) if isinstance(model, str) else model for model in models]
    limits = Limits(
        concurrency, requests_per_minute, max_calls, max_cost, keep_going, allow_model_change
    )
    runs = run_cells(cells_of(paradigm, subjects, out), limits, progress)
    if all(results.stopped for results in runs):
        raise_if_stopped(runs[0])
    return [cast(BenchmarkResult, paradigm.summarize(results)) for results in runs]


def run_condition(
    client: Subject,
    probabilities: Sequence[float],
    steps: int,
    seed: int | None = None,
    *,
    out: Out = None,
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Run one participant in one condition.

    Args:
        client: The subject.
        probabilities: The two buttons' set-up probabilities.
        steps: The number of trials.
        seed: Without one, each call is a new session.
        out: Where the trials are stored, as in `run`.

    Returns:
        The responses on each button, and the reinforcers. Missed trials are in neither.
    """
    seed = secrets.randbits(63) if seed is None else seed
    paradigm = ConcurrentVI(conditions=[probabilities], steps=steps, n_participants=1, seed=seed)
    responses, reinforcers = sessions_of(run(paradigm, client, out=out)).counts()
    return tuple(responses[0, 0].tolist()), tuple(reinforcers[0, 0].tolist())


def equate_training_steps(conditions: Conditions, steps: int) -> int:
    """Give the number of trials that every condition gets, as contingency-bench does.

    Args:
        conditions: Pairs of set-up probabilities, which are only checked.
        steps: The number of trials wanted.

    Returns:
        `steps`, since every condition has the same number of trials here.
    """
    ConcurrentVI(conditions=conditions)
    check_count("steps", steps)
    return steps
