"""Numbers that were read for a fit but may not be what they seem. Each stops it with a remedy."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..tables.cells import labels_of, numbers_in
from ..tables.column import changes
from ..tables.names import kind_of, neighboring_pairs
from ..tables.table import Table, flag
from .audit import ALPHA, ask, matters, off_lines
from .measures import Measure, correlation, log_ratio
from .points import Points

# Two lines are different answers if their slopes or log10 biases are this far apart.
MIN_SHIFT = 0.02
# A remark beside a row is evidence in itself, so less is asked of its numbers.
REMARK_ALPHA = 0.05
MISSING_CODES = (99, 999, 9999, 99999, 999999)


def _line(terms: Floats) -> Floats:
    """The slope and the log10 bias; NaN if there is no line."""
    x, y = log_ratio(terms[:, 2:]), log_ratio(terms[:, :2])
    x, y = x[np.isfinite(x + y)], y[np.isfinite(x + y)]
    return np.polyfit(x, y, 1) if len(x) > 1 and np.ptp(x) > 1e-6 else np.full(2, np.nan)


def _differ(points: Points, terms: Floats, other: Floats) -> bool:
    shift = _line(points.sums(terms)[0]) - _line(points.sums(other)[0])
    return bool((abs(shift) > MIN_SHIFT).any())


def _looks_programmed(pair: Floats) -> bool:
    """An experimenter reuses values, holds one side or the total constant, or picks round ones."""
    pair = np.unique(pair[np.isfinite(pair).all(axis=1)], axis=0)
    if len(pair) < 3:
        return False
    is_held = any(np.ptp(v) <= 0.005 * v.max() for v in (*pair.T, pair.sum(axis=1)))
    return is_held or len(np.unique(pair)) <= 0.6 * pair.size or not (pair % 5).any()


def check_reinforcers(
    table: Table,
    measure: Measure,
    spare: Sequence[tuple[str, str]],
    unused: Sequence[str],
    points: Sequence[Points],
) -> None:
    """For reinforcers found by their names: whether an unused pair may be the obtained ones."""
    rows = np.concatenate([own.rows for own in points])
    behavior, earned = measure.terms[rows, :2], measure.terms[rows, 2:]
    for pair in dict.fromkeys([*spare, *neighboring_pairs(unused)]):
        values = np.array([numbers_in(table.cells[name]) for name in pair]).T
        agreement = correlation(log_ratio(earned), log_ratio(values[rows]))
        if agreement < 0 and pair not in spare:  # Its names do not say which side is which.
            pair, values, agreement = (pair[1], pair[0]), values[:, ::-1], -agreement
        rival = values[rows]
        if agreement < 0.8 or kind_of(pair[0]) in ("behavior", "time") or _looks_programmed(rival):
            continue
        # Fewer are obtained than were arranged, but not far fewer.
        is_part = np.nansum(earned) / 2 < np.nansum(rival) <= np.nansum(earned)
        is_fewer = measure.name == "time" or np.nansum(rival) < np.nansum(behavior)
        if not (is_part or (is_fewer and _looks_programmed(earned))):
            continue
        other, used = np.c_[measure.terms[:, :2], values], measure.columns[2:]
        if any(_differ(own, measure.terms, other) for own in points):
            finding = (
                f"{' / '.join(pair)} may be the obtained reinforcers, and give another line "
                f"than {' / '.join(used)}"
            )
            raise ask(table, finding, [flag("reinforcers", *pair), flag("reinforcers", *used)])


def _first_stray(
    terms: Floats, points: Sequence[Points], marked: Bools, alpha: float
) -> int | None:
    """A marked row, if a subject's marked rows are off the line of its others and move its fit."""
    suspects = [own for own in points if marked[own.rows].any()]
    if not suspects:
        return None
    x, y = log_ratio(terms[:, 2:]), log_ratio(terms[:, :2])
    without = np.where(marked[:, None], np.nan, terms)
    for own in suspects:
        rows = own.rows[np.isfinite(x[own.rows] + y[own.rows])]
        if not 0 < marked[rows].sum() < len(rows) / 2:
            continue
        one, apart = (
            np.zeros(len(rows), dtype=int),
            np.where(marked[rows], np.cumsum(marked[rows]), 0),
        )
        before, after = (off_lines(x[rows], y[rows], one, biases) for biases in (one, apart))
        if matters(before, after, alpha / len(suspects)) and _differ(own, terms, without):
            return int(rows[np.argmax(abs(before[0]) * marked[rows])])
    return None


