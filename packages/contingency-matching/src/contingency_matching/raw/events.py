"""Counts from a table with a row for each event, such as pyControl's and FED3's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..errors import MatchingError
from ..result import short_list
from ..tables.cells import code, numbers_in
from ..tables.column import Column, changes
from ..tables.names import SESSIONS, named
from ..tables.selection import (
    combined,
    found_in,
    label_rows,
    n_distinct,
    split,
    subject_columns,
    without_columns,
)
from ..tables.table import FILE, Table, flag, fold
from .clock import Clock, find_clock, split_sessions, written_starts
from .mixtures import (
    is_reading,
    refuse_doubles,
    refuse_fragments,
    refuse_interleaved,
    refuse_offsets,
    refuse_pastes,
    refuse_restarts,
    refuse_successive,
)
from .pycontrol import is_pycontrol, pycontrol_events
from .session import BOTH_FLAGS, EventCodes, Occurrences, SessionCounts, Tally, tally

PAUSE_S = 3600


@dataclass(frozen=True)
class EventLayout:
    """What the user said about an event table. See `count_events` for each field."""

    event: str | None = None
    event_time: str | None = None
    side: str | None = None
    time_unit_s: float | None = None
    subject: Sequence[str] = ()
    by: Sequence[str] = ()
    ignore: Sequence[str] = ()


class CountedTable(NamedTuple):
    """`seen` are the codes that it has, and `varying` the columns that change within a session."""

    sessions: list[SessionCounts]
    seen: set[str]
    contents: str
    varying: list[str]


def contents(table: Table, names: Sequence[str] = ()) -> str:
    """The events that a table has, for a message."""
    lists = []
    for name in names or table.cells:
        column = table.cells[name]
        has_words = not np.isfinite(numbers_in(column)).any()
        if names or (has_words and not column.is_continuous and column.n_runs > len(table) / 10):
            counts = sorted(zip(column.levels, np.bincount(column.codes).tolist(), strict=True))
            lists.append(
                f"column {name} has {short_list((f'{cell} ({n})' for cell, n in counts), 40)}"
            )
    return (
        f"in {table.source}, {'; '.join(lists) or f'the columns are {short_list(table.cells, 40)}'}"
    )


def _codes_in(column: Column) -> set[str]:
    """Nothing for a long column of times or measurements, which holds no events or sides."""
    return set() if len(column) > 100 and column.is_continuous else set(map(code, column.levels))


def _event_column(table: Table, codes: EventCodes, given: str | None) -> str | None:
    if given:
        return table.find(given)
    wanted = set(map(code, codes.all))
    n_held = {name: len(wanted & _codes_in(c)) for name, c in table.cells.items()}
    leaders = [name for name, n in n_held.items() if n == max(n_held.values()) > 0]
    # A running count passes through every small number.
    rises = {name: np.sum(np.diff(numbers_in(table.cells[name])) >= 0) for name in leaders}
    leaders = [name for name in leaders if rises[name] <= 0.95 * (len(table) - 1)]
    if len(leaders) > 1 and len(called := set(leaders) & set(named(table, ["event"]))) == 1:
        return called.pop()
    if len(leaders) > 1:
        choices = " or ".join(flag("event", name) for name in leaders)
        raise MatchingError(f"{table.source}: several columns hold these codes; give {choices}")
    return leaders[0] if leaders else None


def _refuse_typos(table: Table, event: str, codes: EventCodes) -> None:
    """A rare name that differs from a code only in punctuation. "lever-" may be a real event."""
    column, wanted = table.cells[event], set(map(code, codes.all))
    words = {fold(text): text for text in codes.all if fold(text)[:1].isalpha()}
    for at, n_rows in enumerate(np.bincount(column.codes).tolist()):
        cell = column.levels[at]
        if 0 < n_rows <= 3 and fold(cell) in words and code(cell) not in wanted:
            raise MatchingError(
                f"{table.place(int(np.argmax(column.codes == at)))}: {cell!r} looks like a "
                f"mistyped {words[fold(cell)]}; correct it, or give that event another name"
            )


def _side_column(table: Table, codes: EventCodes, given: str | None) -> str | None:
    """The column of sides, if one is named or if the sides' responses share a code."""
    uses = [code(text) for own in codes.responses.values() for text in set(own)]
    if not given and len(set(uses)) == len(uses):
        return None
    sides = set(map(code, codes.responses))
    names = [table.find(given)] if given else list(table.cells)
    holders = [name for name in names if sides <= _codes_in(table.cells[name])]
    if len(holders) > 1:
        choices = " or ".join(flag("side", name) for name in holders)
        raise MatchingError(f"{table.source}: several columns hold these sides; give {choices}")
    if not holders:
        raise MatchingError(
            f"cannot find the sides {short_list(codes.responses)}. Give each side a response "
            "code of its own, or name the sides as the column of sides does; "
            + contents(table, names if given else ())
        )
    return holders[0]


