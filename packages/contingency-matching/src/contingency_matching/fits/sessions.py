"""Where a learner's values start afresh, and the order of the trials in between."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..tables.coding import Trials
from ..tables.column import Column, changes
from ..tables.dates import DAY_S, date_readings
from ..tables.names import SESSIONS, named
from ..tables.selection import combined, is_counter, label_rows, n_distinct
from ..tables.table import FILE, Table, flag
from .checks.divisions import levels_at, restarts_of
from .checks.history import History

# Stamps that usually come closer together than this are a clock's, not a session's.
CLOCK_STEP_S = 600
BREAK_S = 3600
SESSION_WORDS = (*SESSIONS, "sessions", "run", "task")


def _clock_sessions(column: Column) -> Ints | None:
    """If the column is a running clock, a label for each stretch between long breaks."""
    if ":" not in column[0] or not (readings := date_readings(column)):
        return None
    days = next(iter(readings.values()))
    moments, places = np.unique(days, return_inverse=True)
    gaps_s = np.diff(moments) * DAY_S
    if not len(gaps_s) or np.nanmedian(gaps_s) > CLOCK_STEP_S:
        return None
    return np.cumsum(np.r_[0, gaps_s > BREAK_S])[places]


def _is_run_of_choices(column: Column, trials: Trials, subjects: Ints, sessions: Ints) -> bool:
    if 20 * column.n_runs <= len(column):
        return False
    history = History.of(trials, np.arange(len(column)), subjects, sessions)
    return bool(history and history.restates_behavior(levels_at(column, history.rows)))


def marked_sessions(
    table: Table, name: str, is_asked: bool, needed: Bools | None = None
) -> Ints | None:
    """A label for each row, or None for a stamp on every trial."""
    column = table.cells[name]
    if is_asked and is_counter(column) and np.diff(restarts_of(column)).mean() < 0.1:
        return restarts_of(column)
    if (stretches := _clock_sessions(column)) is not None:
        return stretches
    if not is_asked and 2 * len(column.levels) > len(column):
        return None
    return label_rows(table, [name], needed)


def find_sessions(
    table: Table, trials: Trials, asked: Sequence[str], subjects: Ints, taken: Sequence[str]
) -> tuple[Ints, list[str]]:
    """A label for each row, and the columns behind it.

    To those `asked` for are added those named like sessions, unless their cells say otherwise.
    """
    everyone = np.ones(len(table), dtype=bool)
    sessions: Ints = np.zeros(len(table), dtype=int)
    names: list[str] = []
    evident = named(table, SESSION_WORDS)
    doubtful = named(table, ["run", "task"])
    if FILE in table.cells:
        evident.append(FILE)
    for name in dict.fromkeys([*asked, *(name for name in evident if name not in taken)]):
        labels = marked_sessions(table, name, name in asked, everyone)
        is_doubtful = name in doubtful and name not in asked
        if labels is None or (
            is_doubtful and _is_run_of_choices(table.cells[name], trials, subjects, sessions)
        ):
            continue
        sessions = combined(sessions, labels)
        names.append(name)
    return sessions, names


def in_trial_order(
    table: Table, rows: Ints, sessions: Ints, numbers: Floats, unused: Sequence[str], strict: bool
) -> Ints:
    """One subject's rows by session and trial number. Unless `strict`, numbers may repeat."""
    _, firsts, places = np.unique(sessions[rows], return_index=True, return_inverse=True)
    order = rows[np.lexsort((numbers[rows], firsts[places]))]
    repeats = ~(changes(sessions[order]) | changes(numbers[order]))
    if not repeats.any():
        return order
    trials = np.cumsum(~repeats, dtype=int)
    settling = [
        name
        for name in unused
        if not table.cells[name].is_continuous
        and 4 * len(table.cells[name].levels) <= len(table)
        and n_distinct(combined(trials, table.cells[name].codes[order])) == len(order)
    ]
    if not strict and not settling:
        return rows
    name = settling[0] if settling else "COL"
    raise MatchingError(
        f"{table.place(order[repeats].min())} repeats a trial number of its session. Name the "
        f"column that tells sessions apart with {flag('session', name)}, or subjects with "
        f"{flag('subject', name)}; carry the values on with --continuous; or delete any copies"
    )
