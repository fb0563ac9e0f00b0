"""The user's rows, from a file, a table, a Dataset or a list, as trials."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import LlmError
from .answers import fold
from .trials import Observation, Stimulus, Trial

_FIELDS = ("text", "image", "audio", "features", "options", "answer", "item", "block")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "合計", "平均")


def read_trials(source: Any, options: Sequence[str] = ()) -> list[Trial]:
    """One trial per row. Columns other than a trial's own fields become its condition labels."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    trials = []
    blocks: dict[str, int] = {}
    rows = _read_file(path) if path else _rows_of(source)
    if path and len(rows) > 1:
        _refuse_a_total(rows[-1], path)
    for position, row in enumerate(rows):
        try:
            trial = row if isinstance(row, Trial) else _trial(row, path, options, blocks)
        except (LlmError, ValueError, TypeError) as error:
            raise LlmError(f"{path or 'stimuli'}, row {position + 1}: {error}") from None
        trials.append(replace(trial, item=trial.item or str(position)))
    if not trials:
        raise LlmError(f"{path or 'stimuli'}: no rows")
    return trials


def read_examples(examples: Any) -> list[Observation]:
    """Demonstrations, from a list of texts or from rows with answers."""
    if examples is None or (
        isinstance(examples, list | tuple) and all(isinstance(e, str) for e in examples)
    ):
        return [Observation(Trial(Stimulus(e)), None, shown=e) for e in examples or ()]
    trials = read_trials(examples)
    if any(trial.answer is None for trial in trials):
        raise LlmError("every example needs an answer")
    return [Observation(trial, trial.answer) for trial in trials]


def _refuse_a_total(last_row: Any, path: Path) -> None:
    """A sheet's last row may sum the others. One that is filled in like them is a trial."""
    if not isinstance(last_row, Mapping):
        return
    cells = {str(name).strip().lower(): cell for name, cell in last_row.items()}
    named = [cell for cell in cells.values() if fold(str(cell)).rstrip(":") in _TOTALS]
    answer = str(cells.get("answer") or "")
    if named and not cells.get("options") and not re.search(r"[^\d.,\s]", answer):
        raise LlmError(
            f"{path}: is the last row, {named[0]!r}, a trial or a summary of the others? If a "
            "summary, delete it; if a trial, move it up"
        )


def _read_file(path: Path) -> Sequence[Any]:
    import contingency_matching as matching

    suffix = path.suffix.lower()
    try:
        if suffix == ".json":
            return _rows_of(json.loads(path.read_bytes()))
        if suffix in (".jsonl", ".ndjson"):
            lines = enumerate(path.read_bytes().splitlines(), 1)
            return [_json_line(line, number) for number, line in lines if line.strip()]
        if suffix == ".parquet":
            import pyarrow.parquet  # type: ignore[import-untyped,import-not-found,unused-ignore]

            return _rows_of(pyarrow.parquet.read_table(path))
        return matching.read_table(path).rows
    except matching.MatchingError as error:
        raise LlmError(str(error)) from None
    except ModuleNotFoundError:
        raise LlmError(f"{path}: Parquet needs pyarrow (pip install pyarrow)") from None
    except (OSError, ValueError, RecursionError) as error:
        raise LlmError(f"{path}: cannot read it: {error}") from None


def _json_line(line: bytes, number: int) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number}: {error.msg}") from None


def _rows_of(table: Any) -> list[Any]:
    for method in ("to_pylist", "to_dicts"):  # Arrow, Polars
        if hasattr(table, method):
            return list(getattr(table, method)())
    if hasattr(table, "notna"):  # pandas
        return list(table.astype(object).where(table.notna(), None).to_dict("records"))
    try:
        if isinstance(table, Mapping):
            if any(isinstance(column, str) for column in table.values()):
                raise TypeError
            rows = zip(*table.values(), strict=True)
            return [dict(zip(table, row, strict=True)) for row in rows]
        return list(table)
    except (TypeError, ValueError):
        raise LlmError("stimuli must be a list of rows, or columns of equal length") from None


def _text(value: Any) -> str:
    # A table with an empty cell in a column of whole numbers hands over 1.0 for 1.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _list(cell: Any) -> list[Any]:
    if not isinstance(cell, str):
        return list(cell)
    return list(json.loads(cell)) if cell.startswith("[") else [c.strip() for c in cell.split("|")]


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, float):  # NaN is how a table made elsewhere marks an empty cell.
        return math.isnan(cell)
    return cell is None or (isinstance(cell, str) and not cell)


def _trial(row: Any, path: Path | None, options: Sequence[str], blocks: dict[str, int]) -> Trial:
    if not isinstance(row, Mapping):
        raise LlmError(f"a row maps column names to values, unlike {row!r:.40}")
    own: dict[str, Any] = {}
    condition: dict[str, Any] = {}
    for column, cell in row.items():
        if _is_empty(cell):
            continue
        name = str(column).strip().lower()
        if name in _FIELDS:
            own[name] = cell
        else:
            condition[name] = cell
    for kind in ("image", "audio"):
        if path and isinstance(own.get(kind), str):
            own[kind] = path.parent / own[kind]
    audio = own.get("audio")
    if audio is not None and not isinstance(audio, str | os.PathLike | tuple):  # A Dataset's.
        audio = audio["array"], audio["sampling_rate"]
    text, answer, item, block = (
        _text(own[name]) if name in own else None for name in ("text", "answer", "item", "block")
    )
    if block is not None:
        condition["block"] = block
    features = _list(own["features"]) if "features" in own else None
    offered = tuple(map(_text, _list(own.get("options", options))))
    if answer is not None and answer not in offered:
        alike = [option for option in offered if fold(option) == fold(answer)]
        answer = alike[0] if len(alike) == 1 else answer
    return Trial(
        Stimulus(text, own.get("image"), audio, features),
        offered,
        answer,
        condition,
        item,
        blocks.setdefault(block or "", len(blocks)),
    )
