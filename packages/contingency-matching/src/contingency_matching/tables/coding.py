"""From a table's own codes for choices and rewards to 0, 1 and MISSED."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Ints
from ..errors import MatchingError
from ..learners.rules import MISSED
from ..result import some
from .cells import as_number, code, codes
from .columns import find_one
from .table import Table

Codes = str | float | Sequence[str | float]


def _listed(given: Codes) -> list[str]:
    return [code(given)] if isinstance(given, str | int | float) else list(map(code, given))


@dataclass(frozen=True, eq=False)
class Trials:
    choices: Ints
    rewards: Ints
    options: tuple[str, str]
    note: str


def _options(
    table: Table, name: str, chosen: list[str], given: list[str], missed: set[str]
) -> list[str]:
    found = sorted(set(chosen) - missed, key=lambda c: (as_number(c) or 0, c))
    if given and (len(set(given) - missed) != 2 or len(given) != 2):
        raise MatchingError("give two different options, neither of them a code for a missed trial")
    if len(found) > 2 or (given and set(found) - set(given)):
        expected = f" ({some(given)})" if given else ""
        raise MatchingError(
            f"{table.source}: column {name} holds {some(found)}, but a choice is between two "
            f"options{expected}. Give the code of a missed trial with --missed"
        )
    return given or [*found, "(never chosen)", "(never chosen)"][:2]


def read_trials(
    table: Table,
    choice: str | None,
    reward: str | None,
    options: Codes,
    missed: Codes,
    rewarded: Codes,
) -> Trials:
    """A blank choice is missed. A reward is 0 or 1 unless `rewarded` lists the codes that pay."""
    choice = find_one(table, choice, ["choice", "choices", "response", "action"])
    reward = find_one(
        table, reward, ["reward", "rewards", "rewarded", "reinforced", "reinforcer", "outcome"]
    )
    if choice == reward:
        raise MatchingError("the choice and the reward must be different columns")
    chosen, outcomes = codes(table.columns[choice]), codes(table.columns[reward])
    first, second = _options(table, choice, chosen, _listed(options), {"", *_listed(missed)})
    choices = np.array([0 if c == first else 1 if c == second else MISSED for c in chosen])
    answered = (choices != MISSED).tolist()
    paying = _listed(rewarded) or ["1"]
    seen = {outcome for outcome, counts in zip(outcomes, answered, strict=True) if counts}
    unpaid = seen - set(paying)
    # Where the codes that pay are stated, a blank or "none" can be the one that does not.
    if "" in seen and (len(unpaid) > 1 or not _listed(rewarded)):
        row = next(row for row, counts in enumerate(answered) if counts and not outcomes[row])
        raise MatchingError(
            f"{table.place(row)}: a choice has a blank {reward}; write 0 or 1, or if blanks and "
            "'none' mean no reinforcer, give the codes that mean one with --rewarded"
        )
    if len(unpaid) > 1 or (unpaid - {"0"} and not seen & set(_listed(rewarded))):
        expected = f"{some(paying)} and one other code" if _listed(rewarded) else "0 and 1"
        raise MatchingError(
            f"{table.source}: column {reward} holds {some(sorted(seen))}, not {expected}. "
            "Give each code that means a reinforcer with --rewarded; amounts are not modeled"
        )
    rewards = np.array([outcome in paying for outcome in outcomes], dtype=int)
    if (odd := (choices == MISSED) & (rewards == 1)).any():
        raise MatchingError(
            f"{table.place(int(odd.argmax()))}: a missed trial has a reward; "
            "check --missed and --rewarded"
        )
    if {first, second} <= set(paying):
        elsewhere = (np.array(outcomes) != np.array(chosen)) & (rewards == 1)
        if elsewhere.any():
            raise MatchingError(
                f"{table.place(int(elsewhere.argmax()))}: {reward} names the side that was not "
                "chosen; give a column of the rewards that were obtained"
            )
    note = (
        f"Choices: {choice} ({first} / {second}; {len(answered) - sum(answered)} missed). "
        f"Rewards: {reward} = {some(paying)}"
    )
    return Trials(choices, rewards, (first, second), note)
