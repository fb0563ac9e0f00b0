"""Which rows count, and whose they are."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Ints
from ..errors import MatchingError
from ..result import some
from .cells import as_number, code
from .columns import SUBJECTS, subject_columns
from .table import SECOND_TABLE, Table, caseless

Names = str | Sequence[str]
STATISTIC = r"(group |grand |overall )?((sub)?total|sum|mean|average|avg|median)s?|sd|sem|合計|平均"
# Any column may label a summary row; the first ones also as in "P1 total".
SUMMARY = re.compile(rf"({STATISTIC}):?", re.I)
LEADING_SUMMARY = re.compile(rf"({STATISTIC}|.{{0,60}} (sub)?totals?):?", re.I)
SUBJECT_SUMMARY = re.compile(rf"{LEADING_SUMMARY.pattern}|all|overall|group|pooled", re.I)
SUBJECT_HEADING = re.compile(rf"({'|'.join(SUBJECTS)})[ :#]+\S+", re.I)
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _is_mean_of_rows_above(table: Table, row: int) -> bool:
    agrees = []
    for cells in table.columns.values():
        numbers = [as_number(cell) for cell in cells[: row + 1]]
        if row > 1 and None not in numbers:
            *above, own = np.array(numbers, dtype=float)
            agrees.append(abs(own - np.mean(above)) <= (0.5 if own.is_integer() else 0.05))
    return len(agrees) >= 4 and all(agrees)


def without_annotations(table: Table, warnings: list[str]) -> Table:
    """Leave out a spreadsheet's totals, and notes written in its first column."""
    first, *others = table.columns.values()
    dropped: set[int] = set()
    subjects = subject_columns(table)
    for at, (name, cells) in enumerate(table.columns.items()):
        summary = SUBJECT_SUMMARY if name in subjects else LEADING_SUMMARY if at < 3 else SUMMARY
        labels = {cell for cell in set(cells) if not cell.isdecimal() and summary.fullmatch(cell)}
        # M is also an initial and a sex, so the numbers beside it must show it to be the mean.
        if cells.count("M") == 1 and _is_mean_of_rows_above(table, cells.index("M")):
            labels.add("M")
        if {label.casefold() for label in labels} <= {"sd", "sem"}:
            continue  # With no mean beside them, these are someone's initials.
        rows = [row for row, cell in enumerate(cells) if cell in labels]
        dropped.update(rows if 2 * len(rows) < len(table) else ())
    if others:
        alone = {row for row, cell in enumerate(others[0]) if not cell}
        alone = {row for row in alone if not any(cells[row] for cells in others)}
        # A subject's name alone on a row is a missed trial or a lost session, not a note.
        known = {cell for row, cell in enumerate(first) if row not in alone} if alone else set()
        notes = {row for row in alone if first[row] not in known and as_number(first[row]) is None}
        dropped |= notes
        for row in sorted(notes) if not subjects else ():
            between = 0 < row < len(table) - 1 and row + 1 not in notes
            if between and SUBJECT_HEADING.fullmatch(first[row]):
                raise MatchingError(f"{table.place(row)}: {first[row]!r} {SECOND_TABLE}")
    if not dropped:
        return table
    rows_named = some(table.row_numbers[row] for row in sorted(dropped))
    warnings.append(f"left out as totals or notes: row {rows_named}")
    return table.take([row for row in range(len(table)) if row not in dropped])


def serial_number(cell: str) -> float | None:
    """The 12 of 12, s12 or Day 12."""
    return as_number(re.sub(r"^[^\W\d]+[ _]?", "", cell))


