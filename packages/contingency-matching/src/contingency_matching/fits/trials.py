"""From a table of trials to a comparison of learners per subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..learners.comparison import LearnerComparison, compare_learners
from ..result import Block, Result, plain, some, to_csv
from ..tables.coding import Codes, read_trials
from ..tables.columns import SESSIONS, named, subject_columns
from ..tables.order import RunningOrder
from ..tables.selection import (
    Names,
    as_list,
    filtered,
    group_rows,
    label_rows,
    prefix,
    split,
    without_annotations,
)
from ..tables.table import Table, as_table
from .groups import flat


@dataclass(frozen=True)
class GroupLearners(Result):
    group: dict[str, str]
    comparison: LearnerComparison

    def to_dict(self) -> dict[str, Any]:
        found = self.comparison
        ranking = {"best_model": found.best, "reward_blind": found.reward_blind}
        rivals = plain({"with_perseveration": found.with_perseveration, "models": found.models})
        return {"group": self.group, **found.learner.to_dict(), **ranking, **rivals}


@dataclass(frozen=True)
class TableLearners(Result):
    """`notes` say how the table was read."""

    fits: tuple[GroupLearners, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def records(self) -> list[dict[str, Any]]:
        """Flat rows for a data frame: one per group, with each model's BIC."""
        rows = [one.to_dict() for one in self.fits]
        for row in rows:
            habit = row.pop("with_perseveration") or {}
            for name in ("beta", "beta_ci", "learning_rate"):
                row[f"perseveration_{name}"] = habit.get(name)
            row |= {f"bic {model['name']}": model["bic"] for model in row.pop("models")}
        return list(map(flat, rows))

    def to_csv(self) -> str:
        return to_csv(self.records())

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.notes]
        for one in self.fits:
            fit = one.comparison.learner
            heading = f"{prefix(one.group)}{fit.n_trials} trials answered, {fit.n_missed} missed"
            blocks += ["", heading, *one.comparison.blocks()]
        return blocks


def _in_trial_order(
    table: Table, rows: Ints, sessions: Ints, numbers: Floats, strict: bool
) -> Ints:
    order = rows[np.lexsort((numbers[rows], sessions[rows]))]
    repeats = (np.diff(sessions[order]) == 0) & (np.diff(numbers[order]) == 0)
    if repeats.any() and strict:
        raise MatchingError(
            f"{table.place(int(order[1:][repeats].min()))} repeats a trial number of its session. "
            "Name the columns that tell sessions apart with --session, or subjects with --by"
        )
    return rows if repeats.any() else order


def learn_table(
    data: Any,
    *,
    choice: str | None = None,
    reward: str | None = None,
    options: Codes = (),
    missed: Codes = (),
    rewarded: Codes = (),
    session: Names = (),
    continuous: bool = False,
    by: Names = (),
    pool: bool = False,
    where: Names = (),
    bias: bool = False,
    initial_value: float = 0.0,
    sheet: str | None = None,
) -> TableLearners:
    """Fit and compare learners on a file, a data frame or a mapping of names to columns.

    The arguments are the options of `contingency-matching learn`.
    """
    if continuous and session:
        raise MatchingError("use --session or --continuous, not both")
    warnings: list[str] = []
    table = without_annotations(as_table(data, sheet), warnings)
    if where:
        table = table.take(np.flatnonzero(filtered(table, where)).tolist())
    trials = read_trials(table, choice, reward, options, missed, rewarded)
    everyone = np.ones(len(table), dtype=bool)
    asked = [table.find(name) for name in as_list(session)]
    subjects = subject_columns(table, taken=asked)
    grouping = group_rows(table, by, subjects, pool, everyone)
    evident = [] if continuous else named(table, [*SESSIONS, "sessions", "run", "task"])
    # A time stamp on every trial marks no session.
    evident = [name for name in evident if 2 * len(set(table.columns[name])) <= len(table)]
    restarts = [name for name in (asked or evident) + grouping.pooled if name not in grouping.names]
    sessions = label_rows(table, restarts, everyone)
    order = RunningOrder.of(table, per_trial=True)
    if order.trial is not None and (blank := np.isnan(order.trial)).any():
        raise MatchingError(f"{table.place(int(blank.argmax()))}: the trial number is blank")
    scope = f"for each {', '.join(restarts)}" if restarts else "once"
    notes = [trials.note, *grouping.notes, f"Values start at {initial_value:g} {scope}"]
    fits = []
    for group, rows in grouping.groups:
        if continuous:
            parts = (rows[own] for own in split(sessions[rows]))
            rows = np.concatenate([order.sort(part, sessions) for part in parts])
        elif order.trial is not None:
            rows = _in_trial_order(table, rows, sessions, order.trial, strict=not session)
        _, first, sizes = np.unique(sessions[rows], return_index=True, return_counts=True)
        if lone := [table.row_numbers[row] for row in rows[first[sizes == 1]].tolist()]:
            warnings.append(f"{prefix(group)}row {some(lone)} is a session of only one trial")
        comparison = compare_learners(
            trials.choices[rows],
            trials.rewards[rows],
            sessions=sessions[rows].tolist(),
            bias=bias,
            initial_value=initial_value,
            perseveration=True,
        )
        fits.append(GroupLearners(group, comparison))
        warnings += [prefix(group) + caution for caution in comparison.cautions]
    return TableLearners(tuple(fits), tuple(notes), tuple(warnings))
