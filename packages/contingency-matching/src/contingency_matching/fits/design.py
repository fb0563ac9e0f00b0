"""From a table to each subject's points, with every column accounted for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Ints
from ..errors import MatchingError
from ..learners.rules import MISSED
from ..result import some
from ..tables.cells import numbers_in
from ..tables.coding import Trials
from ..tables.column import changes
from ..tables.names import SESSIONS, named
from ..tables.order import RunningOrder
from ..tables.selection import Grouping, label_rows, prefix, split
from ..tables.summaries import HEADING
from ..tables.table import Table, flag
from . import splits, trial_audit
from .history import History
from .points import Points, Summing


@dataclass(frozen=True)
class Design:
    """How rows become points. The columns are spelt as the table spells them."""

    condition: list[str]
    sum_by: list[str]
    session: list[str]
    last: int | None
    min_sessions: int | None


def _sessions(table: Table, design: Design, order: RunningOrder, per_trial: bool) -> Ints | None:
    """The labels of the rows that count as one session; None if each row counts."""
    if not (design.last or design.min_sessions):
        return None
    names = design.session or named(table, SESSIONS)
    if not names or (per_trial and set(names) <= set(design.condition)):
        return None
    # A session's number is finer than its day, and a time of day finer than a session.
    numbered = [name for name in names if np.isfinite(numbers_in(table.cells[name])).any()]
    if order.dates and not numbered and per_trial:
        return np.unique(np.floor(order.dates[0]), return_inverse=True)[1]
    return label_rows(table, numbered or names)


def summing_of(
    table: Table,
    design: Design,
    pooled: list[str],
    order: RunningOrder,
    kept: Bools,
    per_trial: bool,
) -> Summing | None:
    if not (names := design.condition or design.sum_by):
        return None
    # A pooled subject's run of a condition must not continue into the next subject's.
    labels = label_rows(table, names + pooled if design.condition else names, kept)
    sessions = _sessions(table, design, order, per_trial)
    return Summing(table, names, labels, bool(design.condition), design.last, sessions)


def in_running_order(
    grouping: Grouping, order: RunningOrder, summing: Summing | None, kept: Bools
) -> list[Ints]:
    """Each group's rows, with pooled subjects one after another."""
    conditions = None
    if summing and summing.consecutive:
        # A filtered row belongs to no condition, so it cannot be out of order in one.
        conditions = summing.labels
        if not kept.all():
            conditions = np.where(kept, conditions, -1 - np.arange(len(kept)))
    if not grouping.pooled:
        return [order.sort(rows, conditions) for _, rows in grouping.groups]
    pooled = label_rows(order.table, grouping.pooled)
    return [
        np.concatenate([order.sort(rows[own], conditions) for own in split(pooled[rows])])
        for _, rows in grouping.groups
    ]


def points_of(
    table: Table,
    group: dict[str, str],
    rows: Ints,
    used: Bools,
    summing: Summing | None,
    minimum: int | None,
    warnings: list[str],
) -> Points:
    """One group's points, without the conditions that have under `minimum` sessions."""
    if summing is None:
        rows = rows[used[rows]]
        return Points(table, rows, np.ones(len(rows), dtype=int))
    points, n_sessions = summing.points(rows, used)
    if minimum and (short := n_sessions < minimum).any():
        warnings.append(
            f"{prefix(group)}left out, with fewer than {minimum} {summing.unit} "
            f"(--min-sessions 1 keeps them): {some(points.only(short).labels, 3)}"
        )
        return points.only(~short)
    return points


def without_forced(trials: Trials) -> Trials:
    """For counting, a forced trial is no response."""
    if not trials.forced.any():
        return trials
    return replace(trials, choices=np.where(trials.forced, np.int8(MISSED), trials.choices))


def check_headings(table: Table, unused: Sequence[str]) -> None:
    """Rows that all stand under headings, as in a journal's appendix, are separate tables."""
    if HEADING in unused and "" not in (headings := table.cells[HEADING]).levels:
        second = np.flatnonzero(changes(headings.codes))[1:2]
        if len(second) and len(headings.levels) > 1 and headings.n_runs == len(headings.levels):
            raise MatchingError(
                f"{table.place(second[0])}: {headings[second[0]]!r} starts another table. Give "
                f"{flag('subject', HEADING)} for a fit under each heading, or "
                f"{flag('ignore', HEADING)} for one fit"
            )


def audit_trials(
    table: Table,
    unused: Sequence[str],
    trials: Trials,
    points: Sequence[Points],
    grouping: Grouping,
    summing: Summing,
) -> None:
    rows = np.concatenate([own.rows for own in points])
    everyone = Points(table, rows, np.concatenate([own.sizes for own in points]))
    if summing.consecutive and len(rows) and np.median(everyone.sizes) < 4:
        raise MatchingError("these conditions are interleaved; use --sum-by, not --condition")
    if not unused or not trial_audit.has_choices(trials, rows):
        return
    history = History.of(trials, rows, grouping.labels, summing.labels)
    trial_audit.check_rewards(table, unused, trials, history)
    trial_audit.check_forced(table, unused, history)
    splits.check_trial_splits(table, unused, everyone, trials, grouping.labels)


def accounted_for(unused: Sequence[str]) -> list[str]:
    """The note that ends the account of a table's columns."""
    return [f"Not used: {some(unused)}"] if unused else []
