"""The tokens of a trial's options, in each spelling, where they follow its prompt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...core.records import shared_length
from ...errors import LlmError
from .reading import Job, Tokens

Encode = Callable[[list[str]], list[Tokens]]
Spellings = tuple[tuple[str, ...], ...]  # For each option; the plain one is first.

_END_CHARACTERS = 48
_MOST_KEPT = 4096


class _Ending(NamedTuple):
    text: Tokens  # The text that the options follow.
    n_merged: int  # Its last tokens, which some option replaces.
    continuations: list[Tokens]
    owners: list[int]
    longer: dict[int, list[int]]


class OptionTokens:
    """Makes jobs. Options are tokenised after the prompt's end alone, and once for each end.

    Args:
        name: The subject's name, for messages.
        encode: Tokenises several texts.
        unknown_token: The token that stands for what the tokenizer cannot write.
        closes: How "1" is told from "10". If True, by a newline after every option. If False, it
            gets the probability that does not go on to "10", however the model ends its answer.
    """

    def __init__(self, name: str, encode: Encode, unknown_token: int | None, closes: bool) -> None:
        self._closings = ("", "\n") if closes else ("",)
        self._name, self._encode, self._unknown_token = name, encode, unknown_token
        self._endings: dict[tuple[str, Spellings], _Ending] = {}

    def job(self, text: str, tokens: Tokens, spellings: Spellings) -> Job:
        """The job of scoring the options after a text.

        Args:
            text: All that comes before an option.
            tokens: The text's tokens.
            spellings: The texts that count for each option.

        Raises:
            LlmError: If the tokenizer cannot write the options, or tell them apart.
        """
        cut = max(text.rfind(gap, 0, -_END_CHARACTERS) for gap in " \n") + 1
        key = text[cut:], spellings
        if key not in self._endings:
            if len(self._endings) >= _MOST_KEPT:
                self._endings.clear()
            self._endings[key] = self._ending(*key)
        ending = self._endings[key]
        n_compared = ending.n_merged + 2
        if ending.text[-n_compared:] != tokens[-n_compared:]:  # The cut changed the last tokens.
            ending = self._ending(text, spellings)
        if len(tokens) <= ending.n_merged:
            raise LlmError(f"{self._name} needs some text before the options")
        prompt = tokens[: len(tokens) - ending.n_merged]
        return Job(
            prompt,
            ending.continuations,
            owners=ending.owners,
            longer=ending.longer,
            n_merged=ending.n_merged,
        )

    def _ending(self, text: str, spellings: Spellings) -> _Ending:
        options = tuple(each[0].strip() for each in spellings)
        owners = [*range(len(spellings))]
        written = [each[0] for each in spellings]
        for owner, (_, *others) in enumerate(spellings):
            owners += [owner] * len(others)
            written += others
        for closing in self._closings:
            tokens, *wholes = self._encode([text, *(text + each + closing for each in written)])
            if not _one_begins_another(plain := wholes[: len(options)]):
                break
        # An option may merge with the prompt's end; all are scored from before the merge.
        start = min(shared_length(tokens, whole) for whole in plain)
        continuations = [whole[start:] for whole in plain]
        if not all(continuations) or len(set(map(tuple, plain))) < len(plain):
            raise LlmError(f"{self._name} cannot tell the options {options} apart in tokens")
        if any(self._unknown_token in each for each in continuations):
            raise LlmError(f"{self._name} has no token for part of the options {options}")
        kept = owners[: len(options)]
        for owner, whole in zip(owners[len(options) :], wholes[len(options) :], strict=True):
            other = whole[start:]
            usable = other and whole[:start] == tokens[:start] and self._unknown_token not in other
            if usable and other not in continuations:
                continuations.append(other)
                kept.append(owner)
        return _Ending(tokens, len(tokens) - start, continuations, kept, _longer(continuations))


def _longer(sequences: Sequence[Tokens]) -> dict[int, list[int]]:
    """For each sequence that begins others, the shortest of those, so that no text counts twice."""
    indices = {tuple(tokens): index for index, tokens in enumerate(sequences)}
    longer: dict[int, list[int]] = {}
    for tokens, index in indices.items():
        starts = [tokens[:n] for n in range(len(tokens)) if tokens[:n] in indices]
        if starts:
            longer.setdefault(indices[starts[-1]], []).append(index)
    return longer


def _one_begins_another(sequences: Sequence[Tokens]) -> bool:
    ordered = sorted(sequences)
    return any(b[: len(a)] == a for a, b in pairwise(ordered))
