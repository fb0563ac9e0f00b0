"""The whole analysis of one subject's choices on concurrent schedules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval, Ints, Seed, generator
from ..errors import MatchingError, check_count
from ..law.line import MatchingFit, fit_matching, lines
from ..learners.comparison import LearnerComparison, compare_learners
from ..learners.rules import DEFAULT_CONDITIONS, MISSED, check_conditions
from ..learners.simulate import count_by_button
from ..learners.trials import check_trials
from ..result import Block, Result, show
from .chance import MIN_REPLAYS, ChanceLevel, Replay, baited_replay, chance_level, shuffled_counts
from .intervals import Sensitivity, over_participants
from .lookup import BetaLookup, Simulator, look_up_beta

EXCLUSIVE_SHARE = 0.95
NO_SCHEDULE = "not computed for this schedule"


@dataclass(frozen=True, eq=False)
class ChoiceAnalysis(Result):
    """Counts are per condition, summed over participants. `n_trials` includes the missed ones."""

    conditions: Floats | None
    labels: tuple[str, ...]
    n_participants: int
    n_trials: int
    n_missed: int
    responses: Ints
    reinforcers: Ints
    answered: Ints
    missed: Ints
    exclusive_preference: str | None
    unreinforced: Sensitivity
    total: Sensitivity
    estimated_beta: float | None
    estimated_beta_ci: Interval | None
    beta_reason: str | None
    best_model: str | None
    comparison: LearnerComparison
    lookup: BetaLookup
    warnings: tuple[str, ...]

    def blocks(self) -> list[Block]:
        table = [["measure", "sensitivity [95% CI]", "chance", "p", "log10 b [95% CI]", "R^2"]]
        for name, fit in (("unreinforced", self.unreinforced), ("total", self.total)):
            slope = show(fit.sensitivity, fit.sensitivity_ci)
            chance = show(fit.chance.level), show(fit.chance.p_value)
            bias = show(fit.log10_bias, fit.log10_bias_ci)
            table.append([name, slope, *chance, bias, show(fit.r_squared)])
        return [table, "", *self.comparison.blocks(), f"Lookup: {self.lookup}"]


def _exclusive_preference(responses: Ints, line: MatchingFit) -> str | None:
    """Describe it, if there is one, from (participants, conditions, 2) responses."""
    n_answered = responses.sum()
    if not n_answered:
        return None
    by_button = responses.sum(axis=(0, 1))
    if (share := by_button.max() / n_answered) >= EXCLUSIVE_SHARE:
        return f"{share:.1%} of responses were on button {by_button.argmax() + 1}"
    # Counterbalanced participants that each keep to one button sum to an even split.
    if (share := responses.sum(axis=1).max(axis=-1).sum() / n_answered) >= EXCLUSIVE_SHARE:
        return f"{share:.1%} of responses were on each participant's own preferred button"
    if not responses.min(axis=-1).any():
        return "every session kept to one button"
    one_sided = np.count_nonzero(responses.sum(axis=0), axis=-1) == 1
    if line.sensitivity is None and one_sided.mean() > 0.5:
        return f"only one button was pressed in {one_sided.sum()} of {len(one_sided)} conditions"
    return None


def _warnings(
    fits: dict[str, Sensitivity], comparison: LearnerComparison, lookup: BetaLookup
) -> list[str]:
    found = []
    for name, fit in fits.items():
        if fit.reason:
            found.append(f"{name} responses: {fit.reason}")
        else:
            found += [f"the {name} fit leaves out {point}" for point in fit.excluded]
    found += comparison.cautions
    if lookup.status in ("ambiguous", "out of range"):
        found.append(f"beta lookup: {lookup.reason}")
    return found


def analyze_choices(
    choices: ArrayLike,
    rewards: ArrayLike,
    conditions: ArrayLike | None = DEFAULT_CONDITIONS,
    *,
    seed: Seed = 0,
    labels: Sequence[str] | None = None,
    n_shuffles: int = 399,
    replay: Replay | None = None,
    simulator: Simulator | None = None,
) -> ChoiceAnalysis:
    """Analyze (participants, conditions, trials) choices of 0, 1 or MISSED, and 0/1 rewards.

    `conditions` holds the set-up probabilities. For any other schedule pass None: the chance
    level then needs `replay`, and the lookup `simulator`.
    """
    chosen, paid = check_trials(choices, rewards)
    pairs = None if conditions is None else check_conditions(conditions)
    if chosen.ndim != 3 or (pairs is not None and len(pairs) != chosen.shape[1]):
        expected = "conditions" if pairs is None else f"{len(pairs)} conditions"
        raise MatchingError(
            f"choices must have the shape (participants, {expected}, trials), not {chosen.shape}"
        )
    check_count("n_shuffles", n_shuffles, MIN_REPLAYS)
    rng = generator(seed)
    n_participants, n_conditions, n_trials = chosen.shape
    if labels is None:
        details = [""] * n_conditions if pairs is None else [f" ({a:g}, {b:g})" for a, b in pairs]
        labels = [f"condition {number}{detail}" for number, detail in enumerate(details, 1)]
    responses, earned = count_by_button(chosen, paid)
    summed = responses.sum(axis=0), earned.sum(axis=0)
    exclusive = _exclusive_preference(responses, fit_matching(*summed))
    if replay is None and pairs is not None:
        replay = baited_replay(pairs)

    fits, shuffled = {}, None
    for name, unreinforced in (("unreinforced", True), ("total", False)):
        line = fit_matching(*summed, unreinforced=unreinforced, labels=labels)
        if exclusive:
            reason = "exclusive preference, no slope"
            line = MatchingFit(line.n, excluded=line.excluded, reason=reason, points=line.points)
        if line.sensitivity is None or replay is None:
            chance = ChanceLevel(reason=line.reason if line.sensitivity is None else NO_SCHEDULE)
        else:
            shuffled = shuffled or shuffled_counts(chosen, responses, replay, n_shuffles, rng)
            slopes, _ = lines(shuffled[0] - unreinforced * shuffled[1], shuffled[1])
            chance = chance_level(line.sensitivity, slopes)
        fits[name] = over_participants(line, responses, earned, unreinforced, chance)

    comparison = compare_learners(chosen, paid, models=["softmax on payoff", "win-stay lose-shift"])
    slope = fits["unreinforced"].sensitivity
    if slope is None:
        lookup = BetaLookup("unavailable", reason="there is no unreinforced sensitivity")
    elif comparison.reward_blind:
        lookup = BetaLookup("unavailable", reason=comparison.reason)
    elif pairs is None and simulator is None:
        lookup = BetaLookup("unavailable", reason=NO_SCHEDULE)
    else:
        # Its own fixed seed: one design has one curve, whichever subject is looked up on it.
        design = DEFAULT_CONDITIONS if pairs is None else pairs
        lookup = look_up_beta(slope, design, n_trials, n_participants, simulator=simulator)
    warnings = _warnings({} if exclusive else fits, comparison, lookup)
    if exclusive:
        warnings.insert(0, f"exclusive preference, no slope: {exclusive}")
    missed = (chosen == MISSED).sum(axis=(0, 2))
    return ChoiceAnalysis(
        conditions=pairs,
        labels=tuple(labels),
        n_participants=n_participants,
        n_trials=chosen.size,
        n_missed=int(missed.sum()),
        responses=summed[0],
        reinforcers=summed[1],
        answered=summed[0].sum(axis=-1),
        missed=missed,
        exclusive_preference=exclusive,
        unreinforced=fits["unreinforced"],
        total=fits["total"],
        estimated_beta=comparison.beta,
        estimated_beta_ci=comparison.beta_ci,
        beta_reason=comparison.reason,
        best_model=comparison.best,
        comparison=comparison,
        lookup=lookup,
        warnings=tuple(warnings),
    )
