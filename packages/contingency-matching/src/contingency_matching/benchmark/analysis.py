"""The whole analysis of one subject's choices on concurrent schedules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Interval, Ints, Seed, as_floats, generator
from ..errors import MatchingError, check_count
from ..law.fitting import fit_matching
from ..law.line import MatchingFit, lines
from ..learners.catalog import LEARNER, find_model
from ..learners.model import Model
from ..learners.rules import DEFAULT_CONDITIONS, MISSED, check_conditions
from ..learners.simulate import count_by_button
from ..learners.trials import Trials, check_trials
from . import reward
from .chance import MIN_REPLAYS, ChanceLevel, Replay, baited_replay, chance_level, shuffled_counts
from .lookup import BetaLookup, Simulator, look_up_beta, supported_by
from .rule import RuleDescription, describe_rule
from .sensitivity import Sensitivity, behavior_of, over_participants
from .verdict import ChoiceAnalysis

EXCLUSIVE_SHARE = 0.95
MAX_MISSED_SHARE = 0.1
RATIOS_ALIKE = "no line: the obtained reinforcer ratios differ by no more than their own error"
AVOIDING_SHARE = 0.4
AVOIDS = "no line: by favoring the poorer button it evens out or reverses the programmed ratios"
NO_SCHEDULE = "not computed for this schedule"


def _exclusive_preference(responses: Ints, line: MatchingFit, buttons: Sequence[str]) -> str | None:
    """Describe it, if there is one, from (participants, conditions, 2) responses."""
    n_answered = responses.sum()
    if not n_answered:
        return None
    by_button = responses.sum(axis=(0, 1))
    if (share := by_button.max() / n_answered) >= EXCLUSIVE_SHARE:
        return f"{share:.1%} of responses were on button {buttons[by_button.argmax()]}"
    # Counterbalanced participants that each keep to one button sum to an even split.
    if (share := responses.sum(axis=1).max(axis=-1).sum() / n_answered) >= EXCLUSIVE_SHARE:
        return f"{share:.1%} of responses were on each participant's own preferred button"
    if not responses.min(axis=-1).any():
        return "every session kept to one button"
    one_sided = np.count_nonzero(responses.sum(axis=0), axis=-1) == 1
    if line.sensitivity is None and one_sided.mean() > 0.5:
        return f"only one button was pressed in {one_sided.sum()} of {len(one_sided)} conditions"
    return None


def _sensitivities(
    choices: Ints,
    responses: Ints,
    earned: Ints,
    labels: Sequence[str],
    buttons: Sequence[str],
    no_line: str | None,
    differ: bool,
    replay: Replay | None,
    n_shuffles: int,
    rng: np.random.Generator,
) -> list[Sensitivity]:
    """The unreinforced line and the total one, each with its chance level and intervals."""
    sums = responses.sum(axis=0), earned.sum(axis=0)
    names = [f"{kind} {button}" for kind in ("responses", "reinforcers") for button in buttons]
    fits, shuffled, mirrored = [], None, None
    for unreinforced in (True, False):
        line = fit_matching(*sums, unreinforced=unreinforced, labels=labels, names=names)
        if no_line or (line.sensitivity is not None and _ratios_alike(line, responses, earned)):
            reason = no_line or RATIOS_ALIKE
            line = MatchingFit(line.n, excluded=line.excluded, reason=reason, points=line.points)
        if line.sensitivity is None or replay is None:
            chance = ChanceLevel(reason=line.reason if line.sensitivity is None else NO_SCHEDULE)
        else:
            shuffled = shuffled or shuffled_counts(choices, responses, replay, n_shuffles, rng)
            slopes, _ = lines(behavior_of(*shuffled, unreinforced), shuffled[1])
            chance = chance_level(slopes)
            if mirrored is None:
                # What the sessions would have earned with their buttons swapped, over 8 replays.
                swapped = np.where(choices == MISSED, MISSED, 1 - choices)
                in_place = np.broadcast_to(np.arange(len(labels)), (8, *choices.shape[:2]))
                mirrored = replay(swapped, in_place, rng).mean(axis=0)
        fits.append(
            over_participants(line, responses, earned, unreinforced, chance, mirrored, differ)
        )
    return fits


def _ratios_alike(line: MatchingFit, responses: Ints, reinforcers: Ints) -> bool:
    """Whether the obtained ratios differ by so little beside their error that any slope fits."""
    used = np.delete(reinforcers, [point.index for point in line.excluded], axis=1)
    sums = used.sum(axis=0)
    # The error of counting, or that of a jackknife over participants if it is larger.
    rest = np.log(np.maximum(sums - used, 0.5)) @ [1, -1]
    variances = np.maximum((1 / sums).sum(axis=1), rest.var(axis=0) * (len(used) - 1))
    ratios = np.log(sums) @ [1, -1]
    spread = (ratios - np.average(ratios, weights=1 / variances)) ** 2 / variances
    # Luck moves both ratios together, and so pulls harder on a slope that is far below 1.
    slope, _ = lines(responses.sum(axis=0), reinforcers.sum(axis=0))
    return bool(spread.sum() < 3 * (len(sums) - 1) * max(1.0, 1 - float(slope)) ** 2)


def _reward_use(
    choices: Ints,
    rewards: Floats,
    probabilities: ArrayLike | None,
    conditions: Floats | None,
    replay: Replay | None,
    rng: np.random.Generator,
) -> tuple[float | None, float | None, Interval | None]:
    """The p value of the test of reward, and the share on the richer button with its interval."""
    if replay is None or (choices == MISSED).all():
        return None, None, None
    if conditions is None:
        richness = reward.replayed_richness(choices.shape, replay, rng)
    else:
        richness = reward.programmed_richness(conditions)
    share, share_ci = reward.richer_share(count_by_button(choices, rewards)[0], richness)
    if conditions is None and not np.ptp(richness):
        return None, share, share_ci
    p_first = 1.0 - choices if probabilities is None else as_floats("probabilities", probabilities)
    p_first = np.where(choices == MISSED, np.nan, p_first)
    p_value = reward.reward_p_value(choices, rewards, p_first, richness, conditions, rng)
    return p_value, share, share_ci


def _lookup(
    rule: RuleDescription,
    slope: float | None,
    trials: Trials,
    conditions: Floats | None,
    simulator: Simulator | None,
) -> BetaLookup:
    """The lookup of an unreinforced slope, for a subject whose rule has a beta."""
    if rule.name != LEARNER.name:
        reason = f"it is for {LEARNER.name} alone"
    elif trials.windowed or trials.n_missed > MAX_MISSED_SHARE * np.prod(trials.shape):
        reason = "it assumes no window and few missed trials"
    elif slope is None:
        reason = "there is no unreinforced sensitivity"
    elif conditions is None and simulator is None:
        reason = NO_SCHEDULE
    else:
        n_participants, _, n_trials = trials.shape
        pairs = DEFAULT_CONDITIONS if conditions is None else conditions
        # Its own fixed seed: one design has one curve, whichever subject is looked up on it.
        lookup = look_up_beta(slope, pairs, n_trials, n_participants, simulator=simulator)
        return supported_by(lookup, rule.intervals["beta"])
    return BetaLookup("unavailable", reason=reason)


def _warnings(exclusive: str | None, unreinforced: Sensitivity, total: Sensitivity) -> list[str]:
    if exclusive:
        return [f"exclusive preference, no slope: {exclusive}"]
    warnings = []
    for name, fit in (("unreinforced", unreinforced), ("total", total)):
        if fit.reason:
            warnings.append(f"{name} responses: {fit.reason}")
        else:
            warnings += [f"the {name} fit leaves out {point}" for point in fit.excluded]
    return warnings


def _no_beta(rule: RuleDescription, uses_reward: bool | None) -> str | None:
    if uses_reward is False:
        return "reward use is not shown"
    if rule.reason:
        return rule.reason
    return None if "beta" in rule.parameters else f"{rule.name} has no temperature"


def analyze_choices(
    choices: ArrayLike,
    rewards: ArrayLike,
    conditions: ArrayLike | None = DEFAULT_CONDITIONS,
    *,
    shown: str | int = "history",
    named_first: ArrayLike | None = None,
    probabilities: ArrayLike | None = None,
    models: Sequence[Model] = (),
    seed: Seed = 0,
    labels: Sequence[str] | None = None,
    buttons: Sequence[str] = ("1", "2"),
    n_shuffles: int = 399,
    replay: Replay | None = None,
    simulator: Simulator | None = None,
) -> ChoiceAnalysis:
    """Give the benchmark's verdict on one subject.

    Args:
        choices: 0, 1 or MISSED, as (participants, conditions, trials).
        rewards: What each choice earned. Any amount is one reinforcer, and the rules take
            amounts in units of their mean.
        conditions: The pairs of set-up probabilities, or None for any other schedule.
        shown: What the subject knew on each trial: its whole "history", only the "totals", or
            this number of latest trials. It is ranked only on rules that need no more.
        named_first: The button, 0 or 1, that was named first: for each participant, or each trial.
        probabilities: The subject's own probability of button 0 on each trial, if it gave one.
        models: Your own models, to be ranked beside the built-in ones.
        seed: For the shuffles: a number, or a numpy generator.
        labels: The conditions' names.
        buttons: The two buttons' names.
        n_shuffles: The replays behind each chance level, at least 39.
        replay: For another schedule, what given choices earn on it. The test of reward and the
            chance levels need this. It is called as `replay(choices, assigned, rng)`, and the
            choices may be others than the subject's. In replay `i`, session `[p, c]` runs under
            condition `assigned[i, p, c]`. It returns the reinforcers, as
            (replays, participants, conditions, 2).
        simulator: For another schedule, the reference learner on it. The lookup needs this. It is
            called as `simulator(betas, n_participants, n_trials, rng)`, and returns responses and
            reinforcers, each as (betas, participants, conditions, 2).

    Returns:
        The verdict, the two matching lines and the lookup.

    Raises:
        MatchingError: If the arrays are coded otherwise or do not fit the conditions.
    """
    chosen, paid = check_trials(choices, rewards)
    pairs = None if conditions is None else check_conditions(conditions)
    if chosen.ndim != 3 or (pairs is not None and len(pairs) != chosen.shape[1]):
        expected = "conditions" if pairs is None else f"{len(pairs)} conditions"
        raise MatchingError(
            f"choices must have the shape (participants, {expected}, trials), not {chosen.shape}"
        )
    check_count("n_shuffles", n_shuffles, MIN_REPLAYS)
    window = None
    if shown not in ("history", "totals"):
        window = check_count('shown, unless "history" or "totals",', shown)
    if named_first is not None and np.ndim(named_first) == 1:
        named_first = np.reshape(named_first, (-1, 1, 1))
    amounts = paid / paid[paid > 0].mean() if paid.any() else paid
    trials = Trials(
        chosen, amounts, named_first=named_first, probabilities=probabilities, window=window
    )
    n_participants, n_conditions, n_trials = chosen.shape
    if labels is None:
        details = [""] * n_conditions if pairs is None else [f" ({a:g}, {b:g})" for a, b in pairs]
        labels = [f"condition {number}{detail}" for number, detail in enumerate(details, 1)]
    responses, earned = count_by_button(chosen, paid)
    summed = responses.sum(axis=0), earned.sum(axis=0)
    exclusive = _exclusive_preference(responses, fit_matching(*summed), buttons)
    if replay is None and pairs is not None:
        replay = baited_replay(pairs)

    p_value, richer_share, richer_share_ci = _reward_use(
        chosen, paid, probabilities, pairs, replay, generator(seed)
    )
    uses_reward = None if p_value is None else p_value <= 0.05
    rule = describe_rule(
        trials, n_conditions, shown != "totals", uses_reward, [*map(find_model, models)]
    )
    beta_reason = _no_beta(rule, uses_reward)
    no_line = "exclusive preference, no slope" if exclusive else None
    if uses_reward and richer_share is not None and richer_share < AVOIDING_SHARE:
        no_line = no_line or AVOIDS
    unreinforced, total = _sensitivities(
        chosen,
        responses,
        earned,
        labels,
        buttons,
        no_line,
        rule.participants_differ,
        replay,
        n_shuffles,
        generator(seed),
    )

    if beta_reason:
        lookup = BetaLookup("unavailable", reason=beta_reason)
    else:
        lookup = _lookup(rule, unreinforced.sensitivity, trials, pairs, simulator)
    missed = (chosen == MISSED).sum(axis=(0, 2))
    on_first_named = (trials.first_named * (2 * trials.first - 1) > 0).sum() / max(trials.n, 1)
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
        uses_reward=uses_reward,
        uses_reward_p=p_value,
        richer_share=richer_share,
        richer_share_ci=richer_share_ci,
        points=int(earned.sum()),
        best_points=None if pairs is None else n_participants * reward.best_points(pairs, n_trials),
        description=rule,
        first_named_share=None if rule.order_bias is None else float(on_first_named),
        estimated_beta=None if beta_reason else rule.parameters["beta"],
        estimated_beta_ci=None if beta_reason else rule.intervals["beta"],
        beta_reason=beta_reason,
        exclusive_preference=exclusive,
        unreinforced=unreinforced,
        total=total,
        lookup=lookup,
        warnings=tuple(_warnings(exclusive, unreinforced, total)),
    )
