"""Output files: checked before the session, and never holding data back."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path

from ..errors import LogError


def check_outputs(paths: list[Path], *, overwrite: bool) -> None:
    """Make sure that each can be written, and change none."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise LogError("the log, the summary and the recording each need a file of their own")
    for path in paths:
        try:
            # Even an empty one: it may be the summary of a session that is still running.
            if path.is_file() and not overwrite:
                raise LogError(f"{path} exists; choose another name, or pass --overwrite")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") if path.exists() else tempfile.TemporaryFile(dir=path.parent):
                pass
        except OSError as error:
            raise _cannot_write(path, error) from error


class Output:
    """Each write reaches the operating system at once, and so outlives this process."""

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        self._path, self._failed = path, False
        try:
            # Another session may have made the file since it was checked.
            is_device = path.exists() and not path.is_file()
            self._file = path.open("wb" if overwrite or is_device else "xb", buffering=0)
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


def write_derived(path: Path, text: str) -> None:
    """Replace a file whole, so that a failure leaves the old one as it was."""
    data = text.encode(errors="replace")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            path.write_bytes(data)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            draft.write_bytes(data)
            draft.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: Path, error: OSError) -> LogError:
    return LogError(f"cannot write {path}: {error.strerror}")