def _with_sides(
    table: Table, event: str, side: str, codes: EventCodes, warnings: list[str]
) -> tuple[Column, EventCodes]:
    """Events and codes that name their side. A reinforcer with no side keeps its own code."""
    # Only the first row of each pair of an event and a side is looked at.
    pairs = combined(table.cells[event].codes, table.cells[side].codes)
    firsts = table.take(np.unique(pairs, return_index=True)[1])
    events, sides = (firsts.cells[name].mapped(code, object) for name in (event, side))
    is_response = np.isin(events, [code(text) for own in codes.responses.values() for text in own])
    if (blank := is_response & (sides == "")).any():
        raise MatchingError(f"{firsts.place(blank.argmax())}: the response has no {side}")
    if others := sorted(set(sides[is_response]) - set(map(code, codes.responses))):
        warnings.append(f"responses whose {side} is {short_list(others)} are not counted")
    responses, reinforcers = {}, {}
    for name, own in codes.responses.items():
        responses[name] = [f"{code(text)} on {code(name)}" for text in own]
        earned = codes.reinforcers[name]
        reinforcers[name] = [f"{code(text)} on {code(name)}" for text in earned] + earned
    named_events = np.where(sides == "", events, events + " on " + sides)
    return Column(named_events).take(pairs), EventCodes(responses, reinforcers)


def _parts(groups: Ints, blocks: Ints, clock: Clock | None, events: Ints) -> list[Ints]:
    """The rows of each session, or of each block in it, in the order of time."""
    timed = np.isfinite(clock.times) if clock else np.ones(len(events), dtype=bool)
    parts = []
    for rows in split(groups):
        if not timed[rows].any():
            continue
        for session in split_sessions(rows[timed[rows]], clock, events):
            is_first = changes(blocks[session])
            is_interleaved = 20 * is_first.sum() > len(session)
            labels = blocks[session] if is_interleaved else np.cumsum(is_first, dtype=int)
            parts += [session[places] for places in split(labels)]
    # A row of totals is no session.
    return [rows for rows in parts if len(rows) > 1 or events[rows[0]] >= 0] or parts


def _report_clock(
    table: Table, clock: Clock | None, parts: list[Ints], notes: list[str], warnings: list[str]
) -> None:
    if clock and clock.is_coarse:
        warnings.append(f"the time on each side is left out, as {clock.name} is too coarse for it")
        return
    if clock is None or clock.unit_s is None:
        needed = "--time-unit SECONDS" if clock else "--event-time COL"
        warnings.append(f"the time on each side is left out; for that, give {needed}")
        return
    unit = "" if clock.is_date else f", in units of {clock.unit_s:g} s"
    notes.append(f"Times in {clock.name}{unit}")
    if any((np.diff(clock.times[rows]) * clock.unit_s > PAUSE_S).any() for rows in parts):
        warnings.append(f"{table.source}: the time on a side includes a pause of over an hour")


