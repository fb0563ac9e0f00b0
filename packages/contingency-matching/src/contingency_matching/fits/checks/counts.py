"""Rival readings of the numbers in a table of counts, and of the columns beside them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from ...arrays import Bools, Floats, Ints
from ...errors import MatchingError
from ...law.line import lines
from ...tables.cells import labels_of
from ...tables.column import renumber
from ...tables.names import kind_of, neighboring_pairs, words_in
from ...tables.table import Table, flag
from ..measures import NINES, Measure, correlation, log_ratio, pair_values
from ..points import Points
from .evidence import ALPHA, ask, log_ratios, matters, off_lines

# Two lines are different answers if their slopes or log10 biases are this far apart.
MIN_SHIFT = 0.02
# A remark in a row is evidence in itself, so less is asked of its numbers.
MARKED_ALPHA = 0.05
# An unmarked row must move the line by this much.
GROSS_SHIFT = 0.05
# A few points say little of their scatter, so it is blended with a wide one (in log10 units), as if
# that had been seen in so many more points. A row that is odd in another way gets a narrow one.
WIDE_SCATTER, NARROW_SCATTER = 0.15, 0.05
BLENDED_POINTS = 4
# A real count is seldom one of NINES, so it is enough that it shows in a slope's second decimal.
NINES_SHIFT = 0.005
MISSING_CODES = (99, 99.9, 999.9, 666, 777, 888, 997, 998, 7777, 8888, 9998, 88888, *NINES)
OTHER_SIDE = (1, 0, 3, 2)
# Which of the four terms may be running totals together: one, a pair, one side, or all.
RUNNING_SETS = ([0], [1], [2], [3], [0, 1], [2, 3], [0, 2], [1, 3], [0, 1, 2, 3])
AS_THEY_ARE = "If the numbers are right as they stand, give --keep-summaries"


@dataclass(frozen=True, eq=False)
class Fitted:
    """A measure as it would be fitted. `groups` has each group's points."""

    table: Table
    measure: Measure
    groups: Sequence[Points]

    @cached_property
    def rows(self) -> Ints:
        """Those of every group."""
        return np.concatenate([points.rows for points in self.groups])

    def is_moved_by(self, rival: Floats, points: Points, shift: float = MIN_SHIFT) -> bool:
        """Whether a group's line is another one with these terms in place of the measure's."""
        sums = np.array([points.sums(terms)[0] for terms in (self.measure.terms, rival)])
        ours, theirs = np.transpose(lines(sums[..., :2], sums[..., 2:]))
        return bool((abs(ours - theirs) > shift).any())

    def without(self, marked: Bools) -> Floats:
        """The terms with these rows blank."""
        return np.where(marked[:, None], np.nan, self.measure.terms)

    def first_stray(self, marked: Bools, alpha: float) -> int | None:
        """A marked row, if a group's marked rows are off the line of its others and move it."""
        suspects = [points for points in self.groups if marked[points.rows].any()]
        for points in suspects:
            x, y = log_ratios(self.measure.terms[points.rows])
            usable = np.isfinite(x + y)
            x, y, own = x[usable], y[usable], marked[points.rows][usable]
            if not 0 < own.sum() < len(own) / 2:
                continue
            one, apart = np.zeros(len(own), dtype=int), np.where(own, np.cumsum(own), 0)
            before, after = off_lines(x, y, one, one), off_lines(x, y, one, apart)
            is_off = matters(before, after, alpha / len(suspects))
            if is_off and self.is_moved_by(self.without(marked), points):
                return int(points.rows[usable][np.argmax(abs(before[0]) * own)])
        return None


def _looks_programmed(pair: Floats) -> bool:
    """An experimenter reuses values, holds one side or the total constant, or picks round ones."""
    pair = np.unique(pair[np.isfinite(pair).all(axis=1)], axis=0)
    if len(pair) < 3:
        return False
    is_held = any(np.ptp(v) <= 0.005 * v.max() for v in (*pair.T, pair.sum(axis=1)))
    return is_held or len(np.unique(pair)) <= 0.6 * pair.size or not (pair % 5).any()


def check_reinforcers(
    fitted: Fitted, spare: Sequence[tuple[str, str]], unused: Sequence[str]
) -> None:
    """For reinforcers found by their names: whether an unused pair may be the obtained ones."""
    table, measure, rows = fitted.table, fitted.measure, fitted.rows
    behavior, earned = measure.terms[rows, :2], measure.terms[rows, 2:]
    for pair in dict.fromkeys([*spare, *neighboring_pairs(unused)]):
        values = pair_values(table, pair)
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
        if any(fitted.is_moved_by(other, points) for points in fitted.groups):
            finding = (
                f"{' / '.join(pair)} may be the obtained reinforcers, and give another line "
                f"than {' / '.join(used)}"
            )
            raise ask(table, finding, [flag("reinforcers", *pair), flag("reinforcers", *used)])


