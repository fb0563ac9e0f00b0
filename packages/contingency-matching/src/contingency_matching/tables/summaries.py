"""Rows that summarize others, which their numbers give away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..result import short_list
from .cells import labels_of, numbers_in
from .column import Column, changes
from .selection import label_rows
from .table import FILE, Table, flag

# Such a label never drops a row. It raises a question where the numbers do not bear it out.
SUMMARY_WORD = re.compile(
    r"(.* )?((sub)?total|sum|mean|average|avg|median|all|overall|pooled|合計|平均)s?:?", re.I
)
SUM_WORD = re.compile(r"(.* )?((sub)?total|sum|合計)s?:?", re.I)
# The chance, roughly, that an ordinary row would match as closely.
COINCIDENCE = 1e-3
MAX_PASSES = 12


def _half_units(terms: Floats) -> Floats:
    """How far rounding may have moved each number."""
    window: Floats = 1e-6 * np.abs(terms)
    for digits in range(5, -1, -1):
        window[np.abs(terms - terms.round(digits)) < 1e-9] = 0.5 * 10.0**-digits
    return window + 1e-9


def _chance_of_match(terms: Floats, window: Floats, groups: Ints, skipped: Bools) -> Floats:
    """For the sum, the mean and the spread of the earlier rows in a row's group: (3, rows).

    Infinite where the row does not match.
    """
    order = np.argsort(groups, kind="stable")
    own, window = terms[order], window[order]
    counted = np.isfinite(own) & ~skipped[order, None]
    starts = np.maximum.accumulate(np.where(changes(groups[order]), np.arange(len(own)), 0))

    def earlier(values: Floats) -> Floats:
        running: Floats = np.cumsum(values, axis=0) - values
        return running - running[starts]

    values = np.where(counted, own, 0)
    n, total = earlier(counted.astype(float)), earlier(values)
    chances = np.full((3, len(own)), np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total / n
        deviation = np.sqrt(np.maximum(earlier(values**2) - total * mean, 0) / (n - 1))
        population = deviation * np.sqrt((n - 1) / n)
        spreads = deviation, population, deviation / np.sqrt(n), deviation**2
        for kind, statistic in [(0, total), (1, mean), *((2, spread) for spread in spreads)]:
            close = (np.abs(own - statistic) <= window) & (n > 1)
            rows = np.flatnonzero(close.sum(axis=1) >= 3)
            each = np.where(close[rows], np.minimum(1, window[rows] / deviation[rows]), 1)
            # The two sides of a pair often add up to a constant, so each pair counts once.
            chance = each[:, :2].min(axis=1) * each[:, 2:].min(axis=1)
            # One cell may have been edited since, which only an odd label makes up for.
            chance = np.where(close[rows].all(axis=1), chance, np.where(chance < 0.01, 1, np.inf))
            chances[kind, order[rows]] = np.minimum(chances[kind, order[rows]], chance)
    return chances


def _groupings(labels: Sequence[Ints], is_summary: Bools) -> Iterator[Ints]:
    """Sets of rows that a summary may run over."""
    yield np.zeros(len(is_summary), dtype=int)
    yield np.cumsum(changes(is_summary) & ~is_summary)
    for column in labels:
        if 2 * column.max() <= len(column) + 2:
            yield column
            # "P1 total" stands in the column that holds P1.
            filled = np.maximum.accumulate(np.where(is_summary, 0, np.arange(len(is_summary))))
            yield np.roll(column[filled], 1)


def _summary_words(column: Column, terms: Floats) -> Bools:
    """The rows labeled as summaries. Many "totals" no larger than the rest are a factor's level."""
    worded: Bools = column.mapped(lambda cell: bool(SUMMARY_WORD.fullmatch(cell)), bool)
    sizes = np.nansum(terms, axis=1)
    for place, level in enumerate(column.levels):
        if SUM_WORD.fullmatch(level) and (own := column.codes == place).sum() >= 3:
            others = sizes[~worded]
            if not len(others) or np.median(sizes[own]) < 1.5 * np.median(others):
                worded &= ~own
    return worded


