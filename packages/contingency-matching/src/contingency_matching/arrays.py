"""Array types, and the conversion of what callers pass."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import MatchingError, check_count

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Interval: TypeAlias = tuple[float, float]
Seed: TypeAlias = "int | np.random.Generator"


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Numbers as an array, with NaN for None and for masked entries."""
    try:
        if hasattr(values, "mask") and isinstance(values, np.ndarray):
            return np.asarray(np.ma.filled(values.astype(float), np.nan))
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise MatchingError(f"{name} must be numbers in rows of equal length ({error})") from None


def generator(seed: Seed) -> "np.random.Generator":
    """The generator that was given, or a new one from a number."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_count("seed", seed, minimum=0))
