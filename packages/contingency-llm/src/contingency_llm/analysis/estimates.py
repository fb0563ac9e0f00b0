"""An estimate with its interval, and the difference between two."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import contingency_matching as matching


@dataclass(frozen=True)
class Estimate:
    """One number that a run gives. What cannot be estimated is None, with a reason.

    Args:
        estimate: The value. NaN and infinity become None.
        ci: Its 95% interval, as (low, high).
        reason: Why the value or the interval is missing.
        label: Its name in tables, if not its key in `Summary.estimates`.
        chance: The value that chance alone would give.
        p_value: Of the test against chance.
        scale: What it is a parameter of, such as a rule's name. Only estimates on one scale are
            compared, averaged or drawn on one axis.
    """

    estimate: float | None
    ci: tuple[float, float] | None = None
    reason: str | None = None
    label: str | None = None
    chance: float | None = None
    p_value: float | None = None
    scale: str | None = None

    def __post_init__(self) -> None:
        value, ci, reason = self.estimate, self.ci, self.reason
        if value is not None and not math.isfinite(value):
            value, reason = None, reason or f"it came out as {value}"
        if value is None or not all(end is not None and math.isfinite(end) for end in ci or ()):
            ci = None
        # Plain floats, since numpy's are no JSON.
        object.__setattr__(self, "estimate", None if value is None else float(value))
        object.__setattr__(self, "ci", None if ci is None else tuple(map(float, ci)))
        object.__setattr__(self, "reason", reason)

    @classmethod
    def mean_of(cls, values: Iterable[float], label: str | None = None) -> Estimate:
        """The mean of independent values, with a t interval.

        Args:
            values: One for each participant, say.
            label: Its name in tables.

        Returns:
            The mean. It has no interval if the values are all equal.
        """
        from scipy.special import stdtrit

        values = list(map(float, values))
        if not values or not all(map(math.isfinite, values)):
            return cls(None, reason="a value is missing", label=label)
        mean = fmean(values)
        if len(set(values)) == 1:
            return cls(mean, reason="an interval needs values that differ", label=label)
        margin = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
        return cls(mean, (mean - margin, mean + margin), label=label)

    def minus(self, other: Estimate) -> Estimate:
        """Subtract an independent estimate.

        Args:
            other: The same measure, from another run.

        Returns:
            The difference with its interval, or the reason why there is none.
        """
        if self.estimate is None or other.estimate is None:
            return Estimate(None, reason="one of the two has no estimate", label=self.label)
        if self.scale != other.scale:
            return Estimate(None, reason="the two are on different scales", label=self.label)
        difference = self.estimate - other.estimate
        bare = Estimate(difference, label=self.label, scale=self.scale)
        if self.ci is None or other.ci is None:
            return replace(bare, reason="one of the two has no interval")
        ci = matching.difference_interval(self.estimate, self.ci, other.estimate, other.ci)
        return replace(bare, ci=ci)

    def to_dict(self) -> dict[str, Any]:
        """The estimate as JSON."""
        return {name: value for name, value in vars(self).items() if name != "label"}
