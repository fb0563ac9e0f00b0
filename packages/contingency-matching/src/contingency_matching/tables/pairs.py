"""The pairs of columns that hold behavior, time and reinforcers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import MatchingError
from ..result import short_list
from .cells import numbers_in
from .names import (
    KINDS,
    SIDE_PAIRS,
    Reading,
    named,
    neighboring_pairs,
    pairs_among,
    read_name,
    side_marks,
)
from .table import FILE, Table, flag

BOTH = "--behavior COL COL --reinforcers COL COL"
COUNTED = {"responses": "behavior", "reinforcers": "reinforcers", "time_s": "time"}


@dataclass(frozen=True)
class Pairs:
    """The first column of each pair is the numerator."""

    reinforcers: tuple[str, ...]
    behavior: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    # Whether the names show that every reinforcer is also one of the responses.
    are_counts: bool = False
    crossed: bool = False


def is_counted(table: Table) -> bool:
    """Whether `count` wrote it. Its sides then have any names, and are in the user's order."""
    names = list(table.cells)
    return {"changeovers", FILE} <= set(names) and any(n.startswith("responses_") for n in names)


def readings_of(table: Table) -> dict[str, Reading]:
    """What each name that mentions a side suggests."""
    readings = {name: reading for name in table.cells if (reading := read_name(name))}
    if is_counted(table):
        for name in table.cells:
            for stem, kind in COUNTED.items():
                if name.startswith(f"{stem}_"):
                    readings[name] = Reading(name.removeprefix(f"{stem}_"), kind, kind != "time")
    return readings


def _suggestion(table: Table) -> str:
    """Where two pairs of columns hold numbers, the larger is usually the behavior."""
    sizes = {}
    for pair in neighboring_pairs(list(table.cells)):
        numbers = np.concatenate([numbers_in(table.cells[name]) for name in pair])
        if np.isfinite(numbers).mean() > 0.5:
            sizes[pair] = np.nanmean(numbers)
    if len(sizes) != 2:
        return BOTH
    smaller, larger = sorted(sizes, key=sizes.__getitem__)
    if side_marks(*smaller) == side_marks(*larger)[::-1]:
        smaller = smaller[::-1]
    return f"{BOTH}, perhaps {flag('behavior', *larger)} {flag('reinforcers', *smaller)}"


def _ask(table: Table, cause: str) -> MatchingError:
    if named(table, ["choice"]):
        hint = "If each row is a trial, use --choice COL --reward COL with --sum-by or --condition"
    else:
        hint = (
            "For a row per alternative use --side COL, for ratios --ratios COL COL, and for a row "
            "per event --response SIDE=CODE and --reinforcer SIDE=CODE"
        )
    return MatchingError(
        f"{table.source}: {cause}. Its columns are {short_list(table.cells, 40)}. "
        f"Name them with {_suggestion(table)}. {hint}."
    )


def other_pairs(table: Table, used: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Unused pairs whose sides are marked as those of a used pair are, in the same order."""
    taken = {name for pair in used for name in pair}
    free = [name for name in table.cells if name not in taken]
    marks = [side_marks(*pair) for pair in used if len(pair) == 2]
    readings = readings_of(table)
    sides = tuple(readings[name].side for name in used[0] if name in readings)
    if sides in SIDE_PAIRS:
        marks += SIDE_PAIRS
    elif sides[::-1] in SIDE_PAIRS:
        marks += [(second, first) for first, second in SIDE_PAIRS]
    return pairs_among(free, marks)


def find_pairs(table: Table, given: Mapping[str, Sequence[str] | None]) -> Pairs:
    """Complete the behavior, time and reinforcers pairs that the user named, side for side."""
    readings = readings_of(table)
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
    present = tuple(dict.fromkeys(r.side for r in readings.values() if r.kind == "reinforcers"))
    if pairs:
        order = sides(next(iter(pairs.values())))
    else:
        usual = () if is_counted(table) else SIDE_PAIRS
        order = next((pair for pair in usual if set(pair) == set(present)), present)
        if len(order) > 2:
            raise _ask(table, "choose two of the alternatives")
        if len(order) < 2:
            raise _ask(table, "cannot tell which columns to fit")
    for kind in KINDS:
        fitting = [
            [n for n, r in readings.items() if (r.side, r.kind) == (side, kind) and n not in chosen]
            for side in order
        ]
        if list(map(len, fitting)) == [1, 1] and not (only_time and kind == "behavior"):
            pairs.setdefault(kind, (fitting[0][0], fitting[1][0]))
        elif kind not in pairs and kind == "behavior" and any(fitting) and "time" not in pairs:
            raise _ask(table, "cannot tell which columns hold the behavior")
    if "reinforcers" not in pairs:
        raise _ask(table, "cannot tell which columns hold the obtained reinforcers")
    if len(pairs) == 1:
        raise _ask(table, "cannot tell which columns hold the behavior")
    counted = pairs.get("behavior", ()) + pairs["reinforcers"]
    opposite = sides(pairs["reinforcers"])[::-1]
    return Pairs(
        **pairs,
        are_counts=all(name in readings and readings[name].is_count for name in counted),
        crossed=len(set(opposite)) == 2 and opposite in map(sides, pairs.values()),
    )
