"""A paradigm run on one subject or several: every check first, then the threads."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..analysis.results import Results
from ..core.protocols import Needs, Subject
from ..errors import LlmError, LlmWarning, RunStopped
from ..paradigms.base import Paradigm
from ..store.folder import folder_name
from .gate import Gate, Limits, Stop
from .identity import keep_fingerprint
from .progress import Progress
from .subject_run import Out, SubjectRun

MAX_TRIALS = 10_000_000


def checked_needs(
    paradigm: Paradigm,
    subject: Subject,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    dry: bool = False,
) -> Needs:
    if not isinstance(paradigm, Paradigm) or not isinstance(subject, Subject):
        raise LlmError("run takes a paradigm, then a subject, such as load('gpt2')")
    paradigm.validate()
    needs = Needs(
        paradigm,
        subject.learning_modes[0] if learning == "auto" else learning,
        subject.abilities & {"image", "audio"},
        (record,) if isinstance(record, str) else tuple(record),
        dry,
    )
    if not 0 < needs.n_trials <= MAX_TRIALS:
        raise LlmError(f"the run has {needs.n_trials:,} trials; it needs 1 to {MAX_TRIALS:,}")
    subject.check(needs)
    return needs


def run_all(
    paradigm: Paradigm,
    subjects: Sequence[Subject],
    *,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    out: Out = None,
    progress: bool = False,
    **limits: Any,
) -> list[Results]:
    """Run several subjects under shared `Limits`. One that stops has `.stopped` set."""
    gate = Gate(Limits(**limits))
    names = [folder_name(getattr(subject, "name", "")).casefold() for subject in subjects]
    if not names or len(set(names)) < len(names):
        raise LlmError("name at least one subject, and each only once (set .name on your own)")
    for subject in subjects:
        if gate.limits.max_cost and subject.concurrency and not subject.price:
            raise LlmError(f"the price of {subject.name} is unknown; --max-cost needs --price")
    needs = [checked_needs(paradigm, subject, learning, record) for subject in subjects]
    if needs[0].identical_participants:
        message = "some participants see the very same prompts; give each a persona, or a context"
        warnings.warn(message, LlmWarning, stacklevel=3)
    with ExitStack() as stack:
        bar = stack.enter_context(Progress(progress, needs[0].n_trials * len(subjects)))
        runs = [SubjectRun(need, s, gate, bar) for need, s in zip(needs, subjects, strict=True)]
        paths = [run.path(out) for run in runs]
        if len(runs) > 1 and out and Path(out) in paths:
            raise LlmError(f"{out} is one subject's run folder; name the folder above it")
        for run, path in zip(runs, paths, strict=True):
            stack.callback(keep_fingerprint, run.subject, run.origin["subject"])
            if path:
                run.open(path, stack, vouched_for=bool(out) and path == Path(out or ""))
        stack.callback(keep_fingerprint, paradigm, runs[0].origin["paradigm"])
        for run in runs:
            try:
                run.prepare()
            except Stop as stop:
                run.stop(stop)
        _execute([run for run in runs if not run.error])
        results = [run.finish() for run in runs]
    return results


def _execute(runs: Sequence[SubjectRun]) -> None:
    """Calls overlap in threads, which need no event loop and so work inside Jupyter too."""
    remote = [work for run in runs if run.subject.concurrency for work in run.workers]
    done = threading.Semaphore(0)

    def work_then_tell(work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:  # A client's own SystemExit or KeyboardInterrupt.
            failures.append(error)
        finally:
            finished.append(work)
            done.release()

    def wait() -> None:
        while len(finished) < n_started and not failures:
            done.acquire(timeout=0.5)  # Windows delivers Ctrl-C only between waits.

    finished: list[object] = []
    failures: list[BaseException] = []
    n_started = 0
    try:
        if len(runs) == len(remote) == 1:  # The user's own client stays on the caller's thread.
            remote.pop()()
        for work in remote:
            threading.Thread(target=work_then_tell, args=(work,), daemon=True).start()
            n_started += 1
        for run in runs:
            if not run.subject.concurrency:
                run.workers[0]()
                run.needs.memo.clear()
                if len(runs) > 1:
                    run.subject.release()
        wait()
        if failures:
            raise failures[0]
    except BaseException:
        for run in runs:
            run.stop(Stop("interrupted"))
        failures.clear()
        wait()  # Calls in flight are paid for, so keep them. A second Ctrl-C gives them up.
        raise


def raise_if_stopped(results: Results) -> Results:
    if results.stopped:
        kept = f"; the same call resumes from {results.folder}" if results.folder else ""
        message = f"{results.subject} stopped: {results.stopped}{kept}"
        raise RunStopped(message, results) from results.error
    return results


def run(paradigm: Paradigm, subject: Subject, **options: Any) -> Results:
    """Run a paradigm on a subject. The options are those of `run_all`.

    A real model's trials go to a folder under ./runs, or under `out`, as they happen, and the
    same call resumes them. `out=False` stores nothing.
    """
    return raise_if_stopped(run_all(paradigm, [subject], **options)[0])
