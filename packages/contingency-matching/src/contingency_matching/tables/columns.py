"""Which columns hold what, from their names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import MatchingError
from ..result import some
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
SUBJECTS = (
    *("model", "team", "bird", "pigeon", "hen", "rat", "mouse", "monkey", "dog", "cow"),
    *("horse", "pig", "fish", "bee", "animal", "player", "child", "student", "client", "patient"),
    *("person", "individual", "participant", "ppt", "sub", "subj", "subject"),
    *("sujeto", "sujeito", "sujet", "被験体", "被験者", "参加者"),
)
# These name the subject only where nothing above does.
MAYBE_SUBJECTS = ("id", "pid", "sid", "s", "ss", "name", "worker")
SESSIONS = ("session", "sess", "day", "date")


def named(table: Table, nouns: Iterable[str]) -> list[str]:
    """The columns called one of `nouns`, also as in Bird ID or session_no."""
    endings = ("", "id", "no", "nr", "num", "number", "name", "code", "index", "idx", "tag", "band")
    folded = {column: fold(column) for column in table.columns}
    spellings = ({noun + ending for ending in endings} for noun in nouns)
    return [column for options in spellings for column in folded if folded[column] in options]


def subject_columns(table: Table, also: Sequence[str] = (), taken: Sequence[str] = ()) -> list[str]:
    """`also` are more names that may mean a subject; `taken` are columns with another use."""
    if found := named(table, SUBJECTS):
        return found
    maybe = named(table, [*(f"{noun}s" for noun in SUBJECTS), *MAYBE_SUBJECTS, *also])
    # A value that never repeats only names its row.
    return [
        name
        for name in dict.fromkeys(maybe)
        if name not in taken and len(set(table.columns[name])) < len(table)
    ][:1]


@dataclass(frozen=True)
class _Reading:
    """A column name as, say, the left side of a count of reinforcers."""

    side: str
    kind: str | None
    is_count: bool


def _read(name: str) -> _Reading | None:
    # Splits pressesLeft, and the journals' BL, BR, RL, RR, TL and TR.
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=^[brt])(?=[lr]$))", " ", name)
    words = re.findall(r"[^\W\d_]+|\d+", caseless(spaced))
    readings = []
    for at in reversed(range(len(words))):
        if words[at] not in SIDES:
            continue
        rest = {
            re.sub(r"(?<=ss)es$|(?<=\w[^s])s$", "", word) for word in words[:at] + words[at + 1 :]
        }
        kinds = [kind for kind, nouns in KINDS.items() if rest & nouns]
        if len(kinds) == 1 and rest <= KINDS[kinds[0]] | FILLERS | RATES:
            # Seconds of a reinforcer are an amount, not a number of reinforcers.
            return _Reading(words[at], kinds[0], not rest & RATES)
        is_time = rest & (KINDS["time"] | TIME_UNITS) and not rest & {"per", "rate"}
        readings.append(_Reading(words[at], "some time" if is_time else None, False))
    return readings[0] if readings else None


@dataclass(frozen=True)
class Pairs:
    """The first column of each pair is the numerator."""

    reinforcers: tuple[str, ...]
    behavior: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    # Whether the names show that every reinforcer is also one of the responses.
    are_counts: bool = False
    crossed: bool = False


def _ask(table: Table, flags: str, cause: str) -> MatchingError:
    hint = ""
    if named(table, ["choice"]):
        hint = (
            " If each row is a trial, use --choice COL --reward COL with --sum-by or --condition."
        )
    return MatchingError(
        f"{table.source}: {cause}. Its columns are {some(table.columns, 40)}. "
        f"Name them with {flags}.{hint}"
    )


def find_pairs(table: Table, given: dict[str, Sequence[str] | None]) -> Pairs:
    """Complete the behavior, time and reinforcers pairs that the user named, side for side."""
    readings = {name: reading for name in table.columns if (reading := _read(name))}
    pairs = {kind: tuple(map(table.find, names)) for kind, names in given.items() if names}
    chosen = [name for pair in pairs.values() for name in pair]
    if any(len(pair) != 2 for pair in pairs.values()) or len(set(chosen)) < len(chosen):
        raise MatchingError("name two columns for each measure, and no column twice")

    def sides(pair: Sequence[str]) -> tuple[str, ...]:
        return tuple(readings[name].side for name in pair if name in readings)

    kinds = {
        readings[name].kind if name in readings else None for name in pairs.get("behavior", ())
    }
    only_time = kinds in ({"time"}, {"some time"}) and "time" not in pairs
    if only_time:
        pairs["time"] = pairs.pop("behavior")
    both = "--behavior COL COL --reinforcers COL COL"
    present = {reading.side for reading in readings.values() if reading.kind == "reinforcers"}
    if pairs:
        order = sides(next(iter(pairs.values())))
    elif not (order := next((pair for pair in SIDE_PAIRS if set(pair) == present), ())):
        many = len(present) > 2
        raise _ask(
            table,
            both,
            "choose two of the alternatives" if many else "cannot tell which columns to fit",
        )
    for kind in KINDS:
        found = [
            [
                name
                for name, r in readings.items()
                if (r.side, r.kind) == (side, kind) and name not in chosen
            ]
            for side in order
        ]
        if list(map(len, found)) == [1, 1] and not (only_time and kind == "behavior"):
            pairs.setdefault(kind, (found[0][0], found[1][0]))
        elif kind not in pairs and kind == "behavior" and any(found) and "time" not in pairs:
            raise _ask(table, both, "cannot tell which columns hold the behavior")
    if "reinforcers" not in pairs:
        raise _ask(table, both, "cannot tell which columns hold the obtained reinforcers")
    if len(pairs) == 1:
        raise _ask(table, both, "cannot tell which columns hold the behavior")
    counted = pairs.get("behavior", ()) + pairs["reinforcers"]
    opposite = sides(pairs["reinforcers"])[::-1]
    return Pairs(
        **pairs,
        are_counts=all(name in readings and readings[name].is_count for name in counted),
        crossed=len(set(opposite)) == 2 and opposite in map(sides, pairs.values()),
    )


def find_one(table: Table, name: str | None, nouns: Sequence[str]) -> str:
    """The column that the user named, or the only one called one of `nouns`."""
    if name is not None:
        return table.find(name)
    if len(found := named(table, nouns)) != 1:
        raise MatchingError(
            f"{table.source}: cannot tell which column holds the {nouns[0]}. "
            f"Its columns are {some(table.columns, 40)}. Name it with --{nouns[0]} COL."
        )
    return found[0]
