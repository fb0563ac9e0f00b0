"""How the rows of a table become each subject's points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Ints
from ..result import short_list
from ..tables.cells import numbers_in
from ..tables.column import changes
from ..tables.names import SESSIONS, named
from ..tables.order import RunningOrder
from ..tables.selection import Grouping, label_rows, prefix, split, unused_notes
from ..tables.table import Table
from .observations import Observations
from .points import Points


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
    def used(self) -> list[str]:
        """The columns that are read, or that say which point or group a row belongs to."""
        return [*self.seen.names, *self.condition, *self.sum_by, *self.grouping.columns]

    @property
    def session_columns(self) -> list[str]:
        """Those that the user named, and those whose names say so."""
        return list(dict.fromkeys([*self.session, *named(self.table, SESSIONS), *self.order.names]))

    @cached_property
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
    def conditions(self) -> Ints:
        """A label for each row's condition."""
        # A pooled subject's run of a condition must not continue into the next subject's.
        names = self.condition + self.grouping.pooled if self.condition else self.sum_by
        return label_rows(self.table, names, self.seen.kept)

    @cached_property
    def ordered(self) -> list[Ints]:
        """Each group's rows, filtered or not, with pooled subjects one after another."""
        groups, kept = [rows for _, rows in self.grouping.groups], self.seen.kept
        if not self.is_ordered:
            return groups
        conditions = self.conditions if self.condition else None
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

    def _summed(self, rows: Ints) -> tuple[Points, Ints]:
        """One group's points, and how many sessions each had before `last` cut it."""
        # A block of nothing but missed trials is no condition, unless the subject has no other.
        used = (self.seen.observed if self.seen.observed[rows].any() else self.seen.kept)[rows]
        labels = self.conditions[rows]
        if self.condition:
            # Before filtering, so that dropping B from A-B-A does not join the two As.
            labels = np.cumsum(changes(labels), dtype=np.int32)
        if not used.all():
            rows, labels = rows[used], labels[used]
        if self.sum_by:
            order = np.concatenate(split(labels))
            rows, labels = rows[order], labels[order]
        is_first = changes(labels)
        starts = np.flatnonzero(is_first)
        sizes = n_sessions = np.diff(starts, append=len(rows))
        if self._sessions is not None or self.last:
            units = rows if self._sessions is None else self._sessions[rows]
            serial = np.cumsum(is_first | changes(units), dtype=np.int32)
            final = serial[starts + sizes - 1]
            n_sessions = final - serial[starts] + 1
            if self.last:
                is_late = np.repeat(final, sizes) - serial < self.last
                rows, sizes = rows[is_late], np.add.reduceat(is_late, starts, dtype=int)
        return Points(self.table, rows, sizes, self.condition or self.sum_by), n_sessions

    @property
    def _unit(self) -> str:
        return "rows" if self._sessions is None else "sessions"

    def points(self, warnings: list[str]) -> list[Points]:
        """Each group's points, without the conditions that have too few sessions."""
        if not (self.condition or self.sum_by):
            kept = (rows[self.seen.kept[rows]] for rows in self.ordered)
            return [Points(self.table, rows, np.ones(len(rows), dtype=int)) for rows in kept]
        minimum, groups = self.min_sessions or self.last or 0, []
        for (group, _), rows in zip(self.grouping.groups, self.ordered, strict=True):
            points, n_sessions = self._summed(rows)
            if (short := n_sessions < minimum).any():
                warnings.append(
                    f"{prefix(group)}left out, with fewer than {minimum} {self._unit} "
                    f"(--min-sessions 1 keeps them): {short_list(points.only(short).labels, 3)}"
                )
                points = points.only(~short)
            groups.append(points)
        return groups

    def points_with(self, last: int | None) -> list[Points]:
        """Each group's points, were another number of sessions to count."""
        return replace(self, last=last, min_sessions=1).points([])

    def report(self, filtered_by: Iterable[str], notes: list[str], warnings: list[str]) -> None:
        """Say how the groups and points were made, and which columns were not used."""
        notes += self.grouping.notes
        listed = [*self.used, *filtered_by]
        if self.condition and not self.order.is_known and self.session_columns:
            warnings.append(
                f"rows are taken in the file's order: {short_list(self.session_columns)} holds "
                "neither numbers nor dates with a year"
            )
        if names := ", ".join(self.condition or self.sum_by):
            rows = f"the last {self.last} {self._unit}" if self.last else "all rows"
            each = "consecutive run" if self.condition else "value"
            minimum = self.min_sessions or self.last
            proviso = f", if it has {minimum} or more" if minimum else ""
            notes.append(f"Each point sums {rows} of one {each} of {names}{proviso}")
        if self.is_ordered and self.order.names:
            notes.append(f"In order of {', '.join(dict.fromkeys(self.order.names))}")
            listed += self.session_columns
        notes += unused_notes([name for name in self.table.cells if name not in listed])
