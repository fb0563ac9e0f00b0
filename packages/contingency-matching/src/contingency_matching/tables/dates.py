"""Dates and times as people and instruments write them."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime

import numpy as np

from ..arrays import Floats
from ..errors import MatchingError
from .cells import as_number, code
from .column import Column
from .table import flag

DAY_S = 86_400
# By the order of year, month and day, after every separator has become a space. A date with no
# year cannot be ordered across New Year.
DATE_FORMATS = {
    "mdy": ["%m %d %Y", "%m %d %y", "%b %d %Y", "%b %d %y", "%B %d %Y", "%B %d %y"],
    "dmy": ["%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%d %B %Y", "%d %B %y"],
    "ymd": ["%Y %m %d", "%y %m %d", "%Y%m%d", "%Y %b %d", "%y %b %d"],
}
# These could as well be identifiers, so they count only where a column's name says date.
DIGIT_FORMATS = {"mdy": ["%m%d%y", "%m%d%Y"], "dmy": ["%d%m%y", "%d%m%Y"], "ymd": ["%y%m%d"]}
NO_PART_OF_A_DATE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|[年月日]", re.I)
SPREADSHEET_DAY = re.compile(r"[3-5]\d{4}([.,]\d+)?")
TIME_OF_DAY = re.compile(r"(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?.*", re.I)


def seconds_of_day(cell: str) -> float | None:
    if not (time := TIME_OF_DAY.search(cell)):
        return None
    hour = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
    return 3600 * hour + 60 * int(time[2]) + float((time[3] or "0").replace(",", "."))


@functools.lru_cache(maxsize=4096)
def _day(date: str, form: str) -> int | None:
    if " " not in form:
        # A spreadsheet drops a leading zero, and strptime would make do with far fewer digits.
        width = 8 if "%Y" in form else 6
        if len(date) not in (width - 1, width):
            return None
        date = date.zfill(width)
    try:
        parts = re.findall(r"\d+|[^\W\d_]+", NO_PART_OF_A_DATE.sub(" ", date))
        day = datetime.strptime(" ".join(parts), form)
    except ValueError:
        return None
    return day.toordinal() if 1900 <= day.year < 2100 else None


def _moment(cell: str, form: str) -> float | None:
    date = TIME_OF_DAY.sub("", cell)
    # A last year may have two digits on one computer, and four on the next.
    day = _day(date, form) or (_day(date, form[:-1] + "y") if form.endswith(" %Y") else None)
    return None if day is None else day + (seconds_of_day(cell) or 0) / DAY_S


def _spreadsheet_day(cell: str) -> float | None:
    """A date that lost its format is a count of days since 1900."""
    days = as_number(cell) if SPREADSHEET_DAY.fullmatch(cell) else None
    return days and days + datetime(1899, 12, 30).toordinal()


def read_all(column: Column, read: Callable[[str], float | None]) -> Floats | None:
    """NaN for a blank; None if any other cell cannot be read."""
    numbers = []
    for cell in column.levels:
        if (number := read(cell) if code(cell) else math.nan) is None:
            return None
        numbers.append(number)
    return np.array(numbers, dtype=float)[column.codes]


def _without_scattered(readings: dict[str, Floats]) -> dict[str, Floats]:
    """Sessions come days apart, and a wrong reading scatters them over months or years."""
    spans = {order: float(np.nanmax(days) - np.nanmin(days)) for order, days in readings.items()}
    closest = min(spans, key=spans.__getitem__)
    gaps = np.diff(np.unique(np.floor(readings[closest])))
    if len(gaps) >= 3 and np.nanmedian(gaps) <= 7:
        limit = 4 * spans[closest]
    else:
        limit = max(10 * spans[closest], 3 * 365)
    likely = sorted((order for order in spans if spans[order] <= limit), key=spans.__getitem__)
    return {order: readings[order] for order in likely}


def date_readings(
    column: Column, order: str | None = None, *, is_named_date: bool = False
) -> dict[str, Floats]:
    """Each likely way to read a column as dates: 03/04/05 alone has three.

    Args:
        column: Any column.
        order: "mdy", "dmy" or "ymd", if the user has said which.
        is_named_date: Also take bare digits, such as 240331 or a spreadsheet's count of days.

    Returns:
        Days with their fractions for each order that gives other dates, the least scattered
        first. Nothing if the column does not hold dates.

    Raises:
        MatchingError: The dates cannot be in `order`.
    """
    if order is not None and order not in DATE_FORMATS:
        raise MatchingError(f"the date order is one of {', '.join(DATE_FORMATS)}, not {order!r}")
    if is_named_date and (days := read_all(column, _spreadsheet_day)) is not None:
        return {} if np.isnan(days).all() else {"ymd": days}
    sample, readings = column.take(slice(3)), {}
    for own_order, forms in DATE_FORMATS.items():
        for form in forms + DIGIT_FORMATS[own_order] if is_named_date else forms:
            read = functools.partial(_moment, form=form)
            days = None if read_all(sample, read) is None else read_all(column, read)
            if days is not None and not np.isnan(days).all():
                readings[own_order] = days
                break
    if order in readings:
        return {order: readings[order]}
    if order and readings:
        raise MatchingError(f"dates such as {column[0]} do not agree with --date-order {order}")
    distinct: dict[bytes, str] = {}
    for own_order, days in readings.items():
        distinct.setdefault(days.tobytes(), own_order)
    return _without_scattered({own: readings[own] for own in distinct.values()}) if readings else {}


def runs_backward_without_year(column: Column) -> bool:
    """Whether it holds dates such as 20-Dec that, however they are read, go back somewhere."""
    # In a leap year, so that 29 February is a date.
    readings = date_readings(Column(f"{cell} 2000" for cell in column.levels).take(column.codes))
    return bool(readings) and all((np.diff(days) % 366 > 183).any() for days in readings.values())


def date_choices(readings: Mapping[str, Floats]) -> str:
    """The option for each reading, with what it makes of the first date on which they differ."""
    row = int(np.argmax(np.ptp(list(readings.values()), axis=0) > 0))
    return " or ".join(
        f"{flag('date-order', order)} (for {as_iso(days[row])[:10]})"
        for order, days in readings.items()
    )


def as_iso(days: float) -> str:
    """A moment from `date_readings`, to the second."""
    day, seconds = divmod(round(days * DAY_S), DAY_S)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{datetime.fromordinal(day).date()}T{clock}"
