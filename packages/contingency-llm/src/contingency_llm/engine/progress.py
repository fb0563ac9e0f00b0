"""The progress bar and the notes about run folders, on standard error."""

from __future__ import annotations

import logging
import sys
from typing import Any, Self

from ..core.usage import Usage


def tell(note: str) -> None:
    """Say what the user must know even unasked. Python prints it unless logging is set up."""
    logging.getLogger("contingency_llm").warning("%s", note)


class Progress:
    """A bar over all the trials of a command, shown only if wanted and on a terminal."""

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

    def say(self, note: str) -> None:
        """Print a note, if progress is wanted."""
        if self._wanted:
            print(note, file=sys.stderr)

    def skip(self, n_trials: int) -> None:
        """Take stored trials off the bar."""
        if self._bar is not None:
            self._bar.total -= n_trials

    def advance(self, used: Usage) -> None:
        if self._bar is not None:
            if used.calls:
                self._bar.set_postfix_str(str(used), refresh=False)
            self._bar.update()
