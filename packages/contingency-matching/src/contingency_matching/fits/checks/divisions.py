"""Whether an unused column divides the trials into sessions, interleaved tasks or subjects."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Ints
from ...tables.cells import labels_of, numbers_in
from ...tables.column import Column, changes, renumber
from ...tables.dates import date_readings
from ...tables.selection import combined, is_counter, n_distinct
from ...tables.table import Table, flag
from .evidence import ALPHA, Rival
from .history import CLEAR_GAIN, SLIGHT_GAIN, SOME_GAIN, History

# Shorter stretches leave nothing to learn from.
MIN_SESSION_TRIALS = 3
SUBJECTS_ALPHA = 0.05


def levels_at(column: Column, rows: Ints) -> Ints:
    return renumber(labels_of(column.take(rows)))[1]


def restarts_of(column: Column) -> Ints:
    """A label for each stretch over which a trial number runs on."""
    steps = np.diff(numbers_in(column), prepend=np.inf)
    return np.cumsum(steps <= 0)


def _behaves_differently(history: History, levels: Ints) -> bool:
    """Where no column names the subject, levels that are listed one after another may do so."""
    may_be_subjects = not history.subjects.any() and changes(levels).sum() == n_distinct(levels)
    return history.learners_differ(levels, SUBJECTS_ALPHA if may_be_subjects else ALPHA)


def _restarting_counters(table: Table, unused: Sequence[str], history: History) -> dict[str, Ints]:
    """The columns that count trials and start over within the known sessions, and their runs."""
    counters = {}
    for name in unused:
        if is_counter(table.cells[name]):
            runs = combined(history.sessions, restarts_of(table.cells[name].take(history.rows)))
            if n_distinct(history.sessions) < n_distinct(runs) <= len(runs) / 10:
                counters[name] = runs
    return counters


def _why_it_divides(
    table: Table, name: str, history: History, counters: dict[str, Ints], continuous: bool
) -> str | None:
    """The evidence, if any, that a column which changes within sessions marks the real ones."""
    column = table.cells[name].take(history.rows)
    levels = levels_at(table.cells[name], history.rows)
    parts = combined(history.sessions, levels)
    n_sessions, starts = n_distinct(history.sessions), changes(parts)
    has_sessions = n_sessions > n_distinct(history.subjects)
    never_returns = starts.sum() == n_distinct(parts)
    is_block = 10 * starts.sum() <= len(parts)
    is_derived = history.restates_behavior(levels)
    if MIN_SESSION_TRIALS * n_distinct(parts) > len(parts) or (is_derived and not is_block):
        return None
    is_overruled = continuous and (is_block or never_returns)
    gain = -np.inf if is_overruled else history.gain_from_splitting(levels)
    needed = CLEAR_GAIN
    if is_block and never_returns:
        if changes(history.sessions).sum() > n_sessions:
            return f"the sessions start over with each {name}"
        for counter, runs in counters.items():
            if (changes(runs) <= starts).all() and gain > -CLEAR_GAIN:
                return f"{counter} starts over with each {name}"
        # In a table with no other sessions, such stretches are likely to be those.
        if not (has_sessions or continuous):
            needed = SOME_GAIN
            if date_readings(column):
                return f"{name} holds dates"
    if gain > needed and not is_derived:
        return f"choices follow the history of their own {name}"
    # A few restarts can leave little trace in the choices, and still move beta.
    doubt = -SLIGHT_GAIN if never_returns else 0
    if gain > doubt and not is_derived and history.has_other_beta(history.split(levels)):
        return f"the values may start afresh for each {name}, and that gives another beta"
    if never_returns and not has_sessions and _behaves_differently(history, levels):
        return f"the subject behaves differently for each {name}"
    return None


def divisions(
    table: Table, unused: Sequence[str], history: History, continuous: bool
) -> Iterator[Rival]:
    """For each column that divides the trials into sessions, interleaved tasks or subjects."""
    n_sessions = n_distinct(history.sessions)
    counters = {} if continuous else _restarting_counters(table, unused, history)
    for name in unused:
        column = table.cells[name].take(history.rows)
        if column.is_continuous or len(column.levels) < 2 or name in counters:
            continue
        levels = levels_at(table.cells[name], history.rows)
        if n_distinct(combined(history.sessions, levels)) == n_sessions:
            # Sessions differ, so another name for them matters only if it may be the subject's.
            is_alias = n_distinct(combined(history.subjects, levels)) == n_sessions
            if not (is_alias and history.subjects.any()) and _behaves_differently(history, levels):
                finding = f"the subject behaves differently for each {name}"
                yield Rival(CLEAR_GAIN, name, finding, [flag("subject", name)])
        elif evidence := _why_it_divides(table, name, history, counters, continuous):
            options = [
                f"{flag('session', name)} (values start afresh for each)",
                f"{flag('subject', name)} (a fit for each)",
            ]
            yield Rival(history.gain_from_splitting(levels), name, evidence, options)
    for name, runs in counters.items():
        is_derived = history.restates_behavior(changes(runs).astype(int))
        if not is_derived and history.gain_from_splitting(runs) > -SOME_GAIN:
            finding = f"{name} counts up and starts over, as if with each session"
            # A column that names the sessions is the better one to ask about.
            yield Rival(-np.inf, name, finding, [flag("session", name)])
