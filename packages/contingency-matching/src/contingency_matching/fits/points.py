"""How a group's rows become the points of a line: one each, or summed per condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..tables.coding import Trials
from ..tables.selection import title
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
