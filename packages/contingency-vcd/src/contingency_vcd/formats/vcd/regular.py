"""A shortcut for what a logic analyzer writes: nothing but lines such as `#1234567 1! 0"`.

While the timestamps have one length, a line's length says where each of its changes is, so the
tokens need not be searched for. Every byte is still checked. A block that differs in any way goes
to the general scanner, which also words the faults.
"""

import re

import numpy as np

from ...capture import Bytes, Ints
from ..digits import decimals, padded
from .changes import Scan, group_changes
from .identifiers import Identifiers

_FIRST_LINE = re.compile(rb"#(\d{6,18})(?: [01]\S)+(\r?\n)")
_CHANGE_BYTES = 3  # a space, a level and an identifier


def _newlines(buffer: Bytes) -> Ints:
    """Search eight bytes at a time. Two newlines in one word give one wrong place."""
    words = (buffer[: len(buffer) // 8 * 8] == ord("\n")).view("<u8")
    places = np.flatnonzero(words != 0)
    # A 1 in byte k shifts the constant's byte that holds k to the top.
    offsets = words.take(places)
    offsets *= np.uint64(0x0001020304050607)
    offsets >>= np.uint64(56)
    places *= 8
    places += offsets.view("<i8")
    return places


def scan_regular(text: bytes, identifiers: Identifiers, now: int) -> Scan | None:
    """Scan a block of such lines that does not go back from the tick `now`; else give None."""
    if not (first := _FIRST_LINE.match(text)) or not text.endswith(b"\n"):
        return None
    n_digits, line_end = len(first[1]), first[2]
    fixed_bytes = 1 + n_digits + len(line_end)
    buffer = padded(text, b"\n", b"")
    newlines = _newlines(buffer)
    before, n_lines = newlines[:-1], len(newlines) - 1

    changes_per_line = newlines[1:] - before
    changes_per_line -= fixed_bytes
    changes_per_line //= _CHANGE_BYTES
    n_changes = int(changes_per_line.sum())
    # The division rounds down, so the total comes out only if it was exact for every line.
    n_bytes = n_lines * fixed_bytes + n_changes * _CHANGE_BYTES
    if changes_per_line.min(0) < 0 or n_bytes != len(text):
        return None
    if (buffer[1:].take(before) != ord("#")).any():
        return None
    if line_end == b"\r\n" and (buffer.take(newlines[1:] - 1) != ord("\r")).any():
        return None
    times, odd = decimals(buffer, before + (2 + n_digits), np.array([n_digits]))
    if odd is not None or times[0] < now or (times[1:] < times[:-1]).any():
        return None

    lines = np.repeat(np.arange(n_lines), changes_per_line)
    first_space = int(before[0]) + 2 + n_digits
    spaces = lines * fixed_bytes
    spaces += np.arange(first_space, first_space + n_changes * _CHANGE_BYTES, _CHANGE_BYTES)
    levels = buffer[1:].take(spaces) - np.uint8(ord("0"))
    slots = identifiers.of_one_character(buffer[2:].take(spaces))
    if (buffer.take(spaces) != ord(" ")).any() or levels.max(0) > 1:
        return None
    if slots.max(0) > identifiers.ignored:
        return None

    order, levels, groups = group_changes(slots, levels, identifiers.ignored)
    return Scan(
        stop=len(text),
        n_lines=n_lines,
        ticks=times.take(lines.take(order)),
        levels=levels,
        groups=groups,
        first_tick=int(times[0]),
        last_tick=int(times[-1]),
        ends_with_timestamp=not changes_per_line[-1],
    )
