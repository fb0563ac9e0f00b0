"""From paths and folders to tables."""

import functools
import importlib
import os
import pkgutil
import re
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import MatchingError
from ..result import short_list
from . import formats
from .formats import delimited, medpc, workbook
from .formats.source import Source
from .table import Table, from_columns, joined


@functools.cache
def _formats() -> list[ModuleType]:
    """The modules in `formats` that have `SUFFIXES`, so that a new format is one new file."""
    names = (module.name for module in pkgutil.iter_modules(formats.__path__))
    modules = (importlib.import_module(f"{formats.__name__}.{name}") for name in names)
    return [module for module in modules if hasattr(module, "SUFFIXES")]


def _format_of(source: Source) -> ModuleType:
    signed = [module for module in _formats() if hasattr(module, "MAGIC")]
    for module in _formats():
        is_named = source.path.lower().endswith(module.SUFFIXES)
        if is_named and module is not delimited and module not in signed:
            return module
    # The content counts where it can, as programs also save plain text under the name .xls.
    for module in signed:
        if source.start(16).startswith(module.MAGIC):
            return module
    return delimited


def read_source(source: Source) -> Table:
    if medpc.is_medpc(source):
        raise MatchingError(
            f"{source.name} is a raw MED-PC file, not a table; `count` and `fit` read it, "
            "given --response SIDE=CODE and --reinforcer SIDE=CODE"
        )
    reader = _format_of(source)
    if source.sheet is not None and reader is not workbook:
        raise MatchingError(f"{source.name} is not a workbook, so it has no sheet {source.sheet!r}")
    table: Table = reader.read(source)
    return table


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read delimited text, a workbook, an .npz file or an NWB file's trials.

    Args:
        path: The file, or "-" for standard input.
        sheet: The sheet of a workbook that has several tables.
        encoding: The encoding of a text file, such as "cp1252". By default it is detected.

    Returns:
        The cells under the header. Only an empty cell is missing.

    Raises:
        MatchingError: The file cannot be read, or holds no table.
    """
    return read_source(Source(os.fspath(path), sheet, encoding))


def natural_order(name: str) -> list[str]:
    """A sort key that puts day2 before day10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _in_folder(folder: str, warnings: list[str]) -> list[str]:
    paths: list[str] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        # Excel keeps a lock file beside an open workbook.
        paths += [f"{parent}{os.sep}{name}" for name in names if not name.startswith((".", "~$"))]
    paths = sorted(map(os.path.normpath, paths), key=natural_order)
    wanted = [path for path in paths if medpc.is_medpc(Source(path))]
    kind = "MED-PC files" if wanted else "tables"
    suffixes = tuple(suffix for module in _formats() for suffix in module.SUFFIXES)
    wanted = wanted or [path for path in paths if path.lower().endswith(suffixes)]
    if not wanted:
        raise MatchingError(f"{folder} holds no MED-PC file and no table")
    if others := sorted(set(paths) - set(wanted)):
        warnings.append(
            f"skipped, as they are not {kind}: {short_list(map(os.path.basename, others), 3)}"
        )
    return wanted


def paths_in(data: Any, warnings: list[str]) -> list[str] | None:
    """The files that `data` names, with those in its folders; None if it is a table itself."""
    given = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(given, Sequence) or not given:
        return None
    if not all(isinstance(path, str | os.PathLike) for path in given):
        return None
    paths: dict[str, str] = {}
    for name in (str(os.fspath(path)) for path in given):
        is_folder = name != "-" and Path(name).is_dir()
        for path in _in_folder(name, warnings) if is_folder else [name]:
            paths.setdefault(os.path.abspath(path), path)  # noqa: PTH100 (resolving is far slower)
    return list(paths.values())


def as_table(data: Any, sheet: str | None, encoding: str | None, warnings: list[str]) -> Table:
    """One table from files and folders, a data frame, or a mapping of names to columns."""
    if (paths := paths_in(data, warnings)) is not None:
        return joined([read_table(path, sheet=sheet, encoding=encoding) for path in paths])
    if sheet or encoding:
        raise MatchingError("a sheet and an encoding apply only to files")
    return data if isinstance(data, Table) else from_columns(data)