def check_pairs(fitted: Fitted, pairs: Sequence[tuple[str, str]], rows: Ints, groups: Ints) -> None:
    """Whether the ratio of another pair, such as amounts, explains what the reinforcers do not."""
    table = fitted.table
    for pair in pairs:
        values = pair_values(table, pair)[rows]
        x, y = log_ratios(fitted.measure.terms[rows])
        z = log_ratio(values)
        if np.isfinite(z).sum() < 0.7 * np.isfinite(values).all(axis=1).sum():
            z = values[:, 0] - values[:, 1]  # Delays may be 0.
        usable = np.isfinite(x + y + z)
        if usable.sum() < 4:
            continue
        x, y, z, own = x[usable], y[usable], z[usable], renumber(groups[rows][usable])[1]
        # Programmed rates, and other measures of the behavior, restate the reinforcer ratio.
        is_set = 2 * len(np.unique(values[usable])) <= values[usable].size
        if correlation(x, z) ** 2 > (0.75 if is_set else 0.3):
            continue
        misses, df = off_lines(x, y, own, own)
        apart = off_lines(x, z, own, own)[0]
        if apart @ apart < 1e-12:
            continue
        left = misses - apart * (apart @ misses) / (apart @ apart)
        if matters((misses, df), (left, df - 1), 5 * ALPHA):
            name = next(iter(words_in(pair[0])), "term")
            finding = f"behavior also follows the ratio of {pair[0]} to {pair[1]}"
            options = [
                f"{flag('term', name, *pair)} (the concatenated law)",
                f"{flag('ignore', pair[0])} {flag('ignore', pair[1])}",
            ]
            raise ask(table, finding, options)


def check_remarks(fitted: Fitted, names: Sequence[str]) -> None:
    """For columns that say the same of all but a few rows."""
    table, rows = fitted.table, fitted.rows
    for name in names:
        levels = labels_of(table.cells[name])
        marked = levels != np.bincount(levels[rows], minlength=1).argmax()
        # Our own CSV keeps its notes in the first row of read_as.
        if name == "read_as" or marked[rows].sum() > len(rows) / 4:
            continue
        if (row := fitted.first_stray(marked, MARKED_ALPHA)) is not None:
            remark = table.cells[name][row]
            finding = (
                f"{name} marks row {table.row_numbers[row]} ({remark!r}), which moves the line"
            )
            options = [f"{flag('where', f'{name}!={remark}')} (to leave it out)"]
            raise ask(table, finding, [*options, flag("ignore", name)])


def _disorder(terms: Floats) -> Floats:
    """The log SD of the points about their line, and of the two sides' totals from row to row."""
    x, y = log_ratios(terms)
    usable = np.isfinite(x + y)
    if usable.sum() < 4:
        return np.full(3, np.nan)
    one = np.zeros(usable.sum(), dtype=int)
    misses = off_lines(x[usable], y[usable], one, one)[0]
    totals = np.log10(terms[usable, ::2] + terms[usable, 1::2])
    # Scatter below this is rounding, and no evidence.
    return np.asarray(np.log(np.hypot([misses.std(), *totals.std(axis=0)], 0.02)))


def _running_columns(terms: Floats) -> list[int]:
    """Those of one subject's columns whose steps make a far more orderly table than they do.

    Conditions may well be listed from lean to rich, so that rising alone says little.
    """
    steps = np.diff(terms, axis=0, prepend=0)
    n_rises, n_falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    # A long column may start over now and then.
    rises = (n_rises >= max(4, 0.75 * len(terms))) & ((n_falls == 0) | (len(terms) >= 12))
    steps = np.where(steps < 0, terms, steps)
    # Over all conditions the two sides get much the same, and a running total far more.
    dwarfs = terms.sum(axis=0) * steps.sum(axis=0) > terms.sum(axis=0).take(OTHER_SIDE) ** 2
    best: list[int] = []
    # The lead in log SDs that is needed: more where there are few rows.
    most = max(0.5, 3.5 / max(len(terms), 1))
    for columns in RUNNING_SETS:
        is_pair = OTHER_SIDE[columns[0]] in columns
        if not rises[columns].all() or not (is_pair or dwarfs[columns].all()):
            continue
        rival = np.where(np.isin(range(4), columns), steps, terms)
        on_line, *in_totals = _disorder(terms) - _disorder(rival)
        # Sums of both sides lie closer to a line than their steps do, so that is no evidence.
        gain = sum(in_totals) + (max(on_line, 0) if is_pair else on_line)
        if gain > most:
            best, most = columns, gain
    return best


def check_running_totals(fitted: Fitted, subjects: Sequence[Ints]) -> None:
    """`subjects` holds each one's rows in running order."""
    for rows in subjects:
        terms = fitted.measure.terms[rows]
        if columns := _running_columns(terms[np.isfinite(terms).all(axis=1)]):
            names = " / ".join(fitted.measure.columns[at] for at in columns)
            raise MatchingError(
                f"{fitted.table.source}: the values of {names} keep growing, as running totals "
                f"do; subtract from each row the one before it. {AS_THEY_ARE}"
            )


