"""Output files: checked before the session, and never holding data back."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .errors import LogError


def check_outputs(paths: list[Path], *, overwrite: bool) -> None:
    """Make sure that each can be written, and change none."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise LogError("the log, the summary and the recording each need a file of their own")
    for path in paths:
        try:
            existed = path.exists()
            if path.is_file() and path.stat().st_size and not overwrite:
                raise LogError(f"{path} exists; choose another name, or pass --overwrite")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
            if not existed:
                path.unlink()
        except OSError as error:
            raise _cannot_write(path, error) from error


class Output:
    """Each write reaches the operating system at once, and so outlives this process."""

    def __init__(self, path: Path) -> None:
        self._path, self._failed = path, False
        try:
            self._file = path.open("wb", buffering=0)
        except OSError as error:
            raise _cannot_write(path, error) from error

    def write(self, text: str) -> None:
        # After a failure the last line may be torn, and more text would weld onto it.
        data = b"" if self._failed else text.encode(errors="replace")
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._failed = True
            raise _cannot_write(self._path, error) from error

    def close(self) -> None:
        with self._file, contextlib.suppress(OSError):  # Pipes and devices cannot be synced.
            os.fsync(self._file.fileno())


def _cannot_write(path: Path, error: OSError) -> LogError:
    return LogError(f"cannot write {path}: {error.strerror}")
