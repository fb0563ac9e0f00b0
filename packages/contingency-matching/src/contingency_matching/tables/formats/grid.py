"""From rows of cells to a table: titles above the header, two header rows, repeated headers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...errors import EmptyTableError, MatchingError
from ...result import short_list
from ..column import Column
from ..table import Table

MAX_COLUMNS = 16_384
SAMPLE_ROWS = 60


def header_at(rows: Sequence[Sequence[str]]) -> int:
    """Skip titles and notes: the header is the first row to name the columns in use."""
    filled = [{at for at, cell in enumerate(row) if cell.strip()} for row in rows[:SAMPLE_ROWS]]
    counts = Counter(at for row in filled for at in row)
    usual = {at for at, count in counts.items() if 2 * count >= len(filled)}
    for at, row in enumerate(filled):
        # pandas and R leave the column of row names without a name.
        if usual - {0} <= row and (len(row) > 1 or usual <= row):
            if not any(re.fullmatch(r"[-\d.,]+", rows[at][column]) for column in row):
                return at
            break
    return next((at for at, row in enumerate(filled) if 2 * len(row) > len(usual)), 0)


def _names(rows: Sequence[Sequence[str]], at: int, source: str) -> list[str]:
    names = [" ".join(cell.split()) for cell in rows[at]]
    if at and len(set(names)) < len(names):
        # Two header rows: Responses over Left and Right, then Reinforcers over Left and Right.
        upper = [*rows[at - 1], *[""] * len(names)][: len(names)]
        if sum(map(bool, upper)) > 1:
            spans = [next(filter(None, upper[i::-1]), "") for i in range(len(upper))]
            names = [f"{span} {name}".strip() for span, name in zip(spans, names, strict=True)]
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise MatchingError(
            f"{source} has more than one column named {short_list(repeated)}; "
            "give each column its own name, in one header row"
        )
    return names


def from_rows(numbered: Iterable[tuple[int, Sequence[str]]], source: str, separator: str) -> Table:
    """The table in these rows, each given with its number."""
    numbers, rows = [], []
    for number, row in numbered:
        if "".join(row).strip():
            numbers.append(number)
            rows.append(tuple(row))
    at = header_at(rows)
    # Files joined end to end repeat their header.
    kept = [i for i in range(at + 1, len(rows)) if rows[i] != rows[at] or len(rows[at]) == 1]
    if not kept:
        raise EmptyTableError(f"{source} has no data: it needs a header row and rows below it")
    names = _names(rows, at, source)
    width = len(names)
    if width > MAX_COLUMNS:
        raise MatchingError(f"{source} has {width} columns; the limit is {MAX_COLUMNS}")
    for i in kept:
        if len(rows[i]) != width:
            if "".join(rows[i][width:]).strip():
                raise MatchingError(
                    f"{source}, row {numbers[i]}: {len(rows[i])} cells under a header of {width}; "
                    f"name every column, and put quotes around a cell that holds {separator!r}"
                )
            rows[i] += ("",) * (width - len(rows[i]))
    cells = {}
    for place, name in enumerate(names):
        column = [rows[i][place] for i in kept]
        if name or "".join(column).strip():
            cells[name or f"column {place + 1}"] = Column(column)
    title = " ".join(rows[at - 1]).strip() if at else ""
    return Table(source, cells, np.array(numbers)[kept], separator, title=title)
