"""Each summary's tables as CSV files."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from contingency_matching import spreadsheet_safe

from ..analysis.results import Results
from ..analysis.summary import Row, Summary
from ..errors import LlmError, printable
from ..paradigms.stored import as_summary
from ..store.files import replacing
from ..store.folder import folder_name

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
    for summary in summaries:
        rows = summary.exports.get(name, ())
        for row in rows() if callable(rows) else rows:
            if "model" in row:
                row = {"condition_model" if key == "model" else key: v for key, v in row.items()}
            yield {"model": summary.results.subject, **row}


def _write(file: TextIO, summaries: Sequence[Summary], name: str) -> None:
    columns = {"model": None} | {column: None for row in _rows(summaries, name) for column in row}
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    writer.writerows(
        [_cell(row.get(column)) for column in columns] for row in _rows(summaries, name)
    )


def export_tables(
    runs: Sequence[Results | Summary], folder: str | os.PathLike[str], overwrite: bool = False
) -> list[Path]:
    """Write trials.csv, and the other tables that the runs' paradigm exports.

    Args:
        runs: Runs, or their summaries, that export the same tables.
        folder: Where to write. It is made if need be.
        overwrite: Whether to replace tables that are there. A failure leaves them as they were.

    Returns:
        The files written.

    Raises:
        LlmError: If a file exists or cannot be written.
    """
    summaries = list(map(as_summary, runs))
    if len({frozenset(summary.exports) for summary in summaries}) != 1:
        raise LlmError("these runs' paradigms have different tables; export them apart")
    paths = {name: Path(folder, f"{folder_name(name)}.csv") for name in summaries[0].exports}
    for path in paths.values():
        if path.exists() and not overwrite:
            raise LlmError(f"{path} exists; add --overwrite, or name another folder with --out")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:  # No table is replaced until all are written.
            for name, path in paths.items():
                # The byte-order mark is what makes Excel read UTF-8.
                file = files.enter_context(replacing(path, "utf-8-sig"))
                _write(file, summaries, name)
                file.flush()
    except OSError as error:
        raise LlmError(f"{folder}: cannot write the tables: {error.strerror}") from None
    return list(paths.values())
