"""A table's fits, and group estimates that treat each subject as one observation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Interval
from ..law.discriminability import HEADER, Discriminability
from ..law.line import Exclusion, MatchingFit, Term, t_interval
from ..result import Block, Result, plain, short_list, show, to_csv
from ..tables.selection import prefix, title
from ..tables.table import caseless
from .chance import Chance
from .compare import Comparison

EXCLUSIONS_SHOWN = 20
OPTIONAL_PARTS = ("chance", "discriminability")


@dataclass(frozen=True)
class GroupFit(Result):
    """One subject's line for one measure.

    Attributes:
        group: The values that pick out its rows, such as `{"bird": "P1"}`.
        measure: "total", "unreinforced" or "time".
        fit: The line.
        chance: The slope to expect if choice ignored reward. It needs a table of trials.
        discriminability: That model's fit to the same points, if it was asked for.
    """

    group: dict[str, str]
    measure: str
    fit: MatchingFit
    chance: Chance | None = None
    discriminability: Discriminability | None = None

    @property
    def verdict(self) -> str | None:
        """The line's own verdict, or "within chance" if `chance` has a p value above 0.05."""
        if self.chance and self.fit.verdict and self.chance.p_value > 0.05:
            return "within chance"
        return self.fit.verdict

    def to_dict(self) -> dict[str, Any]:
        extras = {"chance": self.chance, "discriminability": self.discriminability}
        fit = self.fit.to_dict() | {"verdict": self.verdict} | plain(extras)
        return {"group": self.group, "measure": self.measure, **fit}


@dataclass(frozen=True)
class GroupMean(Result):
    """The mean of the subjects' own estimates. Slopes from two points count only if most are such.

    Attributes:
        group: The values that these subjects share.
        measure: "total", "unreinforced" or "time".
        over: The column that it runs over: the subject's, or else the last of `by`.
        n: The subjects.
        sensitivity: The mean slope.
        sensitivity_se: Its standard error.
        sensitivity_ci: Its 95% t interval, on n - 1 degrees of freedom.
        log10_bias: The mean intercept.
        log10_bias_se: Its standard error.
        log10_bias_ci: Its 95% t interval.
        terms: The same for each other ratio of a concatenated fit.
    """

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
    terms: Mapping[str, Term] = field(default_factory=dict)


def mean_with_interval(values: Sequence[Any]) -> tuple[float, float, Interval]:
    mean, se = float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))
    return mean, se, t_interval(mean, se, len(values) - 1)


def group_means(
    fits: Sequence[GroupFit], unit: str | None, warnings: list[str]
) -> tuple[GroupMean, ...]:
    """Average over `unit`, separately for each measure and each value of the other columns."""
    if unit is None:
        return ()
    sets: dict[tuple[str, ...], list[GroupFit]] = {}
    for one in fits:
        if one.fit.sensitivity is not None:
            rest = (caseless(value) for name, value in one.group.items() if name != unit)
            sets.setdefault((one.measure, *rest), []).append(one)
    means = []
    for members in sets.values():
        group = {name: value for name, value in members[0].group.items() if name != unit}
        measure, own = members[0].measure, [one.fit for one in members]
        # A line through two points has no error of its own, and can be wild.
        exact = [title(one.group) for one in members if one.fit.sensitivity_ci is None]
        if exact and len(own) > 1:
            is_left_out = len(own) - len(exact) > len(exact)
            own = [fit for fit in own if fit.sensitivity_ci or not is_left_out]
            warnings.append(
                f"the {measure} mean {'leaves out' if is_left_out else 'includes'} slopes from "
                f"only two points, or with no error estimate: {short_list(exact)}"
            )
        if len(own) > 1:
            slope = mean_with_interval([fit.sensitivity for fit in own])
            bias = mean_with_interval([fit.log10_bias for fit in own])
            terms = {
                name: Term(*mean_with_interval([fit.terms[name].sensitivity for fit in own]))
                for name in own[0].terms
            }
            means.append(GroupMean(group, measure, unit, len(own), *slope, *bias, terms))
    return tuple(means)


