"""Whether an unused column divides the trials into sessions, tasks, subjects or conditions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Ints
from ...tables.cells import labels_of, numbers_in
from ...tables.column import Column, changes, renumber
from ...tables.dates import date_readings
from ...tables.selection import combined, is_counter, n_distinct
from ...tables.table import Table, flag
from .differences import Differences
from .evidence import ALPHA, Rival
from .history import CLEAR_GAIN, SLIGHT_GAIN, SOME_GAIN, History

# Shorter stretches leave nothing to learn from.
MIN_SESSION_TRIALS = 3
# A treatment has few levels. More of them, one for each session, only name the sessions.
MAX_CONDITIONS = 6
# One that is drawn anew for each trial can have more, and still name no stretch of a session.
MAX_DRAWN_CONDITIONS = 20
# A subject has more trials than this, as a rule.
SUBJECT_TRIALS = 80
# The likelier a column's layout makes a difference, the less evidence is asked for.
SUBJECTS_ALPHA, TREATMENT_ALPHA, STRICT_ALPHA = 0.05, 0.025, 5e-4
# The least effects on beta and on the bias that count. Within a session some are always to be
# found, since no model is exact, and many subjects must differ by more than one's sessions do.
BETWEEN_SESSIONS, WITHIN_SESSIONS, BETWEEN_SUBJECTS = (0.1, 0.2), (0.2, 0.6), (0.3, 0.6)


class Known(NamedTuple):
    """Whether a column names the subject, one orders the trials, and memory spans sessions.

    `treatments` are fitted apart already, but share one memory. The user has said so of those
    that are `carried`.
    """

    has_subject: bool
    is_numbered: bool
    continuous: bool
    treatments: Sequence[str]
    carried: Sequence[str]


def levels_at(column: Column, rows: Ints) -> Ints:
    return renumber(labels_of(column.take(rows)))[1]


def restarts_of(column: Column) -> Ints:
    """A label for each stretch over which a trial number runs on."""
    steps = np.diff(numbers_in(column), prepend=np.inf)
    return np.cumsum(steps <= 0)


def returns_to(parts: Ints) -> bool:
    """Whether the rows come back to a part that they had left, more often than by a slip."""
    return bool(changes(parts).sum() > 1.1 * n_distinct(parts))


def _is_tally(column: Column) -> bool:
    """Whether it counts up and drops back at uneven moments, as a streak does."""
    numbers = numbers_in(column)
    if not np.isfinite(numbers).all():
        return False
    steps = np.diff(numbers)
    is_orderly = (steps == 0) | (steps == 1) | (numbers[1:] <= numbers.min() + 1)
    is_brisk = 10 * column.n_runs > len(column)
    return is_brisk and is_orderly.mean() > 0.97 and len(set(numbers[:-1][steps < 0])) > 3


def _restarting_counters(table: Table, unused: Sequence[str], history: History) -> dict[str, Ints]:
    """The columns that count trials and start over within the known sessions, and their runs."""
    counters = {}
    for name in unused:
        if is_counter(table.cells[name]):
            runs = combined(history.sessions, restarts_of(table.cells[name].take(history.rows)))
            if n_distinct(history.sessions) < n_distinct(runs) <= len(runs) / 10:
                counters[name] = runs
    return counters


def afresh(name: str) -> str:
    return f"{flag('session', name)} (values start afresh for each)"


def _apart(name: str, *options: str) -> str:
    carried = ", with the values carried over" if "carry-over" in options else ""
    return f"{' '.join(flag(option, name) for option in options)} (a fit for each{carried})"


def _afresh_and_apart(name: str, known: Known) -> str:
    is_second = known.has_subject and not known.continuous
    return _apart(name, *(["session", "by"] if is_second else ["subject"]))


def _own_memory(
    column: Column, name: str, history: History, counters: dict[str, Ints], known: Known
) -> Rival | None:
    """The evidence, if any, that a column which changes within sessions marks the real ones."""
    levels = renumber(labels_of(column))[1]
    rival = history.split(levels)
    n_sessions, n_parts = n_distinct(history.sessions), n_distinct(rival.sessions)
    starts = changes(rival.sessions)
    never_returns, is_block = starts.sum() == n_parts, 10 * starts.sum() <= len(starts)
    is_derived = history.restates_behavior(levels)
    if not n_sessions < n_parts <= len(starts) / MIN_SESSION_TRIALS or (
        is_derived and not is_block
    ):
        return None
    options = [afresh(name), _afresh_and_apart(name, known)]
    if never_returns and not known.has_subject and len(starts) > SUBJECT_TRIALS * n_parts:
        options.reverse()  # Sessions that are fitted apart show, but pooled subjects do not.
    is_overruled = known.continuous and (is_block or never_returns)
    gain = -np.inf if is_overruled else history.gain_from_splitting(levels)
    follows = Rival(gain, name, f"choices follow the history of their own {name}", options)
    if is_block and never_returns:
        evident = follows._replace(is_evident=True)
        if changes(history.sessions).sum() > n_sessions:
            return evident._replace(finding=f"the sessions start over with each {name}")
        for counter, runs in counters.items():
            if (changes(runs) <= starts).all() and gain > -CLEAR_GAIN:
                return evident._replace(finding=f"{counter} starts over with each {name}")
        # In a table with no other sessions, such stretches are likely to be those.
        if n_sessions == n_distinct(history.subjects) and not known.continuous:
            if date_readings(column):
                return follows._replace(finding=f"{name} holds dates")
            if gain > SOME_GAIN and not is_derived:
                return follows
    # A few restarts can leave little trace in the choices, and still move beta.
    if is_derived or not history.is_rivaled(rival, gain, -SLIGHT_GAIN if never_returns else 0):
        return None
    doubt = f"the values may start afresh for each {name}, and that gives another beta"
    return follows if gain > CLEAR_GAIN else follows._replace(finding=doubt)


def _own_learner(column: Column, name: str, differences: Differences, known: Known) -> Rival | None:
    """The evidence, if any, that a column's levels are different subjects or conditions."""
    history, levels = differences.history, renumber(labels_of(column))[1]
    sessions, parts = history.sessions, history.split(levels).sessions
    is_few, in_blocks, tested = n_distinct(levels) <= MAX_CONDITIONS, False, levels
    is_within = n_distinct(parts) > n_distinct(sessions)
    may_be_subjects = not known.has_subject and changes(levels).sum() == n_distinct(levels)
    by_count = [column.levels[at] for at in np.argsort(-np.bincount(column.codes), kind="stable")]
    options = [_apart(name, "by" if known.has_subject else "subject")]
    least_beta, least_bias = BETWEEN_SESSIONS
    if not is_within:
        # Such as a file's name, or the day's body weight.
        if not is_few and 2 * n_distinct(combined(history.subjects, levels)) > n_distinct(sessions):
            if known.has_subject:
                return None
            least_beta, least_bias = BETWEEN_SUBJECTS
    elif sessions.any() or not may_be_subjects or 10 * n_distinct(parts) > len(parts):
        is_drawn = n_distinct(levels) <= MAX_DRAWN_CONDITIONS and changes(levels).mean() > 0.5
        if not (is_few or is_drawn) or history.restates_behavior(levels):
            return None
        if not is_few and np.isfinite(doses := numbers_in(column)).all():
            # Many doses have few trials each, and a trend shows best between their halves.
            tested = (doses > doses.mean()).astype(int)
        least_beta, least_bias = WITHIN_SESSIONS
        least_bias = np.inf if differences.follow_choice(levels) else least_bias
        may_be_subjects = False
        in_blocks = not returns_to(parts)
        options = [_apart(name, "by", *["carry-over"] * in_blocks)]
        if len(by_count) == 2 and in_blocks:
            options.append(f"{flag('forced', f'{name}={by_count[1]}')} (learned from, not scored)")
    if "" in by_count:
        options[0] = f"{flag('where', f'{name}={by_count[0]}')} (to fit one value at a time)"
    beta, bias = differences.in_beta(tested), differences.in_bias(tested)
    alpha = TREATMENT_ALPHA if n_distinct(tested) <= 3 else ALPHA
    alpha = SUBJECTS_ALPHA if may_be_subjects else alpha
    has_beta = beta.size > least_beta and beta.p_value < alpha
    if not (has_beta or (bias.size > least_bias and bias.p_value < STRICT_ALPHA)):
        return None
    if is_within and (gain := history.gain_from_splitting(levels)) > -CLEAR_GAIN:
        if in_blocks:
            options.insert(0 if gain > 0 else 1, _afresh_and_apart(name, known))
        options.append(afresh(name))
    # Forced trials and separate tasks differ too, so this reading comes after a clear one.
    return Rival(SOME_GAIN, name, f"the subject behaves differently for each {name}", options)


