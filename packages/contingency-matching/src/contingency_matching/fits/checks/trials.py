"""Account for the unused columns of a table of trials.

A column stops the command if the choices show that it orders the trials, divides them, marks forced
trials, or holds the real choices or rewards.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...learners.rules import MISSED
from ...tables.cells import code, numbers_in
from ...tables.coding import Trials
from ...tables.column import Column, changes
from ...tables.dates import date_readings
from ...tables.selection import combined, n_distinct
from ...tables.table import Table, flag
from .divisions import Known, divisions
from .evidence import Rival, ask, ask_about_best
from .history import CLEAR_GAIN, MIN_TRIALS, SLIGHT_GAIN, History
from .rewards import check_amounts, check_rewards

# Longer runs in which history counts for less are a condition, and no forced trials.
MAX_FORCED_RUN = 8
SAYS_FORCED = re.compile(r"(?<!no[nt][ _-])(?<![a-z])forced(?![a-z])")


def check_named_forced(table: Table, unused: Sequence[str], trials: Trials, rows: Ints) -> None:
    """For a cell that says so, in any of these rows."""
    for name in unused:
        column = table.cells[name]
        if column.is_continuous or len(column.levels) > 4:
            continue
        for place, level in enumerate(column.levels):
            if SAYS_FORCED.search(code(level)):
                marked = rows[column.codes[rows] == place]
                if (~trials.forced[marked] & (trials.choices[marked] != MISSED)).any():
                    rival = _forced_rival(name, level, column, 0)
                    ask_about_best(table, [rival])


def _forced_rival(name: str, level: str, column: Column, gain: float) -> Rival:
    # Where a blank is a free trial, the other values may name the side that was forced.
    is_mark = bool(code(level)) and "" in column.levels
    finding = f"the trials where {name} is {level!r} seem not to be free choices"
    option = flag("forced", name if is_mark else f"{name}={level}")
    return Rival(gain, name, finding, [option], is_evident=is_mark)


def forced_trials(table: Table, unused: Sequence[str], history: History) -> Iterator[Rival]:
    """For each value of a column at which choices owe nothing to the trials before them."""
    for name in unused:
        column = table.cells[name].take(history.rows)
        if not 1 < len(column.levels) <= 4 or history.restates_behavior(column.codes):
            continue
        for place, level in enumerate(column.levels):
            marked = column.codes == place
            free = history.scored & ~marked
            is_brief = marked.sum() <= MAX_FORCED_RUN * np.sum(marked & changes(marked))
            if not (is_brief and MIN_TRIALS <= free.sum() < history.scored.sum()):
                continue
            gain, rival = history.gain_from_forcing(marked), replace(history, scored=free)
            # The marked trials may all be one subject's, so a clear gain is enough in any table.
            if gain > CLEAR_GAIN or history.is_rivaled(rival, gain, SLIGHT_GAIN):
                yield _forced_rival(name, level, column, gain)


def _check_choice(table: Table, unused: Sequence[str], history: History) -> None:
    """Where two stimuli change sides, a subject learns about them and not about the sides."""
    for name in unused:
        column = table.cells[name].take(history.rows)
        if len(column.levels) != 2 or history.restates_behavior(column.codes):
            continue
        gain = replace(history, sides=1.0 - 2 * column.codes).reward_gain()
        if gain > 2 * (CLEAR_GAIN + history.reward_gain()):
            finding = f"rewards sway {name} far more than they do the choice"
            raise ask(table, finding, [flag("choice", name), flag("ignore", name)])


def _ranks(column: Column) -> Floats:
    numbers = numbers_in(column)
    if np.isfinite(numbers).all():
        return numbers
    return next(iter(date_readings(column).values()), numbers)


def _check_order(table: Table, unused: Sequence[str], history: History) -> None:
    """For a table with no trial numbers: rewards come before the choices that they sway."""
    columns = {name: table.cells[name].take(history.rows) for name in unused}
    # The sessions may be unknown as well, so a column with long levels may complete the numbers.
    readings = {"": history} | {
        f" {flag('session', name)}": history.split(column.codes)
        for name, column in columns.items()
        if 1 < len(column.levels) <= len(column) / MIN_TRIALS
    }
    for name, column in columns.items():
        if len(column.levels) < 10 or not np.isfinite(ranks := _ranks(column)).all():
            continue
        is_serial = np.median(np.diff(np.unique(ranks))) == 1
        for session, reading in readings.items() if is_serial else [("", history)]:
            if n_distinct(combined(reading.sessions, column.codes)) < 0.95 * len(column):
                continue
            order = np.argsort(reading.sessions, kind="stable")
            if not (np.diff(ranks[order])[~changes(reading.sessions[order])[1:]] < 0).any():
                break
            as_filed = reading.reward_gain() + (0 if is_serial else CLEAR_GAIN)
            if reading.reward_gain(ranks) > max(CLEAR_GAIN, as_filed):
                finding = (
                    f"{name} seems to give the order of the trials, and the rows are not in it"
                )
                raise ask(table, finding, [flag("trial", name) + session, flag("ignore", name)])
            break


def check_columns(
    table: Table, unused: Sequence[str], trials: Trials, history: History, known: Known
) -> None:
    """Every check before a learning fit."""
    check_named_forced(table, unused, trials, np.arange(len(table)))
    check_rewards(table, unused, trials, history)
    check_amounts(table, unused, history)
    if not known.is_numbered:
        _check_order(table, unused, history)
    _check_choice(table, unused, history)
    forced = forced_trials(table, unused, history)
    ask_about_best(table, [*forced, *divisions(table, unused, history, known)])
