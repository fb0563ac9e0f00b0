"""Whether an unused column orders the sessions, or heads separate tables."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Floats, Ints
from ...errors import MatchingError
from ...tables.column import changes
from ...tables.dates import date_readings
from ...tables.order import serial_numbers
from ...tables.remarks import HEADING
from ...tables.table import Table, flag
from .evidence import ask


def check_headings(table: Table, unused: Sequence[str]) -> None:
    """Rows that all stand under headings, as in a journal's appendix, are separate tables."""
    if HEADING in unused and "" not in (headings := table.cells[HEADING]).levels:
        second = np.flatnonzero(changes(headings.codes))[1:2]
        if len(second) and len(headings.levels) > 1 and headings.n_runs == len(headings.levels):
            raise MatchingError(
                f"{table.place(second[0])}: {headings[second[0]]!r} starts another table. Give "
                f"{flag('subject', HEADING)} for a fit under each heading, or "
                f"{flag('ignore', HEADING)} for one fit"
            )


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
        dates = [np.floor(days) for days in date_readings(column).values()]
        serial = None if dates else serial_numbers(column)
        for numbers in dates if serial is None else [serial]:
            known = (rows[np.isfinite(numbers[rows])] for rows in subjects)
            if any(
                _orders_sessions(numbers[rows], conditions[rows], last, bool(dates))
                for rows in known
                if len(rows) > 3
            ):
                finding = f"{name} seems to number the sessions, and that would change the points"
                raise ask(table, finding, [flag("session", name), flag("ignore", name)])
