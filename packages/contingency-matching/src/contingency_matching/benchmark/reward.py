"""Whether a subject uses reward, and how much of it the subject earns.

A subject that ignores reward makes the same choices whatever the schedule does. The tests rest on
that alone, and so hold whatever else it does.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr

from ..arrays import Floats, Interval, Ints, as_floats
from ..errors import MatchingError
from ..law.line import t_quantile
from ..learners.rules import MISSED
from ..learners.trials import check_trials
from .chance import Replay
from .sensitivity import UNSEEN_SESSIONS, sessions_lock

N_SHUFFLES = 3999
MIN_ORDERS = 100
# How the 5% of false alarms is shared among: favoring the richer button, favoring the poorer one,
# and answering to luck. Nearly every subject that uses reward does the first.
RICHER, POORER, LUCK = 0.88, 0.04, 0.08
# How much a choice counts toward the luck of 1, 2 and 3 trials before it.
LAG_WEIGHTS = 1.0, 0.6, 0.36
# Two buttons whose replayed reinforcers are this close, in ln of their ratio, count as equal.
EQUAL = 0.15


def programmed_richness(conditions: Floats) -> Floats:
    """ln(p1 / p2) for each condition. A probability of 0 counts as a hundredth of the other."""
    floor = np.maximum(conditions.max(axis=1, keepdims=True) / 100, 1e-12)
    first, second = np.log(np.maximum(conditions, floor)).T
    return np.asarray(first - second)


def replayed_richness(shape: tuple[int, ...], replay: Replay, rng: np.random.Generator) -> Floats:
    """ln(R1 / R2) for each condition, from what a coin earns there in sessions of this shape."""
    n_conditions, n_trials = shape[1:]
    n_coins = max(2, 2000 // n_trials)
    coins = rng.integers(0, 2, (n_coins, n_conditions, n_trials))
    # Each coin and its mirror image, so that neither button is pressed more.
    coins = np.concatenate([coins, 1 - coins])
    assigned = np.broadcast_to(np.arange(n_conditions), (1, *coins.shape[:2]))
    first, second = replay(coins, assigned, rng).sum(axis=(0, 1)).T + 0.5
    richness = np.log(first / second)
    clear = np.abs(richness) > np.maximum(EQUAL, 2 * np.sqrt(1 / first + 1 / second))
    return np.where(clear, richness, 0.0)


def _leanings(p_first: Floats) -> Floats:
    """How far each session is from an even split. NaN marks a missed trial."""
    answered = np.maximum((~np.isnan(p_first)).sum(axis=-1), 1)
    return np.asarray(np.nansum(p_first - 0.5, axis=-1) / answered)


def _shuffle_test(leanings: Floats, richness: Floats, rng: np.random.Generator) -> list[float]:
    """One-sided p values for favoring the richer button, and the poorer."""
    shuffled = np.zeros(N_SHUFFLES)
    for own in leanings:
        shuffled += rng.permuted(np.tile(own, (N_SHUFFLES, 1)), axis=1) @ richness
    observed = (leanings @ richness).sum()
    # The real order counts as one of the shuffles, and ties count against it.
    as_extreme = (shuffled >= observed - 1e-9).sum(), (shuffled <= observed + 1e-9).sum()
    return [(1 + int(count)) / (1 + N_SHUFFLES) for count in as_extreme]


def _slope_test(leanings: Floats, richness: Floats, n_trials: int) -> list[float]:
    """The same two p values by a t test, for a design with too few orders to shuffle."""
    x, y = richness - richness.mean(), leanings - leanings.mean(axis=1, keepdims=True)
    spread, df = len(y) * (x @ x), y.size - len(y) - 1
    slope = (y @ x).sum() / spread
    # Sessions that agree exactly have still been measured only to the nearest press.
    variance = max(((y - slope * x) ** 2).sum() / df, n_trials**-2.0)
    t = slope / np.sqrt(variance / spread)
    return [float(stdtr(df, -t)), float(stdtr(df, t))]


def chance_of_reward(choices: Ints, probabilities: Floats, *, baited: bool) -> Floats:
    """The probability that each choice would be rewarded, given the choices before it.

    Args:
        choices: An array of 0, 1 or MISSED, as (..., trials) with a session in each row.
        probabilities: Each option's probability of being set up, as (..., trials, 2).
        baited: Whether a reward that is set up waits until it is collected.

    Returns:
        An array in the shape of `choices`, with 0 for a missed trial.
    """
    chances = np.zeros(choices.shape)
    for button in (0, 1):
        pressed, chance = choices == button, probabilities[..., button]
        if baited:
            # The log chance of no set-up since the last press. It only falls as trials go by.
            empty = np.log1p(-np.minimum(chance, 1 - 1e-12)).cumsum(axis=-1)
            at_press = np.roll(np.where(pressed, empty, 0), 1, axis=-1)
            at_press[..., 0] = 0
            chance = -np.expm1(empty - np.minimum.accumulate(at_press, axis=-1))
        chances += pressed * chance
    return chances


def _luck_test(choices: Ints, rewards: Floats, chances: Floats, p_first: Floats) -> float | None:
    """The p value of a z test that luck predicts the next three choices, if it can be tested."""
    side = np.where(choices == MISSED, 0, 1 - 2 * choices)
    answered = ~np.isnan(p_first)
    leaning = np.nan_to_num(2 * p_first - 1)
    so_far = leaning.cumsum(axis=-1) / (answered.cumsum(axis=-1) + 1)
    later = np.zeros(choices.shape)
    for lag, weight in enumerate(LAG_WEIGHTS, 1):
        later[..., :-lag] += (
            weight * (leaning[..., lag:] - so_far[..., :-lag]) * answered[..., lag:]
        )
    weights = side * later
    variance = (weights**2 * chances * (1 - chances)).sum()
    # The normal curve needs many outcomes that could have gone either way.
    if variance <= 10 * (weights**2 * (chances * (1 - chances) > 0)).max() / 4:
        return None
    z = (weights * ((rewards > 0) - chances)).sum() / np.sqrt(variance)
    return float(2 * ndtr(-abs(z)))


def luck_test(
    choices: ArrayLike, rewards: ArrayLike, probabilities: ArrayLike, *, baited: bool = True
) -> float:
    """Test whether a subject uses reward, on any schedule whose probabilities are known.

    Luck is whether a choice was rewarded, less the chance that it would be. It cannot predict the
    later choices of a subject that ignores reward. This needs no conditions to compare.

    Args:
        choices: 0, 1 or MISSED, as (..., trials) with a session in each row. Pad with MISSED.
        rewards: What each choice earned.
        probabilities: Each option's probability of being set up, as (..., trials, 2) or any shape
            that broadcasts to it.
        baited: Whether a reward that is set up waits until it is collected.

    Returns:
        A two-sided p value. It is 1 if too few outcomes could have gone either way.

    Raises:
        MatchingError: If the arrays are coded otherwise, or their shapes do not agree.
    """
    chosen, paid = check_trials(choices, rewards)
    try:
        set_ups = np.broadcast_to(as_floats("probabilities", probabilities), (*chosen.shape, 2))
    except ValueError:
        raise MatchingError(f"probabilities must have the shape {(*chosen.shape, 2)}") from None
    if not ((set_ups >= 0) & (set_ups <= 1)).all():
        raise MatchingError("probabilities must be between 0 and 1")
    p_first = np.where(chosen == MISSED, np.nan, 1.0 - chosen)
    p_value = _luck_test(chosen, paid, chance_of_reward(chosen, set_ups, baited=baited), p_first)
    return 1.0 if p_value is None else p_value


def reward_p_value(
    choices: Ints,
    rewards: Floats,
    p_first: Floats,
    richness: Floats,
    conditions: Floats | None,
    rng: np.random.Generator,
) -> float | None:
    """The benchmark's p value against ignoring reward: the best of its tests, each by its share.

    `p_first` is the subject's probability of button 1, or its choice of it, with NaN for a miss.
    """
    leanings, (n_participants, n_conditions, n_trials) = _leanings(p_first), choices.shape
    tests: list[tuple[float, float]] = []  # Each p value, with its share of the false alarms.
    enough_orders = n_participants * math.lgamma(n_conditions + 1) >= math.log(MIN_ORDERS)
    if enough_orders:
        tests += zip(_shuffle_test(leanings, richness, rng), (RICHER, POORER), strict=True)
    elif n_participants * (n_conditions - 1) > 2:
        tests += zip(_slope_test(leanings, richness, n_trials), (RICHER, POORER), strict=True)
    if conditions is not None:
        set_ups = np.broadcast_to(conditions[:, None], (*choices.shape, 2))
        chances = chance_of_reward(choices, set_ups, baited=True)
        luck = _luck_test(choices, rewards, chances, p_first)
        # Luck alone is too weak a test for its silence to count as a finding.
        if luck is not None and (tests or luck <= 0.05):
            tests.append((luck, LUCK if enough_orders else RICHER))
    total = sum(share for _, share in tests)
    return min((min(1.0, p * total / share) for p, share in tests), default=None)


def richer_share(responses: Ints, richness: Floats) -> tuple[float | None, Interval | None]:
    """The share on the richer button in the unequal conditions, and its interval.

    `responses` is (participants, conditions, 2).
    """
    on_richer = responses[:, richness > 1e-9, 0].sum(1) + responses[:, richness < -1e-9, 1].sum(1)
    answered = responses[:, np.abs(richness) > 1e-9].sum(axis=(1, 2))
    if not answered.any():
        return None, None
    share, n = float(on_richer.sum() / answered.sum()), int(np.count_nonzero(answered))
    if n < 2:
        return share, None
    errors = (on_richer - share * answered) / answered.sum()
    by_participant = t_quantile(n - 1) * np.sqrt(errors @ errors * n / (n - 1))
    reach = max(
        by_participant, 2 * np.sqrt((share * (1 - share) + 1 / answered.sum()) / answered.sum())
    )
    unseen = UNSEEN_SESSIONS if sessions_lock(responses) else 0
    moved = (share * n + (1 - share) * unseen) / (n + unseen)
    return share, (max(0.0, min(share - reach, moved)), min(1.0, max(share + reach, moved)))


def best_points(conditions: Floats, n_trials: int) -> float:
    """What the best strategy expects from a session of each condition, if told the probabilities.

    It stays on the richer button, and every so often collects from the poorer one.
    """
    poorer, richer = np.sort(conditions, axis=1).T[..., None]
    visits = np.arange(1, n_trials // 2 + 1)
    best = n_trials * richer[:, 0]
    # The last visit ends the session, or comes just before its end.
    for n_after in (0, 1):
        # The visits are as evenly spaced as whole trials allow.
        gap, n_longer = np.divmod(n_trials - n_after, visits)
        collected = (visits - n_longer) * (1 - (1 - poorer) ** gap)
        collected += n_longer * (1 - (1 - poorer) ** (gap + 1))
        # Each return to the richer button finds two trials' baiting.
        returns = (visits - 1 + n_after) * richer * (1 - richer)
        points = collected + (n_trials - visits) * richer + returns
        best = np.maximum(best, points.max(axis=1, initial=0))
    return float(best.sum())
