"""What the first lines of a CSV export say: its separator, its columns and its clock."""

import csv
import re
from dataclasses import dataclass
from fractions import Fraction

from . import units
from .errors import VcdError, quote
from .source import ANALOG_LINE

_SIGROK_UNITS = {
    name: Fraction(1, 1000**power)
    for power, name in enumerate(["milliseconds", "microseconds", "nanoseconds", "picoseconds"], 1)
}
_TIME = re.compile(r"time[ _]*[\[(]?([mnpu\N{GREEK SMALL LETTER MU}]?s)?(?:ec|econds)?[\])]?")
_RATE = re.compile(r"sample ?rate: *([\d.]+ *[kmg]?hz)", re.I)
_CHANNELS = re.compile(r"Channels \(\d+/\d+\): (.*)")
_WALL_CLOCK = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d")
_DECODER_LABELS = {"start_time", "duration", "packet id"}
_SAMPLE_LABELS = {"sample", "samples"}
_LEVELS = {"0", "1", "x", "X", "0.0", "1.0"}


@dataclass
class Layout:
    n_lines: int  # before the first row of data
    separator: str
    first_row: list[str]
    logic: list[tuple[str, int]]  # name, column
    not_logic: list[str]
    time_column: int | None
    time_unit_s: Fraction | None  # if None, and not `sigrok_time`, the column counts samples
    sigrok_time: bool  # whole numbers, which in release 0.5.2 are not the true time
    sample_rate_hz: Fraction | None
    skipped_analog: bool


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise VcdError(f"this is no VCD, sigrok session or CSV export ({error})") from error
    return [cell.strip() for cell in cells]


def _separator(line: str) -> str:
    return next((mark for mark in "\t;|" if mark in line), ",")


def _is_time(label: str) -> bool:
    label = label.casefold()
    return bool(_TIME.fullmatch(label)) or label in _SIGROK_UNITS or label in _SAMPLE_LABELS


def read_layout(lines: list[bytes]) -> Layout:
    labels: list[str] = []
    names: list[str] = []
    rate, analog, labels_are_sure = None, False, False
    for number, raw in enumerate(lines):
        line = raw.decode(errors="replace").strip(" \r\n")
        if stated := _RATE.search(line):
            rate = units.hertz(stated[1]) or None
        elif listed := _CHANNELS.search(line):
            names = [name for part in re.split(r"[,;\t]", listed[1]) if (name := part.strip(' "'))]
        elif ANALOG_LINE.match(raw):
            analog = True
        elif line.strip(' \t,;|"') and not re.match(r'"?(# |; ?[A-Za-z]+ [^;\[(])', line):
            separator = _separator(line)
            cells = _cells(line, separator)
            filled = [cell for cell in cells if cell]
            # With no labels, sigrok's rows are levels, or a whole time and then levels.
            is_data = set(filled[1:]) <= _LEVELS and filled[:1] != [] and filled[0].isdigit()
            if labels_are_sure or (is_data and filled != names):
                columns = _columns(number, cells, labels, names)
                return Layout(number, separator, cells, *columns, rate, analog)
            if _DECODER_LABELS & {cell.casefold() for cell in cells}:
                raise VcdError(
                    f"line {number + 1}: this is a protocol decoder's table, not the lines' levels;"
                    " export the raw digital data"
                )
            labels = ["logic" if cell.casefold() == "logic" else cell for cell in cells]
            has_time = len(filled) > 1 and any(map(_is_time, filled))
            labels_are_sure = has_time or "logic" in labels or filled == names
    if labels_are_sure:
        raise VcdError("the CSV export has no rows of data")
    raise VcdError(
        f"line 1: {quote(lines[0])} starts no VCD, sigrok session or CSV export"
        " (a CSV needs a `Time [s]` column, or sigrok's rows of 0 and 1)"
    )


def _columns(
    number: int, cells: list[str], labels: list[str], names: list[str]
) -> tuple[list[tuple[str, int]], list[str], int | None, Fraction | None, bool]:
    filled = [column for column, cell in enumerate(cells) if cell]
    if not labels or (names and len(labels) < len(filled)):
        has_time = len(filled) == len(names) + 1 if names else cells[0] not in _LEVELS
        labels = ["Time"] * has_time + ["logic"] * (len(cells) - has_time)
    if any(labels[len(cells) :]) or (filled and filled[-1] >= len(labels)):
        raise VcdError(f"line {number + 1}: {len(cells)} cells under {len(labels)} column labels")
    time_column = next((column for column, label in enumerate(labels) if _is_time(label)), None)
    unit, sigrok_time = None, False
    if time_column is not None:
        if _WALL_CLOCK.search(cells[time_column]):
            raise VcdError(
                f"line {number + 1}: {cells[time_column]!r} is a wall-clock time; export again"
                " with times in seconds from the start (Saleae: ISO8601 timestamps off)"
            )
        label = labels[time_column].casefold()
        if (match := _TIME.fullmatch(label)) and match[1]:
            unit = units.seconds(f"1{match[1]}")
        elif label not in _SAMPLE_LABELS:
            unit, sigrok_time = _SIGROK_UNITS.get(label), True
    logic, not_logic = [], []
    channels = [column for column, label in enumerate(labels) if label and column != time_column]
    labelled_by_unit = "logic" in labels
    for index, column in enumerate(channels):
        name = labels[column]
        if labelled_by_unit:
            name = names[index] if len(names) == len(channels) else f"D{index}"
        if labels[column] == "logic" or (not labelled_by_unit and cells[column] in _LEVELS):
            logic.append((name, column))
        else:
            not_logic.append(name)
    if not logic:
        raise VcdError(
            f"line {number + 1}: no column holds 0 or 1 in the first row, {cells[:4]};"
            " export the raw digital data"
        )
    return logic, not_logic, time_column, unit, sigrok_time
