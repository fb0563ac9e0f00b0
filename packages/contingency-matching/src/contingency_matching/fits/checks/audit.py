"""Every check of a matching fit, in the order in which their questions are asked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Ints
from ...errors import MatchingError
from ...tables.column import changes
from ...tables.names import GROUPS, SESSIONS, TRIALS, named
from ...tables.pairs import is_counted
from ...tables.selection import combined, label_rows, n_distinct
from ..design import Design
from ..points import Points
from . import counts, order, splits
from . import trials as trial_checks
from .divisions import MAX_CONDITIONS
from .evidence import ask_about_best, log_ratios
from .history import History
from .rewards import check_rewards

# Conditions that change more often than this, in trials, are interleaved and not in blocks.
MIN_BLOCK_TRIALS = 4


def _check_trials(design: Design, everyone: Points, unused: Sequence[str]) -> None:
    table, trials, subjects = design.table, design.seen.trials, design.grouping.labels
    if design.condition and len(everyone.rows) and np.median(everyone.sizes) < MIN_BLOCK_TRIALS:
        raise MatchingError("these conditions are interleaved; use --sum-by, not --condition")
    if (
        unused
        and trials
        and (history := History.of(trials, everyone.rows, subjects, design.conditions))
    ):
        trial_checks.check_named_forced(table, unused, trials, everyone.rows)
        check_rewards(table, unused, trials, history)
        ask_about_best(table, list(trial_checks.forced_trials(table, unused, history)))


def _restates_terms(design: Design, name: str, rows: Ints) -> bool:
    """Whether a column only labels the values of the concatenated law's terms, one for one."""
    if not design.seen.terms or design.seen.trials:
        return False
    values = np.nan_to_num(np.hstack(list(design.seen.terms.values()))[rows])
    settings = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    levels = label_rows(design.table, [name])[rows]
    return n_distinct(levels) == n_distinct(settings) == n_distinct(combined(levels, settings))


def _restates_preference(design: Design, name: str, rows: Ints) -> bool:
    """Whether a column only says which side a named subject preferred."""
    column = design.table.cells[name]
    if design.seen.trials or not design.grouping.subjects or len(column.levels) > 3:
        return False
    x, y = np.nan_to_num(log_ratios(design.seen.measures[0].terms[rows]))
    levels, sides = column.codes[rows][y != 0], (y[y != 0] > 0).astype(int)
    is_alike = n_distinct(levels) == n_distinct(sides) == n_distinct(combined(sides, levels)) == 2
    # A treatment that reverses the bias would do so at every reinforcer ratio.
    return bool(is_alike and np.sum(x * y > 0) > 3 * np.sum(x * y < 0))


def _restates_sessions(design: Design, name: str) -> bool:
    """Whether a named subject's sessions mostly have a value each, as with the day's weight."""
    column, names = design.table.cells[name], named(design.table, SESSIONS)
    if not (design.seen.trials and design.grouping.subjects and names) or column.is_continuous:
        return False
    if len(column.levels) <= MAX_CONDITIONS:
        return False
    sessions = combined(design.grouping.labels, label_rows(design.table, names))
    n_sessions = n_distinct(sessions)
    is_constant = n_distinct(combined(sessions, column.codes)) == n_sessions
    return (
        is_constant and 2 * n_distinct(combined(design.grouping.labels, column.codes)) > n_sessions
    )


def _settled(design: Design, points: Points, names: Sequence[str]) -> Points:
    """Where every point sums many sessions, the later half: early ones do differ, and rightly."""
    if design.last or not design.condition:
        return points
    sessions = label_rows(design.table, names)[points.rows]
    owners = np.repeat(np.arange(len(points.sizes)), points.sizes)
    n_sessions = np.bincount(owners, changes(combined(owners, sessions)))
    if np.median(n_sessions) <= 3:
        return points
    return Points.joined(design.points_with(last=max(3, int(np.median(n_sessions)) // 2)))


def audit(
    design: Design, groups: Sequence[Points], chosen: Sequence[str], warnings: list[str]
) -> None:
    """Stop if the data show another way to read the table.

    `groups` has each group's points, and `chosen` names the columns whose values the user listed
    in a filter.
    """
    used = design.used
    table, seen, everyone = design.table, design.seen, Points.joined(groups)
    accounted = [*used, *chosen, *design.session_columns]
    unused = [name for name in table.cells if name not in accounted]
    spare = [pair for pair in seen.spare if set(pair) <= set(unused)]
    single = [name for name in unused if not any(name in pair for pair in spare)]
    restatements = _restates_terms, _restates_preference
    single = [
        n for n in single if not any(is_so(design, n, everyone.rows) for is_so in restatements)
    ]
    single = [name for name in single if not _restates_sessions(design, name)]
    order.check_headings(table, unused)
    if not len(everyone.rows):
        return
    per_trial, labels = seen.trials is not None, design.grouping.labels
    fitted = counts.Fitted(table, seen.measures[0], groups)
    subjects = [] if per_trial else [rows[seen.kept[rows]] for rows in design.ordered]
    if per_trial:
        _check_trials(design, everyone, unused)
    elif seen.is_guess:
        counts.check_reinforcers(fitted, spare, unused)
    is_typed = not (per_trial or seen.is_trusted or is_counted(table))
    typed = [
        replace(fitted, measure=measure)
        for measure in seen.measures
        if is_typed and measure.name != "unreinforced"
    ]
    for one in typed:
        if not seen.are_ratios:
            counts.check_running_totals(one, subjects)
            counts.check_missing_codes(one)

    individuals = set(design.grouping.subjects) - set(named(table, GROUPS))
    lacks_subject = all(table.cells[name].n_runs == 1 for name in individuals)
    lines = splits.Lines(everyone, labels, seen.sums, per_trial, lacks_subject)
    uncut = lines
    if design.last and single:
        # The last sessions of a condition may all be one subject's.
        whole = Points.joined(design.points_with(last=None))
        uncut = replace(lines, points=whole, last=None if per_trial else design.last)
    splits.check_splits(table, single, uncut)
    guessed = [n for n in design.session_columns if n not in [*used, *chosen, *design.session]]
    guessed = [name for name in guessed if name not in named(table, TRIALS)]
    if guessed and not is_counted(table):
        settled = _settled(design, everyone, guessed)
        each = combined(labels, label_rows(table, design.grouping.pooled))
        splits.check_sessions(table, guessed, replace(lines, points=settled, groups=each))
    splits.warn_of_splits(table, [name for name in chosen if name not in used], lines, warnings)
    if per_trial:
        return
    counts.check_pairs(fitted, spare, np.flatnonzero(seen.kept), labels)
    counts.check_remarks(fitted, single)
    # Only now, since another reading of a column may put a stray row on its line.
    for one in typed:
        counts.check_outliers(one, seen.terms.values())
    if design.condition and not design.order.is_known:
        order.check_order(table, single, subjects, design.conditions, bool(design.last))
