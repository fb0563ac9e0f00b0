"""The generalized matching law, log(B1/B2) = a log(R1/R2) + log b (Baum, 1974)."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..arrays import Floats, Interval
from ..result import INTERNAL, Block, Result, show

LN_10 = math.log(10)
# Log ratios whose squared deviations sum to less than this differ only by rounding.
NO_SPREAD = 1e-20
# With fewer points the robust error has under three degrees of freedom and says little.
MIN_ROBUST_POINTS = 15


@functools.lru_cache(maxsize=1024)
def t_quantile(df: float) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    return float(stdtrit(df, 0.975))


def t_interval(estimate: float, se: float, df: float) -> Interval:
    """The 95% interval of an estimate with this standard error and degrees of freedom."""
    half_width = t_quantile(df) * se
    return estimate - half_width, estimate + half_width


@dataclass(frozen=True)
class Exclusion(Result):
    """A point that was left out of a fit.

    Attributes:
        index: Its row, counted from 0.
        label: Its name, for people to read.
        reason: Why it could not be used.
    """

    index: int
    label: str
    reason: str

    def blocks(self) -> list[Block]:
        return [f"{self.label}: {self.reason}"]


@dataclass(frozen=True)
class Term(Result):
    """The sensitivity to one more ratio in the concatenated law, such as that of amounts."""

    sensitivity: float
    sensitivity_se: float | None = None
    sensitivity_ci: Interval | None = None


@dataclass(frozen=True, eq=False)
class MatchingFit(Result):
    """A matching line with 95% t intervals. What cannot be estimated is None.

    Attributes:
        n: The number of points used.
        sensitivity: The slope a. Strict matching has a slope of 1.
        sensitivity_se: Its standard error.
        sensitivity_ci: Its interval by least squares, which is the one that journals print.
        log10_bias: The intercept, log10 b. A value above 0 favors the first alternative.
        log10_bias_se: Its standard error.
        log10_bias_ci: Its interval.
        r_squared: The share of variance explained. In a binomial fit, it is that of deviance.
        sensitivity_robust_se: The standard error that allows for correlation between successive
            points. It is given for 15 or more successive sessions.
        sensitivity_robust_ci: The interval from that error.
        log10_bias_robust_ci: The same kind of interval for the bias.
        excluded: The points left out, each with its reason.
        reason: Why anything is None.
        terms: The other sensitivities of a concatenated fit, by name. Each has `sensitivity`,
            `sensitivity_se` and `sensitivity_ci`.
        measure: "total", "unreinforced" or "time".
        points: For plots, the log10 reinforcer ratio and log10 behavior ratio of each point used,
            as (n, 2). What other terms explain is taken off the behavior ratio.
        band: For plots, the covariance of (log10 b, a) and the degrees of freedom behind the
            leading interval: the robust one if there is one, and otherwise the least-squares one.
    """

    n: int
    sensitivity: float | None = None
    sensitivity_se: float | None = None
    sensitivity_ci: Interval | None = None
    log10_bias: float | None = None
    log10_bias_se: float | None = None
    log10_bias_ci: Interval | None = None
    r_squared: float | None = None
    sensitivity_robust_se: float | None = None
    sensitivity_robust_ci: Interval | None = None
    log10_bias_robust_ci: Interval | None = None
    excluded: tuple[Exclusion, ...] = ()
    reason: str | None = None
    terms: Mapping[str, Term] = field(default_factory=dict)
    measure: str = field(default="total", metadata=INTERNAL)
    points: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False, metadata=INTERNAL)
    band: tuple[Floats, float] | None = field(default=None, repr=False, metadata=INTERNAL)

    @property
    def ln_bias(self) -> float | None:
        """The bias in natural logarithms, ln b."""
        return None if self.log10_bias is None else self.log10_bias * LN_10

    @property
    def leading_bias_ci(self) -> Interval | None:
        """The robust interval of log10 b if there is one, and otherwise the least-squares one."""
        return self.log10_bias_robust_ci or self.log10_bias_ci

    @property
    def residuals_correlated(self) -> bool:
        """Whether neighboring points miss the line alike, by three standard errors."""
        if self.sensitivity is None or self.log10_bias is None or self.n < MIN_ROBUST_POINTS:
            return False
        misses = self.points[:, 1] - self.log10_bias - self.sensitivity * self.points[:, 0]
        return bool(misses[1:] @ misses[:-1] > 3 * (misses @ misses + NO_SPREAD) / self.n**0.5)

    @property
    def verdict(self) -> str | None:
        """Where the leading interval of the sensitivity lies, or None if there is no interval.

        Wholly between 0 and 1 is "undermatching", and wholly over 1 is "overmatching". The others
        are "below 0", "includes 0", "includes 1" and "includes 0 and 1".
        """
        interval = self.sensitivity_robust_ci or self.sensitivity_ci
        if interval is None:
            return None
        if interval[1] < -1e-9:
            return "below 0"
        if interval[0] <= 1e-9:
            return "includes 0" if interval[1] < 1 - 1e-9 else "includes 0 and 1"
        if interval[1] < 1 - 1e-9:
            return "undermatching"
        return "overmatching" if interval[0] > 1 + 1e-9 else "includes 1"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"ln_bias": self.ln_bias, "verdict": self.verdict}

    def blocks(self) -> list[Block]:
        estimates = [
            str(self.n),
            show(self.sensitivity, self.sensitivity_robust_ci or self.sensitivity_ci),
            show(self.log10_bias, self.leading_bias_ci),
            show(self.r_squared),
        ]
        kind = "robust 95% CI" if self.sensitivity_robust_ci else "95% CI"
        table = [["n", f"sensitivity [{kind}]", f"log10 b [{kind}]", "R^2"], estimates]
        for name, term in self.terms.items():
            table[0].append(f"{name} sensitivity [95% CI]")
            table[1].append(show(term.sensitivity, term.sensitivity_ci))
        notes = [f"Excluded {point}" for point in self.excluded]
        return [table, *([self.reason] if self.reason else []), *notes]


def lines(behavior: Any, reinforcers: Any) -> tuple[Floats, Floats]:
    """Slope and log10 b for each of (..., conditions, 2) counts; NaN where there is no line."""
    used = np.minimum(behavior, reinforcers)
    used = np.minimum(used[..., 0], used[..., 1]) > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.log10(np.where(used, reinforcers[..., 0] / reinforcers[..., 1], 1))
        y = np.log10(np.where(used, behavior[..., 0] / behavior[..., 1], 1))
        n = used.sum(-1)
        mean_x = x.sum(-1) / n
        dx = (x - mean_x[..., None]) * used
        spread = (dx * dx).sum(-1)
        slope = (dx * y).sum(-1) / np.where(spread > NO_SPREAD, spread, np.nan)
        return slope, y.sum(-1) / n - slope * mean_x


def point_weights(x: Floats) -> Floats:
    """(2, n): how log10 b and the slope move with each point's behavior ratio."""
    mean_x = x.sum() / len(x)
    slope = (x - mean_x) / ((x - mean_x) @ (x - mean_x))
    return np.array([1 / len(x) - mean_x * slope, slope])


