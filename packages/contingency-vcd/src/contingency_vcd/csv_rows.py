"""The rows of a Saleae, Kingst, DSView or sigrok CSV export, a block at a time."""

import decimal
import itertools
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from .capture import UNKNOWN, Bytes, Capture, Ints, select
from .csv_header import Layout, read_layout
from .digits import MARGIN, MAX_DIGITS, decimals, padded
from .errors import VcdError, quote
from .recorder import Recorder
from .source import ANALOG_LINE, ANALOG_WARNING, HEAD_BYTES, peek

_PICOSECOND = Fraction(1, 10**12)
_LEVELS = np.full(256, 255, np.uint8)
_LEVELS[list(b"01xX")] = 0, 1, UNKNOWN, UNKNOWN
_POWERS = 10 ** np.arange(MAX_DIGITS + 1, dtype=np.int64)
_NUMBER = re.compile(rb"[-+]?(\d{1,30}\.?\d{0,60}|\.\d{1,60})([eE][-+]?\d{1,3})?")


class _Clock:
    """Turns the numbers of the time column into ticks."""

    def __init__(self, layout: Layout, rate_hz: Fraction | None) -> None:
        self.rate_hz = layout.sample_rate_hz or rate_hz
        self.tick_s = 1 / self.rate_hz if self.rate_hz else None
        self.places, self.cut_period = 0, 0
        if layout.time_column is None:
            return
        unit, text = layout.time_unit_s, layout.first_row[layout.time_column]
        if not layout.sigrok_time:
            if unit:
                self.tick_s, self.places = _PICOSECOND, len(str(unit // _PICOSECOND)) - 1
            return
        if not _NUMBER.fullmatch(text.encode()) or not 0 <= float(text) < 2**53:
            raise VcdError(f"line {layout.n_lines + 1}: {quote(text.encode())} is not a time")
        first = round(float(text))
        if self.rate_hz and not unit:
            # sigrok takes the largest unit that is no longer than a sample.
            units = (Fraction(1, 1000**power) for power in itertools.count())
            unit = next(size for size in units if size * self.rate_hz <= 1)
        if not first:
            self.tick_s = unit
            return
        # Release 0.5.2 starts at one period and adds a period cut to whole units, 41 ns at 24 MHz.
        self.cut_period = first
        if unit and self.rate_hz and self.cut_period != 1 // (self.rate_hz * unit):
            raise VcdError(
                f"line {layout.n_lines + 1}: the first time, {first}, is not one sample period;"
                " check the sample rate, and that no rows were removed"
            )
        if unit and not self.rate_hz:
            rate = 1 / (unit * self.cut_period)
            # A period that divides a second was not cut, except 20 ns, which 48 MHz gives too.
            if rate.denominator == 1 and rate != 50_000_000:
                self.rate_hz, self.tick_s = rate, 1 / rate


class _Rows:
    def __init__(self, layout: Layout, clock: _Clock, columns: Iterable[int]) -> None:
        self.layout, self.clock, self.columns = layout, clock, set(columns)
        self.recorder = Recorder()
        self.line, self.n_rows = layout.n_lines + 1, 0
        self.first_tick: int | None = None
        self.last_tick = -(2**63)
        self.skipped_analog = layout.skipped_analog
        # Beside another separator, a comma is the decimal mark.
        separator = layout.separator.encode()
        self._table = None if separator == b"," else bytes.maketrans(separator + b",", b",.")

    def _fail(self, row: int, message: str) -> VcdError:
        return VcdError(f"line {self.line + self._lines[row]}: {message}")

    def _cell(self, column: int) -> tuple[Ints, Ints]:
        at = self._row_starts + column
        return self._marks.take(at) + 1, self._marks[1:].take(at)

    def _split(self, block: bytes) -> int:
        """Find the rows and their cells, and give the number of lines."""
        self._buffer = padded(block.translate(self._table, b' "\r'), b"\n", b"")
        is_newline = self._buffer == ord("\n")
        self._marks = np.flatnonzero(is_newline | (self._buffer == ord(",")))
        breaks = np.flatnonzero(is_newline.take(self._marks))
        n_cells, n_bytes = np.diff(breaks), np.diff(self._marks.take(breaks))
        is_row = n_bytes > n_cells  # something besides separators
        self._lines, self._row_starts = np.arange(len(n_cells)), breaks[:-1]
        expected = len(self.layout.first_row)
        if b":" in block or b"#" in block or b"; " in block or (n_cells != expected).any():
            lines = block.split(b"\n")
            for number in np.flatnonzero(is_row).tolist():
                if ANALOG_LINE.match(line := lines[number]):
                    is_row[number], self.skipped_analog = False, True
                elif re.match(rb'"?(# |; ?[A-Za-z])', line):
                    is_row[number] = False
                elif n_cells[number] != expected:
                    raise self._fail(number, f"{quote(line)} does not have {expected} cells")
        if not is_row.all():
            self._lines, self._row_starts = self._lines[is_row], self._row_starts[is_row]
        return len(n_cells)

    def _levels(self, column: int) -> Bytes:
        starts, ends = self._cell(column)
        levels = _LEVELS.take(self._buffer.take(starts))
        if (is_bad := ends - starts != 1).any():
            # pandas writes 1.0 once a column has had a gap.
            point, zero = self._buffer[1:].take(starts), self._buffer[2:].take(starts)
            is_bad &= (ends - starts != 3) | (point != ord(".")) | (zero != ord("0"))
        if (is_bad := is_bad | (levels > UNKNOWN)).any():
            row = int(is_bad.argmax(0))
            cell = quote(self._buffer[starts[row] : ends[row]].tobytes())
            raise self._fail(row, f"{cell} in column {column + 1} is not a level (0, 1 or X)")
        return levels

    def _times(self, column: int) -> Ints:
        """Decimal numbers as whole multiples of their `places`-th decimal, never through floats."""
        buffer, places = self._buffer, self.clock.places
        starts, ends = self._cell(column)
        dots = np.append(np.flatnonzero(buffer == ord(".")), len(buffer) - MARGIN)
        points = np.minimum(dots.take(dots.searchsorted(starts)), ends)
        negative = buffer.take(starts) == ord("-")
        n_whole, n_decimals = points - starts - negative, np.maximum(ends - points - 1, 0)
        values, odd = decimals(buffer, points, n_whole)
        is_odd = (n_whole + places > MAX_DIGITS) | (False if odd is None else odd)
        values *= 10**places
        if n_decimals.any():
            part, odd = decimals(buffer, ends, n_decimals)
            is_odd |= (n_decimals > 0) & (not places or (False if odd is None else odd))
            down = _POWERS.take(n_decimals - places, mode="clip")
            values += (part + down // 2) // down * _POWERS.take(places - n_decimals, mode="clip")
        np.negative(values, out=values, where=negative)
        for row in np.flatnonzero(is_odd).tolist():
            cell = buffer[starts[row] : ends[row]].tobytes()
            if not _NUMBER.fullmatch(cell):
                raise self._fail(row, f"{quote(cell)} is not a time")
            value = decimal.Decimal(cell.decode()).scaleb(places, decimal.DefaultContext)
            if abs(value) >= 2**62:
                raise self._fail(row, f"{quote(cell)} is too late; is it a wall-clock time?")
            if not places and value != round(value):
                raise self._fail(
                    row, f"{quote(cell)} is not whole; name the time's unit, as in `Time [s]`"
                )
            values[row] = round(value)
        return values

    def _ticks(self) -> Ints:
        if self.layout.time_column is None:
            # Were the first column a time under a label not known here, rows would not be samples.
            self._levels(self.layout.logic[0][1])
            return np.arange(self.n_rows, self.n_rows + len(self._lines), dtype=np.int64)
        ticks = self._times(self.layout.time_column)
        if period := self.clock.cut_period:
            if (rest := ticks % period).any():
                raise self._fail(int(rest.argmax(0)), "the time is no whole number of samples")
            ticks = ticks // period - 1
        previous = np.append(self.last_tick, ticks[:-1])
        if (backwards := ticks < previous).any():
            raise self._fail(int(backwards.argmax(0)), "time runs backwards")
        counts_samples = not (self.layout.time_unit_s or self.layout.sigrok_time)
        if counts_samples and (repeated := ticks == previous).any():
            raise self._fail(
                int(repeated.argmax(0)),
                "the sample number repeats, as when sigrok exports a session that has no rate;"
                " read the .sr with --sample-rate",
            )
        return ticks

    def add(self, block: bytes) -> None:
        """Take whole lines. Nothing is kept of a block that has a fault."""
        n_lines = self._split(block)
        if len(self._lines):
            ticks = self._ticks()
            for column, levels in [(column, self._levels(column)) for column in self.columns]:
                self.recorder.add_samples(column, ticks, levels)
            self.first_tick = int(ticks[0]) if self.first_tick is None else self.first_tick
            self.last_tick = int(ticks[-1])
        self.line += n_lines
        self.n_rows += len(self._lines)


def read_csv(
    blocks: Iterator[bytes], wanted: Iterable[str] | None, rate_hz: Fraction | None
) -> Capture:
    head, blocks = peek(blocks, HEAD_BYTES)
    if b"\n" not in head:
        head, blocks = peek((block.replace(b"\r", b"\n") for block in blocks), HEAD_BYTES)
    layout = read_layout(head[:HEAD_BYTES].split(b"\n"))
    clock = _Clock(layout, rate_hz)
    columns = select(layout.logic, wanted, layout.not_logic)
    rows = _Rows(layout, clock, columns.values())
    rest, warnings = b"", []
    for block in itertools.chain([next(blocks).split(b"\n", layout.n_lines)[-1]], blocks):
        if rest:
            raise VcdError(f"line {rows.line}: too long for a row of levels")
        cut = block.rfind(b"\n") + 1
        rows.add(block[:cut])
        rest = block[cut:]
    try:
        rows.add(rest + b"\n")
    except VcdError as error:
        if not rows.n_rows:
            raise
        warnings.append(f"the file is cut off ({error}); all before it was read")
    if rows.first_tick is None:
        raise VcdError("the CSV export has no rows of data")
    if rows.skipped_analog:
        warnings.append(ANALOG_WARNING)

    signals, tick_s = rows.recorder.signals(columns), clock.tick_s
    # A row that is a sample lasts for one period; a row that is a change has no length.
    start, end = (
        rows.first_tick,
        rows.last_tick + (layout.time_column is None or clock.cut_period > 0),
    )
    return Capture(
        signals, tick_s, clock.rate_hz, start, end, "csv", tuple(layout.not_logic), tuple(warnings)
    )