def divisions(
    table: Table, unused: Sequence[str], history: History, known: Known
) -> Iterator[Rival]:
    """For each column that divides the trials."""
    counters = {} if known.continuous else _restarting_counters(table, unused, history)
    # Beside trial numbers that run on, a counter that starts over is likely to be a block's.
    numbers = {} if known.is_numbered else counters
    columns = {name: table.cells[name].take(history.rows) for name in [*unused, *known.treatments]}
    differences = Differences(history)
    # Of equal readings the finest comes first, so that a person is named before their age.
    for name, column in sorted(columns.items(), key=lambda item: -len(item[1].levels)):
        if column.is_continuous or len(column.levels) < 2 or name in counters or _is_tally(column):
            continue
        rivals = (
            None if name in known.carried else _own_memory(column, name, history, numbers, known),
            None if name in known.treatments else _own_learner(column, name, differences, known),
        )
        for rival in filter(None, rivals):
            if known.continuous and afresh(name) in rival.options:
                rival.options.remove(afresh(name))
            yield rival._replace(way_out="carry-over") if name in known.treatments else rival
    for name, runs in counters.items():
        if history.restates_behavior(changes(runs).astype(int)):
            continue
        gain = history.gain_from_splitting(runs)
        is_likely = name in numbers and gain > -SOME_GAIN
        if is_likely or history.is_rivaled(history.split(runs), gain, -SLIGHT_GAIN):
            finding = f"{name} counts up and starts over, as if with each session"
            # A column that names the sessions is the better one to ask about.
            yield Rival(-np.inf, name, finding, [flag("session", name)])
