"""Temperature, top-k and top-p, and drawing from the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import LlmError, check_count


def log_total(log_probabilities: Sequence[float]) -> float:
    """The log of the summed probabilities."""
    top = max(log_probabilities)
    mass = 0.0
    for value in log_probabilities:
        mass += math.exp(value - top)
    if not mass >= 1:  # NaN: a NaN or infinite score, or no option with any probability.
        raise LlmError(f"the subject's scores are no distribution: {list(log_probabilities[:8])}")
    return top + math.log(mass)


def normalise(log_probabilities: Sequence[float]) -> list[float]:
    """The log probabilities, shifted so that the probabilities sum to 1."""
    total = log_total(log_probabilities)
    return [value - total for value in log_probabilities]


def sample(log_probabilities: Sequence[float], uniform: float) -> int:
    """The index of the option that a number from [0, 1) picks."""
    for index, value in enumerate(log_probabilities):
        uniform -= math.exp(value)
        if uniform < 0:
            return index
    return int(np.argmax(log_probabilities))  # The sum fell short of 1 by rounding.


@dataclass(frozen=True)
class Shaping:
    """How a subject's scores become the probabilities that its response is drawn from."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, int | float) and 0 <= self.temperature < math.inf):
            raise LlmError(f"temperature must be 0 or more, not {self.temperature!r}")
        if not (isinstance(self.top_p, int | float) and 0 < self.top_p <= 1):
            raise LlmError(f"top_p must be above 0 and at most 1, not {self.top_p!r}")
        if self.top_k is not None:
            check_count("top_k", self.top_k)

    def changed(self) -> dict[str, float]:
        """The settings that are not neutral."""
        neutral = vars(Shaping())
        return {name: value for name, value in vars(self).items() if value != neutral[name]}

    def apply(self, log_probabilities: Sequence[float]) -> list[float]:
        """Normalise, then shape in the order temperature, top-k, top-p."""
        normalised = normalise(log_probabilities)
        if self.temperature == 1 and self.top_k is None and self.top_p == 1:
            return normalised
        values = np.array(normalised)
        # Ties go to the earlier option.
        order = np.argsort(-np.array(log_probabilities), kind="stable")
        n_kept = self.top_k if self.temperature else 1
        kept = (values[order[:n_kept]] - values.max()) / (self.temperature or 1)
        if self.top_p < 1:
            mass = np.exp(kept) / np.exp(kept).sum()
            kept = kept[: 1 + int((np.cumsum(mass)[:-1] < self.top_p - 1e-12).sum())]
        values[:] = -np.inf
        values[order[: len(kept)]] = kept
        return normalise(values.tolist())
