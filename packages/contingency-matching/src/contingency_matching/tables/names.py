"""What columns' names suggest. A name only proposes a use; `fits.checks` checks the data."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .table import Table, caseless, fold


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KINDS = {
    "behavior": _words("b behavior behaviour choice lick peck poke press resp response rsp"),
    "reinforcers": _words("pellet r rein reinf reinforcement reinforcer rew reward rf rft sr"),
    "time": _words("duration dwell t time"),
}
TIME_UNITS = _words("h hour hr min minute ms s sec second")
RATES = _words("per rate") | TIME_UNITS
FILLERS = _words(
    "alt alternative button count earned key lever n no num number obt obtained of on option side "
    "spent total"
)
SIDE_PAIRS = (("1", "2"), ("left", "right"), ("l", "r"), ("a", "b"))
SIDES = _words("1 2 3 4 5 6 7 8 9 left right center centre l r c a b")
# From the widest grouping to the individual.
GROUPS = ("model", "team")
SUBJECTS = (
    *GROUPS,
    *("bird", "pigeon", "hen", "rat", "mouse", "monkey", "dog", "cow"),
    *("horse", "pig", "fish", "bee", "animal", "player", "child", "student", "client", "patient"),
    *("person", "individual", "participant", "ppt", "sub", "subj", "subject"),
    *("sujeto", "sujeito", "sujet", "被験体", "被験者", "参加者"),
)
# These name the subject only where nothing above does.
MAYBE_SUBJECTS = ("id", "pid", "sid", "s", "ss", "name", "worker")
SESSIONS = ("session", "sess", "day", "date")
TRIALS = ("trial", "trials")


def named(table: Table, nouns: Iterable[str]) -> list[str]:
    """The columns called one of `nouns`, also as in Bird ID or session_no."""
    endings = ("", "id", "no", "nr", "num", "number", "name", "code", "index", "idx", "tag", "band")
    folded = {column: fold(column) for column in table.cells}
    spellings = ({noun + ending for ending in endings} for noun in nouns)
    return [column for options in spellings for column in folded if folded[column] in options]


@dataclass(frozen=True)
class Reading:
    """A column name as, say, the left side of a count of reinforcers."""

    side: str
    kind: str | None
    is_count: bool


def words_in(name: str) -> list[str]:
    # Splits pressesLeft, and the journals' BL, BR, RL, RR, TL and TR.
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=^[brt])(?=[lr]$))", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", caseless(spaced))


def _singular(words: Iterable[str]) -> set[str]:
    return {re.sub(r"(?<=ss)es$|(?<=\w[^s])s$", "", word) for word in words}


def kind_of(name: str) -> str | None:
    """The one kind of measure that a name mentions, whatever else it says."""
    kinds = [kind for kind, nouns in KINDS.items() if _singular(words_in(name)) & nouns]
    return kinds[0] if len(kinds) == 1 else None


def read_name(name: str) -> Reading | None:
    words = words_in(name)
    readings = []
    for at in reversed(range(len(words))):
        if words[at] not in SIDES:
            continue
        rest = _singular(words[:at] + words[at + 1 :])
        kinds = [kind for kind, nouns in KINDS.items() if rest & nouns]
        if len(kinds) == 1 and rest <= KINDS[kinds[0]] | FILLERS | RATES:
            # Seconds of a reinforcer are an amount, not a number of reinforcers.
            return Reading(words[at], kinds[0], not rest & RATES)
        is_time = rest & (KINDS["time"] | TIME_UNITS) and not rest & {"per", "rate"}
        readings.append(Reading(words[at], "some time" if is_time else None, False))
    return readings[0] if readings else None


def _n_shared(first: str, second: str) -> int:
    """How many letters two names begin with alike."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def side_marks(first: str, second: str) -> tuple[str, str]:
    """What tells two names apart, in any language: izq and der for toques_izq and toques_der."""
    first, second = caseless(first), caseless(second)
    start = _n_shared(first, second)
    first, second = first[start:], second[start:]
    end = _n_shared(first[::-1], second[::-1])
    return first[: len(first) - end], second[: len(second) - end]


def pairs_among(names: Iterable[str], marks: Iterable[Sequence[str]]) -> list[tuple[str, str]]:
    """The columns whose names differ only as one of `marks` does."""
    spelling = {caseless(name): name for name in names}
    pairs = {}
    for first, second in filter(all, marks):
        for text, name in spelling.items():
            for mark in re.finditer(re.escape(first), text):
                partner = spelling.get(text[: mark.start()] + second + text[mark.end() :])
                if partner and (partner, name) not in pairs:
                    pairs[name, partner] = True
    return list(pairs)


def neighboring_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Columns side by side whose names share a stem, in any language."""
    pairs: list[tuple[str, str]] = []
    for first, second in itertools.pairwise(names):
        marks = side_marks(first, second)
        is_new = not pairs or first != pairs[-1][1]
        if is_new and all(marks) and 3 * len(marks[0]) <= 2 * len(first):
            pairs.append((first, second))
    return pairs
