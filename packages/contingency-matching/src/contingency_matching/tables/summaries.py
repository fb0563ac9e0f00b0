"""Rows that are no observations: headings, notes, and summaries, which their numbers give away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..result import some
from .cells import as_number, code, labels_of, numbers_in
from .column import Column, changes
from .selection import label_rows
from .table import FILE, Table, flag

HEADING = "heading"
# Such a label never drops a row. It raises a question where the numbers do not bear it out.
SUMMARY_WORD = re.compile(
    r"(.* )?((sub)?total|sum|mean|average|avg|median|all|overall|pooled|合計|平均)s?:?", re.I
)
# The chance, roughly, that an ordinary row would match as closely.
COINCIDENCE = 1e-3
MAX_PASSES = 12


def leave_out(table: Table, dropped: Bools, why: str, warnings: list[str]) -> Table:
    if not dropped.any():
        return table
    warnings.append(f"left out as {why}: row {some(table.row_numbers[dropped].tolist())}")
    return table.take(np.flatnonzero(~dropped))


def _lone_cells(table: Table) -> Ints:
    """The rows with nothing but their first cell."""
    rows = np.arange(len(table), dtype=np.int32) if len(table.cells) > 2 else np.arange(0)
    for column in list(table.cells.values())[:0:-1]:
        if column.stored.dtype.kind in "SO":
            stored = column.stored if len(rows) == len(table) else column.stored[rows]
            rows = rows[stored == (b"" if stored.dtype.kind == "S" else "")]
        else:
            rows = rows[np.isnan(column.stored[rows])]
    return rows


def without_notes(table: Table, warnings: list[str]) -> Table:
    """Leave out text alone on a row. Where it heads the rows below, it becomes their column."""
    lone = _lone_cells(table)
    if not 0 < len(lone) < len(table):
        return table
    first = next(iter(table.cells.values()))
    others = np.delete(np.arange(len(table)), lone)
    known = first.take(others)
    numbers = numbers_in(known)
    numbers = numbers[np.isfinite(numbers)]
    # A subject's name, or the next session's number, is a lost observation.
    low, high = (numbers.min() - len(lone), numbers.max() + len(lone)) if len(numbers) else (1, 0)
    stems = {re.sub(r"\d+", "0", cell) for cell in known.levels if as_number(cell) is None}
    is_note = np.zeros(len(table), dtype=bool)
    for row in lone.tolist():
        number = as_number(first[row])
        is_like_others = re.sub(r"\d+", "0", first[row]) in stems
        is_note[row] = not is_like_others if number is None else not low <= number <= high
    headings = np.flatnonzero(is_note[:-1] & ~is_note[1:])
    if len(headings) and headings[-1] > others[0] and HEADING not in table.cells:
        texts = np.array([table.title, *(first[row] for row in headings)], dtype=object)
        under = np.searchsorted(headings, np.arange(len(table)))
        table = table.with_column(HEADING, Column(texts[under]))
    return leave_out(table, is_note, "notes or headings", warnings)


def without_footer(table: Table, warnings: list[str]) -> Table:
    """Leave out the last rows of a table of trials if text begins them that no trial has."""
    n_kept = len(table)
    above = table.take(slice(max(0, n_kept - 2000), max(0, n_kept - 6)))
    while len(above) > 20 and n_kept > len(table) - 6:
        cells = [(name, column[n_kept - 1]) for name, column in table.cells.items()]
        label = next((cell for _, cell in cells if cell), "")
        seen = {name: set(map(code, above.cells[name].levels)) for name in table.cells}
        # A new subject's label is new too, but its choice and reward are not.
        n_new = sum(code(cell) not in seen[name] for name, cell in cells if len(seen[name]) <= 3)
        is_new = all(code(label) not in levels for levels in seen.values())
        if re.search(r"\d", label) or not is_new or n_new < 2:
            break
        n_kept -= 1
    return leave_out(table, np.arange(len(table)) >= n_kept, "totals or notes", warnings)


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


def _groupings(labels: Sequence[Ints], found: Bools) -> Iterator[Ints]:
    """Sets of rows that a summary may run over."""
    yield np.zeros(len(found), dtype=int)
    yield np.cumsum(changes(found) & ~found)
    for column in labels:
        if 2 * column.max() <= len(column) + 2:
            yield column
            # "P1 total" stands in the column that holds P1.
            filled = np.maximum.accumulate(np.where(found, 0, np.arange(len(found))))
            yield np.roll(column[filled], 1)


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


def _find_summaries(columns: Sequence[Column], terms: Floats, worded: Bools) -> Bools:
    labels = list(map(labels_of, columns))
    odd, numbered = worded.copy(), np.zeros(len(terms), dtype=bool)
    all_usual = np.ones(len(terms), dtype=bool)
    for column, own in zip(columns, labels, strict=True):
        odd |= _odd_labels(column)
        is_number = np.isfinite(numbers_in(column))
        numbered |= is_number
        all_usual &= is_number | (np.bincount(own)[own] > 1)
    # Indifference in a balanced design is the mean of the other conditions.
    balanced = (terms[:, ::2] == terms[:, 1::2]).all(axis=1)
    is_plain = all_usual & numbered & (terms % 1 == 0).all(axis=1)
    window, found = _half_units(terms), np.zeros(len(terms), dtype=bool)
    for _ in range(MAX_PASSES):
        before = found.sum()
        for way in (slice(None), slice(None, None, -1)):
            for groups in _groupings([own[way] for own in labels], found[way]):
                chances = _chance_of_match(terms[way], window[way], groups, found[way])
                as_sum, as_mean, as_spread = chances[:, way]
                found |= odd & (chances[:, way].min(axis=0) <= 1) & terms.any(axis=1)
                # The more rows there are, the more of them match by chance.
                limit = COINCIDENCE / max(1, len(terms) / 20)
                is_other = (as_spread < limit) | ((as_mean < limit) & ~balanced)
                found |= (as_sum < limit) | (is_other & ~is_plain)
                # One plain row may be a mean by chance, but not every row of a "subject".
                for own in labels if (is_mean := as_mean < 0.05).any() else ():
                    sizes = np.bincount(own)
                    found |= ((np.bincount(own, is_mean) == sizes) & (sizes > 2))[own]
        if found.sum() == before:
            break
        # A "subject" most of whose rows are means is the group's mean in all of them.
        for own in labels:
            odd |= (2 * np.bincount(own, found) > np.bincount(own))[own]
    for row in np.flatnonzero(odd & ~found)[:1000].tolist():
        # A range or an n may follow a summary.
        follows = row > 0 and found[row - 1] and (odd[row:].all() or not odd[row + 1])
        peers = [~odd & (own == own[row]) for own in labels]
        found[row] = follows or any(
            _is_statistic(terms[row], window[row], terms[own]) for own in [*peers, ~odd]
        )
    return found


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


def warn_of_copies(table: Table, terms: Floats, kept: Bools, warnings: list[str]) -> None:
    """Rows pasted twice narrow the intervals. Small counts may agree by chance."""
    rows = np.flatnonzero(kept & (terms.sum(axis=1) > 500))
    # One number stands for each row, as that sorts far faster than four.
    if len(np.unique((terms[rows] * np.sqrt([2, 3, 5, 7])).sum(axis=1))) == len(rows):
        return
    labels = label_rows(table.take(rows), [name for name in table.cells if name != FILE])
    if len(copies := np.delete(rows, np.unique(labels, return_index=True)[1])):
        warnings.append(
            f"{table.place(copies[0])} repeats an earlier row in every column, and is fitted "
            f"again ({len(copies)} such rows)"
        )


def without_summaries(
    table: Table, measures: Sequence[str], terms: Floats, kept: Bools, warnings: list[str]
) -> Bools:
    """`kept` without the rows that hold the sum, mean, median, SD or SE of other rows.

    `terms` is (rows, 4): behavior and reinforcers. `measures` names the columns of numbers.
    """
    names = [n for n, c in table.cells.items() if n not in measures and len(c.levels) > 1][:12]
    columns = [table.cells[name] for name in names]
    words = [column.mapped(lambda c: bool(SUMMARY_WORD.fullmatch(c)), bool) for column in columns]
    is_worded = np.any([np.zeros_like(kept), *words], axis=0)
    found = _find_summaries(columns, terms, is_worded)
    # A total of some of the columns could not be fitted anyway.
    found |= is_worded & np.isnan(terms).any(axis=1)
    for name, column, worded in zip(names, columns, words, strict=True):
        _refuse_spreads(table, name, terms, kept & ~found)
        doubtful = worded & kept & ~found
        # One level among others, such as low, average and high, has as many rows as they have.
        sizes = np.bincount(column.codes)
        is_level = (sizes[column.codes] >= np.median(sizes[column.codes])) & ~_odd_labels(column)
        is_last = np.logical_and.accumulate((worded | found)[::-1])[::-1]
        doubtful &= ~is_level | (is_last & (sizes[column.codes] == 1))
        if doubtful.any():
            row = doubtful.argmax()
            raise MatchingError(
                f"{table.place(row)} is labeled {column[row]!r}, but its numbers are not a summary "
                f"of other rows. Leave it out with {flag('where', f'{name}!={column[row]}')}, "
                "or fit every row with --keep-summaries"
            )
    if (lost := found & kept).any():
        rows = some(table.row_numbers[lost].tolist())
        warnings.append(f"left out as summaries of other rows (or --keep-summaries): row {rows}")
    return kept & ~found
