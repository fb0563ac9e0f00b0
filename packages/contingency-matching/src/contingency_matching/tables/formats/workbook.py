"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

from ...errors import MatchingError
from ...result import short_list
from ..cells import EITHER
from ..column import as_text
from ..table import Table
from .grid import from_rows
from .source import MAX_BYTES, Source

SUFFIXES = (".xlsx", ".xls", ".ods")
MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The library keeps every cell between the first and the last, at 32 bytes each.
MAX_CELLS = 20_000_000
MAX_EMPTY_ROWS = 10_000
ROW = re.compile(rb'<row [^>]*?\br="(\d+)"')
ROW_REFERENCE = re.compile(rb'( r="[A-Z]*)(\d+)"')
LAST_COLUMN = re.compile(rb'<dimension ref="\w+:([A-Z]+)')


def _without_gaps(source: Source) -> tuple[bytes, Sequence[int]]:
    """An .xlsx file with its rows moved up over wide gaps, and the number that each row had.

    A stray cell far below the table would otherwise cost hundreds of megabytes.
    """
    unmoved = source.data, range(1, 2**31)
    if not source.data.startswith(MAGIC[0]):
        return unmoved
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise MatchingError(
                f"{source.name} unpacks to over {MAX_BYTES // 10**6} MB; save it as CSV"
            )
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheets = [name for name in parts if name.startswith("xl/worksheets/")]
    numbers = sorted({1, *(int(n) for name in sheets for n in ROW.findall(parts[name]))})
    for name in sheets:
        if last := LAST_COLUMN.search(parts[name]):
            width = sum((letter - 64) * 26**at for at, letter in enumerate(last[1][::-1]))
            if width * min(numbers[-1], len(numbers) + MAX_EMPTY_ROWS) > MAX_CELLS:
                raise MatchingError(
                    f"{source.name} has cells as far as column {last[1].decode()}; "
                    "delete the stray columns, or save it as CSV"
                )
    if numbers[-1] <= len(numbers) + MAX_EMPTY_ROWS:
        return unmoved
    moved = {b"%d" % number: b'%d"' % place for place, number in enumerate(numbers, 1)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, part in parts.items():
            if name in sheets:
                part = ROW_REFERENCE.sub(lambda at: at[1] + moved.get(at[2], at[2] + b'"'), part)
            archive.writestr(name, part)
    return packed.getvalue(), numbers


def _filled_rows(sheet: Any, numbers: Sequence[int]) -> list[tuple[int, list[Any]]]:
    rows = zip(numbers, sheet.iter_rows(), strict=False)
    return [(number, row) for number, row in rows if row.count("") < len(row)]


def read(source: Source) -> Table:
    """The one sheet that holds a table, or the sheet that the user named."""
    from python_calamine import CalamineError, CalamineWorkbook

    wanted = source.sheet
    try:
        data, numbers = _without_gaps(source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [n for n in book.sheet_names if wanted is None or n.casefold() == wanted.casefold()]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise MatchingError(
            f"{source.name} is not a readable workbook ({error}); save it as CSV"
        ) from None
    # A cover sheet or a column of notes does not compete with the table.
    filled = [name for name in names if sheets[name].height > 1]
    tables = [name for name in filled if sheets[name].width > 1] or filled or names[:1]
    if len(tables) != 1:
        raise MatchingError(
            f"{source.name} has the sheets {short_list(book.sheet_names)}; choose one with --sheet"
        )
    rows = _filled_rows(sheets[tables[0]], numbers) if filled else []
    # A number has no decimal mark to doubt, but 1.780 stored as text may be a thousand and more.
    texts = {cell for _, row in rows for cell in row if isinstance(cell, str)}
    separator = ";" if any(EITHER.fullmatch(text.strip()) for text in texts) else ","
    return from_rows(((n, list(map(as_text, row))) for n, row in rows), source.name, separator)
