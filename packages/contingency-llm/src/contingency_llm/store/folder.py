"""The run folder: its files, its lock, and what may be resumed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.records import Record
from ..errors import LlmError

FORMAT, FORMAT_VERSION = "contingency-llm-run", 1
MANIFEST, TRIALS = "run.json", "trials.jsonl"

_REQUIRED = {
    *("paradigm", "subject", "learning", "record", "n_participants", "identical_participants"),
    *("serving", "setup_usage", "sittings", "effects", "notes", "stopped", "origin"),
}

Manifest = dict[str, Any]


def folder_name(subject: str) -> str:
    return re.sub(r"[^\w.-]+", "_", subject).strip("._")[-80:] or "subject"


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """The run folder at `path`, or those directly inside it."""
    path = Path(path)
    found = [*path.glob(MANIFEST)] or sorted(path.glob(f"*/{MANIFEST}"))
    if not found:
        raise LlmError(f"{path}: no run folder here (one holds a {MANIFEST})")
    return [manifest.parent for manifest in found]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}")
        if manifest["format_version"] > FORMAT_VERSION:
            raise LlmError(f"{path}: a newer contingency-llm wrote this; upgrade to read it")
        if missing := _REQUIRED - manifest.keys():
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LlmError(f"{path}: not a run's settings file ({error})") from None
    return manifest


def read_records(folder: Path) -> tuple[list[Record], int]:
    """The whole lines, and their size in bytes. What follows them is a torn write."""
    path, records, n_bytes = folder / TRIALS, [], 0
    keys = set()
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n"):
                    break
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


def recording_path(folder: Path, record: Record) -> Path:
    return folder / "recordings" / "{}-{}-{}.npz".format(*record.key)


def differences(then: Any, now: Any, form: str, name: str = "") -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from differences(then.get(key), now.get(key), form, key)
    elif then != now:
        shown = ["unset" if value is None else repr(value) for value in (then, now)]
        yield form.format(name, *shown) if max(map(len, shown)) <= 80 else f"{name} not the same"


class RunFolder:
    """One subject's run, locked against other processes until closed."""

    def __init__(self, path: Path, identity: Mapping[str, Any]) -> None:
        import filelock

        self.path = path
        self.manifest: Manifest = {}
        self.records: list[Record] = []
        # The system's own lock, which ends with the process, even after kill -9.
        self._lock = filelock.FileLock(path / ".lock", blocking=False, thread_local=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._open(identity)
        except filelock.Timeout:
            raise LlmError(f"{path}: another process is using this run folder") from None
        except OSError as error:
            self._lock.release()
            raise LlmError(f"{path}: cannot write a run folder here: {error.strerror}") from None
        except LlmError:
            self._lock.release()
            raise

    def _open(self, identity: Mapping[str, Any]) -> None:
        trials, n_bytes = self.path / TRIALS, 0
        if (self.path / MANIFEST).exists():
            manifest = read_manifest(self.path)
            self.records, n_bytes = read_records(self.path)
            # Settings that never gave a trial bind nothing, but what they spent is spent.
            self.manifest = manifest if self.records else {"setup_usage": manifest["setup_usage"]}
            stored = {key: manifest[key] for key in identity}
            changed = list(differences(stored, dict(identity), "{} was {}, now {}"))
            if changed and self.records:
                raise LlmError(
                    f"{self.path} holds a run with other settings: {'; '.join(changed)}. "
                    "Restore them to resume it, or name another folder with --out"
                )
        elif trials.exists() and trials.stat().st_size:
            raise LlmError(f"{self.path} holds trials but no {MANIFEST}; name another folder")
        self._trials = trials.open("ab", buffering=0)
        self._trials.truncate(n_bytes)

    def write_manifest(self, manifest: Manifest) -> None:
        draft = self.path / f"{MANIFEST}.new"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(
                {"format": FORMAT, "format_version": FORMAT_VERSION} | manifest, file, indent=1
            )
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path / MANIFEST)

    def append(self, record: Record, recordings: Mapping[str, NDArray[Any]] | None) -> None:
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
        try:
            if not self._trials.closed:
                with self._trials:
                    os.fsync(self._trials.fileno())
        finally:
            self._lock.release()
