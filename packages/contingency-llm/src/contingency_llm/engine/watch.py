"""Signs in the answers that a paid run should stop."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.records import Record
from .gate import Limits

_WHO_ANSWERED = ("model", "provider", "fingerprint")


class Watch:
    """Looks at each new record. Its methods give the reason to stop, or None."""

    def __init__(self, limits: Limits, stored: Sequence[Record]) -> None:
        self._limits = limits
        self._seen = {
            name: {getattr(record, name) for record in stored} - {None} for name in _WHO_ANSWERED
        }
        self._n_new = self._n_missed = self._n_missed_in_a_row = 0

    def change_of_model(self, record: Record) -> str | None:
        """Trials of two models must not be pooled unless the user says so."""
        for name, seen in self._seen.items():
            now = getattr(record, name)
            if now is not None and now not in seen:
                if seen and not self._limits.allow_model_change:
                    return (
                        f"the {name} that answers changed from {min(seen)!r} to {now!r}. Add "
                        "--allow-model-change to pool them, or begin again in another folder"
                    )
                seen.add(now)
        return None

    def too_many_misses(self, record: Record) -> str | None:
        """Too many is 95% of at least 40 answers, or 100 in a row."""
        self._n_new += 1
        self._n_missed += bool(record.miss)
        self._n_missed_in_a_row = self._n_missed_in_a_row + 1 if record.miss else 0
        too_many = self._n_missed >= 0.95 * max(self._n_new, 40) or self._n_missed_in_a_row >= 100
        if not (record.miss and too_many) or self._limits.keep_going:
            return None
        return (
            f"nearly every answer is missed (the latest is {record.miss}: {record.text!r:.80}). "
            "Change the prompt or --max-tokens, or add --keep-going"
        )
