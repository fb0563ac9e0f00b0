"""From an unreinforced sensitivity to the beta of the reference learner that gives it."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval, Ints, Seed, generator
from ..errors import MatchingError, check_count
from ..law.line import lines
from ..learners.rules import (
    DEFAULT_CONDITIONS,
    DEFAULT_LEARNING_RATE,
    DEFAULT_PARTICIPANTS,
    DEFAULT_TRIALS,
    check_conditions,
)
from ..learners.simulate import simulate_sessions
from ..result import INTERNAL, Block, Result, show

# Dense where the curve turns, sparse where it is nearly straight in log beta.
BETAS = np.array([0.03, 0.05, 0.075, 0.1, 0.125, 0.16, 0.2, 0.26, 0.35, 0.5, 0.7, 1, 1.6, 3])
N_EXPERIMENTS = 200
MAX_PARTICIPANTS = 100_000
# How far outside the interval of the trials' own beta a lookup may lie, as a factor.
AGREEMENT = 1.15

# (betas, n_participants, n_trials, rng) -> responses and reinforcers, each of the shape
# (betas, participants, conditions, 2).
Simulator = Callable[[Floats, int, int, np.random.Generator], tuple[Ints, Ints]]


@dataclass(frozen=True, eq=False)
class BetaLookup(Result):
    """The beta at which the reference learner has a given unreinforced sensitivity.

    Attributes:
        status: "ok" if one beta gives it, "ambiguous" if several do, and "out of range" if none
            does. In a verdict it can be "unsupported", when the trials rule that beta out.
            "unavailable" means that no lookup could be made.
        beta: The largest candidate or, in a verdict, the one that the trials bear out.
        candidates: Every beta that gives the sensitivity.
        reason: Why there is no beta, or why it is in doubt.
        curve: Each simulated beta and the typical sensitivity there, as (n, 2).
    """

    status: Literal["ok", "ambiguous", "out of range", "unsupported", "unavailable"]
    beta: float | None = None
    candidates: tuple[float, ...] = ()
    reason: str | None = None
    curve: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False, metadata=INTERNAL)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The doubt about a beta that is given, if there is any."""
        return (self.reason,) if self.reason and self.beta else ()

    def to_dict(self) -> dict[str, Any]:
        inverse = {"inverse_temperature": self.beta and 1 / self.beta}
        return super().to_dict() | inverse | {"warnings": list(self.warnings)}

    def blocks(self) -> list[Block]:
        if self.beta is None:
            return [f"No beta: {self.reason}"]
        doubt = "; ambiguous" if self.status == "ambiguous" else ""
        return [f"beta {show(self.beta)} (inverse temperature {show(1 / self.beta)}){doubt}"]


def supported_by(lookup: BetaLookup, beta_ci: Interval) -> BetaLookup:
    """Only the candidate that the trials bear out. A slope alone can point to the wrong one."""
    if not lookup.candidates:
        return lookup
    low, high = beta_ci
    near = [beta for beta in lookup.candidates if low / AGREEMENT <= beta <= high * AGREEMENT]
    if len(near) == 1:
        return replace(lookup, status="ok", beta=near[0], reason=None)
    if near:
        return replace(lookup, beta=None, reason="two betas give this sensitivity")
    reason = "the reference learner gives this sensitivity only at a beta that the trials rule out"
    return replace(lookup, status="unsupported", beta=None, reason=reason)


