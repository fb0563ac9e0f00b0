"""The fits that are made to one subject's points, and what to say of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..law.discriminability import fit_discriminability
from ..law.fitting import fit_matching
from ..law.line import MatchingFit, lines
from ..result import short_list
from ..tables.selection import Grouping, prefix
from .chance import Replays
from .groups import GroupFit
from .observations import Observations
from .points import Points

# A replay of a binomial or concatenated fit takes a whole fit of its own.
MAX_SLOW_REPLAYS = 100


@dataclass(frozen=True)
class Method:
    """The user's choices of how to fit. See `fit_table` for each field."""

    correction: float
    successive: bool
    binomial: bool
    discriminability: bool

    def _line(
        self,
        measure: str,
        counts: Floats,
        terms: Mapping[str, Floats],
        labels: Sequence[str] | None = None,
        columns: Sequence[str] = ("",) * 4,
    ) -> MatchingFit:
        fit = fit_matching(
            counts[:, :2],
            counts[:, 2:],
            unreinforced=measure == "unreinforced",
            correction=self.correction,
            successive=self.successive,
            terms=terms,
            binomial=self.binomial and measure != "time",
            labels=labels,
            names=columns,
        )
        return replace(fit, measure=measure) if measure == "time" else fit

    def fit(
        self,
        group: dict[str, str],
        measure: str,
        counts: Floats,
        terms: Mapping[str, Floats],
        labels: Sequence[str],
        columns: Sequence[str],
        replays: Replays | None,
    ) -> GroupFit:
        """`counts` is (points, 4): behavior on each side, then reinforcers on each side."""

        def slopes_of(responses: Floats, earned: Ints) -> Floats:
            if self.binomial or terms:
                replayed = (np.hstack([responses, one]) for one in earned[:MAX_SLOW_REPLAYS])
                fits = (self._line(measure, one, terms) for one in replayed)
                return np.array([fit.sensitivity for fit in fits], dtype=float)
            behavior = responses - earned * (measure == "unreinforced")
            return lines(behavior + self.correction, earned + self.correction)[0]

        line, chance, confusion = self._line(measure, counts, terms, labels, columns), None, None
        if replays and line.sensitivity is not None:
            chance = replays.chance(slopes_of)
        if self.discriminability and measure != "unreinforced":
            confusion = fit_discriminability(counts[:, :2], counts[:, 2:])
        return GroupFit(group, measure, line, chance, confusion)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.binomial:
            zeros = "; a point with no reinforcer on one side gets half of one on both"
            notes.append(
                "Responses fitted by binomial regression, with errors scaled for overdispersion"
                + ("" if self.correction else zeros)
            )
        if self.correction:
            terms = "the reinforcers" if self.binomial else "all four terms"
            notes.append(f"Correction: {self.correction:g} added to {terms} of every point")
        return notes


def fit_points(
    seen: Observations,
    grouping: Grouping,
    points: Sequence[Points],
    method: Method,
    warnings: list[str],
) -> list[GroupFit]:
    """A line for each group and measure."""
    fits, n_points = [], sum(len(own.sizes) for own in points)
    for (group, _), own in zip(grouping.groups, points, strict=True):
        ratios = {name: own.means(values) for name, values in seen.terms.items()}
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
                        f"{short_list(own.table.row_numbers[lost].tolist())} (blank or negative)"
                    )
            columns = measure.columns
            fits.append(method.fit(group, measure.name, counts, ratios, labels, columns, replays))
    return fits


def chance_notes(fits: Sequence[GroupFit]) -> list[str]:
    baited = [one.chance.baited for one in fits if one.chance]
    if not baited:
        return []
    schedule = "baited" if all(baited) else "baited for some" if any(baited) else "not baited"
    return [
        f"Chance: the slope of the same choices with the pay-offs dealt anew ({schedule})",
        "p: whether preference follows the pay-offs more than it does by chance",
    ]


def fit_warnings(fits: Sequence[GroupFit], successive: bool | None) -> list[str]:
    warnings = []
    for one in fits:
        where = f"{prefix(one.group)}{one.measure}"
        if one.fit.reason:
            alone = one.group and one.fit.n + len(one.fit.excluded) == 1
            hint = " (--pool fits subjects together)" if alone else ""
            warnings.append(f"{where}: {one.fit.reason}{hint}")
        elif one.measure != "unreinforced" and one.verdict == "below 0":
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
