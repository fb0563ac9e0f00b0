"""Whether an unused column splits the rows into different lines, as a subject's would."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..law.line import LN_10
from ..result import some
from ..tables.cells import labels_of, numbers_in
from ..tables.coding import Trials
from ..tables.column import SAMPLE_ROWS, Column, changes, renumber
from ..tables.dates import date_readings
from ..tables.names import neighboring_pairs
from ..tables.selection import combined, n_distinct, split
from ..tables.table import FILE, Table, flag
from .audit import ALPHA, ask, matters, off_lines
from .history import centered
from .measures import log_ratio
from .points import Points

# A column that fixes this much of the reinforcer ratio names conditions, not separate lines.
CONDITION_SHARE = 0.5
# Unless the log10 ratio still varies with this SD within its values, and by more than luck.
DESIGNED_SD = 0.2
# A few points for each animal prove little, so weaker evidence still earns a warning.
DOUBT_ALPHA = 0.2


def splits_lines(
    terms: Floats, groups: Ints, levels: Ints, alpha: float = ALPHA, *, from_trials: bool = False
) -> bool:
    """Whether, within the groups, the points of each level lie on a line of their own."""
    x, y = log_ratio(terms[:, 2:]), log_ratio(terms[:, :2])
    usable = np.isfinite(x + y)
    if usable.sum() < 4:
        return False
    x, y, groups = x[usable], y[usable], renumber(groups[usable])[1]
    parts = combined(groups, levels[usable])
    # One odd point with a remark beside it is no line.
    several = np.bincount(parts)[parts] > 1
    if several.mean() < 0.7:
        return False
    x, y, groups, parts = x[several], y[several], groups[several], parts[several]
    within, overall = centered(x, parts), centered(x, groups)
    if within @ within < (1 - CONDITION_SHARE) * (overall @ overall):
        by_luck = (1 / terms[usable][several, 2:]).sum(axis=1).mean() / LN_10**2
        # On trials the choices themselves move the ratio within a condition.
        if from_trials or within.var() < max(DESIGNED_SD**2, 4 * by_luck):
            return False
    pooled = off_lines(x, y, groups, groups)
    rivals = off_lines(x, y, groups, parts), off_lines(x, y, parts, parts)
    return any(matters(pooled, rival, alpha) for rival in rivals)


def _ask_about_split(table: Table, name: str, *others: str) -> MatchingError:
    values = some(filter(None, table.cells[name].levels), 4)
    options = [
        f"{flag('subject', name)} (a fit for each, and their mean)",
        f"{flag('compare', name)} (and their differences)",
        *(
            f"{flag('term', 'NAME', *pair)} (the concatenated law)"
            for pair in neighboring_pairs(list(table.cells))
            if name in pair
        ),
        *others,
        f"{flag('ignore', name)} (one line for all)",
    ]
    return ask(table, f"the rows of each {name} ({values}) have their own line", options)


def _filled_down(levels: Ints) -> Ints:
    """Merged cells leave a label on only the first of its rows."""
    labeled = np.flatnonzero(levels)
    if not levels[0] or n_distinct(levels[labeled]) < len(labeled):
        return levels
    return np.repeat(levels[labeled], np.diff(labeled, append=len(levels)))


def _label_parts(column: Column) -> Iterator[Column]:
    """The P1 and the day3 of labels such as P1_day3, or of file names."""
    if len(column) > SAMPLE_ROWS or np.isfinite(numbers_in(column)).any() or date_readings(column):
        return
    words = [re.findall(r"[^\W_]+", cell) for cell in column.levels]
    if len(set(map(len, words))) == 1 and len(words[0]) > 1:
        for part in zip(*words, strict=True):
            if 1 < len(set(part)) < len(part):
                yield Column(part).take(column.codes)


def _is_designed(levels: Ints) -> bool:
    """Blocks of equal size are part of the design, and less evidence will do for them."""
    sizes = np.bincount(renumber(levels)[1])
    return bool(changes(levels).sum() == len(sizes) and sizes.min() >= max(3, sizes.max() - 1))


@dataclass(frozen=True, eq=False)
class Counts:
    """`rows` are in running order, and the other arrays have a place for each row of the table.

    `points` labels the rows that are summed, of which only the `last` may count.
    """

    rows: Ints
    terms: Floats
    groups: Ints
    points: Ints | None = None
    last: int | None = None

    def split_by(self, levels: Ints, alpha: float | None = None) -> bool:
        rows, terms = self.rows, self.terms
        if not 1 < n_distinct(levels[rows]) <= len(rows) * 0.65:
            return False
        alpha = alpha or (5 * ALPHA if self.last or _is_designed(levels[rows]) else ALPHA)
        if self.points is None:
            return splits_lines(terms[rows], self.groups[rows], levels[rows], alpha)
        # Sessions before the steady state are far off every line, and would hide a split.
        cells = split(combined(self.points[rows], levels[rows]))
        parts = [rows[own[-self.last :] if self.last else own] for own in cells]
        if len(parts) > n_distinct(self.points[rows]):
            rows = np.concatenate(parts)
            return splits_lines(terms[rows], self.groups[rows], levels[rows], alpha)
        # A condition's sessions miss the line alike, so together they are one piece of evidence.
        heads = np.array([own[0] for own in parts])
        sums = np.array([np.nansum(terms[own], axis=0) for own in parts])
        return splits_lines(sums, self.groups[heads], levels[heads], alpha)


def check_splits(table: Table, names: Sequence[str], counts: Counts, warnings: list[str]) -> None:
    """For a table of counts."""
    is_one_line = n_distinct(counts.groups[counts.rows]) == 1
    # The finest comes first, so that the animal is named before its sex or its room.
    for name in sorted(names, key=lambda name: -len(table.cells[name].levels)):
        column = table.cells[name]
        levels = labels_of(column)
        if counts.split_by(levels) or (not levels.all() and counts.split_by(_filled_down(levels))):
            raise _ask_about_split(table, name)
        names_rows = name == FILE or column.is_continuous
        for part in _label_parts(column) if is_one_line and names_rows else ():
            if counts.split_by(labels_of(part)):
                finding = f"part of {name} ({some(part.levels, 4)}) marks rows with their own line"
                raise ask(table, finding, ["that part a column of its own", flag("ignore", name)])
    warn_of_splits(table, names if is_one_line else [], counts, warnings)


def check_sessions(table: Table, names: Sequence[str], counts: Counts) -> None:
    """For columns that only their names make sessions."""
    for name in names:
        levels = labels_of(table.cells[name])
        filed = combined(counts.groups, levels)[np.sort(counts.rows)]
        # Numbers that restart in each summed condition are sessions, and early ones do differ.
        restarts = counts.points is not None and changes(filed).sum() > n_distinct(filed)
        if not restarts and counts.split_by(levels):
            raise _ask_about_split(table, name, f"{flag('session', name)} (they are sessions)")


def warn_of_splits(table: Table, names: Sequence[str], counts: Counts, warnings: list[str]) -> None:
    """For columns whose values have about as many rows each, as subjects do."""
    for name in names:
        levels = labels_of(table.cells[name])
        sizes = np.bincount(renumber(levels[counts.rows])[1])
        if 3 <= sizes.max() <= 2 * sizes.min() and counts.split_by(levels, DOUBT_ALPHA):
            warnings.append(
                f"the rows of every {name} are fitted as one line, but may have their own; "
                f"give {flag('subject', name)} for a fit to each, or {flag('ignore', name)}"
            )


def check_trial_splits(
    table: Table, names: Sequence[str], points: Points, trials: Trials, groups: Ints
) -> None:
    """For a table of trials, whose points are summed again for each level of a column."""
    for name in names:
        column = table.cells[name]
        if column.is_continuous or column.n_runs == 1:
            continue
        # What changes unpredictably from trial to trial is part of the task, and no subject.
        sample, period = column.take(slice(SAMPLE_ROWS)).codes, len(column.levels)
        takes_turns = period < len(sample) and np.mean(sample[period:] == sample[:-period]) > 0.95
        if 10 * column.n_runs > len(column) and not takes_turns:
            continue
        levels = labels_of(column)[points.rows]
        is_start = changes(levels)
        is_start[points.starts] = True
        starts = np.flatnonzero(is_start)
        pieces = Points(table, points.rows, np.diff(starts, append=len(levels)))
        owners = np.searchsorted(points.starts, starts, side="right")
        _, firsts, cells = np.unique(
            combined(owners, levels[starts]), return_index=True, return_inverse=True
        )
        counts = np.array(
            [np.bincount(cells, one) for one in pieces.counts(trials).T], dtype=float
        ).T
        heads = starts[firsts]
        if splits_lines(counts, groups[points.rows[heads]], levels[heads], from_trials=True):
            raise _ask_about_split(table, name)
