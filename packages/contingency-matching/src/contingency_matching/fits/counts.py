"""From a table of counts, or of trials, to a matching line per subject and measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError, check_count
from ..law.line import fit_matching
from ..result import some
from ..tables.cells import read_numbers
from ..tables.coding import Codes, read_trials
from ..tables.columns import SESSIONS, find_pairs, named, subject_columns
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
from .groups import GroupFit, TableFit, group_means
from .points import Summing, each_row


@dataclass(frozen=True, eq=False)
class _Measure:
    """`terms` is (rows, 4): behavior on each side, then reinforcers on each side."""

    name: str
    columns: Sequence[str]
    terms: Floats


def _from_counts(
    table: Table,
    given: dict[str, Any],
    unreinforced: bool | None,
    decimal: str | None,
    notes: list[str],
    warnings: list[str],
) -> list[_Measure]:
    pairs = find_pairs(table, given)
    if pairs.crossed:
        warnings.append("the behavior and reinforcer columns name their sides in opposite orders")
    used = {"Behavior": pairs.behavior, "Time": pairs.time, "Reinforcers": pairs.reinforcers}
    notes += [f"{kind}: {' / '.join(pair)}" for kind, pair in used.items() if pair]
    names = [name for pair in used.values() for name in pair]
    numbers = read_numbers(table, names, decimal)
    measures = []
    for name, pair in (("total", pairs.behavior), ("time", pairs.time)):
        if pair:
            columns = pair + pairs.reinforcers
            measures.append(_Measure(name, columns, numbers[:, list(map(names.index, columns))]))
    if unreinforced and not pairs.behavior:
        raise MatchingError("an unreinforced fit needs responses; time has none")
    if pairs.behavior and unreinforced is None:
        # Amounts such as yards or cents can outnumber the responses; reinforcers cannot.
        exceed = (numbers[:, -2:] > numbers[:, :2]).any(axis=1).mean() > 0.2
        # Fractions of a response are usually rates, whose units need not be the reinforcers'.
        fractional = (numbers[:, :2] % 1 > 0).any()
        if not (unreinforced := pairs.are_counts and not exceed and not fractional):
            notes.append("No unreinforced fit: if both pairs are counts, ask with --unreinforced")
    if unreinforced:
        measures.insert(1, _Measure("unreinforced", measures[0].columns, measures[0].terms))
    return measures


def _from_trials(
    table: Table, coding: Sequence[Any], unreinforced: bool | None, notes: list[str]
) -> list[_Measure]:
    trials = read_trials(table, *coding)
    notes.append(trials.note)
    responses = trials.choices[:, None] == [0, 1]
    terms = np.hstack([responses, responses * trials.rewards[:, None]]).astype(float)
    columns = [
        f"{kind}[{side}]" for kind in ("responses", "reinforcers") for side in trials.options
    ]
    names = ["total"] if unreinforced is False else ["total", "unreinforced"]
    return [_Measure(name, columns, terms) for name in names]


def _refuse_a_total(table: Table, terms: Floats, rows: Ints) -> None:
    if len(rows) > 3 and (last := terms[rows[-1]]).all():
        gaps = np.nansum(terms[rows[:-1]], axis=0) - last
        if (np.abs(gaps) <= 1e-9 * last).all():
            raise MatchingError(
                f"{table.place(int(rows[-1]))} is the sum of the rows above it; "
                "delete it, or label it Total"
            )


def _fit_warnings(fits: Sequence[GroupFit], successive: bool | None) -> list[str]:
    warnings = []
    for one in fits:
        where = f"{prefix(one.group)}{one.measure}"
        if one.fit.reason:
            alone = one.group and one.fit.n + len(one.fit.excluded) == 1
            warnings.append(
                f"{where}: {one.fit.reason}{' (--pool fits subjects together)' * bool(alone)}"
            )
        elif one.measure != "unreinforced" and (one.fit.sensitivity_ci or (0, 0))[1] < -1e-9:
            warnings.append(f"{where}: the slope is negative; check that the sides correspond")
        elif successive is None and one.fit.residuals_correlated:
            warnings.append(
                f"{where}: neighboring rows are correlated; for sessions, use --successive"
            )
    if n_fits := sum(bool(one.fit.excluded) for one in fits):
        warnings.append(
            f"{n_fits} of {len(fits)} fits exclude points with a zero, blank or negative term"
        )
    return warnings


def fit_table(
    data: Any,
    *,
    behavior: Sequence[str] | None = None,
    reinforcers: Sequence[str] | None = None,
    time: Sequence[str] | None = None,
    unreinforced: bool | None = None,
    by: Names = (),
    pool: bool = False,
    where: Names = (),
    condition: Names = (),
    last: int | None = None,
    sum_by: Names = (),
    correction: float = 0.0,
    successive: bool | None = None,
    choice: str | None = None,
    reward: str | None = None,
    options: Codes = (),
    missed: Codes = (),
    rewarded: Codes = (),
    sheet: str | None = None,
    decimal: str | None = None,
) -> TableFit:
    """Fit the matching law to a file, a data frame or a mapping of names to columns.

    The arguments are the options of `contingency-matching fit`.
    """
    notes: list[str] = []
    warnings: list[str] = []
    runs, values = as_list(condition), as_list(sum_by)
    per_trial = choice is not None or reward is not None
    if runs and values:
        raise MatchingError("use --condition (consecutive rows) or --sum-by (any rows), not both")
    if last is not None and check_count("--last", last) and not runs:
        raise MatchingError("--last needs --condition COL, the column that names each condition")
    if per_trial and (behavior or reinforcers or time or not (runs or values)):
        raise MatchingError(
            "for trials, give --choice, --reward and either --condition COL (blocks) or "
            "--sum-by COL (interleaved), and no columns of counts"
        )
    table = without_annotations(as_table(data, sheet), warnings)
    kept = filtered(table, where)
    selected = table if kept.all() else table.take(np.flatnonzero(kept).tolist())
    if per_trial:
        coding = choice, reward, options, missed, rewarded
        measures = _from_trials(selected, coding, unreinforced, notes)
    else:
        given = {"behavior": behavior, "time": time, "reinforcers": reinforcers}
        measures = _from_counts(selected, given, unreinforced, decimal, notes, warnings)
    # Filtered rows were not read, since they may hold anything; the rest return to their places.
    measures = [replace(m, terms=m.terms[np.cumsum(kept) - 1]) for m in measures]
    observed = kept & measures[0].terms.any(axis=1) if per_trial else kept
    names = [table.find(name) for name in runs or values]
    # Runs of a model are its participants: each may prefer one side, and their sum neither.
    subjects = subject_columns(table, ["run"] * per_trial, [*names, *measures[0].columns])
    grouping = group_rows(table, by, subjects, pool, kept)
    notes += grouping.notes
    if not per_trial:
        for rows in [np.arange(len(table)), *(rows for _, rows in grouping.groups)]:
            _refuse_a_total(table, measures[0].terms, rows[kept[rows]])
    summing, conditions = None, None
    if names:
        # A pooled subject's run of a condition must not continue into the next subject's.
        labels = label_rows(table, names + grouping.pooled * bool(runs), kept)
        summing = Summing(table, names, labels, bool(runs), last)
        notes.append(summing.note)
        # A filtered row belongs to no condition, so it cannot be out of order in one.
        conditions = np.where(kept, labels, -1 - np.arange(len(table))) if runs else None
    order = RunningOrder.of(table, per_trial)
    if runs and not order.is_known and (unread := named(table, SESSIONS)):
        warnings.append(
            f"rows are taken in the file's order: {some(unread)} holds neither numbers nor "
            "dates with a year"
        )
    pooled = label_rows(table, grouping.pooled, np.zeros_like(kept))
    if successive is None and (named(table, SESSIONS) or summing):
        successive = summing is None
    responses, earned = np.nansum(measures[0].terms.reshape(-1, 2, 2), axis=(0, 2))
    if any(m.name == "unreinforced" for m in measures) and earned > 0.25 * responses:
        notes.append(
            "Reinforcers are frequent, so an indifferent subject's unreinforced slope is below 0"
        )
    if correction:
        notes.append(f"Correction: {correction:g} added to all four terms of every point")

    fits = []
    for group, rows in grouping.groups:
        if runs or successive:
            rows = np.concatenate(
                [order.sort(rows[own], conditions) for own in split(pooled[rows])]
            )
        # A block of nothing but missed trials is no condition, unless the subject has no other.
        used = observed if observed[rows].any() else kept
        points = summing.points(rows, used) if summing else each_row(table, rows[used[rows]])
        if per_trial and runs and np.median(points.sizes) < 4:
            raise MatchingError("these conditions are interleaved; use --sum-by, not --condition")
        if last and (
            short := [points.labels[i] for i in np.flatnonzero(points.sizes < last).tolist()]
        ):
            warnings.append(f"{prefix(group)}fewer than {last} rows in {some(short)}")
        for measure in measures:
            terms, lost = points.sums(measure.terms)
            if len(lost):
                warnings.append(
                    f"{prefix(group)}the {measure.name} sums leave out row "
                    f"{some(table.row_numbers[row] for row in lost)} (blank or negative)"
                )
            fit = fit_matching(
                terms[:, :2],
                terms[:, 2:],
                unreinforced=measure.name == "unreinforced",
                correction=correction,
                successive=bool(successive),
                labels=points.labels,
                names=measure.columns,
            )
            fits.append(GroupFit(group, measure.name, fit))
    warnings += _fit_warnings(fits, successive)
    return TableFit(tuple(fits), group_means(fits, grouping.unit), tuple(notes), tuple(warnings))
