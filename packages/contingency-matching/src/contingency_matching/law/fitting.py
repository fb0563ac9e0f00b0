"""From counts to a fit: which points can be used, and by which method."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, as_floats
from ..errors import MatchingError
from .binomial import binomial_fit
from .line import Exclusion, MatchingFit, Ratios, least_squares_fit

NAMES = ("responses 1", "responses 2", "reinforcers 1", "reinforcers 2")


def as_pairs(behavior: ArrayLike, reinforcers: ArrayLike) -> tuple[Floats, Floats]:
    """Behavior and reinforcers as (conditions, 2) arrays."""
    counts, earned = as_floats("behavior", behavior), as_floats("reinforcers", reinforcers)
    if counts.ndim != 2 or counts.shape[1] != 2 or counts.shape != earned.shape:
        raise MatchingError(
            "behavior and reinforcers must both have the shape (conditions, 2), "
            f"not {counts.shape} and {earned.shape}"
        )
    return counts, earned


def _exclusions(
    cells: Floats, usable: Bools, names: Sequence[str], labels: Sequence[str] | None
) -> tuple[Exclusion, ...]:
    def fault(name: str, value: float) -> str:
        if math.isfinite(value):
            return f"{name} is {'0' if value == 0 else 'negative'}"
        return f"{name} is {'blank' if math.isnan(value) else 'infinite'}"

    excluded = []
    for index in np.flatnonzero(~usable).tolist():
        row = zip(names, cells[index].tolist(), strict=True)
        faults = [fault(name, value) for name, value in row if not 0 < value < math.inf]
        label = f"condition {index + 1}" if labels is None else labels[index]
        excluded.append(Exclusion(index, label, ", ".join(faults)))
    return tuple(excluded)


def fit_matching(
    behavior: ArrayLike,
    reinforcers: ArrayLike,
    *,
    unreinforced: bool = False,
    correction: float = 0.0,
    successive: bool = False,
    terms: Mapping[str, ArrayLike] | None = None,
    binomial: bool = False,
    labels: Sequence[str] | None = None,
    names: Sequence[str] = NAMES,
) -> MatchingFit:
    """Fit log(B1/B2) = a log(R1/R2) + log b (Baum, 1974).

    A row with a zero, blank or negative term is excluded and named. Fewer than two rows, or a
    single reinforcer ratio, give no line. Two rows give no interval.

    Args:
        behavior: Responses or times, (conditions, 2).
        reinforcers: Obtained reinforcers, (conditions, 2).
        unreinforced: Fit responses minus reinforcers (Davison, 2021).
        correction: Add this to the behavior and reinforcers of every row, which keeps the zeros.
            With `unreinforced` it is added after the subtraction, and a binomial fit adds it only
            to the reinforcers. Blanks, negatives and rows of four zeros stay out.
        successive: The rows are sessions in running order. Adds an interval that is robust to
            their correlation.
        terms: More ratios for the concatenated law, such as `{"amount": amounts}`, each
            (conditions, 2). Give delays with their sides swapped, since shorter is better.
        binomial: Fit the responses by binomial regression, which keeps a row with no response on
            one side. Without a `correction`, a row with no reinforcer on one side gets half a
            reinforcer on both.
        labels: What to call each row in `excluded`.
        names: What to call the four columns in `excluded`.

    Returns:
        The line, or the reason that there is none.

    Raises:
        MatchingError: The shapes do not agree, or the correction is negative.
    """
    counts, earned = as_pairs(behavior, reinforcers)
    others = {name: as_floats(name, pairs) for name, pairs in (terms or {}).items()}
    if any(pairs.shape != counts.shape for pairs in others.values()):
        raise MatchingError(f"every term must have the shape of the behavior, {counts.shape}")
    if labels is not None and len(labels) != len(counts):
        raise MatchingError(f"there are {len(labels)} labels for {len(counts)} conditions")
    if not 0 <= correction < math.inf:
        raise MatchingError(f"the correction must be 0 or more, such as 0.5, not {correction}")
    if unreinforced:
        counts = counts - np.where(np.isfinite(earned) & (earned > 0), earned, 0)
        names = [f"{names[0]} minus {names[2]}", f"{names[1]} minus {names[3]}", *names[2:]]
    cells = np.concatenate([counts, earned, *others.values()], axis=1)
    names = [*names, *(f"{name} {side}" for name in others for side in (1, 2))]
    if correction:
        # A row with no behavior at all would become a point that nothing was observed for.
        observed = (cells[:, :4] >= 0).all(axis=1) & cells[:, :4].any(axis=1)
        cells[observed, 2:4] += correction
        if not binomial:
            cells[observed, :2] += correction
    elif binomial:
        cells[(earned.min(axis=1) == 0) & (earned.max(axis=1) > 0), 2:4] += 0.5
    # The columns are in pairs: behavior, reinforcers, then each term.
    valid = (cells > 0) & (cells < np.inf)
    if binomial:
        other_side_is_valid = valid[:, [1, 0]]
        valid[:, :2] |= (counts == 0) & other_side_is_valid
    usable = np.asarray(valid.all(axis=1))
    logs = np.log10(cells[usable, 2:])
    numerators, denominators = logs[:, ::2], logs[:, 1::2]
    design = np.column_stack([np.ones(len(logs)), numerators - denominators])
    excluded = _exclusions(cells, usable, names, labels)
    ratios = Ratios(cells[usable, :2], design, list(others), excluded)
    measure = "unreinforced" if unreinforced else "total"
    if reason := ratios.no_line:
        points = ratios.points()
        return MatchingFit(
            len(logs), excluded=excluded, reason=reason, measure=measure, points=points
        )
    fit = binomial_fit if binomial else least_squares_fit
    return fit(ratios, successive, measure)


def estimate_matching_parameters(
    response_ratios: ArrayLike, reinforcement_ratios: ArrayLike
) -> MatchingFit:
    """Fit the matching law to ratios.

    Args:
        response_ratios: B1/B2 for each condition, not its logarithm.
        reinforcement_ratios: R1/R2 for each condition.

    Returns:
        The line, or the reason that there is none.

    Raises:
        MatchingError: The two are not lists of one length.
    """
    behavior = as_floats("response_ratios", response_ratios)
    earned = as_floats("reinforcement_ratios", reinforcement_ratios)
    if behavior.ndim != 1 or behavior.shape != earned.shape:
        raise MatchingError(
            "give one response ratio and one reinforcement ratio for each condition, "
            f"not shapes {behavior.shape} and {earned.shape}"
        )
    ones = np.ones_like(behavior)
    names = ("the response ratio", "", "the reinforcement ratio", "")
    return fit_matching(np.c_[behavior, ones], np.c_[earned, ones], names=names)
