"""The generalized matching law, log(B1/B2) = a log(R1/R2) + log b (Baum, 1974)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ..arrays import Floats, Interval, as_floats
from ..errors import MatchingError
from ..result import INTERNAL, Block, Result, show

LN_10 = math.log(10)
# Log ratios whose squared deviations sum to less than this differ only by rounding.
NO_SPREAD = 1e-20
# With fewer points the robust error has under three degrees of freedom and says little.
MIN_ROBUST_POINTS = 15


@functools.lru_cache(maxsize=1024)
def t_quantile(df: float) -> float:
    return float(stdtrit(df, 0.975))


def t_interval(estimate: float, se: float, df: float) -> Interval:
    half_width = t_quantile(df) * se
    return estimate - half_width, estimate + half_width


@dataclass(frozen=True)
class Exclusion(Result):
    """A point left out of a fit. `index` counts from 0; `label` is for people."""

    index: int
    label: str
    reason: str

    def blocks(self) -> list[Block]:
        return [f"{self.label}: {self.reason}"]


@dataclass(frozen=True, eq=False)
class MatchingFit(Result):
    """A least-squares line with 95% t intervals. `reason` says why anything is None."""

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
    # (n, 2): the log10 reinforcer ratio and log10 behavior ratio of the points used.
    points: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False, metadata=INTERNAL)
    # Covariance of (log10 b, a) and degrees of freedom behind the leading interval.
    band: tuple[Floats, float] | None = field(default=None, repr=False, metadata=INTERNAL)

    @property
    def ln_bias(self) -> float | None:
        return None if self.log10_bias is None else self.log10_bias * LN_10

    @property
    def leading_bias_ci(self) -> Interval | None:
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
        """Where the leading interval lies with respect to strict matching."""
        interval = self.sensitivity_robust_ci or self.sensitivity_ci
        if interval is None:
            return None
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
        notes = [f"Excluded {point}" for point in self.excluded]
        return [table, *([self.reason] if self.reason else []), *notes]


def lines(behavior: Any, reinforcers: Any) -> tuple[Floats, Floats]:
    """Slope and log10 b for each of (..., conditions, 2) counts; NaN where there is no line."""
    used = np.minimum(behavior, reinforcers)
    used = np.minimum(used[..., 0], used[..., 1]) > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.log10(np.where(used, reinforcers[..., 0] / reinforcers[..., 1], 1))
        y = np.log10(np.where(used, behavior[..., 0] / behavior[..., 1], 1))
        return _least_squares(x, y, used)


def _least_squares(x: Floats, y: Floats, used: Any) -> tuple[Floats, Floats]:
    """Along the last axis. Points that are not used hold 0."""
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


def _fit(points: Floats, excluded: tuple[Exclusion, ...], successive: bool) -> MatchingFit:
    n, (x, y) = len(points), points.T
    known: dict[str, Any] = {"n": n, "excluded": excluded, "points": points}
    if n < 2:
        lost = f"{len(excluded)} of {n + len(excluded)} points have a zero, blank or negative term"
        reason = f"no line: {lost if excluded else 'it needs at least two points'}"
        return MatchingFit(**known, reason=reason)
    slope, intercept = map(float, _least_squares(x, y, np.ones(n)))
    if math.isnan(slope):
        return MatchingFit(**known, reason="no line: every point has the same reinforcer ratio")
    known |= {"sensitivity": slope, "log10_bias": intercept}
    dy, residuals = y - y.sum() / n, y - intercept - slope * x
    unexplained, total = float(residuals @ residuals), float(dy @ dy)
    if total > NO_SPREAD:
        known["r_squared"] = max(0.0, 1 - unexplained / total)
    else:
        known["reason"] = "no R^2: every point has the same behavior ratio"
    if n == 2:
        known["reason"] = "no interval: two points leave no error estimate"
        return MatchingFit(**known)
    weights = point_weights(x)
    band: tuple[Floats, int] = weights @ weights.T * (unexplained / (n - 2)), n - 2
    bias_se, se = np.sqrt(band[0].diagonal()).tolist()
    known |= {"sensitivity_se": se, "sensitivity_ci": t_interval(slope, se, n - 2)}
    known |= {"log10_bias_se": bias_se, "log10_bias_ci": t_interval(intercept, bias_se, n - 2)}
    if successive and n >= MIN_ROBUST_POINTS:
        band = _robust_covariance(weights * residuals)
        bias_se, se = np.sqrt(band[0].diagonal()).tolist()
        known["sensitivity_robust_se"] = se
        known["sensitivity_robust_ci"] = t_interval(slope, se, band[1])
        known["log10_bias_robust_ci"] = t_interval(intercept, bias_se, band[1])
    return MatchingFit(**known, band=band)


def _exclusions(
    terms: Floats, usable: Any, names: Sequence[str], labels: Sequence[str] | None
) -> tuple[Exclusion, ...]:
    def fault(name: str, value: float) -> str:
        if math.isfinite(value):
            return f"{name} is {'0' if value == 0 else 'negative'}"
        return f"{name} is {'blank' if math.isnan(value) else 'infinite'}"

    excluded = []
    for index in np.flatnonzero(~usable).tolist():
        row = zip(names, terms[index].tolist(), strict=True)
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
    labels: Sequence[str] | None = None,
    names: Sequence[str] = ("responses 1", "responses 2", "reinforcers 1", "reinforcers 2"),
) -> MatchingFit:
    """Fit the matching law to (conditions, 2) responses or times, and obtained reinforcers.

    `unreinforced` fits responses minus reinforcers (Davison, 2021). A row with a zero, blank or
    negative term is excluded and named, by `labels` (rows) and `names` (columns) if given;
    `correction` is added to all four terms of every row, which keeps the zeros. `successive`
    says that rows are sessions in running order, and adds an interval robust to their correlation.
    """
    counts, earned = as_floats("behavior", behavior), as_floats("reinforcers", reinforcers)
    if counts.ndim != 2 or counts.shape[1] != 2 or counts.shape != earned.shape:
        raise MatchingError(
            "behavior and reinforcers must both have the shape (conditions, 2), "
            f"not {counts.shape} and {earned.shape}"
        )
    if labels is not None and len(labels) != len(counts):
        raise MatchingError(f"there are {len(labels)} labels for {len(counts)} conditions")
    if not 0 <= correction < math.inf:
        raise MatchingError(f"the correction must be 0 or more, such as 0.5, not {correction}")
    if unreinforced:
        counts = counts - np.where(np.isfinite(earned) & (earned > 0), earned, 0)
        names = [f"{names[0]} minus {names[2]}", f"{names[1]} minus {names[3]}", *names[2:]]
    terms = np.concatenate([counts, earned], axis=1)
    if correction:
        # A row with no behavior at all would become a point that nothing was observed for.
        observed = (terms >= 0).all(axis=1) & terms.any(axis=1)
        terms[observed] += correction
    usable = ((terms > 0) & (terms < np.inf)).all(axis=1)
    logs = np.log10(terms[usable])
    points = logs[:, 2::-2] - logs[:, 3::-2]
    return _fit(points, _exclusions(terms, usable, names, labels), successive)


def estimate_matching_parameters(
    response_ratios: ArrayLike, reinforcement_ratios: ArrayLike
) -> MatchingFit:
    """Fit the matching law to the ratios B1/B2 and R1/R2 (not their logarithms)."""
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
