"""Differences between groups or conditions, paired by subject where they can be."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from ..arrays import Floats, Interval
from ..law.line import MatchingFit, t_interval
from ..result import Result
from ..tables.table import caseless

PARAMETERS = ("sensitivity", "log10_bias")


@dataclass(frozen=True)
class Comparison(Result):
    """One parameter at the level `second` minus the same at `first`.

    Attributes:
        group: The values of the other columns that were fitted apart.
        measure: "total", "unreinforced" or "time".
        parameter: "sensitivity" or "log10_bias".
        first: A value of the compared column.
        second: Another.
        test: "paired t" or "Welch t" on subjects' own estimates, or "regression" on the points
            where each level has a single line.
        n: The subjects, or for a regression the points, at each level.
        difference: The second level's value minus the first's.
        difference_ci: Its 95% interval.
        t: The test statistic.
        df: Its degrees of freedom.
        p_value: Two-sided.
        p_holm: The p value, adjusted for the other pairs of levels.
        reason: Why anything is None.
    """

    group: dict[str, str]
    measure: str
    parameter: str
    first: str
    second: str
    test: str
    n: tuple[int, int]
    difference: float | None = None
    difference_ci: Interval | None = None
    t: float | None = None
    df: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    reason: str | None = None


def _tested(blank: Comparison, difference: float, variance: float, df: float) -> Comparison:
    if not variance > 1e-24:
        return replace(blank, difference=difference, reason="no test: there is no scatter")
    se = math.sqrt(variance)
    t = difference / se
    interval, p_value = t_interval(difference, se, df), 2 * float(stdtr(df, -abs(t)))
    return replace(
        blank, difference=difference, difference_ci=interval, t=t, df=df, p_value=p_value
    )


def _welch(blank: Comparison, difference: float, variances: Floats, dfs: Floats) -> Comparison:
    total = float(variances.sum())
    return _tested(blank, difference, total, total**2 / float((variances**2 / dfs).sum() + 1e-300))


def _between_lines(blank: Comparison, fits: Sequence[MatchingFit]) -> Comparison:
    """Each line keeps its own error, which is the robust one where it has that."""
    blank = replace(blank, test="regression", n=(fits[0].n, fits[1].n))
    difference = getattr(fits[1], blank.parameter) - getattr(fits[0], blank.parameter)
    at = int(blank.parameter == "sensitivity")
    bands = [fit.band for fit in fits if fit.band]
    variances = np.array([covariance[at, at] for covariance, _ in bands])
    return _welch(blank, difference, variances, np.array([df for _, df in bands]))


def _compare(
    blank: Comparison, first: dict[str, MatchingFit], second: dict[str, MatchingFit]
) -> Comparison:
    def estimates(fits: dict[str, MatchingFit], subjects: Sequence[str]) -> Floats:
        return np.array([getattr(fits[subject], blank.parameter) for subject in subjects])

    if len(first) == len(second) == 1:
        return _between_lines(blank, [*first.values(), *second.values()])
    both = [subject for subject in first if subject in second]
    if len(both) > 1:
        changes = estimates(second, both) - estimates(first, both)
        blank = replace(blank, test="paired t", n=(len(both), len(both)))
        variance = float(changes.var(ddof=1)) / len(both)
        return _tested(blank, float(changes.mean()), variance, len(both) - 1)
    if both or min(len(first), len(second)) < 2:
        return replace(blank, reason="no test: it needs two subjects in both, or two in each")
    samples = estimates(first, list(first)), estimates(second, list(second))
    sizes = np.array(blank.n)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    return _welch(blank, float(samples[1].mean() - samples[0].mean()), variances, sizes - 1)


def _with_holm(family: list[Comparison]) -> list[Comparison]:
    tested = sorted((one.p_value, at) for at, one in enumerate(family) if one.p_value is not None)
    adjusted = 0.0
    for rank, (p_value, at) in enumerate(tested):
        adjusted = min(1.0, max(adjusted, (len(tested) - rank) * p_value))
        family[at] = replace(family[at], p_holm=adjusted)
    return family


def compare_fits(
    fits: Sequence[tuple[dict[str, str], MatchingFit]], column: str, unit: str | None
) -> tuple[Comparison, ...]:
    """Every pair of levels of `column`. `unit` is the subject's column, if there is one."""
    sets: dict[tuple[str, ...], dict[str, dict[str, MatchingFit]]] = {}
    rests: dict[tuple[str, ...], dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for group, fit in fits:
        rest = {name: value for name, value in group.items() if name not in (column, unit)}
        key = fit.measure, *map(caseless, rest.values())
        rests.setdefault(key, rest)
        level = spellings.setdefault(caseless(group[column]), group[column])
        subjects = sets.setdefault(key, {}).setdefault(level, {})
        if fit.sensitivity_ci is not None:
            subjects[group[unit] if unit and unit != column else ""] = fit
    comparisons = []
    for (key, levels), parameter in itertools.product(sets.items(), PARAMETERS):
        family = []
        for first, second in itertools.combinations(levels, 2):
            sizes = len(levels[first]), len(levels[second])
            blank = Comparison(rests[key], str(key[0]), parameter, first, second, "Welch t", sizes)
            family.append(_compare(blank, levels[first], levels[second]))
        comparisons += _with_holm(family)
    return tuple(comparisons)
