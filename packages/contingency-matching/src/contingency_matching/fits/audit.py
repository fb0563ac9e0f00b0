"""Account for the columns that a matching fit does not use.

One that would change the answer stops the fit, with the options that settle it. The tests ask for
both evidence and size, so that a harmless column is let through however long the table is.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import fdtrc

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..result import some
from ..tables.cells import labels_of, numbers_in
from ..tables.coding import Trials
from ..tables.column import SAMPLE_ROWS, changes, renumber
from ..tables.dates import date_readings
from ..tables.order import serial_numbers
from ..tables.selection import combined, n_distinct
from ..tables.table import Table, flag
from .history import centered
from .measures import correlation, log_ratio
from .points import Points

# In log10 units of the behavior ratio: 0.015 is a difference of 3.5%.
MIN_EFFECT = 0.015
MIN_SHARE_EXPLAINED = 0.15
ALPHA = 0.002
# A column that fixes this much of the reinforcer ratio names conditions, not separate lines.
CONDITION_SHARE = 0.5


def ask(table: Table, finding: str, options: Iterable[str]) -> MatchingError:
    *others, last = options
    return MatchingError(f"{table.source}: {finding}. Give {', '.join(others)} or {last}")


def _off_lines(x: Floats, y: Floats, slopes: Ints, biases: Ints) -> tuple[Floats, int]:
    """Residuals and their degrees of freedom, with a slope and a bias for each label of those."""
    dx, dy = centered(x, biases), centered(y, biases)
    spread = np.bincount(slopes, dx * dx)
    has_slope = spread > 1e-12
    fitted = np.bincount(slopes, dx * dy) / np.where(has_slope, spread, np.inf)
    return dy - fitted[slopes] * dx, len(x) - n_distinct(biases) - int(has_slope.sum())


def _matters(before: tuple[Floats, int], after: tuple[Floats, int], alpha: float) -> bool:
    """An F test of the richer model, which must also explain enough to matter."""
    (wide, wide_df), (narrow, narrow_df) = before, after
    total, left, n_added = float(wide @ wide), float(narrow @ narrow), wide_df - narrow_df
    if narrow_df < 1 or n_added < 1:
        return False
    noise = left / narrow_df + 1e-18
    gain = total - left - n_added * noise
    is_large = gain > max(len(wide) * MIN_EFFECT**2, MIN_SHARE_EXPLAINED * total)
    return is_large and bool(fdtrc(n_added, narrow_df, (total - left) / n_added / noise) < alpha)


def splits_lines(terms: Floats, groups: Ints, levels: Ints, alpha: float = ALPHA) -> bool:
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
        return False
    pooled = _off_lines(x, y, groups, groups)
    rivals = _off_lines(x, y, groups, parts), _off_lines(x, y, parts, parts)
    return any(_matters(pooled, rival, alpha) for rival in rivals)


def _ask_about_split(table: Table, name: str) -> MatchingError:
    finding = f"the rows of each {name} ({some(table.cells[name].levels, 4)}) have their own line"
    options = [
        f"{flag('subject', name)} (a fit for each, and their mean)",
        f"{flag('compare', name)} (and their differences)",
        f"{flag('ignore', name)} (one line for all)",
    ]
    return ask(table, finding, options)


def check_splits(
    table: Table, names: Sequence[str], rows: Ints, terms: Floats, groups: Ints
) -> None:
    """For a table of counts. `terms` and `groups` have a row for each row of the table."""
    # The finest comes first, so that the animal is named before its sex or its room.
    for name in sorted(names, key=lambda name: -len(table.cells[name].levels)):
        levels = labels_of(table.cells[name])[rows]
        if not 1 < n_distinct(levels) <= len(rows) * 0.65:
            continue
        # A column in blocks of equal size is part of the design, and less evidence will do.
        sizes = np.bincount(renumber(levels)[1])
        is_designed = changes(levels).sum() == len(sizes) and sizes.min() >= max(3, sizes.max() - 1)
        if splits_lines(terms[rows], groups[rows], levels, 5 * ALPHA if is_designed else ALPHA):
            raise _ask_about_split(table, name)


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
        if splits_lines(counts, groups[points.rows[starts[firsts]]], levels[starts[firsts]]):
            raise _ask_about_split(table, name)


def check_pairs(
    table: Table, pairs: Sequence[tuple[str, str]], rows: Ints, terms: Floats, groups: Ints
) -> None:
    """Whether the ratio of another pair, such as amounts, explains what the reinforcers do not."""
    for pair in pairs:
        values = np.array([numbers_in(table.cells[name])[rows] for name in pair]).T
        x, y, z = log_ratio(terms[rows, 2:]), log_ratio(terms[rows, :2]), log_ratio(values)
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
        misses, df = _off_lines(x, y, own, own)
        apart = _off_lines(x, z, own, own)[0]
        if apart @ apart < 1e-12:
            continue
        left = misses - apart * (apart @ misses) / (apart @ apart)
        if _matters((misses, df), (left, df - 1), 5 * ALPHA):
            name = next(filter(str.isalpha, pair[0].replace("_", " ").split()), "term")
            finding = f"behavior also follows the ratio of {pair[0]} to {pair[1]}"
            options = [
                f"{flag('term', name, *pair)} (the concatenated law)",
                f"{flag('ignore', pair[0])} {flag('ignore', pair[1])}",
            ]
            raise ask(table, finding, options)


def _orders_sessions(numbers: Floats, conditions: Ints, last: bool) -> bool:
    """Whether these, taken for session numbers, would give other points than the file's order."""
    steps, within = np.diff(numbers), ~changes(conditions)[1:]
    if (steps[within] >= 0).all():
        # Several rows for each session would make --last count the wrong thing.
        ties = steps[within] == 0
        sizes = np.diff(np.flatnonzero(changes(numbers) | changes(conditions)), append=len(numbers))
        if last and ties.any() and not ties.all() and sizes.min() == sizes.max():
            return True
    order = np.argsort(numbers, kind="stable")
    distinct = np.unique(numbers)
    is_serial = len(distinct) == len(numbers) and np.median(np.diff(distinct)) == 1
    if not is_serial or (steps > 0).all():
        return False
    n_filed, n_sorted = changes(conditions).sum(), changes(conditions[order]).sum()
    # Sorted by a number that means nothing, the conditions would be scattered.
    is_tidy = 2 * n_sorted <= len(numbers)
    return bool(is_tidy and (n_sorted != n_filed or (last and (steps[within] < 0).any())))


def check_order(
    table: Table, names: Sequence[str], subjects: Sequence[Ints], conditions: Ints, last: bool
) -> None:
    """For runs of a condition in a table with no known order. `subjects` holds each one's rows."""
    for name in names:
        column = table.cells[name]
        numbers = next(iter(date_readings(column)), None)
        numbers = serial_numbers(column) if numbers is None else np.floor(numbers)
        if numbers is None:
            continue
        known = (rows[np.isfinite(numbers[rows])] for rows in subjects)
        if any(_orders_sessions(numbers[r], conditions[r], last) for r in known if len(r) > 3):
            finding = f"{name} seems to number the sessions, and that would change the points"
            raise ask(table, finding, [flag("session", name), flag("ignore", name)])
