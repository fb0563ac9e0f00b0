"""The order in which rows were run, from their session numbers, dates and trial numbers."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from .cells import as_number, code
from .columns import named
from .selection import serial_number
from .table import Table, caseless

Reader = Callable[[str], float | None]
# After every separator has become a space. A date with no year cannot be ordered across New Year.
DATE_FORMATS = [
    "%Y %m %d",
    "%Y%m%d",
    *(
        f"{day_and_month} {year}"
        for day_and_month in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
        for year in ("%Y", "%y")
    ),
]


def _day(cell: str, form: str) -> float | None:
    date = re.sub(r"[ T]\d+:\d\d.*", "", cell)
    # strptime takes digits without their leading zeros, and would find a year in 122624.
    if form != "%Y%m%d" or len(date) == 8:
        with contextlib.suppress(ValueError):
            return datetime.strptime(" ".join(re.findall(r"[^\W_]+", date)), form).toordinal()
    return None


def _spreadsheet_day(cell: str) -> float | None:
    """A date that lost its format is a count of days since 1900."""
    return as_number(cell) if re.fullmatch(r"[3-5]\d{4}([.,]\d+)?", cell) else None


def _column(cells: Sequence[str], read: Reader) -> Floats | None:
    """NaN for a blank; None if any other cell cannot be read."""
    numbers = {}
    for cell in dict.fromkeys(cells):
        if (number := read(cell) if code(cell) else math.nan) is None:
            return None
        numbers[cell] = number
    return np.array(list(map(numbers.__getitem__, cells)), dtype=float)


def serial_numbers(table: Table, names: Sequence[str]) -> Floats | None:
    """From the first of these columns that holds numbers such as 12 or s12; NaN for a blank."""
    for name in names:
        cells = table.columns[name]
        prefixes = {caseless(cell).rstrip("0123456789.,") for cell in set(cells) if code(cell)}
        if len(prefixes) == 1 and (numbers := _column(cells, serial_number)) is not None:
            return numbers
    return None


def _dates(table: Table) -> list[Floats]:
    """Each way to read the dates: 03/04/2024 has two."""
    readers: list[Reader] = [_spreadsheet_day, *(partial(_day, form=f) for f in DATE_FORMATS)]
    for name in named(table, ["date", "day", "session", "sess"]):
        readings = (_column(table.columns[name], read) for read in readers)
        if found := [days for days in readings if days is not None and not np.isnan(days).all()]:
            return found
    return []


def _sorted(rows: Ints, keys: Sequence[Floats | None]) -> Ints | None:
    """By these keys, the first one leading. None if one is blank, or if the numbering restarts."""
    values = np.array([key[rows] for key in keys if key is not None])
    if not values.size or np.isnan(values).any():
        return None
    order = np.lexsort(values[::-1])
    tied = ~np.diff(values[:, order]).any(axis=0)
    return None if (np.diff(order)[tied] != 1).any() else rows[order]


@dataclass(frozen=True, eq=False)
class RunningOrder:
    table: Table
    dates: list[Floats]
    day: Floats | None
    session: Floats | None
    trial: Floats | None

    @classmethod
    def of(cls, table: Table, per_trial: bool) -> "RunningOrder":
        # In a table of counts, Sessions and Trials say how many there were.
        nouns = ["day"], ["session", "sess", *["sessions"] * per_trial], ["trial", "trials"]
        day, session, trial = (serial_numbers(table, named(table, noun)) for noun in nouns)
        return cls(table, _dates(table), day, session, trial if per_trial else None)

    @property
    def is_known(self) -> bool:
        return bool(self.dates) or self.day is not None or self.session is not None

    def sort(self, rows: Ints, conditions: Ints | None) -> Ints:
        """One subject's rows as they were run, or as they stand if the table does not say.

        With `conditions`, a label per row, the result depends on the order, so doubt is an error.
        """
        by_session = _sorted(rows, [self.session, self.trial])
        if by_session is not None and self.session is not None and self.session[rows].std():
            return by_session
        if dates := [days for days in self.dates if not np.isnan(days[rows]).any()]:
            return self._by_date(rows, dates, strict=conditions is not None)
        if (by_day := _sorted(rows, [self.day, self.session, self.trial])) is not None:
            return by_day
        if conditions is not None:
            self._check_file_order(rows, conditions)
        return rows

    def _by_date(self, rows: Ints, dates: list[Floats], strict: bool) -> Ints:
        orders = []
        for days in dates:
            # Trial numbers may restart within a day, and then only the file knows their order.
            order = _sorted(rows, [days, self.session, self.trial])
            orders.append(rows[np.argsort(days[rows], kind="stable")] if order is None else order)
        for as_filed in (rows, rows[::-1]):
            if any(np.array_equal(order, as_filed) for order in orders):
                return as_filed
        if all(np.array_equal(order, orders[0]) for order in orders):
            return orders[0]
        if strict:
            raise MatchingError(
                f"{self.table.source}: the rows are not in date order, and the dates may have the "
                "day or the month first; write them as 2024-03-31, or sort the rows"
            )
        return rows

    def _check_file_order(self, rows: Ints, conditions: Ints) -> None:
        """Numbers may restart with each condition, but not go back within one."""
        keys = [key for key in (*self.dates, self.day, self.session) if key is not None]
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
                "or tell subjects apart with --by"
            )
