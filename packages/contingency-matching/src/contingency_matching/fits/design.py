"""How the rows of a table become each subject's points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Ints
from ..result import short_list
from ..tables.cells import numbers_in
from ..tables.names import SESSIONS, named
from ..tables.order import RunningOrder
from ..tables.selection import Grouping, label_rows, prefix, split
from ..tables.table import Table
from .observations import Observations
from .points import Points, Summing


@dataclass(frozen=True, eq=False)
class Design:
    """The table as it was read, and the user's choices. See `fit_table` for those."""

    table: Table
    seen: Observations
    grouping: Grouping
    order: RunningOrder
    condition: list[str]
    sum_by: list[str]
    session: list[str]
    last: int | None
    min_sessions: int | None
    successive: bool

    @property
    def is_ordered(self) -> bool:
        """Whether the order of the rows bears on the result."""
        return bool(self.condition or self.successive)

    @property
    def session_columns(self) -> list[str]:
        """Those that the user named, and those whose names say so."""
        return list(dict.fromkeys([*self.session, *named(self.table, SESSIONS), *self.order.names]))

    def _sessions(self) -> Ints | None:
        """The labels of the rows that count as one session; None if each row counts."""
        table, per_trial = self.table, self.seen.trials is not None
        names = self.session or named(table, SESSIONS)
        if not (names and (self.last or self.min_sessions)):
            return None
        if per_trial and set(names) <= set(self.condition):
            return None
        # A session's number is finer than its day, and a time of day finer than a session.
        numbered = [name for name in names if np.isfinite(numbers_in(table.cells[name])).any()]
        if self.order.dates and not numbered and per_trial:
            days = np.floor(next(iter(self.order.dates.values())))
            return np.unique(days, return_inverse=True)[1]
        return label_rows(table, numbered or names)

    @cached_property
    def summing(self) -> Summing | None:
        """None where each row is a point."""
        if not (names := self.condition or self.sum_by):
            return None
        # A pooled subject's run of a condition must not continue into the next subject's.
        apart = names + self.grouping.pooled if self.condition else names
        labels = label_rows(self.table, apart, self.seen.kept)
        return Summing(self.table, names, labels, bool(self.condition), self.last, self._sessions())

    @cached_property
    def ordered(self) -> list[Ints]:
        """Each group's rows, filtered or not, with pooled subjects one after another."""
        groups, kept = [rows for _, rows in self.grouping.groups], self.seen.kept
        if not self.is_ordered:
            return groups
        conditions = self.summing.labels if self.summing and self.condition else None
        if conditions is not None and not kept.all():
            # A filtered row belongs to no condition, so it cannot be out of order in one.
            conditions = np.where(kept, conditions, -1 - np.arange(len(kept)))
        if not self.grouping.pooled:
            return [self.order.sort(rows, conditions) for rows in groups]
        pooled = label_rows(self.table, self.grouping.pooled)
        return [
            np.concatenate([self.order.sort(rows[own], conditions) for own in split(pooled[rows])])
            for rows in groups
        ]

    def _used(self, rows: Ints) -> Bools:
        # A block of nothing but missed trials is no condition, unless the subject has no other.
        return self.seen.observed if self.seen.observed[rows].any() else self.seen.kept

    def points(self, warnings: list[str]) -> list[Points]:
        """Each group's points, without the conditions that have too few sessions."""
        minimum, groups = self.min_sessions or self.last or 0, []
        for (group, _), rows in zip(self.grouping.groups, self.ordered, strict=True):
            if self.summing is None:
                rows = rows[self.seen.kept[rows]]
                groups.append(Points(self.table, rows, np.ones(len(rows), dtype=int)))
                continue
            points, n_sessions = self.summing.points(rows, self._used(rows))
            if (short := n_sessions < minimum).any():
                warnings.append(
                    f"{prefix(group)}left out, with fewer than {minimum} {self.summing.unit} "
                    f"(--min-sessions 1 keeps them): {short_list(points.only(short).labels, 3)}"
                )
                points = points.only(~short)
            groups.append(points)
        return groups

    def points_with(self, last: int | None) -> list[Points]:
        """Each group's points, were another number of sessions to count."""
        return replace(self, last=last, min_sessions=1).points([])

    def report(self, notes: list[str], warnings: list[str]) -> None:
        """Say how the points were made."""
        if self.condition and not self.order.is_known and self.session_columns:
            warnings.append(
                f"rows are taken in the file's order: {short_list(self.session_columns)} holds "
                "neither numbers nor dates with a year"
            )
        if self.summing:
            minimum = self.min_sessions or self.last
            notes.append(self.summing.note + (f", if it has {minimum} or more" if minimum else ""))
        if self.is_ordered and self.order.names:
            notes.append(f"In order of {', '.join(dict.fromkeys(self.order.names))}")
