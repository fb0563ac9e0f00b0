"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from ...errors import MatchingError
from ...result import some
from ..column import as_text
from ..table import Table
from .grid import from_rows
from .source import Source

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The library keeps every cell between the first and the last, at 32 bytes each.
MAX_CELLS = 20_000_000


def _check_extent(source: Source) -> None:
    if not source.data.startswith(MAGIC[0]):
        return
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4000))
            if corner:
                width = sum((letter - 64) * 26**at for at, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MAX_CELLS:
                    raise MatchingError(
                        f"{source.name} has cells as far as {(corner[1] + corner[2]).decode()}; "
                        "delete the stray rows and columns, or save it as CSV"
                    )


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        if row.count("") < len(row):
            yield number, list(map(as_text, row))


def read(source: Source) -> Table | None:
    """The one sheet that holds a table, or the sheet that the user named."""
    if not source.start(4).startswith(MAGIC):
        return None
    from python_calamine import CalamineError, CalamineWorkbook

    wanted = source.sheet
    try:
        _check_extent(source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        names = [n for n in book.sheet_names if wanted is None or n.casefold() == wanted.casefold()]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise MatchingError(
            f"{source.name} is not a readable workbook ({error}); save it as CSV"
        ) from None
    # A cover sheet or a column of notes does not compete with the table.
    filled = [name for name in names if sheets[name].height > 1]
    tables = [name for name in filled if sheets[name].width > 1] or filled or names[:1]
    if len(tables) != 1:
        raise MatchingError(
            f"{source.name} has the sheets {some(book.sheet_names)}; choose one with --sheet"
        )
    rows = _filled_rows(sheets[tables[0]]) if filled else ()
    return from_rows(rows, source.name, ",")