@dataclass(frozen=True)
class TableFit(Result):
    """What `fit` prints. Its `--json` has these fields.

    Attributes:
        fits: A line for each subject and measure.
        means: The mean of the subjects' estimates.
        notes: How the table was read.
        warnings: What to look at.
        comparisons: The differences between the levels of the compared column.
    """

    fits: tuple[GroupFit, ...]
    means: tuple[GroupMean, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    comparisons: tuple[Comparison, ...] = ()

    def panels(self) -> Iterator[tuple[str, Mapping[str, GroupFit]]]:
        """Arrange the fits for a figure.

        Returns:
            Each subject's title, and its fits by measure.
        """
        by_title: dict[str, dict[str, GroupFit]] = {}
        for one in self.fits:
            by_title.setdefault(title(one.group), {})[one.measure] = one
        return iter(by_title.items())

    def records(self) -> list[dict[str, Any]]:
        """Flatten the result for a data frame.

        Returns:
            A row for every fit, then for every group mean, then for every comparison.
        """
        rows = [one.to_dict() for one in self.fits]
        for row, one in zip(rows, self.fits, strict=True):
            row["excluded"] = "; ".join(map(str, one.fit.excluded))
        for mean in self.means:
            rows.append(row := mean.to_dict())
            row["group"][row.pop("over")] = "(mean)"
        for comparison in self.comparisons:
            rows.append(row := comparison.to_dict())
            row["n_first"], row["n_second"] = row.pop("n")
        return list(map(flat, rows))

    def to_csv(self) -> str:
        """Convert to CSV.

        Returns:
            The `records`, with the notes in a last column, `read_as`.
        """
        return to_csv(self.records(), self.notes)

    def _table(self) -> list[list[str]]:
        names = list(self.fits[0].group)
        robust = any(one.fit.sensitivity_robust_ci for one in self.fits)
        intervals = ["robust 95% CI", "least squares"] if robust else ["95% CI"]
        bias = f"log10 b [{intervals[0]}]"
        terms = list(dict.fromkeys(name for one in self.fits for name in one.fit.terms))
        has_chance = any(one.chance for one in self.fits)
        header = [*names, "measure", "n", "sensitivity", *intervals]
        header += [f"{name} [95% CI]" for name in terms]
        if has_chance:
            header += ["chance", "p"]
        table = [[*header, bias, "R^2", "verdict"]]
        for one in self.fits:
            fit = one.fit
            row = [*one.group.values(), one.measure, str(fit.n), show(fit.sensitivity)]
            if robust:
                row.append(_ends(fit.sensitivity_robust_ci))
            row.append(_ends(fit.sensitivity_ci))
            row += [_term(fit.terms.get(name)) for name in terms]
            if has_chance:
                chance = one.chance
                row += [show(chance.level), _p(chance.p_value)] if chance else ["-", "-"]
            row += [show(fit.log10_bias, fit.leading_bias_ci), show(fit.r_squared)]
            table.append([*row, "no line" if fit.sensitivity is None else one.verdict or ""])
        return table

    def _means(self) -> list[Block]:
        first = self.means[0]
        terms = [f"{name} [95% CI]" for name in first.terms]
        table = [[*first.group, "measure", "n", "sensitivity [95% CI]", *terms, "log10 b [95% CI]"]]
        for mean in self.means:
            row = [*mean.group.values(), mean.measure, str(mean.n)]
            row += [show(mean.sensitivity, mean.sensitivity_ci), *map(_term, mean.terms.values())]
            table.append([*row, show(mean.log10_bias, mean.log10_bias_ci)])
        return ["", f"Mean over {first.over}, each counted once:", table]

    def _comparisons(self) -> list[Block]:
        is_adjusted = any(one.p_holm != one.p_value for one in self.comparisons)
        header = ["measure", "parameter", "levels", "difference [95% CI]", "test", "n", "df", "p"]
        table = [[*self.comparisons[0].group, *header, "Holm p"]]
        for one in self.comparisons:
            row = [*one.group.values(), one.measure, one.parameter.replace("_bias", " b")]
            row += [f"{one.second} - {one.first}", show(one.difference, one.difference_ci)]
            row += [one.test, f"{one.n[1]}, {one.n[0]}", show(one.df, digits=1), _p(one.p_value)]
            table.append([*row, _p(one.p_holm)])
        return ["", "Differences:", table if is_adjusted else [row[:-1] for row in table]]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.notes, "", self._table()]
        if self.means:
            blocks += self._means()
        if self.comparisons:
            blocks += self._comparisons()
        if rows := [
            [*one.group.values(), one.measure, *one.discriminability.cells()]
            for one in self.fits
            if one.discriminability
        ]:
            header = [*self.fits[0].group, "measure", *HEADER]
            blocks += ["", "Contingency discriminability:", [header, *rows]]
        return blocks + list(self._exclusions())

    def _exclusions(self) -> Iterator[str]:
        """One line for each point, however many measures lose it."""
        lost: dict[str, dict[int, dict[str, Exclusion]]] = {}
        for one in self.fits:
            for point in one.fit.excluded:
                by_index = lost.setdefault(prefix(one.group), {})
                by_index.setdefault(point.index, {})[one.measure] = point
        if lost:
            yield from ("", "Excluded:")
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


def _term(term: Term | None) -> str:
    return show(term.sensitivity, term.sensitivity_ci) if term else "-"


def _p(p_value: float | None) -> str:
    return "<0.001" if p_value is not None and p_value < 0.001 else show(p_value)


def flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record with a column for each of its group's values, inner parts and interval ends."""
    row = {f"group_{k}" if k in record else k: v for k, v in record.get("group", {}).items()}
    for name, value in record.items():
        if name.endswith(("_ci", "interval")):
            row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
        elif isinstance(value, Mapping) and name != "group":
            stem = "" if name == "terms" else f"{name}_"
            row |= flat({f"{stem}{part}": item for part, item in value.items()})
        elif name != "group" and (value is not None or name not in OPTIONAL_PARTS):
            row[name] = value
    return row
