"""The slope that a subject's own choices would give if they had nothing to do with reward.

A side that is chosen more also earns more, so that slope is seldom 0. The table does not hold the
schedule, so the pay-off probabilities that it used, and whether it baited them, are estimated
from the trials. Each replay keeps the choices and deals those probabilities to the blocks anew.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from ..arrays import Bools, Floats, Interval, Ints
from ..law.line import t_interval
from ..result import Result

PROBABILITIES = np.array([0.002, 0.02, *np.arange(0.05, 0.96, 0.05), 0.995])
ROUNDS = 25
MIN_REPLAYS, MAX_REPLAYS = 20, 400
# Blocks drawn in all. With many blocks the slopes are close to normal, and few replays suffice.
BUDGET = 100_000
# Trials since a side was last chosen, in classes that each have one chance of pay.
WAIT_EDGES = np.array([2, 4])


@dataclass(frozen=True)
class Chance(Result):
    """What the subject's choices would give if they ignored reward.

    Attributes:
        level: The mean of the replays' slopes.
        interval: Their 95% range.
        p_value: One-sided, for whether the subject's preference goes with the side that pays more
            than it does in the replays. The slope itself is a poor test of that: following reward
            spreads the reinforcer ratios, and so can leave the slope at chance or below it.
        baited: Whether the replays hold a reinforcer until it is collected.
    """

    level: float
    interval: Interval
    p_value: float
    baited: bool


def _by_wait(choices: Ints, paid: Bools, blocks: Ints, n_blocks: int) -> Floats:
    """Responses, reinforcers and mean wait, each (2 sides, blocks, classes of wait)."""
    n_classes = len(WAIT_EDGES) + 1
    counts = np.zeros((3, 2, n_blocks * n_classes))
    for side in (0, 1):
        trials = np.flatnonzero(choices == side).astype(np.int32)
        waits = np.diff(trials, prepend=np.int32(-1))
        cells = blocks[trials] * n_classes
        for edge in WAIT_EDGES:
            cells += waits >= edge
        counts[0, side] = np.bincount(cells, minlength=counts.shape[2])
        counts[1, side] = np.bincount(cells[paid[trials]], minlength=counts.shape[2])
        # After twenty trials away a side is all but sure to be baited.
        counts[2, side] = np.bincount(cells, np.minimum(waits, 20), counts.shape[2])
    counts[2] = np.maximum(counts[2] / np.maximum(counts[0], 1), 1)
    return counts.reshape(3, 2, n_blocks, n_classes)


def _schedule(responses: Floats, earned: Floats, waits: Floats) -> tuple[Floats, float]:
    """How often each pair of PROBABILITIES was in force, by EM, and the log likelihood."""
    log_unpaid = waits[..., None] * np.log1p(-PROBABILITIES)
    log_paid = np.log(-np.expm1(log_unpaid))
    heights = (earned[..., None] * log_paid + (responses - earned)[..., None] * log_unpaid).sum(2)
    peaks = heights.max(axis=2, keepdims=True)
    first, second = np.exp(heights - peaks)
    shares = np.full((len(PROBABILITIES),) * 2, len(PROBABILITIES) ** -2.0)
    for _ in range(ROUNDS):
        likelihoods = ((first @ shares) * second).sum(axis=1) + 1e-300
        shares *= (first / likelihoods[:, None]).T @ second / len(first)
    return shares / shares.sum(), float(np.log(likelihoods).sum() + peaks.sum())


def _tracking(responses: Floats, earned: Floats | Ints) -> Floats:
    """How far a block's preference goes with its income, for (..., blocks, 2) reinforcers."""
    share = responses[:, 0] / np.maximum(responses.sum(axis=1), 1)
    return np.asarray((earned[..., 0] - earned[..., 1]) @ (share - share.mean()))


def _spread(replayed: Floats) -> float:
    """The standard deviation of one more replay about the mean of these."""
    return float(replayed.std(ddof=1) * np.sqrt(1 + 1 / len(replayed))) + 1e-9


@dataclass(frozen=True, eq=False)
class Replays:
    """`responses` is (blocks, 2), and `reinforcers` (replays, blocks, 2)."""

    responses: Floats
    reinforcers: Ints
    baited: bool
    p_value: float

    @classmethod
    def of(cls, choices: Ints, paid: Bools, sizes: Ints, n_blocks_in_table: int) -> "Replays":
        """The trials are those of one subject's blocks, end to end; `sizes` has their lengths."""
        rng = np.random.default_rng(0)
        blocks = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        responses, earned, waits = _by_wait(choices, paid, blocks, len(sizes))
        spaced = slice(None, None, 1 + len(sizes) // 1000)
        sample = responses[:, spaced], earned[:, spaced]
        plain = _schedule(*sample, np.ones_like(waits[:, spaced]))
        baiting = _schedule(*sample, waits[:, spaced])
        baited = baiting[1] > plain[1]
        shares = (baiting if baited else plain)[0]
        n_replays = int(np.clip(BUDGET // n_blocks_in_table, MIN_REPLAYS, MAX_REPLAYS))
        pairs = rng.choice(shares.size, (n_replays, len(sizes)), p=shares.ravel())
        reinforcers = np.zeros((n_replays, len(sizes), 2), dtype=np.int32)
        for side, places in enumerate(np.divmod(pairs, len(PROBABILITIES))):
            dealt, own = PROBABILITIES[places], responses[side].astype(int)
            if not baited:
                reinforcers[..., side] = rng.binomial(own.sum(axis=1), dealt)
            for wait in range(own.shape[1]) if baited else ():
                pay = 1 - (1 - dealt) ** waits[side, :, wait]
                reinforcers[..., side] += rng.binomial(own[:, wait], pay)
        made = responses.sum(axis=2).T
        tracking, replayed = _tracking(made, earned.sum(axis=2).T), _tracking(made, reinforcers)
        p_value = float(stdtr(n_replays - 1, (replayed.mean() - tracking) / _spread(replayed)))
        return cls(made, reinforcers, baited, p_value)

    def chance(self, slopes_of: Callable[[Floats, Ints], Floats]) -> Chance | None:
        """`slopes_of` fits every replay as the subject was fitted. None if too few give a line."""
        slopes = slopes_of(self.responses, self.reinforcers)
        slopes = slopes[np.isfinite(slopes)]
        if (n := len(slopes)) < MIN_REPLAYS / 2:
            return None
        level = float(slopes.mean())
        return Chance(level, t_interval(level, _spread(slopes), n - 1), self.p_value, self.baited)
