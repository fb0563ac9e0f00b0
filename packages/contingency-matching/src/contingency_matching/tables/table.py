"""A table of cells, from a file or from a data frame."""

import functools
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Ints
from ..errors import MatchingError
from ..result import short_list
from .column import Column

FILE = "file"


def caseless(text: str) -> str:
    """One spelling whatever the letter case, the character width or how accents are stored."""
    return unicodedata.normalize("NFKC", text).casefold()


def fold(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", caseless(name))


def flag(option: str, *values: str) -> str:
    """An option as it would be typed, for a message that suggests it."""
    typed = (v if re.fullmatch(r"[\w.=+-]+", v) else shlex.quote(v) for v in values)
    return " ".join([f"--{option}", *typed])


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length. As text, a cell has no surrounding spaces, and may be "".

    Attributes:
        source: What to call the table in a message.
        cells: The columns, as stored. `columns` and `rows` give them as text.
        row_numbers: The numbers that a spreadsheet or an editor shows for the rows.
        separator: What stood between the cells, which bears on the decimal mark.
        notes: What the reader assumed about the file.
        title: The text above the header.
    """

    source: str
    cells: Mapping[str, Column]
    row_numbers: Ints
    separator: str = ","
    notes: tuple[str, ...] = ()
    title: str = ""

    def __len__(self) -> int:
        return len(self.row_numbers)

    @functools.cached_property
    def columns(self) -> dict[str, list[str]]:
        """Each column's cells."""
        return {name: cells.mapped(str, object).tolist() for name, cells in self.cells.items()}

    @property
    def rows(self) -> list[dict[str, str]]:
        """Each row's cells, by column name."""
        cells = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.cells, row, strict=True)) for row in cells]

    def find(self, name: str) -> str:
        """Find a column, whatever the letter case and punctuation.

        Args:
            name: As the user typed it.

        Returns:
            The name as the table spells it.

        Raises:
            MatchingError: No single column has that name.
        """
        alike = [column for column in self.cells if fold(column) == fold(name)]
        if name not in self.cells and len(alike) != 1:
            raise MatchingError(
                f"{self.source} has no column {name!r}; "
                f"its columns are {short_list(self.cells, 40)}"
            )
        return name if name in self.cells else alike[0]

    def place(self, row: Any) -> str:
        """Say where a row is, for a message.

        Args:
            row: Its position in the table, from 0.

        Returns:
            Its file, and its number there.
        """
        joined = FILE in self.cells and self.source.endswith(" files")
        return f"{self.cells[FILE][row] if joined else self.source}, row {self.row_numbers[row]}"

    def take(self, rows: Ints | slice) -> "Table":
        """Select rows.

        Args:
            rows: Their positions, from 0.

        Returns:
            A table of those rows, which keep their `row_numbers`.
        """
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return replace(self, cells=cells, row_numbers=self.row_numbers[rows])

    def noting(self, *notes: str) -> "Table":
        """Add to the notes on how the table was read.

        Args:
            notes: Sentences, which every output will show.

        Returns:
            A copy with those notes.
        """
        return replace(self, notes=(*self.notes, *notes))


def _column(values: Any) -> Column:
    if hasattr(values, "dtype") and not np.ma.isMaskedArray(values):
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "Sbiuf":
            return Column(np.ascontiguousarray(array))
    return Column(values.tolist() if np.ma.isMaskedArray(values) else list(values))


def from_columns(data: Any, source: str = "the table") -> Table:
    """A Table from a pandas or polars data frame, or from a mapping of names to columns."""
    if any(getattr(getattr(data, "index", None), "names", ())):
        data = data.reset_index(drop=set(data.index.names) <= set(data.columns))
    if not hasattr(data, "columns") and not hasattr(data, "keys"):
        raise MatchingError("give a path, a data frame or a mapping of column names to values")
    names = list(getattr(data, "columns", data))
    cells = {str(name): _column(data[name]) for name in names}
    lengths = set(map(len, cells.values()))
    if len(lengths) != 1 or len(cells) != len(names) or 0 in lengths:
        raise MatchingError(f"{source} needs columns with different names and the same length")
    return Table(source, cells, np.arange(1, lengths.pop() + 1))


def joined(tables: Sequence[Table]) -> Table:
    """Tables with the same columns, end to end, with a column that names each row's file."""
    first = tables[0]
    if len(tables) == 1:
        return first
    spelling = {caseless(name): name for table in tables[::-1] for name in table.cells}
    parts = [{spelling[caseless(name)]: c for name, c in table.cells.items()} for table in tables]
    for table, part in zip(tables, parts, strict=True):
        shared = part.keys() & parts[0].keys()
        if 2 * len(shared) <= max(len(part), len(parts[0])):
            raise MatchingError(
                f"{table.source} has the columns {short_list(part)}, but {first.source} has "
                f"{short_list(parts[0])}; give files of one layout"
            )
        # A file's own column of that name could repeat from file to file.
        own = part.get(FILE)
        names = own.mapped(str, object) if own else [""] * len(table)
        part[FILE] = Column([f"{table.source} {name}" for name in names])
    cells = {
        name: Column.joined([part.get(name) or Column([""] * len(part[FILE])) for part in parts])
        for name in dict.fromkeys(name for part in parts for name in part)
    }
    notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
    row_numbers = np.concatenate([table.row_numbers for table in tables])
    separator = next((t.separator for t in tables if t.separator != ","), ",")
    source = f"{len(tables)} files"
    return Table(source, cells, row_numbers, separator, (f"Read {source}", *notes))
