"""Whether an unused column of a table of trials holds rewards that the one in use leaves out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Bools, Floats
from ...tables.cells import numbers_in
from ...tables.coding import Trials, flag_pairs, is_set
from ...tables.names import neighboring_pairs
from ...tables.table import Table, flag
from ..measures import correlation
from .evidence import ask
from .history import CLEAR_GAIN, SOME_GAIN, History

MAX_SIZES = 12


def _pays_better(history: History, rewards: Floats, doubt: float) -> bool:
    """Whether the choices may follow these rewards instead."""
    rival = replace(history, rewards=rewards)
    return history.is_rivaled(rival, rival.reward_gain() - history.reward_gain(), doubt)


def _is_never_paid(history: History, marked: Bools) -> bool:
    """Whether far too many marked trials go unrewarded for it to be luck."""
    marked = marked & history.scored
    expected = marked.sum() * history.paid[~marked].sum() / max(np.sum(~marked), 1)
    return bool(expected > 8 and not history.paid[marked].any())


def check_rewards(table: Table, unused: Sequence[str], trials: Trials, history: History) -> None:
    """For a second side's rewards, and for free ones."""
    sample, paid, first = table.take(history.rows), history.paid, history.sides > 0
    reward = trials.names[1]
    for pair in flag_pairs(sample, [reward, *unused]):
        left, right = (is_set(sample.cells[name]) for name in pair)
        if reward in pair:
            other = right if reward == pair[0] else left
            if (other & ~paid).any():
                finding = f"{pair[0]} and {pair[1]} seem to hold the two sides' rewards"
                both = " ".join(flag("reward", name) for name in pair)
                raise ask(table, finding, [both, flag("ignore", pair[reward == pair[0]])])
            continue
        follows_choice = not (left & ~first).any() and not (right & first).any()
        if _is_never_paid(history, left | right) and not follows_choice:
            finding = (
                f"no trial marked in {pair[0]} or {pair[1]} has a reward, as if these were free "
                "rewards that the reward column leaves out"
            )
            options = (" ".join(flag(how, n) for n in pair) for how in ("free-reward", "ignore"))
            raise ask(table, finding, options)
    for name in unused:
        column = sample.cells[name]
        if len(column.levels) == 2 and _is_never_paid(history, marked := is_set(column)):
            rewards = np.where(marked, history.rewards.max(), history.rewards)
            if not rewards.all() and _pays_better(history, rewards, doubt=0):
                finding = f"no trial marked in {name} has a reward, yet it may have been a free one"
                raise ask(table, finding, [flag("free-reward", name), flag("ignore", name)])


def check_amounts(table: Table, unused: Sequence[str], history: History) -> None:
    """For a column with the size of each reward, or a pair with the size on each side."""
    numbers = {name: numbers_in(table.cells[name].take(history.rows)) for name in unused}
    numbers = {name: np.nan_to_num(own, posinf=0, neginf=0) for name, own in numbers.items()}
    sizes: dict[tuple[str, ...], Floats] = {(name,): own for name, own in numbers.items()}
    for pair in neighboring_pairs(unused):
        for first, second in (pair, pair[::-1]):
            sizes[first, second] = np.where(history.sides > 0, numbers[first], numbers[second])
    paid = history.paid
    for names, own in sizes.items() if 0 < paid.mean() < 1 else ():
        if (own < 0).any() or np.mean(own[paid] > 0) < 0.95 or not np.ptp(own[paid]):
            continue
        is_earned = len(names) == 1 and np.mean(own[~paid] > 0) < 0.05
        if not is_earned:
            # A size on offer is one of a few, and unlike a probability it foretells no reward.
            z = correlation(own, paid.astype(float)) * len(own) ** 0.5
            if abs(z) > 3 or (len(names) == 1 and len(np.unique(own)) > MAX_SIZES):
                continue
        # In the unit of the rewards in use, so that the two betas can be compared.
        amounts = own * paid * history.rewards.sum() / own[paid].sum()
        if _pays_better(history, amounts, SOME_GAIN if is_earned else CLEAR_GAIN):
            earned = flag("reward", names[0]) if is_earned else "--reward NEW_COL"
            note = "" if is_earned else " (with the amount earned, or 0)"
            options = [
                f"{earned} --amounts{note}",
                " ".join(flag("ignore", name) for name in names),
            ]
            raise ask(table, f"choices follow the amounts in {' / '.join(names)}", options)
