"""Whether an unused column splits the points into different lines, as a subject's would."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...errors import MatchingError
from ...law.line import LN_10
from ...result import short_list
from ...tables.cells import labels_of, numbers_in
from ...tables.column import SAMPLE_ROWS, Column, changes, renumber
from ...tables.dates import date_readings
from ...tables.names import neighboring_pairs
from ...tables.selection import combined, n_distinct, split
from ...tables.table import FILE, Table, flag
from ..points import Points
from .evidence import (
    ALPHA,
    MIN_SHARE_EXPLAINED,
    Residuals,
    ask,
    centered,
    log_ratios,
    matters,
    off_lines,
)

# A column that fixes this much of the reinforcer ratio names conditions, not separate lines.
CONDITION_SHARE = 0.5
# Unless the log10 ratio still varies with this SD within its values, and by more than luck.
DESIGNED_SD = 0.2
# One line misreports several that typically lie this far from it, in log10 units. Two lines do if
# their slopes differ by about 0.12, or their log10 biases by 0.08.
FAR_APART = 0.04
# A subject has about this many conditions at most, and so few points can prove little.
MAX_CONDITIONS = 12
# Of more sessions of trials than this some always differ, so they must explain more of the scatter.
MANY_SESSIONS, MANY_SESSIONS_SHARE = 16, 0.35


def _lie_far_apart(pooled: Residuals, own: Residuals) -> bool:
    """Whether the points' own lines are ones that a paper would report as different."""
    # Lines through two points each take up all the scatter.
    limit = FAR_APART if own[1] > 0 else 1.5 * FAR_APART
    return bool(np.mean((pooled[0] - own[0]) ** 2) > limit**2)


def _repeat_conditions(x: Floats, groups: Ints, parts: Ints) -> bool:
    """Whether each part has a few points, over the same range of reinforcer ratios."""
    sizes = np.bincount(parts)
    if not 2 <= np.median(sizes) <= MAX_CONDITIONS:
        return False
    ranks = np.empty(len(x))
    ranks[np.lexsort((x, parts))] = np.arange(len(x))
    ranks -= (np.cumsum(sizes) - sizes)[parts]
    places = (ranks / np.maximum(sizes[parts] - 1, 1) * (np.median(sizes) - 1)).round().astype(int)
    conditions = combined(groups, places)
    df = len(x) - n_distinct(conditions)
    return bool(np.sum(centered(x, conditions) ** 2) < 0.1 * df * centered(x, groups).var())


@dataclass(frozen=True, eq=False)
class _Parts:
    """Log ratios, labeled by group and by a column's level. A part is one group's level.

    `spans_conditions` says that a part has most of its group's range of `x`, `is_designed` that
    the levels do not fall on the rows by chance, and `is_whole` that no row of counts is left out.
    """

    x: Floats
    y: Floats
    groups: Ints
    levels: Ints
    spans_conditions: bool
    is_designed: bool
    is_whole: bool

    @cached_property
    def labels(self) -> Ints:
        return combined(self.groups, self.levels)

    @cached_property
    def pooled(self) -> Residuals:
        return off_lines(self.x, self.y, self.groups, self.groups)

    @cached_property
    def apart(self) -> Residuals:
        return off_lines(self.x, self.y, self.labels, self.labels)

    @property
    def in_blocks(self) -> bool:
        """Whether the parts are listed one after another, with a few points each."""
        sizes = np.bincount(self.labels)
        return bool(changes(self.labels).sum() == len(sizes) and sizes.min() >= 3)

    def differ(self, min_share: float = MIN_SHARE_EXPLAINED) -> bool:
        """Whether a test shows that the parts have their own biases, or their own lines."""
        is_even = self.in_blocks and np.ptp(np.bincount(self.labels)) <= 1
        alpha = 5 * ALPHA if is_even else ALPHA
        parallel = off_lines(self.x, self.y, self.groups, self.labels)
        return any(matters(self.pooled, own, alpha, min_share) for own in (parallel, self.apart))

    def may_be_subjects(self) -> bool:
        """Laid out as subjects are, it is enough that lines differ, whatever the scatter."""
        if not _lie_far_apart(self.pooled, self.apart):
            return False
        is_short = self.is_whole and np.bincount(self.labels).max() <= MAX_CONDITIONS
        is_listed = self.in_blocks and is_short
        if self.is_designed and (is_listed or _repeat_conditions(self.x, self.groups, self.labels)):
            return True
        return self.differ(min_share=0)

    def share_an_effect(self) -> bool:
        """Whether the levels move every group's line alike, as a drug might."""
        misses, df = self.pooled
        left = off_lines(centered(self.x, self.groups), misses, self.levels, self.levels)[0]
        common = left, df - 2 * (n_distinct(self.levels) - 1)
        is_crossed = self.is_designed and _repeat_conditions(self.x, self.groups, self.labels)
        alpha = 10 * ALPHA if is_crossed else ALPHA
        return _lie_far_apart(self.pooled, common) and matters(self.pooled, common, alpha, 0)


