"""Several runs side by side: their estimates as one table, and the effect of each factor."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Any

from .estimates import Estimate
from .summary import Summary
from .tables import Table, interval, number

MODEL = "model"  # The factor that every set of runs has.
_MOST_FOR_ALL_PAIRS = 3
_MOST_NAMED = 3

_Pair = tuple[Summary, Summary]
_Seeded = tuple[int, Estimate]  # A pair's difference, after its seed.


@dataclass(frozen=True)
class FactorEffect:
    """One level of a factor minus another, averaged over the levels of the other factors.

    Attributes:
        factor: Its name, or "model".
        level: The level that is compared.
        baseline: The level that is subtracted.
        measure: The estimate's key in `Summary.estimates`.
        difference: The mean difference, with its 95% interval.
        n_pairs: The pairs of cells that gave a difference.
        n_matched: The pairs that differ in this factor alone.
    """

    factor: str
    level: str
    baseline: str
    measure: str
    difference: Estimate
    n_pairs: int
    n_matched: int

    @property
    def contrast(self) -> str:
        """What was subtracted from what, in words."""
        words = f"{self.level} minus {self.baseline}"
        return words if self.factor == MODEL else f"{self.factor}: {words}"

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        ci = self.difference.ci
        return ci is not None and (ci[0] > 0 or ci[1] < 0)

    def to_dict(self) -> dict[str, Any]:
        """The effect as a row of a table."""
        own = {name: getattr(self, name) for name in ("factor", "level", "baseline", "measure")}
        counts = {"n_pairs": self.n_pairs, "n_matched": self.n_matched}
        return own | _columns(self.difference) | counts


def _columns(estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.ci or (None, None)
    numbers = {"estimate": estimate.estimate, "low": low, "high": high}
    return numbers | {"scale": estimate.scale, "reason": estimate.reason}


def levels_of(summary: Summary) -> dict[str, str]:
    """A run's model, then its level of each factor."""
    return {MODEL: summary.results.subject, **(summary.results.levels or {})}


def factors_of(summaries: Iterable[Summary]) -> dict[str, list[str]]:
    """Each factor's levels, in the order in which they first appear."""
    seen: dict[str, dict[str, None]] = defaultdict(dict)
    for summary in summaries:
        for factor, level in levels_of(summary).items():
            seen[factor][level] = None
    return {factor: list(levels) for factor, levels in seen.items()}


def estimate_rows(summaries: Sequence[Summary]) -> Iterator[dict[str, Any]]:
    """A row for each estimate of each run."""
    blank = dict.fromkeys(factors_of(summaries))
    for summary in summaries:
        for name, each in summary.estimates.items():
            tested = {"chance": each.chance, "p": each.p_value}
            yield {**blank, **levels_of(summary), "measure": name, **_columns(each), **tested}


def _matched_pairs(summaries: Sequence[Summary]) -> Iterator[tuple[str, str, str, list[_Pair]]]:
    """For each contrast, the pairs of runs of one paradigm that differ in that factor alone."""
    is_study = any(summary.results.levels is not None for summary in summaries)
    for factor, levels in factors_of(summaries).items():
        by_others: dict[object, dict[str | None, Summary]] = defaultdict(dict)
        for summary in summaries:
            others = levels_of(summary)
            level = others.pop(factor, None)
            by_others[type(summary), *others.items()][level] = summary
        contrasts = [(level, levels[0]) for level in levels[1:]]
        if not is_study and len(levels) <= _MOST_FOR_ALL_PAIRS:  # As `run` prints them.
            contrasts = list(combinations(levels, 2))
        for a, b in contrasts:
            pairs = [(runs[a], runs[b]) for runs in by_others.values() if a in runs and b in runs]
            yield factor, a, b, pairs


def factor_effects(summaries: Sequence[Summary]) -> list[FactorEffect]:
    """Each level of each factor minus its first level, in every measure that can be compared.

    Args:
        summaries: The cells of a study, or any runs, whose one factor is then the model.
    """
    effects = []
    for factor, level, baseline, pairs in _matched_pairs(summaries):
        by_measure: dict[str, list[_Seeded]] = defaultdict(list)
        is_paired = all(a.results.paradigm["seed"] == b.results.paradigm["seed"] for a, b in pairs)
        by_seed = is_paired and all(_is_fresh_sample(each) for pair in pairs for each in pair)
        for a, b in pairs:
            seed = a.results.paradigm["seed"] if by_seed else 0
            for name, difference in (a.differences(b) or _not_compared(a, b)).items():
                by_measure[name].append((seed, difference))
        for name, differences in by_measure.items():
            for mean, n_pairs in _means_by_scale(differences):
                effects.append(
                    FactorEffect(factor, level, baseline, name, mean, n_pairs, len(pairs))
                )
    return effects


