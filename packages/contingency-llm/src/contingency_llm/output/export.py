"""Tidy trial and count tables."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from contingency_matching import spreadsheet_safe

from ..analysis.measures import row_of
from ..analysis.results import Results
from ..core.shaping import log_total
from ..errors import LlmError
from ..paradigms.concurrent.sessions import is_benchmark, sessions_of

Row = dict[str, Any]


def _condition_names(results: Results) -> list[str]:
    # Numbered, so that the A and the A of an A-B-A design stay apart.
    return [f"c{n} ({name})" for n, name in enumerate(results.paradigm["condition_names"], 1)]


def _trial_rows(results: Results) -> Iterator[Row]:
    if not is_benchmark(results):
        for row in map(row_of, results.records):
            own = {"condition_model" if name == "model" else name: v for name, v in row.items()}
            yield {"model": results.subject} | own
        return
    labels, conditions = results.paradigm["labels"], _condition_names(results)
    for record in results.records:
        yield {
            "model": results.subject,
            "participant": record.participant + 1,
            "condition": conditions[record.chain],
            "session": record.participant * len(conditions) + record.chain + 1,
            "trial": record.trial + 1,
            "choice": record.response and labels.index(record.response) + 1,
            "reward": int(bool(record.reinforced)),
            "named_first": labels.index(record.options[0]) + 1,
            "p_button_1": record.shaped and np.exp(record.shaped[record.options.index(labels[0])]),
            "option_mass": record.scores and np.exp(log_total(record.scores)),
            "miss": record.miss,
            "text": record.text,
            **(record.data or {}),
        }


def _count_rows(results: Results) -> Iterator[Row]:
    sessions, conditions = sessions_of(results), _condition_names(results)
    counts = dict(zip(("responses", "reinforcers"), sessions.counts(), strict=True))
    for row, participant in enumerate(sessions.participants):
        for column, condition in enumerate(conditions):
            yield {
                "model": results.subject,
                "participant": participant + 1,
                "condition": condition,
            } | {
                f"{kind}_{button}": count
                for kind, table in counts.items()
                for button, count in enumerate(table[row, column].tolist(), 1)
            }


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    return spreadsheet_safe(value)


def _write(
    path: Path, runs: Sequence[Results], rows_of: Callable[[Results], Iterator[Row]]
) -> None:
    columns = {name: None for results in runs for row in rows_of(results) for name in row}
    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        for results in runs:
            writer.writerows([_cell(row.get(name)) for name in columns] for row in rows_of(results))


def export_tables(
    runs: Sequence[Results], folder: str | os.PathLike[str], overwrite: bool = False
) -> list[Path]:
    """Write trials.csv, and counts.csv for runs on concurrent schedules."""
    if len({is_benchmark(results) for results in runs}) > 1:
        raise LlmError(
            "benchmark runs and other experiments have different tables; export them apart"
        )
    tables = {Path(folder, "trials.csv"): _trial_rows}
    if is_benchmark(runs[0]):
        tables[Path(folder, "counts.csv")] = _count_rows
    for path in tables:
        if path.exists() and not overwrite:
            raise LlmError(f"{path} exists; add --overwrite, or name another folder with --out")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, rows_of in tables.items():
            _write(path, runs, rows_of)
    except OSError as error:
        raise LlmError(f"{error.filename or folder}: cannot write: {error.strerror}") from None
    return list(tables)
