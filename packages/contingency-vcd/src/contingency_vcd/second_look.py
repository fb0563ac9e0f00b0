"""The command reads only the named lines. This goes back for the others, where there is cause."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .capture import Capture
from .errors import VcdError
from .formats.read import read_capture
from .latency.other_lines import (
    SECOND_OPERANDUM,
    has_late_pulses,
    has_second_operandum,
    has_slow_pulses,
)
from .latency.result import Analysis

_START_BYTES = 1 << 16  # about 2,000 responses in a VCD, or a minute of an .sr at 1 MHz


def look_again(
    file: str,
    lines: Sequence[str],
    reading: dict[str, Any],
    result: Analysis,
    analyze: Callable[[Capture], Analysis],
) -> Analysis:
    """Add what the file's other lines show.

    Args:
        file: The recording's path, or "-".
        lines: The response signals and then the feeder's, as the user named them.
        reading: The keyword arguments of `read_capture`.
        result: The analysis of those lines alone.
        analyze: Repeats that analysis on another capture.

    Returns:
        An analysis with the same numbers, and perhaps more findings.
    """

    def read(names: Sequence[str] | None, n_bytes: int = 0) -> Capture | None:
        if file == "-" or not Path(file).is_file():
            return None
        try:
            with Path(file).open("rb") as stream:
                source = io.BytesIO(stream.read(n_bytes)) if n_bytes else stream
                return read_capture(source, names, **reading)
        except (VcdError, OSError, MemoryError):
            return None  # a fault in a line that nobody asked for must not cost the result

    if has_late_pulses(result) and len(read(None, _START_BYTES) or ()) != len(lines):
        if capture := read(None):
            result = analyze(capture)
        elif has_slow_pulses(result):
            result.notes.append(
                "some pulses come long after a response, and the input could not be read again for"
                " its other lines. If another lever shares the feeder, these latencies are wrong;"
                " give --response-signal for each"
            )
    start = read(["D1", *SECOND_OPERANDUM], _START_BYTES) if list(lines) == ["D1", "D0"] else None
    if start and has_second_operandum(start):
        result.notes.append(
            "the recording holds a second operandum, whose pulses are not counted here; for it,"
            " give --response-signal {} --feeder-signal {}".format(*SECOND_OPERANDUM)
        )
    return result
