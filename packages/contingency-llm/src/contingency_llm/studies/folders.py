"""Where each cell of a study is stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from ..engine.identity import Identity
from ..errors import LlmError
from ..store.folder import MANIFEST, folder_name, has_trials, read_manifest
from .crossing import StudyCell


def cell_folders(
    out: Path, cells: Sequence[StudyCell], identities: Sequence[Identity]
) -> list[Path]:
    """OUT/LEVELS/MODEL, or whichever folder of `out` already holds that very run.

    So nothing is bought again when a level is renamed, or a fixed setting becomes a factor.
    """
    if (out / MANIFEST).exists():
        raise LlmError(f"{out} is one subject's run folder; name another folder for the study")
    files = [*out.glob(f"*/{MANIFEST}"), *out.glob(f"*/*/{MANIFEST}")]
    stored = {file.parent: read_manifest(file.parent) for file in files if has_trials(file.parent)}
    usual = [
        next(_names(out, cell.levels, each)) for cell, each in zip(cells, identities, strict=True)
    ]

    folders: dict[int, Path] = {}
    # A cell's own folder goes first, since cells may differ in no more than their participants.
    for is_own in (True, False):
        for index, identity in enumerate(identities):
            candidates = [usual[index]] if is_own else sorted(stored)
            for path in candidates if index not in folders else ():
                is_free = path in stored and path.name == usual[index].name
                if is_free and not identity.changes_from(stored[path]):
                    folders[index] = path
                    del stored[path]
                    break

    taken = {str(path).casefold() for path in folders.values()}  # Some disks ignore letter case.
    for index, (cell, identity) in enumerate(zip(cells, identities, strict=True)):
        if index in folders:
            continue
        names = _names(out, cell.levels, identity)
        path = folders[index] = next(each for each in names if str(each).casefold() not in taken)
        taken.add(str(path).casefold())
        if path in stored:
            raise LlmError(
                f"{path} holds a run with other settings: "
                f"{'; '.join(identity.changes_from(stored[path]))}. Change that back, give the "
                "level a new name, or name another folder with --out"
            )
    return [folders[index] for index in range(len(cells))]


def _names(out: Path, levels: Mapping[str, str], identity: Identity) -> Iterator[Path]:
    """The folders that a cell may have, the usual one first."""
    model = folder_name(identity.manifest.subject["name"])
    parent = "_".join(folder_name(f"{factor}-{level}") for factor, level in levels.items())
    parent = folder_name(parent) if parent else ""
    yield out / parent / model
    for number in count(2):
        yield out / f"{parent}-{number}".lstrip("-") / model
