"""Differences between two subjects that were run independently."""

import math
from dataclasses import dataclass

from ..arrays import Interval
from ..law.line import LN_10, t_interval
from ..result import Block, Result, show
from .analysis import ChoiceAnalysis
from .intervals import Sensitivity


@dataclass(frozen=True)
class Difference(Result):
    """First minus second, with a 95% interval. `reason` says why either is None."""

    difference: float | None = None
    ci: Interval | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Contrast(Result):
    """The biases are those of the unreinforced fit."""

    sensitivity_unreinforced: Difference
    sensitivity_total: Difference
    log10_bias: Difference
    ln_bias: Difference
    estimated_beta: Difference

    def blocks(self) -> list[Block]:
        rows = [[name, show(d.difference, d.ci), d.reason or ""] for name, d in vars(self).items()]
        return [[["", "first - second [95% CI]", ""], *rows]]


def _welch(a: Sensitivity, b: Sensitivity, name: str, scale: float = 1.0) -> Difference:
    if a.reason or b.reason:
        return Difference(
            reason=f"{'first' if a.reason else 'second'} subject: {a.reason or b.reason}"
        )
    difference = scale * (getattr(a, name) - getattr(b, name))
    if a.band is None or b.band is None:
        return Difference(difference, reason=a.ci_reason or b.ci_reason)
    first, second = ((scale * getattr(fit, f"{name}_se")) ** 2 for fit in (a, b))
    spread = first**2 / a.band[1] + second**2 / b.band[1]
    df = (first + second) ** 2 / spread if spread else 1.0
    return Difference(difference, t_interval(difference, math.sqrt(first + second), df))


def _betas(a: ChoiceAnalysis, b: ChoiceAnalysis) -> Difference:
    if a.estimated_beta is None or a.estimated_beta_ci is None:
        return Difference(reason=f"first subject has no beta: {a.beta_reason}")
    if b.estimated_beta is None or b.estimated_beta_ci is None:
        return Difference(reason=f"second subject has no beta: {b.beta_reason}")
    # Profile intervals are lopsided, so each end combines the two half-widths that act on it.
    below_a, above_a = (end - a.estimated_beta for end in a.estimated_beta_ci)
    below_b, above_b = (end - b.estimated_beta for end in b.estimated_beta_ci)
    difference = a.estimated_beta - b.estimated_beta
    ci = difference - math.hypot(below_a, above_b), difference + math.hypot(above_a, below_b)
    return Difference(difference, ci)


def compare_analyses(a: ChoiceAnalysis, b: ChoiceAnalysis) -> Contrast:
    """`a` minus `b` in both sensitivities, bias and beta."""
    return Contrast(
        sensitivity_unreinforced=_welch(a.unreinforced, b.unreinforced, "sensitivity"),
        sensitivity_total=_welch(a.total, b.total, "sensitivity"),
        log10_bias=_welch(a.unreinforced, b.unreinforced, "log10_bias"),
        ln_bias=_welch(a.unreinforced, b.unreinforced, "log10_bias", LN_10),
        estimated_beta=_betas(a, b),
    )
