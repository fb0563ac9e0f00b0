"""Rows that hold text for people: headings, notes and footers."""

import re
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Ints
from ..result import short_list
from .cells import as_number, code, numbers_in
from .column import Column
from .table import Table

HEADING = "heading"


def _leave_out(table: Table, dropped: Bools, why: str, warnings: list[str]) -> Table:
    if not dropped.any():
        return table
    warnings.append(f"left out as {why}: row {short_list(table.row_numbers[dropped].tolist())}")
    return table.take(np.flatnonzero(~dropped))


def _lone_cells(table: Table) -> Ints:
    """The rows with nothing but their first cell."""
    rows = np.arange(len(table), dtype=np.int32) if len(table.cells) > 2 else np.arange(0)
    for column in list(table.cells.values())[:0:-1]:
        if column.stored.dtype.kind in "SO":
            stored = column.stored if len(rows) == len(table) else column.stored[rows]
            rows = rows[stored == (b"" if stored.dtype.kind == "S" else "")]
        else:
            rows = rows[np.isnan(column.stored[rows])]
    return rows


def without_notes(table: Table, warnings: list[str]) -> Table:
    """Leave out text alone on a row. Where it heads the rows below, it becomes their column."""
    lone = _lone_cells(table)
    if not 0 < len(lone) < len(table):
        return table
    first = next(iter(table.cells.values()))
    others = np.delete(np.arange(len(table)), lone)
    known = first.take(others)
    numbers = numbers_in(known)
    numbers = numbers[np.isfinite(numbers)]
    # A subject's name, or the next session's number, is a lost observation.
    low, high = (numbers.min() - len(lone), numbers.max() + len(lone)) if len(numbers) else (1, 0)
    stems = {re.sub(r"\d+", "0", cell) for cell in known.levels if as_number(cell) is None}
    is_note = np.zeros(len(table), dtype=bool)
    for row in lone.tolist():
        number = as_number(first[row])
        is_like_others = re.sub(r"\d+", "0", first[row]) in stems
        is_note[row] = not is_like_others if number is None else not low <= number <= high
    headings = np.flatnonzero(is_note[:-1] & ~is_note[1:])
    if len(headings) and headings[-1] > others[0] and HEADING not in table.cells:
        texts = np.array([table.title, *(first[row] for row in headings)], dtype=object)
        under = np.searchsorted(headings, np.arange(len(table)))
        table = replace(table, cells={**table.cells, HEADING: Column(texts[under])})
    return _leave_out(table, is_note, "notes or headings", warnings)


def without_footer(table: Table, warnings: list[str]) -> Table:
    """Leave out the last rows of a table of trials if text begins them that no trial has."""
    n_kept = len(table)
    above = table.take(slice(max(0, n_kept - 2000), max(0, n_kept - 6)))
    while len(above) > 20 and n_kept > len(table) - 6:
        cells = [(name, column[n_kept - 1]) for name, column in table.cells.items()]
        label = next((cell for _, cell in cells if cell), "")
        seen = {name: set(map(code, above.cells[name].levels)) for name in table.cells}
        # A new subject's label is new too, but its choice and reward are not.
        n_new = sum(code(cell) not in seen[name] for name, cell in cells if len(seen[name]) <= 3)
        is_new = all(code(label) not in levels for levels in seen.values())
        if re.search(r"\d", label) or not is_new or n_new < 2:
            break
        n_kept -= 1
    return _leave_out(table, np.arange(len(table)) >= n_kept, "totals or notes", warnings)
