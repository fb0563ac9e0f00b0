"""Open a recording of any format."""

import dataclasses
from collections.abc import Iterable
from fractions import Fraction

from . import units
from .capture import Capture
from .errors import VcdError
from .source import HEAD_BYTES, Source, opened, peek, read_chunks, size_of, text_blocks
from .vcd import read_vcd
from .vcd_header import FIRST_KEYWORD


def read_capture(
    path: Source,
    signals: Iterable[str] | None = None,
    *,
    timescale: str | float | Fraction | None = None,
    sample_rate: str | float | Fraction | None = None,
) -> Capture:
    """Read a VCD, a sigrok session or a CSV export, gzipped or not. The content tells which.

    `path` may also be an open stream, or `-` for standard input. `signals` names those to keep
    (default: every one-bit signal). `timescale` ("1us", or seconds) and `sample_rate` ("24MHz",
    or hertz) supply what a file does not state; one that contradicts the file is an error.
    """
    wanted = [signals] if isinstance(signals, str) else signals
    tick_s, rate_hz = _exact(timescale, is_time=True), _exact(sample_rate, is_time=False)
    warnings: list[str] = []
    with opened(path) as stream:
        head, chunks = peek(read_chunks(stream, warnings), 4)
        # The rarer formats are imported when met, to keep the command's start quick.
        if head.startswith(b"PK\x03\x04"):
            from .session import read_session

            capture = read_session(chunks, wanted)
        else:
            head, blocks = peek(text_blocks(chunks), HEAD_BYTES)
            if not head.strip():
                raise VcdError("the file is empty; check that the analyzer recorded anything")
            if FIRST_KEYWORD.search(head, 0, HEAD_BYTES) or head.lstrip().startswith(b"$"):
                capture = read_vcd(blocks, wanted, size_of(stream))
            elif b"\0" in head[:HEAD_BYTES]:
                raise VcdError("this is binary data; export the recording as VCD, .sr or CSV")
            else:
                from .csv_rows import read_csv

                capture = read_csv(blocks, wanted, rate_hz)
        return _completed(capture, tick_s, rate_hz, warnings)


def parse_vcd(path: Source, signals: Iterable[str] | None = None) -> Capture:
    """Read a VCD as `read_capture` does, and refuse any other format."""
    warnings: list[str] = []
    with opened(path) as stream:
        blocks = text_blocks(read_chunks(stream, warnings))
        wanted = [signals] if isinstance(signals, str) else signals
        capture = read_vcd(blocks, wanted, size_of(stream))
    return _completed(capture, None, None, warnings)


def _exact(value: str | float | Fraction | None, *, is_time: bool) -> Fraction | None:
    if value is None:
        return None
    if not isinstance(value, Fraction):
        text = value if isinstance(value, str) else f"{value:.24f}"
        value = (units.seconds(text) if is_time else units.hertz(text)).limit_denominator(10**18)
    if value <= 0:
        raise VcdError(f"the {'timescale' if is_time else 'sample rate'} must be above zero")
    return value


def _completed(
    capture: Capture, tick_s: Fraction | None, rate_hz: Fraction | None, warnings: list[str]
) -> Capture:
    if rate_hz and capture.format != "vcd":
        tick_s = tick_s or capture.timescale_s or 1 / rate_hz  # their ticks are samples
    for given, stated, what, show in (
        (tick_s, capture.timescale_s, "timescale", units.show_time),
        (rate_hz, capture.sample_rate_hz, "sample rate", units.show_rate),
    ):
        if given and stated and abs(given / stated - 1) > 1e-6:
            raise VcdError(f"its {what} is {show(stated)}, not {show(given)}; leave the option out")
    return dataclasses.replace(
        capture,
        timescale_s=capture.timescale_s or tick_s,
        sample_rate_hz=capture.sample_rate_hz or rate_hz,
        warnings=(*warnings, *capture.warnings),
    )
