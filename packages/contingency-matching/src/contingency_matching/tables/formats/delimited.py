"""Delimited text: CSV, TSV, and numbers between spaces."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...errors import MatchingError
from ..column import Column
from ..table import Table
from .grid import SAMPLE_ROWS, from_rows
from .source import Source

SUFFIXES = (".csv", ".tsv", ".txt")
HEAD_BYTES = 100_000
CHUNK_BYTES = 2**19
MAX_FAST_CELL_BYTES = 64
# FIRST_BYTES[n] keeps the first n bytes of a little-endian word.
FIRST_BYTES = np.array([2 ** (8 * n) - 1 for n in range(9)], dtype="<u8")


def _split(text: str, separator: str, strict: bool = False) -> Any:
    lines: Iterable[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The one that splits the most rows into the same number of cells."""
    scores: dict[str, int] = {}
    for separator in "\t;,| ":
        sample = (row for row in _split(text, separator) if any(row))
        rows = list(itertools.islice(sample, SAMPLE_ROWS))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 2 * widths.total() < len(rows) - 3 * (len(rows) < 12) or widths.total() < min(
            2, len(rows)
        ):
            continue
        cells = [cell for row in rows for cell in row]
        if separator == " " and (scores or 4 * sum(c[:1].isdigit() for c in cells) < len(cells)):
            continue  # Spaces separate numbers, not the words of sentences.
        if widths:
            scores[separator] = max(widths.values())
    return max(scores, key=scores.__getitem__, default="\x1f")


def _parse(data: bytes, name: str, separator: str) -> Table:
    # A stray quote would swallow the rows after it; in a TSV it is just a character.
    reader = _split(data.decode(), separator, strict=separator in ",;")
    row = 0
    try:
        return from_rows((((row := reader.line_num), cells) for cells in reader), name, separator)
    except csv.Error as error:
        raise MatchingError(f"{name}, row {row + 1}: {error}; check its quotes") from None


def _gather(chunk: bytes, starts: Ints, lengths: Ints) -> NDArray[Any]:
    """These cells as bytes of one width, copied eight bytes at a time."""
    words = np.ndarray(len(chunk) - 7, "<u8", chunk, strides=(1,))
    widest = int(lengths.max())
    if widest <= 8:
        size = next(size for size in (1, 2, 4, 8) if size >= widest)
        return np.asarray(words[starts] & FIRST_BYTES[lengths], f"<u{size}").view(f"S{size}")
    parts = [
        words[starts + skip] & FIRST_BYTES[np.clip(lengths - skip, 0, 8)]
        for skip in range(0, widest, 8)
    ]
    return np.stack(parts, axis=1).view(f"S{8 * len(parts)}")[:, 0]


def _split_chunk(chunk: bytes, separator: str, width: int) -> list[NDArray[Any]] | None:
    """The columns of whole lines, or None unless every line is `width` plain, short cells."""
    chunk = chunk.rstrip(b"\r\n") + b"\n" + bytes(MAX_FAST_CELL_BYTES + 8)
    if b"\r" in chunk:
        chunk = chunk.replace(b"\r", b"")
    text = np.frombuffer(chunk, np.uint8)
    line_ends = text == ord("\n")
    ends = np.flatnonzero((text == ord(separator)) | line_ends)
    if len(ends) != width * np.count_nonzero(line_ends):
        return None
    if not line_ends[ends[width - 1 :: width]].all():
        return None
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts
    if b'"' in chunk:
        quoted = (text[starts] == ord('"')) & (text[ends - 1] == ord('"')) & (lengths > 1)
        if 2 * np.count_nonzero(quoted) != chunk.count(b'"'):
            return None
        starts, lengths = starts + quoted, lengths - 2 * quoted
    if lengths.max() > MAX_FAST_CELL_BYTES:
        return None
    return [_gather(chunk, starts[at::width], lengths[at::width]) for at in range(width)]


def _parse_regular(data: bytes, name: str, separator: str) -> Table | None:
    """What `_parse` gives, several times faster, for a long file that a program wrote."""
    if len(data) < 2 * HEAD_BYTES or separator not in ",;\t|":
        return None
    start = data.find(b"\n") + 1
    lines = b"\n".join(data[:HEAD_BYTES].split(b"\n", 2 * SAMPLE_ROWS)[:-1])
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    try:
        head = _parse(lines, name, separator)
    except MatchingError:
        return None
    if head.row_numbers[0] != 2 or data.find(data[:start], start) > 0:
        return None
    chunks = []
    while start < len(data):
        end = data.find(b"\n", start + CHUNK_BYTES) + 1 or len(data)
        columns = _split_chunk(data[start:end], separator, len(head.cells))
        if columns is None or (end < len(data) and not data[end - 3 : end].strip(b"\r\n")):
            return None
        chunks.append(columns)
        start = end
    stored = [np.concatenate([chunk.pop(0) for chunk in chunks]) for _ in head.cells]
    rows = np.arange(len(stored[0]), dtype=np.int32)
    cells = dict(zip(head.cells, map(Column, stored), strict=True))
    table = replace(head, cells=cells, row_numbers=rows + 2)
    empty = np.flatnonzero(stored[0] == b"")
    for column in stored[1:]:
        empty = empty[column[empty] == b""]
    return table.take(np.delete(rows, empty)) if len(empty) else table


def read(source: Source) -> Table:
    """Any text that no other format claims."""
    data, notes = source.utf8
    try:
        separator = _separator(data[:HEAD_BYTES].decode(errors="ignore"))
    except csv.Error as error:
        raise MatchingError(f"{source.name}: {error}; check its quotes") from None
    table = _parse_regular(data, source.name, separator) or _parse(data, source.name, separator)
    return table.noting(*notes)
