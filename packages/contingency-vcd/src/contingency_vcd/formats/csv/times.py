"""Which columns of a table hold times, and whether it is clear what each of them times."""

import itertools
import re
from dataclasses import dataclass
from fractions import Fraction

from ...errors import VcdError
from .header import (
    LEVELS,
    NUMBER,
    WALL_CLOCK,
    ZERO_OR_ONE,
    Header,
    counts_samples,
    plain_label,
    time_label,
    unit_of,
)
from .wall_clock import picoseconds


@dataclass(frozen=True)
class TimeColumn:
    column: int
    label: str
    unit_s: Fraction | None
    first_cells: list[str]


def time_columns(
    header: Header, labels: list[str], cells: dict[int, list[str]], named: str | None
) -> dict[int, TimeColumn]:
    """The columns that are labelled as times, or that the user `named`."""
    labelled = {}
    if named is not None and named.casefold() not in (label.casefold() for label in labels):
        raise VcdError(
            f"no column is called {named!r}; there are {', '.join(map(repr, labels[:24]))}"
        )
    for column, values in cells.items():
        label = labels[column]
        is_time, unit = time_label(label)
        if column < len(header.units) and (stated := unit_of(header.units[column])):
            is_time, unit = True, stated
        if named is not None:
            is_time = named.casefold() in (label.casefold(), plain_label(label))
            suffix = re.search(r"[ _/\[(](\w+)[\])]?$", plain_label(label))
            unit = unit or (unit_of(suffix[1]) if suffix else None)
        if header.writer == "waveforms" and label.casefold() == "time":
            unit = Fraction(1)
        if is_time and values:
            if WALL_CLOCK.fullmatch(values[0]):
                unit = Fraction(1)
            labelled[column] = TimeColumn(column, label, unit, values)
    # A sample number beside a time says nothing more.
    with_unit = {column: each for column, each in labelled.items() if each.unit_s}
    if with_unit or len(labelled) == 1:
        return with_unit or labelled
    return {column: each for column, each in labelled.items() if not counts_samples(each.label)}


def may_be_time(values: list[str], must_rise: bool) -> bool:
    """Whether a column's first cells could be times, whatever its label."""
    if set(values) <= LEVELS or all(map(ZERO_OR_ONE.fullmatch, values)):
        return False
    if not all(map(NUMBER.fullmatch, values)):
        return bool(WALL_CLOCK.fullmatch(values[0]))
    if not must_rise:
        return True
    numbers = [float(cell.replace(",", ".")) for cell in values]
    return numbers[0] < numbers[-1] and all(a <= b for a, b in itertools.pairwise(numbers))


def check_one_clock_each(
    times: dict[int, TimeColumn],
    channels: list[int],
    labels: list[str],
    cells: dict[int, list[str]],
    is_named: bool,
) -> None:
    """Refuse a table in which a channel's times may not be the nearest ones on its left."""
    advice = "keep one time column, or put one such as `Time [s]` just before each channel"
    first, last = min(channels), max(channels)
    if len(times) > 1 and (
        first < min(times) or any(each + 1 in times and each < last for each in times)
    ):
        listed = ", ".join(repr(each.label) for each in times.values())
        raise VcdError(f"it is unclear which of {listed} to use; give --time-column, or {advice}")

    only_samples = all(counts_samples(each.label) for each in times.values())
    timed_by = next(iter(times.values())).label
    for column, values in cells.items():
        label = labels[column]
        if column in times or not (only_samples or first < column < last):
            continue
        if is_named and (only_samples or not _is_like_a_time(label, timed_by)):
            continue
        if _rises_as_a_time(values):
            if not is_named:
                advice += f'. If it is no time, give --time-column "{timed_by}"'
            raise VcdError(f"column {column + 1} ({label!r}) rises as a time does; {advice}")


def _rises_as_a_time(values: list[str]) -> bool:
    """A level or a slow trace repeats its values, and a channel's times do not."""
    return len(set(values)) == len(values) and may_be_time(values, must_rise=True)


def check_no_rival_clock(time: TimeColumn, unused: dict[int, list[str]], labels: list[str]) -> None:
    """Refuse a table with a second clock, such as a board's beside the host's, that disagrees."""
    for column, values in unused.items():
        is_clock = len(values) > 2 and _rises_as_a_time(values)
        if is_clock and not _adds_nothing(values, time.first_cells):
            raise VcdError(
                f"{time.label!r} and {labels[column]!r} both rise as times, but not in step; give"
                f' --time-column "{time.label}" or --time-column "{labels[column]}"'
            )


def _adds_nothing(values: list[str], times: list[str]) -> bool:
    """Whether a rising column only numbers the rows, or gives the same times in another unit."""
    steps, time_steps = _steps(values), _steps(times)
    if set(steps) == {1}:
        return True
    span, time_span = sum(steps), sum(time_steps)
    return all(a * time_span == b * span for a, b in zip(steps, time_steps, strict=False))


def _steps(cells: list[str]) -> list[Fraction]:
    """From each time to the next, exactly, in the column's own unit."""
    texts = [cell.replace(",", ".") for cell in cells]
    times = [
        Fraction(text if NUMBER.fullmatch(text) else picoseconds(text.encode()) or 0)
        for text in texts
    ]
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def _is_like_a_time(label: str, time: str) -> bool:
    """Whether a label holds a unit of time or a word of the time column's, as `t1` does of `t0`."""
    words, known = (set(re.findall(r"[^\W\d_]+", each.casefold())) for each in (label, time))
    return bool(words & {"time", *known}) or any(map(unit_of, words))
