"""The order in which rows were run, from their session numbers, dates and trial numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..law.line import MIN_ROBUST_POINTS
from .cells import code, numbers_in
from .column import Column, changes
from .dates import date_choices, date_readings, read_all, runs_backward_without_year
from .names import SESSIONS, TRIALS, named
from .selection import serial_number
from .table import Table, caseless, flag


def serial_numbers(column: Column) -> Floats | None:
    """Numbers such as 12 or s12, with NaN for a blank; None if the column holds anything else."""
    if column.is_continuous and np.isfinite(numbers := numbers_in(column)).all():
        return numbers
    prefixes = {re.sub(r"[-−+\d].*", "", caseless(cell)) for cell in column.levels if code(cell)}
    return read_all(column, serial_number) if len(prefixes) == 1 else None


def _first_serial(table: Table, names: Sequence[str], used: list[str]) -> Floats | None:
    for name in names:
        if name not in used and (numbers := serial_numbers(table.cells[name])) is not None:
            used.append(name)
            return numbers
    return None


def _sorted(rows: Ints, keys: Sequence[Floats | None]) -> Ints | None:
    """By these keys, the first one leading. None if one is blank, or if the numbering restarts."""
    values = [key[rows] for key in keys if key is not None]
    if not values or any(np.isnan(key).any() for key in values):
        return None
    backward = np.zeros(len(rows) - 1, dtype=bool)
    for key in values[::-1]:
        backward = (key[1:] < key[:-1]) | (backward & (key[1:] == key[:-1]))
    if not backward.any():
        return rows
    order = np.lexsort(values[::-1])
    tied = ~np.any([np.diff(key[order]) for key in values], axis=0)
    return None if (np.diff(order)[tied] != 1).any() else rows[order]


def _numbered_within_conditions(rows: Ints, order: Ints, numbers: Floats, conditions: Ints) -> bool:
    """Whether sorting only joins conditions that the file keeps apart, across gaps in the numbers.

    So it is when a table holds each condition's last sessions, counted from its own start.
    """
    starts = changes(conditions[rows])
    if 2 * starts.sum() > len(rows) or (np.diff(numbers[rows])[~starts[1:]] < 0).any():
        return False
    run = np.zeros(len(conditions), dtype=int)
    run[rows] = np.cumsum(starts)
    joins = changes(run[order])[1:] & ~changes(conditions[order])[1:]
    across_gaps = np.diff(numbers[order])[joins] > 1
    interleaved = changes(run[order]).sum() > starts.sum()
    return bool(joins.any() and (across_gaps.mean() > 0.5 or interleaved))


@dataclass(frozen=True, eq=False)
class RunningOrder:
    """`names` are the columns that the order comes from."""

    table: Table
    dates: dict[str, Floats]
    day: Floats | None
    session: Floats | None
    trial: Floats | None
    names: list[str]

    @classmethod
    def of(
        cls,
        table: Table,
        per_trial: bool,
        session: Sequence[str] = (),
        trial: str | None = None,
        date_order: str | None = None,
    ) -> "RunningOrder":
        """`session` and `trial` name columns that their own names do not give away."""
        used: list[str] = []
        dates: dict[str, Floats] = {}
        named_dates = named(table, ["date", "day"])
        for name in [*session, *named_dates, *named(table, ["session", "sess"])]:
            dates = date_readings(table.cells[name], date_order, is_named_date=name in named_dates)
            if dates:
                used.append(name)
                break
        # In a table of counts, Sessions and Trials say how many there were.
        sessions = [*session, *named(table, ["session", "sess", *["sessions"] * per_trial])]
        trials = [table.find(trial)] if trial else named(table, TRIALS) if per_trial else []
        day = _first_serial(table, [n for n in named(table, ["day"]) if n not in session], used)
        session_numbers = _first_serial(table, sessions, used)
        trial_numbers = _first_serial(table, trials, used)
        if trial and trial_numbers is None:
            if not (moments := date_readings(table.cells[trials[0]], date_order)):
                raise MatchingError(f"{table.source}: {trial} holds neither numbers nor times")
            trial_numbers = next(iter(moments.values()))
            used.append(trials[0])
        return cls(table, dates, day, session_numbers, trial_numbers, used)

    @property
    def is_known(self) -> bool:
        return bool(self.dates) or self.day is not None or self.session is not None

    def sort(self, rows: Ints, conditions: Ints | None) -> Ints:
        """One subject's rows as they were run, or as they stand if the table does not say.

        With `conditions`, a label per row, the result depends on the order, so doubt is an error.
        """
        by_session = _sorted(rows, [self.session, self.trial])
        if by_session is not None and self.session is not None and np.ptp(self.session[rows]):
            if by_session is rows or conditions is None:
                return by_session
            if not _numbered_within_conditions(rows, by_session, self.session, conditions):
                return by_session
            if not self.dates:
                return rows
        if self.dates and not any(np.isnan(days[rows]).any() for days in self.dates.values()):
            return self._by_date(rows, conditions is not None or len(rows) >= MIN_ROBUST_POINTS)
        if (by_day := _sorted(rows, [self.day, self.session, self.trial])) is not None:
            return by_day
        if conditions is not None:
            self._check_file_order(rows, conditions)
        return rows

    def _by_date(self, rows: Ints, order_matters: bool) -> Ints:
        orders = []
        for days in self.dates.values():
            # Trial numbers may restart within a day, and then only the file knows their order.
            order = _sorted(rows, [days, self.session, self.trial])
            orders.append(rows[np.argsort(days[rows], kind="stable")] if order is None else order)
        # The file's order is no evidence: a spreadsheet sorts 31/01/24 after 01/02/24 as text.
        if order_matters and not all(np.array_equal(order, orders[0]) for order in orders):
            raise MatchingError(
                f"{self.table.source}: the order of the sessions depends on how {self.names[0]} "
                f"is read. Give {date_choices(self.dates)}"
            )
        return orders[0]

    def _check_file_order(self, rows: Ints, conditions: Ints) -> None:
        """Numbers may restart with each condition, but not go back within one."""
        for name in [] if self.is_known else named(self.table, SESSIONS):
            column = self.table.cells[name].take(rows)
            if any(
                date_readings(Column([cell])) for cell in column.levels[:5] if not cell.isdecimal()
            ):
                raise MatchingError(
                    f"{self.table.source}: {name} has dates in several forms, or a cell that is no "
                    "date, so the sessions cannot be sorted. Write them all as 2024-03-31, or keep "
                    f"the file's order with {flag('ignore', name)}"
                )
            if runs_backward_without_year(column):
                raise MatchingError(
                    f"{self.table.source}: the rows are not in the order of {name}, and dates with "
                    "no year cannot be sorted. Write them as 2024-03-31, or keep the file's order "
                    f"with {flag('ignore', name)}"
                )
        keys = [key for key in (*self.dates.values(), self.day, self.session) if key is not None]
        backward = []
        for key in keys:
            known = rows[~np.isnan(key[rows])]
            backward.append(
                known[1:][(np.diff(key[known]) < 0) & (np.diff(conditions[known]) == 0)]
            )
        if backward and all(map(len, backward)):
            raise MatchingError(
                f"{self.table.place(int(backward[0][0]))} comes after a later session, and blank "
                "or repeated sessions cannot be sorted; give every session its own number, "
                "or tell subjects apart with --subject"
            )
