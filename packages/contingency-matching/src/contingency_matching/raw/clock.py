"""The times of an event table's rows, and where they show one session to end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..tables.cells import clock_number, numbers_in
from ..tables.column import Column
from ..tables.dates import DAY_S, as_iso, date_readings, read_all, seconds_of_day
from ..tables.names import SESSIONS, named, words_in
from ..tables.selection import is_counter
from ..tables.table import Table, fold

UNITS_S = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 0.001, "min": 60.0}
TIME_WORDS = {"time", "timestamp", "t", "clock", "elapsed"}
# A home-cage animal may rest for hours, but a night without any event ends a session.
NIGHT_S = 10 * 3600
GROUPED = re.compile(r"0?|[1-9]\d{0,2}([.,]\d{3})*")


@dataclass(frozen=True, eq=False)
class Clock:
    """The column `name`, as a time for each row. `unit_s` is None where nothing tells it."""

    name: str
    times: Floats
    unit_s: float | None
    is_date: bool = False

    @cached_property
    def is_coarse(self) -> bool:
        """Whether it can order the events but not time them: ten share a tick, or two a minute."""
        steps = np.abs(np.diff(self.times))
        steps = steps[steps > 0]
        has_minutes = steps.min(initial=np.inf) * (self.unit_s or 0.001) >= 60
        return (2 if has_minutes else 10) * (len(steps) + 1) < len(self.times)

    def fingerprint(self, rows: Ints, events: Ints) -> bytes:
        """The times and events of these rows, in a form that can be compared and searched."""
        return np.column_stack([self.times[rows], events[rows]]).tobytes()


def _has_thousands(column: Column, unit_s: float | None) -> bool:
    """Whether 1,234 is a whole number: it stands beside 987 or 1,234,567, or counts small ticks."""
    if not GROUPED.fullmatch(column[-1]) or not all(map(GROUPED.fullmatch, column.levels)):
        return False
    n_marks = {len(re.findall("[.,]", cell)) for cell in column.levels if cell != "0"}
    return n_marks != {1} or (unit_s or 1) < 1


def _read_clock(name: str, column: Column, given_unit_s: float | None) -> Clock | None:
    *others, unit = words_in(name) or [""]
    # "10 ms" and "1/100 s" name no unit of the list.
    is_plain = not any(word.startswith("10") for word in others)
    unit_s = given_unit_s or (UNITS_S.get(unit) if is_plain else None)
    if _has_thousands(column, unit_s):
        column = Column(column.mapped(lambda cell: re.sub("[.,]", "", cell), object))
    if np.isfinite(numbers := numbers_in(column)).mean() > 0.9:
        return Clock(name, numbers, unit_s)
    # A row of units or a total has no time.
    column = Column(column.mapped(lambda cell: cell if ":" in cell else "", object))
    if dates := date_readings(column):
        # The least scattered: a wrong order of day and month makes a month of every midnight.
        days = next(iter(dates.values()))
        return Clock(name, ((days - np.floor(np.nanmin(days))) * DAY_S).round(3), 1.0, is_date=True)
    if all(cell.count(":") < 2 for cell in column.levels[:3]):
        # 12:30.5 is minutes and seconds, but 12:30 may as well be hours and minutes.
        has_seconds = any("." in cell or cell.count(":") == 2 for cell in column.levels)
        if (times := read_all(column, clock_number)) is not None and np.isfinite(times).any():
            return Clock(name, times, 1.0 if has_seconds else given_unit_s)
    seconds = read_all(column, seconds_of_day)
    if seconds is None or np.isnan(seconds).all():
        return None
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -DAY_S * 0.9)
    return Clock(name, seconds + DAY_S * midnights, 1.0)


def _as_clock(name: str, column: Column) -> Clock | None:
    """If it runs one way. Steps of 1, or rare ones, are a clock's if its name or form agree."""
    (*words, unit), is_rare = words_in(name) or [""], 10 * column.n_runs < len(column)
    has_unit = unit in UNITS_S and bool(TIME_WORDS & {*words} if words else unit != "s")
    says_time = has_unit or ":" in column[-1]
    if (is_rare and column.n_runs < 5) or (not says_time and (is_rare or is_counter(column))):
        return None
    if not (clock := _read_clock(name, column, None)):
        return None
    steps = np.diff(clock.times)
    steps = steps[np.isfinite(steps) & (steps != 0)]
    if not len(steps) or abs(np.mean(np.sign(steps))) <= 0.7:
        return None
    # A coarse clock ticks seconds or minutes. The start of each session leaps.
    ticks = (1 / clock.unit_s, 60 / clock.unit_s) if clock.unit_s else (1,)
    if is_rare and np.median(np.abs(steps)) not in ticks:
        return None
    return clock if says_time or np.mean(np.abs(steps) == 1) <= 0.8 else None


