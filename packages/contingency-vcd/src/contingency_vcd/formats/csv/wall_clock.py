"""A column of ISO 8601 times, or times of day."""

from __future__ import annotations

import datetime
import functools
import re
from typing import TYPE_CHECKING

import numpy as np

from ...capture import Ints
from ...errors import quote
from ..digits import MARGIN, decimals, windows
from ..recorder import differs_from_previous

if TYPE_CHECKING:
    from .cells import Column

PLACES = 12  # a tick is a picosecond
# Spaces have been removed, so a date may run straight into the time.
_ISO = re.compile(rb"(\d{4}-\d\d-\d\d)?T?(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(Z|[-+][\d:]{2,5})?")


@functools.lru_cache(maxsize=16)
def _midnight_s(date: bytes | None, zone: bytes | None) -> int:
    text = (date or b"1970-01-01") + b"T00:00" + (zone or b"Z")
    return int(datetime.datetime.fromisoformat(text.decode()).timestamp())


def picoseconds(cell: bytes) -> int | None:
    """An ISO 8601 time, or a time of day. `datetime` alone would drop the nanoseconds."""
    if not (match := _ISO.fullmatch(cell)):
        return None
    date, hour, minute, second, fraction, zone = match.groups()
    try:
        whole_s = _midnight_s(date, zone) + 3600 * int(hour) + 60 * int(minute) + int(second)
    except ValueError:
        return None
    return whole_s * int(10**PLACES) + int((fraction or b"")[:PLACES].ljust(PLACES, b"0"))


def wall_clock_ticks(column: Column, origin: int) -> Ints:
    """Picoseconds since `origin`. Of the rows that differ only in their fraction, one is parsed."""
    lengths = column.ends - column.starts
    first = _ISO.fullmatch(column.text(0)) if len(lengths) else None
    if not first or not first[5] or (lengths != lengths[0]).any() or lengths[0] > MARGIN:
        return _parsed(column, origin)
    start, stop = first.span(5)
    fractions, odd = decimals(column.buffer, column.starts + stop, np.array([stop - start]))
    if odd is not None or stop - start > PLACES:
        return _parsed(column, origin)
    fractions = fractions * 10 ** (PLACES - stop + start)
    rest = windows(column.buffer, column.starts, int(lengths[0]))
    rest[:, start:stop] = 0
    is_new = differs_from_previous(rest.view(f"S{lengths[0]}").ravel())
    new = np.flatnonzero(is_new)
    seconds = _parsed(column.only(new), origin) - fractions[new]
    if (seconds % 10**PLACES).any():  # a row has its fraction in another place
        return _parsed(column, origin)
    ticks: Ints = seconds[is_new.cumsum() - 1] + fractions
    return ticks


def _parsed(column: Column, origin: int) -> Ints:
    ticks = []
    for row in range(len(column.starts)):
        if (tick := picoseconds(cell := column.text(row))) is None:
            message = f"{quote(cell)} is not an ISO 8601 time such as 2026-01-30T14:06:09.197"
            raise column.fault(row, message)
        if abs(tick - origin) >= 2**62:
            raise column.fault(row, f"{quote(cell)} is too far from the first time")
        ticks.append(tick - origin)
    return np.array(ticks, np.int64)