@dataclass(frozen=True, eq=False)
class Lines:
    """Every group's points, which can be summed again for each value of a column.

    Attributes:
        points: Those of all groups, end to end.
        groups: A label for each row of the table.
        sums: Gives the (points, 4) terms of any points.
        per_trial: Whether the rows are trials.
        lacks_subject: Whether no column is known to name the subject.
        last: How many rows from the end of each sum count, if not all.
    """

    points: Points
    groups: Ints
    sums: Callable[[Points], Floats]
    per_trial: bool
    lacks_subject: bool
    last: int | None = None

    def _cells(self, levels: Ints) -> tuple[Floats, Ints, bool]:
        """The terms of each level within each point, a row of each, and whether that is by design.

        A label that falls on a point's rows by chance cuts it into uneven parts.
        """
        points = self.points
        if len(points.sizes) == len(points.rows):
            return self.sums(points), points.rows, True
        # Trials are summed a run at a time, as there may be millions.
        is_start = changes(levels[points.rows]) | (not self.per_trial)
        is_start[points.starts] = True
        starts = np.flatnonzero(is_start)
        pieces = Points(points.table, points.rows, np.diff(starts, append=len(points.rows)))
        terms, heads = np.nan_to_num(self.sums(pieces)), points.rows[starts]
        cells = combined(np.searchsorted(points.starts, starts, side="right"), levels[heads])
        sizes = np.bincount(cells, pieces.sizes)
        is_designed = len(sizes) == len(points.sizes) or sizes.std() < 0.15 * sizes.mean()
        if self.last:  # Sessions before the steady state would hide a split.
            late = np.sort(np.concatenate([own[-self.last :] for own in split(cells)]))
            terms, heads, cells = terms[late], heads[late], cells[late]
        if not (is_designed or self.per_trial):
            return terms, heads, False
        # A condition's sessions miss the line alike, so together they are one piece of evidence.
        sums = np.column_stack([np.bincount(cells, term) for term in terms.T]).astype(float)
        return sums, heads[np.unique(cells, return_index=True)[1]], bool(is_designed)

    def _parts(self, levels: Ints) -> _Parts | None:
        """The points of each level, or None if they could not have lines of their own."""
        if not 1 < n_distinct(levels[self.points.rows]) <= 0.65 * len(self.points.rows):
            return None
        terms, rows, is_designed = self._cells(levels)
        x, y = log_ratios(terms)
        usable = np.isfinite(x + y)
        parts = combined(self.groups[rows], levels[rows])
        # One odd point with a remark beside it is no line.
        several = usable & (np.bincount(parts, usable)[parts] > 1)
        if usable.sum() < 4 or several.sum() < 0.7 * usable.sum():
            return None
        x, y, terms, rows = x[several], y[several], terms[several], rows[several]
        groups, own = renumber(self.groups[rows])[1], renumber(levels[rows])[1]
        within = centered(x, combined(groups, own)).var()
        spans_conditions = within >= (1 - CONDITION_SHARE) * centered(x, groups).var()
        by_luck = (1 / terms[:, 2:]).sum(axis=1).mean() / LN_10**2
        # On trials the choices themselves move the ratio within a condition.
        if not spans_conditions and (self.per_trial or within < max(DESIGNED_SD**2, 4 * by_luck)):
            return None
        is_whole = not self.per_trial and several.sum() == usable.sum()
        return _Parts(x, y, groups, own, bool(spans_conditions), is_designed, bool(is_whole))

    def split_by(self, levels: Ints) -> bool:
        """Whether, within the groups, the points of each level lie on a line of their own."""
        parts = self._parts(levels)
        if parts is None:
            return False
        if parts.differ():
            return True
        if not parts.spans_conditions:
            return False
        return parts.may_be_subjects() if self.lacks_subject else parts.share_an_effect()

    def may_name_conditions(self, levels: Ints) -> bool:
        """Whether the levels go with different reinforcer ratios."""
        parts = self._parts(levels)
        if parts is None:
            return False
        within, total = (centered(parts.x, by).var() for by in (parts.labels, parts.groups))
        return bool(within < (1 - CONDITION_SHARE / 2) * total)

    def split_by_sessions(self, levels: Ints) -> bool:
        """The same for levels that are called sessions, which need not be just alike."""
        parts = self._parts(levels)
        if parts is None:
            return False
        are_many = self.per_trial and n_distinct(parts.levels) > MANY_SESSIONS
        return parts.differ(MANY_SESSIONS_SHARE if are_many else MIN_SHARE_EXPLAINED)


