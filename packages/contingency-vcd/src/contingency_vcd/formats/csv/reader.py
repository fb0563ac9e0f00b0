"""Read a logic analyzer's, an oscilloscope's or a logger's table, a block of rows at a time."""

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from ...capture import UNKNOWN, Bytes, Capture, Ints, select
from ...errors import VcdError
from ..options import Options
from ..recorder import Recorder
from ..source import ANALOG_WARNING, HEAD_BYTES, peek
from .cells import Block, Column
from .clock import Clock, read_clock
from .header import Header, read_header
from .layout import Channel, Layout, read_layout


class _Rows:
    """Gathers the wanted channels, given by their places in the layout."""

    def __init__(self, header: Header, layout: Layout, clock: Clock, wanted: set[int]) -> None:
        self.layout, self.clock = layout, clock
        self.by_time: dict[int | None, dict[int, Channel]] = {}
        for place in wanted:
            channel = layout.channels[place]
            self.by_time.setdefault(channel.time_column, {})[place] = channel
        self.recorder = Recorder()
        self.line, self.n_rows = header.n_lines + 1, 0
        self.skipped_analog = header.skipped_analog
        self.first_ticks: dict[int | None, int] = {}
        self.last_ticks: dict[int | None, int] = {}
        self.last_levels: dict[int, int] = {}
        self.longest_step = 0  # between the rows of an analog trace

    def add(self, text: bytes) -> None:
        """Take whole lines. Nothing is kept of a block that has a fault."""
        block = Block(text, self.line, self.layout)
        by_time = [(time, *self._read(block, time)) for time in self.by_time if block.n_rows]
        for time, ticks, levels in by_time:
            if len(ticks):
                if any(channel.threshold for channel in self.by_time[time].values()):
                    steps = np.diff(ticks, prepend=self.last_ticks.get(time, ticks[0]))
                    self.longest_step = max(self.longest_step, int(steps.max(0)))
                self.first_ticks.setdefault(time, int(ticks[0]))
                self.last_ticks[time] = int(ticks[-1])
                for place, values in levels.items():
                    self.recorder.add_samples(place, ticks, values)
                    self.last_levels[place] = values.item(-1)
        self.line += block.n_lines
        self.n_rows += block.n_rows
        self.skipped_analog |= block.skipped_analog

    def _read(self, block: Block, time: int | None) -> tuple[Ints, dict[int, Bytes]]:
        """The ticks of one time column, and the levels of the channels that it times."""
        channels = self.by_time[time]
        columns = {channel.column: block.column(channel.column) for channel in channels.values()}
        if time is None:
            ticks = np.arange(self.n_rows, self.n_rows + block.n_rows, dtype=np.int64)
        else:
            times = block.column(time)
            if len(self.layout.times) > 1:
                has_time = times.ends > times.starts
                for column in columns.values():
                    if (untimed := (column.ends > column.starts) & ~has_time).any():
                        raise column.fault(int(untimed.argmax(0)), "a level has no time")
                rows = np.flatnonzero(has_time)
                times = times.only(rows)
                columns = {number: column.only(rows) for number, column in columns.items()}
            ticks = self.clock.readers[time](times)
            previous = np.append(self.last_ticks.get(time, -(2**63)), ticks[:-1])
            if (backwards := ticks < previous[: len(ticks)]).any():
                raise times.fault(int(backwards.argmax(0)), "time runs backwards")
        levels, words = {}, {}
        for place, channel in channels.items():
            column = columns[channel.column]
            if channel.threshold:
                before = self.last_levels.get(place, UNKNOWN)
                levels[place] = _digitized(column, *channel.threshold, before)
            elif channel.bit is not None:
                if channel.column not in words:
                    words[channel.column] = _words(column)
                levels[place] = (words[channel.column] >> channel.bit & 1).astype(np.uint8)
            else:
                levels[place] = column.levels()
        return ticks, levels


def _digitized(column: Column, low: float, high: float, before: int) -> Bytes:
    """A trace goes to 1 above `high` and to 0 at or below `low`. In between it holds its level."""
    values = column.floats("a number")
    levels = np.append(np.uint8(before), (values > high).view(np.uint8))
    is_decided = np.append(True, (values > high) | (values <= low))
    latest_decided = np.maximum.accumulate(np.arange(len(levels)) * is_decided)
    return levels.take(latest_decided[1:])


def _words(column: Column) -> Ints:
    values = column.floats("a whole number")
    if (is_bad := (values != values.round()) | (np.abs(values) >= 2**53)).any():
        raise column.fault(int(is_bad.argmax(0)), "the raw data is not a whole number")
    return values.astype(np.int64)


def read_csv(blocks: Iterator[bytes], options: Options) -> Capture:
    head, blocks = peek(blocks, HEAD_BYTES)
    if b"\n" not in head:
        head, blocks = peek((block.replace(b"\r", b"\n") for block in blocks), HEAD_BYTES)
    lines = head[:HEAD_BYTES].split(b"\n")
    # The last line may be cut, by the head's end or by the file's.
    header = read_header(lines, options.time_column)
    if lines[-1].strip() and len(header.rows) > 1:
        header.rows.pop()
    layout = read_layout(header, options)
    clock = read_clock(layout, header.sample_rate_hz, options, header.n_lines + 1)
    offered = [(channel.name, place) for place, channel in enumerate(layout.channels)]
    places = select(offered, options.wanted, layout.not_logic)
    rows = _Rows(header, layout, clock, set(places.values()) or {0})
    rest, warnings = b"", []
    first_rows = next(blocks).split(b"\n", header.n_lines)[-1]
    for block in itertools.chain([first_rows], blocks):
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
    if not rows.first_ticks:
        raise VcdError("the CSV export has no rows of data")
    if rows.skipped_analog:
        warnings.append(ANALOG_WARNING)

    rate_hz = clock.sample_rate_hz
    if not rate_hz and clock.tick_s and rows.longest_step:
        rate_hz = Fraction(1, rows.longest_step) / clock.tick_s  # a trace has a row for each sample
    return Capture(
        signals=rows.recorder.signals(places),
        timescale_s=clock.tick_s,
        sample_rate_hz=rate_hz,
        start_tick=min(rows.first_ticks.values()),
        # A row that is a sample lasts for one period; a row that is a change has no length.
        end_tick=max(rows.last_ticks.values()) + clock.ticks_are_samples,
        format="csv",
        not_logic=tuple(layout.not_logic),
        warnings=tuple(warnings),
    )
