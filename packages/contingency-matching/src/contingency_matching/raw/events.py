"""Counts from a table with a row for each event, such as pyControl's and FED3's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..result import some
from ..tables.cells import code, labels_of, numbers_in
from ..tables.column import Column, changes
from ..tables.dates import DAY_S, as_iso, date_readings, read_all, seconds_of_day
from ..tables.names import SESSIONS, named, words_in
from ..tables.selection import combined, is_counter, label_rows, split, subject_columns
from ..tables.table import FILE, Table, flag, fold
from .session import BOTH_FLAGS, EventCodes, Occurrences, SessionCounts, tally

UNITS_S = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 0.001, "min": 60.0}
# A home-cage animal may rest for hours, but a night without any event ends a session.
NIGHT_S = 10 * 3600
PAUSE_S = 3600
PYCONTROL = {"type", "time", "subtype", "content"}
PYCONTROL_INFO = {"subject_id": "subject", "start_time": "start", "task_name": "program"}


@dataclass(frozen=True)
class EventLayout:
    """What the user said about an event table. See `count_events` for each field."""

    event: str | None = None
    event_time: str | None = None
    time_unit_s: float | None = None
    subject: Sequence[str] = ()
    by: Sequence[str] = ()
    ignore: Sequence[str] = ()


def _from_pycontrol(table: Table) -> Table:
    """Its first rows describe the session, and its times are in seconds."""
    kinds, subtypes, content = (table.columns[name] for name in ("type", "subtype", "content"))
    info = {subtypes[row]: content[row] for row, kind in enumerate(kinds) if kind == "info"}
    # A state or a printed line may echo the name of the event that caused it.
    owner: dict[str, str] = {}
    for wanted in ("event", "state", "print"):
        owner = {
            text: wanted for text, k in zip(content, kinds, strict=True) if k == wanted
        } | owner
    rows = [row for row, kind in enumerate(kinds) if owner.get(content[row]) == kind]
    events = table.take(np.array(rows, dtype=int))
    cells = {"time_s": events.cells["time"], "content": events.cells["content"]}
    for key, name in PYCONTROL_INFO.items():
        if key in info:
            cells[name] = Column([info[key]] * len(rows))
    return Table(table.source, cells, events.row_numbers, notes=table.notes)


def contents(table: Table, names: Sequence[str] = ()) -> str:
    """The events that a table has, for a message."""
    lists = []
    for name in names or table.cells:
        column = table.cells[name]
        has_words = not np.isfinite(numbers_in(column)).any()
        if names or (has_words and not column.is_continuous and column.n_runs > len(table) / 10):
            counts = sorted(zip(column.levels, np.bincount(column.codes).tolist(), strict=True))
            lists.append(f"column {name} has {some((f'{cell} ({n})' for cell, n in counts), 40)}")
    return f"in {table.source}, {'; '.join(lists) or f'the columns are {some(table.cells, 40)}'}"


def _event_column(table: Table, codes: EventCodes, given: str | None) -> str | None:
    if given:
        return table.find(given)
    wanted = set(map(code, codes.all))
    found = {name: len(wanted & set(map(code, c.levels))) for name, c in table.cells.items()}
    leaders = [name for name, n in found.items() if n == max(found.values()) > 0]
    # A running count passes through every small number.
    leaders = [n for n in leaders if (np.diff(numbers_in(table.cells[n])) >= 0).mean() < 0.95]
    if len(leaders) > 1:
        choices = " or ".join(flag("event", name) for name in leaders)
        raise MatchingError(f"{table.source}: several columns hold these codes; give {choices}")
    return leaders[0] if leaders else None


@dataclass(frozen=True, eq=False)
class _Clock:
    name: str
    times: Floats
    unit_s: float | None
    is_date: bool = False


def _read_clock(name: str, column: Column, given_unit_s: float | None) -> _Clock | None:
    numbers = numbers_in(column)
    if np.isfinite(numbers).mean() > 0.9:
        return _Clock(name, numbers, given_unit_s or UNITS_S.get((words_in(name) or [""])[-1]))
    # A row of units or a total has no time.
    column = Column(column.mapped(lambda cell: cell if ":" in cell else "", object))
    if dates := date_readings(column):
        # The wrong order of day and month makes a month of every midnight.
        days = min(dates, key=lambda days: np.nanmax(days) - np.nanmin(days))
        return _Clock(name, (days * DAY_S).round(3), 1.0, is_date=True)
    seconds = read_all(column, seconds_of_day)
    if seconds is None or np.isnan(seconds).all():
        return None
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -DAY_S * 0.9)
    return _Clock(name, seconds + DAY_S * midnights, 1.0)


def _find_clock(table: Table, event: str, layout: EventLayout) -> _Clock | None:
    """The column that runs one way in uneven steps, as neither a count nor a label does."""
    if layout.event_time:
        name = table.find(layout.event_time)
        if clock := _read_clock(name, table.cells[name], layout.time_unit_s):
            return clock
        raise MatchingError(f"{table.source}: {name} holds neither numbers nor times")
    clocks = []
    for name, column in table.cells.items():
        if name == event or 10 * column.n_runs < len(table) or is_counter(column):
            continue
        if clock := _read_clock(name, column, layout.time_unit_s):
            steps = np.diff(clock.times)
            steps = steps[np.isfinite(steps) & (steps != 0)]
            is_count = not clock.is_date and len(steps) and np.mean(np.abs(steps) == 1) > 0.8
            if len(steps) and not is_count and abs(np.mean(np.sign(steps))) > 0.7:
                clocks.append(clock)
    if layout.time_unit_s not in (None, 1):
        clocks.sort(key=lambda clock: clock.is_date or bool((clock.times % 1 > 0).any()))
    else:
        clocks.sort(key=lambda clock: (clock.unit_s is None, clock.is_date))
    return clocks[0] if clocks else None


def _sessions(rows: Ints, clock: _Clock | None, events: Ints) -> list[Ints]:
    """In the order of time. Where a clock starts over, so does the session."""
    if clock is None or not (back := np.diff(clock.times[rows]) < 0).any():
        return [rows]
    times = clock.times[rows]
    restarts = np.flatnonzero(back & (times[1:] < 0.5 * times[:-1])) + 1
    parts = np.split(rows, restarts)
    # A table may instead be sorted backwards, or by the kind of event.
    if back.mean() > 0.3 or changes(events[rows]).sum() == len(np.unique(events[rows])):
        parts = [rows[::-1] if back.mean() > 0.3 else rows]
    return [part[np.argsort(clock.times[part], kind="stable")] for part in parts]


def _between_nights(rows: Ints, clock: _Clock | None) -> list[Ints]:
    if clock is None or clock.unit_s is None:
        return [rows]
    return np.split(rows, np.flatnonzero(np.diff(clock.times[rows]) * clock.unit_s > NIGHT_S) + 1)


def _refuse_offsets(table: Table, names: Sequence[str], events: Ints) -> None:
    """Some loggers write a row when a lever closes and another when it opens."""
    kinds, sizes = np.unique(events[events >= 0], return_counts=True)
    if not len(kinds) or sizes.max() < 20:
        return
    rows = np.flatnonzero(events == kinds[sizes.argmax()])
    for name in names:
        column = table.cells[name].take(rows)
        if len(column.levels) == 2 and column.n_runs > 0.97 * len(rows):
            raise MatchingError(
                f"{table.source}: {name} takes turns between {' and '.join(column.levels)}, as if "
                "each event had one row for its onset and one for its offset. Keep only the rows "
                f"of onsets, or count both with {flag('ignore', name)}"
            )


def _refuse_interleaved(table: Table, names: Sequence[str], events: Ints, sessions: Ints) -> None:
    """A column may tell apart boxes that ran at once: each value then has events of all kinds."""
    counted = events >= 0
    n_kinds = len(np.unique(events[counted]))
    for name in names:
        column = table.cells[name]
        own = labels_of(column)[counted]
        n_levels = len(np.unique(own))
        if not 1 < n_levels <= min(32, len(own) / 20):
            continue
        is_mixed = np.mean(changes(own) & ~changes(sessions[counted])) > 0.2
        has_all = len(np.unique(combined(own, events[counted]))) >= 0.9 * n_kinds * n_levels
        steps = np.diff(numbers_in(column))
        is_count = n_levels > 2 and np.mean(steps == 1) > 0.6 * np.mean(steps != 0)
        if is_mixed and has_all and not is_count:
            raise MatchingError(
                f"{table.source}: each value of {name} has its own responses and reinforcers. Give "
                f"{flag('subject', name)}, {flag('by', name)} or {flag('ignore', name)}"
            )


def _starts(
    table: Table,
    constant: Sequence[str],
    clock: _Clock | None,
    parts: list[Ints],
    warnings: list[str],
) -> list[str | None]:
    """When each session began, from the clock or from the columns that are constant within it."""
    firsts = np.array([rows[0] for rows in parts])
    columns = {name: table.cells[name].take(firsts) for name in constant}
    if clock and clock.is_date:
        columns = {clock.name: table.cells[clock.name].take(firsts)}
    for name, column in columns.items():
        readings = [] if column[0].isdecimal() else date_readings(column)
        if not readings:
            continue
        # FED3's header spells out that the month comes first.
        if len({days.tobytes() for days in readings}) > 1 and not fold(name).startswith("mmdd"):
            warnings.append(
                f"{name} may have the day or the month first, so sessions have no start and are "
                "in the order of the files and their rows"
            )
            break
        days = readings[0]
        clocks = [
            read_all(other, seconds_of_day) for other in columns.values() if ":" in other[0][:3]
        ]
        if (days % 1 == 0).all() and (known := [times for times in clocks if times is not None]):
            days = days + np.min(known, axis=0) / DAY_S
        return [as_iso(day) if np.isfinite(day) else None for day in days.tolist()]
    return [None] * len(parts)


def count_table(
    table: Table, codes: EventCodes, layout: EventLayout, notes: list[str], warnings: list[str]
) -> tuple[list[SessionCounts], set[str], str]:
    """The table's sessions, the codes that it has, and a list of its events for a message."""
    if set(table.cells) == PYCONTROL:
        table = _from_pycontrol(table)
    if FILE not in table.cells:
        table = table.with_column(
            FILE, Column([table.source]).take(np.zeros(len(table), dtype=int))
        )
    if not codes.all:
        raise MatchingError(f"a table of events needs {BOTH_FLAGS}; {contents(table)}")
    codes.check_distinct({text: code(text) for text in codes.all})
    event = _event_column(table, codes, layout.event)
    if event is None:
        warnings.append(f"{table.source} has none of the codes, and is left out")
        return [], set(), contents(table)
    places = {code(text): at for at, text in enumerate(codes.all)}
    events = table.cells[event].mapped(lambda cell: places.get(code(cell), -1), int)
    ignored = list(map(table.find, layout.ignore))
    clock = _find_clock(table, event, layout)
    used = [event, *ignored, *([clock.name] if clock else [])]
    subjects = subject_columns(table, layout.subject, used, per_trial=True)
    stamps = [n for n in named(table, SESSIONS) if 10 * len(table.cells[n].levels) <= len(table)]
    keys = [name for name in [*subjects, *stamps] if name not in used]
    blocks = label_rows(table, map(table.find, layout.by))
    groups = label_rows(table, keys)
    others = [name for name in table.cells if name not in used]
    unasked = [name for name in others if name not in map(table.find, layout.by)]
    _refuse_offsets(table, unasked, events)
    _refuse_interleaved(table, unasked, events, groups)
    timed = np.isfinite(clock.times) if clock else np.ones(len(table), dtype=bool)
    if (untimed := ~timed & (events >= 0)).any():
        raise MatchingError(f"{table.place(untimed.argmax())}: the event has no time")
    parts = []
    for rows in (rows[timed[rows]] for rows in split(groups) if timed[rows].any()):
        runs = _sessions(rows, clock, events)
        for session in (day for run in runs for day in _between_nights(run, clock)):
            starts = np.flatnonzero(changes(blocks[session]))
            is_interleaved = 4 * len(starts) > len(session) / 5
            own = split(blocks[session] if is_interleaved else np.cumsum(changes(blocks[session])))
            parts += [session[places] for places in own]
    rows = np.concatenate(parts)
    within = np.ones(len(rows), dtype=bool)
    within[np.cumsum([0, *map(len, parts[:-1])])] = False
    constant = [n for n in others if not (changes(table.cells[n].codes[rows]) & within).any()]
    unit_s = clock.unit_s if clock else None
    notes += [*table.notes, f"Events in {event}: {codes.note}"]
    if summed := [name for name in others if name not in constant]:
        notes.append(f"Not used in counting: {some(summed)}")
    if clock and unit_s:
        notes.append(f"Times in {clock.name}{f', in units of {unit_s:g} s' * (not clock.is_date)}")
        if (np.diff(clock.times[rows])[within[1:]] * unit_s > PAUSE_S).any():
            warnings.append(f"{table.source}: the time on a side includes a pause of over an hour")
    else:
        needed = "--time-unit SECONDS" if clock else "--event-time COL"
        warnings.append(f"the time on each side is left out; for that, give {needed}")
    sessions = []
    for rows, start in zip(parts, _starts(table, constant, clock, parts, warnings), strict=True):
        each = {}
        for at, text in enumerate(codes.all):
            ranks = np.flatnonzero(events[rows] == at)
            each[text] = Occurrences(len(ranks), ranks, clock.times[rows[ranks]] if clock else None)
        labels = {name: table.cells[name][rows[0]] for name in constant}
        subject = labels.pop(subjects[-1], None) if subjects else None
        labels = {name: cell for name, cell in labels.items() if name not in ("start", FILE)}
        counts = tally(each, codes, unit_s)
        sessions.append(SessionCounts(table.source, subject, start, *counts, labels))
    seen = {codes.all[at] for at in np.unique(events[events >= 0]).tolist()}
    return sessions, seen, contents(table, [event])
