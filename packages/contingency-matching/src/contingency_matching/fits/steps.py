"""The two steps of a table's fit: from rows to points, and from points to lines."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Floats
from ..learners.rules import MISSED
from ..result import some
from ..tables.names import SESSIONS, named
from ..tables.order import RunningOrder
from ..tables.pairs import is_counted
from ..tables.selection import Grouping, prefix
from ..tables.table import Table
from . import audit, splits, suspects
from .chance import Replays
from .design import (
    Design,
    accounted_for,
    audit_trials,
    check_headings,
    in_running_order,
    points_of,
    summing_of,
)
from .groups import GroupFit
from .lines import Method
from .observations import Observations
from .points import Points


def audited_points(
    table: Table,
    seen: Observations,
    design: Design,
    grouping: Grouping,
    order: RunningOrder,
    used: Sequence[str],
    filters: Mapping[str, str],
    successive: bool,
    notes: list[str],
    warnings: list[str],
) -> list[Points]:
    """Each group's points, once no unused column is found to change them.

    `filters` has the sign of each filtered column's test.
    """
    # Values that the user listed go together. Leaving one out says nothing of the others.
    chosen = [n for n, sign in filters.items() if sign[0] == "=" and n in table.cells]
    kept, trials = seen.kept, seen.trials
    summing = summing_of(table, design, grouping.pooled, order, kept, trials is not None)
    ordered = [rows for _, rows in grouping.groups]
    if design.condition or successive:
        ordered = in_running_order(grouping, order, summing, kept)
    sessions = [*design.session, *named(table, SESSIONS), *order.names]
    unused = [name for name in table.cells if name not in [*used, *chosen, *sessions]]
    check_headings(table, unused)
    minimum = design.min_sessions or design.last
    observed = kept if trials is None else kept & (trials.choices != MISSED)
    # A block of nothing but missed trials is no condition, unless the subject has no other.
    points = [
        points_of(
            table,
            group,
            rows,
            observed if observed[rows].any() else kept,
            summing,
            minimum,
            warnings,
        )
        for (group, _), rows in zip(grouping.groups, ordered, strict=True)
    ]
    if trials is not None and summing:
        audit_trials(table, unused, trials, points, grouping, summing)
    else:
        rows, terms = np.flatnonzero(kept), seen.measures[0].terms
        spare = [pair for pair in seen.spare if set(pair) <= set(unused)]
        single = [name for name in unused if not any(name in pair for pair in spare)]
        subjects = [own[kept[own]] for own in ordered]
        runs = summing.runs(ordered) if summing else None
        counts = splits.Counts(np.concatenate(subjects), terms, grouping.labels, runs, design.last)
        if seen.is_guess:
            suspects.check_reinforcers(table, seen.measures[0], spare, unused, points)
        for measure in () if seen.is_trusted or is_counted(table) else seen.measures:
            suspects.check_counts(table, measure, subjects, points)
        splits.check_splits(table, single, counts, warnings)
        if not (design.last or is_counted(table)):
            guessed = [n for n in sessions if n not in [*used, *chosen, *design.session]]
            splits.check_sessions(table, list(dict.fromkeys(guessed)), counts)
        splits.warn_of_splits(table, [n for n in chosen if n not in used], counts, warnings)
        audit.check_pairs(table, spare, rows, terms, grouping.labels)
        suspects.check_remarks(table, single, terms, points)
        if summing and summing.consecutive and not order.is_known:
            audit.check_order(table, single, subjects, summing.labels, bool(design.last))
    if design.condition and not order.is_known and sessions:
        warnings.append(
            f"rows are taken in the file's order: {some(dict.fromkeys(sessions))} holds neither "
            "numbers nor dates with a year"
        )
    if summing:
        notes.append(summing.note + (f", if it has {minimum} or more" if minimum else ""))
    is_ordered = bool(design.condition or successive) and order.names
    notes += [f"In order of {', '.join(dict.fromkeys(order.names))}"] if is_ordered else []
    listed = [*used, *filters, *(sessions if is_ordered else ())]
    notes += accounted_for([name for name in table.cells if name not in listed])
    return points


def fit_points(
    seen: Observations,
    grouping: Grouping,
    points: Sequence[Points],
    terms: Mapping[str, Floats],
    method: Method,
    warnings: list[str],
) -> list[GroupFit]:
    fits, n_points = [], sum(len(own.sizes) for own in points)
    for (group, _), own in zip(grouping.groups, points, strict=True):
        ratios = {name: own.means(values) for name, values in terms.items()}
        replays, labels = None, own.labels
        if trials := seen.trials:
            counts = own.counts(trials)
            if len(counts) > 2:
                paid = (trials.rewards > 0)[own.rows]
                replays = Replays.of(trials.choices[own.rows], paid, own.sizes, n_points)
        for measure in seen.measures:
            if not trials:
                counts, lost = own.sums(measure.terms)
                if len(lost):
                    warnings.append(
                        f"{prefix(group)}the {measure.name} sums leave out row "
                        f"{some(own.table.row_numbers[lost].tolist())} (blank or negative)"
                    )
            columns = measure.columns
            fits.append(method.fit(group, measure.name, counts, ratios, labels, columns, replays))
    return fits