def _has_large_total(terms: Floats) -> Bools:
    """A strong preference leaves the sum of the two sides as it is, but a large code does not."""
    totals = np.log10(terms[:, ::2] + terms[:, 1::2])
    excess = totals - np.median(totals, axis=0)
    return np.asarray((excess > np.maximum(0.2, 6 * np.median(abs(excess), axis=0))).any(axis=1))


def _gross_outlier(terms: Floats, design: Floats, is_odd: Bools, alpha: float) -> int | None:
    """The row that is far off the line of the others, and moves it. `design` has the predictors."""
    x, y = log_ratios(terms)
    weights = np.linalg.pinv(design)
    misses = y - design @ (weights @ y)
    leverages = (design * weights.T).sum(axis=1)
    # Each point's distance from the line of the others. It has none if they fix no line.
    distances = misses / np.where(leverages < 0.999, 1 - leverages, np.inf)
    df = len(y) - 1 - design.shape[1] + BLENDED_POINTS
    blended = BLENDED_POINTS * np.where(is_odd, NARROW_SCATTER, WIDE_SCATTER) ** 2
    t_values = np.sqrt(df * misses * distances / (misses @ misses - misses * distances + blended))
    # Real animals now and then abandon a side, which then earns next to nothing.
    is_abandoned = (terms[:, 2:].min(axis=1) < 0.1 * np.median(terms[:, 2:])) & (misses * x > 0)
    moves_line = abs(weights * distances).max(axis=0) > GROSS_SHIFT
    t_values[is_abandoned | ~moves_line] = 0
    return int(t_values.argmax()) if 2 * len(y) * stdtr(df, -t_values.max()) < alpha else None


def check_outliers(fitted: Fitted, other_pairs: Iterable[Floats]) -> None:
    """For a slip, or a code that is on no list. `other_pairs` are the concatenated law's."""
    table, terms = fitted.table, fitted.measure.terms
    x, y = log_ratios(terms)
    design = np.column_stack([np.ones(len(x)), x, *map(log_ratio, other_pairs)])
    usable = np.isfinite(y + design.sum(axis=1))
    names = list(filter(None, fitted.measure.columns))
    # Among logarithms, -1 may be a ratio or a code.
    has_minus_one = np.asarray((pair_values(table, names) == -1).any(axis=1))
    for points in fitted.groups:
        rows = points.rows[usable[points.rows]]
        if len(rows) < design.shape[1] + 2:
            continue
        is_odd = has_minus_one[rows] | _has_large_total(terms[rows])
        at = _gross_outlier(terms[rows], design[rows], is_odd, 5 * ALPHA / len(fitted.groups))
        if at is not None:
            cells = (f"{name} {table.cells[name][rows[at]]}" for name in names)
            raise MatchingError(
                f"{table.place(rows[at])} ({', '.join(cells)}) is far off the line of the other "
                f"rows, and moves it; correct any slip, or empty a missing cell. {AS_THEY_ARE}"
            )


def _coded_row(fitted: Fitted, is_code: Bools) -> int | None:
    terms, rows = fitted.measure.terms, fitted.rows
    for sides in (slice(0, 2), slice(2, 4)):
        pair, coded = terms[rows, sides], is_code[rows, sides]
        is_huge = coded & (pair > 3 * np.nanmax(pair[~coded], initial=0))
        # Equal schedules may well pay 99 on both sides.
        is_twice = (coded & (pair > 99)).all(axis=1)
        if len(strays := rows[is_huge.any(axis=1) | is_twice | is_code[rows].all(axis=1)]):
            return int(strays[0])
    has_nines = np.asarray(np.isin(terms, NINES).any(axis=1))
    # Among many counts of that size, one or another is 999 by chance.
    n_near = sum(np.count_nonzero(abs(terms - code) < 50) for code in NINES)
    if has_nines.sum() > n_near / 10:
        without = fitted.without(has_nines)
        for points in fitted.groups:
            own = points.rows[has_nines[points.rows]]
            if len(own) and fitted.is_moved_by(without, points, NINES_SHIFT):
                return int(own[0])
    return fitted.first_stray(np.asarray(is_code.any(axis=1)), 5 * ALPHA)


def check_missing_codes(fitted: Fitted) -> None:
    """For 999 and its like. A negative code needs no check, as no fit uses a negative count."""
    terms, columns = fitted.measure.terms, fitted.measure.columns
    is_code = np.isin(terms, MISSING_CODES)
    if is_code.any() and (row := _coded_row(fitted, is_code)) is not None:
        at = int(np.argmax(np.where(is_code[row], terms[row], 0)))
        raise MatchingError(
            f"{fitted.table.place(row)}: {columns[at]} holds {terms[row, at]:g}, which looks "
            f"like a code for a missing value; leave such cells blank. {AS_THEY_ARE}"
        )