def _robust_covariance(influence: Floats) -> tuple[Floats, int]:
    """For serially correlated points, from each one's (2, n) share in the estimates' error.

    The equal-weighted cosine estimator: the slowest cosine components of the series are nearly
    independent, so their number is the degrees of freedom of a t interval.
    """
    n = influence.shape[1]
    df = max(3, int(0.4 * n ** (2 / 3)))
    shift = np.exp(-0.5j * np.pi * np.arange(1, df + 1) / n)
    components = (np.fft.rfft(influence, 2 * n)[:, 1 : df + 1] * shift).real
    return 2 * components @ components.T / df, df


@dataclass(frozen=True, eq=False)
class Ratios:
    """The points of a fit. `design` is (n, 2 + terms): 1, and the log10 of each ratio."""

    behavior: Floats
    design: Floats
    term_names: Sequence[str]
    excluded: tuple[Exclusion, ...]

    @property
    def no_line(self) -> str | None:
        """Why these points fix no line, if they do not."""
        (n, n_weights), n_lost = self.design.shape, len(self.excluded)
        if n < n_weights and n_lost:
            return f"no line: {n_lost} of {n + n_lost} points have a zero, blank or negative term"
        if n < n_weights:
            return f"no line: it needs at least {'two' if n_weights == 2 else n_weights} points"
        centered = self.design[:, 1:] - self.design[:, 1:].sum(axis=0) / n
        if centered[:, 0] @ centered[:, 0] <= NO_SPREAD:
            return "no line: every point has the same reinforcer ratio"
        if self.term_names and np.linalg.matrix_rank(centered, tol=1e-8) < n_weights - 1:
            return "no line: a term's ratio is constant, or moves in step with another"
        return None

    def points(self, weights: Floats | None = None) -> Floats:
        """For a plot. With `weights`, less what the other terms explain."""
        with np.errstate(divide="ignore"):
            y = np.log10(self.behavior[:, 0]) - np.log10(self.behavior[:, 1])
        if weights is not None and self.term_names:
            y = y - self.design[:, 2:] @ weights[2:]
        return np.asarray(np.column_stack([self.design[:, 1], y])[np.isfinite(y)])


