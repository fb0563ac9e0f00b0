"""The lines above a table's data: comments, titles, column labels and units."""

import csv
import re
from dataclasses import dataclass, field
from fractions import Fraction

from ... import units
from ...errors import VcdError, quote
from ..source import ANALOG_LINE

LEVELS = {"0", "1", "x", "X", "0.0", "1.0", "True", "False", "TRUE", "FALSE", "true", "false"}
NUMBER = re.compile(r"[-+]?(\d{1,30}[.,]?\d{0,60}|[.,]\d{1,60})([eE][-+]?\d{1,3})?")
ZERO_OR_ONE = re.compile(r"[01]([.,]0+)?([eE][-+]?0+)?")
WALL_CLOCK = re.compile(r".{0,12}\d:\d\d.*|\d{4}-\d\d-\d\d.*")
COMMENT = re.compile(rb'\s*"?(# |#[A-Z][a-z]|; ?[A-Za-z]+ [^;\[(]|; ?[A-Za-z]+:)')

_UNITS = {
    name: Fraction(1, 1000**power)
    for power, (short, long) in enumerate(
        [("", ""), ("m", "milli"), ("u", "micro"), ("n", "nano"), ("p", "pico")]
    )
    for name in (f"{short}s", f"{short}sec", f"{long}s", f"{long}second", f"{long}seconds")
}
_TIME_LABEL = re.compile(
    r"(?:(?:elapsed|relative|rel)[ _]?)?(?:time ?stamp|(?:date ?)?time|elapsed|t)"
)
_RATE = re.compile(r"sample ?rate: *([\d.,]+(?:e[-+]?\d+)? *[kmg]?(?:hz|s/s))", re.I)
# `1,000 kHz` and `44.100 Hz` read two ways. A point before kHz or MHz is taken as a decimal one.
_GROUPED_RATE = re.compile(r"[1-9]\d{0,2}(,\d{3}(?!\d).*|\.\d{3}([.,].*| *(hz|s/s)))", re.I)
_VOLTS = re.compile(r"\W*(m?v|volts?)?\W*", re.I)
_CHANNELS = re.compile(r"Channels \(\d+/\d+\): (.*)")
_DECODER_LABELS = {"start_time", "duration", "packet id"}
_SAMPLE_LABELS = {"sample", "samples"}


@dataclass
class Header:
    n_lines: int = 0  # before the first row of data
    separator: str = ","
    labels: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # an oscilloscope's row under the labels
    names: list[str] = field(default_factory=list)  # of the channels, from sigrok's comment
    sample_rate_hz: Fraction | None = None
    writer: str = ""  # "sigrok" or "waveforms", where a comment shows it
    skipped_analog: bool = False
    rows: list[list[str]] = field(default_factory=list)  # the first rows of data

    def unit(self, column: int, label: str) -> str:
        """The text that may state a column's unit: its cell in the row of units, or its label."""
        return self.units[column] if column < len(self.units) else label


