"""Tables as people keep them (CSV, TSV, Excel, a data frame), read into cells of text."""

import csv
import io
import itertools
import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import MatchingError
from ..result import some

MAX_BYTES = 500_000_000
MAX_COLUMNS = 16_384
SAMPLE_ROWS = 60
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932"]
SECOND_TABLE = (
    "starts another table; keep one table, with a column that names each row's subject or part"
)
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def caseless(text: str) -> str:
    """One spelling whatever the letter case, the character width or how accents are stored."""
    return unicodedata.normalize("NFKC", text).casefold()


def fold(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", caseless(name))


@dataclass(frozen=True)
class Table:
    """Cells are text without surrounding spaces; a missing one is "".

    `row_numbers` are those that a spreadsheet or an editor shows for the file.
    """

    source: str
    columns: dict[str, list[str]]
    row_numbers: Sequence[int]
    separator: str = ","

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def rows(self) -> list[dict[str, str]]:
        cells = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    def find(self, name: str) -> str:
        """The column that `name` means, whatever its letter case and punctuation."""
        alike = [column for column in self.columns if fold(column) == fold(name)]
        if name not in self.columns and len(alike) != 1:
            raise MatchingError(
                f"{self.source} has no column {name!r}; its columns are {some(self.columns, 40)}"
            )
        return name if name in self.columns else alike[0]

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(self.source, columns, [self.row_numbers[row] for row in rows], self.separator)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def _workbook_rows(data: bytes, source: str, sheet: str | None) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [n for n in book.sheet_names if sheet is None or n.casefold() == sheet.casefold()]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise MatchingError(
            f"{source} is not a readable workbook ({error}); save it as CSV"
        ) from None
    # A cover sheet or a column of notes does not compete with the table.
    filled = [name for name in names if sheets[name].height > 1]
    tables = [name for name in filled if sheets[name].width > 1] or filled or names[:1]
    if len(tables) != 1:
        raise MatchingError(
            f"{source} has the sheets {some(book.sheet_names)}; choose one with --sheet"
        )
    return [list(map(_text, row)) for row in sheets[tables[0]].to_python(skip_empty_area=False)]


def _arrays(data: bytes, source: str) -> dict[str, Any]:
    from zipfile import BadZipFile

    import numpy as np

    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return {name: array.tolist() for name, array in arrays.items() if array.ndim == 1}
    except (BadZipFile, EOFError, OSError, TypeError, ValueError):
        raise MatchingError(f"{source} is not an .npz file of plain arrays") from None


def _decode(data: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    # Valid UTF-8 is never an accident. Shift JIS wins a tie: misread, its names can differ in
    # letter case alone, and two subjects would become one.
    decoded = min(
        readings,
        key=lambda r: ("utf_8" not in r.could_be_from_charset, r.chaos, r.encoding != "cp932"),
        default=None,
    )
    if decoded is None or "\0" in (text := str(decoded)):
        raise MatchingError(f"{source} is not text or a workbook; save it as CSV (UTF-8)")
    return text.removeprefix("\ufeff")


def _split(text: str, separator: str, strict: bool = False) -> Any:
    lines: Iterable[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The one that splits the most rows into the same number of cells."""
    scores: dict[str, int] = {}
    for separator in "\t;,| ":
        sample = (row for row in _split(text[:100_000], separator) if any(row))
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


def _header_at(rows: Sequence[Sequence[str]]) -> int:
    """Skip titles and notes: the header is the first row to name the columns in use."""
    filled = [{at for at, cell in enumerate(row) if cell.strip()} for row in rows[:SAMPLE_ROWS]]
    counts = Counter(at for row in filled for at in row)
    usual = {at for at, count in counts.items() if 2 * count >= len(filled)}
    for at, row in enumerate(filled):
        # pandas and R leave the column of row names without a name.
        if usual - {0} <= row and (len(row) > 1 or usual <= row):
            if not any(re.fullmatch(r"[-\d.,]+", rows[at][column]) for column in row):
                return at
            break
    return next((at for at, row in enumerate(filled) if 2 * len(row) > len(usual)), 0)


def _names(rows: Sequence[Sequence[str]], at: int, source: str) -> list[str]:
    names = [" ".join(cell.split()) for cell in rows[at]]
    if at and len(set(names)) < len(names):
        # Two header rows: Responses over Left and Right, then Reinforcers over Left and Right.
        upper = [*rows[at - 1], *[""] * len(names)][: len(names)]
        if sum(map(bool, upper)) > 1:
            spans = [next(filter(None, upper[i::-1]), "") for i in range(len(upper))]
            names = [f"{span} {name}".strip() for span, name in zip(spans, names, strict=True)]
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise MatchingError(
            f"{source} has more than one column named {some(repeated)}; "
            "give each column its own name, in one header row"
        )
    return names


def _from_rows(numbered: Iterable[tuple[int, Any]], source: str, separator: str) -> Table:
    numbers, rows = [], []
    for number, row in numbered:
        if "".join(row).strip():
            numbers.append(number)
            rows.append(tuple(row))
    at = _header_at(rows)
    if len(rows) <= at + 1:
        raise MatchingError(f"{source} has no data: it needs a header row and rows below it")
    names, header = _names(rows, at, source), rows[at]
    width = len(names)
    if width > MAX_COLUMNS:
        raise MatchingError(f"{source} has {width} columns; the limit is {MAX_COLUMNS}")
    # Files joined end to end repeat their header.
    kept = [i for i in range(at + 1, len(rows)) if rows[i] != header or width == 1]
    # Under a title of its own, such as Bird 2, the header starts data that must not be pooled.
    for i in (i for i in range(at + 1, len(rows)) if width > 1 and rows[i] == header):
        title, *rest = rows[i - 1]
        if at and not "".join(rest).strip() and title != rows[at - 1][0]:
            raise MatchingError(f"{source}, row {numbers[i - 1]}: {title[:60]!r} {SECOND_TABLE}")
    for i in kept:
        if len(rows[i]) != width:
            if "".join(rows[i][width:]).strip():
                raise MatchingError(
                    f"{source}, row {numbers[i]}: {len(rows[i])} cells under a header of {width}; "
                    f"name every column, and put quotes around a cell that holds {separator!r}"
                )
            rows[i] += ("",) * (width - len(rows[i]))
    columns = {}
    for column, name in enumerate(names):
        cells = [rows[i][column].strip() for i in kept]
        if name or any(cells):
            columns[name or f"column {column + 1}"] = cells
    return Table(source, columns, [numbers[i] for i in kept], separator)


def read_table(path: str | os.PathLike[str], *, sheet: str | None = None) -> Table:
    """Read a CSV, TSV or Excel file, or standard input for "-"."""
    source = "standard input" if path == "-" else os.fspath(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MatchingError(f"cannot read {source}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise MatchingError(f"{source} is over {MAX_BYTES // 10**6} MB; split it by subject")
    if source.lower().endswith(".npz"):
        return replace(as_table(_arrays(data, source)), source=source)
    if data.startswith(WORKBOOK_MAGIC):
        return _from_rows(enumerate(_workbook_rows(data, source, sheet), 1), source, ",")
    if sheet is not None:
        raise MatchingError(f"{source} is not a workbook, so it has no sheet {sheet!r}")
    text = _decode(data, source)
    if re.search(r"^Start Date: .*\n(.*\n){1,12}MSN: ", text[:2000], re.MULTILINE):
        raise MatchingError(
            f"{source} is a raw MED-PC file, not a count table. What its arrays mean depends on "
            "your MED-PC program: count responses and reinforcers per session into a table first"
        )
    row = 0
    try:
        separator = _separator(text)
        # A stray quote would swallow the rows after it; in a TSV it is just a character.
        reader = _split(text, separator, strict=separator in ",;")
        return _from_rows(
            (((row := reader.line_num), cells) for cells in reader), source, separator
        )
    except csv.Error as error:
        raise MatchingError(f"{source}, row {row + 1}: {error}; check its quotes") from None


def as_table(data: Any, sheet: str | None = None) -> Table:
    """A Table from a path, a pandas or polars data frame, or a mapping of names to columns."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data, sheet=sheet)
    if any(getattr(getattr(data, "index", None), "names", ())):
        data = data.reset_index(drop=set(data.index.names) <= set(data.columns))
    if not hasattr(data, "columns") and not hasattr(data, "keys"):
        raise MatchingError("give a path, a data frame or a mapping of column names to values")
    names = list(getattr(data, "columns", data))
    columns = {str(name): list(map(_text, data[name])) for name in names}
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) != 1 or len(columns) != len(names) or 0 in lengths:
        raise MatchingError("the table needs columns with different names and the same length")
    return Table("the table", columns, range(1, lengths.pop() + 1))
