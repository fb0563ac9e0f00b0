"""Paradigms run on subjects: every check first, then the threads."""

from __future__ import annotations

import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..analysis.results import Results
from ..core.paradigm import BaseParadigm
from ..core.subject import Subject
from ..errors import LlmError, LlmWarning, Stop
from ..store.folder import MANIFEST, folder_name
from .design import Design
from .gate import Gate, Limits
from .identity import Out
from .progress import Progress, tell
from .subject_run import SubjectRun

_MOST_FOLDERS_NAMED = 6


class RunStopped(LlmError):
    """A run ended before its last trial.

    Attributes:
        results: The trials so far.
    """

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results


@dataclass(frozen=True)
class Cell:
    """One paradigm on one subject. The fields are the arguments of `run`."""

    paradigm: BaseParadigm
    subject: Subject
    out: Out = None
    learning: str = "auto"
    record: str | Sequence[str] = ()


def run(paradigm: BaseParadigm, subject: Subject, **options: Any) -> Results:
    """Run a paradigm on a subject.

    Args:
        paradigm: What makes the trials.
        subject: What answers them.
        **options: Those of `run_all`.

    Returns:
        The trials, from which `summarize` gives the estimates.

    Raises:
        RunStopped: If the run ends early. Its `.results` holds the trials so far.
        LlmError: If the run cannot begin. Nothing has then been spent.
    """
    return raise_if_stopped(run_all(paradigm, [subject], **options)[0])


def run_all(
    paradigm: BaseParadigm,
    subjects: Sequence[Subject],
    *,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    out: Out = None,
    progress: bool = False,
    **limits: Any,
) -> list[Results]:
    """Run a paradigm on several subjects at once, under shared limits.

    Args:
        paradigm: What makes the trials.
        subjects: What answers them. Each needs a name of its own.
        learning: One of the subject's learning modes, or "auto" for its first.
        record: The names of arrays to record on each trial.
        out: The folder that holds a run folder per subject; trials already there are reused.
            By default a real model's go under ./runs. False stores nothing.
        progress: Whether to show a bar on a terminal.
        **limits: concurrency, requests_per_minute, max_calls, max_cost (US dollars), keep_going
            and allow_model_change.

    Returns:
        Each subject's results. Those of one that ended early have `.stopped` set.

    Raises:
        LlmError: If a run cannot begin. Nothing has then been spent on trials.
    """
    names = [folder_name(getattr(subject, "name", "")).casefold() for subject in subjects]
    if not names or len(set(names)) < len(names):
        raise LlmError("name at least one subject, and each only once (set .name on your own)")
    if len(subjects) > 1 and out and Path(out, MANIFEST).exists():
        raise LlmError(f"{out} is one subject's run folder; name the folder above it")
    cells = [Cell(paradigm, subject, out, learning, record) for subject in subjects]
    return run_cells(cells, Limits(**limits), progress)


def run_cells(cells: Sequence[Cell], limits: Limits, progress: bool = False) -> list[Results]:
    """Run cells at once, under one budget and one progress bar."""
    gate = Gate(limits)
    for cell in cells:
        if limits.max_cost and cell.subject.concurrency and not cell.subject.price:
            raise LlmError(f"the price of {cell.subject.name} is unknown; --max-cost needs --price")
    designs = [Design(cell.paradigm, cell.subject, cell.learning, cell.record) for cell in cells]
    if any(design.identical_participants for design in designs):
        message = "some participants see the very same prompts; give each a persona, or a context"
        warnings.warn(message, LlmWarning, stacklevel=4)
    with ExitStack() as stack:
        bar = stack.enter_context(Progress(progress, sum(each.n_trials for each in designs)))
        runs = [SubjectRun(d, cell.out, gate, bar) for d, cell in zip(designs, cells, strict=True)]
        _share_subjects(runs)
        for run in runs:
            stack.callback(run.close)
            run.open()
        for run in runs:
            run.announce(name_new_folder=len(runs) <= _MOST_FOLDERS_NAMED)
        folders = [run.folder.path.absolute() for run in runs if run.folder]
        if folders and len(runs) > _MOST_FOLDERS_NAMED:
            bar.say(f"Writing trials under {os.path.commonpath(folders)}")
        for run in runs:
            try:
                run.prepare()
            except Stop as stop:
                run.stop(stop)
        _execute([run for run in runs if not run.error])
    return [run.results() for run in runs]


def _share_subjects(runs: Sequence[SubjectRun]) -> None:
    """A model has as many calls in flight over all its cells as it would have in one."""
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.subject.name].append(run)
    for cells in by_name.values():
        slots = threading.Semaphore(cells[0].n_workers)
        for run in cells if len(cells) > 1 else ():
            run.share_subject(slots, len(cells))


def _execute(runs: Sequence[SubjectRun]) -> None:
    """Calls overlap in threads, which need no event loop and so work inside Jupyter too."""
    remote = [run for run in runs if run.makes_calls for _ in range(run.n_workers)]
    local = [run for run in runs if not run.makes_calls]
    done = threading.Semaphore(0)

    def work_then_tell(run: SubjectRun) -> None:
        try:
            run.work()
        except BaseException as error:  # A client's own SystemExit or KeyboardInterrupt.
            failures.append(error)
        finally:
            finished.append(run)
            done.release()

    def wait() -> None:
        while len(finished) < n_started and not failures:
            done.acquire(timeout=0.5)  # Windows delivers Ctrl-C only between waits.

    finished: list[SubjectRun] = []
    failures: list[BaseException] = []
    n_started = 0
    try:
        # The user's own client stays on the caller's thread. An API client does not, since Ctrl-C
        # there would throw away the call in flight.
        if len(runs) == len(remote) == 1 and remote[0].subject.concurrency == 1:
            remote.pop().work()
        for run in remote:
            threading.Thread(target=work_then_tell, args=(run,), daemon=True).start()
            n_started += 1
        for run, following in zip(local, [*local[1:], None], strict=False):
            run.work()
            run.design.task.drop_states()
            if following and following.subject is not run.subject:
                run.subject.release()
        wait()
        if failures:
            raise failures[0]
    except BaseException:
        for run in runs:
            run.stop(Stop("interrupted"))
        failures.clear()
        if n_calls := sum(run.account.n_in_flight for run in runs):
            tell(f"Waiting for {n_calls} calls in flight, to store them. Ctrl-C gives them up.")
        wait()
        raise


def raise_if_stopped(results: Results) -> Results:
    """The results of a finished run; RunStopped for any other."""
    if results.stopped:
        kept = f"; out={str(results.folder)!r} resumes it" if results.folder else ""
        message = f"{results.subject} stopped: {results.stopped}{kept}"
        raise RunStopped(message, results) from results.error
    return results
