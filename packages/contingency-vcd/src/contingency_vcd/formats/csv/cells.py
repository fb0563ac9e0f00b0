"""A block of a table's rows, cut into cells. Each step is a numpy call over a whole column."""

import re

import numpy as np

from ...capture import UNKNOWN, Bytes, Floats, Ints
from ...errors import VcdError, quote
from ..digits import MARGIN, padded, windows
from ..source import ANALOG_LINE
from .header import COMMENT
from .layout import Layout

_LEVELS = np.full(256, 255, np.uint8)
_LEVELS[list(b"01xX")] = 0, 1, UNKNOWN, UNKNOWN
_QUOTED_DECIMAL_COMMA = re.compile(rb'"([^",\n]*\d),(\d[^",\n]*)"')


class Column:
    """The cells `buffer[starts[i]:ends[i]]`, on the file's lines `lines[i]`."""

    def __init__(self, number: int, buffer: Bytes, starts: Ints, ends: Ints, lines: Ints) -> None:
        self.number, self.buffer = number, buffer
        self.starts, self.ends, self.lines = starts, ends, lines

    def text(self, row: int) -> bytes:
        return self.buffer[self.starts[row] : self.ends[row]].tobytes()

    def fault(self, row: int, message: str) -> VcdError:
        return VcdError(f"line {self.lines[row]}: {message}")

    def only(self, rows: Ints) -> "Column":
        return Column(
            self.number, self.buffer, self.starts[rows], self.ends[rows], self.lines[rows]
        )

    def levels(self) -> Bytes:
        levels = _LEVELS.take(self.buffer.take(self.starts))
        is_odd = (self.ends - self.starts != 1) | (levels > UNKNOWN)
        if is_odd.any():
            # pandas writes True and False, and R and spreadsheets TRUE and FALSE.
            for level, word in enumerate([b"false", b"true"]):
                rows = np.flatnonzero(is_odd & (self.ends - self.starts == len(word)))
                lower_case = windows(self.buffer, self.starts[rows], len(word)) | 0x20
                rows = rows[lower_case.view(f"S{len(word)}").ravel() == word]
                levels[rows], is_odd[rows] = level, False
        if is_odd.any():
            # pandas writes 1.0 once a column has had a gap, and numpy 1.000e+00.
            what = f"a level (0, 1 or X) in column {self.number + 1}"
            odd = self.only(np.flatnonzero(is_odd))
            values = odd.floats(what)
            if (is_bad := (values != 0) & (values != 1)).any():
                row = int(is_bad.argmax(0))
                advice = "an analog trace needs --threshold NAME=VOLTS"
                raise odd.fault(row, f"{quote(odd.text(row))} is not {what}; {advice}")
            levels[is_odd] = values
        return levels

    def floats(self, what: str) -> Floats:
        """The cells as numbers. `what` names one in the message for a cell that is none."""
        lengths = self.ends - self.starts
        width = max(1, min(int(lengths.max(0, initial=0)), MARGIN))
        characters = windows(self.buffer, self.starts, width)
        characters *= np.arange(width) < lengths[:, None]
        texts = characters.view(f"S{width}").ravel()
        try:
            values = texts.astype(np.float64)
        except ValueError:
            values = np.array([_float_or_nan(text) for text in texts.tolist()])
        if (is_bad := np.isnan(values) | (lengths > width)).any():
            row = int(is_bad.argmax(0))
            raise self.fault(row, f"{quote(self.text(row))} is not {what}")
        return values


def _float_or_nan(text: bytes) -> float:
    try:
        # PicoScope writes the sign for infinity where a trace is over its range.
        return float(text.replace("\N{INFINITY}".encode(), b"inf"))
    except ValueError:
        return np.nan


class Block:
    """Whole lines of the table, the first of them the file's line `first_line`."""

    def __init__(self, text: bytes, first_line: int, layout: Layout) -> None:
        self.skipped_analog, separator = False, layout.separator
        if separator == "," and b'"' in text:
            text = _QUOTED_DECIMAL_COMMA.sub(rb"\1.\2", text)
        # Beside another separator, a comma is the decimal mark.
        table = None if separator == "," else bytes.maketrans(f"{separator},".encode(), b",.")
        has_words = b"#" in text or b": " in text or (separator != ";" and b";" in text)
        if has_words or not self._split(text.translate(table, b' "\r'), layout.width):
            lines = self._tidied(text.split(b"\n"), first_line, table, layout)
            self._split(b"\n".join(lines), layout.width)
        self._lines += first_line
        self.n_rows = len(self._lines)

    def _split(self, text: bytes, width: int) -> bool:
        """Find the rows and their cells, and say whether each row has `width` of them."""
        self._buffer = padded(text, b"\n", b"")
        is_newline = self._buffer == ord("\n")
        self._marks = np.flatnonzero(is_newline | (self._buffer == ord(",")))
        breaks = np.flatnonzero(is_newline.take(self._marks))
        n_cells, n_bytes = np.diff(breaks), np.diff(self._marks.take(breaks))
        is_row = n_bytes > n_cells  # something besides separators
        self.n_lines = len(n_cells)
        self._lines, self._row_starts = np.arange(len(n_cells)), breaks[:-1]
        if not is_row.all():
            self._lines, self._row_starts = self._lines[is_row], self._row_starts[is_row]
        return not (is_row & (n_cells != width)).any()

    def _tidied(
        self, lines: list[bytes], first_line: int, table: bytes | None, layout: Layout
    ) -> list[bytes]:
        """The slow way, a line at a time: blank the comments, and mend the rows that can be."""
        tidied = []
        for number, line in enumerate(lines, first_line):
            row = line.translate(table, b' "\r')
            n_missing = layout.width - 1 - row.count(b",")
            if b": " in line and ANALOG_LINE.match(line):
                row, self.skipped_analog = b"", True
            elif COMMENT.match(line) or not row.strip(b","):
                row = b""
            elif n_missing == -1 and layout.has_split_times:
                row = row.replace(b",", b".", 1)
            elif n_missing > 0 and len(layout.times) > 1:
                row += b"," * n_missing  # channels with fewer changes end sooner
            elif n_missing:
                raise VcdError(f"line {number}: {quote(line)} does not have {layout.width} cells")
            tidied.append(row)
        return tidied

    def column(self, number: int) -> Column:
        at = self._row_starts + number
        starts, ends = self._marks.take(at) + 1, self._marks[1:].take(at)
        return Column(number, self._buffer, starts, ends, self._lines)
