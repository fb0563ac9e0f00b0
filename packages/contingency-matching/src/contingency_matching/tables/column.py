"""A column of cells, kept compact and turned into text only where it is looked at."""

import functools
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Ints

SAMPLE_ROWS = 4000


def as_text(cell: object) -> str:
    """A cell as a person would type it: no surrounding spaces, and "" where it is missing."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, timedelta) and cell.days >= 0:  # Its own text would count in days.
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    return "" if cell is None else str(cell).strip()


def changes(values: NDArray[Any]) -> Bools:
    """True for the first value, and for each that differs from the one before it."""
    differs = np.ones(len(values), dtype=bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def renumber(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values, sorted, and each value's place among them."""
    if values.dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 2**22:
        present = np.zeros(int(values.max()) + 1, dtype=bool)
        present[values] = True
        places = np.cumsum(present, dtype=np.int32) - 1
        return np.flatnonzero(present).astype(values.dtype), places.take(values)
    starts = changes(values)
    heads = values[starts]
    distinct = np.sort(heads)
    distinct = distinct[changes(distinct)]
    places = np.searchsorted(distinct, heads).astype(np.int32)
    return distinct, np.repeat(places, np.diff(np.flatnonzero(starts), append=len(values)))


class Column:
    """Cells stored as text objects, as UTF-8 bytes of one width, or as numbers."""

    def __init__(self, cells: Iterable[object]) -> None:
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "Sbiuf":
            self.stored: NDArray[Any] = cells
        else:
            self.stored = np.array(list(map(as_text, cells)), dtype=object)

    @classmethod
    def _of(cls, stored: NDArray[Any]) -> "Column":
        column = cls(())
        column.stored = stored
        return column

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        if {part.stored.dtype.kind for part in parts} == {"S"}:
            return cls(np.concatenate([part.stored for part in parts]))
        return cls._of(np.concatenate([part.mapped(str, object) for part in parts]))

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, row: Any) -> str:
        return as_text(self.stored.item(row))

    def take(self, rows: Ints | slice) -> "Column":
        return self._of(self.stored[rows])

    @functools.cached_property
    def _comparable(self) -> NDArray[Any]:
        """Integers compare and sort many times faster than bytes, and NaN then equals NaN."""
        if self.stored.dtype.kind in "Sbf" and self.stored.itemsize in (1, 2, 4, 8):
            return self.stored.view(f"u{self.stored.itemsize}")
        return self.stored

    @functools.cached_property
    def _factors(self) -> tuple[list[str], Ints]:
        if self.stored.dtype == object:
            cells = self.stored.tolist()
            places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
            return list(places), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
        distinct, codes = renumber(self._comparable)
        texts = list(map(as_text, distinct.view(self.stored.dtype).tolist()))
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        if len(places) < len(texts):  # Cells that differ only in their spaces.
            codes = np.array([places[text] for text in texts])[codes]
        return list(places), codes.astype(np.min_scalar_type(-len(places) - 1))

    @property
    def levels(self) -> list[str]:
        """The distinct cells."""
        return self._factors[0]

    @property
    def codes(self) -> Ints:
        """Each row's place in `levels`."""
        return self._factors[1]

    def mapped(self, read: Callable[[str], object], dtype: Any) -> NDArray[Any]:
        """`read` of every cell, called once for each distinct one."""
        return np.array(list(map(read, self.levels)), dtype=dtype).take(self.codes)

    @functools.cached_property
    def n_runs(self) -> int:
        """How many stretches of one value there are."""
        return int(np.count_nonzero(changes(self._comparable)))

    @functools.cached_property
    def is_continuous(self) -> bool:
        """Whether most cells are unlike any other, as times and measurements are."""
        sample = self.take(slice(SAMPLE_ROWS))
        return 2 * len(sample.levels) > len(sample) + 1
