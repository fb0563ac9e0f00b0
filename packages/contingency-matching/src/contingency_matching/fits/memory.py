"""Whether a learner's values carry over where a column of `by` or `where` changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Ints
from ..tables.cells import labels_of, numbers_in
from ..tables.column import Column, changes
from ..tables.names import TRIALS, named
from ..tables.selection import Names, combined, is_counter, label_rows, n_distinct, subject_columns
from ..tables.table import FILE, Table, flag
from .checks.divisions import afresh, returns_to
from .checks.evidence import ask
from .sessions import SESSION_WORDS, marked_sessions


@dataclass(frozen=True, eq=False)
class Memory:
    """A table before any row is dropped, with the options that `learn_table` was given."""

    table: Table
    session: Sequence[str]
    subject: Names
    trial: str | None
    ignore: Sequence[str]
    carry_over: Sequence[str]
    continuous: bool

    def _named(self, words: Sequence[str]) -> list[str]:
        return [name for name in named(self.table, words) if name not in self.ignore]

    @cached_property
    def _subjects(self) -> list[str]:
        names = subject_columns(self.table, self.subject, self.session, per_trial=True)
        return [name for name in names if name not in self.ignore]

    @cached_property
    def _sessions(self) -> Ints:
        sessions = label_rows(self.table, self._subjects)
        for name in [*self.session, *self._named([*SESSION_WORDS, FILE])]:
            if (labels := marked_sessions(self.table, name, name in self.session)) is not None:
                sessions = combined(sessions, labels)
        return sessions

    @cached_property
    def _numbers(self) -> Column | None:
        names = [self.table.find(self.trial)] if self.trial else self._named(TRIALS)
        return self.table.cells[names[0]] if names else None

    def _is_numbered_by(self, labels: Ints) -> bool:
        """Whether no trial number comes twice under one label."""
        numbers = self._numbers
        return numbers is not None and n_distinct(combined(labels, numbers.codes)) == len(labels)

    def carries_over(self, name: str, kept: Bools | None = None, is_range: bool = False) -> bool:
        """For a column of `by`, or for a test that leaves the rows `kept` and may be a range."""
        if name in self.carry_over:
            return True
        column, sessions = self.table.cells[name], self._sessions
        picked = labels_of(column) if kept is None else kept.astype(int)
        if n_distinct(combined(sessions, picked)) == n_distinct(sessions):
            return False
        if kept is not None and (column.is_continuous or is_counter(column)):
            return True
        levels = labels_of(column)
        parts = combined(sessions, levels)
        # Unless a column names the subjects, levels that come once in the whole table are those.
        n_needed = 1 if self._subjects else n_distinct(levels)
        if self._numbers is not None and self._is_numbered_by(sessions):
            order = np.lexsort((numbers_in(self._numbers), sessions))
        elif self._is_numbered_by(parts):
            return False  # Numbers of its own show that a level is a subject or a task.
        elif np.sum(changes(levels) & ~changes(sessions)) < n_needed:
            return False
        else:
            order = np.argsort(sessions, kind="stable")
        if is_range or returns_to(parts[order]):
            return True
        if kept is not None and not self.continuous:
            follows_others = kept[order] & changes(kept[order]) & ~changes(sessions[order])
            if not follows_others.any():
                return False
        # Before and after a drug look just like practice and test, or like a day's two animals.
        options = [
            f"{flag('carry-over', name)} (one learner goes on from one to the next)",
            *[afresh(name)] * (not self.continuous),
            f"{flag('subject', name)} (they are different subjects)",
        ]
        raise ask(self.table, f"one {name} follows another within a session", options)