def with_intervals(
    ratios: Ratios,
    weights: Floats,
    covariance: Floats,
    r_squared: float | None,
    influence: Floats | None,
    measure: str,
) -> MatchingFit:
    """The fit whose `weights` go with the columns of `ratios.design`.

    `influence` is each point's share in the error of the weights. It adds the robust interval.
    """
    n, df = len(ratios.design), len(ratios.design) - len(weights)
    intercept, slope, *others = weights.tolist()
    line = functools.partial(
        MatchingFit,
        n=n,
        sensitivity=slope,
        log10_bias=intercept,
        r_squared=r_squared,
        excluded=ratios.excluded,
        measure=measure,
        points=ratios.points(weights),
    )
    if df == 0:
        return line(
            reason=f"no interval: {'two' if n == 2 else n} points leave no error estimate",
            terms=dict(zip(ratios.term_names, map(Term, others), strict=True)),
        )
    bias_se, slope_se, *other_ses = np.sqrt(covariance.diagonal()).tolist()
    fit = line(
        sensitivity_se=slope_se,
        sensitivity_ci=t_interval(slope, slope_se, df),
        log10_bias_se=bias_se,
        log10_bias_ci=t_interval(intercept, bias_se, df),
        terms={
            name: Term(weight, se, t_interval(weight, se, df))
            for name, weight, se in zip(ratios.term_names, others, other_ses, strict=True)
        },
        reason="no R^2: every point has the same behavior ratio" if r_squared is None else None,
        band=(covariance[:2, :2], df),
    )
    if influence is None or n < MIN_ROBUST_POINTS:
        return fit
    covariance, df = _robust_covariance(influence[:2])
    bias_se, slope_se = np.sqrt(covariance.diagonal()).tolist()
    return replace(
        fit,
        sensitivity_robust_se=slope_se,
        sensitivity_robust_ci=t_interval(slope, slope_se, df),
        log10_bias_robust_ci=t_interval(intercept, bias_se, df),
        band=(covariance, df),
    )


def least_squares_fit(ratios: Ratios, successive: bool, measure: str) -> MatchingFit:
    """The line through the log ratios. `successive` adds the robust interval."""
    y = ratios.points()[:, 1]
    if ratios.term_names:
        moves = np.linalg.pinv(ratios.design)
    else:
        moves = point_weights(ratios.design[:, 1])
    weights = moves @ y
    deviations, residuals = y - y.sum() / len(y), y - ratios.design @ weights
    unexplained, total = float(residuals @ residuals), float(deviations @ deviations)
    r_squared = max(0.0, 1 - unexplained / total) if total > NO_SPREAD else None
    covariance = moves @ moves.T * (unexplained / max(1, len(y) - len(weights)))
    influence = moves * residuals if successive else None
    return with_intervals(ratios, weights, covariance, r_squared, influence, measure)
