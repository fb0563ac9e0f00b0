"""Many fields of a text buffer at once, without a Python loop."""

import numpy as np
from numpy.typing import NDArray

from ..capture import Bytes, Flags, Ints

MARGIN = 64  # bytes on each side of a text, so that a fixed-width read never leaves the buffer
MAX_DIGITS = 18  # what always fits an int64

# _KEEP_LAST[n] covers the last n bytes of a little-endian word.
_KEEP_LAST = np.array([2**64 - 2 ** (64 - 8 * n) for n in range(9)], "<u8")


def padded(text: bytes, separator: bytes, last: bytes) -> Bytes:
    """Put `text` at index MARGIN, after one `separator` and before `last`."""
    zeros = bytes(MARGIN)
    parts = zeros[1:] + separator, text, last + zeros
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts])


def windows(buffer: Bytes, starts: Ints, width: int) -> Bytes:
    """The `width` bytes from each start, as rows."""
    every = np.ndarray(len(buffer) - width + 1, f"V{width}", buffer, strides=(1,))
    rows: Bytes = every[starts].view(np.uint8).reshape(len(starts), width)
    return rows


def decimals(buffer: Bytes, ends: Ints, lengths: Ints) -> tuple[Ints, Flags | None]:
    """Decode the numbers that end before `ends`. Flags, if any, mark what is no short number."""
    if not len(ends):
        return np.empty(0, np.int64), None
    shortest, longest = int(lengths.min(0)), int(lengths.max(0))
    n_words = min(max(longest + 7, 8) // 8, 3)
    digits = windows(buffer, ends - 8 * n_words, 8 * n_words)
    digits ^= ord("0")
    words: NDArray[np.uint64] = digits.view("<u8")
    for word in range(n_words):
        after = 8 * (n_words - 1 - word)
        if shortest < after + 8:
            length = lengths[:1] if shortest == longest else lengths
            words[:, word] &= _KEEP_LAST.take(length - after, mode="clip")
    odd = None
    if shortest < 1 or longest > MAX_DIGITS or np.max(digits) > 9:
        odd = (lengths < 1) | (lengths > MAX_DIGITS) | (digits > 9).any(axis=1)
    # One multiplication joins each pair of neighbours: digits to pairs, to fours, to eights.
    for size in (1, 2, 4):
        lanes = digits.view(f"<u{2 * size}")
        lanes *= (10**size << 8 * size) + 1
        lanes >>= 8 * size
    eights = digits.view("<i8")
    values: Ints = eights[:, 0]
    for word in range(1, n_words):
        values = values * 10**8
        values += eights[:, word]
    return values, odd