def _curve(
    simulator: Simulator, n_simulated: int, n_participants: int, n_trials: int, seed: Seed
) -> Floats:
    rng = generator(seed)
    counts = np.concatenate(simulator(BETAS, n_simulated, n_trials, rng), axis=-1)
    # Sessions are independent, so one pool of them recombines into many experiments.
    conditions = np.arange(counts.shape[2])
    summed = np.zeros((len(BETAS), N_EXPERIMENTS, len(conditions), 4))
    for _ in range(n_participants):
        drawn = rng.integers(n_simulated, size=(N_EXPERIMENTS, len(conditions)))
        summed += counts[:, drawn, conditions]
    slopes, _ = lines(summed[..., :2] - summed[..., 2:], summed[..., 2:])
    # The mean of the middle half: a lost condition can throw a slope far out.
    fitted = [row[~np.isnan(row)] for row in slopes]
    curve = [
        (beta, np.sort(row)[len(row) // 4 : len(row) - len(row) // 4].mean())
        for beta, row in zip(BETAS, fitted, strict=True)
        if 2 * len(row) >= N_EXPERIMENTS
    ]
    return np.reshape(curve, (-1, 2))


@functools.lru_cache(maxsize=32)
def _baited_curve(pairs: tuple[Interval, ...], learning_rate: float, *design: Any) -> Floats:
    def baited(betas: Floats, n: int, trials: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        run = simulate_sessions(
            betas, pairs, trials, n, learning_rate=learning_rate, seed=rng, keep_trials=False
        )
        return run.responses, run.reinforcers

    return _curve(baited, *design)


def look_up_beta(
    sensitivity: float,
    conditions: ArrayLike = DEFAULT_CONDITIONS,
    n_trials: int = DEFAULT_TRIALS,
    n_participants: int = DEFAULT_PARTICIPANTS,
    *,
    learning_rate: float = DEFAULT_LEARNING_RATE,
    seed: Seed = 0,
    simulator: Simulator | None = None,
) -> BetaLookup:
    """Find the betas whose typical unreinforced sensitivity, in this design, is the one given.

    The reference learner is simulated at 14 betas from 0.03 to 3. The typical slope at each is
    the mean of the middle half of 200 experiments, and is interpolated in log beta. The curve
    rises and then falls, with its peak near beta 0.1, so two betas can give one slope, or none.

    Args:
        sensitivity: The slope of the line through unreinforced responses.
        conditions: The pairs of set-up probabilities that were run.
        n_trials: The trials of each session.
        n_participants: How many participants' counts were summed.
        learning_rate: The reference learner's.
        seed: For the simulations: a number, or a numpy generator.
        simulator: Stands in for the baited schedule, and so for `conditions` and `learning_rate`.
            `analyze_choices` says how it is called.

    Returns:
        The beta, or the reason why there is none.

    Raises:
        MatchingError: If the sensitivity is no number, or the design is out of range.
    """
    if sensitivity is None or not math.isfinite(sensitivity):
        raise MatchingError(f"the sensitivity must be a number, not {sensitivity}")
    n_participants = check_count("the number of participants", n_participants)
    n_trials = check_count("the number of trials", n_trials)
    if n_participants > MAX_PARTICIPANTS:
        raise MatchingError(f"the lookup simulates at most {MAX_PARTICIPANTS} participants")
    # Short sessions vary more and cost less, so the built-in schedule runs more of them.
    n_simulated = max(96, 2 * n_participants, 0 if simulator else 24_000 // max(n_trials, 50))
    design = n_simulated, n_participants, n_trials, seed
    if simulator:
        curve = _curve(simulator, *design)
    else:
        pairs = tuple(map(tuple, check_conditions(conditions).tolist()))
        # A generator moves on between calls, so its curves cannot be kept.
        baited = _baited_curve if isinstance(seed, int) else _baited_curve.__wrapped__
        curve = baited(pairs, learning_rate, *design).copy()
    if len(curve) < 2:
        return BetaLookup("unavailable", reason="this design seldom gives the learner a line")
    log_betas, gaps = np.log(curve[:, 0]), curve[:, 1] - sensitivity
    (at,) = np.nonzero((gaps[:-1] > 0) != (gaps[1:] > 0))
    crossings = log_betas[at] + np.diff(log_betas)[at] * gaps[at] / (gaps[at] - gaps[at + 1])
    candidates = tuple(np.exp(crossings).tolist())
    if not candidates:
        reason = (
            f"a sensitivity of {sensitivity:.2f} is out of range: in this design the learner gives "
            f"{curve[:, 1].min():.2f} to {curve[:, 1].max():.2f} "
            f"(beta {curve[0, 0]:g} to {curve[-1, 0]:g})"
        )
        return BetaLookup("out of range", reason=reason, curve=curve)
    if len(candidates) == 1:
        return BetaLookup("ok", candidates[0], candidates, curve=curve)
    betas = " and ".join(f"{beta:.2g}" for beta in candidates)
    reason = f"a sensitivity of {sensitivity:.2f} is ambiguous: beta {betas} give it"
    return BetaLookup("ambiguous", candidates[-1], candidates, reason, curve)


def estimate_beta_from_sensitivity(
    sensitivity: float,
    conditions: ArrayLike = DEFAULT_CONDITIONS,
    n_trials: int = DEFAULT_TRIALS,
    n_participants: int = DEFAULT_PARTICIPANTS,
    *,
    learning_rate: float = DEFAULT_LEARNING_RATE,
    seed: Seed = 0,
    simulator: Simulator | None = None,
) -> float:
    """`look_up_beta` as a plain number. It warns if the sensitivity is ambiguous or out of range.

    Args:
        sensitivity: The slope of the line through unreinforced responses.
        conditions: The pairs of set-up probabilities that were run.
        n_trials: The trials of each session.
        n_participants: How many participants' counts were summed.
        learning_rate: The reference learner's.
        seed: For the simulations: a number, or a numpy generator.
        simulator: Stands in for the baited schedule, as in `look_up_beta`.

    Returns:
        The largest beta that gives the sensitivity or, if none does, the one that comes closest.

    Raises:
        MatchingError: If the sensitivity is no number, or the design is out of range or seldom
            gives a line.
    """
    design = conditions, n_trials, n_participants
    lookup = look_up_beta(
        sensitivity, *design, learning_rate=learning_rate, seed=seed, simulator=simulator
    )
    if lookup.status == "unavailable":
        raise MatchingError(f"no beta: {lookup.reason}; use more trials")
    if lookup.reason:
        warnings.warn(lookup.reason, stacklevel=2)
    betas, sensitivities = lookup.curve.T
    return lookup.beta or float(betas[np.abs(sensitivities - sensitivity).argmin()])
