"""A paradigm run on one subject or several: checks first, then folders, threads and stopping."""

from __future__ import annotations

import json
import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from .errors import LlmError, LlmWarning, RunStopped
from .identity import fingerprint, keep_fingerprint
from .limits import Gate, Limits, Stop
from .paradigms.base import Paradigm
from .progress import Progress
from .protocols import Answer, Needs, Query, Subject
from .records import Record, digest, to_json
from .results import Results
from .runner import Runner
from .store import MANIFEST, Manifest, RunFolder, folder_name
from .usage import NOTHING_USED, Usage, total

Out = str | os.PathLike[str] | Literal[False] | None

DEFAULT_PARENT = "runs"
MAX_TRIALS = 10_000_000
_LIBRARIES = ("contingency_llm", "contingency_matching", "contingency_hil", "numpy")
_LIBRARIES_OF_SUBJECTS = ("anthropic", "openai", "torch", "transformers")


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


class _Run:
    """One subject's part of a command."""

    def __init__(self, needs: Needs, subject: Subject, gate: Gate, progress: Progress) -> None:
        self.needs, self.subject, self.gate, self.progress = needs, subject, gate, progress
        paradigm = needs.paradigm
        identity = {
            "paradigm": {"name": paradigm.name, **paradigm.settings()},
            "subject": {"name": subject.name, **subject.settings()},
            "learning": needs.learning,
            "record": sorted(needs.record),
        }
        self.identity: Manifest = json.loads(to_json(identity))
        self.origin = {
            "subject": fingerprint(subject),
            "paradigm": fingerprint(paradigm),
            "address": subject.address(),
        }
        self.manifest: Manifest = self.identity | {
            "origin": self.origin,
            "n_participants": 0,
            "serving": None,
            "stopped": None,
            "setup_usage": NOTHING_USED._asdict(),
            "sittings": [],
        }
        self.folder: RunFolder | None = None
        self.workers: list[Callable[[], None]] = []
        self.records: list[Record] = []
        self.recordings: dict[tuple[int, int, int], Any] = {}
        self.stopped = threading.Event()
        self.error: BaseException | None = None
        self.n_resumed = self._n_new = self._n_missed = self._n_missed_in_a_row = 0

    def path(self, out: Out) -> Path | None:
        name = folder_name(self.subject.name)
        if out is False or (out is None and not self.subject.real):
            return None
        if out is None:
            return Path(DEFAULT_PARENT, f"{name}-{digest([self.identity, self.origin])[:8]}")
        return Path(out) if Path(out, MANIFEST).exists() else Path(out, name)

    def open(self, path: Path, stack: ExitStack, vouched_for: bool) -> None:
        """By naming the run folder itself, the user vouches that changed code is the same run."""
        self.folder = RunFolder(path, self.identity)
        stack.callback(self.folder.close)
        self.manifest |= self.folder.manifest
        self.records = self.folder.records
        changed = [key for key, now in self.origin.items() if now != self.manifest["origin"][key]]
        if changed and not vouched_for:
            what = "server's address" if "address" in changed else f"{changed[0]}'s code or values"
            raise LlmError(
                f"the {what} changed since {path} was run. If it is still the same experiment, "
                "name that very folder as --out (out=) to resume it; if not, name a new one"
            )
        self.manifest["origin"] = self.origin
        set_up = self.subject.priced(Usage(**self.manifest["setup_usage"]))
        self.manifest["setup_usage"] = set_up._asdict()
        for record in self.records:
            record.usage = record.usage and self.subject.priced(record.usage)
        self.gate.count_earlier(self.subject.name, set_up, [r.usage for r in self.records])

    def prepare(self) -> None:
        paradigm, manifest = self.needs.paradigm, self.manifest
        self.workers = self._workers()
        self.n_resumed = sum(r.participant < paradigm.n_participants for r in self.records)
        self.progress.resumed(self.folder.path if self.folder else None, self.n_resumed)
        if paradigm.n_participants > manifest["n_participants"] or manifest["stopped"]:
            manifest["stopped"] = "the run has not finished"
        manifest["n_participants"] = max(manifest["n_participants"], paradigm.n_participants)
        if manifest["n_participants"] == paradigm.n_participants:
            manifest["identical_participants"] = self.needs.identical_participants
        manifest["effects"] = json.loads(to_json([vars(effect) for effect in paradigm.effects]))
        manifest["notes"] = paradigm.notes()
        modules = [sys.modules.get(name) for name in _LIBRARIES + _LIBRARIES_OF_SUBJECTS]
        versions = {m.__name__: str(getattr(m, "__version__", "")) for m in modules if m}
        manifest["sittings"].append(
            {
                "started": datetime.now(UTC).isoformat(timespec="seconds"),
                "versions": {"python": platform.python_version(), **versions},
            }
        )
        manifest["serving"] = self.subject.prepare(self.needs, manifest["serving"], self._set_up)
        self._save()

    def _set_up(self, ask: Callable[[], Answer]) -> Answer:
        answer = self.gate.call(self.subject.name, ask, self.stopped)
        usage = total([Usage(**self.manifest["setup_usage"]), answer.usage])
        self.manifest["setup_usage"] = usage._asdict()
        self._save()
        return answer

    def _save(self) -> None:
        if self.folder:
            try:
                self.folder.write_manifest(self.manifest)
            except OSError as error:
                raise LlmError(f"{self.folder.path}: cannot write: {error.strerror}") from None

    def _workers(self) -> list[Callable[[], None]]:
        subject = self.subject
        calls = subject.concurrency is not None
        n_workers = (calls and (self.gate.limits.concurrency or subject.concurrency)) or 1
        runner = Runner(
            self.needs,
            self._respond_through_gate if calls else subject.respond,
            self._append,
            self.records,
            batch_size=1 if calls else self.gate.limits.concurrency or subject.batch_size,
            lookahead=subject.lookahead,
            overlap=n_workers > 1,
        )
        return [partial(self._work, runner)] * n_workers

    def _respond_through_gate(self, queries: Sequence[Query]) -> list[Answer]:
        name, respond = self.subject.name, self.subject.respond
        return [self.gate.call(name, lambda: respond(queries)[0], self.stopped)]

    def _work(self, runner: Runner) -> None:
        try:
            runner.work()
        except Exception as error:  # One subject's failure must not cost another's results.
            self.stop(error)

    def stop(self, error: BaseException) -> None:
        self.error = self.error or error
        self.stopped.set()

    def _append(self, record: Record, answer: Answer) -> None:
        if self.folder:
            self.folder.append(record, answer.recordings)
        elif answer.recordings:
            self.recordings[record.key] = answer.recordings
        self.records.append(record)
        self.progress.advance(self.gate.used)
        self._n_new += 1
        self._n_missed_in_a_row = self._n_missed_in_a_row + 1 if record.miss else 0
        if record.miss and self.subject.concurrency and not self.gate.limits.keep_going:
            self._n_missed += 1
            if self._n_missed >= 0.95 * max(self._n_new, 40) or self._n_missed_in_a_row >= 100:
                self.stop(
                    Stop(
                        f"nearly every answer is missed (the latest is {record.miss}: "
                        f"{record.text!r:.80}). Change the prompt or --max-tokens, or add "
                        "--keep-going"
                    )
                )

    def finish(self) -> Results:
        manifest, n_participants = self.manifest, self.needs.paradigm.n_participants
        if isinstance(self.error, LlmError):
            manifest["stopped"] = str(self.error)
        elif self.error:
            # A client's own exception may quote its key, so only its type is kept.
            detail = " was raised" if self.subject.concurrency else f": {self.error}"
            manifest["stopped"] = type(self.error).__name__ + detail
        elif n_participants == manifest["n_participants"]:
            manifest["stopped"] = None
        with suppress(LlmError):  # The trials are on disk, and a resume finds them complete.
            self._save()
        asked = manifest | {
            "n_participants": n_participants,
            "identical_participants": self.needs.identical_participants,
            "stopped": self.error and manifest["stopped"],
        }
        records = [record for record in self.records if record.participant < n_participants]
        path = self.folder.path if self.folder else None
        return Results(asked, records, path, self.recordings, self.n_resumed, self.error)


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
        runs = [_Run(need, s, gate, bar) for need, s in zip(needs, subjects, strict=True)]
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


def _execute(runs: Sequence[_Run]) -> None:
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