def _odd_labels(column: Column) -> Bools:
    """Text in a column of numbers, or cells with no digit in one where most have a digit."""
    if (is_number := np.isfinite(numbers_in(column))).mean() > 0.6:
        return ~is_number
    plain: Bools = column.mapped(lambda cell: bool(re.search(r"\d", cell)), bool)
    return ~plain if plain.mean() >= 0.5 else np.zeros_like(plain)


def _is_statistic(row: Floats, window: Floats, others: Floats) -> bool:
    """For what running sums cannot give: a median, an extreme, or a mean cut short."""
    if len(others) < 3:
        return False
    statistics = np.median(others, axis=0), others.mean(axis=0), others.min(0), others.max(0)
    return any((np.abs(row - statistic) <= 2 * window).all() for statistic in statistics)


def _matching_rows(columns: Sequence[Column], terms: Floats, odd: Bools) -> Bools:
    """The rows that match a statistic of others. Under an `odd` label, a loose match will do."""
    labels = list(map(labels_of, columns))
    odd, numbered = odd.copy(), np.zeros(len(terms), dtype=bool)
    all_usual = np.ones(len(terms), dtype=bool)
    for column, own in zip(columns, labels, strict=True):
        is_number = np.isfinite(numbers_in(column))
        numbered |= is_number
        all_usual &= is_number | (np.bincount(own)[own] > 1)
    # Indifference in a balanced design is the mean of the other conditions.
    balanced = (terms[:, ::2] == terms[:, 1::2]).all(axis=1)
    is_plain = all_usual & numbered & (terms % 1 == 0).all(axis=1)
    window, is_summary = _half_units(terms), np.zeros(len(terms), dtype=bool)
    for _ in range(MAX_PASSES):
        before = is_summary.sum()
        for way in (slice(None), slice(None, None, -1)):
            for groups in _groupings([own[way] for own in labels], is_summary[way]):
                chances = _chance_of_match(terms[way], window[way], groups, is_summary[way])
                as_sum, as_mean, as_spread = chances[:, way]
                is_summary |= odd & (chances[:, way].min(axis=0) <= 1) & terms.any(axis=1)
                # The more rows there are, the more of them match by chance.
                limit = COINCIDENCE / max(1, len(terms) / 20)
                is_other = (as_spread < limit) | ((as_mean < limit) & ~balanced)
                is_summary |= (as_sum < limit) | (is_other & ~is_plain)
                # One plain row may be a mean by chance, but not every row of a "subject".
                for own in labels if (is_mean := as_mean < 0.05).any() else ():
                    sizes = np.bincount(own)
                    is_summary |= ((np.bincount(own, is_mean) == sizes) & (sizes > 2))[own]
        if is_summary.sum() == before:
            break
        # A "subject" most of whose rows are means is the group's mean in all of them.
        for own in labels:
            odd |= (2 * np.bincount(own, is_summary) > np.bincount(own))[own]
    return _with_other_statistics(is_summary, odd, labels, terms)


def _with_other_statistics(
    is_summary: Bools, odd: Bools, labels: Sequence[Ints], terms: Floats
) -> Bools:
    """Also the oddly labeled rows that hold a median or an extreme, or that follow a summary."""
    window, is_summary = _half_units(terms), is_summary.copy()
    for row in np.flatnonzero(odd & ~is_summary)[:1000].tolist():
        # A range or an n may follow a summary.
        follows = row > 0 and is_summary[row - 1] and (odd[row:].all() or not odd[row + 1])
        peers = [~odd & (own == own[row]) for own in labels]
        is_summary[row] = follows or any(
            _is_statistic(terms[row], window[row], terms[own]) for own in [*peers, ~odd]
        )
    return is_summary


def _find_summaries(columns: Sequence[Column], terms: Floats, worded: Bools) -> Bools:
    oddities = list(map(_odd_labels, columns))
    odd = np.any([worded, *oddities], axis=0)
    is_summary = _matching_rows(columns, terms, odd)
    # Among small counts some match by chance. A label whose other rows do not is a factor's level.
    for column, own in zip(columns, oddities, strict=True):
        labels = labels_of(column)
        sizes = np.bincount(labels)
        own &= ((sizes < 4) | (2 * np.bincount(labels, is_summary) > sizes))[labels]
    confirmed = np.any([worded, *oddities], axis=0)
    if (is_summary & odd & ~confirmed).any():
        return _matching_rows(columns, terms, confirmed)
    return is_summary


