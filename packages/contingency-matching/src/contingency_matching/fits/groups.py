"""A table's fits, and group estimates that treat each subject as one observation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Interval
from ..law.line import Exclusion, MatchingFit, t_interval
from ..result import Block, Result, show, to_csv
from ..tables.selection import prefix, title

EXCLUSIONS_SHOWN = 20


@dataclass(frozen=True)
class GroupFit(Result):
    """`measure` is "total", "unreinforced" or "time"."""

    group: dict[str, str]
    measure: str
    fit: MatchingFit

    def to_dict(self) -> dict[str, Any]:
        return {"group": self.group, "measure": self.measure, **self.fit.to_dict()}


@dataclass(frozen=True)
class GroupMean(Result):
    """The mean of `n` subjects' own estimates, with t intervals on n - 1 degrees of freedom."""

    group: dict[str, str]
    measure: str
    over: str
    n: int
    sensitivity: float
    sensitivity_se: float
    sensitivity_ci: Interval
    log10_bias: float
    log10_bias_se: float
    log10_bias_ci: Interval


def _mean(values: Sequence[Any]) -> tuple[float, float, Interval]:
    mean, se = float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))
    return mean, se, t_interval(mean, se, len(values) - 1)


def group_means(fits: Sequence[GroupFit], unit: str | None) -> tuple[GroupMean, ...]:
    """Average over `unit`, separately for each measure and each value of the other columns."""
    sets: dict[tuple[Any, ...], list[MatchingFit]] = {}
    for one in fits:
        if one.fit.sensitivity is not None:
            rest = tuple(item for item in one.group.items() if item[0] != unit)
            sets.setdefault((rest, one.measure), []).append(one.fit)
    means = []
    for (rest, measure), own in sets.items():
        if unit and len(own) > 1:
            slope, bias = _mean([f.sensitivity for f in own]), _mean([f.log10_bias for f in own])
            means.append(GroupMean(dict(rest), measure, unit, len(own), *slope, *bias))
    return tuple(means)


@dataclass(frozen=True)
class TableFit(Result):
    """`notes` say how the table was read."""

    fits: tuple[GroupFit, ...]
    means: tuple[GroupMean, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def panels(self) -> Iterator[tuple[str, Mapping[str, MatchingFit]]]:
        by_title: dict[str, dict[str, MatchingFit]] = {}
        for one in self.fits:
            by_title.setdefault(title(one.group), {})[one.measure] = one.fit
        return iter(by_title.items())

    def records(self) -> list[dict[str, Any]]:
        """Flat rows for a data frame: every fit, then every group mean."""
        rows = [one.to_dict() for one in self.fits]
        for row, one in zip(rows, self.fits, strict=True):
            row["excluded"] = "; ".join(map(str, one.fit.excluded))
        for mean in self.means:
            rows.append(row := mean.to_dict())
            row["group"][row.pop("over")] = "(mean)"
        return list(map(flat, rows))

    def to_csv(self) -> str:
        return to_csv(self.records())

    def _table(self) -> list[list[str]]:
        names = list(self.fits[0].group)
        robust = any(one.fit.sensitivity_robust_ci for one in self.fits)
        intervals = ["robust 95% CI", "least squares"] if robust else ["95% CI"]
        bias = f"log10 b [{intervals[0]}]"
        table = [[*names, "measure", "n", "sensitivity", *intervals, bias, "R^2", "verdict"]]
        for one in self.fits:
            fit = one.fit
            cells = [show(fit.sensitivity), *[_ends(fit.sensitivity_robust_ci)] * robust]
            cells += [_ends(fit.sensitivity_ci), show(fit.log10_bias, fit.leading_bias_ci)]
            verdict = "no line" if fit.sensitivity is None else fit.verdict or ""
            table.append(
                [*one.group.values(), one.measure, str(fit.n), *cells, show(fit.r_squared), verdict]
            )
        return table

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.notes, "", self._table()]
        if self.means:
            first = self.means[0]
            table = [[*first.group, "measure", "n", "sensitivity [95% CI]", "log10 b [95% CI]"]]
            for mean in self.means:
                slope = show(mean.sensitivity, mean.sensitivity_ci)
                bias = show(mean.log10_bias, mean.log10_bias_ci)
                table.append([*mean.group.values(), mean.measure, str(mean.n), slope, bias])
            blocks += ["", f"Mean over {first.over}, each counted once:", table]
        return blocks + list(self._exclusions())

    def _exclusions(self) -> Iterator[str]:
        """One line for each point, however many measures lose it."""
        lost: dict[str, dict[int, dict[str, Exclusion]]] = {}
        for one in self.fits:
            for point in one.fit.excluded:
                by_index = lost.setdefault(prefix(one.group), {})
                by_index.setdefault(point.index, {})[one.measure] = point
        yield from ("", "Excluded:") if lost else ()
        for group, points in lost.items():
            for index in sorted(points)[:EXCLUSIONS_SHOWN]:
                measures = points[index]
                # What the total fit cannot use, the unreinforced fit cannot use either.
                told = [
                    p for m, p in measures.items() if m != "unreinforced" or "total" not in measures
                ]
                faults = dict.fromkeys(fault for p in told for fault in p.reason.split(", "))
                yield f"  {group}{told[0].label}: {', '.join(faults)} ({', '.join(measures)})"
            if len(points) > EXCLUSIONS_SHOWN:
                yield f"  {group}{len(points) - EXCLUSIONS_SHOWN} more, named in --json and --csv"


def _ends(interval: Interval | None) -> str:
    return f"[{show(interval[0])}, {show(interval[1])}]" if interval else "-"


def flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record with its group in columns of its own, and two columns for each interval."""
    row = {f"group_{k}" if k in record else k: v for k, v in record.get("group", {}).items()}
    for name, value in record.items():
        if name.endswith("_ci"):
            row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
        elif name != "group":
            row[name] = value
    return row
