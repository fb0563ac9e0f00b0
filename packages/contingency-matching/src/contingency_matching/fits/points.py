"""How a group's rows become the points of a line: one each, or summed per condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..tables.coding import Trials
from ..tables.column import changes
from ..tables.selection import split, title
from ..tables.table import FILE, Table


class _Labels(Sequence[str]):
    """Each point's name, made only for the few that a message mentions."""

    def __init__(self, n_points: int, describe: Callable[[int], str]) -> None:
        self._places, self._describe = range(n_points), describe

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        if isinstance(at, slice):
            return list(map(self._describe, self._places[at]))
        return self._describe(self._places[at])


@dataclass(frozen=True, eq=False)
class Points:
    """`rows` holds every point's rows end to end, and `sizes` how many each has.

    `names` are the columns that say what a point is.
    """

    table: Table
    rows: Ints
    sizes: Ints
    names: Sequence[str] = ()

    @classmethod
    def joined(cls, groups: Sequence["Points"]) -> "Points":
        """Several groups' points, end to end."""
        if len(groups) == 1:
            return groups[0]
        rows = np.concatenate([points.rows for points in groups])
        return cls(groups[0].table, rows, np.concatenate([points.sizes for points in groups]))

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def labels(self) -> Sequence[str]:
        starts = self.starts

        def describe(point: int) -> str:
            rows = self.rows[starts[point] : starts[point] + self.sizes[point]]
            first, last = self.table.row_numbers[[rows.min(), rows.max()]].tolist()
            place = f"row {first}" if first == last else f"rows {first}-{last}"
            if FILE in self.table.cells and len(rows) == 1:
                place += f", {self.table.cells[FILE][rows[0]]}"
            values = title({name: self.table.cells[name][rows[0]] for name in self.names})
            return f"{values} ({place})" if values else place

        return _Labels(len(self.sizes), describe)

    def only(self, wanted: Bools) -> "Points":
        rows = self.rows[np.repeat(wanted, self.sizes)]
        return Points(self.table, rows, self.sizes[wanted], self.names)

    def sums(self, terms: Floats) -> tuple[Floats, Ints]:
        """Each point's sum over its complete rows, and the rows that a sum leaves out."""
        terms = terms[self.rows]
        if len(self.sizes) == len(self.rows):
            return terms, self.rows[:0]
        complete = terms.min(axis=1) >= 0
        sums = np.add.reduceat(np.where(complete[:, None], terms, 0), self.starts)
        sums[~np.logical_or.reduceat(complete, self.starts)] = np.nan
        return sums, self.rows[~complete]

    def means(self, values: Floats) -> Floats:
        """Each point's mean over its complete rows."""
        sums = self.sums(np.column_stack([values, np.ones(len(values))]))[0]
        return sums[:, :-1] / sums[:, -1:]

    def counts(self, trials: Trials) -> Floats:
        """Responses and reinforcers on each side, (points, 4), from rows that are trials."""
        counts = np.zeros((len(self.sizes), 4))
        if not len(self.rows):
            return counts
        choices, paid = trials.choices[self.rows], (trials.rewards > 0)[self.rows]
        for side in (0, 1):
            counts[:, side] = np.add.reduceat(choices == side, self.starts, dtype=np.int32)
            earned = (choices == side) & paid
            counts[:, 2 + side] = np.add.reduceat(earned, self.starts, dtype=np.int32)
        return counts


@dataclass(frozen=True, eq=False)
class Summing:
    """Sum the rows of each consecutive run of `labels`, or of each value wherever it is.

    `sessions` labels the rows that count as one towards `last`; None if each row counts.
    """

    table: Table
    names: list[str]
    labels: Ints
    consecutive: bool
    last: int | None
    sessions: Ints | None

    def points(self, rows: Ints, kept: Bools) -> tuple[Points, Ints]:
        """Also gives the number of sessions that each point had before `last` cut it."""
        labels = self.labels[rows]
        if self.consecutive:
            # Before filtering, so that dropping B from A-B-A does not join the two As.
            labels = np.cumsum(changes(labels), dtype=np.int32)
        if not (own := kept[rows]).all():
            rows, labels = rows[own], labels[own]
        if not self.consecutive:
            order = np.concatenate(split(labels))
            rows, labels = rows[order], labels[order]
        is_first = changes(labels)
        starts = np.flatnonzero(is_first)
        sizes = n_sessions = np.diff(starts, append=len(rows))
        if self.sessions is not None or self.last:
            units = rows if self.sessions is None else self.sessions[rows]
            serial = np.cumsum(is_first | changes(units), dtype=np.int32)
            final = serial[starts + sizes - 1]
            n_sessions = final - serial[starts] + 1
            if self.last:
                is_late = np.repeat(final, sizes) - serial < self.last
                rows, sizes = rows[is_late], np.add.reduceat(is_late, starts, dtype=int)
        return Points(self.table, rows, sizes, self.names), n_sessions

    @property
    def unit(self) -> str:
        return "rows" if self.sessions is None else "sessions"

    @property
    def note(self) -> str:
        rows = f"the last {self.last} {self.unit}" if self.last else "all rows"
        each = "consecutive run" if self.consecutive else "value"
        return f"Each point sums {rows} of one {each} of {', '.join(self.names)}"