def _is_fresh_sample(summary: Summary) -> bool:
    """Whether the intervals are over participants, of whom another seed draws new ones.

    Another seed meets the same items, personas or animal again, and may repeat the same error.
    """
    results, manifest = summary.results, summary.results.manifest
    repeats = results.paradigm["personas"] or results.paradigm.get("like")
    is_known = "summary" not in manifest.own_code
    are_several = len(results.finished) > 1 and not manifest.identical_participants
    return are_several and is_known and not repeats


def _not_compared(a: Summary, b: Summary) -> dict[str, Estimate]:
    """A contrast that gives nothing still has its rows, with the reason."""
    missing = {}
    for name, each in a.estimates.items():
        if name in b.estimates:
            is_missing = each.estimate is None or b.estimates[name].estimate is None
            reason = "one of the two has no estimate" if is_missing else "it is not compared"
            missing[name] = Estimate(None, reason=reason, label=each.label)
    return missing


def _means_by_scale(differences: Sequence[_Seeded]) -> Iterator[tuple[Estimate, int]]:
    by_scale: dict[str | None, list[_Seeded]] = defaultdict(list)
    for seed, each in differences:
        if each.estimate is not None:
            by_scale[each.scale].append((seed, each))
    if not by_scale:
        yield differences[0][1], 0
    for alike in by_scale.values():
        yield _mean(alike), len(alike)


def _mean(differences: Sequence[_Seeded]) -> Estimate:
    """The mean, with an interval that holds however the errors under one seed are correlated.

    Cells with one seed share their draws, so their errors may be the very same. Their half-widths
    are therefore added. Only those of different seeds are combined in quadrature.
    """
    estimates = [each for _, each in differences]
    mean = fmean(each.estimate or 0.0 for each in estimates)
    below, above = defaultdict[object, float](float), defaultdict[object, float](float)
    for seed, each in differences:
        if each.ci is None or each.estimate is None:
            return replace(each, estimate=mean)
        below[seed] += (each.estimate - each.ci[0]) / len(estimates)
        above[seed] += (each.ci[1] - each.estimate) / len(estimates)
    ci = mean - math.hypot(*below.values()), mean + math.hypot(*above.values())
    return replace(estimates[0], estimate=mean, ci=ci)


def measure_name(key: str, estimate: Estimate) -> str:
    """An estimate's label, with its scale if it has one."""
    return (estimate.label or key) + (f" ({estimate.scale})" if estimate.scale else "")


def cells_table(summaries: Sequence[Summary]) -> Table:
    """Every run's estimates, for the terminal."""
    factors = list(factors_of(summaries))
    rows = []
    for summary in summaries:
        levels = levels_of(summary)
        names = [levels.get(factor, "") for factor in factors]
        for key, each in summary.estimates.items():
            rows.append([*names, measure_name(key, each), number(each.estimate), interval(each.ci)])
            names = [""] * len(factors)
    return Table("Estimates", [*factors, "measure", "estimate", "95% interval"], rows)


def effects_table(effects: Sequence[FactorEffect]) -> Table:
    """The effects, for the terminal."""
    rows, previous = [], None
    for each in effects:
        difference = each.difference
        rows.append(
            [
                "" if each.contrast == previous else each.contrast,
                measure_name(each.measure, difference),
                number(difference.estimate),
                interval(difference.ci),
                f"{each.n_pairs} of {each.n_matched}",
            ]
        )
        previous = each.contrast
    header = ["", "measure", "difference", "95% interval", "pairs of cells"]
    return Table("Effects" if rows else "", header, rows)


def grouped_warnings(summaries: Sequence[Summary]) -> list[str]:
    """Each warning once, after the runs that it is about; then how compared models' runs differ."""
    about: dict[str, list[str]] = defaultdict(list)
    for summary in summaries:
        for text in summary.warnings:
            if not text.startswith("resumed "):  # That is no doubt about a result.
                about[text].append(summary.results.label)
    warnings = [f"{_naming(names, len(summaries))}: {text}" for text, names in about.items()]
    for factor, _, _, pairs in _matched_pairs(summaries):
        if factor != MODEL:
            continue
        for first, second in pairs:
            a, b = first.results, second.results
            if a.stored and b.stored and (unlike := "; ".join(a.unlike(b))):
                warnings.append(f"{a.subject} and {b.subject} were not run alike: {unlike}")
    return list(dict.fromkeys(warnings))


def _naming(names: Sequence[str], n_runs: int) -> str:
    if len(names) == n_runs > 1:
        return "every run"
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more
