"""The progress bar and the notes about run folders, on standard error when asked for."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Self

from ..core.usage import Usage


class Progress:
    def __init__(self, wanted: bool, n_trials: int) -> None:
        self._wanted = wanted
        self._bar: Any = None
        if wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from tqdm import tqdm

            self._bar = tqdm(total=n_trials, unit="trial", leave=False, delay=0.5, smoothing=0.02)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def resumed(self, folder: Path | None, n_trials: int) -> None:
        if self._wanted and folder:
            note = f"Resuming {folder}: {n_trials:,} trials are already there."
            print(note if n_trials else f"Writing trials to {folder}", file=sys.stderr)
        if self._bar is not None:
            self._bar.total -= n_trials

    def advance(self, used: Usage) -> None:
        if self._bar is not None:
            if used.calls:
                self._bar.set_postfix_str(str(used), refresh=False)
            self._bar.update()
