"""One subject's run: its folder, its manifest, its workers and why it stops."""

from __future__ import annotations

import json
import os
import platform
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ..analysis.results import Results
from ..core.protocols import Answer, Needs, Query, Subject
from ..core.records import Record, digest, to_json
from ..core.usage import NOTHING_USED, Usage, total
from ..errors import LlmError
from ..store.folder import MANIFEST, Manifest, RunFolder, folder_name
from .gate import Gate, Stop
from .identity import fingerprint
from .progress import Progress
from .runner import Runner

Out = str | os.PathLike[str] | Literal[False] | None

DEFAULT_PARENT = "runs"
_LIBRARIES = ("contingency_llm", "contingency_matching", "contingency_hil", "numpy")
_LIBRARIES_OF_SUBJECTS = ("anthropic", "openai", "torch", "transformers")


class SubjectRun:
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
