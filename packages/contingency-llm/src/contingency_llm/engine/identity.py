"""Which stored run is this one: what must agree, and where a run's folder is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from ..core.added_settings import as_begun, is_given, value_before
from ..core.own_code import built_in_base, own_classes
from ..core.records import as_stored, digest, is_stored_whole
from ..errors import LlmError
from ..store.folder import (
    MANIFEST,
    folder_name,
    has_trials,
    read_manifest,
    read_records,
    trials_bytes,
)
from ..store.manifest import Json, Manifest, differences
from .design import Design

Out = str | os.PathLike[str] | Literal[False] | None

DEFAULT_PARENT = Path("runs")
_CHANGE = "{} was {}, now {}"
_NEARLY = 2  # Settings in which an unfinished run may differ, and still be worth naming.


class Identity:
    """What a run is, as a folder stores it.

    Attributes:
        manifest: The manifest that the run would begin with.
        is_declared: Whether the subject's settings say all that decides its answers. Those of the
            user's own subject or network do so only if their own class has `settings`, and those
            are plain values.
    """

    def __init__(self, design: Design) -> None:
        paradigm, subject, task = design.paradigm, design.subject, design.task
        self._paradigm, self._subject = paradigm, subject
        own_subject, own_paradigm = own_classes(type(subject)), own_classes(type(paradigm))
        own_code = {
            "paradigm": own_paradigm,
            "summary": any("summarize" in vars(kind) for kind in own_paradigm),
            "subject": own_subject or subject.runs_own_code,
        }
        settings = subject.settings()
        has_settings = any("settings" in vars(kind) for kind in own_subject)
        has_settings = has_settings and is_stored_whole(settings)
        self.is_declared = has_settings or not (own_subject or subject.runs_own_code)
        self.manifest = Manifest(
            paradigm=as_stored({**paradigm.settings(), "name": paradigm.name}),
            subject=as_stored({**settings, "name": subject.name}),
            learning=task.learning,
            record=sorted(task.record),
            address=subject.address(),
            built_on=built_in_base(type(paradigm)).__name__,
            own_code=[part for part, is_own in own_code.items() if is_own],
        )

    def changes_from(self, stored: Manifest) -> list[str]:
        """The settings in which a stored run differs, each as a phrase."""
        now = self.manifest
        paradigm = now.paradigm
        if stored.paradigm["name"] == paradigm["name"]:
            with suppress(LlmError):
                begun = as_begun(self._paradigm, stored.paradigm)
                paradigm = as_stored({**begun.settings(), "name": begun.name})
        then: Json = dict(stored.paradigm)
        for name in paradigm.keys() - then.keys():  # It did not exist yet.
            if is_given(self._paradigm, name):
                then[name] = as_stored(value_before(type(self._paradigm), name))
            else:
                then[name] = paradigm[name]

        subject_then = {**as_stored(self._subject.settings_before), **stored.subject}
        for name in self._subject.settings_found:
            if subject_then.get(name) is None or now.subject.get(name) is None:
                subject_then[name] = now.subject.get(name)
        how = [{"learning": each.learning, "record": each.record} for each in (stored, now)]
        return [
            *differences(then, paradigm, _CHANGE),
            *differences(subject_then, now.subject, _CHANGE),
            *differences(how[0], how[1], _CHANGE),
        ]

    def named_folder(self, out: str | os.PathLike[str]) -> Path:
        """`out` itself if that is a run folder, else the subject's folder inside it."""
        if Path(out, MANIFEST).exists():
            return Path(out)
        return Path(out, folder_name(self._subject.name))

    def default_folders(self) -> Iterator[Path]:
        """The folders under ./runs that seem to hold this run, then one that holds none."""
        for path, stored in self._neighbours(DEFAULT_PARENT):
            same = stored.address == self.manifest.address and not self.changes_from(stored)
            if same and (self.is_declared or not has_trials(path)):
                yield path
        if self.is_declared:
            self._refuse_unreadable()
        name = f"{folder_name(self._subject.name)}-{digest(vars(self.manifest))[:8]}"
        paths = (DEFAULT_PARENT / (f"{name}-{n}" if n > 1 else name) for n in count(1))
        yield next(path for path in paths if not (path / MANIFEST).exists())

    def _refuse_unreadable(self) -> None:
        """Trials whose settings cannot be read may be this run's, and must not be bought again."""
        name = folder_name(self._subject.name)
        for path in DEFAULT_PARENT.glob(f"{name}-*"):
            if re.fullmatch(r"-[0-9a-f]{8}(-\d+)?", path.name[len(name) :]) and has_trials(path):
                try:
                    read_manifest(path)
                except LlmError as error:
                    raise LlmError(
                        f"{error}. Its trials may be this run's. To begin afresh, move that folder "
                        f"out of {DEFAULT_PARENT} or name another with --out"
                    ) from None

    def what_is_stored(self, out: str | os.PathLike[str] | None) -> str | None:
        """For a dry run, a sentence on the folder that would be used, or on one much like it."""
        path = next(self.default_folders()) if out is None else self.named_folder(out)
        if not has_trials(path):
            return self.near_match(path)
        if changes := self.changes_from(read_manifest(path)):
            return f"{path} would be refused, as it has other settings: {'; '.join(changes)}."
        return f"{path} already holds {len(read_records(path)[0]):,} of them, counted below too."

    def near_match(self, new: Path) -> str | None:
        """A sentence that names the stored run most like this one, if one is nearly the same."""
        candidates = []
        parents = {new.parent, DEFAULT_PARENT}
        for path, stored in (each for parent in parents for each in self._neighbours(parent)):
            changes = self.changes_from(stored)
            if not changes and self.is_declared and stored.address == self.manifest.address:
                changes.append("the paradigm's code" if path.parent == new.parent else "its folder")
            if stored.address != self.manifest.address:
                changes.append("the server's address")
            # A finished run is mostly followed by another on purpose, and always so with a seed.
            repeats = len(changes) <= 1 and not any(c.startswith("seed ") for c in changes)
            if has_trials(path) and (len(changes) <= _NEARLY if stored.stopped else repeats):
                rank = not stored.stopped, len(changes), -_written_s(path)
                candidates.append((rank, path, changes))
        if not candidates:
            return None
        (finished, _, _), path, changes = min(candidates)
        state = "a finished" if finished else "an unfinished"
        if changes:
            remedy = "" if finished else f" To finish it instead: contingency-llm resume {path}"
            return f"{path} holds {state} run that differs only in: {'; '.join(changes)}.{remedy}"
        return (
            f"{path} holds {state} run with these settings, which is not reused: its code may "
            f"have been other than it is now. To reuse it, pass out={str(path)!r}"
        )

    def _neighbours(self, parent: Path) -> Iterator[tuple[Path, Manifest]]:
        """This subject's runs of this paradigm in a folder, the fullest and newest first."""
        name = folder_name(self._subject.name)
        paths = [file.parent for file in parent.glob(f"{name}*/{MANIFEST}")]
        for path in sorted(paths, key=lambda p: (trials_bytes(p), _written_s(p)), reverse=True):
            try:
                stored = read_manifest(path)
            except LlmError:
                continue
            names = stored.subject["name"], stored.paradigm["name"]
            if names == (self._subject.name, self._paradigm.name):
                yield path, stored


def _written_s(folder: Path) -> float:
    return (folder / MANIFEST).stat().st_mtime
