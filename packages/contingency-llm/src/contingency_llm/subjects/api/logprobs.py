"""Options' probabilities from the tokens that a server lists. One it leaves out is unknown."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...core.answers import fold, read_option, without_thoughts

_NEGLIGIBLE = 1e-3  # Of the probability found so far. A path with less is not worth a call.
_MOST_UNDECIDED = 0.01  # Of the options' probability, in tokens that only begin one.


class Position(NamedTuple):
    """One token that the model wrote, and the probability of each that the server listed there."""

    token: str
    listed: Sequence[tuple[str, float]]


def can_be_told_apart(options: Sequence[str]) -> bool:
    """False for "1" and "10", where the token 1 may begin either, and for "a" and "A"."""
    words = sorted(fold(option) for option in options)
    return not any(b.startswith(a) for a, b in pairwise(words))


def scores_in_reply(
    text: str, positions: Sequence[Position], options: Sequence[str]
) -> list[float] | None:
    """Each option's log probability at the place where a reply gives its answer.

    The place is counted back from the end, since some servers list a thought's tokens first.
    Whether a trial is scored must not depend on which option the model happened to write.
    """
    answer = read_option(text, options)
    if answer is None or not can_be_told_apart(options):
        return None
    said = without_thoughts(text)
    mentions = list(re.finditer(rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])", said, re.I))
    listed_text = "".join(position.token for position in positions)
    if not mentions or (start := listed_text.rfind(said[: mentions[-1].end()])) < 0:
        return None
    n_characters = start + mentions[-1].start()
    for position in positions:
        n_characters -= len(position.token)
        if n_characters < 0:
            break
    masses = dict.fromkeys(map(fold, options), 0.0)
    undecided = 0.0
    for token, probability in position.listed:
        if (word := fold(token).strip(' *"')) in masses:
            masses[word] += probability
        elif any(option.startswith(word) for option in masses):
            undecided += probability  # "tri" may go on to "triangle", which the reply cannot show.
    if undecided > _MOST_UNDECIDED * sum(masses.values()):
        return None
    return _logs(list(masses.values()))


def scores_after_prefill(
    go_on: Callable[[str], Sequence[Position] | None], spellings: Sequence[Sequence[str]]
) -> list[float] | None:
    """Each option's log probability, summed over its spellings, however many tokens they take.

    Args:
        go_on: Asks for the next tokens after the prefill and some more text. None if the server
            would not read that text as it stands.
        spellings: The texts that count for each option.
    """
    owners = {text: index for index, texts in enumerate(spellings) for text in texts}
    masses = [0.0] * len(spellings)

    def ahead(written: str) -> set[int]:
        return {index for text, index in owners.items() if text.startswith(written)}

    pending = [(1.0, "")]
    n_calls_left = 4 * len(spellings)
    while pending:
        pending.sort()
        reach, asked = pending.pop()
        if reach < _NEGLIGIBLE * sum(masses) and all(masses[index] for index in ahead(asked)):
            continue
        n_calls_left -= 1
        if n_calls_left < 0 or not (positions := go_on(asked)):
            return None
        written = asked
        for position in positions:
            followed = 0.0  # The probability of the model's own token, if it leads to an option.
            for token, probability in position.listed:
                if written + token in owners:
                    masses[owners[written + token]] += reach * probability
                elif token == position.token and not followed and ahead(written + token):
                    followed = probability
                elif token and ahead(written + token):
                    pending.append((reach * probability, written + token))
            if not followed:
                break
            reach, written = reach * followed, written + position.token
        else:
            if written != asked:
                pending.append((reach, written))
    return _logs(masses)


def _logs(masses: Sequence[float]) -> list[float] | None:
    if not all(masses) or sum(masses) > 1.001:
        return None
    return [math.log(mass) for mass in masses]