def _refuse_spreads(table: Table, name: str, terms: Floats, kept: Bools) -> None:
    """Each mean may have its SD below it, with no sessions there to check that against."""
    column = table.cells[name].take(np.flatnonzero(kept))
    if len(column.levels) != 2 or column.n_runs != len(column) or len(column) % 2:
        return
    means, spreads = terms[kept][::2], terms[kept][1::2]
    if len(means) > 2 and (spreads < 0.4 * means).mean() > 0.85 and (spreads % 1 > 0).any():
        raise MatchingError(
            f"{table.source}: each row where {name} is {column[1]!r} looks like the SD or SE of "
            f"the row above. Leave them out with {flag('where', f'{name}={column[0]}')}, "
            "or fit every row with --keep-summaries"
        )


def check_copies(
    table: Table, measures: Sequence[str], terms: Floats, kept: Bools, warnings: list[str]
) -> None:
    """Rows pasted twice move the line and narrow its interval. Small counts may agree by chance.

    `table` has the ignored columns too, since they may tell the rows apart.
    """
    rows = np.flatnonzero(kept & (terms.sum(axis=1) > 500))
    # One number stands for each row, as that sorts far faster than four.
    if len(np.unique((terms[rows] * np.sqrt([2, 3, 5, 7])).sum(axis=1))) == len(rows):
        return
    part, names = table.take(rows), [name for name in table.cells if name != FILE]
    firsts = np.unique(label_rows(part, names), return_index=True)[1]
    if not len(copies := np.delete(rows, firsts)):
        return
    finding = f"{table.place(copies[0])} repeats an earlier row in every column"
    keys = [name for name in names if name not in measures]
    # Where columns such as subject and session name each row, a repeat is no second observation.
    if keys and len(np.unique(label_rows(part, keys))) == len(firsts):
        raise MatchingError(
            f"{finding} ({len(copies)} such rows); delete the copies, or give --keep-summaries"
        )
    warnings.append(f"{finding}, and is fitted again ({len(copies)} such rows)")


def without_summaries(
    table: Table, measures: Sequence[str], terms: Floats, kept: Bools, warnings: list[str]
) -> Bools:
    """`kept` without the rows that hold the sum, mean, median, SD or SE of other rows.

    `terms` is (rows, 4): behavior and reinforcers. `measures` names the columns of numbers.
    """
    names = [n for n, c in table.cells.items() if n not in measures and len(c.levels) > 1][:12]
    columns = [table.cells[name] for name in names]
    words = [_summary_words(column, terms) for column in columns]
    is_worded = np.any([np.zeros_like(kept), *words], axis=0)
    is_summary = _find_summaries(columns, terms, is_worded)
    # A total of some of the columns could not be fitted anyway.
    is_summary |= is_worded & np.isnan(terms).any(axis=1)
    for name, column, worded in zip(names, columns, words, strict=True):
        _refuse_spreads(table, name, terms, kept & ~is_summary)
        doubtful = worded & kept & ~is_summary
        # One level among others, such as low, average and high, has as many rows as they have.
        sizes = np.bincount(column.codes)
        is_level = (sizes[column.codes] >= np.median(sizes[column.codes])) & ~_odd_labels(column)
        is_last = np.logical_and.accumulate((worded | is_summary)[::-1])[::-1]
        doubtful &= ~is_level | (is_last & (sizes[column.codes] == 1))
        if doubtful.any():
            row = doubtful.argmax()
            raise MatchingError(
                f"{table.place(row)} is labeled {column[row]!r}, but its numbers are not a summary "
                f"of other rows. Leave it out with {flag('where', f'{name}!={column[row]}')}, "
                "or, if that is a subject's or a condition's name, give --keep-summaries"
            )
    if (lost := is_summary & kept).any():
        rows = short_list(table.row_numbers[lost].tolist())
        warnings.append(f"left out as summaries of other rows (or --keep-summaries): row {rows}")
    return kept & ~is_summary
