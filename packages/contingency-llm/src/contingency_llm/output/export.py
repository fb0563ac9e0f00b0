"""Each summary's tables as CSV files."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from contingency_matching import spreadsheet_safe

from ..analysis import factors
from ..analysis.results import Results
from ..analysis.summary import Row, Summary
from ..errors import LlmError, printable
from ..paradigms.stored import as_summary
from ..store.files import replacing
from ..store.folder import folder_name

Rows = Callable[[], Iterable[Row]]

_ENCODING = "utf-8-sig"  # The byte-order mark is what makes Excel read UTF-8.
_LONGEST_CELL = 32_000  # Excel's limit, and under that of Python's csv module.


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, str):
        value = printable(value)
        if len(value) > _LONGEST_CELL:  # A reply's answer is at its end, so both ends are kept.
            half = _LONGEST_CELL // 2
            value = f"{value[:half]} [... cut; the run folder has all ...] {value[-half:]}"
    return spreadsheet_safe(value)


def _rows(summaries: Sequence[Summary], name: str) -> Iterator[Row]:
    blank = dict.fromkeys(factors.factors_of(summaries))
    for summary in summaries:
        who = blank | factors.levels_of(summary)
        rows = summary.exports[name]
        for row in rows() if callable(rows) else rows:
            if not who.keys().isdisjoint(row):
                row = {f"condition_{key}" if key in who else key: v for key, v in row.items()}
            yield {**who, **row}


def _write(file: TextIO, rows: Rows) -> None:
    """The rows are made twice, first for their columns, and so are never all in memory."""
    columns = {column: None for row in rows() for column in row} or {factors.MODEL: None}
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows())


def as_csv(rows: Sequence[Row]) -> bytes:
    """Rows as the contents of a CSV file."""
    file = io.StringIO(newline="")
    _write(file, lambda: rows)
    return file.getvalue().encode(_ENCODING, errors="backslashreplace")


def _tables(summaries: Sequence[Summary]) -> dict[str, Rows]:
    if len({frozenset(summary.exports) for summary in summaries}) != 1:
        raise LlmError("these runs' paradigms have different tables; export them apart")
    tables: dict[str, Rows] = {
        name: partial(_rows, summaries, name) for name in summaries[0].exports
    }
    if any(summary.estimates for summary in summaries):
        tables.setdefault("estimates", partial(factors.estimate_rows, summaries))
    is_study = any(summary.results.levels is not None for summary in summaries)
    if is_study and (effects := factors.factor_effects(summaries)):
        tables.setdefault("effects", lambda: (effect.to_dict() for effect in effects))
    return tables


def export_tables(
    runs: Sequence[Results | Summary], folder: str | os.PathLike[str], overwrite: bool = False
) -> list[Path]:
    """Write trials.csv, the paradigm's other tables, estimates.csv, and a study's effects.csv.

    The files are UTF-8, and count participants and trials from 1. Text that a spreadsheet would
    run as a formula gets a leading apostrophe. Control characters are left out, and a cell of more
    than 32,000 characters loses its middle.

    Args:
        runs: A study's result; or runs, or their summaries, that export the same tables.
        folder: Where to write. It is made if need be.
        overwrite: Whether to replace tables that are there. A failure leaves them as they were.

    Returns:
        The files written.

    Raises:
        LlmError: If a file exists or cannot be written.
    """
    tables = _tables(list(map(as_summary, runs)))
    paths = {name: Path(folder, f"{folder_name(name)}.csv") for name in tables}
    for path in paths.values():
        if path.exists() and not overwrite:
            raise LlmError(f"{path} exists; add --overwrite, or name another folder with --out")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:  # No table is replaced until all are written.
            for name, path in paths.items():
                file = files.enter_context(replacing(path, _ENCODING))
                _write(file, tables[name])
                file.flush()
    except OSError as error:
        raise LlmError(f"{folder}: cannot write the tables: {error.strerror}") from None
    return list(paths.values())
