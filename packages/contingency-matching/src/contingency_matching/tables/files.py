"""From paths and folders to tables."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import MatchingError
from .formats import delimited, medpc, npz, nwb, workbook
from .formats.source import Source
from .table import Table, from_columns, joined

# Each gives None for a file that is not of its format. A new format is one more module here.
READERS: tuple[Callable[[Source], Table | None], ...] = (npz.read, nwb.read, workbook.read)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".npz", ".nwb")


def read_source(source: Source) -> Table:
    if medpc.is_medpc(source):
        raise MatchingError(
            f"{source.name} is a raw MED-PC file, not a table; `count` and `fit` read it, "
            "given --response SIDE=CODE and --reinforcer SIDE=CODE"
        )
    if source.sheet is not None and not source.start(4).startswith(workbook.MAGIC):
        raise MatchingError(f"{source.name} is not a workbook, so it has no sheet {source.sheet!r}")
    for read in READERS:
        if (table := read(source)) is not None:
            return table
    return delimited.read(source)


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
    wanted = wanted or [path for path in paths if path.lower().endswith(TABLE_SUFFIXES)]
    if not wanted:
        raise MatchingError(f"{folder} holds no MED-PC file and no table")
    if others := sorted(set(paths) - set(wanted)):
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        warnings.append(f"skipped, as they are not {kind}: {', '.join(others[:3])}{more}")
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