def unit_of(text: str) -> Fraction | None:
    """The seconds in a unit such as `ms`, `(ms)` or `milliseconds`."""
    return _UNITS.get(text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u").strip(" _/[]()"))


def plain_label(label: str) -> str:
    """A label without its case, or the number that pandas and R add to a repeated one."""
    return re.sub(r"[._]+\d+$", "", label.casefold())


def time_label(label: str) -> tuple[bool, Fraction | None]:
    """Whether a label names a time or a sample number, and the unit that it gives."""
    label = plain_label(label)
    if match := _TIME_LABEL.match(label):
        unit = unit_of(rest := label[match.end() :])
        # `t` alone, or `ts`, could as well be a channel.
        if (unit or not rest) and (match[0] != "t" or not label.isalpha()):
            return True, unit
    if len(label) > 4 and (unit := unit_of(label)):
        return True, unit
    return counts_samples(label), None


def counts_samples(label: str) -> bool:
    return label.casefold() in _SAMPLE_LABELS


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a level or a time of day, and so no label."""
    return cell in LEVELS or bool(NUMBER.fullmatch(cell) or WALL_CLOCK.fullmatch(cell))


def _are_units(cells: list[str], labels: list[str]) -> bool:
    """Whether this is a row such as `(ms),(V),(mV)` or `second,Volt,Volt`, under these labels."""
    if any(
        unit_of(cell) and time_label(label)[0] for cell, label in zip(cells, labels, strict=False)
    ):
        return len(cells) >= len(labels)
    return len(cells) == len(labels) and all(
        unit_of(cell) or _VOLTS.fullmatch(cell) for cell in cells
    )


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise VcdError(f"this is no VCD, sigrok session or CSV export ({error})") from error
    return [cell.strip() for cell in cells]


def _text(line: bytes) -> str:
    """A line of the table, or "" for one that is blank, a comment or sigrok's analog sample."""
    if not line.strip(b' \t\r,;|"') or COMMENT.match(line) or ANALOG_LINE.match(line):
        return ""
    return line.decode(errors="replace").strip(" \r\n")


def _read_comment(header: Header, line: bytes) -> bool:
    """Take what a line above the data states, and say whether it stated anything."""
    text = line.decode(errors="replace").strip()
    stated = _RATE.search(text)
    if stated and not _GROUPED_RATE.fullmatch(stated[1]):
        header.sample_rate_hz = units.hertz(stated[1].replace(",", ".")) or None
    if listed := _CHANNELS.search(text):
        parts = re.split(r"[,;\t]", listed[1])
        header.names = [name for part in parts if (name := part.strip(' "'))]
    if listed or "Samplerate:" in text:
        header.writer = "sigrok"
    elif "Digilent WaveForms" in text:
        header.writer = "waveforms"
    header.skipped_analog |= bool(ANALOG_LINE.match(line))
    return bool(stated or listed)


def _names_a_time(filled: list[str], time_column: str | None) -> bool:
    """Whether these are column labels with a time among them, unlike the title `Time,12:30`."""
    if len(filled) < 2 or any(map(WALL_CLOCK.fullmatch, filled)):
        return False
    named = (time_column or "").casefold()
    return any(time_label(cell)[0] or cell.casefold() == named for cell in filled)


def _read_rigol_step(header: Header, cells: list[str]) -> bool:
    """Rigol numbers its rows, and puts the seconds between them under the label `Increment`."""
    if cells[0] != "Sequence" or "Start" not in header.labels:
        return False
    step = dict(zip(header.labels, cells, strict=False)).get("Increment", "")
    if not NUMBER.fullmatch(step) or (step_s := Fraction(step.replace(",", "."))) <= 0:
        return False
    header.sample_rate_hz = 1 / step_s
    header.labels = ["Sample", *header.labels[1 : header.labels.index("Start")]]
    return True


def _is_data(cells: list[str], header: Header, follows_labels: bool) -> bool:
    filled = [cell for cell in cells if cell]
    if len(filled) < 2:
        return bool(set(filled) & LEVELS)
    if filled == header.names and not header.labels:
        return False  # sigrok's channels may be called 0 and 1
    if all(map(is_value, filled)):
        return True
    # A bus may hold words, and a damaged row must be reported rather than passed over.
    is_row = len(cells) >= len(header.labels) or is_value(filled[0])
    return follows_labels and is_row and any(map(is_value, filled))


def read_header(lines: list[bytes], time_column: str | None) -> Header:
    """Find the first row of data. The labels are the last row of words above it."""
    header, labels_are_sure = Header(), False
    for number, raw in enumerate(lines):
        if _read_comment(header, raw) or not (line := _text(raw)):
            continue
        separator = next((mark for mark in "\t;|" if mark in line), ",")
        cells = _cells(line, separator)
        filled = [cell for cell in cells if cell]
        if _read_rigol_step(header, cells):
            labels_are_sure = True
            continue
        has_time = _names_a_time(filled, time_column)
        if _is_data(cells, header, labels_are_sure and not has_time):
            header.n_lines, header.separator = number, separator
            header.rows = [_cells(row, separator) for row in map(_text, lines[number:]) if row]
            return header
        if _DECODER_LABELS & {cell.casefold() for cell in cells}:
            raise VcdError(
                f"line {number + 1}: this is a protocol decoder's table, not the lines' levels;"
                " export the raw digital data"
            )
        if _are_units(cells, header.labels):
            header.units, labels_are_sure = cells, labels_are_sure or any(map(unit_of, cells))
            continue
        header.labels = ["logic" if cell.casefold() == "logic" else cell for cell in cells]
        header.units = []
        labels_are_sure = has_time or "logic" in header.labels or filled == header.names
    if labels_are_sure:
        raise VcdError("the CSV export has no rows of data")
    raise VcdError(
        f"line 1: {quote(lines[0])} starts no VCD, sigrok session or CSV export"
        " (a CSV needs a `Time [s]` column, or sigrok's rows of 0 and 1)"
    )
