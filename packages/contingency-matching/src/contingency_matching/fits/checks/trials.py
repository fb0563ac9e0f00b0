"""Account for the unused columns of a table of trials.

A column stops the command if the choices show that it orders the trials, divides them into
sessions, tasks or subjects, marks forced trials, or holds more rewards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Bools
from ...tables.cells import code, numbers_in
from ...tables.coding import Trials, flag_pairs, is_set
from ...tables.column import changes
from ...tables.dates import date_readings
from ...tables.selection import combined, n_distinct
from ...tables.table import Table, flag
from .divisions import divisions
from .evidence import Rival, ask, ask_about_best
from .history import CLEAR_GAIN, MIN_TRIALS, SLIGHT_GAIN, SOME_GAIN, History

# Forced trials seldom come in longer runs than this.
MAX_FORCED_RUN = 8


def _is_never_paid(history: History, marked: Bools) -> bool:
    """Whether far too many marked trials go unrewarded for it to be luck."""
    marked = marked & history.scored
    expected = marked.sum() * history.paid[~marked].sum() / max(np.sum(~marked), 1)
    return bool(expected > 8 and not history.paid[marked].any())


def check_rewards(table: Table, unused: Sequence[str], trials: Trials, history: History) -> None:
    """For a second side's rewards, and for free ones."""
    sample, paid, first = table.take(history.rows), history.paid, history.sides > 0
    reward = trials.names[1]
    for pair in flag_pairs(sample, [reward, *unused]):
        left, right = (is_set(sample.cells[name]) for name in pair)
        if reward in pair:
            other = right if reward == pair[0] else left
            if (other & ~paid).any():
                finding = f"{pair[0]} and {pair[1]} seem to hold the two sides' rewards"
                both = " ".join(flag("reward", name) for name in pair)
                raise ask(table, finding, [both, flag("ignore", pair[reward == pair[0]])])
            continue
        follows_choice = not (left & ~first).any() and not (right & first).any()
        if _is_never_paid(history, left | right) and not follows_choice:
            finding = (
                f"no trial marked in {pair[0]} or {pair[1]} has a reward, as if these were free "
                "rewards that the reward column leaves out"
            )
            options = (" ".join(flag(how, n) for n in pair) for how in ("free-reward", "ignore"))
            raise ask(table, finding, options)
    for name in unused:
        column = sample.cells[name]
        if len(column.levels) != 2 or not _is_never_paid(history, marked := is_set(column)):
            continue
        rival = replace(history, rewards=np.where(marked, history.rewards.max(), history.rewards))
        gain = rival.reward_gain() - history.reward_gain()
        is_likely = gain > SOME_GAIN or (gain > 0 and history.has_other_beta(rival))
        if is_likely and not rival.paid.all():
            finding = f"no trial marked in {name} has a reward, yet it may have been a free one"
            raise ask(table, finding, [flag("free-reward", name), flag("ignore", name)])


def _seem_forced(history: History, marked: Bools) -> bool:
    """A forced choice owes nothing to the trials before it."""
    # Whole sessions in which history counts for less are a condition, and long blocks may be.
    is_within = np.isin(history.sessions[marked], history.sessions[~marked]).mean() > 0.5
    is_brief = marked.sum() <= MAX_FORCED_RUN * np.sum(marked & changes(marked))
    free = history.scored & ~marked
    if not is_within or free.sum() < MIN_TRIALS:
        return False
    gain = history.gain_from_forcing(marked)
    if gain > CLEAR_GAIN:
        return True
    return is_brief and gain > SLIGHT_GAIN and history.has_other_beta(replace(history, scored=free))


def forced_trials(table: Table, unused: Sequence[str], history: History) -> Iterator[Rival]:
    """For each value of a column that marks forced trials."""
    for name in unused:
        column = table.cells[name].take(history.rows)
        if column.is_continuous or not 1 < len(column.levels) <= 4:
            continue
        is_derived = history.restates_behavior(column.codes)
        for place, level in enumerate(column.levels):
            marked = column.codes == place
            if not marked[history.scored].any():
                continue
            is_named = "forced" in code(level).replace("_", " ").split()
            if is_named or (not is_derived and _seem_forced(history, marked)):
                finding = f"the trials where {name} is {level!r} seem not to be free choices"
                # Where a blank is a free trial, the other values may name the side that was forced.
                test = name if code(level) and "" in column.levels else f"{name}={level}"
                # No task or session is marked on only some of the trials.
                gain = np.inf if is_named or test == name else history.gain_from_forcing(marked)
                yield Rival(gain, name, finding, [flag("forced", test)])


def _check_order(table: Table, unused: Sequence[str], history: History) -> None:
    """For a table with no trial numbers: rewards come before the choices that they sway."""
    as_filed = history.reward_gain()
    order = np.argsort(history.sessions, kind="stable")
    within = ~changes(history.sessions[order])[1:]
    for name in unused:
        column = table.cells[name].take(history.rows)
        ranks = numbers_in(column)
        if not np.isfinite(ranks).all():
            ranks = next(iter(date_readings(column).values()), ranks)
        if not np.isfinite(ranks).all() or (np.diff(ranks[order])[within] >= 0).all():
            continue
        if n_distinct(combined(history.sessions, column.codes)) < 0.95 * len(column):
            continue
        is_serial = np.median(np.diff(np.unique(ranks))) == 1
        gain = history.reward_gain(ranks)
        if gain > max(CLEAR_GAIN, as_filed + (0 if is_serial else CLEAR_GAIN)):
            finding = f"{name} seems to give the order of the trials, and the rows are not in it"
            raise ask(table, finding, [flag("trial", name), flag("ignore", name)])


def check_columns(
    table: Table,
    unused: Sequence[str],
    trials: Trials,
    history: History,
    is_numbered: bool,
    continuous: bool,
) -> None:
    """Every check before a learning fit. `is_numbered` says that the trials' order is known."""
    check_rewards(table, unused, trials, history)
    if not is_numbered:
        _check_order(table, unused, history)
    forced = forced_trials(table, unused, history)
    ask_about_best(table, [*forced, *divisions(table, unused, history, continuous)])
