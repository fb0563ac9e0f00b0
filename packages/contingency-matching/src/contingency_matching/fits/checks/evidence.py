"""What the checks share: lines through parts of the points, their test, and the question."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from ...arrays import Floats, Ints
from ...errors import MatchingError
from ...tables.selection import n_distinct
from ...tables.table import Table, flag
from ..measures import log_ratio

# In log10 units of the behavior ratio: 0.015 is a difference of 3.5%.
MIN_EFFECT = 0.015
MIN_SHARE_EXPLAINED = 0.15
ALPHA = 0.002
# What a fit leaves unexplained at each point, and its degrees of freedom.
Residuals = tuple[Floats, int]


class Rival(NamedTuple):
    """Another reading of the column `name`, with its lead in log likelihood.

    One that `is_evident` from the table's layout comes before any lead. The option `way_out`
    rejects it.
    """

    gain: float
    name: str
    finding: str
    options: list[str]
    is_evident: bool = False
    way_out: str = "ignore"


def ask(table: Table, finding: str, options: Iterable[str]) -> MatchingError:
    """The error that says what was found, and gives the option for each reading."""
    *others, last = options
    return MatchingError(f"{table.source}: {finding}. Give {', '.join(others)} or {last}")


def ask_about_best(table: Table, rivals: Sequence[Rival]) -> None:
    """One true reading makes its neighbors look good too, as a task does its pay-offs."""
    if not rivals:
        return
    ranked = sorted(rivals, key=lambda rival: (not rival.is_evident, -rival.gain))
    options = [one for rival in ranked if rival.name == ranked[0].name for one in rival.options]
    ignore_all = " ".join(dict.fromkeys(flag(rival.way_out, rival.name) for rival in ranked))
    raise ask(table, ranked[0].finding, dict.fromkeys([*options, ignore_all]))


def centered(values: Floats, labels: Ints) -> Floats:
    """Each value less the mean of its label's values."""
    return values - (np.bincount(labels, values) / np.maximum(np.bincount(labels), 1))[labels]


def log_ratios(terms: Floats) -> tuple[Floats, Floats]:
    """Of the reinforcers and of the behavior, from (rows, 4) terms."""
    return log_ratio(terms[:, 2:]), log_ratio(terms[:, :2])


def off_lines(x: Floats, y: Floats, slopes: Ints, biases: Ints) -> Residuals:
    """Residuals and their degrees of freedom, with a slope and a bias for each label of those."""
    dx, dy = centered(x, biases), centered(y, biases)
    spread = np.bincount(slopes, dx * dx)
    has_slope = spread > 1e-12
    fitted = np.bincount(slopes, dx * dy) / np.where(has_slope, spread, np.inf)
    return dy - fitted[slopes] * dx, len(x) - n_distinct(biases) - int(has_slope.sum())


def matters(
    before: Residuals, after: Residuals, alpha: float, min_share: float = MIN_SHARE_EXPLAINED
) -> bool:
    """An F test of the richer model, which must also explain `min_share` of what was left."""
    (wide, wide_df), (narrow, narrow_df) = before, after
    total, left, n_added = float(wide @ wide), float(narrow @ narrow), wide_df - narrow_df
    if narrow_df < 1 or n_added < 1:
        return False
    noise = left / narrow_df + 1e-18
    gain = total - left - n_added * noise
    is_large = gain > max(len(wide) * MIN_EFFECT**2, min_share * total)
    return is_large and bool(fdtrc(n_added, narrow_df, (total - left) / n_added / noise) < alpha)
