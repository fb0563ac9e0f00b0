"""Open a recording of any format.

To add a format, put a module `suffix_xyz.py` in this folder. Files that end in `.xyz` or `.xyz.gz`
then go to its function `read(chunks, options)`, which takes an iterator of the file's bytes and the
user's `Options`, and gives a `Capture`. Every other file is told by its content.
"""

import dataclasses
import importlib
import importlib.util
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import PurePath
from typing import TypeAlias

from .. import units
from ..capture import Capture
from ..errors import VcdError
from .options import Options
from .source import HEAD_BYTES, Source, name_of, opened, peek, read_chunks, size_of, text_blocks
from .vcd.header import FIRST_KEYWORD
from .vcd.reader import read_vcd

Threshold: TypeAlias = float | tuple[float, float]


def read_capture(
    path: Source,
    signals: Iterable[str] | None = None,
    *,
    timescale: str | float | Fraction | None = None,
    sample_rate: str | float | Fraction | None = None,
    time_column: str | None = None,
    threshold: Threshold | Mapping[str, Threshold] | None = None,
) -> Capture:
    """Read a VCD, a sigrok session or a CSV export, gzipped or not. The content tells which.

    The file is streamed. A large one is read on up to four threads, which end before this returns.

    Args:
        path: A file's path, an open stream such as a subprocess's output, or "-" for standard
            input.
        signals: The names of those to keep. The default is every one-bit signal.
        timescale: The unit of the file's times ("1us", or seconds), where it states none.
        sample_rate: The rate ("24MHz", or hertz), where the file states none.
        time_column: The label of a CSV's time column, where it is not a usual one.
        threshold: The level above which a CSV's analog traces are high, in volts. A pair of a
            lower and an upper level gives hysteresis. A mapping gives one for each channel's
            name, and under "" for the other channels.

    Returns:
        The signals, as integer ticks.

    Raises:
        VcdError: The file cannot be read, a signal is not in it, or an argument contradicts it.
    """
    options = Options(
        wanted=_names(signals),
        timescale_s=_exact(timescale, is_time=True),
        sample_rate_hz=_exact(sample_rate, is_time=False),
        time_column=time_column,
        thresholds=_thresholds(threshold),
    )
    warnings: list[str] = []
    with opened(path) as stream:
        chunks = read_chunks(stream, warnings)
        if reader := _reader_for_suffix(name_of(path)):
            capture = reader(chunks, options)
        else:
            capture = _read_by_content(chunks, options, size_of(stream))
        return dataclasses.replace(capture, warnings=(*warnings, *capture.warnings))


def parse_vcd(path: Source, signals: Iterable[str] | None = None) -> Capture:
    """Read a VCD as `read_capture` does, and refuse any other format.

    Args:
        path: A file's path, an open stream, "-" for standard input, or the VCD's own text.
        signals: The names of those to keep. The default is every one-bit signal.

    Returns:
        The signals, as integer ticks.

    Raises:
        VcdError: This is no readable VCD, or a signal is not in it.
    """
    if isinstance(path, str) and ("\n" in path or "$end" in path):
        path = io.StringIO(path)
    warnings: list[str] = []
    with opened(path) as stream:
        blocks = text_blocks(read_chunks(stream, warnings))
        capture = read_vcd(blocks, Options(_names(signals)), size_of(stream))
    return dataclasses.replace(capture, warnings=(*warnings, *capture.warnings))


def _reader_for_suffix(name: str) -> Callable[[Iterator[bytes], Options], Capture] | None:
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix.removeprefix(".")
    module = f"{__package__}.suffix_{suffix}"
    if suffix.isalnum() and importlib.util.find_spec(module):
        return importlib.import_module(module).read  # type: ignore[no-any-return]
    return None


def _read_by_content(chunks: Iterator[bytes], options: Options, size: int) -> Capture:
    # The rarer formats are imported when met, to keep the command's start quick.
    head, chunks = peek(chunks, 4)
    if head.startswith(b"PK\x03\x04"):
        from .sigrok import read_session

        _refuse_csv_options(options)
        return read_session(chunks, options)
    head, blocks = peek(text_blocks(chunks), HEAD_BYTES)
    if not head.strip():
        raise VcdError("the file is empty; check that the analyzer recorded anything")
    if FIRST_KEYWORD.search(head, 0, HEAD_BYTES) or head.lstrip().startswith(b"$"):
        _refuse_csv_options(options)
        return read_vcd(blocks, options, size)
    if b"\0" in head[:HEAD_BYTES]:
        raise VcdError("this is binary data; export the recording as VCD, .sr or CSV")
    from .csv.reader import read_csv

    return read_csv(blocks, options)


def _names(signals: Iterable[str] | None) -> list[str] | None:
    if signals is None:
        return None
    return [signals] if isinstance(signals, str) else list(signals)


def _refuse_csv_options(options: Options) -> None:
    if options.thresholds or options.time_column is not None:
        raise VcdError("--threshold and --time-column are for CSV files; leave them out")


def _exact(value: str | float | Fraction | None, *, is_time: bool) -> Fraction | None:
    if value is None:
        return None
    if not isinstance(value, Fraction):
        text = value if isinstance(value, str) else f"{value:.24f}"
        value = (units.seconds(text) if is_time else units.hertz(text)).limit_denominator(10**18)
    if value <= 0:
        raise VcdError(f"the {'timescale' if is_time else 'sample rate'} must be above zero")
    return value


def _thresholds(
    given: Threshold | Mapping[str, Threshold] | None,
) -> dict[str, tuple[float, float]]:
    if given is None:
        return {}
    thresholds = {}
    for name, levels in (given if isinstance(given, Mapping) else {"": given}).items():
        low, high = levels if isinstance(levels, tuple | list) else (levels, levels)
        if not -math.inf < low <= high < math.inf:
            raise VcdError("a threshold is one finite level, or a lower and then an upper one")
        thresholds[name] = (low, high)
    return thresholds
