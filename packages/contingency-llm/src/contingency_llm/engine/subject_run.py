"""One subject's run: its folder, its manifest, its workers and why it stops."""

from __future__ import annotations

import math
import platform
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..analysis.results import Results
from ..core.added_settings import as_begun
from ..core.query import Query
from ..core.records import Record, as_stored
from ..core.subject import Answer, AnyAnswer
from ..core.usage import Usage, total_to_store
from ..errors import LlmError, ParadigmChanged, Stop
from ..store.folder import INPUTS, MANIFEST, RunFolder
from ..store.inputs import inputs_of
from .budget import Account, Purpose
from .design import Design
from .gate import Gate
from .identity import Identity, Out
from .progress import Progress, tell
from .runner import Runner
from .watch import Watch

_LIBRARIES = ("contingency_llm", "contingency_matching", "contingency_hil", "numpy")
_LIBRARIES_OF_SUBJECTS = ("anthropic", "openai", "torch", "transformers")


class SubjectRun:
    """Call `open`, `prepare`, then `work` from `n_workers` threads; `close` whatever happens."""

    def __init__(self, design: Design, out: Out, gate: Gate, progress: Progress) -> None:
        self.design, self.subject, self.out = design, design.subject, out
        self.gate, self.progress = gate, progress
        self.identity = Identity(design)
        self.manifest = replace(self.identity.manifest)
        self.folder: RunFolder | None = None
        self.records: list[Record] = []
        self.recordings: dict[tuple[int, int, int], Any] = {}
        self.account = Account(design.n_trials)
        self.stopped = threading.Event()
        self.error: BaseException | None = None
        self.n_resumed = 0
        self.makes_calls = self.subject.concurrency is not None
        self.n_workers = 1
        if self.subject.concurrency:
            self.n_workers = gate.limits.concurrency or self.subject.concurrency
        self._slots: threading.Semaphore | None = None
        self._is_prepared = False
        self._saving = threading.Lock()

    def share_subject(self, slots: threading.Semaphore, n_cells: int) -> None:
        """Take a part of the calls in flight of a subject that runs in several cells at once."""
        self.n_workers, self._slots = math.ceil(self.n_workers / n_cells), slots

    def open(self) -> None:
        """Find the folder, and check the trials in it against the design. This spends nothing."""
        if self.out is False or (self.out is None and not self.subject.worth_storing):
            self._runner = self._replay(self.design, [])
        elif self.out is None:
            for path in self.identity.default_folders():
                with suppress(ParadigmChanged):  # It was edited, so that is another run.
                    self._take_over(path)
                    break
        else:
            try:
                self._take_over(self.identity.named_folder(self.out))
            except ParadigmChanged as error:
                raise LlmError(f"{error}. Use a new run folder") from None
        self._open_account()

    def _take_over(self, path: Path) -> None:
        folder = RunFolder(path)
        try:
            design, stored = self.design, folder.manifest
            if stored and folder.records:
                self._check_same_run(folder)
                paradigm = as_begun(design.paradigm, stored.paradigm)
                if paradigm is not design.paradigm:
                    design = Design(paradigm, self.subject, stored.learning, stored.record)
            self._runner = self._replay(design, folder.records)
        except BaseException:
            folder.close()
            raise
        now = self.manifest
        if stored and folder.records:
            known = {k: now.subject[k] for k in self.subject.settings_found if now.subject.get(k)}
            self.manifest = replace(
                stored, subject=stored.subject | known, address=now.address, own_code=now.own_code
            )
        elif stored:  # Settings that never gave a trial bind nothing, but what is spent is spent.
            now.setup_usage, now.n_lost = stored.setup_usage, stored.n_lost
        self.manifest.n_lost += stored.n_in_flight if stored else 0
        self.design, self.folder, self.records = design, folder, folder.records

    def _check_same_run(self, folder: RunFolder) -> None:
        assert folder.manifest
        path = folder.path
        if changes := self.identity.changes_from(folder.manifest):
            raise LlmError(
                f"{path} holds a run with other settings: {'; '.join(changes)}. Finish that with "
                f"`contingency-llm resume {path}`, or name another folder with --out"
            )
        # By naming the run folder itself, the user vouches for the new address.
        if folder.manifest.address != self.manifest.address and path != Path(self.out or ""):
            raise LlmError(
                f"the server's address changed since {path} was run. If it is still the same "
                "model, name that very folder as --out (out=) to resume it; if not, name a new one"
            )

    def _replay(self, design: Design, records: Sequence[Record]) -> Runner:
        batch_size = self.gate.limits.concurrency or self.subject.batch_size
        return Runner(
            design,
            records,
            batch_size=1 if self.makes_calls else batch_size,
            lookahead=1 if self.makes_calls else self.subject.lookahead,
            overlap=self.n_workers > 1,
        )

    def _open_account(self) -> None:
        subject, manifest, account = self.subject, self.manifest, self.account
        self.n_resumed = self._runner.n_done.total()
        self._watch = Watch(self.gate.limits, self.records)
        if not self.makes_calls:
            return
        if self.gate.limits.max_cost:
            first = next(self.design.rehearse())
            account.likely_usd = subject.likely_usage(first).cost_usd or 0.0
            account.most_usd = subject.most_usage(first).cost_usd or 0.0
        manifest.setup_usage = subject.priced(manifest.setup_usage)
        account.charge(manifest.setup_usage, Purpose.SET_UP)
        for record in self.records:
            if record.usage:
                record.usage = subject.priced(record.usage)
                account.charge(record.usage, Purpose.NEW_TRIAL)
        account.n_trials, account.n_lost = self.n_resumed, manifest.n_lost
        self.gate.open(account)

    def announce(self, name_new_folder: bool) -> None:
        """Say what is reused, or what might have been. This comes before any spending."""
        self.progress.skip(self.n_resumed)
        if not self.folder:
            return
        path = self.folder.path
        if self.n_resumed:
            note = f"Resuming {path}: {self.n_resumed:,} trials are already there."
            if not self.identity.is_declared:
                note += (
                    f" If {self.subject.name}'s code has changed since, they are the old code's:"
                    " name another folder."
                )
            tell(note)
            return
        if self.subject.worth_storing and (near := self.identity.near_match(path)):
            tell(near)
        if name_new_folder:
            self.progress.say(f"Writing trials to {path}")

    def prepare(self) -> None:
        """Store the manifest, and let the subject settle how it will be asked."""
        design, manifest = self.design, self.manifest
        n_participants = design.paradigm.n_participants
        if n_participants >= manifest.n_participants:
            manifest.n_participants = n_participants
            manifest.identical_participants = design.rehearsal.identical_participants
        manifest.effects = as_stored(
            [vars(each) for each in getattr(design.paradigm, "effects", ())]
        )
        manifest.notes = design.notes()
        if self.subject.price:
            manifest.price = list(self.subject.price[:2])
        manifest.finished = {p: n for p, n in manifest.finished.items() if p >= n_participants}
        is_complete = len(self._runner.finished) == n_participants
        if not is_complete:
            manifest.stopped = "the run has not finished"
            manifest.n_in_flight = self.n_workers if self.makes_calls else 0
        if not is_complete or not manifest.sittings:
            manifest.sittings = [*manifest.sittings, _this_sitting()]
        if self.folder and (inputs := inputs_of(design.paradigm)):
            self.folder.write(INPUTS, inputs)
        self._is_prepared = True
        self._save()
        if not is_complete:  # Its checks may cost calls.
            manifest.serving = self.subject.prepare(design.task, manifest.serving, self._set_up)
            self._save()
        self.account.running = True

    def _set_up(self, send: Callable[[], AnyAnswer]) -> AnyAnswer:
        answer = self.gate.call(self.account, send, Purpose.SET_UP, self.stopped)
        self._count_without_trial(answer.usage)
        return answer

    def _count_without_trial(self, *usages: Usage | None) -> None:
        """Keep the cost of calls that no stored trial accounts for."""
        with self._saving:
            self.manifest.setup_usage = total_to_store([self.manifest.setup_usage, *usages])
        self._save()

    def _save(self) -> None:
        with self._saving:
            manifest = self.manifest
            manifest.finished = manifest.finished | self._runner.finished
            manifest.n_lost = max(manifest.n_lost, self.account.n_lost)
            if self.folder:
                self.folder.write(MANIFEST, manifest.to_json())

    def _save_if_due(self) -> None:
        """Save after a finished participant; with many of those, every 5%."""
        if len(self._runner.finished) > 1.05 * len(self.manifest.finished):
            self._save()

    def work(self) -> None:
        """Ask trials until they, or the run, are over."""
        respond = self._respond_through_gate if self.makes_calls else self.subject.respond
        try:
            self._runner.work(respond, self._append, self._affordable, self.stopped)
        except Exception as error:  # One subject's failure must not cost another's results.
            self.stop(error)
        if len(self._runner.finished) == self.design.paradigm.n_participants:
            self.gate.close(self.account)

    def _affordable(self) -> float:
        return self.gate.affordable(self.account) if self.makes_calls else math.inf

    def _respond_through_gate(self, queries: Sequence[Query]) -> list[Answer]:
        paid: list[Usage | None] = []

        def call(send: Callable[[], AnyAnswer]) -> AnyAnswer:
            if paid:
                self._allow_for_crash(len(paid) + 1)
            purpose = Purpose.SAME_TRIAL if paid else Purpose.NEW_TRIAL
            answer = self.gate.call(self.account, lambda: self._send(send), purpose, self.stopped)
            paid.append(answer.usage)
            return answer

        try:
            return [self.subject.respond_by_calls(queries[0], call)]
        except BaseException:
            if paid:
                self._count_without_trial(*paid)
            raise

    def _allow_for_crash(self, n_calls_a_trial: int) -> None:
        """A crash would lose all the calls that each trial in flight has made."""
        with self._saving:
            n_at_risk = self.n_workers * n_calls_a_trial
            if n_at_risk <= self.manifest.n_in_flight:
                return
            self.manifest.n_in_flight = n_at_risk
        self._save()

    def _send(self, send: Callable[[], AnyAnswer]) -> AnyAnswer:
        if self.account.n_lost > self.manifest.n_lost:  # A crash must not forget it.
            self._save()
        if not self._slots:
            return send()
        with self._slots:
            if self.stopped.is_set():
                raise Stop("stopped")
            return send()

    def stop(self, error: BaseException) -> None:
        """End the run once the calls in flight are stored. The first reason is kept."""
        self.error = self.error or error
        self.stopped.set()
        self.gate.close(self.account)

    def _append(self, record: Record, answer: Answer) -> None:
        if self.makes_calls and (change := self._watch.change_of_model(record)):
            self._count_without_trial(record.usage)
            raise Stop(change)
        if self.folder:
            self.folder.append(record, answer.recordings)
        elif answer.recordings:
            self.recordings[record.key] = answer.recordings
        self.records.append(record)
        if self.folder:
            self._save_if_due()
        self.progress.advance(self.gate.used)
        if self.makes_calls and (reason := self._watch.too_many_misses(record)):
            self.stop(Stop(reason))

    def close(self) -> None:
        """Store how the run ended, and give up its folder."""
        manifest = self.manifest
        if self._is_prepared:
            if isinstance(self.error, LlmError):
                manifest.stopped = str(self.error)
            elif self.error:
                # A client's own exception may quote its key, so only its type and place are kept.
                frame = traceback.extract_tb(self.error.__traceback__)[-1]
                place = f" was raised in {frame.name} ({Path(frame.filename).name}:{frame.lineno})"
                detail = place if self.makes_calls else f": {self.error}"
                manifest.stopped = type(self.error).__name__ + detail
            elif len(manifest.finished | self._runner.finished) == manifest.n_participants:
                manifest.stopped = None
            n_calls_a_trial = max(1, manifest.n_in_flight // self.n_workers)
            manifest.n_in_flight = self.account.n_in_flight * n_calls_a_trial
            with suppress(LlmError):  # The trials are on disk, and a resume finds them complete.
                self._save()
        if self.folder:
            self.folder.close()

    def results(self) -> Results:
        """The trials of the participants who were asked for, once the run is closed."""
        paradigm = self.design.paradigm
        asked = replace(
            self.manifest,
            n_participants=paradigm.n_participants,
            identical_participants=self.design.rehearsal.identical_participants,
        )
        records = [r for r in self.records if r.participant < paradigm.n_participants]
        path = self.folder.path if self.folder else None
        return Results(asked, records, path, self.recordings, self.n_resumed, self.error, paradigm)


def _this_sitting() -> dict[str, Any]:
    modules = [sys.modules.get(name) for name in _LIBRARIES + _LIBRARIES_OF_SUBJECTS]
    versions = {m.__name__: str(getattr(m, "__version__", "")) for m in modules if m}
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **versions},
    }
