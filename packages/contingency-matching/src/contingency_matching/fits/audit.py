"""Account for the columns that a matching fit does not use, with the help of `splits`.

One that would change the answer stops the fit, with the options that settle it. The tests ask for
both evidence and size, so that a harmless column is let through however long the table is.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import fdtrc

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..tables.cells import numbers_in
from ..tables.column import changes, renumber
from ..tables.dates import date_readings
from ..tables.names import words_in
from ..tables.order import serial_numbers
from ..tables.selection import n_distinct
from ..tables.table import Table, flag
from .history import centered
from .measures import correlation, log_ratio

# In log10 units of the behavior ratio: 0.015 is a difference of 3.5%.
MIN_EFFECT = 0.015
MIN_SHARE_EXPLAINED = 0.15
ALPHA = 0.002


def ask(table: Table, finding: str, options: Iterable[str]) -> MatchingError:
    *others, last = options
    return MatchingError(f"{table.source}: {finding}. Give {', '.join(others)} or {last}")


def off_lines(x: Floats, y: Floats, slopes: Ints, biases: Ints) -> tuple[Floats, int]:
    """Residuals and their degrees of freedom, with a slope and a bias for each label of those."""
    dx, dy = centered(x, biases), centered(y, biases)
    spread = np.bincount(slopes, dx * dx)
    has_slope = spread > 1e-12
    fitted = np.bincount(slopes, dx * dy) / np.where(has_slope, spread, np.inf)
    return dy - fitted[slopes] * dx, len(x) - n_distinct(biases) - int(has_slope.sum())


def matters(before: tuple[Floats, int], after: tuple[Floats, int], alpha: float) -> bool:
    """An F test of the richer model, which must also explain enough to matter."""
    (wide, wide_df), (narrow, narrow_df) = before, after
    total, left, n_added = float(wide @ wide), float(narrow @ narrow), wide_df - narrow_df
    if narrow_df < 1 or n_added < 1:
        return False
    noise = left / narrow_df + 1e-18
    gain = total - left - n_added * noise
    is_large = gain > max(len(wide) * MIN_EFFECT**2, MIN_SHARE_EXPLAINED * total)
    return is_large and bool(fdtrc(n_added, narrow_df, (total - left) / n_added / noise) < alpha)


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


def _orders_sessions(numbers: Floats, conditions: Ints, last: bool, are_dates: bool) -> bool:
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
    if not (is_serial or are_dates) or (steps >= 0).all():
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
        dates = [np.floor(days) for days in date_readings(column)]
        readings = dates or [n for n in [serial_numbers(column)] if n is not None]
        # The day or the month may come first, and one reading that agrees with the file will do.
        disagree = [
            any(
                _orders_sessions(numbers[rows], conditions[rows], last, bool(dates))
                for rows in (rows[np.isfinite(numbers[rows])] for rows in subjects)
                if len(rows) > 3
            )
            for numbers in readings
        ]
        if disagree and all(disagree):
            finding = f"{name} seems to number the sessions, and that would change the points"
            raise ask(table, finding, [flag("session", name), flag("ignore", name)])
