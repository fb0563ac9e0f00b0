"""The difference between two levels, with a t interval over items or participants."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import chain
from statistics import fmean
from typing import Any

from ..errors import LlmError
from .measures import PROBABILITIES, PROXY_FOR

_NEAR_BOUND = 0.01
_ROUNDING = 1e-12

Row = Mapping[str, Any]
Units = dict[str, float]


@dataclass(frozen=True)
class Contrast:
    """The difference in a measure between two levels, from `Results.contrast`.

    Attributes:
        measure: The column that was averaged.
        levels: The levels that were compared.
        means: Each level's mean.
        against: The value that was subtracted in place of a second level, or None.
        difference: The first level's mean minus the second's, or minus `against`.
        ci_low: The low end of the 95% interval, or None if there is no interval.
        ci_high: Its high end.
        p_value: The two-sided p value of the t test, or None if there is no interval.
        detected: Whether p is below 0.05. Two levels at the same ceiling or floor never are.
        ceiling: Whether a mean probability is within 0.01 of 0 or 1.
        ci_by: The column that names the units of the interval.
        n_units: The number of those units at each level.
        n_missed: The number of missed trials, which were left out.
        proxy_for: "reaction time" for the measures that stand in for it, and otherwise None.
        reason: Why there is no interval.
    """

    measure: str
    levels: tuple[Any, ...]
    means: tuple[float, ...]
    against: float | None
    difference: float
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    detected: bool
    ceiling: bool
    ci_by: str
    n_units: tuple[int, ...]
    n_missed: int
    proxy_for: str | None
    reason: str | None

    def to_dict(self) -> dict[str, Any]:
        """The contrast as JSON."""
        return asdict(self)

    def __str__(self) -> str:
        means = " - ".join(f"{m:.3f}" for m in (*self.means, self.against) if m is not None)
        interval = self.reason or f"95% interval {self.ci_low:.3f} to {self.ci_high:.3f}"
        flag = "; at a ceiling or floor" if self.ceiling else ""
        return f"{self.measure}: {means} = {self.difference:.3f} ({interval}){flag}"


def _level(cell: Any) -> Any:
    # A level read from a CSV file is text, where the caller may well write a number.
    return cell if isinstance(cell, int | float) else _number_or_text(str(cell))


@lru_cache(maxsize=1024)
def _number_or_text(text: str) -> float | str:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return {"true": True, "false": False}.get(text.lower(), text)


def _having(rows: Sequence[Row], column: str, levels: Iterable[Any]) -> Sequence[Row]:
    wanted = set(map(_level, levels))
    return [row for row in rows if _level(row.get(column)) in wanted]


def _levels_in(rows: Sequence[Row], column: str) -> list[Any]:
    by_name = {str(row[column]): row[column] for row in rows if row.get(column) is not None}
    return [by_name[name] for name in sorted(by_name)]


def contrast(
    rows: Sequence[Row],
    measure: str,
    by: str | None,
    levels: Sequence[Any] | None,
    against: float | None,
    where: Mapping[str, Any] | None,
    ci_by: str,
) -> Contrast:
    """`Results.contrast`, on its rows."""
    for name in (measure, by, ci_by, *(where or {})):
        if name is not None and not any(name in row for row in rows):
            columns = dict.fromkeys(chain.from_iterable(rows))
            raise LlmError(f"there is no column {name!r}; there are {', '.join(columns)}")
    for name, wanted in (where or {}).items():
        allowed = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        rows = _having(rows, name, allowed)
    if levels is None:
        levels = _levels_in(rows, by) if by else [None]
    levels = [levels] if isinstance(levels, str) else levels
    if len(levels) != (2 if against is None else 1):
        raise LlmError(f"choose two levels, or one and `against`; {by or 'the run'} has {levels}")

    groups = [_having(rows, by, [level]) if by else rows for level in levels]
    units = [_unit_means(group, measure, ci_by) for group in groups]
    for level, means_by_unit in zip(levels, units, strict=True):
        if len(means_by_unit) < 2:
            whose = f"level {level!r}" if by else "the run"
            raise LlmError(
                f"an interval needs two {ci_by}s or more; {whose} has {len(means_by_unit)}"
            )
    means = tuple(fmean(each.values()) for each in units)
    difference = means[0] - (means[1] if against is None else against)
    low, high, p_value = _t_interval(difference, units)
    near = [
        round(mean) if min(mean, 1 - mean) < _NEAR_BOUND and measure in PROBABILITIES else None
        for mean in means
    ]
    # Two levels on the same bound differ by millionths, however steadily.
    on_one_bound = len(near) == 2 and near[0] is not None and near[0] == near[1]
    return Contrast(
        measure=measure,
        levels=tuple(levels),
        means=means,
        against=against,
        difference=difference,
        ci_low=low,
        ci_high=high,
        p_value=p_value,
        detected=p_value is not None and p_value < 0.05 and not on_one_bound,
        ceiling=any(bound is not None for bound in near),
        ci_by=ci_by,
        n_units=tuple(map(len, units)),
        n_missed=sum(bool(row.get("miss")) for group in groups for row in group),
        proxy_for=PROXY_FOR.get(measure),
        reason=f"no interval: every {ci_by} gives the same value" if p_value is None else None,
    )


def _unit_means(rows: Sequence[Row], measure: str, ci_by: str) -> Units:
    values = defaultdict(list)
    for row in rows:
        if row.get("miss"):
            continue
        try:
            value = float(row[measure])
        except (KeyError, TypeError, ValueError):
            value = math.nan
        if not math.isfinite(value):
            raise LlmError(
                f"{measure} is {row.get(measure)!r} on item {row.get('item')!r}. It may need an "
                "answer, an `option` of that trial, a scored subject or raw=True; or filter with "
                "`where`"
            )
        values[str(row.get(ci_by))].append(value)
    return {unit: fmean(each) for unit, each in values.items()}


def _t_interval(difference: float, units: list[Units]) -> tuple[float | None, ...]:
    """Paired t where the levels share all units, Welch's where they share none.

    The percentile bootstrap covers only about 88% with 8 units.
    """
    from scipy.special import stdtr, stdtrit

    influence: Units = defaultdict(float)
    variances = []
    for sign, level in zip((1, -1), units, strict=False):
        mean, scale = fmean(level.values()), math.sqrt(len(level) * (len(level) - 1))
        for unit, value in level.items():
            influence[unit] += sign * (value - mean) / scale
        variances.append(sum((value - mean) ** 2 for value in level.values()) / scale**2)
    error = math.sqrt(sum(value**2 for value in influence.values()))
    if error < _ROUNDING:
        return None, None, None
    df: float = min(map(len, units)) - 1
    if len(influence) == sum(map(len, units)):
        df = error**4 / sum(v**2 / (len(u) - 1) for v, u in zip(variances, units, strict=True))
    margin = float(stdtrit(df, 0.975)) * error
    return difference - margin, difference + margin, 2 * float(stdtr(df, -abs(difference) / error))
