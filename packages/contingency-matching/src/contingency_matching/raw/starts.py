"""When MED-PC's sessions began. It may be set to write the month, the day or the year first."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from ..arrays import Floats
from ..errors import MatchingError
from ..tables.column import Column
from ..tables.dates import as_iso, date_readings
from .session import SessionCounts

REMEDY = "put its session's date, written as 2024-03-31, in the name of one file"


def _is_in_a_name(days: Floats, sessions: Sequence[SessionCounts]) -> bool:
    return any(
        re.search(as_iso(day)[:10].replace("-", r"\D?"), PurePath(one.file).name)
        for day, one in zip(days, sessions, strict=True)
    )


def _is_daily(days: Floats, readings: Sequence[Floats]) -> bool:
    """Sessions come days apart, and a wrong reading scatters them over months or years."""
    gaps = np.diff(np.unique(np.floor(days)))
    others = (np.ptp(other) for other in readings if other is not days)
    return bool(len(gaps) >= 3 and np.median(gaps) <= 7 and 4 * np.ptp(days) < min(others))


def dated(
    sessions: Sequence[SessionCounts], notes: list[str], warnings: list[str]
) -> tuple[list[SessionCounts], bool]:
    """The sessions with their starts in ISO form, and whether those are fit to print."""
    starts = date_readings(Column(one.start for one in sessions), year_first=True)
    readings = list({days.tobytes(): days for days in starts if np.isfinite(days).all()}.values())
    if not readings:
        warnings.append("the start dates cannot be read, so sessions are in the order of the files")
        return [replace(one, start=None) for one in sessions], False
    if len(readings) > 1:
        readings = (
            [days for days in readings if _is_in_a_name(days, sessions)]
            or [days for days in readings if _is_daily(days, readings)]
            or readings
        )
    if len(readings) > 1:
        at = int(np.argmax(np.ptp(readings, axis=0) > 0))
        dates = " or ".join(dict.fromkeys(as_iso(days[at])[:10] for days in readings))
        doubt = f"{sessions[at].file}: the start {sessions[at].start} may be on {dates}"
        if len({np.argsort(days, kind="stable").tobytes() for days in readings}) > 1:
            raise MatchingError(f"{doubt}, and the order of the sessions depends on it; {REMEDY}")
        pairs = zip(sessions, readings[0], strict=True)
        if all(one.start and one.start[:2] == as_iso(day)[5:7] for one, day in pairs):
            notes.append("Dates are taken to have the month first, as is MED-PC's default")
            readings = readings[:1]
        else:
            warnings.append(f"{doubt}, so no start is given, though the order is certain; {REMEDY}")
    timed = zip(sessions, readings[0], strict=True)
    return [replace(one, start=as_iso(day)) for one, day in timed], len(readings) == 1
