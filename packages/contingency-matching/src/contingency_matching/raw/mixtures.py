"""Signs that the rows of an event table should not be counted together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..tables.cells import labels_of, numbers_in
from ..tables.column import Column, changes
from ..tables.selection import combined, n_distinct
from ..tables.table import Table, flag
from .clock import Clock


def refuse_offsets(table: Table, names: Sequence[str], events: Ints) -> None:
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


def _is_doubled(times: Floats, tick: float) -> bool:
    """Whether 20 moments in a row have two events each, and not because the clock is too slow."""
    moments, counts = np.unique(times, return_counts=True)
    odd = np.flatnonzero(np.r_[1, counts % 2, 1])
    return bool(np.diff(odd).max() > 20 and np.median(np.diff(moments)) > 2 * tick)


def refuse_doubles(table: Table, clock: Clock, parts: list[Ints], responses: Ints) -> None:
    """A logger may write each response twice. `responses` is -1 for every other event."""
    for rows in parts:
        times, own = clock.times[rows], responses[rows]
        steps = np.diff(times)
        if (steps == 0).sum() < 20:
            continue
        tick = steps[steps > 0].min(initial=np.inf)
        for kind in np.unique(own[own >= 0]):
            if _is_doubled(times[own == kind], tick):
                raise MatchingError(
                    f"{table.place(rows[own == kind][0])}: many events of this kind have two rows "
                    f"with the same {clock.name}. Delete the copies, or count both with "
                    + flag("ignore", clock.name)
                )


def refuse_pastes(
    table: Table, clock: Clock, parts: list[Ints], groups: Ints, events: Ints
) -> None:
    """Rows that were pasted twice look like a new session."""
    for before, rows in pairwise(parts):
        if groups[before[0]] != groups[rows[0]]:
            continue
        again = rows[clock.times[rows] < clock.times[before[-1]]]
        # A session that was aborted and begun again may repeat its first lights.
        is_telling = len(np.unique(clock.times[again])) >= 3 and (events[again] >= 0).any()
        if is_telling and clock.fingerprint(again, events) in clock.fingerprint(before, events):
            raise MatchingError(
                f"{table.place(again[0])}: the rows from here on repeat the times and events "
                "of earlier rows. Delete the copies"
            )


def refuse_restarts(table: Table, names: Sequence[str], parts: list[Ints], paid: Bools) -> None:
    """Where no clock was found, a number that rises and starts over may mark the sessions."""
    for name in (name for name in names if len(table.cells[name].levels) >= 10):
        numbers = numbers_in(table.cells[name])
        for rows in parts:
            own = numbers[rows]
            starts = np.flatnonzero(np.r_[True, own[1:] < own[:-1]])
            is_long = np.add.reduceat(paid[rows], starts, dtype=int) >= 3
            if len(starts) > 1 and is_long.mean() > 0.7:
                raise MatchingError(
                    f"{table.place(rows[starts[1]])}: {name} starts over, as if with a session. "
                    f"Give {flag('event-time', name)} to count each, or {flag('ignore', name)}"
                )


def is_reading(column: Column) -> bool:
    """Whether it drifts in small fractional steps, as a battery's voltage does."""
    numbers = numbers_in(column)
    numbers = numbers[np.isfinite(numbers)]
    is_small = np.abs(np.diff(numbers)) <= 0.05 * np.abs(numbers[1:])
    return bool((numbers % 1 > 0).any() and is_small.all())


def refuse_fragments(
    table: Table, clock: str, parts: list[Ints], groups: Ints, paid: Bools
) -> None:
    """A clock that starts over after a reinforcer or two times no sessions."""
    is_many = len(parts) >= 5 * n_distinct(groups)
    if is_many and np.median([paid[rows].sum() for rows in parts]) <= 2:
        raise MatchingError(
            f"{table.source}: {clock} starts over {len(parts) - 1} times, as if it timed each "
            "trial or were sorted as text. Sort the rows by time, name the session's clock with "
            f"{flag('event-time', 'COL')}, or keep their order with {flag('ignore', clock)}"
        )


def _mixture_error(table: Table, names: Sequence[str]) -> MatchingError:
    ignored = " ".join(flag("ignore", name) for name in names)
    return MatchingError(
        f"{table.source}: each value of {names[0]} has its own responses and reinforcers. If it "
        f"marks animals, give {flag('subject', names[0])}; if blocks, {flag('by', names[0])} to "
        f"`count` or {flag('condition', names[0])} to `fit`; to add them up, {ignored}"
    )


def refuse_successive(table: Table, names: Sequence[str], parts: list[Ints], paid: Bools) -> None:
    """A column may mark animals or blocks that follow each other on one clock.

    Each stretch then has several reinforcers, as that of a trial or a running count has not.
    """
    rows, part = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    marks = []
    for name in (name for name in names if not table.cells[name].is_continuous):
        labels = labels_of(table.cells[name])[rows]
        if labels[0]:  # A name may stand only on the first of its rows.
            labels = labels[np.maximum.accumulate(np.arange(len(rows)) * (labels > 0))]
        starts = np.flatnonzero(changes(labels) | changes(part))
        is_long = np.add.reduceat(paid[rows], starts, dtype=int) >= 3
        shares_part = np.bincount(part[starts])[part[starts]] > 1
        if shares_part.any() and is_long[shares_part].mean() > 0.7:
            marks.append(name)
    if marks:
        raise _mixture_error(table, marks)


def refuse_interleaved(
    table: Table, names: Sequence[str], events: Ints, sessions: Ints, paid: Bools
) -> None:
    """A column may tell apart boxes that ran at once: each value then has events of most kinds."""
    counted = events >= 0
    n_kinds = len(np.unique(events[counted]))
    for name in names:
        column = table.cells[name]
        own = labels_of(column)[counted]
        n_levels = len(np.unique(own))
        if not 1 < n_levels <= min(32, len(own) / 20):
            continue
        is_mixed = np.mean(changes(own) & ~changes(sessions[counted])) > 0.2
        # One of the animals may keep to one side.
        has_all = len(np.unique(combined(own, events[counted]))) >= 0.7 * n_kinds * n_levels
        has_all &= len(np.unique(own[paid[counted]])) >= 0.9 * n_levels
        steps = np.diff(numbers_in(column))
        is_count = n_levels > 2 and np.mean(steps == 1) > 0.6 * np.mean(steps != 0)
        if is_mixed and has_all and not is_count:
            raise _mixture_error(table, [name])
