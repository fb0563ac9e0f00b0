"""Account for the unused columns of a table of trials.

A column stops the command if the choices show that it orders the trials, divides them into
sessions, tasks or subjects, marks forced trials, or holds more rewards.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from ...arrays import Floats, Ints
from ...tables.cells import code, labels_of, numbers_in
from ...tables.coding import Trials, flag_pairs, is_set
from ...tables.column import Column, changes, renumber
from ...tables.dates import date_readings
from ...tables.selection import combined, is_counter, n_distinct
from ...tables.table import Table, flag
from .evidence import ask, centered
from .history import MIN_TRIALS, SAMPLE_TRIALS, History

# Leads in log likelihood.
CLEAR_GAIN = 7.0
SOME_GAIN = 2.0
CHUNK_TRIALS = 40


def levels_at(column: Column, rows: Ints) -> Ints:
    return renumber(labels_of(column.take(rows)))[1]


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
        offered = (left | right) & history.scored
        follows_choice = not (left & ~first).any() and not (right & first).any()
        # Far too many such trials go unrewarded for it to be luck.
        expected = offered.sum() * paid[~offered].mean() if (~offered).any() else 0
        if expected > 8 and not paid[offered].any() and not follows_choice:
            finding = (
                f"no trial marked in {pair[0]} or {pair[1]} has a reward, as if these were free "
                "rewards that the reward column leaves out"
            )
            options = (" ".join(flag(how, n) for n in pair) for how in ("free-reward", "ignore"))
            raise ask(table, finding, options)


def _slope(predicted: Floats, sides: Floats) -> tuple[float, float]:
    """How far the choices follow the prediction, and the variance of that."""
    deviations = predicted - predicted.mean()
    spread = float(deviations @ deviations) + 1e-12
    slope = float(deviations @ sides) / spread
    return slope, float(np.var(sides - slope * deviations) + 0.02) / spread


def check_forced(table: Table, unused: Sequence[str], history: History) -> None:
    """A forced choice owes nothing to the trials before it."""
    predicted, sides = history.prediction()
    for name in unused:
        column = table.cells[name].take(history.rows)
        if column.is_continuous or not 1 < len(column.levels) <= 4:
            continue
        is_derived = history.restates_behavior(column.codes)
        for place, level in enumerate(column.levels):
            marked = (column.codes == place)[history.scored]
            # Whole blocks in which history counts for less are a condition, and no forced trials.
            at_level = table.cells[name].take(slice(SAMPLE_TRIALS)).mapped(level.__eq__, bool)
            is_scattered = 5 * (changes(at_level) & at_level).sum() > at_level.sum()
            is_forced = "forced" in code(level).replace("_", " ").split() and marked.any()
            if is_scattered and not is_derived and MIN_TRIALS <= marked.sum() <= 0.6 * len(marked):
                own, own_variance = _slope(predicted[marked], sides[marked])
                rest, rest_variance = _slope(predicted[~marked], sides[~marked])
                is_unmoved = abs(own) < 0.1 * rest + 2.5 * own_variance**0.5
                is_forced |= is_unmoved and rest - own > 3.7 * (own_variance + rest_variance) ** 0.5
            if is_forced:
                finding = f"the trials where {name} is {level!r} seem not to be free choices"
                # Where a blank is a free trial, the other values may name the side that was forced.
                test = name if code(level) and "" in column.levels else f"{name}={level}"
                raise ask(table, finding, [flag("forced", test), flag("ignore", name)])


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


def restarts_of(column: Column) -> Ints:
    """A label for each stretch over which a trial number runs on."""
    steps = np.diff(numbers_in(column), prepend=np.inf)
    return np.cumsum(steps <= 0)


def _learners_differ(history: History, levels: Ints) -> bool:
    """Whether history counts for more, or a side is favored more, at some levels than at others.

    Sessions differ anyway, so they are the units of the test where each level has several.
    """
    parts = combined(history.subjects, levels)
    units = combined(history.sessions, levels)
    if n_distinct(units) < 3 * n_distinct(parts):
        units = combined(units, np.arange(len(units)) // CHUNK_TRIALS)
    predicted, sides = history.prediction()
    units, firsts = renumber(units[history.scored])[1], np.flatnonzero(history.scored)
    firsts = firsts[np.unique(units, return_index=True)[1]]
    parts, subjects = parts[firsts], history.subjects[firsts]
    n_added, df = n_distinct(parts) - n_distinct(subjects), len(firsts) - n_distinct(parts)
    if n_added < 1 or df < 2:
        return False
    misses = sides - predicted
    slopes = np.bincount(units, predicted * misses) / (np.bincount(units, predicted**2) + 1e-9)
    biases = np.bincount(units, misses) / np.bincount(units)
    for values, least in ((slopes, 0.15), (biases, 0.08)):
        total, left = (float(np.sum(centered(values, by) ** 2)) for by in (subjects, parts))
        is_large = total - left > len(values) * least**2
        if is_large and fdtrc(n_added, df, (total - left) / n_added / (left / df + 1e-12)) < 5e-4:
            return True
    return False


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
    levels = levels_at(table.cells[name], history.rows)
    parts = combined(history.sessions, levels)
    n_sessions, n_parts, starts = n_distinct(history.sessions), n_distinct(parts), changes(parts)
    has_sessions = n_sessions > n_distinct(history.subjects)
    is_block = 10 * starts.sum() <= len(parts)
    never_returns = starts.sum() == n_parts
    if 8 * n_parts > len(parts) or (not is_block and history.restates_behavior(levels)):
        return None
    gain = 0.0 if continuous and is_block else history.gain_from_splitting(levels)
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
            if date_readings(table.cells[name].take(history.rows)):
                return f"{name} holds dates"
    if gain > needed and not history.restates_behavior(levels):
        return f"choices follow the history of their own {name}"
    if never_returns and not has_sessions and _learners_differ(history, levels):
        return f"the subject behaves differently for each {name}"
    return None


def _check_sessions(
    table: Table, unused: Sequence[str], history: History, continuous: bool
) -> None:
    """For a column that divides the trials into sessions, interleaved tasks or subjects."""
    n_sessions = n_distinct(history.sessions)
    counters = {} if continuous else _restarting_counters(table, unused, history)
    for name in unused:
        column = table.cells[name].take(history.rows)
        if column.is_continuous or len(column.levels) < 2 or name in counters:
            continue
        levels = levels_at(table.cells[name], history.rows)
        if n_distinct(combined(history.sessions, levels)) == n_sessions:
            is_alias = n_distinct(combined(history.subjects, levels)) == n_sessions
            if not is_alias and _learners_differ(history, levels):
                finding = f"the subject behaves differently for each {name}"
                raise ask(table, finding, [flag("subject", name), flag("ignore", name)])
        elif evidence := _why_it_divides(table, name, history, counters, continuous):
            options = [
                f"{flag('session', name)} (values start afresh for each)",
                f"{flag('subject', name)} (a fit for each)",
                flag("ignore", name),
            ]
            raise ask(table, evidence, options)
    for name, runs in counters.items():
        is_derived = history.restates_behavior(changes(runs).astype(int))
        if not is_derived and history.gain_from_splitting(runs) > -SOME_GAIN:
            finding = f"{name} counts up and starts over, as if with each session"
            raise ask(table, finding, [flag("session", name), flag("ignore", name)])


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
    check_forced(table, unused, history)
    _check_sessions(table, unused, history, continuous)
