"""A long table, with a row for each alternative, turned into one with a column for each."""

from dataclasses import replace

import numpy as np

from ..arrays import Ints
from ..errors import MatchingError
from ..result import short_list
from .cells import as_number, labels_of
from .column import Column, renumber
from .names import SIDE_PAIRS, SIDES, kind_of
from .pairs import readings_of
from .table import Table, caseless, flag


def find_side(table: Table) -> str | None:
    """The column of alternatives, in a table with one column each for behavior and reinforcers."""
    kinds = {kind_of(name) for name in table.cells}
    has_pairs = any(reading.kind for reading in readings_of(table).values())
    if has_pairs or "reinforcers" not in kinds or not kinds & {"behavior", "time"}:
        return None
    halves = {}
    for name, column in table.cells.items():
        counts = np.bincount(labels_of(column))[1:]
        if len(counts) == 2 and 3 * counts.min() >= len(table) and not kind_of(name):
            halves[name] = {caseless(level) for level in column.levels if level}
    # Two birds or two phases may be 1 and 2, or A and B, but not left and right.
    evident = [name for name in halves if halves[name] in ({"left", "right"}, {"l", "r"})]
    if len(evident) == 1:
        return evident[0]
    if halves:
        raise MatchingError(
            f"{table.source} seems to have a row for each alternative. Name the column that "
            f"tells which: {' or '.join(flag('side', name) for name in halves)}. If each row "
            "is a trial, use --choice COL --reward COL with --sum-by or --condition"
        )
    return None


def _points(table: Table, name: str, sides: Ints) -> Ints:
    """Rows are matched by the leading columns whose values occur with every alternative."""
    points: Ints = np.zeros(len(table), dtype=int)
    n_sides = int(sides.max()) + 1
    for other, column in table.cells.items():
        if len(np.unique(points * n_sides + sides)) == len(table):
            break
        if other == name or kind_of(other):
            continue
        finer = renumber(points * (len(table) + 1) + labels_of(column))[1].astype(int)
        # A row here and there may lack its partner.
        if len(np.unique(finer * n_sides + sides)) >= 0.85 * n_sides * (finer.max() + 1):
            points = finer
    if len(np.unique(points * n_sides + sides)) == len(table):
        return points
    if (sides == np.resize(sides[:n_sides], len(sides))).all() and len(sides) % n_sides == 0:
        return np.arange(len(table)) // n_sides
    raise MatchingError(
        f"{table.source}: cannot tell which rows of {name} belong together; "
        "add a column, such as the session, that they share with no other row"
    )


def widen(table: Table, name: str) -> Table:
    """One row for each set of rows that differ in the column `name`."""
    labels = labels_of(table.cells[name])
    if not labels.all():
        raise MatchingError(
            f"{table.place(labels.argmin())}: {name} is blank; fill it in, or delete the row if it "
            "holds totals or units"
        )
    _, examples, sides = np.unique(labels, return_index=True, return_inverse=True)
    levels = [table.cells[name][row] for row in examples]
    if not 2 <= len(levels) <= 9:
        raise MatchingError(
            f"{table.source}: {name} holds {short_list(levels)}, not 2 to 9 alternatives"
        )
    spelt = list(map(caseless, levels))
    known = next((pair for pair in SIDE_PAIRS if set(pair) == set(spelt)), sorted(spelt))
    order = [spelt.index(side) for side in known]
    marks = list(known) if set(known) <= SIDES else [str(n + 1) for n in range(len(known))]
    _, firsts, points = np.unique(
        _points(table, name, sides), return_index=True, return_inverse=True
    )
    rows = np.full((len(levels), len(firsts)), -1)
    rows[sides, points] = np.arange(len(table))
    rows, firsts = rows[:, np.argsort(firsts)], np.sort(firsts)
    cells = {}
    for other, column in table.cells.items():
        own = labels_of(column)
        is_shared = ((own[rows] == own[firsts]) | (rows < 0)).all()
        is_measure = kind_of(other) and any(as_number(c) is not None for c in column.levels)
        if is_shared and not is_measure:
            cells[other] = column.take(firsts)
        elif other != name:
            texts = np.append(column.mapped(str, object), "")
            for side, mark in zip(order, marks, strict=True):
                cells[f"{other}_{mark}"] = Column(texts[rows[side]])
    wide = replace(table, cells=cells, row_numbers=table.row_numbers[firsts])
    meanings = (f"{levels[side]} as _{mark}" for side, mark in zip(order, marks, strict=True))
    return wide.noting(f"One row for each {name}: {', '.join(meanings)}")
