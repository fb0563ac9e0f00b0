"""Reber's (1967) finite-state grammar: its strings, their foils and their chunks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise

LETTERS = "TPSXV"
_END = 5
_MOVES = (
    {"T": 1, "P": 2},
    {"S": 1, "X": 3},
    {"T": 2, "V": 4},
    {"X": 2, "S": _END},
    {"P": 3, "V": _END},
    dict[str, int](),
)
_PAIRS = [(a, b) for a in "^" + LETTERS for b in LETTERS + "$"]


def is_grammatical(string: str) -> bool:
    state = 0
    for letter in string:
        if letter not in _MOVES[state]:
            return False
        state = _MOVES[state][letter]
    return state == _END


def grammatical_strings(max_length: int = 8) -> list[str]:
    strings, paths = [], [("", 0)]
    for _ in range(max_length):
        paths = [(s + letter, to) for s, state in paths for letter, to in _MOVES[state].items()]
        strings += [string for string, state in paths if state == _END]
    return sorted(strings)


def features(string: str) -> tuple[int, ...]:
    """The counts of the 36 adjacent pairs, start and end marks included."""
    counts = Counter(pairwise(f"^{string}$"))
    return tuple(counts[pair] for pair in _PAIRS)


@cache
def foils_by_string() -> dict[str, list[str]]:
    """Each usable string's one-letter violations. No two items have equal features."""
    foils = {
        string: [
            foil
            for position in range(len(string))
            for letter in LETTERS
            if not is_grammatical(foil := string[:position] + letter + string[position + 1 :])
        ]
        for string in grammatical_strings()
    }
    items = {item: features(item) for item in set(foils).union(*foils.values())}
    n_alike = Counter(items.values())
    return {
        string: sorted(foil for foil in candidates if n_alike[items[foil]] == 1)
        for string, candidates in foils.items()
        if n_alike[items[string]] == 1
    }


@lru_cache(maxsize=4096)
def _chunks(string: str) -> list[str]:
    return [string[i : i + size] for size in (2, 3) for i in range(len(string) - size + 1)]


class ChunkStrength:
    """The mean count, in the studied strings, of a string's letter pairs and triples."""

    def __init__(self, studied: Iterable[str]) -> None:
        self._counts = Counter(chunk for string in studied for chunk in _chunks(string))

    def __call__(self, string: str) -> float:
        chunks = _chunks(string)
        return sum([self._counts.get(chunk, 0) for chunk in chunks]) / max(len(chunks), 1)
