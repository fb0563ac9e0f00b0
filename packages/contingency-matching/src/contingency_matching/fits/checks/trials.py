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


def _forced_rival(name: str, levels: Sequence[str], gain: float, is_evident: bool) -> Rival:
    finding = f"the trials where {name} is {' or '.join(map(repr, levels))} seem not to be free"
    option = " ".join(flag("forced", f"{name}={level}") for level in levels)
    return Rival(gain, name, f"{finding} choices", [option], is_evident)


def check_named_forced(table: Table, unused: Sequence[str], trials: Trials, rows: Ints) -> None:
    """For cells that say so, in any of these rows."""
    for name in unused:
        column = table.cells[name]
        if column.is_continuous or len(column.levels) > 4:
            continue
        levels = [level for level in column.levels if SAYS_FORCED.search(code(level))]
        if 0 < len(levels) < len(column.levels):
            marked = rows[column.mapped(levels.__contains__, bool)[rows]]
            if (~trials.forced[marked] & (trials.choices[marked] != MISSED)).any():
                ask_about_best(table, [_forced_rival(name, levels, 0, True)])


def forced_trials(table: Table, unused: Sequence[str], history: History) -> Iterator[Rival]:
    """For each column with values at which choices owe nothing to the trials before them."""
    for name in unused:
        column = table.cells[name].take(history.rows)
        if not 1 < len(column.levels) <= 4 or history.restates_behavior(column.codes):
            continue
        # One value marks the forced trials, or one marks the free and the others name the side.
        readings = [[level] for level in column.levels]
        if len(readings) > 2:
            readings += [[one for one in column.levels if one != free] for free in column.levels]
        gains = []
        for levels in readings:
            marked = column.mapped(levels.__contains__, bool)
            free = history.scored & ~marked
            is_brief = marked.sum() <= MAX_FORCED_RUN * np.sum(marked & changes(marked))
            if is_brief and MIN_TRIALS <= free.sum() < history.scored.sum():
                gains.append((history.gain_from_forcing(marked), levels, free))
        if not gains:
            continue
        gain, levels, free = max(gains, key=lambda reading: reading[0])
        rival = replace(history, scored=free)
        # The marked trials may all be one subject's, so a clear gain is enough in any table.
        if gain > CLEAR_GAIN or history.is_rivaled(rival, gain, SLIGHT_GAIN):
            # Free choices learn from forced trials, as they do not from another task's.
            yield _forced_rival(name, levels, gain, rival.gain_from_splitting(column.codes) < 0)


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
