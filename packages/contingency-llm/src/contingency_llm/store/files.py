"""Replacing a file whole or not at all, and reading one that has a format and a version."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ..errors import LlmError


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once all of it is on the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    try:
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: Path, format_name: str, version: int, meaning: str) -> Iterator[dict[str, Any]]:
    """A JSON document of this version or an older one. Errors in using it are blamed on it."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != format_name:
            raise ValueError(f"its format is {document['format']!r}")
        if document["format_version"] > version:
            raise LlmError(f"{path}: a newer contingency-llm wrote this; upgrade to read it")
        yield document
    except KeyError as error:
        raise LlmError(f"{path}: not {meaning} (it lacks {error})") from None
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LlmError(f"{path}: not {meaning} ({error})") from None