def _passes(table: Table, test: str) -> Bools:
    parts = re.fullmatch(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", test)
    if not parts:
        raise MatchingError(
            f"cannot read the filter {test!r}; write COL=VALUE, or use != < <= > >="
        )
    name, sign, value = table.find(parts[1].strip()), parts[2], parts[3].strip()
    cells = table.columns[name]
    distinct = dict.fromkeys(cells)
    if sign in ORDERINGS:
        limit, numbers = serial_number(value), {cell: serial_number(cell) for cell in distinct}
        odd = [cell for cell, number in numbers.items() if number is None and code(cell)]
        if limit is None or odd:
            raise MatchingError(f"the filter {test!r} needs numbers, not {some(odd or [value])!r}")
        passing = {c for c, n in numbers.items() if n is not None and ORDERINGS[sign](n, limit)}
    else:
        present = set(map(code, distinct))
        wanted = {code(value)} if code(value) in present else set(map(code, value.split(",")))
        # A misspelt value would silently keep, or lose, the rows it was meant for.
        if wanted - present:
            raise MatchingError(
                f"{table.source}: the filter {test!r} names a value that column {name} does not "
                f"have; it has {some(distinct)}"
            )
        passing = {cell for cell in distinct if (code(cell) in wanted) != (sign == "!=")}
    return np.array([cell in passing for cell in cells], dtype=bool)


def filtered(table: Table, where: Names) -> Bools:
    """The rows that pass every test, such as "phase=baseline" or "session>=20"."""
    kept = np.ones(len(table), dtype=bool)
    for test in as_list(where):
        kept &= _passes(table, test)
    if not kept.any():
        raise MatchingError(f"{table.source}: no row is left to fit; check the filters")
    return kept


def label_rows(table: Table, names: Iterable[str], needed: Bools) -> Ints:
    """A number per row, the same where these columns agree, whatever their letter case."""
    labels: Ints = np.zeros(len(table), dtype=int)
    for name in names:
        cells = table.columns[name]
        numbers = {"": 0}
        spelt = {c: numbers.setdefault(caseless(c), len(numbers)) for c in dict.fromkeys(cells)}
        column = np.array(list(map(spelt.__getitem__, cells)))
        if (blank := (column == 0) & needed).any():
            raise MatchingError(
                f"{table.place(int(blank.argmax()))}: {name} is blank; fill it in on every row"
            )
        labels = np.unique(labels * len(numbers) + column, return_inverse=True)[1]
    return labels


def split(labels: Ints) -> list[Ints]:
    """The positions of each label, in order of first appearance."""
    order = np.argsort(labels, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted(parts, key=lambda part: int(part[0]))


def title(group: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in group.items())


def prefix(group: dict[str, str]) -> str:
    return f"{title(group)}: " if group else ""


@dataclass(frozen=True)
class Grouping:
    """`rows` include the filtered ones. `unit` is the column that a group estimate runs over."""

    names: list[str]
    unit: str | None
    pooled: list[str]
    groups: list[tuple[dict[str, str], Ints]]

    @property
    def notes(self) -> list[str]:
        fitted = [f"One fit per {', '.join(self.names)}"] if self.names else []
        return fitted + ([f"Pooled over {', '.join(self.pooled)}"] if self.pooled else [])


def group_rows(table: Table, by: Names, subjects: list[str], pool: bool, kept: Bools) -> Grouping:
    """Group by the named columns and, unless asked to pool, by the subject columns."""
    asked = [table.find(name) for name in as_list(by)]
    # A name beside a number tells no more subjects apart, and would leave each mean one subject.
    if len(subjects) > 1 and not pool:
        n_subjects = len(np.unique(label_rows(table, subjects, kept)[kept]))
        same = [s for s in subjects if len(set(label_rows(table, [s], kept)[kept])) == n_subjects]
        spare = sorted(same, key=lambda name: name in asked)[:-1]
        subjects = [name for name in subjects if name not in spare]
    names = list(dict.fromkeys(asked if pool else asked + subjects))
    groups = [
        ({name: table.columns[name][rows[0]] for name in names}, rows)
        for rows in split(label_rows(table, names, kept))
        if kept[rows].any()
    ]
    units = [name for name in subjects if name in names] or names
    pooled = [name for name in subjects if name not in names]
    return Grouping(names, units[-1] if units else None, pooled, groups)
