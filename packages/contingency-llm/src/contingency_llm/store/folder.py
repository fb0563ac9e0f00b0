"""The run folder: its files and its lock."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.records import Record
from ..errors import LlmError
from .files import reading, replacing
from .manifest import FORMAT, FORMAT_VERSION, Manifest, upgrade
from .study_index import read_index

MANIFEST, TRIALS, INPUTS = "run.json", "trials.jsonl", "inputs.json"


def folder_name(subject: str) -> str:
    """A subject's name as a folder's."""
    return re.sub(r"[^\w.-]+", "_", subject).strip("._")[-80:] or "subject"


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """The run folder at `path`, the cells of the study there, or the runs directly inside it."""
    path = Path(path)
    cells = [cell / MANIFEST for cell in read_index(path) if (cell / MANIFEST).exists()]
    manifests = [*path.glob(MANIFEST)] or cells or sorted(path.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise LlmError(f"{path}: no run folder here (one holds a {MANIFEST})")
    return [manifest.parent for manifest in manifests]


def read_manifest(folder: Path, records: Sequence[Record] = ()) -> Manifest:
    """The manifest. Without the records, that of an older format may not say who finished."""
    with reading(folder / MANIFEST, FORMAT, FORMAT_VERSION, "a run's settings file") as document:
        return Manifest.from_json(upgrade(document, records))


def read_records(folder: Path) -> tuple[list[Record], int]:
    """The whole records, and their size in bytes. What follows them is a torn write."""
    path, records, n_bytes = folder / TRIALS, [], 0
    keys = set()
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.isspace():
                    n_bytes += len(line)
                    continue
                try:
                    record = Record.from_json(line)
                except (ValueError, TypeError) as error:
                    if not lines.peek(1):
                        break
                    raise LlmError(f"{path}, line {number}: damaged ({error})") from None
                if record.key in keys:
                    raise LlmError(f"{path}, line {number}: repeats an earlier trial")
                keys.add(record.key)
                records.append(record)
                n_bytes += len(line)
    except OSError as error:
        raise LlmError(f"{path}: cannot read the trials: {error.strerror}") from None
    return records, n_bytes


def read_run(folder: Path) -> tuple[Manifest, list[Record]]:
    """A folder's manifest and records."""
    read_manifest(folder)  # A newer format is named as such, before its lines seem damaged.
    records, _ = read_records(folder)
    return read_manifest(folder, records), records


def trials_bytes(folder: Path) -> int:
    """The size of the folder's trials; 0 if it has none."""
    return (folder / TRIALS).stat().st_size if (folder / TRIALS).exists() else 0


def has_trials(folder: Path) -> bool:
    """Whether anything is stored in the folder's trials."""
    return trials_bytes(folder) > 0


def recording_path(folder: Path, record: Record) -> Path:
    """Where a trial's arrays are kept."""
    return folder / "recordings" / "{}-{}-{}.npz".format(*record.key)


class RunFolder:
    """One subject's run, locked against other processes until closed.

    Attributes:
        manifest: What was there when it was opened; None in a new folder.
        records: The trials that were there.
    """

    def __init__(self, path: Path) -> None:
        import filelock

        self.path = path
        self.manifest: Manifest | None = None
        self.records: list[Record] = []
        # The system's own lock, which ends with the process, even after kill -9.
        self._lock = filelock.FileLock(path / ".lock", blocking=False, thread_local=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._open()
        except filelock.Timeout:
            raise LlmError(f"{path}: another process is using this run folder") from None
        except OSError as error:
            self._lock.release()
            raise LlmError(f"{path}: cannot write a run folder here: {error.strerror}") from None
        except LlmError:
            self._lock.release()
            raise

    def _open(self) -> None:
        n_bytes = 0
        if (self.path / MANIFEST).exists():
            read_manifest(self.path)
            self.records, n_bytes = read_records(self.path)
            self.manifest = read_manifest(self.path, self.records)
        elif has_trials(self.path):
            raise LlmError(f"{self.path} holds trials but no {MANIFEST}; name another folder")
        self._trials = (self.path / TRIALS).open("a+b", buffering=0)
        self._trials.truncate(n_bytes)
        if n_bytes:
            self._trials.seek(n_bytes - 1)
            if self._trials.read(1) != b"\n":  # A whole record that lost only its newline.
                self._trials.write(b"\n")

    def write(self, name: str, document: Any) -> None:
        """Replace one of the folder's JSON files."""
        try:
            with replacing(self.path / name) as file:
                json.dump(document, file, indent=1)
        except OSError as error:
            raise LlmError(f"{self.path}: cannot write {name}: {error.strerror}") from None

    def append(self, record: Record, recordings: Mapping[str, NDArray[Any]] | None) -> None:
        """Store one trial."""
        line = record.to_json().encode() + b"\n"
        try:
            if recordings:
                path = recording_path(self.path, record)
                path.parent.mkdir(exist_ok=True)
                np.savez(path, **recordings)  # type: ignore[arg-type]
            while line:
                line = line[self._trials.write(line) :]
        except (OSError, ValueError) as error:
            self._trials.close()  # Nothing may follow a torn line.
            raise LlmError(f"{self.path}: cannot write a trial: {error}") from None

    def close(self) -> None:
        """Put the trials on the disk and give up the lock."""
        try:
            if not self._trials.closed:
                with self._trials:
                    os.fsync(self._trials.fileno())
        finally:
            self._lock.release()
