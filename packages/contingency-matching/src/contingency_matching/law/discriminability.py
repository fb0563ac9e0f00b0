"""Contingency discriminability: B1/B2 = c (d R1 + R2) / (d R2 + R1) (Davison & Jenkins, 1985).

It is fitted through p = 1 / (1 + d), the share of reinforcers credited to the wrong side, which
stays finite at strict matching (p = 0).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval
from ..result import Block, Result, show
from .fitting import as_pairs
from .line import LN_10, NO_SPREAD, t_interval

GRID_POINTS, REFINEMENTS = 41, 7


@dataclass(frozen=True)
class Discriminability(Result):
    """A least-squares fit to log10(B1/B2), with 95% t intervals from its curvature.

    Attributes:
        n: The points used. One side may have had no reinforcers.
        p_confusion: The share of reinforcers that are credited to the wrong side. 0 is strict
            matching and 0.5 indifference. Below 0, behavior is more extreme than the model allows.
        p_confusion_ci: Its interval.
        d: (1 - p) / p, or None where p is not above 0.
        log10_bias: log10 c.
        log10_bias_ci: Its interval.
        r_squared: The share of variance explained.
        reason: Why anything is None.
    """

    n: int
    p_confusion: float | None = None
    p_confusion_ci: Interval | None = None
    d: float | None = None
    log10_bias: float | None = None
    log10_bias_ci: Interval | None = None
    r_squared: float | None = None
    reason: str | None = None

    def cells(self) -> list[str]:
        """The fit as a row of a table: n, p, d, log10 c and R^2."""
        confusion = show(self.p_confusion, self.p_confusion_ci)
        bias = show(self.log10_bias, self.log10_bias_ci)
        return [str(self.n), confusion, show(self.d, digits=2), bias, show(self.r_squared)]

    def blocks(self) -> list[Block]:
        return [[HEADER, self.cells()], *([self.reason] if self.reason else [])]


HEADER = ["n", "p [95% CI]", "d", "log10 c [95% CI]", "R^2"]


def _apparent(share: Floats, confusion: Floats | float) -> Floats:
    """The first side's share of the reinforcers, as the subject credits them."""
    return share + confusion * (1 - 2 * share)


def fit_discriminability(behavior: ArrayLike, reinforcers: ArrayLike) -> Discriminability:
    """Fit the contingency-discriminability model.

    Args:
        behavior: Responses or times, (conditions, 2). A row with a zero is left out.
        reinforcers: Obtained reinforcers, (conditions, 2). One of the two may be 0.

    Returns:
        The fit, or the reason that there is none.

    Raises:
        MatchingError: The shapes do not agree.
    """
    counts, earned = as_pairs(behavior, reinforcers)
    usable = (counts > 0).all(axis=1) & (earned >= 0).all(axis=1) & earned.any(axis=1)
    usable &= np.isfinite(counts + earned).all(axis=1)
    y = np.log10(counts[usable, 0] / counts[usable, 1])
    share, n = earned[usable, 0] / earned[usable].sum(axis=1), len(y)
    if n < 3 or np.ptp(share) < 1e-9:
        return Discriminability(n, reason="no fit: it needs three points and two reinforcer ratios")
    # Beyond these limits a side's apparent share would be negative.
    least = np.minimum(share, 1 - share).min()
    low = -least / (1 - 2 * least) + 1e-9
    high = 1 - low
    for _ in range(REFINEMENTS):
        grid = np.linspace(low, high, GRID_POINTS)
        apparent = _apparent(share, grid[:, None])
        misses = y - np.log10(apparent / (1 - apparent))
        best = int(misses.var(axis=1).argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, GRID_POINTS - 1)]
    confusion, bias = float(grid[best]), float(misses[best].mean())
    unexplained, total = n * float(misses[best].var()), n * float(y.var())
    slopes = (1 - 2 * share) / (apparent[best] * (1 - apparent[best]) * LN_10)
    moves = np.linalg.pinv(np.column_stack([slopes, np.ones(n)]))
    confusion_se, bias_se = np.sqrt((moves**2).sum(axis=1) * unexplained / (n - 2)).tolist()
    is_finite = confusion > 1e-7
    return Discriminability(
        n,
        confusion,
        t_interval(confusion, confusion_se, n - 2),
        (1 - confusion) / confusion if is_finite else None,
        bias,
        t_interval(bias, bias_se, n - 2),
        max(0.0, 1 - unexplained / total) if total > NO_SPREAD else None,
        None if is_finite else "no d: behavior is at least as extreme as strict matching",
    )