def check_remarks(
    table: Table, names: Sequence[str], terms: Floats, points: Sequence[Points]
) -> None:
    """For columns that say the same of all but a few rows."""
    rows = np.concatenate([own.rows for own in points])
    for name in names:
        levels = labels_of(table.cells[name])
        marked = levels != np.bincount(levels[rows], minlength=1).argmax()
        # Our own CSV keeps its notes in the first row of read_as.
        if name == "read_as" or marked[rows].sum() > len(rows) / 4:
            continue
        if (row := _first_stray(terms, points, marked, REMARK_ALPHA)) is not None:
            remark = table.cells[name][row]
            finding = (
                f"{name} marks row {table.row_numbers[row]} ({remark!r}), which moves the line"
            )
            options = [f"{flag('where', f'{name}!={remark}')} (to leave it out)"]
            raise ask(table, finding, [*options, flag("ignore", name)])


def _accumulates(pair: Floats, owners: Ints) -> bool:
    """Whether both sides of any subject's rows grow as sums do, which may start over."""
    complete = np.isfinite(pair).all(axis=1)
    pair, owners = pair[complete], owners[complete]
    falls = (np.diff(pair, axis=0, prepend=0) < 0).any(axis=1)
    starts = np.flatnonzero(falls | changes(owners))
    sizes = np.diff(starts, append=len(pair))
    starts, sizes = starts[sizes >= 4], sizes[sizes >= 4]
    first, last = pair[starts], pair[starts + sizes - 1]
    grows = (last > 1.5 * first).all(axis=1) & (last.sum(axis=1) > sizes / 2 * first.sum(axis=1))
    n_growing = np.bincount(owners[starts], sizes * grows)
    return bool((n_growing > 0.8 * np.bincount(owners)[: len(n_growing)]).any())


def check_counts(
    table: Table, measure: Measure, subjects: Sequence[Ints], points: Sequence[Points]
) -> None:
    """For running totals, and codes for a missing value. `subjects` holds each one's rows."""
    terms, rows = measure.terms, np.concatenate([own.rows for own in points])
    as_they_are = "If the numbers are right as they stand, give --keep-summaries"
    is_code = np.isin(terms, MISSING_CODES)
    owners = np.repeat(np.arange(len(subjects)), list(map(len, subjects)))
    strays: list[int] = []
    for sides in (slice(0, 2), slice(2, 4)):
        pair, coded = terms[rows, sides], is_code[rows, sides]
        if _accumulates(terms[np.concatenate(subjects), sides], owners):
            raise MatchingError(
                f"{table.source}: {' / '.join(measure.columns[sides])} only grow, as running "
                f"totals do; subtract from each row the one before it. {as_they_are}"
            )
        is_huge = coded & (pair > 3 * np.nanmax(pair[~coded], initial=0))
        # Equal schedules may well pay 99 on both sides.
        is_twice = (coded & (pair > 99)).all(axis=1)
        strays += rows[is_huge.any(axis=1) | is_twice | is_code[rows].all(axis=1)].tolist()
    row = strays[0] if strays else _first_stray(terms, points, is_code.sum(axis=1) > 0, 5 * ALPHA)
    if row is not None:
        at = int(np.argmax(np.where(is_code[row], terms[row], 0)))
        raise MatchingError(
            f"{table.place(row)}: {measure.columns[at]} holds {terms[row, at]:g}, which looks "
            f"like a code for a missing value; leave such cells blank. {as_they_are}"
        )
