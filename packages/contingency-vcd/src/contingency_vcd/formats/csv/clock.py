"""From the cells of a time column to ticks. No unit or rate is ever assumed."""

import decimal
import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ...capture import Ints
from ...errors import VcdError, quote
from ..digits import MARGIN, MAX_DIGITS, decimals
from ..options import Options
from .cells import Column
from .header import NUMBER, WALL_CLOCK, counts_samples
from .layout import Layout
from .times import TimeColumn
from .wall_clock import PLACES, picoseconds, wall_clock_ticks

_POWERS = 10 ** np.arange(MAX_DIGITS + 1, dtype=np.int64)
_FAR_ORIGIN_S = 10**6  # a first time beyond this counts from some epoch, not from the recording


@dataclass(frozen=True)
class Clock:
    """How a table tells the time."""

    readers: dict[int, Callable[[Column], Ints]]  # by time column; none if each row is a sample
    tick_s: Fraction | None
    sample_rate_hz: Fraction | None
    ticks_are_samples: bool


def read_clock(layout: Layout, stated_hz: Fraction | None, options: Options, line: int) -> Clock:
    """`line` is that of the first row, for messages."""
    rate_hz = options.sample_rate(stated_hz)
    period_s = 1 / rate_hz if rate_hz else None
    if not layout.times:
        return Clock({}, options.timescale(period_s), rate_hz, True)
    first = next(iter(layout.times.values()))
    if counts_samples(first.label):
        return Clock({first.column: _sample_numbers}, options.timescale(period_s), rate_hz, True)
    if _counts_cut_periods(first, layout, options):
        return _cut_period_clock(first, rate_hz, line)

    readers: dict[int, Callable[[Column], Ints]] = {}
    origins_s: dict[bool, int] = {}  # columns of one kind share theirs
    tick_s = Fraction(1, 10**PLACES)
    for column, each in layout.times.items():
        text = each.first_cells[0].replace(",", ".").replace(" ", "")
        unit_s = _unit(each, layout, stated_hz, options, line)
        if WALL_CLOCK.fullmatch(text):
            start = picoseconds(text.encode()) or 0
            origin_s = origins_s.setdefault(True, start // 10**PLACES)
            readers[column] = functools.partial(wall_clock_ticks, origin=origin_s * 10**PLACES)
            continue
        start_s = int(Fraction(text) * unit_s) if NUMBER.fullmatch(text) else 0
        origin_s = origins_s.setdefault(False, start_s if start_s > _FAR_ORIGIN_S else 0)
        places = len(str(unit_s // tick_s)) - 1
        if layout.from_sigrok or unit_s != tick_s * 10**places:
            places, tick_s = 0, unit_s  # a count of something, such as a timer's 62.5 ns
        origin = min(int(origin_s / unit_s), 2**62)
        readers[column] = functools.partial(_numbers, places=places, origin=origin)
    if len(origins_s) > 1:
        raise VcdError(f"line {line}: the time columns use different clocks; give --time-column")
    return Clock(readers, tick_s, rate_hz, False)


def _unit(
    time: TimeColumn, layout: Layout, stated_hz: Fraction | None, options: Options, line: int
) -> Fraction:
    unit_s = options.timescale(time.unit_s)
    if not unit_s and layout.from_sigrok and stated_hz:
        unit_s = _sigrok_unit(stated_hz)
    if not unit_s:
        raise VcdError(
            f"line {line}: the column {time.label!r} does not name the time's unit, as `Time [s]`"
            " does; give --timescale 1s, 1ms or 1us"
        )
    # In milliseconds or less, `1,500` may as well be a spreadsheet's way of writing 1500. So may
    # `1.500`, in the countries whose spreadsheets put no commas between cells.
    marks = "[,]" if layout.separator == "," else "[,.]"
    marked = [cell for cell in time.first_cells if re.search(marks, cell)]
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}{marks}\d{{3}}")
    if unit_s < 1 and marked and all(map(grouped.fullmatch, marked)):
        raise VcdError(
            f"line {line}: the mark in times such as {marked[0]!r} could be for decimals or"
            " thousands; save them with no thousands separator, or with a fourth decimal"
        )
    return unit_s


def _sigrok_unit(rate_hz: Fraction) -> Fraction:
    """sigrok takes the largest unit that is no longer than a sample."""
    sizes = (Fraction(1, 1000**power) for power in itertools.count())
    return next(size for size in sizes if size * rate_hz <= 1)


def _counts_cut_periods(time: TimeColumn, layout: Layout, options: Options) -> bool:
    """libsigrok 0.5.2 starts at one period, and adds one cut to whole units: 41 ns at 24 MHz."""
    cells = time.first_cells
    if len(cells[0]) > 15 or not cells[0].isdecimal() or not int(cells[0]) or options.timescale_s:
        return False
    if layout.from_sigrok:
        return True
    # With no comments and the channels' own names, only the steps show who wrote the file.
    steps = [str(int(cells[0]) * (row + 1)) for row in range(len(cells))]
    return time.label == "Time" and options.sample_rate_hz is not None and cells == steps


def _cut_period_clock(time: TimeColumn, rate_hz: Fraction | None, line: int) -> Clock:
    period = int(time.first_cells[0])
    if rate_hz and period != 1 // (rate_hz * (time.unit_s or _sigrok_unit(rate_hz))):
        raise VcdError(
            f"line {line}: the first time, {period}, is not one sample period;"
            " check the sample rate, and that no rows were removed"
        )

    def samples(column: Column) -> Ints:
        times = _numbers(column)
        if (rest := times % period).any():
            raise column.fault(int(rest.argmax(0)), "the time is no whole number of samples")
        return times // period - 1

    # The cut period never gives the rate: 1 us is what both 1 MHz and 800 kHz are cut to.
    return Clock({time.column: samples}, 1 / rate_hz if rate_hz else None, rate_hz, True)


def _sample_numbers(column: Column) -> Ints:
    numbers = _numbers(column)
    if (repeated := numbers[1:] == numbers[:-1]).any():
        raise column.fault(
            int(repeated.argmax(0)) + 1,
            "the sample number repeats, as when sigrok exports a session that has no rate;"
            " read the .sr with --sample-rate",
        )
    return numbers


def _numbers(column: Column, places: int = 0, origin: int = 0) -> Ints:
    """Decimal numbers less `origin`, as whole multiples of their `places`-th decimal."""
    buffer, starts, ends = column.buffer, column.starts, column.ends
    dots = np.append(np.flatnonzero(buffer == ord(".")), len(buffer) - MARGIN)
    points = np.minimum(dots.take(dots.searchsorted(starts)), ends)
    negative = buffer.take(starts) == ord("-")
    n_whole, n_decimals = points - starts - negative, np.maximum(ends - points - 1, 0)
    values, odd = decimals(buffer, points, n_whole)
    if origin:
        values -= origin
    is_odd = (np.abs(values) >= 2**62 // 10**places) | (False if odd is None else odd)
    values *= 10**places
    if n_decimals.any():
        part, odd = decimals(buffer, ends, n_decimals)
        is_odd |= (n_decimals > 0) & (not places or (False if odd is None else odd))
        down = _POWERS.take(n_decimals - places, mode="clip")
        values += (part + down // 2) // down * _POWERS.take(places - n_decimals, mode="clip")
    np.negative(values, out=values, where=negative)
    if is_odd.any():
        rows = np.flatnonzero(is_odd)
        values[rows] = _odd_numbers(column.only(rows), places, origin)
    return values


def _odd_numbers(column: Column, places: int, origin: int) -> Ints:
    """Those with an exponent or very many digits. Floats serve where they are exact to a tick."""
    estimates = column.floats("a time").clip(-1e30, 1e30) * 10**places
    is_exact = (np.abs(estimates) < 2**50) & (places > 0 and not origin)
    values = np.where(is_exact, estimates.round(), 0).astype(np.int64)
    for row in np.flatnonzero(~is_exact).tolist():
        cell = column.text(row)
        if not NUMBER.fullmatch(text := cell.decode(errors="replace")):
            raise column.fault(row, f"{quote(cell)} is not a time")
        value = (Fraction(decimal.Decimal(text)) - origin) * 10**places
        if abs(value) >= 2**62:
            raise column.fault(row, f"{quote(cell)} is too far from the first time")
        if not places and value.denominator != 1:
            raise column.fault(row, f"{quote(cell)} is not a whole number of ticks")
        values[row] = round(value)
    return values
