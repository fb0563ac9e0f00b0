"""Dates and times as people and instruments write them."""

import contextlib
import functools
import math
import re
from collections.abc import Callable
from datetime import datetime

import numpy as np

from ..arrays import Floats
from .cells import as_number, code
from .column import Column

DAY_S = 86_400
# After every separator has become a space. A date with no year cannot be ordered across New Year.
DATE_FORMATS = [
    "%Y %m %d",
    "%Y%m%d",
    *(
        f"{day_and_month} {year}"
        for day_and_month in ("%m %d", "%d %m", "%d %b", "%b %d", "%d %B", "%B %d")
        for year in ("%Y", "%y")
    ),
]
TIME_OF_DAY = re.compile(r"(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?.*", re.I)


def seconds_of_day(cell: str) -> float | None:
    if not (time := TIME_OF_DAY.search(cell)):
        return None
    hour = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
    return 3600 * hour + 60 * int(time[2]) + float(time[3] or 0)


@functools.lru_cache(maxsize=4096)
def _day(date: str, form: str) -> int | None:
    # strptime takes digits without their leading zeros, and would find a year in 122624.
    if form != "%Y%m%d" or len(date) == 8:
        with contextlib.suppress(ValueError):
            return datetime.strptime(" ".join(re.findall(r"[^\W_]+", date)), form).toordinal()
    return None


def _moment(cell: str, form: str) -> float | None:
    day = _day(TIME_OF_DAY.sub("", cell), form)
    return None if day is None else day + (seconds_of_day(cell) or 0) / DAY_S


def _spreadsheet_day(cell: str) -> float | None:
    """A date that lost its format is a count of days since 1900."""
    return as_number(cell) if re.fullmatch(r"[3-5]\d{4}([.,]\d+)?", cell) else None


def read_all(column: Column, read: Callable[[str], float | None]) -> Floats | None:
    """NaN for a blank; None if any other cell cannot be read."""
    numbers = []
    for cell in column.levels:
        if (number := read(cell) if code(cell) else math.nan) is None:
            return None
        numbers.append(number)
    return np.array(numbers, dtype=float)[column.codes]


def date_readings(
    column: Column, *, day_numbers: bool = False, year_first: bool = False
) -> list[Floats]:
    """Each way to read a column as dates, in days with their fractions: 03/04/2024 has two.

    `day_numbers` also takes a spreadsheet's count of days, where the column's name says date.
    `year_first` also takes 24/03/31.
    """
    readers: list[Callable[[str], float | None]] = [_spreadsheet_day] if day_numbers else []
    forms = DATE_FORMATS + ["%y %m %d"] * year_first
    readers += [functools.partial(_moment, form=form) for form in forms]
    sample = column.take(slice(3))
    likely = [read for read in readers if read_all(sample, read) is not None]
    readings = (read_all(column, read) for read in likely)
    return [days for days in readings if days is not None and not np.isnan(days).all()]


def as_iso(days: float) -> str:
    """A moment from `date_readings`, to the second."""
    day, seconds = divmod(round(days * DAY_S), DAY_S)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{datetime.fromordinal(day).date()}T{clock}"
