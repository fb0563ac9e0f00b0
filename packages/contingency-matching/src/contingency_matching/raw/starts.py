"""When raw sessions began. An instrument may write the month, the day or the year first."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from ..arrays import Bools, Floats
from ..errors import MatchingError
from ..result import short_list
from ..tables.column import Column
from ..tables.dates import as_iso, date_choices, date_readings
from ..tables.table import flag, fold
from .session import SessionCounts


def _is_in_a_name(days: Floats, sessions: Sequence[SessionCounts]) -> bool:
    return any(
        re.search(as_iso(day)[:10].replace("-", r"\D?"), PurePath(one.file).name)
        for day, one in zip(days, sessions, strict=True)
    )


def _is_false_start(before: SessionCounts, after: SessionCounts) -> bool:
    # Two sessions that began at one moment are two boxes'.
    if not (before.start and after.start) or (before.start == after.start and ":" in after.start):
        return False
    n_before, n_after = (sum(one.responses.values()) for one in (before, after))
    day_before, day = (re.split("[T ]", start)[0] for start in (before.start, after.start))
    return day_before == day and 10 * n_before < n_after


def _false_start_error(one: SessionCounts, sessions: Sequence[SessionCounts]) -> MatchingError:
    # Boxes that began together share a start, which a filter could not tell apart.
    is_alone = sum(other.start == one.start for other in sessions) == 1
    remedy = f"Give {flag('where', f'start!={one.start}')}" if is_alone else "Remove it"
    whose = f"{one.subject} at " if one.subject else ""
    return MatchingError(
        f"{one.file}: the session of {whose}{one.start} has under a tenth of the responses of the "
        f"next on that day, as if it were a false start. {remedy}, or keep it with --keep-summaries"
    )


def refuse_false_starts(
    sessions: Sequence[SessionCounts], kept: Bools, blocks: Sequence[str]
) -> None:
    """For sessions that are `kept` to be fitted. The labels `blocks` divide one into parts."""
    latest: dict[object, SessionCounts] = {}
    names = set(map(fold, blocks))
    for one in (one for one, is_kept in zip(sessions, kept, strict=True) if is_kept):
        # Within a file, a short part is held only against the same part of the next session.
        block = one.subject, *(value for name, value in one.labels.items() if fold(name) in names)
        last, same = latest.get(one.subject), latest.get(block)
        for before in (last if last and last.file != one.file else None, same):
            if before and _is_false_start(before, one):
                raise _false_start_error(before, sessions)
        latest[one.subject] = latest[block] = one


def in_date_order(
    sessions: list[SessionCounts], date_order: str | None, notes: list[str]
) -> list[SessionCounts]:
    """Sort by the starts, and put those in ISO form unless they can be read in several ways."""
    if not any(one.start for one in sessions):
        return sessions
    readings = date_readings(Column(one.start for one in sessions), date_order)
    if undated := [one.file for one in sessions if not one.start]:
        if all(any(v and fold(k) == "session" for k, v in one.labels.items()) for one in sessions):
            return sessions
        raise MatchingError(
            f"a session of {short_list(dict.fromkeys(undated), 5)} has no start, though others "
            "have, so the order of the sessions is unknown; add its date, or count it apart"
        )
    if not readings:
        written = short_list(dict.fromkeys(str(one.start) for one in sessions), 5)
        raise MatchingError(
            f"no one form of date fits every start ({written}), so the order of the sessions is "
            "unknown; write the dates alike, or count each set of files apart"
        )
    confirmed = {order: days for order, days in readings.items() if _is_in_a_name(days, sessions)}
    readings = confirmed or readings
    first, *others = (np.argsort(days, kind="stable").tolist() for days in readings.values())
    if any(other != first for other in others):
        raise MatchingError(
            f"{sessions[0].file}: the order of the sessions depends on how their dates are read. "
            f"Give {date_choices(readings)}"
        )
    if others:
        notes.append(f"Starts are as written; to read them, give {date_choices(readings)}")
        return [sessions[at] for at in first]
    ((order, days),) = readings.items()
    if not as_iso(days[0]).startswith(str(sessions[0].start)[:10]):
        notes.append(f"Dates read as {order}")
    starts = [
        as_iso(day) if ":" in str(one.start) else as_iso(day)[:10]
        for day, one in zip(days, sessions, strict=True)
    ]
    return [replace(sessions[at], start=starts[at]) for at in first]