def _ask_about_split(table: Table, name: str, lines: Lines, *others: str) -> MatchingError:
    column = table.cells[name]
    values = short_list(filter(None, column.take(lines.points.rows).levels), 4)
    options = []
    if lines.may_name_conditions(labels_of(column)):
        options.append(f"{flag('condition', name)} (a point for each)")
    options += [
        f"{flag('subject', name)} (a fit for each, and their mean)"
        if lines.lacks_subject
        else f"{flag('by', name)} (a fit for each)",
        f"{flag('compare', name)} (and their differences)",
        *(
            f"{flag('term', 'NAME', *pair)} (the concatenated law)"
            for pair in neighboring_pairs(list(table.cells))
            if name in pair
        ),
        *others,
        f"{flag('ignore', name)} (one line for all)",
    ]
    return ask(table, f"the rows of each {name} ({values}) have their own line", options)


def _filled_down(levels: Ints) -> Ints:
    """Merged cells leave a label on only the first of its rows."""
    labeled = np.flatnonzero(levels)
    if not levels[0] or n_distinct(levels[labeled]) < len(labeled):
        return levels
    return np.repeat(levels[labeled], np.diff(labeled, append=len(levels)))


def _label_parts(column: Column) -> Iterator[Column]:
    """The P1 and the day3 of labels such as P1_day3, or of file names."""
    if len(column) > SAMPLE_ROWS or np.isfinite(numbers_in(column)).any() or date_readings(column):
        return
    words = [re.findall(r"[^\W_]+", cell) for cell in column.levels]
    if len(set(map(len, words))) == 1 and len(words[0]) > 1:
        for part in zip(*words, strict=True):
            if 1 < len(set(part)) < len(part):
                yield Column(part).take(column.codes)


def _is_part_of_the_task(column: Column) -> bool:
    """What changes unpredictably from trial to trial is no subject."""
    head = column.take(slice(SAMPLE_ROWS))
    sample, period = head.codes, len(head.levels)
    takes_turns = period < len(sample) and np.mean(sample[period:] == sample[:-period]) > 0.95
    return 10 * column.n_runs > len(column) and not takes_turns


def check_splits(table: Table, names: Sequence[str], lines: Lines) -> None:
    """For unused columns."""
    if lines.per_trial:
        names = [name for name in names if not table.cells[name].is_continuous]
        names = [name for name in names if not _is_part_of_the_task(table.cells[name])]
    # The finest comes first, so that the animal is named before its sex or its room.
    for name in sorted(names, key=lambda name: -len(table.cells[name].levels)):
        column = table.cells[name]
        levels = labels_of(column)
        if lines.split_by(levels) or (not levels.all() and lines.split_by(_filled_down(levels))):
            raise _ask_about_split(table, name, lines)
        if not (lines.lacks_subject and (name == FILE or column.is_continuous)):
            continue
        for part in _label_parts(column):
            if lines.split_by(labels_of(part)):
                finding = (
                    f"part of {name} ({short_list(part.levels, 4)}) marks rows with their own line"
                )
                raise ask(table, finding, ["that part a column of its own", flag("ignore", name)])


def check_sessions(table: Table, names: Sequence[str], lines: Lines) -> None:
    """For columns that only their names make sessions."""
    for name in names:
        column = table.cells[name]
        if lines.per_trial and column.is_continuous:
            continue
        if lines.split_by_sessions(labels_of(column)):
            raise _ask_about_split(
                table, name, lines, f"{flag('session', name)} (they are sessions)"
            )


def warn_of_splits(table: Table, names: Sequence[str], lines: Lines, warnings: list[str]) -> None:
    """For columns whose values the user listed in a filter, and so may mean to pool."""
    warnings += [
        f"the rows of every {name} are fitted as one line, but may have their own; "
        f"give {flag('subject' if lines.lacks_subject else 'by', name)} for a fit to each, "
        f"or {flag('ignore', name)}"
        for name in names
        if lines.split_by(labels_of(table.cells[name]))
    ]