def _constant_columns(
    table: Table, names: Sequence[str], parts: list[Ints], middles: Ints
) -> list[str]:
    """Those that agree with each part's middle row, apart from a stray cell or three."""
    rows, sizes = np.concatenate(parts), np.array(list(map(len, parts)))
    starts = np.cumsum(sizes) - sizes
    constant = []
    for name in names:
        codes = table.cells[name].codes
        # Among blanks, a cell is no stray one but a name on the first of its rows.
        is_filled = table.cells[name].take(middles).mapped(bool, bool)
        n_allowed = np.minimum(3, sizes // 50) * is_filled
        differs = codes[rows] != np.repeat(codes[middles], sizes)
        if (np.add.reduceat(differs, starts, dtype=int) <= n_allowed).all():
            constant.append(name)
    return constant


def _count_part(rows: Ints, events: Ints, codes: EventCodes, clock: Clock | None) -> Tally:
    occurrences, own = {}, events[rows]
    for at, text in enumerate(codes.all):
        ranks = np.flatnonzero(own == at)
        times = clock.times[rows[ranks]] if clock and not clock.is_coarse else None
        occurrences[text] = Occurrences(len(ranks), ranks, times)
    return tally(occurrences, codes, clock.unit_s if clock else None)


def _opening(rows: Ints, events: Ints, clock: Clock | None) -> bytes:
    """The first 30 events with their times, if there are so many."""
    first = rows[events[rows] >= 0][:30]
    if len(first) < 30 or clock is None or len(np.unique(clock.times[first])) < 15:
        return b""
    return clock.fingerprint(first, events)


def count_table(
    table: Table, codes: EventCodes, layout: EventLayout, notes: list[str], warnings: list[str]
) -> CountedTable:
    if is_pycontrol(table):
        table = pycontrol_events(table)
    if not codes.all:
        raise MatchingError(f"a table of events needs {BOTH_FLAGS}; {contents(table)}")
    event = _event_column(table, codes, layout.event)
    if event is None:
        warnings.append(f"{table.source} has none of the codes, and is left out")
        return CountedTable([], set(), contents(table), [])
    _refuse_typos(table, event, codes)
    column, used = table.cells[event], [event, FILE, *map(table.find, layout.ignore)]
    held = set(map(code, column.levels))
    seen = {text for text in codes.all if code(text) in held}
    notes += [*table.notes, f"Events in {event}: {codes.note}"]
    if side := _side_column(table, codes, layout.side):
        column, codes = _with_sides(table, event, side, codes, warnings)
        used.append(side)
        notes.append(f"Sides in {side}, wherever it is filled in")
    codes.check_distinct({text: code(text) for text in codes.all})
    places = {code(text): at for at, text in enumerate(codes.all)}
    events = column.mapped(lambda cell: places.get(code(cell), -1), int)
    labeling = found_in(table, [*layout.ignore, *layout.subject, *layout.by])
    timed = table if layout.event_time else without_columns(table, labeling)
    if clock := find_clock(timed, event, layout.event_time, layout.time_unit_s):
        used.append(clock.name)
        if (untimed := np.isnan(clock.times) & (events >= 0)).any():
            raise MatchingError(f"{table.place(untimed.argmax())}: the event has no time")

    subjects = subject_columns(table, layout.subject, used, per_trial=True)
    stamps = [n for n in named(table, SESSIONS) if 10 * len(table.cells[n].levels) <= len(table)]
    keys = [name for name in [*subjects, *stamps] if name not in used]
    groups = label_rows(table, [*keys, *{FILE} & set(table.cells)], needed=events >= 0)
    by = found_in(table, layout.by)
    others = [name for name in table.cells if name not in used]
    marks = [n for n in others if table.cells[n].n_runs > 1 and not is_reading(table.cells[n])]
    unasked = [name for name in marks if name not in [*by, *keys]]
    refuse_offsets(table, unasked, events)
    paid = np.isin(events, [codes.all.index(c) for own in codes.reinforcers.values() for c in own])
    refuse_interleaved(table, unasked, events, groups, paid)
    parts = _parts(groups, label_rows(table, by), clock, events)
    if clock:
        # Two pellets at once are a large reinforcer, and no copy.
        refuse_doubles(table, clock, parts, np.where(paid, -1, events))
        refuse_pastes(table, clock, parts, groups, events)
    if clock and not by and len(parts) > n_distinct(groups):
        refuse_fragments(table, clock.name, parts, groups, paid)
        notes.append("A session ends where the clock starts over or skips a night")
    middle_rows = np.array([rows[len(rows) // 2] for rows in parts])
    constant = _constant_columns(table, others, parts, middle_rows)
    if summed := [name for name in others if name not in constant]:
        refuse_successive(table, [name for name in summed if name in marks], parts, paid)
        if not clock:
            refuse_restarts(table, summed, parts, paid)
        notes.append(f"Not used in counting: {short_list(summed)}")
    _report_clock(table, clock, parts, notes, warnings)

    sessions = []
    middles = table.take(middle_rows)
    firsts = table.take(np.array([rows[0] for rows in parts]))
    starts = written_starts(firsts if clock and clock.is_date else middles, constant, clock)
    for rows, middle, start in zip(parts, middles.rows, starts, strict=True):
        labels = {name: middle[name] for name in constant if name != "start"}
        subject = labels.pop(subjects[-1], None) if subjects else None
        counts = _count_part(rows, events, codes, clock)
        opening = _opening(rows, events, clock)
        sessions.append(
            SessionCounts(table.source, subject, start or None, *counts, labels, opening)
        )
    return CountedTable(sessions, seen, contents(table, [event]), summed)
