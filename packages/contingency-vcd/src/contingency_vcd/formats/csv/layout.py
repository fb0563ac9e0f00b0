"""Which columns of a table are times and which are channels, judged by its first rows."""

import re
from dataclasses import dataclass

from ...capture import resolve
from ...errors import VcdError
from ..options import Options
from .gaps import find_gaps, gaps_error
from .header import LEVELS, NUMBER, ZERO_OR_ONE, Header, counts_samples, time_label
from .times import TimeColumn, check_no_rival_clock, check_one_clock_each, may_be_time, time_columns

_RAW_BITS = 32  # the widest of Digilent's analyzers


@dataclass(frozen=True)
class Channel:
    name: str
    column: int
    time_column: int | None  # None if each row is one sample
    bit: int | None = None  # of a column that packs all the lines into one number
    threshold: tuple[float, float] | None = None  # for an analog trace, in the column's unit


@dataclass(frozen=True)
class Layout:
    width: int  # cells in a row
    times: dict[int, TimeColumn]
    channels: list[Channel]
    not_logic: list[str]
    has_split_times: bool  # a decimal comma cuts the first cell in two
    from_sigrok: bool
    separator: str


def read_layout(header: Header, options: Options) -> Layout:
    """Refuse a table in which a column might be an unnamed time."""
    where = f"line {header.n_lines + 1}"
    has_split_times = _has_split_times(header)
    rows = header.rows
    if has_split_times:
        width = len(header.labels)
        rows = [[".".join(row[:2]), *row[2:]] if len(row) > width else row for row in rows]
    width = len(rows[0])
    labels = _labels(header, rows[0])
    if any(labels[width:]) or any(rows[0][len(labels) :]):
        raise VcdError(f"{where}: {width} cells under {len(labels)} column labels")
    cells = {
        column: [row[column] for row in rows if column < len(row) and row[column]]
        for column in range(min(width, len(labels)))
    }
    times = time_columns(header, labels, cells, options.time_column)
    columns = [
        column
        for column in cells
        if labels[column] and column not in times and not time_label(labels[column])[0]
    ]
    names = {column: labels[column] for column in columns}
    if "logic" in labels:
        listed = header.names if len(header.names) == len(columns) else []
        names = {column: listed[i] if listed else f"D{i}" for i, column in enumerate(columns)}
    thresholds = _thresholds(names, cells, options)
    from_sigrok = header.writer == "sigrok" or "logic" in header.labels
    doubted: list[int] = []
    if options.sample_rate_hz and all(counts_samples(each.label) for each in times.values()):
        confirming, doubted = find_gaps(header, names, cells, options)
        names = {column: name for column, name in names.items() if column not in confirming}
    if not times:
        for column in names:
            # Even a first column that does not rise may be a time: the gap since the row before.
            leads = column == columns[0] and not from_sigrok and column not in thresholds
            values = cells[column][1:] if column in doubted else cells[column]
            if may_be_time(values, must_rise=not leads):
                raise VcdError(
                    f"{where}: no column is labelled as a time, but {labels[column]!r} may be one;"
                    f' give --time-column "{labels[column]}" and its unit, such as --timescale 1us'
                )
    if doubted:
        raise gaps_error([names[column] for column in doubted])

    channels, not_logic = [], []
    for column, name in names.items():
        # A channel belongs to the nearest time column on its left.
        time = max((each for each in times if each < column), default=min(times, default=None))
        if column in thresholds:
            scale = 1000 if re.search(r"(\b|_)mV\b", header.unit(column, name)) else 1
            low, high = thresholds[column]
            channels.append(Channel(name, column, time, threshold=(low * scale, high * scale)))
        elif header.writer == "waveforms" and name == "Data":
            channels += [Channel(f"Data[{bit}]", column, time, bit) for bit in range(_RAW_BITS)]
        elif labels[column] == "logic" or ("logic" not in labels and _is_logic(cells[column])):
            channels.append(Channel(name, column, time))
        else:
            not_logic.append(name)
    if not channels:
        raise VcdError(
            f"{where}: no column holds 0 or 1 in the first rows, such as {rows[0][:4]}; for analog"
            " traces give the level between low and high, such as --threshold 1.65"
        )
    if times:
        used = [channel.column for channel in channels]
        check_one_clock_each(times, used, labels, cells, options.time_column is not None)
        if options.time_column is None:
            used += [column for column in times if column < max(names) or column == min(times)]
            unused = {column: cells[column] for column in cells if column not in used}
            check_no_rival_clock(times[min(times)], unused, labels)
    return Layout(width, times, channels, not_logic, has_split_times, from_sigrok, header.separator)


def _has_split_times(header: Header) -> bool:
    """DSView writes `0,0025,1,0` under three labels where the decimal mark is a comma."""
    width = len(header.labels)
    if header.separator != "," or not width or not time_label(header.labels[0])[1]:
        return False
    if any("." in row[0] for row in header.rows):
        return False
    return any(len(row) == width + 1 and row[1] not in {"", *LEVELS} for row in header.rows)


def _labels(header: Header, first_row: list[str]) -> list[str]:
    """The file's labels, or those that sigrok leaves out with `label=off`."""
    n_filled = sum(map(bool, first_row))
    if header.labels and not (header.names and len(header.labels) < n_filled):
        return header.labels
    if header.names:
        has_time = n_filled == len(header.names) + 1
    else:
        has_time = any(row[0] not in {"", *LEVELS} for row in header.rows)
    return ["Time" if has_time else "logic"] + ["logic"] * (len(first_row) - 1)


def _is_logic(values: list[str]) -> bool:
    """A single bad cell is left for the reader to report with its line."""
    others = [cell for cell in values if cell not in LEVELS and not ZERO_OR_ONE.fullmatch(cell)]
    if len(others) == 1 and len(values) > 2:
        return others[0].isdigit() or not NUMBER.fullmatch(others[0])
    return bool(values) and not others


def _thresholds(
    names: dict[int, str], cells: dict[int, list[str]], options: Options
) -> dict[int, tuple[float, float]]:
    """The threshold of each column that has one."""
    thresholds = {}
    if "" in options.thresholds:
        numeric = [each for each in names if any(map(NUMBER.fullmatch, cells[each][:1]))]
        analog = [
            each
            for each in numeric
            if any(len(cell) > 1 or cell not in LEVELS for cell in cells[each])
        ]
        # Where no column has moved yet, a reading of 0 cannot be told from a logic level.
        thresholds = dict.fromkeys(analog or numeric, options.thresholds[""])
    columns = {name: column for column, name in names.items()}
    for name, levels in options.thresholds.items():
        if name:
            thresholds[columns[resolve(name, columns)]] = levels
    return thresholds
