"""Numbers and codes from cells of text."""

import contextlib
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..result import NUMBER
from .column import Column
from .table import Table, caseless

BLANKS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "-", "–", "—"])
TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
# Reads as a number with either decimal mark, as 1,234 and 1.234 do.
EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
CLOCK = re.compile(r"\d{1,6}(:[0-5]\d){1,2}(\.\d+)?")


def _tidy(cell: str) -> str:
    text = caseless(cell).replace("−", "-").strip("$€£¥ ")
    return re.sub(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))", "", text)


def clock_number(text: str) -> float | None:
    """12:30 as 750, in the unit of its last part."""
    if not CLOCK.fullmatch(text):
        return None
    return float(sum(float(part) * 60**i for i, part in enumerate(text.split(":")[::-1])))


def _number(text: str, decimal: str) -> float | None:
    grouping = "," if decimal == "." else "."
    whole, mark, fraction = text.partition(decimal)
    if grouping in whole and re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+", whole):
        whole = whole.replace(grouping, "")
    if grouping not in whole and NUMBER.fullmatch(number := whole + "." * len(mark) + fraction):
        return float(number)
    return math.nan if text in BLANKS else clock_number(text)


def _mixes_sizes(cells: Sequence[str]) -> bool:
    """Whether 1.780 stands among whole hundreds, as it would if the point marked thousands."""
    has_hundreds = any(len(cell) == 3 and cell.isdecimal() for cell in cells)
    return has_hundreds and any(re.fullmatch(r"[1-9]\d?\.\d{3}", cell) for cell in cells)


def _decimal_mark(texts: Iterable[str], default: str | None) -> str | None:
    """The mark that these cells show to be the decimal one; `default` if they leave it open."""
    open_question = False
    for text in texts:
        if EITHER.fullmatch(text):
            open_question = True
        elif len(marks := [m for m in ".," if _number(text, m) is not None]) == 1:
            return marks[0]
    return default if open_question else "."


def read_numbers(table: Table, names: Sequence[str], decimal: str | None = None) -> Floats:
    """Read some of a table's columns as numbers.

    Args:
        table: As `read_table` gives it.
        names: The columns.
        decimal: The decimal mark, "." or ",". By default it is found.

    Returns:
        An array of (rows, columns), with NaN for a blank.

    Raises:
        MatchingError: If a cell holds other text.
    """
    if decimal not in (None, ".", ","):
        raise MatchingError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    cells = dict.fromkeys(cell for name in names for cell in table.cells[name].levels)
    values: dict[str, float | None] = {c: float(c) for c in cells if c.isdecimal()}
    texts = {cell: _tidy(cell) for cell in cells if cell not in values}
    is_mixed = any(_mixes_sizes(table.cells[name].levels) for name in names)
    default = "." if table.separator == "," and not is_mixed else None
    mark = decimal or _decimal_mark(texts.values(), default)
    for cell, text in texts.items():
        values[cell] = (
            None if mark is None and EITHER.fullmatch(text) else _number(text, mark or ".")
        )
    for name in names:
        column = table.cells[name]
        if None in map(values.__getitem__, column.levels):
            row = column.mapped(lambda cell: values[cell] is None, bool).argmax()
            cell = column[row]
            fault = "is not a number; correct it, or empty the cell to leave the row out"
            if EITHER.fullmatch(texts[cell]):
                fault = "may have decimals or thousands; give the decimal mark with --decimal"
            raise MatchingError(f"{table.place(row)}, column {name}: {cell[:40]!r} {fault}")
    return np.array([table.cells[name].mapped(values.__getitem__, float) for name in names]).T


def numbers_in(column: Column) -> Floats:
    """A column that may hold anything, with NaN for each cell that is not a number."""
    if column.stored.dtype.kind in "iuf" or (
        column.stored.dtype != object and column.is_continuous
    ):
        with contextlib.suppress(ValueError):
            return column.stored.astype(float)
    return column.mapped(lambda cell: math.nan if (n := as_number(cell)) is None else n, float)


def as_number(cell: str) -> float | None:
    """For a label or a code, where a comma can only be a decimal mark."""
    if cell.isdecimal():
        return float(cell)
    text = caseless(cell).replace(",", ".").replace("−", "-")
    return float(text) if NUMBER.fullmatch(text) else None


def code(value: object) -> str:
    """One spelling for 1, 1.0, 1,0, TRUE and yes, or for Left and left; "" for a blank."""
    text = caseless(str(value)).strip()
    if text.isascii() and text.isdecimal() and text[0] != "0":
        return text
    number = as_number(text)
    if number is not None and len(text) < 16:  # Longer digit strings are identifiers.
        return repr(number + 0.0).removesuffix(".0")
    return "" if text in BLANKS else TRUTH.get(text, text)


def labels_of(column: Column) -> Ints:
    """A number from 1 for each row, the same whatever the letter case; 0 for an empty cell."""
    numbers = {"": 0}
    return column.mapped(lambda cell: numbers.setdefault(caseless(cell), len(numbers)), np.int32)
