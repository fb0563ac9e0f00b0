"""An estimate with its interval, and the difference between two."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any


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
        value, ci = self.estimate, self.ci
        if value is not None and not math.isfinite(value):
            value = None
            object.__setattr__(self, "reason", self.reason or f"it came out as {self.estimate}")
        has_ends = ci is not None and all(end is not None and math.isfinite(end) for end in ci)
        has_interval = ci is not None and has_ends and value is not None
        object.__setattr__(self, "estimate", None if value is None else float(value))
        object.__setattr__(self, "ci", tuple(map(float, ci or ())) if has_interval else None)

    @classmethod
    def mean_of(cls, values: Iterable[float], label: str | None = None) -> Estimate:
        """The mean of independent values, with a t interval.

        Args:
            values: One for each participant, say.
            label: Its name in tables.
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
        """The difference from an independent estimate (Zou and Donner's interval, 2008)."""
        if self.estimate is None or other.estimate is None:
            return Estimate(None, reason="one of the two has no estimate", label=self.label)
        if self.scale != other.scale:
            return Estimate(None, reason="the two are on different scales", label=self.label)
        difference = self.estimate - other.estimate
        bare = Estimate(difference, label=self.label, scale=self.scale)
        if self.ci is None or other.ci is None:
            return replace(bare, reason="one of the two has no interval")
        below = math.hypot(self.estimate - self.ci[0], other.ci[1] - other.estimate)
        above = math.hypot(self.ci[1] - self.estimate, other.estimate - other.ci[0])
        return replace(bare, ci=(difference - below, difference + above))

    def to_dict(self) -> dict[str, Any]:
        """The estimate as JSON."""
        return {name: value for name, value in vars(self).items() if name != "label"}
