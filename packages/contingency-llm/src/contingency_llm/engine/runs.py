"""Paradigms run on subjects: every check first, then the threads."""

from __future__ import annotations

import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..analysis.results import Results
from ..core.paradigm import BaseParadigm
from ..core.subject import Subject
from ..errors import LlmError, LlmWarning, Stop
from ..store.folder import MANIFEST, folder_name
from .design import Design
from .gate import Gate, Limits
from .identity import Out
from .progress import Progress, tell
from .rehearsal import Rehearsal
from .subject_run import SubjectRun

_MOST_FOLDERS_NAMED = 6


class RunStopped(LlmError):
    """A run ended before its last trial.

    Args:
        message: Why it ended, and how to resume it.
        results: The trials so far. It is kept as `.results`.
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


def run(
    paradigm: BaseParadigm,
    subject: Subject,
    *,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    out: Out = None,
    progress: bool = False,
    concurrency: int | None = None,
    requests_per_minute: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    keep_going: bool = False,
    allow_model_change: bool = False,
) -> Results:
    """Run a paradigm on a subject.

    Before the first trial it checks that the subject can do all that the run needs. Trials are
    stored as they are answered, and the same call resumes a run that stopped. The logger
    "contingency_llm" says when stored trials are reused.

    Args:
        paradigm: What makes the trials, such as `paradigms.CategoryLearning()`.
        subject: What answers them, such as `load("gpt2")`.
        learning: How the subject learns from earlier trials: one of its `learning_modes`, such as
            "in_context" or "weights". "auto" is the first of them.
        record: The names of arrays to keep for each trial, from the subject's `recordings`.
            `Results.recording` reads them.
        out: The folder in which the subject's run folder is made, or a run folder itself. By
            default a model's trials go under ./runs, and a simulated learner's are not stored.
            False stores nothing.
        progress: Whether to show a bar on a terminal.
        concurrency: The most calls in flight, or chains in a local model's batch.
        requests_per_minute: The most calls a minute, retries included.
        max_calls: Stop, resumably, after this many calls. Earlier starts count too.
        max_cost: Stop, resumably, before this many US dollars are spent.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model or provider begins to answer.

    Returns:
        The trials, from which `summarize` gives the estimates.

    Raises:
        RunStopped: If the run ends early. Its `.results` holds the trials so far.
        LlmError: If the run cannot begin. Nothing has then been spent on trials.
    """
    limits = Limits(
        concurrency, requests_per_minute, max_calls, max_cost, keep_going, allow_model_change
    )
    cells = cells_of(paradigm, [subject], out, learning, record)
    return raise_if_stopped(run_cells(cells, limits, progress)[0])


def run_all(
    paradigm: BaseParadigm,
    subjects: Sequence[Subject],
    *,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    out: Out = None,
    progress: bool = False,
    concurrency: int | None = None,
    requests_per_minute: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    keep_going: bool = False,
    allow_model_change: bool = False,
) -> list[Results]:
    """Run a paradigm on several subjects at once, under limits that they share.

    Args:
        paradigm: What makes the trials.
        subjects: What answers them. Each needs a name of its own.
        learning: As in `run`.
        record: As in `run`.
        out: The folder that holds a run folder for each subject. The default is as in `run`.
        progress: Whether to show a bar on a terminal.
        concurrency: The most calls in flight in all, or chains in a local model's batch.
        requests_per_minute: The most calls a minute in all, retries included.
        max_calls: Stop, resumably, after this many calls in all. Earlier starts count too.
        max_cost: Stop, resumably, before this many US dollars are spent in all.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model or provider begins to answer.

    Returns:
        Each subject's results. Those of one that ended early have `.stopped` set.

    Raises:
        LlmError: If a run cannot begin. Nothing has then been spent on trials.
    """
    limits = Limits(
        concurrency, requests_per_minute, max_calls, max_cost, keep_going, allow_model_change
    )
    return run_cells(cells_of(paradigm, subjects, out, learning, record), limits, progress)


def cells_of(
    paradigm: BaseParadigm,
    subjects: Sequence[Subject],
    out: Out,
    learning: str = "auto",
    record: str | Sequence[str] = (),
) -> list[Cell]:
    """A cell for each subject, checked to have a folder of its own."""
    names = [folder_name(getattr(subject, "name", "")).casefold() for subject in subjects]
    if not names or len(set(names)) < len(names):
        raise LlmError("name at least one subject, and each only once (set .name on your own)")
    if len(subjects) > 1 and out and Path(out, MANIFEST).exists():
        raise LlmError(f"{out} is one subject's run folder; name the folder above it")
    return [Cell(paradigm, subject, out, learning, record) for subject in subjects]


def designs_of(cells: Sequence[Cell], dry: bool = False) -> Iterator[Design]:
    """Check each cell in turn. Cells with the same paradigm share its rehearsal."""
    rehearsals: dict[int, Rehearsal] = {}
    for cell in cells:
        if id(cell.paradigm) not in rehearsals:
            rehearsals[id(cell.paradigm)] = Rehearsal(cell.paradigm)
        yield Design(rehearsals[id(cell.paradigm)], cell.subject, cell.learning, cell.record, dry)


def run_cells(cells: Sequence[Cell], limits: Limits, progress: bool = False) -> list[Results]:
    """Run cells at once, under one budget and one progress bar."""
    gate = Gate(limits)
    for cell in cells:
        if limits.max_cost and cell.subject.concurrency and not cell.subject.price:
            raise LlmError(f"the price of {cell.subject.name} is unknown; --max-cost needs --price")
    designs = list(designs_of(cells))
    if any(design.rehearsal.identical_participants for design in designs):
        message = "some participants see the very same prompts; give each a persona, or a context"
        warnings.warn(message, LlmWarning, stacklevel=3)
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
        if len(cells) > 1:
            slots = threading.Semaphore(cells[0].n_workers)
            for run in cells:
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


def raise_if_refused(runs: Sequence[Results]) -> None:
    """Raise the first run's error if that is unusable input, and no run has a trial to show."""
    error, has_trials = runs[0].error, any(results.stored for results in runs)
    if isinstance(error, LlmError) and not isinstance(error, Stop) and not has_trials:
        raise error