def find_clock(table: Table, event: str, given: str | None, unit_s: float | None) -> Clock | None:
    """The column of times: the one that is `given`, or the finest that runs like a clock."""
    if given:
        name = table.find(given)
        if clock := _read_clock(name, table.cells[name], unit_s):
            return clock
        raise MatchingError(f"{table.source}: {name} holds neither numbers nor times")
    clocks = []
    for name, column in table.cells.items():
        if name != event and (clock := _as_clock(name, column)):
            clocks.append(clock)
    if unit_s not in (None, 1):
        clocks.sort(key=lambda clock: clock.is_date or bool((clock.times % 1 > 0).any()))
    else:
        clocks.sort(key=lambda clock: (clock.unit_s is None, clock.is_date))
    clocks.sort(key=lambda clock: clock.is_coarse)
    if clocks and unit_s:
        return find_clock(table, event, clocks[0].name, unit_s)
    return clocks[0] if clocks else None


def _between_restarts(rows: Ints, clock: Clock | None, events: Ints) -> list[Ints]:
    """In the order of time. Where a clock starts over, so does the session."""
    if clock is None or not (back := np.diff(clock.times[rows]) < 0).any():
        return [rows]
    if back.sum() > np.count_nonzero(np.diff(clock.times[rows]) > 0):  # Latest first.
        rows = rows[::-1]
    times = clock.times[rows]
    # A row may be logged late, but then the clock is soon back where it was.
    stays_back = np.append(times[3:], [np.inf] * 2)[: len(back)] < times[:-1]
    is_restart = (times[1:] < times[:-1]) & (stays_back | (times[1:] < 0.5 * times[:-1]))
    parts = np.split(rows, np.flatnonzero(is_restart) + 1)
    # In a table that is sorted by side or by event, no kind of event is in two parts.
    kinds = [kind for part in parts for kind in np.unique(events[part]) if kind >= 0]
    if is_restart.mean() > 0.3 or len(kinds) == len(set(kinds)):
        parts = [rows]
    return [part[np.argsort(clock.times[part], kind="stable")] for part in parts]


def split_sessions(rows: Ints, clock: Clock | None, events: Ints) -> list[Ints]:
    """One subject's rows in the order of time, cut where the clock starts over or skips a night."""
    runs = _between_restarts(rows, clock, events)
    if clock is None or clock.unit_s is None:
        return runs
    sessions = []
    for run in runs:
        gaps_s = np.diff(clock.times[run]) * clock.unit_s
        sessions += np.split(run, np.flatnonzero(gaps_s > NIGHT_S) + 1)
    return sessions


def written_starts(firsts: Table, constant: Sequence[str], clock: Clock | None) -> list[str]:
    """When each session began, as the table writes it, or "".

    `firsts` has a row of each session (the first, if the clock has dates), and
    `constant` names the columns that stay as they are.
    """
    cells = firsts.columns
    # A date of birth or of surgery changes less often than that of the session.
    dated = named(firsts, ["start", *SESSIONS])
    likely = sorted(constant, key=lambda name: (name not in dated, -len(set(cells[name]))))
    for name in [clock.name] if clock and clock.is_date else likely:
        is_named, is_digits = name in named(firsts, ["date"]), cells[name][0].isdecimal()
        readings = date_readings(firsts.cells[name], is_named_date=is_named)
        if not is_named and (is_digits or not readings):
            continue
        if is_digits and len(readings) == 1:
            (days,) = readings.values()
            return [as_iso(day)[:10] if day > 0 else "" for day in days.tolist()]
        # FED3's header spells out that the month comes first.
        if fold(name).startswith("mmdd") and not cells[name][0][:4].isdecimal():
            days = date_readings(firsts.cells[name], "mdy")["mdy"]
            return [as_iso(day) for day in days.tolist()]
        # A ratio or a duration can look like a time of day.
        timed = [other for other in constant if {"start", "time"} & set(words_in(other))]
        hours = [cells[other] for other in timed if ":" in cells[other][0][:3]]
        if ":" in cells[name][0] or not hours:
            return cells[name]
        earliest = min(hours, key=lambda own: seconds_of_day(own[0]) or 0)
        return [
            f"{day} {hour}" if day else "" for day, hour in zip(cells[name], earliest, strict=True)
        ]
    return [""] * len(firsts)
