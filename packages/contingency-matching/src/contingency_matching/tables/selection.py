"""Which rows count, and whose they are."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Ints
from ..errors import MatchingError
from ..result import short_list
from .cells import as_number, code, labels_of, numbers_in
from .column import SAMPLE_ROWS, Column, changes, renumber
from .names import MAYBE_SUBJECTS, SUBJECTS, named
from .table import Table, caseless

Names = str | Sequence[str]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def found_in(table: Table, names: Names) -> list[str]:
    return list(dict.fromkeys(map(table.find, as_list(names))))


def without_columns(table: Table, names: Names) -> Table:
    """The table without the columns that the user said to ignore."""
    ignored = found_in(table, names)
    cells = {name: column for name, column in table.cells.items() if name not in ignored}
    return (
        replace(table, cells=cells).noting(f"Ignored: {', '.join(ignored)}") if ignored else table
    )


def unused_notes(unused: Sequence[str]) -> list[str]:
    """The note that ends the account of a table's columns."""
    return [f"Not used: {short_list(unused)}"] if unused else []


def serial_number(cell: str) -> float | None:
    """The 12 of 12, s12 or Day 12."""
    return as_number(re.sub(r"^[^\W\d]+[ _]?", "", cell))


def parse_filter(table: Table, test: str) -> tuple[str, str, str]:
    """The column, the sign and the value."""
    parts = re.fullmatch(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", test)
    if not parts:
        raise MatchingError(
            f"cannot read the filter {test!r}; write COL=VALUE, or use != < <= > >="
        )
    return table.find(parts[1].strip()), parts[2], parts[3].strip()


def passes(table: Table, test: str) -> Bools:
    name, sign, value = parse_filter(table, test)
    distinct = table.cells[name].levels
    if sign in ORDERINGS:
        limit, numbers = serial_number(value), {cell: serial_number(cell) for cell in distinct}
        odd = [cell for cell, number in numbers.items() if number is None and code(cell)]
        if limit is None or odd:
            raise MatchingError(
                f"the filter {test!r} needs numbers, not {short_list(odd or [value])!r}"
            )
        passing = {c for c, n in numbers.items() if n is not None and ORDERINGS[sign](n, limit)}
    else:
        present = set(map(code, distinct))
        # 0,1 is a list, unless the column itself writes a value that way.
        is_one = caseless(value) in map(caseless, distinct)
        wanted = {code(value)} if is_one else set(map(code, value.split(",")))
        # A misspelt value would silently keep, or lose, the rows it was meant for.
        if wanted - present:
            raise MatchingError(
                f"{table.source}: the filter {test!r} names a value that column {name} does not "
                f"have; it has {short_list(distinct)}"
            )
        passing = {cell for cell in distinct if (code(cell) in wanted) != (sign == "!=")}
    return table.cells[name].mapped(passing.__contains__, bool)


def filtered(table: Table, where: Names) -> Bools:
    """The rows that pass every test, such as "phase=baseline" or "session>=20"."""
    kept = np.ones(len(table), dtype=bool)
    for test in as_list(where):
        kept &= passes(table, test)
    if not kept.any():
        raise MatchingError(f"{table.source}: no row is left to fit; check the filters")
    return kept


def filter_notes(where: Names) -> list[str]:
    return [f"Only rows where {' and '.join(as_list(where))}"] if where else []


def combined(first: Ints, second: Ints) -> Ints:
    """A number for each row, the same where both labels are."""
    size = int(second.max(initial=0)) + 1
    is_small = (int(first.max(initial=0)) + 1) * size < 2**31
    wide: Ints = first.astype("i4" if is_small else "i8", copy=False)
    return renumber(wide * size + second)[1]


def label_rows(table: Table, names: Iterable[str], needed: Bools | None = None) -> Ints:
    """A number for each row, the same where these columns agree, whatever their letter case.

    A blank in one of the `needed` rows is an error.
    """
    labels: Ints = np.zeros(len(table), dtype=np.int32)
    for name in names:
        column = labels_of(table.cells[name])
        if needed is not None and (blank := (column == 0) & needed).any():
            raise MatchingError(
                f"{table.place(blank.argmax())}: {name} is blank; fill it in on every row"
            )
        labels = combined(labels, column) if labels.any() else renumber(column)[1]
    return labels


def n_distinct(labels: Ints) -> int:
    return len(renumber(labels)[0])


def split(labels: Ints) -> list[Ints]:
    """The positions of each label, in order of first appearance."""
    starts = np.flatnonzero(changes(labels))
    if len(starts) == len(np.unique(labels[starts])):
        return list(np.split(np.arange(len(labels), dtype=np.int32), starts[1:]))
    order = np.argsort(labels, kind="stable").astype(np.int32)
    parts = np.split(order, np.flatnonzero(changes(labels[order]))[1:])
    return sorted(parts, key=lambda part: int(part[0]))


def title(group: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in group.items())


def prefix(group: dict[str, str]) -> str:
    return f"{title(group)}: " if group else ""


def is_counter(column: Column) -> bool:
    """Whether it goes up by one from row to row, as a trial number does."""
    steps = np.diff(numbers_in(column.take(slice(SAMPLE_ROWS))))
    return len(steps) > 10 and bool(max(np.mean(steps == 1), np.mean(steps == -1)) > 0.9)


def subject_columns(
    table: Table, given: Names, taken: Sequence[str], *, per_trial: bool, also: Sequence[str] = ()
) -> list[str]:
    """From the widest grouping to the individual.

    `taken` are columns with another use, and `also` more names that may mean a subject.
    """
    asked = found_in(table, given)
    evident = [name for name in named(table, SUBJECTS) if name not in asked]
    if asked or evident:
        return evident + asked
    for name in named(table, [*(f"{noun}s" for noun in SUBJECTS), *MAYBE_SUBJECTS, *also]):
        column = table.cells[name]
        # A value that never repeats names its row, and one that changes each trial no subject.
        if per_trial:
            is_subject = 10 * column.n_runs <= len(table)
        else:
            is_subject = len(column.levels) < len(table)
        if is_subject and name not in taken:
            return [name]
    return []


def _kept_apart(table: Table, name: str, keys: Sequence[str], warnings: list[str]) -> Ints:
    """Labels in which kB7 and Kb7 differ if each has its own rows for the same conditions."""
    column, labels = table.cells[name], labels_of(table.cells[name])
    if len(set(map(caseless, column.levels))) == len(column.levels):
        return labels
    points = label_rows(table, [key for key in keys if key != name])
    for rows in split(labels):
        spellings = [rows[own] for own in split(column.codes[rows])]
        sets = [set(points[own].tolist()) for own in spellings]
        shared = len(set.intersection(*sets)) >= 0.8 * len(set.union(*sets))
        # With nothing to tell the rows apart, a slip of the shift key is a row or two.
        enough = min(map(len, spellings)) >= (2 if len(sets[0]) > 1 else 3)
        if len(spellings) > 1 and shared and enough:
            for own in spellings[1:]:
                labels[own] = labels.max() + 1
            warnings.append(
                f"{name} {short_list(column[own[0]] for own in spellings)} differ only in "
                "letter case, and are kept apart because each has its own rows for the same "
                "conditions"
            )
    return labels


@dataclass(frozen=True)
class Grouping:
    """`rows` include the filtered ones. `unit` is the column that a group estimate runs over."""

    names: list[str]
    unit: str | None
    pooled: list[str]
    groups: list[tuple[dict[str, str], Ints]]
    labels: Ints
    # Every column that names a subject or a group, used or not.
    columns: list[str]
    subjects: list[str]

    @property
    def notes(self) -> list[str]:
        fitted = [f"One fit per {', '.join(self.names)}"] if self.names else []
        return fitted + ([f"Pooled over {', '.join(self.pooled)}"] if self.pooled else [])


def group_rows(
    table: Table,
    by: Names,
    subjects: list[str],
    pool: bool,
    kept: Bools,
    keys: Sequence[str],
    warnings: list[str],
) -> Grouping:
    """Group by the named columns and, unless asked to pool, by the subject columns.

    `keys` are the columns that tell one subject's rows apart.
    """
    asked = found_in(table, by)
    columns = asked + subjects
    # A name beside a number tells no more subjects apart, and would leave each mean one subject.
    if len(subjects) > 1 and not pool:
        n_subjects = n_distinct(label_rows(table, subjects, kept)[kept])
        same = [s for s in subjects if n_distinct(label_rows(table, [s])[kept]) == n_subjects]
        spare = sorted(same, key=lambda name: name in asked)[:-1]
        subjects = [name for name in subjects if name not in spare]
    names = list(dict.fromkeys(asked if pool else asked + subjects))
    labels = label_rows(table, names, kept)
    for name in set(names) & set(subjects):
        labels = combined(labels, _kept_apart(table, name, [*keys, *names], warnings))
    groups = [
        ({name: table.cells[name][rows[0]] for name in names}, rows)
        for rows in split(labels)
        if kept[rows].any()
    ]
    units = [name for name in subjects if name in names] or names
    pooled = [name for name in subjects if name not in names]
    return Grouping(names, units[-1] if units else None, pooled, groups, labels, columns, subjects)
