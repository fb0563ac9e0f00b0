"""study.json: which run folders are a study's cells, and at which levels of its factors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from ..errors import LlmError
from .files import reading, replacing

INDEX = "study.json"
_FORMAT, _FORMAT_VERSION = "contingency-llm-study", 1

Levels = Mapping[str, str]  # The name of a level, by factor.


def read_index(folder: Path) -> dict[Path, Levels]:
    """The cells of the study in `folder`, in the order of its design; none if there is no study."""
    path = folder / INDEX
    if not path.is_file():
        return {}
    with reading(path, _FORMAT, _FORMAT_VERSION, "a study's list of cells") as document:
        cells = {Path(cell["folder"]): cell["levels"] for cell in document["cells"]}
        if any(cell.anchor or ".." in cell.parts for cell in cells):
            raise ValueError("a cell lies outside its folder")
        return {
            folder / cell: {factor: str(level) for factor, level in levels.items()}
            for cell, levels in cells.items()
        }


def write_index(folder: Path, cells: Mapping[Path, Levels]) -> None:
    """Replace the list of cells. Each is a run folder inside `folder`."""
    listed = [
        {"folder": cell.relative_to(folder).as_posix(), "levels": levels}
        for cell, levels in cells.items()
    ]
    document = {"format": _FORMAT, "format_version": _FORMAT_VERSION, "cells": listed}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / INDEX) as file:
            json.dump(document, file, indent=1)
    except OSError as error:
        raise LlmError(f"{folder}: cannot write {INDEX}: {error.strerror}") from None
