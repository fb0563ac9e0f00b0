"""How a group's rows become the points of a line: one each, or summed per condition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..tables.selection import split, title
from ..tables.table import Table


@dataclass(frozen=True, eq=False)
class Points:
    """`rows` holds every point's rows end to end, and `sizes` how many each has."""

    rows: Ints
    sizes: Ints
    labels: Sequence[str]

    def sums(self, terms: Floats) -> tuple[Floats, Ints]:
        """Each point's sum over its complete rows, and the rows that a sum leaves out."""
        terms = terms[self.rows]
        if len(self.sizes) == len(self.rows):
            return terms, self.rows[:0]
        starts, complete = np.cumsum(self.sizes) - self.sizes, terms.min(axis=1) >= 0
        sums = np.add.reduceat(np.where(complete[:, None], terms, 0), starts)
        sums[~np.logical_or.reduceat(complete, starts)] = np.nan
        return sums, self.rows[~complete]


def each_row(table: Table, rows: Ints) -> Points:
    labels = [f"row {table.row_numbers[row]}" for row in rows.tolist()]
    return Points(rows, np.ones_like(rows), labels)


@dataclass(frozen=True, eq=False)
class Summing:
    """Sum the rows of each consecutive run of `labels`, or of each value wherever it is."""

    table: Table
    names: list[str]
    labels: Ints
    consecutive: bool
    last: int | None

    def points(self, rows: Ints, kept: Bools) -> Points:
        labels = self.labels[rows]
        if self.consecutive:
            # Before filtering, so that dropping B from A-B-A does not join the two As.
            labels = np.cumsum(np.r_[0, labels[1:] != labels[:-1]])
        rows, labels = rows[kept[rows]], labels[kept[rows]]
        parts = [rows[part][-(self.last or 0) :] for part in split(labels)]
        sizes = np.array(list(map(len, parts)))
        return Points(np.concatenate(parts), sizes, list(map(self._describe, parts)))

    def _describe(self, rows: Ints) -> str:
        values = title({name: self.table.columns[name][rows[0]] for name in self.names})
        first, last = (self.table.row_numbers[row] for row in (rows.min(), rows.max()))
        return f"{values} (row {first})" if first == last else f"{values} (rows {first}-{last})"

    @property
    def note(self) -> str:
        rows = f"the last {self.last} rows" if self.last else "all rows"
        each = "consecutive run" if self.consecutive else "value"
        return f"Each point sums {rows} of one {each} of {', '.join(self.names)}"
